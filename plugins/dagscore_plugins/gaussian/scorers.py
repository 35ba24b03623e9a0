"""Scorers that bind the Gaussian kernel to a sample."""

import math
from dataclasses import dataclass

import numpy as np

from dagscore.plugin import Fit, Floats, Kernel, LinearFit, NormalGamma, Parents, Sample
from dagscore_plugins.gaussian import kernel
from dagscore_plugins.gaussian.changes import compute_gains
from dagscore_plugins.gaussian.kernel import POSTERIOR, POSTERIOR_SHAPE, PRIOR, PRIOR_SHAPE


@dataclass(frozen=True, eq=False, kw_only=True)
class LeastSquaresScorer(Kernel):
    """A score that depends on the data only through the residual sum of squares."""

    sample: Sample

    def fit(self, node: int, parents: Parents) -> Fit:
        return _fit_least_squares(self.sample, node, parents)


@dataclass(frozen=True, eq=False, kw_only=True)
class ConjugateScorer(LeastSquaresScorer):
    """A normal-gamma prior on every family, derived from one scatter matrix of all variables."""

    posterior_means: Floats
    relative_slopes: bool

    def normal_gamma(self, node: int, parents: Parents) -> tuple[NormalGamma, NormalGamma]:
        def build_parameters(table: int, shape_block: int) -> NormalGamma:
            lower = kernel.compute_cholesky(self.tables[table], node, np.array(parents, np.int64))
            slopes, covariance, residual = kernel.solve_regression(lower)
            shape = self.numbers[shape_block * len(self.sample.names) + len(parents)]
            return NormalGamma(slopes, covariance, shape, residual / 2)

        return build_parameters(PRIOR, PRIOR_SHAPE), build_parameters(POSTERIOR, POSTERIOR_SHAPE)

    def fit(self, node: int, parents: Parents) -> Fit:
        posterior = self.normal_gamma(node, parents)[1]
        return build_linear_fit(self.sample, node, parents, posterior, self.posterior_means)


class LinearScorer(ConjugateScorer):
    """Fits by least squares, whose intervals have exact coverage for any slopes."""

    def fit(self, node: int, parents: Parents) -> Fit:
        if len(parents) >= self.sample.n - 1:  # No residual degrees of freedom remain.
            return super().fit(node, parents)
        return _fit_least_squares(self.sample, node, parents)


def _fit_least_squares(sample: Sample, node: int, parents: Parents) -> Fit:
    family, k = [*parents, node], len(parents)
    scatter = (sample.n - 1) * sample.correlation[np.ix_(family, family)]
    lower = kernel.compute_cholesky(np.ascontiguousarray(scatter), k, np.arange(k))
    slopes, covariance, residual = kernel.solve_regression(lower)
    posterior = NormalGamma(slopes, covariance, max(sample.n - k - 1, 1) / 2, residual / 2)
    return build_linear_fit(sample, node, parents, posterior, sample.means)


def build_least_squares_scorer(
    sample: Sample, constant: Floats, exponent: float
) -> LeastSquaresScorer:
    """Build the score constant[k] − exponent·log RSS, which is -inf from k = n − 2 parents."""
    p = len(sample.names)
    constant = np.where(np.arange(p) < sample.n - 2, constant, -np.inf)
    log_jacobian = -2 * exponent * np.log(sample.sds)
    numbers = np.concatenate(
        [constant, np.full(p, exponent), np.zeros(p), log_jacobian, [0.0, 0.0]]
    )
    tables = (sample.n - 1) * sample.correlation[None]
    return LeastSquaresScorer(kernel.score_family, tables, numbers, compute_gains, sample=sample)


def build_conjugate_scorer(
    sample: Sample,
    *,
    scatter: Floats | float,
    means: Floats,
    mean_weight: float,
    n0: Floats,
    relative_slopes: bool,
    scorer_type: type[ConjugateScorer] = ConjugateScorer,
) -> ConjugateScorer:
    """Update a normal-gamma prior with `sample`.

    `scatter` is the prior scatter matrix in units of the sample's sds; a scalar is that multiple of
    the identity. `means` has the weight of `mean_weight` rows. `n0` is indexed by parent count.
    """
    n, p = sample.n, len(sample.names)
    mean_shift = (sample.means - means) / sample.sds
    tables = np.empty((2, p, p))
    tables[PRIOR] = scatter if np.ndim(scatter) else scatter * np.eye(p)
    np.multiply(sample.correlation, n - 1, out=tables[POSTERIOR])
    tables[POSTERIOR] += tables[PRIOR]
    if mean_shift.any():
        tables[POSTERIOR] += np.outer(mean_shift, mean_shift) * (
            mean_weight * n / (mean_weight + n)
        )
    constant = log_gamma((n0 + n) / 2) - log_gamma(n0 / 2) - n / 2 * math.log(math.pi)
    constant += math.log(mean_weight / (mean_weight + n)) / 2
    if not np.ndim(scatter):
        constant += (np.arange(p) + n0) / 2 * np.log(scatter)
    settings = [0.5, float(np.ndim(scatter) > 0)]
    return scorer_type(
        kernel.score_family,
        tables,
        np.concatenate([constant, (n0 + n) / 2, n0 / 2, -n * np.log(sample.sds), settings]),
        compute_gains,
        sample=sample,
        posterior_means=sample.means - mean_shift * sample.sds * (mean_weight / (mean_weight + n)),
        relative_slopes=relative_slopes,
    )


def log_gamma(values: Floats) -> Floats:
    # Importing scipy.special would add 0.2 s to every command.
    return np.array([math.lgamma(value) for value in values.tolist()])


def build_linear_fit(
    sample: Sample, node: int, parents: Parents, posterior: NormalGamma, means: Floats
) -> Fit:
    """Convert a standardized posterior to a regression through `means`, in original units."""
    parent_indices = list(parents)
    sd_ratios = sample.sds[node] / sample.sds[parent_indices]
    slopes = posterior.mean * sd_ratios
    variance = posterior.rate / posterior.shape
    linear_fit = LinearFit(
        intercept=float(means[node] - means[parent_indices] @ slopes),
        slopes=slopes,
        scale=variance * posterior.covariance * np.outer(sd_ratios, sd_ratios),
        dof=2 * posterior.shape,
        error_sd=float(math.sqrt(variance) * sample.sds[node]),
    )

    def predict(values: Floats) -> Floats:
        predicted: Floats = means[node] + (values - means[parent_indices]) @ slopes
        return predicted

    def compute_error_density(errors: Floats) -> Floats:
        sd = linear_fit.error_sd
        density: Floats = np.exp(-((errors / sd) ** 2) / 2) / (sd * math.sqrt(2 * math.pi))
        return density

    rows = sample.rows
    residuals = None if rows is None else rows[:, node] - predict(rows[:, parent_indices])
    return Fit(linear_fit, predict, residuals, compute_error_density)
