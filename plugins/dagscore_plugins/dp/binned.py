"""A fast, deterministic estimate of the mixture's evidence, from a histogram of the errors.

Small mixtures are fitted to the bins by EM. Each is scored by the marginal likelihood of its
expected clusters plus the entropy of its labels (Cheeseman and Stutz 1996).
"""

import math

import numpy as np

from dagscore.plugin import Floats
from dagscore_plugins.dp.simd import Labels, add_logs, compile_allocating, compile_simd, exp, log

BIN_COUNT = 64
BIN_SCALE = 3.0  # Half of the bins lie within this distance of zero.
EM_STEPS = 24
# Each EM start assigns these quantile bands of the errors to the clusters in a row of labels.
QUANTILE_BANDS = np.array([0.04, 0.15, 0.35, 0.5, 0.65, 0.85, 0.96, 2.0])
INITIAL_LABELS = np.array(
    [
        [0, 0, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 1, 1, 1, 1],
        [1, 0, 0, 0, 0, 0, 0, 1],
        [0, 0, 0, 1, 1, 2, 2, 2],
        [0, 1, 1, 2, 2, 2, 3, 3],
        [0, 0, 1, 1, 1, 2, 2, 3],
        [0, 1, 2, 3, 3, 4, 5, 6],
    ]
)
# The score misses overlapping and tiny clusters. These bias corrections were fitted to full
# estimates on simulated errors; benchmarks/non_gaussian.py measures the resulting screening.
BIAS_PER_CONCENTRATION, BIAS_PER_CLUSTER = 4.0, 1.5


@compile_allocating
def build_histogram(errors: Floats, noise: float, bin_indices: Labels) -> Floats:
    """Return each bin's count, mean and variance plus `noise`, and fill `bin_indices`."""
    for i in range(len(errors)):
        bin_indices[i] = (errors[i] / (BIN_SCALE + abs(errors[i])) + 1) * (BIN_COUNT / 2 - 1e-6)
    bins = np.zeros((3, BIN_COUNT))
    for i in range(len(errors)):
        index = np.uint32(bin_indices[i])
        bins[0, index] += 1
        bins[1, index] += errors[i]
        bins[2, index] += errors[i] * errors[i]
    for b in range(BIN_COUNT):
        bins[1, b] /= max(bins[0, b], 1.0)
        bins[2, b] = max(bins[2, b] / max(bins[0, b], 1.0) - bins[1, b] ** 2, 0.0) + noise
    return bins


@compile_allocating
def compute_binned_evidence(bins: Floats, n: int, base: Floats, gradients: Floats) -> float:
    """Return the log evidence under `base`: concentration, kappa, shape and rate.

    Sets `gradients` to the negative derivative of the fitted log density in each bin.
    """
    memberships, slopes = np.zeros((INITIAL_LABELS.shape[1], BIN_COUNT)), np.zeros(BIN_COUNT)
    sums, total = np.zeros(BIN_COUNT), -math.inf
    for start in range(len(INITIAL_LABELS)):
        size, cumulative_count, band = 0, 0.0, 0
        for b in range(BIN_COUNT):
            while cumulative_count + bins[0, b] / 2 > QUANTILE_BANDS[band] * n:
                band += 1
            cumulative_count += bins[0, b]
            for k in range(len(memberships)):
                memberships[k, b] = k == INITIAL_LABELS[start, band]
            size = max(size, INITIAL_LABELS[start, band] + 1)
        score = _run_em(bins, memberships[:size], base, slopes, sums)
        score += BIAS_PER_CONCENTRATION * base[0] + BIAS_PER_CLUSTER * (size - 1)
        total = add_logs(total, score)
        weight = math.exp(score - total)
        for b in range(BIN_COUNT):
            gradients[b] += weight * (slopes[b] - gradients[b])
    return total + math.lgamma(base[0]) - math.lgamma(base[0] + n) - n * math.log(2 * math.pi) / 2


@compile_simd
def _run_em(bins: Floats, memberships: Floats, base: Floats, slopes: Floats, sums: Floats) -> float:
    concentration, kappa, shape, rate = base[0], base[1], base[2], base[3]
    counts, means, variances = bins[0], bins[1], bins[2]
    score = 0.0
    steps = EM_STEPS if len(memberships) > 1 else 1
    for step in range(steps):
        is_last = step == steps - 1
        for b in range(BIN_COUNT):
            sums[b] = slopes[b] = 0.0
        for k in range(len(memberships)):
            membership = memberships[k]
            count = total = squares = 0.0
            for b in range(BIN_COUNT):
                rows = counts[b] * membership[b]
                count += rows
                total += rows * means[b]
                squares += rows * (means[b] ** 2 + variances[b])
            center = total / (kappa + count)
            posterior_rate = rate + max(squares - center * total, 0.0) / 2
            posterior_shape = shape + count / 2
            if is_last:
                score += math.log(concentration) + math.lgamma(max(count, 1.0))
                score += math.log(kappa / (kappa + count)) / 2
                score += math.lgamma(posterior_shape) - posterior_shape * math.log(posterior_rate)
                score -= math.lgamma(shape) - shape * math.log(rate)
                for b in range(BIN_COUNT):
                    score -= counts[b] * membership[b] * log(membership[b] + 1e-30)
            precision = posterior_shape / posterior_rate
            log_peak = math.log((count + 1e-9) * math.sqrt(precision))
            for b in range(BIN_COUNT):
                square = (means[b] - center) ** 2 + variances[b]
                membership[b] = exp(log_peak - precision / 2 * square)
                sums[b] += membership[b]
                slopes[b] += membership[b] * precision * (means[b] - center)
        for b in range(BIN_COUNT):
            sums[b] = 1 / sums[b]
            slopes[b] *= sums[b]
        for k in range(len(memberships)):
            for b in range(BIN_COUNT):
                memberships[k, b] *= sums[b]
    return score
