"""Expected values are computed from the rows and share no formula with the plugin."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import erfcinv, logsumexp

import dagscore as ds
from dagscore_imom import InverseMoment

TAU = 0.133


def generate_regression(n, slopes, correlation=0.0, seed=0):
    """Standardised parents x0, x1, ... and their child y."""
    rng = np.random.default_rng(seed)
    shared, unique = rng.normal(size=(n, 1)), rng.normal(size=(n, len(slopes)))
    parents = math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * unique
    data = pd.DataFrame(parents).add_prefix("x").assign(y=parents @ slopes + rng.normal(size=n))
    return (data - data.mean()) / data.std()


def compute_evidence(data, **options):
    return ds.Score(data, InverseMoment(**options)).local_score("y", data.columns[:-1])


def compute_log_joint(data, slopes, precision, untested=0, tau=TAU):
    """The density of y, the tested slopes and the precision, with default bge for the rest.

    The intercept and the first `untested` slopes are normal, and go into y's covariance.
    """
    x, y = data.to_numpy()[:, :-1], data["y"].to_numpy()
    covariance = np.eye(len(y)) + 1 + 2 * x[:, :untested] @ x[:, :untested].T
    columns = np.column_stack([y, x[:, untested:]])
    products = columns.T @ np.linalg.solve(covariance, columns)
    weights = np.column_stack([np.ones(len(slopes)), -slopes])
    squares = ((weights @ products) * weights).sum(axis=1)
    likelihood = len(y) * np.log(precision / (2 * math.pi)) - np.linalg.slogdet(covariance)[1]
    scale = tau / precision
    inverse_moment = (
        slopes.shape[1] * np.log(scale / math.pi) / 2
        - np.log(slopes**2).sum(axis=1)
        - scale * (slopes**-2).sum(axis=1)
    )
    log_precision_prior = stats.gamma.logpdf(precision, (x.shape[1] + 3) / 2, scale=4)
    return (likelihood - precision * squares) / 2 + inverse_moment + log_precision_prior


def integrate_by_quadrature(data, untested=0, tau=TAU):
    """The midpoint rule on the slopes and the log precision."""
    k = data.shape[1] - 1 - untested
    axis, step = np.linspace(-4, 4, 4000 if k == 1 else 200, endpoint=False, retstep=True)
    axis = axis + step / 2
    # Finer near zero, where the prior changes fastest.
    values, widths = np.sinh(axis) / 5, np.cosh(axis) / 5 * step
    slopes = np.stack(np.meshgrid(*[values] * k), axis=-1).reshape(-1, k)
    volumes = np.prod(np.meshgrid(*[widths] * k), axis=0).ravel()
    logs, width = np.linspace(-3.5, 3.5, 101, retstep=True)
    return logsumexp(
        [
            logsumexp(compute_log_joint(data, slopes, math.exp(log), untested, tau), b=volumes)
            + log
            for log in logs
        ],
        b=width,
    )


def integrate_by_sampling(data, draws=1_000_000):
    """Importance sampling: slopes from the prior, the precision from a wide log-normal."""
    rng, k = np.random.default_rng(0), data.shape[1] - 1
    proposal = stats.lognorm(0.6, scale=1.3)
    precision = proposal.rvs(draws, random_state=rng)
    scale = TAU / precision[:, None]
    slopes = rng.choice([-1, 1], (draws, k)) * np.sqrt(scale) / erfcinv(rng.random((draws, k)))
    log_proposal = (stats.invgamma.logpdf(slopes**2, 0.5, scale=scale) + np.log(abs(slopes))).sum(
        axis=1
    )
    logs = compute_log_joint(data, slopes, precision) - log_proposal - proposal.logpdf(precision)
    weights = np.exp(logs - logs.max())
    return logsumexp(logs) - math.log(draws), weights.std() / weights.mean() / math.sqrt(draws)


@pytest.mark.parametrize("n", [10, 40, 200])
@pytest.mark.parametrize(
    ("slopes", "correlation"),
    [([0], 0), ([0.3], 0), ([-1.5], 0), ([0, 0], 0), ([0.8, 0], 0.5), ([0.4, -0.4], 0.9)],
)
def test_one_and_two_slopes_agree_with_quadrature(n, slopes, correlation):
    data = generate_regression(n, slopes, correlation)
    assert compute_evidence(data) == pytest.approx(
        integrate_by_quadrature(data), abs=1e-3 if n < 40 else 1e-4
    )


def test_untested_slopes_keep_the_base_prior():
    data = generate_regression(50, [0.7, 0.2], 0.4)
    actual = compute_evidence(data, untested="x0 -> y", tau=0.3)
    assert actual == pytest.approx(integrate_by_quadrature(data, untested=1, tau=0.3), abs=1e-5)
    base = ds.Score(data, "bge").local_score("y", ["x0", "x1"])
    assert compute_evidence(data, untested="x0 -> y; x1 -> y") == base


def test_study_base_keeps_its_conditional_prior_given_the_tested_slope():
    study, data = (
        generate_regression(30, [0.5, 0.4], 0.6, seed=1) + 0.3,
        generate_regression(20, [0.5, 0.2], 0.6),
    )
    study_design, design = (
        np.column_stack([np.ones(len(d)), d[["x0", "x1"]]]) for d in (study, data)
    )
    mean, (squares,) = np.linalg.lstsq(study_design, study["y"])[:2]
    covariance = np.linalg.inv(study_design.T @ study_design)
    loadings = covariance[:, 2] / covariance[2, 2]
    scale = np.eye(20) + design @ (covariance - np.outer(loadings, covariance[2])) @ design.T
    slopes, step = np.linspace(-4, 4, 4000, retstep=True)
    errors = data["y"].to_numpy() - (mean + np.outer(slopes - mean[2], loadings)) @ design.T
    logs, width = np.linspace(-3, 3, 101, retstep=True)
    joint = [
        stats.multivariate_normal(cov=scale / precision).logpdf(errors)
        + stats.invgamma.logpdf(slopes**2, 0.5, scale=TAU / precision)
        + np.log(abs(slopes) * precision)
        + stats.gamma.logpdf(precision, 15, scale=2 / squares)
        for precision in np.exp(logs)
    ]
    actual = compute_evidence(data, base={"name": "conjugate", "study": study}, untested="x0 -> y")
    assert actual == pytest.approx(logsumexp(joint, b=step * width), abs=1e-4)


@pytest.mark.parametrize("n", [3, 5, 12, 10_000])
@pytest.mark.parametrize("tau", [1e-4, TAU, 100])
def test_evidence_is_finite_on_ill_conditioned_data(n, tau):
    for seed, slopes in enumerate([[0], [1e4, 0], [0, 0, 0], [50, -50, 0, 1, 0, 0]]):
        assert math.isfinite(compute_evidence(generate_regression(n, slopes, 0.99, seed), tau=tau))


@pytest.mark.parametrize("k", [3, 5])
def test_more_slopes_agree_with_importance_sampling(k):
    data = generate_regression(12, [0.6, 0, -0.4, 0, 0.3][:k], 0.3)
    expected, se = integrate_by_sampling(data)
    assert se < 0.06
    assert compute_evidence(data) == pytest.approx(expected, abs=3 * se + 0.02)


def test_true_parents_score_highest_among_many_slopes():
    data = generate_regression(500, [0.5, -0.5] * 6 + [0] * 12)
    score, names = ds.Score(data, InverseMoment()), list(data.columns[:-1])
    scores = {count: score.local_score("y", names[:count]) for count in (11, 12, 13, 24)}
    assert max(scores, key=scores.get) == 12
    assert math.isfinite(scores[24])


def test_null_log_bayes_factor_scales_with_sqrt_n():
    for n in (10**4, 10**6):
        score = ds.Score(ds.Summary(n, ["x", "y"], np.eye(2)), InverseMoment())
        log_bayes_factor = score.local_score("y", ["x"]) - score.local_score("y", [])
        assert log_bayes_factor == pytest.approx(-math.sqrt(2 * TAU * n), rel=0.05)


def test_units_and_origin_change_only_the_jacobian():
    data = generate_regression(60, [0.5, 0.1], 0.3)
    transformed = data * [1e-6, 30, 1e3] + [0, 1e6, -5]
    assert compute_evidence(transformed) + 60 * math.log(1e3) == pytest.approx(
        compute_evidence(data), abs=1e-6
    )


def test_check_prior_passes():
    ds.check_prior(InverseMoment).assert_passed()


def test_a_base_without_normal_gamma_parameters_is_refused():
    with pytest.raises(ds.InputError, match="'bic' has no normal-gamma parameters"):
        compute_evidence(generate_regression(20, [0.5]), base="bic")
