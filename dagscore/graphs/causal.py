"""A causal graph by node index: a class of DAGs, some of whose variables may be latent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from dagscore.errors import InputError, format_names
from dagscore.graphs.dags import Arc, Dag, build_dag, list_arcs
from dagscore.graphs.equivalence import PDAGEdges, compute_cpdag
from dagscore.graphs.labeled import LabeledGraph
from dagscore.names import Name


@dataclass(frozen=True, eq=False)
class CausalGraph:
    """The DAGs that share the directed edges and the v-structures of a partially directed graph.

    Attributes
    ----------
    dag
        One DAG of the class. All of them imply the same d-separations.
    edges
        The arrows that all of them have, and the undirected rest.
    """

    names: tuple[Name, ...]
    dag: Dag
    edges: PDAGEdges
    latents: frozenset[int] = frozenset()

    @classmethod
    def from_labeled(cls, graph: LabeledGraph) -> Self:
        """Validate `graph`. Each bidirected edge becomes a latent parent."""
        if graph.selections:
            raise InputError(
                f"The graph marks {format_names(graph.selections)} as selected, and selection bias "
                "is not supported. Remove the mark only if the sample does not depend on it."
            )
        graph = graph.expand_bidirected_edges()
        indices = {name: index for index, name in enumerate(graph.names)}
        arrows = frozenset(list_arcs(graph.to_dag(graph.names)))
        links = [(indices[a], indices[b]) for a, b in graph.undirected_edges]
        latents = frozenset(indices[name] for name in graph.latents)
        return cls(graph.names, *_close_pdag(graph.names, arrows, links), latents)

    @cached_property
    def directed_part(self) -> Dag:
        return build_dag(len(self.names), self.edges.arrows)

    def list_undirected_neighbors(self, node: int) -> list[int]:
        return sorted(a + b - node for a, b in self.edges.links if node in (a, b))

    def orient_edge(self, parent: int, child: int) -> Self:
        """Return the subclass in which the undirected edge is `parent` -> `child`."""
        arrows = self.edges.arrows | {(parent, child)}
        links = self.edges.links - {(parent, child), (child, parent)}
        dag, edges = _close_pdag(self.names, arrows, links)
        return replace(self, dag=dag, edges=edges)

    def reorder_nodes(self, order: Sequence[int]) -> Self:
        """Return the same graph, with the node `order[i]` at index i."""
        indices = {node: index for index, node in enumerate(order)}
        arcs, arrows, links = (
            frozenset((indices[a], indices[b]) for a, b in each)
            for each in (list_arcs(self.dag), self.edges.arrows, self.edges.links)
        )
        return type(self)(
            tuple(self.names[node] for node in order),
            build_dag(len(order), arcs),
            PDAGEdges(arrows, frozenset((min(link), max(link)) for link in links)),
            frozenset(indices[node] for node in self.latents),
        )

    def find_possible_descendants(self, node: int) -> set[int]:
        """Return `node`, and its descendants in any DAG of the class.

        Unshielded paths suffice, and need no test for cycles (Perković, Kalisch and Maathuis 2017).
        """
        links = self.edges.links
        successors = build_dag(
            len(self.names), [*((b, a) for a, b in self.edges.arrows | links), *links]
        )
        stack = [(node, other) for other in successors[node]]
        visited = set(stack)
        while stack:
            previous, current = stack.pop()
            for following in successors[current]:
                is_shielded = following in self.dag[previous] or previous in self.dag[following]
                if (
                    following != previous
                    and not is_shielded
                    and (current, following) not in visited
                ):
                    visited.add((current, following))
                    stack.append((current, following))
        return {node, *(current for _, current in visited)}


def _close_pdag(
    names: tuple[Name, ...], arrows: frozenset[Arc], links: Iterable[Arc]
) -> tuple[Dag, PDAGEdges]:
    """Extend a PDAG to a DAG (Dor and Tarsi 1992), and direct the edges that it compels."""
    parents = [set(each) for each in build_dag(len(names), arrows)]
    undirected = [set(each) for each in build_dag(len(names), _list_both_directions(links))]
    children = [set(each) for each in build_dag(len(names), ((b, a) for a, b in arrows))]
    adjacent = [a | b | c for a, b, c in zip(parents, undirected, children, strict=True)]
    remaining = dict.fromkeys(range(len(names)))
    candidates = list(remaining)
    while candidates:
        node = candidates.pop()
        if node not in remaining or children[node]:
            continue
        if all(adjacent[node] - {other} <= adjacent[other] for other in undirected[node]):
            del remaining[node]
            parents[node] |= undirected[node]
            for other in adjacent[node]:
                for nodes in (adjacent, undirected, children):
                    nodes[other].discard(node)
            candidates += sorted(adjacent[node])
    if remaining:
        raise InputError(
            "Every orientation of the undirected edges at "
            f"{format_names(names[node] for node in remaining if undirected[node])} creates a "
            "cycle or a new v-structure. Direct those edges, or pass the result of `learn` or "
            "`posterior` itself."
        )
    dag = tuple(tuple(sorted(each)) for each in parents)
    return dag, compute_cpdag(dag, arrows.__contains__)


def _list_both_directions(links: Iterable[Arc]) -> list[Arc]:
    return [arc for a, b in links for arc in ((a, b), (b, a))]
