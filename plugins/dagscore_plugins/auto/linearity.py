"""Tests whether continuous columns fit a linear model with independent errors of any distribution.

Such a model has an order of the variables in which each residual is independent of all earlier
variables. Regressions against that order are curved unless the errors are normal, so curvature
alone is no departure. Everything here uses numpy only, because every first call runs it.
"""

import math
from typing import NamedTuple

import numpy as np

from dagscore.plugin import Floats, Ints
from dagscore_plugins.auto.columns import (
    CURVE_COUNT,
    MIN_VARIANCE,
    build_curves,
    invert_correlation,
    rank_columns,
    standardize_columns,
)
from dagscore_plugins.auto.information import find_curved_edge
from dagscore_plugins.basis.margins import (
    MAX_JARQUE_BERA,
    compute_jarque_bera,
)
from dagscore_plugins.basis.tails import (
    ColumnShapes,
    compute_critical_value,
    compute_shapes,
    compute_tail_statistics,
)

SIGNIFICANCE_LEVEL = 0.002
"""The nominal probability that one test, over all pairs, rejects a linear table."""
MIN_ROW_LIMIT, MAX_PRODUCTS = 2000, 10**8
"""A table of p columns is tested on at most MAX_PRODUCTS / p² rows, but at least MIN_ROW_LIMIT."""
MIN_ROWS_PER_VARIABLE = 2
"""With fewer rows, no variable is regressed on all others."""
MIN_EDGE_STATISTIC = 9.0
"""A slope with a larger χ² counts as an edge."""
MIN_EXCESS_STATISTIC = 3.0
"""The χ² by which the Gaussian likelihood must overstate a correlation for it to be leveraged."""
MIN_SPREAD_RATIO = 2.0
"""A pair is not monotone if its spreads' χ² exceeds this multiple of its rank correlation's."""


class Departure(NamedTuple):
    """A clause with one placeholder for the names of `variables`."""

    template: str
    variables: tuple[int, ...]


