"""Rendering of the HTML report."""

import math
from collections.abc import Mapping
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from dagscore.io.output import write_atomically
from dagscore.report.analysis import Analysis, SerializedTable, build_analysis, deserialize_table
from dagscore.results.base import MAX_PRINTED_ROWS, Result, format_number

MAX_TABLE_ROWS = 500
MAX_SETTINGS_CELLS = 24


def write_report(result: Result, path: str | PathLike[str], title: str = "dagscore report") -> Path:
    """Write `result` to `path` as one self-contained HTML page, and return the path."""
    content = {
        "title": title,
        "verdict": result.verdict,
        "methods": result.basis,
        "citations": result.citations,
        "versions": {"dagscore": version("dagscore")},
    }
    return write_atomically(Path(path), render_page(content, {"": build_analysis(result)}))


def render_page(content: Mapping[str, Any], analyses: Mapping[str, Analysis]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"columns": _format_columns, "yaml": _format_yaml}
    template = environment.get_template("page.html")
    return template.render(
        content,
        analyses=analyses,
        max_settings_cells=MAX_SETTINGS_CELLS,
        table_rows=MAX_TABLE_ROWS,
        headline_rows=MAX_PRINTED_ROWS,
    )


def _format_columns(table: SerializedTable, max_rows: int) -> list[dict[str, Any]]:
    """Format the first `max_rows` rows, giving the numbers of a column equal decimals."""
    columns = []
    for name, values in deserialize_table(table).head(max_rows).items():
        cells = values.tolist()
        if values.dtype.kind == "f":
            has_fractions = bool((values.dropna() % 1 > 0).any())
            cells = [_format_float(value, has_fractions) for value in cells]
        texts = ["" if missing else str(x) for x, missing in zip(cells, values.isna(), strict=True)]
        is_numeric = values.dtype.kind in "iuf" or any(" ± " in text for text in texts)
        columns.append({"name": str(name), "cells": texts, "is_numeric": is_numeric})
    return columns


def _format_float(value: float, has_fractions: bool) -> str:
    if not math.isfinite(value):
        return str(value)
    is_padded = has_fractions and value == round(value, 3) and abs(value) < 1e9
    return f"{value:.3f}" if is_padded else format_number(value)


def _format_yaml(value: Any) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, default_flow_style=None)
