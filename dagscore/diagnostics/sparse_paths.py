"""Edges that a path through a sparse variable may explain. See docs/missing-values.md."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dagscore.data.effective_size import (
    JITTER,
    MIN_SIZE_FRACTION,
    IncompleteSample,
    find_sparse_pairs,
)
from dagscore.data.sample import get_block_offsets
from dagscore.errors import format_count, format_names
from dagscore.graphs.dags import Arc, Dag, list_arcs
from dagscore.names import Floats, Ints, Name
from dagscore.scoring.problem import Problem

MIN_LOG_ODDS = math.log(19)
"""An edge needs these odds against every path: a probability of 0.95 (benchmarks/data.py)."""
MIN_DOF = 3
"""With fewer degrees of freedom, a regression on both endpoints has no residual."""
BARTLETT_CORRECTION = 1.5
"""Subtracted from the degrees of freedom, to calibrate a likelihood ratio on few rows."""
MAX_LISTED_EDGES = 5
LOG_SLOPE_RATIOS = np.linspace(-6, 6, 601)
STANDARD_ERRORS = np.linspace(-3, 3, 7)
"""The grids of a path's likelihood: the ratio of its slopes, and the edge's sampling error."""


class SparsePath(NamedTuple):
    """The sparse variable that best explains an edge, and the edge's log odds against that path."""

    log_odds: float
    variable: int


class _EdgeVariates(NamedTuple):
    """The first canonical pair of an edge's endpoints, given the child's other parents.

    `weights` maps the raw `columns` to the pair, at unit variance, and then to those parents.
    """

    columns: Ints
    weights: Floats
    correlation: float


def find_unresolved_edges(problem: Problem, dag: Dag) -> dict[Arc, SparsePath]:
    """Find the edges of `dag` that the data cannot tell from a path through a sparse variable."""
    dataset, allowed = problem.dataset, problem.constraints.allowed
    unresolved: dict[Arc, SparsePath] = {}
    for index, sample in enumerate(dataset.samples):
        if not isinstance(sample, IncompleteSample) or sample.observed is None:
            continue
        is_sparse, sizes = find_sparse_pairs(sample), sample.pair_sizes
        for parent, child in list_arcs(dag):
            if (
                dataset.sample_indices[child] != index
                or problem.constraints.required[parent, child]
            ):
                continue
            is_adjacent = (allowed[parent] | allowed[:, parent]) & (
                allowed[child] | allowed[:, child]
            )
            is_open = is_adjacent & (allowed[:, parent] | allowed[:, child])
            # The search already weighed a variable that has as many rows as the edge.
            is_sparser = np.diag(sizes) < sizes[parent, child]
            # In a very small table, a sparse variable lowers n instead of having sparse pairs.
            is_much_sparser = np.diag(sizes) < MIN_SIZE_FRACTION * sizes[parent, child]
            is_candidate = is_sparser & (is_sparse[parent] | is_sparse[child]) | is_much_sparser
            is_candidate &= is_open
            is_candidate[[parent, child]] = False
            if not is_candidate.any():
                continue
            given = [v for v in dag[child] if v != parent and not is_candidate[v]]
            variates = _compute_edge_variates(sample, parent, child, given)
            log_weight = float(problem.weights.by_count[1] - problem.weights.by_count[0])
            size = float(sizes[parent, child])
            path = min(
                SparsePath(_compute_log_odds(sample, variates, v, size, log_weight), v)
                for v in np.flatnonzero(is_candidate).tolist()
            )
            if path.log_odds < MIN_LOG_ODDS:
                unresolved[parent, child] = path
    return unresolved


def describe_unresolved_edges(unresolved: Mapping[Arc, SparsePath], names: Sequence[Name]) -> str:
    """Return the verdict's sentence on `unresolved`; empty if there are none."""
    if not unresolved:
        return ""
    pairs = [f"{names[a]} -- {names[b]}" for a, b in sorted(unresolved)]
    listed = ", ".join(pairs[:MAX_LISTED_EDGES]) + ", ..." * (len(pairs) > MAX_LISTED_EDGES)
    variables = format_names(names[v] for v in sorted({v for _, v in unresolved.values()}))
    return (
        f" It omits {format_count(len(pairs), 'edge')} of the DAG ({listed}): too few rows observe "
        f"{variables} to tell a direct edge from an indirect path."
    )


