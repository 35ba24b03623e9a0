"""Regressions and their robust errors, against statsmodels' own covariances."""

import numpy as np
import pytest
import statsmodels.api as sm

from dagscore.effects.design import build_term
from dagscore.effects.regression import Weighting, fit_additive_model, fit_regression


def generate_rows(row_count=300):
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(row_count), rng.normal(size=(row_count, 2))])
    return design, design @ [0.2, 0.8, -0.5] + rng.normal(size=row_count) * np.exp(design[:, 1] / 2)


def estimate_slope(design, response, is_binary, weighting):
    regression = fit_regression(design, response, is_binary, weighting)
    derivative = np.zeros_like(design)
    derivative[:, 1] = 1
    return regression.average_predictions(*regression.predict_slopes(derivative))[0]


def test_a_linear_slope_has_the_hc2_error():
    design, response = generate_rows()
    expected = sm.OLS(response, design).fit(cov_type="HC2")
    estimate = estimate_slope(design, response, False, Weighting(np.ones(300)))
    assert estimate[:2] == pytest.approx((expected.params[1], expected.bse[1]))


def test_a_logistic_slope_is_the_average_marginal_effect():
    design, response = generate_rows(2000)
    response = (response > 0).astype(float)
    expected = sm.Logit(response, design).fit(disp=0, cov_type="HC0").get_margeff()
    estimate = estimate_slope(design, response, True, Weighting(np.ones(2000)))
    assert estimate.value == pytest.approx(expected.margeff[0], rel=0.003)
    assert estimate.se == pytest.approx(expected.margeff_se[0], rel=0.05)


def test_clustered_errors_equal_the_definition_of_cr2():
    design, response = generate_rows(60)
    clusters, pseudoinverse = np.arange(60) % 6, np.linalg.pinv(design)
    annihilator, variance = np.eye(60) - design @ pseudoinverse, 0
    for rows in (clusters == cluster for cluster in range(6)):
        values, vectors = np.linalg.eigh(annihilator[rows][:, rows])
        residuals = vectors / np.sqrt(values) @ vectors.T @ (annihilator @ response)[rows]
        variance += (pseudoinverse[1, rows] @ residuals) ** 2
    estimate = estimate_slope(design, response, False, Weighting(np.ones(60), 1.0, clusters))
    assert estimate.se == pytest.approx(variance**0.5)
    assert estimate.dof <= 5


def test_an_additive_model_recovers_a_curve_and_group_means():
    rng = np.random.default_rng(1)
    x, group = rng.uniform(-2, 2, 2000), rng.integers(3, size=2000)
    response = x**2 + np.array([0, 3, -3])[group] + rng.normal(size=2000)
    model = fit_additive_model(response, np.column_stack([x, group]), [False, True])
    for column, points, expected in [
        (0, [-1.5, 0, 1], [2.25, 0, 1]),
        (1, [0, 1, 2], 4 / 3 + np.array([0, 3, -3])),
    ]:
        for estimate, value in zip(model.estimate_means(column, points), expected, strict=True):
            assert abs(estimate.value - value) < 3.5 * estimate.se < 0.4


def test_dependent_columns_are_omitted_and_separation_stays_finite():
    x = np.linspace(-1, 1, 100)
    design = np.column_stack([np.ones(100), x, 2 * x + 1, np.zeros(100)])
    regression = fit_regression(design, (x > 0).astype(float), True, Weighting(np.ones(100)))
    assert list(regression.columns) == [0, 1]
    assert np.abs(regression.coefficients).max() < 100


def test_a_zero_inflated_variable_keeps_its_knots():
    values = np.r_[np.zeros(900), np.arange(1, 101)]
    assert build_term(values, False, np.ones(1000), 6).column_count >= 3
