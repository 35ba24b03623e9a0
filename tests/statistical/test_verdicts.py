"""Error rates of `compare` and `monitor`. The bounds allow for the simulation's own error."""

import math

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from dagscore.scoring.association import Association

NESTED = {"null": "a -> b -> c", "direct": "a -> b -> c; a -> c"}


def simulate_mediation(seed, n, direct=0.0):
    a, b, c = np.random.default_rng(seed).normal(size=(3, n))
    b += 0.5 * a
    return pd.DataFrame({"a": a, "b": b, "c": c + 0.5 * b + direct * a})


@pytest.mark.parametrize("prior", [None, "moment"])
def test_monitor_rarely_dismisses_a_moderate_edge(prior):
    frames = (simulate_mediation(seed, 2000, 0.2) for seed in range(30))
    decisions = [ds.monitor(frame, NESTED, prior, batch=20).decision for frame in frames]
    assert decisions.count("direct") >= 29


def test_few_rows_never_confirm_the_null():
    frames = (simulate_mediation(seed, 120, 0.12) for seed in range(20))
    assert not any("null" in ds.compare(frame, NESTED, "moment").supported for frame in frames)


@pytest.mark.parametrize("observed_count", [20, 50])
def test_a_sparse_mediator_supports_neither_graph(observed_count):
    frames = (simulate_mediation(seed, 1000) for seed in range(20))
    frames = (frame.assign(b=frame["b"][:observed_count]) for frame in frames)
    assert sum(bool(ds.compare(frame, NESTED).supported) for frame in frames) <= 1


@pytest.mark.parametrize("dof", [1, 6])
def test_an_effect_of_min_effect_is_rarely_ruled_out_at_any_look(dof):
    rng, sizes = np.random.default_rng(0), np.arange(100, 4001, 100)
    steps = rng.normal(0, 10, (400, len(sizes), dof))
    steps[:, :, 0] += 100 * math.atanh(0.1)
    paths = (steps.cumsum(axis=1) ** 2).sum(axis=2) / sizes
    dismissals = [
        any(
            Association(x, dof, n, n).rejects_effect(0.1, 0.05)
            for x, n in zip(path, sizes, strict=True)
        )
        for path in paths
    ]
    assert 0.005 < np.mean(dismissals) <= 0.05
