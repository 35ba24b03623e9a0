"""Writers for DOT, dagitty and GraphML. Any name that a format can hold reads back unchanged."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from dagscore.errors import InputError
from dagscore.names import Name

type _Arc = tuple[int, int]
type _PDAG = tuple[Iterable[_Arc], Iterable[_Arc]]
"""Directed and undirected edges, as indices into the names."""

DAGITTY_NAME_ATTRIBUTE = "encoded_name"
"""Holds the percent-encoded name of a node whose id is a substitute."""

_INVALID_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# dagitty reserves two words, excludes control characters and cannot escape a backslash.
_INVALID_IN_DAGITTY = re.compile(r"\A(graph|node|)\Z|[\x00-\x1f\x7f]|\\\Z")
_XML_LITERALS = {"True": "true", "False": "false", "inf": "Infinity", "-inf": "-Infinity"}


def format_dot(names: Sequence[Name], pdag: _PDAG) -> str:
    """Format a PDAG as DOT. An undirected edge has `dir=none`."""
    ids = [_quote_id(str(name).replace("\\", "\\\\")) for name in names]
    # Without a label, Graphviz renders an id that starts with % as a number, and &lt; as <.
    lines = [
        f"{id_} [label={id_.replace('&', '&amp;')}]" if re.search("[&%]", id_) else id_
        for id_ in ids
    ]
    lines += [f"{ids[a]} -> {ids[b]}" for a, b in sorted(pdag[0])]
    lines += [f"{ids[a]} -> {ids[b]} [dir=none]" for a, b in sorted(pdag[1])]
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def format_dagitty(names: Sequence[Name], pdag: _PDAG) -> str:
    """Format a PDAG as a dagitty `pdag`, or as a `dag` if every edge is directed."""
    texts = [str(name) for name in names]
    used_ids, ids, lines = set(texts), [], []
    for text in texts:
        node_id, attributes = text, ""
        if _INVALID_IN_DAGITTY.search(text):
            node_id = re.sub(r"[\x00-\x1f\x7f]", " ", text) + "_"
            while node_id in used_ids:
                node_id += "_"
            used_ids.add(node_id)
            attributes = f' [{DAGITTY_NAME_ATTRIBUTE}="{quote(text)}"]'
        ids.append(_quote_id(node_id))
        lines.append(ids[-1] + attributes)
    lines += [f"{ids[a]} -> {ids[b]}" for a, b in sorted(pdag[0])]
    undirected = [f"{ids[a]} -- {ids[b]}" for a, b in sorted(pdag[1])]
    return ("pdag" if undirected else "dag") + " {\n" + "\n".join(lines + undirected) + "\n}\n"


def format_graphml(names: Sequence[Name], edges: Mapping[_Arc, Mapping[str, Any]]) -> str:
    """Format a DAG as GraphML, with Boolean and numeric edge attributes. NaN is omitted."""
    import networkx as nx

    texts = [str(name) for name in names]
    for text in filter(_INVALID_IN_XML.search, texts):
        raise InputError(f"XML cannot hold the control character in {text!r}. Rename the variable.")
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(texts)
    for (parent, child), row in edges.items():
        graph.add_edge(texts[parent], texts[child], **{k: v for k, v in row.items() if v == v})
    file = io.BytesIO()
    nx.write_graphml_xml(graph, file, named_key_ids=True)
    # networkx writes Python's literals, but GraphML's types are Java's.
    literal = rf"(?<=>)({'|'.join(_XML_LITERALS)})(?=</data>)"
    return re.sub(literal, lambda match: _XML_LITERALS[match[0]], file.getvalue().decode())


def _quote_id(text: str) -> str:
    return '"' + text.replace('"', '\\"') + '"'
