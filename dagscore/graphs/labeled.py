"""A graph on variable names: the result of every graph parser."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dagscore.errors import InputError, format_names
from dagscore.graphs.dags import Dag, build_dag, sort_topologically
from dagscore.names import Edge, Name, NameIndex

ARROW = re.compile(r"->|<-|→|←|\s--\s")
EDGE_MARKS = {
    **dict.fromkeys(["->", "-->", "→", "directed", "forward"], "->"),
    **dict.fromkeys(["<-", "<--", "←", "back", "backward", "reverse", "reversed"], "<-"),
    **dict.fromkeys(["--", "---", "undirected"], "--"),
    **dict.fromkeys(["<->", "<-->", "↔", "bidirected", "bidirectional", "mutual", "both"], "<->"),
}
"""The canonical mark for each spelling."""

_ROLES = {
    "latent": "latents",
    "unobserved": "latents",
    "selection": "selections",
    "exposure": "exposures",
    "outcome": "outcomes",
}


@dataclass(frozen=True)
class LabeledGraph:
    """A partially directed graph. `names` are in order of first mention; `edges` are directed."""

    names: tuple[Name, ...]
    edges: tuple[Edge, ...]
    undirected_edges: tuple[Edge, ...] = ()
    bidirected_edges: tuple[Edge, ...] = ()
    latents: tuple[Name, ...] = ()
    exposures: tuple[Name, ...] = ()
    outcomes: tuple[Name, ...] = ()
    selections: tuple[Name, ...] = ()
    """Variables on which the sample was selected."""

    def to_dag(self, names: Sequence[Name], subject: str = "The graph") -> Dag:
        """Convert the directed edges to a DAG on `names`. Unmentioned variables are isolated."""
        name_index = NameIndex(names)
        indices = {name: name_index[name] for name in self.names}
        dag = build_dag(len(names), ((indices[a], indices[b]) for a, b in self.edges))
        sort_topologically(dag, names, subject)
        return dag

    def expand_bidirected_edges(self) -> LabeledGraph:
        """Replace each a <-> b by a latent parent `u_a_b`, and validate the undirected edges."""
        names, edges, latents = dict.fromkeys(self.names), list(self.edges), list(self.latents)
        directed_pairs = set(map(frozenset, edges))
        for a, b in self.undirected_edges:
            if a == b or frozenset((a, b)) in directed_pairs:
                raise InputError(
                    f"The edge {a} -- {b} is a self-loop, or is also listed as directed."
                )
        for a, b in self.bidirected_edges:
            latent = f"u_{a}_{b}"
            while latent in names:
                latent += "_"
            names[latent] = None
            latents.append(latent)
            edges += [(latent, a), (latent, b)]
        return replace(
            self,
            names=tuple(names),
            edges=tuple(edges),
            bidirected_edges=(),
            latents=tuple(latents),
        )

    def __str__(self) -> str:
        from dagscore.graphs.parsing import format_graph

        return format_graph(self.edges, self.undirected_edges, self.names)


@dataclass
class GraphBuilder:
    """Collects a parser's nodes, with their attributes, and edges, without duplicates."""

    nodes: dict[Name, dict[str, Any]] = field(default_factory=dict)
    edges: dict[str, dict[Edge, None]] = field(
        default_factory=lambda: {"->": {}, "--": {}, "<->": {}}
    )

    def add_nodes(self, names: Iterable[Name], attributes: Mapping[str, Any] | None = None) -> None:
        for name in names:
            self.nodes.setdefault(name, {}).update(attributes or {})

    def add_edge(self, left: Name, right: Name, mark: str = "->") -> None:
        self.add_nodes((left, right))
        if mark not in EDGE_MARKS:
            raise InputError(
                f"The edge {left} {mark} {right} is not a directed edge, nor an undirected or "
                "bidirected one. Partial ancestral graphs are not supported."
            )
        mark = EDGE_MARKS[mark]
        if mark == "<-":
            left, right, mark = right, left, "->"
        if mark == "->" or (right, left) not in self.edges[mark]:
            self.edges[mark][left, right] = None

    def add_graph(self, graph: LabeledGraph) -> None:
        self.add_nodes(graph.names)
        for attribute, role in _ROLES.items():
            self.add_nodes(getattr(graph, role), {attribute: True})
        edge_groups = (graph.edges, graph.undirected_edges, graph.bidirected_edges)
        for mark, edges in zip(self.edges, edge_groups, strict=True):
            for left, right in edges:
                self.add_edge(left, right, mark)

    def merge_reciprocal_edges(self) -> None:
        """Replace a -> b and b -> a by a -- b, which is how tables store an undirected edge."""
        directed, self.edges["->"] = self.edges["->"], {}
        for a, b in directed:
            self.add_edge(a, b, "--" if a != b and (b, a) in directed else "->")

    def build_graph(self, labels: Mapping[Name, Name] | None = None) -> LabeledGraph:
        """Build the graph, renaming the nodes that `labels` lists."""
        names = {node: (labels or {}).get(node, node) for node in self.nodes}
        if duplicates := [name for name, count in Counter(names.values()).items() if count > 1]:
            raise InputError(f"Several nodes of the graph are named {format_names(duplicates)}.")
        roles: dict[str, dict[Name, None]] = {role: {} for role in _ROLES.values()}
        for node, attributes in self.nodes.items():
            if not is_true(attributes.get("observed", True)):  # DoWhy's mark.
                roles["latents"][names[node]] = None
            for key in attributes.keys() & _ROLES:
                if is_true(attributes[key]):
                    roles[_ROLES[key]][names[node]] = None
        directed, undirected, bidirected = (
            tuple((names[a], names[b]) for a, b in edges) for edges in self.edges.values()
        )
        role_names = {role: tuple(members) for role, members in roles.items()}
        return LabeledGraph(tuple(names.values()), directed, undirected, bidirected, **role_names)

    def find_labels(self) -> dict[Name, Name]:
        """Map nodes to their `name` or `label`, if the ids are only serial numbers (0 or n0)."""
        labels = {
            node: str(label)
            for node, attributes in self.nodes.items()
            if (label := attributes.get("name", attributes.get("label", ""))) not in ("", r"\N")
        }
        if all(str(node).removeprefix("n").isdecimal() for node in self.nodes):
            return dict(labels)
        for node, label in labels.items():
            if label != node and label in self.nodes:
                raise InputError(
                    f"The node {node!r} has another node's id as its label: {label!r}."
                )
        return {}


def is_true(value: object) -> bool:
    """Interpret a Boolean attribute or table cell."""
    return str(value).strip().lower() not in ("false", "f", "no", "0", "0.0", "none", "nan", "")
