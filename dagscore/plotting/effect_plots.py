"""The forest plot of an effect."""

from typing import TYPE_CHECKING

import pandas as pd

from dagscore.plotting.figures import COLORS, create_subplots, escape_mathtext

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PLOTTED_ROWS = 30


def plot_effects(table: pd.DataFrame, title: str, axis_label: str) -> Figure:
    """Draw each row's `estimate` from `low` to `high`, above its `unadjusted` association."""
    shown = table.head(MAX_PLOTTED_ROWS)
    figure, grid = create_subplots(size=(7.5, 1.9 + 0.45 * len(shown)))
    axes, positions = grid[0, 0], pd.RangeIndex(len(shown)).to_numpy()
    axes.axvline(0, color="grey", linestyle="--", linewidth=0.8)
    axes.hlines(positions, shown["low"], shown["high"], color=COLORS[0], linewidth=2)
    axes.plot(shown["estimate"], positions, "o", color=COLORS[0], label="Effect, with its interval")
    axes.plot(
        shown["unadjusted"], positions + 0.2, "x", color=COLORS[1], label="Unadjusted association"
    )
    labels = shown.filter(["contrast", "orientation"]).agg("\n".join, axis=1)
    axes.set_yticks(positions, map(escape_mathtext, labels))
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.set_xlabel(escape_mathtext(axis_label))
    suffix = f" (first {len(shown)} of {len(table)})" if len(shown) < len(table) else ""
    figure.suptitle(escape_mathtext(title + suffix))
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
