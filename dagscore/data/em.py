"""Means and covariances from rows with missing values, by expectation-maximization.

An incomplete row is stored as [w, x], with w = 1 initially. The E-step is linear in that row, so
the rows of one missingness pattern can be replaced by the R factor of their QR decomposition.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dagscore.data.moments import Moments
from dagscore.names import Bools, Floats, Ints
from dagscore.runtime.progress import track_progress

TOLERANCE = 0.01
"""At convergence, the score of the sparsest pair's parameters is about this many of its sds."""
WHITENING_JITTER = 1e-7
MIN_VARIANCE = 1e-9
MAX_ITERATIONS = 300
MAX_WORKSPACE_VALUES = 1 << 21


def group_by_pattern(is_missing: Bools) -> tuple[Ints, Ints]:
    """Return a row order that groups equal missingness patterns, and the start of each group."""
    keys = np.packbits(is_missing, axis=1)
    order = np.lexsort((*keys.T, is_missing.sum(axis=1)))
    keys = keys[order]
    return order, np.flatnonzero(np.r_[True, (keys[1:] != keys[:-1]).any(axis=1)])


def compress_rows(rows: Floats) -> Floats:
    """Return fewer weighted rows with the same sums of products for each missingness pattern."""
    order, starts = group_by_pattern(np.isnan(rows))
    sizes = np.diff(starts, append=len(rows))
    is_long = sizes > 2 * rows.shape[1]
    parts = [rows[order[~np.repeat(is_long, sizes)]]]
    for start, size in zip(starts[is_long], sizes[is_long], strict=True):
        run = rows[order[start : start + size]]
        is_observed = ~np.isnan(run[0])
        factor = np.linalg.qr(run[:, is_observed], mode="r")
        parts.append(np.full((len(factor), rows.shape[1]), np.nan))
        parts[-1][:, is_observed] = factor
    return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class ObservedData:
    """The moments of the complete rows, and the incomplete rows with their weights."""

    complete: Moments | None
    incomplete: Floats

    @property
    def n(self) -> int:
        """The number of rows."""
        weights = self.incomplete[:, 0]
        return round(float(weights @ weights)) + (self.complete.n if self.complete else 0)

    def select_columns(self, columns: Ints) -> ObservedData:
        """Return the data of `columns`, without rows in which all of them are missing."""
        incomplete = self.incomplete[:, np.r_[0, columns + 1]]
        complete = self.complete.select_columns(columns) if self.complete else None
        return ObservedData(complete, incomplete[~np.isnan(incomplete[:, 1:]).all(axis=1)])

    def count_pairs(self) -> Ints:
        """Count the rows that observe each pair of variables; on the diagonal, each variable."""
        is_observed = ~np.isnan(self.incomplete[:, 1:]) * self.incomplete[:, :1]
        counts: Ints = np.rint(is_observed.T @ is_observed).astype(np.int64)
        return counts + (self.complete.n if self.complete else 0)

    def compute_pair_sizes(self) -> Floats:
        """Count the rows of each pair, less the share of a variable's variance that they lack.

        Where missingness depends on a variable, the rows cover only part of its range, and
        determine a slope less precisely than their number suggests.
        """
        means, _ = self.compute_marginals()
        weights, is_observed = self.incomplete[:, :1], ~np.isnan(self.incomplete[:, 1:])
        centered = np.where(is_observed, self.incomplete[:, 1:] - weights * means, 0.0)
        n, shift, scatter = self.center_complete_rows(means)
        counts = self.count_pairs()
        sums = (centered * weights).T @ is_observed + n * shift[:, None]
        squares = (centered**2).T @ is_observed + np.diag(scatter)[:, None] - sums**2 / counts
        totals = np.diag(squares)[:, None]
        shares = np.divide(squares, totals, out=np.ones_like(squares), where=totals > 0)
        sizes = np.minimum(counts, 1 + shares * (np.diag(counts)[:, None] - 1))
        symmetric: Floats = np.minimum(sizes, sizes.T)
        return symmetric

    def compute_marginals(self) -> tuple[Floats, Floats]:
        """Compute each variable's mean and sd over its observed values."""
        weights, values = self.incomplete[:, :1], self.incomplete[:, 1:]
        counts = (~np.isnan(values) * weights**2).sum(axis=0)
        # A second pass removes the first one's rounding, which matters to a column near 10⁹.
        means = np.zeros(values.shape[1])
        for _ in range(2):
            n, shift, _ = self.center_complete_rows(means)
            means = means + (np.nansum(weights * (values - weights * means), 0) + n * shift) / (
                counts + n
            )
        n, shift, scatter = self.center_complete_rows(means)
        squares = np.nansum((values - weights * means) ** 2, axis=0) + np.diag(scatter)
        return means, np.sqrt(squares / np.maximum(counts + n - 1, 1))

    def compute_listwise_moments(self) -> Moments | None:
        """Compute the moments of the rows that observe every variable."""
        rows = self.incomplete[~np.isnan(self.incomplete).any(axis=1)]
        weights, values = rows[:, 0], rows[:, 1:]
        n = round(float(weights @ weights))
        if not n:
            return self.complete
        origin = weights @ values / n
        centered = values - np.outer(weights, origin)
        offset = weights @ centered / n
        centered -= np.outer(weights, offset)
        moments = Moments(n, origin, offset, centered.T @ centered)
        return self.complete.merge_with(moments) if self.complete else moments

    def center_complete_rows(self, means: Floats) -> tuple[int, Floats, Floats]:
        """Return the complete rows' count, and their mean and sums of products about `means`."""
        if self.complete is None:
            return 0, np.zeros_like(means), np.zeros((len(means), len(means)))
        shift = (self.complete.origin - means) + self.complete.offset
        return (
            self.complete.n,
            shift,
            self.complete.scatter + self.complete.n * np.outer(shift, shift),
        )


