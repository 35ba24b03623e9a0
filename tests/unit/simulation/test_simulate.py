import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dagscore as ds
from common import generate_correlated_frame


def test_equations_give_their_coefficients_and_error_distribution():
    errors = {"weights": [0.3, 0.7], "means": [-2, 2], "variances": [1, 2]}
    y = {"intercept": 4, "slopes": {"x": 2}, "cubic": {"x": 0.5}, "errors": errors}
    data = ds.simulate(equations={"y": y, "x": {"sd": 3}}, n=20_000)
    residuals = data["y"] - 4 - 2 * data["x"] - 0.5 * data["x"] ** 3

    def compute_cdf(e):
        return 0.3 * stats.norm.cdf(e, -2) + 0.7 * stats.norm.cdf(e, 2, 2**0.5)

    assert stats.kstest(residuals, compute_cdf).pvalue > 0.01
    assert stats.kstest(data["x"] / 3, "norm").pvalue > 0.01


@pytest.mark.parametrize("errors", ["gaussian", "bimodal", "heavy-tailed", "skewed"])
def test_sd_scales_any_distribution(errors):
    data = ds.simulate(equations={"x": {"sd": 2}}, errors=errors, n=50_000)
    assert data["x"].std() == pytest.approx(2, rel=0.02)


def test_seed_determines_rows_and_batches():
    model = ds.random_model(variables=6, errors="skewed", seed=3)
    assert model.sample(30, 1).equals(pd.concat(model.batches([7, 23], 1), ignore_index=True))
    assert ds.simulate(variables=6, errors="skewed", n=30, seed=3).equals(model.sample(30, 3))
    assert not model.sample(30, 1).equals(model.sample(30, 2))


@pytest.mark.parametrize("shape", ["erdos-renyi", "scale-free"])
def test_random_graphs_have_the_mean_degree_and_a_random_order(shape):
    model = ds.random_model(variables=400, degree=4, shape=shape)
    forward = [parent < child for child, parents in enumerate(model.parents) for parent in parents]
    assert 2 * len(forward) / 400 == pytest.approx(4, abs=0.4)
    assert np.mean(forward) == pytest.approx(0.5, abs=0.1)
    assert model.dag.number_of_edges() == len(forward)


def test_deep_cubic_models_stay_finite():
    assert np.isfinite(ds.simulate(variables=10, degree=3, form="cubic").to_numpy()).all()


def test_effects_from_a_study_are_its_estimates_or_draws_around_them():
    study = generate_correlated_frame(n=50)
    fit = stats.linregress(study["a"], study["b"])
    fixed = ds.random_model("a -> b", study=study, effects="fixed").mechanisms[1]
    assert (fixed.intercept, fixed.terms[0].coefficient) == pytest.approx(
        (fit.intercept, fit.slope)
    )
    slopes = [
        ds.random_model("a -> b", study=study, seed=seed).mechanisms[1].terms[0].coefficient
        for seed in range(300)
    ]
    assert stats.kstest(slopes, stats.t(48, fit.slope, fit.stderr).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of"),
        ({"graph": "graph.dto"}, "not a file"),
        ({"graph": "a -> b -> a"}, "cycle"),
        ({"equations": {"x": {"slopes": {"z": 1}}}}, "no variable 'z'"),
        ({"graph": "a -> b", "degree": 3}, "`degree` has no effect"),
        ({"variables": 3, "errors": "skewd"}, "Did you mean 'skewed'"),
        ({"variables": 3, "n": 10**10}, "n must be"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(ds.InputError, match=message):
        ds.simulate(**options)
