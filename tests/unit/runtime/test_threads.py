"""Thread pools and their stop flag."""

import threading

import pytest

from dagscore.errors import InputError
from dagscore.runtime.threads import check_stop, resolve_thread_count, run_jobs


def test_values_are_in_job_order():
    assert run_jobs([lambda i=i: i for i in range(20)], 3) == list(range(20))


def test_nested_jobs_run_in_the_calling_thread():
    def collect_thread_ids():
        return {threading.get_ident(), *run_jobs([threading.get_ident] * 4, 4)}

    [thread_ids] = run_jobs([collect_thread_ids], 1)
    assert len(thread_ids) == 1 and threading.get_ident() not in thread_ids


def test_a_failure_stops_the_other_jobs():
    def poll_forever():
        while True:
            check_stop()

    with pytest.raises(ZeroDivisionError):
        run_jobs([poll_forever, lambda: 1 / 0], 2)


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_an_invalid_thread_count_is_refused(threads):
    with pytest.raises(InputError, match=f"workers must .* got {threads!r}"):
        resolve_thread_count(threads, "workers")
