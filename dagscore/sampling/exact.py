"""The exact posterior, by summation over every DAG, and independent draws from it."""

import math
from functools import cache

import numpy as np

from dagscore.errors import InputError
from dagscore.graphs.dags import Dag
from dagscore.names import Floats, Ints, Parents
from dagscore.runtime.jit import compile_inner_loop
from dagscore.runtime.progress import track_progress
from dagscore.runtime.threads import check_stop, run_jobs
from dagscore.sampling.blocks import (
    BlockWorkspace,
    accumulate_layer_weights,
    compute_dependent_share,
    compute_node_weights,
    create_workspace,
    draw_layer,
    expand_terms,
    sum_completions,
)
from dagscore.sampling.estimate import NO_DAG_MESSAGE, PosteriorEstimate
from dagscore.sampling.tables import ParentTables, build_parent_tables
from dagscore.scoring.problem import Problem
from dagscore.scoring.subsets import check_memory, tabulate_subset_scores

MAX_EXACT_VARIABLES = 20
DEFAULT_DRAWS = 4000
MAX_DRAWS = 1_000_000
MARGIN_BITS = 200.0
"""Terms this far below the best are pruned. All 20! orders together span only 61 bits."""
SETS_PER_CALL = 1 << 12
SIZE_HINT = "Use method='mcmc'."


def check_size(problem: Problem) -> None:
    """Raise `InputError` if exact summation would exceed the variable or memory limit."""
    p = len(problem.names)
    if p > MAX_EXACT_VARIABLES:
        raise InputError(
            f"method='exact' supports at most {MAX_EXACT_VARIABLES} variables; got {p}. {SIZE_HINT}"
        )
    check_memory(problem, SIZE_HINT, arrays=3 * p + 7)


def compute_exact_posterior(
    problem: Problem, *, draws: int | None = None, threads: int | None = None, seed: int
) -> PosteriorEstimate:
    """Sum over all DAGs, counting each once. `seed` affects only the drawn graphs."""
    check_size(problem)
    if draws and draws > MAX_DRAWS:
        raise InputError(f"draws must be at most {MAX_DRAWS:,} with method='exact'; got {draws:,}.")
    log_weights = tabulate_subset_scores(problem, threads)
    count, rng = draws or DEFAULT_DRAWS, np.random.default_rng(seed)
    [estimate] = run_jobs([lambda: sum_over_dags(log_weights, count, rng)], 1)
    estimate.edges[problem.constraints.required] = 1.0
    return estimate


def sum_over_dags(log_weights: Floats, draws: int, rng: np.random.Generator) -> PosteriorEstimate:
    """Compute the posterior from a table in the layout of `tabulate_subset_scores`."""
    p = len(log_weights)
    others = np.nonzero(~np.eye(p, dtype=np.bool_))[1].reshape(p, p - 1)
    tables, block = build_parent_tables(others, log_weights), create_workspace(p)
    block.reachable[np.arange(p)[:, None], others] = 1 << np.arange(p - 1)
    if not compute_node_weights(block, p, tables.sums, MARGIN_BITS):
        raise InputError(NO_DAG_MESSAGE)
    spans = [
        (first, min(first + SETS_PER_CALL, 1 << p)) for first in range(0, 1 << p, SETS_PER_CALL)
    ]
    ancestral, edges, ancestors = np.zeros(1 << p), np.zeros((p, p)), np.zeros((p, p))
    ancestral[0] = 1.0
    with track_progress("Summing over graphs", 2 * len(spans)) as advance:
        for first, last in reversed(spans):
            sum_completions(block, p, first, last)
            advance(1)
        for first, last in spans:
            _accumulate_probabilities(block, p, first, last, ancestral, edges, ancestors)
            advance(1)
    return PosteriorEstimate(
        edges=edges.clip(0, 1),
        draws=_draw_dags(block, tables, draws, rng),
        ancestors=ancestors.clip(0, 1),
        log_total=math.log(block.total_mantissas[0])
        + float(block.total_exponents[0]) * math.log(2),
    )


@compile_inner_loop(python_callable=True)
def _accumulate_probabilities(
    block: BlockWorkspace,
    p: int,
    first: int,
    last: int,
    ancestral: Floats,
    edges: Floats,
    ancestors: Floats,
) -> None:
    """Propagate `ancestral[U]`, the probability that no parent of U lies outside U.

    The terms of R(U) that contain j sum to the graphs in which j is the only root of the remainder:
    those in which U is exactly j's non-descendants.
    """
    terms = block.terms
    for prefix in range(first, last):
        if ancestral[prefix] == 0 or block.total_mantissas[prefix] == 0:
            continue
        count = expand_terms(block, p, prefix)
        scale = -ancestral[prefix] / block.total_mantissas[prefix]
        for t in range(1, 1 << count):
            ancestral[block.sets[t]] += scale * terms[t]
        for r in range(count - 1, -1, -1):
            j, total = block.roots[r], 0.0
            for t in range(1 << r):
                total += terms[t + (1 << r)]
                terms[t] += terms[t + (1 << r)]
            for i in range(p):
                if prefix >> i & 1:
                    edges[i, j] += scale * total * compute_dependent_share(block, j, prefix, 1 << i)
                elif i != j:
                    ancestors[j, i] += scale * total


def _draw_dags(
    block: BlockWorkspace, tables: ParentTables, count: int, rng: np.random.Generator
) -> tuple[Dag, ...]:
    """Extend all draws one layer at a time, so that draws in the same state share its sums."""
    p = len(block.nodes)
    uniforms, chosen = rng.random((count, 2 * p)), np.zeros((count, p), np.int64)
    prefix, last_layer = np.zeros(count, np.int64), np.zeros(count, np.int64)
    while len(unfinished := np.flatnonzero(prefix != (1 << p) - 1)):
        unfinished = unfinished[np.lexsort((last_layer[unfinished], prefix[unfinished]))]
        for chunk in np.array_split(unfinished, 1 + p // 4):
            check_stop()
            _add_layers(
                block, tables.log_weights, tables.sums, chunk, prefix, last_layer, uniforms, chosen
            )
        # About once in 10¹⁰ draws, rounding leaves no next layer. Such a draw restarts.
        failed = unfinished[last_layer[unfinished] == 0]
        prefix[failed], uniforms[failed] = 0, rng.random((len(failed), 2 * p))

    @cache
    def decode_parents(node: int, bits: int) -> Parents:
        return tuple(v for c, v in enumerate(tables.candidates[node].tolist()) if bits >> c & 1)

    return tuple(tuple(map(decode_parents, range(p), row, strict=False)) for row in chosen.tolist())


@compile_inner_loop(python_callable=True)
def _add_layers(
    block: BlockWorkspace,
    log_weights: Floats,
    sums: Floats,
    draws: Ints,
    prefix: Ints,
    last_layer: Ints,
    uniforms: Floats,
    chosen: Ints,
) -> None:
    p, layer_count, key = len(log_weights), 0, (-1, -1)
    for draw in draws:
        if key != (prefix[draw], last_layer[draw]):
            key = (prefix[draw], last_layer[draw])
            layer_count = accumulate_layer_weights(block, p, prefix[draw], last_layer[draw])
        layer = draw_layer(
            block, p, layer_count, last_layer[draw], log_weights, sums, uniforms[draw], chosen[draw]
        )
        prefix[draw] |= layer
        last_layer[draw] = layer
