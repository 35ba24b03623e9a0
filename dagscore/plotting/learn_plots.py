"""Plots of a learned graph. `edges` is its edge table, indexed by pairs of node indices."""

from collections.abc import Mapping, Sequence
from textwrap import wrap
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dagscore.graphs.dags import Arc
from dagscore.graphs.equivalence import PDAGEdges
from dagscore.names import Name
from dagscore.plotting.drawing import (
    LINE_COLOR,
    MAX_EDGES,
    UNDIRECTED_CAPTION,
    EdgeStyle,
    Tiers,
    add_caption,
    add_legend,
    is_dense,
    plot_graph,
)
from dagscore.plotting.figures import COLORS, create_subplots, escape_mathtext

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_LABELS = 25
MAX_NODES = 150
MAX_BARS = 30
CAPTION_WIDTH = 75
TICKS = (-100, -10, -5, 0, 2.5, 5, 10, 30, 100, 1000, 10_000, 100_000)
DECISIVE_LOG_FACTOR = 10.0
"""Edges with at least this log Bayes factor are drawn at full opacity."""
MIN_SOLID_STABILITY = 0.8
UNSTABLE_DASHES = (3.0, 1.5)
SIGN_COLORS = {"positive": COLORS[0], "negative": COLORS[1]}
CURVED_TRENDS = ("U-shaped", "inverted U", "non-monotonic")


def plot_learned_graph(
    names: Sequence[Name],
    cpdag: PDAGEdges,
    edges: pd.DataFrame,
    tiers: Tiers,
    affinities: Mapping[Arc, float],
    signed_levels: Mapping[Name, str] = MappingProxyType({}),
) -> Figure:
    """Plot the graph, or its best supported edges if it is large.

    `affinities` attract nodes. `signed_levels` has the level to which a variable's signs refer.
    """
    shown = edges.head(MAX_EDGES if len(edges) <= MAX_EDGES else MAX_EDGES // 3)
    is_complete = len(shown) == len(edges) and len(names) <= MAX_NODES
    nodes = (
        range(len(names)) if is_complete else sorted({v for arc in shown.index for v in arc} or {0})
    )
    node_index = {node: i for i, node in enumerate(nodes)}
    arcs = [(node_index[a], node_index[b]) for a, b in shown.index]
    arrows = [
        arc for arc, original in zip(arcs, shown.index, strict=True) if original in cpdag.arrows
    ]
    has_stability = "stability" in shown and shown["stability"].notna().any()
    support = (shown["log_bayes_factor"].fillna(DECISIVE_LOG_FACTOR) / DECISIVE_LOG_FACTOR).clip(
        0, 1
    )
    support = shown["stability"].fillna(support) if has_stability else support
    strengths = dict(zip(arcs, shown["strength"].fillna(0), strict=True))
    # In a dense graph the many weak edges would hide the strong ones.
    full_strength = np.quantile([*strengths.values()], 0.8) if is_dense(arcs) else 0
    styles, legend = {}, {}
    for arc, trend, value in zip(arcs, shown["trend"], support, strict=True):
        meaning, color = _get_trend_color(trend)
        dashes = UNSTABLE_DASHES if has_stability and value < MIN_SOLID_STABILITY else ()
        value *= min(1, strengths[arc] / full_strength) ** 3 if full_strength else 1
        styles[arc] = EdgeStyle(color, dashes, 0.4 + 4 * strengths[arc], 0.2 + 0.75 * value)
        legend[meaning] = EdgeStyle(color)
    legend = dict(sorted(legend.items(), key=lambda item: (item[0] not in SIGN_COLORS, item[0])))
    if any(style.dashes for style in styles.values()):
        legend[f"stability below {MIN_SOLID_STABILITY}"] = EdgeStyle(dashes=UNSTABLE_DASHES)
    has_slopes = "coefficient" in shown and shown["coefficient"].notna().any()
    values = dict(zip(arcs, shown["coefficient" if has_slopes else "strength"], strict=True))
    # The values of an undirected edge depend on its orientation, so it gets no label.
    labeled = arrows if len(shown) <= MAX_LABELS else []
    labels = {arc: _format_value(values[arc]) for arc in labeled if np.isfinite(values[arc])}
    figure = plot_graph(
        [names[node] for node in nodes],
        arrows,
        sorted(set(arcs) - set(arrows)),
        {arc: affinities[original] for arc, original in zip(arcs, shown.index, strict=True)},
        labels,
        styles=styles,
        tiers=[[node_index[node] for node in tier if node in node_index] for tier in tiers],
    )
    if legend:
        add_legend(figure, legend)
    paler = "are less stable" if has_stability else "have less support"
    paler = f"are weaker or {paler}" if full_strength else paler
    caption = [
        f"Wider edges are stronger; paler ones {paler}."
        + f" Numbers are {'slopes' if has_slopes else 'strengths'}." * bool(labels)
    ]
    signed = shown.loc[shown["trend"].isin(SIGN_COLORS), ["parent", "child"]].to_numpy()
    if levels := [label for name, label in signed_levels.items() if name in set(signed.flat)]:
        text = f"Signs are for {', '.join(levels)}."
        caption += map(escape_mathtext, wrap(text, CAPTION_WIDTH, max_lines=3, placeholder=" ..."))
    if len(arrows) < len(arcs):
        caption.append(UNDIRECTED_CAPTION)
    if not is_complete:
        caption.append(f"Shown: the {len(shown)} best supported of {len(edges):,} edges.")
    add_caption(figure, caption if arcs else ["No edges."])
    return figure


def _get_trend_color(trend: str) -> tuple[str, str]:
    """Return the legend entry and the color of an edge's `trend`."""
    if trend in SIGN_COLORS:
        return trend, SIGN_COLORS[trend]
    return (
        ("non-monotonic", COLORS[2]) if trend in CURVED_TRENDS else ("no single sign", LINE_COLOR)
    )


def _format_value(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}".replace("-", "−")


def plot_weakest_edges(edges: pd.DataFrame) -> Figure:
    """Plot the log Bayes factors of the least supported edges."""
    shown = edges[np.isfinite(edges["log_bayes_factor"])].tail(MAX_BARS)
    figure, grid = create_subplots(size=(6.4, 1.4 + 0.24 * len(shown)))
    axes = grid[0, 0]
    labels = [
        escape_mathtext(f"{parent!s:.30} {'→' if directed else '—'} {child!s:.30}")
        for parent, child, directed in shown[["parent", "child", "directed"]].to_numpy()
    ]
    rows = np.arange(len(shown))
    axes.barh(rows, shown["log_bayes_factor"], xerr=shown.get("se"), color=LINE_COLOR)
    axes.set_yticks(rows, labels)
    axes.invert_yaxis()
    axes.set_xscale("symlog", linthresh=DECISIVE_LOG_FACTOR, linscale=1.5)
    low, high = axes.get_xlim()
    axes.set_xticks([tick for tick in TICKS if low <= tick <= high])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Log Bayes factor for the edge (logarithmic above 10)")
    if len(shown) < len(edges):
        axes.set_title(f"The {len(shown)} least supported of {len(edges):,} edges")
    return figure
