"""Dictionary encoding of a text column, in which spellings of one label share a code."""

import unicodedata
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dagscore.errors import format_names
from dagscore.io.cells import NumberFormat, normalize_label, to_text
from dagscore.io.limits import MAX_LEVELS
from dagscore.names import Floats, Name

# Case is significant in other codes of one or two letters, such as the genotypes AA, Aa and aa.
_MAX_CODE_LENGTH = 2
_SHORT_WORDS = ("y", "n", "no", "m", "f", "t")


class LabelEncoder:
    """Assigns codes in order of first appearance, over any number of chunks.

    Attributes
    ----------
    labels
        The label of each code. Of several spellings, it is the first in sorted order.
    is_full
        The column has more than `MAX_LEVELS` labels, so it is no longer encoded.
    """

    def __init__(self, declared: Sequence[str] = ()) -> None:
        self.labels: list[Hashable] = []
        self.is_full = False
        self._declared = frozenset(declared)
        self._is_case_sensitive = len(set(map(_fold_text, declared))) < len(declared)
        self._codes: dict[str, int] = {}
        self._spellings: dict[str, set[str]] = {}

    def encode_column(self, column: pd.Series[Any], number_format: NumberFormat) -> Floats:
        """Return each cell's code, with NaN for a missing value."""
        if not self.is_full:
            indices, cells = number_format.factorize_cells(column)
            codes = []
            for cell in cells:
                is_missing = number_format.is_missing(cell) and to_text(cell) not in self._declared
                codes.append(np.nan if is_missing else self.add_label(cell))
                if self.is_full:
                    break
            else:
                return np.array(codes, np.float64)[indices]
        return np.full(len(column), np.nan)

    def add_label(self, cell: Any) -> int:
        """Return the code of `cell`, which is new if no spelling of it has been added."""
        label = to_level(cell)
        text = _normalize_text(label)
        self._spellings.setdefault(_fold_text(text), set()).add(text)
        code = self._codes.setdefault(self._build_key(text), len(self._codes))
        if code == len(self.labels):
            self.labels.append(label)
            self.is_full = code >= MAX_LEVELS
        elif str(label) < str(self.labels[code]):
            self.labels[code] = label
        return code

    def find_code(self, cell: Any) -> int:
        """Return the code of `cell`, or -1 if no spelling of it has been added."""
        return self._codes.get(self._build_key(_normalize_text(to_level(cell))), -1)

    def format_notes(self, name: Name) -> list[str]:
        """Name the spellings that differ only in case, character width or a final period."""
        notes = []
        for folded, spellings in sorted(self._spellings.items()):
            if len(spellings) > 1 and not self._is_case_sensitive:
                is_merged = sum(_fold_text(key) == folded for key in self._codes) == 1
                outcome = "one level" if is_merged else "different levels"
                notes.append(f"In {str(name)!r}, {format_names(sorted(spellings))} are {outcome}.")
        return notes

    def _build_key(self, text: str) -> str:
        folded = _fold_text(text)
        is_word = len(folded) > _MAX_CODE_LENGTH or folded in _SHORT_WORDS
        return folded if is_word and not self._is_case_sensitive else text


def _normalize_text(label: Hashable) -> str:
    text = unicodedata.normalize("NFC", str(label).replace("\0", ""))
    return " ".join(normalize_label(text).split())


def _fold_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def to_level(cell: Any) -> Hashable:
    """Convert a cell to a label whose type does not depend on the reader or on missing values."""
    value = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value.strip() if isinstance(value, str) else value
