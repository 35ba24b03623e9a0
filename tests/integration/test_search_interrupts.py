"""SIGINT stops a running search and its threads."""

import os
import signal
import threading

import pytest

import dagscore as ds
from common import generate_correlated_frame
from dagscore.search.restarts import RestartScheduler
from searching import PlainAic


@pytest.mark.parametrize("prior", ["bge", PlainAic()], ids=["compiled", "python"])
def test_sigint_stops_order_search(prior, monkeypatch):
    merge_result, threads = RestartScheduler._merge_result, set(threading.enumerate())

    def merge_and_interrupt(self, graph):
        merge_result(self, graph)
        if self.finished_count == 1:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(RestartScheduler, "_merge_result", merge_and_interrupt)
    data = ds.simulate(variables=50 if prior == "bge" else 8, degree=2, n=100)
    with pytest.raises(KeyboardInterrupt):
        ds.learn(data, prior, restarts=10**12, threads=2)
    for thread in set(threading.enumerate()) - threads:
        thread.join(60)
        assert not thread.is_alive()


def test_sigint_stops_exact_search_between_families():
    calls = []

    class Interrupting(PlainAic):
        def log_evidence(self, sample, node, parents):
            calls.append(node)
            if len(calls) == 10:
                os.kill(os.getpid(), signal.SIGINT)
            return super().log_evidence(sample, node, parents)

    with pytest.raises(KeyboardInterrupt):
        ds.learn(generate_correlated_frame(p=17), Interrupting(), method="exact", threads=1)
    assert len(calls) < 2**16  # Not even one variable's families were finished.
