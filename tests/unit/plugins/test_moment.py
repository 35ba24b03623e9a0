import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import dagscore as ds
from common import generate_correlated_frame
from dagscore.plugin import Prior, Traits
from dagscore.scoring.problem import build_problem
from dagscore_plugins.bge import BGe
from dagscore_plugins.moment import product


def integrate_by_quadrature(mean, covariance, shape, rate, h, relative):
    """Gauss-Hermite is exact for the slopes; the precision gets a Gauss-Laguerre rule."""
    d = len(mean)
    nodes, weights = special.roots_hermitenorm(h * d + 1)
    grid = np.array(list(itertools.product(nodes, repeat=d))) @ np.linalg.cholesky(covariance).T
    weight = np.prod(list(itertools.product(weights / weights.sum(), repeat=d)), axis=1)
    # Without `relative` the integrand has a pole of order hd, which moves into the weight.
    pole = 0 if relative else h * d
    points, masses = special.roots_genlaguerre(h * d + 2, shape - 1 - pole)
    total = sum(
        mass * weight @ np.prod((np.sqrt(point / rate) * mean + grid) ** (2 * h), axis=1)
        for point, mass in zip(points, masses, strict=True)
    )
    return np.log(total) + pole * np.log(rate) - special.gammaln(shape)


@given(
    st.integers(0, 9999), st.sampled_from([(1, 1), (1, 5), (2, 2), (3, 2), (4, 1)]), st.booleans()
)
def test_product_moments_match_quadrature(seed, size, relative):
    rng, (d, h) = np.random.default_rng(seed), size
    root = rng.normal(size=(d, d + 1))
    arguments = (
        rng.normal(size=d),
        root @ root.T,
        rng.uniform(7, 30),
        rng.uniform(1, 20),
        h,
        relative,
    )
    assert product.log_product_moment(*arguments) == pytest.approx(
        integrate_by_quadrature(*arguments), abs=1e-8
    )


@pytest.mark.parametrize(("n", "bound"), [(100, 0.3), (1000, 0.06)])
def test_the_approximation_is_near_the_exact_moment(n, bound, monkeypatch):
    """Eleven slopes exceed MAX_EXACT_STATES; only the uncompiled function reads the patch."""
    monkeypatch.setattr(product, "MAX_EXACT_STATES", 10**6)
    for seed in range(3):
        rows = ds.simulate(variables=12, degree=4, n=n, seed=seed).to_numpy()
        table = np.corrcoef(rows.T) * (n - 1) + np.eye(12) / 2
        covariance = np.linalg.inv(table[1:, 1:])
        slopes = covariance @ table[1:, 0]
        arguments = (
            slopes,
            covariance,
            n / 2 + 7,
            (table[0, 0] - table[0, 1:] @ slopes) / 2,
            1,
            True,
        )
        exact = product.log_product_moment.py_func(*arguments)
        monkeypatch.undo()
        assert 0 < abs(product.log_product_moment(*arguments) - exact) < bound
        monkeypatch.setattr(product, "MAX_EXACT_STATES", 10**6)


@pytest.mark.parametrize("base", ["linear", "bge"])
def test_many_tested_edges_ignore_the_column_order(base):
    data = generate_correlated_frame(n=200, p=15)
    parents = list(data.columns[1:])
    forward, backward = (
        ds.Score(each, {"name": "moment", "base": base}) for each in (data, data.iloc[:, ::-1])
    )
    assert forward.local_score("a", parents) == pytest.approx(backward.local_score("a", parents))


def test_a_third_party_base_matches_the_built_in():
    class WrappedScorer:
        relative_slopes = True

        def __init__(self, inner):
            self.inner, self.normal_gamma = inner, inner.normal_gamma

        def __call__(self, node, parents):
            return self.inner(node, parents)

    class ThirdPartyPrior(Prior):
        name = "third_party"
        traits = Traits(needs_rows=False)

        def bind(self, sample):
            return WrappedScorer(BGe().bind(sample))

    options = {"name": "moment", "h": 2, "untested": "b -> d"}
    built_in, third_party = (
        ds.Score(generate_correlated_frame(), {**options, "base": b})
        for b in ("bge", ThirdPartyPrior())
    )
    assert third_party.local_score("d", list("abc")) == pytest.approx(
        built_in.local_score("d", list("abc"))
    )


