"""The user's graph, with the edges that the data oppose and those that it lacks."""

from collections.abc import Collection, Mapping
from itertools import islice
from typing import TYPE_CHECKING

from dagscore.graphs.causal import CausalGraph
from dagscore.graphs.dags import Arc
from dagscore.plotting.drawing import MAX_EDGES, EdgeStyle, add_caption, add_legend, plot_graph
from dagscore.plotting.figures import COLORS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_MISSING_EDGES = 8
MAX_NODES = 150
SUPPORTED, UNSUPPORTED, UNTESTED = "Supported edge", "Unsupported edge", "Edge with no test"
STYLES = {
    SUPPORTED: EdgeStyle(width=1.3),
    UNSUPPORTED: EdgeStyle(COLORS[0], (1.0, 1.6), 1.6),
    UNTESTED: EdgeStyle(width=1.0, opacity=0.35),
    "Missing edge: violated": EdgeStyle(COLORS[1], (3.5, 1.5), 2.0),
    "Missing edge: undecided": EdgeStyle(COLORS[4], (3.5, 2.5), 1.2),
}


def plot_checked_graph(
    graph: CausalGraph,
    tested: Collection[Arc],
    unsupported: Collection[Arc],
    missing: Mapping[Arc, str],
    caption: str,
) -> Figure:
    """Plot `graph`, or only its flagged edges if it is large. `missing` gives each one's status."""
    kinds, captions = {}, [caption]
    tested_pairs, unsupported_pairs = (set(map(frozenset, each)) for each in (tested, unsupported))
    for arc in sorted(graph.edges.arrows | graph.edges.links):
        pair = frozenset(arc)
        kinds[arc] = SUPPORTED if pair in tested_pairs else UNTESTED
        kinds[arc] = UNSUPPORTED if pair in unsupported_pairs else kinds[arc]
    is_large = len(kinds) > MAX_EDGES or len(graph.names) > MAX_NODES
    if is_large:
        kinds = dict.fromkeys(islice(unsupported, MAX_MISSING_EDGES), UNSUPPORTED)
        captions.append("The graph is too large to draw, so only the worst edges are shown.")
    for arc, status in islice(missing.items(), MAX_MISSING_EDGES):
        kinds[arc] = f"Missing edge: {status}"
    if len(missing) > MAX_MISSING_EDGES:
        captions.append(f"The strongest {MAX_MISSING_EDGES} of {len(missing):,} missing edges.")
    if missing:
        captions.append("Numbers rank the missing edges. Adding the first may remove the others.")
    nodes = (
        sorted({v for arc in kinds for v in arc} or {0}) if is_large else range(len(graph.names))
    )
    index = {node: i for i, node in enumerate(nodes)}
    arcs = {arc: (index[arc[0]], index[arc[1]]) for arc in kinds}
    figure = plot_graph(
        [f"{graph.names[v]} (latent)" if v in graph.latents else graph.names[v] for v in nodes],
        [new for arc, new in arcs.items() if arc not in graph.edges.links],
        [new for arc, new in arcs.items() if arc in graph.edges.links],
        labels={arcs[arc]: str(rank) for rank, arc in enumerate(missing, 1) if arc in arcs},
        styles={arcs[arc]: STYLES[kind] for arc, kind in kinds.items()},
    )
    if kinds:
        add_legend(figure, {kind: s for kind, s in STYLES.items() if kind in kinds.values()})
    add_caption(figure, captions)
    return figure
