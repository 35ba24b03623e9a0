"""Tetrad's covariance file: the sample size, the names, then a lower triangle or a full matrix."""

from collections.abc import Sequence
from typing import Any

from dagscore.errors import InputError
from dagscore.io.cells import Line
from dagscore.io.layout import HEAD_LINE_COUNT
from dagscore.io.options import ReadOptions


def infer_tetrad_options(
    head_lines: Sequence[Line], options: ReadOptions, source: str
) -> dict[str, Any]:
    """Return the options that read the file as a covariance table, or {} if it is not Tetrad's."""
    # "/covariance" opens the files of older versions, and "//" starts a comment.
    indices = [i for i, line in enumerate(head_lines) if any(line) and line[0][:1] != "/"]
    if len(indices) < 4 or options.skip is not None or any(head_lines[indices[0]][1:]):
        return {}
    (size,), names, *rows = ([cell for cell in head_lines[i] if cell] for i in indices)
    is_truncated = len(head_lines) == HEAD_LINE_COUNT and len(rows) < len(names)
    if not (size.isdecimal() and (len(rows) == len(names) or is_truncated)):
        return {}
    is_triangular = all(len(row) == i + 1 for i, row in enumerate(rows))
    is_symmetric = all(len(row) == len(names) for row in rows) and all(
        row[j] == rows[j][i] for i, row in enumerate(rows) for j in range(i)
    )
    if not (is_triangular or is_symmetric):
        return {}
    if options.n not in (None, int(size)):
        raise InputError(
            f"n={options.n}, but {source} states a sample size of {size}. Omit `n`, or set `skip` "
            f"to {indices[1]} to ignore that line."
        )
    diagonal = options.diagonal or "variances"
    return {"n": int(size), "skip": indices[1], "header": True, "diagonal": diagonal}
