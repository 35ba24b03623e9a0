"""Graph arguments: text or a file in any supported format, a table, an edge list or an object."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from dagscore.errors import InputError, format_names
from dagscore.graphs.arrows import format_arrows, parse_arrows
from dagscore.graphs.formats import convert_networkx, detect_parser
from dagscore.graphs.labeled import ARROW, GraphBuilder
from dagscore.graphs.labeled import LabeledGraph as LabeledGraph
from dagscore.graphs.pgmpy_graphs import convert_to_pgmpy
from dagscore.graphs.tables import convert_frame, parse_table
from dagscore.io.lookup import read_text, resolve_path
from dagscore.names import Edge, Name

if TYPE_CHECKING:
    from pgmpy.base import DAG, PDAG

type Graph = Any
"""Any input of `read_graph`."""
type Context = Mapping[str, Any] | None
"""A validation context, against which `resolve_path` resolves file names."""

_FILE_SUFFIX = re.compile(
    r"\.(dot|gv|dagitty|dag|gml|graphml|xml|txt|csv|tsv|xlsx?|parquet|json|bif)\Z", re.IGNORECASE
)
_STATEMENT_SYNTAX = re.compile(rf'{ARROW.pattern}|[;\n"]')


def read_graph(source: Graph) -> DAG | PDAG:
    """Read a graph from a file, text, a table or a graph object.

    Parameters
    ----------
    source
        Arrow syntax ("a -> b; c"), DOT, dagitty, GML, GraphML, Tetrad text, a bnlearn model
        string, an edge table or an adjacency matrix, as text or as a path; a DataFrame of either
        table; a list of (parent, child) pairs; or a pgmpy or networkx graph.

    Returns
    -------
    DAG or PDAG
        A pgmpy `PDAG` if any edge is undirected, otherwise a `DAG`. It has the source's `latents`,
        `exposures` and `outcomes`. A bidirected edge a <-> b becomes a latent parent `u_a_b`.

    Examples
    --------
    >>> list(read_graph("[a][b|a]").edges)
    [('a', 'b')]
    """
    return convert_to_pgmpy(parse_graph_source(source))


def parse_graph_source(source: Graph, context: Context = None) -> LabeledGraph:
    """As `parse_mixed_graph`, but text that holds no statement is a path."""
    if isinstance(source, str) and not (_STATEMENT_SYNTAX.search(source) or detect_parser(source)):
        source = Path(source)
    return parse_mixed_graph(source, context)


def parse_mixed_graph(graph: Graph, context: Context = None) -> LabeledGraph:
    """Parse any `Graph`, keeping undirected and bidirected edges and node roles."""
    if isinstance(graph, LabeledGraph):
        return graph
    if is_graph_path(graph, context):
        return _read_file(resolve_path(graph, context))
    if isinstance(graph, str):
        text = graph.removeprefix("\ufeff")
        return (detect_parser(text) or parse_arrows)(text)
    if isinstance(graph, pd.DataFrame):
        return convert_frame(graph)
    if hasattr(graph, "is_directed") and hasattr(graph, "nodes"):
        return convert_networkx(graph).build_graph()
    shape: Any = getattr(graph, "shape", ())
    if len(shape) == 2 and (shape[1] != 2 or hasattr(graph, "nnz")):
        raise InputError(
            f"An array of shape {shape} has no variable names. Pass an adjacency matrix as "
            "pd.DataFrame(matrix, index=names, columns=names), with parents as rows."
        )
    if not _is_sequence(graph):
        raise InputError(
            "A graph is text such as 'a -> b', a file, a table, a list of edges or a pgmpy DAG, "
            f"not {graph!r:.80}."
        )
    builder = GraphBuilder()
    items = list(graph)
    for item in items:
        if isinstance(item, str | os.PathLike):
            builder.add_graph(parse_mixed_graph(item, context))
        else:
            builder.add_edge(*_parse_pair(item))
    if isinstance(graph, tuple) and len(items) == 2 and not any(builder.edges.values()):
        raise InputError(f"The pair {graph!r:.80} is not an edge list. Put it in a list.")
    return builder.build_graph()


def parse_graph(graph: Graph, context: Context = None) -> LabeledGraph:
    """Parse a directed graph on observed variables. `LabeledGraph.to_dag` checks for cycles."""
    parsed = parse_mixed_graph(graph, context)
    _check_observed(parsed)
    _check_directed(parsed)
    return parsed


def parse_edges(edges: Graph, context: Context = None, is_dag: bool = False) -> tuple[Edge, ...]:
    """Parse a set of edges. Unless `is_dag`, an undirected edge stands for both directions."""
    if isinstance(edges, Iterator):
        edges = list(edges)
    graph = parse_mixed_graph(edges, context)
    _check_observed(graph)
    if is_dag:
        _check_directed(graph)
    # Other formats list isolated nodes routinely; in arrow syntax, one is a malformed edge.
    for item in edges if isinstance(edges, list | tuple | Set) else [edges]:
        if isinstance(item, str) and not (is_graph_path(item, context) or detect_parser(item)):
            for name in _list_isolated(parse_arrows(item)):
                raise InputError(
                    f"{name!r} is not an edge or a file. Write 'a -> b' or a pair [a, b]."
                )
    return (*graph.edges, *graph.undirected_edges, *((b, a) for a, b in graph.undirected_edges))


def format_graph(
    edges: Iterable[Edge], links: Iterable[Edge] = (), names: Iterable[Name] = ()
) -> str:
    """Format directed `edges`, undirected `links` and isolated `names` as text that parses back."""
    graph = LabeledGraph(tuple(names), tuple(edges), tuple(links))
    parts = graph.edges, graph.undirected_edges, _list_isolated(graph)
    text = format_arrows(*parts)
    is_ambiguous = detect_parser(text) or _FILE_SUFFIX.search(text) or text.startswith("\ufeff")
    return format_arrows(*parts, always_quote=True) if is_ambiguous else text


def format_mixed_graph(graph: LabeledGraph) -> str:
    """Format `graph` as text that parses back, in dagitty's syntax if arrow syntax cannot."""
    roles = {"latent": graph.latents, "exposure": graph.exposures, "outcome": graph.outcomes}
    roles["selected"] = graph.selections
    if not (any(roles.values()) or graph.bidirected_edges):
        return str(graph)
    ids = {name: '"' + str(name).replace('"', '\\"') + '"' for name in graph.names}
    marks = {"->": graph.edges, "--": graph.undirected_edges, "<->": graph.bidirected_edges}
    statements = [
        *ids.values(),
        *(f"{ids[name]} [{role}]" for role, names in roles.items() for name in names),
        *(f"{ids[a]} {mark} {ids[b]}" for mark, edges in marks.items() for a, b in edges),
    ]
    return f"{'pdag' if graph.undirected_edges else 'dag'} {{ {'; '.join(statements)} }}"


