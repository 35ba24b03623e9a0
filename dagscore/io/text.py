"""CSV and other delimited text files."""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from dagscore.errors import InputError
from dagscore.io.cells import MISSING, Line, NumberFormat, is_number, is_real_dtype
from dagscore.io.encoding import detect_encoding
from dagscore.io.footer import MAX_FOOTER_LINES, strip_footer
from dagscore.io.layout import HEAD_LINE_COUNT, Layout, check_widths, infer_layout
from dagscore.io.limits import MAX_LINE_CHARACTERS, check_limit, compute_chunk_size
from dagscore.io.options import ReadOptions
from dagscore.io.rows import Rows

_WHITESPACE = " "
_BUFFER_SIZE = 1 << 18
_DELIMITER_SAMPLE_SIZE = 20_000
_OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class TextFile:
    """A delimited text file, as a `CellGrid`."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.source, self._options = str(path), options
        self._open_file = partial(_OPENERS.get(path.suffix.lower(), open), path.resolve())
        self._encoding = options.encoding or self._infer_encoding()
        self._delimiter = options.separator or self._infer_delimiter()
        self._has_valid_widths = False
        self.head_lines = self.read_lines(HEAD_LINE_COUNT + (options.skip or 0))
        cells = chain.from_iterable(self.head_lines[options.skip :])
        ambiguous_source = self.source if not options.n and self._can_group_with_points() else None
        self.number_format = NumberFormat.from_cells(cells, options, ambiguous_source)

    def read_lines(self, max_count: int) -> list[Line]:
        with self._open_text() as file:
            lines = islice(self._split_lines(file), max_count)
            return [[cell.strip() for cell in line] for line in lines]

    def read_rows(self) -> Rows:
        """Read the first chunk. A longer file is streamed."""
        layout = infer_layout(self.head_lines, self.number_format, self._options, self.source)
        notes = list(layout.notes)
        stream = partial(self._iter_chunks, layout, notes)
        with closing(stream()) as chunks:
            head = next(chunks)
            is_streamed = next(chunks, None) is not None
        return Rows(
            self.source,
            layout.header,
            head,
            self.number_format,
            stream if is_streamed else None,
            "row {row} (line {line})",
            layout.data_start,
            notes,
        )

    def _iter_chunks(self, layout: Layout, notes: list[str]) -> Generator[pd.DataFrame]:
        chunks = self._parse_chunks(layout)
        pending = next(chunks, pd.DataFrame(columns=range(len(layout.header))))
        sums = pd.Series(0.0, pending.columns)
        for chunk in chunks:
            if len(chunk) <= MAX_FOOTER_LINES:  # The footer must lie within the last chunk.
                pending = pd.concat([pending, chunk])
                continue
            yield pending
            sums += pending.sum(numeric_only=True)
            pending = chunk
        pending, footer_notes = strip_footer(
            pending, layout.data_start, self.number_format, np.array(sums, np.float64)
        )
        notes += [note for note in footer_notes if note not in notes]
        yield pending

    def _parse_chunks(self, layout: Layout) -> Iterator[pd.DataFrame]:
        width = len(layout.header)
        with self._open_text(layout.data_start) as file:
            stream: Any = file
            delimiter = r"\s+" if self._delimiter == _WHITESPACE else self._delimiter
            if not delimiter.isascii():
                stream, delimiter = _CommaDelimitedStream(self._split_lines(file)), ","
            try:
                for chunk in pd.read_csv(
                    stream,
                    sep=delimiter,
                    header=None,
                    names=range(width),
                    index_col=False,
                    # No `thousands`: pandas drops that mark at any position, reading 1,5 as 15.
                    decimal=self.number_format.decimal,
                    na_values=MISSING,
                    keep_default_na=False,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=False,
                    chunksize=compute_chunk_size(width),
                ):
                    chunk.index += 1
                    if chunk.iloc[:, -1].isna().any():  # pandas pads a short row with NaN.
                        self._check_widths(layout)
                        chunk = chunk.dropna(how="all")
                    self._check_repeated_header(chunk, layout)
                    if len(chunk):
                        yield chunk
            except pd.errors.ParserError as error:
                self._check_widths(layout)
                raise InputError(
                    f"{self.source} has rows of unequal length or an unclosed quotation mark, "
                    f"counting from line {layout.data_start + 1}: {str(error).strip()}"
                ) from None

    def _check_repeated_header(self, chunk: pd.DataFrame, layout: Layout) -> None:
        """Refuse the header of a concatenated file, whose names would become levels."""
        if len(layout.header) > 1 and not any(map(is_real_dtype, chunk.dtypes.iloc[1:])):
            rows = chunk[chunk.iloc[:, -1] == layout.header[-1]]
            for row in rows.index[rows.fillna("").eq(list(layout.header)).all(axis=1)]:
                raise InputError(
                    f"Line {row + layout.data_start} of {self.source} repeats the header. "
                    "Remove it."
                )

    def _check_widths(self, layout: Layout) -> None:
        if not (self._has_valid_widths or self._has_expected_delimiter_count(layout)):
            with self._open_text() as file:
                lines = islice(enumerate(self._split_lines(file)), layout.data_start, None)
                check_widths(lines, len(layout.header), self.source, 0, layout.has_numbers)
        self._has_valid_widths = True

    def _has_expected_delimiter_count(self, layout: Layout) -> bool:
        """Rule out short rows in unquoted text, much faster than by splitting each line."""
        if self._delimiter == _WHITESPACE:
            return False
        with self._open_text(layout.data_start) as file:
            while text := file.read(_BUFFER_SIZE) + file.readline():
                expected = (len(layout.header) - 1) * (text.count("\n") + (text[-1] != "\n"))
                if '"' in text or text.count(self._delimiter) != expected:
                    return False
        return True

    def _split_lines(self, file: IO[str]) -> Iterator[Line]:
        texts = self._iter_raw_lines(file)
        if self._delimiter == _WHITESPACE:
            texts = (text.replace("\t", " ").strip() for text in texts)
        return csv.reader(texts, delimiter=self._delimiter, skipinitialspace=True)

    def _iter_raw_lines(self, file: IO[str]) -> Iterator[str]:
        quantity = f"Characters in a line of {self.source}"
        while text := file.readline(MAX_LINE_CHARACTERS + 1):
            check_limit(len(text), MAX_LINE_CHARACTERS, quantity, "Expected a delimited table.")
            yield text

    @contextmanager
    def _open_text(self, skip_count: int = 0) -> Iterator[IO[str]]:
        try:
            with self._open_file("rt", encoding=self._encoding) as file:
                if file.read(1) != "\ufeff":
                    file.seek(0)
                for _ in range(skip_count):
                    next(self._split_lines(file), None)
                yield file
        except UnicodeError:
            raise InputError(
                f"Cannot decode {self.source} as {self._encoding}. Set `encoding`, for example to "
                "'cp1252', or save the file as UTF-8."
            ) from None
        except (OSError, EOFError, csv.Error, lzma.LZMAError) as error:
            raise InputError(f"Cannot read {self.source} as a text table: {error}.") from None

    def _can_group_with_points(self) -> bool:
        """Return whether 1.234 may mean 1234: with semicolons, or with tabs among integers."""
        if self._delimiter != "\t":
            return self._delimiter == ";"
        columns = zip_longest(*self.head_lines[-HEAD_LINE_COUNT // 2 :], fillvalue="")
        return any(len({"." in cell for cell in cells if is_number(cell)}) > 1 for cells in columns)

    def _infer_encoding(self) -> str:
        with self._open_file("rb") as file:
            encoding = detect_encoding(file.read(_BUFFER_SIZE) + file.readline(_BUFFER_SIZE))
        if encoding is None:
            raise InputError(
                f"{self.source} is not text in UTF-8, UTF-16 or Windows-1252. Set `encoding`, or "
                "save it as CSV, xlsx or parquet."
            )
        return encoding

    def _infer_delimiter(self) -> str:
        from clevercsv import Detector

        skip = self._options.skip or 0
        with self._open_text() as file:
            texts = list(islice(self._iter_raw_lines(file), skip, skip + HEAD_LINE_COUNT // 4))
        # The last lines are the least likely to be titles. CleverCSV rejects NUL.
        line_count = max(3, _DELIMITER_SAMPLE_SIZE // max(map(len, texts), default=1))
        sample = "".join(texts[-line_count:]).replace("\0", "")
        # CleverCSV's search for URLs is quadratic in the length of a word.
        sample = re.sub(r"([\w.+-]{100})[\w.+-]+", r"\1", sample)
        dialect = Detector().detect(sample, delimiters=[",", ";", "\t", "|", _WHITESPACE])
        if dialect is None:
            raise InputError(f"Could not infer the delimiter of {self.source}. Set `separator`.")
        delimiter = dialect.delimiter or ","
        is_aligned = all(_is_whitespace_delimited(text, delimiter) for text in texts[-3:])
        return _WHITESPACE if is_aligned else delimiter


class _CommaDelimitedStream(io.TextIOBase):
    """Split lines rewritten with commas, since pandas' C parser needs a one-byte delimiter."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self._lines = lines

    def read(self, size: int | None = -1) -> str:
        buffer = io.StringIO()
        csv.writer(buffer).writerows(islice(self._lines, HEAD_LINE_COUNT))
        return buffer.getvalue()


def _is_whitespace_delimited(text: str, delimiter: str) -> bool:
    """Return whether `delimiter` is only a decimal comma, or a tab before a text column."""

    def has_multiple_numbers(part: str) -> bool:
        return sum(map(is_number, part.split())) > 1

    cells = (cell.strip() for cell in text.split(delimiter))
    return has_multiple_numbers(text) and any(
        has_multiple_numbers(cell) and (delimiter == "," or not is_number(cell)) for cell in cells
    )
