"""The graphs that restarts exchange, and the recombination of two into a better one."""

from typing import NamedTuple

import numpy as np

from dagscore.names import Floats, Ints
from dagscore.runtime.jit import compiled, jit_inline
from dagscore.search.family_cache import FamilyCache, get_parents, get_score


class OrderedDag(NamedTuple):
    """A DAG with a causal order. A node's parents are `parents[starts[node]:starts[node + 1]]`."""

    order: Ints
    starts: Ints
    parents: Ints
    scores: Floats


@compiled
def export_graph(cache: FamilyCache, order: Ints, families: Ints) -> OrderedDag:
    """Copy `families` into a graph that is independent of the cache."""
    p, count = len(order), 0
    for family in families:
        count += len(get_parents(cache, family))
    graph = OrderedDag(
        order.copy(), np.zeros(p + 1, np.int64), np.empty(count, np.int64), np.empty(p)
    )
    end = 0
    for node in range(p):
        for parent in get_parents(cache, families[node]):
            graph.parents[end] = parent
            end += 1
        graph.starts[node + 1], graph.scores[node] = end, get_score(cache, families[node])
    return graph


@compiled
def merge_graphs(
    old: OrderedDag, new: OrderedDag, tolerance: float
) -> tuple[OrderedDag, float, float]:
    """Merge the better parts of two DAGs, preferring `new` within `tolerance`.

    Every cycle of their union lies within one strongly connected component, so each component can
    take its families from either graph. Returns the DAG and its gains over `old` and over `new`.
    """
    p = len(old.order)
    component = _find_components(old, new)
    gains, offsets = np.zeros(p), np.zeros(p + 1, np.int64)
    for node in range(p):
        gains[component[node]] += new.scores[node] - old.scores[node]
        offsets[component[node] + 1] += 1
    for i in range(p):
        offsets[i + 1] += offsets[i]
    order, starts, scores = np.empty(p, np.int64), np.zeros(p + 1, np.int64), np.empty(p)
    for graph, is_new in ((old, False), (new, True)):
        for node in graph.order:
            if (gains[component[node]] >= -tolerance) == is_new:
                order[offsets[component[node]]] = node
                offsets[component[node]] += 1
    parents, end = np.empty(len(old.parents) + len(new.parents), np.int64), 0
    gain_over_old = gain_over_new = 0.0
    for node in range(p):
        graph = new if gains[component[node]] >= -tolerance else old
        for i in range(graph.starts[node], graph.starts[node + 1]):
            parents[end] = graph.parents[i]
            end += 1
        starts[node + 1], scores[node] = end, graph.scores[node]
        gain_over_old += scores[node] - old.scores[node]
        gain_over_new += scores[node] - new.scores[node]
    return OrderedDag(order, starts, parents, scores), gain_over_old, gain_over_new


@jit_inline
def _find_components(old: OrderedDag, new: OrderedDag) -> Ints:
    """Label the union's strongly connected components, ancestors first (Tarjan, 1972)."""
    p = len(old.order)
    component, visit_time, low_link, edge_cursor, stack, path = np.zeros((6, p), np.int64)
    time = stack_size = count = 0
    for root in new.order:
        depth = 0 if visit_time[root] else 1
        path[0] = root
        while depth:
            node = path[depth - 1]
            if not visit_time[node]:
                time += 1
                visit_time[node] = low_link[node] = time
                stack[stack_size] = node
                stack_size += 1
            old_index = old.starts[node] + edge_cursor[node]
            new_index = new.starts[node] + old_index - old.starts[node + 1]
            if new_index < new.starts[node + 1]:
                parent = (
                    old.parents[old_index]
                    if new_index < new.starts[node]
                    else new.parents[new_index]
                )
                if visit_time[parent]:
                    low_link[node] = min(low_link[node], low_link[parent])
                    edge_cursor[node] += 1
                else:
                    path[depth] = parent
                    depth += 1
                continue
            depth -= 1
            if low_link[node] == visit_time[node]:
                while low_link[node] <= p:
                    stack_size -= 1
                    component[stack[stack_size]], low_link[stack[stack_size]] = count, p + 1
                count += 1
    return component
