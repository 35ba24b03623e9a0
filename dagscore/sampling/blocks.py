"""Sums over all DAGs on a block of nodes, and draws from them.

Write A_j(U) for the weight of j's parent sets within U. The weight R(U) of all ways to complete a
graph in which the nodes U have no parents outside U is, by inclusion-exclusion over roots,

    R(U) = Σ_T (−1)^(|T|+1) · Π_{j∈T} A_j(U) · R(U ∪ T)          (Tian and He 2009)

Each term is the weight of the completions in which all of T are roots, so none exceeds R(U), and
cancellation costs few digits however peaked the weights are.

The block is all the variables for `exact`, and a few adjacent nodes for an MCMC block move.
"""

from typing import NamedTuple

import numpy as np

from dagscore.names import Floats, Ints
from dagscore.runtime.jit import compile_inner_loop
from dagscore.sampling.tables import (
    EXPONENT,
    MANTISSA,
    MIN_EXPONENT,
    ZERO_EXPONENT,
    compute_exp2,
    count_bits,
    draw_parents,
)


class BlockWorkspace(NamedTuple):
    """A block's structure and scratch arrays. Sets of members are bitmasks.

    Attributes
    ----------
    nodes
        The node index of each member.
    reachable
        As [j, i], the candidates of j that are member i or that i reaches outside the block.
    predecessors
        The members that must precede member j whichever candidates it takes.
    mantissas, exponents
        A_j(U), indexed [U, j].
    total_mantissas, total_exponents
        R(U), indexed [U].
    slack
        The bits by which the best order with prefix U exceeds the pruning threshold.
    roots, sets, terms, shifts
        The terms of one R(U): see `expand_terms`.
    """

    nodes: Ints
    reachable: Ints
    predecessors: Ints
    mantissas: Floats
    exponents: Floats
    total_exponents: Floats
    total_mantissas: Floats
    slack: Floats
    roots: Ints
    sets: Ints
    terms: Floats
    shifts: Floats


def create_workspace(max_size: int) -> BlockWorkspace:
    """Allocate a workspace for up to `max_size` members."""
    set_count = 1 << max_size
    return BlockWorkspace(
        nodes=np.arange(max_size),
        reachable=np.zeros((max_size, max_size), np.int64),
        predecessors=np.zeros(max_size, np.int64),
        mantissas=np.empty((set_count, max_size)),
        exponents=np.empty((set_count, max_size)),
        total_exponents=np.empty(set_count),
        total_mantissas=np.empty(set_count),
        slack=np.empty(set_count),
        roots=np.empty(max_size, np.int64),
        sets=np.empty(set_count, np.int64),
        terms=np.empty(set_count),
        shifts=np.empty(set_count),
    )


@compile_inner_loop(python_callable=True)
def compute_node_weights(block: BlockWorkspace, size: int, sums: Floats, margin: float) -> bool:
    """Compute A, and prune the sets whose best order is `margin` bits below the optimum.

    Returns whether any DAG has positive weight.
    """
    mantissas, exponents = block.mantissas, block.exponents
    total_exponents, slack = block.total_exponents, block.slack
    full_set, allowed_sets = (1 << size) - 1, block.sets
    for j in range(size):
        node_sums, predecessors = sums[block.nodes[j]], block.predecessors[j]
        allowed_sets[0] = len(node_sums) - 1
        for i in range(size):
            mask = ~block.reachable[j, i]
            for absent in range(1 << i):
                allowed_sets[absent + (1 << i)] = allowed_sets[absent] & mask
        for absent in range(full_set + 1):
            is_possible = (absent >> j & 1) and not absent & predecessors
            index, prefix = allowed_sets[absent], full_set - absent
            mantissas[prefix, j] = node_sums[index, MANTISSA] if is_possible else 0.0
            exponents[prefix, j] = node_sums[index, EXPONENT] if is_possible else ZERO_EXPONENT
    total_exponents[full_set] = 0.0
    for prefix in range(full_set - 1, -1, -1):
        total_exponents[prefix] = best = slack[prefix + 1] = ZERO_EXPONENT
        for j in range(size):
            best = max(best, exponents[prefix, j] + total_exponents[prefix | 1 << j])
        total_exponents[prefix] = best
    slack[0] = margin
    for prefix in range(full_set):
        if slack[prefix] >= 0:
            for j in range(size):
                extended = prefix | 1 << j
                loss = total_exponents[prefix] - total_exponents[extended] - exponents[prefix, j]
                slack[extended] = max(slack[extended], slack[prefix] - loss)
    return bool(total_exponents[0] > MIN_EXPONENT)


