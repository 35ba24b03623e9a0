"""The averages of `Posterior`, under both methods, against enumeration."""

import io
import json
import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dagscore as ds
from common import generate_correlated_frame
from dagscore.graphs.dags import list_arcs, map_arcs_to_names
from dagscore.sampling.summaries import build_consensus
from posteriors import enumerate_posterior

METHODS = ["exact", "mcmc"]


@pytest.fixture(scope="module", params=METHODS)
def result(request):
    return ds.posterior(generate_correlated_frame(n=25), method=request.param)


@pytest.fixture(scope="module")
def probabilities(result):
    return enumerate_posterior(result.problem)


def sum_probabilities(probabilities, list_pairs):
    frequencies = np.zeros((4, 4))
    for dag, probability in probabilities.items():
        for pair in list_pairs(dag):
            frequencies[pair] += probability
    return frequencies


def test_ancestor_probabilities_match_enumeration(result, probabilities):
    expected = sum_probabilities(
        probabilities, lambda dag: nx.transitive_closure_dag(nx.DiGraph(list_arcs(dag))).edges
    )
    assert (np.abs(result.ancestors - expected) <= 4 * result.ancestors_se + 1e-3).all().all()


def test_adjacency_splits_into_arrows_and_undirected_edges(result, probabilities):
    edges = sum_probabilities(probabilities, list_arcs)
    assert (
        (np.abs(result.adjacency - edges - edges.T) <= 4 * result.adjacency_se + 1e-3).all().all()
    )
    arrows = sum_probabilities(probabilities, lambda dag: result.problem.compute_cpdag(dag).arrows)
    np.testing.assert_allclose(result.arrows, arrows, atol=0.03)
    table = result.table
    np.testing.assert_allclose(
        table[["a -> b", "b -> a", "undirected"]].sum(axis=1), table["probability"]
    )


def test_top_graphs_match_enumeration(result, probabilities):
    top = result.top(12)
    by_edges = {
        frozenset(map_arcs_to_names(list_arcs(d), result.names)): c
        for d, c in probabilities.items()
    }
    expected = [by_edges[frozenset(dag.edges)] for dag in top["dag"]]
    np.testing.assert_allclose(expected, sorted(probabilities.values(), reverse=True)[:12])
    assert (np.abs(top["probability"] - expected) <= 4 * top["se"] + 1e-10).all()


def test_drawn_graphs_are_pgmpy_dags_on_every_variable(result):
    dags = result.dags(1000)
    assert {(type(dag).__name__, len(dag)) for dag in dags} == {("DAG", 4)}
    frequencies = np.mean(
        [nx.to_numpy_array(dag, result.names, weight=None) for dag in dags], axis=0
    )
    np.testing.assert_allclose(frequencies, result.edges, atol=0.06)


@pytest.mark.parametrize("method", METHODS)
def test_effects_equal_the_weighted_regressions_of_complete_graphs(method):
    # Each draw is complete, so it has one order, and adjusts for all that precedes the cause.
    data = ds.simulate("a -> b -> c; a -> c", n=3000, weights=(0.9, 1))
    result = ds.posterior(data, "bge", method=method)
    expected, covariance = np.zeros((3, 3)), data[list(result.names)].cov().to_numpy()
    for dag, probability in enumerate_posterior(result.problem).items():
        slopes = np.zeros((3, 3))
        for node, parents in enumerate(map(list, dag)):
            block = covariance[np.ix_(parents, parents)]
            slopes[parents, node] = np.linalg.solve(block, covariance[parents, node])
        expected += probability * np.linalg.inv(np.eye(3) - slopes)
    table = result.effects()
    assert len(table) == 6
    for row in table.itertuples():
        pair = result.names.index(row.cause), result.names.index(row.outcome)
        assert abs(row.effect - expected[pair]) < 4.5 * row.se


def test_an_effect_in_a_known_graph_has_the_interval_of_least_squares():
    data = ds.simulate(equations={"x": {"sd": 100}, "y": {"slopes": {"x": 0.002}}}, n=2000)
    [slope, _], covariance = np.polyfit(data["x"], data["y"], 1, cov=True)
    result, sd = ds.posterior(data, knowledge={"required": "x -> y"}), covariance[0, 0] ** 0.5
    row = result.effects("x", "y", level=0.9).iloc[0]
    expected = [slope - 1.645 * sd, slope, slope + 1.645 * sd]
    assert list(row[["low", "effect", "high"]]) == pytest.approx(expected, abs=0.15 * sd)
    assert list(result.effects("y", "x").iloc[0][["path", "effect", "low", "high"]]) == [0] * 4


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("prior", ["bge", "moment"])
def test_the_consensus_is_the_true_cpdag(method, prior):
    data = ds.simulate("a -> b -> c -> e; d -> e; f", n=3000, weights=(0.7, 1))
    graph = ds.posterior(data, prior, method=method).graph
    assert graph.directed_edges == {("c", "e"), ("d", "e")}
    assert set(map(frozenset, graph.undirected_edges)) == {frozenset("ab"), frozenset("bc")}
    assert "f" in graph


def test_moment_asymmetry_appears_in_edges_but_not_in_arrows():
    equations = {"a": {}, "b": {"slopes": {"a": 3}}, "c": {"slopes": {"a": 0.3, "b": 1}}}
    result = ds.posterior(ds.simulate(equations=equations, n=5000), "moment")
    assert (result.edges - result.edges.T).max().max() > 0.1
    assert result.arrows.max().max() < 0.01
    assert result.get_main_table()["undirected"].min() > 0.99
    assert not result.graph.directed_edges
    assert result.plot("heatmap").axes[1].images[0].get_array().max() < 0.01


@pytest.mark.parametrize("method", METHODS)
def test_knowledge_orients_the_consensus(method):
    data = ds.simulate("a -> b -> c", weights=1)
    result = ds.posterior(data, method=method, knowledge={"tiers": [["a"], ["b", "c"]]})
    assert result.graph.directed_edges == {("a", "b"), ("b", "c")}
    assert not result.ancestors["a"].any()


@given(st.integers(0, 10**6))
def test_the_consensus_has_no_cycle_and_keeps_every_likely_pair(seed):
    rng = np.random.default_rng(seed)
    upper, is_reversed = np.triu(rng.random((6, 6)) ** 0.3, 1), rng.random((6, 6)) < 0.5
    arrows = upper * ~is_reversed + (upper * is_reversed).T
    pattern = build_consensus(arrows + arrows.T, arrows)
    assert nx.is_directed_acyclic_graph(nx.DiGraph(list(pattern.arrows)))
    assert len(pattern.arrows) + len(pattern.links) == (upper > 0.5).sum()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("names", [["only"], ["<script>", r"$\x$", 0]], ids=str)
def test_special_names_print_plot_and_export(method, names):
    result = ds.posterior(
        generate_correlated_frame(p=len(names)).set_axis(names, axis=1), method=method
    )
    assert list(result.edges) == names
    assert "<script>" not in result._repr_html_()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["method"] == method
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    for plot in result.plots().values():
        plot().savefig(io.BytesIO())


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda result: result.dags(10**6), "stored draws"),
        (lambda result: result.top(0), "count"),
        (lambda result: result.effects("aa"), "'a'"),
        (lambda result: result.effects(level=95), "level"),
        (lambda result: result.plot("heat"), "heatmap"),
    ],
)
def test_invalid_arguments_raise_input_error(result, query, message):
    with pytest.raises(ds.InputError, match=message):
        query(result)
