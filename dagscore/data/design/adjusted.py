"""The samples of residuals, of group means and of lagged columns on which families are scored."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dagscore.data.block import Block
from dagscore.data.checks import DegenerateDataError
from dagscore.data.design.design import MIN_FREE_ROWS, Arrangement
from dagscore.data.design.residuals import compute_group_means, remove_regressors
from dagscore.data.effective_size import IncompleteSample
from dagscore.data.moments import compute_pairwise_statistics
from dagscore.data.regimes import RegimeAccumulator, Routing
from dagscore.data.sample import Sample
from dagscore.data.statistics import MomentAccumulator, select_accumulator
from dagscore.data.typed_statistics import bind_embedded_accumulator
from dagscore.data.view import DataView
from dagscore.errors import InputError, format_names
from dagscore.names import Bools, Floats, Ints, Name

if TYPE_CHECKING:
    from dagscore.data.dataset import Dataset

SHRINKAGE = 1e-6
"""Group means and lagged columns may be collinear, so their correlations shrink by this much."""


@dataclass(frozen=True, eq=False)
class Lags:
    """Detrended rows of the `variables`, followed by their values at lag 1, at lag 2, and so on.

    `free_fraction` converts a count of rows to degrees of freedom. `is_complete` is as in `Past`.
    `series_length` is the mean number of rows in a group.
    """

    windows: Floats
    variables: Ints
    max_lag: int
    free_fraction: float
    is_complete: bool
    series_length: float

    def build_sample(self, names: tuple[Name, ...]) -> Sample:
        """Return the moments of the windows, given the `names` of all variables."""
        lags, windows = range(self.max_lag + 1), self.windows
        labels = tuple(format_lagged_name(names[j], lag) for lag in lags for j in self.variables)
        if np.isnan(windows).any():
            accumulator = MomentAccumulator()
            observed = Block(windows[~np.isnan(windows).all(axis=1)])
            accumulator.add_rows(*observed.split_by_completeness())
            with suppress(DegenerateDataError):  # Too few pairs for EM; use pairwise moments.
                sample = accumulator.build_sample(labels, True).sample
                return _scale_size(sample, self.free_fraction)
        return build_shrunk_sample(labels, windows, round(self.free_fraction * len(windows)))


@dataclass(frozen=True, eq=False)
class AdjustedRows:
    """The residuals of dependent rows, in the columns that the prior scores.

    Attributes
    ----------
    block
        The residuals, plus each column's mean.
    units, strata
        Each row's resampling unit (its group, or a block in time), and the rows of its mean.
    free_fraction
        The degrees of freedom per row.
    group_means
        One row for each group, if some variable `is_group_level`.
    """

    names: tuple[Name, ...]
    block: Block
    units: Ints
    strata: Ints
    free_fraction: float
    is_group_level: Bools
    group_means: Floats | None
    lags: Lags | None
    block_offsets: Ints | None
    needs_rows: bool

    @cached_property
    def routing(self) -> Routing:
        """The samples, at the sizes that the degrees of freedom give."""
        offsets = self.block_offsets
        if offsets is None:
            regimes = RegimeAccumulator(select_accumulator(needs_rows=self.needs_rows))
        else:
            regimes = RegimeAccumulator(bind_embedded_accumulator(offsets))
        block = self.block.select_rows(~np.isnan(self.block.values).all(axis=1))
        regimes.accumulate_block(self._build_contrasts() if self.needs_rows else block)
        routing = regimes.route_samples(self.names, True)
        samples = routing.samples
        if not self.needs_rows:
            samples = tuple(_scale_size(sample, self.free_fraction) for sample in samples)
        if self.group_means is None:
            return routing._replace(samples=samples)
        between = build_shrunk_sample(self.names, self.group_means, len(self.group_means))
        if self.needs_rows:
            between = replace(between, rows=_fill_constant_columns(self.group_means))
        indices = self.is_group_level.astype(np.int64)
        return routing._replace(samples=(*samples, between), sample_indices=indices)

    def resample(self, dataset: Dataset, rng: np.random.Generator) -> Dataset:
        """Return `dataset` on a random half of the units, drawn without replacement."""
        count = int(self.units.max()) + 1
        is_kept = rng.permutation(count) < (count + 1) // 2
        rows, means, lags = is_kept[self.units], self.group_means, self.lags
        if means is not None:
            means = means[is_kept] if len(means) == count else means[rng.random(len(means)) < 0.5]
        half = replace(
            self,
            block=self.block.select_rows(rows),
            units=self.units[rows],
            strata=self.strata[rows],
            group_means=means,
            lags=lags and replace(lags, windows=lags.windows[rows]),
        )
        schema = dataset.samples[0]
        samples = tuple(
            replace(
                sample,
                types=schema.types,
                levels=schema.levels,
                is_numeric=schema.is_numeric,
                block_offsets=schema.block_offsets,
            )
            for sample in half.routing.samples
        )
        indices = half.routing.sample_indices
        return replace(dataset, samples=samples, sample_indices=indices, adjusted=half)

    def _build_contrasts(self) -> Block:
        """Return as many uncorrelated rows as there are degrees of freedom.

        A Householder reflection removes each group's first row and changes the others least, which
        preserves the shape of the errors. Rows are then dropped evenly for the regressors.
        """
        is_complete = ~np.isnan(self.block.values).any(axis=1)
        block, strata = self.block.select_rows(is_complete), self.strata[is_complete]
        if not len(values := block.values):
            raise DegenerateDataError("This prior needs complete rows, and there are none.")
        _, first, codes, sizes = np.unique(strata, True, True, True)
        shifts = (values[first] - values.mean(axis=0)) / (np.sqrt(sizes) + 1)[:, None]
        rows = np.delete(np.arange(len(values)), first)
        count = min(round(self.free_fraction * len(values)), len(rows))
        rows = rows[np.arange(count) * len(rows) // max(count, 1)]
        return block._replace(values=values - shifts[codes]).select_rows(rows)


def build_adjusted_rows(
    arrangement: Arrangement,
    block: Block,
    rows: Floats,
    names: tuple[Name, ...],
    view: DataView,
) -> AdjustedRows:
    """Build the residuals of `block`. `rows` is its result from `adjust_columns`.

    An embedding takes the raw values of groups, in which effects are additive. It takes the
    residuals of a series, since the ranks of two trending series nearly coincide.
    """
    embedding, is_group_level, past = view.embedding, arrangement.is_group_level, arrangement.past
    offsets = embedding.block_offsets if embedding else np.arange(len(names) + 1)
    owners = np.repeat(np.arange(len(names)), np.diff(offsets))
    group_means = None
    if is_group_level.any():
        if block.regimes is not None:
            listed = format_names(names[j] for j in np.flatnonzero(is_group_level))
            raise InputError(
                f"`interventions` cannot be combined with variables that are constant within "
                f"groups: {listed}. List them in `exclude`, or pass group=False."
            )
        indices, groups = arrangement.group_rows
        values = block.values[indices]
        group_means = compute_group_means(
            embedding.embed_rows(values) if embedding else values, groups
        )
    if embedding:
        values = embedding.embed_rows(rows if past else block.values[arrangement.rows])
        means = compute_group_means(values, np.zeros_like(arrangement.rows))
        values = arrangement.compute_residuals(values, owners) + means
    else:
        values = rows.copy()
    # No family reads these columns in this sample; noise keeps it valid under every prior.
    is_unused = is_group_level[owners]
    values[:, is_unused] = np.random.default_rng(0).normal(size=(len(values), is_unused.sum()))

    n, units, lags = len(values), arrangement.groups, None
    fraction = arrangement.free_row_count / n
    if past:
        variables, first = np.unique(past.owners, return_index=True)
        columns = (first + len(past.owners) * np.arange(past.max_lag)[:, None]).ravel()
        current = past.predictors[np.ix_(past.rows, first)]
        current -= compute_group_means(current, past.groups)[past.groups]
        windows = remove_regressors(np.hstack([current, past.lags[:, columns]]), past.trend)
        if past.is_imputed is not None:
            masks = [past.is_imputed[past.rows - lag] for lag in range(past.max_lag + 1)]
            windows[np.hstack([mask[:, first] for mask in masks])] = np.nan
        free_count = n - int(past.groups.max()) - past.trend.shape[1]
        factor = _compute_volatility_factor(values[:, offsets[variables]])
        free_fraction, length = free_count / n / factor, n / (int(past.groups.max()) + 1)
        lags = Lags(windows, variables, past.max_lag, free_fraction, past.is_complete, length)
        fraction /= factor
    if units.max() < 2 * MIN_FREE_ROWS and group_means is None:  # Too few groups to draw from.
        units = np.arange(n) // max(round(n ** (1 / 3)), 1)
    return AdjustedRows(
        names,
        block.select_rows(arrangement.rows)._replace(values=values),
        units,
        arrangement.strata,
        fraction,
        is_group_level,
        group_means,
        lags,
        embedding.block_offsets if embedding else None,
        view.needs_rows,
    )


def format_lagged_name(name: Name, lag: int) -> Name:
    return f"{name}[t-{lag}]" if lag else name


def build_shrunk_sample(names: tuple[Name, ...], rows: Floats, n: int) -> Sample:
    """Build a sample of moments whose columns may be constant, collinear or incomplete."""
    if n < MIN_FREE_ROWS:
        raise DegenerateDataError(f"At least {MIN_FREE_ROWS} rows or groups are needed; got {n}.")
    means, sds, correlation = compute_pairwise_statistics(rows)
    is_varying = sds > 1e-10 * np.abs(means)
    correlation *= (1 - SHRINKAGE) * np.outer(is_varying, is_varying)
    np.fill_diagonal(correlation, 1.0)
    return Sample(names, n, means, np.where(is_varying, sds, 1.0), correlation)


def _compute_volatility_factor(residuals: Floats) -> float:
    """Estimate by how much a volatility that the series share inflates a correlation's variance.

    It is the mean of E[a²b²] over pairs of whitened residuals, less two standard errors.
    """
    means, sds, correlation = compute_pairwise_statistics(residuals)
    n, p = residuals.shape
    if p < 2 or 2 * p > n or not (sds > 0).all():
        return 1.0
    values, vectors = np.linalg.eigh(correlation)
    whitening = vectors / np.sqrt(np.maximum(values, SHRINKAGE)) @ vectors.T
    squares = (np.nan_to_num((residuals - means) / sds) @ whitening) ** 2
    products = (squares.sum(axis=1) ** 2 - (squares**2).sum(axis=1)) / (p * (p - 1))
    factor = products.mean() - 2 * np.sqrt(8 / (p * (p - 1)) / n)
    return float(np.clip(factor, 1.0, max(n / (10 + p), 1.0)))


def _scale_size(sample: Sample, fraction: float) -> Sample:
    n = max(round(fraction * sample.n), MIN_FREE_ROWS)
    sample = replace(sample, n=n)
    if isinstance(sample, IncompleteSample):
        return replace(sample, pair_sizes=np.maximum(fraction * sample.pair_sizes, MIN_FREE_ROWS))
    return sample


def _fill_constant_columns(rows: Floats) -> Floats:
    """Replace columns without variance, such as the means of a balanced factor, by noise."""
    is_constant = rows.std(axis=0) <= 1e-10 * np.abs(rows.mean(axis=0))
    return np.where(is_constant, np.random.default_rng(0).normal(size=rows.shape), rows)
