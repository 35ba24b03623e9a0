"""The edges on which candidate graphs disagree, each with the variables to condition on."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dagscore.graphs.dags import Dag, list_arcs
from dagscore.graphs.separation import list_ancestor_sets
from dagscore.names import Parents


class EdgeTest(NamedTuple):
    """The statement that `child` is independent of `parent` given the variables `given`."""

    parent: int
    child: int
    given: Parents


def list_absent_edges(dag: Dag, families: Iterable[tuple[int, Parents]]) -> list[EdgeTest]:
    """List the independences that `dag` implies for the pairs that only `families` join.

    The test conditions on the child's parents in `dag` and on its other parents in the family,
    except descendants, given which `dag` would not imply it. If the parent is itself a
    descendant, the pair is tested in the other direction.
    """
    ancestors = list_ancestor_sets(dag)
    tests: dict[EdgeTest, None] = {}
    for child, parents in families:
        usable = {*dag[child], *(node for node in parents if child not in ancestors[node])}
        for parent in parents:
            if parent in dag[child] or child in dag[parent]:
                continue
            if parent in usable:
                tests[EdgeTest(parent, child, tuple(sorted(usable - {parent})))] = None
            else:
                tests[EdgeTest(child, parent, dag[parent])] = None
    return list(tests)


def list_nested_tests(subgraph: Dag, dag: Dag) -> list[EdgeTest]:
    """List tests of the edges that `dag` adds to `subgraph`; none if it is not a subgraph.

    Each is tested with and without the other added parents, which may be collinear with it.
    """
    if not set(list_arcs(subgraph)) <= set(list_arcs(dag)):
        return []
    single_parents = [(child, (parent,)) for parent, child in list_arcs(dag)]
    return list_absent_edges(subgraph, [*enumerate(dag), *single_parents])


def iter_extra_edges(dag: Dag, other: Dag) -> Iterator[EdgeTest]:
    """Yield the edges of `dag` whose ends `other` does not join, given their child's parents."""
    for child, parents in enumerate(dag):
        for parent in parents:
            if parent not in other[child] and child not in other[parent]:
                yield EdgeTest(parent, child, tuple(node for node in parents if node != parent))
