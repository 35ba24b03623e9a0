"""Convergence diagnostics on synthetic chains."""

import numpy as np
import pytest

from dagscore.sampling.diagnostics import compute_diagnostics


@pytest.mark.parametrize("stay_probability", [0.5, 0.9, 0.99])
def test_effective_sample_size_of_a_two_state_chain(stay_probability):
    flips = np.random.default_rng(0).random((8, 16 * 2000, 3, 3)) > stay_probability
    counts = (flips.cumsum(axis=1) % 2).reshape(8, 16, 2000, 3, 3).sum(axis=2)
    mixing = compute_diagnostics(counts, 2000, "abc")
    assert np.median(mixing.ess) == pytest.approx(
        mixing.steps * (1 - stay_probability) / stay_probability, rel=0.3
    )
    assert mixing.rhat.max() < 1.01


def test_split_rhat_detects_a_shared_drift():
    counts = np.zeros((8, 16, 2, 2))
    counts[:, :, 0, 1] = np.linspace(100, 900, 16)
    assert "a -> b, where R-hat" in compute_diagnostics(counts, 1000, "ab").convergence_warning
