"""JSON and CSV serialization, and atomic file writes."""

import math
import os
import re
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dagscore.errors import InputError

# Leading apostrophes are escaped too, so that stripping one always restores the text.
_FORMULA_PREFIX = re.compile(r"'*[-=+@\t\r]")


def flatten_index(table: pd.DataFrame) -> pd.DataFrame:
    """Move a named index into the first columns, and drop an unnamed one."""
    is_unnamed = all(name is None for name in table.index.names)
    return table.reset_index(drop=is_unnamed, allow_duplicates=True)


def to_json_data(value: Any) -> Any:
    """Convert `value` to JSON types. Infinity becomes "inf" and NaN becomes null."""
    if isinstance(value, pd.DataFrame):
        return to_json_data(flatten_index(value).to_dict("records"))
    if isinstance(value, Mapping):
        return {str(key): to_json_data(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return to_json_data(value.tolist())
    if isinstance(value, list | tuple):
        return [to_json_data(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is pd.NA:
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def format_csv(table: pd.DataFrame, header: bool = True) -> str:
    """Format `table` as CSV, with an apostrophe before text that a spreadsheet would evaluate."""
    table = flatten_index(table).rename(columns=_escape_formula)
    for index, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(index, table.iloc[:, index].map(_escape_formula).array)
    return table.to_csv(index=False, header=header, lineterminator="\n")


def write_atomically(path: str | Path, content: str | bytes | Iterable[str | bytes]) -> Path:
    """Write `content` to `path`. On failure, an existing file is unchanged."""
    path = Path(path)
    temporary_path = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("wb") as file:
                for chunk in [content] if isinstance(content, str | bytes) else content:
                    file.write(chunk.encode() if isinstance(chunk, str) else chunk)
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Could not write {str(path)!r}: {error.strerror}.") from error
    return path


def _escape_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_PREFIX.match(cell) else cell
