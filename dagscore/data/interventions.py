"""The intervention targets of each row."""

import re

import numpy as np
import pandas as pd

from dagscore.data.columns import ColumnSelection
from dagscore.errors import InputError, format_names, suggest_name
from dagscore.io.cells import normalize_label
from dagscore.io.options import ReadOptions
from dagscore.io.rows import Rows
from dagscore.names import Ints

_OBSERVATIONAL = ("none", "-", "obs", "observed", "observational", "control", "baseline")


class InterventionParser:
    """Maps the cells of the `interventions` column to columns, through `targets` if given."""

    def __init__(self, rows: Rows, columns: ColumnSelection, options: ReadOptions) -> None:
        self._rows, self._indices, self._name = rows, columns.indices, options.interventions
        self._column = columns.indices[options.interventions]
        self._column_names = set(map(str, columns.names))
        try:
            self._targets = {
                normalize_label(condition): frozenset(columns.indices[name] for name in names)
                for condition, names in options.targets.items()
            }
        except InputError as error:
            raise InputError(f"`targets`: {error}") from None
        self.notes = self._check_conditions() if self._targets else []

    def parse_regimes(self, chunk: pd.DataFrame) -> tuple[Ints, list[frozenset[int]]]:
        """Return each row's regime, and the indices of each regime's target columns."""
        regimes, cells = self._rows.number_format.factorize_column(chunk.iloc[:, self._column])
        targets = []
        for regime, cell in enumerate(cells):
            try:
                targets.append(frozenset() if cell is None else self._parse_targets(cell))
            except InputError as error:
                message = f"{error} If the column holds conditions, pass `targets`."
                row = int(np.argmax(regimes == regime))
                raise self._rows.build_error(chunk, row, self._name, message) from None
        return regimes, targets

    def _parse_targets(self, cell: str) -> frozenset[int]:
        label = normalize_label(cell)
        if self._targets:
            return self._targets.get(label, frozenset())
        for name in (cell, label):
            if name in self._column_names:
                return frozenset([self._indices[name]])
        if cell.casefold() in _OBSERVATIONAL:
            return frozenset()
        names = (name.strip() for name in re.split("[;,|+]", cell))
        return frozenset(self._indices[name] for name in names if name)

    def _check_conditions(self) -> list[str]:
        """Reject misspelled conditions, whose rows would otherwise count as observational."""
        conditions: set[str] = set()
        for chunk in self._rows.iter_chunks():
            _, cells = self._rows.number_format.factorize_column(chunk.iloc[:, self._column])
            conditions.update(normalize_label(cell) for cell in cells if cell is not None)
        for key in sorted(self._targets.keys() - conditions):
            raise InputError(
                f"`targets`: no row of {self._rows.source} has {key!r} in the column "
                f"{self._name!r}. {suggest_name(key, sorted(conditions))}"
            )
        keys = {_normalize_condition(key): key for key in self._targets}
        unlisted = sorted(conditions - self._targets.keys())
        for condition in unlisted:
            if similar := keys.get(_normalize_condition(condition)):
                raise InputError(
                    f"The column {self._name!r} contains {condition!r} beside {similar!r}, and "
                    f"`targets` has only {similar!r}. Correct the cells, or list both."
                )
        note = f"Conditions that `targets` does not list set nothing: {format_names(unlisted)}."
        return [note] if unlisted else []


def _normalize_condition(condition: str) -> str:
    return re.sub(r"[\s_]", "", condition.casefold())
