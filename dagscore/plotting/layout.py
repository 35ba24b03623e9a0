"""Layered graph layout (Sugiyama's method), with causes above effects."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, pairwise
from statistics import fmean
from typing import NamedTuple

import networkx as nx
import numpy as np

from dagscore.graphs.dags import Arc
from dagscore.names import Floats

LAYER_SPACING = 0.55
LABELED_LAYER_SPACING = 0.8
MIN_ROW_WIDTH = 4.5
NODE_SPACING = 0.22
TIER_TITLE_WIDTH = 0.2
"""All lengths in this module are in inches, before scaling."""
SWEEP_COUNT = 8
MAX_RESTARTS = 20
RESTART_NODE_BUDGET = 1000
"""Larger graphs get fewer restarts of crossing minimization, so that its time stays bounded."""


class Layout(NamedTuple):
    """Node centers, each edge's polyline from its first node to its second, and the total size.

    `bands` holds each tier's left, bottom, width and height; `clusters` holds node indices.
    """

    centres: Floats
    paths: dict[Arc, Floats]
    size: tuple[float, float]
    label_positions: dict[Arc, Floats]
    bands: Sequence[Floats] = ()
    clusters: tuple[tuple[int, ...], ...] = ()


def compute_layered_layout(
    widths: Sequence[float],
    arrows: Iterable[Arc],
    links: Iterable[Arc],
    tiers: Sequence[Sequence[int]] = (),
    label_widths: Mapping[Arc, float] | None = None,
    node_height: float = 0.25,
) -> Layout:
    """Lay out nodes of the given `widths`, with each of `tiers` above the next.

    Arrows point down, unless they close a cycle. Each label gets space of its own on its edge.
    """
    edges, label_widths = sorted(arrows) + sorted(links), label_widths or {}
    # The node -k lies between tiers k - 1 and k.
    constraints: nx.DiGraph[int] = nx.DiGraph()
    constraints.add_nodes_from(range(len(widths)))
    for index, tier in enumerate(tiers, 1):
        constraints.add_edges_from(arc for v in tier for arc in ((-index, v), (v, -index - 1)))
    downward = {}
    for a, b in edges:
        downward[a, b] = (b, a) if nx.has_path(constraints, b, a) else (a, b)
        constraints.add_edge(*downward[a, b])
    depths = _assign_layers(constraints, tiers)
    spacing = node_height + (LABELED_LAYER_SPACING if label_widths else LAYER_SPACING)
    components = sorted(
        (sorted(v for v in each if v >= 0) for each in nx.weakly_connected_components(constraints)),
        key=lambda component: (not (tiers and tiers[0][0] in component), -len(component)),
    )
    layouts = [
        _compute_component_layout(
            {node: widths[node] for node in component},
            depths,
            {edge: arc for edge, arc in downward.items() if arc[0] in component},
            label_widths,
            spacing,
            margin=NODE_SPACING + TIER_TITLE_WIDTH * bool(tiers and index == 0),
        )
        for index, component in enumerate(components)
    ]
    corners, size = _pack_boxes([layout.size for layout in layouts])
    centers, paths, positions = np.empty((len(widths), 2)), dict[Arc, Floats](), dict[Arc, Floats]()
    for component, layout, corner in zip(components, layouts, corners, strict=True):
        centers[component] = layout.centres + corner
        paths |= {edge: path + corner for edge, path in layout.paths.items()}
        positions |= {edge: point + corner for edge, point in layout.label_positions.items()}
    padding, width = node_height / 2 + 0.14, layouts[0].size[0]
    bands = [
        np.array([0, ys.min() - padding, width, np.ptp(ys) + 2 * padding])
        for ys in (centers[list(tier), 1] for tier in tiers)
    ]
    return Layout(centers, paths, size, positions, bands)


def _pack_boxes(sizes: list[tuple[float, float]]) -> tuple[Floats, tuple[float, float]]:
    """Shelf-pack boxes from the top. Return their lower left corners and the total size."""
    area = sum(width * height for width, height in sizes)
    limit = max(MIN_ROW_WIDTH, 1.3 * area**0.5, *(width for width, _ in sizes))
    left = top = right = bottom = 0.0
    corners = []
    for width, height in sizes:
        if left + width > limit:
            left, top = 0.0, bottom
        corners.append((left, top + height))
        left += width
        right, bottom = max(right, left), max(bottom, top + height)
    return np.array([(x, bottom - y) for x, y in corners]), (right, bottom)


def _compute_component_layout(
    widths: Mapping[int, float],
    depths: Mapping[int, int],
    downward: Mapping[Arc, Arc],
    label_widths: Mapping[Arc, float],
    spacing: float,
    margin: float,
) -> Layout:
    """Lay out the nodes in `widths`. `downward` gives each edge's upper and lower node."""
    # Labels are nodes in layers of their own, as in Graphviz.
    step = 2 if label_widths else 1
    local_index = {node: index for index, node in enumerate(widths)}
    ranks = {depth: rank for rank, depth in enumerate(sorted({depths[node] for node in widths}))}
    depth, node_widths = [step * ranks[depths[node]] for node in widths], list(widths.values())
    layered_graph: nx.DiGraph[int] = nx.DiGraph()
    layered_graph.add_nodes_from(range(len(widths)))
    chains, label_nodes = {}, {}
    for edge, arc in sorted(downward.items()):
        # Insert a narrow dummy node in each layer that an edge spans, to route it around the nodes.
        top, bottom = local_index[arc[0]], local_index[arc[1]]
        crossed = range(depth[top] + 1, depth[bottom])
        chain = [top, *range(len(depth), len(depth) + len(crossed)), bottom]
        depth += crossed
        node_widths += [-NODE_SPACING / 3] * len(crossed)
        if edge in label_widths:
            label_nodes[edge] = chain[1 + 2 * (len(crossed) // 4)]
            node_widths[label_nodes[edge]] = label_widths[edge]
        nx.add_path(layered_graph, chain)
        chains[edge] = chain if edge == arc else chain[::-1]
    layers: list[list[int]] = [[] for _ in range(max(depth) + 1)]
    for node in nx.dfs_preorder_nodes(layered_graph.to_undirected(as_view=True)):
        layers[depth[node]].append(node)
    layers = _minimize_crossings([layer for layer in layers if layer], layered_graph)
    x = _assign_coordinates(layers, layered_graph, node_widths) + margin
    y = np.array(depth) / step
    points = np.column_stack([x, (y.max() - y + 0.5) * spacing])
    right = float((x + np.array(node_widths) / 2).max()) + NODE_SPACING
    return Layout(
        points[: len(widths)],
        {edge: points[chain] for edge, chain in chains.items()},
        (right, float(y.max() + 1) * spacing),
        {edge: points[node] for edge, node in label_nodes.items()},
    )


def _assign_layers(graph: nx.DiGraph[int], tiers: Sequence[Sequence[int]]) -> dict[int, int]:
    """Layer by longest path. A tier takes one layer, unless a path joins two of its nodes."""
    order, depth = list(nx.topological_sort(graph)), dict.fromkeys(graph, 0)
    for tier in (*tiers, ()):
        for node in order:
            below_parents = (depth[parent] + (parent >= 0) for parent in graph.pred[node])
            depth[node] = max([depth[node], *below_parents])
        roots = [node for node in tier if nx.ancestors(graph, node).isdisjoint(tier)]
        depth |= dict.fromkeys(roots, max((depth[node] for node in roots), default=0))
    tiered = {node for tier in tiers for node in tier}
    for node in reversed(order):
        # Moving a node with more children than parents down shortens the edges.
        if node >= 0 and node not in tiered and graph.out_degree(node) > graph.in_degree(node):
            depth[node] = min(depth[child] for child in graph.succ[node]) - 1
    return depth


def _minimize_crossings(layers: list[list[int]], layered_graph: nx.DiGraph[int]) -> list[list[int]]:
    """Sort the layers by barycenter in alternating sweeps; return the best ordering."""
    position: dict[int, float] = {}

    def count_crossings() -> int:
        return sum(
            (position[a] - position[c]) * (position[b] - position[d]) < 0
            for layer in layers
            for (a, b), (c, d) in combinations(layered_graph.out_edges(layer), 2)
        )

    orderings, rng = [], np.random.default_rng(0)
    for restart in range(min(MAX_RESTARTS, 1 + RESTART_NODE_BUDGET // len(layered_graph))):
        layers = [rng.permutation(layer).tolist() if restart else layer for layer in layers]
        position.update((node, i / len(layer)) for layer in layers for i, node in enumerate(layer))
        for sweep in range(SWEEP_COUNT):
            neighbors = layered_graph.succ if sweep % 2 else layered_graph.pred
            for layer in layers[:: -1 if sweep % 2 else 1]:
                layer.sort(
                    key=lambda node: fmean(position[other] for other in neighbors[node] or [node])
                )
                position.update((node, (i + 0.5) / len(layer)) for i, node in enumerate(layer))
            orderings.append((count_crossings(), [list(layer) for layer in layers]))
        if min(orderings)[0] == 0:
            break
    return min(orderings)[1]


def _assign_coordinates(
    layers: list[list[int]], layered_graph: nx.DiGraph[int], node_widths: list[float]
) -> Floats:
    """Move each node toward its neighbors' mean x, subject to the layer's order and spacing."""
    from scipy.optimize import isotonic_regression

    x = np.zeros(len(node_widths))
    for layer in (layers + layers[::-1]) * SWEEP_COUNT:
        packed = np.cumsum(
            [0, *((node_widths[a] + node_widths[b]) / 2 + NODE_SPACING for a, b in pairwise(layer))]
        )
        barycenters = [
            fmean(x[other] for other in [*nx.all_neighbors(layered_graph, node)] or [node])
            for node in layer
        ]
        x[layer] = packed + isotonic_regression(barycenters - packed).x
    return x - min((x[node] - node_widths[node] / 2 for node in layered_graph), default=0.0)
