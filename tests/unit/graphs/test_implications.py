from itertools import combinations

import networkx as nx
from hypothesis import given, settings
from hypothesis import strategies as st

from dagscore.graphs.dags import build_dag
from dagscore.graphs.implications import list_edge_implications, list_implications

NODES = range(6)
ARCS = st.sets(st.sampled_from(list(combinations(NODES, 2))))
SUBSETS = st.sets(st.sampled_from(NODES), max_size=2)


def build_digraph(arcs):
    graph = nx.DiGraph(list(arcs))
    graph.add_nodes_from(NODES)
    return graph


@settings(max_examples=60, derandomize=True, deadline=None)
@given(ARCS, SUBSETS)
def test_exactly_the_separable_pairs_are_listed(arcs, latents):
    graph, observed = build_digraph(arcs), set(NODES) - latents
    listed = set()
    for child, separator, others in list_implications(build_dag(6, arcs), latents):
        assert {child, *separator, *others} <= observed
        assert all(nx.is_d_separator(graph, child, other, set(separator)) for other in others)
        listed |= {frozenset((child, other)) for other in others}
    expected = {
        frozenset((a, b))
        for a, b in combinations(observed, 2)
        for size in range(5)
        for separator in combinations(observed - {a, b}, size)
        if nx.is_d_separator(graph, a, b, set(separator))
    }
    assert listed == expected


@settings(max_examples=60, derandomize=True, deadline=None)
@given(ARCS, SUBSETS, SUBSETS)
def test_statements_hold_in_pooled_regimes(arcs, latents, targets):
    for child, separator, others in list_implications(build_dag(6, arcs), latents, targets):
        graph = build_digraph([*arcs, *(("regime", node) for node in targets - {child})])
        assert all(nx.is_d_separator(graph, child, other, set(separator)) for other in others)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(ARCS, SUBSETS)
def test_an_edge_is_tested_by_what_its_removal_implies(arcs, latents):
    for child, separator, (parent,) in list_edge_implications(build_dag(6, arcs), latents):
        assert (parent, child) in arcs
        graph = build_digraph(arcs - {(parent, child)})
        assert nx.is_d_separator(graph, child, parent, set(separator))
