"""Compares lines with errors of any distribution against curves on ranks, for the edges of one DAG.

Each side is a log likelihood ratio against independence, which is n times a mutual information.
The marginal densities cancel, so no Jacobian of the ranks is needed.
"""

import math

import numpy as np

from dagscore.plugin import Bools, Floats
from dagscore_plugins.auto.columns import CURVE_COUNT, build_curves, invert_correlation
from dagscore_plugins.basis.margins import estimate_entropy

MIN_GAIN = 5.0
"""The minimum gain of curves in nats, times the root of the number of variables with parents."""


def find_curved_edge(values: Floats, scores: Floats, is_edge: Bools) -> tuple[int, ...]:
    """Return the most curved edge if curves of `scores` explain more than lines of `values`."""
    p, n = values.shape
    children = np.flatnonzero(is_edge.any(axis=0))
    families = [[*np.flatnonzero(is_edge[:, child]), child] for child in children]
    curves = build_curves(scores, scores, np.zeros(values.shape, np.bool_))
    gain, curvatures = -MIN_GAIN * math.sqrt(len(families)), np.zeros((p, p))
    for *parents, child in families:
        residual = _compute_residuals(values[[*parents, child]])[-1]
        gain -= n * (estimate_entropy(values[child]) - estimate_entropy(residual))
        residuals = _compute_residuals(scores[[*parents, child]])
        sds = residuals.std(axis=1)
        forward = ((curves[:, parents] @ residuals[-1]) ** 2).sum(axis=0) / sds[-1] ** 2
        backward = ((curves[:, child] @ residuals[:-1].T) ** 2).sum(axis=0) / sds[:-1] ** 2
        curvatures[parents, child] = np.maximum(forward, backward) / n
        # Akaike's penalty for the curves' coefficients.
        gain += np.maximum(curvatures[parents, child] / 2 - CURVE_COUNT, 0).sum()
        gain -= n * math.log(sds[-1])
    # Curvature orders weakly dependent variables poorly, which understates the likelihood of lines.
    for family in families:
        if gain > 0:
            gain -= n * _compute_reversal_gain(values[family])
    return divmod(int(curvatures.argmax()), p) if gain > 0 else ()


def _compute_residuals(family: Floats) -> Floats:
    """Regress each standardized variable on all the others."""
    precision = invert_correlation(family @ family.T / family.shape[1])
    residuals: Floats = precision @ family / np.diag(precision)[:, None]
    return residuals


def _compute_reversal_gain(family: Floats) -> float:
    """Compute the largest fall in entropy from reversing one edge into the last variable."""
    residuals, gain = _compute_residuals(family), 0.0
    for parent in range(len(family) - 1):
        without_child = _compute_residuals(family[:-1])[parent]
        without_parent = _compute_residuals(np.delete(family, parent, axis=0))[-1]
        forward = estimate_entropy(without_child) + estimate_entropy(residuals[-1])
        backward = estimate_entropy(without_parent) + estimate_entropy(residuals[parent])
        gain = max(gain, forward - backward)
    return gain
