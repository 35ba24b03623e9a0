"""Tests of dependence within groups and along an order. All of them work on ranks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dagscore.data.design.keys import Layout
from dagscore.data.design.residuals import (
    center_groups,
    compute_critical_z,
    compute_group_means,
    find_group_level,
    remove_regressors,
)
from dagscore.data.design.tuning import TUNING
from dagscore.names import Bools, Floats, Ints

TESTED_LAGS = (1, 2, 3)
UNIFORM_KURTOSIS, MAX_KURTOSIS = 1.8, 10.0
MAX_UNEXPLAINED_RATIO = 0.5
MAX_RESTART_RATIO = 0.1
MAX_RUN_RATIO = 0.2
"""A column lies in blocks if its value changes this much less often than when shuffled."""


class Clustering(NamedTuple):
    """Each column's intraclass correlation (0 unless significant), and the mean group size."""

    correlations: Floats
    group_size: float

    @property
    def inflation(self) -> float:
        """The largest relative increase in the variance of a column's mean."""
        return float((self.group_size - 1) * self.correlations.max())

    @property
    def pair_inflation(self) -> float:
        """The largest relative increase in the variance of a correlation."""
        largest = np.sort(np.append(self.correlations, 0))[-2:]
        return float((self.group_size - 1) * largest.prod())


