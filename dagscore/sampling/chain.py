"""One Markov chain: its moves, its random stream and its stored draws."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dagscore.graphs.dags import Dag
from dagscore.names import Floats, Ints, Parents
from dagscore.runtime.jit import compiled
from dagscore.runtime.threads import check_stop, get_stop_flag
from dagscore.sampling.block_move import BlockProposal, move_blocks
from dagscore.sampling.blocks import BlockWorkspace, create_workspace
from dagscore.sampling.edge_move import move_edges
from dagscore.sampling.state import ChainState, TargetDensity
from dagscore.sampling.tempering import Replicas, move_orders
from dagscore.scoring.evaluator import Evaluator
from dagscore.scoring.problem import Problem

BLOCK_SIZES = np.repeat([5, 6, 7, 8, 10], [25, 12, 8, 4, 1])
"""Block sizes are drawn uniformly from these. Each extra member about doubles the cost."""
EXCHANGES_PER_DRAW = 4
"""With tempered orders, a draw is this many exchanges, each followed by a block move."""


class MoveSchedule(NamedTuple):
    """The sampler's workload, measured by benchmarks/posterior.py.

    It depends only on the problem, so that results are reproducible.

    Attributes
    ----------
    candidate_count, tempered_candidate_count
        The candidate parents of each node, without and with tempered orders.
    block_moves, edge_moves
        The moves in one draw.
    draws
        The default budget of all chains together.
    """

    candidate_count: int
    tempered_candidate_count: int
    block_moves: int
    edge_moves: int
    draws: int

    @classmethod
    def from_problem(cls, problem: Problem) -> MoveSchedule:
        p, families = len(problem.names), problem.local_score
        block_count = math.ceil(p / 5)
        if families.is_compiled and not families.is_estimated:
            return cls(min(p - 1, 14), min(p - 1, 16), block_count, 3 * p, 5_000_000 // max(p, 20))
        return cls(
            min(p - 1, 10), min(p - 1, 10), block_count, block_count, 1_500_000 // max(p, 20)
        )


class MarkovChain:
    """A chain whose `batch_counts` holds the edge counts of each batch of draws."""

    def __init__(
        self, evaluator: Evaluator, problem: Problem, start: Dag, rng: np.random.Generator
    ) -> None:
        self.batch_counts: list[Floats] = []
        self._replicas: Replicas | None = None
        self._evaluator = evaluator
        self._schedule = MoveSchedule.from_problem(problem)
        self._rng = rng
        self._state, self._inverse_temperature = ChainState.from_dag(start, problem), 1.0
        self._saved: list[NDArray[np.int16]] = []

    def run_batch(
        self, target: TargetDensity, proposal: BlockProposal, saved_count: int, thinning: int
    ) -> None:
        """Add a batch that saves `saved_count` graphs, `thinning` draws apart."""
        state, schedule, p = self._state, self._schedule, len(self._state.counts)
        state.log_weights[:] *= target.inverse_temperature / self._inverse_temperature
        self._inverse_temperature = target.inverse_temperature
        sizes, edge_counts = np.minimum(BLOCK_SIZES, p), np.zeros((p, p))
        saved = np.empty((saved_count, p, p), np.int16)
        moves = (thinning, schedule.block_moves, schedule.edge_moves, self._replicas)
        shared = (self._evaluator, target, proposal, state, create_workspace(sizes.max()))
        width = _run_batch(*shared, sizes, *moves, self._rng, edge_counts, saved, get_stop_flag())
        check_stop()
        self.batch_counts.append(edge_counts)
        self._saved.extend(saved[:, :, :width].copy())

    def get_dag(self) -> Dag:
        families = zip(self._state.parents.tolist(), self._state.counts, strict=True)
        return tuple(tuple(sorted(parents[:count])) for parents, count in families)

    def update_replicas(self, log_sums: Floats) -> None:
        """Temper orders on `log_sums`. The first call starts them from the current graph."""
        if self._replicas is None:
            self._replicas = Replicas.from_dag(self.get_dag(), log_sums)
        self._replicas = self._replicas._replace(log_sums=log_sums)

    def merge_batches(self) -> None:
        counts = self.batch_counts
        self.batch_counts = list(map(np.add, counts[::2], counts[1::2], strict=False))
        self._saved = self._saved[1::2]

    def clear_batches(self) -> None:
        self.batch_counts, self._saved = [], []

    def list_dags(self) -> list[Dag]:
        @cache
        def strip_padding(*padded: int) -> Parents:
            return tuple(parent for parent in padded if parent >= 0)

        return [
            tuple(strip_padding(*row) for row in np.sort(graph).tolist()) for graph in self._saved
        ]


@compiled
def _run_batch(
    evaluator: Evaluator,
    target: TargetDensity,
    proposal: BlockProposal,
    state: ChainState,
    block: BlockWorkspace,
    sizes: Ints,
    thinning: int,
    block_moves: int,
    edge_moves: int,
    replicas: Replicas | None,
    rng: np.random.Generator,
    edge_counts: Floats,
    saved: NDArray[np.int16],
    stop_flag: Ints,
) -> int:
    """Return the largest parent count in `saved`, whose rows are padded with -1."""
    p, width = len(edge_counts), 0
    for draw in range(len(saved) * thinning):
        if stop_flag[0]:
            break
        if replicas is None:  # numba compiles only the branch that the argument's type selects.
            move_blocks(evaluator, target, proposal, state, block, sizes, block_moves, rng)
        else:
            for _ in range(EXCHANGES_PER_DRAW):
                move_orders(target, proposal, state, replicas, rng)
                move_blocks(
                    evaluator, target, proposal, state, block, sizes, min(block_moves, 1), rng
                )
        move_edges(evaluator, target, state, edge_moves, rng)
        for node in range(p):
            count = state.counts[node]
            for i in range(count):
                edge_counts[state.parents[node, i], node] += 1
            if (draw + 1) % thinning == 0:
                width = max(width, count)
                for i in range(p):
                    saved[draw // thinning, node, i] = state.parents[node, i] if i < count else -1
    return width
