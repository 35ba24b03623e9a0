"""`direction`: invariances, reason codes and argument validation."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from cause_effect_pairs import simulate_pair, simulate_skewed_pair


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (simulate_pair(lambda x, e: x + e, seed=1), "weak"),
        (simulate_pair(lambda x, e: e**2), "no_edge"),
        (simulate_pair(lambda x, e: x + e).round().clip(-2, 2), "scales"),
        (
            simulate_pair(lambda x, e: np.where(e > 0, 2 * x, -(x**2)) + 0.3 * np.roll(e, 1)),
            "misfit",
        ),
    ],
)
def test_each_veto_gives_its_reason(frame, reason):
    result = ds.direction(frame, "x", "y")
    assert result.arrow is None
    assert result.verdict.startswith("Cannot tell")
    assert result.reasons[reason] in result.verdict


def test_the_factor_is_antisymmetric_and_invariant_to_units_and_threads():
    frame = simulate_skewed_pair()
    result = ds.direction(frame, "x", "y", threads=1)
    assert ds.direction(frame, "y", "x", threads=2).log_bayes_factor == -result.log_bayes_factor
    rescaled = ds.direction(frame * [1e-6, 1e3] + [0, 1e6], "x", "y")
    assert rescaled.log_bayes_factor == pytest.approx(result.log_bayes_factor, abs=1e-4)


def test_a_covariate_explains_an_edge_away():
    age, a, b = np.random.default_rng(0).exponential(size=(3, 200))
    frame = pd.DataFrame({"age": age, "x": age + a, "y": age + b})
    assert "no_edge" not in ds.direction(frame, "x", "y").reasons
    assert "no_edge" in ds.direction(frame, "x", "y", given=["age"]).reasons


def test_a_higher_threshold_withholds_the_arrow():
    assert list(ds.direction(simulate_skewed_pair(), "x", "y", threshold=60).reasons) == ["weak"]


@pytest.mark.parametrize("prior", ["bge", "bic", "moment"])
def test_gaussian_priors_direct_only_by_intervention(prior):
    assert list(ds.direction(simulate_skewed_pair(), "x", "y", prior=prior).reasons) == ["prior"]
    frame = simulate_pair(lambda x, e: x + e).assign(arm=np.arange(300) % 2)
    frame.loc[frame.arm == 1, "y"] = np.random.default_rng(1).normal(size=150)
    frame.loc[::9, "x"] = np.nan
    table = ds.read(frame, interventions="arm", targets={1: "y"})
    assert ds.direction(table, "y", "x", prior=prior).arrow == ("x", "y")


def test_a_summary_serves_only_a_prior_that_needs_no_rows():
    summary = ds.Summary(n=50, names=["x", "y"], correlation=[[1, 0.7], [0.7, 1]])
    with pytest.raises(ds.InputError, match="needs the rows"):
        ds.direction(summary, "x", "y")
    result = ds.direction(summary, "x", "y", prior="bge")
    assert result.log_bayes_factor == pytest.approx(0, abs=1e-9)
    assert "neither checked nor drawn" in str(result)
    assert list(result.plots()) == ["evidence"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": "x"}, "two different"),
        ({"y": "why"}, "no variable 'why'"),
        ({"y": ["y"]}, "y: must be a valid string"),
        ({"given": ["y"]}, "cannot also be given"),
        ({"threshold": -1}, "threshold"),
        ({"threshold": float("nan")}, "threshold"),
        ({"confidence": 0.8}, "confidence"),
        ({"confidence": 1}, "confidence"),
        ({"threads": 0}, "threads"),
        ({"data": ds.read(simulate_skewed_pair(), exogenous="x")}, "exogenous"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(ds.InputError, match=message):
        ds.direction(**{"data": simulate_skewed_pair(), "x": "x", "y": "y", **arguments})


def test_any_hashable_can_name_a_variable():
    names = [pd.Timestamp("2020-01-01"), 0.5]
    result = ds.direction(simulate_skewed_pair().set_axis(names, axis=1), *names, given=None)
    assert result.arrow == tuple(names)