def _compute_edge_variates(
    sample: IncompleteSample, parent: int, child: int, given: Sequence[int]
) -> _EdgeVariates:
    offsets = get_block_offsets(sample)
    blocks = [np.arange(offsets[v], offsets[v + 1]) for v in (*given, parent, child)]
    columns = np.concatenate(blocks)
    correlation = sample.correlation[np.ix_(columns, columns)] + JITTER * np.eye(len(columns))
    starts = np.cumsum([0, *map(len, blocks)])
    whitenings = []
    for block in (np.arange(*starts[-3:-1]), np.arange(*starts[-2:])):
        indices = np.r_[: starts[-3], block]
        inverse = np.linalg.inv(np.linalg.cholesky(correlation[np.ix_(indices, indices)]))
        whitenings.append(inverse[starts[-3] :] @ np.eye(len(columns))[indices])
    first, second = whitenings
    left, values, right = np.linalg.svd(first @ correlation @ second.T)
    weights = np.vstack([left[:, 0] @ first, right[0] @ second, np.eye(len(columns))[starts[:-3]]])
    return _EdgeVariates(columns, weights / sample.sds[columns], min(values[0], 1 - JITTER))


def _compute_log_odds(
    sample: IncompleteSample, variates: _EdgeVariates, variable: int, size: float, log_weight: float
) -> float:
    """Compute the log odds of an edge with `size` rows against the path through `variable`.

    Both explain the endpoints' correlation, so they differ only in the regression of `variable` on
    the endpoints, over the rows that observe it. EM's ridge would shrink that regression. With the
    edge it has 0, 1 or 2 free slopes, and with the path 1. Each costs BIC's penalty and the graph
    prior's `log_weight` of an edge.
    """
    assert sample.observed is not None
    columns = np.r_[get_block_offsets(sample)[variable], variates.columns]
    moments = sample.observed.select_columns(columns).compute_listwise_moments()
    row_count = min(moments.n, sample.pair_sizes[variable, variable]) if moments else 0
    dof = row_count - 1 - (len(variates.weights) - 2)
    direct, indirect = np.zeros(4), 0.0
    if moments and dof >= MIN_DOF:
        weights = np.zeros((len(variates.weights) + 1, len(columns)))
        weights[0, 0], weights[1:, 1:] = 1 / sample.sds[columns[0]], variates.weights
        covariance = weights @ moments.scatter @ weights.T / (moments.n - 1)
        precision = np.linalg.inv(covariance + JITTER * np.eye(len(covariance)))
        marginal_variance, covariance = covariance[0, 0], np.linalg.inv(precision[:3, :3])
        variances = [
            1 / np.linalg.inv(covariance[np.ix_(indices, indices)])[0, 0]
            for indices in ([0], [0, 1], [0, 2], [0, 1, 2])
        ]
        corrected_dof = dof - BARTLETT_CORRECTION
        direct = -corrected_dof / 2 * (np.log(variances) + 1)
        # An unrelated variable needs no slope on the other parents either.
        penalty = (row_count - 1 - dof) / 2 * math.log(row_count)
        direct[0] += max(0, penalty - row_count / 2 * math.log(marginal_variance / variances[0]))
        indirect = _maximize_path_likelihood(covariance, corrected_dof, variates.correlation, size)
    slope_weight = log_weight - math.log(max(dof, 1)) / 2
    total = np.logaddexp.reduce(direct + slope_weight * np.array([0, 1, 1, 2]))
    return float(total - indirect - slope_weight)


def _maximize_path_likelihood(
    covariance: Floats, dof: float, correlation: float, size: float
) -> float:
    """Maximize the log likelihood of variable 0 given 1 and 2, if it makes them independent.

    Its two slopes, in residual sds, then have the product r / (1 - r²) for their `correlation` r.
    """
    fisher_z = np.maximum(math.atanh(correlation) + STANDARD_ERRORS / math.sqrt(size), 0)
    ratios = np.exp(np.outer(LOG_SLOPE_RATIOS, [0.5, -0.5]))
    slopes = np.sqrt(np.sinh(2 * fisher_z) / 2)[:, None, None] * ratios
    cross, variance = np.abs(slopes @ covariance[0, 1:]), covariance[0, 0]
    inverse_sd = (cross + np.sqrt(cross**2 + 4 * variance)) / (2 * variance)
    fitted = (slopes @ covariance[1:, 1:] * slopes).sum(axis=-1)
    per_row = np.log(inverse_sd) - (inverse_sd**2 * variance - 2 * inverse_sd * cross + fitted) / 2
    return float((dof * per_row - STANDARD_ERRORS[:, None] ** 2 / 2).max())
