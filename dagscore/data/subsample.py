"""Bounded samples of rows, for diagnostics and choices that moments cannot provide."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dagscore.names import Floats, Ints

MAX_ROWS = 2000
MAX_RESERVOIR_ROWS = 20_000
_MAX_PART_COUNT = 16


class RowSubsample(NamedTuple):
    """Every `stride`-th row. Even spacing preserves the distribution of a sorted file."""

    parts: tuple[NDArray[Any], ...] = ()
    total_row_count: int = 0
    stride: int = 1

    def add_rows(self, rows: NDArray[Any], weights: Ints | None = None) -> RowSubsample:
        """Return a copy that includes `rows`. The result is independent of the chunk sizes."""
        added_count = len(rows) if weights is None else int(weights.sum())
        parts, row_count, stride = self.parts, self.total_row_count + added_count, self.stride
        while row_count > MAX_ROWS * stride:
            stride *= 2
        if parts and (stride > self.stride or len(parts) > _MAX_PART_COUNT):
            parts = (np.concatenate(parts)[:: stride // self.stride].copy(),)
        indices = np.arange(-self.total_row_count % stride, added_count, stride)
        if weights is not None:
            indices = np.searchsorted(weights.cumsum(), indices, side="right")
        kept = rows[indices]
        return RowSubsample((*parts, kept) if len(kept) else parts, row_count, stride)


class RowReservoir:
    """A uniform random sample: the rows with the smallest seeded keys, in their original order.

    It is independent of the chunk sizes, and no periodic order of the rows can bias it.
    """

    def __init__(self, column_count: int) -> None:
        self._rng = np.random.default_rng(0)
        self._keys, self._rows = [np.empty(0)], [np.empty((0, column_count))]
        self._max_key, self._row_count = 1.0, 0

    def add_rows(self, rows: Floats, weights: Ints | None = None) -> None:
        if weights is None:
            keys = self._rng.random(len(rows))
            indices = np.flatnonzero(keys <= self._max_key)
            keys = keys[indices]
        else:
            # Draw only the keys below a bound that about twice the needed number pass.
            max_key = min(self._max_key, 2 * MAX_RESERVOIR_ROWS / max(int(weights.sum()), 1))
            indices = np.repeat(np.arange(len(rows)), self._rng.binomial(weights, max_key))
            keys = self._rng.uniform(0, max_key, len(indices))
        self._keys.append(keys)
        self._rows.append(rows[indices])
        self._row_count += len(self._keys[-1])
        if self._row_count > 2 * MAX_RESERVOIR_ROWS:
            self.get_rows()

    def get_rows(self) -> Floats:
        keys, rows = np.concatenate(self._keys), np.concatenate(self._rows)
        if len(keys) > MAX_RESERVOIR_ROWS:
            self._max_key = np.partition(keys, MAX_RESERVOIR_ROWS - 1)[MAX_RESERVOIR_ROWS - 1]
            keys, rows = keys[keys <= self._max_key], rows[keys <= self._max_key]
        self._keys, self._rows, self._row_count = [keys], [rows], len(keys)
        return rows
