"""The compiled kernel of the moment prior, which extends the Gaussian kernel.

A third table marks the tested edges as [parent, child]. `numbers` ends with h and
`relative_slopes`. K and K* are the prior and posterior means of the product of the tested slopes to
the power 2h.
"""

import math

import numpy as np

from dagscore.plugin import Floats, Ints, compiled
from dagscore_plugins.gaussian import kernel as gaussian
from dagscore_plugins.gaussian.changes import compute_gains as compute_base_gains
from dagscore_plugins.moment.product import log_product_moment

TESTED = 2
MIN_ESTIMATE_FRACTION = 1e-6
"""An estimate from a smaller fraction of a sum of squares may be rounding error."""
MAX_EXACT_VARIABLES = 8
EXACT_GAIN_MARGIN = 0.5
"""A gain is exact up to `MAX_EXACT_VARIABLES`, or if its estimate is within this of `floor`."""


@compiled
def score_family(tables: Floats, numbers: Floats, node: int, parents: Ints) -> float:
    """Return the base log evidence + log K* − log K, or NaN where the prior does not exist."""
    return gaussian.score_family(tables, numbers, node, parents) + _compute_log_ratio(
        tables, numbers, node, parents
    )


@compiled
def compute_gains(
    tables: Floats, numbers: Floats, node: int, parents: Ints, floor: float, out: Floats
) -> float:
    """Implement `Kernel.changes`: correct the base gains of the entries of `out` above -inf.

    A product moment's cost is exponential in the parent count. Under a finite `floor` the search
    rescores each family that it accepts, so most corrections are only estimated.
    """
    p, k = tables.shape[1], len(parents)
    gains = np.empty(p)
    log_score = compute_base_gains(tables, numbers, node, parents, floor, gains)
    log_ratio = _compute_log_ratio(tables, numbers, node, parents)
    estimates = np.full(p, np.nan)
    if floor > -np.inf and p > MAX_EXACT_VARIABLES and _is_spherical(numbers, p):
        _estimate_log_ratios(tables, numbers, node, parents, out, estimates)
    new_parents = np.empty(k + 1, np.int64)
    for v in range(p):
        if v == node or out[v] == -np.inf:
            continue
        family = toggle_parent(parents, v, new_parents)
        out[v] = gains[v] + estimates[v] - estimates[node]
        if not abs(out[v] - (floor if len(family) > k else -floor)) > EXACT_GAIN_MARGIN:
            out[v] = gains[v] + _compute_log_ratio(tables, numbers, node, family) - log_ratio
    return log_score + log_ratio


@compiled
def _estimate_log_ratios(
    tables: Floats, numbers: Floats, node: int, parents: Ints, requested: Floats, estimates: Floats
) -> None:
    """Estimate log K* − log K after each change of one parent; index `node` is for no change.

    Slopes are treated as independent, and a normal moment of order 2h as (mean² + c·variance)^h,
    with the c that is exact at mean zero.
    """
    p, k, h = tables.shape[1], len(parents), numbers[-2]
    table = tables[gaussian.POSTERIOR]
    log_prior_moment = _compute_spherical_log_moment(tables, numbers)
    inflation = math.exp(log_prior_moment / h) * tables[gaussian.PRIOR, 0, 0]
    lower = gaussian.compute_cholesky(table, node, parents)
    slopes, inverse, residual = gaussian.solve_regression(lower)
    shifts = np.empty(k)
    for v in range(p):
        if v != node and requested[v] == -np.inf:
            continue
        index = -1
        for i in range(k):
            index = i if parents[i] == v else index
        is_added = v != node and index < 0
        if is_added:
            variance, covariance = table[v, v], table[node, v]
            for i in range(k):
                shift = 0.0
                for j in range(k):
                    shift += inverse[i, j] * table[parents[j], v]
                shifts[i] = shift
                variance -= shift * table[parents[i], v]
                covariance -= slopes[i] * table[parents[i], v]
            if variance < MIN_ESTIMATE_FRACTION * table[v, v]:
                continue
        else:  # A removal is the same update, with a negative variance.
            variance = -np.inf if v == node else -inverse[index, index]
            covariance = 0.0 if v == node else -slopes[index]
            for i in range(k):
                shifts[i] = inverse[i, index]
        slope, reciprocal = covariance / variance, 1 / variance
        new_residual, size = residual - slope * covariance, k + is_added - (index >= 0)
        if new_residual < MIN_ESTIMATE_FRACTION * table[node, node]:
            continue
        precision = (2 * numbers[gaussian.POSTERIOR_SHAPE * p + size] + h * size - 1) / new_residual
        product, d = 1.0, 0
        for i in range(k + is_added):
            if i != index and tables[TESTED, parents[i] if i < k else v, node]:
                mean = slopes[i] - shifts[i] * slope if i < k else slope
                slope_var = inverse[i, i] + shifts[i] ** 2 * reciprocal if i < k else reciprocal
                product *= precision * mean**2 + inflation * slope_var
                d += 1
        if 0 < product < np.inf:
            estimates[v] = h * math.log(product) - d * log_prior_moment


@compiled
def _is_spherical(numbers: Floats, p: int) -> bool:
    """Return whether the slopes, relative to the error sd, are i.i.d. under the prior."""
    return bool(numbers[-1] and not numbers[gaussian.SETTINGS * p + gaussian.USES_PRIOR_TABLE])


@compiled
def _compute_spherical_log_moment(tables: Floats, numbers: Floats) -> float:
    """Return log K for one slope of a spherical prior, where K = (2h − 1)!!·variance^h."""
    log_moment = 0.0
    for odd in range(1, 2 * int(numbers[-2]), 2):
        log_moment += math.log(odd / tables[gaussian.PRIOR, 0, 0])
    return log_moment


@compiled
def _compute_log_ratio(tables: Floats, numbers: Floats, node: int, parents: Ints) -> float:
    """Return log K* − log K."""
    p, k = tables.shape[1], len(parents)
    # Tested parents go last, so the trailing block of the Cholesky factor gives their slopes.
    ordered, untested_count, end = np.empty(k, np.int64), 0, k
    for parent in parents:
        if tables[TESTED, parent, node]:
            end -= 1
            ordered[end] = parent
        else:
            ordered[untested_count] = parent
            untested_count += 1
    log_ratio = 0.0
    if untested_count == k:
        return log_ratio
    for sign, table, shape_block in (
        (-1.0, gaussian.PRIOR, gaussian.PRIOR_SHAPE),
        (1.0, gaussian.POSTERIOR, gaussian.POSTERIOR_SHAPE),
    ):
        if table == gaussian.PRIOR and _is_spherical(numbers, p):
            log_ratio -= (k - untested_count) * _compute_spherical_log_moment(tables, numbers)
            continue
        tested_block = gaussian.compute_cholesky(tables[table], node, ordered)[
            untested_count:, untested_count:
        ].copy()
        slopes, covariance, residual = gaussian.solve_regression(tested_block)
        log_moment = log_product_moment(
            slopes,
            covariance,
            numbers[shape_block * p + k],
            residual / 2,
            int(numbers[-2]),
            numbers[-1] > 0,
        )
        if log_moment == np.inf:
            return np.nan
        log_ratio += sign * log_moment
    return log_ratio


@compiled
def toggle_parent(parents: Ints, variable: int, out: Ints) -> Ints:
    """Return the part of `out` that holds `parents` with `variable` added or removed."""
    size = 0
    for parent in parents:
        out[size] = parent
        size += parent != variable
    out[size] = variable
    return out[: size + (size == len(parents))]
