"""Screened search and posterior against exact scores, and under the dp prior."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from dagscore.graphs.dags import list_arcs
from dagscore.graphs.equivalence import compute_cpdag
from dagscore.scoring.problem import build_problem
from dagscore.screening.surrogate import SurrogateScoreCache
from surrogate_priors import (
    LaplacePrior,
    NoisyPrior,
    SurrogatePrior,
    compute_exact_score,
    simulate_frame,
)

LINEAR_DP = {"name": "dp", "forms": "linear"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("p", [4, 6])
@pytest.mark.parametrize("options", [{}, {"offset": 30}, {"distortion": 3}])
def test_the_refined_dag_is_optimal_under_any_surrogate_bias(options, p, seed):
    data = simulate_frame(p, seed)
    result = ds.learn(data, SurrogatePrior(noise=0.01, **options))
    best = ds.learn(data, LaplacePrior(), method="exact")
    assert compute_exact_score(data, result.parents) > best.log_score - 0.1


def test_the_reported_score_has_no_selection_bias():
    data, prior = simulate_frame(4, n=40), NoisyPrior(noise=1.5)

    def compute_mean_bias(method):
        runs = [ds.learn(data, prior, method=method, seed=seed) for seed in range(16)]
        return np.mean([run.log_score - compute_exact_score(data, run.parents) for run in runs])

    error = 1.5 * math.sqrt(4 / 16)
    assert abs(compute_mean_bias("auto")) < 2.5 * error < compute_mean_bias("enumerate")


@pytest.mark.parametrize("method", [ds.learn, ds.posterior])
def test_neither_threads_nor_column_order_change_the_result(method):
    data = simulate_frame(6, seed=3)
    one = method(data, SurrogatePrior(), threads=1)
    assert method(data, SurrogatePrior(), threads=3).to_dict() == one.to_dict()
    other = method(data.iloc[:, ::-1], SurrogatePrior(), threads=1)
    assert other.graph.directed_edges == one.graph.directed_edges


@pytest.mark.parametrize("method", ["exact", "mcmc"])
@pytest.mark.parametrize("options", [{}, {"offset": 30, "distortion": 1.5}])
def test_edge_probabilities_agree_with_exact_scores_within_their_error(method, options):
    data = simulate_frame(5, seed=1, n=80)
    expected = ds.posterior(data, LaplacePrior(), method="exact").edges
    result = ds.posterior(data, SurrogatePrior(noise=0.05, **options), method=method, draws=8000)
    assert ((expected > 0.05) & (expected < 0.95)).sum().sum() > 3
    assert ((result.edges - expected).abs() < 4 * result.se + 0.005).all().all()
    assert 0 < result.se.max().max() < 0.05


def test_a_posterior_on_very_noisy_evidence_has_not_converged():
    data = simulate_frame(4, n=30)
    assert ds.posterior(data, SurrogatePrior(noise=0.05)).converged
    noisy = ds.posterior(data, SurrogatePrior(noise=1.5))
    assert not noisy.converged
    assert noisy.verdict.startswith("Not converged: Monte Carlo error in the prior")


@pytest.mark.parametrize("errors", ["bimodal", "heavy-tailed", "skewed"])
def test_dp_orients_a_whole_chain(errors):
    data = ds.simulate("a -> b -> c -> d -> e", n=500, errors=errors, weights=(0.7, 1))
    result = ds.learn(data, LINEAR_DP)
    assert result.graph.directed_edges == set(pairwise("abcde"))
    full_score = ds.Score(data, LINEAR_DP, seed=1).score(result.dag)
    assert result.log_evidence == pytest.approx(full_score, abs=4 * result.se)


@pytest.mark.parametrize("method", [ds.learn, ds.posterior])
def test_dp_returns_the_cpdag_on_gaussian_data(method):
    model = ds.random_model("a -> b -> c -> e; d -> e", weights=(0.7, 1))
    assert method(model.sample(1000), LINEAR_DP).pdag_edges == compute_cpdag(model.parents)


def test_dp_agrees_with_scoring_every_family():
    data = ds.simulate(variables=4, degree=2, n=150, errors="skewed", seed=2)
    screened, full = ds.learn(data, LINEAR_DP), ds.learn(data, LINEAR_DP, method="enumerate")
    assert (screened.parents, screened.log_evidence) == (full.parents, full.log_evidence)
    result, dags = ds.posterior(data, LINEAR_DP), full.outcome.ranking.dags
    edges = np.zeros((4, 4))
    for dag, probability in zip(dags, full.ranking["probability"], strict=True):
        for arc in list_arcs(dag):
            edges[arc] += probability
    assert (np.abs(result.edges - edges) < 4 * result.se + 0.005).all().all()


def test_the_guided_search_finds_the_dag_of_exact_search():
    data = ds.simulate(variables=8, degree=3, n=300, errors="skewed", seed=4)
    guided, exact = (ds.learn(data, LINEAR_DP, method=method) for method in ("order", "exact"))
    assert guided.parents == exact.parents


def test_the_reported_score_holds_no_rough_estimate():
    data = ds.simulate(variables=6, degree=2, n=300, errors="bimodal", seed=1)
    result = ds.learn(data, LINEAR_DP, bootstrap_count=0)
    assert result.se < 0.5 * math.sqrt(6)
    assert (result.edges["se"] < 0.5 * math.sqrt(2)).all()


def test_the_dp_surrogate_is_robust_to_one_outlier():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.lognormal(size=(500, 4)), columns=list("abcd"))
    data.loc[0, "a"] = 1000
    surrogate = SurrogateScoreCache(build_problem(data, "dp").local_score).surrogate
    for parent in (1, 2, 3):
        assert -25 < surrogate.evidence(0, (parent,)).log - surrogate.evidence(0, ()).log < 0


def test_dp_orients_nonlinear_edges_with_gaussian_errors():
    rng = np.random.default_rng(0)
    a, noise = rng.normal(size=200), rng.normal(0, 0.4, (2, 200))
    b = a**2 + noise[0]
    data = pd.DataFrame({"c": 2 * np.sin(b) + noise[1], "b": b, "a": a})
    result = ds.learn(data, "dp")
    assert result.graph.directed_edges == {("a", "b"), ("b", "c")}
