"""Every method applies the same orientation rule."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from cause_effect_pairs import simulate_pair, simulate_skewed_pair

LINEAR = {"name": "dp", "forms": "linear"}
GRAPHS = {("x", "y"): "x -> y", ("y", "x"): "y -> x"}


def collect_arrows(frame):
    """Return the set of arrows by method. Resamples are off, so only the rule withholds one."""
    monitoring = ds.monitor([frame], GRAPHS, LINEAR)
    table = ds.posterior(frame, LINEAR).arrows.stack()
    return {
        "direction": {ds.direction(frame, "x", "y", prior=LINEAR).arrow} - {None},
        "learn": set(ds.learn(frame, LINEAR, bootstrap_count=0).graph.directed_edges),
        "posterior": set(table.index[table > 0.05]),
        "compare": set(monitoring.comparison.supported),
        "monitor": {monitoring.decision} if monitoring.stopped else set(),
    }


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (simulate_pair(lambda x, e: np.tanh(x + e + 1)), "scales"),
        ((1.5 * simulate_skewed_pair()).round(), "scales"),
        (simulate_pair(lambda x, e: np.exp(x) + 0.3 * np.abs(e) * x**2), "misfit"),
    ],
    ids=["saturating", "coarse", "curved"],
)
def test_no_method_orients_a_lead_that_fails_a_check(frame, reason):
    result, comparison = (
        ds.direction(frame, "x", "y", prior=LINEAR),
        ds.compare(frame, GRAPHS, LINEAR),
    )
    assert comparison.table.probability.max() > 0.99
    assert reason in result.reasons
    assert reason in comparison.unoriented_arc.reason_codes
    assert comparison.verdict.startswith("Cannot tell")
    assert not any(collect_arrows(frame).values())


@pytest.mark.parametrize("outlier_column", [None, "x", "y"])
def test_every_method_orients_a_skewed_pair_despite_an_outlier(outlier_column):
    frame = simulate_skewed_pair(200)
    if outlier_column:
        frame.loc[7, outlier_column] = 999
    for method, arrows in collect_arrows(frame).items():
        assert arrows == {("x", "y")}, method


def test_an_outlier_creates_no_arrow():
    frame = simulate_pair(lambda x, e: x + e, 200)
    frame.loc[7, "y"] = 999
    assert not any(collect_arrows(frame).values())


def test_an_arc_beyond_a_refused_one_is_checked_on_its_own():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 500))
    b = np.tanh(a + b + 1)
    frame = pd.DataFrame({"a": a, "b": b, "c": b + 0.4 * rng.exponential(size=500)})
    knowledge = {"forbidden": [("a", "c"), ("c", "a")]}
    result = ds.learn(frame, LINEAR, knowledge=knowledge, bootstrap_count=0)
    assert result.graph.directed_edges == {("b", "c")}


def test_prior_odds_that_pass_the_threshold_decide_the_direction():
    frame = simulate_pair(lambda x, e: x + e, 100)
    assert not ds.compare(frame, GRAPHS, LINEAR).supported
    assert ds.compare(frame, GRAPHS, LINEAR, prior_odds=[1e6, 1]).supported == (("x", "y"),)


@pytest.mark.parametrize(("confidence", "quantile"), [(0.9, 1.28155), (0.999, 3.09023)])
def test_the_margin_is_the_normal_quantile_of_the_confidence_level(confidence, quantile):
    frame = simulate_skewed_pair(60)
    result = ds.direction(frame, "x", "y", prior=LINEAR, confidence=confidence)
    expected = 3 + quantile * np.hypot(result.sampling_sd, result.se)
    assert result.required_log_bayes_factor == pytest.approx(expected, rel=1e-5)
    assert ("weak" in result.reasons) == (result.log_bayes_factor <= expected)


def simulate_sites(noise, transform=lambda y: y, n=300):
    rng = np.random.default_rng(0)
    site, errors = rng.integers(3, size=n), getattr(rng, noise)(size=(2, n))
    x = np.array([0, 2, -1])[site] + errors[0]
    y = transform(x + np.array([1, -2, 2])[site] + errors[1])
    return pd.DataFrame({"site": np.array(list("abc"))[site], "x": x, "y": y})


def test_a_text_covariate_is_adjusted_for_in_every_method():
    frame = simulate_sites("exponential")
    assert ds.direction(frame, "x", "y", "site", prior=LINEAR).arrow == ("x", "y")
    graphs = {arc: f"site -> x; site -> y; {text}" for arc, text in GRAPHS.items()}
    assert ds.compare(frame, graphs, LINEAR).supported == (("x", "y"),)
    edges = ds.learn(frame, LINEAR, bootstrap_count=0).graph.directed_edges
    assert ("x", "y") in edges


def test_a_text_variable_gets_no_arrow():
    result = ds.direction(simulate_sites("exponential"), "site", "x", prior=LINEAR)
    assert "'site'" in result.reasons["scales"]
