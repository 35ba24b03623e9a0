"""Order search: iterated local search over topological orders."""

import math
import threading
from functools import partial
from itertools import pairwise

import numpy as np

from dagscore.graphs.dags import Dag
from dagscore.names import Bools, Floats, Ints
from dagscore.priors.interface import IntegerKernel
from dagscore.runtime.progress import track_progress
from dagscore.runtime.threads import resolve_thread_count, run_jobs
from dagscore.scoring.evaluator import open_evaluator
from dagscore.scoring.problem import Problem
from dagscore.search.family_cache import MIN_SCORE, SearchConstraints
from dagscore.search.local_search import OrderLocalSearch, Restart
from dagscore.search.outcome import SearchResult
from dagscore.search.recombination import OrderedDag, merge_graphs
from dagscore.search.restarts import RESTART_LAG, RestartPolicy, RestartScheduler
from dagscore.search.ties import compute_tie_tolerance, sort_columns_by_name

MIN_PARALLEL_VARIABLES = 40
MAX_STAGNANT_SCAN_RESTARTS = 40
"""Restarts are slow if each score is a pass over the rows: see benchmarks/discrete.py."""
SHORT_SEARCH_PASSES = 3
"""Each pass reinserts every variable. Score-neutral moves let a later one improve further."""
SHORT_SEARCH_SLOTS = 256
"""The cache slots for each variable. A short search is faster with a cache that fits the CPU's."""


def search_orders(
    problem: Problem,
    restarts: int | None = None,
    seconds: float | None = None,
    threads: int | None = None,
    seed: int = 0,
    max_stagnant_restarts: int | None = None,
) -> SearchResult:
    """Search until `restarts` or `seconds` is reached; with neither, until restarts agree."""
    families, p = problem.local_score, len(problem.names)
    constraints, is_known_order = _prepare_search(problem)
    limit = math.inf if restarts is None and seconds is not None else restarts
    if any(isinstance(scorer, IntegerKernel) for scorer in families.scorers):
        max_stagnant_restarts = max_stagnant_restarts or MAX_STAGNANT_SCAN_RESTARTS
    policy = RestartPolicy(p, problem.dataset.n, is_known_order, limit, max_stagnant_restarts)
    timeout_flag = np.zeros(1, np.int64)
    timer = threading.Timer(min(seconds or 0, threading.TIMEOUT_MAX), timeout_flag.fill, [1])
    # Python priors and very short restarts would only contend for the GIL.
    is_large = families.is_compiled and p >= MIN_PARALLEL_VARIABLES
    is_parallel = is_large or families.is_estimated
    thread_count = min(resolve_thread_count(threads), RESTART_LAG) if is_parallel else 1
    with (
        open_evaluator(families) as evaluator,
        track_progress("Searching", None if limit == math.inf else policy.limit) as advance,
    ):
        search = OrderLocalSearch(evaluator, constraints, timeout_flag)

        def optimize_graph(graph: OrderedDag, reorders: bool = not is_known_order) -> OrderedDag:
            optimum = search.run_restart(graph, Restart(reorders=reorders))
            return merge_graphs(graph, optimum, constraints.tolerance)[0]

        def find_first_optimum() -> OrderedDag:
            # The first fit compiles the search, which must not count toward the timeout.
            fitted = optimize_graph(_build_initial_graph(problem, constraints), reorders=False)
            if seconds is not None:
                timer.start()
            return optimize_graph(fitted)

        def run_stages() -> SearchResult:
            [start] = run_jobs([find_first_optimum], 1)
            scheduler = RestartScheduler(start, policy, constraints.tolerance, seed, timeout_flag)
            was_cut_short = bool(timeout_flag[0]) and not is_known_order
            workers = [search, *(search.clone() for _ in range(thread_count - 1))]
            run_jobs([partial(scheduler.run_worker, w, advance) for w in workers], thread_count)
            [best] = run_jobs([partial(optimize_graph, scheduler.best)], 1)
            return SearchResult(
                _convert_to_dag(best, constraints.columns),
                "order",
                restarts=scheduler.finished_count,
                last_gain=scheduler.last_gain,
                is_known_order=is_known_order,
                was_cut_short=was_cut_short,
            )

        try:
            # Nested jobs run in the calling thread, which saves a small search two thread starts.
            return run_jobs([run_stages], 1)[0] if thread_count == 1 else run_stages()
        finally:
            timer.cancel()


