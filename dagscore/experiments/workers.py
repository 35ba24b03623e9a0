"""Execution of the pending replicates: in this process, in a process pool, or on Dask."""

import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import closing

from dagscore.errors import InputError
from dagscore.experiments.cluster import run_on_cluster
from dagscore.experiments.experiment import Experiment
from dagscore.experiments.journal import Journal
from dagscore.experiments.tasks import TaskQueue, run_task
from dagscore.runtime.progress import track_progress
from dagscore.runtime.threads import resolve_thread_count

SERIAL_SECONDS = 0.5
"""A short study ends before a pool could start, and a long one fills the compilation cache."""
MAX_RESTARTS_WITHOUT_PROGRESS = 3


def run_pending(
    experiment: Experiment, journal: Journal, workers: int | None, scheduler: str | None
) -> None:
    """Run every replicate that `journal` lacks, and save each result as it arrives."""
    worker_count, queue = resolve_thread_count(workers, "workers"), TaskQueue(experiment, journal)
    with track_progress("Running", queue.pending_count) as advance:
        if scheduler is None:
            is_serial = worker_count == 1 or not experiment.is_study
            deadline = time.monotonic() + SERIAL_SECONDS
            for task in queue.generate_tasks():
                queue.save_result(run_task(task, 1 if task.is_study else worker_count), advance)
                if not is_serial and time.monotonic() > deadline:
                    break
            _run_in_pool(queue, worker_count, advance)
        elif queue.pending_count:
            with closing(run_on_cluster(queue.generate_tasks(), scheduler)) as results:
                for result in results:
                    queue.save_result(result, advance)


def _run_in_pool(queue: TaskQueue, worker_count: int, advance: Callable[[float], None]) -> None:
    import joblib

    restart_count = 0
    while pending_count := queue.pending_count:
        parallel = joblib.Parallel(worker_count, return_as="generator_unordered", batch_size=1)
        try:
            for result in parallel(map(joblib.delayed(run_task), queue.generate_tasks())):
                queue.save_result(result, advance)
        except BrokenExecutor:
            restart_count = restart_count + 1 if queue.pending_count == pending_count else 0
            if restart_count == MAX_RESTARTS_WITHOUT_PROGRESS:
                raise InputError(
                    "Worker processes keep terminating, possibly out of memory. Finished work is "
                    "kept; run the same command with fewer --workers."
                ) from None
