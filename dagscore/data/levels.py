"""Inference of the schema from dtypes, labels, the `types` option and the distinct values."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dagscore.data.block import Block
from dagscore.data.labels import LabelEncoder, to_level
from dagscore.data.sample import VariableType
from dagscore.data.schema import Schema, Variable
from dagscore.errors import InputError, format_names
from dagscore.io.cells import is_real_dtype
from dagscore.io.limits import MAX_LEVELS
from dagscore.io.rows import Rows
from dagscore.names import Floats, Name

MAX_ORDINAL_LEVELS = 12
"""Undeclared numbers with more distinct values are continuous. It covers scales of 0 to 10."""
MIN_ROWS_PER_LEVEL = 3
_PROBE_ROW_COUNT = 32


@dataclass(frozen=True)
class ColumnMetadata:
    """What the options and the source state about a column, before any value is read.

    Attributes
    ----------
    type
        The type from `types`, from a Categorical dtype or from a transform.
    order
        The levels in order, from `types` or from a Categorical dtype.
    is_order_declared
        `order` is from `types`, so it must cover the values, and its unused levels are kept.
    value_labels, is_ordered
        An SPSS or Stata column's label of each number, and whether the file marks it as ordered.
    """

    type: VariableType | None = None
    order: tuple[Hashable, ...] = ()
    is_order_declared: bool = False
    value_labels: Mapping[float, str] = field(default_factory=dict)
    is_ordered: bool = False
    is_text: bool = False

    @property
    def is_category(self) -> bool:
        """Whether the column is categorical whatever its values."""
        return self.is_text or self.type not in (None, "continuous")


_NO_METADATA = ColumnMetadata()


def is_categorical_dtype(dtype: Any, row_count: int | None) -> bool:
    """Return whether `dtype` is Categorical. Given the `row_count` of a column of numbers, require
    few categories, since many are measurements that were stored compactly.
    """
    return isinstance(dtype, pd.CategoricalDtype) and (
        row_count is None
        or len(dtype.categories) <= min(MAX_LEVELS, max(MAX_ORDINAL_LEVELS, row_count / 2))
    )


def build_column_metadata(
    rows: Rows, j: int, dtype: Any, declared: VariableType | tuple[str, ...] | None, is_text: bool
) -> ColumnMetadata:
    """Combine column `j`'s entry in `types` with its dtype, or else with the file's labels."""
    if isinstance(declared, tuple):
        return ColumnMetadata("ordinal", declared, is_order_declared=True, is_text=is_text)
    if is_categorical_dtype(dtype, None if is_text else len(rows.head)):
        has_order = is_text or is_real_dtype(dtype.categories.dtype)
        order = tuple(dtype.categories.tolist()) if has_order else ()
        dtype_type: VariableType = "ordinal" if dtype.ordered else "nominal"
        return ColumnMetadata(declared or dtype_type, order, is_text=is_text)
    if not (declared or is_text or j in rows.value_labels):
        return _NO_METADATA
    labels, is_ordered = rows.value_labels.get(j, {}), j in rows.ordered_columns
    return ColumnMetadata(declared, (), False, labels, is_ordered and not is_text, is_text)


class LevelCollector:
    """Collects the distinct parsed values of each column, until it has too many for a category.

    With `prefers_categories`, integer columns of up to `MAX_LEVELS` values are ordinal.
    """

    def __init__(self, metadata: Mapping[Name, ColumnMetadata], prefers_categories: bool) -> None:
        self.row_count = 0
        self.metadata = metadata
        self.encoders = {
            name: LabelEncoder([str(level) for level in each.order if each.is_order_declared])
            for name, each in metadata.items()
            if each.is_text
        }
        self._prefers_categories = prefers_categories
        self._values: dict[Name, set[float]] = {
            name: set() for name, each in metadata.items() if each.type != "continuous"
        }

    def add_block(self, names: Sequence[Name], block: Block) -> None:
        rows = block.values
        self.row_count += block.row_count
        if not self._values:
            return
        # A few rows show that most continuous columns have too many values.
        probe_counts = (np.diff(np.sort(rows[:_PROBE_ROW_COUNT], axis=0), axis=0) > 0).sum(axis=0)
        for j, name in enumerate(names):
            if (values := self._values.get(name)) is None:
                continue
            limit = self._get_max_level_count(name)
            if probe_counts[j] < limit:
                uniques = pd.unique(rows[:, j])
                values.update(uniques[~np.isnan(uniques)][: limit + 1].tolist())
            if probe_counts[j] >= limit or len(values) > limit:
                del self._values[name]

    def discard_values_outside(self, name: Name, low: float, high: float) -> None:
        if name in self._values:
            self._values[name] = {value for value in self._values[name] if low <= value <= high}

    def count_levels(self, name: Name) -> int | None:
        """Count a column's distinct values; None if there are too many to collect."""
        is_full = name in self.encoders and self.encoders[name].is_full
        return None if is_full or name not in self._values else len(self._values[name])

    def build_schema(self, names: Sequence[Name]) -> Schema:
        return Schema(tuple(names), tuple(map(self._build_variable, names)))

    def format_notes(self, names: Sequence[Name]) -> list[str]:
        encoders = self.encoders
        return [
            note for name in names if name in encoders for note in encoders[name].format_notes(name)
        ]

    def _get_max_level_count(self, name: Name) -> int:
        metadata = self.metadata[name]
        is_category = metadata.is_category or metadata.value_labels
        return MAX_LEVELS if is_category or self._prefers_categories else MAX_ORDINAL_LEVELS

    def _build_variable(self, name: Name) -> Variable:
        metadata = self.metadata[name]
        is_category = metadata.is_category
        if self.count_levels(name) is None:
            if is_category:
                raise build_level_limit_error(name)
            return Variable()
        values = sorted(self._values[name])
        labels = [metadata.value_labels.get(value) for value in values]
        if not is_category and (len(values) < 2 or None in labels):
            return self._infer_numeric_variable(values)
        if is_category:
            values, levels = self._order_levels(name, values)
        else:
            levels = list(labels if len(set(labels)) == len(labels) else map(to_level, values))
        if metadata.type == "binary" and len(levels) > 2:
            raise InputError(
                f"`types`: {str(name)!r} is declared binary, but has {len(levels)} levels: "
                f"{format_names(levels, 6)}. Correct the cells, or declare it nominal or ordinal."
            )
        default_type: VariableType = "ordinal" if metadata.is_ordered else "nominal"
        variable_type = "binary" if len(levels) == 2 else metadata.type or default_type
        return Variable(variable_type, tuple(levels), tuple(values), is_numeric=False)

    def _infer_numeric_variable(self, values: list[float]) -> Variable:
        count = len(values)
        is_scale = 2 < count <= min(MAX_ORDINAL_LEVELS, self.row_count / MIN_ROWS_PER_LEVEL)
        is_code = (
            self._prefers_categories
            and all(value.is_integer() for value in values)
            and 0 < count <= max(MAX_ORDINAL_LEVELS, self.row_count / 2)
        )
        if not (count == 2 or is_scale or is_code):
            return Variable()
        levels = tuple(map(to_level, values))
        return Variable("binary" if count == 2 else "ordinal", levels, tuple(values))

    def _order_levels(self, name: Name, values: list[float]) -> tuple[list[float], list[Hashable]]:
        """Sort the parsed values by the stated order, then by label, and return their labels."""
        metadata, encoder = self.metadata[name], self.encoders.get(name)

        def get_label(value: float) -> Hashable:
            return encoder.labels[int(value)] if encoder else to_level(value)

        def get_sort_key(value: float) -> tuple[bool, float, str, str]:
            label = get_label(value)
            if isinstance(label, int | float):
                return False, label, "", ""
            return True, 0, str(label).casefold(), str(label)

        if encoder:
            find_code = encoder.add_label if metadata.is_order_declared else encoder.find_code
            stated = dict.fromkeys(float(find_code(level)) for level in metadata.order)
        else:
            stated = dict.fromkeys(float(str(level)) for level in metadata.order)
        unstated = sorted((value for value in values if value not in stated), key=get_sort_key)
        if metadata.is_order_declared and unstated:
            raise InputError(
                f"`types`: the levels of {str(name)!r} lack "
                f"{format_names(map(get_label, unstated), 6)}. Add them, or list them in `missing`."
            )
        used = [value for value in stated if metadata.is_order_declared or value in values]
        return used + unstated, [get_label(value) for value in used + unstated]


def build_level_limit_error(name: Name) -> InputError:
    return InputError(
        f"The column {str(name)!r} has more than {MAX_LEVELS} levels, which is the limit for a "
        "categorical variable. Merge its levels, or list it in `exclude`."
    )


def sort_by_frequency(values: Floats) -> Floats:
    """Return the distinct values other than NaN, most frequent first, and ascending in ties."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")]
