"""Arrow syntax, such as "a -> b <- c; d": its parser and its formatter."""

import re
from collections.abc import Iterable
from itertools import pairwise

from dagscore.errors import InputError
from dagscore.graphs.labeled import EDGE_MARKS, GraphBuilder, LabeledGraph
from dagscore.names import Edge, Name

_OPERATOR = r"<-+>|-->|<--|->|<-|→|←|\s--?\s|[;,\n]"
_TOKEN = re.compile(
    rf'[ \t]*+"((?:[^"]|"")*)"[ \t]*?(?=\s--?\s|[^ \t]|\Z)|({_OPERATOR})|((?:(?!{_OPERATOR}).)+)'
)


def parse_arrows(text: str) -> LabeledGraph:
    """Parse statements, separated by ";", "," or newlines. Each is a name or a chain of edges."""
    statements = _split_statements(text)
    if len({len(tokens) > 1 for tokens in statements}) > 1 and "," in _TOKEN.sub(r"\2", text):
        raise InputError(
            f"The graph {text!r:.200} is ambiguous: a comma beside a lone name could list parents "
            "or end a statement. Write each edge out, and separate the statements with ';'."
        )
    builder = GraphBuilder()
    for tokens in statements:
        names, marks = [name for _, name in tokens[::2]], [mark for _, mark in tokens[1::2]]
        if [is_mark for is_mark, _ in tokens] != [False, True] * len(marks) + [False]:
            raise InputError(
                f"In the graph {text!r:.200}, write one name on each side of an arrow."
            )
        builder.add_nodes(names)
        for (left, right), mark in zip(pairwise(names), marks, strict=True):
            builder.add_edge(left, right, mark)
    return builder.build_graph()


def format_arrows(
    edges: Iterable[Edge],
    undirected_edges: Iterable[Edge],
    isolated: Iterable[Name],
    always_quote: bool = False,
) -> str:
    """Format a graph as text that `parse_arrows` reads back."""

    def quote_name(name: Name) -> str:
        text = str(name)
        if (
            always_quote
            or not text
            or text != text.strip()
            or re.search(rf'"|{_OPERATOR}', f" {text} ")
        ):
            return '"' + text.replace('"', '""') + '"'
        return text

    statements = [f"{quote_name(a)} -> {quote_name(b)}" for a, b in edges]
    statements += [f"{quote_name(a)} -- {quote_name(b)}" for a, b in undirected_edges]
    return "; ".join([*statements, *map(quote_name, isolated)])


def _split_statements(text: str) -> list[list[tuple[bool, str]]]:
    """Split `text` into statements of (is_mark, value) tokens."""
    statements: list[list[tuple[bool, str]]] = [[]]
    for match in _TOKEN.finditer(text):
        quoted, operator, bare = match.groups()
        if quoted is not None:
            statements[-1].append((False, quoted.replace('""', '"')))
        elif bare is not None:
            statements[-1] += [(False, bare.strip())] if bare.strip() else []
        elif operator.strip() in EDGE_MARKS:
            statements[-1].append((True, operator.strip()))
        elif operator in ";,\n":
            statements.append([])
        else:
            raise InputError(
                f"In the graph {text!r:.200}, {operator.strip()!r} is not a directed edge. "
                "Write '->' or '<-', and put a name that contains such symbols in double quotes."
            )
    return [tokens for tokens in statements if tokens]
