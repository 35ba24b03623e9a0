"""The `dp` prior against stored values, brute force and its own standard error."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import dagscore as ds
from common import load_reference_json
from dagscore_plugins.dp.chib import Sampler
from dagscore_plugins.dp.tuning import MODEL
from dp_helpers import bind_prior, generate_pair

# The galaxies case names a data set that is not kept here. The benchmark covers it.
CASES = {
    case["name"]: case for case in load_reference_json("dp.json") if isinstance(case["y"], list)
}


def build_unstandardized_prior(**options):
    return {"name": "dp", "standardize": False, "forms": ["linear"], **options}


def estimate_over_seeds(case, seeds, **options):
    frame = pd.DataFrame({key: case[key] for key in "xy" if key in case})
    prior, parents = build_unstandardized_prior(**case["hyper"], **options), ["x"] * ("x" in case)
    return np.array([ds.Score(frame, prior, seed=s).evidence("y", parents) for s in seeds]).T


@pytest.mark.parametrize("name", CASES)
def test_reference_values(name):
    case = CASES[name]
    logs, errors = estimate_over_seeds(case, range(8))
    assert (abs(logs - case["log_evidence"]) < 3 * np.hypot(errors, case["se"])).all()
    assert errors.max() <= 0.1


def test_the_standard_error_matches_the_sd_over_seeds():
    logs, errors = estimate_over_seeds(CASES["one parent, 100 rows"], range(40))
    assert 0.6 < logs.std() / errors.mean() < 1.4


def test_the_standard_error_is_calibrated_for_uniform_errors():
    frame = pd.DataFrame({"y": np.random.default_rng(50_000).uniform(size=1000)})
    logs, errors = np.array([ds.Score(frame, "dp", seed=s).evidence("y", []) for s in range(3)]).T
    assert errors.max() <= 0.3
    assert (abs(logs - logs.mean()) < 3 * errors).all()


def test_a_redundant_parent_costs_little_with_uneven_ties():
    """A nonzero slope breaks the ties, so the evidence is in a narrow mode at slope zero."""
    rng = np.random.default_rng(0)
    y = rng.choice(12, 400, p=np.resize([0.11, 0.17 / 3], 12)).astype(float)
    score = ds.Score(pd.DataFrame({"x": y + 10 * rng.normal(size=400), "y": y}), "dp")
    assert score.local_score("y", ["x"]) > score.local_score("y", []) - 8


def test_the_published_algorithm_estimates_the_same_number():
    case = CASES["one parent, 100 rows"]
    (log,), (error,) = estimate_over_seeds(case, [0], resample=False)
    assert abs(log - case["log_evidence"]) < 3 * math.hypot(error, case["se"])


def test_a_target_error_is_reached_unless_the_budget_runs_out():
    case = CASES["one parent, 100 rows"]
    assert estimate_over_seeds(case, [0], target_error=0.03)[1] <= 0.03
    assert estimate_over_seeds(case, [0], target_error=0.03, budget=8)[1] > 0.03


def compute_student_logpdf(frame, terms):
    """The Student density of y given each draw's terms, as under a tiny concentration."""
    n = len(frame)
    distribution = stats.multivariate_t(shape=np.eye(n) + 1 / 0.5, df=4)
    return distribution.logpdf(frame.y.to_numpy() - terms)


ONE_CLUSTER = {"concentration": 1e-6, "kappa": 0.5, "shape": 2, "rate": 2}


def test_two_parents_against_quadrature():
    frame = generate_pair(lambda x, e: x + e, 15).assign(z=np.linspace(-1, 1, 15))
    slopes = np.stack(np.meshgrid(*[np.linspace(-4, 4, 161)] * 2), -1).reshape(-1, 2)
    logs = compute_student_logpdf(frame, slopes @ frame[["x", "z"]].to_numpy().T)
    expected = math.log(np.exp(logs + stats.norm.logpdf(slopes).sum(axis=1)).sum() * 0.05**2)
    actual = ds.Score(frame, build_unstandardized_prior(**ONE_CLUSTER)).evidence("y", ["x", "z"])
    assert abs(actual.log - expected) < 3 * actual.se + 1e-3


