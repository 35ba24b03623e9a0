"""The likelihood ratio of a correlation between columns that are far from normal.

Two rare values that coincide by chance give a correlation that the Gaussian likelihood finds
decisive. Here the product of two independent columns is compound Poisson with jumps of ±h, which
matches its third and fourth cumulants, and the likelihood ratio is the Legendre transform of its
cumulant generating function. For rare indicators that is the Poisson likelihood ratio.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dagscore.plugin import Floats, Ints

MIN_JUMP = 1e-3
NEWTON_STEPS = 5


class ColumnShapes(NamedTuple):
    """The skewness and the excess kurtosis of each column."""

    skewness: Floats
    kurtosis: Floats

    def select_columns(self, columns: Ints | slice) -> ColumnShapes:
        return ColumnShapes(self.skewness[columns], self.kurtosis[columns])


def compute_shapes(columns: Floats) -> ColumnShapes:
    """Compute the shapes of standardized `columns`."""
    squares, n = columns * columns, len(columns)
    return ColumnShapes(
        np.einsum("ij,ij->j", squares, columns) / n,
        np.einsum("ij,ij->j", squares, squares) / n - 3,
    )


def compute_tail_statistics(
    correlation: Floats, n: float | Floats, left: ColumnShapes, right: ColumnShapes
) -> Floats:
    """Compute twice the log likelihood ratio of each correlation, which is at most n·r².

    The entries of `left` and `right` correspond to those of `correlation`.
    """
    jump, imbalance = _fit_jumps(np.sign(correlation), left, right)
    mean = jump * np.abs(correlation)
    # The tilt t solves sinh t + imbalance·(cosh t − 1) = mean.
    shifted = mean + imbalance
    tilt = np.log((shifted + np.sqrt(shifted**2 + 1 - imbalance**2)) / (1 + imbalance))
    statistics: Floats = 2 * n * (tilt * mean - _compute_cumulants(tilt, imbalance)[0]) / jump**2
    return statistics


def invert_tail_statistic(
    statistic: float, signs: Floats, n: float, left: ColumnShapes, right: ColumnShapes
) -> Floats:
    """Compute the correlations, with `signs`, at which the tail statistic equals `statistic`."""
    jump, imbalance = _fit_jumps(signs, left, right)
    target = statistic * jump**2 / (2 * n)
    # Newton's method on the log of the Legendre transform, starting from an upper bound.
    tilt = np.minimum(np.sqrt(2 * target), 2 + np.log1p(target))
    for _ in range(NEWTON_STEPS):
        generating, mean, variance = _compute_cumulants(tilt, imbalance)
        transform = tilt * mean - generating
        tilt = tilt - np.log(transform / target) * transform / (tilt * variance)
    correlation: Floats = signs * _compute_cumulants(tilt, imbalance)[1] / jump
    return correlation


def _fit_jumps(signs: Floats, left: ColumnShapes, right: ColumnShapes) -> tuple[Floats, Floats]:
    """Return the jump size h, and the excess share of jumps in the direction of `signs`."""
    third = left.skewness * right.skewness * signs
    fourth = np.abs(left.kurtosis * right.kurtosis)
    jump = np.sqrt(np.maximum(np.maximum(fourth, third**2), MIN_JUMP**2))
    return jump, np.clip(third / jump, 0, 1)


def _compute_cumulants(tilt: Floats, imbalance: Floats) -> tuple[Floats, Floats, Floats]:
    """Compute the cumulant generating function at `tilt`, and its first two derivatives."""
    odd, even = np.sinh(tilt), 2 * np.sinh(tilt / 2) ** 2
    return even + imbalance * (odd - tilt), odd + imbalance * even, 1 + even + imbalance * odd


def compute_critical_value(dof: Ints | int, probability: float) -> Floats:
    """Approximate the χ² value that is exceeded with `probability` (Wilson and Hilferty)."""
    variance = 2 / (9 * np.asarray(dof))
    z = -NormalDist().inv_cdf(probability)
    value: Floats = dof * (1 - variance + z * np.sqrt(variance)) ** 3
    return value
