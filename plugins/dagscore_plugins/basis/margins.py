"""The marginal distributions of columns: normal scores and departure from normality."""

import math
from functools import cache

import numpy as np

from dagscore.plugin import Floats, Ints
from dagscore_plugins.basis.tails import ColumnShapes

MAX_JARQUE_BERA = 14.0
"""The Jarque-Bera statistic that a normal sample exceeds with probability about 0.001."""


@cache
def _tabulate_normal_cdf() -> tuple[Floats, Floats]:
    # Importing scipy.special would add 0.2 s to every first call.
    z = np.linspace(-6, 6, 1201)
    return np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in z.tolist()]), z


def compute_normal_scores(counts: Ints) -> Floats:
    """Compute the mean of a standard normal variable within each of the ordered groups `counts`."""
    thresholds = np.interp(np.cumsum(counts[:-1]) / counts.sum(), *_tabulate_normal_cdf())
    densities = np.zeros(len(counts) + 1)
    densities[1:-1] = np.exp(-(thresholds**2) / 2) / math.sqrt(2 * math.pi)
    scores: Floats = (densities[:-1] - densities[1:]) * (counts.sum() / counts)
    return scores


def compute_jarque_bera(shapes: ColumnShapes, n: int) -> Floats:
    """Compute each column's statistic of departure from normality."""
    return n * (shapes.skewness**2 / 6 + shapes.kurtosis**2 / 24)


def estimate_entropy(values: Floats) -> float:
    """Estimate the differential entropy from a histogram whose edges are normal quantiles."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return -math.inf
    positions = (np.cumsum(counts) - counts / 2) / len(values)
    probabilities, z = _tabulate_normal_cdf()
    low, high = np.interp(positions[[0, -1]], probabilities, z).tolist()
    grid = np.linspace(low, high, 3 + round(len(values) ** (1 / 3)))
    edges = np.interp(grid, z, probabilities)
    shares, widths = np.diff(edges), np.diff(np.interp(edges, positions, distinct))
    return float(shares @ np.log(widths / shares) / shares.sum())
