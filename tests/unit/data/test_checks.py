"""The collinearity error lists a minimal set of columns whose removal resolves it."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dagscore as ds
from dagscore.data.dataset import build_dataset


def generate_noise(row_count, column_count, seed=0):
    values = np.random.default_rng(seed).normal(size=(row_count, column_count))
    return pd.DataFrame(values).add_prefix("x")


def get_redundant_names(frame, **options):
    """Return the names in the error, after checking their count and that excluding them works."""
    with pytest.raises(ds.InputError, match="exactly collinear") as caught:
        build_dataset(frame, **options)
    count, listed = re.search(r"(\d+) of them.*Add (\[.*\])", str(caught.value)).groups()
    names = ast.literal_eval(listed)
    assert len(names) == int(count)
    build_dataset(ds.read(frame, exclude=names), **options)
    return names


@pytest.mark.parametrize("needs_rows", [False, True])
def test_total_is_listed_and_its_parts_are_kept(needs_rows):
    frame = generate_noise(50, 4).eval("total = x0 + x2")
    assert get_redundant_names(frame, needs_rows=needs_rows) == ["total"]
    with pytest.raises(ds.InputError, match=r"'x0', 'x2', 'total' are .* 1 of them is a linear"):
        build_dataset(frame, needs_rows=needs_rows)


@pytest.mark.parametrize("missing_fraction", [0, 0.05])
def test_all_32_redundant_columns_are_listed(missing_fraction):
    frame = generate_noise(400, 64)
    totals = {f"total{k}": frame[f"x{2 * k}"] + frame[f"x{2 * k + 1}"] for k in range(32)}
    frame = frame.assign(**totals)
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < missing_fraction)
    assert get_redundant_names(frame) == list(totals)


@given(st.integers(0, 10_000), st.integers(1, 12), st.integers(1, 12))
def test_count_equals_the_rank_deficiency(seed, rank, deficiency):
    rng = np.random.default_rng(seed)
    mixing = np.c_[np.eye(rank), rng.normal(size=(rank, deficiency))]
    values = rng.normal(size=(60, rank)) @ rng.permutation(mixing, axis=1)
    assert len(get_redundant_names(pd.DataFrame(values).add_prefix("x"))) == deficiency


def test_dependence_hidden_by_duplicates_in_wide_data_is_listed():
    frame = generate_noise(7, 3).eval("total = x0 + x1\ndouble = 2 * x2\ntriple = 3 * x2")
    assert get_redundant_names(frame) == ["total", "double", "triple"]


def test_dependences_in_different_layers_are_listed_together():
    frame = generate_noise(400, 3).eval("double = 2 * x0\nsparse = x1 + x2")
    frame.loc[60:, "sparse"] = np.nan
    assert get_redundant_names(frame) == ["double", "sparse"]
