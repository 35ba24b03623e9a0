"""Inference of the header line and the first data line of a text file or worksheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from dagscore.errors import InputError
from dagscore.io.cells import Line, NumberFormat, is_number
from dagscore.io.limits import check_column_count
from dagscore.io.options import ReadOptions
from dagscore.io.rows import rename_columns

HEAD_LINE_COUNT = 200
_MAX_SKIPPED_LINE_NOTES = 8
_MIN_CATEGORY_CELLS = 20


@dataclass(frozen=True)
class Layout:
    """The column names, the index of the first data line, and notes on the skipped lines."""

    header: tuple[str, ...]
    data_start: int
    notes: tuple[str, ...]
    has_numbers: bool


def infer_layout(
    lines: Sequence[Line], number_format: NumberFormat, options: ReadOptions, source: str
) -> Layout:
    """Apply the rules of docs/data.md to the first lines, whose cells are stripped."""
    detector = _HeaderDetector(lines, number_format, options, source)
    nonempty, width = detector.nonempty, detector.width
    if has_numbers := bool(detector.body):
        start = detector.find_first_numeric_line()
        header_index = detector.find_header(start)
    else:
        start = detector.find_first_text_line()
        header_index = None
        if detector.is_text_header(start):
            name_lines = [start, *detector.list_name_lines(start)]
            candidates = name_lines if options.skip is None else [start]
            header_index = max(candidates, key=lambda i: sum(map(bool, lines[i])))
            start = name_lines[-1] + 1
    following = [i for i in nonempty if header_index is None or i > header_index]
    if header_index is None:
        header = [f"V{j + 1}" for j in range(width)]
    else:
        header = detector.parse_header(header_index)
        if not header:
            raise detector.build_header_error(header_index)
        start = next((i for i in following if i >= start or detector.is_data(i)), len(lines))
    check_widths(((i, lines[i]) for i in following), width, source, start, has_numbers)
    skipped = [i for i in nonempty if i < start and i != header_index]
    notes = [describe_skipped_line(i + 1, lines[i]) for i in skipped[:_MAX_SKIPPED_LINE_NOTES]]
    if header_index is None and not options.names:
        notes.append(f"There is no header, so the columns are V1 to V{width}.")
    elif header_index is not None and detector.get_numbers(header_index) and options.header is None:
        notes.append(f"Line {header_index + 1} contains numbers, but was read as the header.")
    names = tuple(map(str, rename_columns(header, source, options)))
    return Layout(names, start, tuple(notes), has_numbers)


class _HeaderDetector:
    """Classifies the first lines of a table. Methods take a line's index, `i`.

    Attributes
    ----------
    width
        The most common cell count among the lines that contain a number.
    body
        Indices of the lines that have `width` cells and contain a number.
    numeric_columns
        The columns in which at least half of the body's cells are numbers.
    """

    def __init__(
        self, lines: Sequence[Line], number_format: NumberFormat, options: ReadOptions, source: str
    ) -> None:
        self._lines, self._options, self._source = lines, options, source
        self._missing = number_format.missing
        self.nonempty = [i for i in range(options.skip or 0, len(lines)) if any(lines[i])]
        if not self.nonempty:
            raise InputError(f"There are no rows in {source}.")
        body = [
            i for i in self.nonempty if not _is_comment(lines[i]) and any(map(is_number, lines[i]))
        ]
        if body and self.list_name_lines(body[-1]):  # The only numbers are in a title.
            body = []
        widths = Counter(len(lines[i]) for i in reversed(body or self.nonempty))
        self.width = widths.most_common(1)[0][0]
        check_column_count(self.width, source)
        self.body = [i for i in body if len(lines[i]) == self.width]
        self.numeric_columns = [j for j in range(self.width) if self._is_numeric_column(j)]

    def get_numbers(self, i: int) -> list[str]:
        return [cell for cell in self._get_cells(i, self.numeric_columns) if is_number(cell)]

    def is_data(self, i: int) -> bool:
        """Return whether a line below the header is data, rather than a comment or units."""
        is_full = bool(self.body) and len(self._lines[i]) == self.width
        return is_full and len(self._get_words(i)) < 2

    def find_first_numeric_line(self) -> int:
        for i in self.nonempty:
            if i in self.body and self.get_numbers(i) and not self._is_metadata(i):
                return i
            if all(is_number(cell) for cell in self._lines[i] if cell):
                return i
        return len(self._lines)

    def find_first_text_line(self) -> int:
        """Return the first line below any title, in a table without numbers."""
        if self._options.skip is not None:
            return self.nonempty[0]
        counts = {i: sum(map(bool, self._lines[i])) for i in self.nonempty}
        min_count = min(2, max(counts.values()))
        candidates = (
            i for i in self.nonempty if counts[i] >= min_count and not _is_comment(self._lines[i])
        )
        return next(
            (i for i in candidates if len(self._lines[i]) >= self.width - 1), self.nonempty[0]
        )

    def list_name_lines(self, i: int) -> list[int]:
        """List the lines right below line `i` that hold names or question texts, not levels."""
        return list(takewhile(self._is_name_line, (k for k in self.nonempty if k > i)))

    def is_text_header(self, i: int) -> bool:
        """Return whether a line names its columns: unlike a level, a name does not recur below."""
        if self._options.header is not None:
            return self._options.header
        line, recurs = self._lines[i], []
        for j, cell in enumerate(line):
            below = [cell for k in self.nonempty if k > i for cell in self._get_cells(k, [j])]
            if cell not in self._missing and len(set(below)) < len(below):
                recurs.append(cell in below)
        if 2 * sum(recurs) < len(recurs) or not recurs:
            return True
        if all(recurs) and len(set(line)) < len(line):
            return False
        raise InputError(
            f"Line {i + 1} of {self._source} could be a header or data: {_format_line(line)}. "
            "Set `header` to true or false, or set `skip`."
        )

    def find_header(self, start: int) -> int | None:
        """Return the header's index, given that of the first numeric line."""
        options = self._options
        if options.header is False:
            return None
        if options.header and options.skip is not None:
            return self.nonempty[0]
        preamble = [i for i in self.nonempty if i < start]
        if preamble and self._can_be_single_column(preamble[-1]):
            raise InputError(
                f"{self._source} could have one column with decimal commas, or two integer "
                "columns. Set `separator` to ';' for the first or ',' for the second."
            )
        if candidates := [i for i in preamble if self._is_header_candidate(i)]:
            if options.skip is not None:
                return candidates[0]
            name_counts = {i: len({*self.parse_header(i)} - {""}) for i in candidates}
            best = [i for i in candidates if name_counts[i] == max(name_counts.values())]
            if len(best) > 1 and self.numeric_columns and len(self._get_words(best[1])) > 1:
                raise InputError(
                    f"Lines {best[0] + 1} and {best[1] + 1} of {self._source} could each be the "
                    f"header. Set `skip` to {best[0]} for the first or {best[1]} for the second."
                )
            return best[0]
        if start < len(self._lines) and (options.header or self._is_numeric_header(start)):
            return start
        previous = self._lines[preamble[-1]] if preamble else []
        if sum(map(bool, previous)) > 1 and not (_is_comment(previous) or options.names):
            raise self.build_header_error(preamble[-1])
        return None

    def parse_header(self, i: int) -> Line:
        """Return `width` names, empty for unnamed columns, or [] if the line does not fit."""
        line = self._lines[i]
        # numpy.savetxt writes its header as a comment. "#" alone may also be a column name.
        if _is_comment(line) and (line[0] != "#" or len(line) > self.width):
            first = line[0].lstrip("# ")
            line = [first, *line[1:]] if first else line[1:]
        if len(line) == self.width - 1 and self._has_row_names():
            return ["", *line]
        rows = (self._lines[k] for k in self.body or [i])
        used_width = max(j + 1 for row in rows for j, cell in enumerate(row) if cell)
        if len(line) < used_width or any(line[self.width :]):
            return []
        return [*line, *[""] * self.width][: self.width]

    def build_header_error(self, i: int) -> InputError:
        return InputError(
            f"Line {i + 1} of {self._source} does not name the {self.width} columns below it: "
            f"{_format_line(self._lines[i])}. Correct it, set `separator`, or set `skip` and "
            "`names`."
        )

    def _get_cells(self, i: int, columns: Iterable[int]) -> list[str]:
        line = self._lines[i]
        return [line[j] for j in columns if j < len(line) and line[j] not in self._missing]

    def _get_words(self, i: int) -> list[str]:
        return [cell for cell in self._get_cells(i, self.numeric_columns) if not is_number(cell)]

    def _is_name_line(self, i: int) -> bool:
        """Return whether no cell recurs below, in several columns where new labels are rare."""
        column_count = 0
        for j, cell in enumerate(self._lines[i]):
            below = Counter(c for k in self.nonempty if k > i for c in self._get_cells(k, [j]))
            singleton_count = sum(count == 1 for count in below.values())
            if below.total() >= max(_MIN_CATEGORY_CELLS, 10 * singleton_count):
                if cell in below:
                    return False
                column_count += cell not in self._missing
        return column_count > 1

    def _is_metadata(self, i: int) -> bool:
        """Return whether the line is a key and a value, such as "Rows,30", above a full header."""
        line, column_count = self._lines[i], len(self.numeric_columns)
        return (
            not (is_number(line[0]) or any(line[2:]))
            and column_count > 1
            and any(len(self._get_words(k)) == column_count for k in self.nonempty[:20] if k > i)
        )

    def _is_header_candidate(self, i: int) -> bool:
        names, line, columns = self.parse_header(i), self._lines[i], self.numeric_columns
        if not names or all(cell in self._missing for cell in line):
            return False
        if _is_comment(line) and self.nonempty[self.nonempty.index(i) + 1 :][:1] != self.body[:1]:
            return False
        name_count = sum(bool(names[j]) for j in columns)
        has_names = name_count > 0 or (columns == [0] and any(names) and self._has_row_names())
        has_unnamed_index = has_names and all(names[j] for j in columns[1:])
        return not columns or 2 * name_count > len(columns) or has_unnamed_index

    def _is_numeric_header(self, i: int) -> bool:
        """Return whether a first line that contains numbers is a header. Raise if ambiguous."""
        numbers, words = self.get_numbers(i), self._get_words(i)
        has_fractions = any(map(_has_fraction, numbers))
        if len(words) > len(numbers) * (3 if has_fractions else 1):
            return True
        integers = [int(cell) for cell in numbers if re.fullmatch("[0-9]{1,9}", cell)]
        is_range = len(integers) == len(numbers) > 1 and all(
            b == a + 1 for a, b in pairwise(integers)
        )
        columns = [j for j in self.numeric_columns if any(map(is_number, self._get_cells(i, [j])))]
        below = [cell for k in self.body if k > i for cell in self._get_cells(k, columns)]
        differs_from_body = (
            not has_fractions
            and len(set(numbers)) == len(numbers)
            and sum(map(_has_fraction, below)) > 0.8 * len(below)
        )
        if differs_from_body and (words or (is_range and integers[0] == 0)):
            return True
        if words or differs_from_body or (is_range and (len(integers) > 2 or integers[0] == 0)):
            raise InputError(
                f"Line {i + 1} of {self._source} could be a header or data: "
                f"{_format_line(self._lines[i])}. Set `header` to true or false, or set `skip`."
            )
        return False

    def _can_be_single_column(self, i: int) -> bool:
        if self._options.separator or (len(self._lines[i]), self.width) != (1, 2):
            return False
        return bool(self.body) and all(is_number(",".join(self._lines[k])) for k in self.body)

    def _is_numeric_column(self, j: int) -> bool:
        cells = [cell for i in self.body for cell in self._get_cells(i, [j])]
        return 2 * sum(map(is_number, cells)) >= len(cells) > 0

    def _has_row_names(self) -> bool:
        """Return whether the first column holds row names, for which R writes no header cell."""
        labels = [self._lines[i][0] for i in self.body]
        is_label = len(set(labels)) == len(labels) and not any(map(_has_fraction, labels))
        return is_label and any(self._lines[i][-1] for i in self.body)