def test_an_undefined_prior_raises_input_error():
    base = {"name": "conjugate", "study": generate_correlated_frame(n=8, seed=1)}
    score = ds.Score(generate_correlated_frame(), {"name": "moment", "h": 2, "base": base})
    assert np.isfinite(score.local_score("d", ["a"]))
    with pytest.raises(ds.InputError, match="exists only while 2h"):
        score.local_score("d", ["a", "b"])


def test_a_base_without_normal_gamma_parameters_is_refused():
    with pytest.raises(ds.InputError, match="'bic' has no normal-gamma"):
        ds.Score(generate_correlated_frame(), {"name": "moment", "base": "bic"})


@pytest.mark.parametrize("h", [0, 1, 2])
def test_a_true_null_gains_at_the_rate_of_h_plus_a_half(h):
    def log_bayes_factor(n):
        summary = ds.Summary(n, ["x", "y"], [[1], [0, 1]])
        result = ds.compare(summary, {"null": "x; y", "path": "x -> y"}, {"name": "moment", "h": h})
        return result.log_bayes_factor("path", "null").log

    slope = (log_bayes_factor(10**8) - log_bayes_factor(10**6)) / np.log(100)
    assert slope == pytest.approx(-(h + 0.5), abs=1e-3)


def compute_pair_log_bayes_factor(n, correlation, prior):
    score = ds.Score(ds.Summary(n, ["x", "y"], [[1], [correlation, 1]]), prior)
    return score.local_score("y", ["x"]) - score.local_score("y", [])


@pytest.mark.parametrize("h", [1, 2])
@pytest.mark.parametrize(("n", "correlation"), [(200, 0), (200, 0.25), (1000, 0.02), (1000, 0.1)])
def test_the_mixture_is_near_quadrature_of_the_likelihood_of_the_correlation(n, correlation, h):
    rho = np.linspace(-0.999, 0.999, 4001)
    # Hotelling's density of the sample correlation, without the factors that are free of rho.
    likelihood = np.exp(
        (n - 1) / 2 * np.log1p(-(rho**2)) - (n - 1.5) * np.log1p(-rho * correlation)
    ) * special.hyp2f1(0.5, 0.5, n - 0.5, (1 + rho * correlation) / 2)
    likelihood /= likelihood[len(rho) // 2]
    bayes_factors = [
        np.exp(compute_pair_log_bayes_factor(n, correlation, "linear"))
        * (2 * h + 1)
        * np.average(rho ** (2 * h), weights=likelihood)
    ]
    for variance in (0.005, 0.05):
        normal = stats.norm(0, np.sqrt(variance))
        density = rho ** (2 * h) * normal.pdf(rho) / normal.moment(2 * h)
        bayes_factors.append(integrate.trapezoid(density * likelihood, rho))
    actual = compute_pair_log_bayes_factor(n, correlation, {"name": "moment", "h": h})
    assert actual == pytest.approx(np.log(np.mean(bayes_factors)), abs=0.1)


@given(st.integers(4, 10**6), st.floats(-0.999999, 0.999999), st.integers(1, 100))
def test_the_mixture_is_finite_and_even(n, correlation, h):
    positive, negative = (
        compute_pair_log_bayes_factor(n, r, {"name": "moment", "h": h})
        for r in (correlation, -correlation)
    )
    assert np.isfinite(positive) and positive == pytest.approx(negative)


def test_the_mixtures_gains_are_exact_above_the_floor():
    data = ds.simulate(variables=20, degree=4, n=500, seed=9)
    [kernel] = build_problem(data, "moment").local_score.scorers
    for node, parents in enumerate(ds.learn(data, "linear").parents):
        exact, approximate = np.zeros((2, 20))
        for floor, gains in ((-np.inf, exact), (3.0, approximate)):
            given = np.array(parents[1:], np.int64)
            kernel.changes(kernel.tables, kernel.numbers, node, given, floor, gains)
        np.testing.assert_array_equal(np.maximum(exact, 3), np.maximum(approximate, 3))


def test_the_mixture_is_continuous_in_the_correlation_of_an_unrelated_pair():
    """Near 0.995 the base's prior scatter matrix stops being diagonal."""
    log_bayes_factors = []
    for r in np.linspace(0.993, 0.997, 21):
        summary = ds.Summary(1000, ["x", "y", "z"], [[1], [0.05, 1], [r, 0.05 * r, 1]])
        score = ds.Score(summary, "moment")
        log_bayes_factors.append(score.local_score("y", ["x"]) - score.local_score("y", []))
    assert np.abs(np.diff(log_bayes_factors)).max() < 0.02
