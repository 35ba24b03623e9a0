"""The joint search over contemporaneous and lagged edges of a series."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from operator import itemgetter

import numpy as np
import pandas as pd

from dagscore.graphs.dags import Arc, Dag, build_dag, list_arcs
from dagscore.graphs.equivalence import PDAGEdges
from dagscore.graphs.knowledge import Constraints
from dagscore.methods.learn_edges import can_fit, fit_coefficients
from dagscore.methods.learn_unit_roots import find_spurious_arcs, screen_parents
from dagscore.priors.registry import resolve_graph_prior, resolve_prior
from dagscore.priors.resolution import resolve_on_sample
from dagscore.scoring.problem import Problem, bind_problem
from dagscore.search.outcome import SearchResult

LAGGED_COLUMNS = ("parent", "child", "lag", "coefficient", "low", "high", "log_bayes_factor")
MAX_STAGNANT_RESTARTS = 20
"""Few restarts suffice, because the joint search starts from the screened parents."""


@dataclass(frozen=True, eq=False)
class LaggedGraph:
    """A DAG on the current values and their lagged copies, and its contemporaneous part.

    Attributes
    ----------
    outcome, oriented_arcs
        The contemporaneous DAG, and those of its arcs that lagged parents orient.
    """

    outcome: SearchResult
    oriented_arcs: frozenset[Arc]
    problem: Problem
    joint_problem: Problem
    joint_dag: Dag

    def compute_edge_table(self) -> pd.DataFrame:
        """Return one row for each lagged edge, in descending order of Bayes factor."""
        dataset, score, rows = self.problem.dataset, self.joint_problem.local_score, []
        assert dataset.lags is not None
        variables, types = dataset.lags.variables.tolist(), dataset.schema.types
        for node, parents in enumerate(self.joint_dag[: len(variables)]):
            coefficients = np.full((len(parents), 3), np.nan)
            if can_fit(score):
                coefficients = fit_coefficients(score, node, parents)
            for parent, values in zip(parents, coefficients.tolist(), strict=True):
                lag, index = divmod(parent, len(variables))
                if lag:
                    pair = variables[index], variables[node]
                    is_nominal = any(types[v] == "nominal" for v in pair)
                    factor = score.compute_edge_evidence(node, parents, parent).log
                    ends = (dataset.names[v] for v in pair)
                    rows.append((*ends, lag, *([np.nan] * 3 if is_nominal else values), factor))
        return build_lagged_table(sorted(rows, key=itemgetter(-1), reverse=True))


def build_lagged_table(rows: Sequence[tuple[object, ...]] = ()) -> pd.DataFrame:
    dtypes = (object, object, np.int64, *[np.float64] * 4)
    columns = {
        name: pd.Series([row[j] for row in rows], dtype=dtype)
        for j, (name, dtype) in enumerate(zip(LAGGED_COLUMNS, dtypes, strict=True))
    }
    return pd.DataFrame(columns, copy=False)


def can_search_jointly(problem: Problem) -> bool:
    """Whether the problem's own prior and constraints carry over, and its rows suffice."""
    dataset, traits = problem.dataset, problem.local_score.traits
    return (
        dataset.lags is not None
        and dataset.lags.is_complete
        and not dataset.group_level
        and problem.constraints.max_parents >= len(problem.names) - 1
        and traits.score_equivalent
        and not (traits.needs_rows or traits.fixed_in_advance or traits.variable_types)
    )


def search_with_lags(
    problem: Problem,
    search: Callable[[Problem], SearchResult],
    found: tuple[SearchResult, PDAGEdges] | None = None,
) -> LaggedGraph:
    """Run `search` on the variables and their lagged copies, which nothing may cause.

    `found` is a DAG of the residuals, with its PDAG, unless `can_search_jointly`. Its edges and
    arrows then stay, and the default prior selects the lagged edges and the other directions.
    """
    dataset, lags = problem.dataset, problem.dataset.lags
    assert lags is not None
    variables, sample = lags.variables.tolist(), lags.build_sample(problem.names)
    p, size = len(variables), len(sample.names)
    allowed, required = problem.constraints.allowed, problem.constraints.required
    prior, graph_prior = problem.local_score.prior, problem.graph_prior
    if found:
        prior = resolve_on_sample(resolve_prior(None), sample, [])
        graph_prior = resolve_graph_prior(None)
        allowed, required = np.zeros_like(allowed), np.zeros_like(required)
        for arc in found[1].arrows:
            allowed[arc] = required[arc] = True
        for a, b in found[1].links:
            allowed[a, b] = allowed[b, a] = True
    masks, current = np.zeros((3, size, size), np.bool_), np.ix_(variables, variables)
    masks[0, p:, :p], masks[0, :p, :p], masks[1, :p, :p] = True, allowed[current], required[current]
    joint_dataset = replace(
        dataset,
        names=sample.names,
        samples=(sample,),
        sample_indices=np.where(np.arange(size) < p, 0, -1),
        forbidden=masks[2],
        identified=masks[2],
        adjusted=None,
    )
    constraints, seed = Constraints(masks[0], masks[1], size - 1), problem.local_score.seed
    joint = bind_problem(joint_dataset, prior, constraints, graph_prior, seed)
    own_lags = np.eye(size, k=-p, dtype=np.bool_)
    joint = replace(joint, initial_edges=masks[0] & (own_lags | screen_parents(sample, p)))
    outcome = search(joint)
    is_exempt = masks[1, :p, :p] | bool(found)
    if spurious := find_spurious_arcs(sample, outcome.dag, lags.series_length, is_exempt):
        # Correlated columns would replace the spurious parents, so no new adjacency is allowed.
        kept = own_lags.copy()
        for arc in set(list_arcs(outcome.dag)) - spurious:
            kept[arc] = True
        constraints = replace(constraints, allowed=masks[0] & (kept | kept.T))
        joint = replace(joint, constraints=constraints, initial_edges=kept)
        outcome = search(joint)
    arcs = {(variables[a], variables[b]) for a, b in list_arcs(outcome.dag) if a < p}
    arrows = {
        (variables[a], variables[b]) for a, b in joint.compute_cpdag(outcome.dag).arrows if a < p
    }
    if found is None:
        result = replace(outcome, dag=build_dag(len(problem.names), arcs))
    else:
        dag, arrows = _reorient_dag(found[0].dag, found[1], arcs, arrows)
        result = replace(found[0], dag=dag)
    return LaggedGraph(result, frozenset(arrows), problem, joint, outcome.dag)


def _reorient_dag(
    dag: Dag, pdag: PDAGEdges, arcs: set[Arc], arrows: set[Arc]
) -> tuple[Dag, set[Arc]]:
    """Direct the edges of `dag` as in `arcs`, unless that makes a cycle with the other edges."""
    others = [(a, b) for a, b in list_arcs(dag) if (b, a) not in arcs]
    reoriented = build_dag(len(dag), arcs.union(others))
    with suppress(ValueError):
        TopologicalSorter(dict(enumerate(reoriented))).prepare()
        return reoriented, arrows | pdag.arrows
    return dag, set(pdag.arrows)
