"""The error rates and Monte Carlo error of `direction` on simulated pairs."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from cause_effect_pairs import simulate_pair, simulate_skewed_pair


@pytest.mark.parametrize("seed", range(3))
def test_skewed_and_cubic_pairs_get_the_right_arrow(seed):
    assert ds.direction(simulate_skewed_pair(seed=seed), "y", "x").arrow == ("x", "y")
    assert ds.direction(simulate_pair(lambda x, e: x**3 + e, seed=seed), "x", "y").arrow == (
        "x",
        "y",
    )


@pytest.mark.parametrize(
    "record_values",
    [
        lambda y: np.maximum(y, -1.5),
        lambda y: np.where(np.arange(len(y)) % 2, y.round(), (5 * y).round() / 5),
        lambda y: (2 * y).round(),
    ],
    ids=["censoring", "heaping", "rounding"],
)
def test_no_arrow_comes_from_censoring_heaping_or_rounding(record_values):
    frames = [simulate_pair(lambda x, e: record_values(x + e), seed=seed) for seed in range(8)]
    results = [ds.direction(frame, "x", "y") for frame in frames]
    assert sum(result.arrow is not None for result in results) <= 1
    assert abs(np.mean([result.log_bayes_factor for result in results])) < 4


@pytest.mark.parametrize(
    "transform",
    [
        np.exp,
        lambda y: np.tanh(y + 0.5),
        lambda y: np.maximum(y, 0),
        lambda y: (12 * np.tanh(y + 0.5)).round(),
    ],
    ids=["exponential", "saturating", "half censored", "saturating and rounded"],
)
def test_no_arrow_comes_from_a_monotone_transform_of_a_gaussian_pair(transform):
    frames = [simulate_pair(lambda x, e: transform((x + e) / 1.5), seed=seed) for seed in range(8)]
    results = [ds.direction(frame, "x", "y") for frame in frames]
    assert sum(result.arrow is not None for result in results) <= 1
    assert sum("scales" in result.reasons for result in results) >= 3


def test_coarse_rounding_neither_fails_the_fit_check_nor_hides_the_arrow():
    frames = [simulate_pair(lambda x, e: (0.1 * x + e).round(), 500, seed) for seed in range(4)]
    fits = pd.concat([ds.direction(frame, "x", "y").fits for frame in frames])
    assert fits.p_independent.min() > 0.001
    assert ds.direction((3 * simulate_skewed_pair()).round(), "x", "y").arrow == ("x", "y")


def test_a_skewed_latent_confounder_seldom_gives_an_arrow():
    rng, results = np.random.default_rng(0), []
    for _ in range(25):
        x, y = rng.exponential(size=300) + rng.normal(size=(2, 300))
        results.append(ds.direction(pd.DataFrame({"x": x, "y": y}), "x", "y"))
    assert sum(result.arrow is not None for result in results) <= 1
    assert any(abs(result.log_bayes_factor) > 5 for result in results)


def test_an_explicit_target_error_overrides_the_adaptive_one():
    frame = simulate_skewed_pair(200)
    adaptive = ds.direction(frame, "x", "y")
    exact = ds.direction(frame, "x", "y", prior={"name": "dp", "target_error": 0.1})
    assert exact.se <= 0.2 < adaptive.se
    assert abs(adaptive.log_bayes_factor - exact.log_bayes_factor) < 3 * adaptive.se


def test_the_evidence_matches_compare():
    frame = simulate_skewed_pair(80).assign(age=np.random.default_rng(1).normal(size=80))
    result = ds.direction(frame, "x", "y", given="age")
    graphs = [f"age -> x; age -> y; {edge}" for edge in ("x -> y", "y -> x", "x")]
    table = ds.compare(frame, graphs, "dp").table
    np.testing.assert_allclose(result.table.probability, table.probability, atol=1e-9)
    assert result.log_bayes_factor == pytest.approx(-np.diff(table.log_evidence)[0])
    assert result.given == ("age",)
