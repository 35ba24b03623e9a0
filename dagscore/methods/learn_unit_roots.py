"""Tests of the edges of a series that allow for unit roots and for the number of candidates.

A marginal likelihood treats lagged levels as fixed regressors. With unit roots, the bias of a
series' own coefficient spreads to any regressor that correlates with it by chance, so the null
distribution of that regressor's statistic is wider (Banerjee, Dolado and Mestre 1998).
"""

import math
from collections import Counter

import numpy as np

from dagscore.data.design.residuals import compute_critical_z
from dagscore.data.design.tuning import TUNING
from dagscore.data.sample import Sample
from dagscore.graphs.dags import Arc, Dag
from dagscore.names import Bools, Floats

DICKEY_FULLER_CRITICAL_VALUE = 21.8
"""The 95% quantile of T (1 - autocorrelation) for a detrended random walk of T steps."""
RIDGE = 1e-9
MIN_SCREENED_STATISTIC = 7.0
"""About the 99% quantile of a likelihood ratio statistic with 1 degree of freedom."""


def screen_parents(sample: Sample, variable_count: int) -> Bools:
    """Return the mask [parent, child] of the columns that predict a current value given all others.

    Two lags of an integrated series predict only jointly, so a greedy search would add neither.
    """
    size = len(sample.names)
    is_screened = np.zeros((size, size), np.bool_)
    if sample.n > size:
        statistics = _compute_statistics(sample, list(range(size)))
        is_screened[:, :variable_count] = statistics[:, :variable_count] > MIN_SCREENED_STATISTIC
    return is_screened


def find_spurious_arcs(
    sample: Sample, dag: Dag, series_length: float, is_exempt: Bools
) -> set[Arc]:
    """Eliminate parents backward, at a false discovery rate over all lagged candidates.

    `sample` and `dag` have the p current values first, then each lag. `is_exempt` is the p by p
    mask of contemporaneous arcs that are not tested. Nor is a variable's own first lag, on which
    every test conditions.
    """
    p = len(is_exempt)
    persistence = _compute_persistence(np.diagonal(sample.correlation, p)[:p], series_length)
    families = [sorted({*dag[child], child + p}) for child in range(p)]
    statistics = [_compute_statistics(sample, [j, *families[j]])[0, 1:] for j in range(p)]
    candidate_count, spurious = p * (len(dag) - p - 1), set[Arc]()
    while True:
        # The step-up rule of Benjamini and Hochberg, as a fixed point.
        discovery_count = sum(parent >= p for parents in families for parent in parents) - p
        level = TUNING.lag_discovery_rate * max(discovery_count, 1)
        threshold, previous_count = compute_critical_z(level, candidate_count) ** 2, len(spurious)
        for child, parents in enumerate(families):
            lag_counts, margins = Counter(parent % p for parent in parents), {}
            for parent, statistic in zip(parents, statistics[child].tolist(), strict=True):
                if parent == child + p or (parent < p and is_exempt[parent, child]):
                    continue
                # Two lags of a variable span its difference, which is stationary, so each has
                # a normal coefficient (Sims, Stock and Watson 1990).
                is_level = lag_counts[parent % p] == 1
                weight = is_level * persistence[parent % p] * persistence[child]
                variance = 1 + TUNING.unit_root_variance * weight
                # A current value is tested only to the degree that it can substitute for its lag.
                margins[parent] = statistic / variance - threshold * (1 if parent >= p else weight)
            weakest = min(margins, key=margins.__getitem__, default=None)
            if weakest is not None and margins[weakest] < 0:
                spurious.add((weakest, child))
                parents.remove(weakest)
                statistics[child] = _compute_statistics(sample, [child, *parents])[0, 1:]
        if len(spurious) == previous_count:
            return spurious


def _compute_persistence(autocorrelations: Floats, series_length: float) -> list[float]:
    """Return 1 where a unit root is plausible, falling to 0 at an autocorrelation of 0."""
    odds = autocorrelations / np.maximum(1 - autocorrelations, RIDGE)
    values: list[float] = np.clip(
        DICKEY_FULLER_CRITICAL_VALUE * odds / series_length, 0, 1
    ).tolist()
    return values


def _compute_statistics(sample: Sample, nodes: list[int]) -> Floats:
    """Return the likelihood ratio statistic of each pair of `nodes`, given the others."""
    precision = np.linalg.inv(sample.correlation[nodes][:, nodes] + RIDGE * np.eye(len(nodes)))
    squares = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    dof = max(sample.n - len(nodes) - 0.5, 0)
    statistics: Floats = -dof * np.log1p(-np.clip(squares, 0, math.nextafter(1, 0)))
    return statistics
