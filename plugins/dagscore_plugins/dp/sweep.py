"""The steps of a Gibbs sweep that concern the mixture, given the errors."""

import math

import numpy as np
from numpy import float32

from dagscore.plugin import Floats
from dagscore_plugins.dp.linalg import copy_vector
from dagscore_plugins.dp.mixture import COUNT, MEAN, RATE, Mixture
from dagscore_plugins.dp.simd import (
    ONE,
    Floats32,
    Labels,
    compile_simd,
    draw_categorical,
    exp,
    fill_uniform,
)

LOG_WEIGHT, CENTER, PRECISION = range(3)  # The columns of a table of components.
BLOCK_SIZE, SCRATCH_ROWS = 256, 4
EXTRA_COMPONENTS = 4
MAX_PROPOSALS = 200  # Only a row far from every component needs more.
SQRT_TWO_PI = math.sqrt(2 * math.pi)


@compile_simd
def draw_components(
    clusters: Floats, n_used: int, mixture: Mixture, buffer: Floats, rng: np.random.Generator
) -> int:
    """Draw the mixture given the labels into the first rows of `buffer`, and return their count.

    The clusters and the unused remainder have Dirichlet weights, and only the remainder is broken
    into sticks. So the order of the sticks, which mixes slowly, is irrelevant.
    """
    component_count = min(n_used + EXTRA_COMPONENTS + int(mixture.concentration), len(buffer))
    components = buffer[:component_count]
    remainder = rng.standard_gamma(mixture.concentration)
    for k in range(component_count):
        if k < n_used:
            count, mean, rate = clusters[COUNT, k], clusters[MEAN, k], clusters[RATE, k]
            weight = rng.standard_gamma(count)
        else:
            count, mean, rate = 0.0, 0.0, mixture.rate
            is_last = k >= component_count - 1
            fraction = 0.0 if is_last else rng.random() ** (1 / mixture.concentration)
            weight, remainder = remainder * (1 - fraction), remainder * fraction
        precision = max(rng.standard_gamma(mixture.shape + count / 2) / rate, 1e-30)
        sd = 1 / math.sqrt(precision * (mixture.kappa + count))
        components[k, LOG_WEIGHT] = math.log(weight * math.sqrt(precision))
        components[k, CENTER] = mean + sd * rng.standard_normal()
        components[k, PRECISION] = precision
    return component_count


