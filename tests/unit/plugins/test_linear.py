import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dagscore as ds
from common import generate_correlated_frame
from dagscore.scoring.problem import build_problem
from dagscore_plugins.bge import BGe
from dagscore_plugins.gaussian.residual_variances import estimate_residual_variances
from dagscore_plugins.linear import Linear
from dagscore_plugins.moment import Moment


def bind_linear_prior(data):
    [scorer] = build_problem(data, "linear").local_score.scorers
    return scorer


@given(st.integers(0, 9999), st.integers(6, 40), st.integers(0, 3), st.sampled_from([0, 100]))
def test_the_evidence_is_the_student_density_of_its_normal_gamma_prior(
    seed, n, parent_count, slope
):
    data = generate_correlated_frame(n=n, seed=seed)
    data["b"] += slope * data["a"]
    scorer, parents = bind_linear_prior(data), tuple(range(parent_count))
    prior, _ = scorer.normal_gamma(3, parents)
    values = ((data - data.mean()) / scorer.sample.sds).to_numpy()
    design = values[:, :parent_count]
    scale = prior.rate / prior.shape * (np.eye(n) + 1 + design @ prior.covariance @ design.T)
    student = stats.multivariate_t(design @ prior.mean, scale, df=2 * prior.shape)
    expected = student.logpdf(values[:, 3]) - n * np.log(scorer.sample.sds[3])
    assert scorer(3, parents) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("slope", [0.1, 500, 1e4])
@pytest.mark.parametrize("n", [5, 1000])
def test_the_interval_is_that_of_least_squares(slope, n):
    x, noise = np.random.default_rng(0).normal(size=(2, n))
    y = slope * x + noise
    line = bind_linear_prior(pd.DataFrame({"x": x, "y": y})).fit(1, (0,)).line
    expected = stats.linregress(x, y)
    assert line.dof == n - 2
    assert line.slopes[0] == pytest.approx(expected.slope)
    assert np.sqrt(line.scale[0, 0]) == pytest.approx(expected.stderr, rel=1e-5)


def test_a_family_with_more_parents_than_rows_has_finite_evidence_and_intervals():
    scorer = bind_linear_prior(pd.DataFrame(np.random.default_rng(0).normal(size=(6, 10))))
    parents = tuple(range(9))
    assert np.isfinite(scorer(9, parents))
    assert (np.diag(scorer.fit(9, parents).line.scale) > 1e-3).all()


@pytest.mark.parametrize(("n", "p"), [(30, 100), (30, 25), (30, 10), (1000, 10)])
def test_residual_variances_bound_the_true_ones(n, p):
    rows = np.random.default_rng(0).normal(size=(n, p))
    rows[:, 0] += 100 * rows[:, 1]
    variances = estimate_residual_variances(np.corrcoef(rows.T), n)
    assert ((variances[:2] > 0.5e-4) & (variances[:2] < 1e-3)).all()
    assert variances[2:].min() > 0.9


def test_a_near_copy_of_a_variable_has_a_bounded_effect_on_its_other_edges():
    x, y, noise = np.random.default_rng(0).normal(size=(3, 1000))
    log_bayes_factors = []
    for third in (noise, x + 1e-5 * noise):
        score = ds.Score(pd.DataFrame({"x": x, "y": y + 0.1 * x, "z": third}), "linear")
        log_bayes_factors.append(score.local_score("y", ["x"]) - score.local_score("y", []))
    assert 0 < log_bayes_factors[0] - log_bayes_factors[1] < 2.5


@pytest.mark.parametrize(
    "prior", [Linear(), BGe(), Moment(base=Linear()), Moment(base=BGe())], ids=str
)
def test_a_wider_scale_favors_the_null_when_the_correlation_is_zero(prior):
    summary = ds.Summary(1000, ["x", "y"], [[1], [0, 1]])
    scores = [ds.Score(summary, prior.with_scale(factor)) for factor in (1 / 16, 0.5, 1, 2, 16)]
    log_bayes_factors = [s.local_score("y", ["x"]) - s.local_score("y", []) for s in scores]
    assert (np.diff(log_bayes_factors) < 0).all()
    assert prior.with_scale(1) == prior
