"""Parallel tempering over causal orders, whose coldest order is exchanged with a chain's DAG.

An order's weight W(σ) sums all the DAGs of tabulated families that follow it (Friedman and Koller
2003), which removes most barriers between modes. Replica k samples W(σ)^β_k, with β_0 = 1.

Drawing G' given the coldest order σ' gives the pair the weight w(G'), so G' alone is biased toward
graphs with many orders. The chain's own G is therefore paired with an order σ drawn from a known
distribution r(σ | G), and the pairs are exchanged with probability r(σ' | G') / r(σ | G). That is a
Metropolis step on the joint density, so G keeps its exact posterior.
"""

import math
from typing import NamedTuple

import numpy as np

from dagscore.graphs.dags import Dag, sort_topologically
from dagscore.names import Floats, Ints
from dagscore.runtime.jit import compile_inner_loop, compiled
from dagscore.sampling.block_move import BlockProposal
from dagscore.sampling.state import ChainState, TargetDensity
from dagscore.sampling.tables import count_bits, draw_parents

MAX_TEMPERED_VARIABLES = 62
"""Sets of ancestors are bitmasks."""
INVERSE_TEMPERATURES = np.linspace(1, 0.28, 10) ** 2
"""The ratios widen toward the hot end, where swaps are accepted more often."""


class Replicas(NamedTuple):
    """One chain's `orders`, coldest first, and the logarithms of the proposal's subset sums."""

    orders: Ints
    log_sums: Floats

    @classmethod
    def from_dag(cls, dag: Dag, log_sums: Floats) -> Replicas:
        order = sort_topologically(dag, range(len(dag)))
        return cls(np.tile(order, (len(INVERSE_TEMPERATURES), 1)), log_sums)


