"""The design of a table: what its options declare, and what tests on its first rows add."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import filterfalse
from typing import Any

import numpy as np
import pandas as pd

from dagscore.data.block import Block
from dagscore.data.columns import IDENTIFIER_NAME, Exclusion
from dagscore.data.design.design import Design, Keys
from dagscore.data.design.keys import (
    Layout,
    build_layout,
    concatenate_cells,
    parse_groups,
    parse_times,
)
from dagscore.data.design.repeats import find_distinct_rows, has_repeated_rows
from dagscore.data.design.residuals import build_past, center_groups, find_group_level
from dagscore.data.design.statistics import (
    compute_rank_scores,
    has_serial_dependence,
    is_quantity,
    is_series_in_file_order,
    measure_clustering,
    standardize_columns,
)
from dagscore.data.design.tuning import TUNING
from dagscore.data.scan import Scan
from dagscore.data.table import Table
from dagscore.errors import InputError
from dagscore.io.cells import is_real_dtype
from dagscore.io.limits import MAX_LEVELS
from dagscore.names import Floats, Ints, Name

_SUFFIX = r"([\W_]?(id|no|nr|num|number|code|name))?"
_PERSON_NAME = re.compile(
    rf"(subject|subj|participant|patient|person|respondent|student|individual){_SUFFIX}", re.I
)
_UNIT_NAME = re.compile(
    r"(site|school|class(room)?|firm|company|country|state|county|district|city|village|clinic|"
    r"hospital|cent(er|re)|cluster|group|family|household|team|store|plot|block|batch|litter|"
    rf"animal|unit|station|teacher|lab){_SUFFIX}",
    re.I,
)
_TIME_NAME = re.compile(
    r"t|time|time[\W_]?(step|point)|step|year|yr|quarter|month|week|day|period|wave", re.I
)
_DATES = (Exclusion.DATE, Exclusion.NUMERIC_DATE)
_LABELS = (Exclusion.IDENTIFIER, Exclusion.ROW_NUMBER, Exclusion.INDEX, *_DATES)
MAX_EQUAL_FRACTION = 0.3
MAX_INSPECTED_COLUMNS = 2_000


class DesignDetector:
    """Tests the first rows of the variables in use. Other columns serve only as keys."""

    def __init__(
        self,
        tables: Sequence[Table],
        requested: Sequence[Name] | None,
        scan: Scan | None,
        max_rows: int | None = None,
    ) -> None:
        self._max_rows = max_rows or TUNING.max_cells
        self._tables, self._scan, self._table = tables, scan, (table := tables[0])
        options = self._options = table.options
        self.has_weights, self.has_ranks = options.weights is not None, bool(options.rank_normal)
        self._header = [str(name) for name in table.columns.names]
        if scan:
            self._names = scan.schema.names
        else:
            self._names = table.resolve_names(table.names if requested is None else requested)
        stated = [*(requested or ()), *options.columns, *options.types, *options.exogenous]
        roles = [options.weights, options.interventions, options.group, options.time]
        self._reserved = {str(name) for name in (*stated, *filter(None, roles))}
        self._is_numeric = [is_real_dtype(dtype) for dtype in table.rows.head.dtypes.tolist()]

    def detect_design(self) -> Design:
        """Return the declared design, completed by detection where the options leave it open."""
        options = self._options
        is_series = bool(options.time or options.max_lag)
        design = Design(options.group or None, options.time or None, max_lag=int(is_series))
        if (options.group is False and options.time is False) or not self._names:
            return design
        is_tested = options.weights is None and len(self._block.values) >= TUNING.min_rows
        if is_tested and options.group is None:
            design = self._detect_group(design)
            if not design.group and not is_series and self._has_repeated_rows(design):
                design = replace(design, is_repeated=True)
        if is_series or (is_tested and options.time is None and options.interventions is None):
            design = self._detect_series(design)
        if is_tested and options.group is None and not design.is_adjusted:
            design = self._detect_date_group(design)
        if design.max_lag:
            design = replace(design, max_lag=options.max_lag or self._select_lag_order(design))
        return design

    def read_rows(self, design: Design) -> tuple[Block, Keys]:
        """Return the rows that the tests use, without the key columns, and their keys."""
        block = self._block.select_columns(self._list_variables(design))
        cells = [design.list_key_cells(table, table.rows.head) for table in self._tables]
        keys = design.parse_keys(cells, self._table.rows.number_format)
        n = len(block.values)
        groups = np.unique(keys.groups[:n], return_inverse=True)[1]
        return block, Keys(groups, None if keys.times is None else keys.times[:n])

    @cached_property
    def _block(self) -> Block:
        scan, names, parts = self._scan, self._names, list[Floats]()
        remaining = min(max(TUNING.max_cells // len(names), 2_000), self._max_rows)
        for table in self._tables:
            blocks = scan.iter_cached_blocks(table, names) if scan else None
            encoders = scan.collector.encoders if scan else None
            # Only a table's head holds its key cells, so no more rows than those are tested.
            count = min(remaining, len(table.rows.head))
            for block in blocks or table.iter_blocks(names, {}, encoders):
                parts.append(block.values[:count])
                count, remaining = count - len(parts[-1]), remaining - len(parts[-1])
                if not count:
                    break
            if not remaining or table.rows.stream:
                break
        return Block(
            parts[0] if len(parts) == 1 else np.vstack([np.empty((0, len(names))), *parts])
        )

    @cached_property
    def _scores(self) -> Floats:
        return compute_rank_scores(self._block.values)

    def _list_variables(self, design: Design) -> list[int]:
        keys = {design.group, design.time, *design.identifiers}
        return [k for k, name in enumerate(self._names) if str(name) not in keys]

    def _get_cells(self, name: str) -> pd.Series[Any]:
        n, tables = len(self._block.values), self._tables
        heads = [
            t.rows.head.iloc[:n, t.columns.indices[name]] for t in tables if _has_column(t, name)
        ]
        return concatenate_cells(heads).iloc[:n]

    def _parse_groups(self, name: str | None) -> Ints:
        if name is None:
            return np.zeros(len(self._block.values), np.int64)
        return parse_groups(self._get_cells(name), self._table.rows.number_format)

    def _iter_free_columns(
        self, excluded: Collection[str | None] = ()
    ) -> Iterator[tuple[int, str]]:
        for j, name in enumerate(self._header):
            is_shared = all(_has_column(table, name) for table in self._tables[1:])
            if name not in self._reserved and name not in excluded and is_shared:
                yield j, name

    def _iter_group_candidates(self) -> Iterator[tuple[str, Ints, bool]]:
        """Yield each column that may label groups, its codes, and whether it is an identifier."""
        exclusions, head = self._table.columns.typed_exclusions, self._table.rows.head
        first_row = head.iloc[0].tolist()
        for j, name in self._iter_free_columns():
            is_identifier = bool(IDENTIFIER_NAME.fullmatch(name) or _PERSON_NAME.fullmatch(name))
            is_fraction = isinstance(first_row[j], float) and not first_row[j].is_integer()
            if is_fraction or exclusions.get(j) in _DATES or _TIME_NAME.fullmatch(name):
                continue
            is_named = bool(is_identifier or _UNIT_NAME.fullmatch(name))
            sizes = np.bincount(head.iloc[:, j].array[: 10**5].factorize()[0] + 1)[1:]
            if is_identifier:
                min_count = 2 if exclusions.get(j) else TUNING.min_named_groups
            elif is_named:
                min_count = TUNING.min_named_groups
            elif not self._is_numeric[j] and len(sizes) > MAX_LEVELS:
                min_count = MAX_LEVELS
            elif len(sizes) and np.bincount(sizes)[2:].max(initial=0) >= 0.75 * len(sizes):
                min_count = TUNING.min_unnamed_groups  # Equal sizes indicate a designed grouping.
            else:
                continue
            if len(sizes) >= min_count or len(self._tables) > 1:
                groups = self._parse_groups(name)
                if min_count <= groups.max() + 1 <= 0.9 * len(groups):
                    yield name, groups, is_identifier

    def _detect_group(self, design: Design) -> Design:
        candidates = list(self._iter_group_candidates())
        used = set(map(str, self._names))
        identifiers = tuple(name for name, _, is_label in candidates if is_label and name in used)
        design, found = replace(design, identifiers=identifiers), []
        for name, groups, is_label in candidates:
            if not (columns := self._list_variables(replace(design, group=name))):
                continue
            scores = self._scores[:, columns]
            clustering = measure_clustering(scores, groups)
            if clustering.inflation < TUNING.min_inflation:
                continue
            if not is_label and self._is_numeric[self._header.index(name)]:
                codes = self._get_cells(name).to_numpy(np.float64, na_value=np.nan)
                if is_quantity(codes, scores, groups, clustering):
                    continue
            found.append((float(clustering.correlations.sum()), name, groups))
        if not found:
            return design
        # Of nested groupings, the finest that matters explains the most, and absorbs the others.
        _, name, groups = max(found, key=lambda entry: entry[0])
        design = replace(design, group=name, is_detected=True)
        others = {other: codes for _, other, codes in found if other != name}
        columns = self._list_variables(replace(design, identifiers=(*identifiers, *others)))
        residuals = center_groups(self._scores[:, columns], groups)
        for other, codes in others.items():
            if find_group_level(codes[:, None].astype(np.float64), groups)[0]:
                design = replace(design, identifiers=(*design.identifiers, other))
            elif (other not in used or other in identifiers) and measure_clustering(
                residuals, codes
            ).pair_inflation >= TUNING.min_inflation:
                raise InputError(
                    f"The rows of {self._table.source} are clustered both by {name!r} and by "
                    f"{other!r}. Name one of them in `group`, or pass group=False."
                )
        return design

    def _detect_date_group(self, design: Design) -> Design:
        """Take a date that many rows share as their group."""
        for name in self._list_dates():
            columns = self._list_variables(design)
            clustering = measure_clustering(self._scores[:, columns], self._parse_groups(name))
            if clustering.group_size >= 2 and clustering.pair_inflation >= TUNING.min_inflation:
                return replace(design, group=name, is_detected=True)
        return design

    def _has_repeated_rows(self, design: Design) -> bool:
        return has_repeated_rows(self._block.select_columns(self._list_variables(design)).values)

    def _list_dates(self) -> list[str]:
        exclusions = self._table.columns.typed_exclusions
        is_unselected = {Exclusion.UNSELECTED, Exclusion.EXCLUDED}
        return [
            name
            for j, name in self._iter_free_columns()
            if exclusions.get(j) in _DATES
            or (
                not self._is_numeric[j]
                and (_TIME_NAME.fullmatch(name) or exclusions.get(j) in is_unselected)
                and re.match(r"\d{1,4}[-/.Q]\d", str(self._table.rows.head.iat[0, j]))
            )
        ]

    def _detect_series(self, design: Design) -> Design:
        is_declared, dates = bool(design.max_lag), self._list_dates()
        candidates = [replace(design, max_lag=1)] if design.time else []
        if not design.time:
            steps = [name for _, name in self._iter_free_columns() if _TIME_NAME.fullmatch(name)]
            names = dict.fromkeys([*dates, *steps])
            candidates = [replace(design, time=name, max_lag=1) for name in names]
            if isinstance(self._table.rows.head.index, pd.DatetimeIndex | pd.PeriodIndex):
                candidates.insert(0, replace(design, uses_index=True, max_lag=1))
        for candidate in candidates:
            if (panel := self._find_layout(candidate)) is None:
                continue
            found, layout = panel
            is_date = found.uses_index or found.time in dates
            if design.time or (is_declared and (is_date or layout.regular_fraction >= 0.8)):
                return found
            columns, length = self._list_variables(found), len(layout.order)
            is_long = length >= TUNING.min_panel_length * len(np.unique(layout.groups))
            if columns and is_long and (is_date or layout.regular_fraction >= 0.8):
                scores = self._scores[np.ix_(layout.order, columns)]
                if has_serial_dependence(scores, layout, needs_pair=not is_date):
                    return replace(found, is_detected=True)
        if not (is_declared or self._is_series_in_file_order(design)):
            return design
        if design.group is None and self._options.group is None:
            label = self._find_series_label()
            design = replace(design, group=label, is_detected=design.is_detected or bool(label))
        return replace(design, max_lag=1, is_detected=design.is_detected or not is_declared)

    def _find_series_label(self) -> str | None:
        """Find the label of concatenated series, which changes where a time column resets."""
        names = [name for _, name in self._iter_free_columns()]
        for time in filter(_TIME_NAME.fullmatch, names):
            times = parse_times(self._get_cells(time), self._table.rows.number_format)
            if times is None or not (is_reset := np.diff(times) < 0).any():
                continue
            for name in filterfalse(_TIME_NAME.fullmatch, names):
                groups = self._parse_groups(name)
                is_boundary = np.diff(groups) != 0
                if groups.max() == is_reset.sum() and np.array_equal(is_boundary, is_reset):
                    return name
        return None

    def _find_layout(self, design: Design) -> tuple[Design, Layout] | None:
        """Sort by time. If times repeat, find the column that identifies each series."""
        rows, n = self._table.rows, len(self._block.values)
        indices = [pd.Series(table.rows.head.index) for table in self._tables]
        cells = self._get_cells(design.time) if design.time else concatenate_cells(indices)[:n]
        if not n or (times := parse_times(cells, rows.number_format)) is None:
            return None
        kept = find_distinct_rows(self._block) if design.is_repeated else np.arange(n)
        layout = build_layout(self._parse_groups(design.group)[kept], times[kept])
        if not layout.has_ties:
            return design, layout._replace(order=kept[layout.order])
        if design.group is None and self._options.group is None:
            for j, name in self._iter_free_columns([design.time]):
                patterns = (IDENTIFIER_NAME, _PERSON_NAME, _UNIT_NAME)
                if self._is_numeric[j] and not any(each.fullmatch(name) for each in patterns):
                    continue
                groups = self._parse_groups(name)
                layout = build_layout(groups, times)
                if not layout.has_ties and TUNING.min_panel_length * (groups.max() + 1) <= n:
                    return replace(design, group=name, is_detected=True), layout
        return None

    def _is_series_in_file_order(self, design: Design) -> bool:
        block = self._block.select_columns(self._list_variables(design))
        if block.values.shape[1] < 2:
            return False
        if not design.is_dependent and not has_serial_dependence(standardize_columns(block.values)):
            return False  # The common case, which needs no ranks.
        rows = find_distinct_rows(block) if design.is_repeated else np.arange(len(block.values))
        layout = build_layout(self._parse_groups(design.group)[rows], None)
        rows = rows[layout.order]
        values = block.values[rows]
        if len(rows) < max(TUNING.min_rows, TUNING.min_panel_length * (layout.groups[-1] + 1)):
            return False
        if (np.nan_to_num(np.diff(values, axis=0)) == 0).all(axis=1).mean() > MAX_EQUAL_FRACTION:
            return False  # Runs of equal rows are expanded counts.
        min_inflation = max(TUNING.min_inflation, TUNING.min_unlabeled_rows / len(rows))
        scores = compute_rank_scores(values)
        if not has_serial_dependence(scores, layout, min_inflation=min_inflation):
            return False
        exclusions, columns = self._table.columns.typed_exclusions, []
        for j, name in enumerate(self._header[:MAX_INSPECTED_COLUMNS]):
            is_label = exclusions.get(j) in _LABELS or IDENTIFIER_NAME.fullmatch(name)
            if not is_label and len(cells := self._get_cells(name)) == len(block.values):
                if self._is_numeric[j]:
                    columns.append(cells.to_numpy(np.float64, na_value=np.nan)[rows])
                elif (codes := self._parse_groups(name)).max() < 0.9 * len(codes):
                    columns.append(codes[rows].astype(np.float64))
        # Row numbers that the options hide from the exclusions are no sort key.
        columns = [column for column in columns if not (np.diff(column) == 1).all()]
        return is_series_in_file_order(values, columns, layout.groups)

    def _select_lag_order(self, design: Design) -> int:
        block, keys = self.read_rows(design)
        rows = find_distinct_rows(block) if design.is_repeated else np.arange(len(block.values))
        layout = build_layout(keys.groups[rows], None if keys.times is None else keys.times[rows])
        if (layout.depths > 0).sum() < TUNING.min_rows or not block.values.size:
            return 1
        values = block.values[rows[layout.order]]
        return build_past(layout, values, [False] * values.shape[1], None).max_lag


def declare_design(table: Table, names: Sequence[Name] | None) -> Table:
    """Detect groups and series in the whole of `table`, and declare them for its batches."""
    requested = None if names is None else set(map(str, names))
    if requested is not None and not requested <= set(map(str, table.usable_names)):
        return table  # The analysis reports the unknown name.
    numeric = None if requested is None else [n for n in table.names if str(n) in requested]
    design = DesignDetector([table], numeric, None).detect_design()
    if not design.is_detected or {design.group, design.time} & (requested or set()):
        return table
    declared = {"group": design.group, "time": design.time, "max_lag": design.max_lag}
    options = table.options.model_copy(update={k: v for k, v in declared.items() if v})
    return replace(design.exclude_columns(table), options=options)


def _has_column(table: Table, name: str) -> bool:
    return name in map(str, table.columns.names)
