"""Every graph format parses to the graph that it describes, or raises `InputError`."""

from contextlib import suppress

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pgmpy.base import ADMG, DAG, PDAG

import dagscore as ds
from dagscore.graphs.parsing import (
    LabeledGraph,
    format_mixed_graph,
    parse_edges,
    parse_graph,
    parse_mixed_graph,
    split_named_graph,
)

CHAIN = {("a", "b"), ("b", "c")}
MATRIX = pd.DataFrame([[0, 1, 0], [0, 0, 1], [0, 0, 0]], list("abc"), list("abc"))
NETWORKX_CHAIN = nx.DiGraph(sorted(CHAIN))
TEXTS = [
    "a -> b\r\nc <- b\r\n",
    '/* x */ strict digraph "G" { rankdir=LR; node [shape=box] a:n -> "b" -> c // c -> a\n}',
    'digraph { 0 [label=a]; 1 [label=<<b>b</b>>]; 2 [label="c"]; 0 -> 1; 2 -> 1 [dir=back] }',
    'digraph { a [label="Age"]; subgraph s { edge [dir=back] b -> a }'
    " b -> {c}; a -> c [style=invis] }",
    "digraph { edge [dir=both, arrowtail=none] a -> b -> c }",
    'dag {\nbb="0,0,1,1"\na [exposure,pos="0.1,0.5"]\nc [outcome]\na -> b [pos="1,-2"]\nc <- b\n}',
    "dag{a->b b->{c}}",
    "dag { a -> b [beta=-.6] c <- b [beta = -1e-04] }",
    "from,to,direction\nb,a,backward\nb,c,forward\n",
    "\n".join(nx.generate_gml(NETWORKX_CHAIN)),
    'Creator "igraph"\nVersion 1\ngraph\n[ directed 1 node [ id 0 name "a" ] node [ id 1 name "b" ]'
    ' node [ id 2 name "c" ] edge [ source 0 target 1 ] edge [ source 1 target 2 ] ]',
    "\n".join(nx.generate_graphml(NETWORKX_CHAIN)),
    "\n".join(
        nx.generate_graphml(
            nx.convert_node_labels_to_integers(NETWORKX_CHAIN, label_attribute="name")
        )
    ),
    "Graph Nodes:\na;b;c\n\nGraph Edges:\n1. a --> b dd nl\n2. c <-- b\n\n"
    "Graph Attributes:\nBIC: 1\n",
    "[c|b][a][b|a]",
    "from,to\na,b\nb,c\n",
    '"","To","From"\n"1","b","a"\n"2","c","b"\n',
    "source; target; weight\na; b; -0,5\nb; c; 2\na; c; 0\n",
    "parent\tchild\tdirected\tlog_bayes_factor\na\tb\tFalse\t9\nb\tc\tFalse\t3\n",
    "v w e\nb a <-\nb c ->\n",
    MATRIX.to_csv(),
    MATRIX.to_csv(index=False),
    MATRIX.to_csv(sep=" ", index_label=False),
    MATRIX.astype(bool).to_csv(sep="\t"),
]


@pytest.mark.parametrize("text", TEXTS)
def test_text_and_file_give_the_same_graph(text, tmp_path):
    path = tmp_path / "my graph - 2.txt"
    path.write_text(text, "utf-8-sig")
    for source in (text, path, str(path), [str(path)]):
        graph = parse_graph(source)
        assert (set(graph.names), set(graph.edges)) == (set("abc"), CHAIN)


@pytest.mark.parametrize(
    "source",
    [
        MATRIX,
        MATRIX.astype(float).iloc[[2, 0, 1]],
        MATRIX.reset_index(),
        MATRIX.T.rename_axis(index="child"),
        MATRIX.rename_axis(index="parent", columns="child").stack().reset_index(name="value"),
        pd.DataFrame({"child": ["b", "c"], "parent": ["a", "b"]}),
        np.array(sorted(CHAIN)),
        NETWORKX_CHAIN,
        NETWORKX_CHAIN.edges,
        ["a -> b", ("b", "c")],
    ],
)
def test_objects_give_the_same_graph(source):
    assert set(ds.read_graph(source).edges) == set(parse_edges(source)) == CHAIN


