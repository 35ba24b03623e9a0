import sqlite3
from contextlib import closing

import pytest

import dagscore as ds
from common import generate_correlated_frame
from dagscore.experiments.journal import open_journal
from studies import NESTED_GRAPHS, SMALL_STUDY, read_files


def test_changed_settings_or_data_never_touch_old_results(tmp_path):
    data, out = tmp_path / "data.csv", tmp_path / "out"
    settings = {"format": 1, "kind": "compare", "graphs": NESTED_GRAPHS, "data": str(data)}
    generate_correlated_frame().to_csv(data, index=False)
    ds.run(settings, out)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(ds.InputError, match="other settings"):
        ds.run({**settings, "prior": "bic"}, out)
    generate_correlated_frame(seed=1).to_csv(data, index=False)
    with pytest.raises(ds.InputError, match="other settings"):
        ds.run(settings, out)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


@pytest.mark.parametrize("name", ["results.json", "summary.csv"])
def test_a_users_own_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ds.InputError, match="not from this experiment"):
        ds.run(SMALL_STUDY, tmp_path, workers=1)
    assert (tmp_path / name).read_text() == "mine"


def test_a_second_run_on_a_locked_directory_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(ds.InputError, match="Another run"):
            ds.run(SMALL_STUDY, tmp_path)


@pytest.mark.parametrize("name", ["replicates.csv", "report.html", "results.json"])
def test_an_edited_output_stops_a_rerun_before_any_change(tmp_path, name):
    ds.run(SMALL_STUDY, tmp_path, workers=1)
    with (tmp_path / name).open("a") as file:
        file.write("annotation\n")
    before, extended = read_files(tmp_path, "*"), {**SMALL_STUDY, "replicates": 9}
    with pytest.raises(ds.InputError, match=f"{name}' was edited"):
        ds.run(extended, tmp_path, workers=1)
    assert read_files(tmp_path, "*") == before
    (tmp_path / name).rename(tmp_path / "mine")
    assert len(ds.run(extended, tmp_path, workers=1).replicates) == 9
    assert (tmp_path / "mine").read_bytes() == before[name]


def test_an_edit_during_a_run_is_preserved(tmp_path):
    with open_journal(tmp_path, "") as journal:
        journal.write_output("a.csv", "first")
        (tmp_path / "a.csv").write_text("edited")
        with pytest.raises(ds.InputError, match="was edited"):
            journal.write_output("a.csv", "second")
    assert read_files(tmp_path, "*.csv*") == {"a.csv": b"edited"}


def test_a_failed_write_is_not_mistaken_for_an_edit(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    with open_journal(tmp_path, "") as journal, monkeypatch.context() as patch:
        journal.write_output("a.csv", "first")
        patch.setattr("os.fsync", raise_disk_full)
        with pytest.raises(ds.InputError, match="No space"):
            journal.write_output("a.csv", "second")
    with open_journal(tmp_path, "") as journal:
        journal.write_output("a.csv", ["th", "ird"])
    assert (tmp_path / "a.csv").read_text() == "third"
