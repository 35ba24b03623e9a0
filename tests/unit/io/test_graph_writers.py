"""Exports are valid in their own grammars and read back unchanged."""

import re

import networkx as nx
import pandas as pd
import pydot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dagscore.graphs.parsing import parse_mixed_graph
from dagscore.io import graph_writers
from dagscore.io.output import format_csv

FRAGMENTS = [
    *'\\"%&<>{}[]#,;:=-+@ \t\n\r01né₂',
    "graph",
    "node",
    "edge",
    "_",
    "->",
    "&lt;",
    "NA",
    "//",
]
NAMES = st.lists(
    st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=3).map("".join),
    min_size=4,
    max_size=4,
    unique=True,
)
PDAG = ({(0, 1)}, {(1, 2)})


@settings(max_examples=200)
@given(NAMES, st.sampled_from([graph_writers.format_dot, graph_writers.format_dagitty]))
def test_pdag_round_trips(names, format_pdag):
    graph = parse_mixed_graph(format_pdag(names, PDAG))
    assert graph.names == tuple(names)
    assert (graph.edges, graph.undirected_edges) == ((tuple(names[:2]),), (tuple(names[1:3]),))


@settings(max_examples=100)
@given(NAMES)
def test_dag_round_trips_through_graphml_and_csv(names):
    row = {"directed": False, "log_bayes_factor": 2.5}
    graph = parse_mixed_graph(graph_writers.format_graphml(names, {(0, 1): row}))
    assert (graph.names, graph.edges) == (tuple(names), (tuple(names[:2]),))
    table = pd.DataFrame({"parent": names[:2], "child": names[2:], **row})
    assert parse_mixed_graph(format_csv(table)).edges == (tuple(names[::2]), tuple(names[1::2]))


@pytest.mark.filterwarnings("ignore::pyparsing.PyparsingDeprecationWarning")
@given(NAMES)
def test_pydot_parses_the_dot_export(names):
    (graph,) = pydot.graph_from_dot_data(graph_writers.format_dot(names, PDAG))
    assert (len(graph.get_nodes()), len(graph.get_edges())) == (4, 2)


@given(NAMES)
def test_dagitty_export_follows_its_grammar(names):
    string = r'"(?!graph"|node")(?:\\"|[^"\x00-\x1f\x7f])++"'
    statement = rf'{string}(?: -[->] {string}| \[\w+="[^"]*"\])?\n'
    assert re.fullmatch(
        rf"pdag \{{\n(?:{statement})+\}}\n", graph_writers.format_dagitty(names, PDAG)
    )


def test_dot_labels_an_id_that_graphviz_treats_as_anonymous():
    assert '"%fat" [label="%fat"]' in graph_writers.format_dot(["%fat"], ((), ()))


def test_graphml_writes_java_literals_and_omits_nan():
    row = {"directed": True, "high": float("inf"), "low": float("nan")}
    text = graph_writers.format_graphml("ab", {(0, 1): row})
    assert ">true<" in text and ">Infinity<" in text
    assert nx.parse_graphml(text).edges["a", "b"] == {"directed": True, "high": float("inf")}
