"""Directed paths in many drawn graphs at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dagscore.graphs.dags import Dag, sort_topologically
from dagscore.names import Floats, Ints
from dagscore.runtime.jit import compiled
from dagscore.scoring.local_score import Family


class Arcs(NamedTuple):
    """The edges of all draws, each draw in topological order.

    `families` maps each nonempty family to the index of its first edge in each draw that has it.
    """

    draw: Ints
    parent: Ints
    child: Ints
    families: dict[Family, list[int]]
    shape: tuple[int, int]

    @classmethod
    def from_draws(cls, draws: Sequence[Dag]) -> Arcs:
        p = len(draws[0])
        orders = {dag: sort_topologically(dag, range(p)) for dag in set(draws)}
        columns: tuple[list[int], list[int], list[int]] = ([], [], [])
        families: dict[Family, list[int]] = {}
        for index, dag in enumerate(draws):
            for node in orders[dag]:
                if parents := dag[node]:
                    families.setdefault((node, parents), []).append(len(columns[0]))
                    columns[0].extend([index] * len(parents))
                    columns[1].extend(parents)
                    columns[2].extend([node] * len(parents))
        draw, parent, child = (np.array(column, np.int64) for column in columns)
        return cls(draw, parent, child, families, (len(draws), p))

    def compute_reachability(self, cause: int) -> Floats:
        """Return 1 where `cause` has a directed path and 0 elsewhere, as [draw, outcome]."""
        is_reached = np.zeros(self.shape)
        is_reached[:, cause] = 1.0
        _propagate_paths(self.draw, self.parent, self.child, is_reached)
        is_reached[:, cause] = 0.0
        return is_reached


@compiled
def _propagate_paths(draw: Ints, parent: Ints, child: Ints, is_reached: Floats) -> None:
    for arc in range(len(draw)):
        if is_reached[draw[arc], parent[arc]]:
            is_reached[draw[arc], child[arc]] = 1.0
