"""Selection of the columns that are variables, with a reason for each exclusion."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from dagscore.data.levels import is_categorical_dtype
from dagscore.errors import InputError, format_names
from dagscore.io.cells import is_number, is_real_dtype
from dagscore.io.limits import MAX_LEVELS
from dagscore.io.options import ReadOptions
from dagscore.io.rows import MAX_SAMPLED_CELLS, Rows
from dagscore.names import Floats, Name, NameIndex


class Exclusion(StrEnum):
    """Why a column is not a variable. Notes show the values."""

    TEXT = "text"
    BINARY_TEXT = "text with two levels"
    FREE_TEXT = "free text or an id"
    QUANTITY = "numbers with a unit or symbol"
    CONSTANT_TEXT = "constant text"
    TOO_MANY_LEVELS = f"more than {MAX_LEVELS} levels"
    NOMINAL = "declared nominal"
    DATE = "dates"
    EMPTY = "empty"
    INDEX = "a saved row index"
    ROW_NUMBER = "row numbers"
    IDENTIFIER = "an id"
    NUMERIC_DATE = "dates as numbers"
    HIDDEN = "hidden"
    EXCLUDED = "in `exclude`"
    UNSELECTED = "not in `columns`"
    INTERVENTIONS = "the `interventions` column"
    WEIGHTS = "the `weights` column"
    GROUP = "the `group` column"
    TIME = "the `time` column"


_ROLES = {"index": Exclusion.INDEX, "date": Exclusion.NUMERIC_DATE, "hidden": Exclusion.HIDDEN}
# Exclusions of numeric columns, which `columns` overrides.
_OVERRIDABLE = (Exclusion.ROW_NUMBER, Exclusion.IDENTIFIER, *_ROLES.values())
# Exclusions that hold only under a prior without `variable_types`.
_CATEGORICAL = (Exclusion.TEXT, Exclusion.BINARY_TEXT, Exclusion.NOMINAL)
_TRANSFORM_EXEMPT = (Exclusion.UNSELECTED, Exclusion.EXCLUDED, Exclusion.EMPTY)
# Fewer integers could be consecutive, or distinct, by chance.
_MIN_IDENTIFIER_ROWS = 10
_UNNAMED = re.compile(r"|Unnamed: 0(\.[0-9]+)?|__index_level_[0-9]+__|\.\.\.1")
IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*)|.*[a-z]I[Dd]")
_ROW_NAME = re.compile(r"index|rows?|rownames|obs|case|subject|participant|patient|nr|no\.|#", re.I)
_DATE_NAME = re.compile(r"(.*[\W_])?(date|datum|timestamp)", re.I)
_DATE_VALUE = re.compile(r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{1,4}([ T].*)?")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_MALFORMED_NUMBER = re.compile(r"[^A-Za-z0-9]*+[0-9][^A-Za-z]*+")
_QUANTITY = re.compile(r"[-+]?[$€£¥] ?-?[0-9.,]++|[-+]?[0-9.,]++(?:\s?[%$€£¥]|\s[^\s0-9]++)")
_MAX_QUANTITY_LEVELS = 12


@dataclass(frozen=True, eq=False)
class ColumnSelection:
    """The name and use of every column.

    Attributes
    ----------
    candidates
        Indices of the columns in the order of the variables.
    exclusions, typed_exclusions
        The reason for each column that is no variable, by index, under a prior without and with
        `variable_types`.
    text_columns
        Indices of the columns whose cells are labels under a prior with `variable_types`.
    binary_covariates
        Indices of the exogenous text columns, which are coded 0 and 1 under any other prior.
    """

    names: tuple[Name, ...]
    indices: NameIndex
    candidates: list[int]
    exclusions: dict[int, Exclusion]
    typed_exclusions: dict[int, Exclusion]
    text_columns: frozenset[int]
    binary_covariates: frozenset[int]

    def get_exclusions(self, is_typed: bool) -> dict[int, Exclusion]:
        return self.typed_exclusions if is_typed else self.exclusions

    def list_variables(self, is_typed: bool) -> tuple[Name, ...]:
        exclusions = self.get_exclusions(is_typed)
        return tuple(self.names[j] for j in self.candidates if j not in exclusions)

    def describe_exclusions(self, scanned: Mapping[Name, Exclusion] | None = None) -> list[str]:
        """Return a note that lists the excluded columns by reason, if there are any.

        Under a prior with `variable_types`, `scanned` holds the exclusions that the scan added.
        """
        added = {self.indices[name]: reason for name, reason in (scanned or {}).items()}
        by_reason: dict[Exclusion, list[Name]] = {}
        for j, reason in sorted((self.get_exclusions(scanned is not None) | added).items()):
            by_reason.setdefault(reason, []).append(self.names[j])
        parts = [f"{format_names(names)} ({reason})" for reason, names in by_reason.items()]
        return [f"Excluded columns: {'; '.join(parts)}."] if parts else []


def select_columns(rows: Rows, options: ReadOptions) -> ColumnSelection:
    """Apply `options`, then the rules of docs/data.md to the remaining columns."""
    names = tuple(f"V{j + 1}" if name == "" else name for j, name in enumerate(rows.header))
    indices, all_columns = NameIndex(names, rows.source), range(len(names))

    def find_columns(option: str) -> list[int]:
        value = getattr(options, option)
        labels = [value] if isinstance(value, str) else value if isinstance(value, Iterable) else ()
        try:
            return [indices[label] for label in labels]
        except InputError as error:
            raise InputError(f"`{option}`: {error}") from None

    exogenous = find_columns("exogenous")
    selected = dict.fromkeys(find_columns("columns") + exogenous)
    declared = dict(zip(find_columns("types"), options.types.values(), strict=True))
    transformed = find_columns("log") + find_columns("rank_normal")
    reasons = {
        j: Exclusion.UNSELECTED for j in all_columns if options.columns and j not in selected
    }
    reasons |= dict.fromkeys(find_columns("exclude"), Exclusion.EXCLUDED)
    reasons |= dict.fromkeys(find_columns("interventions"), Exclusion.INTERVENTIONS)
    reasons |= dict.fromkeys(find_columns("weights"), Exclusion.WEIGHTS)
    reasons |= dict.fromkeys(find_columns("group"), Exclusion.GROUP)
    reasons |= dict.fromkeys(find_columns("time"), Exclusion.TIME)
    undecided = [j for j in all_columns if j not in reasons]
    inferred, dtypes = dict(_infer_exclusions(rows, undecided)), rows.head.dtypes.tolist()
    typed_reasons, text_columns, binary_covariates = dict(reasons), set(), set()
    for j in undecided:
        reason, is_requested = inferred.get(j), j in selected or j in declared
        if is_requested and reason in (*_OVERRIDABLE, Exclusion.EMPTY):
            reason = None
        if j in declared:
            reason = _apply_declared_type(rows, j, declared[j], reason)
        if reason not in _CATEGORICAL:
            if reason:
                reasons[j] = typed_reasons[j] = reason
            elif j not in declared and is_categorical_dtype(dtypes[j], len(rows.head)):
                text_columns |= set() if is_real_dtype(dtypes[j].categories.dtype) else {j}
            continue
        text_columns.add(j)
        if j in exogenous:
            binary_covariates.add(j)
        else:
            reasons[j] = reason
        if not is_requested and j in rows.roles:
            typed_reasons[j] = _ROLES[rows.roles[j]]
        elif not is_requested and IDENTIFIER_NAME.fullmatch(str(names[j])):
            typed_reasons[j] = Exclusion.IDENTIFIER
    for j in (*selected, *declared):
        if typed_reasons.get(j) in (Exclusion.GROUP, Exclusion.TIME):
            continue
        if j in typed_reasons and (j in selected or j in undecided):
            raise build_exclusion_error(names[j], typed_reasons[j], rows.source)
    for j in transformed:
        if j in reasons and reasons[j] not in _TRANSFORM_EXEMPT:
            raise build_exclusion_error(names[j], reasons[j], rows.source)
        if declared.get(j, "continuous") != "continuous":
            raise InputError(
                f"`types` declares {str(names[j])!r} categorical, so it takes neither `log` nor "
                "`rank_normal`."
            )
    # Trailing delimiters and worksheet margins produce empty, unnamed columns.
    margins = {j for j, r in reasons.items() if r == Exclusion.EMPTY and rows.header[j] == ""}
    return ColumnSelection(
        names,
        indices,
        [j for j in (selected if options.columns else all_columns) if j not in margins],
        {j: reason for j, reason in reasons.items() if j not in margins},
        {j: reason for j, reason in typed_reasons.items() if j not in margins},
        frozenset(text_columns),
        frozenset(binary_covariates),
    )


def _apply_declared_type(
    rows: Rows, j: int, declared: str | tuple[str, ...], reason: Exclusion | None
) -> Exclusion | None:
    """Return the exclusion of a column in `types`, given the one inferred from its cells."""
    if declared == "continuous":
        return None if reason in _CATEGORICAL else reason
    if declared == "nominal":
        return Exclusion.NOMINAL
    cells = rows.head.iloc[:, j]
    if isinstance(declared, tuple):
        is_text = not all(map(_PLAIN_NUMBER.fullmatch, declared))
    else:
        is_text = bool(rows.number_format.parse_column(cells)[1].any())
    if is_text and declared == "ordinal" and not isinstance(cells.dtype, pd.CategoricalDtype):
        raise InputError(
            f"`types`: the ordinal column {str(rows.header[j])!r} holds text, so its order is "
            "unknown. Give its levels as a list, lowest first."
        )
    return (reason if reason in _CATEGORICAL else Exclusion.TEXT) if is_text else None


def build_exclusion_error(name: Name, reason: Exclusion, source: str) -> InputError:
    """Return the error for an excluded column that was requested as a variable."""
    hint = "Use another column."
    if reason in (*_OVERRIDABLE, Exclusion.UNSELECTED):
        hint = "To use it, list it in `columns` with the other variables."
    elif reason == Exclusion.BINARY_TEXT:
        hint = "Choose a prior that takes categories, or list it in `exogenous` as a covariate."
    elif reason in _CATEGORICAL:
        hint = "Choose a prior that takes categories, or use numbers without units or symbols."
    elif reason in (Exclusion.GROUP, Exclusion.TIME):
        hint = f"To use it as one, pass {reason.name.lower()}=False."
    elif reason == Exclusion.WEIGHTS:
        hint = "To use it as one, declare it in `types` and pass no `weights`."
    elif reason == Exclusion.QUANTITY:
        hint = "Remove the unit or symbol from its cells, or declare its categories in `types`."
    elif reason == Exclusion.FREE_TEXT:
        hint = "If its values are categories, declare it in `types`."
    return InputError(f"The column {str(name)!r} of {source} is not a variable: {reason}. {hint}")


def _infer_exclusions(rows: Rows, columns: list[int]) -> list[tuple[int, Exclusion]]:
    dtypes = rows.head.dtypes.tolist()
    numeric = [j for j in columns if is_real_dtype(dtypes[j])]
    frame = rows.head if len(numeric) == len(dtypes) else rows.head.iloc[:, numeric]
    first_rows = frame.iloc[:2].to_numpy(np.float64, na_value=np.nan)
    # Fast path: two rows suffice to accept most numeric columns.
    accepted = {
        j
        for j, cells in zip(numeric, first_rows.T.tolist(), strict=True)
        if len(cells) == 2
        and math.isfinite(cells[0] + cells[1])
        and cells[1] - cells[0] != 1
        and not rows.number_format.missing_codes
        and not _UNNAMED.fullmatch(str(rows.header[j]))
        and not (cells[0].is_integer() and _is_label_name(str(rows.header[j])))
    }
    declared = {j: _ROLES[role] for j, role in rows.roles.items()}
    inferred = ((j, None if j in accepted else _infer_exclusion(rows, j)) for j in columns)
    return [(j, reason or declared[j]) for j, reason in inferred if reason or j in declared]


def _is_label_name(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (IDENTIFIER_NAME, _ROW_NAME, _DATE_NAME))


def _infer_exclusion(rows: Rows, j: int) -> Exclusion | None:
    cells, name = rows.sample_column(j), str(rows.header[j])
    if not len(cells):
        return Exclusion.EMPTY
    if _UNNAMED.fullmatch(name) and (name or not any(rows.header[:j])):
        return Exclusion.INDEX
    if cells.dtype.kind in "mM" or isinstance(cells.dtype, pd.PeriodDtype):
        return Exclusion.DATE
    if not is_real_dtype(cells.dtype):
        sample = cells.iloc[:: 1 + len(cells) // MAX_SAMPLED_CELLS]
        codes, uniques = rows.number_format.factorize_column(sample)
        texts = Counter[str]()
        for text, count in zip(uniques, np.bincount(codes).tolist(), strict=True):
            if text is not None:
                texts[text] += count
        if texts and not _is_mostly_numeric(texts):
            if _DATE_VALUE.fullmatch(next(iter(texts))):
                return Exclusion.DATE
            quantity_count = sum(bool(_QUANTITY.fullmatch(text)) for text in texts)
            is_quantity = quantity_count > max(_MAX_QUANTITY_LEVELS, len(texts) / 2)
            if is_quantity and not isinstance(cells.dtype, pd.CategoricalDtype):
                return Exclusion.QUANTITY
            return Exclusion.BINARY_TEXT if len(texts) == 2 else Exclusion.TEXT
    values, is_invalid = rows.number_format.parse_column(cells)
    if is_invalid.any():
        return Exclusion.IDENTIFIER if IDENTIFIER_NAME.fullmatch(name) else None
    values = values[~np.isnan(values)]
    if not len(values):
        return None if rows.stream else Exclusion.EMPTY
    return _infer_integer_exclusion(name, values)


def _is_mostly_numeric(texts: Counter[str]) -> bool:
    """Return whether to treat the column as a variable, so that its invalid cells are reported."""
    numeric = {text for text in texts if is_number(text) or _MALFORMED_NUMBER.fullmatch(text)}
    # The fraction of unique values covers a column in which most cells say "missing".
    fraction = max(sum(texts[text] for text in numeric) / texts.total(), len(numeric) / len(texts))
    return fraction >= 0.5 and any(map(is_number, numeric))


def _infer_integer_exclusion(name: str, values: Floats) -> Exclusion | None:
    if (values != np.round(values)).any() or np.isinf(values).any():
        return None
    if IDENTIFIER_NAME.fullmatch(name):
        return Exclusion.IDENTIFIER
    if _DATE_NAME.fullmatch(name):
        return Exclusion.NUMERIC_DATE
    if len(values) >= _MIN_IDENTIFIER_ROWS and (np.diff(values) == 1).all():
        return Exclusion.ROW_NUMBER
    is_unique = len(np.unique(values)) == len(values) >= _MIN_IDENTIFIER_ROWS
    return Exclusion.IDENTIFIER if is_unique and _ROW_NAME.fullmatch(name) else None
