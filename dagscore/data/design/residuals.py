"""Removal of group means, a trend and the past from the columns of a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from dagscore.data.design.keys import Layout
from dagscore.data.design.tuning import TUNING
from dagscore.data.levels import sort_by_frequency
from dagscore.names import Bools, Floats, Ints

MAX_TREND_DEGREE = 3
RIDGE = 1e-11


def compute_critical_z(error_rate: float, test_count: int) -> float:
    """Return the two-sided normal quantile with Bonferroni's correction."""
    return -NormalDist().inv_cdf(error_rate / 2 / max(test_count, 1))


def compute_group_means(values: Floats, groups: Ints) -> Floats:
    """Return a row of means for each group code, with NaN where it has no value."""
    means = np.empty((groups.max(initial=-1) + 1, values.shape[1]))
    if len(means) == 1 and not np.isnan(values).any():
        means[0] = values.mean(axis=0)
        return means
    sizes = np.bincount(groups)
    with np.errstate(invalid="ignore"):
        for j, column in enumerate(values.T):
            if (is_missing := np.isnan(column)).any():
                sums = np.bincount(groups, np.where(is_missing, 0, column))
                means[:, j] = sums / np.bincount(groups, ~is_missing)
            else:
                means[:, j] = np.bincount(groups, column) / sizes
    return means


def center_groups(values: Floats, groups: Ints) -> Floats:
    means = compute_group_means(values, groups)
    centered: Floats = values - (means if len(means) == 1 else means[groups])
    return centered


def find_group_level(values: Floats, groups: Ints) -> Bools:
    """Return the mask of columns that are constant within every group."""
    order = np.argsort(groups, kind="stable")
    starts, rows = np.flatnonzero(np.diff(groups[order], prepend=-1)), values[order]
    is_varying = np.fmax.reduceat(rows, starts) > np.fmin.reduceat(rows, starts)
    return np.logical_not(is_varying.any(axis=0))


def fill_missing(values: Floats, groups: Ints, remove_fit: Callable[[Floats], Floats]) -> Floats:
    """Replace NaN by its expectation given the fit and the rest of its row.

    The result serves only for group means and lags. Means over different rows for each column
    would add noise that breaks conditional independences.
    """
    if not (is_missing := np.isnan(values)).any():
        return values
    filled = np.where(is_missing, compute_group_means(values, groups)[groups], values)
    overall = compute_group_means(values, np.zeros_like(groups))
    filled = np.nan_to_num(np.where(np.isnan(filled), overall, filled))
    for _ in range(TUNING.imputation_steps):
        residuals = remove_fit(filled)
        scales = np.linalg.norm(residuals, axis=0)
        scaled = np.asfortranarray(residuals / np.where(scales > 0, scales, 1))
        precision = np.linalg.inv(scaled.T @ scaled + 0.01 * np.eye(len(scales)))
        for j in np.flatnonzero(is_missing.any(axis=0)):
            rows = np.flatnonzero(is_missing[:, j])
            step = scaled[rows] @ precision[j] / precision[j, j]
            scaled[rows, j] -= step
            filled[rows, j] -= step * scales[j]
    return filled


def remove_regressors(values: Floats, regressors: Floats) -> Floats:
    """Return the least-squares residuals of centered `values` on centered `regressors`."""
    norms = np.linalg.norm(regressors, axis=0)
    regressors = regressors / np.where(norms > 0, norms, 1)
    gram = regressors.T @ regressors + RIDGE * np.eye(len(norms))
    residuals: Floats = values - regressors @ np.linalg.solve(gram, regressors.T @ values)
    return residuals


def encode_predictors(values: Floats, is_nominal: Sequence[bool]) -> tuple[Floats, Ints]:
    """Replace nominal codes by indicators of frequent levels. Return each column's variable too."""
    if not any(is_nominal):
        return values, np.arange(values.shape[1])
    blocks = []
    for column, nominal in zip(np.hsplit(values, values.shape[1]), is_nominal, strict=True):
        if nominal:
            levels = sort_by_frequency(column)
            count = max(min(len(levels) - 1, TUNING.max_indicators), 1)
            blocks.append(np.where(np.isnan(column), np.nan, column == levels[:count]))
        else:
            blocks.append(column)
    return np.hstack(blocks), np.repeat(np.arange(len(blocks)), [b.shape[1] for b in blocks])


