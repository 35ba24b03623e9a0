"""Residual diagnostics."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from dagscore.diagnostics.residuals import (
    compute_long_run_variance,
    compute_rank_bounds,
    measure_dependence,
)


def test_the_independence_test_has_nominal_size_and_detects_heteroscedasticity():
    draws = np.random.default_rng(0).normal(size=(300, 2, 200))
    p_values = [measure_dependence(e, x.round()[:, None]).p_value for x, e in draws]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    x, e = draws[0]
    assert measure_dependence(e * np.exp(x / 2), x[:, None]).p_value < 1e-4


@given(st.lists(st.integers(0, 6), min_size=1, max_size=30))
def test_rank_bounds_match_direct_counts(values):
    values = np.array(values, float)
    bounds, level_count = compute_rank_bounds(values)
    expected = [(values < values[:, None]).mean(axis=1), (values <= values[:, None]).mean(axis=1)]
    np.testing.assert_allclose(bounds, expected)
    assert level_count == len(set(values))


@pytest.mark.parametrize(("coefficient", "expected_ratio"), [(0, 1), (0.8, 9), (-0.5, 1)])
def test_long_run_variance_matches_ar1_and_is_at_least_the_variance(coefficient, expected_ratio):
    values = signal.lfilter([1], [1, -coefficient], np.random.default_rng(0).normal(size=500_001))
    ratio = compute_long_run_variance(values) / values.var()
    assert ratio == pytest.approx(expected_ratio, rel=0.1)
