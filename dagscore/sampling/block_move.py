"""The block move: resample the parents of several adjacent nodes, given the rest of the graph.

Mark each node with the members that reach it by a path outside the block. A member must follow the
marks of its parents, and the graph is acyclic if and only if that relation on the block is. The
conditional posterior is thus one over DAGs on the block, which `blocks` samples exactly.

Parents that are not candidates stay fixed. The tables omit them, so if there are any the draw is a
proposal, accepted by the Metropolis-Hastings rule.
"""

import math
from typing import NamedTuple

import numpy as np

from dagscore.names import Ints
from dagscore.runtime.jit import compile_inner_loop, compiled
from dagscore.sampling.blocks import (
    BlockWorkspace,
    accumulate_layer_weights,
    compute_node_weights,
    draw_layer,
    sum_completions,
)
from dagscore.sampling.state import (
    ChainState,
    TargetDensity,
    clear_marks,
    collect_marks,
    compute_log_weight,
    set_family,
)
from dagscore.sampling.tables import ParentTables
from dagscore.scoring.evaluator import Evaluator

MARGIN_BITS = 36.0
"""Orders this far below the block's best order are pruned from its sums."""


class BlockProposal(NamedTuple):
    """The adapted proposal of block moves. It does not affect their stationary distribution.

    `bits[node, parent]` is the parent's bit in the node's table, or 0. A block starts from a random
    entry in the last row of `partners`, and grows by a random entry in a member's row. Entries are
    repeated in proportion to their probability.
    """

    tables: ParentTables
    bits: Ints
    partners: Ints


@compiled
def move_blocks(
    evaluator: Evaluator,
    target: TargetDensity,
    proposal: BlockProposal,
    state: ChainState,
    block: BlockWorkspace,
    sizes: Ints,
    move_count: int,
    rng: np.random.Generator,
) -> None:
    """Run `move_count` block moves, each with a size drawn from `sizes`."""
    max_size, p = len(block.nodes), len(state.counts)
    old, new = np.empty(max_size, np.int64), np.empty(max_size, np.int64)
    proposed, counts = np.empty((max_size, p), np.int64), np.empty(max_size, np.int64)
    log_weights, uniforms = np.empty(max_size), np.empty(2 * max_size)
    candidates, table, sums = proposal.tables
    for _ in range(move_count):
        target_size = sizes[int(rng.random() * len(sizes))]
        member_count = _select_members(proposal, state, block, target_size, rng)
        size = _load_block(proposal, state, block, member_count, old)
        compute_node_weights(block, size, sums, MARGIN_BITS)
        prefix = last_layer = size - size  # A literal 0 would compile the callees twice.
        sum_completions(block, size, prefix, 1 << size)
        for i in range(2 * size):
            uniforms[i] = rng.random()
        while prefix != (1 << size) - 1:
            layer_count = accumulate_layer_weights(block, size, prefix, last_layer)
            last_layer = draw_layer(
                block, size, layer_count, last_layer, table, sums, uniforms, new
            )
            if not last_layer:
                break
            prefix |= last_layer
        if not last_layer:
            continue
        log_ratio = 0.0
        for j in range(size):
            if new[j] == old[j]:
                continue
            node, count, is_tabulated = block.nodes[j], 0, True
            for parent in state.parents[node, : state.counts[node]]:
                if not proposal.bits[node, parent]:
                    proposed[j, count] = parent
                    count += 1
                    is_tabulated &= target.required[parent, node]
            for c in range(candidates.shape[1]):
                if new[j] >> c & 1:
                    proposed[j, count] = candidates[node, c]
                    count += 1
            counts[j], log_weights[j] = count, table[node, new[j]]
            if not is_tabulated:
                log_weights[j] = compute_log_weight(evaluator, target, node, proposed[j, :count])
            old_correction = state.log_weights[node] - table[node, old[j]]
            log_ratio += log_weights[j] - table[node, new[j]] - old_correction
        if rng.random() < math.exp(log_ratio):
            for j in range(size):
                if new[j] != old[j]:
                    set_family(state, block.nodes[j], proposed[j, : counts[j]], log_weights[j])


@compile_inner_loop()
def _select_members(
    proposal: BlockProposal,
    state: ChainState,
    block: BlockWorkspace,
    target_size: int,
    rng: np.random.Generator,
) -> int:
    """Select the members independently of the graph, so that no Hastings correction is needed."""
    nodes, slot_count = block.nodes, proposal.partners.shape[1]
    clear_marks(state)
    node, size = proposal.partners[-1, int(rng.random() * slot_count)], 0
    for _ in range(8 * target_size):
        if state.marks[node]:
            state.marks[node], nodes[size] = 0, node
            size += 1
            if size == target_size:
                break
        node = proposal.partners[nodes[int(rng.random() * size)], int(rng.random() * slot_count)]
    return size


@compile_inner_loop()
def _load_block(
    proposal: BlockProposal,
    state: ChainState,
    block: BlockWorkspace,
    member_count: int,
    chosen: Ints,
) -> int:
    """Fill in the block and its members' `chosen` candidates, and return its size.

    A node whose current family was pruned from the table is excluded: its move is not reversible.
    """
    candidates, size = proposal.tables.candidates, 0
    clear_marks(state)
    for node in block.nodes[:member_count]:
        chosen[size] = 0
        for parent in state.parents[node, : state.counts[node]]:
            chosen[size] |= proposal.bits[node, parent]
        if proposal.tables.log_weights[node, chosen[size]] > -np.inf:
            block.nodes[size], state.marks[node] = node, 1 << size
            size += 1
    for j in range(size):
        node, block.predecessors[j] = block.nodes[j], 0
        for parent in state.parents[node, : state.counts[node]]:
            if not proposal.bits[node, parent]:
                block.predecessors[j] |= collect_marks(state, parent)
        for i in range(size):
            block.reachable[j, i] = 0
        for c in range(candidates.shape[1]):
            if candidates[node, c] >= 0:
                mark = collect_marks(state, candidates[node, c])
                for i in range(size):
                    block.reachable[j, i] |= (mark >> i & 1) << c
    return size