@dataclass(frozen=True, eq=False)
class Past:
    """The regressors of a series: a trend, and every variable at each lag up to `max_lag`.

    Attributes
    ----------
    predictors, owners
        Complete columns in the order of `layout`, and the variable of each.
    is_imputed
        The mask of the cells of `predictors` that were missing, if any were.
    """

    layout: Layout
    predictors: Floats
    owners: Ints
    max_lag: int
    is_imputed: Bools | None = None

    def select_columns(self, is_kept: Bools) -> Past:
        mask = None if self.is_imputed is None else self.is_imputed[:, is_kept]
        predictors, owners = self.predictors[:, is_kept], self.owners[is_kept]
        return Past(self.layout, predictors, owners, self.max_lag, mask)

    @cached_property
    def rows(self) -> Ints:
        """The sorted rows that have all their lags."""
        return np.flatnonzero(self.layout.depths >= self.max_lag)

    @cached_property
    def groups(self) -> Ints:
        return np.unique(self.layout.groups[self.rows], return_inverse=True)[1]

    @cached_property
    def lags(self) -> Floats:
        """The centered predictors at lag 1, then at lag 2, and so on."""
        blocks = [self.predictors[self.rows - lag] for lag in range(1, self.max_lag + 1)]
        return center_groups(np.hstack(blocks), self.groups)

    @property
    def is_complete(self) -> bool:
        """Whether the rows suffice to regress each variable on the past of all."""
        return TUNING.rows_per_regressor * int(self.lags.shape[1]) <= self._free_row_count

    @cached_property
    def trend(self) -> Floats:
        """A line in time, with the higher powers that some variable needs given the lags."""
        times = self.layout.times[self.rows, None]
        powers = center_groups(times ** np.arange(1, MAX_TREND_DEGREE + 1), self.groups)
        current = center_groups(self.predictors[self.rows], self.groups)
        residuals = self._remove_lags(current, self.owners, powers[:, :1])
        reduced = self._remove_lags(current, self.owners, powers)
        dof = max(self._free_row_count - self._lag_count - MAX_TREND_DEGREE, 0)
        ratios = ((residuals**2).sum(axis=0) + 1e-300) / ((reduced**2).sum(axis=0) + 1e-300)
        # The likelihood ratio has 2 degrees of freedom, so its tail is exp(-x / 2).
        limit = -2 * np.log(TUNING.lag_error_rate / len(ratios))
        return powers if dof * np.log(ratios.max()) > limit else powers[:, :1]

    @property
    def regressor_count(self) -> int:
        return self._lag_count + int(self.trend.shape[1])

    def build_controls(self, variable_count: int) -> Floats:
        """Return standardized regressors: of all variables, or else of the first few."""
        is_used = self.is_complete | (np.tile(self.owners, self.max_lag) < variable_count)
        controls = np.hstack([self.trend, self.lags[:, is_used]])
        return np.asarray(controls / np.maximum(controls.std(axis=0), 1e-300))

    def remove_past(self, values: Floats, owners: Ints) -> Floats:
        """Return the residuals of complete `values`, which are given for `rows`."""
        return self._remove_lags(center_groups(values, self.groups), owners, self.trend)

    @property
    def _free_row_count(self) -> int:
        return len(self.rows) - int(self.groups.max(initial=0)) - 1

    @property
    def _lag_count(self) -> int:
        own_count = self.max_lag * int(np.bincount(self.owners).max())
        return int(self.lags.shape[1]) if self.is_complete else own_count

    def _remove_lags(self, values: Floats, owners: Ints, trend: Floats) -> Floats:
        if self.is_complete:
            return remove_regressors(values, np.hstack([trend, self.lags]))
        residuals, lag_owners = np.empty_like(values), np.tile(self.owners, self.max_lag)
        for owner in np.unique(owners):
            regressors = np.hstack([trend, self.lags[:, lag_owners == owner]])
            residuals[:, owners == owner] = remove_regressors(
                values[:, owners == owner], regressors
            )
        return residuals


def build_past(
    layout: Layout, values: Floats, is_nominal: Sequence[bool], max_lag: int | None
) -> Past:
    """Build the regressors from sorted `values`. Without `max_lag`, select the lag order."""
    predictors, owners = encode_predictors(values, is_nominal)

    def remove_fit(filled: Floats) -> Floats:
        past, residuals = Past(layout, filled, owners, 1), np.zeros_like(filled)
        residuals[past.rows] = past.remove_past(filled[past.rows], owners)
        return residuals

    is_missing = np.isnan(predictors)
    predictors = fill_missing(predictors, layout.groups, remove_fit)
    max_lag = max_lag or _select_lag_order(layout, predictors)
    return Past(layout, predictors, owners, max_lag, is_missing if is_missing.any() else None)


def _select_lag_order(layout: Layout, predictors: Floats) -> int:
    """Return the last lag with a significant coefficient given all earlier lags, and at least 1.

    An information criterion would charge for all p² coefficients of a lag, and miss sparse ones.
    """
    p, depths = predictors.shape[1], layout.depths
    # A further lag must leave most of the rows, and enough of them for its coefficients.
    limit = min(TUNING.max_automatic_lag, max(TUNING.max_searched_columns // p, 2))
    while limit > 1 and (depths >= limit).sum() < max(
        0.85 * (depths >= 1).sum(), (TUNING.rows_per_regressor + 1) * (p + 1) * limit
    ):
        limit -= 1
    if limit == 1:
        return 1
    rows = np.flatnonzero(depths >= limit)[: TUNING.max_searched_rows]
    groups = np.unique(layout.groups[rows], return_inverse=True)[1]
    lagged = (predictors[rows - lag] for lag in (*range(1, limit + 1), 0))
    columns = center_groups(np.hstack([layout.times[rows, None], *lagged]), groups)
    columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    factor = np.linalg.cholesky(columns.T @ columns + 1e-9 * np.eye(columns.shape[1]))
    critical_z = compute_critical_z(TUNING.lag_error_rate, p * p * (limit - 1))
    # Centering a short series biases its own-lag coefficients by about this much (Nickell 1981).
    bias = 2 * (groups.max() + 1) / len(rows) * np.eye(p) if groups.max() else 0
    for lag in range(limit, 1, -1):
        block = slice(1 + (lag - 1) * p, 1 + lag * p)
        loadings, inverse = factor[-p:, block], np.linalg.inv(factor[block, block])
        projections = loadings @ inverse / np.linalg.norm(inverse, axis=0)
        variances = (factor[-p:, block.stop :] ** 2).sum(axis=1, keepdims=True)
        effects = np.maximum(np.abs(projections) / np.sqrt(variances) - bias, 0)
        if (len(rows) - groups.max() - block.stop) * np.log1p(effects.max() ** 2) > critical_z**2:
            return lag
    return 1
