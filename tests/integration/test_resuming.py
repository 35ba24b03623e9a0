"""Results are independent of the worker count, and survive an interruption."""

import os
import signal
import subprocess
import sys
import time

import pytest
import yaml

import dagscore as ds
from dagscore.experiments import workers
from studies import SMALL_STUDY, FailingPrior, count_finished_runs, read_files

STUDY = {**SMALL_STUDY, "replicates": 600}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def start_run(directory, *arguments, **options):
    (directory / "study.yaml").write_text(yaml.safe_dump(STUDY, sort_keys=False))
    command = [sys.executable, "-m", "dagscore", "run", "study.yaml", "--out", "out", *arguments]
    return subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True, **options)


def wait_for_saved_runs(process, directory):
    journal = directory / "journal.sqlite"
    while not journal.exists() or journal.stat().st_size < 40_000:
        assert process.poll() is None
        time.sleep(0.01)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    directory = tmp_path_factory.mktemp("one-core")
    ds.run(STUDY, directory, workers=1)
    assert set(read_files(directory)) == {"summary.csv", "replicates.csv"}
    return read_files(directory)


def test_two_workers_give_the_same_bytes(tmp_path, expected, monkeypatch):
    monkeypatch.setattr(workers, "SERIAL_SECONDS", 0)
    ds.run(STUDY, tmp_path, workers=2)
    assert read_files(tmp_path) == expected


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_a_stopped_study_resumes_to_the_same_bytes(tmp_path, expected, signal_name):
    with start_run(tmp_path, "--workers", "1") as process:
        wait_for_saved_runs(process, tmp_path / "out")
        process.send_signal(getattr(signal, signal_name))
        assert "Traceback" not in process.communicate()[1]
    assert 0 < count_finished_runs(tmp_path / "out") < STUDY["replicates"]
    ds.run(tmp_path / "study.yaml", tmp_path / "out", workers=1)
    assert read_files(tmp_path / "out") == expected


@posix_only
def test_a_full_disk_loses_no_finished_work(tmp_path, expected):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (80_000, 80_000))

    with start_run(tmp_path, "--workers", "1", preexec_fn=limit_file_size) as process:
        assert "Finished work is kept" in process.communicate()[1]
    assert process.returncode == 2
    assert count_finished_runs(tmp_path / "out") > 0
    ds.run(tmp_path / "study.yaml", tmp_path / "out", workers=1)
    assert read_files(tmp_path / "out") == expected


def test_a_killed_worker_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "SERIAL_SECONDS", 0)
    marker = tmp_path / "marker"
    marker.touch()
    prior = FailingPrior(marker=str(marker), exits=True, exits_once=True, exempt_pid=os.getpid())
    settings = {**STUDY, "replicates": 40, "prior": prior}
    ds.run(settings, tmp_path / "killed", workers=2)
    assert not marker.exists()
    ds.run(settings, tmp_path / "reference", workers=1)
    assert read_files(tmp_path / "killed") == read_files(tmp_path / "reference")
