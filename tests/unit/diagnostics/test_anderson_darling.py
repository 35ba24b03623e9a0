import numpy as np
import pytest
from scipy import stats

from dagscore.diagnostics.normality import compute_anderson_darling


def test_the_statistic_matches_scipy():
    values = np.random.default_rng(0).gamma(3, size=200)
    expected = stats.anderson(values, method="interpolate").statistic
    assert compute_anderson_darling(values) == pytest.approx(expected)
