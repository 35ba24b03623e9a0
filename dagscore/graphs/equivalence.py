"""Markov equivalence classes and their CPDAGs."""

from collections.abc import Callable, Hashable
from itertools import combinations
from typing import NamedTuple

from dagscore.graphs.dags import Arc, Dag, list_arcs


class PDAGEdges(NamedTuple):
    """A partially directed graph. Each undirected edge appears once, smaller index first."""

    arrows: frozenset[Arc]
    links: frozenset[Arc]


def compute_class_key(dag: Dag, is_orientable: Callable[[int, int], bool]) -> Hashable:
    """Return the skeleton and the v-structures, which are equal for equivalent DAGs.

    An edge for which `is_orientable(parent, child)` holds keeps its direction.
    """
    edges = frozenset(arc if is_orientable(*arc) else frozenset(arc) for arc in list_arcs(dag))
    return edges, frozenset(
        (one, child, other)
        for child, parents in enumerate(dag)
        for one, other in combinations(parents, 2)
        if one not in dag[other] and other not in dag[one]
    )


def compute_cpdag(dag: Dag, is_fixed: Callable[[Arc], bool] = lambda arc: False) -> PDAGEdges:
    """Compute the CPDAG of `dag`.

    `is_fixed` marks arrows known by other means, such as knowledge or an intervention. Those,
    the v-structures, and what Meek's (1995) four rules derive from both are directed.
    """
    adjacent = [set(parents) for parents in dag]
    for parent, child in list_arcs(dag):
        adjacent[parent].add(child)
    fixed_parents = [
        {
            parent
            for parent in parents
            if is_fixed((parent, child))
            or any(other != parent and other not in adjacent[parent] for other in parents)
        }
        for child, parents in enumerate(dag)
    ]

    def get_undirected_neighbors(node: int) -> set[int]:
        return {
            other
            for other in adjacent[node] - fixed_parents[node]
            if node not in fixed_parents[other]
        }

    # The rules are sound, so only the DAG's own direction of each edge needs testing.
    def is_compelled(tail: int, head: int) -> bool:
        if fixed_parents[tail] - adjacent[head] or any(
            tail in fixed_parents[via] for via in fixed_parents[head]
        ):
            return True
        neighbors = get_undirected_neighbors(tail) - {head}
        both = neighbors & fixed_parents[head]
        if any(both - adjacent[one] - {one} for one in both):
            return True
        return any(
            (fixed_parents[via] & neighbors) - adjacent[head]
            for via in fixed_parents[head] & adjacent[tail]
        )

    undirected = {(tail, head) for tail, head in list_arcs(dag) if tail not in fixed_parents[head]}
    while found := [arc for arc in undirected if is_compelled(*arc)]:
        undirected.difference_update(found)
        for tail, head in found:
            fixed_parents[head].add(tail)
    links = frozenset((min(arc), max(arc)) for arc in undirected)
    return PDAGEdges(frozenset(list_arcs(dag)) - undirected, links)
