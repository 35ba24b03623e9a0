"""Linear and logistic regression on statsmodels, with robust errors for averaged predictions."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dagscore.data.checks import find_independent_columns
from dagscore.effects.design import Term, build_terms, compute_effective_size, encode_terms
from dagscore.names import Floats, Ints

RANK_TOLERANCE = 1e-10
MAX_CORRECTED_CLUSTERS = 200


class Estimate(NamedTuple):
    """A value whose error has a t distribution."""

    value: float
    se: float
    dof: float

    def compute_interval(self, level: float = 0.95) -> tuple[float, float]:
        margin = compute_t_quantile(self.dof, level) * self.se
        return self.value - margin, self.value + margin


def compute_t_quantile(dof: float, level: float) -> float:
    """Compute the half-width, in standard errors, of a central t interval at `level`."""
    from scipy.special import stdtrit

    return float(stdtrit(dof, (1 + level) / 2))


class Weighting(NamedTuple):
    """How rows enter a regression.

    Attributes
    ----------
    frequencies
        The number of observations that each row stands for.
    sampling_weights
        The inverse of each row's probability of being observed.
    clusters
        Each row's cluster, coded from 0; None for independent rows.
    """

    frequencies: Floats
    sampling_weights: Floats | float = 1.0
    clusters: Ints | None = None

    @property
    def weights(self) -> Floats:
        return self.frequencies * self.sampling_weights

    def compute_variance(self, influence: Floats) -> float:
        """Return the sandwich variance, from the `influence` of one observation in each row."""
        if self.clusters is None:
            return float(self.frequencies @ influence**2)
        return float((np.bincount(self.clusters, self.frequencies * influence) ** 2).sum())


@dataclass(frozen=True, eq=False)
class Regression:
    """A fitted regression. `columns` indexes the linearly independent columns of the design."""

    columns: Ints
    design: Floats
    response: Floats
    coefficients: Floats
    is_binary: bool
    weighting: Weighting

    @cached_property
    def fitted(self) -> Floats:
        return self._invert_link(self.design @ self.coefficients)[0]

    @property
    def deviance(self) -> float:
        """The residual sum of squares, or -2 times the log likelihood of a binary response."""
        if not self.is_binary:
            return float(self.weighting.weights @ (self.response - self.fitted) ** 2)
        signed = (1 - 2 * self.response) * (self.design @ self.coefficients)
        return 2 * float(self.weighting.weights @ np.logaddexp(0, signed))

    @property
    def residual_dof(self) -> float:
        return float(self.weighting.frequencies.sum()) - len(self.columns)

    def predict_means(self, design: Floats) -> tuple[Floats, Floats]:
        """Return the mean at each row of `design`, and its gradient in the coefficients."""
        design = design[:, self.columns]
        means, variances = self._invert_link(design @ self.coefficients)
        return means, design * variances[:, None]

    def predict_slopes(self, derivative: Floats) -> tuple[Floats, Floats]:
        """As `predict_means`, for the slope at the fitted rows, given the design's `derivative`."""
        derivative = derivative[:, self.columns]
        slopes = derivative @ self.coefficients
        if not self.is_binary:
            return slopes, derivative
        variances = self.fitted * (1 - self.fitted)
        gradient = derivative + self.design * (slopes * (1 - 2 * self.fitted))[:, None]
        return slopes * variances, gradient * variances[:, None]

    def average_predictions(self, values: Floats, gradient: Floats) -> tuple[Estimate, Floats]:
        """Average one prediction for each fitted row. Also return each observation's influence.

        The error includes the sampling of the rows. Degrees of freedom are Satterthwaite's, so
        they are small when few rows or clusters determine the estimate.
        """
        frequencies, sampling_weights, clusters = self.weighting
        weights = self.weighting.weights
        mean = float(weights @ values / weights.sum())
        loadings = self._projection @ (weights @ gradient / weights.sum())
        influence = sampling_weights * (
            loadings * self._residuals + (values - mean) / weights.sum()
        )
        shares = (sampling_weights * loadings) ** 2 * self._variances
        max_dof = self.residual_dof
        if clusters is not None:
            shares = np.bincount(clusters, frequencies * shares)
            frequencies, max_dof = np.ones(len(shares)), len(np.unique(clusters)) - 1
        shares = shares / (frequencies @ shares or 1.0)
        dof = min(1 / (frequencies @ shares**2 or 1.0), max_dof)
        se = self.weighting.compute_variance(influence) ** 0.5
        return Estimate(mean, se, max(1.0, float(dof))), influence

    def _invert_link(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Return the means and their derivatives, which equal the variance function."""
        if not self.is_binary:
            return predictor, np.ones(len(predictor))
        means = (1 + np.tanh(predictor / 2)) / 2
        return means, means * (1 - means)

    @cached_property
    def _variances(self) -> Floats:
        return np.maximum(self._invert_link(self.design @ self.coefficients)[1], RANK_TOLERANCE)

    @cached_property
    def _projection(self) -> Floats:
        """The design times the inverse of the information matrix."""
        information = (self.design.T * (self.weighting.weights * self._variances)) @ self.design
        scales = np.outer(*[np.sqrt(np.diag(information))] * 2)
        return self.design @ (np.linalg.pinv(information / scales, hermitian=True) / scales)

    @cached_property
    def _residuals(self) -> Floats:
        """Residuals corrected for leverage: HC2, or Bell and McCaffrey's CR2 for few clusters."""
        frequencies, sampling_weights, clusters = self.weighting
        residuals, precisions = self.response - self.fitted, sampling_weights * self._variances
        if clusters is None or len(np.unique(clusters)) > MAX_CORRECTED_CLUSTERS:
            leverages = precisions * np.einsum("ij,ij->i", self._projection, self.design)
            return residuals * _compute_leverage_factors(leverages)
        roots = np.sqrt(frequencies * precisions)
        for cluster in np.unique(clusters):
            rows = np.flatnonzero(clusters == cluster)
            basis, factor = np.linalg.qr(self.design[rows] * roots[rows, None])
            hat = basis.T @ (self._projection[rows] * roots[rows, None]) @ factor.T
            leverages, vectors = np.linalg.eigh(hat)
            basis, scales = basis @ vectors, roots[rows] / self._variances[rows]
            components = basis.T @ (residuals[rows] * scales)
            correction = basis @ (components * (_compute_leverage_factors(leverages) - 1))
            residuals[rows] += correction / scales
        return residuals


def fit_regression(
    design: Floats, response: Floats, is_binary: bool, weighting: Weighting
) -> Regression:
    """Fit by least squares, or by logistic regression if `response` is 0 or 1.

    A column that is a linear combination of earlier columns is omitted.
    """
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.regression.linear_model import WLS

    weights = weighting.weights
    columns = find_independent_columns((design.T * weights) @ design, RANK_TOLERANCE)
    design = design[:, columns]
    with warnings.catch_warnings(action="ignore"):
        if is_binary:
            # Half an event and half a non-event keep the coefficients finite under separation.
            smoothed = (response * weights.sum() + 0.5) / (weights.sum() + 1)
            model = GLM(smoothed, design, Binomial(), var_weights=weights, hasconst=True)
            coefficients = model.fit(tol=1e-6).params
        else:
            coefficients = WLS(response, design, weights, hasconst=True).fit(method="qr").params
    return Regression(columns, design, response, coefficients, is_binary, weighting)


def compute_nested_p_value(reduced: Regression, full: Regression) -> float:
    """Test `reduced` against `full`: an F test, or a likelihood ratio test if binary."""
    from scipy.special import chdtrc, fdtrc

    dof, gain = len(full.columns) - len(reduced.columns), reduced.deviance - full.deviance
    if dof <= 0 or gain <= 0 or full.residual_dof < 1 or full.deviance == 0:
        return 1.0
    if full.is_binary:
        return float(chdtrc(dof, gain / np.mean(full.weighting.sampling_weights)))
    return float(fdtrc(dof, full.residual_dof, gain / dof / (full.deviance / full.residual_dof)))


def _compute_leverage_factors(leverages: Floats) -> Floats:
    """A residual of leverage 1 is 0, and stays so."""
    remainders = 1 - leverages
    return (remainders > 1e-8) / np.sqrt(remainders.clip(1e-8))


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """A regression with one spline or indicator term for each column of `predictors`."""

    terms: Sequence[Term]
    predictors: Floats
    regression: Regression

    def estimate_means(self, column: int, points: Floats) -> list[Estimate]:
        """Estimate the mean response with predictor `column` set to each of `points` in all rows.

        `points` are observed level codes, or values within the observed range.
        """
        design, term = encode_terms(self.terms, self.predictors), self.terms[column]
        start = 1 + sum(each.column_count for each in self.terms[:column])
        estimates = []
        for encoded in term.encode_values(np.asarray(points, np.float64)):
            design[:, start : start + term.column_count] = encoded
            predictions = self.regression.predict_means(design)
            estimates.append(self.regression.average_predictions(*predictions)[0])
        return estimates


def fit_additive_model(
    response: Floats,
    predictors: Floats,
    is_categorical: Sequence[bool],
    is_binary: bool = False,
    frequencies: Floats | None = None,
) -> AdditiveModel:
    """Regress `response` on the columns of `predictors`. All rows must be complete.

    Categorical predictors hold level codes. For a categorical response, pass the indicator of one
    level with `is_binary`.
    """
    weights = np.ones(len(response)) if frequencies is None else np.asarray(frequencies, np.float64)
    response = np.asarray(response, np.float64)
    effective_size = compute_effective_size(response, is_binary, weights)
    terms = build_terms(predictors, is_categorical, weights, effective_size)
    design = encode_terms(terms, predictors)
    return AdditiveModel(
        terms, predictors, fit_regression(design, response, is_binary, Weighting(weights))
    )
