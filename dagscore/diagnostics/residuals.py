"""Residual diagnostics: a test of independence, and the sampling sd of a log Bayes factor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc

from dagscore.names import Floats, Parents
from dagscore.priors.capabilities import Fit
from dagscore.scoring.local_score import LocalScore

MAX_DEGREE = 4


class Dependence(NamedTuple):
    """The dependence of residuals on the parents.

    Attributes
    ----------
    p_value
        For independence. It is conservative, since the fit has absorbed some dependence.
    information
        An approximate, bias-corrected mutual information, in nats per row.
    """

    p_value: float
    information: float


def measure_dependence(residuals: Floats, parents: Floats) -> Dependence:
    """Run a smooth test of independence on the correlations between rank polynomials."""
    basis, row_count = _build_rank_basis(residuals), len(residuals)
    p_values, informations = [], []
    # One test per parent (Bonferroni), so that independent parents cannot dilute a dependent one.
    for parent in parents.T:
        correlations = basis.T @ _build_rank_basis(parent)
        statistic, dof = row_count * float(np.sum(correlations**2)), correlations.size
        p_values.append(float(chdtrc(max(dof, 1), statistic)))
        informations.append((statistic - dof) / 2 / row_count)
    return Dependence(min(1.0, min(p_values) * len(p_values)), max(0.0, *informations))


@dataclass(frozen=True, eq=False)
class FittedFamily:
    """A family's fit, with the node's value, its parents' values and the residual of each row."""

    fit: Fit
    values: Floats
    parents: Floats
    residuals: Floats

    @cached_property
    def dependence(self) -> Dependence:
        return measure_dependence(self.residuals, self.parents)

    def predict_scale(self, parents: Floats) -> Floats:
        return self.fit.spread(parents) if self.fit.spread else np.ones(len(parents))

    def compute_log_densities(self) -> Floats | None:
        """Compute each row's log density; None if the fit has no error density."""
        fit = self.fit
        if fit.log_densities is not None or fit.error_density is None:
            return fit.log_densities
        densities = fit.error_density(self.residuals) / self.predict_scale(self.parents)
        return np.log(np.maximum(densities, np.finfo(np.float64).tiny))


def fit_family(score: LocalScore, node: int, parents: Parents) -> FittedFamily | None:
    """Fit `node` on `parents`; None if the prior gives no residuals or the data have no rows."""
    dataset, fit = score.dataset, score.fit(node, parents)
    if fit is None or (dataset.is_typed and dataset.schema.types[node] == "nominal"):
        return None
    is_between = not dataset.group_level.isdisjoint((node, *parents))
    rows = dataset.samples[-1 if is_between else dataset.sample_indices[node]].rows
    residuals = fit.residuals
    if rows is None and dataset.subsample.parts and not is_between:
        rows, residuals = np.concatenate(dataset.subsample.parts), None
    if rows is None:
        return None
    if (is_incomplete := np.isnan(rows[:, [node, *parents]]).any(axis=1)).any():
        rows, residuals = rows[~is_incomplete], None
        fit = replace(fit, error_density=None, log_densities=None)  # Families differ in rows.
    values, causes = rows[:, node], rows[:, list(parents)]
    if residuals is None and fit.predict:
        residuals = (values - fit.predict(causes)) / (fit.spread(causes) if fit.spread else 1)
    return None if residuals is None else FittedFamily(fit, values, causes, residuals)


def compute_sampling_sd(
    first: Sequence[FittedFamily | None],
    second: Sequence[FittedFamily | None],
    *,
    is_serial: bool = False,
) -> float | None:
    """Estimate the sd of two models' log Bayes factor over samples of rows (Vuong 1989).

    Both models must be fitted to the same rows. With `is_serial`, consecutive rows may be
    dependent. Returns None if a family has no density.
    """
    log_ratios = np.zeros(1)
    for sign, model in ((1, first), (-1, second)):
        for family in model:
            if family is None or (log_densities := family.compute_log_densities()) is None:
                return None
            log_ratios = log_ratios + sign * log_densities
    variance = compute_long_run_variance(log_ratios) if is_serial else log_ratios.var()
    return math.sqrt(len(log_ratios) * variance)


def compute_long_run_variance(values: Floats) -> float:
    """Sum the autocovariances by the initial positive sequence (Geyer 1992).

    The result is at least the variance, so that dependence never narrows a margin.
    """
    row_count = len(values)
    spectrum = np.abs(np.fft.rfft(values - values.mean(), 2 * row_count)) ** 2
    covariances = np.fft.irfft(spectrum)[: row_count - row_count % 2] / row_count
    pair_sums = covariances.reshape(-1, 2).sum(axis=1)
    total = 2 * pair_sums[np.logical_and.accumulate(pair_sums > 0)].sum() - values.var()
    return float(max(total, values.var()))


def count_effective_levels(values: Floats) -> float:
    """Compute the perplexity: the number of equally frequent values with the same entropy."""
    frequencies = np.unique(values, return_counts=True)[1] / len(values)
    return float(np.exp(-frequencies @ np.log(frequencies)))


def compute_rank_bounds(values: Floats) -> tuple[Floats, int]:
    """Evaluate the empirical CDF just below and at each value, and count the distinct values."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    bounds = np.array([counts.cumsum() - counts, counts.cumsum()]) / len(values)
    return np.asarray(bounds[:, inverse]), len(counts)


def _build_rank_basis(values: Floats) -> Floats:
    """Build orthonormal polynomials in the midranks, without the constant."""
    bounds, level_count = compute_rank_bounds(values)
    degree = min(MAX_DEGREE, level_count - 1)
    return np.asarray(np.linalg.qr(legvander(bounds.sum(axis=0) - 1, degree)).Q[:, 1:])
