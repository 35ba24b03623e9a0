"""The Gaussian copula fit."""

import numpy as np
import pytest

from dagscore.diagnostics.copula import fit_copula


def test_the_log_likelihood_ratio_is_invariant_to_monotone_transforms():
    z, a, b = np.random.default_rng(0).normal(size=(3, 2000))
    x, y = z + a, z + a + b
    residuals = [v - np.polyval(np.polyfit(z, v, 1), z) for v in (x, y)]
    gaussian = -1000 * np.log(1 - np.corrcoef(residuals)[0, 1] ** 2)
    copula = fit_copula(np.c_[np.exp(x), y**3], np.tanh(z)[:, None])
    assert copula.log_likelihood_ratio == pytest.approx(gaussian, rel=0.02)
    assert copula.p_value > 0.05
    assert fit_copula(np.c_[x, x**2 + b], np.empty((2000, 0))).p_value < 1e-6
