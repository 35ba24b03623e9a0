"""A sample's distinct rows, coded so that neither the labels nor their order matter."""

from typing import NamedTuple

import numpy as np

from dagscore.plugin import InputError, Ints, Sample
from dagscore_plugins.discrete.counting import EMPTY_KEY, tabulate_rows
from dagscore_plugins.discrete.layout import Codes, count_indicators

MAX_TOTAL_WEIGHT = 2**31 - 1
MAX_INDICATOR_BITS = 2**32


class CodedRows(NamedTuple):
    """Rows of level codes, numbered by decreasing frequency and then by first appearance.

    Attributes
    ----------
    codes, weights, level_counts
        As in `Table`.
    recodings
        For each variable, the code here of each of the sample's levels.
    """

    codes: Codes
    weights: Ints
    level_counts: Ints
    recodings: list[Ints]


def encode_rows(sample: Sample) -> CodedRows:
    """Recode the rows of `sample`. A missing value gets the code 0."""
    assert sample.rows is not None
    n, p = sample.rows.shape
    weights = np.ones(n, np.int64) if sample.weights is None else np.array(sample.weights, np.int64)
    level_counts = np.array([*map(len, sample.levels), 1])
    codes, recodings = np.zeros((p + 1, n), np.uint16), []
    for v in range(p):
        values = sample.rows[:, v].copy()
        observed = np.flatnonzero(~np.isnan(values))
        column = values[observed].astype(np.int64)
        first_rows = np.full(level_counts[v], n)
        np.minimum.at(first_rows, column, observed)
        order = np.lexsort((first_rows, -np.bincount(column, weights[observed], level_counts[v])))
        recodings.append(np.argsort(order))
        codes[v, observed] = recodings[v][column]
    return CodedRows(codes, weights, level_counts, recodings)


def merge_identical_rows(rows: CodedRows) -> CodedRows:
    """Merge identical rows, and raise `InputError` if the kernel cannot hold the result."""
    codes, weights, level_counts, recodings = rows
    _check_limit("The sum of `weights`", weights.sum(), MAX_TOTAL_WEIGHT)
    key_count = len(weights) * level_counts.max()
    _check_limit("Rows times the largest level count", key_count, EMPTY_KEY - 1)
    cells = tabulate_rows(codes, weights, level_counts, np.arange(len(codes)))
    bit_count = len(cells.counts) * count_indicators(level_counts).sum()
    _check_limit("Distinct rows times the total level count", bit_count, MAX_INDICATOR_BITS)
    merged = codes.take(cells.representatives, axis=1)
    return CodedRows(merged, cells.counts.copy(), level_counts, recodings)


def _check_limit(quantity: str, value: int | np.integer, limit: int) -> None:
    if value > limit:
        raise InputError(
            f"{quantity} must be at most {limit:,} for a categorical prior; got {value:,}. "
            "Use a subsample of the rows."
        )
