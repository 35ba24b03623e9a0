"""The conditional distribution of θ given labels and precisions, and its normal approximation."""

import math

import numpy as np

from dagscore.plugin import Floats
from dagscore_plugins.dp.forms import Regression
from dagscore_plugins.dp.linalg import (
    add_gram,
    dot,
    factorize_cholesky,
    solve_cholesky,
    solve_upper,
)
from dagscore_plugins.dp.simd import Labels, compile_simd
from dagscore_plugins.dp.sweep import PRECISION, compute_cluster_totals

MAX_ATTEMPTS = 50


@compile_simd
def compute_log_target(
    theta: Floats, errors: Floats, components: Floats, labels: Labels, kappa: float, totals: Floats
) -> float:
    """Return the unnormalized log density of `theta`, given its `errors`."""
    compute_cluster_totals(errors, labels, totals)
    squares = dot(theta, theta)
    for k in range(len(totals)):
        count, total = totals[k, 0], totals[k, 1]
        squares += components[k, PRECISION] * (totals[k, 2] - total * total / (kappa + count))
    return -squares / 2


def compute_base_precision(regression: Regression) -> Floats:
    """Return the constant part of θ's precision: the prior's, and γ's Fisher information."""
    term_count, spread_terms = len(regression.terms), regression.spread_terms
    precision = np.eye(term_count + len(spread_terms))
    precision[term_count:, term_count:] += spread_terms @ spread_terms.T
    return precision


@compile_simd
def approximate_conditional(
    regression: Regression,
    origin: Floats,
    evaluated: Floats,
    components: Floats,
    labels: Labels,
    kappa: float,
    totals: Floats,
    work: Floats,
    center: Floats,
    factor: Floats,
) -> None:
    """Take a Gauss-Newton step from `origin`, whose errors and inverse scales are `evaluated`.

    Sets the normal's `center` and the Cholesky `factor` of its precision. On entry `factor` holds
    the precision's constant part. `totals` has a row for each cluster, and 3 + len(θ) columns.
    """
    errors, inverse_scale, size, term_count = (
        evaluated[0],
        evaluated[1],
        len(origin),
        len(regression.terms),
    )
    n_used, inverse_sds, residuals = len(totals), work[size], work[size + 1]
    compute_cluster_totals(errors, labels, totals)
    for k in range(n_used):
        totals[k, 1] /= kappa + totals[k, 0]
        totals[k, 2] = math.sqrt(components[k, PRECISION])
    for i in range(len(labels)):
        label = np.uint32(labels[i])
        inverse_sds[i] = totals[label, 2]
        residuals[i] = inverse_sds[i] * (errors[i] - totals[label, 1])
    for j in range(size):
        # The negative derivative by θ[j] of each row's error, in its cluster's sds.
        term = regression.terms[j] if j < term_count else regression.spread_terms[j - term_count]
        scale, jacobian = inverse_scale if j < term_count else errors, work[j]
        for i in range(len(labels)):
            jacobian[i] = term[i] * scale[i] * inverse_sds[i]
        center[j] = dot(jacobian, residuals) - origin[j]
    for i in range(len(labels)):
        sums = totals[np.uint32(labels[i]), 3:]
        for j in range(size):
            sums[j] += work[j, i]
    add_gram(work, factor)
    for k in range(n_used):
        sums = totals[k, 3:]
        for j in range(size):
            mean, row = sums[j] / (kappa + totals[k, 0]), factor[j]
            for m in range(j + 1):
                row[m] -= mean * sums[m]
    factorize_cholesky(factor)
    solve_cholesky(factor, center)
    for j in range(size):
        center[j] += origin[j]


@compile_simd
def compute_normal_logpdf(theta: Floats, center: Floats, factor: Floats) -> float:
    total = -len(theta) * math.log(2 * math.pi) / 2
    for j in range(len(theta)):
        z = 0.0
        for m in range(j, len(theta)):
            z += factor[m, j] * (theta[m] - center[m])
        total += math.log(factor[j, j]) - z * z / 2
    return total


@compile_simd
def draw_proposal(
    center: Floats, factor: Floats, boundaries: Floats, theta: Floats, rng: np.random.Generator
) -> int:
    """Draw `theta` from the normal until it is within `boundaries`. Return the attempt count."""
    size = len(theta)
    for attempt in range(1, MAX_ATTEMPTS + 1):
        for j in range(size):
            theta[j] = rng.standard_normal()
        solve_upper(factor, theta)
        for j in range(size):
            theta[j] += center[j]
        inside = True
        for w in range(len(boundaries)):
            inside &= dot(theta, boundaries[w]) + boundaries[w, size] <= 0
        if inside:
            return attempt
    return MAX_ATTEMPTS + 1
