"""Orient edges within an equivalence class, where the prior's evidence can."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np

from dagscore.diagnostics.normality import suggest_non_gaussian_prior
from dagscore.diagnostics.orientation import (
    TUNING,
    Hypothesis,
    OrientationRule,
    find_closest_reversals,
)
from dagscore.graphs.dags import Arc, Dag, list_arcs, sort_topologically
from dagscore.graphs.equivalence import PDAGEdges
from dagscore.graphs.equivalent_dags import iter_equivalent_dags
from dagscore.names import Parents
from dagscore.priors.capabilities import Fit
from dagscore.priors.interface import Evidence
from dagscore.sampling.averages import PosteriorAverages
from dagscore.sampling.estimate import PosteriorEstimate
from dagscore.scoring.local_score import LocalScore, LocalScoreWrapper
from dagscore.scoring.problem import Problem
from dagscore.scoring.target_error import set_target_error
from dagscore.screening.neighbors import (
    apply_changes,
    list_changes,
    score_equivalent_dags,
    score_neighbor,
)
from dagscore.screening.tuning import TUNING as SCREENING_TUNING

MIN_LOG_ODDS = 3 * TUNING.threshold
"""About the smallest lead that passes the rule, so precision matters most around it."""
MIN_DRAW_FRACTION = 0.05
"""The rule is also applied to each DAG with this fraction of the posterior's draws."""
ORIENTATION_RULE = (
    "is directed if the equivalence class or the knowledge orients it, or if it passes the checks "
    "of `direction` against the best equivalent graph that reverses it."
)


class _CoarseFitScore(LocalScoreWrapper[LocalScore]):
    """The evidence that the search has already computed, with fits that stop early."""

    def __init__(self, inner: LocalScore) -> None:
        super().__init__(inner, is_estimated=inner.is_estimated)
        self._coarse = set_target_error(inner, TUNING.fit_target_error)

    def fit(self, node: int, parents: Parents) -> Fit | None:
        return self._coarse.fit(node, parents)


def find_oriented_arcs(problem: Problem, dag: Dag, *other_dags: Dag) -> frozenset[Arc]:
    """Return the arcs that the CPDAG of `dag` leaves undirected and the orientation rule directs.

    Arcs that Meek's rules derive from those may be omitted. Each of `other_dags` decides the pairs
    that no earlier DAG has decided.
    """
    if not problem.local_score.traits.is_orientable:
        return frozenset()
    rule, oriented, decided = OrientationRule(), set[Arc](), set[Arc]()
    score = _CoarseFitScore(problem.local_score)
    for each in (dag, *other_dags):
        links = problem.compute_cpdag(each, oriented).links
        if links <= decided:
            continue
        reversals, truncated = _find_reversals(problem, each, score)
        decided |= truncated
        for child in sort_topologically(each, range(len(each))):
            for arc in ((parent, child) for parent in each[child]):
                if (link := (min(arc), max(arc))) in decided or link not in links:
                    continue
                decided.add(link)
                if arc not in reversals or reversals[arc][1].log <= rule.threshold:
                    continue  # The rule would refuse it, after costly fits.
                if not rule.decide_arc(arc, Hypothesis(each, score), *reversals[arc]).reason_codes:
                    oriented.add(arc)
                    links = problem.compute_cpdag(each, oriented).links
    return frozenset(oriented)


def orient_posterior(
    problem: Problem, estimate: PosteriorEstimate, best_dag: Dag
) -> PosteriorAverages:
    """Apply the orientation rule to the most probable DAGs, and correct for selected rows."""
    counts, min_count = Counter(estimate.draws), MIN_DRAW_FRACTION * len(estimate.draws)
    frequent = [dag for dag, count in counts.most_common() if count >= min_count]
    oriented_arcs = find_oriented_arcs(problem, best_dag, *frequent)
    if not problem.dataset.selection_bias:
        return PosteriorAverages(problem, estimate, oriented_arcs)
    pooled = _pool_equivalent_dags(problem, estimate, oriented_arcs)
    return PosteriorAverages(problem, pooled, oriented_arcs, unpooled_draws=estimate.draws)


def _find_reversals(
    problem: Problem, dag: Dag, score: LocalScore
) -> tuple[dict[Arc, tuple[Hypothesis, Evidence]], set[Arc]]:
    """Find each arc's closest equivalent reversal, and the edges whose search was truncated."""
    equivalents, truncated = score_equivalent_dags(problem, dag)
    dags = [apply_changes(dag, each.changes) for each in equivalents]
    # That search stops at a large deficit, which may itself fail the rule.
    links = problem.compute_cpdag(dag).links
    pending = {(a, b) for a, b in list_arcs(dag) if (min(a, b), max(a, b)) in links - truncated}
    pending -= {(b, a) for other in dags for a, b in list_arcs(other)}
    for other in islice(iter_equivalent_dags(dag, links), SCREENING_TUNING.max_equivalent_dags):
        if not pending:
            break
        if reversed_arcs := {(a, b) for a, b in pending if b in other[a]}:
            pending -= reversed_arcs
            dags.append(other)
            equivalents.append(score_neighbor(problem, dag, list_changes(dag, other)))
    alternatives = (
        (Hypothesis(other, score), Evidence(each.deficit, each.se))
        for other, each in zip(dags, equivalents, strict=True)
    )
    return find_closest_reversals(dag, alternatives), truncated


def _pool_equivalent_dags(
    problem: Problem, estimate: PosteriorEstimate, oriented_arcs: frozenset[Arc]
) -> PosteriorEstimate:
    """Share each draw equally among the equivalent DAGs that keep `oriented_arcs`.

    Listwise deletion changes the shape of the errors, and so the odds within a class.
    """
    classes: dict[Dag, list[Dag]] = {}
    counts = np.zeros_like(estimate.edges)
    for dag, count in Counter(estimate.draws).items():
        members = iter_equivalent_dags(dag, problem.compute_cpdag(dag, oriented_arcs).links)
        classes[dag] = list(islice(members, SCREENING_TUNING.max_equivalent_dags))
        for arc, member_count in Counter(a for m in classes[dag] for a in list_arcs(m)).items():
            counts[arc] += count * member_count / len(classes[dag])
    rng, totals = np.random.default_rng(problem.local_score.seed), counts + counts.T
    fractions = counts / np.where(totals > 0, totals, 1)
    # A pair that no draw joins has a negligible probability, which keeps its split.
    edges = np.where(totals > 0, (estimate.edges + estimate.edges.T) * fractions, estimate.edges)
    draws = tuple(classes[dag][rng.integers(len(classes[dag]))] for dag in estimate.draws)
    return replace(estimate, edges=edges, draws=draws, ancestors=None)


def suggest_orienting_prior(problem: Problem, dag: Dag, pdag: PDAGEdges) -> str:
    """Return a line for a verdict if non-Gaussian residuals could orient more of `pdag`."""
    if not problem.local_score.traits.gaussian_errors:
        return ""
    endpoints = {node for edge in pdag.links for node in edge}
    return suggest_non_gaussian_prior(problem.dataset, dag, endpoints)
