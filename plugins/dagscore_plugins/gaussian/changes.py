"""The Gaussian score's gain from adding or removing each parent, in loops that vectorize (SIMD).

Each change multiplies the parents' determinant D and the residual sum of squares s by a factor. For
an addition the factors are the candidate's partial variance and 1 − r², where r is its partial
correlation with the node. For a removal they come from the inverse of the parents' block.
"""

import math

import numpy as np

from dagscore.plugin import Floats, Ints, compile_inner_loop, compiled
from dagscore_plugins.gaussian.kernel import (
    CONSTANT,
    DETERMINANT_WEIGHT,
    LOG_JACOBIAN,
    MIN_VARIANCE_FRACTION,
    POSTERIOR,
    POSTERIOR_SHAPE,
    PRIOR_SHAPE,
    SETTINGS,
    USES_PRIOR_TABLE,
)

_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


@compiled
def compute_gains(
    tables: Floats, numbers: Floats, node: int, parents: Ints, floor: float, out: Floats
) -> float:
    """Implement `Kernel.changes`. It ignores `floor`: a branch costs more than a vectorized log."""
    p, k = tables.shape[1], len(parents)
    constant = numbers[CONSTANT * p + k]
    if constant == -np.inf:
        return -np.inf
    addition_gain = numbers[CONSTANT * p + min(k + 1, p - 1)] - constant
    for v in range(p):
        out[v] = addition_gain
    for i in range(k):
        out[parents[i]] = numbers[CONSTANT * p + k - 1] - constant
    work = np.empty((k + 5, p))
    log_score: float = constant + numbers[LOG_JACOBIAN * p + node]
    for table in range(2 if numbers[SETTINGS * p + USES_PRIOR_TABLE] else 1):
        log_score += _add_table_gains(tables, numbers, table, node, parents, work, out)
    return log_score


@compile_inner_loop(fastmath={"contract"})
def _add_table_gains(
    tables: Floats, numbers: Floats, table: int, node: int, parents: Ints, work: Floats, out: Floats
) -> float:
    """Add one table's term of each gain to `out`, and return its term of the score."""
    p, k = tables.shape[1], len(parents)
    sign, shape_offset = (
        (-1.0, POSTERIOR_SHAPE * p) if table == POSTERIOR else (1.0, PRIOR_SHAPE * p)
    )
    weight = sign * numbers[SETTINGS * p + DETERMINANT_WEIGHT]
    residual = _compute_update_factors(tables[table], node, parents, work)
    determinant_terms, residual_terms, removal_gains = work[k], work[k + 1], work[k + 2]
    apply_log(residual_terms)
    log_residual = math.log(residual)
    shape = sign * numbers[shape_offset + k]
    log_score: float = shape * log_residual
    if weight:
        apply_log(determinant_terms)
        for i in range(k):
            log_score += 2 * weight * math.log(work[i, parents[i]])
    for i in range(k):
        v, removal_shape = parents[i], sign * numbers[shape_offset + k - 1]
        removal_gains[i] = (
            out[v] + weight * determinant_terms[v] + removal_shape * residual_terms[v]
        )
        removal_gains[i] += (removal_shape - shape) * log_residual
    addition_shape = sign * numbers[shape_offset + min(k + 1, p - 1)]
    shift = (addition_shape - shape) * log_residual
    for v in range(p):
        out[v] += shift + weight * determinant_terms[v] + addition_shape * residual_terms[v]
    for i in range(k):
        out[parents[i]] = removal_gains[i]
    return log_score


@compile_inner_loop(fastmath={"contract"})
def _compute_update_factors(table: Floats, node: int, parents: Ints, work: Floats) -> float:
    """Return s, and write each change's factors of D and s to rows k and k + 1 of `work`.

    The first k rows become L⁻¹·table[parents], for the Cholesky factor L of the parents' block.
    Their columns at the parents are L itself.
    """
    p, k = len(table), len(parents)
    variance, covariance, diagonal = work[k], work[k + 1], work[k + 2]
    for v in range(p):
        variance[v] = diagonal[v] = table[v, v]
    for v in range(p):
        covariance[v] = table[node, v]
    for i in range(k):
        row, parent = work[i], parents[i]
        for v in range(p):
            row[v] = table[parent, v]
        for m in range(0, i - 3, 4):
            a, b, c, d = work[m], work[m + 1], work[m + 2], work[m + 3]
            wa, wb, wc, wd = a[parent], b[parent], c[parent], d[parent]
            for v in range(p):
                row[v] = row[v] - wa * a[v] - wb * b[v] - wc * c[v] - wd * d[v]
        for m in range(i - i % 4, i):
            a, wa = work[m], work[m, parent]
            for v in range(p):
                row[v] -= wa * a[v]
        pivot = math.sqrt(max(row[parent], MIN_VARIANCE_FRACTION * diagonal[parent]))
        scale, loading = 1 / pivot, row[node] / pivot
        for v in range(p):
            value = row[v] * scale
            row[v] = value
            variance[v] -= value * value
            covariance[v] -= loading * value
        row[parent] = pivot
    min_residual = MIN_VARIANCE_FRACTION * diagonal[node]
    residual: float = max(variance[node], min_residual)
    for v in range(p):
        variance[v] = max(variance[v], MIN_VARIANCE_FRACTION * diagonal[v])
        covariance[v] = max(residual - covariance[v] ** 2 / variance[v], min_residual) / residual
    variance[node] = 1.0
    column, reciprocals = work[k + 3], work[k + 4]  # A column of L⁻¹, and 1 / L's diagonal.
    for i in range(k):
        reciprocals[i] = 1 / work[i, parents[i]]
    for j in range(k):
        slope_variance = slope = 0.0
        for i in range(j, k):
            value = 1.0 if i == j else 0.0
            for m in range(j, i):
                value -= work[m, parents[i]] * column[m]
            column[i] = value = value * reciprocals[i]
            slope_variance += value * value
            slope += value * work[i, node]
        variance[parents[j]] = slope_variance
        covariance[parents[j]] = 1 + slope * slope / (slope_variance * residual)
    return residual


@compile_inner_loop(fastmath={"contract"})
def apply_log(values: Floats) -> None:
    """Replace positive `values` by their logs, to about 2 ulp. libm's `log` does not vectorize.

    A value is 2^e·m with m between √½ and √2, and log m = 2·atanh((m − 1) / (m + 1)).
    """
    for v in range(len(values)):
        bits = np.float64(values[v]).view(np.int64)
        exponent = (bits - _SQRT_HALF_BITS) >> 52
        mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
        ratio = (mantissa - 1) / (mantissa + 1)
        series, square = 0.0, ratio * ratio
        for i in range(len(_ATANH_SERIES)):
            series = series * square + _ATANH_SERIES[i]
        values[v] = np.int32(exponent) * math.log(2.0) + series * ratio
