"""Removal of the footnotes and summary rows below a table."""

import re

import numpy as np
import pandas as pd

from dagscore.io.cells import Line, NumberFormat, is_number, to_text
from dagscore.io.layout import describe_skipped_line
from dagscore.names import Floats

MAX_FOOTER_LINES = 8
_SUMMARY_LABEL = re.compile(
    r"(grand )?(totals?|sum|summe|gesamt|mean|average|median|sd|min|max)\W*", re.I
)


def strip_footer(
    frame: pd.DataFrame, line_offset: int, number_format: NumberFormat, sums: Floats | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the last chunk without its footer, and a note on each removed line.

    `sums` holds the column sums of the preceding chunks, with NaN for non-numeric columns.
    """
    sums = np.zeros(frame.shape[1]) if sums is None else sums
    notes: list[str] = []
    while len(frame) > 1 and frame.shape[1] > 1 and len(notes) < MAX_FOOTER_LINES:
        line = [to_text(cell) for cell in frame.iloc[-1]]
        present = [cell for cell in line if cell not in number_format.missing]
        is_footnote = present == line[:1] and not is_number(line[0]) and _is_last_unique(frame, 0)
        if not (
            is_footnote
            or _has_summary_label(frame, line)
            or _is_column_sum(frame, line, number_format, sums)
        ):
            break
        notes.append(describe_skipped_line(frame.index[-1] + line_offset, line))
        frame = frame.iloc[:-1]
    return frame, notes[::-1]


def _has_summary_label(frame: pd.DataFrame, line: Line) -> bool:
    j, label = next(((j, cell) for j, cell in enumerate(line) if cell), (0, ""))
    is_summary = bool(_SUMMARY_LABEL.fullmatch(label))
    return is_summary and _is_last_unique(frame, j)


def _is_last_unique(frame: pd.DataFrame, j: int) -> bool:
    """Return whether the last cell of column `j` occurs nowhere else, unlike a level."""
    return bool((frame.iloc[:, j] == frame.iloc[-1, j]).sum() == 1)


def _is_column_sum(
    frame: pd.DataFrame, line: Line, number_format: NumberFormat, sums: Floats
) -> bool:
    columns = [j for j, cell in enumerate(line) if is_number(cell) and not np.isnan(sums[j])]
    if len(columns) < 2 or len(frame) < MAX_FOOTER_LINES:
        return False
    for j in columns:
        values, _ = number_format.parse_column(frame.iloc[:, j])
        with np.errstate(all="ignore"):
            total = sums[j] + np.nansum(values[:-1])
        if not values[-1] or not np.isclose(total, values[-1], 1e-4, 0):
            return False
    return True