@compile_inner_loop()
def expand_terms(block: BlockWorkspace, size: int, prefix: int) -> int:
    """List the terms of R(`prefix`), and return the number of members that can be roots.

    Bit r of an index t stands for `roots[r]`. `sets[t]` is U ∪ T, and `terms[t]` is
    Π(−A_j(U))·R(U ∪ T) in the unit of R(U).
    """
    sets, terms, shifts = block.sets, block.terms, block.shifts
    total_exponents, total_mantissas = block.total_exponents, block.total_mantissas
    sets[0], terms[0], shifts[0] = prefix, 1.0, -total_exponents[prefix]
    count = 0
    for j in range(size):
        exponent, mantissa = block.exponents[prefix, j], block.mantissas[prefix, j]
        loss = total_exponents[prefix] - total_exponents[prefix | 1 << j] - exponent
        if loss <= block.slack[prefix]:
            term_count = np.uint64(1 << count)
            for t in range(term_count):
                sets[term_count + t] = sets[t] | 1 << j
                terms[term_count + t] = -mantissa * terms[t]
                shifts[term_count + t] = exponent + shifts[t]
            block.roots[count] = j
            count += 1
    terms[0] = 0.0
    for t in range(np.uint64(1), np.uint64(1 << count)):
        extended = np.uint64(sets[t])
        terms[t] *= total_mantissas[extended] * compute_exp2(shifts[t] + total_exponents[extended])
    return count


@compile_inner_loop(python_callable=True)
def sum_completions(block: BlockWorkspace, size: int, first: int, last: int) -> None:
    """Compute R(U) for U from `last` − 1 down to `first`."""
    for prefix in range(last - 1, first - 1, -1):
        total = 0.0
        if prefix == (1 << size) - 1:
            total = 1.0
        elif block.slack[prefix] >= 0:
            for term in block.terms[: 1 << expand_terms(block, size, prefix)]:
                total -= term
        block.total_mantissas[prefix] = total


@compile_inner_loop()
def compute_dependent_share(block: BlockWorkspace, member: int, prefix: int, needed: int) -> float:
    """Compute the share of A_member(`prefix`) from parent sets that depend on `needed`."""
    reduced = prefix & ~needed
    ratio: float = block.mantissas[reduced, member] / block.mantissas[prefix, member]
    shift = block.exponents[reduced, member] - block.exponents[prefix, member]
    return 1 - ratio * compute_exp2(shift)


@compile_inner_loop()
def accumulate_layer_weights(block: BlockWorkspace, size: int, prefix: int, last_layer: int) -> int:
    """Write the cumulative weights of the possible next layers to `terms`; return their count.

    A DAG has a unique root layering: its roots, the roots of the remainder, and so on. Each member
    of the next layer therefore needs a parent in `last_layer` (Talvitie et al., 2019).
    """
    count = expand_terms(block, size, prefix)
    terms = block.terms
    for r in range(count):
        root = block.roots[r]
        share = compute_dependent_share(block, root, prefix, last_layer) if last_layer else 1.0
        for start in range(0, 1 << count, 2 << r):
            for t in range(start, start + (1 << r)):
                terms[t] += terms[t + (1 << r)]
                terms[t + (1 << r)] *= -share
    terms[0] = 0.0
    for t in range(1, 1 << count):
        terms[t] = terms[t - 1] + max(terms[t], 0.0)
    return 1 << count


@compile_inner_loop()
def draw_layer(
    block: BlockWorkspace,
    size: int,
    layer_count: int,
    last_layer: int,
    log_weights: Floats,
    sums: Floats,
    uniforms: Floats,
    chosen: Ints,
) -> int:
    """Draw a layer after `accumulate_layer_weights`, and write its parent sets to `chosen`.

    Uses two `uniforms` for each member. Returns the layer, or 0 if rounding left no weight.
    """
    prefix = block.sets[0]
    target = uniforms[size + count_bits(prefix)] * block.terms[layer_count - 1]
    low, high = 0, layer_count - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if block.terms[middle] > target else (middle, high)
    if not block.terms[high] > 0:
        return 0
    layer: int = block.sets[high] ^ prefix
    for j in range(size):
        if layer >> j & 1:
            node = block.nodes[j]
            allowed = excluded = log_weights.shape[1] - 1
            for i in range(size):
                if not prefix >> i & 1:
                    allowed &= ~block.reachable[j, i]
                if last_layer >> i & 1:
                    excluded &= ~block.reachable[j, i]
            is_free = not last_layer or block.predecessors[j] & last_layer
            excluded = -1 if is_free else excluded & allowed
            chosen[j] = draw_parents(log_weights[node], sums[node], allowed, excluded, uniforms[j])
    return layer
