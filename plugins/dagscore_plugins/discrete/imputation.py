"""Multiple imputation by stochastic structural EM.

Each round learns a network from the completed rows, and then redraws the missing values by
collapsed Gibbs sampling in that network. All graphs are scored on the same final completions.
"""

import math
from dataclasses import dataclass

import numpy as np

from dagscore.plugin import Bools, Floats, Ints, check_stop, compiled
from dagscore_plugins.discrete.layout import Codes
from dagscore_plugins.discrete.rows import CodedRows, merge_identical_rows
from dagscore_plugins.discrete.scorers import CategoricalKernel, build_kernel


@dataclass(frozen=True)
class ImputationSettings:
    """Tuning values, measured by the section `missing` of benchmarks/discrete.py."""

    round_count: int = 6
    sweep_count: int = 5
    max_completions: int = 5
    max_completed_rows: int = 100_000
    """A larger table gets fewer completions, and at least one."""
    max_table_size: int = 1 << 16
    """The cells of a family in the imputation model."""


SETTINGS = ImputationSettings()


def impute_rows(rows: CodedRows, is_missing: Bools, order: Ints, seed: int) -> CodedRows:
    """Return completions of `rows`, which are unweighted and hold any code where `is_missing`.

    `is_missing` is [variable, row]. Variables are visited in `order`, which also breaks ties.
    """
    (p, n), rng = is_missing.shape, np.random.default_rng(seed)
    codes, level_counts = rows.codes[[*order, p]], rows.level_counts[[*order, p]]
    is_missing = is_missing[order]
    for column, mask in zip(codes[:p], is_missing, strict=True):
        if not mask.all():
            column[mask] = rng.choice(column[~mask], mask.sum())
    missing_rows, missing_variables = np.nonzero(is_missing.T)
    completion_count = min(max(SETTINGS.max_completed_rows // n, 1), SETTINGS.max_completions)
    completions, edges = [], np.zeros((p, p), np.bool_)
    for index in range(1 - SETTINGS.round_count, completion_count):
        merged = merge_identical_rows(rows._replace(codes=codes, level_counts=level_counts))
        _climb_hill(build_kernel(merged, 1.0), edges)
        strides = _compute_strides(edges, level_counts)
        for _ in range(SETTINGS.sweep_count):
            check_stop()
            uniforms = rng.random(len(missing_rows))
            _redraw_values(codes, level_counts, strides, missing_rows, missing_variables, uniforms)
        if index >= 0:
            completions.append(codes[[*np.argsort(order), p]])
            completions[-1][p] = index
    level_counts = np.append(rows.level_counts[:p], completion_count)
    weights = np.ones(n * completion_count, np.int64)
    stacked = CodedRows(np.hstack(completions), weights, level_counts, rows.recodings)
    return merge_identical_rows(stacked)


def _climb_hill(kernel: CategoricalKernel, edges: Bools) -> None:
    """Add, remove or reverse the best of `edges` [parent, child] until none raises the score."""
    p, level_counts = len(edges), kernel.rows.level_counts[:-1]
    gains, stale = np.empty((p, p)), list(range(p))
    while True:
        check_stop()
        for node in stale:
            parents = np.flatnonzero(edges[:, node])
            gains[node] = kernel.compute_gains(node, parents).round(6)
            size = level_counts[node] * level_counts[parents].prod()
            is_addition = ~edges[:, node]
            gains[node, is_addition & (size * level_counts > SETTINGS.max_table_size)] = -np.inf
            gains[node, is_addition] -= math.log(p)  # A sparse prior on graphs.
            gains[node, parents] += math.log(p)
            gains[node, node] = -np.inf
        moves = np.stack([gains.T, np.where(edges, gains.T + gains, -np.inf)])
        while True:
            is_reversal, parent, child = map(int, np.unravel_index(moves.argmax(), moves.shape))
            if moves[is_reversal, parent, child] < 1e-3:
                return
            proposal = edges.copy()
            proposal[parent, child], proposal[child, parent] = (
                not edges[parent, child],
                is_reversal or edges[child, parent],
            )
            if not _is_on_cycle(proposal, child):
                break
            moves[is_reversal, parent, child] = -np.inf
        edges[:], stale = proposal, [child, parent] if is_reversal else [child]


def _is_on_cycle(edges: Bools, node: int) -> bool:
    frontier = descendants = edges[node]
    while frontier.any():
        frontier = edges[frontier].any(axis=0) & ~descendants
        descendants = descendants | frontier
    return bool(descendants[node])


def _compute_strides(edges: Bools, level_counts: Ints) -> Ints:
    """Compute each [variable, family]'s stride in the family's table; 0 if it is no member."""
    strides = np.eye(len(edges), dtype=np.int64)
    for node, column in enumerate(edges.T):
        parents = np.flatnonzero(column)
        strides[parents, node] = level_counts[[node, *parents]].cumprod()[:-1]
    return strides


@compiled
def _redraw_values(
    codes: Codes,
    level_counts: Ints,
    strides: Ints,
    missing_rows: Ints,
    missing_variables: Ints,
    uniforms: Floats,
) -> None:
    """Redraw each missing value from its BDeu predictive distribution, given all other values."""
    p, n = len(strides), codes.shape[1]
    starts, members = np.zeros(p + 1, np.int64), np.empty((p, p), np.int64)
    member_counts, cells = np.zeros(p, np.int64), np.empty((p, n), np.int32)
    for node in range(p):
        size = 1
        for row in range(n):
            cells[node, row] = 0
        for v in range(p):
            if strides[v, node]:
                size *= level_counts[v]
                members[v, member_counts[v]] = node
                member_counts[v] += 1
                for row in range(n):
                    cells[node, row] += strides[v, node] * codes[v, row]
        starts[node + 1] = starts[node] + size
    counts, totals = np.empty(starts[p]), np.empty(starts[p])
    for node in range(p):
        start, size, r = starts[node], starts[node + 1] - starts[node], level_counts[node]
        for cell in range(size):
            counts[start + cell], totals[start + cell] = 1 / size, r / size
        for row in range(n):
            counts[start + cells[node, row]] += 1
            totals[start + cells[node, row] // r] += 1
    probabilities = np.empty(level_counts.max())
    for i in range(len(uniforms)):
        row, v = missing_rows[i], missing_variables[i]
        for level in range(level_counts[v]):
            probabilities[level] = 1.0
        for node in members[v, : member_counts[v]]:
            start, r = starts[node], level_counts[node]
            counts[start + cells[node, row]] -= 1
            totals[start + cells[node, row] // r] -= 1
            cells[node, row] -= strides[v, node] * codes[v, row]
            largest = 0.0
            for level in range(level_counts[v]):
                cell = cells[node, row] + strides[v, node] * level
                probabilities[level] *= counts[start + cell] / totals[start + cell // r]
                largest = max(largest, probabilities[level])
            for level in range(level_counts[v]):
                probabilities[level] /= largest  # Many children would cause underflow.
        for level in range(1, level_counts[v]):
            probabilities[level] += probabilities[level - 1]
        threshold, level = uniforms[i] * probabilities[level_counts[v] - 1], 0
        while probabilities[level] < threshold:
            level += 1
        codes[v, row] = level
        for node in members[v, : member_counts[v]]:
            cells[node, row] += strides[v, node] * level
            counts[starts[node] + cells[node, row]] += 1
            totals[starts[node] + cells[node, row] // level_counts[node]] += 1
