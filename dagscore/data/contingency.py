"""Detection of a contingency table in long form, whose counts are weights and not a variable."""

import math
import re

from dagscore.data.columns import select_columns
from dagscore.io.options import ReadOptions
from dagscore.io.rows import Rows

_COUNT_NAME = re.compile(r"freq(uency)?|counts?|n", re.I)


def detect_count_column(rows: Rows, options: ReadOptions) -> str | None:
    """Return the name of the column of cell counts, if `rows` are a contingency table.

    Every other column must be categorical text, and the rows must be distinct cells that fill over
    half of the table. `columns` and `exclude` select variables, so they do not change the answer,
    but any option that names the column turns the detection off.
    """
    names = [name for name in map(str, rows.header) if _COUNT_NAME.fullmatch(name)]
    roles = (options.weights, options.interventions, options.group, options.time, options.max_lag)
    if len(names) != 1 or rows.stream or any(roles):
        return None
    lists = (options.columns, options.exclude, options.exogenous, options.log, options.rank_normal)
    if any(each is True or names[0] in (each or ()) for each in (*lists, options.types)):
        return None
    selection = select_columns(rows, ReadOptions())
    index = selection.indices[names[0]]
    factors = [j for j in selection.candidates if j not in selection.typed_exclusions]
    if len(factors) < 3 or set(factors) - selection.text_columns != {index}:
        return None
    cells = rows.head.iloc[:, [j for j in factors if j != index]]
    counts = rows.number_format.parse_column(rows.head.iloc[:, index])[0]
    is_count = bool(((counts >= 0) & (counts == counts.round())).all())
    is_dense = 2 * len(cells) > math.prod(cells.nunique(dropna=False).tolist())
    return names[0] if is_count and is_dense and not cells.duplicated().any() else None