@pytest.mark.parametrize(
    "source",
    [
        '"a" -- b -> c',
        "pdag { b -- a b -> c }",
        "digraph { a -> b [dir=none]; b -> c }",
        "digraph { a -> b [arrowhead=none]; b -> c }",
        "Graph Nodes:\na,b,c\nGraph Edges:\n1. a --- b\n2. b --> c",
        "from,to\na,b\nb,a\nb,c",
        "from,to,directed\na,b,FALSE\nb,c,TRUE",
        "Source,Target,Type\na,b,Undirected\nb,c,Directed",
        MATRIX.assign(a=[0, 1, 0]),
        PDAG([("b", "c")], [("a", "b")]),
    ],
)
def test_undirected_edges_are_kept_or_refused(source):
    graph = ds.read_graph(source)
    assert graph.directed_edges == {("b", "c")}
    assert set(map(frozenset, graph.undirected_edges)) == {frozenset("ab")}
    assert set(parse_edges(source)) == CHAIN | {("b", "a")}
    with pytest.raises(ds.InputError, match="undirected"):
        parse_graph(source)


@pytest.mark.parametrize(
    "source",
    [
        "dag { a <-> b }",
        "a <-> b",
        "from,to,type\na,b,bidirectional",
        'digraph { u_a_b [observed="no"]; a [observed="yes"]; u_a_b -> {a b} }',
        "digraph { a -> b [dir=both] }",
        "dag { u_a_b [latent] u_a_b -> {a b} }",
        "Graph Nodes:\na;b;(u_a_b)\nGraph Edges:\n1. u_a_b --> a\n2. u_a_b --> b",
        DAG([("u_a_b", "a"), ("u_a_b", "b")], latents={"u_a_b"}),
        ADMG(bidirected_ebunch=[("a", "b")]),
    ],
)
def test_latents_are_kept_or_refused(source):
    graph = ds.read_graph(source)
    assert (graph.latents, set(graph.edges)) == ({"u_a_b"}, {("u_a_b", "a"), ("u_a_b", "b")})
    with pytest.raises(ds.InputError, match="latent"):
        parse_graph(source)


@pytest.mark.parametrize("mark", ["->", "--"])
def test_roles_and_isolated_nodes_are_kept(mark):
    graph = ds.read_graph(ds.read_graph(f"pdag {{ x [exposure] y [o] u [latent] x {mark} y }}"))
    assert (graph.exposures, graph.outcomes, graph.latents) == ({"x"}, {"y"}, {"u"})


def test_selected_variable_is_kept_and_refused_for_adjustment():
    text = "dag { s [selected] x -> s <- z -> y }"
    for source in (text, ds.read_graph(text), format_mixed_graph(parse_mixed_graph(text))):
        with pytest.raises(ds.InputError, match="'s' as selected"):
            ds.find_adjustment_sets(source, "x", "y")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("grpah.dot", "no file"),
        ("graph.dto", "no file"),
        ("digraph { a -> b", "Invalid DOT"),
        ("digraph { a -> b } digraph { b -> c }", "end of the text"),
        ("digraph { IL-6 -> p44/42 }", "double quotes"),
        ("digraph { a [label=b]; b [label=a]; a -> b }", "another node"),
        ("digraph { 0 [label=a]; 1 [label=a] }", "Several nodes"),
        ("digraph {" + "{" * 5000, "nests"),
        ("digraph { a -> b -> a }", "cycle"),
        ("pag { a @-> b }", "PAG"),
        ("Graph Nodes:\na;b\nGraph Edges:\n1. a o-> b", "ancestral"),
        ("Graph Nodes:\na;b\nGraph Edges:\n1. a --> z", "listed nodes"),
        ("<graphml><graph>", "Invalid GraphML"),
        ("[a][b|]", "model string"),
        ("a,b\nb,c", "header"),
        ("from,to\na,\n", "lacks"),
        ("parent,child,probability\na,b,0.01", "threshold"),
        ("cause,outcome,effect\na,b,0.25", "a size"),
        ("parent,child,lag\na,b,1", "lag"),
        (MATRIX * 0.7, "0 and 1"),
        (MATRIX.T - MATRIX, "0 and 1"),
        (MATRIX.where(MATRIX > 0), "0 and 1"),
        (MATRIX.set_axis(list("abz")), "not a graph"),
        (pd.DataFrame(MATRIX.to_numpy(), columns=[1, 2, 0]), "default index"),
        (MATRIX.to_numpy(), "no variable names"),
        (MATRIX.to_numpy().tolist(), "pair"),
        ([frozenset("ab")], "pair"),
        (("a", "b"), "edge list"),
        ({"a": ["b"]}, "A graph is"),
    ],
)
def test_invalid_or_ambiguous_input_is_refused(source, message):
    with pytest.raises(ds.InputError, match=message):
        ds.read_graph(source)


