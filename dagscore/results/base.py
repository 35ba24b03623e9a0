"""The base of all results: printing, notebook display, plots and serialization."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any

import pandas as pd

from dagscore.errors import InputError, suggest_name
from dagscore.io.output import flatten_index, to_json_data
from dagscore.names import Name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PRINTED_ROWS = 15
LINE_WIDTH = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """Subclasses take the same dataclass options, and compute costly parts on first use.

    Attributes
    ----------
    notes
        What was used, left out or approximated, in sentences.
    citations
        References for the priors and the method.
    types
        The type of each variable: continuous, binary, ordinal or nominal.
    """

    notes: tuple[str, ...] = ()
    types: Mapping[Name, str] = field(default_factory=dict)
    citations: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        """The answer as a sentence."""
        raise NotImplementedError

    @property
    def basis(self) -> str:
        """One sentence on the data, the prior and the method."""
        raise NotImplementedError

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, keyed by file stem. A named index counts as a column."""
        raise NotImplementedError

    def get_main_table(self) -> pd.DataFrame:
        """The short table that is printed: by default, the first."""
        return next(iter(self.tables().values()))

    def get_detail_tables(self) -> dict[str, pd.DataFrame]:
        """Further short tables to print, by their titles."""
        return {}

    def collect_fields(self) -> dict[str, Any]:
        """The result's single values and edge lists, for JSON."""
        return {}

    def build_exports(self) -> dict[str, str]:
        """Return the text of files for other programs, by file name."""
        return {}

    def plots(self) -> dict[str, Callable[[], Figure]]:
        """The functions that draw each plot, keyed by file stem. The main one is first."""
        raise NotImplementedError

    def plot(self, which: str | None = None) -> Figure:
        """Draw the main plot, or the one of `plots` with this name."""
        plots = self.plots()
        if which is not None and which not in plots:
            raise InputError(f"There is no plot {which!r}. {suggest_name(which, plots)}")
        return plots[which or next(iter(plots))]()

    def to_dict(self) -> dict[str, Any]:
        """Everything, as data that `json.dumps` takes."""
        texts = {"verdict": self.verdict, "basis": self.basis, "notes": self.notes}
        types = {"types": {str(name): each for name, each in self.types.items()}}
        content: dict[str, Any] = to_json_data(
            {
                **texts,
                **(types if self.types else {}),
                **self.collect_fields(),
                "tables": self.tables(),
            }
        )
        return content

    def __repr__(self) -> str:
        remarks = "\n".join(_wrap_text(line) for line in (self.basis, *self.notes))
        details = (
            f"{title}:\n{render_table_text(t)}"
            for title, t in self.get_detail_tables().items()
            if len(t)
        )
        parts = (
            _wrap_text(self.verdict),
            render_table_text(self.get_main_table()),
            *details,
            remarks,
        )
        return "\n\n".join(part for part in parts if part)

    def _repr_html_(self) -> str:
        remarks = "<br>".join(map(escape, (self.basis, *self.notes)))
        table = render_table_html(self.get_main_table(), MAX_PRINTED_ROWS) + "".join(
            f"<p>{escape(title)}</p>{render_table_html(detail, MAX_PRINTED_ROWS)}"
            for title, detail in self.get_detail_tables().items()
        )
        verdict = escape(self.verdict).replace("\n", "<br>")
        # The classes keep Jupyter from reading a name such as $x$ as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{verdict}</strong></p>'
            f"{table}<p><small>{remarks}</small></p></div>"
        )


def format_number(value: float) -> str:
    """Format with three decimals, or with three significant figures if `value` is small."""
    if abs(value) < 1e15 and value == int(value):
        return str(int(value))
    if value == round(value, 2) and abs(value) < 1e9:
        return str(value)
    return f"{value:.3f}" if 0.01 <= abs(value) < 1e9 else f"{value:.3g}"


def format_percent(probability: float) -> str:
    """Format a probability without rounding it to 0 or 1."""
    if probability > 0.999:
        return "over 99.9%"
    return "under 0.1%" if probability < 0.001 else f"{probability:.1%}"


def render_table_text(table: pd.DataFrame, rows: int = MAX_PRINTED_ROWS) -> str:
    """Format the first `rows` rows, with numbers aligned right and text aligned left."""
    if table.empty:
        return ""
    columns = []
    for name, values in flatten_index(table).head(rows).items():
        cells = [str(name), *map(_format_cell, values)]
        justify = str.rjust if values.dtype.kind in "iuf" else str.ljust
        width = max(map(len, cells))
        columns.append([justify(cell, width) for cell in cells])
    shown = "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
    return shown + (f"\n... and {len(table) - rows:,} more rows" if len(table) > rows else "")


def render_table_html(table: pd.DataFrame, rows: int) -> str:
    """Escaped HTML."""
    shown = (
        flatten_index(table)
        .head(rows)
        .to_html(index=False, float_format=format_number, na_rep="", border=0)
    )
    return shown + (f"<p>... and {len(table) - rows:,} more rows</p>" if len(table) > rows else "")


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else format_number(value)
    return "" if value is None or value is pd.NA else str(value).replace("\n", "\\n")


def _wrap_text(text: str) -> str:
    return "\n".join(fill(line, LINE_WIDTH, break_on_hyphens=False) for line in text.splitlines())
