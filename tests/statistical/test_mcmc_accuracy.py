"""MCMC against brute force and exact sums, and the calibration of its errors."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare

import dagscore as ds
from common import generate_correlated_frame
from dagscore.plugin import Prior
from dagscore.sampling import chain, mcmc
from posteriors import (
    GRAPH_PRIORS,
    KNOWLEDGE,
    build_calibration_table,
    compute_edge_probabilities,
    enumerate_posterior,
)


def run_mcmc(data, prior=None, **options):
    return ds.posterior(data, prior, method="mcmc", threads=1, **options)


def assert_within_error(result, exact):
    errors = np.abs(result.edges.to_numpy() - np.asarray(exact))
    assert errors.max() < 0.02
    assert (errors <= 4.5 * result.se.to_numpy() + 0.001).all()


def set_schedule(monkeypatch, **changes):
    build_schedule = chain.MoveSchedule.from_problem
    monkeypatch.setattr(
        chain.MoveSchedule,
        "from_problem",
        lambda problem: build_schedule(problem)._replace(**changes),
    )


@pytest.mark.parametrize("graph_prior", GRAPH_PRIORS, ids=str)
@pytest.mark.parametrize("constraints", [{}, {"max_parents": 1}, {"knowledge": KNOWLEDGE}], ids=str)
def test_chains_equal_brute_force(graph_prior, constraints):
    result = run_mcmc(generate_correlated_frame(n=25), graph_prior=graph_prior, **constraints)
    probabilities = enumerate_posterior(result.problem)
    assert result.converged
    assert_within_error(result, compute_edge_probabilities(probabilities))
    assert set(result.estimate.draws) <= set(probabilities)


@pytest.mark.parametrize(
    "schedule",
    [
        {"edge_moves": 0},
        {"block_moves": 0, "edge_moves": 200},
        {"candidate_count": 1, "edge_moves": 99},
    ],
    ids=str,
)
def test_each_move_has_the_posterior_as_its_stationary_distribution(monkeypatch, schedule):
    set_schedule(monkeypatch, **schedule)
    result = run_mcmc(
        generate_correlated_frame(n=12), graph_prior="uniform", draws=60_000, target_error=0
    )
    assert_draws_follow_the_posterior(result)


@pytest.mark.parametrize(
    ("schedule", "options"),
    [
        ({}, {}),
        ({}, {"knowledge": {"required": [("c", "b")], "forbidden": [("a", "d")]}}),
        ({}, {"max_parents": 2}),
        ({"tempered_candidate_count": 2, "edge_moves": 99}, {}),
    ],
    ids=str,
)
def test_exchanges_with_tempered_orders_keep_the_posterior(monkeypatch, schedule, options):
    force_tempering(monkeypatch)
    set_schedule(monkeypatch, **{"block_moves": 0, "edge_moves": 0} | schedule)
    data = generate_correlated_frame(n=12)
    result = run_mcmc(data, graph_prior="uniform", draws=20_000, target_error=0, **options)
    assert_draws_follow_the_posterior(result)


def test_tempering_starts_when_the_chains_disagree_and_ignores_threads(monkeypatch):
    set_schedule(monkeypatch, block_moves=0, edge_moves=0)
    data = ds.simulate(variables=9, degree=5, n=300, seed=3)
    options = {"method": "mcmc", "draws": 2**15 + 2**10, "target_error": 0.01}
    result = ds.posterior(data, "bge", threads=1, **options)
    assert result.converged
    assert_within_error(result, ds.posterior(data, "bge", method="exact").edges)
    assert ds.posterior(data, "bge", threads=3, **options).estimate.draws == result.estimate.draws


def force_tempering(monkeypatch):
    monkeypatch.setattr(mcmc, "MAX_RHAT", 0.0)
    monkeypatch.setattr(mcmc, "MAX_SE", -1.0)
    tuning = replace(mcmc.TUNING, tempering_draws=64, tempering_stages=(16,))
    monkeypatch.setattr(mcmc, "TUNING", tuning)


def assert_draws_follow_the_posterior(result):
    probabilities, counts = enumerate_posterior(result.problem), Counter(result.estimate.draws)
    assert set(counts) <= set(probabilities)
    total = counts.total()
    common = [dag for dag, probability in probabilities.items() if probability * total > 8]
    observed, expected = (
        [counts[dag] for dag in common],
        [total * probabilities[dag] for dag in common],
    )
    assert len(common) > 50
    assert (
        chisquare([*observed, total - sum(observed)], [*expected, total - sum(expected)]).pvalue
        > 0.001
    )


def test_noncandidate_parents_get_their_full_probability(monkeypatch):
    set_schedule(monkeypatch, candidate_count=3, edge_moves=100)
    data = ds.simulate(variables=9, degree=3, n=30, seed=2)
    exact = ds.posterior(data, method="exact").edges
    assert (exact > 0.03).sum().max() > 5
    assert_within_error(run_mcmc(data), exact)


@pytest.mark.parametrize(("prior", "n"), [("bge", 1000), ("bge", 100_000), ("moment", 200)])
def test_chains_equal_exact_sums(prior, n):
    data = ds.simulate(variables=15 if prior == "bge" else 8, degree=4, n=n, seed=11)
    result = run_mcmc(data, prior)
    assert result.converged
    assert_within_error(result, ds.posterior(data, prior, method="exact").edges)


def test_a_prior_in_plain_python():
    class Squares(Prior):
        name = "squares"

        def log_evidence(self, sample, node, parents):
            return -((sum(parents) - node) ** 2) / 4

    result = run_mcmc(generate_correlated_frame(), Squares())
    assert_within_error(result, compute_edge_probabilities(enumerate_posterior(result.problem)))


def test_mcse_matches_the_variation_between_seeds():
    data = ds.simulate(variables=10, degree=3, n=100, seed=4)
    exact = ds.posterior(data, method="exact").edges.to_numpy()
    runs = [run_mcmc(data, draws=2048, seed=seed) for seed in range(8)]
    is_uncertain = (exact > 0.05) & (exact < 0.95)
    scores = [
        (run.edges.to_numpy() - exact)[is_uncertain] / run.se.to_numpy()[is_uncertain]
        for run in runs
    ]
    # With errors from eight chains the scores follow Student's t distribution, whose sd is 1.18.
    assert 0.8 < np.std(scores) < 1.35


def test_the_run_stops_at_the_target_error_or_the_budget():
    data = generate_correlated_frame(p=6, n=30)
    loose, tight = (run_mcmc(data, target_error=error) for error in (0.008, 0.003))
    assert tight.se.max().max() < 0.003 < loose.se.max().max() < 0.008
    assert 7000 < run_mcmc(data, target_error=0, draws=8000).to_dict()["draws"] <= 8000


@pytest.mark.parametrize(("method", "count"), [("exact", 300), ("mcmc", 40)])
def test_probabilities_are_calibrated_on_draws_from_the_prior(method, count):
    table = build_calibration_table(method, 6, count, seed=0)
    assert table["edges"].min() > count / 4
    assert ((table["present"] - table["stated"]).abs() < 3.5 * table["se"] + 0.01).all()


def test_auto_falls_back_to_exact_sums_if_chains_do_not_converge(monkeypatch):
    set_schedule(monkeypatch, draws=100)
    data = ds.simulate(variables=17, n=1000)
    assert ds.posterior(data).method == "exact"
    assert ds.posterior(data, draws=100).method == "mcmc"
