"""The neighbors of the incumbent (the best DAG so far), and their scores relative to it."""

import heapq
import math
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from dagscore.graphs.dags import Arc, Dag, sort_topologically
from dagscore.names import Parents
from dagscore.scoring.local_score import Family
from dagscore.scoring.problem import Problem
from dagscore.screening.tuning import TUNING

type Changes = tuple[Family, ...]
"""The families in which a DAG differs from the incumbent, sorted by node."""


class NeighborScore(NamedTuple):
    """`deficit` is the incumbent's log score minus this DAG's, and `se` its standard error."""

    deficit: float
    se: float
    changes: Changes


def score_neighbor(problem: Problem, incumbent: Dag, changes: Changes) -> NeighborScore:
    deficit = variance = 0.0
    for node, new_parents in changes:
        for sign, parents in ((1, incumbent[node]), (-1, new_parents)):
            log, se = problem.local_score.evidence(node, parents)
            deficit += sign * (log + problem.weights.compute_log_weight(node, parents))
            variance += se**2
    # If both DAGs score -inf, the difference is NaN and the neighbor is no improvement.
    return NeighborScore(math.inf if math.isnan(deficit) else deficit, math.sqrt(variance), changes)


def list_changes(incumbent: Dag, other: Dag) -> Changes:
    return tuple(family for family in enumerate(other) if family[1] != incumbent[family[0]])


def apply_changes(dag: Dag, changes: Changes) -> Dag:
    new_parents = dict(changes)
    return tuple(new_parents.get(node, parents) for node, parents in enumerate(dag))


def is_acyclic(dag: Dag) -> bool:
    try:
        TopologicalSorter(dict(enumerate(dag))).prepare()
    except CycleError:
        return False
    return True


def iter_neighbors(problem: Problem, dag: Dag) -> Iterator[Changes]:
    """Yield the allowed DAGs with one parent added, removed or replaced, or one edge reversed."""
    constraints, ancestors = problem.constraints, _find_ancestors(dag)
    allowed, required = constraints.allowed.T.tolist(), constraints.required.T.tolist()

    def is_allowed(node: int, parents: Parents) -> bool:
        return (
            len(parents) <= constraints.max_parents
            and all(allowed[node][parent] for parent in parents)
            and all(parent in parents for parent in dag[node] if required[node][parent])
        )

    for node, parents in enumerate(dag):
        subsets = [_remove_parent(parents, parent) for parent in parents]
        addable = [
            v for v in range(len(dag)) if v not in (node, *parents) and node not in ancestors[v]
        ]
        extended = [_add_parents(base, [v]) for base in (parents, *subsets) for v in addable]
        yield from (((node, new),) for new in subsets + extended if is_allowed(node, new))
        for parent, others in zip(parents, subsets, strict=True):
            if any(parent in ancestors[other] for other in others):
                continue  # Reversing this edge would create a cycle.
            # A reversal often scores well only if one or both ends inherit the other's parents.
            union = _add_parents(others, dag[parent])
            for of_node in dict.fromkeys([others, union]):
                for of_parent in dict.fromkeys([dag[parent], union]):
                    pair = sorted([(node, of_node), (parent, _add_parents(of_parent, [node]))])
                    if all(is_allowed(*family) for family in pair):
                        yield tuple(pair)


def score_equivalent_dags(problem: Problem, incumbent: Dag) -> tuple[list[NeighborScore], set[Arc]]:
    """Score the incumbent's equivalence class. Also return the edges where that was truncated.

    Covered edge reversals reach every member (Chickering, 1995). Each connected component of
    undirected edges is searched separately, best first, down to `max_equivalent_deficit`.
    """
    scores, truncated = [], set()
    for component in _find_components(problem.compute_cpdag(incumbent).links):
        queue, visited = [NeighborScore(0.0, 0.0, ())], {incumbent}
        while queue and len(visited) < TUNING.max_equivalent_dags:
            dag = apply_changes(incumbent, heapq.heappop(queue).changes)
            for edge in component:
                tail, head = edge if edge[0] in dag[edge[1]] else edge[::-1]
                if _remove_parent(dag[head], tail) != dag[tail]:
                    continue
                reversal = ((head, dag[tail]), (tail, _add_parents(dag[tail], [head])))
                if (other := apply_changes(dag, reversal)) not in visited:
                    visited.add(other)
                    score = score_neighbor(problem, incumbent, list_changes(incumbent, other))
                    scores.append(score)
                    if score.deficit - 2 * score.se < TUNING.max_equivalent_deficit:
                        heapq.heappush(queue, score)
        if queue:
            truncated |= component
    return scores, truncated


def _find_components(edges: Iterable[Arc]) -> list[set[Arc]]:
    components: list[set[Arc]] = []
    for edge in sorted(edges):
        incident = [c for c in components if any({*edge} & {*other} for other in c)]
        components = [c for c in components if c not in incident] + [{edge}.union(*incident)]
    return components


def _find_ancestors(dag: Dag) -> list[set[int]]:
    ancestors = [set(parents) for parents in dag]
    for node in sort_topologically(dag, range(len(dag))):
        ancestors[node].update(*(ancestors[parent] for parent in dag[node]))
    return ancestors


def _remove_parent(parents: Parents, removed: int) -> Parents:
    return tuple(parent for parent in parents if parent != removed)


def _add_parents(parents: Parents, added: Iterable[int]) -> Parents:
    return tuple(sorted({*parents, *added}))
