"""The candidate columns of one variable: linear splines of its values, or level contrasts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dagscore.plugin import Floats
from dagscore_plugins.basis.margins import (
    MAX_JARQUE_BERA,
    compute_jarque_bera,
    compute_normal_scores,
)
from dagscore_plugins.basis.tails import ColumnShapes, compute_shapes

KNOT_SCORES = np.linspace(-4, 4, 41)
"""The normal scores of a continuous variable's knots."""
EXTRAPOLATION_SDS = 6.0
CURVE_COUNT = 5
MAX_SATURATED_VALUES = 12
"""A numeric variable with at most this many values has every function of them as a candidate."""
MAX_LEVELS = 256
MIN_LEVEL_COUNT = 3
MIN_RESIDUAL_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Block:
    """Functions of one variable, which interpolate `values` linearly between `knots`.

    They are constant beyond the knots.
    """

    knots: Floats
    values: Floats
    noise: float = 0.0
    """The fraction of a latent normal variable's variance that discretizing it would have lost."""

    @property
    def size(self) -> int:
        return int(self.values.shape[1])

    def embed_column(self, column: Floats) -> Floats:
        """Evaluate the functions at `column`. NaN gives a row of NaN."""
        return embed_variables([self], column[:, None])

    def compute_shapes(self, column: Floats) -> ColumnShapes:
        """Compute the skewness and kurtosis of the functions at the observed `column`."""
        return compute_shapes(self.embed_column(column[~np.isnan(column)]))

    def combine_columns(self, weights: Floats) -> Block:
        """Return the block of the linear combinations in the columns of `weights`."""
        return replace(self, values=self.values @ weights)


def embed_variables(blocks: Sequence[Block], rows: Floats) -> Floats:
    """Replace each variable of `rows` by its block of columns."""
    from dagscore_plugins.basis.interpolation import interpolate_column

    columns, start = np.empty((sum(block.size for block in blocks), len(rows))), 0
    for block, column in zip(blocks, rows.T, strict=True):
        # Other layouts and read-only arrays would each be compiled separately.
        contiguous = column if column.flags.carray else column.copy()
        interpolate_column(
            block.knots, block.values, contiguous, columns[start : start + block.size]
        )
        start += block.size
    return columns.T


def compute_block_shapes(rows: Floats, blocks: Sequence[Block]) -> ColumnShapes:
    """Compute the shapes of the embedded columns, each over its variable's observed values."""
    return ColumnShapes(
        *np.hstack([block.compute_shapes(rows[:, v]) for v, block in enumerate(blocks)])
    )


def build_numeric_block(column: Floats) -> Block:
    """Build orthonormal splines: a monotone score, then curves of increasing frequency."""
    ordered = np.sort(column[~np.isnan(column)])
    knots, counts = np.unique(ordered, return_counts=True)
    if len(knots) < 2:
        return _build_constant_block(knots)
    scores = compute_normal_scores(counts)
    curve_count = len(knots) - 2 if len(knots) <= MAX_SATURATED_VALUES else CURVE_COUNT
    noise = 1 - counts @ scores**2 / len(ordered) if 2 < len(knots) <= MAX_SATURATED_VALUES else 0.0
    if len(knots) > MAX_SATURATED_VALUES:
        nearest = np.rint(np.interp(KNOT_SCORES, scores, np.arange(len(scores))))
        indices = np.unique(nearest.astype(np.int64))
        knots, scores = knots[indices], scores[indices]
        mean, sd = ordered.mean(), ordered.std()
        shapes = compute_shapes((ordered[:, None] - mean) / sd)
        if compute_jarque_bera(shapes, len(ordered))[0] < MAX_JARQUE_BERA:
            # Ranks would only add noise, which matters when R² is near 1.
            knots = mean + sd * np.r_[-EXTRAPOLATION_SDS, KNOT_SCORES, EXTRAPOLATION_SDS]
            scores = (knots - mean) / sd
    angles = np.pi / 2 * (1 + np.tanh(scores / 2))
    curves = np.cos(np.outer(angles, np.arange(2, curve_count + 2)))
    block = Block(knots, np.column_stack([scores, curves]), float(noise))
    return _orthonormalize_block(block, block.embed_column(ordered))


def build_nominal_block(codes: Floats, level_count: int) -> Block:
    """Build orthonormal contrasts, each of one level against all the more frequent levels.

    Rare levels, and those beyond the MAX_LEVELS most frequent, are pooled.
    """
    observed = codes[~np.isnan(codes)].astype(np.int64)
    levels, first_rows, counts = np.unique(observed, return_index=True, return_counts=True)
    order = np.lexsort((first_rows, -counts))  # Ties do not depend on the labels.
    kept = order[counts[order] >= MIN_LEVEL_COUNT][:MAX_LEVELS]
    kept = kept if len(kept) else order[:1]
    groups = np.full(level_count, len(kept))
    groups[levels[kept]] = np.arange(len(kept))
    shares = np.bincount(groups[observed], minlength=len(kept)) / max(len(observed), 1)
    knots = np.arange(level_count, dtype=np.float64)
    if len(shares) < 2:
        return _build_constant_block(knots[levels[kept]])
    totals = np.cumsum(shares)
    differences = np.arange(1, len(shares)) - groups[:, None]
    contrasts = (differences == 0) / shares[1:] - (differences > 0) / totals[:-1]
    return Block(knots, contrasts / np.sqrt(1 / shares[1:] + 1 / totals[:-1]))


def _build_constant_block(knots: Floats) -> Block:
    """Build the indicator of any other value, for a variable that has shown at most one."""
    center = knots[0] if len(knots) else 0.0
    return Block(center + np.array([-1.0, 0.0, 1.0]), np.array([[-1.0], [0.0], [1.0]]))


def _orthonormalize_block(block: Block, embedded: Floats) -> Block:
    """Apply Gram-Schmidt over the rows of `embedded`, and drop dependent functions."""
    means = embedded.mean(axis=0)
    covariance = (embedded - means).T @ (embedded - means) / len(embedded)
    weights = np.zeros((block.size, 0))
    for unit in np.eye(block.size):
        residual = unit - weights @ (weights.T @ (covariance @ unit))
        variance = residual @ covariance @ residual
        if variance > MIN_RESIDUAL_VARIANCE:
            weights = np.column_stack([weights, residual / math.sqrt(variance)])
    return replace(block, values=(block.values - means) @ weights)