@pytest.mark.parametrize("graphs", [MATRIX, NETWORKX_CHAIN, "a -> b", sorted(CHAIN)])
def test_one_graph_is_not_a_list_of_candidates(graphs):
    with pytest.raises(ds.InputError, match=r"two graphs|edge list"):
        ds.compare(ds.simulate("a -> b -> c", n=20), graphs)


def test_variable_names_are_not_mistaken_for_files_or_formats(tmp_path):
    (tmp_path / "a").write_text("x -> y")
    for text in ("a", "p44/42", "Sepal.Length", "[Ca]"):
        assert parse_graph(text, {"directory": tmp_path}).names == (text,)
    assert parse_graph("[Ca] -> graph").edges == (("[Ca]", "graph"),)
    assert parse_graph("from -> to\nto -> v").edges == (("from", "to"), ("to", "v"))
    assert parse_graph(MATRIX.set_axis([*"vwx"]).set_axis([*"vwx"], axis=1)).edges == (
        ("v", "w"),
        ("w", "x"),
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my model = a -> b", ("my model", "a -> b")),
        ("m=dir/a=1.dot", ("m", "dir/a=1.dot")),
        ("graph.dot", ("graph.dot", "graph.dot")),
        ('dag { a [pos="1"] a -> b }', ("a -> b", 'dag { a [pos="1"] a -> b }')),
        ("m = digraph { rankdir=LR }", ("m", "digraph { rankdir=LR }")),
    ],
)
def test_named_graph_is_split(text, expected):
    assert split_named_graph(text) == expected


FRAGMENTS = [
    *'{}[]<>"\\=;,:|+#\n\t\r\0 01ab',
    "->",
    "--",
    " -- ",
    "/*",
    "graph",
    "subgraph",
    "node",
    ".dot",
    "~",
]


@settings(max_examples=300)
@given(
    st.sampled_from(["", *TEXTS]),
    st.integers(0, 400),
    st.integers(0, 9),
    st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=8),
)
def test_any_text_gives_a_graph_or_an_input_error(text, offset, deleted_count, fragments):
    offset %= len(text) + 1
    with suppress(ds.InputError):
        graph = parse_mixed_graph(
            text[:offset] + "".join(fragments) + text[offset + deleted_count :]
        )
        assert {name for edge in graph.edges for name in edge} <= set(graph.names)


@settings(max_examples=300)
@given(
    st.lists(
        st.lists(st.sampled_from([*FRAGMENTS, "dag {", "[a]"]), max_size=4).map("".join),
        min_size=1,
        max_size=4,
        unique=True,
    ),
    st.integers(0, 3),
)
def test_arrow_syntax_round_trips(names, edge_count):
    graph = LabeledGraph(tuple(names), tuple((names[0], name) for name in names[1:][:edge_count]))
    assert parse_graph(str(graph)) == graph
