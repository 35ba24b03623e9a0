"""Transforms for the tests of linearity. Each variable is one row of an array."""

import numpy as np

from dagscore.plugin import Bools, Floats
from dagscore_plugins.basis.margins import compute_normal_scores

CURVE_COUNT = 3
MIN_VARIANCE = 1e-10


def standardize_columns(columns: Floats, is_missing: Bools | None = None) -> Floats:
    """Standardize each row of `columns` in place. A missing value becomes the mean."""
    if is_missing is not None and is_missing.any():
        columns[is_missing] = 0.0
        means = columns.sum(axis=1) / np.maximum((~is_missing).sum(axis=1), 1)
        np.copyto(columns, means[:, None], where=is_missing)
    columns -= columns.mean(axis=1, keepdims=True)
    sds = np.sqrt(np.einsum("ij,ij->i", columns, columns) / columns.shape[1])
    columns /= np.where(sds > 0, sds, 1.0)[:, None]
    return columns


def rank_columns(values: Floats, is_ranked: Bools, is_missing: Bools) -> Floats:
    """Replace the variables `is_ranked` by their standardized normal scores."""
    if not is_ranked.any():
        return values
    scores = values.copy()
    for v in np.flatnonzero(is_ranked):
        is_observed = ~is_missing[v]
        _, groups, counts = np.unique(
            values[v, is_observed], return_inverse=True, return_counts=True
        )
        scores[v, is_observed] = compute_normal_scores(counts)[groups]
    return standardize_columns(scores)


def build_curves(values: Floats, scores: Floats, is_missing: Bools) -> Floats:
    """Build CURVE_COUNT bounded functions of each variable, orthonormal and orthogonal to it."""
    n = values.shape[1]
    curves = np.empty((CURVE_COUNT, *values.shape))
    np.tanh(scores / 2, out=curves[0])
    for k in range(1, CURVE_COUNT):
        np.multiply(curves[k - 1], curves[0], out=curves[k])
    for k, curve in enumerate(curves):
        standardize_columns(curve, is_missing)
        for earlier in (values, *curves[:k]):
            curve -= (np.einsum("ij,ij->i", curve, earlier) / n)[:, None] * earlier
        variances = np.einsum("ij,ij->i", curve, curve) / n
        curve /= np.sqrt(np.maximum(variances, MIN_VARIANCE))[:, None]
    return curves


def invert_correlation(correlation: Floats) -> Floats:
    inverse: Floats = np.linalg.inv(correlation + MIN_VARIANCE * np.eye(len(correlation)))
    return inverse