def split_named_graph(text: str) -> tuple[str, str]:
    """Split a command-line argument "name = graph". An unnamed graph is its own name."""
    match = re.fullmatch(r"\s*(\w[\w .-]*+)=(?!>)(.*)", text, re.DOTALL)
    if match and not Path(text).is_file():
        return match[1].strip(), match[2].strip()
    if detect_parser(text):
        return str(parse_graph(text)) or "no edges", text
    return text.strip() or "no edges", text.strip()


def is_graph_path(graph: Graph, context: Context) -> bool:
    """Test whether `graph` names a file. A plain word is a variable, even if such a file exists."""
    if not isinstance(graph, str):
        return isinstance(graph, os.PathLike)
    if _STATEMENT_SYNTAX.search(graph) or detect_parser(graph):
        return False
    path = Path((context or {}).get("directory", ""), graph)
    return bool(_FILE_SUFFIX.search(graph) or (re.search(r"[./\\]", graph) and path.is_file()))


def _is_sequence(value: Any) -> bool:
    # networkx's `graph.edges` is both a set of pairs and a mapping.
    is_iterable = isinstance(value, Iterable) and getattr(value, "ndim", None) != 0
    return isinstance(value, Set) or (is_iterable and not isinstance(value, Mapping | bytes))


def _read_file(path: Path) -> LabeledGraph:
    text = read_text(path)
    try:
        if path.suffix.lower() in (".csv", ".tsv"):
            return parse_table(text)
        if parser := detect_parser(text):
            return parser(text)
        if path.suffix.lower() in (".dot", ".gv", ".gml", ".graphml", ".xml", ".json", ".bif"):
            raise InputError("The content is not DOT, dagitty, GML, GraphML or Tetrad text.")
        return (parse_arrows if ARROW.search(text) or ";" in text else parse_table)(text)
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None


def _parse_pair(item: Any) -> Edge:
    is_ordered = _is_sequence(item) and not isinstance(item, Set | pd.DataFrame)
    pair = tuple(item) if is_ordered and not hasattr(item, "nodes") else ()
    if len(pair) != 2 or not all(isinstance(name, Hashable) for name in pair):
        raise InputError(f"An edge is a pair of names, parent first, not {item!r:.80}.")
    return pair[0], pair[1]


def _list_isolated(graph: LabeledGraph) -> list[Name]:
    edges = (*graph.edges, *graph.undirected_edges, *graph.bidirected_edges)
    connected = {name for edge in edges for name in edge}
    return [name for name in graph.names if name not in connected]


def _check_observed(graph: LabeledGraph) -> None:
    if graph.latents:
        raise InputError(
            f"The graph marks {format_names(graph.latents)} as latent, but every variable must be "
            "observed. Remove the variable, or its mark if the data contain it."
        )
    for a, b in graph.bidirected_edges:
        raise InputError(
            f"{a} <-> {b} is not a directed edge: it stands for a latent common cause, but every "
            "variable must be observed."
        )


def _check_directed(graph: LabeledGraph) -> None:
    for a, b in graph.undirected_edges:
        raise InputError(
            f"{a} -- {b} is not a directed edge, and a DAG is required. Orient undirected edges, "
            "for example with ds.read_graph(graph).to_dag(). A learned graph's DAG is in its "
            "`dag`, edges.csv and graph.graphml."
        )
