"""The members of a Markov equivalence class."""

from collections import deque
from collections.abc import Iterable, Iterator

from dagscore.graphs.dags import Arc, Dag


def iter_equivalent_dags(dag: Dag, links: Iterable[Arc]) -> Iterator[Dag]:
    """Yield `dag`, then the equivalent DAGs that reverse only `links`, fewest reversals first.

    Covered edge reversals reach every member (Chickering, 1995).
    """
    edges, queue, visited = sorted(links), deque([dag]), {dag}
    while queue:
        yield (current := queue.popleft())
        for edge in edges:
            tail, head = edge if edge[0] in current[edge[1]] else edge[::-1]
            if set(current[head]) - {tail} == set(current[tail]):
                families = list(current)
                families[head], families[tail] = (
                    current[tail],
                    tuple(sorted((*current[tail], head))),
                )
                if (other := tuple(families)) not in visited:
                    visited.add(other)
                    queue.append(other)