def standardize_columns(values: Floats) -> Floats:
    """Scale each column to mean 0 and variance 1. NaN and constant columns become 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        means = values.mean(axis=0)
        if np.isnan(means).any():
            means = compute_group_means(values, np.zeros(len(values), np.int64))[0]
            centered: Floats = np.nan_to_num(values - means)
        else:
            centered = values - means
        sds = np.sqrt(np.einsum("ij,ij->j", centered, centered) / len(values))
        centered /= np.where(sds > 1e-14 * np.abs(means), sds, np.inf)
    return centered


def compute_rank_scores(values: Floats) -> Floats:
    return standardize_columns(pd.DataFrame(values).rank().to_numpy())


def measure_clustering(scores: Floats, groups: Ints) -> Clustering:
    """Run a one-way analysis of variance on each column of centered `scores`."""
    from scipy.special import fdtrc

    sizes, n = np.bincount(groups), len(groups)
    count = len(sizes)
    if not 1 < count < n:
        return Clustering(np.zeros(scores.shape[1]), 1.0)
    total, between = (scores**2).sum(axis=0), sizes @ compute_group_means(scores, groups) ** 2
    ratios = between / (count - 1) / (np.maximum(total - between, 1e-9) / (n - count))
    correlations = (ratios - 1) / (ratios - 1 + n / count)
    is_significant = fdtrc(count - 1, n - count, ratios) < TUNING.error_rate / len(ratios)
    # The F distribution fails for a rare value, two of which can share a group by chance.
    is_regular = n * (scores**4).sum(axis=0) < MAX_KURTOSIS * total**2
    is_used = is_significant & (is_regular | (correlations > 0.5)) & (total > 1e-6)
    return Clustering(np.where(is_used, correlations, 0.0), n / count)


def is_quantity(codes: Floats, scores: Floats, groups: Ints, clustering: Clustering) -> bool:
    """Whether the group means follow the size of the numbers `codes`, as for years of school."""
    sizes = np.bincount(groups)
    is_used = (clustering.correlations > 0) & ~find_group_level(scores, groups)
    if not is_used.any():
        return False
    means = compute_group_means(scores[:, is_used], groups)
    positions = compute_group_means(compute_rank_scores(codes[:, None]), groups)
    powers = positions ** np.arange(2 + (len(sizes) >= TUNING.min_unnamed_groups))
    roots = np.sqrt(sizes)[:, None]
    fitted = np.linalg.qr(roots * powers)[0].T @ (roots * means)
    # Sampling noise adds about 1 for each group to the sum of squares.
    excess = np.maximum(sizes @ means**2 - len(sizes) * (1 - sizes @ means**2 / sizes.sum()), 1)
    return bool(np.median((fitted**2).sum(axis=0) / excess) > 0.5)


def has_serial_dependence(
    scores: Floats,
    layout: Layout | None = None,
    *,
    needs_pair: bool = True,
    min_inflation: float = TUNING.min_inflation,
) -> bool:
    """Test standardized `scores`, in the order given, for autocorrelation and linear trends.

    With `needs_pair`, two columns must be dependent enough to distort their correlation.
    """
    (n, p), bias = scores.shape, 0.0
    is_panel = layout is not None and layout.groups[0] != layout.groups[-1]
    if layout and is_panel:
        is_varying = ~find_group_level(scores, layout.groups)
        scores = standardize_columns(center_groups(scores, layout.groups) * is_varying)
        bias = 1 / max(n / len(np.unique(layout.groups)) - 1, 1)
    first_z = compute_critical_z(TUNING.error_rate, (len(TESTED_LAGS) + 1) * p)
    second_z = compute_critical_z(TUNING.second_error_rate, p)

    def find_largest(effects: Floats, z: Floats) -> tuple[float, float]:
        if z.max() < first_z:
            return 0.0, 0.0
        second, first = np.sort(np.append(np.abs(effects) * (z > second_z), 0))[-2:]
        return first, second

    for lag in TESTED_LAGS:
        later, earlier = scores[lag:], scores[:-lag]
        if layout:
            is_linked = layout.depths[lag:] >= lag
            later, earlier = later[is_linked], earlier[is_linked]
        if not (count := len(later)):
            break
        correlations = np.einsum("ij,ij->j", later, earlier) / count + bias * scores.any(axis=0)
        if np.abs(correlations).max() * math.sqrt(count) < first_z:
            continue
        # Rare values have heavy-tailed products, which the empirical variance allows for.
        variances = np.maximum(((later * earlier) ** 2).mean(axis=0) / UNIFORM_KURTOSIS, 1)
        first, second = find_largest(
            correlations, np.abs(correlations) * np.sqrt(count / variances)
        )
        if 2 * first * second >= min_inflation:
            return True
        if not needs_pair and first >= TUNING.min_autocorrelation:
            return True
    if is_panel:
        return False
    trends = (np.arange(n) - (n - 1) / 2) @ scores * math.sqrt(12) / n**2
    # Two trends shift the z-score of their pair by this much.
    return math.prod(find_largest(trends, np.abs(trends) * math.sqrt(n))) * math.sqrt(n) > 2


def is_series_in_file_order(values: Floats, columns: Sequence[Floats], groups: Ints) -> bool:
    """Decide whether autocorrelated `values` are series, or only sorted or blocked by `columns`.

    Given the sort keys, the rows of a sorted table are exchangeable with their neighbors, so a
    third of all triples are monotone (the turning point test), whatever the keys do to the means.
    """
    n = len(values)
    is_boundary, has_key = np.diff(groups) != 0, bool(groups.any())
    sorted_columns = [c for c in columns if _is_sorted(c) and len(pd.unique(c)) > 0.9 * n]
    if len(sorted_columns) > 1:
        return True  # A table is sorted by one continuous column at most.
    restarts = [(c, mask) for c in columns if (mask := _find_sort_restarts(c)).any()]
    # Several columns that are sorted within blocks are concatenated series that all grow.
    if len(restarts) == 1 and not sorted_columns and not groups.any():
        column, is_restart = restarts[0]
        changes = np.diff(column) != 0  # Runs of ties may be sorted by a second key.
        sorted_columns = [column]
        is_boundary |= changes if changes.mean() < 0.5 else is_restart
    for column in columns:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        changes, shares = np.diff(codes) != 0, np.bincount(codes) / n
        is_contiguous = 0 < changes.sum() == codes.max() < 0.9 * n and shares.max() < 0.95
        if is_contiguous or 0 < changes.sum() < MAX_RUN_RATIO * n * (1 - shares @ shares):
            is_boundary, has_key = is_boundary | changes, True
        has_key |= _is_periodic(codes)
    if not (has_key or sorted_columns or _is_sorted_by_total(values)):
        return True
    steps = np.sign(np.diff(values, axis=0))
    inner = steps[~is_boundary]
    is_key: Bools = ~((inner > 0).any(axis=0) & (inner < 0).any(axis=0))
    if sorted_columns:  # A close correlate of the key is nearly sorted too.
        key = standardize_columns(sorted_columns[0][:, None])
        scores = standardize_columns(values)
        steps = np.sign(np.diff(scores - key * (key.T @ scores) / n, axis=0))
        is_key |= np.array([len(pd.unique(column)) < n / 2 for column in values.T])
    products = (steps[1:] * steps[:-1])[~(is_boundary[1:] | is_boundary[:-1])][:, ~is_key]
    if not products.size:
        return False
    fractions = (products > 0).mean(axis=0)
    z = (fractions - 1 / 3) * math.sqrt(len(products) * 90 / 16)
    is_serial = (fractions > TUNING.min_monotone_fraction) & (
        z > compute_critical_z(TUNING.error_rate, len(z))
    )
    return bool(is_serial.sum() + len(sorted_columns) >= 2)


def _is_sorted_by_total(values: Floats) -> bool:
    """Whether a combination of columns follows the order far better than separate trends would."""
    n, p = values.shape
    if n < TUNING.rows_per_regressor * p:
        return False
    scores = compute_rank_scores(values)
    positions = standardize_columns(np.arange(n, dtype=np.float64)[:, None])
    shares = np.minimum((positions.T @ scores / n) ** 2, 1 - 1e-9)
    unexplained = (remove_regressors(positions, scores) ** 2).sum() / (n - p)
    return bool(unexplained * (1 + (shares / (1 - shares)).sum()) < MAX_UNEXPLAINED_RATIO)


def _is_sorted(column: Floats) -> bool:
    steps = np.diff(column[~np.isnan(column)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _find_sort_restarts(column: Floats) -> Bools:
    """Find the boundaries of the blocks within which `column` is sorted; none if it is not."""
    steps = np.diff(column)
    is_restart, is_step = sorted((steps < 0, steps > 0), key=np.count_nonzero)
    if not 0 < is_restart.sum() <= MAX_RESTART_RATIO * is_step.sum():
        return np.zeros_like(is_restart)
    # A growing series has small decreases, whereas a sort restarts from the other end of the range.
    return np.asarray(is_restart & (np.abs(steps[is_restart]).min() > np.nanstd(column)))


def _is_periodic(codes: Ints) -> bool:
    """Whether the column cycles through its values, as a factor of a designed experiment does."""
    returns = np.flatnonzero((codes[1:] == 0) & (codes[:-1] != 0)) + 1
    return bool(len(returns) > 1 and (codes[returns[0] :] == codes[: -returns[0]]).all())