@pytest.mark.parametrize("form", ["cubic", "spline", "spread"])
def test_each_form_against_plain_monte_carlo_over_its_prior(form):
    frame = generate_pair(lambda x, e: x + e, 8)
    scorer = bind_prior(frame, build_unstandardized_prior(**ONE_CLUSTER, forms=[form]))
    actual = scorer(1, (0,))
    regression = scorer._get_regions(1, (0,))[0].model.regression
    rng, draws = np.random.default_rng(0), 400_000
    means = rng.normal(size=(draws, len(regression.terms))) @ regression.terms
    spreads = np.exp(
        rng.normal(size=(draws, len(regression.spread_terms))) @ regression.spread_terms
    )
    y = frame.y.to_numpy()
    densities = np.exp(compute_student_logpdf(frame, y - (y - means) / spreads)) / spreads.prod(
        axis=1
    )
    error = math.hypot(actual.se, densities.std() / densities.mean() / math.sqrt(draws))
    assert abs(actual.log - math.log(densities.mean())) < 3 * error


@pytest.mark.parametrize("form", ["spline", "spread"])
def test_the_annealed_ordinate_agrees_with_chibs_average(form):
    frame = generate_pair(lambda x, e: np.sin(2 * x) + 0.5 * e, 60)
    scorer = bind_prior(frame, {"name": "dp", "forms": form, "budget": 4})
    sampler = Sampler(scorer._mixture, True, np.random.default_rng(0), lambda _: None)
    region = scorer._get_regions(1, (0,))[0]
    region.restart_runs(256, 256)
    assert region.annealing
    estimates = []
    for each in (region, replace(region, annealing=None)):
        for _ in range(120):
            each.add_run(sampler)
        estimates.append(each.estimate_evidence())
    (annealed, annealed_variance), (expected, variance) = estimates
    assert annealed_variance < 0.2**2
    assert abs(annealed - expected) < 3 * math.sqrt(annealed_variance + variance)


def test_end_categories_against_the_probability_of_their_extended_intervals():
    y = np.repeat([0.0, 1.0, 2.0], [5, 2, 5])
    extension, rng = MODEL.end_extension * y.std(ddof=1), np.random.default_rng(0)
    lows, highs = np.array([[-0.5 - extension, 0.5, 1.5], [0.5, 1.5, 2.5 + extension]])
    sds = stats.invgamma(2, scale=2).rvs(200_000, rng)[:, None] ** 0.5
    means = sds * rng.normal(size=sds.shape) / math.sqrt(ONE_CLUSTER["kappa"])
    masses = stats.norm.cdf(highs, means, sds) - stats.norm.cdf(lows, means, sds)
    expected = math.log((masses ** [5, 2, 5]).prod(axis=1).mean())
    score = ds.Score(pd.DataFrame({"y": y}), build_unstandardized_prior(**ONE_CLUSTER))
    actual = score.evidence("y", [])
    assert abs(actual.log - expected) < 3 * actual.se + 0.03


def test_a_linear_effect_cut_to_five_points_is_linear():
    frame = generate_pair(lambda x, e: np.round(1.6 * x + e).clip(-2, 2), 400)
    assert bind_prior(frame).within(1.0).fit(1, (0,)).shares["linear"] > 0.95


def test_rounded_values_against_the_probability_of_their_intervals():
    y = np.array([0.0, 0.0, 1.0, 2.0, 2.0, 3.0])
    frame = pd.DataFrame({"y": y})
    inside = y + np.random.default_rng(0).uniform(-0.5, 0.5, (200_000, len(y)))
    expected = math.log(np.exp(compute_student_logpdf(frame, y - inside)).mean())
    actual = ds.Score(frame, build_unstandardized_prior(**ONE_CLUSTER)).evidence("y", [])
    assert abs(actual.log - expected) < 3 * actual.se + 0.005


@pytest.mark.parametrize(
    ("form", "effect"),
    [
        ("linear", lambda x, e: x + e),
        ("spline", lambda x, e: np.sin(2 * x) + 0.3 * e),
        ("spread", lambda x, e: x + np.exp(0.7 * x) * e),
    ],
)
def test_the_true_form_takes_the_largest_share(form, effect):
    fit = bind_prior(generate_pair(effect)).fit(1, (0,))
    assert fit.shares[form] > 0.9
    assert sum(fit.shares.values()) == pytest.approx(1)
    grid = np.linspace(-40, 40, 8001)
    assert integrate.trapezoid(fit.error_density(grid), grid) == pytest.approx(1, abs=0.02)


@given(st.floats(-6, 6), st.floats(-1e3, 1e3))
def test_units_change_the_evidence_only_by_their_jacobian(power, shift):
    frame, prior = generate_pair(lambda x, e: x**2 + e, 40), {"name": "dp", "budget": 12}
    transformed = (frame + shift) * 10**power
    before, after = (ds.Score(each, prior).local_score("y", ["x"]) for each in (frame, transformed))
    assert after + 40 * power * math.log(10) == pytest.approx(before, abs=1e-4)
