"""The exact posterior, against brute force and reference values."""

import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import dagscore as ds
from common import (
    REFERENCE_PRIORS,
    generate_correlated_frame,
    load_reference_json,
    load_reference_table,
)
from dagscore.graphs.dags import list_arcs
from dagscore.graphs.enumeration import count_dags
from dagscore.sampling.exact import sum_over_dags
from posteriors import GRAPH_PRIORS, KNOWLEDGE, compute_edge_probabilities, enumerate_posterior


@pytest.mark.parametrize("prior", ["bge", "moment"])
def test_reference_values(prior):
    expected = load_reference_json("five_exact.json")[prior]
    result = ds.posterior(
        load_reference_table("five.csv"), REFERENCE_PRIORS[prior], graph_prior="uniform"
    )
    assert (result.method, result.converged) == ("exact", True)
    for parent, row in expected["edge_probability"].items():
        assert result.edges.loc[parent].to_dict() == pytest.approx(row, abs=1e-8)
    log_mean = result.estimate.log_total - math.log(expected["dags"])
    assert log_mean == pytest.approx(expected["log_mean_evidence"], abs=1e-8)
    assert result.top(1)["log_score"][0] == pytest.approx(expected["best_log_evidence"], abs=1e-8)


@pytest.mark.parametrize("graph_prior", GRAPH_PRIORS, ids=str)
@pytest.mark.parametrize("constraints", [{}, {"max_parents": 1}, {"knowledge": KNOWLEDGE}], ids=str)
def test_sums_equal_brute_force(graph_prior, constraints):
    result = ds.posterior(generate_correlated_frame(n=25), graph_prior=graph_prior, **constraints)
    probabilities = enumerate_posterior(result.problem)
    ancestors = np.zeros((4, 4))
    for dag, probability in probabilities.items():
        for pair in nx.transitive_closure_dag(nx.DiGraph(list_arcs(dag))).edges:
            ancestors[pair] += probability
    np.testing.assert_allclose(result.edges, compute_edge_probabilities(probabilities), atol=1e-10)
    np.testing.assert_allclose(result.ancestors, ancestors, atol=1e-10)
    assert set(result.estimate.draws) <= set(probabilities)


@pytest.mark.parametrize("prior", ["bge", "moment"])
def test_sums_are_accurate_at_100_000_rows(prior):
    data = ds.simulate("a -> b -> c -> d; a -> c; e -> d", n=100_000, seed=3)
    result = ds.posterior(data, prior, knowledge={"forbidden": "d -> a; d -> b; d -> e; c -> e"})
    probabilities = enumerate_posterior(result.problem)
    np.testing.assert_allclose(result.edges, compute_edge_probabilities(probabilities), atol=1e-8)
    np.testing.assert_allclose(
        compute_edge_probabilities(Counter(result.estimate.draws)), result.edges, atol=0.03
    )


def test_a_long_chain_at_100_000_rows_has_each_root_equally_often():
    p = 13
    data = ds.simulate(" -> ".join(f"v{i:02}" for i in range(p)), n=100_000, seed=1)
    edges = ds.posterior(data, max_parents=1).edges.sort_index().sort_index(axis=1).to_numpy()
    np.testing.assert_allclose(np.diag(edges, 1), np.arange(1, p) / p, atol=1e-8)
    np.testing.assert_allclose(np.diag(edges, -1), 1 - np.arange(1, p) / p, atol=1e-8)


def test_each_dag_counts_once():
    estimate = sum_over_dags(np.zeros((12, 1 << 11)), 1, np.random.default_rng(0))
    assert estimate.log_total == pytest.approx(math.log(count_dags(12)), abs=1e-10)


def test_only_the_empty_graph_is_the_worst_case_for_cancellation():
    logs = np.full((14, 1 << 13), -3000.0)
    logs[:, 0] = np.linspace(-1e5, -2e5, 14)
    logs[:, 1:] += logs[:, :1]
    estimate = sum_over_dags(logs, 50, np.random.default_rng(0))
    assert estimate.log_total == pytest.approx(logs[:, 0].sum(), abs=1e-8)
    assert estimate.ancestors.max() < 1e-8
    assert set(estimate.draws) == {((),) * 14}


@given(st.integers(0, 10**6), st.sampled_from([0.3, 3.0, 100.0, 1e4]))
def test_sums_equal_brute_force_on_random_tables(seed, spread):
    rng = np.random.default_rng(seed)
    logs = rng.normal(0, spread, (3, 4))
    logs[:, 1:][rng.random((3, 3)) < 0.3] = -np.inf
    sets = [[(), (a,), (b,), (a, b)] for a, b in [(1, 2), (0, 2), (0, 1)]]
    weights = {
        dag: logs[range(3), choice].sum()
        for choice in np.ndindex(4, 4, 4)
        if nx.is_directed_acyclic_graph(
            nx.DiGraph(list_arcs(dag := tuple(sets[node][c] for node, c in enumerate(choice))))
        )
    }
    total = logsumexp(list(weights.values()))
    estimate = sum_over_dags(logs, 20, rng)
    probabilities = {dag: math.exp(log - total) for dag, log in weights.items()}
    np.testing.assert_allclose(estimate.edges, compute_edge_probabilities(probabilities), atol=1e-9)
    assert min(probabilities[dag] for dag in estimate.draws) > 1e-9


def test_more_than_20_variables_are_refused_naming_mcmc():
    with pytest.raises(ds.InputError, match="mcmc"):
        ds.posterior(generate_correlated_frame(p=21), method="exact")
