"""Removal of unusable rows, with the counts of missing values that results report."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dagscore.data.block import Block
from dagscore.data.checks import DegenerateDataError
from dagscore.data.selection import SelectionTest
from dagscore.errors import format_names
from dagscore.names import Ints, Name

MIN_COMPLETE_ROWS = 3
MAX_LISTED_COLUMNS = 5


class RowFilter:
    """Drops rows with no observed value, and incomplete rows unless `keeps_incomplete_rows`."""

    def __init__(self, keeps_incomplete_rows: bool) -> None:
        self.selection = SelectionTest()
        self._keeps_incomplete_rows = keeps_incomplete_rows
        self._empty_row_count = self._incomplete_row_count = 0
        self._missing_counts: Counter[int] = Counter()

    def filter_block(self, block: Block, max_rows: int | None) -> Block:
        """Return the first `max_rows` usable rows. Rows after the last of them are not counted."""
        is_missing = np.isnan(block.values)
        if not is_missing.any():
            block = block.select_first_rows(max_rows)
            self.selection = self.selection.add_rows(block, block.select_rows(slice(0)))
            return block
        counts_by_row: Ints = is_missing.sum(axis=1)
        is_empty, is_complete = counts_by_row == is_missing.shape[1], counts_by_row == 0
        is_used = ~is_empty if self._keeps_incomplete_rows else is_complete
        weights = block.get_weights()
        if max_rows is not None and (used_counts := (weights * is_used).cumsum())[-1] >= max_rows:
            last = int(np.searchsorted(used_counts, max_rows))
            row_count = int(weights[: last + 1].sum() - (used_counts[last] - max_rows))
            return self.filter_block(block.select_first_rows(row_count if max_rows else 0), None)
        is_incomplete = ~is_complete & ~is_empty
        self.selection = self.selection.add_rows(
            block.select_rows(is_complete), block.select_rows(is_incomplete)
        )
        self._empty_row_count += int(weights @ is_empty)
        self._incomplete_row_count += int(weights @ is_incomplete)
        counts_by_column = weights[is_incomplete] @ is_missing[is_incomplete]
        self._missing_counts.update(dict(enumerate(counts_by_column.tolist())))
        return block.select_rows(is_used)

    def check_row_count(self, names: Sequence[Name], row_count: int) -> None:
        """Raise `DegenerateDataError` if too few rows passed the filter."""
        is_listwise = self._incomplete_row_count and not self._keeps_incomplete_rows
        if is_listwise and row_count < MIN_COMPLETE_ROWS:
            raise DegenerateDataError(
                f"This prior needs complete rows, and there are {row_count}. Pass the columns with "
                f"missing values to `exclude` ({self._format_counts(names)}), or use a Gaussian "
                "prior."
            )
        if not row_count:
            raise DegenerateDataError("The data have no rows with values of these variables.")

    def format_notes(self, names: Sequence[Name], row_count: int) -> list[str]:
        """Describe the dropped rows and the treatment of missing values."""
        notes, incomplete_count = [], self._incomplete_row_count
        if self._empty_row_count:
            notes.append(
                f"Rows left out, with no value of any variable: {self._empty_row_count:,}."
            )
        if incomplete_count and self._keeps_incomplete_rows:
            notes.append(
                f"All {row_count:,} rows were used, {incomplete_count:,} of them with values "
                f"assumed to be missing at random: {self._format_counts(names)}."
            )
        elif incomplete_count:
            notes.append(
                f"This prior uses only complete rows: {row_count:,} of "
                f"{row_count + incomplete_count:,}. Missing values: {self._format_counts(names)}."
            )
        return notes

    def assess_selection_bias(self, names: Sequence[Name]) -> tuple[float, list[str]]:
        """Bound the bias in log evidence from listwise deletion, with a note unless it is 0."""
        if self._keeps_incomplete_rows or not (columns := self.selection.find_predictive_columns()):
            return 0.0, []
        return self.selection.max_bias, [
            "The complete rows are not a random sample: they differ from the others in "
            f"{format_names(names[k] for k in columns)}. That alone could favor a wrong graph by "
            f"{self.selection.max_bias:,.0f} in log evidence, so a conclusion needs that much more."
        ]

    def _format_counts(self, names: Sequence[Name]) -> str:
        """List the columns with the most missing values."""
        ranked = sorted((-n, str(names[k])) for k, n in self._missing_counts.items() if n)
        listed = ", ".join(f"{-count:,} in {name!r}" for count, name in ranked[:MAX_LISTED_COLUMNS])
        omitted_count = len(ranked) - MAX_LISTED_COLUMNS
        return listed + (f" and fewer in {omitted_count} more columns" if omitted_count > 0 else "")