class EMResult(NamedTuple):
    """The expected complete-data moments."""

    moments: Moments
    converged: bool


def estimate_moments(
    observed: ObservedData, ridge: float, min_variance: float = MIN_VARIANCE
) -> EMResult:
    """Run EM, with `ridge` pseudo-rows of independent variables in the imputation model.

    A pseudo-row has each variable's residual variance, so it is equally weak for any R². That is
    at least `min_variance` times the variable's variance. The result excludes the pseudo-rows, so
    the moments of complete columns are exact.
    """
    if not np.isnan(observed.incomplete).any():
        moments = observed.compute_listwise_moments()
        assert moments is not None
        return EMResult(moments, True)
    step = _EMStep(observed, ridge, min_variance)
    p = len(step.means)
    model = np.vstack([np.zeros(p), np.eye(p)])  # The means, then the covariances.
    max_change, converged = TOLERANCE * np.sqrt(p * observed.count_pairs().min()) / step.n, False
    with track_progress("Running EM for missing values") as advance:
        for _ in range(MAX_ITERATIONS):
            advance(1)
            once = step(model)
            twice = step(once)
            first, second = once - model, twice - 2 * once + model
            # Whitening makes changes relative, so a small residual variance converges too.
            whitening = np.linalg.inv(np.linalg.cholesky(twice[1:] + WHITENING_JITTER * np.eye(p)))
            change, curvature = (_whiten(each, whitening) for each in (first, second))
            if converged := bool(np.linalg.norm(change + curvature) < max_change):
                model = twice
                break
            # Varadhan and Roland's SQUAREM: extrapolate along two steps, where that stays valid.
            length = float(np.linalg.norm(change) / (np.linalg.norm(curvature) + 1e-14))
            while length > 1.5 and not _is_positive_definite(
                model + 2 * length * first + length**2 * second
            ):
                length /= 2
            model = step(model + 2 * length * first + length**2 * second if length > 1.5 else twice)
    offset, scatter = step.compute_expectation(model[0], np.linalg.inv(model[1:]))
    scatter *= np.outer(step.sds, step.sds)
    return EMResult(Moments(step.n, step.means, offset * step.sds, scatter), converged)