def run_short_search(problem: Problem, restarts: int, seed: int) -> Dag:
    """Find a local optimum and try a few `restarts`, in the calling thread."""
    constraints, is_known_order = _prepare_search(problem)
    policy = RestartPolicy(len(problem.names), problem.dataset.n, is_known_order, restarts)
    steps = [
        Restart(reorders=not is_known_order, seed=seed + i) for i in range(SHORT_SEARCH_PASSES)
    ]
    steps += [policy.build_restart(i, seed + len(steps) + i) for i in range(restarts)]
    graph = _build_initial_graph(problem, constraints)
    with open_evaluator(problem.local_score) as evaluator:
        search = OrderLocalSearch(evaluator, constraints, np.zeros(1, np.int64), SHORT_SEARCH_SLOTS)
        for step in steps:
            graph = merge_graphs(graph, search.run_restart(graph, step), constraints.tolerance)[0]
    return _convert_to_dag(graph, constraints.columns)


def find_known_order(problem: Problem) -> Ints | None:
    """Find an order that every allowed edge follows; None if the allowed edges form a cycle."""
    allowed = problem.constraints.allowed
    if (allowed & allowed.T).any():
        return None
    return _sort_parents_first(sort_columns_by_name(problem), allowed)


def compute_initial_order(problem: Problem, association: Floats) -> Ints:
    """Sort the variables by their number of allowed parents, then by total squared `association`.

    Effects inherit the associations of their causes, so they tend to come later.
    """
    constraints, name_order = problem.constraints, sort_columns_by_name(problem)
    # Rounded, so that the order of summation breaks no tie.
    totals = np.einsum("ij,ij->i", association, association).round(8)
    keys = (totals[name_order], constraints.allowed.sum(axis=0)[name_order])
    order = _sort_parents_first(name_order[np.lexsort(keys)], constraints.required)
    assert order is not None  # Required edges have been checked for cycles.
    return order


def _prepare_search(problem: Problem) -> tuple[SearchConstraints, bool]:
    """Return the constraints in the initial order, and whether the knowledge fixes that order."""
    if (order := find_known_order(problem)) is not None:
        return _build_search_constraints(problem, order), True
    order = compute_initial_order(problem, problem.dataset.association)
    if problem.initial_edges is not None:
        sorted_order = _sort_parents_first(
            order, problem.initial_edges | problem.constraints.required
        )
        order = order if sorted_order is None else sorted_order
    return _build_search_constraints(problem, order), False


def _sort_parents_first(order: Ints, edges: Bools) -> Ints | None:
    """Sort topologically, breaking ties by `order`. Return None if `edges` has a cycle."""
    if not edges.any():
        return order
    in_degrees, result = edges.sum(axis=0), np.empty_like(order)
    for i in range(len(order)):
        result[i] = node = order[(in_degrees[order] == 0).argmax()]
        if in_degrees[node]:
            return None
        in_degrees -= edges[node]
        in_degrees[node] = -1
    return result


def _build_search_constraints(problem: Problem, columns: Ints) -> SearchConstraints:
    """Build the constraints for a search whose initial order is `columns`."""
    p, ranks = len(columns), np.argsort(columns)
    parents, children = np.divmod(np.flatnonzero(problem.constraints.required), p)
    edge_weights = problem.edge_log_weights.T.copy()
    edge_weights[children, parents] = -np.inf
    required = np.zeros((p, p), np.bool_)
    required[ranks[parents], ranks[children]] = True
    return SearchConstraints(
        columns,
        ranks,
        np.append(problem.count_log_weights, -np.inf),
        edge_weights,
        edge_weights.max(axis=1),
        required,
        np.random.PCG64(0).random_raw(2 * p).view(np.int64),
        compute_tie_tolerance(problem),
    )


def _build_initial_graph(problem: Problem, constraints: SearchConstraints) -> OrderedDag:
    """Build the unscored graph of the required and initial edges that follow the initial order."""
    p, edges = len(constraints.columns), constraints.required
    if problem.initial_edges is not None:
        edges = edges | np.triu(problem.initial_edges[constraints.columns][:, constraints.columns])
    children, parents = np.divmod(np.flatnonzero(edges.T), p)
    starts = np.searchsorted(children, np.arange(p + 1))
    return OrderedDag(np.arange(p), starts, parents, np.full(p, MIN_SCORE))


def _convert_to_dag(graph: OrderedDag, columns: Ints) -> Dag:
    parents = columns[graph.parents[: graph.starts[-1]]].tolist()
    by_rank = [tuple(sorted(parents[a:b])) for a, b in pairwise(graph.starts.tolist())]
    return tuple(by_rank[rank] for rank in np.argsort(columns).tolist())
