"""The Gaussian copula of a pair: a symmetric alternative to both directed models."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from dagscore.diagnostics.residuals import compute_rank_bounds, measure_dependence
from dagscore.names import Floats

EPSILON = 1e-15


class CopulaFit(NamedTuple):
    """The goodness of fit of a Gaussian copula, given covariates.

    Attributes
    ----------
    log_likelihood_ratio
        Relative to the model with no edge.
    p_value
        The smaller of the two directions' p-values for independent residuals.
    """

    log_likelihood_ratio: float
    p_value: float


def fit_copula(pair: Floats, covariates: Floats, sweep_count: int = 12) -> CopulaFit:
    """Fit a Gaussian copula by Gibbs sampling of the latent normal scores (Hoff 2007).

    A rank constrains its normal score only to an interval, which is wide for tied values.
    """
    quantiles = np.array([compute_rank_bounds(column)[0] for column in (*pair.T, *covariates.T)])
    bounds, scores = ndtri(quantiles), np.asarray(ndtri(quantiles.mean(axis=1)), np.float64)
    rng = np.random.default_rng(0)
    for _ in range(sweep_count):
        for node, interval in enumerate(bounds):
            mean, sd = _fit_regression(scores[node], np.delete(scores, node, axis=0))
            draws = ndtri(rng.uniform(*ndtr((interval - mean) / sd)).clip(EPSILON, 1 - EPSILON))
            scores[node] = (mean + sd * draws).clip(*interval)
    ratios, p_values = [], []
    for node in (0, 1):
        response, parents = scores[node], np.delete(scores, node, axis=0)
        edge, no_edge = _fit_regression(response, parents), _fit_regression(response, parents[1:])
        ratios.append(
            _compute_log_likelihood(bounds[node], *edge)
            - _compute_log_likelihood(bounds[node], *no_edge)
        )
        p_values.append(measure_dependence(response - edge[0], parents.T).p_value)
    # Sampled scores overstate the information in a tied parent, so take the smaller ratio.
    return CopulaFit(min(ratios), min(p_values))


def _fit_regression(response: Floats, parents: Floats) -> tuple[Floats, float]:
    """Return the least-squares fitted values and the residual sd."""
    mean = np.linalg.lstsq(parents.T, response)[0] @ parents
    return mean, math.sqrt(np.mean((response - mean) ** 2) + EPSILON)


def _compute_log_likelihood(bounds: Floats, mean: Floats, sd: float) -> float:
    """Compute the normal log likelihood of interval-censored observations."""
    low, high = ndtr((bounds - mean) / sd)
    return float(np.log(high - low + EPSILON).sum())
