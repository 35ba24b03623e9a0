"""Error rates of `linear` and `moment` with R² near 1, few rows and moderate effects."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds


def compute_direct_log_bayes_factors(prior, n, first_slope, second_slope, direct_slope=0.0):
    """Return the log Bayes factors of a -> c in 40 samples of the chain a -> b -> c."""
    log_bayes_factors = []
    for a, b, c in np.random.default_rng(0).normal(size=(40, 3, n)):
        b += first_slope * a
        c += second_slope * b + direct_slope * a
        score = ds.Score(pd.DataFrame({"a": a, "b": b, "c": c}), prior)
        log_bayes_factors.append(score.local_score("c", ["a", "b"]) - score.local_score("c", ["b"]))
    return np.array(log_bayes_factors)


MOMENT = {"name": "moment", "untested": "a -> b; b -> c"}


@pytest.mark.parametrize("prior", ["linear", MOMENT], ids=str)
@pytest.mark.parametrize("slopes", [(0.5, 0.5), (10, 6), (500, 1), (100, 100)], ids=str)
@pytest.mark.parametrize("n", [30, 1000])
def test_an_absent_edge_gets_no_support_at_any_r_squared(prior, slopes, n):
    assert (compute_direct_log_bayes_factors(prior, n, *slopes) > np.log(19)).sum() <= 2


@pytest.mark.parametrize("n", [10, 40, 120])
def test_moment_does_not_dismiss_a_moderate_edge_on_few_rows(n):
    assert compute_direct_log_bayes_factors(MOMENT, n, 0.5, 0.5, 0.12).min() > -np.log(19)


def test_moment_supports_a_true_null_on_a_thousand_rows():
    assert np.median(compute_direct_log_bayes_factors(MOMENT, 1000, 0.5, 0.5)) < -np.log(19)


@pytest.mark.parametrize("shape", [(6, 10), (10, 10), (10, 15), (15, 15), (20, 50)], ids=str)
def test_noise_with_few_rows_gives_at_most_one_edge_on_average(shape):
    tables = np.random.default_rng(0).normal(size=(8, *shape))
    assert np.mean([len(ds.learn(rows, "linear", restarts=5).dag.edges) for rows in tables]) <= 1


def test_search_recovers_the_skeleton_when_r_squared_is_near_one():
    error_count = 0
    for rng in np.random.default_rng(0).spawn(8):
        truth = np.triu(rng.random((15, 15)) < 0.2, 1)
        slopes = truth * rng.uniform(0.5, 3, truth.shape) * rng.choice([-1, 1], truth.shape)
        rows = rng.normal(size=(1000, 15)) @ np.linalg.inv(np.eye(15) - slopes)
        parents = ds.learn(rows, "linear", method="order").parents
        found = {frozenset((u, v)) for v in range(15) for u in parents[v]}
        error_count += len(found ^ set(map(frozenset, np.argwhere(truth).tolist())))
    assert error_count <= 8
