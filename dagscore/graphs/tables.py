"""Graphs as edge tables and adjacency matrices."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dagscore.errors import InputError, format_names
from dagscore.graphs.labeled import ARROW, EDGE_MARKS, GraphBuilder, LabeledGraph, is_true
from dagscore.names import Floats, NameIndex

_ENDPOINT_HEADERS = {
    "from": "to",
    "parent": "child",
    "source": "target",
    "cause": "effect",
    "tail": "head",
    "v": "w",  # dagitty's edges()
}
_MARK_HEADERS = ("type", "edge_type", "edge type", "edge", "e", "mark", "interaction", "direction")
_PROBABILITY_HEADERS = ("probability", "strength")
_DELIMITERS = ",\t; "
_BINARY_CELLS = {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}
_MATRIX_HINT = (
    "An adjacency matrix has the same names on its rows (parents) and columns (children)."
)


def _split_rows(text: str) -> list[list[str]]:
    """Split delimited text into rows, removing the apostrophe that escapes a formula in CSV."""
    text = text.lstrip("\r\n")
    header = text.partition("\n")[0]
    delimiter = next((d for d in _DELIMITERS if d in re.sub('"[^"]*"', "", header)), ",")
    is_padded = delimiter == " " or f"{delimiter} " in header
    file = io.StringIO(text, newline="")
    try:
        rows = list(csv.reader(file, delimiter=delimiter, skipinitialspace=is_padded))
    except csv.Error as error:
        raise InputError(f"Cannot parse the graph's table: {error}.") from None
    return [
        [re.sub(r"^'(?='*[-=+@\t\r])", "", cell.strip() if is_padded else cell) for cell in row]
        for row in rows
        if any(row)
    ]


def is_table(text: str) -> bool:
    """Test for an edge table's header, or for arrowless rows of delimited cells."""
    lines = text.strip().splitlines()
    if len(lines) < 2 or ARROW.search(lines[0]):
        return False
    if _find_endpoint_columns(next(iter(_split_rows(lines[0])), [])):
        return True
    if ARROW.search(text):
        return False
    is_numeric = all(re.search(r"[\s,;][01](\.0)?\s*$", line) for line in lines[1:])
    return (is_numeric and len(lines) > 2) or all(re.search(r"[,\t]|;\S", line) for line in lines)


def parse_table(text: str) -> LabeledGraph:
    """Parse an edge table or an adjacency matrix, with a header row."""
    header, *rows = _split_rows(text) or [[]]
    if rows and all(len(row) == len(header) + 1 for row in rows):
        header = ["", *header]  # R's write.table gives the row names no header.
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise InputError(
                f"Row {number} of the graph's table has {len(row)} cells, expected {len(header)}."
            )
    return convert_frame(pd.DataFrame(rows, columns=header, dtype=object))


def convert_frame(frame: pd.DataFrame) -> LabeledGraph:
    """Convert an edge table or an adjacency matrix."""
    NameIndex(frame.columns, "the graph's table")
    endpoints, matrix = _find_endpoint_columns(list(frame.columns)), _align_matrix(frame)
    # Variables may be named like an edge table's columns, so a binary matrix takes precedence.
    if matrix is not None and (not endpoints or not np.isnan(_convert_cells(matrix)).any()):
        builder = _convert_matrix(matrix)
    elif endpoints:
        builder = _convert_edge_table(frame, *endpoints)
    else:
        raise InputError(
            f"The table with the columns {format_names(frame.columns)} is not a graph. An edge "
            f"table has a header with 'from' and 'to', or 'parent' and 'child'. {_MATRIX_HINT}"
        )
    builder.merge_reciprocal_edges()
    return builder.build_graph()


def get_edge_mark(attributes: Mapping[str, Any], default: str = "->") -> str:
    """Get an edge's mark from its table row or its GML or GraphML attributes."""
    for key in _MARK_HEADERS:
        mark = str(attributes.get(key)).strip().lower()
        if mark in EDGE_MARKS or re.fullmatch(r"[-<o@]-+[->o@]?", mark):
            return mark
    # `Learned.edges` is a DAG. Its `directed` is whether the data identify the direction.
    if "log_bayes_factor" in attributes or is_true(attributes.get("directed", True)):
        return default
    return "--"


