"""The insertion move: remove a variable from the order, and reinsert it at its best position.

Passing another variable changes a family only if one is a parent of the other, or would improve its
score. A scan jumps between such variables, so most pairs cost a single Boolean test.
"""

from typing import NamedTuple

import numpy as np

from dagscore.names import Bools, Ints
from dagscore.runtime.jit import compile_inner_loop, jit_inline
from dagscore.scoring.evaluator import Evaluator
from dagscore.search.family_cache import (
    MIN_SCORE,
    VARIABLE_MASK,
    ZERO,
    FamilyCache,
    SearchConstraints,
    evict_families,
    get_moves,
    get_parents,
    get_score,
    lookup_family,
    refit_family,
)

MAX_EXTRA_EDGES = 3
"""A scan ends once the score is lower and the graph has gained more edges than this."""
PASSED_NODE, PASSED_FAMILY, MOVED_FAMILY = range(3)
"""The columns of a path."""


class OrderState(NamedTuple):
    """An order, with each variable's best family under it.

    Attributes
    ----------
    positions
        Twice each variable's index. The variable being moved takes the odd values in between.
    affects
        Whether v is a parent of w or would improve w's family, as [v, w].
    is_dirty
        Whether the variable is adjacent to a change, and must be reinserted.
    paths
        The steps of the current scan to the left, and of the scan to the right.
    rng_state
        The state of a linear congruential generator.
    """

    order: Ints
    positions: Ints
    families: Ints
    affects: Bools
    is_dirty: Bools
    paths: Ints
    rng_state: Ints


def create_state(p: int) -> OrderState:
    """Allocate a state for `load_graph` to fill."""
    order, positions, families = np.zeros((3, p), np.int64)
    affects, is_dirty = np.zeros((p, p), np.bool_), np.zeros(p, np.bool_)
    paths = np.empty((2, p, 3), np.int64)
    return OrderState(order, positions, families, affects, is_dirty, paths, np.zeros(1, np.int64))


@jit_inline
def draw_index(state: OrderState, bound: int) -> int:
    state.rng_state[0] = state.rng_state[0] * 6364136223846793005 + 1442695040888963407
    return int(((state.rng_state[0] >> 33) & 0x7FFFFFFF) * bound >> 31)


@jit_inline
def load_graph(
    evaluator: Evaluator,
    constraints: SearchConstraints,
    cache: FamilyCache,
    state: OrderState,
    starts: Ints,
    parents: Ints,
    stop_flag: Ints,
) -> None:
    """Fit each family to `state.order`, starting from those `parents` that precede the node."""
    for i in range(len(state.order)):
        state.positions[state.order[i]] = 2 * i
    for node in range(len(state.order)):
        if stop_flag[0]:
            return
        k = ZERO
        for parent in parents[starts[node] : starts[node + 1]]:
            cache.parents[k] = parent
            k += state.positions[parent] < state.positions[node]
        truncated = lookup_family(evaluator, constraints, cache, node, k)
        fitted = refit_family(evaluator, constraints, cache, node, truncated, state.positions, node)
        # Assign `truncated` first, so that the previous restart does not affect `is_dirty`.
        for step in range(2):
            assign_family(cache, state, node, fitted if step else truncated, step > 0)
        if k < starts[node + 1] - starts[node]:
            state.is_dirty[node] = True
            for parent in parents[starts[node] : starts[node + 1]]:
                state.is_dirty[parent] = True


@jit_inline
def optimize_order(
    evaluator: Evaluator,
    constraints: SearchConstraints,
    cache: FamilyCache,
    state: OrderState,
    stop_flag: Ints,
    timeout_flag: Ints,
) -> None:
    """Reinsert dirty variables until none remains or either flag is set.

    Score-neutral moves are accepted too: they traverse equivalent graphs, some of which are one
    move from a better graph. Only a new best score marks variables dirty.
    """
    p, tolerance = len(state.order), constraints.tolerance
    net_gain, clean_count, v = 0.0, 0, ZERO
    while clean_count < p and not (stop_flag[0] or timeout_flag[0]):
        clean_count += 1
        if state.is_dirty[v]:
            clean_count = 0
            evict_families(cache, state.families)
            gain, count, best_direction = -tolerance, 0, 0
            first_direction = draw_index(state, 2)
            for direction in (first_direction, 1 - first_direction):
                scan_gain, length = _scan_positions(
                    evaluator, constraints, cache, state, v, direction
                )
                if scan_gain > gain:
                    gain, count, best_direction = (scan_gain - tolerance, length, direction)
            if count:
                net_gain += gain + tolerance
                improves = net_gain > tolerance
                _apply_move(cache, state, v, state.paths[best_direction, :count], improves)
                net_gain = 0.0 if improves else net_gain
            state.is_dirty[v] = False
        v = v + 1 if v + 1 < p else 0


