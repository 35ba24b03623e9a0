"""Mergeable sufficient statistics of a Gaussian."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from dagscore.data.block import Block
from dagscore.io.limits import compute_chunk_size
from dagscore.names import Floats, Ints


@dataclass(frozen=True, eq=False)
class Moments:
    """A row count, means and centered sums of products.

    The means are kept as `origin + offset`. A column near 10⁹ would otherwise round its mean,
    and merging would carry that rounding into the scatter.
    """

    n: int
    origin: Floats
    offset: Floats
    scatter: Floats

    def merge_with(self, other: Moments) -> Moments:
        """Combine the moments of disjoint sets of rows (Chan, Golub and LeVeque's update)."""
        n = self.n + other.n
        shift = (other.origin - self.origin) + (other.offset - self.offset)
        between = np.outer(shift, shift) * (self.n * other.n / n)
        offset = self.offset + shift * (other.n / n)
        return Moments(n, self.origin, offset, self.scatter + other.scatter + between)

    def select_columns(self, columns: Ints) -> Moments:
        """Return the moments of `columns`."""
        scatter = self.scatter[np.ix_(columns, columns)]
        return Moments(self.n, self.origin[columns], self.offset[columns], scatter)

    @property
    def means(self) -> Floats:
        return self.origin + self.offset

    @property
    def sds(self) -> Floats:
        return np.sqrt(np.diag(self.scatter) / (self.n - 1))

    @property
    def correlation(self) -> Floats:
        scale = np.sqrt(np.diag(self.scatter))
        correlation: Floats = self.scatter / np.outer(scale, scale)
        np.fill_diagonal(correlation, 1.0)
        return correlation


def compute_moments(rows: Floats, weights: Ints | None = None) -> Moments:
    """Compute the moments of one or more complete rows, with optional frequency weights."""
    origin = rows[0].copy()
    centered = rows - origin
    n = len(rows) if weights is None else int(weights.sum())
    offset = centered.mean(axis=0) if weights is None else weights @ centered / n
    centered -= offset
    if weights is not None:
        centered *= np.sqrt(weights)[:, None]
    return Moments(n, origin, offset, centered.T @ centered)


def compute_pairwise_statistics(
    rows: Floats, weights: Ints | None = None
) -> tuple[Floats, Floats, Floats]:
    """Compute the means, sds and correlations of rows that may have NaN or constant columns.

    A missing value counts as its column's mean in the correlations.
    """
    size, p = compute_chunk_size(rows.shape[1]), rows.shape[1]
    blocks = [
        Block(rows, weights=weights).select_rows(slice(start, start + size))
        for start in range(0, len(rows), size)
    ]
    fill_values = np.zeros(p)
    counts: Ints | int = sum(block.row_count for block in blocks)
    with np.errstate(over="ignore", invalid="ignore"):  # `check_variances` reports it.
        if has_missing := bool(np.isnan(rows).any()):
            # Shifting by an observed value makes the variance of a constant column exactly 0.
            origin = np.nan_to_num(np.fmax.reduce(rows, axis=0))
            counts = sum(block.get_weights() @ ~np.isnan(block.values) for block in blocks)
            sums = sum(
                block.get_weights() @ np.nan_to_num(block.values - origin) for block in blocks
            )
            fill_values = origin + sums / np.maximum(counts, 1)
        parts = (
            compute_moments(
                np.where(np.isnan(block.values), fill_values, block.values)
                if has_missing
                else block.values,
                block.weights,
            )
            for block in blocks
        )
        moments = reduce(Moments.merge_with, parts)
        norms = np.sqrt(np.diag(moments.scatter))
        scales = np.where(norms > 0, norms, 1.0)
        correlation = moments.scatter / np.outer(scales, scales)
    np.fill_diagonal(correlation, 1.0)
    return moments.means, norms / np.sqrt(np.maximum(counts - 1, 1)), correlation