def find_departure(rows: Floats) -> Departure | None:
    """Find columns that contradict the linear model. NaN is a missing value."""
    p = rows.shape[1]
    if p < 2:
        return None
    rows = rows[:: math.ceil(len(rows) / max(MIN_ROW_LIMIT, MAX_PRODUCTS // p**2))]
    columns = np.array(rows.T, order="C")
    is_missing, n = np.isnan(columns), len(rows)
    values = standardize_columns(columns, is_missing)
    shapes = compute_shapes(values.T)
    if is_missing.any():
        observed = np.maximum(1 - is_missing.mean(axis=1), 1 / n)
        shapes = shapes._replace(kurtosis=(shapes.kurtosis + 3) * observed - 3)
    is_ranked = compute_jarque_bera(shapes, n) > MAX_JARQUE_BERA + 4 * math.log(p)
    scores = rank_columns(values, is_ranked, is_missing)
    correlation = values @ values.T / n
    if is_ranked.any() and (pair := _find_leveraged_pair(correlation, scores, shapes)):
        return Departure("the correlation of {} rests on a few extreme values", pair)
    cross = build_curves(values, scores, is_missing) @ values.T / math.sqrt(n)
    pair = _find_significant_pair(cross)
    # Imputed means would leave residuals that depend on the other variables.
    is_complete = ~is_missing.any(axis=0)
    can_sort = is_complete.sum() >= max(MIN_ROWS_PER_VARIABLE * p, n / 2)
    if can_sort and is_complete.all():
        precision = invert_correlation(correlation)
        pair = pair or _find_significant_pair(cross @ precision / np.sqrt(np.diag(precision)))
        if pair or is_ranked.any():
            pair = _find_dependent_residual(values, scores, correlation, cross)
    elif can_sort and (pair or is_ranked.any()):
        return find_departure(rows[is_complete])
    elif is_ranked.any() and not pair:
        template = "some variables are not normal ({}), with too few complete rows to test lines"
        return Departure(template, tuple(np.flatnonzero(is_ranked).tolist()))
    return Departure("the dependence of {} is not linear", pair) if pair else None


def _find_significant_pair(z: Floats) -> tuple[int, ...]:
    """Find the pair (u, v) with the largest Σₖ z[k, u, v]², or () if it is not significant."""
    statistics = np.einsum("kuv,kuv->uv", z, z)
    np.fill_diagonal(statistics, 0.0)
    if statistics.max() < compute_critical_value(len(z), SIGNIFICANCE_LEVEL / statistics.size):
        return ()
    return divmod(int(statistics.argmax()), len(statistics))


def _find_leveraged_pair(
    correlation: Floats, scores: Floats, shapes: ColumnShapes
) -> tuple[int, ...]:
    """Find a correlation that would give an edge, but that heavy tails explain and ranks lack."""
    p, n = scores.shape
    # The evidence for an edge must outweigh the Occam factor √n and the prior odds 1 / p.
    min_statistic = math.log(n * p**2)
    squares, rank_squares = correlation**2, (scores @ scores.T / n) ** 2
    u, v = np.nonzero((n * squares > min_statistic) & (4 * rank_squares < squares))
    corrected = compute_tail_statistics(
        correlation[u, v], n, shapes.select_columns(u), shapes.select_columns(v)
    )
    excess = np.where(corrected < 2 * min_statistic, n * squares[u, v] - corrected, 0.0)
    if not len(excess) or excess.max() < MIN_EXCESS_STATISTIC:
        return ()
    return int(u[excess.argmax()]), int(v[excess.argmax()])


def _find_dependent_residual(
    values: Floats, scores: Floats, correlation: Floats, cross: Floats
) -> tuple[int, ...]:
    """Find a pair whose dependence remains in the order with the least curved regressions."""
    p, order = len(values), _sort_by_curvature(correlation, cross)
    regularized = correlation[np.ix_(order, order)] + MIN_VARIANCE * np.eye(p)
    whitening = np.empty((p, p))
    whitening[np.ix_(order, order)] = np.linalg.inv(np.linalg.cholesky(regularized))
    positions = np.argsort(order)
    is_earlier = positions[:, None] < positions
    z = cross @ whitening.T * is_earlier
    if pair := _find_significant_pair(z):
        return pair
    # Transformed scales add slight curvature to every edge, which only their sum detects.
    slope_variances = np.cumsum(whitening[order] ** 2, axis=0)[positions] - whitening**2
    slope_statistics = values.shape[1] * whitening**2 / np.maximum(slope_variances, MIN_VARIANCE)
    is_edge = is_earlier & (slope_statistics.T > MIN_EDGE_STATISTIC)
    statistics = (z**2).sum(axis=0) * is_edge
    dof = CURVE_COUNT * int(is_edge.sum())
    if dof and statistics.sum() > compute_critical_value(dof, SIGNIFICANCE_LEVEL):
        return divmod(int(statistics.argmax()), p)
    return _find_nonmonotone_pair(scores, whitening @ values) or find_curved_edge(
        values, scores, is_edge
    )


def _find_nonmonotone_pair(scores: Floats, residuals: Floats) -> tuple[int, ...]:
    """Find a U-shaped effect or an effect on the spread, whose regression in reverse is flat.

    Paths that cancel give a linear model such pairs too, but not its `residuals`.
    """
    p, n = scores.shape
    statistics = (_correlate_spreads(scores) ** 2).sum(axis=0)
    excess = statistics - MIN_SPREAD_RATIO * (scores @ scores.T) ** 2 / n
    is_candidate = excess > compute_critical_value(2, SIGNIFICANCE_LEVEL / p**2)
    if not is_candidate.any():
        return ()
    is_missing = np.zeros(scores.shape, np.bool_)
    z = _correlate_spreads(rank_columns(residuals, np.ones(p, np.bool_), is_missing))
    is_retained = 2 * (z**2).sum(axis=0) > statistics
    return _find_significant_pair(z * (is_candidate & is_retained))


def _correlate_spreads(scores: Floats) -> Floats:
    """Return the z-scores of each variable's spread with each score, and with each spread."""
    spreads = standardize_columns(np.tanh(scores / 2) ** 2)
    z: Floats = spreads @ np.stack([scores, spreads]).mT / math.sqrt(scores.shape[1])
    return z


def _sort_by_curvature(correlation: Floats, cross: Floats) -> Ints:
    """Repeatedly put last the variable whose regression on the remaining ones is least curved."""
    p = len(correlation)
    precision, order = invert_correlation(correlation), np.arange(p)
    products = cross @ precision
    for last in range(p - 1, 0, -1):
        statistics = np.einsum("kuv,kuv->uv", products, products) / np.diag(precision)
        np.fill_diagonal(statistics, 0.0)
        sink = np.einsum("uv,uv->v", statistics, statistics).argmin()
        pair, swapped = [sink, last], [last, sink]
        order[pair] = order[swapped]
        for array in (precision, products):
            array[..., pair, :] = array[..., swapped, :]
            array[..., pair] = array[..., swapped]
        slopes = precision[last, :last] / precision[last, last]
        precision = precision[:last, :last] - precision[:last, last, None] * slopes
        products = products[:, :last, :last] - products[:, :last, last, None] * slopes
    return order
