"""The single-edge move: add, remove or reverse any allowed edge, candidate or not."""

import math

import numpy as np

from dagscore.names import Ints
from dagscore.runtime.jit import compile_inner_loop
from dagscore.sampling.state import (
    ChainState,
    TargetDensity,
    clear_marks,
    collect_marks,
    compute_log_weight,
)
from dagscore.scoring.evaluator import Evaluator

REVERSAL_PROBABILITY = 0.1
"""Additions and removals share the remaining probability equally."""


@compile_inner_loop()
def move_edges(
    evaluator: Evaluator,
    target: TargetDensity,
    state: ChainState,
    move_count: int,
    rng: np.random.Generator,
) -> None:
    """Run Metropolis-Hastings steps. Each row of `parents` has a spare entry for the proposal."""
    parents, counts, log_weights = state.parents, state.counts, state.log_weights
    p = len(counts)
    for _ in range(move_count):
        node, move_draw, index_draw = int(rng.random() * p), rng.random(), rng.random()
        family, count = parents[node], counts[node]
        if move_draw < (1 - REVERSAL_PROBABILITY) / 2:
            other = family[count] = int(index_draw * p)
            is_new = True
            for i in range(count):
                is_new &= family[i] != other
            if is_new and other != node:
                log_weight = compute_log_weight(evaluator, target, node, family[: count + 1])
                ratio = math.exp(log_weight - log_weights[node]) * p / (count + 1)
                if rng.random() < ratio and not _has_path(state, node, family[count : count + 1]):
                    counts[node], log_weights[node] = count + 1, log_weight
        elif count:
            index, count = int(index_draw * count), count - 1
            other = family[index]
            family[index], family[count] = family[count], other
            if target.required[other, node]:
                continue
            log_weight = compute_log_weight(evaluator, target, node, family[:count])
            if move_draw < 1 - REVERSAL_PROBABILITY:
                if rng.random() < math.exp(log_weight - log_weights[node]) * (count + 1) / p:
                    counts[node], log_weights[node] = count, log_weight
                continue
            other_count = counts[other] + 1
            parents[other, other_count - 1] = node
            other_family = parents[other, :other_count]
            other_log_weight = compute_log_weight(evaluator, target, other, other_family)
            gain = log_weight - log_weights[node] + other_log_weight - log_weights[other]
            ratio = math.exp(gain) * (count + 1) / other_count
            if rng.random() < ratio and not _has_path(state, other, family[:count]):
                counts[node], log_weights[node] = count, log_weight
                counts[other], log_weights[other] = other_count, other_log_weight


@compile_inner_loop()
def _has_path(state: ChainState, source: int, nodes: Ints) -> bool:
    clear_marks(state)
    state.marks[source] = 1
    found = 0
    for node in nodes:
        found |= collect_marks(state, node)
    return found > 0
