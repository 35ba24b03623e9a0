"""A family's regression under one functional form.

Every form is  target = β·terms + exp(γ·spread_terms)·error,  with θ = (β, γ) standard normal.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dagscore.plugin import Floats
from dagscore_plugins.dp import DirichletProcess, Form
from dagscore_plugins.dp.columns import Column
from dagscore_plugins.dp.tuning import MODEL

MIN_SCALE = 1e-5  # In sds of the node. Below it, the samplers would lose precision.
NORMAL_QUANTILE_95 = 1.6449  # 90% of a normal lies within this many sds.


class Regression(NamedTuple):
    """The samplers' input. Terms run along the first axis and rows along the second.

    The spread terms are centered, so the Jacobian of the errors is 1. `intervals` holds the offset
    and width of each target value's censoring interval, and `step` a typical width.
    """

    target: Floats
    terms: Floats
    spread_terms: Floats
    intervals: Floats
    step: float

    def compute_errors(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return each row's error, and its inverse scale exp(−γ·spread_terms)."""
        beta, gamma = theta[: len(self.terms)], theta[len(self.terms) :]
        inverse_scale = np.exp(-gamma @ self.spread_terms)
        return (self.target - beta @ self.terms) * inverse_scale, inverse_scale


@dataclass(frozen=True, eq=False)
class Design:
    """The terms of a form, as functions of the parents' values in their original units."""

    prior: DirichletProcess
    form: Form
    parents: Sequence[Column]

    @property
    def primary_term_count(self) -> int:
        return sum(len(each.level_counts[0]) if each.is_nominal else 1 for each in self.parents)

    def decode_parents(self, rows: Floats) -> list[Floats]:
        """Split rows of parents, as the sample holds them, into each parent's values."""
        return [each.decode_values(x) for each, x in zip(self.parents, rows.T, strict=True)]

    def build_terms(self, values: Sequence[Floats], row_count: int) -> tuple[Floats, Floats]:
        """Return the terms of the mean (the primary ones first) and of the log spread."""
        primary, secondary, spread = [np.empty((0, row_count))], [], [np.empty((0, row_count))]
        for parent, raw in zip(self.parents, values, strict=True):
            if parent.is_nominal:
                primary.append(indicators := parent.build_indicators(raw))
                spread += [MODEL.log_spread_sd * indicators] * (self.form == "spread")
                continue
            standardized = parent.standardize_values(raw)
            x = standardized if self.prior.standardize else raw
            primary.append(x[None] ** (3 if self.form == "cubic" else 1))
            if self.form == "cubic" and self.prior.standardize:
                # Standardizing moves the origin, so a cubic needs its lower powers too.
                secondary.append(np.array([x, x**2 - 1]))
            if self.form in ("spline", "spread"):
                secondary.append(parent.curve(standardized))
            if self.form == "spread":
                spread.append(parent.log_spread(standardized))
        return self.prior.slope_sd * np.vstack(primary + secondary), np.vstack(spread)


