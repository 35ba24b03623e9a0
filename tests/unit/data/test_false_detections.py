"""Sorted blocks are no series, and ties of a rounded column are no repeated rows."""

import numpy as np
import pandas as pd

import dagscore as ds
from dagscore.data.design.detection import DesignDetector


def detect_design(values):
    table = ds.read(pd.DataFrame(values, columns=["x", "y"]))
    return DesignDetector([table], ["x", "y"], None).detect_design()


def test_table_sorted_within_blocks_of_an_absent_column_is_no_series():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    order = np.lexsort([x, np.arange(300) % 3])
    assert not detect_design(np.column_stack([x, x + noise])[order]).is_dependent


def test_table_sorted_by_two_keys_within_blocks_is_no_series():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    values = np.column_stack([(4 * x).round(), x + noise])
    order = np.lexsort([*values.T[::-1], np.arange(300) % 2])
    assert not detect_design(values[order]).is_dependent


def test_concatenated_growing_series_are_detected():
    steps = np.random.default_rng(0).exponential(size=(3, 100, 2))
    assert detect_design(steps.cumsum(axis=1).reshape(-1, 2)).max_lag


def test_concatenated_random_walks_beside_a_growing_column_are_detected():
    steps = np.random.default_rng(0).normal(size=(3, 100, 2))
    steps[:, :, 0] = np.abs(steps[:, :, 0])
    assert detect_design(steps.cumsum(axis=1).reshape(-1, 2)).max_lag


def test_copies_count_only_if_they_far_outnumber_the_ties():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=400), rng.integers(10, size=400)])
    values[:15] = values[15:30] + np.array([0, 1])
    assert not detect_design(rng.permutation(np.vstack([values, values[-10:]]))).is_repeated
    assert detect_design(rng.permutation(np.vstack([values, values[-100:]]))).is_repeated