def _whiten(model: Floats, whitening: Floats) -> Floats:
    whitened = model @ whitening.T
    whitened[1:] = whitening @ whitened[1:]
    return whitened


def _is_positive_definite(model: Floats) -> bool:
    try:
        np.linalg.cholesky(model[1:])
    except np.linalg.LinAlgError:
        return False
    return True


class _RowGroup(NamedTuple):
    """Rows with the same number of missing values, whose linear algebra is batched."""

    rows: slice
    patterns: Ints
    pattern_of_row: Ints
    counts: Floats


class _EMStep:
    """One EM iteration, on standardized variables."""

    def __init__(self, observed: ObservedData, ridge: float, min_variance: float) -> None:
        self.means, self.sds = observed.compute_marginals()
        self._ridge, self._min_variance = ridge, min_variance
        counts = observed.count_pairs()
        # The fraction of each variable's rows that a regression on all others leaves unfitted.
        self._residual_fractions = np.maximum(1 - len(counts) / np.median(counts, axis=1), 1e-9)
        n, shift, scatter = observed.center_complete_rows(self.means)
        self._sums, self._products = n * shift / self.sds, scatter / np.outer(self.sds, self.sds)
        order, starts = group_by_pattern(np.isnan(observed.incomplete))
        rows = observed.incomplete[order]
        self._weights, self._is_missing = rows[:, 0].copy(), np.isnan(rows[:, 1:])
        self._values = (rows[:, 1:] - rows[:, :1] * self.means) / self.sds
        self.n = observed.n
        is_new = np.zeros(len(rows), np.bool_)
        is_new[starts] = True
        missing_counts = self._is_missing.sum(axis=1)
        self._groups = []
        for k in np.unique(missing_counts):
            first, last = np.searchsorted(missing_counts, [k, k + 1])
            size = max(1, MAX_WORKSPACE_VALUES // max(k * k, len(self.means)))
            for start in range(first, last, size):
                self._groups.append(
                    self._build_group(slice(start, min(start + size, last)), is_new)
                )

    def __call__(self, model: Floats) -> Floats:
        precision = np.linalg.inv(model[1:])
        means, scatter = self.compute_expectation(model[0], precision)
        variances = np.clip(1 / (np.diag(precision) * self._residual_fractions), 0, 1)
        scatter[np.diag_indices_from(scatter)] += np.maximum(
            self._ridge * variances, self.n * self._min_variance
        )
        return np.vstack([means, scatter / (self.n + self._ridge)])

    def compute_expectation(self, center: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """Compute the expected means and centered sums of products (E-step)."""
        p = len(center)
        sums, products = self._sums.copy(), self._products.copy()
        for rows, patterns, pattern_of_row, counts in self._groups:
            weights = self._weights[rows]
            base = np.outer(weights, center)
            filled = np.where(self._is_missing[rows], 0.0, self._values[rows] - base)
            flat_indices = patterns[:, :, None] * p + patterns[:, None, :]
            conditional_covariance = np.linalg.inv(precision.take(flat_indices))
            missing_columns = patterns[pattern_of_row]
            gradient = np.take_along_axis(filled @ precision, missing_columns, axis=1)
            imputed = -np.einsum("rij,rj->ri", conditional_covariance[pattern_of_row], gradient)
            np.put_along_axis(filled, missing_columns, imputed, 1)
            filled += base
            sums += weights @ filled
            products += filled.T @ filled
            weighted = conditional_covariance * counts[:, None, None]
            products += np.bincount(flat_indices.ravel(), weighted.ravel(), p * p).reshape(p, p)
        return sums / self.n, (products + products.T) / 2 - np.outer(sums, sums) / self.n

    def _build_group(self, rows: slice, is_new: Bools) -> _RowGroup:
        is_first = np.r_[True, is_new[rows][1:]]
        patterns = np.nonzero(self._is_missing[rows][is_first])[1].reshape(is_first.sum(), -1)
        pattern_of_row = np.cumsum(is_first) - 1
        counts = np.bincount(pattern_of_row, self._weights[rows] ** 2)
        return _RowGroup(rows, patterns, pattern_of_row, counts.astype(np.float64))
