"""All rows of the batches of a dependent table, with their keys."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from dagscore.data.block import Block
from dagscore.data.checks import DegenerateDataError
from dagscore.data.design.design import Design, Keys
from dagscore.data.table import Table
from dagscore.io.limits import MAX_STORED_CELLS, check_limit
from dagscore.names import Ints


class RowBuffer:
    """Holds rows, because a later batch can extend any group."""

    def __init__(self, design: Design) -> None:
        self.row_count = 0
        self._design = design
        self._blocks: list[Block] = []
        self._cells: list[list[pd.Series[Any]]] = []

    def add_table(self, table: Table, blocks: Iterable[Block], max_rows: int | None = None) -> None:
        """Add the first `max_rows` rows of `blocks`, which are the parsed chunks of `table`."""
        self._number_format, design = table.rows.number_format, self._design
        limit = None if max_rows is None else self.row_count + max_rows
        for chunk, block in zip(table.rows.iter_chunks(), blocks, strict=True):
            rows: Ints = np.arange(len(chunk))
            if block.weights is not None:
                rows = np.flatnonzero(table.parse_weights(chunk))
            block = block.select_first_rows(None if limit is None else limit - self.row_count)
            self.row_count += block.row_count
            hint = f"Use fewer rows or columns, or pass {design.format_off_options()}."
            cell_count = self.row_count * block.values.shape[1] * (design.max_lag + 3)
            check_limit(cell_count, MAX_STORED_CELLS, "Numbers to hold in memory", hint)
            copies = np.repeat(np.arange(len(block.values)), block.get_weights())
            self._blocks.append(block._replace(weights=None).select_rows(copies))
            self._cells.append([c.iloc[rows[copies]] for c in design.list_key_cells(table, chunk)])
            if self.row_count == limit:
                break

    def collect_rows(self) -> tuple[Block, Keys]:
        """Return all rows as one unweighted block, and their keys."""
        if not self.row_count:
            raise DegenerateDataError("The data have no rows.")
        blocks = self._blocks
        block = Block(np.concatenate([each.values for each in blocks]))
        if any(each.regimes is not None for each in blocks):
            targets, regimes = [frozenset[int]()], []
            for each in blocks:
                zeros = np.zeros(len(each.values), np.int64)
                regimes.append(zeros if each.regimes is None else each.regimes + len(targets))
                targets += each.targets
            block = block._replace(regimes=np.concatenate(regimes), targets=targets)
        return block, self._design.parse_keys(self._cells, self._number_format)
