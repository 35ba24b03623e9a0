"""Random halves of a dataset with independent rows, for the stability of a learned graph.

A half is a true sample of its own size. Drawing with replacement would instead double the variance
of every null statistic, so that resamples gain false edges, and with them false v-structures
(Steck and Jaakkola, 2003). Both vary equally around the full sample's estimates.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from dagscore.data.checks import DegenerateDataError
from dagscore.data.dataset import Dataset
from dagscore.data.moments import compute_pairwise_statistics
from dagscore.data.sample import Sample
from dagscore.names import Floats, Ints

MIN_ROWS = 3
MAX_ROWS, MIN_ROW_FRACTION = 10_000, 0.05
"""A prior that reads every row gets at most MAX_ROWS, or this fraction of them if that is more."""
MIN_VARIANCE = 1e-13
"""A smaller variance of a combination of standardized columns is rounding error."""


class RowResampler:
    """Draws halves of the stored rows. Samples that share a row keep or drop it together."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._row_ids = _identify_rows(dataset.samples)
        self._weights = np.ones(max(ids.max() for ids in self._row_ids) + 1, np.int64)
        for sample, ids in zip(dataset.samples, self._row_ids, strict=True):
            self._weights[ids] = 1 if sample.weights is None else sample.weights
        self.fraction = min(0.5, max(MAX_ROWS / len(self._weights), MIN_ROW_FRACTION))

    def __call__(self, rng: np.random.Generator) -> Dataset:
        counts, samples = rng.binomial(self._weights, self.fraction), []
        for sample, ids in zip(self._dataset.samples, self._row_ids, strict=True):
            assert sample.rows is not None
            kept = np.flatnonzero(counts[ids])
            rows, weights = sample.rows[kept], counts[ids[kept]]
            n = _check_row_count(int(weights.sum()))
            means, sds, correlation = compute_pairwise_statistics(rows, weights)
            half = replace(sample, n=n, means=means, sds=sds, correlation=correlation, rows=rows)
            samples.append(half if sample.weights is None else replace(half, weights=weights))
        return replace(self._dataset, n=int(counts.sum()), samples=tuple(samples))


