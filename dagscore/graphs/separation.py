"""d-separation and minimal separators, in the moral graph of the ancestors (Lauritzen 1996).

Internally, a set of nodes is an integer bit mask.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import heappop, heappush

from dagscore.graphs.dags import Dag, build_dag, list_arcs, sort_topologically


def find_ancestors(dag: Dag, nodes: Iterable[int]) -> set[int]:
    """Return `nodes` and their ancestors."""
    found = set(nodes)
    stack = list(found)
    while stack:
        added = [parent for parent in dag[stack.pop()] if parent not in found]
        found.update(added)
        stack += added
    return found


def list_ancestor_sets(dag: Dag) -> list[set[int]]:
    """Return each node's ancestors, without the node itself."""
    ancestors: list[set[int]] = [set() for _ in dag]
    for node in sort_topologically(dag, range(len(dag))):
        ancestors[node].update(dag[node], *(ancestors[parent] for parent in dag[node]))
    return ancestors


def find_descendants(dag: Dag, nodes: Iterable[int]) -> set[int]:
    """Return `nodes` and their descendants."""
    return find_ancestors(build_dag(len(dag), ((b, a) for a, b in list_arcs(dag))), nodes)


def is_d_separated(dag: Dag, a: int, b: int, given: Collection[int] = ()) -> bool:
    """Test whether `given` blocks every path between `a` and `b`."""
    neighbors = _build_moral_graph(dag, [a, b, *given])
    return not _find_component(neighbors, 1 << a, ~_to_mask(given))[0] >> b & 1


def iter_minimal_separators(
    dag: Dag, a: int, b: int, excluded: Collection[int] = ()
) -> Iterator[frozenset[int]]:
    """Yield each minimal d-separator of `a` and `b` that has no node of `excluded`.

    The separator closest to `b` is first, and each precedes all that it separates from `b`. The
    delay between two separators is polynomial: each is derived from an earlier one by moving a
    node to the side of `b` (Kloks and Kratsch 1998).
    """
    neighbors, excluded_mask = _build_moral_graph(dag, [a, b]), _to_mask(excluded)
    heap: list[tuple[int, int, int, int]] = []
    seen: set[int] = set()

    def push_closest_separator(seed: int) -> None:
        side, boundary = _find_component(neighbors, seed, excluded_mask)
        if (side | boundary) >> a & 1:
            return
        separator = _find_component(neighbors, 1 << a, ~boundary)[1]
        if separator not in seen:
            seen.add(separator)
            side = _find_component(neighbors, 1 << b, ~separator)[0]
            heappush(heap, (side.bit_count(), separator.bit_count(), separator, side))

    push_closest_separator(1 << b)
    while heap:
        *_, separator, side = heappop(heap)
        yield frozenset(_iter_nodes(separator))
        for node in _iter_nodes(separator & ~neighbors[a]):
            push_closest_separator(side | 1 << node)


def _build_moral_graph(dag: Dag, nodes: Iterable[int]) -> list[int]:
    """Return each node's neighbors in the moral graph of the ancestors of `nodes`."""
    neighbors = [0] * len(dag)
    for child in find_ancestors(dag, nodes):
        family = _to_mask([child, *dag[child]])
        for member in (child, *dag[child]):
            neighbors[member] |= family
    return neighbors


def _find_component(neighbors: Sequence[int], seed: int, traversable: int) -> tuple[int, int]:
    """Return the nodes that `seed` reaches through `traversable` nodes, and their boundary."""
    component, frontier, adjacent = seed, seed, 0
    while frontier:
        for node in _iter_nodes(frontier):
            adjacent |= neighbors[node]
        frontier = adjacent & traversable & ~component
        component |= frontier
    return component, adjacent & ~component


def _to_mask(nodes: Iterable[int]) -> int:
    return sum(1 << node for node in set(nodes))


def _iter_nodes(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
