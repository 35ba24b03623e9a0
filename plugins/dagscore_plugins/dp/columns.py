"""One variable's standardized values, censoring intervals and spline bases."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
from scipy.interpolate import BSpline

from dagscore.plugin import Floats, Ints, Sample
from dagscore_plugins.dp.tuning import MODEL

# Standardized values are rounded to this grid, so that a change of units, which perturbs their
# last bits, does not change the samplers' trajectories.
GRID_STEP = 2.0**-30


@dataclass(frozen=True, eq=False)
class Spline:
    """Smooth functions of a standardized variable, whose coefficients are standard normal."""

    functions: BSpline

    @classmethod
    def from_values(cls, values: Floats, size: int, sd: float) -> Spline:
        """Cubic B-splines on quantile knots, with a Matérn 3/2 prior along their coefficients."""
        breaks = np.unique(np.quantile(values, np.linspace(0, 1, size - 2), method="nearest"))
        knots = np.pad(breaks, 3, mode="edge")
        abscissae = np.convolve(knots[1:-1], np.full(3, 1 / 3), mode="valid")
        # Half by value and half by rank: a curve may bend in dense ranges and in long tails.
        positions = (abscissae + np.linspace(-math.sqrt(3), math.sqrt(3), len(abscissae))) / 2
        distances = math.sqrt(3) * np.abs(positions[:, None] - positions)
        factor = sd * np.linalg.cholesky((1 + distances) * np.exp(-distances))
        # B-splines sum to one, so shifting the coefficients centers the functions.
        means = BSpline.construct_fast(knots, factor, 3)(values).mean(axis=0)
        return cls(BSpline.construct_fast(knots, factor - means, 3))

    def __call__(self, values: Floats) -> Floats:
        """Evaluate the functions, one per row. They are constant outside the data's range."""
        knots = self.functions.t
        return np.asarray(self.functions(np.clip(values, knots[0], knots[-1])).T, np.float64)


