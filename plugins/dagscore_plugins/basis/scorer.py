"""Binds the block kernel to the moments of embedded columns."""

import math
from dataclasses import dataclass

import numpy as np

from dagscore.plugin import Floats, Ints, Kernel
from dagscore_plugins.basis import kernel
from dagscore_plugins.basis.tails import (
    ColumnShapes,
    compute_tail_statistics,
    invert_tail_statistic,
)
from dagscore_plugins.gaussian.scorers import log_gamma

MIN_STATISTIC, MAX_STATISTIC = 2.0, 30.0
"""The range of χ² values over which the tail penalty follows the corrected likelihood ratio."""


@dataclass(frozen=True, eq=False, kw_only=True)
class BlockScorer(Kernel):
    """BGe on blocks of standardized columns, with a diagonal prior scatter matrix."""

    n: int
    correlation: Floats
    block_offsets: Ints
    prior_scatter: Floats
    prior_weight: float

    def list_columns(self, variables: tuple[int, ...]) -> Ints:
        """List the indices into `correlation` of the columns of `variables`."""
        starts, stops = self.block_offsets[:-1], self.block_offsets[1:]
        return np.array([j for v in variables for j in range(starts[v], stops[v])], np.int64)


def build_block_scorer(
    correlation: Floats,
    n: int,
    block_offsets: Ints,
    prior_scatter: Floats,
    prior_weight: float = 1.0,
    shapes: ColumnShapes | None = None,
) -> BlockScorer:
    """Build the scorer of any blocks of columns from their moments.

    Parameters
    ----------
    correlation, n
        The columns' correlation matrix, which may be singular, and its effective sample size.
    block_offsets
        Variable v has the columns from `block_offsets[v]` to `block_offsets[v + 1]`.
    prior_scatter
        The diagonal of the prior scatter matrix. A larger entry shrinks that column's slopes more.
    prior_weight
        A set of d columns has an inverse Wishart prior with d + 1 + `prior_weight` degrees of
        freedom, so its covariance has the prior mean `prior_scatter` / `prior_weight`.
    shapes
        The columns' skewness and kurtosis, for the tail penalty. None applies no penalty.
    """
    starts, column_count = block_offsets[:-1], len(correlation)
    scale = np.sqrt((n - 1) / prior_scatter)
    scatter = correlation * np.outer(scale, scale)
    scatter[np.diag_indices(column_count)] += 1
    dof = prior_weight + 2 + np.arange(column_count)
    increments = log_gamma((dof + n) / 2) - log_gamma(dof / 2)
    column_offsets = -n / 2 * np.log(math.pi * prior_scatter) - math.log(n + 1) / 2
    tables, numbers = kernel.pack_arrays(
        scatter,
        block_offsets,
        shape=(n + prior_weight + 1) / 2,
        constants=np.append(0.0, np.cumsum(increments)),
        offsets=np.add.reduceat(column_offsets, starts),
        penalties=np.zeros((len(starts), len(starts)))
        if shapes is None
        else compute_tail_penalties(correlation, n, block_offsets, shapes),
    )
    return BlockScorer(
        kernel.score_family,
        tables,
        numbers,
        kernel.compute_gains,
        n=n,
        correlation=correlation,
        block_offsets=block_offsets,
        prior_scatter=prior_scatter,
        prior_weight=prior_weight,
    )


def compute_tail_penalties(
    correlation: Floats, n: int, block_offsets: Ints, shapes: ColumnShapes
) -> Floats:
    """Compute by how much the Gaussian likelihood overstates the dependence of each pair.

    Shrinking the correlations instead would break conditional independences. The penalty stops
    growing once the corrected statistic reaches MAX_STATISTIC: it then vanishes as n grows, and
    still protects the pair's tests given other variables.
    """
    p = len(block_offsets) - 1
    owners = np.repeat(np.arange(p), np.diff(block_offsets))
    i, j = np.nonzero(np.abs(correlation) > math.sqrt(MIN_STATISTIC / n))
    i, j = i[owners[i] < owners[j]], j[owners[i] < owners[j]]
    left, right, values = shapes.select_columns(i), shapes.select_columns(j), correlation[i, j]
    statistics = compute_tail_statistics(values, n, left, right)
    large = np.flatnonzero(statistics > MAX_STATISTIC)
    left, right = left.select_columns(large), right.select_columns(large)
    values[large] = invert_tail_statistic(MAX_STATISTIC, np.sign(values[large]), n, left, right)
    statistics[large] = MAX_STATISTIC
    # The Gaussian statistic is −n·log(1 − r²), and the ratio n·r² / statistic inflates all of it.
    squares = np.minimum(values**2, 1 - 1 / n)
    excess = -n / 2 * np.log1p(-squares) * np.maximum(1 - statistics / (n * squares), 0)
    penalties = np.bincount(owners[i] * p + owners[j], excess, p * p).reshape(p, p)
    return np.asarray(penalties + penalties.T, np.float64)
