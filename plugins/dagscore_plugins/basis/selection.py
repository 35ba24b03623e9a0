"""Selects the combinations of each variable's candidate columns that the data support.

A variable always keeps its primary columns: its monotone score, or its leading contrasts. Every
further column costs each of its edges evidence, so it is kept only if it correlates with another
variable.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dagscore.plugin import Floats, Ints
from dagscore_plugins.basis.blocks import Block, compute_block_shapes, embed_variables
from dagscore_plugins.basis.tails import (
    ColumnShapes,
    compute_critical_value,
    compute_tail_statistics,
)
from dagscore_plugins.basis.tuning import TUNING

MAX_CHUNK_VALUES = 1 << 22
AKAIKE_PENALTY = 2.0


class _Targets(NamedTuple):
    """Columns to test against: their sums of products with all candidates, variables and shapes."""

    products: Floats
    owners: Ints
    shapes: ColumnShapes


class _Effects(NamedTuple):
    """The z-scores of one variable's further candidates (rows) with its significant targets."""

    z: Floats
    owners: Ints


class ColumnSelector:
    """Holds the sums of products of all candidates, over the rows that observe each pair."""

    def __init__(self, rows: Floats, blocks: Sequence[Block], primary_counts: list[int]) -> None:
        self._rows, self._blocks, self._primary_counts = rows, blocks, primary_counts
        self._offsets = offsets = np.cumsum([0, *(block.size for block in blocks)])
        p, column_count = len(blocks), offsets[-1]
        owners = np.repeat(np.arange(p), np.diff(offsets))
        indices = np.arange(column_count) - offsets[owners]
        self._is_primary = indices < np.array(primary_counts)[owners]
        products, self._counts = np.zeros((column_count, column_count)), np.zeros((p, p))
        chunk_size = max(MAX_CHUNK_VALUES // column_count, 1)
        for start in range(0, len(rows), chunk_size):
            embedded = embed_variables(blocks, rows[start : start + chunk_size])
            is_missing = np.isnan(embedded)
            embedded[is_missing] = 0.0
            is_observed = 1.0 - is_missing[:, offsets[:-1]]
            products += embedded.T @ embedded
            self._counts += is_observed.T @ is_observed
        np.maximum(self._counts, 1, out=self._counts)
        self._candidates = _Targets(products, owners, compute_block_shapes(rows, blocks))
        dof = np.arange(1, np.diff(offsets).max())[:, None]
        probability = TUNING.false_selection_rate / (p * sum(primary_counts))
        self._critical_values = compute_critical_value(dof, probability)

    def compute_primary_correlation(self) -> tuple[Floats, int]:
        """Return the primary columns' pairwise correlations, and the median count of pairs."""
        owners = self._candidates.owners[self._is_primary]
        products = self._candidates.products[np.ix_(self._is_primary, self._is_primary)]
        return products / self._counts[np.ix_(owners, owners)], int(np.median(self._counts))

    def select_blocks(self) -> list[Block]:
        """Return each variable's primary columns, followed by its selected combinations."""
        variables = range(len(self._blocks))
        effects = [self._find_effects(v, self._candidates) for v in variables]
        weights = [self._reduce_effects(v, effects[v].z) for v in variables]
        if selected := self._build_targets(weights):
            # A variable separates two others only if it spans their selected columns' means too.
            for v in variables:
                further = self._find_effects(v, selected)
                if len(further.owners) and len({*effects[v].owners, *further.owners}) > 1:
                    weights[v] = self._reduce_effects(v, np.hstack([effects[v].z, further.z]))
        return [
            block.combine_columns(np.hstack([np.eye(block.size, count), extra]))
            for block, count, extra in zip(self._blocks, self._primary_counts, weights, strict=True)
        ]

    def _build_targets(self, weights: list[Floats]) -> _Targets | None:
        products, owners, shapes = [], [], []
        for v, extra in enumerate(weights):
            if extra.size:
                start, stop = self._offsets[v : v + 2]
                products.append(self._candidates.products[:, start:stop] @ extra)
                owners += [v] * extra.shape[1]
                shapes.append(self._compute_shapes(v, extra))
        if not owners:
            return None
        return _Targets(np.hstack(products), np.array(owners), ColumnShapes(*np.hstack(shapes)))

    def _compute_shapes(self, v: int, weights: Floats) -> ColumnShapes:
        return self._blocks[v].combine_columns(weights).compute_shapes(self._rows[:, v])

    def _find_effects(self, v: int, targets: _Targets) -> _Effects:
        """Apply Neyman's smooth test to each target, at the order with the largest margin."""
        start, stop = self._offsets[v : v + 2]
        counts, first = self._counts[v, targets.owners], self._primary_counts[v]
        if stop - start == first:
            return _Effects(np.empty((0, 0)), np.arange(0))
        z = targets.products[start:stop] * ((targets.owners != v) / np.sqrt(counts))
        critical = self._critical_values[: len(z) - first]
        margins = np.cumsum(z[first:] ** 2, axis=0) - critical
        min_margins = self._compute_min_margins(z, first) if targets is self._candidates else 0.0
        indices = np.flatnonzero(margins.max(axis=0) > min_margins)
        if len(indices):
            last = margins[:, indices].argmax(axis=0)
            row_indices = np.arange(len(z))[:, None]
            tested = z[:, indices] * ((row_indices >= first) & (row_indices <= first + last))
            norms, counts = np.linalg.norm(tested, axis=0), counts[indices]
            # The best combination may be a spike at a few rows, so its own tails decide.
            statistics = compute_tail_statistics(
                norms / np.sqrt(counts),
                counts,
                self._compute_shapes(v, tested / norms),
                targets.shapes.select_columns(indices),
            )
            indices = indices[statistics > critical[last, 0]]
        return _Effects(z[first:, indices], targets.owners[indices])

    def _compute_min_margins(self, z: Floats, primary_count: int) -> Floats:
        """Compute the margin by which the test against each candidate must be significant.

        The curves of two linearly dependent variables correlate too. So another variable's curve
        counts only if it shows more than all the pair's correlations that involve a primary column.
        """
        squares = z**2
        totals = squares[:primary_count].sum(axis=0)
        totals += squares[primary_count:].sum(axis=0) * self._is_primary
        pair_totals = np.add.reduceat(totals, self._offsets[:-1])[self._candidates.owners]
        return np.where(self._is_primary, 0.0, pair_totals)

    def _reduce_effects(self, v: int, z: Floats) -> Floats:
        """Return the leading singular vectors of `z`, as weights on all of v's candidates."""
        primary_count = self._primary_counts[v]
        if not z.size:
            return np.empty((self._blocks[v].size, 0))
        # Only whole level means let a nominal variable separate its effects. Curves are smooth.
        min_square = AKAIKE_PENALTY
        if primary_count == 1:
            last = np.cumsum(z**2 - AKAIKE_PENALTY, axis=0).argmax(axis=0)
            z = z * (np.arange(len(z))[:, None] <= last)
            min_square = np.sqrt(z.shape).sum() ** 2 + TUNING.min_excess_statistic
        directions, singular_values, _ = np.linalg.svd(z, full_matrices=False)
        count = np.clip((singular_values**2 > min_square).sum(), 1, TUNING.max_selected_columns)
        return np.vstack([np.zeros((primary_count, count)), directions[:, :count]])
