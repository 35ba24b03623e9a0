"""The fitted curve or group means of each edge, with intervals."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from dagscore.effects.curves import EffectCurve
from dagscore.graphs.dags import Arc
from dagscore.plotting.drawing import LINE_COLOR, add_caption
from dagscore.plotting.figures import COLORS, create_subplots, wrap_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 16
PANEL_INCHES = (3.0, 2.4)


def plot_effect_curves(
    curves: Mapping[Arc, EffectCurve], arrows: Collection[Arc], edge_count: int
) -> Figure:
    """Plot one panel for each curve, of a graph with `edge_count` edges."""
    column_count = int(np.clip(np.ceil(len(curves) ** 0.5), 1, 4))
    row_count = max(1, -(-len(curves) // column_count))
    size = (max(PANEL_INCHES[0], 5.5 / column_count), PANEL_INCHES[1])
    figure, grid = create_subplots(row_count, column_count, size)
    for axes, (arc, curve) in zip(grid.flat, curves.items(), strict=False):
        _draw_curve(axes, curve)
        if arc not in arrows:
            axes.set_title("undirected", loc="right", size=7, color=LINE_COLOR, pad=2)
    for axes in grid.flat[len(curves) :]:
        axes.set_axis_off()
    caption = [
        "Each child against one parent, averaged over its other parents, with 95% intervals."
    ]
    if len(curves) < edge_count:
        caption.append(f"Shown: {len(curves)} of {edge_count:,} edges, best supported first.")
    add_caption(figure, caption if edge_count else ["No edges."])
    return figure


def _draw_curve(axes: Axes, curve: EffectCurve) -> None:
    parent, child, points, bands = curve
    handles = []
    for index, (color, (values, low, high)) in enumerate(zip(COLORS, bands.values(), strict=False)):
        if parent.levels:
            positions = np.arange(len(points)) + 0.13 * (index - (len(bands) - 1) / 2)
            axes.vlines(positions, low, high, color=color, linewidth=1.2)
            handles += axes.plot(positions, values, "o", color=color, markersize=4)
        else:
            axes.fill_between(points, low, high, color=color, alpha=0.2, linewidth=0)
            handles += axes.plot(points, values, color=color)
    if parent.levels:
        labels = [wrap_label(parent.levels[int(code)], 14) for code in points]
        is_long = len(labels) * max(map(len, labels)) > 30
        axes.set_xticks(range(len(points)), labels)
        for label in axes.get_xticklabels() if is_long else ():
            label.set(rotation=40, ha="right", rotation_mode="anchor")
        axes.set_xlim(-0.5, len(points) - 0.5)
    else:
        axes.locator_params(axis="x", nbins=4)  # More labels of five digits would overlap.
    levels = [wrap_label(child.levels[code], 14) for code in bands if code is not None]
    title = wrap_label(child.label, 32)
    if len(levels) > 1:
        title = f"P({title})"
        axes.legend(
            handles, levels, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize=7,
            frameon=False, borderaxespad=0, handlelength=1, columnspacing=1,
        )  # fmt: skip
    elif levels:
        title = f"P({wrap_label(child.label, 20)} = {levels[0]})"
    axes.set_xlabel(wrap_label(parent.label, 32), size=9)
    axes.set_ylabel(title, size=9)
    axes.tick_params(labelsize=8)