@compiled
def move_orders(
    target: TargetDensity,
    proposal: BlockProposal,
    state: ChainState,
    replicas: Replicas,
    rng: np.random.Generator,
) -> None:
    """Move nodes within each replica, swap adjacent replicas, and then propose one exchange."""
    (orders, log_sums), betas = replicas, INVERSE_TEMPERATURES
    count, p = orders.shape
    masks, scores = np.zeros((count, p), np.int64), np.empty(count)
    weights, bits = np.empty(p), proposal.bits
    for k in range(count):
        for i in range(p):
            for j in range(i):
                masks[k, orders[k, i]] |= bits[orders[k, i], orders[k, j]]
    for parity in range(2):
        for k in range(count):
            for _ in range(p // 5 + 1):
                index, uniform = int(rng.random() * p), rng.random()
                scores[k] = _insert_node(
                    log_sums, bits, target, orders[k], masks[k], index, betas[k], uniform, weights
                )
        # Alternating even and odd pairs avoids a random walk over temperatures (Syed et al. 2022).
        for k in range(parity, count - 1, 2):
            ratio = math.exp((betas[k] - betas[k + 1]) * (scores[k + 1] - scores[k]))
            if rng.random() < ratio:
                scores[k], scores[k + 1] = scores[k + 1], scores[k]
                for i in range(p):
                    orders[k, i], orders[k + 1, i] = orders[k + 1, i], orders[k, i]
                    masks[k, i], masks[k + 1, i] = masks[k + 1, i], masks[k, i]
    if scores[0] > -np.inf:
        _exchange_dag(target, proposal, state, orders[0], masks[0], rng)


@compile_inner_loop()
def _insert_node(
    log_sums: Floats,
    bits: Ints,
    target: TargetDensity,
    order: Ints,
    masks: Ints,
    index: int,
    beta: float,
    uniform: float,
    weights: Floats,
) -> float:
    """Redraw the position of `order[index]` given the others, and return the order's log weight.

    `masks` holds the candidates that precede each node. Sums are never subtracted: one may be -inf.
    """
    p, node = len(order), order[index]
    for i in range(index, p - 1):
        order[i] = order[i + 1]
    weights[p - 1] = total = 0.0
    for i in range(p - 2, -1, -1):
        other = order[i]
        total += log_sums[other, masks[other] | bits[other, node]]
        weights[i] = total = -np.inf if target.required[other, node] else total
    mask, total, best = 0, 0.0, -np.inf
    for i in range(p):
        weights[i] += total + log_sums[node, mask]
        best, other = max(best, weights[i]), order[i]
        total += log_sums[other, masks[other] & ~bits[other, node]]
        total = -np.inf if target.required[node, other] else total
        mask |= bits[node, other]
    if best > -np.inf:
        total = 0.0
        for i in range(p):
            exponent = beta * (weights[i] - best)
            weights[i] = math.exp(exponent) if exponent > -40 else 0.0
            total += weights[i]
        index = _draw_index(weights, uniform * total)
        best += math.log(weights[index]) / beta
    for i in range(p - 1, index, -1):
        other = order[i] = order[i - 1]
        masks[other] |= bits[other, node]
    order[index], masks[node] = node, 0
    for i in range(index):
        masks[order[i]] &= ~bits[order[i], node]
        masks[node] |= bits[node, order[i]]
    return best


@compile_inner_loop()
def _draw_index(weights: Floats, threshold: float) -> int:
    """Return the first index with a positive weight at which the sum exceeds `threshold`."""
    index = 0
    for i in range(len(weights)):
        if weights[i] > 0 and threshold >= 0:
            index, threshold = i, threshold - weights[i]
    return index


@compiled
def _exchange_dag(
    target: TargetDensity,
    proposal: BlockProposal,
    state: ChainState,
    order: Ints,
    masks: Ints,
    rng: np.random.Generator,
) -> None:
    """Propose the exchange. No replica can hold a DAG that has a family outside the tables."""
    (candidates, table, sums), p = proposal.tables, len(order)
    old, new, chosen = np.zeros(p, np.int64), np.zeros(p, np.int64), np.zeros(p, np.int64)
    for node in range(p):
        for parent in state.parents[node, : state.counts[node]]:
            if not (proposal.bits[node, parent] or target.required[parent, node]):
                return
            chosen[node] |= proposal.bits[node, parent]
            old[node] |= 1 << parent
            new[node] |= target.required[parent, node] << parent
        if table[node, chosen[node]] == -np.inf:
            return
    for node in range(p):
        chosen[node] = draw_parents(table[node], sums[node], masks[node], -1, rng.random())
        if table[node, chosen[node]] == -np.inf:  # Only rounding can select a pruned set.
            return
        for c in range(candidates.shape[1]):
            if chosen[node] >> c & 1:
                new[node] |= 1 << candidates[node, c]
    old_order = np.full(p, -1)
    log_ratio = _complete_order(new, order, rng) - _complete_order(old, old_order, rng)
    if rng.random() < math.exp(log_ratio):
        for node in range(p):
            order[node] = old_order[node]
            state.counts[node], state.log_weights[node] = 0, table[node, chosen[node]]
            for parent in range(p):
                if new[node] >> parent & 1:
                    state.parents[node, state.counts[node]] = parent
                    state.counts[node] += 1


@compiled
def _complete_order(parents: Ints, order: Ints, rng: np.random.Generator) -> float:
    """Draw the entries of `order` that are -1 from r, and return log r(order | parents).

    r fills the order from its end. It weights each sink by 1 plus its number of ancestors, which
    makes it uniform if no node has two children.
    """
    p, ancestors = len(order), parents.copy()
    for middle in range(p):
        for node in range(p):
            ancestors[node] |= ancestors[middle] * (ancestors[node] >> middle & 1)
    sizes, weights, log_probability = np.empty(p), np.empty(p), 0.0
    for node in range(p):
        sizes[node] = 1 + count_bits(ancestors[node])
    for position in range(p - 1, -1, -1):
        with_children, total = 0, 0.0
        for node in range(p):
            with_children |= parents[node] * (sizes[node] > 0)
        for node in range(p):
            weights[node] = 0.0 if with_children >> node & 1 else sizes[node]
            total += weights[node]
        if order[position] < 0:
            order[position] = _draw_index(weights, rng.random() * total)
        log_probability += math.log(weights[order[position]] / total)
        sizes[order[position]] = 0
    return log_probability
