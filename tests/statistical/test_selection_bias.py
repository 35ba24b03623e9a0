"""Missingness that depends on another column must not orient an edge."""

import numpy as np
import pytest

import dagscore as ds

LINEAR = {"name": "dp", "forms": "linear"}


def simulate_incomplete_rows(errors, missing_fraction, n=1000, seed=0):
    rows = ds.simulate("a -> b", n=n, weights=(0.9, 1), errors=errors, seed=seed)
    return rows.assign(a=rows["a"].where(rows["b"] < rows["b"].quantile(1 - missing_fraction)))


@pytest.mark.parametrize("missing_fraction", [0.1, 0.5])
def test_selection_does_not_orient_gaussian_data(missing_fraction):
    rows = simulate_incomplete_rows("gaussian", missing_fraction)
    assert ds.direction(rows.dropna(), "a", "b", prior=LINEAR).log_bayes_factor < -10
    assert ds.direction(rows, "a", "b", prior=LINEAR).arrow is None
    assert not ds.compare(rows, ["a -> b", "b -> a"], LINEAR).supported
    for result in (ds.learn(rows, LINEAR), ds.posterior(rows, LINEAR)):
        assert not result.graph.directed_edges
        assert any("not a random sample" in note for note in result.notes)
    assert "non-Gaussian" not in ds.learn(rows).verdict


def test_evidence_above_the_bias_bound_keeps_its_direction():
    assert ds.direction(simulate_incomplete_rows("skewed", 0.01), "a", "b").arrow == ("a", "b")


def test_values_missing_completely_at_random_keep_the_verdict():
    rows = ds.simulate("a -> b", n=600, errors="skewed", weights=1)
    rows.loc[np.random.default_rng(0).random(600) < 0.5, "a"] = np.nan
    assert ds.direction(rows, "a", "b").verdict == ds.direction(rows.dropna(), "a", "b").verdict


def test_edge_probabilities_from_selected_rows_are_pooled_within_the_class():
    rows = simulate_incomplete_rows("gaussian", 0.3, n=600)
    assert ds.posterior(rows.dropna(), LINEAR).edges.loc["b", "a"] > 0.99
    result = ds.posterior(rows, LINEAR)
    np.testing.assert_allclose(result.edges, [[0, 0.5], [0.5, 0]], atol=1e-6)
    np.testing.assert_allclose(result.ancestors, result.edges, atol=0.05)
    assert result.converged


def test_edge_probabilities_above_the_bias_bound_are_not_pooled():
    result = ds.posterior(simulate_incomplete_rows("skewed", 0.02, n=600), LINEAR)
    assert any("not a random sample" in note for note in result.notes)
    assert result.edges.loc["a", "b"] > 0.99
