"""The table of every family's score by parent subset, for the exact methods.

Row `node` has one entry for each subset of the other p − 1 variables. Variable v is bit v of the
index if v < node, and bit v − 1 otherwise.
"""

from functools import partial
from itertools import combinations
from math import comb

import numpy as np

from dagscore.errors import InputError
from dagscore.names import Bools, Floats, Ints
from dagscore.runtime.jit import compiled, get_python_function
from dagscore.runtime.progress import track_progress
from dagscore.runtime.threads import check_stop, get_stop_flag, run_jobs
from dagscore.scoring.evaluator import (
    Evaluator,
    compute_family_score,
    compute_parent_changes,
    open_evaluator,
)
from dagscore.scoring.problem import Problem

MAX_BYTES = 6e9
CACHED_FAMILY_BYTES = 400
"""Memory that `LocalScore` uses for each cached score of a Python prior."""
JOB_BITS = 16
MAX_INTERPRETED_VARIABLES = 5
"""Up to this size Python loops are as fast as compiled ones with their setup, which take seconds to
compile."""


def count_families(problem: Problem) -> int:
    """Count the families that the constraints allow."""
    constraints = problem.constraints
    required = constraints.required.sum(axis=0).tolist()
    return sum(
        comb(allowed - fixed, extra)
        for allowed, fixed in zip(constraints.allowed.sum(axis=0).tolist(), required, strict=True)
        for extra in range(min(allowed, constraints.max_parents) - fixed + 1)
    )


def check_memory(problem: Problem, hint: str, arrays: float = 0.0) -> None:
    """Raise `InputError` if the table and `arrays` arrays of 2^p floats exceed `MAX_BYTES`.

    `hint` ends the message, and names an alternative method.
    """
    p = len(problem.names)
    if p > 60:
        raise InputError(f"An exact method on {p} variables needs over 10¹² GB. {hint}")
    byte_count = 8.0 * (p / 2 + arrays) * 2**p
    if not problem.local_score.is_compiled:
        byte_count += CACHED_FAMILY_BYTES * count_families(problem)
    if byte_count > MAX_BYTES:
        raise InputError(
            f"An exact method on {p} variables needs about {byte_count / 1e9:,.0f} GB of memory "
            f"with this prior, and the limit is {MAX_BYTES / 1e9:.0f} GB. {hint}"
        )


def tabulate_subset_scores(problem: Problem, threads: int | None = None) -> Floats:
    """Tabulate log evidence plus log graph prior, in shape (p, 2^(p − 1)); -inf if forbidden.

    Call `check_memory` first.
    """
    p, constraints = len(problem.names), problem.constraints
    table = np.full((p, 1 << (p - 1)), -np.inf)
    count_weights, edge_weights = problem.count_log_weights, problem.edge_log_weights
    optional = constraints.allowed & ~constraints.required
    traits = problem.local_score.traits
    if p <= MAX_INTERPRETED_VARIABLES and not (traits.needs_rows or traits.monte_carlo):
        for node in range(p):
            _score_subsets_in_python(problem, node, optional[:, node], table[node])
        return table
    # A job scores every subset of a node's first optional parents, for one subset of the rest.
    bits = 2 if problem.local_score.is_estimated else JOB_BITS
    total = sum(1 << count for count in optional.sum(axis=0).tolist())
    with (
        open_evaluator(problem.local_score) as evaluator,
        track_progress("Scoring families", total) as advance,
    ):

        def run_job(node: int, fixed: Ints, free: Ints) -> None:
            edges = edge_weights[:, node].copy()
            _score_subsets(
                evaluator, node, fixed, free, count_weights, edges, table[node], get_stop_flag()
            )
            advance(1 << len(free))

        jobs = []
        for node in range(p):
            free, rest = np.split(np.flatnonzero(optional[:, node]), [bits])
            choices = [np.flatnonzero(constraints.required[:, node])]
            for parent in rest:
                choices += [
                    np.append(c, parent) for c in choices if len(c) < constraints.max_parents
                ]
            jobs += [partial(run_job, node, fixed, free) for fixed in choices]
        run_jobs(jobs, threads)
    return table


def _score_subsets_in_python(problem: Problem, node: int, optional: Bools, row: Floats) -> None:
    """Fill `row` with one call of `LocalScore.evidence` for each allowed family."""
    fixed = np.flatnonzero(problem.constraints.required[:, node]).tolist()
    free, edge_weights = (
        np.flatnonzero(optional).tolist(),
        problem.edge_log_weights[:, node].tolist(),
    )
    count_weights, get_index = (
        problem.count_log_weights.tolist(),
        get_python_function(get_row_index),
    )
    for count in range(len(free) + 1):
        if (count_weight := count_weights[len(fixed) + count]) == -np.inf:
            continue
        check_stop()
        for choice in combinations(free, count):
            parents, subset, weight = tuple(sorted((*fixed, *choice))), 0, count_weight
            for parent in parents:
                subset |= 1 << parent
                weight += edge_weights[parent]
            row[get_index(subset, node)] = problem.local_score.evidence(node, parents).log + weight


@compiled
def get_row_index(subset: int, node: int) -> int:
    """Convert a bitmask of all p variables to an index in `node`'s row, dropping its own bit."""
    return subset & ((1 << node) - 1) | subset >> (node + 1) << node


@compiled
def _score_subsets(
    evaluator: Evaluator,
    node: int,
    fixed: Ints,
    free: Ints,
    count_weights: Floats,
    edge_weights: Floats,
    row: Floats,
    stop: Ints,
) -> None:
    """Score the families that have all `fixed` parents and any subset of the `free` ones.

    Every subset is a Hamming codeword or one bit away from exactly one. A kernel that computes all
    changes at once is therefore called only on the codewords: one subset in 8 or 16.
    """
    code_length = 0
    while evaluator.changes and 2 * code_length + 1 <= len(free):
        code_length = 2 * code_length + 1
    parents, gains = np.empty(len(edge_weights), np.int64), np.empty(len(edge_weights))
    scores = np.full(1 << len(free), np.nan)
    for is_codeword_pass in (True, False):
        for choice in range(len(scores)):
            if stop[0]:
                return
            k, subset, syndrome, weight = len(fixed), 0, 0, 0.0
            for i in range(k):
                parents[i] = fixed[i]
            for i in range(len(free)):
                is_selected = choice >> i & 1
                parents[k] = free[i]
                k += is_selected
                syndrome ^= (i + 1) * is_selected * (i < code_length)
            if count_weights[k] == -np.inf or (is_codeword_pass and (syndrome or not code_length)):
                continue
            if is_codeword_pass:
                gains[:] = -np.inf
                for i in range(code_length):
                    if choice >> i & 1 or count_weights[k + 1] > -np.inf:
                        gains[free[i]] = 0.0
                scores[choice] = compute_parent_changes(
                    evaluator, node, parents[:k], -np.inf, gains
                )
                for i in range(code_length if scores[choice] > -np.inf else 0):
                    scores[choice ^ 1 << i] = scores[choice] + gains[free[i]]
                continue
            if np.isnan(scores[choice]):
                scores[choice] = compute_family_score(evaluator, node, parents[:k])
            for i in range(k):
                subset |= 1 << parents[i]
                weight += edge_weights[parents[i]]
            row[get_row_index(subset, node)] = scores[choice] + count_weights[k] + weight
