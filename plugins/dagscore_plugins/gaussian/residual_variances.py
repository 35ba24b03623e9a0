"""Each variable's residual variance given the others, as a fraction of its variance."""

import math

import numpy as np

from dagscore.plugin import Floats

MIN_RESIDUAL_DOF = 10
"""With fewer degrees of freedom, the regression on all other variables is too noisy."""
MIN_RESIDUAL_VARIANCE = 1e-13
"""A smaller fraction is rounding error. It is also the ridge that keeps the inverse finite."""
BOUND_STANDARD_ERRORS = 3.0
"""The margin of the upper bound. Without it, chance correlations would set the prior's scale."""
SELECTION_LEVEL = 0.01
"""Bounds the probability that a step of forward selection accepts an unrelated variable."""


def estimate_residual_variances(correlation: Floats, n: int) -> Floats:
    """Return upper confidence bounds, at most 1, from the correlation matrix of `n` rows.

    Each variable is regressed on all others, or with too few rows on a forward selection of them.
    """
    p = len(correlation)
    if n - p >= MIN_RESIDUAL_DOF:
        precision = np.linalg.inv(correlation + MIN_RESIDUAL_VARIANCE * np.eye(p))
        variances = _compute_bound_factor(n, n - p) / np.diag(precision)
    else:
        variances = np.array([_compute_stepwise_bound(correlation, n, node) for node in range(p)])
    return np.clip(variances, MIN_RESIDUAL_VARIANCE, 1.0)


def _compute_bound_factor(n: int, dof: int) -> float:
    """Return the multiplier that turns 1 − R² into a bound. log RSS has variance about 2 / dof."""
    return (n - 1) / dof * math.exp(BOUND_STANDARD_ERRORS * math.sqrt(2 / dof))


def _compute_stepwise_bound(correlation: Floats, n: int, node: int) -> float:
    """Bound the residual variance of `node` after forward selection, by pivoted Cholesky."""
    p = len(correlation)
    variances, covariances = np.ones(p), correlation[node].copy()
    factor = np.empty((0, p))
    for dof in range(n - 2, 1, -1):
        is_candidate = variances > MIN_RESIDUAL_VARIANCE
        if not is_candidate[node]:
            break
        is_candidate[node] = False
        reductions = np.divide(covariances**2, variances, out=np.zeros(p), where=is_candidate)
        best = reductions.argmax()
        # Under the null, P(1 − r² < x) is at most x^(dof/2).
        if 1 - reductions[best] / variances[node] > (SELECTION_LEVEL / p) ** (2 / dof):
            break
        row = (correlation[best] - factor[:, best] @ factor) / np.sqrt(variances[best])
        variances -= row**2
        covariances -= row[node] * row
        factor = np.vstack([factor, row])
    return float(variances[node]) * _compute_bound_factor(n, n - 1 - len(factor))
