"""Tasks: batches of replicates, the unit of work that a worker receives."""

import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

from dagscore.errors import InputError
from dagscore.experiments.experiment import Experiment
from dagscore.experiments.journal import Journal, Record
from dagscore.experiments.kinds.cell import Cell
from dagscore.names import Ints
from dagscore.report.analysis import build_analysis
from dagscore.results.base import Result
from dagscore.simulation.model import Model

TASK_SECONDS = 0.3
"""Long enough to amortize dispatch, and short enough to lose little in a crash."""


class Task(NamedTuple):
    cell_index: int
    cell: Cell
    replicates: list[int]
    is_study: bool


class TaskResult(NamedTuple):
    cell_index: int
    records: list[tuple[int, Record]]
    seconds: float


def run_task(task: Task, threads: int | None = 1) -> TaskResult:
    """Run the task's replicates. An exception becomes the record of that replicate only."""
    start_time, records = time.perf_counter(), []
    # Multithreaded BLAS sums round differently, and results must not depend on the core count.
    with _get_threadpool_controller().limit(limits=1, user_api="blas"):
        for replicate in task.replicates:
            try:
                records.append((replicate, _run_replicate(task, replicate, threads)))
            except Exception as error:
                message = str(error) if isinstance(error, InputError) else repr(error)
                records.append((replicate, {"error": message}))
    return TaskResult(task.cell_index, records, time.perf_counter() - start_time)


def _run_replicate(task: Task, replicate: int, threads: int | None) -> Record:
    if task.is_study:
        return task.cell.run_replicate(replicate, threads)._asdict()
    data, model, seed = task.cell.generate_inputs(replicate)
    return build_full_record(task.cell, task.cell.run_method(data, seed, threads), model)


def build_full_record(cell: Cell, result: Result, model: Model | None) -> Record:
    analysis = build_analysis(result)
    return {**cell.measure_result(result, model)._asdict(), "analysis": analysis}


@cache
def _get_threadpool_controller() -> Any:
    return ThreadpoolController()


class TaskQueue:
    """The pending replicates, batched by each cell's measured time per replicate."""

    def __init__(self, experiment: Experiment, journal: Journal) -> None:
        self._experiment, self._journal = experiment, journal
        self._batch_sizes = [1] * len(experiment.cells)
        self.pending_count = sum(map(len, self._list_pending()))

    def generate_tasks(self) -> Iterator[Task]:
        # Query eagerly: joblib consumes the iterator in a thread that cannot use the journal.
        return self._split_into_tasks(self._list_pending())

    def save_result(self, result: TaskResult, advance: Callable[[float], None]) -> None:
        self._journal.save_records(result.cell_index, result.records)
        count = len(result.records)
        target_size = int(TASK_SECONDS * count / result.seconds)
        self._batch_sizes[result.cell_index] = max(1, min(8 * count, target_size))
        self.pending_count -= count
        advance(count)

    def _list_pending(self) -> list[Ints]:
        cells = enumerate(self._experiment.cells)
        return [self._journal.list_pending(index, cell.replicates) for index, cell in cells]

    def _split_into_tasks(self, pending: list[Ints]) -> Iterator[Task]:
        cells, is_study = self._experiment.cells, self._experiment.is_study
        for index, replicates in enumerate(pending):
            while len(replicates):
                size = self._batch_sizes[index]
                yield Task(index, cells[index], replicates[:size].tolist(), is_study)
                replicates = replicates[size:]
