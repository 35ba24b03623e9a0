"""Edge probabilities under the posterior over all DAGs."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import NonNegativeFloat

from dagscore.config import Count
from dagscore.data.dataset import Data, as_source
from dagscore.effects.posterior import PosteriorEffects
from dagscore.graphs.dags import Dag
from dagscore.methods.base import document_options
from dagscore.methods.graph_space import GraphSpaceConfig
from dagscore.priors.registry import PriorSpec
from dagscore.results.posterior import Posterior
from dagscore.runtime.threads import resolve_thread_count
from dagscore.sampling.averages import PosteriorAverages
from dagscore.sampling.estimate import PosteriorEstimate, SamplingBudget
from dagscore.sampling.exact import MAX_EXACT_VARIABLES, check_size, compute_exact_posterior
from dagscore.sampling.sparse_pairs import correct_sparse_pairs
from dagscore.sampling.summaries import find_best_graphs
from dagscore.scoring.problem import Problem
from dagscore.scoring.subsets import count_families
from dagscore.screening.orientation import ORIENTATION_RULE, orient_posterior
from dagscore.screening.posterior import estimate_screened_posterior
from dagscore.screening.refinement import RefinementScheduler
from dagscore.screening.surrogate import has_approximation
from dagscore.search.choice import AUTO_LIMITS, SearchBudget, resolve_search_method

EXACT_CITATIONS = (
    "Tian and He (2009). Computing posterior probabilities of structural features in Bayesian "
    "networks. UAI.",
    "Talvitie, Vuoksenmaa and Koivisto (2019). Exact sampling of directed acyclic graphs from "
    "modular distributions. UAI.",
)
RHAT_CITATION = (
    "Gelman and Rubin (1992). Inference from iterative simulation using multiple sequences. "
    "Statistical Science 7."
)


class PosteriorConfig(GraphSpaceConfig):
    method_text = (
        "Each edge's posterior probability is the total posterior probability of the DAGs that "
        "contain it, among all that the knowledge allows. It was summed exactly, or estimated by "
        "several Markov chains whose convergence was checked."
    )

    method: Literal["auto", "exact", "mcmc"] = "auto"
    """exact or mcmc. auto is exact if that is fast."""
    draws: Count | None = None
    """The number of graphs to draw; for MCMC, the maximum over all chains together."""
    target_error: NonNegativeFloat | None = None
    """MCMC stops once no edge's Monte Carlo error is larger: by default 0.004 (tempered: 0.01)."""

    def check_size(self, problem: Problem) -> None:
        if self.method == "exact":
            check_size(problem)

    def run_analysis(self, data: Data, threads: int | None) -> Posterior:
        limits = self.model_dump(include={"draws", "seconds", "target_error"}, exclude_none=True)
        budget, threads = SamplingBudget(**limits), resolve_thread_count(threads)
        source = as_source(data)
        problem = self.build_problem(source)
        estimate, best_dag, scheduler = self._estimate_posterior(problem, budget, threads)
        estimate = correct_sparse_pairs(
            problem, estimate, lambda resized: self._estimate_posterior(resized, budget, threads)[0]
        )
        if scheduler is None:
            return build_posterior_result(source, problem, estimate)
        notes = scheduler.build_notes()
        return build_posterior_result(source, scheduler.problem, estimate, best_dag, notes)

    def _estimate_posterior(
        self, problem: Problem, budget: SamplingBudget, threads: int
    ) -> tuple[PosteriorEstimate, Dag | None, RefinementScheduler | None]:
        """Return the estimate; under a screened prior, also the best DAG and the scheduler."""
        is_exact, has_exact_fallback = self._resolve_method(problem)
        if has_approximation(problem.local_score):
            return estimate_screened_posterior(problem, is_exact, budget, threads)
        if not is_exact:
            from dagscore.sampling.mcmc import sample_posterior

            # Where exact sums are feasible, they are faster than tempering.
            can_temper = not has_exact_fallback
            estimate = sample_posterior(problem, budget, threads, self.seed, can_temper=can_temper)
            if not (estimate.convergence_warning and has_exact_fallback):
                return estimate, None, None
        exact = compute_exact_posterior(problem, draws=self.draws, threads=threads, seed=self.seed)
        return exact, None, None

    def _resolve_method(self, problem: Problem) -> tuple[bool, bool]:
        """Return whether to sum exactly, and whether to do so if the chains do not converge."""
        if self.method != "auto":
            return self.method == "exact", False
        score, p = problem.local_score, len(problem.names)
        if has_approximation(score):
            is_small = p <= AUTO_LIMITS.max_exact_variables
            return is_small and count_families(problem) <= AUTO_LIMITS.max_python_families, False
        # Exact sums tabulate the same families as exact search.
        is_fast = resolve_search_method(problem, "auto", SearchBudget()) != "order"
        is_feasible = score.is_compiled and not score.is_estimated and p <= MAX_EXACT_VARIABLES
        return is_fast, is_feasible and not (self.draws or self.seconds)


@document_options(PosteriorConfig)
def posterior(
    data: Data, prior: PriorSpec = None, *, threads: int | None = None, **options: Any
) -> Posterior:
    """Compute the posterior probability of every edge, averaged over all DAGs.

    The method "exact" sums over every DAG on up to 20 variables, and "mcmc" runs Markov chains.
    If the chains do not converge in the default budget, "auto" falls back to "exact" if feasible.

    Parameters
    ----------
    data
        A DataFrame, a `Summary`, the result of `read`, or a file's path.
    {options}
    """
    return PosteriorConfig.from_arguments(prior=prior, **options).run_analysis(data, threads)


def build_posterior_result(
    data: Data,
    problem: Problem,
    estimate: PosteriorEstimate,
    best_dag: Dag | None = None,
    screening_notes: Sequence[str] = (),
) -> Posterior:
    """Orient edges around `best_dag`, by default the best found from the draws, and add notes."""
    prior, traits = problem.local_score.prior, problem.local_score.traits
    notes = [*problem.dataset.notes, *screening_notes]
    if traits.is_orientable:
        best_dag = best_dag or find_best_graphs(problem, estimate.draws, 1)[0][1]
        averages = orient_posterior(problem, estimate, best_dag)
        notes.append(f"In the consensus, an edge {ORIENTATION_RULE}")
    else:
        averages = PosteriorAverages(problem, estimate)
        notes.append("An edge counts as undirected in a graph if an equivalent graph reverses it.")
        if not traits.score_equivalent:
            notes.append(
                "This prior scores Markov-equivalent graphs unequally, although Gaussian data "
                "cannot distinguish them. The edge matrix, the ancestors, the effects and the top "
                "graphs reflect that preference."
            )
    citations = (*EXACT_CITATIONS, RHAT_CITATION) if estimate.mixing else EXACT_CITATIONS
    return Posterior(
        averages=averages,
        total_effects=PosteriorEffects(averages, as_source(data)),
        types=problem.dataset.types,
        notes=tuple(notes),
        citations=(*prior.citations, *problem.graph_prior.citations, *citations),
    )
