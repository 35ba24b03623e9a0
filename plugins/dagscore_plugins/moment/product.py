"""The mean of a product of even powers of slopes, under a normal-gamma distribution.

Given the precision, a product moment is a sum of terms with r covariances each. The precision
enters a term only through a power that r sets, so its mean is a moment of the gamma
distribution.
"""

import math

import numpy as np

from dagscore.plugin import Floats, compiled

MAX_EXACT_STATES = 100_000
"""The moment is exact while (2h + 1) to the power of the slope count is at most this."""
MAX_BLOCK_STATES = 20_000
"""The same bound for each block of the approximation."""
MAX_FIRST_ORDER_VARIANCE, MAX_FIRST_ORDER_COVARIANCE = 0.05, 0.02
"""Bounds on h² times a slope's scaled variance, and on its covariance with a later slope. Within
both, the pair is corrected to first order only. benchmarks/moment_error.py measures the error."""


@compiled
def log_product_moment(
    mean: Floats, covariance: Floats, shape: float, rate: float, h: int, relative: bool
) -> float:
    """Return log E ∏ βᵢ^(2h), or log E ∏ (γβᵢ²)^h if `relative`; inf if it does not exist."""
    d = len(mean)
    if not relative and shape <= h * d:
        return np.inf
    # Each coordinate is scaled to about 1, and the precision to a mean of 1.
    precision = shape / rate
    log_scale = 0.0 if relative else -h * d * math.log(precision)
    scaled_mean, scaled_covariance, scales = np.empty(d), np.empty((d, d)), np.empty(d)
    for i in range(d):
        scales[i] = math.sqrt(precision * mean[i] ** 2 + h * covariance[i, i])
        scaled_mean[i] = mean[i] * math.sqrt(precision) / scales[i]
        log_scale += 2 * h * math.log(scales[i])
        for j in range(i + 1):
            scaled_covariance[i, j] = scaled_covariance[j, i] = covariance[i, j] / (
                scales[i] * scales[j]
            )
    if d * math.log(2 * h + 1) <= math.log(MAX_EXACT_STATES):
        return log_scale + _integrate_precision(
            _compute_terms(scaled_mean, scaled_covariance, h), shape, relative
        )
    return log_scale + _approximate_log_moment(scaled_mean, scaled_covariance, shape, h, relative)


@compiled
def _compute_terms(mean: Floats, covariance: Floats, h: int) -> Floats:
    """Return the terms of a normal product moment, indexed by their covariance count r.

    By Stein's lemma a factor is replaced by its mean, or by its covariance with another factor,
    which is removed. A state encodes the remaining powers as base-(2h + 1) digits and has a row of
    weights by r. Factors are eliminated in a fixed order, so few states are reached: under a tenth
    at ten slopes.
    """
    d, base = len(mean), 2 * h + 1
    state_count = base**d
    weights, powers = np.empty((state_count, h * d + 1)), np.empty((state_count, d), np.uint8)
    rows, spans = np.zeros(state_count, np.int32), np.empty((state_count, 2), np.int64)
    for j in range(d):
        powers[0, j] = 2 * h
    weights[0, 0], spans[0, 0], spans[0, 1], row_count = 1.0, 0, 1, 1
    first, first_step = d - 1, state_count // base
    for state in range(state_count - 1, 0, -1):
        row = rows[state]
        if not row and state < state_count - 1:
            continue
        while state < first_step:
            first, first_step = first - 1, first_step // base
        powers[row, first] -= 1
        step = 1
        for j in range(first + 2):
            is_pair = j <= first  # The last iteration is the term of the mean.
            weight = powers[row, j] * covariance[first, j] if is_pair else mean[first]
            target = state - first_step - step * is_pair
            step *= base
            if not weight:
                continue
            low, high = spans[row, 0] + is_pair, spans[row, 1] + is_pair
            target_row = rows[target]
            if not target_row:
                rows[target] = target_row = row_count
                row_count += 1
                for m in range(first + 1):
                    powers[target_row, m] = powers[row, m] - (m == j)
                for r in range(h * d + 1):
                    weights[target_row, r] = 0.0
                spans[target_row, 0], spans[target_row, 1] = low, high
            spans[target_row, 0], spans[target_row, 1] = (
                min(spans[target_row, 0], low),
                max(spans[target_row, 1], high),
            )
            for r in range(low, high):
                weights[target_row, r] += weight * weights[row, r - is_pair]
    return weights[rows[0], :]


