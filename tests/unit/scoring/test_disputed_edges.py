import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dagscore.graphs.dags import build_dag, list_arcs
from dagscore.scoring.disputed_edges import list_absent_edges


def generate_dag(rng):
    order = rng.permutation(6)
    return build_dag(6, order[np.argwhere(np.triu(rng.random((6, 6)) < 0.4, 1))])


@given(st.integers(0, 10**6))
def test_each_missing_pair_gets_an_independence_that_the_dag_implies(seed):
    rng = np.random.default_rng(seed)
    dag, competitor = generate_dag(rng), generate_dag(rng)
    graph = nx.DiGraph(list_arcs(dag))
    graph.add_nodes_from(range(6))
    tests = list_absent_edges(dag, enumerate(competitor))
    expected = set(map(frozenset, list_arcs(competitor))) - set(map(frozenset, list_arcs(dag)))
    assert {frozenset(test[:2]) for test in tests} == expected
    assert all(nx.is_d_separator(graph, a, b, set(given)) for a, b, given in tests)


def test_a_nested_competitors_edge_is_tested_given_its_other_parents():
    assert list_absent_edges(((), (), ()), [(2, (0, 1))]) == [(0, 2, (1,)), (1, 2, (0,))]
