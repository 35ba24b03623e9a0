"""Execution on a Dask cluster. Every cluster failure raises `InputError` with its cause.

joblib's Dask backend is not used: it never reports a failed future, and it bypasses a cluster
that has one thread.
"""

import pickle
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from dagscore.errors import InputError
from dagscore.experiments.tasks import Task, TaskResult, run_task

CONNECT_TIMEOUT = 10
SCHEDULER_TIMEOUT = 30
FIRST_WORKER_TIMEOUT = 60
WORKER_RESTART_TIMEOUT = 20
HEALTH_CHECK_INTERVAL = 0.5
TASKS_PER_THREAD = 2
_SCHEDULER_LOST = "the connection to the scheduler was lost"


def run_on_cluster(tasks: Iterator[Task], address: str) -> Generator[TaskResult]:
    """Run `tasks` on the workers of the scheduler at `address`, and yield results as they end."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("`scheduler` requires Dask: pip install 'dagscore[dask]'.") from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Could not reach a Dask scheduler at {address!r}: {error}") from None
    try:
        yield from _stream_results(client, tasks)
    except InputError as error:
        raise InputError(
            f"On the Dask cluster at {address!r}: {error} Finished work is kept; the same command "
            "resumes."
        ) from None
    finally:
        with suppress(OSError):  # An unresponsive scheduler cannot acknowledge the shutdown.
            client.close(timeout=2)


def _stream_results(client: Any, tasks: Iterator[Task]) -> Iterator[TaskResult]:
    import cloudpickle
    from distributed import as_completed

    completed = as_completed(loop=client.loop, with_results=True, raise_errors=False)
    running: dict[Any, Task] = {}
    monitor = ClusterMonitor(client)
    while True:
        while completed.has_ready():
            future, result = next(completed)
            task = running.pop(future)
            if not isinstance(result, TaskResult):
                raise _describe_failure(result[1] if isinstance(result, tuple) else result, task)
            yield result
        capacity = TASKS_PER_THREAD * max(1, monitor.count_threads())
        for task in islice(tasks, max(0, capacity - len(running))):
            # Unpickling inside the task makes a missing module an ordinary task error, and the
            # lambda is pickled by value, so the scheduler needs neither dagscore nor plugins.
            payload = cloudpickle.dumps(partial(run_task, task))
            try:
                future = client.submit(lambda data: pickle.loads(data)(), payload, pure=False)
            except Exception as error:
                if client.status == "running":
                    raise
                raise InputError(f"{_SCHEDULER_LOST} ({error!r}).") from None
            running[future] = task
            completed.add(future)
        if not running:
            return
        time.sleep(0.01)


class ClusterMonitor:
    """Detects a lost scheduler and a cluster without workers, on which futures never complete."""

    def __init__(self, client: Any) -> None:
        self._client, self._thread_count, self._has_had_workers = client, 0, False
        self._next_check_time = self._last_worker_time = time.monotonic()

    def count_threads(self) -> int:
        """Return the workers' total thread count, refreshed every `HEALTH_CHECK_INTERVAL`."""
        if self._client.status != "running":
            raise InputError(f"{_SCHEDULER_LOST}.")
        if (now := time.monotonic()) < self._next_check_time:
            return self._thread_count
        self._next_check_time = now + HEALTH_CHECK_INTERVAL
        try:
            threads_by_worker = self._client.nthreads(callback_timeout=SCHEDULER_TIMEOUT)
        except Exception as error:  # A closed client raises several unrelated types.
            raise InputError(f"{_SCHEDULER_LOST} ({error!r}).") from None
        self._thread_count = sum(threads_by_worker.values())
        if self._thread_count:
            self._has_had_workers, self._last_worker_time = True, now
        elif self._has_had_workers and now - self._last_worker_time > WORKER_RESTART_TIMEOUT:
            raise InputError(
                f"every worker died or left, and none returned in {WORKER_RESTART_TIMEOUT} s. A "
                "task may have crashed them or exhausted their memory; see the worker logs."
            )
        elif now - self._last_worker_time > FIRST_WORKER_TIMEOUT:
            raise InputError(f"no worker connected in {FIRST_WORKER_TIMEOUT} s.")
        return self._thread_count


def _describe_failure(error: BaseException, task: Task) -> InputError:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    match error:
        case KilledWorker():
            return InputError(
                f"workers repeatedly died on the task of cell {task.cell_index + 1} that starts at "
                f"replicate {task.replicates[0] + 1}. It may crash them or exhaust their memory; "
                "see the worker logs."
            )
        case ImportError() | AttributeError():
            return InputError(
                f"a worker could not load the task ({error}). Install the same dagscore and "
                "plugins on every worker."
            )
        case FutureCancelledError(reason="scheduler-connection-lost"):
            return InputError(f"{_SCHEDULER_LOST}.")
    return InputError(f"a task of cell {task.cell_index + 1} failed ({error!r}).")