class MomentResampler:
    """Draws the moments of half the rows, at a cost that is independent of the row count.

    Halves of `dataset.row_subsample` give the deviation from the full moments, which is scaled to
    the full row count. Without enough such rows, as for a summary, it is a Wishart draw.
    """

    fraction = 0.5

    def __init__(self, dataset: Dataset, embed_rows: Callable[[Floats], Floats] | None) -> None:
        self._dataset, rows = dataset, dataset.row_subsample
        if embed_rows and len(rows):
            rows = embed_rows(np.array(rows, order="F"))
        self._draws: list[Callable[[np.random.Generator, Floats], Sample]] = []
        for index, sample in enumerate(dataset.samples):
            node = int(np.argmax(dataset.sample_indices == index))
            indices = np.flatnonzero(~dataset.target_subsample[:, node])
            if len(indices) < min(sample.n, 2 * len(sample.correlation)):
                self._draws.append(_WishartDraw(sample))
            else:
                self._draws.append(_SubsampleDraw(sample, rows[indices], indices))

    def __call__(self, rng: np.random.Generator) -> Dataset:
        row_count = len(self._dataset.row_subsample)
        quantiles = (rng.permutation(row_count) + 0.5) / max(row_count, 1)
        samples = tuple(draw(rng, quantiles) for draw in self._draws)
        return replace(self._dataset, n=self._dataset.n // 2, samples=samples)


class _SubsampleDraw:
    """Draws from `rows`, which are at `indices` of the dataset's subsample."""

    def __init__(self, sample: Sample, rows: Floats, indices: Ints) -> None:
        self._sample, self._indices = sample, indices
        rows = np.nan_to_num((rows - sample.means) / sample.sds)
        rows -= rows.mean(axis=0)
        covariance = rows.T @ rows / (len(rows) - 1)
        if not np.allclose(covariance, sample.correlation, rtol=0, atol=MIN_VARIANCE):
            # With the full sample's covariance, the rows share its conditional independences.
            rows = rows @ (_raise_matrix(covariance, -0.5) @ _raise_matrix(sample.correlation, 0.5))
            covariance = rows.T @ rows / (len(rows) - 1)
        self._rows = rows
        # With missing values, the effective `sample.n` can be below the number of rows.
        self._fraction = min(1.0, sample.n / len(rows)) / 2
        self._scale = math.sqrt(min(1.0, len(rows) / sample.n))
        self._remainder = sample.correlation - self._scale * covariance

    def __call__(self, rng: np.random.Generator, quantiles: Floats) -> Sample:
        rows = self._rows[quantiles[self._indices] < self._fraction]
        _check_row_count(len(rows))
        rows -= (shift := rows.mean(axis=0))
        covariance = self._remainder + self._scale / (len(rows) - 1) * (rows.T @ rows)
        n = round(len(rows) / self._scale**2)
        return _build_half(self._sample, n, self._scale * shift, covariance)


class _WishartDraw:
    """Draws by Bartlett's decomposition. At n − 1 degrees of freedom it varies as a half does."""

    def __init__(self, sample: Sample) -> None:
        self._sample, offsets = sample, sample.block_offsets
        names = np.repeat([*map(str, sample.names)], 1 if offsets is None else np.diff(offsets))
        # Sorted by name, so that a draw is independent of the column order.
        self._root = _raise_matrix(sample.correlation, 0.5)[:, np.argsort(names, kind="stable")]

    def __call__(self, rng: np.random.Generator, quantiles: Floats) -> Sample:
        sample, size, dof = self._sample, len(self._root), self._sample.n - 1
        n, rank = _check_row_count(sample.n // 2), min(size, dof)
        factor = np.tril(rng.standard_normal((size, rank)))
        factor[np.diag_indices(rank)] = np.sqrt(rng.chisquare(dof - np.arange(rank)))
        factor = self._root @ factor
        return _build_half(sample, n, np.zeros(size), factor @ factor.T / dof)


def _build_half(sample: Sample, n: int, shift: Floats, covariance: Floats) -> Sample:
    """Build a sample from moments of the columns as `sample` standardizes them."""
    # A constant column keeps its sd and gets no covariance, so it explains nothing.
    is_varying = np.diag(covariance) > math.sqrt(MIN_VARIANCE)
    scales = np.sqrt(np.where(is_varying, np.diag(covariance), 1.0))
    correlation = covariance * np.outer(is_varying / scales, is_varying / scales)
    np.fill_diagonal(correlation, 1.0)
    means, sds = sample.means + shift * sample.sds, sample.sds * scales
    return replace(sample, n=n, means=means, sds=sds, correlation=correlation)


def _raise_matrix(covariance: Floats, exponent: float) -> Floats:
    """Raise a covariance matrix to `exponent`, within its column space."""
    values, vectors = np.linalg.eigh(covariance)
    values, vectors = values[values > MIN_VARIANCE], vectors[:, values > MIN_VARIANCE]
    power: Floats = vectors * values**exponent @ vectors.T
    return power


def _identify_rows(samples: tuple[Sample, ...]) -> list[Ints]:
    """Number the rows of each sample, such that the k-th copy of a row has one number in all."""
    frames = [pd.DataFrame(sample.rows, copy=False) for sample in samples]
    if len(frames) == 1:
        return [np.arange(len(frames[0]))]
    keys = []
    for frame, sample in zip(frames, samples, strict=True):
        weights = 1 if sample.weights is None else sample.weights
        hashes = pd.util.hash_pandas_object(frame.assign(weight=weights), index=False)
        keys.append(hashes.to_numpy() + hashes.groupby(hashes).cumcount().to_numpy(np.uint64))
    ids = pd.factorize(np.concatenate(keys))[0]
    return np.split(ids, np.cumsum([len(each) for each in keys[:-1]]))


def _check_row_count(n: int) -> int:
    if n < MIN_ROWS:
        raise DegenerateDataError(f"A resample needs at least {MIN_ROWS} rows; got {n}.")
    return n
