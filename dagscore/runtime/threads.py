"""Thread pools that Ctrl-C can interrupt.

Python delivers Ctrl-C only to the main thread, and not inside compiled code. Jobs therefore run in
worker threads and poll a stop flag, while the main thread waits.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np

from dagscore.errors import InputError
from dagscore.names import Ints

Value = TypeVar("Value")

_worker = threading.local()


class Stopped(BaseException):
    """Unwinds a job after Ctrl-C or another job's failure; never reported as a plugin error."""


def resolve_thread_count(threads: int | None, option: str = "threads") -> int:
    """Validate `threads`, which errors call `option`. None means every available core."""
    if threads is None:
        return os.process_cpu_count() or 1
    if not isinstance(threads, int | np.integer) or threads < 1:
        raise InputError(f"{option} must be an integer of at least 1; got {threads!r}.")
    return int(threads)


def get_stop_flag() -> Ints:
    """Return the running job's stop flag. Compiled code should return once `flag[0]` is set."""
    flag: Ints | None = getattr(_worker, "flag", None)
    return np.zeros(1, np.int64) if flag is None else flag


def check_stop() -> None:
    """Raise `Stopped` if the running job's stop flag is set."""
    if get_stop_flag()[0]:
        raise Stopped


def run_jobs[Value](jobs: Sequence[Callable[[], Value]], threads: int | None = None) -> list[Value]:
    """Run `jobs` on up to `threads` threads and return their values in order.

    Nested calls run in the calling thread, so they add no threads.
    """
    if getattr(_worker, "flag", None) is not None:
        return [_run_unless_stopped(job) for job in jobs]
    flag = np.zeros(1, np.int64)
    with ThreadPoolExecutor(
        resolve_thread_count(threads), initializer=setattr, initargs=(_worker, "flag", flag)
    ) as pool:
        try:
            futures = [pool.submit(_run_unless_stopped, job) for job in jobs]
            pending = set(futures)
            while pending:  # The timeout lets Ctrl-C through where a lock wait would block it.
                finished, pending = wait(pending, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
        finally:
            flag[0] = 1
    return [future.result() for future in futures]


def _run_unless_stopped[Value](job: Callable[[], Value]) -> Value:
    check_stop()
    return job()
