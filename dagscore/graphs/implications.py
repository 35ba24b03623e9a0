"""The conditional independences that a DAG implies among its observed variables."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from dagscore.graphs.dags import Dag
from dagscore.graphs.separation import iter_minimal_separators, list_ancestor_sets
from dagscore.names import Parents


class Implications(NamedTuple):
    """The statements that `child` is independent of each of `others` given `given`."""

    child: int
    given: Parents
    others: tuple[int, ...]


def list_implications(
    dag: Dag, latents: Collection[int] = (), targets: Collection[int] = ()
) -> list[Implications]:
    """List each observed variable's independences of its observed non-descendants.

    The condition is its parents. If one is latent, it is the minimal separator closest to the
    variable, and a pair without a separator is omitted. The statements also hold in pooled rows in
    which interventions set any of `targets` other than `child`.
    """
    observed = [node for node in range(len(dag)) if node not in latents]
    ancestors = list_ancestor_sets(dag)
    implications: list[Implications] = []
    for child in observed:
        family = (child, *dag[child])
        others = [v for v in observed if child not in ancestors[v] and v not in family]
        implications += _group_by_separator(dag, child, others, latents, targets)
    return implications


def list_edge_implications(
    dag: Dag, latents: Collection[int] = (), targets: Collection[int] = ()
) -> list[Implications]:
    """List, for each edge between observed variables, the independence that its removal implies."""
    implications: list[Implications] = []
    for child, parents in enumerate(dag):
        for parent in () if child in latents else (v for v in parents if v not in latents):
            reduced = (*dag[:child], tuple(v for v in parents if v != parent), *dag[child + 1 :])
            implications += _group_by_separator(reduced, child, [parent], latents, targets)
    return implications


def _group_by_separator(
    dag: Dag, child: int, others: list[int], latents: Collection[int], targets: Collection[int]
) -> Iterator[Implications]:
    groups: dict[Parents, list[int]] = {}
    if others and not any(parent in latents for parent in dag[child]):
        groups[dag[child]] = others
    else:
        # The regime is one more latent variable, and a parent of each target.
        regime = len(dag)
        pooled = tuple(
            (*parents, regime) if node in targets and node != child else parents
            for node, parents in enumerate((*dag, ()))
        )
        for other in others:
            separator = next(
                iter_minimal_separators(pooled, other, child, [*latents, regime]), None
            )
            if separator is not None:
                groups.setdefault(tuple(sorted(separator)), []).append(other)
    return (Implications(child, given, tuple(members)) for given, members in groups.items())
