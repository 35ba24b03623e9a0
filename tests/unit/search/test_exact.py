"""Exact search, against enumeration, order search and reference values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dagscore as ds
from common import (
    GAUSSIAN_PRIORS,
    REFERENCE_PRIORS,
    generate_correlated_frame,
    load_reference_json,
    load_reference_table,
)
from searching import PlainAic, find_best_by_orders, get_edge_set

GRAPH_PRIORS = [
    "uniform",
    "fair",
    {"name": "edges", "probability": 0.2, "edges": [["c", "a", 0.99], ["a", "b", 0.01]]},
]
KNOWLEDGE = {"required": [("d", "a")], "forbidden": [("b", "c")], "tiers": [["b"], ["e"]]}


@pytest.mark.parametrize("prior", [*GAUSSIAN_PRIORS, PlainAic()], ids=str)
@pytest.mark.parametrize(
    ("p", "options"), [(4, {}), (5, {"knowledge": KNOWLEDGE, "max_parents": 2})]
)
def test_every_method_finds_the_first_ranked_dag(prior, p, options):
    data = generate_correlated_frame(p=p, seed=1)
    enumerated, exact, searched = (
        ds.learn(data, prior, method=method, **options)
        for method in ("enumerate", "exact", "order")
    )
    assert exact.log_score == pytest.approx(enumerated.ranking["log_score"].max(), abs=1e-8)
    assert searched.log_score == pytest.approx(exact.log_score, abs=1e-8)
    assert exact.cpdag_edges == enumerated.cpdag_edges


@pytest.mark.parametrize("prior", ["bge", "moment"])
@pytest.mark.parametrize("method", ["exact", "order"])
def test_the_reference_scores_are_found(prior, method):
    result = ds.learn(
        load_reference_table("five.csv"),
        REFERENCE_PRIORS[prior],
        method=method,
        graph_prior="uniform",
    )
    expected = load_reference_json("five_exact.json")[prior]["best_log_evidence"]
    assert result.log_evidence == pytest.approx(expected, abs=1e-7)


@given(st.integers(0, 10_000), st.sampled_from(GRAPH_PRIORS))
def test_exact_search_equals_a_search_of_every_order(seed, graph_prior):
    data = generate_correlated_frame(n=25, p=4, seed=seed)
    best = find_best_by_orders(data, "bge", graph_prior)
    for method in ("enumerate", "exact"):
        result = ds.learn(data, "bge", method=method, graph_prior=graph_prior)
        assert result.log_score == pytest.approx(best)


@pytest.mark.parametrize("graph_prior", GRAPH_PRIORS, ids=str)
def test_order_search_finds_the_optimum_of_small_problems(graph_prior):
    # The seeds are fixed because order search is a heuristic: it misses seed 1391 under "uniform".
    for seed in range(10):
        data = generate_correlated_frame(n=25, p=4, seed=seed)
        result = ds.learn(data, "bge", method="order", graph_prior=graph_prior)
        assert result.log_score == pytest.approx(find_best_by_orders(data, "bge", graph_prior))


@pytest.mark.parametrize("method", ["enumerate", "exact", "order"])
def test_column_order_and_units_do_not_change_the_graph(method):
    data = ds.simulate(variables=4 if method == "enumerate" else 12, degree=2, n=200, seed=3)
    other = (data * np.geomspace(1e-3, 1e3, data.shape[1]) + 50).iloc[:, ::-1]
    assert get_edge_set(ds.learn(data, method=method)) == get_edge_set(
        ds.learn(other, method=method)
    )


@pytest.mark.parametrize(
    ("method", "p", "hint"),
    [("enumerate", 6, "'exact'"), ("enumerate", 40, "'order'"), ("exact", 30, "'order'")],
)
def test_a_problem_too_large_is_refused_before_any_family_is_scored(method, p, hint):
    class UnusedPrior(PlainAic):
        def log_evidence(self, sample, node, parents):
            raise AssertionError

    for prior in ("bge", UnusedPrior()):
        with pytest.raises(ds.InputError, match=hint):
            ds.learn(ds.simulate(variables=p, degree=2, n=50), prior, method=method)


@pytest.mark.parametrize(
    ("p", "options", "method", "expected_text"),
    [
        (4, {}, "enumerate", "543 allowed DAGs"),
        (10, {}, "exact", "Exact search"),
        (10, {"restarts": 3}, "order", "3 restarts"),
        (25, {}, "order", "Order search"),
    ],
)
def test_auto_selects_and_reports_the_method(p, options, method, expected_text):
    result = ds.learn(ds.simulate(variables=p, degree=2), **options)
    assert result.method == method
    assert expected_text in result.basis
