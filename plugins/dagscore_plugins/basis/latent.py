"""Ordinal variables as coarse measurements of latent normal ones.

Conditioning on a discretized variable does not separate its neighbors, so with many rows every
path through it adds an edge. Its normal score is the latent variable plus uncorrelated noise of
known variance. Removing that variance from the diagonal gives the polychoric and polyserial
correlations, to first order in the Hermite expansion.
"""

import numpy as np

from dagscore.plugin import Floats

MIN_RESIDUAL_FRACTION = 0.2
"""Removing the noise leaves at least this fraction of every linear combination's variance."""
MAX_STATISTIC = 9.0
"""A partial correlation with a larger χ² counts as an edge, whatever its size."""
MIN_GAIN_PER_VARIABLE = 0.8
"""The latent scale must lower the sum of the capped χ² values by this much per variable."""
MIN_ROWS_PER_VARIABLE = 10
MIN_EFFECTIVE_SIZE = 300
"""Below it, the lost precision costs more edges than discretization adds."""
RIDGE = 1e-10


def prefers_latent_scale(correlation: Floats, noise: Floats, n: int) -> bool:
    """Return whether removing `noise` from the variances makes the partial correlations sparser.

    It does if the effects act through the latent variables, and not if through the observed levels.
    """
    p = len(correlation)
    if not noise.any() or n < MIN_ROWS_PER_VARIABLE * p:
        return False
    # Pairwise correlations of incomplete columns need not be positive definite.
    if np.linalg.eigvalsh(correlation)[0] < RIDGE:
        return False
    if remove_noise(correlation, noise, n)[1] < MIN_EFFECTIVE_SIZE:
        return False
    observed = correlation + RIDGE * np.eye(p)

    def compute_loss(covariance: Floats) -> float:
        precision = np.linalg.inv(covariance)
        variances = np.diag(precision @ observed @ precision)  # The sandwich estimator.
        statistics = n * precision**2 / np.outer(variances, variances)
        return float(np.triu(np.minimum(statistics, MAX_STATISTIC), 1).sum())

    latent = observed - np.diag(_limit_noise(observed, noise))
    return compute_loss(observed) - compute_loss(latent) > MIN_GAIN_PER_VARIABLE * p


def remove_noise(correlation: Floats, noise: Floats, n: int) -> tuple[Floats, int]:
    """Return the latent correlation matrix, and its effective sample size."""
    observed = correlation + RIDGE * np.eye(len(correlation))
    latent = observed - np.diag(_limit_noise(observed, noise))
    precision = np.linalg.inv(latent)
    efficiencies = np.diag(precision) / np.diag(precision @ observed @ precision)
    sds = np.sqrt(np.diag(latent))
    effective_size = round(n * float(np.mean(efficiencies[noise > 0])) ** 2)
    return latent / np.outer(sds, sds), max(effective_size, min(n, 3))


def _limit_noise(correlation: Floats, noise: Floats) -> Floats:
    """Scale `noise` down if removing it would leave a nearly singular matrix."""
    sds = np.sqrt(noise)
    largest = np.linalg.eigvalsh(np.linalg.inv(correlation) * np.outer(sds, sds))[-1]
    return noise * min(1.0, (1 - MIN_RESIDUAL_FRACTION) / float(largest))
