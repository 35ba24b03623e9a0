"""Design matrices of typed variables: natural cubic splines, indicators and their products."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dagscore.config import Config
from dagscore.names import Floats


class DesignConfig(Config):
    """The flexibility of a regression. `benchmarks/effects.py` measures the resulting coverage."""

    rows_per_column: int = 10
    """The minimum number of rows (for a binary response, twice its rarer level) per column."""
    max_spline_columns: int = 20
    covariate_knot_factor: float = 2.0
    """Covariates get more knots than a fitted curve, because their misfit biases the effect."""
    max_columns: int = 200
    """Optional columns are omitted beyond this, to bound time and memory."""
    rows_per_product: int = 50
    """The minimum number of rows for each product of two covariates."""
    extension_p_value: float = 0.01
    """The level of the test that admits curved and modified effects of the exposure."""
    missing_p_value: float = 0.05
    """The level of the test that admits a model of which values are missing."""


DESIGN = DesignConfig()


@dataclass(frozen=True, eq=False)
class Term:
    """The columns of one variable. `points` are its observed level codes, or its spline knots."""

    points: Floats
    is_categorical: bool

    @property
    def column_count(self) -> int:
        return len(self.points) - 1

    @property
    def linear_column_count(self) -> int:
        """The number of leading columns that are indicators or linear in the variable."""
        return self.column_count if self.is_categorical else min(1, self.column_count)

    def encode_values(self, values: Floats, derivative: int = 0) -> Floats:
        """Return the columns at `values`, or a spline's `derivative` there."""
        if self.is_categorical or not self.column_count:
            return np.array(values[:, None] == self.points[1:], np.float64)
        columns: Floats = self._spline(values, derivative)
        return columns

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import CubicSpline

        # A linear column, then the cardinal spline of each interior knot.
        linear = (self.points - np.median(self.points)) / np.ptp(self.points)
        ordinates = np.column_stack([linear, np.eye(len(self.points))[:, 1:-1]])
        return CubicSpline(self.points, ordinates, bc_type="natural")


def build_term(values: Floats, is_categorical: bool, weights: Floats, max_columns: int) -> Term:
    """Build the indicators of a categorical variable, or a spline with knots at quantiles."""
    distinct, indices = np.unique(values, return_inverse=True)
    if is_categorical or len(distinct) <= max_columns + 1:
        return Term(distinct, is_categorical)
    # Capping the mass of tied values keeps knots from coinciding, as in a zero-inflated variable.
    masses = np.bincount(indices, weights)
    cumulative = np.minimum(masses, masses.sum() / (max_columns + 1)).cumsum()
    # Chebyshev spacing adds knots in the tails, which evenly spaced quantiles fit poorly.
    quantiles = (1 - np.cos(np.linspace(0, np.pi, max_columns + 1))) / 2
    positions = np.searchsorted(cumulative, quantiles * cumulative[-1])
    return Term(distinct[np.unique(positions.clip(max=len(distinct) - 1))], False)


def build_terms(
    predictors: Floats,
    is_categorical: Sequence[bool],
    weights: Floats,
    effective_size: float,
    knot_factor: float = 1.0,
) -> list[Term]:
    """Build a term for each column of `predictors`, with as many knots as the rows support."""
    pairs = list(zip(predictors.T, is_categorical, strict=True))
    indicator_count = sum(len(np.unique(values)) - 1 for values, flag in pairs if flag)
    available = min(effective_size / DESIGN.rows_per_column, DESIGN.max_columns) - indicator_count
    per_variable = available / max(1, len(pairs) - sum(is_categorical))
    # Spline bias must shrink faster than the standard error, so knots grow with the rows.
    column_count = min(
        per_variable, knot_factor * effective_size**0.25 + 1, DESIGN.max_spline_columns
    )
    terms = []
    for values, flag in pairs:
        # Few distinct numbers may be category codes, which no smoother curve fits.
        saturated_count = len(np.unique(values)) - 1
        is_saturated = saturated_count <= min(per_variable, DESIGN.max_spline_columns)
        max_columns = saturated_count if is_saturated else int(column_count)
        terms.append(build_term(values, flag, weights, max(1, max_columns)))
    return terms


def encode_terms(terms: Sequence[Term], predictors: Floats) -> Floats:
    """Return an intercept, followed by the columns of each term."""
    blocks = (term.encode_values(values) for term, values in zip(terms, predictors.T, strict=True))
    return np.hstack([np.ones((len(predictors), 1)), *blocks])


def multiply_columns(left: Floats, right: Floats) -> Floats:
    """Return the product of each column of `left` with each column of `right`."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def compute_effective_size(response: Floats, is_binary: bool, weights: Floats) -> float:
    """Return the number of rows, or twice the count of a binary response's rarer level."""
    total = float(weights.sum())
    return (
        2 * min(float(weights @ response), float(weights @ (1 - response))) if is_binary else total
    )