@dataclass(frozen=True, eq=False)
class Column:
    """A variable's values in their original units, or its level codes if it has labels.

    Attributes
    ----------
    level_values
        The number that each level code stands for, if the sample has codes in place of numbers.
    is_nominal
        The levels have no order, so the variable enters a regression as indicators.
    is_logistic
        It is nominal or has two labels, so as a child it has no error distribution to model.
    """

    values: Floats
    mean: float
    sd: float
    level_values: Floats | None = None
    is_nominal: bool = False
    is_logistic: bool = False

    @classmethod
    def from_sample(cls, sample: Sample, index: int) -> Column:
        assert sample.rows is not None
        values, levels = np.ascontiguousarray(sample.rows[:, index]), sample.levels[index]
        is_nominal = sample.types[index] == "nominal"
        if is_nominal or not levels or not all(isinstance(level, Real) for level in levels):
            mean, sd = float(sample.means[index]), float(sample.sds[index])
            is_logistic = is_nominal or len(levels) == 2
            return cls(values, mean, sd, is_nominal=is_nominal, is_logistic=is_logistic)
        level_values = np.array(levels, np.float64)
        values = level_values[values.astype(np.int64)]
        return cls(values, float(values.mean()), float(values.std(ddof=1)), level_values)

    def decode_values(self, values: Floats) -> Floats:
        """Convert values as the sample holds them to those of this column."""
        if self.level_values is None:
            return values
        return np.interp(values, np.arange(len(self.level_values)), self.level_values)

    @cached_property
    def level_counts(self) -> tuple[Floats, Ints]:
        """The codes that occur and their counts: most frequent first, then by first occurrence."""
        codes, first_rows, counts = np.unique(self.values, return_index=True, return_counts=True)
        order = np.lexsort([first_rows, -counts])
        return codes[order], counts[order]

    def build_indicators(self, values: Floats) -> Floats:
        """Return a centered indicator for every level, so that no level is the reference."""
        codes, counts = self.level_counts
        return np.asarray((values == codes[:, None]) - counts[:, None] / counts.sum())

    def standardize_values(self, values: Floats) -> Floats:
        return np.round((values - self.mean) / self.sd / GRID_STEP) * GRID_STEP

    @cached_property
    def standardized(self) -> Floats:
        return self.standardize_values(self.values)

    @cached_property
    def step(self) -> float:
        """The median distance, in sds, from a tied value to its nearest neighbor; 0 without ties.

        This is the rounding unit of rounded data, and near zero where ties are accidental.
        """
        _, _, counts, spacings = self._unique
        return float(np.median(spacings[counts > 1])) if counts.max() > 1 else 0.0

    @cached_property
    def intervals(self) -> Floats:
        """The offset and width, in sds, of each value's censoring interval.

        A mixture can put a spike on a tied value and a regression cannot; intervals favor neither.
        A heaped value gets the width that as many other rows span: outward if it is the minimum or
        maximum, and otherwise around it, shared with the values there.
        """
        values, inverse, counts, spacings = self._unique
        half_widths = np.where(counts > 1, spacings, np.minimum(spacings, self.step)) / 2
        lows, highs = values - half_widths, values + half_widths
        neighbor_counts = np.maximum(np.append(0, counts[:-1]), np.append(counts[1:], 0))
        is_peak = counts > MODEL.min_heap_ratio * neighbor_counts
        heaps = np.flatnonzero(is_peak & (counts >= MODEL.min_heap_count))
        # Intervals must not overlap, or a spike could lie in two at once.
        borders = np.r_[-np.inf, (values[heaps[:-1]] + values[heaps[1:]]) / 2, np.inf]
        for index, heap in enumerate(heaps if len(values) >= MODEL.min_distinct_values else ()):
            rank = min(2 * counts[heap], len(inverse)) - 1
            distances = np.abs(self.standardized - values[heap])
            radius = np.partition(distances, rank)[rank] - half_widths[heap]
            if heap == 0:
                lows[heap] = highs[heap] - 2 * radius
            elif heap == len(values) - 1:
                highs[heap] = lows[heap] + 2 * radius
            else:
                inside = np.abs(values - values[heap]) <= radius
                inside &= (borders[index] < values) & (values <= borders[index + 1])
                lows[inside], highs[inside] = lows[inside].min(), highs[inside].max()
        return np.array([(lows + highs) / 2 - values, highs - lows])[:, inverse].copy()

    @cached_property
    def extensions(self) -> Floats:
        """The signed length, in sds, by which each value's interval is extended outward.

        The end categories of a short scale hold everything beyond them. With closed ends, only a
        spread that vanishes there could fit a strong effect.
        """
        values, inverse, counts, _ = self._unique
        lengths = np.zeros(len(values))
        if MODEL.min_open_ended_values <= len(values) < MODEL.min_distinct_values:
            lengths[[0, -1]] = -MODEL.end_extension, MODEL.end_extension
        return np.where(counts >= MODEL.min_heap_count, lengths, 0.0)[inverse]

    @cached_property
    def _unique(self) -> tuple[Floats, Ints, Ints, Floats]:
        """The unique values, inverse indices, counts and nearest-neighbor distances."""
        values, inverse, counts = np.unique(
            self.standardized, return_inverse=True, return_counts=True
        )
        spacings = np.diff(values, prepend=-np.inf, append=np.inf)
        return values, inverse, counts, np.minimum(spacings[:-1], spacings[1:])

    @cached_property
    def curve(self) -> Spline:
        """The departures from a straight line."""
        return Spline.from_values(self.standardized, self._get_basis_size(2), MODEL.curve_sd)

    @cached_property
    def log_spread(self) -> Spline:
        return Spline.from_values(self.standardized, self._get_basis_size(1), MODEL.log_spread_sd)

    def _get_basis_size(self, multiplier: int) -> int:
        """Return a size that grows with n and is large enough for the prior to set smoothness."""
        return max(round(multiplier * min(len(self.values) ** (1 / 3), 9)), 5)
