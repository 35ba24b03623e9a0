"""Gross outliers are found and masked, and heavy tails are left alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dagscore as ds
from dagscore.data.outliers import compute_fences
from typed_priors import MaskingPrior, build_typed_dataset

ITEMS = pd.DataFrame(np.random.default_rng(0).integers(1, 8, (200, 3)), columns=list("abc"))
ITEMS.iloc[3] = 999


def find_outliers(rows):
    return compute_fences(rows, len(rows)).find_outliers(rows)


@settings(max_examples=20, deadline=None)
@given(
    count=st.integers(1, 15),
    code=st.sampled_from([999, -999, 1e9]),
    scale=st.sampled_from([1e-6, 1, -3]),
    shift=st.sampled_from([0, 1e3]),
)
def test_codes_are_found_in_any_units(count, code, scale, shift):
    rng = np.random.default_rng(count)
    rows = np.column_stack([rng.normal(50, 10, 150), rng.integers(1, 8, 150)])
    rows[:count] = code
    np.testing.assert_array_equal(find_outliers(rows * scale + shift), rows == code)


@pytest.mark.parametrize(
    "sample_values",
    [
        lambda rng, shape: rng.standard_cauchy(shape),
        lambda rng, shape: rng.lognormal(0, 2, shape),
        lambda rng, shape: rng.lognormal(size=shape) * (rng.random(shape) < 0.1),
        lambda rng, shape: 1000.0 * (rng.random(shape) < 0.02),
        lambda rng, shape: rng.normal(size=shape) + 100 * (rng.random(shape) < 0.08),
    ],
    ids=["cauchy", "lognormal", "zero_inflated", "rare_binary", "subpopulation"],
)
def test_heavy_tails_are_regular(sample_values):
    rows = sample_values(np.random.default_rng(0), (300, 500))
    assert find_outliers(rows).any(axis=0).mean() <= 0.01


def test_masking_prior_gets_missing_values_and_no_extra_level():
    dataset = build_typed_dataset(ds.read(ITEMS, types={"c": "continuous"}), MaskingPrior)
    assert dataset.schema.levels[0] == tuple(range(1, 8))
    np.testing.assert_array_equal(dataset.samples[0].rows[-1], [np.nan, np.nan, 999])
    assert any("999 in 'a'; 999 in 'b'" in note and "`missing`" in note for note in dataset.notes)


def test_gaussian_prior_keeps_outliers_and_names_them():
    dataset = build_typed_dataset(ITEMS, "bge")
    np.testing.assert_allclose(dataset.samples[0].means, ITEMS.mean())
    assert any("999 in 'a'" in note and "`missing`" in note for note in dataset.notes)


def test_direction_equals_that_without_the_row():
    rng = np.random.default_rng(0)
    x = rng.normal(50, 10, 100)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(0, 10, 100)})
    prior = {"name": "dp", "forms": "linear", "budget": 4}
    expected = ds.direction(frame.drop(3), "x", "y", prior=prior)
    frame.loc[3, "x"] = 999
    result = ds.direction(frame, "x", "y", prior=prior)
    assert result.arrow is None
    assert result.forward.evidence == expected.forward.evidence
