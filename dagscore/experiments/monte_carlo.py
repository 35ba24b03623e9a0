"""Summaries over replicates, each with its Monte Carlo standard error."""

import math

import numpy as np
from numpy.typing import ArrayLike

from dagscore.names import Floats


def estimate_mean(values: ArrayLike) -> tuple[float, float]:
    """Estimate a mean, ignoring NaN. Booleans get the Agresti-Coull error, which is never 0."""
    array = np.asarray(values)
    if array.dtype == np.bool_:
        adjusted = (array.sum() + 2) / (array.size + 4)
        return float(array.mean()), math.sqrt(adjusted * (1 - adjusted) / (array.size + 4))
    array = array[~np.isnan(array)]
    if array.size < 2 or not np.isfinite(array).all():
        return (float(array.mean()) if array.size else math.nan), math.nan
    return float(array.mean()), float(array.std(ddof=1) / math.sqrt(array.size))


def estimate_quantile(values: Floats, level: float) -> tuple[float, float]:
    """Estimate the quantile at `level`, with a standard error from the order statistics."""
    level_error = math.sqrt(level * (1 - level) / len(values))
    levels = np.clip([level - level_error, level, level + level_error], 0, 1)
    low, middle, high = np.quantile(values, levels, method="inverted_cdf").tolist()
    return middle, (high - low) / 2 if math.isfinite(middle) else math.nan


def estimate_ratio(numerators: Floats, denominators: Floats) -> tuple[float, float]:
    """Estimate a ratio of totals, with a standard error that is clustered by replicate."""
    total, count = denominators.sum(), len(denominators)
    ratio = numerators.sum() / total
    if count < 2:
        return ratio, math.nan
    variance = ((numerators - ratio * denominators) ** 2).sum() * count / (count - 1)
    return ratio, math.sqrt(variance) / total
