"""A result as JSON data with rendered plots, for storage or transfer between processes."""

import base64
import io
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import pandas as pd

from dagscore.io.output import flatten_index, to_json_data
from dagscore.results.base import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type SerializedTable = dict[str, list[Any]]
"""A table's `columns`, their `types`, and its `rows`."""


class Analysis(TypedDict):
    verdict: str
    basis: str
    notes: list[str]
    citations: list[str]
    facts: dict[str, Any]
    headline: SerializedTable
    details: NotRequired[dict[str, SerializedTable]]
    tables: dict[str, SerializedTable]
    plots: dict[str, str]
    exports: dict[str, str]


def build_analysis(result: Result) -> Analysis:
    return {
        "verdict": result.verdict,
        "basis": result.basis,
        "notes": list(result.notes),
        "citations": list(result.citations),
        "facts": to_json_data(result.collect_fields()),
        "headline": serialize_table(result.get_main_table()),
        "details": {title: serialize_table(t) for title, t in result.get_detail_tables().items()},
        "tables": {name: serialize_table(table) for name, table in result.tables().items()},
        "plots": {name: encode_png(draw()) for name, draw in result.plots().items()},
        "exports": result.build_exports(),
    }


def serialize_table(table: pd.DataFrame) -> SerializedTable:
    table = flatten_index(table)
    return {
        "columns": list(map(str, table.columns)),
        "types": ["float" if dtype.kind == "f" else "other" for dtype in table.dtypes],
        "rows": to_json_data(list(table.itertuples(index=False, name=None))),
    }


def deserialize_table(serialized: SerializedTable) -> pd.DataFrame:
    table = pd.DataFrame(serialized["rows"], columns=range(len(serialized["columns"])))
    floats = {index: float for index, kind in enumerate(serialized["types"]) if kind == "float"}
    return table.astype(floats).set_axis(serialized["columns"], axis=1)


def encode_png(figure: Figure) -> str:
    """Encode `figure` as base64 PNG, and close it so that pyplot releases it."""
    from matplotlib import pyplot

    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=120)
    pyplot.close(figure)
    return base64.b64encode(image.getvalue()).decode()
