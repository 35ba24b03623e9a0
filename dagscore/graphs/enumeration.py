"""Enumeration of the DAGs that the constraints allow."""

from collections.abc import Iterator
from itertools import combinations, islice
from math import comb

import numpy as np

from dagscore.errors import InputError
from dagscore.graphs.dags import Dag, convert_matrix_to_dag
from dagscore.graphs.knowledge import Constraints

MAX_DAGS = 100_000
MAX_VARIABLES = 30


def enumerate_dags(constraints: Constraints) -> list[Dag]:
    """List each allowed DAG once. More than `MAX_DAGS` are refused."""
    p = len(constraints.allowed)
    is_unconstrained = constraints.allowed.sum() == p * (p - 1) and constraints.max_parents == p - 1
    if p <= MAX_VARIABLES and not (is_unconstrained and count_dags(p) > MAX_DAGS):
        # Include the required edges first, so that every partial DAG can be completed.
        ancestors = [0] * p
        for node, parents in enumerate(convert_matrix_to_dag(constraints.required)):
            ancestors = _add_ancestors(ancestors, node, parents)
        dags = list(islice(_extend_dag((), ancestors, constraints), MAX_DAGS + 1))
        if len(dags) <= MAX_DAGS:
            return dags
    count = f"{count_dags(p):,}" if is_unconstrained and p <= 10 else "too many"
    raise InputError(
        f"These {p} variables have {count} DAGs: at most {MAX_DAGS:,} can be listed, on at most "
        f"{MAX_VARIABLES} variables. Add knowledge, or use posterior, or learn with the method "
        "'exact' or 'order'."
    )


def count_dags(p: int) -> int:
    """Count the labeled DAGs on `p` nodes, by Robinson's recurrence."""
    counts = [1]
    for size in range(1, p + 1):
        counts.append(
            sum(
                (-1) ** (roots + 1)
                * comb(size, roots)
                * 2 ** (roots * (size - roots))
                * smaller_count
                for roots, smaller_count in enumerate(reversed(counts), start=1)
            )
        )
    return counts[p]


def _extend_dag(partial_dag: Dag, ancestors: list[int], constraints: Constraints) -> Iterator[Dag]:
    """Choose the next node's parents among its non-descendants. `ancestors` are bit sets."""
    node = len(partial_dag)
    if node == len(ancestors):
        yield partial_dag
        return
    required = np.flatnonzero(constraints.required[:, node]).tolist()
    candidates = [
        parent
        for parent in np.flatnonzero(constraints.allowed[:, node]).tolist()
        if not ancestors[parent] >> node & 1
    ]
    optional = [parent for parent in candidates if parent not in required]
    for count in range(min(len(optional), constraints.max_parents - len(required)) + 1):
        for extra in combinations(optional, count):
            parents = tuple(sorted([*required, *extra]))
            yield from _extend_dag(
                (*partial_dag, parents), _add_ancestors(ancestors, node, parents), constraints
            )


def _add_ancestors(ancestors: list[int], node: int, parents: tuple[int, ...]) -> list[int]:
    new_ancestors = 0
    for parent in parents:
        new_ancestors |= ancestors[parent] | 1 << parent
    return [
        bits | new_ancestors if other == node or bits >> node & 1 else bits
        for other, bits in enumerate(ancestors)
    ]