@compiled
def _compute_independent_terms(mean: Floats, covariance: Floats, h: int) -> Floats:
    """Return `_compute_terms` for uncorrelated slopes, as a product of polynomials."""
    product = np.zeros(h * len(mean) + 1)
    product[0] = 1.0
    for i in range(len(mean)):
        factor = _compute_terms(mean[i : i + 1], np.full((1, 1), covariance[i, i]), h)
        for r in range(h * (i + 1), -1, -1):
            product[r] *= factor[0]
            for s in range(1, min(h, r) + 1):
                product[r] += product[r - s] * factor[s]
    return product


@compiled
def _integrate_precision(terms: Floats, shape: float, relative: bool) -> float:
    """Return the log sum of `terms`, each weighted by its moment of a gamma with mean 1."""
    last = len(terms) - 1
    total, max_log, log_moment = 0.0, -np.inf, 0.0
    for power in range(last + 1):
        term = terms[last - power] if relative else terms[power]
        if term:
            log_term = math.log(abs(term)) + log_moment
            if log_term > max_log:
                total, max_log = total * math.exp(max_log - log_term), log_term
            total += math.copysign(math.exp(log_term - max_log), term)
        if power < last:
            log_moment += (
                math.log1p(power / shape) if relative else -math.log1p(-(power + 1) / shape)
            )
    return max_log + math.log(total)


@compiled
def _approximate_log_moment(
    mean: Floats, covariance: Floats, shape: float, h: int, relative: bool
) -> float:
    """Return the log moment of uncorrelated slopes, plus sequential correlation corrections.

    Slopes are visited by decreasing variance, so the column order does not matter. Each correction
    is exact for a block of the most correlated predecessors, and of first order for weakly
    correlated ones.
    """
    d = len(mean)
    width = max(2, int(math.log(MAX_BLOCK_STATES) / math.log(2 * h + 1)))
    log_moment = _integrate_precision(
        _compute_independent_terms(mean, covariance, h), shape, relative
    )
    derivatives = np.empty(d)  # The derivative of each slope's log moment by its mean.
    for i in range(d):
        previous, moment = 1.0, mean[i]
        for power in range(1, 2 * h):
            previous, moment = moment, mean[i] * moment + power * covariance[i, i] * previous
        derivatives[i] = 2 * h * previous / moment
    is_visited, block, magnitudes = np.zeros(d, np.bool_), np.empty(width, np.int64), np.empty(d)
    for _ in range(d):
        current = -1
        for i in range(d):
            if not is_visited[i] and (
                current < 0 or covariance[i, i] > covariance[current, current]
            ):
                current = i
        for i in range(d):
            magnitudes[i] = abs(covariance[current, i]) if is_visited[i] else -1.0
            if (
                is_visited[i]
                and h**2 * covariance[i, i] < MAX_FIRST_ORDER_VARIANCE
                and h**2 * magnitudes[i] < MAX_FIRST_ORDER_COVARIANCE
            ):
                log_moment += covariance[current, i] * derivatives[current] * derivatives[i]
                magnitudes[i] = -1.0
        size = 0
        while size < width - 1:
            block[size] = magnitudes.argmax()
            if magnitudes[block[size]] < 0:
                break
            magnitudes[block[size]] = -1.0
            size += 1
        block[size], is_visited[current] = current, True
        for sign, length in ((1.0, size + 1), (-1.0, size)):
            if length < 2:
                continue
            block_mean, block_covariance = np.empty(length), np.empty((length, length))
            for i in range(length):
                block_mean[i] = mean[block[i]]
                for j in range(length):
                    block_covariance[i, j] = covariance[block[i], block[j]]
            exact = _compute_terms(block_mean, block_covariance, h)
            independent = _compute_independent_terms(block_mean, block_covariance, h)
            log_moment += sign * _integrate_precision(exact, shape, relative)
            log_moment -= sign * _integrate_precision(independent, shape, relative)
    return log_moment
