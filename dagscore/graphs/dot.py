"""A parser for DOT and for dagitty's dialect of it.

pgmpy's dagitty parser reads `a -- b` as `a -> b`. pydot ignores trailing text, rejects node lists,
and takes exponential time in the nesting depth. Neither is safe for user input.
"""

import re
from collections import deque
from itertools import pairwise, product
from urllib.parse import unquote

from dagscore.errors import InputError
from dagscore.graphs.labeled import GraphBuilder, LabeledGraph
from dagscore.io.graph_writers import DAGITTY_NAME_ATTRIBUTE
from dagscore.io.lookup import check_edge_count
from dagscore.names import Name

MAX_DEPTH = 50

_SKIPPED = r"(?:\s|//[^\n]*|\#[^\n]*|/\*.*?\*/)*+"
HEADER = re.compile(
    rf'{_SKIPPED}(?:strict\s+)?(digraph|graph|dag|pdag|mag|pag)(?:\s++(?:[\w.]++|"[^"]*+"))?'
    rf"{_SKIPPED}\{{",
    re.IGNORECASE | re.DOTALL,
)
_DOT_TOKEN = re.compile(
    rf'{_SKIPPED}(?:"(?P<quoted>(?:\\.|[^"\\])*+)"|<(?P<html>(?:[^<>]|<[^<>]*+>)*+)>'
    r"|(?P<edge>->|--)|(?P<bare>(?:-(?=[\d.]))?[\w.\x80-\U0010ffff]+)|(?P<symbol>.|\Z))",
    re.DOTALL,
)
_DAGITTY_TOKEN = re.compile(
    rf'{_SKIPPED}(?:"(?P<quoted>(?:\\"|[^"])*+)"|(?P<edge>[<@]-[->@]|--@|->|<-|--)'
    r"|(?P<bare>-?[\d.]++(?:e[-+]\d++)?+(?![\w.])|[\w.]+)|(?P<symbol>.|\Z))",
    re.DOTALL,
)
_DAGITTY_ALIASES = {"e": "exposure", "source": "exposure", "o": "outcome", "target": "outcome"}
_DAGITTY_ALIASES |= {"l": "latent", "u": "latent", "s": "selection", "selected": "selection"}
_ID_TYPES = ("quoted", "html", "bare")

type _Attributes = dict[str, str]


def parse_dot(text: str) -> LabeledGraph:
    """Parse DOT or dagitty text that matches `HEADER`."""
    header = HEADER.match(text)
    assert header
    graph_type = header[1].lower()
    if graph_type in ("mag", "pag"):
        raise InputError(f"The graph is a {graph_type.upper()}; only DAGs and PDAGs are supported.")
    parser = _Parser(text, header.end(), graph_type)
    parser.parse_block({"node": {}, "edge": {}}, 0)
    parser.expect_symbol("")
    builder = parser.builder
    if parser.is_dagitty:
        return builder.build_graph(
            {
                node: unquote(attributes[DAGITTY_NAME_ATTRIBUTE])
                for node, attributes in builder.nodes.items()
                if DAGITTY_NAME_ATTRIBUTE in attributes
            }
        )
    return builder.build_graph(builder.find_labels())


