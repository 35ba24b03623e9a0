"""The restarts of order search: their perturbations, their stopping rule and their scheduling.

Restart i starts from the state after restart i − `RESTART_LAG`, and results are merged in index
order. That many restarts can run concurrently, and the result is independent of the thread count.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dagscore.names import Ints
from dagscore.runtime.threads import check_stop
from dagscore.search.local_search import OrderLocalSearch, Restart
from dagscore.search.recombination import OrderedDag, merge_graphs

RESTART_LAG = 4


@dataclass(frozen=True)
class RestartPolicy:
    """The restarts for `p` variables and `n` rows.

    `fixed_limit` is the user's limit on restarts: inf for a timeout alone, None for no budget.
    With no budget, the search stops `max_stagnant_restarts` restarts after its last gain.
    The fields with defaults are tuning values, measured by benchmarks/search.py.
    """

    p: int
    n: int
    is_known_order: bool
    fixed_limit: float | None
    max_stagnant_restarts: int | None = None
    # A large graph tolerates more swaps, because each component's gain is kept separately.
    variables_per_swap: int = 10
    swap_range: tuple[int, int] = (2, 20)
    min_perturbations: int = 10
    known_order_perturbations: int = 20
    # The default limit is `restart_scale` / p², because small problems restart cheaply.
    restart_scale: int = 250_000
    restart_range: tuple[int, int] = (100, 1000)
    known_order_divisor: int = 25
    # Confirmations grow with the density, and with fewer rows or variables than these.
    confirmation_range: tuple[int, int] = (10, 300)
    reference_density: float = 0.25
    reference_rows_per_variable: int = 25
    reference_variables: int = 20
    # After this many restarts without a gain, alternate rounds continue from their last result.
    stagnation_restarts: int = 8

    @property
    def limit(self) -> float:
        """The maximum number of restarts."""
        if self.fixed_limit is not None:
            return self.fixed_limit
        limit = _clip_value(self.restart_scale // self.p**2, *self.restart_range)
        return limit // self.known_order_divisor if self.is_known_order else limit

    def build_restart(self, index: int, seed: int) -> Restart:
        """Build the restart with this 1-based `index`. Odd ones swap twice as many pairs."""
        if self.is_known_order:
            return Restart(0, self.known_order_perturbations, reorders=False, seed=seed)
        swap_count = _clip_value(self.p // self.variables_per_swap, *self.swap_range)
        perturbation_count = max(self.min_perturbations, self.p // 2)
        return Restart(swap_count * (1 + index % 2), perturbation_count, reorders=True, seed=seed)

    def count_confirmations(self, edge_count: int) -> float:
        """Count the restarts that must reproduce the best score for the search to stop early.

        In dense graphs and with few rows, restarts often agree on a suboptimal graph.
        """
        if self.fixed_limit is not None or self.is_known_order:
            return math.inf
        density = edge_count / math.comb(self.p, 2)
        row_ratio = self.reference_rows_per_variable * self.p / self.n
        difficulty = max(1.0, density / self.reference_density, row_ratio)
        difficulty *= max(1.0, self.reference_variables / self.p)
        low, high = self.confirmation_range
        return min(low * difficulty**3, high)

    def should_stop(self, edge_count: int, confirmation_count: int, stagnant_count: int) -> bool:
        """Return whether to stop, `stagnant_count` restarts after the last gain."""
        required = self.count_confirmations(edge_count)
        is_exhausted = stagnant_count >= (self.max_stagnant_restarts or math.inf)
        return confirmation_count >= required or (is_exhausted and required < math.inf)


def _clip_value(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)


class RestartScheduler:
    """Distributes restarts among threads, and merges their results in index order."""

    def __init__(
        self, start: OrderedDag, policy: RestartPolicy, tolerance: float, seed: int, timeout: Ints
    ) -> None:
        self.best = start
        self.finished_count = self.last_gain = self._started_count = self._confirmations = 0
        self._policy, self._tolerance, self._timeout_flag = policy, tolerance, timeout
        self._limit, self._seeds = policy.limit, np.random.PCG64(seed)
        self._starts = dict.fromkeys(range(1, RESTART_LAG + 1), start)
        self._results: dict[int, OrderedDag] = {}
        self._condition = threading.Condition()

    def run_worker(self, search: OrderLocalSearch, advance: Callable[[float], None]) -> None:
        """Run restarts on this thread until none remains."""
        while task := self._wait_for_task():
            index, start, restart = task
            graph = search.run_restart(start, restart)
            with self._condition:
                self._results[index] = graph
                while (head := self.finished_count + 1) <= self._limit and head in self._results:
                    self._merge_result(self._results.pop(head))
                self._condition.notify_all()
            advance(1)

    def _wait_for_task(self) -> tuple[int, OrderedDag, Restart] | None:
        with self._condition:
            while self._started_count < self._limit and not self._timeout_flag[0]:
                if start := self._starts.pop(index := self._started_count + 1, None):
                    self._started_count, seed = index, self._seeds.random_raw() >> 1
                    return index, start, self._policy.build_restart(index, seed)
                self._condition.wait(0.1)
                check_stop()
        return None

    def _merge_result(self, graph: OrderedDag) -> None:
        self.finished_count = index = self.finished_count + 1
        self.best, gain_over_best, gain_over_graph = merge_graphs(self.best, graph, self._tolerance)
        if gain_over_best > self._tolerance:
            self.last_gain, self._confirmations = index, 0
        elif gain_over_graph <= self._tolerance:
            self._confirmations += 1
        edge_count, stagnant_count = int(self.best.starts[-1]), index - self.last_gain
        if self._policy.should_stop(edge_count, self._confirmations, stagnant_count):
            self._limit = index
        is_stagnant = stagnant_count > self._policy.stagnation_restarts
        should_explore = is_stagnant and index // RESTART_LAG % 2
        self._starts[index + RESTART_LAG] = graph if should_explore else self.best
