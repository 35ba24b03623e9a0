"""Draw a partially directed graph with matplotlib. Data units are inches at full scale."""

import math
from collections.abc import Collection, Mapping, Sequence
from textwrap import wrap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dagscore.graphs.dags import Arc
from dagscore.names import Floats, Name
from dagscore.plotting.figures import create_subplots, escape_mathtext

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from dagscore.plotting.layout import Layout

FONT_POINTS = 10.0
LABEL_POINTS = 7.5
MAX_LINE_LENGTH = 18
MAX_FIGURE_INCHES = 30.0
LINE_COLOR = "#44515C"
NODE_COLOR = "#F2F6FA"
# Paul Tol's pale and light palettes, which are meant as backgrounds of black text.
CLUSTER_COLORS = ("#BBCCEE", "#CCDDAA", "#FFCCCC", "#EEDD88", "#CCEEFF", "#E0C4EE", "#FFD5A8")
UNDIRECTED_CAPTION = "Lines without an arrowhead have no known direction."
MAX_EDGES = 300
"""More edges are illegible, so callers draw a subgraph or a matrix."""
MAX_LAYERED_EDGES = 40
MAX_LAYERED_DEGREE = 3.0
"""A graph without tiers that exceeds both limits gets a force-directed layout."""

type Tiers = Sequence[Sequence[int]]


class EdgeStyle(NamedTuple):
    """The appearance of one edge. `dashes` are on and off lengths in line widths, as (4, 2).

    `width` is in points. It and `opacity` default to values from the edge's strength.
    """

    color: str = LINE_COLOR
    dashes: tuple[float, ...] = ()
    width: float | None = None
    opacity: float | None = None

    def get_line_options(self, strength: float = 1.0, scale: float = 1.0) -> dict[str, Any]:
        return {
            "color": self.color,
            "linestyle": (0, self.dashes) if self.dashes else "solid",
            "linewidth": scale * (self.width or 0.6 + 1.1 * strength),
            "alpha": 0.3 + 0.7 * strength if self.opacity is None else self.opacity,
        }


class GraphDrawing(NamedTuple):
    """The arguments of `draw_graph`, with the node sizes and the layout."""

    texts: list[str]
    sizes: Floats
    layout: Layout
    arrows: Collection[Arc]
    strengths: Mapping[Arc, float]
    labels: Mapping[Arc, str]
    styles: Mapping[Arc, EdgeStyle]


def add_caption(figure: Figure, lines: Sequence[str]) -> None:
    """Add a caption below the graph."""
    figure.set_figheight(figure.get_figheight() + 0.14 * len(lines))
    figure.supxlabel("\n".join(lines), size=8, color=LINE_COLOR)


def add_legend(figure: Figure, styles: Mapping[str, EdgeStyle]) -> None:
    """Add a legend of edge styles, by their meaning, above the graph."""
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], **style.get_line_options()) for style in styles.values()]
    inches = sum(0.55 + 0.065 * len(meaning) for meaning in styles)  # Line samples and characters.
    row_count = math.ceil(inches / figure.get_figwidth())
    figure.set_figheight(figure.get_figheight() + 0.25 * row_count)
    figure.legend(
        handles,
        list(styles),
        loc="outside upper center",
        ncols=math.ceil(len(styles) / row_count),
        frameon=False,
        fontsize=8,
    )


def plot_graph(
    names: Sequence[Name],
    arrows: Collection[Arc],
    links: Collection[Arc],
    strengths: Mapping[Arc, float] | None = None,
    labels: Mapping[Arc, str] | None = None,
    *,
    styles: Mapping[Arc, EdgeStyle] | None = None,
    tiers: Tiers = (),
) -> Figure:
    """Call `draw_graph` on a new figure that is sized to fit the graph."""
    drawing = _build_drawing(names, arrows, links, strengths, labels, styles, tiers)
    size = np.array(drawing.layout.size)
    scale = min(1.0, MAX_FIGURE_INCHES / size.max())
    width, height = np.maximum(scale * size + 0.4, (5.0, 2.0))
    figure, grid = create_subplots(size=(width, height))
    _render_drawing(grid[0, 0], drawing, np.array([width, height]) - 0.4)
    if drawing.layout.clusters:
        grid[0, 0].set_xlabel(
            "Node colors mark clusters of closely related variables.", size=8, color=LINE_COLOR
        )
    return figure


def draw_graph(
    axes: Axes,
    names: Sequence[Name],
    arrows: Collection[Arc],
    links: Collection[Arc],
    strengths: Mapping[Arc, float] | None = None,
    labels: Mapping[Arc, str] | None = None,
    *,
    styles: Mapping[Arc, EdgeStyle] | None = None,
    tiers: Tiers = (),
) -> None:
    """Draw a graph, scaled down if `axes` is too small.

    Causes are above effects, except in a dense graph without tiers, which is laid out by cluster.

    Parameters
    ----------
    arrows, links
        Directed and undirected edges, by index into `names`. Arrows may form cycles.
    strengths
        Optional weights in [0, 1], which set line width, opacity and attraction in a dense graph.
    labels
        Optional edge labels. A dense graph omits those that another edge would cross.
    styles
        Optional styles of single edges, keyed as in `arrows` and `links`.
    tiers
        Lists of indices, earliest first. Each is drawn as a horizontal band.
    """
    drawing = _build_drawing(names, arrows, links, strengths, labels, styles, tiers)
    _render_drawing(axes, drawing, 1.05 * np.array(axes.bbox.size) / axes.figure.dpi)