@dataclass(frozen=True, eq=False)
class Model:
    """A regression with its transformation to the data's units.

    Attributes
    ----------
    origin, unit
        The node is origin + unit · target.
    term_scale
        The factor applied to the design's terms.
    pilot
        A robust initial estimate of θ.
    log_extension
        Converts mean densities over extended intervals to probabilities per unextended width.
    """

    design: Design
    regression: Regression
    origin: float
    unit: float
    term_scale: float
    pilot: Floats
    log_extension: float

    @classmethod
    def from_design(cls, design: Design, node: Column) -> Model:
        prior = design.prior
        y, origin, unit = node.standardized, node.mean, node.sd
        if not prior.standardize:
            y, origin, unit = node.values, 0.0, 1.0
        parent_values = [parent.values for parent in design.parents]
        terms, spread_terms = design.build_terms(parent_values, len(y))
        intervals, step = node.intervals * (node.sd / unit), node.step * node.sd / unit
        pilot, center, scale = _fit_pilot(Regression(y, terms, spread_terms, intervals, step))
        if not prior.standardize:
            center, scale = 0.0, 1.0
        center += prior.mean * scale
        extensions = node.extensions * (node.sd / unit)
        intervals = intervals + np.array([extensions / 2, np.abs(extensions)])
        regression = Regression(
            (y - center) / scale,
            np.ascontiguousarray(terms / scale),
            np.ascontiguousarray(spread_terms),
            intervals / scale,
            step / scale,
        )
        is_extended = extensions != 0
        log_extension = np.log1p(
            np.abs(node.extensions[is_extended]) / node.intervals[1, is_extended]
        ).sum()
        origin, unit = origin + unit * center, unit * scale
        return cls(design, regression, origin, unit, 1 / scale, pilot, float(log_extension))

    @property
    def log_constant(self) -> float:
        """The form's prior weight, and the Jacobian from the target to the node."""
        design, n = self.design, len(self.regression.target)
        log_weight = design.prior.log_weight(design.form, n) if design.parents else 0.0
        return log_weight - n * math.log(self.unit) + self.log_extension

    def predict_location_scale(self, theta: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Return a and b for each row of parent `values`, such that node = a + b · error."""
        terms, spread_terms = self.design.build_terms(
            self.design.decode_parents(values), len(values)
        )
        beta, gamma = theta[: len(terms)], theta[len(terms) :]
        mean = self.origin + self.unit * self.term_scale * (beta @ terms)
        return mean, self.unit * np.exp(gamma @ spread_terms)


def _fit_pilot(regression: Regression) -> tuple[Floats, float, float]:
    """Fit a regression with Student errors, and return θ, the intercept and the residual scale.

    The scale is a quantile, so that outliers cannot widen the mixture's prior.
    """
    values, terms, spread_terms, (offsets, widths), _ = regression
    y = values + offsets
    n, median, dof = len(y), float(np.median(y)), MODEL.pilot_dof
    with_intercept = np.vstack([terms, np.ones(n)])
    ridge = np.diag(np.append(np.ones(len(terms)), 0.0))
    spread_information = 2 * spread_terms @ spread_terms.T + np.eye(len(spread_terms))
    rounding = widths**2 / 12 + (MIN_SCALE * y.std()) ** 2
    gamma = np.zeros(len(spread_terms))
    variance, weights = float(y.var()), np.full(n, 1 / y.var())
    for _ in range(MODEL.pilot_steps):
        weighted = with_intercept * weights
        factor = np.linalg.inv(compute_jittered_cholesky(weighted @ with_intercept.T + ridge))
        beta = factor.T @ (factor @ (weighted @ (y - median)))
        # The variance of the fitted values keeps the scale from vanishing when rows are few.
        fitted_variance = np.sum((factor @ with_intercept) ** 2, axis=0)
        inverse_variance = np.exp(-2 * gamma @ spread_terms)
        residuals = y - median - beta @ with_intercept
        squares = (residuals**2 + fitted_variance + rounding) * inverse_variance
        variance = float(np.mean(squares * (dof + 1) / (dof + squares / variance)))
        robust_weights = (dof + 1) / (dof * variance + squares)
        weights = robust_weights * inverse_variance
        if len(gamma):
            gradient = spread_terms @ (robust_weights * squares - 1) - gamma
            gamma = gamma + np.linalg.solve(spread_information, gradient)
    rank = int(0.9 * n)
    scale = math.sqrt(np.partition(squares, rank)[rank]) / NORMAL_QUANTILE_95
    return np.append(beta[:-1], gamma), median + float(beta[-1]), scale


def compute_jittered_cholesky(precision: Floats) -> Floats:
    """Factorize with diagonal jitter: in a near-exact fit, rounding error can exceed the ridge."""
    jittered = precision + 1e-13 * np.diag(precision.diagonal())
    return np.asarray(np.linalg.cholesky(jittered), np.float64)
