"""Each row's group and time, and the order of the rows that they define."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dagscore.io.cells import NumberFormat, is_real_dtype, normalize_label
from dagscore.names import Floats, Ints

GAP_RATIO = 1.5
"""An interval longer than this many typical steps is a gap. Calendar months stay below it."""
MIN_REGULAR_FRACTION = 0.5
"""With fewer intervals of one typical step, the times are irregular and only their order counts."""
_NUMERIC_DATE_FORMATS = {(10**7, 3 * 10**7): "%Y%m%d", (180_000, 220_000): "%Y%m"}


class Layout(NamedTuple):
    """Rows sorted by group and time.

    Attributes
    ----------
    order
        The original index of each sorted row.
    groups
        The group of each sorted row.
    depths
        The number of consecutive earlier steps that each sorted row has in its group.
    times
        The time of each sorted row, scaled to [-1, 1].
    """

    order: Ints
    groups: Ints
    depths: Ints
    times: Floats
    gap_count: int
    has_ties: bool
    regular_fraction: float


def build_layout(groups: Ints, times: Floats | None) -> Layout:
    """Sort the rows. Without `times`, each group keeps the order of the file."""
    n = len(groups)
    order = np.lexsort([groups] if times is None else [times, groups])
    groups, steps = groups[order], np.arange(n)
    is_linked = np.append(False, groups[1:] == groups[:-1])[:n]
    if times is None:
        times = (steps - np.maximum.accumulate(np.where(is_linked, 0, steps))).astype(np.float64)
    else:
        times = times[order]
    intervals = np.diff(times, prepend=times[:1])
    has_ties, gap_count, fraction = bool((intervals[is_linked] == 0).any()), 0, 0.0
    if is_linked.any() and not has_ties:
        ratios = intervals / np.quantile(intervals[is_linked], 0.25, method="lower")
        is_step = is_linked & (ratios < GAP_RATIO)
        fraction = float((is_step & (ratios > 1 / GAP_RATIO)).sum() / is_linked.sum())
        if fraction >= MIN_REGULAR_FRACTION:
            gap_count, is_linked = int(is_linked.sum() - is_step.sum()), is_step
    depths = steps - np.maximum.accumulate(np.where(is_linked, 0, steps))
    scaled = 2 * (times - times.min()) / (np.ptp(times) or 1) - 1 if n else times
    return Layout(order, groups, depths, scaled, gap_count, has_ties, fraction)


def concatenate_cells(parts: Sequence[pd.Series[Any]]) -> pd.Series[Any]:
    return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)


def parse_groups(cells: pd.Series[Any], number_format: NumberFormat) -> Ints:
    """Code the labels from 0. Each row without a label is a group of its own."""
    if is_real_dtype(cells.dtype) and not number_format.missing_codes:
        codes = cells.factorize(sort=True)[0]
    else:
        indices, texts = number_format.factorize_column(cells)
        labels = np.array([text and normalize_label(text) for text in texts], object)
        codes = pd.factorize(labels, sort=True)[0][indices]
    is_missing = codes < 0
    codes[is_missing] = codes.max(initial=-1) + 1 + np.arange(is_missing.sum())
    return codes.astype(np.int64)


def parse_times(cells: pd.Series[Any], number_format: NumberFormat) -> Floats | None:
    """Convert dates or numbers to numbers. Return None if a cell is missing or is neither."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    if cells.dtype.kind == "M":
        return None if cells.isna().any() else _count_days(cells)
    values, is_invalid = number_format.parse_column(cells)
    if not is_invalid.any():
        if not np.isfinite(values).all():
            return None
        for (low, high), pattern in _NUMERIC_DATE_FORMATS.items():
            if ((low < values) & (values < high) & (values % 1 == 0)).all():
                with suppress(ValueError):
                    texts = pd.Series(values.astype(np.int64).astype(str))
                    return _count_days(pd.to_datetime(texts, format=pattern))
        return values
    readings = []
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for is_day_first in (False, True):
            with suppress(ValueError, TypeError, OverflowError):
                dates = pd.to_datetime(cells.astype(str), dayfirst=is_day_first, utc=True)
                readings += [] if dates.isna().any() else [_count_days(dates)]
    # Where 01/02/2020 has two readings, the right one has the more even steps.
    return min(readings, key=_compute_step_spread, default=None)


def _compute_step_spread(times: Floats) -> float:
    steps = np.diff(np.unique(times))
    return float(steps.std() / steps.mean()) if len(steps) else 0.0


def _count_days(dates: pd.Series[Any]) -> Floats:
    """Return days since 1970; business days for daily dates that never fall on a weekend."""
    stamps = (dates if dates.dt.tz is None else dates.dt.tz_convert(None)).to_numpy()
    days: Floats = (stamps - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    whole = stamps.astype("datetime64[D]")
    if (days % 1 == 0).all() and np.is_busday(whole).all():
        return np.busday_count(np.datetime64(0, "D"), whole).astype(np.float64)
    return days
