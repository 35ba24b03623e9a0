"""The design of a table, and the rows that remain once its dependence is removed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dagscore.data.block import Block
from dagscore.data.checks import DegenerateDataError
from dagscore.data.columns import Exclusion
from dagscore.data.design.keys import build_layout, concatenate_cells, parse_groups, parse_times
from dagscore.data.design.repeats import find_distinct_rows
from dagscore.data.design.residuals import (
    Past,
    build_past,
    center_groups,
    compute_group_means,
    fill_missing,
    find_group_level,
)
from dagscore.data.table import Table
from dagscore.errors import InputError, format_count, format_names
from dagscore.io.cells import NumberFormat
from dagscore.names import Bools, Floats, Ints, Name

MIN_FREE_ROWS = 3


class Keys(NamedTuple):
    """Each row's group, which is 0 without a group column, and its time."""

    groups: Ints
    times: Floats | None


@dataclass(frozen=True)
class Design:
    """How the rows depend on one another. The default is independent rows.

    Attributes
    ----------
    group, time
        The key columns, as text. A series without `time` is in the order of the file.
    uses_index
        The times are the DataFrame's index.
    max_lag
        The lag order of a series; 0 for no series.
    is_repeated
        Identical rows are copies of one observation.
    identifiers
        Further columns that label rows, and so are no variables.
    is_detected
        Some of this was found by tests, and not declared.
    """

    group: str | None = None
    time: str | None = None
    uses_index: bool = False
    max_lag: int = 0
    is_repeated: bool = False
    identifiers: tuple[str, ...] = ()
    is_detected: bool = False

    @property
    def is_adjusted(self) -> bool:
        """Whether families are scored on residuals."""
        return self.group is not None or self.max_lag > 0

    @property
    def is_dependent(self) -> bool:
        return self.is_adjusted or self.is_repeated

    def format_off_options(self) -> str:
        """Return the options under which the rows count as independent."""
        flags = {"group": self.group is not None or self.is_repeated, "time": self.max_lag}
        return ", ".join(f"{key}=False" for key, flag in flags.items() if flag)

    def excludes_any(self, names: Sequence[Name]) -> bool:
        return not {self.group, self.time, *self.identifiers}.isdisjoint(map(str, names))

    def exclude_columns(self, table: Table) -> Table:
        """Return `table` without the key columns among its variables; itself if it has none."""
        columns = table.columns
        keys: dict[str | None, Exclusion] = dict.fromkeys(self.identifiers, Exclusion.IDENTIFIER)
        keys |= {self.group: Exclusion.GROUP, self.time: Exclusion.TIME}
        added = {j: keys[str(name)] for j, name in enumerate(columns.names) if str(name) in keys}
        if added.items() <= columns.typed_exclusions.items():
            return table
        exclusions, typed = columns.exclusions | added, columns.typed_exclusions | added
        return replace(
            table, columns=replace(columns, exclusions=exclusions, typed_exclusions=typed)
        )

    def list_key_cells(self, table: Table, chunk: pd.DataFrame) -> list[pd.Series[Any]]:
        """Return the group cells and the time cells of `chunk`; zeros for an unused key."""
        zeros = pd.Series(np.zeros(len(chunk)))
        group, time = (
            zeros if name is None else chunk.iloc[:, table.columns.indices[name]]
            for name in (self.group, self.time)
        )
        return [group, pd.Series(chunk.index) if self.uses_index else time]

    def parse_keys(
        self, parts: Sequence[Sequence[pd.Series[Any]]], number_format: NumberFormat
    ) -> Keys:
        """Parse the results of `list_key_cells` on consecutive chunks."""
        group_cells, time_cells = map(concatenate_cells, zip(*parts, strict=True))
        groups = np.zeros(len(group_cells), np.int64)
        if self.group is not None:
            groups = parse_groups(group_cells, number_format)
        if self.time is None and not self.uses_index:
            return Keys(groups, None)
        if (times := parse_times(time_cells, number_format)) is None:
            raise InputError(
                f"The `time` column {self.time or 'index'!r} must hold a date or a number in every "
                "row. Correct or remove the other rows, or pass time=False."
            )
        return Keys(groups, times)


@dataclass(frozen=True, eq=False)
class Arrangement:
    """The rows of one table that a design uses, and the regressions on their groups or lags.

    Attributes
    ----------
    rows
        The indices of those rows. The other arrays follow this order.
    groups, strata
        Each row's group, and the set of rows that shares its mean: its group within its regime.
    is_group_level
        For each variable, whether it is constant within groups.
    group_rows
        The indices of the rows whose group means are used, and their groups.
    """

    design: Design
    rows: Ints
    groups: Ints
    strata: Ints
    is_group_level: Bools
    group_rows: tuple[Ints, Ints]
    past: Past | None
    notes: tuple[str, ...]

    @property
    def is_adjusted(self) -> bool:
        """False if `rows` are independent as they are: distinct rows, or one of each group."""
        return self.design.is_adjusted and not self.is_group_level.all()

    @property
    def free_row_count(self) -> int:
        """The number of independent rows that the residuals are equivalent to."""
        regressor_count = self.past.regressor_count if self.past else 0
        return len(self.rows) - int(self.strata.max(initial=0)) - regressor_count

    def compute_residuals(self, values: Floats, owners: Ints) -> Floats:
        """Remove the dependence from columns of the variables `owners`, given for `rows`."""

        def remove_fit(filled: Floats) -> Floats:
            if self.past:
                return self.past.remove_past(filled, owners)
            return center_groups(filled, self.strata)

        residuals = remove_fit(fill_missing(values, self.strata, remove_fit))
        if (is_missing := np.isnan(values)).any():
            # The only value of a column in its group has no deviation from the group mean.
            shares = compute_group_means(1.0 - is_missing, self.strata)
            is_single = shares * np.bincount(self.strata)[:, None] < 1.5
            residuals[is_missing | is_single[self.strata]] = np.nan
        return residuals

    def adjust_columns(self, values: Floats, is_adjusted: Bools) -> Floats:
        """Select `rows`, with residuals plus the mean in the row-level columns `is_adjusted`."""
        values = values[self.rows]
        if (columns := np.flatnonzero(is_adjusted & ~self.is_group_level)).size:
            means = compute_group_means(values[:, columns], np.zeros_like(self.rows))
            values[:, columns] = self.compute_residuals(values[:, columns], columns) + means
        return values