def check_widths(
    lines: Iterable[tuple[int, Line]],
    width: int,
    source: str,
    data_start: int = 0,
    has_numbers: bool = True,
) -> None:
    """Reject a row without `width` cells, because its values may be in the wrong columns."""
    for i, line in lines:
        # Comments may have any length, but pandas would silently truncate a long first row.
        if len(line) != width and (
            (i == data_start and len(line) > width)
            or (
                (any(is_number(cell.strip()) for cell in line) if has_numbers else len(line) > 1)
                and not (i < data_start and _is_comment(line))
            )
        ):
            raise InputError(
                f"Line {i + 1} of {source} has {len(line)} cells, where other rows have {width}: "
                f"{_format_line(line)}. Correct it, writing NA for a missing value, or set "
                "`separator` or `skip`. For a triangular correlation table, pass `n`."
            )


def describe_skipped_line(line_number: int, line: Line) -> str:
    """Return the note for a line that is neither header nor data."""
    return f"Line {line_number} is not a row of data, and was skipped: {_format_line(line)}."


def _is_comment(line: Line) -> bool:
    return bool(re.match("#( |#|$)", line[0]))


def _has_fraction(cell: str) -> bool:
    return is_number(cell) and bool(re.search("[.,]", cell))


def _format_line(line: Line) -> str:
    text = " | ".join(cell for cell in line if cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")
