"""Structure learning: the DAG with the highest posterior probability."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeInt, ValidationInfo, field_validator

from dagscore.data.dataset import Data
from dagscore.diagnostics.sparse_paths import find_unresolved_edges
from dagscore.diagnostics.stability import Stability
from dagscore.errors import InputError, format_names
from dagscore.graphs.dags import Arc, list_arcs
from dagscore.graphs.enumeration import enumerate_dags
from dagscore.graphs.equivalence import PDAGEdges
from dagscore.io.options import Labels
from dagscore.methods.base import NameReferences, document_options
from dagscore.methods.graph_space import GraphSpaceConfig
from dagscore.methods.learn_edges import can_fit, compute_edge_table
from dagscore.methods.learn_effects import compute_effect_curve, compute_shared_variances
from dagscore.methods.learn_lags import (
    MAX_STAGNANT_RESTARTS,
    LaggedGraph,
    build_lagged_table,
    can_search_jointly,
    search_with_lags,
)
from dagscore.methods.learn_network import fit_network
from dagscore.methods.learn_stability import estimate_stability
from dagscore.names import NameIndex
from dagscore.priors.registry import PriorSpec
from dagscore.results.learn import Learned
from dagscore.runtime.threads import resolve_thread_count
from dagscore.scoring.problem import Problem
from dagscore.screening.orientation import ORIENTATION_RULE, find_oriented_arcs
from dagscore.screening.refinement import RefinementScheduler
from dagscore.screening.search import search_and_refine
from dagscore.screening.surrogate import has_approximation
from dagscore.search.choice import SearchBudget, resolve_search_method, run_search
from dagscore.search.outcome import SearchResult

CITATIONS = {
    "enumerate": (),
    "exact": (
        "Silander and Myllymäki (2006). A simple approach for finding the globally optimal "
        "Bayesian network structure. UAI.",
    ),
    "order": (
        "Andrews, Ramsey, Sanchez-Romero, Camchong and Kummerfeld (2023). Fast scalable and "
        "accurate discovery of DAGs using the best order score search and grow-shrink trees. "
        "NeurIPS.",
    ),
}


class LearnConfig(GraphSpaceConfig):
    method_text = (
        "The graph with the highest posterior probability was sought among all DAGs that the "
        "knowledge allows. Its score is the sum over variables of the log marginal likelihood "
        "given the parents, plus the log graph prior. An edge is drawn as directed only if the "
        "data or the knowledge orient it. Where stability is reported, the search was repeated on "
        "random halves of the data, and an arrow that they did not repeat is drawn undirected."
    )

    method: Literal["auto", "enumerate", "exact", "order"] = "auto"
    """enumerate, exact or order. auto selects the most thorough one that is fast."""
    order: Labels = ()
    """Every variable, causes first, if the causal order is known."""
    restarts: NonNegativeInt | None = None
    """The number of restarts of order search. By default, until enough of them agree."""
    bootstrap_count: NonNegativeInt | None = None
    """The number of resamples that measure each edge's stability: by default 50, or 20 from 40
    variables up and under a costly prior. With 0, `graph` keeps every arrow of the CPDAG."""

    @field_validator("order", mode="before")
    @classmethod
    def _parse_order(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, Iterable) and not isinstance(value, str | set | frozenset):
            return [str(name) for name in value]
        if info.context is None:  # An experiment file may give null, or one name without a list.
            raise InputError(f"expected a list of every variable, causes first; got {value!r:.60}.")
        return value

    def iter_name_references(self) -> NameReferences:
        yield ("order",), self.order
        yield from super().iter_name_references()

    def check_size(self, problem: Problem) -> None:
        if self.method == "enumerate" and not self.order:
            enumerate_dags(problem.constraints)
        if self.method == "exact" and not self.order:
            from dagscore.search.exact import check_size

            check_size(problem)

    def run_analysis(self, data: Data, threads: int | None) -> Learned:
        budget = SearchBudget(self.restarts, self.seconds)
        if budget.is_set and self.method in ("enumerate", "exact"):
            raise InputError(
                f"method={self.method!r} always runs to its end, so it takes neither restarts nor "
                "seconds. Omit them, or use method='order'."
            )
        threads = resolve_thread_count(threads)
        problem = self.build_problem(data)
        if self.order:
            problem = _constrain_to_order(problem, self.order)
        score = problem.local_score
        # An explicit "enumerate" promises every family at full precision.
        is_screened = self.method != "enumerate" and (
            score.is_estimated or has_approximation(score)
        )
        scheduler = RefinementScheduler(problem, threads, self.seconds) if is_screened else None
        surrogate = scheduler.cache.surrogate if scheduler else None
        method = resolve_search_method(problem, self.method, budget, surrogate)
        compute_stability = partial(
            estimate_stability,
            problem,
            method,
            self.bootstrap_count,
            self.seconds,
            threads,
            self.seed,
        )
        joint_budget = budget._replace(max_stagnant_restarts=MAX_STAGNANT_RESTARTS)
        search = partial(
            run_search, method="order", budget=joint_budget, threads=threads, seed=self.seed
        )

        def build_result(
            problem: Problem, outcome: SearchResult, arcs: frozenset[Arc], notes: list[str]
        ) -> Learned:
            if problem.dataset.lags is None:
                return _build_result(problem, outcome, arcs, compute_stability, notes, threads)
            pdag = problem.compute_cpdag(outcome.dag, arcs)
            if self.method == "enumerate":  # Its ranking is of the residuals, and stays whole.
                fixed = PDAGEdges(frozenset(list_arcs(outcome.dag)), frozenset())
                lagged = search_with_lags(problem, search, (outcome, fixed))
            else:
                lagged = search_with_lags(problem, search, (replace(outcome, ranking=None), pdag))
                outcome, arcs = lagged.outcome, lagged.oriented_arcs
            return _build_result(problem, outcome, arcs, compute_stability, notes, threads, lagged)

        if scheduler is None and self.method in ("auto", "order") and can_search_jointly(problem):
            lagged = search_with_lags(problem, search)
            arcs = lagged.oriented_arcs
            return _build_result(
                problem, lagged.outcome, arcs, compute_stability, [], threads, lagged
            )
        if scheduler is None:
            outcome = run_search(problem, method, budget, threads, self.seed)
            return build_result(problem, outcome, find_oriented_arcs(problem, outcome.dag), [])
        outcome, runner_up = search_and_refine(scheduler, method, budget)
        oriented_arcs = find_oriented_arcs(scheduler.problem, outcome.dag)
        # Without a ranking no comparison uses the DAG's total, so a coarse estimate suffices.
        final = scheduler.cache.build_final_score(outcome.dag, outcome.ranking is not None, threads)
        notes = scheduler.build_notes(runner_up)
        if score.is_estimated:
            notes.append("Families that won a close comparison were estimated again afterwards.")
        problem = replace(problem, local_score=final)
        return build_result(problem, outcome, oriented_arcs, notes)


@document_options(LearnConfig)
def learn(
    data: Data, prior: PriorSpec = None, *, threads: int | None = None, **options: Any
) -> Learned:
    """Find the DAG with the highest posterior probability.

    The method "enumerate" ranks every DAG of a small problem, "exact" proves the best one on up to
    25 variables, and "order" searches over causal orders at any size. With `restarts` or `seconds`,
    "auto" selects "order", which then restarts until the first of the two limits is reached.

    The result's `graph` keeps only the arrows that resamples of the data repeat, and its `cpdag` is
    the whole equivalence class.

    Parameters
    ----------
    data
        A DataFrame, a `Summary`, the result of `read`, or a file's path.
    {options}

    Examples
    --------
    >>> import dagscore as ds
    >>> sorted(learn(ds.simulate("a -> c; b -> c")).graph.directed_edges)
    [('a', 'c'), ('b', 'c')]
    """
    return LearnConfig.from_arguments(prior=prior, **options).run_analysis(data, threads)


def _constrain_to_order(problem: Problem, order: Sequence[str]) -> Problem:
    """Return a copy of `problem` that forbids every edge against `order`."""
    names, constraints, name_index = problem.names, problem.constraints, NameIndex(problem.names)
    nodes = [name_index[name] for name in NameIndex(order, "the order")]
    if missing := sorted(set(range(len(names))) - set(nodes)):
        raise InputError(
            f"order leaves out {format_names(names[node] for node in missing)}. List every "
            "variable, or pass a partial order as tiers in knowledge."
        )
    ranks = np.argsort(nodes)
    is_forward = ranks[:, None] < ranks[None, :]
    for parent, child in np.argwhere(constraints.required & ~is_forward):
        raise InputError(
            f"The edge {names[parent]} -> {names[child]} is both required and against the order."
        )
    allowed = constraints.allowed & is_forward
    return replace(problem, constraints=replace(constraints, allowed=allowed))


def _build_result(
    problem: Problem,
    outcome: SearchResult,
    oriented_arcs: frozenset[Arc],
    compute_stability: Callable[[], Stability | None],
    screening_notes: list[str],
    threads: int,
    lagged: LaggedGraph | None = None,
) -> Learned:
    score, families = problem.local_score, list(enumerate(outcome.dag))
    logs, errors = zip(*score.score_families(families, threads), strict=True)
    weights = [problem.weights.compute_log_weight(*family) for family in families]
    if (log_score := math.fsum([*logs, *weights])) == -math.inf:
        raise InputError(
            "The search found no DAG with any weight: prior or graph_prior rules out a family of "
            "each one. Require fewer edges, or choose another prior."
        )
    notes = [*problem.dataset.notes, *_build_search_notes(problem, outcome), *screening_notes]
    if score.traits.is_orientable:
        notes.append(f"An edge {ORIENTATION_RULE}")
    prior_citations = (*score.prior.citations, *problem.graph_prior.citations)
    return Learned(
        problem=problem,
        outcome=outcome,
        log_evidence=math.fsum(logs),
        se=math.hypot(*errors),
        log_score=log_score,
        oriented_arcs=oriented_arcs,
        compute_stability=compute_stability,
        find_unresolved_edges=partial(find_unresolved_edges, problem, outcome.dag),
        compute_edge_table=partial(compute_edge_table, problem, outcome.dag, threads),
        compute_lagged_edges=lagged.compute_edge_table if lagged else build_lagged_table,
        compute_effect_curve=partial(compute_effect_curve, score, outcome.dag),
        compute_shared_variances=partial(compute_shared_variances, score, outcome.dag),
        fit_network=partial(fit_network, score, outcome.dag),
        notes=tuple(notes),
        types=problem.dataset.types,
        citations=(*prior_citations, *CITATIONS[outcome.method]),
    )


def _build_search_notes(problem: Problem, outcome: SearchResult) -> list[str]:
    notes = []
    if outcome.was_cut_short:
        notes.append(
            "Time ran out before the search reached its first local optimum, so this graph may be "
            "far from the best. Increase seconds."
        )
    elif outcome.last_gain > 0.75 * outcome.restarts:
        notes.append(
            f"The score still improved at restart {outcome.last_gain:,} of {outcome.restarts:,}, "
            "so more restarts may find a better graph."
        )
    if problem.local_score.traits.variable_types is None and not can_fit(problem.local_score):
        notes.append(
            f"The prior {problem.local_score.prior.name!r} cannot fit a family, so there are no "
            "coefficients."
        )
    notes.append(
        "Intervals and Bayes factors are conditional on the rest of the DAG, with its undirected "
        "edges as listed. For probabilities that average over graphs, use posterior."
    )
    return notes
