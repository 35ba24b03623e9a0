"""The plot of the lagged edges of a series."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from dagscore.names import Name
from dagscore.plotting.figures import COLORS, create_subplots, escape_mathtext

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_EDGES = 60


def plot_lagged_edges(names: Sequence[Name], edges: pd.DataFrame) -> Figure:
    """Draw an arrow from each earlier value to the current one. `edges` is `lagged_edges`."""
    shown = edges.head(MAX_EDGES)
    used = {*shown["parent"], *shown["child"]} or set(names[:MAX_EDGES])
    rows = {name: row for row, name in enumerate(name for name in names if name in used)}
    lags = sorted({0, *shown["lag"]} | (set() if len(shown) else {1}), reverse=True)
    figure, grid = create_subplots(size=(3.5 + 1.8 * min(len(lags), 5), 1.6 + 0.32 * len(rows)))
    axes = grid[0, 0]
    for column in range(len(lags)):
        axes.scatter([column] * len(rows), list(rows.values()), color="grey", s=18, zorder=3)
    for parent, child, lag, coefficient, *_ in shown.itertuples(index=False):
        color = COLORS[0] if coefficient > 0 else COLORS[1] if coefficient < 0 else "grey"
        style = {"arrowstyle": "-|>", "color": color, "shrinkA": 4, "shrinkB": 4}
        style["connectionstyle"] = f"arc3,rad={-0.05 * (lag != lags[-2])}"
        start, end = (lags.index(lag), rows[parent]), (len(lags) - 1, rows[child])
        axes.annotate("", end, start, arrowprops=style)
    axes.set_xticks(range(len(lags)), [f"t - {lag}" if lag else "t" for lag in lags])
    axes.set_yticks(list(rows.values()), [escape_mathtext(f"{name!s:.30}") for name in rows])
    axes.set_ylim(len(rows) - 0.5, -0.8)
    axes.tick_params(length=0, labelright=True)
    axes.spines[:].set_visible(False)
    count = f"The {len(shown)} best supported of {len(edges):,}" if len(shown) < len(edges) else ""
    axes.set_title(f"{count} lagged edges (blue: positive, orange: negative)".strip().capitalize())
    return figure
