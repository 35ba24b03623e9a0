"""The coverage of effect intervals, given the true graph and from `posterior`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import dagscore as ds

TIERS = {"tiers": [["z"], ["x"], ["y"]]}


def compute_coverage(intervals, expected):
    return np.mean([low <= expected <= high for low, high in intervals])


def test_intervals_cover_under_curved_confounding_and_unequal_variances():
    intervals = []
    for seed in range(200):
        z, x, y = np.random.default_rng(seed).normal(size=(3, 300))
        data = pd.DataFrame({"z": z, "x": z**2 + x, "y": 1.5 * z**2 + x / 2 + y * (1 + abs(x))})
        effect = ds.estimate_effect(data, "x <- z -> y; x -> y", "x", "y")
        intervals.append((effect.low, effect.high))
    assert 0.92 <= compute_coverage(intervals, 0.5) <= 0.98


@pytest.mark.parametrize(
    ("z_on_x", "z_on_y", "x_on_y"), [(0.1, 2, 0.5), (2, 0.1, 0.5), (1, 1, 0.06)]
)
def test_posterior_intervals_cover_with_a_weak_edge(z_on_x, z_on_y, x_on_y):
    intervals = []
    for seed in range(60):
        z, x, y = np.random.default_rng(seed).normal(size=(3, 300))
        x += z_on_x * z
        data = pd.DataFrame({"z": z, "x": x, "y": x_on_y * x + z_on_y * z + y})
        result = ds.posterior(data, "linear", knowledge=TIERS, draws=200, threads=1)
        intervals.append(result.effects("x", "y").loc[0, ["low", "high"]])
    assert compute_coverage(intervals, x_on_y) >= 0.9


def test_a_posterior_of_categories_gives_the_estimator_of_a_known_graph():
    rng = np.random.default_rng(0)
    z = rng.integers(3, size=2000)
    x = rng.random(2000) < expit(z - 1)
    y = rng.random(2000) < expit(x + z - 1.5)
    data = pd.DataFrame({"z": z, "x": x, "y": y}).astype(str).map("level {}".format)
    result = pickle.loads(pickle.dumps(ds.posterior(data, "bdeu", knowledge=TIERS)))
    expected = ds.estimate_effect(data, "x <- z -> y; x -> y", "x", "y")
    row = result.effects("x", "y").iloc[0]
    assert list(row[["low", "effect", "high"]]) == pytest.approx(
        [expected.low, expected.estimate, expected.high], abs=0.1 * expected.se
    )
    assert len(result.tables()["effects"]) == 5
