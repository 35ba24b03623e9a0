"""Correlation and covariance tables, as software exports them and papers print them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dagscore.errors import InputError, format_names
from dagscore.io.cells import MISSING, Line, NumberFormat, is_number
from dagscore.io.rows import Rows
from dagscore.names import Floats

MAX_EXTRA_LINES = 8
"""Lines beyond the column count that a table may have: titles, header, means and sds."""
_CORNER_SIZE = 12
_MIN_RELIABILITY = 0.4
_BRACKETED = re.compile(r"[(\[]0?[.,][0-9]+[)\]]")
_DASHES = re.compile("[-–—]+")
_MEAN = re.compile("m|means?", re.I)
_SD = re.compile(r"s\.?d\.?s?|std\.?( ?dev\.?)?|standard deviations?", re.I)


@dataclass(frozen=True, eq=False)
class CorrelationTable:
    """A square matrix of correlations or covariances, not yet checked for definiteness."""

    names: Line
    matrix: Floats
    means: Floats | None
    sds: Floats | None

    def has_reliabilities(self) -> bool:
        """Return whether the diagonal holds scale reliabilities. Raise if it is ambiguous."""
        diagonal, is_bounded = np.diag(self.matrix), np.abs(self.matrix).max() <= 1
        if (diagonal == 1).all():
            return False
        if self.sds is not None:
            if np.allclose(diagonal, self.sds**2, rtol=0.1):
                return False
            if is_bounded:
                return True
            raise InputError(
                "Its diagonal is not the square of its sds. Correct it, or set `diagonal`."
            )
        is_rounded = (self.matrix.round(3) == self.matrix).all()
        if is_rounded and is_bounded and diagonal.min() >= _MIN_RELIABILITY:
            raise InputError(
                "Its diagonal could hold variances or scale reliabilities. Set `diagonal` to "
                "'variances' or 'reliabilities'."
            )
        return False


def check_lines_are_data(lines: Sequence[Line], number_format: NumberFormat, source: str) -> None:
    """Raise `InputError` if `lines` hold a correlation or covariance table."""
    if len(lines) <= max(map(len, lines), default=0) + MAX_EXTRA_LINES and (
        _is_table(lines, number_format) or _is_malformed_table(lines, number_format)
    ):
        raise InputError(
            f"This looks like a table of correlations or covariances, not rows: {source}. "
            "Pass its sample size as `n`."
        )


def check_rows_are_data(rows: Rows, include_index: bool) -> None:
    """Apply `check_lines_are_data` to `rows`, or to their top-left corner if they are wide."""
    if abs(len(rows.head) - len(rows.header)) >= MAX_EXTRA_LINES // 2:
        return
    corners = [rows]
    if len(rows.header) > 2 * _CORNER_SIZE:
        # Columns of labels, means and sds may precede the matrix.
        corners = [
            replace(rows, header=rows.header[:width], head=rows.head.iloc[:_CORNER_SIZE, :width])
            for width in range(_CORNER_SIZE, _CORNER_SIZE + MAX_EXTRA_LINES // 2)
        ]
    for corner in corners:
        check_lines_are_data(corner.to_lines(include_index), rows.number_format, rows.source)


def _is_table(lines: Sequence[Line], number_format: NumberFormat) -> bool:
    try:
        matrix = parse_correlation_table(lines, number_format, None).matrix
    except InputError:
        return False
    is_symmetric = np.allclose(matrix, matrix.T, rtol=1e-9, atol=0)
    if (matrix % 1).any():
        return bool(is_symmetric or ((np.diag(matrix) == 1).all() and np.abs(matrix).max() <= 1))
    # A few rows of ratings or counts can be symmetric by chance.
    return bool(is_symmetric and len(matrix) > 2 and np.linalg.eigvalsh(matrix)[0] > 0)


def _is_malformed_table(lines: Sequence[Line], number_format: NumberFormat) -> bool:
    """Detect correlations with missing or permuted columns, by a single 1 in most rows."""
    values, unit_columns = set(), []
    for line in lines[1:]:
        numbers = [number_format.parse_number(cell) for cell in line]
        if any(abs(number) > 1 for number in numbers if number):
            return False
        values.update(numbers)
        unit_columns += [numbers.index(1)] if numbers.count(1) == 1 else []
    min_count = max(3, 0.7 * len(lines) - 1)
    return len(values) > 6 and len(set(unit_columns)) == len(unit_columns) >= min_count


def parse_correlation_table(
    lines: Sequence[Line], number_format: NumberFormat, has_header: bool | None
) -> CorrelationTable:
    """Parse a square or triangular table, with names in a header, a first column or both."""
    header, body = _split_header(lines, has_header)
    if not body:
        raise InputError("It contains no numbers.")
    has_labels = header[:1] == [""] or all(_is_word(line[0]) for line in body)
    labels = [re.sub(r"^[0-9]+[.)]\s+", "", line[0]) for line in body] if has_labels else []
    cells = [line[has_labels:] for line in body]
    width = max(map(len, cells))
    if has_labels and header and (len(header) > min(width, len(body)) or not header[0]):
        header = header[header[0] not in labels :]
    if list(map(len, cells)) == list(range(width, 0, -1)):  # An unpadded upper triangle.
        cells = [[""] * (width - len(line)) + line for line in cells]
    grid = np.full((len(cells), max(width, len(header))), np.nan)
    for i, line in enumerate(cells):
        grid[i, : len(line)] = [_parse_cell(cell, number_format) for cell in line]
    means = sds = None
    if indices := _find_means_and_sds(header, labels):
        means, sds = grid[:, indices].T
        grid = np.delete(grid, indices, 1)
        header = [name for j, name in enumerate(header) if j not in indices]
    elif indices := _find_means_and_sds(labels, header):
        means, sds = grid[indices]
        grid = np.delete(grid, indices, 0)
        labels = [name for i, name in enumerate(labels) if i not in indices]
    while header and not header[-1]:
        header = header[:-1]
    if len(header) == len(grid) + 1 and labels in ([], header[1:]):  # A strict lower triangle.
        grid, labels = np.pad(grid, ((1, 0), (0, 0)), constant_values=np.nan), []
    names = _select_names(header, labels, len(grid))
    return CorrelationTable(names, _fill_matrix(grid, names), means, sds)


def _split_header(lines: Sequence[Line], has_header: bool | None) -> tuple[Line, list[Line]]:
    """Return the header, or [], and the rows, without titles and footnotes."""
    lines = [list(map(_normalize_cell, line)) for line in lines if any(line)]

    def is_numeric(line: Line) -> bool:
        return any(map(is_number, line)) and not any(map(_is_word, line[1:]))

    # A last row with an invalid cell is not a footnote. Keep it, so that the cell is reported.
    while lines and not is_numeric(lines[-1]) and sum(map(is_number, lines[-1])) < 2:
        lines = lines[:-1]
    for i in reversed(range(len(lines) if has_header is not False else 0)):
        numbers = [cell for cell in lines[i] if is_number(cell)]
        is_range = any(numbers == [str(j + k) for j in range(len(numbers))] for k in (0, 1))
        precedes_body = not any(map(is_numeric, lines[:i]))
        if precedes_body and (any(map(_is_word, lines[i][1:])) or (is_range and len(numbers) > 1)):
            return lines[i], lines[i + 1 :]
    if has_header and lines:
        return lines[0], lines[1:]
    return [], lines[next((i for i, line in enumerate(lines) if is_numeric(line)), 0) :]


def _normalize_cell(cell: str) -> str:
    """Remove significance stars, and replace a typographic minus sign."""
    cell = re.sub(r"(?<=[0-9])\s*[*†]+$", "", cell)
    return re.sub(r"^[-–—−]\s*(?=[.,]?[0-9])", "-", cell)


def _is_word(cell: str) -> bool:
    is_diagonal_marker = _DASHES.fullmatch(cell) or _BRACKETED.fullmatch(cell)
    return not (cell in MISSING or is_number(cell) or is_diagonal_marker)


def _parse_cell(cell: str, number_format: NumberFormat) -> float:
    if cell in number_format.missing or _DASHES.fullmatch(cell):
        return np.nan
    if _BRACKETED.fullmatch(cell):
        return np.inf  # A sentinel, which `_fill_matrix` accepts only on the diagonal.
    value = number_format.parse_number(cell)
    if value is None or not np.isfinite(value):
        raise InputError(f"Its cell {cell!r} is not a number. Correct it, or set `decimal`.")
    return value


def _find_means_and_sds(labels: Line, other_axis: Line) -> list[int]:
    """Return their indices in `labels`, or []. A variable named M appears on both axes."""
    mean_indices, sd_indices = (
        [j for j, name in enumerate(labels) if pattern.fullmatch(name) and name not in other_axis]
        for pattern in (_MEAN, _SD)
    )
    return [mean_indices[0], sd_indices[0]] if other_axis and mean_indices and sd_indices else []


def _select_names(header: Line, labels: Line, size: int) -> Line:
    if labels and (not header or all(map(is_number, header))):
        return labels
    if labels and labels != header and sorted(labels) == sorted(header):
        raise InputError(f"Its rows, {format_names(labels)}, are not in the order of its columns.")
    if header and len(header) != size:
        raise InputError(f"It has {len(header)} names and {size} rows. For rows of data, omit `n`.")
    return header or [f"V{j + 1}" for j in range(size)]


def _fill_matrix(grid: Floats, names: Line) -> Floats:
    """Return the square matrix, given either triangle."""
    size, width = grid.shape
    if size < 2 or not np.isnan(grid[:, size:]).all() or width < size - 1:
        raise InputError(f"It has {size} rows of {width} numbers. For rows of data, omit `n`.")
    grid = np.pad(grid, ((0, 0), (0, 1)), constant_values=np.nan)[:, :size]
    matrix = np.where(np.isnan(grid), grid.T, grid)
    for i, j in np.argwhere(np.isinf(matrix)):
        if i != j:
            raise InputError(f"The value of {names[i]!r} with {names[j]!r} is in brackets.")
        matrix[i, j] = 1.0  # A reliability on the diagonal of a correlation table.
    if np.isnan(np.diag(matrix)).all():
        np.fill_diagonal(matrix, 1.0)
    for i, j in np.argwhere(np.isnan(matrix)):
        raise InputError(f"It has no value for {names[i]!r} with {names[j]!r}.")
    for j in np.flatnonzero(np.diag(matrix) <= 0):
        raise InputError(f"The variance of {names[j]!r} must be positive; got {matrix[j, j]:g}.")
    return matrix
