"""Progress bars on standard error, shown only on a terminal and after a delay."""

import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dagscore.runtime.threads import check_stop

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

DISPLAY_DELAY_SECONDS = 1.0

_lock = threading.Lock()
_displays: list[Progress] = []  # At most one: a terminal holds one live display.


@contextmanager
def track_progress(
    description: str, total: float | None = None
) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. Call it often, because it also checks the stop flag."""
    start_time = time.monotonic()
    completed = 0.0
    task: TaskID | None = None

    def advance_progress(amount: float) -> None:
        nonlocal completed, task
        check_stop()
        with _lock:
            completed += amount
            if (
                task is None
                and time.monotonic() - start_time > DISPLAY_DELAY_SECONDS
                and _is_interactive()
            ):
                task = _get_display().add_task(description, total=total)
            if task is not None:
                _get_display().update(task, completed=completed)

    try:
        yield advance_progress
    finally:
        _remove_task(task)


@contextmanager
def show_activity(description: str) -> Iterator[None]:
    """Show a bar without a total or a delay, for work that cannot report its progress."""
    with _lock:
        task = _get_display().add_task(description, total=None) if _is_interactive() else None
    try:
        yield
    finally:
        _remove_task(task)


def _remove_task(task: TaskID | None) -> None:
    with _lock:
        if task is not None:
            _get_display().remove_task(task)
            if not _get_display().tasks:
                _displays.pop().stop()


def _is_interactive() -> bool:
    """Return whether to show a bar. A worker process leaves the terminal to its parent."""
    return sys.stderr.isatty() and multiprocessing.current_process().name == "MainProcess"


def _get_display() -> Progress:
    if not _displays:
        from rich import progress as bars
        from rich.console import Console

        display = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        display.start()
        _displays.append(display)
    return _displays[0]
