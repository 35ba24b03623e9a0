"""The prior on the errors, in the form that the samplers read."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from dagscore.plugin import Floats
from dagscore_plugins.dp import DirichletProcess

# The rows of a table of clusters: each one's size, and its normal-inverse-gamma posterior.
COUNT, MEAN, RATE = range(3)


class Mixture(NamedTuple):
    """A Dirichlet process whose base measure is centered on zero.

    Attributes
    ----------
    max_components
        The truncation level of the Gibbs sampler.
    max_clusters
        The capacity of a particle, far above the posterior cluster count.
    log_weights
        By cluster size: the log of the Pólya urn weight times the Student density's constant.
    """

    concentration: float
    kappa: float
    shape: float
    rate: float
    max_components: int
    max_clusters: int
    log_weights: Floats

    @classmethod
    def from_prior(cls, prior: DirichletProcess, n: int) -> Mixture:
        expected_clusters = prior.concentration * math.log1p(n / prior.concentration)
        max_clusters = 32 + math.ceil(4 * expected_clusters)
        weights = np.append(prior.concentration, np.arange(1, n + 1))
        shapes = prior.shape + np.arange(n + 1) / 2
        log_weights = np.log(weights / math.sqrt(math.pi)) + gammaln(shapes + 0.5) - gammaln(shapes)
        base = prior.concentration, prior.kappa, prior.shape, prior.rate
        return cls(*base, prior.truncation or max_clusters, max_clusters, log_weights)

    def compute_density(self, clusters: Floats, errors: Floats) -> Floats:
        """Return the posterior predictive density at `errors`, given a table of clusters."""
        counts, means, rates = np.column_stack([clusters, [0, 0, self.rate]])
        precisions = convert_rate_precision(rates, self.kappa + counts)
        weights = np.exp(self.log_weights[counts.astype(np.int64)]) * np.sqrt(precisions)
        powers = self.shape + (counts + 1) / 2
        total = np.zeros(np.shape(errors))
        for weight, precision, mean, power in zip(weights, precisions, means, powers, strict=True):
            total += weight * (1 + precision * (errors - mean) ** 2) ** -power
        return total / float(counts.sum() + self.concentration)


def convert_rate_precision[T: (float, Floats)](value: T, mean_weight: T) -> T:
    """Convert a cluster's rate to its Student density's precision per dof, or the reverse."""
    return mean_weight / (2 * value * (mean_weight + 1))
