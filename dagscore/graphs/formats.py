"""Detection of graph formats, and parsers for GML, GraphML, Tetrad text and bnlearn strings."""

import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from dagscore.errors import InputError
from dagscore.graphs import dot
from dagscore.graphs.labeled import GraphBuilder, LabeledGraph
from dagscore.graphs.tables import get_edge_mark, is_table, parse_table

_GML_HEADER = re.compile(
    r'(?:\s*+(?:#.*+|(?!graph\b)\w++[ \t]++(?:"[^"]*+"|[\d.]++)))*+\s*graph\s*\['
)
_GRAPHML_HEADER = re.compile(r"\s*<(\?xml|!--|!DOCTYPE|graphml)")
_TETRAD_HEADER = re.compile(r"\s*Graph Nodes:")
# A single "[Ca]" is a variable's name.
_BNLEARN_STRING = re.compile(r"(?:\s*+\[[^\[\]]++\]){2,}+\s*|\s*\[[^\[\]|]++\|[^\[\]]++\]\s*")


def detect_parser(text: str) -> Callable[[str], LabeledGraph] | None:
    """Return the parser for the format of `text`, or None for arrow syntax."""
    if dot.HEADER.match(text):
        return dot.parse_dot
    if _GRAPHML_HEADER.match(text):
        return partial(_parse_with_networkx, format_name="GraphML")
    if _GML_HEADER.match(text):
        return partial(_parse_with_networkx, format_name="GML")
    if _TETRAD_HEADER.match(text):
        return _parse_tetrad
    if _BNLEARN_STRING.fullmatch(text):
        return _parse_bnlearn
    return parse_table if is_table(text) else None


def convert_networkx(graph: Any) -> GraphBuilder:
    """Convert a networkx or pgmpy graph."""
    builder = GraphBuilder()
    for node, attributes in graph.nodes(data=True):
        builder.add_nodes([node], attributes)
    for role in ("latent", "exposure", "outcome"):
        builder.add_nodes(getattr(graph, f"{role}s", ()), {role: True})
    undirected = {frozenset(edge) for edge in getattr(graph, "undirected_edges", ())}
    for left, right, attributes in graph.edges(data=True):
        if "marks" in attributes:
            raise InputError("The graph is an ancestral graph; only DAGs and PDAGs are supported.")
        is_directed = graph.is_directed() and frozenset((left, right)) not in undirected
        builder.add_edge(left, right, get_edge_mark(attributes) if is_directed else "--")
    return builder


def _parse_with_networkx(text: str, format_name: str) -> LabeledGraph:
    import networkx as nx

    is_gml = format_name == "GML"
    if not is_gml and len(re.findall(r"<graph[\s>]", text)) > 1:  # networkx reads only the first.
        raise InputError("The GraphML holds several or nested graphs; expected one.")
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = nx.parse_gml(text, label="id") if is_gml else nx.parse_graphml(text.lstrip())
    except Exception as error:  # networkx raises many exception types on malformed input.
        raise InputError(f"Invalid {format_name}: {error!s:.200}") from None
    builder = convert_networkx(graph)
    return builder.build_graph(builder.find_labels())


def _parse_tetrad(text: str) -> LabeledGraph:
    """Parse the node and edge sections. Latent nodes are in parentheses."""
    nodes, separator, rest = text.partition("Graph Nodes:")[2].partition("Graph Edges:")
    if not separator:
        raise InputError("The Tetrad graph has no 'Graph Edges:' section.")
    builder = GraphBuilder()
    for name in filter(
        None, map(str.strip, re.split(r"[;\n]" if ";" in nodes else r"[,\s]", nodes))
    ):
        is_latent = name.startswith("(") and name.endswith(")")
        builder.add_nodes([name[1:-1] if is_latent else name], {"latent": is_latent})
    for line in filter(None, map(str.strip, rest.splitlines())):
        if re.match(r"Graph (Node )?Attributes:|[\w ]+ [Tt]riples", line):
            break
        parts = re.split(r" ([-<o]-[->o]) ", re.sub(r"^\d+\. ", "", line), maxsplit=1)
        if len(parts) == 3 and parts[2] not in builder.nodes:
            # Edge properties, such as "dd nl" or bootstrap frequencies, follow the second name.
            parts[2] = re.split(r" (?:\[|(?:dd|nl|pd|pl)\b)", parts[2], maxsplit=1)[0].strip()
        if len(parts) != 3 or not builder.nodes.keys() >= {parts[0], parts[2]}:
            raise InputError(
                f"In the Tetrad graph, expected an edge between listed nodes, not {line!r:.80}."
            )
        builder.add_edge(parts[0], parts[2], parts[1])
    return builder.build_graph()


def _parse_bnlearn(text: str) -> LabeledGraph:
    """Parse a model string such as "[a][b][c|a:b]"."""
    builder = GraphBuilder()
    for family in re.findall(r"\[([^\[\]]+)\]", text):
        child, separator, parent_text = family.partition("|")
        parents = [name.strip() for name in parent_text.split(":")] if separator else []
        if not all([child.strip(), *parents]) or "|" in parent_text:
            raise InputError(f"In the model string, expected [child|a:b], not [{family:.80}].")
        builder.add_nodes([child.strip()])
        for parent in parents:
            builder.add_edge(parent, child.strip())
    return builder.build_graph()
