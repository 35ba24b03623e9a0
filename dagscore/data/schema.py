"""The type and levels of each variable, and the conversion of parsed values to level codes."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dagscore.data.sample import VariableType
from dagscore.errors import InputError, format_names
from dagscore.names import Floats, Ints, Name

VARIABLE_TYPES: tuple[VariableType, ...] = ("continuous", "binary", "ordinal", "nominal")


class Variable(NamedTuple):
    """One entry of a `Schema`.

    Attributes
    ----------
    values
        The parsed value of each level: its number, or for text its index in a `LabelEncoder`.
    """

    type: VariableType = "continuous"
    levels: tuple[Hashable, ...] = ()
    values: tuple[float, ...] = ()
    is_numeric: bool = True


@dataclass(frozen=True)
class Schema:
    """The variables in use. `types`, `levels` and `is_numeric` are as in `Sample`."""

    names: tuple[Name, ...]
    variables: tuple[Variable, ...]

    @property
    def types(self) -> tuple[VariableType, ...]:
        return tuple(variable.type for variable in self.variables)

    @property
    def levels(self) -> tuple[tuple[Hashable, ...], ...]:
        return tuple(variable.levels for variable in self.variables)

    @property
    def is_numeric(self) -> tuple[bool, ...]:
        return tuple(variable.is_numeric for variable in self.variables)

    def to_dict(self) -> dict[Name, VariableType]:
        return dict(zip(self.names, self.types, strict=True))

    def encode_rows(self, rows: Floats) -> Ints:
        """Replace parsed values by level codes in place, and count each column's unknown values.

        An unknown number gets the code of the next higher level, or else the highest. An unknown
        label becomes NaN.
        """
        unknown_counts = np.zeros(len(self.names), np.int64)
        for j, variable in enumerate(self.variables):
            if not variable.levels:
                continue
            column, values = rows[:, j].copy(), np.array(variable.values)
            order = np.argsort(values)
            codes = order.take(np.searchsorted(values[order], column), mode="clip")
            is_missing, is_different = np.isnan(column), values[codes] != column
            unknown_counts[j] = np.count_nonzero(is_different) - np.count_nonzero(is_missing)
            rows[:, j] = np.where(
                is_missing if variable.is_numeric else is_different, np.nan, codes
            )
        return unknown_counts

    def check_types(self, accepted: Collection[VariableType], prior_name: str) -> None:
        """Raise `InputError` if a variable has a type outside `accepted`."""
        for variable_type in VARIABLE_TYPES:
            if variable_type not in accepted and (names := self._list_names(variable_type)):
                listed = ", ".join(each for each in VARIABLE_TYPES if each in accepted)
                raise InputError(
                    f"The prior {prior_name!r} takes only these variable types: {listed}. It "
                    f"cannot score {format_names(names)} ({variable_type}). Declare another type "
                    "in `types`, list the columns in `exclude`, or choose another prior."
                )

    def format_notes(self, is_typed: bool) -> list[str]:
        """List the variables by type, unless all are continuous."""
        if not any(self.levels):
            return []
        parts = [
            f"{format_names(names)} ({variable_type})"
            for variable_type in VARIABLE_TYPES
            if (names := self._list_names(variable_type))
        ]
        suffix = "" if is_typed else " This prior scores all of them as numbers."
        return [f"Variable types: {'; '.join(parts)}.{suffix}"]

    def _list_names(self, variable_type: VariableType) -> list[Name]:
        return [name for name, each in self.to_dict().items() if each == variable_type]
