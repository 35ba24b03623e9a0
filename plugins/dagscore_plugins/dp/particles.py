"""The likelihood of given errors, by sequential importance sampling over cluster labels.

This is Basu and Chib's (2003) sampler with the clusters' parameters integrated out, so that each
predictive density is a mixture of Student densities. Arrays hold particles along their last axis,
and each inner loop runs over particles.
"""

import math

import numpy as np
from numpy import float32

from dagscore.plugin import Floats, Ints
from dagscore_plugins.dp.mixture import COUNT, MEAN, Mixture
from dagscore_plugins.dp.moves import move_particles
from dagscore_plugins.dp.simd import (
    Floats32,
    Labels,
    compile_entry_point,
    compile_simd,
    draw_categorical,
    exp,
    log,
    log1p,
)
from dagscore_plugins.dp.state import (
    LOG_WEIGHT,
    PADDING,
    PRECISION,
    add_slot,
    copy_particles,
    initialize_state,
    read_particle,
)

GOLDEN_FRACTION = (math.sqrt(5) - 1) / 2
MIN_SPLIT_WIDTH, MAX_POINTS = 0.1, 6
MIN_TOTAL_WEIGHT = 1e-30


def draw_balanced_order(errors: Floats, rng: np.random.Generator) -> Ints:
    """Return a random row order in which every prefix covers the errors' ranks evenly.

    Any order gives an unbiased estimate. Representative prefixes reduce its variance, because later
    rows seldom contradict the particles' clusters.
    """
    keys = (np.arange(len(errors)) * GOLDEN_FRACTION + rng.random()) % 1
    return np.take(np.argsort(errors), np.argsort(keys))


@compile_entry_point
def run_particle_filter(
    errors: Floats,
    widths: Floats,
    mixture: Mixture,
    size: int,
    moves: Ints,
    resample: bool,
    rng: np.random.Generator,
    stop: Ints,
) -> tuple[float, Floats]:
    """Return the log of an unbiased likelihood estimate, and the clusters of one final particle.

    Each error's density is averaged over an interval of its width. `size`, the particle count, is a
    power of two. After row i each particle takes `moves[i]` Gibbs sweeps. The log is -inf if the
    densities underflow.
    """
    state = np.empty((4, mixture.max_clusters + 1, size + PADDING), float32)
    cumulative = np.empty((MAX_POINTS * mixture.max_clusters + 1, size + PADDING), float32)
    work = np.empty((6, size), float32)
    uniforms, offsets = work[4], work[5]
    n_used = np.empty(size, np.int64)
    chosen = np.empty(size, np.int32)
    weights = np.empty(size)
    n_slots, log_likelihood, is_rounded = initialize_state(state, mixture), 0.0, widths[0] > 0
    for p in range(size):
        n_used[p], offsets[p], weights[p] = 0, 0, 1 / size

    for i in range(len(errors)):
        if stop[0]:
            break
        # Evaluate an interval at one random point in each of `points` strata. Adjacent strata use
        # antithetic offsets, so that the density's slope adds no variance.
        points = 1 if widths[i] < MIN_SPLIT_WIDTH else min(2 + 2 * int(1.5 * widths[i]), MAX_POINTS)
        first, step = errors[i] - widths[i] / 2, widths[i] / points
        if step > 0:
            _draw_stratified(offsets, rng)
        _accumulate_densities(
            state, n_slots, first, step, points, offsets, mixture.shape, cumulative
        )
        category_count = points * n_slots
        total = squares = 0.0
        for p in range(size):
            weights[p] = max(weights[p] * cumulative[category_count, p], 1e-150)
            total += weights[p]
            squares += weights[p] * weights[p]
        if not total > MIN_TOTAL_WEIGHT:
            log_likelihood = -math.inf
            break
        log_likelihood += math.log(total / (points * (i + mixture.concentration)))
        for p in range(size):
            weights[p] /= total

        _draw_stratified(uniforms, rng)
        draw_categorical(cumulative, category_count, uniforms, chosen)
        n_slots = _assign_row(state, n_used, n_slots, first, step, offsets, chosen, mixture, work)
        if resample and (moves[i] or squares * size > 1.5 * total * total):
            _resample_systematic(weights, rng.random(), chosen)
            n_slots = copy_particles(state, n_used, n_slots, chosen, uniforms)
            for p in range(size):
                weights[p] = 1 / size
        if moves[i]:
            prefix, spans = errors[: i + 1], widths[: i + 1 if is_rounded else 0]
            n_slots = move_particles(
                state, n_used, n_slots, prefix, spans, moves[i], mixture, rng, stop
            )

    _resample_systematic(weights, rng.random(), chosen)
    p = int(np.int64(chosen[int(rng.random() * size)]))
    clusters = np.empty((3, n_used[p]))
    read_particle(state, p, n_used[p], mixture, clusters)
    return log_likelihood, clusters


