"""Adjustment sets, against enumeration of subsets and of equivalent DAGs with networkx."""

from importlib.resources import files
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dagscore as ds
from dagscore.graphs.adjustment import iter_unambiguous_classes, select_double_adjustment
from dagscore.graphs.causal import CausalGraph
from dagscore.graphs.dags import build_dag, list_arcs
from dagscore.graphs.equivalence import compute_class_key, compute_cpdag
from dagscore.graphs.labeled import LabeledGraph
from dagscore.graphs.separation import is_d_separated

SEEDS = st.integers(0, 2**32)


def generate_graph(rng, node_count, density):
    graph = nx.empty_graph(node_count, nx.DiGraph)
    pairs = combinations(rng.permutation(node_count).tolist(), 2)
    graph.add_edges_from(pair for pair in pairs if rng.random() < density)
    return graph


def is_valid(graph, x, y, covariates):
    """The adjustment criterion of Shpitser, VanderWeele and Robins, from the causal paths."""
    paths, backdoor_graph = list(nx.all_simple_paths(graph, x, y)), graph.copy()
    backdoor_graph.remove_edges_from(path[:2] for path in paths)
    for node in {node for path in paths for node in path[1:]}:
        if (nx.descendants(graph, node) | {node}) & covariates:
            return False
    return nx.is_d_separator(backdoor_graph, x, y, covariates)


def enumerate_minimal_sets(graphs, x, y, latents=()):
    candidates, minimal = set(graphs[0]) - {x, y, *latents}, []
    for size in range(len(candidates) + 1):
        for subset in map(frozenset, combinations(candidates, size)):
            if not any(other < subset for other in minimal) and all(
                is_valid(graph, x, y, subset) for graph in graphs
            ):
                minimal.append(subset)
    return set(minimal)


@given(SEEDS)
def test_d_separation_equals_that_of_networkx(seed):
    rng = np.random.default_rng(seed)
    graph, given_nodes = generate_graph(rng, 8, 0.3), set(range(2, rng.integers(2, 8)))
    expected = nx.is_d_separator(graph, 0, 1, given_nodes)
    assert is_d_separated(build_dag(8, graph.edges), 0, 1, given_nodes) == expected


@given(SEEDS)
def test_sets_equal_enumeration_with_latent_variables_and_the_first_is_most_efficient(seed):
    rng = np.random.default_rng(seed)
    graph = generate_graph(rng, 9, 0.35)
    *others, x, _, y = nx.topological_sort(graph)
    x, y = (y, x) if seed % 5 == 0 else (x, y)
    latents = [node for node in others if rng.random() < 0.25]
    nx.set_node_attributes(graph, dict.fromkeys(latents, True), "latent")
    sets = ds.find_adjustment_sets(graph, x, y)
    assert len(set(sets)) == len(sets)
    assert set(sets) == enumerate_minimal_sets([graph], x, y, latents)

    mixing = np.linalg.inv(np.eye(9) - nx.to_numpy_array(graph) * rng.normal(size=(9, 9)))
    covariance = mixing.T @ mixing

    def compute_residual_variance(node, predictors):
        indices = [node, *predictors]
        return 1 / np.linalg.inv(covariance[np.ix_(indices, indices)])[0, 0]

    variances = [
        compute_residual_variance(y, [x, *each]) / compute_residual_variance(x, each)
        for each in sets
    ]
    assert all(variances[0] <= variance * (1 + 1e-8) for variance in variances)


@given(SEEDS)
def test_a_pdag_is_treated_as_all_of_its_dags(seed):
    rng = np.random.default_rng(seed)
    dag = build_dag(5, generate_graph(rng, 5, 0.55).edges)
    fixed = {arc for arc in list_arcs(dag) if rng.random() < 0.15}
    arrows, links = compute_cpdag(dag, fixed.__contains__)
    members = []
    for arcs in product(*((link, link[::-1]) for link in links)):
        member = nx.empty_graph(5, nx.DiGraph)
        member.add_edges_from([*arrows, *arcs])
        keys = {compute_class_key(d, lambda *_: False) for d in (dag, build_dag(5, member.edges))}
        members += [member] if len(keys) == 1 and nx.is_directed_acyclic_graph(member) else []
    labeled = LabeledGraph(tuple(range(5)), tuple(arrows), tuple(links))
    assert set(ds.find_adjustment_sets(labeled, 0, 1)) == enumerate_minimal_sets(members, 0, 1)

    graph = CausalGraph.from_labeled(labeled)
    assert graph.find_possible_descendants(0) == {0}.union(*(nx.descendants(m, 0) for m in members))
    classes = list(iter_unambiguous_classes(graph, 0, 1))
    for member in members:
        [match] = [each for each in classes if each.edges.arrows <= set(member.edges)]
        if not nx.has_path(nx.DiGraph([(0, 0), (1, 1), *match.edges.arrows]), 1, 0):
            assert is_valid(member, 0, 1, select_double_adjustment(match, 0, 1))


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("Acid_1996", 2),
        ("confounding", 2),
        ("Didelez_2010", 1),
        ("Kampen_2014", 1),
        ("M-bias", 1),
        ("mediator", 1),
        ("paths", 2),
        ("Polzer_2012", 2),
        ("Schipf_2010", 2),
        ("Sebastiani_2005", 3),
        ("Shrier_2008", 7),
        ("Thoemmes_2013", 1),
    ],
)
def test_published_graphs(name, count):
    text = (files("pgmpy") / f"utils/example_models/{name}.txt").read_text()
    graph = ds.read_graph(text.replace("[selected,", "["))  # A selection node is refused.
    [x], [y], sets = graph.exposures, graph.outcomes, ds.find_adjustment_sets(graph)
    plain = nx.DiGraph(graph.edges)
    assert len(sets) == count
    for each in sets:
        assert is_valid(plain, x, y, each)
        assert not any(is_valid(plain, x, y, each - {node}) for node in each)


def test_no_valid_set_differs_from_the_empty_set():
    assert ds.find_adjustment_sets("x -> y", "x", "y") == [set()]
    assert ds.find_adjustment_sets("dag { x -> y x <-> y }", "x", "y") == []
    assert ds.find_adjustment_sets("x -- y", "x", "y") == []
    assert ds.find_adjustment_sets("dag { x [latent] x -> y }", "x", "y") == []


def test_exponentially_many_sets_are_capped():
    graph = "x -> y; " + "; ".join(f"x <- a{i} -> b{i} -> y" for i in range(49))
    sets = ds.find_adjustment_sets(graph, "x", "y")
    assert len(set(sets)) == 100
    assert sets[0] == {f"b{i}" for i in range(49)}
    assert ds.find_adjustment_sets(graph, "x", "y", max_count=3) == sets[:3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["x -> y"], "`exposure` is required"),
        (["x -> y", "x", "yy"], "no variable 'yy' in the graph"),
        (["x -> y", "x", "x"], "must differ"),
        (["x -> y", ["x"], "y"], "one variable"),
        (["x -> y -> z -> x", "x", "y"], "cycle"),
        (["a -- b -- c -- d -- a", "a", "c"], "new v-structure"),
    ],
)
def test_invalid_arguments_are_refused(arguments, message):
    with pytest.raises(ds.InputError, match=message):
        ds.find_adjustment_sets(*arguments)
