"""The `dp` prior on tables with categorical columns."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from dagscore.scoring.problem import build_problem

LINEAR_DP = {"name": "dp", "forms": "linear"}


def generate_confounded_pair(n=300):
    """The site shifts x and y in different patterns, which no numeric coding of it fits."""
    rng = np.random.default_rng(0)
    site = rng.integers(3, size=n)
    x = np.array([0, 2, -1])[site] + rng.exponential(size=n)
    y = x + np.array([1, -2, 2])[site] + rng.exponential(size=n)
    return pd.DataFrame({"site": np.array(["north", "south", "west"])[site], "x": x, "y": y})


def test_compare_adjusts_for_a_text_covariate():
    graphs = {
        "forward": "site -> x; site -> y; x -> y",
        "backward": "site -> x; site -> y; y -> x",
    }
    result = ds.compare(generate_confounded_pair(), graphs, LINEAR_DP)
    assert result.verdict.startswith("The data support 'forward'")


def test_learn_adjusts_for_a_text_covariate():
    result = ds.learn(generate_confounded_pair(), LINEAR_DP, bootstrap_count=0)
    assert set(result.dag.edges) == {("site", "x"), ("site", "y"), ("x", "y")}


@pytest.mark.parametrize("family", [("y", ["site", "x"]), ("site", ["x"])])
def test_renaming_the_levels_leaves_the_evidence_unchanged(family):
    frame = generate_confounded_pair(100)
    renamed = frame.replace({"site": {"north": "z", "south": "a", "west": "k"}})
    original, actual = (ds.Score(each, LINEAR_DP).evidence(*family) for each in (frame, renamed))
    assert actual == pytest.approx(original)


def test_a_text_column_does_not_change_how_numeric_levels_are_read():
    frame = generate_confounded_pair(100)
    frame["dose"] = np.random.default_rng(1).choice([0, 1, 10, 50], 100)
    frame["y"] += frame["dose"] / 10
    typed, numeric = (
        build_problem(frame[columns], LINEAR_DP).local_score.fit(0, (1,))
        for columns in (["y", "dose", "site"], ["y", "dose"])
    )
    np.testing.assert_allclose(typed.line.slopes, numeric.line.slopes, rtol=1e-6)
    np.testing.assert_allclose(typed.predict([[3.0]]), numeric.predict([[50.0]]), rtol=1e-6)


@pytest.mark.parametrize(
    ("counts", "splits"), [([50, 30, 20], [(50, 100), (30, 50)]), ([70, 30], [(70, 100)])]
)
def test_a_labeled_root_agrees_with_quadrature(counts, splits):
    labels = np.repeat(list("abc")[: len(counts)], counts)
    frame = pd.DataFrame({"site": labels, "x": np.sin(np.arange(100))})
    logits, step = np.linspace(-6, 6, 2001, retstep=True)
    weights = step * np.exp(-((logits / 2.5) ** 2) / 2) / (2.5 * np.sqrt(2 * np.pi))
    expected = sum(
        np.log(weights @ np.exp(hits * logits - total * np.logaddexp(0, logits)))
        for hits, total in splits
    )
    assert ds.Score(frame, "dp").evidence("site", []).log == pytest.approx(expected, abs=0.02)


def test_a_nominal_child_predicts_its_level_frequencies():
    frame = generate_confounded_pair()
    fit = build_problem(frame, LINEAR_DP).local_score.fit(0, (1,))
    probabilities = fit.probabilities(frame[["x"]].to_numpy())
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    frequencies = frame["site"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(probabilities.mean(axis=0), frequencies, atol=0.02)