@compile_simd
def _accumulate_densities(
    state: Floats32,
    n_slots: int,
    first: float,
    step: float,
    points: int,
    offsets: Floats32,
    shape: float,
    cumulative: Floats32,
) -> None:
    """Fill `cumulative` with each particle's cumulative densities, over points, then clusters."""
    for p in range(len(offsets)):
        cumulative[0, p] = 0
    for q in range(points):
        start, signed_step = float32(first + (q + q % 2) * step), float32(-step if q % 2 else step)
        for k in range(n_slots):
            before, after = cumulative[q * n_slots + k], cumulative[q * n_slots + k + 1]
            count, mean = state[COUNT, k], state[MEAN, k]
            precision, log_weight = state[PRECISION, k], state[LOG_WEIGHT, k]
            for p in range(len(offsets)):
                deviation = start + signed_step * offsets[p] - mean[p]
                power = float32(shape + 0.5) + float32(0.5) * count[p]
                log_kernel = log1p(precision[p] * deviation * deviation)
                after[p] = before[p] + exp(log_weight[p] - power * log_kernel)


@compile_simd
def _assign_row(
    state: Floats32,
    n_used: Ints,
    n_slots: int,
    first: float,
    step: float,
    offsets: Floats32,
    chosen: Labels,
    mixture: Mixture,
    work: Floats32,
) -> int:
    """Add the row to each particle's chosen cluster, and return the new slot count.

    The clusters are gathered into `work`, so that the arithmetic loop vectorizes.
    """
    stride = n_slots
    counts, means, precisions, scratch = work[0], work[1], work[2], work[3]
    for p in range(len(chosen)):
        q, k = 0, np.int64(chosen[p])
        while k >= stride:
            q, k = q + 1, k - stride
        if k >= n_used[p]:
            k = n_used[p]
            n_used[p] += 1
            if n_used[p] == n_slots and n_slots < mixture.max_clusters:
                n_slots = add_slot(state, n_slots, mixture)
            state[LOG_WEIGHT, k + 1, p] = state[LOG_WEIGHT, k, p]
        chosen[p], slot = k, np.uint32(k)
        counts[p], means[p] = state[COUNT, slot, p], state[MEAN, slot, p]
        precisions[p] = state[PRECISION, slot, p]
        scratch[p] = first + step * (q + (1 - offsets[p] if q % 2 else offsets[p])) - means[p]
    one, kappa = float32(1), float32(mixture.kappa)
    for p in range(len(chosen)):
        mean_weight = kappa + counts[p]
        deviation = scratch[p]
        growth = one + one / (mean_weight * (mean_weight + one + one))
        means[p] += deviation / (mean_weight + one)
        precisions[p] *= growth / (one + precisions[p] * deviation * deviation)
        scratch[p] = float32(0.5) * log(precisions[p])
    for p in range(len(chosen)):
        slot, count = np.uint32(chosen[p]), counts[p] + one
        state[COUNT, slot, p], state[MEAN, slot, p] = count, means[p]
        state[PRECISION, slot, p] = precisions[p]
        state[LOG_WEIGHT, slot, p] = mixture.log_weights[np.uint32(count)] + scratch[p]
    return n_slots


@compile_simd
def _draw_stratified(uniforms: Floats32, rng: np.random.Generator) -> None:
    """Fill `uniforms` with one value per stratum, permuted by a random odd stride."""
    size = len(uniforms)
    start = rng.random() * size
    first, stride = int(start), int(rng.random() * size) | 1
    jitter, stratum = float32(start - first), float32(1 / size)
    for p in range(size):
        uniforms[p] = (float32(np.int32((first + p * stride) & (size - 1))) + jitter) * stratum


@compile_simd
def _resample_systematic(weights: Floats, uniform: float, ancestors: Labels) -> None:
    size = len(weights)
    ancestor, cumulative_weight = 0, weights[0]
    for p in range(size):
        while cumulative_weight * size < p + uniform and ancestor < size - 1:
            ancestor += 1
            cumulative_weight += weights[ancestor]
        ancestors[p] = ancestor
