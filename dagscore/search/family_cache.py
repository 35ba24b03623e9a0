"""A cache of the families that order search visits, with their improving single-parent moves.

A family is a record in a pool of 32-bit words, identified by its offset. A record depends only on
the family, so neither eviction nor the calling thread changes a result.

Variables are indexed by rank in the initial order, which is independent of the column order.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dagscore.names import Bools, Floats, Ints
from dagscore.runtime.jit import compile_inner_loop, jit_inline
from dagscore.scoring.evaluator import Evaluator, compute_parent_changes

KEY, SCORE = 0, 1
"""A record starts with these two 64-bit values, ..."""
PARENT_COUNT, MOVE_COUNT, PARENTS = 4, 5, 6
"""... then two counts, the parents in ascending order, and the moves."""
VARIABLE_BITS = 15
VARIABLE_MASK = (1 << VARIABLE_BITS) - 1
"""A move is the leading bits of its gain as a float, and then the variable to add or remove."""
MIN_SCORE = -1e30
"""Replaces a score of -inf, whose differences would be NaN."""
USED_WORDS, USED_SLOTS = 0, 1
FIRST_WORD = 2
"""An offset of 0 marks an empty slot."""
ZERO: int = np.int64(0)  # type: ignore[assignment]
"""Initializes a counter used as an argument: a literal 0 makes numba compile the callee twice."""


class SearchConstraints(NamedTuple):
    """The graph prior and the constraints, laid out for compiled order search.

    Attributes
    ----------
    columns, ranks
        The data column of each rank, and the inverse permutation.
    count_weights
        The log weight of k parents, for k up to p; -inf where k is not allowed.
    edge_weights, max_edge_weights
        The log weight of each edge, as [child column, parent column], and each row's maximum.
        Forbidden and required edges are -inf, because the search may not toggle them.
    required
        The required edges, as [parent rank, child rank].
    hash_keys
        Zobrist keys of each variable as a parent, followed by its keys as a child.
    tolerance
        The largest score difference that counts as a tie.
    """

    columns: Ints
    ranks: Ints
    count_weights: Floats
    edge_weights: Floats
    max_edge_weights: Floats
    required: Bools
    hash_keys: Ints
    tolerance: float


class FamilyCache(NamedTuple):
    """A hash table of offsets, three views of the record pool, usage counts and scratch arrays."""

    slots: NDArray[np.int32]
    words: NDArray[np.int32]
    keys: Ints
    scores: Floats
    usage: Ints
    parents: Ints
    gains: Floats


class CacheFullError(Exception):
    """A single step needed more space than `evict_families` guarantees."""


def create_cache(p: int, slot_count: int, word_count: int) -> FamilyCache:
    """Create an empty cache. `slot_count` is a power of two. Pool pages are committed on use."""
    pool = np.empty(word_count // 2, np.int64)
    return FamilyCache(
        np.zeros(slot_count, np.int32),
        pool.view(np.int32),
        pool,
        pool.view(np.float64),
        np.array([FIRST_WORD, 0]),
        np.empty(p + 1, np.int64),
        np.empty(p),
    )


@compile_inner_loop(forceinline=True)
def get_score(cache: FamilyCache, family: int) -> float:
    score: float = cache.scores[(family >> 1) + SCORE]
    return score


@jit_inline
def get_parents(cache: FamilyCache, family: int) -> NDArray[np.int32]:
    return cache.words[family + PARENTS : family + PARENTS + cache.words[family + PARENT_COUNT]]


@jit_inline
def get_moves(cache: FamilyCache, family: int) -> NDArray[np.int32]:
    start = family + PARENTS + cache.words[family + PARENT_COUNT]
    return cache.words[start : start + cache.words[family + MOVE_COUNT]]


@compile_inner_loop(forceinline=True)
def is_parent(cache: FamilyCache, family: int, variable: int) -> bool:
    found = False
    for parent in get_parents(cache, family):
        found |= parent == variable
    return found


@compile_inner_loop(forceinline=True)
def _find_slot(cache: FamilyCache, key: int) -> int:
    """Find the slot that holds `key`, or else the empty slot for it, by linear probing."""
    mask = len(cache.slots) - 1
    slot = key & mask
    while cache.slots[slot] and cache.keys[(cache.slots[slot] >> 1) + KEY] != key:
        slot = (slot + 1) & mask
    return slot


@compile_inner_loop()
def evict_families(cache: FamilyCache, retained: Ints) -> None:
    """If the cache is three quarters full, evict all but `retained` and update their offsets."""
    usage, words = cache.usage, cache.words
    if 4 * usage[USED_WORDS] < 3 * len(words) and 8 * usage[USED_SLOTS] < 3 * len(cache.slots):
        return
    for slot in range(len(cache.slots)):
        cache.slots[slot] = 0
    end = FIRST_WORD
    for _ in range(len(retained)):
        first = -1  # Move records in ascending offset order, so that none is overwritten.
        for i in range(len(retained)):
            if retained[i] >= end and (first < 0 or retained[i] < retained[first]):
                first = i
        family, retained[first] = retained[first], end
        length = PARENTS + words[family + PARENT_COUNT] + words[family + MOVE_COUNT]
        for i in range(length):
            words[end + i] = words[family + i]
        cache.slots[_find_slot(cache, cache.keys[(end >> 1) + KEY])] = end
        end += length + (length & 1)
    usage[USED_WORDS], usage[USED_SLOTS] = end, len(retained)


@compile_inner_loop()
def lookup_family(
    evaluator: Evaluator, constraints: SearchConstraints, cache: FamilyCache, node: int, k: int
) -> int:
    """Look up or insert the family whose parents are `cache.parents[:k]`, in ascending order."""
    p, parents, gains, words = len(cache.gains), cache.parents[:k], cache.gains, cache.words
    key = constraints.hash_keys[p + node]
    for i in range(k):
        key ^= constraints.hash_keys[parents[i]]
    slot = _find_slot(cache, key)
    if cache.slots[slot]:
        return int(cache.slots[slot])
    family: int = cache.usage[USED_WORDS]
    if family + PARENTS + 2 * p > len(words) or 2 * cache.usage[USED_SLOTS] > len(cache.slots):
        raise CacheFullError
    column = constraints.columns[node]
    edge_weights = constraints.edge_weights[column]
    weight = max(constraints.count_weights[k], MIN_SCORE)
    addition_weight = constraints.count_weights[k + 1] - weight
    removal_weight = constraints.count_weights[max(k - 1, 0)] - weight
    for v in range(p):
        gains[v] = edge_weights[v] + addition_weight
    for i in range(k):
        words[family + PARENTS + i] = parents[i]
        parents[i] = v = constraints.columns[parents[i]]
        gains[v] = edge_weights[v]
        weight += edge_weights[v] if edge_weights[v] > -np.inf else 0.0
    log_evidence = compute_parent_changes(
        evaluator, column, parents, -addition_weight - constraints.max_edge_weights[column], gains
    )
    end = start = family + PARENTS + k
    for i in range(k):
        v = parents[i]
        if edge_weights[v] > -np.inf and gains[v] + removal_weight - edge_weights[v] > 0:
            words[end] = _encode_move(
                gains[v] + removal_weight - edge_weights[v], constraints.ranks[v]
            )
            end += 1
        gains[v] = -np.inf
    for v in range(p):
        gain = gains[v] + addition_weight + edge_weights[v]
        words[np.uint64(end)] = _encode_move(gain, constraints.ranks[v])
        end += gain > 0
    cache.keys[(family >> 1) + KEY] = key
    cache.scores[(family >> 1) + SCORE] = max(log_evidence + weight, MIN_SCORE)
    words[family + PARENT_COUNT], words[family + MOVE_COUNT] = k, end - start
    cache.slots[slot] = family
    cache.usage[USED_WORDS] = end + (end & 1)
    cache.usage[USED_SLOTS] += 1
    return family


@compile_inner_loop(forceinline=True)
def _encode_move(gain: float, variable: int) -> int:
    return int(np.float32(gain).view(np.int32)) & ~VARIABLE_MASK | variable


@compile_inner_loop()
def toggle_parent(
    evaluator: Evaluator,
    constraints: SearchConstraints,
    cache: FamilyCache,
    node: int,
    family: int,
    variable: int,
) -> int:
    """Return the family with `variable` added to its parents, or removed from them."""
    cached = cache.slots[
        _find_slot(cache, cache.keys[(family >> 1) + KEY] ^ constraints.hash_keys[variable])
    ]
    if cached:
        return int(cached)
    k = toggle_staged_parent(cache, stage_parents(cache, family), variable)
    return lookup_family(evaluator, constraints, cache, node, k)


@compile_inner_loop(forceinline=True)
def stage_parents(cache: FamilyCache, family: int) -> int:
    """Copy the family's parents to `cache.parents`, and return their count."""
    parents = get_parents(cache, family)
    for i in range(len(parents)):
        cache.parents[i] = parents[i]
    return len(parents)