def is_dense(edges: Collection[Arc]) -> bool:
    node_count = len({node for edge in edges for node in edge})
    return len(edges) > max(MAX_LAYERED_EDGES, MAX_LAYERED_DEGREE * node_count / 2)


def _measure_text(text: str, points: float) -> tuple[float, float]:
    """Return the width and height of `text` in inches."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font, lines = FontProperties(size=points), text.split("\n")
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    return max(widths) / 72, 1.2 * points * len(lines) / 72


def _build_drawing(
    names: Sequence[Name],
    arrows: Collection[Arc],
    links: Collection[Arc],
    strengths: Mapping[Arc, float] | None,
    labels: Mapping[Arc, str] | None,
    styles: Mapping[Arc, EdgeStyle] | None,
    tiers: Tiers,
) -> GraphDrawing:
    from dagscore.plotting.force_layout import compute_force_layout
    from dagscore.plotting.layout import compute_layered_layout
    from dagscore.plotting.routing import find_label_positions, route_layered_edges

    strengths, labels, edges = strengths or {}, labels or {}, [*arrows, *links]
    texts = ["\n".join(wrap(str(name), MAX_LINE_LENGTH)) for name in names]
    sizes = np.array([_measure_text(text or " ", FONT_POINTS) for text in texts]) * (1.04, 1)
    sizes += (0.18, 0.1)
    label_sizes = {
        edge: np.add(_measure_text(labels[edge], LABEL_POINTS), (0.07, 0.03))
        for edge in edges
        if edge in labels
    }
    tiers = [tier for tier in tiers if tier]
    if not tiers and is_dense(edges):
        weights = {edge: 0.001 + strengths.get(edge, 1.0) for edge in edges}
        layout = compute_force_layout(sizes, weights)
        layout = layout._replace(label_positions=find_label_positions(layout, sizes, label_sizes))
    else:
        label_widths = {edge: size[0] for edge, size in label_sizes.items()}
        layout = compute_layered_layout(
            sizes[:, 0].tolist(), arrows, links, tiers, label_widths, sizes[:, 1].max()
        )
        layout = layout._replace(paths=route_layered_edges(layout, sizes))
    return GraphDrawing(texts, sizes, layout, arrows, strengths, labels, styles or {})


def _render_drawing(axes: Axes, drawing: GraphDrawing, inches: Floats) -> None:
    from matplotlib.patches import FancyBboxPatch, Rectangle

    layout = drawing.layout
    scale = min(1.0, *(inches / layout.size))
    low, high = (layout.size - inches / scale) / 2, (layout.size + inches / scale) / 2
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xticks=[], yticks=[], frame_on=False)
    axes.set_aspect("equal")
    colors = {
        node: color
        for cluster, color in zip(layout.clusters, CLUSTER_COLORS, strict=False)
        for node in cluster
    }
    centered: dict[str, Any] = {"ha": "center", "va": "center", "zorder": 4}
    nodes = zip(drawing.texts, layout.centres, drawing.sizes, strict=True)
    for node, (text, (x, y), (width, height)) in enumerate(nodes):
        corner, style = (x - width / 2, y - height / 2), "round,pad=0,rounding_size=0.06"
        box = FancyBboxPatch(corner, width, height, style, linewidth=0.8 * scale, zorder=3)
        box.set(facecolor=colors.get(node, NODE_COLOR), edgecolor=LINE_COLOR)
        axes.add_artist(box)
        axes.text(x, y, escape_mathtext(text), size=FONT_POINTS * scale, **centered)
    for edge, path in layout.paths.items():
        style_options = drawing.styles.get(edge, EdgeStyle()).get_line_options(
            drawing.strengths.get(edge, 1.0), scale
        )
        _draw_edge(axes, path, edge in drawing.arrows, style_options, scale)
        if edge in layout.label_positions:
            frame = {"boxstyle": "round,pad=0.18", "fc": "white", "lw": 0.6 * scale}
            frame["ec"] = style_options["color"]
            (x, y), text = layout.label_positions[edge], escape_mathtext(drawing.labels[edge])
            axes.text(x, y, text, size=LABEL_POINTS * scale, bbox=frame, **centered)
    for index, (left, bottom, width, height) in enumerate(layout.bands):
        axes.add_artist(Rectangle((left, bottom), width, height, color="#EDEFF1", lw=0, zorder=0))
        title, y = f"Tier {index + 1}", bottom + height / 2
        axes.text(left + 0.12, y, title, size=8 * scale, rotation=90, color=LINE_COLOR, **centered)


def _draw_edge(
    axes: Axes, path: Floats, is_directed: bool, options: dict[str, Any], scale: float
) -> None:
    """Draw the line up to the arrowhead only, so that dashes and opacity leave the head whole."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Polygon

    if is_directed:
        length = 0.075 + 0.016 * options["linewidth"] / scale
        tip = path[-1]
        path = np.vstack([path[0], path[np.linalg.norm(path - tip, axis=1) > length]])
        axis = length * (path[-1] - tip) / np.linalg.norm(path[-1] - tip)
        path, normal = np.vstack([path, tip + axis]), 0.38 * axis[::-1] * [1, -1]
        corners = [tip, tip + axis + normal, tip + axis - normal]
        axes.add_artist(
            Polygon(corners, color=options["color"], alpha=options["alpha"], lw=0, zorder=2)
        )
    axes.add_artist(Line2D(path[:, 0], path[:, 1], solid_capstyle="butt", zorder=1, **options))
