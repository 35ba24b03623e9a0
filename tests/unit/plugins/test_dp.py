"""Invariances, edge cases and resumption of the `dp` prior."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dagscore as ds
from dagscore_plugins.dp.columns import Column
from dp_helpers import bind_prior, generate_pair


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.2, 1.0]), st.floats(-3, 0), st.floats(0, 1))
def test_intervals_contain_their_values_and_never_overlap(seed, step, floor, heaped):
    rng = np.random.default_rng(seed)
    steps = np.where(rng.random(300) < heaped, 5 * step, step)
    values = np.maximum(np.round(rng.normal(0, 2, 300) / steps) * steps, floor).round(9)
    column = Column(values, values.mean(), values.std())
    offsets, widths = column.intervals
    assert (abs(offsets) <= widths / 2 + 1e-9).all()
    midpoints = column.standardized + offsets
    lows, highs = np.unique(np.round([midpoints - widths / 2, midpoints + widths / 2], 7), axis=1)
    assert (lows[1:] >= highs[:-1] - 1e-6).all()


def test_linear_fit_slopes_follow_the_parent_order_and_original_units():
    rng = np.random.default_rng(1)
    z, a = rng.normal(size=(2, 300)) * [[10], [0.1]]
    frame = pd.DataFrame({"z": z, "a": a, "y": 5 + 0.2 * z - 30 * a + rng.standard_t(3, 300)})
    linear_fit = bind_prior(frame, {"name": "dp", "forms": "linear"}).fit(2, (0, 1)).line
    assert (abs(linear_fit.slopes - [0.2, -30]) < 3 * np.sqrt(linear_fit.scale.diagonal())).all()
    np.testing.assert_allclose(linear_fit.slopes, [0.2, -30], rtol=0.15)


def test_a_resumed_estimate_equals_a_new_estimate():
    frame = generate_pair(lambda x, e: x + e**2)
    scorer = bind_prior(frame)
    scorer.within(2.0)(1, (0,))
    assert scorer(1, (0,)) == bind_prior(frame)(1, (0,))


@pytest.mark.parametrize(
    "effect",
    [
        lambda x, e: x + 1e-4 * e,
        lambda x, e: (x + e > 0) * 1.0,
        lambda x, e: np.append(x[1:] + e[1:], 1e6),
        lambda x, e: np.maximum(x + e, 1),
    ],
    ids=["nearly exact", "binary", "outlier", "mostly at a floor"],
)
def test_degenerate_columns_get_finite_evidence(effect):
    score = ds.Score(generate_pair(effect, 60), {"name": "dp", "budget": 30})
    assert np.isfinite([score.evidence("y", ["x"]), score.evidence("x", ["y"])]).all()


def test_a_summary_is_refused_with_the_reason():
    summary = ds.Summary(n=50, names=["x", "y"], correlation=[[1, 0.5], [0.5, 1]])
    with pytest.raises(ds.InputError, match=r"needs the rows.*error distribution"):
        ds.Score(summary, "dp")
