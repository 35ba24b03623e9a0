"""What a file reader returns: `Rows` if the format stores column names, otherwise a `CellGrid`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Protocol, Self

import numpy as np
import pandas as pd

from dagscore.errors import InputError
from dagscore.io.cells import Line, NumberFormat, is_real_dtype, to_text
from dagscore.io.limits import check_column_count, compute_chunk_size
from dagscore.io.options import ReadOptions
from dagscore.names import Name

type ColumnRole = Literal["index", "date", "hidden"]

MAX_SAMPLED_CELLS = 1_000


@dataclass(frozen=True, eq=False)
class Rows:
    """An unvalidated table with a known header. Columns are addressed by index.

    Attributes
    ----------
    source
        The file name, for messages.
    head
        The rows from which column types are inferred: all of them, unless the file is streamed.
    stream
        Returns a streamed file's chunks, from its start. It must be picklable.
    location_template
        A row's location in messages: `{row}` is its index label, and `{line}` adds `line_offset`.
    notes
        What the reader skipped. Notes on a streamed file's footer appear once it has been read.
    roles
        The columns that the file's metadata marks as something other than a variable, by index.
    value_labels, ordered_columns
        The labels that the file gives to a column's numbers, and the columns marked as ordered.
    """

    source: str
    header: tuple[Name, ...]
    head: pd.DataFrame
    number_format: NumberFormat
    stream: Callable[[], Iterator[pd.DataFrame]] | None = None
    location_template: str = "row {row}"
    line_offset: int = 0
    notes: list[str] = field(default_factory=list)
    roles: Mapping[int, ColumnRole] = field(default_factory=dict)
    value_labels: Mapping[int, Mapping[float, str]] = field(default_factory=dict)
    ordered_columns: frozenset[int] = frozenset()

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, source: str, options: ReadOptions, **fields: Any
    ) -> Self:
        """Wrap a DataFrame whose column labels are the header."""
        check_column_count(frame.shape[1], source)
        header = rename_columns(frame.columns.tolist(), source, options)
        return cls(source, header, frame, infer_number_format(frame, options), **fields)

    def iter_chunks(self) -> Iterator[pd.DataFrame]:
        """Yield all rows, in order."""
        if self.stream:
            return self.stream()
        size = compute_chunk_size(len(self.header))
        if len(self.head) <= size:
            return iter([self.head])
        return (self.head.iloc[start : start + size] for start in range(0, len(self.head), size))

    def sample_column(self, column: int) -> pd.Series[Any]:
        """Return a column's non-missing cells from the first chunk that has any."""
        for frame in chain([self.head], self.stream() if self.stream else ()):
            cells = frame.iloc[:, column]
            cells = cells.dropna() if cells.array.isna().any() else cells
            if len(cells):
                break
        return cells

    def to_lines(self, include_index: bool) -> list[Line]:
        """Return the header and `head` as the lines of a text file."""
        lines = [list(map(to_text, line)) for line in (self.header, *self.head.to_numpy(object))]
        if not include_index:
            return lines
        labels = ["", *map(to_text, self.head.index)]
        return [[label, *line] for label, line in zip(labels, lines, strict=True)]

    def build_error(self, chunk: pd.DataFrame, row: int, name: Name, message: str) -> InputError:
        """Return the error for the cell at position `row` of column `name` in `chunk`."""
        label = chunk.index[row]
        line = label + self.line_offset if self.line_offset else label
        location = self.location_template.format(row=label, line=line)
        return InputError(f"In {self.source}, {location}, column {str(name)!r}: {message}")


class CellGrid(Protocol):
    """Lines of cells, which may hold rows of data or a correlation table."""

    source: str
    number_format: NumberFormat
    head_lines: list[Line]
    """The lines from which the layout is inferred."""

    def read_lines(self, max_count: int) -> list[Line]:
        """Return the first lines, as stripped cells."""

    def read_rows(self) -> Rows:
        """Locate the header and the footer, and return the rows between them."""


def infer_number_format(frame: pd.DataFrame, options: ReadOptions) -> NumberFormat:
    """Infer the format of the numbers that `frame` stores as text."""
    texts: set[str] = set()
    for j, dtype in enumerate(frame.dtypes.tolist()):
        if not is_real_dtype(dtype):
            cells = frame.iloc[:, j].array[:MAX_SAMPLED_CELLS]
            uniques = np.asarray(cells if dtype == np.object_ else cells.unique(), object)
            texts.update(cell for cell in uniques.tolist() if isinstance(cell, str))
    return NumberFormat.from_cells(map(str.strip, texts), options)


def collect_value_labels(metadata: Any) -> dict[str, Any]:
    """Return the arguments `value_labels` and `ordered_columns` from pyreadstat's metadata."""
    names, labels = metadata.column_names, metadata.variable_value_labels
    measures = [metadata.variable_measure.get(name) for name in names]
    return {
        "value_labels": {j: labels[name] for j, name in enumerate(names) if name in labels},
        "ordered_columns": frozenset(
            j for j, measure in enumerate(measures) if measure in ("ordinal", "scale")
        ),
    }


def rename_columns(header: Sequence[Name], source: str, options: ReadOptions) -> tuple[Name, ...]:
    """Return `options.names` if given, otherwise `header`."""
    if options.names and len(options.names) != len(header):
        raise InputError(
            f"`names` has {len(options.names)} names, but there are {len(header)} columns in "
            f"{source}. Name every column, and drop unused ones with `exclude`."
        )
    return tuple(options.names or header)


def set_row_numbers(frame: pd.DataFrame, start: int = 1) -> pd.DataFrame:
    """Return `frame` indexed by the row numbers that messages show."""
    return frame.set_axis(range(start, start + len(frame)))


@contextmanager
def wrap_read_errors(path: Path) -> Iterator[None]:
    """Convert the many exception types that libraries raise on a corrupt file to `InputError`."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise InputError(f"Cannot read {path}: {error}") from error
