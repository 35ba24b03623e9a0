"""Plots of a study's tables. Bands and bars span two standard errors each way."""

from collections.abc import Sequence
from itertools import islice
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dagscore.plotting.figures import create_subplots, escape_mathtext, mark_thresholds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PANELS = 12
MAX_LINES = 8
MAX_ROWS = 40


def plot_bands(
    table: pd.DataFrame, axes: list[str], measure: str, title: str, thresholds: Sequence[float]
) -> Figure:
    """Plot a probability against n: a line per value of the last axis, a panel per the rest."""
    groups = _group_rows(table, axes[:-1], MAX_PANELS)
    figure, grid = _create_panels(len(groups))
    for panel, (caption, rows) in zip(grid, groups, strict=True):
        for label, line in _group_rows(rows, axes[-1:], MAX_LINES):
            mean, margin = line[measure], 2 * line[f"{measure}_se"]
            panel.plot(line["n"], mean, label=escape_mathtext(label))
            panel.fill_between(line["n"], mean - margin, mean + margin, alpha=0.25, linewidth=0)
        mark_thresholds(panel, thresholds)
        panel.set(
            xscale="log",
            xlabel="Rows",
            ylabel=escape_mathtext(title),
            title=escape_mathtext(caption),
        )
        panel.xaxis.set_major_formatter("{x:,.0f}")
        panel.xaxis.set_minor_formatter("")
    _add_legend(figure, grid[0], axes)
    return figure


def plot_calibration(table: pd.DataFrame, axes: list[str]) -> Figure:
    figure, (panel,) = _create_panels(1)
    panel.plot([0, 1], [0, 1], color="grey", linestyle="--", linewidth=0.8)
    for label, line in _group_rows(table, axes, MAX_LINES):
        panel.errorbar(
            line["probability"],
            line["present"],
            2 * line["present_se"],
            fmt="o-",
            label=escape_mathtext(label),
        )
    panel.set(xlabel="Edge probability", ylabel="Proportion of edges in the true graph")
    _add_legend(figure, panel, axes)
    return figure


def plot_summary(summary: pd.DataFrame, axes: list[str], measures: list[str]) -> Figure:
    """Plot a panel per measure: lines over a numeric axis if there is one, otherwise dots."""
    summary = summary.replace([np.inf, -np.inf], np.nan)
    numeric_axes = [a for a in axes if summary[a].dtype.kind in "if" and summary[a].nunique() > 2]
    if not numeric_axes:
        return plot_dots(summary, axes, measures)
    x_axis = max(numeric_axes, key=lambda axis: summary[axis].nunique())
    line_axes = [axis for axis in axes if axis != x_axis]
    summary = summary.sort_values(x_axis, kind="stable")
    figure, grid = _create_panels(len(measures))
    for panel, measure in zip(grid, measures, strict=True):
        for label, line in _group_rows(summary, line_axes, MAX_LINES):
            errors = _compute_error_bars(line, measure)
            panel.errorbar(
                line[x_axis], line[measure], errors, fmt="o-", label=escape_mathtext(label)
            )
        panel.set(xlabel=escape_mathtext(x_axis), ylabel=measure.replace("_", " "))
        if 0 < 20 * summary[x_axis].min() <= summary[x_axis].max():
            panel.set_xscale("log")
    _add_legend(figure, grid[0], line_axes)
    return figure


def plot_dots(summary: pd.DataFrame, axes: list[str], measures: list[str]) -> Figure:
    """Plot a panel per measure, with a dot for each of the first `MAX_ROWS` rows."""
    summary = summary.head(MAX_ROWS).replace([np.inf, -np.inf], np.nan)
    labels = [
        fill(", ".join(f"{axis} = {summary[axis].iloc[row]}" for axis in axes), 45)
        for row in range(len(summary))
    ]
    size = (max(3.0, 10 / len(measures)), 1.2 + 0.4 * len(summary))
    figure, grid = create_subplots(1, len(measures), size, sharey=True)
    for panel, measure in zip(grid.flat, measures, strict=True):
        errors = _compute_error_bars(summary, measure) if f"{measure}_se" in summary else None
        panel.errorbar(summary[measure], range(len(summary)), xerr=errors, fmt="o")
        panel.set_xlabel(escape_mathtext(measure.replace("_", " ")))
        panel.grid(axis="y", alpha=0.3)
    grid[0, 0].set_yticks(range(len(summary)), map(escape_mathtext, labels))
    grid[0, 0].set_ylim(max(len(summary), 1) - 0.5, -0.5)
    return figure


def _compute_error_bars(summary: pd.DataFrame, measure: str) -> list[pd.Series[float]]:
    """Return lower and upper bars of two standard errors. Only a logarithm can be negative."""
    mean, margin = summary[measure], 2 * summary[f"{measure}_se"]
    return [margin if measure.startswith("log") else margin.clip(upper=mean), margin]


def _group_rows(table: pd.DataFrame, axes: list[str], limit: int) -> list[tuple[str, pd.DataFrame]]:
    if not axes:
        return [("", table)]
    return [
        (", ".join(f"{axis} = {value}" for axis, value in zip(axes, values, strict=True)), rows)
        for values, rows in islice(table.groupby(axes, sort=False), limit)
    ]


def _create_panels(panel_count: int) -> tuple[Figure, list[Any]]:
    column_count = 2 if panel_count == 4 else min(panel_count, 3)
    size = (7.0 if panel_count == 1 else 4.8, 4.0)
    figure, grid = create_subplots(-(-panel_count // column_count), column_count, size)
    for unused_panel in grid.flat[panel_count:]:
        unused_panel.set_axis_off()
    return figure, list(grid.flat[:panel_count])


def _add_legend(figure: Figure, panel: Any, axes: list[str]) -> None:
    if axes:
        handles, labels = panel.get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
