"""Detection of rows that are copies of one observation."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dagscore.data.block import Block
from dagscore.data.design.tuning import TUNING
from dagscore.names import Bools, Floats, Ints

MIN_COPIES = 3
MIN_DISTINCT_VALUES = 13
"""A column with fewer values is categorical."""
MIN_IDENTIFIED_FRACTION = 0.95
MIN_COPIES_PER_TIE = 4
"""Ties between distinct rows show that a column's values recur by chance, as rounded ones do."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def find_distinct_rows(block: Block) -> Ints:
    """Return the index of the first copy of each row. Rows of different regimes differ."""
    values = block.values
    if block.regimes is not None:
        values = np.hstack([values, block.build_target_mask()])
    return np.flatnonzero(~pd.Series(_hash_cells(values).sum(axis=1)).duplicated().to_numpy())


def has_repeated_rows(values: Floats) -> bool:
    """Test whether rows recur that are too detailed to be equal by chance."""
    n = len(values)
    min_count = max(MIN_COPIES, TUNING.min_repeated_fraction * n)
    if values.shape[1] < 2 or n - len(pd.unique(values[:, 0])) < min_count:
        return False
    hashes = _hash_cells(values)
    codes, keys = pd.factorize(hashes.sum(axis=1))
    if n - len(keys) < min_count:
        return False
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    if _is_bootstrap(codes, counts):
        return False
    distinct = values[first]
    return any(
        (counts - 1) @ is_detailed >= min_count
        for is_detailed in (
            _find_keyed_rows(distinct, n),
            _find_rare_rows(distinct, hashes[first], n),
        )
    )


def _find_keyed_rows(distinct: Floats, n: int) -> Bools:
    """Find the rows that one column's value identifies, unless the others are functions of it."""
    for column in distinct.T:
        is_observed: Bools = ~np.isnan(column)
        count, copy_count = int(is_observed.sum()), n - len(distinct)
        max_ties = min((1 - MIN_IDENTIFIED_FRACTION) * count, copy_count / MIN_COPIES_PER_TIE)
        min_count = max(MIN_DISTINCT_VALUES, count - max_ties)
        if len(pd.unique(column[is_observed])) >= min_count:
            steps = np.diff(distinct[is_observed][np.argsort(column[is_observed])], axis=0)
            signs = (np.sign(each[np.abs(each) > 0]) for each in steps.T)
            if max(np.count_nonzero(np.diff(each)) for each in signs) > 0.2 * len(steps):
                return is_observed
    return np.zeros(len(distinct), np.bool_)


def _find_rare_rows(distinct: Floats, hashes: NDArray[np.uint64], n: int) -> Bools:
    """Find the rows whose combination of rounded values is unlikely to recur among `n` rows."""
    keys, count = hashes.sum(axis=1), len(distinct)
    log_chances = np.full(count, math.log(n))
    for column, is_missing in zip(hashes.T, np.isnan(distinct).T, strict=True):
        # Chance repeats have near repeats, which differ in one column only.
        if len(pd.unique(keys - column)) < MIN_IDENTIFIED_FRACTION * count:
            return np.zeros(count, np.bool_)
        levels = pd.factorize(column)[0]
        frequencies = np.bincount(levels)[levels] / count
        if levels.max() + 1 >= MIN_DISTINCT_VALUES:
            log_chances += (~is_missing & (frequencies < 0.5)) * np.log(frequencies)
    return log_chances < math.log(TUNING.max_chance_repeats)


def _is_bootstrap(codes: Ints, counts: Ints) -> bool:
    """Whether the copies are as in n draws with replacement from n rows: Poisson with mean 1."""
    n, shares = len(codes), np.array([1, 1 / 2, 1 / 6]) / math.e
    observed = np.bincount(counts, minlength=4)[1:4]
    return bool((np.abs(observed - n * shares) < 3.5 * np.sqrt(n * shares * (1 - shares))).all())


def _hash_cells(values: Floats) -> NDArray[np.uint64]:
    """Hash each cell with its column, so that the sum over a row identifies the row."""
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    hashes = bits + np.arange(values.shape[1], dtype=np.uint64) * _MULTIPLIER
    for _ in range(2):
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MULTIPLIER
    return np.asarray(hashes ^ (hashes >> np.uint64(32)), np.uint64)
