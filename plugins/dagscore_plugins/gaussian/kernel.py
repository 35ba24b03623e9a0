"""The compiled kernel of every Gaussian prior.

`tables` holds the posterior and prior scatter matrices (centered sums of products), in units of the
sample's sds. With D the determinant of a matrix's block of parents, s the node's residual sum of
squares, and * marking the posterior, La Rocca and Consonni's equation 6 becomes

    constant[k] + log_jacobian[node] − w·log D* − shape*[k]·log s* + w·log D + shape[k]·log s

If the prior scatter matrix is a multiple of the identity, the constant includes the last two terms.
"""

import numpy as np

from dagscore.plugin import Floats, Ints, compiled

POSTERIOR, PRIOR = 0, 1
"""Indices into `tables`."""
CONSTANT, POSTERIOR_SHAPE, PRIOR_SHAPE, LOG_JACOBIAN, SETTINGS = range(5)
"""`numbers` concatenates blocks of length p in this order; the last holds the two settings."""
DETERMINANT_WEIGHT, USES_PRIOR_TABLE = range(2)
MIN_VARIANCE_FRACTION = 1e-16
"""A smaller fraction of a variable's sum of squares is rounding error."""


@compiled
def compute_cholesky(table: Floats, node: int, parents: Ints) -> Floats:
    """Return the lower Cholesky factor of the block of `table` for the parents, then the node."""
    k = len(parents)
    lower = np.empty((k + 1, k + 1))
    for i in range(k + 1):
        row = parents[i] if i < k else node
        residual = table[row, row]
        for j in range(i):
            value = table[row, parents[j]]
            for m in range(j):
                value -= lower[i, m] * lower[j, m]
            value /= lower[j, j]
            lower[i, j] = value
            residual -= value * value
        lower[i, i] = np.sqrt(max(residual, MIN_VARIANCE_FRACTION * table[row, row]))
    return lower


@compiled
def solve_regression(lower: Floats) -> tuple[Floats, Floats, float]:
    """Return the slopes, the inverse of the parents' block and the RSS from a Cholesky factor."""
    k = len(lower) - 1
    inverse = np.zeros((k, k))
    for i in range(k):
        inverse[i, i] = 1 / lower[i, i]
        for j in range(i):
            for m in range(j, i):
                inverse[i, j] -= lower[i, m] * inverse[m, j] * inverse[i, i]
    slopes, covariance = np.zeros(k), np.zeros((k, k))
    for m in range(k):
        for i in range(m + 1):
            slopes[i] += inverse[m, i] * lower[k, m]
            for j in range(m + 1):
                covariance[i, j] += inverse[m, i] * inverse[m, j]
    return slopes, covariance, lower[k, k] ** 2


@compiled
def _compute_log_normalizer(
    table: Floats, node: int, parents: Ints, weight: float, shape: float
) -> float:
    lower = compute_cholesky(table, node, parents)
    k = len(parents)
    total: float = shape * np.log(lower[k, k])
    if weight:
        for i in range(k):
            total += weight * np.log(lower[i, i])
    return 2 * total


@compiled
def score_family(tables: Floats, numbers: Floats, node: int, parents: Ints) -> float:
    """Return the log evidence of one family."""
    p, k = tables.shape[1], len(parents)
    log_score: float = numbers[CONSTANT * p + k] + numbers[LOG_JACOBIAN * p + node]
    if log_score == -np.inf:
        return log_score
    weight = numbers[SETTINGS * p + DETERMINANT_WEIGHT]
    log_score -= _compute_log_normalizer(
        tables[POSTERIOR], node, parents, weight, numbers[POSTERIOR_SHAPE * p + k]
    )
    if numbers[SETTINGS * p + USES_PRIOR_TABLE]:
        log_score += _compute_log_normalizer(
            tables[PRIOR], node, parents, weight, numbers[PRIOR_SHAPE * p + k]
        )
    return log_score
