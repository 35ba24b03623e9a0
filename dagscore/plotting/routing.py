"""Curves of edges, and positions of their labels. Lengths are in inches."""

from collections.abc import Mapping

import numpy as np

from dagscore.graphs.dags import Arc
from dagscore.names import Floats
from dagscore.plotting.layout import Layout

MAX_PORT_SPACING = 0.16
MAX_SLOPE = 1.0
"""The largest horizontal change for each unit of height where an edge crosses a layer."""
SAMPLES_PER_LAYER = 25


def route_layered_edges(layout: Layout, sizes: Floats) -> dict[Arc, Floats]:
    """Sample each edge's curve. Its endpoints are spaced along the nodes' top or bottom sides."""
    paths = {edge: points.copy() for edge, points in layout.paths.items()}
    sides: dict[tuple[int, float], list[tuple[float, Arc, int]]] = {}
    for edge, points in paths.items():
        for end, inner in ((0, 1), (-1, -2)):
            side = (edge[end], np.sign(points[inner, 1] - points[end, 1]))
            sides.setdefault(side, []).append((points[inner, 0], edge, end))
    for (node, direction), ends in sides.items():
        width, height = sizes[node]
        step = min(MAX_PORT_SPACING, width / len(ends))
        for index, (_, edge, end) in enumerate(sorted(ends)):
            paths[edge][end] += (step * (index - (len(ends) - 1) / 2), direction * height / 2)
    return {edge: _interpolate_points(points) for edge, points in paths.items()}


def _interpolate_points(points: Floats) -> Floats:
    """Interpolate x against y without overshoot, so that the curve stays clear of the nodes."""
    from scipy.interpolate import CubicHermiteSpline, PchipInterpolator

    x, heights = points[:, 0], abs(points[:, 1] - points[0, 1])
    slopes = PchipInterpolator(heights, x)(heights, 1).clip(-MAX_SLOPE, MAX_SLOPE)
    y = np.linspace(points[0, 1], points[-1, 1], SAMPLES_PER_LAYER * len(points))
    return np.column_stack([CubicHermiteSpline(heights, x, slopes)(abs(y - y[0])), y])


def find_label_positions(
    layout: Layout, sizes: Floats, label_sizes: Mapping[Arc, Floats]
) -> dict[Arc, Floats]:
    """Put each label on its edge, clear of nodes, labels and other edges; omit it otherwise."""
    positions = {}
    centers = layout.centres
    for edge, size in label_sizes.items():
        path = layout.paths[edge]
        candidates = path[len(path) // 6 : -len(path) // 4 : 2]
        others = np.vstack([points for other, points in layout.paths.items() if other != edge])
        clearances = np.minimum(
            (abs(candidates[:, None] - others) - size / 2).max(axis=2).min(axis=1),
            (abs(candidates[:, None] - centers) - (sizes + size) / 2).max(axis=2).min(axis=1),
        )
        if len(candidates) and clearances.max() > 0:
            positions[edge] = candidates[clearances.argmax()]
            centers, sizes = np.vstack([centers, positions[edge]]), np.vstack([sizes, size])
    return positions
