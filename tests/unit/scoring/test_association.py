import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dagscore.scoring.association import Association


def build_correlation(r, n):
    return Association((n - 3) * math.atanh(r) ** 2, 1, n, n - 3, math.copysign(1, r))


@pytest.mark.parametrize("dof", [2, 7, 300])
@pytest.mark.parametrize(("excess", "information"), [(-1, 50), (3, 2000), (900, 100_000)])
def test_block_likelihood_ratio_is_that_of_the_chi_square_densities(dof, excess, information):
    statistic, noncentrality = dof + excess, information * math.atanh(0.1) ** 2
    expected = stats.chi2.logpdf(statistic, dof) - stats.ncx2.logpdf(statistic, dof, noncentrality)
    association = Association(statistic, dof, information, information)
    assert association.compute_log_likelihood_ratio(0.1) == pytest.approx(expected, abs=1e-7)


def test_huge_tables_give_finite_ratios():
    assert Association(1e5, 100_000, 1e8, 1e8).rejects_effect(0.1, 0.05)
    assert not Association(2e6, 100_000, 1e8, 1e8).rejects_effect(0.1, 0.05)


def test_block_interval_inverts_the_noncentral_distribution():
    limits = Association(40.0, 4, 500, 500).compute_interval()
    assert stats.ncx2.cdf(40, 4, 500 * np.arctanh(limits) ** 2) == pytest.approx([0.975, 0.025])
    assert Association(3.0, 4, 500, 500).compute_interval()[0] == 0


@given(st.floats(-0.9, 0.9), st.integers(20, 10**6))
def test_effect_bound_solves_the_quadratic_and_exceeds_the_interval(r, n):
    association = build_correlation(r, n)
    z = math.sqrt(association.statistic)
    expected = math.tanh((z + math.sqrt(z * z + 2 * math.log(20))) / math.sqrt(n - 3))
    assert association.find_effect_bound(0.05) == pytest.approx(expected, abs=1e-6)
    assert expected > max(map(abs, association.compute_interval()))


def test_a_null_needs_about_600_rows():
    assert not build_correlation(0, 590).rejects_effect(0.1, 0.05)
    assert build_correlation(0, 600).rejects_effect(0.1, 0.05)


@pytest.mark.parametrize(("r", "low", "high"), [(0.0, 1200, 1600), (0.25, 150, 300)])
def test_required_n_depends_on_the_estimate(r, low, high):
    assert low < build_correlation(r, 100).estimate_required_n(0.1, 0.05) < high


def test_no_information_decides_nothing():
    empty = Association()
    assert not empty.rejects_effect(0.99, 0.05)
    assert not empty.is_dependent(0.05)
    assert empty.find_effect_bound(0.05) == 1
    assert empty.estimate_required_n(0.1, 0.05) == math.inf
