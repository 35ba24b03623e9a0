"""Edge probabilities as a shaded graph and as a heat map."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dagscore.names import Floats, Name
from dagscore.plotting.drawing import MAX_EDGES, UNDIRECTED_CAPTION, Tiers, add_caption, plot_graph
from dagscore.plotting.figures import create_subplots, escape_mathtext
from dagscore.sampling.summaries import CONSENSUS_ODDS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_PROBABILITY = 0.2
MAX_LABELS = 60
MAX_ANNOTATED_NODES = 12
"""The heat map prints its values for at most this many variables."""


def plot_shaded_graph(
    names: Sequence[Name], adjacency: Floats, arrows: Floats, converged: bool, tiers: Tiers = ()
) -> Figure:
    """Plot edges shaded by adjacency probability, directed where one orientation dominates."""
    pairs = np.argwhere(np.triu(adjacency >= MIN_PROBABILITY)).tolist()
    pairs.sort(key=lambda pair: -adjacency[pair[0], pair[1]])
    is_directed = (arrows > adjacency / 2) & (arrows >= CONSENSUS_ODDS * arrows.T)
    edges = [(b, a) if is_directed[b, a] else (a, b) for a, b in pairs[:MAX_EDGES]]
    strengths = {edge: float(adjacency[edge]) for edge in edges}
    uncertain = {
        edge: f"{probability:.2f}" for edge, probability in strengths.items() if probability < 0.95
    }
    directed = {edge for edge in edges if is_directed[edge]}
    labels = uncertain if len(uncertain) <= MAX_LABELS else None
    figure = plot_graph(names, directed, set(edges) - directed, strengths, labels, tiers=tiers)
    title = f"Edges with probability {MIN_PROBABILITY} or more"
    if len(pairs) > MAX_EDGES:
        title = f"The {MAX_EDGES} most probable edges"
    figure.suptitle(_format_title(title, converged), size=11)
    caption = ["Numbers are probabilities below 0.95."] if labels else []
    caption += [UNDIRECTED_CAPTION] if len(directed) < len(edges) else []
    add_caption(figure, caption)
    return figure


def plot_heatmap(
    names: Sequence[Name], adjacency: Floats, arrows: Floats, converged: bool
) -> Figure:
    """Plot the adjacency and arrow probabilities as two heat maps."""
    node_count = len(names)
    side = float(np.clip(2.5 + 0.2 * node_count, 4.5, 10.0))
    figure, grid = create_subplots(1, 2, size=(side + 0.5, side))
    panels = ((adjacency, "Adjacent"), (arrows, "Arrow from row to column"))
    for axes, (matrix, title) in zip(grid[0], panels, strict=True):
        image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        axes.set_title(title, size=11)
        ticks = range(0, node_count, -(-node_count // MAX_LABELS))
        labels = [escape_mathtext(str(names[tick])[:24]) for tick in ticks]
        axes.set_xticks(ticks, labels, rotation=90, size=9 if node_count <= 30 else 7)
        axes.set_yticks(ticks, labels, size=9 if node_count <= 30 else 7)
        for row, column in (
            np.argwhere(matrix >= 0.005) if node_count <= MAX_ANNOTATED_NODES else ()
        ):
            value = matrix[row, column]
            color = "white" if value > 0.6 else "black"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=7, color=color)
    figure.colorbar(image, ax=grid[0], shrink=0.7)
    figure.suptitle(_format_title("Posterior probability", converged), size=11)
    return figure


def _format_title(title: str, converged: bool) -> str:
    return title if converged else f"Not converged. {title}"
