"""A Markov chain's target density and state, and the operations that all moves share."""

from typing import NamedTuple

import numpy as np

from dagscore.errors import InputError
from dagscore.graphs.dags import Dag
from dagscore.names import Bools, Floats, Ints
from dagscore.runtime.jit import compile_inner_loop
from dagscore.sampling.estimate import NO_DAG_MESSAGE
from dagscore.scoring.evaluator import Evaluator, compute_family_score
from dagscore.scoring.problem import Problem

UNVISITED = -1


class TargetDensity(NamedTuple):
    """The graph prior and the constraints, as log weights that are -inf where forbidden.

    Chains sample the posterior to the power `inverse_temperature`, which is 1 after the warm-up.
    """

    count_weights: Floats
    edge_weights: Floats
    required: Bools
    inverse_temperature: float = 1.0

    @classmethod
    def from_problem(cls, problem: Problem) -> TargetDensity:
        required = np.array(problem.constraints.required, order="C")
        return cls(problem.count_log_weights.copy(), problem.edge_log_weights.copy(), required)


class ChainState(NamedTuple):
    """A DAG in which a node's parents are `parents[node, :counts[node]]`, in any order.

    `log_weights` holds each family's log weight. The other arrays are scratch space.
    """

    parents: Ints
    counts: Ints
    log_weights: Floats
    marks: Ints
    path: Ints
    cursors: Ints

    @classmethod
    def from_dag(cls, dag: Dag, problem: Problem) -> ChainState:
        p = len(dag)
        parents, log_weights = np.zeros((p, p), np.int64), np.empty(p)
        for node, own_parents in enumerate(dag):
            parents[node, : len(own_parents)] = own_parents
            log_weights[node] = problem.local_score.evidence(node, own_parents).log
            log_weights[node] += problem.weights.compute_log_weight(node, own_parents)
        if log_weights.min() == -np.inf:
            raise InputError(NO_DAG_MESSAGE)
        counts = np.array(list(map(len, dag)))
        return cls(parents, counts, log_weights, *np.zeros((3, p), np.int64))


@compile_inner_loop()
def compute_log_weight(
    evaluator: Evaluator, target: TargetDensity, node: int, parents: Ints
) -> float:
    """Compute a family's tempered log evidence plus log graph prior."""
    log_weight: float = target.count_weights[len(parents)]
    for parent in parents:
        log_weight += target.edge_weights[parent, node]
    if log_weight == -np.inf:
        return log_weight
    log_weight += compute_family_score(evaluator, node, parents)
    return target.inverse_temperature * log_weight


@compile_inner_loop()
def set_family(state: ChainState, node: int, parents: Ints, log_weight: float) -> None:
    for i in range(len(parents)):
        state.parents[node, i] = parents[i]
    state.counts[node], state.log_weights[node] = len(parents), log_weight


@compile_inner_loop()
def clear_marks(state: ChainState) -> None:
    for node in range(len(state.marks)):
        state.marks[node] = UNVISITED


@compile_inner_loop()
def collect_marks(state: ChainState, start: int) -> int:
    """Return the union of the marks of `start`'s nearest marked ancestors, or its own mark.

    Each visited node memoizes its result as its mark, so repeated calls cost one traversal.
    """
    parents, counts, _, marks, path, cursors = state
    if marks[start] == UNVISITED:
        depth = 0
        path[0], cursors[0], marks[start] = start, 0, 0
        while depth >= 0:
            node = path[depth]
            if cursors[depth] == counts[node]:
                depth -= 1
                continue
            parent = parents[node, cursors[depth]]
            if marks[parent] == UNVISITED:
                depth += 1
                path[depth], cursors[depth], marks[parent] = parent, 0, 0
            else:
                marks[node] |= marks[parent]
                cursors[depth] += 1
    mark: int = marks[start]
    return mark
