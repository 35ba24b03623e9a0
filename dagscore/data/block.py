"""A chunk of parsed rows, with their intervention regimes and frequency weights."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dagscore.io.limits import compute_chunk_size
from dagscore.names import Bools, Floats, Ints


class Block(NamedTuple):
    """Validated rows, with NaN for missing values.

    With interventions, the targets of row i are the columns `targets[regimes[i]]` of `values`.
    With `weights`, row i stands for `weights[i]` equal rows, which is at least 1.
    """

    values: Floats
    regimes: Ints | None = None
    targets: Sequence[frozenset[int]] = ()
    weights: Ints | None = None

    @property
    def row_count(self) -> int:
        """The number of rows that the block stands for."""
        return len(self.values) if self.weights is None else int(self.weights.sum())

    def select_rows(self, rows: slice | Ints | Bools) -> Block:
        regimes = None if self.regimes is None else self.regimes[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Block(self.values[rows], regimes, self.targets, weights)

    def select_first_rows(self, row_count: int | None) -> Block:
        """Return a block that stands for at most `row_count` rows."""
        if self.weights is None or row_count is None:
            return self.select_rows(slice(row_count))
        weights = np.diff(self.weights.cumsum().clip(max=row_count), prepend=0)
        return self._replace(weights=weights).select_rows(weights > 0)

    def select_columns(self, columns: list[int]) -> Block:
        if columns == list(range(self.values.shape[1])):
            return self
        targets = reindex_targets(self.targets, columns)
        return self._replace(values=self.values[:, columns], targets=targets)

    def repeat_rows(self) -> Iterator[Block]:
        """Yield the same rows as unweighted blocks of bounded size."""
        if self.weights is None:
            yield self
            return
        ends, unweighted = self.weights.cumsum(), self._replace(weights=None)
        row_count, size = self.row_count, compute_chunk_size(self.values.shape[1])
        for start in range(0, row_count, size):
            positions = np.arange(start, min(start + size, row_count))
            yield unweighted.select_rows(np.searchsorted(ends, positions, side="right"))

    def group_by_regime(self) -> Iterator[tuple[frozenset[int], Block]]:
        """Yield each distinct set of targets with its rows, in order of first appearance."""
        if self.regimes is None:
            yield from [(frozenset(), self)] if len(self.values) else ()
            return
        code_by_targets = {targets: k for k, targets in enumerate(dict.fromkeys(self.targets))}
        codes = np.array([code_by_targets[key] for key in self.targets], np.int64)[self.regimes]
        uniques = list(code_by_targets)
        for code in pd.unique(codes):
            yield uniques[code], self.select_rows(codes == code)

    def split_by_completeness(self) -> tuple[Block, Block]:
        """Return the complete rows and the rows with NaN."""
        if not (is_missing := np.isnan(self.values)).any():
            return self, self.select_rows(slice(0))
        is_incomplete = np.logical_or.reduce(is_missing, axis=1)
        return self.select_rows(~is_incomplete), self.select_rows(is_incomplete)

    def get_weights(self) -> Ints:
        return np.ones(len(self.values), np.int64) if self.weights is None else self.weights

    def build_target_mask(self) -> Bools:
        """Return the mask of the cells that an intervention set."""
        if self.regimes is None:
            return np.zeros(self.values.shape, np.bool_)
        masks = np.zeros((len(self.targets), self.values.shape[1]), np.bool_)
        for mask, targets in zip(masks, self.targets, strict=True):
            mask[list(targets)] = True
        return masks[self.regimes]


def reindex_targets(targets: Sequence[frozenset[int]], columns: list[int]) -> list[frozenset[int]]:
    """Convert the targets of each regime to indices into `columns`."""
    indices = {j: k for k, j in enumerate(columns)}
    return [frozenset(indices[j] for j in each if j in indices) for each in targets]