@compile_inner_loop()
def _scan_positions(
    evaluator: Evaluator,
    constraints: SearchConstraints,
    cache: FamilyCache,
    state: OrderState,
    v: int,
    direction: int,
) -> tuple[float, int]:
    """Scan v to the left (`direction` 0) or right. Return the best gain and its path length."""
    order, positions, required = state.order, state.positions, constraints.required
    affects, path, tolerance = state.affects[v], state.paths[direction], constraints.tolerance
    p, step, origin, family = len(order), 2 * direction - 1, positions[v], state.families[v]
    gain, best_gain = 0.0, -np.inf
    extra_edges = count = best_count = 0
    j = origin >> 1
    while gain > MIN_SCORE / 2 and (gain >= -tolerance or extra_edges <= MAX_EXTRA_EDGES):
        next_change = p if direction else -1
        if direction:
            for move in get_moves(cache, family):
                position = positions[move & VARIABLE_MASK] >> 1
                next_change = min(next_change, position if position > j else p)
        else:
            for parent in get_parents(cache, family):
                next_change = max(next_change, positions[parent] >> 1)
        j += step
        while j != next_change and not affects[order[j]]:
            j += step
        if j < 0 or j == p or required[v, order[j]] or required[order[j], v]:
            break
        w = order[j]
        positions[v] = 2 * j + step
        path[count, PASSED_NODE] = w
        for column, node, before, is_affected, removed in (
            (PASSED_FAMILY, w, state.families[w], affects[w], v if direction else -1),
            (MOVED_FAMILY, v, family, j == next_change, -1 if direction else w),
        ):
            after = before
            if is_affected:
                after = refit_family(
                    evaluator, constraints, cache, node, before, positions, removed
                )
                change = get_score(cache, after) - get_score(cache, before)
                gain += change if change > MIN_SCORE / 2 else -np.inf
                extra_edges += len(get_parents(cache, after)) - len(get_parents(cache, before))
            path[count, column] = after
        family = path[count, MOVED_FAMILY]
        count += 1
        if gain > best_gain - tolerance:
            best_gain, best_count = gain, count
    positions[v] = origin
    return best_gain, best_count


@jit_inline
def _apply_move(
    cache: FamilyCache, state: OrderState, v: int, path: Ints, mark_dirty: bool
) -> None:
    for i in range(len(path)):
        assign_family(cache, state, path[i, PASSED_NODE], path[i, PASSED_FAMILY], mark_dirty)
    assign_family(cache, state, v, path[-1, MOVED_FAMILY], mark_dirty)
    order, positions = state.order, state.positions
    origin, target = positions[v] >> 1, positions[path[-1, PASSED_NODE]] >> 1
    step = 1 if target > origin else -1
    for j in range(origin, target, step):
        order[j] = order[j + step]
        positions[order[j]] = 2 * j
    order[target], positions[v] = v, 2 * target


@compile_inner_loop()
def assign_family(
    cache: FamilyCache, state: OrderState, node: int, family: int, mark_dirty: bool
) -> None:
    """Set `node`'s family. `mark_dirty` marks the node and its old and new parents."""
    if state.families[node] == family:
        return
    for record, value in ((state.families[node], False), (family, True)):
        if record:
            for move in get_moves(cache, record):
                state.affects[move & VARIABLE_MASK, node] = value
            for parent in get_parents(cache, record):
                state.affects[parent, node] = value
                state.is_dirty[parent] |= mark_dirty
    state.is_dirty[node] |= mark_dirty
    state.families[node] = family