@compile_inner_loop(forceinline=True)
def toggle_staged_parent(cache: FamilyCache, k: int, variable: int) -> int:
    """Add `variable` to the ascending `cache.parents[:k]`, or remove it. Return the new count."""
    parents, index = cache.parents, 0
    while index < k and parents[index] < variable:
        index += 1
    if index < k and parents[index] == variable:
        for i in range(index + 1, k):
            parents[i - 1] = parents[i]
        return k - 1
    for i in range(k, index, -1):
        parents[i] = parents[i - 1]
    parents[index] = variable
    return k + 1


@compile_inner_loop()
def refit_family(
    evaluator: Evaluator,
    constraints: SearchConstraints,
    cache: FamilyCache,
    node: int,
    family: int,
    positions: Ints,
    removed: int,
) -> int:
    """Drop `removed` if it is a parent, then apply the best move until none improves the score.

    Only variables that precede `node` in `positions` may be added.
    """
    limit, is_removing = positions[node], is_parent(cache, family, removed)
    while True:
        variable = removed
        if not is_removing:
            best, moves = 0, get_moves(cache, family)
            for i in range(len(moves)):
                best = max(best, moves[i] * (positions[moves[i] & VARIABLE_MASK] < limit))
            if not best:
                return family
            variable = best & VARIABLE_MASK
        neighbor = toggle_parent(evaluator, constraints, cache, node, family, variable)
        if not is_removing and get_score(cache, neighbor) <= get_score(cache, family):
            return family  # The gain was rounding error; accepting it could loop forever.
        family, is_removing = neighbor, False
