"""The rows that an effect is estimated from, in the user's units."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dagscore.data.block import Block
from dagscore.data.design.buffer import RowBuffer
from dagscore.data.design.design import Design, Keys, arrange_rows
from dagscore.data.design.detection import DesignDetector
from dagscore.data.group_labels import declare_group_labels
from dagscore.data.labels import to_level
from dagscore.data.outliers import OutlierLog
from dagscore.data.sample import VariableType
from dagscore.data.scan import scan_tables
from dagscore.data.table import Table
from dagscore.data.transforms import apply_rank_normal, get_transforms
from dagscore.names import Bools, Floats, Ints, Name

MAX_ROWS = 200_000
MAX_CELLS = 10_000_000
THINNING = 0.8


@dataclass(frozen=True, eq=False)
class Observations:
    """Rows of typed variables.

    Attributes
    ----------
    values
        Numbers, or level codes in a column that has `levels`. NaN is a missing value.
    frequencies
        The number of observations that each row stands for.
    is_target
        For each cell, whether an intervention set it.
    clusters
        Each row's cluster, coded from 0, for cluster-robust errors. None for independent rows.
    controls
        For a series, the trend and the lagged values, for which every regression adjusts.
    """

    names: tuple[Name, ...]
    values: Floats
    types: tuple[VariableType, ...]
    levels: tuple[tuple[Hashable, ...], ...]
    frequencies: Floats
    is_target: Bools
    clusters: Ints | None = None
    notes: tuple[str, ...] = ()
    controls: Floats | None = None

    @property
    def row_count(self) -> int:
        return round(self.frequencies.sum())

    def select_rows(self, mask: Bools) -> Self:
        if mask.all():
            return self
        return replace(
            self,
            values=self.values[mask],
            frequencies=self.frequencies[mask],
            is_target=self.is_target[mask],
            clusters=None if self.clusters is None else self.clusters[mask],
            controls=None if self.controls is None else self.controls[mask],
        )

    def convert_to_categories(self, column: int) -> Self:
        """Make each distinct number in `column` a level."""
        values, levels = self.values.copy(), list(self.levels)
        values[:, column], distinct = _factorize_values(values[:, column])
        levels[column] = tuple(map(to_level, distinct.tolist()))
        return replace(self, values=values, levels=tuple(levels))

    def exclude_targets(self, columns: Collection[int]) -> Self:
        """Drop the rows in which an intervention set any of `columns`."""
        return self.select_rows(~self.is_target[:, list(columns)].any(axis=1))


def read_observations(table: Table, names: Sequence[Name], seed: int) -> Observations:
    """Read the columns `names`. Beyond the limits on rows and cells, keep a random sample.

    Undeclared numbers with more than two distinct values stay numbers.
    """
    scan = scan_tables([table], names, masks_outliers=True)
    if labeled := declare_group_labels([table], scan):
        table, scan = labeled[0], scan_tables(labeled, names, masks_outliers=True)
    design = DesignDetector([table], names, scan).detect_design()
    if design.max_lag:  # The past of any other variable can confound the current values.
        others = [name for name in design.exclude_columns(table).names if name not in names]
        scan = scan_tables([table], [*names, *others], masks_outliers=True) if others else scan
    schema, p = scan.schema, len(scan.schema.names)
    blocks = scan.iter_cached_blocks(table, schema.names) or table.iter_blocks(
        schema.names, {}, scan.collector.encoders
    )
    transforms = get_transforms(table, schema.names, is_typed=True)
    if transforms.rank_normal:  # Ranks take no weights.
        blocks = (part for block in blocks for part in block.repeat_rows())
    if design.is_dependent:
        buffer = RowBuffer(design)
        buffer.add_table(table, table.iter_blocks(schema.names, {}, scan.collector.encoders))
        block, keys = buffer.collect_rows()
        rows = np.hstack([block.values, block.build_target_mask()])
        frequencies = block.get_weights()
    else:
        rows, frequencies = _collect_rows(blocks, p, min(MAX_ROWS, MAX_CELLS // p), seed)
    values, outliers = rows[:, :p], OutlierLog()
    if fences := scan.get_fences(schema.names):
        outliers.add_cells(values, is_outlier := fences.find_outliers(values))
        values[is_outlier] = np.nan
    if transforms.rank_normal:
        values = next(apply_rank_normal([Block(values)], transforms.rank_normal)).values
    codes, levels = values.copy(), list[tuple[Hashable, ...]]()
    schema.encode_rows(codes)
    for j, variable in enumerate(schema.variables):
        levels.append(())
        if variable.levels and not (variable.is_numeric and variable.type == "ordinal"):
            values[:, j], used_codes = _factorize_values(codes[:, j])
            levels[j] = tuple(variable.levels[int(code)] for code in used_codes)
    notes = [
        *table.rows.notes,
        *schema.format_notes(is_typed=True),
        *scan.collector.format_notes(schema.names),
        *outliers.format_notes(schema.names, is_masked=True),
        *transforms.format_notes(schema.names),
    ]
    if (row_count := int(frequencies.sum())) < scan.collector.row_count:
        notes.append(
            f"To bound memory, the regression uses a random sample of {row_count:,} of the "
            f"{scan.collector.row_count:,} rows. The interval reflects that."
        )
    data = Observations(
        schema.names,
        values,
        schema.types,
        tuple(levels),
        frequencies.astype(np.float64),
        rows[:, p:] > 0,
        notes=tuple(notes),
    )
    if not design.is_dependent:
        return data
    return _apply_design(data, design, block._replace(values=values), keys, len(names))


def _apply_design(
    data: Observations, design: Design, block: Block, keys: Keys, column_count: int
) -> Observations:
    """Keep the first `column_count` columns of the rows in use, with clusters and controls."""
    is_nominal = [each == "nominal" for each in data.types]
    arrangement = arrange_rows(design, block, keys, data.names, is_nominal)
    rows, groups, past = arrangement.rows, arrangement.groups, arrangement.past
    if arrangement.is_adjusted and not past:
        rows, groups = arrangement.group_rows
    return Observations(
        data.names[:column_count],
        data.values[rows, :column_count],
        data.types[:column_count],
        data.levels[:column_count],
        data.frequencies[rows],
        data.is_target[rows, :column_count],
        groups if arrangement.is_adjusted and groups.any() else None,
        (*data.notes, *arrangement.notes),
        past.build_controls(column_count) if past else None,
    )


def _collect_rows(
    blocks: Iterable[Block], column_count: int, max_rows: int, seed: int
) -> tuple[Floats, Ints]:
    """Return rows of values followed by target indicators, and the frequency of each row."""
    rng, probability = np.random.default_rng(seed), 1.0
    parts = [(np.zeros((0, 2 * column_count)), np.zeros(0, np.int64))]

    def thin_rows(rows: Floats, counts: Ints, probability: float) -> tuple[Floats, Ints]:
        counts = rng.binomial(counts, probability)
        return rows[counts > 0], counts[counts > 0]

    for block in blocks:
        rows = np.hstack([block.values, block.build_target_mask()])
        parts.append(thin_rows(rows, block.get_weights(), probability))
        while sum(len(counts) for _, counts in parts) > max_rows:
            parts, probability = (
                [thin_rows(*part, THINNING) for part in parts],
                probability * THINNING,
            )
    return np.concatenate([rows for rows, _ in parts]), np.concatenate([c for _, c in parts])


def _factorize_values(values: Floats) -> tuple[Floats, Floats]:
    """Return each value's index among the sorted distinct values, and those. NaN stays NaN."""
    distinct = np.unique(values[~np.isnan(values)])
    return np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values)), distinct
