"""The internal DAG representation, and basic operations on it."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from dagscore.errors import InputError
from dagscore.names import Bools, Edge, Name, Parents

type Dag = tuple[Parents, ...]
"""The parents of each node."""
type Arc = tuple[int, int]
"""An edge as node indices: (parent, child)."""


def build_dag(node_count: int, arcs: Iterable[Arc]) -> Dag:
    parents: list[set[int]] = [set() for _ in range(node_count)]
    for parent, child in arcs:
        parents[child].add(int(parent))
    return tuple(tuple(sorted(indices)) for indices in parents)


def convert_matrix_to_dag(adjacency: Bools) -> Dag:
    """Convert an adjacency matrix indexed [parent, child]."""
    return build_dag(len(adjacency), ((a, b) for a, b in np.argwhere(adjacency).tolist()))


def list_arcs(dag: Dag) -> list[Arc]:
    return [(parent, child) for child, parents in enumerate(dag) for parent in parents]


def map_arcs_to_names(arcs: Iterable[Arc], names: Sequence[Name]) -> list[Edge]:
    return [(names[parent], names[child]) for parent, child in sorted(arcs)]


def format_arc(arc: Arc, names: Sequence[Name]) -> str:
    return f"{names[arc[0]]} -> {names[arc[1]]}"


def sort_topologically(dag: Dag, names: Sequence[Name], subject: str = "The graph") -> list[int]:
    """Sort the nodes, parents first. The error for a cycle lists it, after `subject`."""
    try:
        return list(TopologicalSorter(dict(enumerate(dag))).static_order())
    except CycleError as error:
        cycle = " -> ".join(str(names[node]) for node in error.args[1])
        raise InputError(f"{subject} has a cycle: {cycle}. Remove or reverse an edge.") from None
