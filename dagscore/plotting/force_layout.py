"""Force-directed layout of a dense graph, in which strongly connected nodes lie together."""

from collections.abc import Mapping

import networkx as nx
import numpy as np

from dagscore.graphs.dags import Arc
from dagscore.names import Floats
from dagscore.plotting.layout import Layout

AREA_PER_NODE = 1.9
NODE_MARGIN = 0.42
"""Lengths are in inches."""
MIN_MODULARITY = 0.3
"""Below this conventional value, the communities are not reported as clusters."""
LOUVAIN_RUNS = 10
RESOLUTION = 1.25
"""At 1, modularity merges small adjacent clusters, such as two of the Big Five scales."""
INTER_CLUSTER_WEIGHT = 0.15
SEPARATION_STEPS = 200
BENDS = (0.0, 0.1, -0.1, 0.2, -0.2, 0.35, -0.35)
CURVE_STEPS = np.linspace(0, 1, 101)[:, None]


def compute_force_layout(sizes: Floats, weights: Mapping[Arc, float]) -> Layout:
    """Lay out boxes of the given `sizes` by Fruchterman-Reingold. Paths are sampled curves."""
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(range(len(sizes)))
    mean_weight = np.mean([*weights.values()])
    graph.add_weighted_edges_from(
        (a, b, weight / mean_weight) for (a, b), weight in sorted(weights.items())
    )
    clusters = _find_clusters(graph)
    membership = {node: index for index, cluster in enumerate(clusters) for node in cluster}
    for a, b, attributes in graph.edges(data=True):
        if membership.get(a) != membership.get(b):
            attributes["weight"] *= INTER_CLUSTER_WEIGHT
    positions = nx.spring_layout(
        graph,
        pos=nx.kamada_kawai_layout(graph, weight=None),
        iterations=300,
        seed=0,
        method="energy",
    )
    centers = np.array([positions[node] for node in graph])
    centers -= centers.mean(axis=0)
    centers = centers @ np.linalg.svd(centers, full_matrices=False).Vh.T  # The long axis is x.
    area = len(sizes) * AREA_PER_NODE * max(1.0, sizes[:, 0].mean()) ** 0.5
    centers *= np.sqrt(area * np.array([1.25, 0.8])) / np.ptp(centers, axis=0)
    centers = _separate_boxes(centers, sizes + NODE_MARGIN)
    paths = {edge: _route_edge(edge, centers, sizes) for edge in weights}
    points = np.vstack([centers - sizes / 2, centers + sizes / 2, *paths.values()])
    corner, (width, height) = points.min(axis=0) - 0.1, np.ptp(points, axis=0) + 0.2
    paths = {edge: path - corner for edge, path in paths.items()}
    return Layout(centers - corner, paths, (width, height), {}, clusters=clusters)


def _find_clusters(graph: nx.Graph[int]) -> tuple[tuple[int, ...], ...]:
    """Return the Louvain communities of several nodes, largest first, if they are distinct."""
    partitions = (
        nx.community.louvain_communities(graph, resolution=RESOLUTION, seed=i)
        for i in range(LOUVAIN_RUNS)
    )
    communities = max(
        partitions, key=lambda each: nx.community.modularity(graph, each, resolution=RESOLUTION)
    )
    if nx.community.modularity(graph, communities) < MIN_MODULARITY:
        return ()
    clusters = (tuple(sorted(each)) for each in communities if len(each) > 1)
    return tuple(sorted(clusters, key=lambda cluster: (-len(cluster), cluster)))


def _separate_boxes(centers: Floats, sizes: Floats) -> Floats:
    """Move overlapping boxes apart along the line between their centers."""
    required = (sizes[:, None] + sizes) / 2
    for _ in range(SEPARATION_STEPS):
        offsets = centers[:, None] - centers
        distances = np.linalg.norm(offsets / required, axis=2).clip(1e-6)
        np.fill_diagonal(distances, 1)
        if distances.min() > 0.99:
            break
        overlaps = (1 - distances).clip(0) / distances
        centers = centers + 0.3 * (overlaps[..., None] * offsets).sum(axis=1)
    return centers


def _route_edge(edge: Arc, centers: Floats, sizes: Floats) -> Floats:
    """Return the least bent curve that avoids the other nodes, clipped to its own two."""
    start, end = centers[list(edge)]
    straight = start + CURVE_STEPS * (end - start)
    bow = 2 * CURVE_STEPS * (1 - CURVE_STEPS) * (end - start)[::-1] * [1, -1]
    curves = straight + np.array(BENDS)[:, None, None] * bow
    is_inside = (abs(curves[:, :, None] - centers) < sizes / 2 + 0.05).all(axis=3)
    best = np.delete(is_inside, edge, axis=2).sum(axis=(1, 2)).argmin()
    is_visible = ~(abs(curves[best, :, None] - [start, end]) < sizes[list(edge)] / 2).all(2).any(1)
    path: Floats = curves[best, is_visible]
    return path
