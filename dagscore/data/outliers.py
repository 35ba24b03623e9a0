"""Detection of gross outliers, such as 999 on a scale of 1 to 7.

Sort a column's distances from its median, and call the log ratio of two consecutive ones a spacing.
Under a power-law tail of any index, the spacings times their ranks are exponential with a common
mean (Rényi). So a spacing is tested against those below it, as in the trimmed Hill estimator
(Bhattacharya, Kallitsis and Stoev 2019), and a heavy tail raises its own threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dagscore.errors import format_names
from dagscore.names import Bools, Floats, Name

MAX_LISTED_COLUMNS, MAX_LISTED_VALUES = 5, 3
# A column with outliers has a higher kurtosis, so most columns need not be sorted.
_MIN_KURTOSIS = 5.0


@dataclass(frozen=True)
class OutlierTuning:
    """The thresholds of the rule, whose error rates benchmarks/schema.py measures."""

    min_ratio: float = 5.0
    """An outlier is at least this many times as far from the median as any regular value."""
    alpha: float = 0.001
    """The level of the test of one spacing."""
    tail_fraction: float = 0.2
    min_spacing_count: int = 10
    max_spacing_count: int = 30
    """The tail index is estimated from that fraction of the spacings, within these bounds."""
    max_fraction: float = 0.01
    """More outliers than this are a subpopulation, unless they repeat a few codes."""
    max_code_fraction: float = 0.1
    max_code_count: int = 3


TUNING = OutlierTuning()


class Fences(NamedTuple):
    """The bounds of the regular values of each column. NaN stands for no bound."""

    low: Floats
    high: Floats

    def find_outliers(self, rows: Floats) -> Bools:
        return (rows < self.low) | (rows > self.high)


class OutlierLog:
    """The count and a few values of each column's outliers."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self._values: dict[int, list[float]] = {}

    def add_cells(self, rows: Floats, is_outlier: Bools) -> None:
        for j in np.flatnonzero(is_outlier.any(axis=0)).tolist():
            values = rows[is_outlier[:, j], j].tolist()
            self._counts[j] = self._counts.get(j, 0) + len(values)
            self._values[j] = sorted({*self._values.get(j, ()), *values})[:MAX_LISTED_VALUES]

    def format_notes(self, names: Sequence[Name], is_masked: bool) -> list[str]:
        if not self._counts:
            return []
        columns = sorted(self._counts)
        listed = "; ".join(
            f"{', '.join(f'{value:g}' for value in self._values[j])} in {str(names[j])!r}"
            for j in columns[:MAX_LISTED_COLUMNS]
        )
        if others := columns[MAX_LISTED_COLUMNS:]:
            listed += f"; others in {format_names(names[j] for j in others)}"
        if is_masked:
            return [
                f"Outliers treated as missing values ({sum(self._counts.values()):,} in all): "
                f"{listed}. List missing-value codes in `missing`. To keep a column's values, "
                "declare it continuous in `types`."
            ]
        return [
            f"Outliers, which can create or hide edges under this prior: {listed}. Correct them, "
            "or list missing-value codes in `missing`."
        ]


def describe_outliers(names: Sequence[Name], rows: Floats) -> list[str]:
    """Return a note on the outliers in a subsample, where they are not masked."""
    if not len(rows):
        return []
    log = OutlierLog()
    with np.errstate(all="ignore"):
        is_missing = np.isnan(rows)
        means = np.where(is_missing, 0.0, rows).sum(axis=0) / (~is_missing).sum(axis=0)
        squares = np.where(is_missing, 0.0, rows - means) ** 2
        kurtosis = np.einsum("ij,ij->j", squares, squares) * len(rows) / squares.sum(axis=0) ** 2
    if not (columns := np.flatnonzero(kurtosis > _MIN_KURTOSIS)).size:
        return []
    rows = rows[:, columns]
    log.add_cells(rows, compute_fences(rows, len(rows)).find_outliers(rows))
    return log.format_notes([names[j] for j in columns.tolist()], is_masked=False)


def compute_fences(rows: Floats, row_count: int) -> Fences:
    """Compute fences for a table of `row_count` rows, from a uniform subsample with NaN."""
    columns = rows.T.copy(order="C")
    columns.sort(axis=1)
    counts = np.count_nonzero(~np.isnan(columns), axis=1)
    medians = columns[np.arange(len(columns)), counts // 2]
    columns -= medians[:, None]
    np.fmax(np.abs(columns, out=columns), 0.0, out=columns).sort(axis=1)
    max_count = max(1, int(TUNING.max_code_fraction * len(rows)))
    distances = columns[:, ::-1][:, : max_count + TUNING.max_spacing_count + 1]
    tail_sizes = (TUNING.tail_fraction * counts).clip(
        TUNING.min_spacing_count, TUNING.max_spacing_count
    )
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        spacings = np.log(distances[:, :-1] / distances[:, 1:])
        spacings[np.isinf(spacings)] = np.nan
        size_ratio = row_count / len(rows)
        radii = distances[:, 0] * _compute_critical_ratios(spacings, tail_sizes, 1, size_ratio)
        # The ranks ascend, so the lowest significant spacing of each column prevails.
        for j, index in np.argwhere(spacings[:, :max_count] >= np.log(TUNING.min_ratio)):
            count, distinct_count = index + 1, len(np.unique(distances[j, : index + 1]))
            is_code = distinct_count <= TUNING.max_code_count
            max_fraction = TUNING.max_code_fraction if is_code else TUNING.max_fraction
            ratios = _compute_critical_ratios(
                spacings[[j], count:], tail_sizes[[j]], distinct_count
            )
            radius = distances[j, count] * ratios[0]
            if count <= max(1, max_fraction * counts[j]) and distances[j, index] > radius:
                radii[j] = radius
    return Fences(medians - radii, medians + radii)


def _compute_critical_ratios(
    spacings: Floats, tail_sizes: Floats, outlier_count: int, size_ratio: float = 1.0
) -> Floats:
    """Compute the smallest significant ratio of an outlier's distance to the largest regular one.

    `spacings` are those of each column's regular distances. The result is NaN for a column with
    too few values that differ from its median.
    """
    ranks = np.arange(1, spacings.shape[1] + 1)
    is_used = (ranks <= tail_sizes[:, None]) & ~np.isnan(spacings)
    spacing_counts = is_used.sum(axis=1)
    tail_indices = np.where(is_used, ranks * spacings, 0.0).sum(axis=1) / spacing_counts
    # The ratio of one exponential to the mean of m others has a Lomax distribution.
    quantiles = spacing_counts * (TUNING.alpha ** (-1 / spacing_counts) - 1)
    ratios = np.exp(tail_indices * (quantiles / outlier_count + np.log(size_ratio)))
    return np.where(
        spacing_counts >= TUNING.min_spacing_count, ratios.clip(min=TUNING.min_ratio), np.nan
    )
