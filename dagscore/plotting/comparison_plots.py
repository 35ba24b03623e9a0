"""Plots of `compare` and `monitor`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dagscore.graphs.dags import Dag, list_arcs
from dagscore.names import Floats, Name
from dagscore.plotting.drawing import draw_graph
from dagscore.plotting.figures import (
    COLORS,
    create_subplots,
    escape_mathtext,
    mark_thresholds,
    wrap_label,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LABEL_WIDTH = 42


def plot_probabilities(
    labels: Sequence[Name], probabilities: Floats, captions: Sequence[str], threshold: float
) -> Figure:
    figure, grid = create_subplots(size=(7.5, 1.2 + 0.4 * len(labels)))
    axes = grid[0, 0]
    bars = axes.barh(range(len(labels)), probabilities, color=COLORS[0], height=0.6)
    axes.bar_label(bars, captions, padding=4)
    axes.set_yticks(range(len(labels)), [wrap_label(label, LABEL_WIDTH) for label in labels])
    axes.axvline(threshold, color="grey", linestyle="--", linewidth=1, zorder=0)
    axes.set(xlim=(0, 1.15), xticks=np.linspace(0, 1, 6), xlabel="Posterior probability")
    axes.invert_yaxis()
    return figure


def plot_candidates(
    names: tuple[Name, ...], dags: Sequence[Dag], labels: Sequence[Name], captions: Sequence[str]
) -> Figure:
    """Draw each DAG, with emphasis on the edges in which they differ."""
    side = 2.6 + 0.25 * min(len(names), 16)
    figure, grid = create_subplots(-(-len(dags) // 2), min(len(dags), 2), (side * 1.15, side))
    common = set.intersection(*(set(list_arcs(dag)) for dag in dags))
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, dag, label, caption in zip(grid.flat, dags, labels, captions, strict=False):
        arcs = list_arcs(dag)
        draw_graph(axes, names, arcs, [], {arc: 0.4 if arc in common else 1.0 for arc in arcs})
        axes.set_title(f"{wrap_label(label, LABEL_WIDTH)}\n{caption}")
    return figure


def plot_looks(looks: pd.DataFrame, thresholds: tuple[float, float]) -> Figure:
    """Plot each column's probability against the row count; of two columns, only the first."""
    figure, grid = create_subplots(size=(7.5, 4.0))
    axes, is_pair = grid[0, 0], looks.shape[1] == 2
    for label, series in (looks.iloc[:, :1] if is_pair else looks).items():
        axes.plot(series.index, series, marker="o", markevery=[-1], label=escape_mathtext(label))
    mark_thresholds(axes, thresholds if is_pair else thresholds[1:])
    subject = f"P({escape_mathtext(looks.columns[0])})" if is_pair else "Posterior probability"
    axes.set(xlabel="Rows", ylabel=subject)
    if not is_pair:
        figure.legend(loc="outside lower center", frameon=False)
    return figure


def plot_prior_scale(curve: pd.Series, best: Name, runner_up: Name, threshold: float) -> Figure:
    """Plot a log Bayes factor against the multiplier of the prior sd, which indexes `curve`."""
    figure, grid = create_subplots(size=(7.5, 4.0))
    axes = grid[0, 0]
    axes.plot(curve.index, curve / np.log(10))
    if 1 in curve.index:
        axes.plot(1, curve.loc[1] / np.log(10), "o", color=COLORS[0], label="As given")
    if 0 < threshold < 1:
        odds = np.log10(threshold / (1 - threshold))
        axes.axhspan(-odds, odds, color="0.92", zorder=0, label="Undecided at even prior odds")
    axes.set_xscale("log")
    axes.set_xticks([1 / 16, 1 / 4, 1, 4, 16], ["1/16", "1/4", "1", "4", "16"])
    axes.minorticks_off()
    axes.set(
        xlabel="Prior sd of the effects, as a multiple of that given",
        ylabel="log₁₀ Bayes factor",
        title=f"{wrap_label(best, LABEL_WIDTH)} over {wrap_label(runner_up, LABEL_WIDTH)}",
    )
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