@compile_simd
def draw_rows(
    midpoints: Floats,
    widths: Floats,
    components: Floats,
    cumulative: Floats32,
    labels: Labels,
    errors: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw each row's component, and its error within its censoring interval.

    `widths` is empty for exact values. Otherwise this is rejection sampling. A component's mass in
    an interval is bounded by its maximum density there times the smaller of their widths.
    `cumulative` is a buffer with a row for each component, one more, and `SCRATCH_ROWS`.
    """
    values, uniforms = cumulative[-1], cumulative[-2]
    half_widths, inverse_widths = cumulative[-3], cumulative[-4]
    component_count, zero = len(components), float32(0)
    for first in range(0, len(midpoints), BLOCK_SIZE):
        rows = slice(first, first + BLOCK_SIZE)
        block, size = midpoints[rows], min(BLOCK_SIZE, len(midpoints) - first)
        for i in range(size):
            values[i], cumulative[0, i] = block[i], 0
        for i, width in enumerate(widths[rows]):
            half_widths[i], inverse_widths[i] = width / 2, SQRT_TWO_PI / (width + 1e-20)
        for k in range(component_count):
            before, after = cumulative[k], cumulative[k + 1]
            log_weight, center = float32(components[k, LOG_WEIGHT]), float32(components[k, CENTER])
            half_precision = float32(components[k, PRECISION] / 2)
            if not len(widths):
                for i in range(size):
                    distance = values[i] - center
                    after[i] = before[i] + exp(log_weight - half_precision * distance * distance)
                continue
            sd = float32(1 / math.sqrt(components[k, PRECISION]))
            for i in range(size):
                distance = max(abs(values[i] - center) - half_widths[i], zero)
                peak = exp(log_weight - half_precision * distance * distance)
                after[i] = before[i] + peak * min(sd * inverse_widths[i], ONE)
        fill_uniform(uniforms[:size], rng)
        draw_categorical(cumulative, component_count, uniforms[:size], labels[rows])
        if len(widths):
            _draw_censored_errors(
                block, widths[rows], components, cumulative, labels[rows], errors[rows], rng
            )
        else:
            copy_vector(block, errors[rows])


@compile_simd
def _draw_censored_errors(
    midpoints: Floats,
    widths: Floats,
    components: Floats,
    cumulative: Floats32,
    labels: Labels,
    errors: Floats,
    rng: np.random.Generator,
) -> None:
    """Propose each row's error from its envelope. A rejection also redraws the component."""
    uniforms, thresholds = cumulative[-1][: len(midpoints)], cumulative[-2][: len(midpoints)]
    fill_uniform(uniforms, rng)
    fill_uniform(thresholds, rng)
    for i in range(len(midpoints)):
        low, high = midpoints[i] - widths[i] / 2, midpoints[i] + widths[i] / 2
        k, uniform, threshold = np.uint32(labels[i]), uniforms[i], thresholds[i]
        for _ in range(MAX_PROPOSALS):
            center, precision = components[k, CENTER], components[k, PRECISION]
            nearest = min(max(center, low), high)
            if precision * widths[i] ** 2 < 2 * math.pi:
                error = low + widths[i] * uniform
                log_ratio = precision / 2 * ((error - center) ** 2 - (nearest - center) ** 2)
            else:
                error = nearest + rng.standard_normal() / math.sqrt(precision)
                log_ratio = precision * (error - nearest) * (nearest - center)
            labels[i], errors[i] = k, min(max(error, low), high)
            if errors[i] == error and (threshold < 1 - log_ratio or threshold < exp(-log_ratio)):
                break
            k, uniform, threshold = np.uint32(0), rng.random(), rng.random()
            draw = rng.random() * cumulative[len(components), i]
            for component in range(1, len(components)):
                k = np.uint32(k + (cumulative[component, i] < draw))


@compile_simd
def drop_empty_components(components: Floats, labels: Labels, new_labels: Labels) -> int:
    """Move the components in use to the front, and return their number."""
    n_used = 0
    for k in range(len(components)):
        new_labels[k] = 0
    for label in labels:
        new_labels[np.uint32(label)] = 1
    for k in range(len(components)):
        if new_labels[k]:
            new_labels[k] = n_used
            copy_vector(components[k], components[n_used])
            n_used += 1
    for i in range(len(labels)):
        labels[i] = new_labels[np.uint32(labels[i])]
    return n_used


@compile_simd
def compute_cluster_totals(errors: Floats, labels: Labels, totals: Floats) -> None:
    """Set each row of `totals` to a cluster's count, sum and sum of squares, then zeros."""
    for k in range(len(totals)):
        for j in range(totals.shape[1]):
            totals[k, j] = 0
    for i in range(len(labels)):
        label = np.uint32(labels[i])
        totals[label, 0] += 1
        totals[label, 1] += errors[i]
        totals[label, 2] += errors[i] * errors[i]


@compile_simd
def update_clusters(
    errors: Floats, labels: Labels, totals: Floats, mixture: Mixture, clusters: Floats
) -> int:
    """Write the non-empty clusters to `clusters`, and return their count. `totals` is a buffer."""
    compute_cluster_totals(errors, labels, totals)
    n_used = 0
    for k in range(len(totals)):
        if totals[k, 0]:
            mean = totals[k, 1] / (mixture.kappa + totals[k, 0])
            clusters[COUNT, n_used], clusters[MEAN, n_used] = totals[k, 0], mean
            clusters[RATE, n_used] = mixture.rate + max(totals[k, 2] - mean * totals[k, 1], 0.0) / 2
            n_used += 1
    return n_used