def arrange_rows(
    design: Design, block: Block, keys: Keys, names: Sequence[Name], is_nominal: Sequence[bool]
) -> Arrangement:
    """Apply `design` to all the unweighted rows of a table."""
    values, notes = block.values, []
    if not len(values):
        raise DegenerateDataError("The data have no rows with values of these variables.")
    rows, is_group_level = np.arange(len(values)), np.zeros(len(names), np.bool_)
    if design.is_repeated:
        rows = find_distinct_rows(block)
        notes.append(
            f"Identical rows count as one observation, which leaves {len(rows):,} of "
            f"{len(values):,} rows (group=False keeps all)."
        )
    groups = np.unique(keys.groups[rows], return_inverse=True)[1]
    group_rows, group_count, past = (rows, groups), int(groups.max()) + 1, None
    if design.group is not None:
        is_group_level = find_group_level(values[rows], groups)
    strata, gap_count = groups, 0
    if is_group_level.all():
        # Keep the most complete row of each group.
        order = np.argsort(np.isnan(values[rows]).sum(axis=1), kind="stable")
        rows = rows[order[np.unique(groups[order], return_index=True)[1]]]
        groups = strata = np.arange(group_count)
    elif design.max_lag:
        layout = build_layout(groups, None if keys.times is None else keys.times[rows])
        if layout.has_ties:
            raise InputError(
                f"The `time` column {design.time or 'index'!r} has the same value in several rows "
                "of one series. Name the column of the subjects in `group`, or pass time=False."
            )
        _check_free_rows(design, int((layout.depths >= design.max_lag).sum()) - design.max_lag)
        rows, gap_count = rows[layout.order], layout.gap_count
        past = build_past(layout, values[rows], is_nominal, design.max_lag)
        if is_group_level.any():
            past = past.select_columns(~is_group_level[past.owners])
        rows, groups, strata = rows[past.rows], past.groups, past.groups
    elif design.group is not None:
        if block.regimes is not None:
            patterns = np.unique(block.build_target_mask()[rows], axis=0, return_inverse=True)[1]
            strata = np.unique(groups + group_count * patterns, return_inverse=True)[1]
        is_shared = np.bincount(strata)[strata] > 1
        rows, groups = rows[is_shared], groups[is_shared]
        strata = np.unique(strata[is_shared], return_inverse=True)[1]
    if design.is_adjusted:
        group_level = [name for name, flag in zip(names, is_group_level, strict=True) if flag]
        notes.append(_describe_design(design, group_count, group_level, past, gap_count))
    arrangement = Arrangement(
        design, rows, groups, strata, is_group_level, group_rows, past, tuple(notes)
    )
    if arrangement.is_adjusted:
        _check_free_rows(design, arrangement.free_row_count)
    if is_group_level.any() and group_count < MIN_FREE_ROWS:
        raise DegenerateDataError(
            f"Variables that are constant within the groups of {design.group!r} need at least "
            f"{MIN_FREE_ROWS} groups; got {group_count}. Exclude them, or pass group=False."
        )
    return arrangement


def _check_free_rows(design: Design, count: int) -> None:
    if count < MIN_FREE_ROWS:
        raise DegenerateDataError(
            f"At least {MIN_FREE_ROWS} rows must remain beyond the group means and the lags; got "
            f"{max(count, 0)}. Check `group` and `max_lag`, or pass {design.format_off_options()}."
        )


def _describe_design(
    design: Design, group_count: int, group_level: list[Name], past: Past | None, gap_count: int
) -> str:
    groups = f"{group_count:,} groups of {design.group!r}"
    if past:
        order = "the index" if design.uses_index else "the order given"
        text = "The rows are a series" if design.group is None else f"The {groups} are series"
        text += f" in {order if design.time is None else repr(design.time)}"
        text += f" with {format_count(gap_count, 'gap')}" if gap_count else ""
        text += ", so each edge is weighed given a trend and the last "
        text += "step" if past.max_lag == 1 else f"{past.max_lag} steps"
        text += " of every variable" if past.is_complete else " of its own two variables"
    else:
        text = f"The rows fall into {groups}, so edges are weighed within groups"
    if group_level:
        text += f", and on the group means at {format_names(group_level)} (constant within groups)"
    hint = f" (detected; {design.format_off_options()} turns this off)"
    return f"{text}{hint * design.is_detected}."
