"""Parsing of cells as numbers, text or missing values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from dagscore.errors import InputError
from dagscore.io.options import ReadOptions
from dagscore.names import Bools, Floats, Ints

type Line = list[str]

# "None" and "-" are omitted because they are also used for zero, or for no treatment.
MISSING = ("", "?", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null")
# Thousands separators that are never a decimal mark.
_GROUP_SEPARATORS = " \u00a0\u202f\u2009'’"


def _compile_number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    integer = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_GROUP_SEPARATORS}][0-9]{{3}})+)"
    mantissa = f"(?:{integer}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return re.compile(f"[-+−]?(?:{mantissa}(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))")


_DECIMAL_POINT = _compile_number_pattern(".", ",")
_DECIMAL_COMMA = _compile_number_pattern(",", ".")


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number with either decimal mark."""
    return bool(_DECIMAL_POINT.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell))


def is_real_dtype(dtype: Any) -> bool:
    """Return whether `dtype` is an integer or floating-point type."""
    return dtype.kind in "iuf"


def to_text(cell: Any) -> str:
    """Return a DataFrame cell as stripped text, empty if it is missing."""
    if isinstance(cell, str):
        return cell.strip()
    return "" if pd.isna(cell) is True else str(cell).strip()


def normalize_label(text: str) -> str:
    """Return one spelling for codes such as 1, 01 and 1.0, whose type depends on the reader."""
    return re.sub(r"^(-?)(?:0(?=[0-9]))*+([0-9]++)(?:\.0*)?$", r"\1\2", text.strip())


def describe_ambiguous_number(cell: str) -> str:
    """Return the error message for a number whose mark could be decimal or thousands."""
    mark = "," if "," in cell else "."
    return (
        f"the {mark!r} in {cell!r} could be a decimal mark or a thousands separator. Set `decimal` "
        f"or `thousands` to {mark!r}, or correct the cell."
    )


@dataclass(frozen=True)
class NumberFormat:
    """A table's decimal mark, thousands separator and missing-value markers."""

    decimal: str = "."
    thousands: str = ""
    missing: tuple[str, ...] = MISSING

    @classmethod
    def from_cells(
        cls, cells: Iterable[str], options: ReadOptions, ambiguous_source: str | None = None
    ) -> Self:
        """Infer what `options` leaves open from the cells that parse with only one decimal mark.

        `ambiguous_source` names a file whose delimiter suggests that 1.234 may mean 1234.
        """
        marked = [cell for cell in cells if "," in cell or "." in cell]
        points = {cell for cell in marked if _DECIMAL_POINT.fullmatch(cell)}
        commas = {cell for cell in marked if _DECIMAL_COMMA.fullmatch(cell)}
        unambiguous = {".": points - commas, ",": commas - points}
        explicit = options.decimal or {".": ",", ",": "."}.get(options.thousands or "")
        decimal = explicit or max(unambiguous, key=lambda mark: len(unambiguous[mark]))
        if ambiguous_source and points and not (explicit or unambiguous[decimal]):
            raise InputError(f"In {ambiguous_source}, {describe_ambiguous_number(min(points))}")
        other = "," if decimal == "." else "."
        is_grouped = options.thousands == other or any(other in c for c in unambiguous[decimal])
        return cls(decimal, other if is_grouped else "", (*MISSING, *options.missing))

    @cached_property
    def missing_codes(self) -> list[float]:
        """The missing-value markers that are numbers, such as -99."""
        values = map(self.parse_number, self.missing[len(MISSING) :])
        return [value for value in values if value is not None]

    def parse_number(self, cell: str) -> float | None:
        """Return the value of `cell`, or None if it is not a number."""
        return float(cell.translate(self._translation)) if self._pattern.fullmatch(cell) else None

    def parse_column(self, column: pd.Series[Any]) -> tuple[Floats, Bools]:
        """Return the values, with NaN where missing, and a mask of the non-numeric cells."""
        if is_real_dtype(column.dtype):
            values = column.to_numpy(np.float64, na_value=np.nan)
            is_invalid = np.zeros(len(values), np.bool_)
        else:
            codes, uniques = self.factorize_column(column)
            parsed = [np.nan if cell is None else self.parse_number(cell) for cell in uniques]
            values = np.array(parsed, np.float64)[codes]
            is_invalid = np.array([value is None for value in parsed])[codes]
        return np.where(np.isin(values, self.missing_codes), np.nan, values), is_invalid

    def factorize_column(self, column: pd.Series[Any]) -> tuple[Ints, list[str | None]]:
        """Return each row's code and the unique values as text, with None for missing."""
        codes, uniques = self.factorize_cells(column)
        cells = map(self._format_cell, uniques)
        return codes, [None if cell in self.missing else cell for cell in cells]

    def factorize_cells(self, column: pd.Series[Any]) -> tuple[Ints, list[Any]]:
        """Return each row's code and the unique cells, which are text if their types are mixed."""
        # Lists are unhashable, and True would equal 1.
        if column.dtype == object and infer_dtype(column) not in ("string", "boolean"):
            column = column.map(self._format_cell)
        codes, uniques = column.array.factorize()
        cells = np.asarray(uniques, object).tolist()
        if (is_missing := codes < 0).any():
            return np.where(is_missing, len(cells), codes), [*cells, None]
        return codes, cells

    def is_missing(self, cell: Any) -> bool:
        """Return whether `cell` is empty or a missing-value marker."""
        text = self._format_cell(cell)
        return text in self.missing or (
            bool(self.missing_codes) and self.parse_number(text) in self.missing_codes
        )

    def _format_cell(self, cell: Any) -> str:
        text = to_text(cell)
        # The decimal mark applies to text only: a typed number always prints with a point.
        return text.replace(".", self.decimal) if isinstance(cell, Number) else text

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return _compile_number_pattern(self.decimal, self.thousands)

    @cached_property
    def _translation(self) -> dict[int, Any]:
        return str.maketrans(f"−{self.decimal}", "-.", self.thousands + _GROUP_SEPARATORS)