def _find_endpoint_columns(columns: Sequence[Any]) -> tuple[str, str] | None:
    headers = {_normalize_header(column) for column in columns}
    return next((pair for pair in _ENDPOINT_HEADERS.items() if headers.issuperset(pair)), None)


def _normalize_header(column: Any) -> str:
    return str(column).strip().lower()


def _convert_edge_table(frame: pd.DataFrame, parent_key: str, child_key: str) -> GraphBuilder:
    builder, headers = GraphBuilder(), list(map(_normalize_header, frame.columns))
    # In `Learned.edges`, which is one DAG, `strength` is an effect size.
    is_learned = "log_bayes_factor" in headers
    probability_keys = [] if is_learned else [key for key in _PROBABILITY_HEADERS if key in headers]
    for number, cells in enumerate(frame.itertuples(index=False, name=None), 1):
        row = dict(zip(headers, cells, strict=True))
        parent, child = row[parent_key], row[child_key]
        if any(pd.isna(name) is not False or name == "" for name in (parent, child)):
            raise InputError(f"Row {number} of the edge table lacks a {parent_key} or {child_key}.")
        if child_key == "effect" and re.fullmatch(r"-?\d*[.,]\d+(e[-+]\d+)?", str(child)):
            raise InputError(
                f"Row {number} of the edge table has effect={child}, a size and not a variable. "
                "Name the two columns of variables 'from' and 'to'."
            )
        for key in probability_keys:
            if str(row[key]).lower() not in _BINARY_CELLS:
                raise InputError(
                    f"The edge table has a column {key!r}, so it is not one graph. Select the rows "
                    f"above a threshold, and only the columns {parent_key!r} and {child_key!r}."
                )
        if is_true(row.get("lag", 0)):
            raise InputError(f"Row {number} of the edge table has lag={row['lag']}; expected 0.")
        builder.add_nodes((parent, child))
        weights = (row.get(key) for key in ("weight", "value", *probability_keys))
        if not any(re.fullmatch(r"-?0([.,]0*)?|false", str(w).lower()) for w in weights):
            builder.add_edge(parent, child, get_edge_mark(row))
    return builder


def _align_matrix(frame: pd.DataFrame) -> pd.DataFrame | None:
    """Return a square table with its rows in column order, or None if their names differ."""
    if frame.shape[1] == len(frame) + 1:
        frame = frame.set_index(frame.columns[0])
    elif frame.index.equals(pd.RangeIndex(frame.shape[1])) and set(map(str, frame.columns)) != set(
        map(str, frame.index)
    ):
        frame = frame.set_axis(frame.columns)
    rows, columns = list(map(str, frame.index)), list(map(str, frame.columns))
    if len(columns) < 2 or sorted(rows) != sorted(columns):
        return None
    if isinstance(frame.index, pd.RangeIndex) and rows != columns:
        raise InputError(
            f"The adjacency matrix has the columns {format_names(columns)} and a default index, "
            "which could be names or row numbers. Pass the rows' names as its `index`."
        )
    matrix = frame.iloc[pd.Index(rows).get_indexer(pd.Index(columns))]
    if _normalize_header(frame.index.name) in _ENDPOINT_HEADERS.values():
        return matrix.T.set_axis(frame.columns, axis=1)
    return matrix


def _convert_cells(matrix: pd.DataFrame) -> Floats:
    """Convert cells to 0, 1 or NaN."""
    codes, cells = pd.factorize(matrix.to_numpy().ravel(), use_na_sentinel=False)
    values = np.array([_BINARY_CELLS.get(str(cell).strip().lower(), np.nan) for cell in cells])
    return values[codes].reshape(matrix.shape)


def _convert_matrix(matrix: pd.DataFrame) -> GraphBuilder:
    names, cells = list(matrix.columns), _convert_cells(matrix)
    # Other values may be probabilities, endpoint codes or LiNGAM's transposed coefficients.
    for row, column in np.argwhere(np.isnan(cells))[:1].tolist():
        raise InputError(
            f"An adjacency matrix holds 0 and 1, not {str(matrix.iat[row, column])!r} (row "
            f"{str(names[row])!r}, column {str(names[column])!r}). Pass `matrix != 0` for weights "
            "or `matrix > 0.5` for probabilities, with parents as rows."
        )
    builder = GraphBuilder()
    builder.add_nodes(names)
    for row, column in np.argwhere(cells).tolist():
        builder.add_edge(names[row], names[column])
    return builder
