"""Runs on a real Dask scheduler and workers, in subprocesses on the loopback interface."""

import importlib
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import dagscore as ds
import studies
from dagscore.experiments import cluster as cluster_module
from dagscore.experiments.journal import Journal
from studies import SMALL_STUDY, FailingPrior, count_finished_runs, read_files

STUDY = {**SMALL_STUDY, "replicates": 40}


class Cluster:
    def __init__(self, directory, stack, allowed_failures):
        self._allowed_failures = allowed_failures
        self._stack, file = stack, directory / "scheduler.json"
        options = ["--port", "0", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
        self.scheduler = self._start_process("scheduler", *options)
        while not (file.exists() and file.read_text().rstrip().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]

    def start_worker(self):
        options = ["--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0"]
        self._start_process("worker", self.address, *options)

    def _start_process(self, role, *options):
        paths = [str(Path(studies.__file__).parent), os.environ.get("PYTHONPATH", "")]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": str(self._allowed_failures),
        }
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1"]
        process = subprocess.Popen([*command, "--no-dashboard", *options], env=environment)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def cluster(tmp_path, request):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack, allowed_failures=getattr(request, "param", 3))


def assert_resumes(settings, directory):
    assert 0 < count_finished_runs(directory / "out") < settings["replicates"]
    ds.run(settings, directory / "out", workers=1)
    ds.run(settings, directory / "expected", workers=1)
    assert read_files(directory / "out") == read_files(directory / "expected")


def test_missing_plugin_is_named_and_the_one_thread_cluster_stays_usable(
    cluster, tmp_path, monkeypatch
):
    cluster.start_worker()
    (tmp_path / "client_only.py").write_text(
        "from studies import FailingPrior\n\nclass Local(FailingPrior):\n    name = 'local'\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    prior = importlib.import_module("client_only").Local(marker=str(tmp_path / "absent"))
    with pytest.raises(ds.InputError, match="No module named 'client_only'"):
        ds.run({**STUDY, "prior": prior}, tmp_path / "missing", scheduler=cluster.address)

    ds.run(STUDY, tmp_path / "expected", workers=1)
    # Any replicate that ran in this process instead of the worker would fail.
    monkeypatch.setattr("dagscore.experiments.tasks._run_replicate", None)
    ds.run(STUDY, tmp_path / "out", scheduler=cluster.address)
    assert read_files(tmp_path / "out") == read_files(tmp_path / "expected")


@pytest.mark.parametrize(
    ("cluster", "timeout", "message"),
    [(3, 1, "every worker died"), (0, 20, "workers repeatedly died")],
    indirect=["cluster"],
)
def test_task_that_kills_workers_ends_the_run(cluster, tmp_path, monkeypatch, timeout, message):
    monkeypatch.setattr(cluster_module, "WORKER_RESTART_TIMEOUT", timeout)
    marker, save_records = tmp_path / "marker", Journal.save_records

    def save_and_enable_failure(*arguments):
        save_records(*arguments)
        marker.touch()

    cluster.start_worker()
    prior = FailingPrior(marker=str(marker), exits=True, exempt_pid=os.getpid())
    settings = {**STUDY, "replicates": 100, "prior": prior}
    monkeypatch.setattr(Journal, "save_records", save_and_enable_failure)
    with pytest.raises(ds.InputError, match=message):
        ds.run(settings, tmp_path / "out", scheduler=cluster.address)
    assert_resumes(settings, tmp_path)


def test_lost_scheduler_ends_the_run(cluster, tmp_path, monkeypatch):
    save_records = Journal.save_records

    def save_and_kill_scheduler(*arguments):
        save_records(*arguments)
        cluster.scheduler.kill()

    cluster.start_worker()
    monkeypatch.setattr(Journal, "save_records", save_and_kill_scheduler)
    with pytest.raises(ds.InputError, match="connection to the scheduler was lost"):
        ds.run(STUDY, tmp_path / "out", scheduler=cluster.address)
    assert_resumes(STUDY, tmp_path)


def test_cluster_without_workers_times_out(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "FIRST_WORKER_TIMEOUT", 0.5)
    with pytest.raises(ds.InputError, match="no worker connected"):
        ds.run(STUDY, tmp_path / "out", scheduler=cluster.address)