class _Parser:
    """Recursive descent over (type, value, offset) tokens. The last token is the empty symbol."""

    def __init__(self, text: str, offset: int, graph_type: str) -> None:
        self.builder = GraphBuilder()
        self.is_dagitty = graph_type.endswith("dag")
        self._text, self._edge_count = text, 0
        self._subgraphs: dict[str, dict[Name, None]] = {}
        self._tokens: deque[tuple[str, str, int]] = deque()
        for match in (_DAGITTY_TOKEN if self.is_dagitty else _DOT_TOKEN).finditer(text, offset):
            token_type = str(match.lastgroup)
            self._tokens.append((token_type, match[token_type], match.start(token_type)))
            if token_type == "symbol" and match[token_type] not in "{}[]=;,:+":
                raise self._build_error("a name, an edge or a closed string", -1)

    def parse_block(self, defaults: dict[str, _Attributes], depth: int) -> list[Name]:
        """Parse statements up to the closing brace, and return the nodes in them."""
        if depth > MAX_DEPTH:
            raise InputError(f"The graph nests subgraphs more than {MAX_DEPTH} deep.")
        defaults = {scope: dict(attributes) for scope, attributes in defaults.items()}
        nodes: dict[Name, None] = {}
        while not self._accept_symbol("}"):
            token_type, value, _ = self._tokens[0]
            scope = value if self.is_dagitty else value.lower()
            is_keyword = token_type == "bare" and scope in ("graph", *defaults)
            if is_keyword and not (self.is_dagitty and scope == "edge"):
                self._tokens.popleft()
                if self._tokens[0][:2] != ("symbol", "["):
                    raise self._build_error(f"'[' after the reserved word {value!r}")
                defaults.get(scope, {}).update(self._parse_attributes())
            elif token_type in _ID_TYPES and self._tokens[1][:2] == ("symbol", "="):
                self._parse_attribute()
            else:
                nodes |= dict.fromkeys(self._parse_statement(defaults, depth))
            self._accept_symbol(";")
        return list(nodes)

    def expect_symbol(self, symbol: str) -> None:
        if not self._accept_symbol(symbol):
            raise self._build_error(repr(symbol) if symbol else "the end of the text")

    def _parse_statement(self, defaults: dict[str, _Attributes], depth: int) -> list[Name]:
        operands, marks = [self._parse_operand(defaults, depth)], []
        while self._tokens[0][0] == "edge":
            marks.append(self._tokens.popleft()[1])
            operands.append(self._parse_operand(defaults, depth))
        attributes = self._parse_attributes()
        if not marks:
            self.builder.add_nodes(operands[0], attributes)
        attributes = defaults["edge"] | attributes
        for (lefts, rights), mark in zip(pairwise(operands), marks, strict=True):
            self._edge_count += len(lefts) * len(rights)
            check_edge_count(self._edge_count)
            if "invis" not in attributes.get("style", ""):  # Invisible edges only set the layout.
                drawn_mark = mark if self.is_dagitty else _get_drawn_mark(mark, attributes)
                for left, right in product(lefts, rights):
                    self.builder.add_edge(left, right, drawn_mark)
        return [node for operand in operands for node in operand]

    def _parse_operand(self, defaults: dict[str, _Attributes], depth: int) -> list[Name]:
        """Parse a subgraph or a comma-separated list of nodes."""
        token_type, value, _ = self._tokens[0]
        if token_type == "bare" and value.lower() == "subgraph" and not self.is_dagitty:
            self._tokens.popleft()
            # A repeated subgraph name extends the earlier subgraph.
            is_named = self._tokens[0][0] in _ID_TYPES
            members = self._subgraphs.setdefault(self._parse_id(), {}) if is_named else {}
            self.expect_symbol("{")
            members |= dict.fromkeys(self.parse_block(defaults, depth + 1))
            return list(members)
        if self._accept_symbol("{"):
            return self.parse_block(defaults, depth + 1)
        nodes: list[Name] = []
        while not nodes or (not self.is_dagitty and self._accept_symbol(",")):
            nodes.append(self._parse_id())
            while not self.is_dagitty and self._accept_symbol(":"):  # A port.
                self._parse_id()
        self.builder.add_nodes([n for n in nodes if n not in self.builder.nodes], defaults["node"])
        return nodes

    def _parse_attributes(self) -> _Attributes:
        attributes = {}
        while self._accept_symbol("["):
            while not self._accept_symbol("]"):
                key, value = self._parse_attribute()
                attributes[_DAGITTY_ALIASES.get(key, key) if self.is_dagitty else key] = value
                if not self._accept_symbol(","):
                    self._accept_symbol(";")
        return attributes

    def _parse_attribute(self) -> tuple[str, str]:
        return self._parse_id(), self._parse_id() if self._accept_symbol("=") else "true"

    def _parse_id(self) -> str:
        if self._tokens[0][0] not in _ID_TYPES:
            raise self._build_error("a name")
        token_type, value, _ = self._tokens.popleft()
        if token_type == "html":
            return re.sub("<[^<>]*>", "", value).strip()
        while token_type == "quoted" and self._accept_symbol("+"):
            if self._tokens[0][0] != "quoted":
                raise self._build_error("a quoted string")
            value += self._tokens.popleft()[1]
        return re.sub(
            r'\\(?:\r?\n|("))' if self.is_dagitty else r'\\(?:\r?\n|(["\\]))', r"\1", value
        )

    def _accept_symbol(self, symbol: str) -> bool:
        return self._tokens[0][:2] == ("symbol", symbol) and bool(self._tokens.popleft())

    def _build_error(self, expected: str, token_index: int = 0) -> InputError:
        offset = self._tokens[token_index][2]
        return InputError(
            f"Invalid {'dagitty' if self.is_dagitty else 'DOT'} on line "
            f"{self._text.count('\n', 0, offset) + 1}: expected {expected}, "
            f"found {self._text[offset : offset + 30]!r}. Put names with symbols in double quotes."
        )


def _get_drawn_mark(operator: str, attributes: _Attributes) -> str:
    """Get the mark of an edge as Graphviz draws it."""
    direction = attributes.get("dir", "forward" if operator == "->" else "none")
    tail = attributes.get("arrowtail", "normal") if direction in ("back", "both") else "none"
    head = attributes.get("arrowhead", "normal") if direction in ("forward", "both") else "none"
    left = {"none": "", "odot": "o"}.get(tail, "<")
    right = {"none": "", "odot": "o"}.get(head, ">")
    return f"{left}-{right}" if left or right else "--"
