"""Exact search by dynamic programming over subsets (Silander and Myllymäki, 2006)."""

from functools import partial
from typing import Literal

import numpy as np

from dagscore.graphs.dags import Dag, convert_matrix_to_dag
from dagscore.names import Floats, Ints, Parents
from dagscore.runtime.jit import compiled, get_python_function
from dagscore.runtime.threads import get_stop_flag, run_jobs
from dagscore.scoring.problem import Problem
from dagscore.scoring.subsets import (
    MAX_INTERPRETED_VARIABLES,
    check_memory,
    get_row_index,
    tabulate_subset_scores,
)
from dagscore.search.ties import compute_tie_tolerance, sort_columns_by_name


def check_size(problem: Problem) -> None:
    """Raise `InputError` if exact search would exceed the memory limit."""
    check_memory(problem, "Use method='order'.", arrays=1)


def find_best_dag(problem: Problem, threads: int | None = None) -> Dag:
    """Find the highest-scoring allowed DAG, breaking ties by variable name."""
    check_size(problem)
    table = tabulate_subset_scores(problem, threads)
    if len(table) <= MAX_INTERPRETED_VARIABLES:
        _maximize_over_subsets(table)
        optima = get_python_function(_compute_subset_optima)(table, get_stop_flag())
    else:
        run_jobs([partial(_maximize_over_subsets, row) for row in table], threads)
        [optima] = run_jobs([lambda: _compute_subset_optima(table, get_stop_flag())], 1)
    if optima[-1] == -np.inf:  # Every allowed DAG scores -inf, so return any of them.
        return convert_matrix_to_dag(problem.constraints.required)
    name_order, tolerance = sort_columns_by_name(problem).tolist(), compute_tie_tolerance(problem)
    remaining = len(optima) - 1
    dag: list[Parents] = [()] * len(name_order)
    while remaining:
        sink = next(
            v
            for v in reversed(name_order)
            if remaining >> v & 1
            and optima[remaining ^ 1 << v] + table[v, get_row_index(remaining, v)]
            >= optima[remaining] - tolerance
        )
        parents = remaining = remaining ^ 1 << sink
        # Recover the best parent set by dropping each variable that the optimum does not need.
        min_score = table[sink, get_row_index(parents, sink)] - tolerance
        for v in reversed(name_order):
            if table[sink, get_row_index(parents & ~(1 << v), sink)] >= min_score:
                parents &= ~(1 << v)
        dag[sink] = tuple(v for v in range(len(name_order)) if parents >> v & 1)
    return tuple(dag)


def _maximize_over_subsets(rows: Floats) -> None:
    """Replace each subset's score by the maximum over its own subsets, along the last axis."""
    for bit in range(rows.shape[-1].bit_length() - 1):
        pairs = rows.reshape(-1, 2, 1 << bit, copy=False)
        # numpy is slow on a short last axis, so the first bits iterate over the other.
        order: Literal["F", "C"] = "F" if bit < 3 else "C"
        np.maximum(pairs[:, 0], pairs[:, 1], out=pairs[:, 1], order=order)


@compiled
def _compute_subset_optima(table: Floats, stop_flag: Ints) -> Floats:
    """Compute the best DAG score on each subset of the variables, maximizing over its sink."""
    optima = np.zeros(1 << len(table))
    for subset in range(1, len(optima)):
        if stop_flag[0]:
            break
        best = -np.inf
        for sink in range(len(table)):
            if subset >> sink & 1:
                best = max(
                    best, optima[subset ^ 1 << sink] + table[sink, get_row_index(subset, sink)]
                )
        optima[subset] = best
    return optima
