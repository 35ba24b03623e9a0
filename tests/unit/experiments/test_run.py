import pandas as pd
import pytest
import yaml

import dagscore as ds
from common import generate_correlated_frame
from dagscore.experiments import workers
from studies import NESTED_GRAPHS, SMALL_STUDY, FailingPrior, build_settings


def test_an_experiment_on_a_file_equals_the_python_call(tmp_path):
    generate_correlated_frame().to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "e.yaml").write_text(
        yaml.safe_dump(build_settings("compare", data="data.csv", graphs=NESTED_GRAPHS))
    )
    table = ds.run(tmp_path / "e.yaml", tmp_path / "out").tables()["graphs"].set_index("graph")
    expected = ds.compare(tmp_path / "data.csv", NESTED_GRAPHS).table
    pd.testing.assert_frame_equal(table.loc[expected.index], expected)


def test_formulas_stay_text_in_tables(tmp_path):
    graphs = {"=1+1": "a -> b", "@x": "a; b"}
    ds.run(build_settings("compare", data=generate_correlated_frame(), graphs=graphs), tmp_path)
    assert pd.read_csv(tmp_path / "graphs.csv")["graph"].tolist() == ["'=1+1", "'@x"]
    assert ds.load(tmp_path).tables()["graphs"]["graph"].tolist() == list(graphs)


def test_a_truth_that_was_not_simulated_is_refused(tmp_path):
    graphs = {"null": "a -> b -> c", "direct": "a -> b -> c; a -> c"}
    settings = {
        "format": 1,
        "kind": "compare",
        "graphs": graphs,
        "truth": "direct",
        "replicates": 3,
    }
    with pytest.raises(ds.InputError, match="simulated graph is that of 'null'"):
        ds.run({**settings, "simulate": {"graph": graphs["null"]}}, tmp_path)


def test_a_failed_replicate_is_reported_and_retried(tmp_path):
    marker = tmp_path / "marker"
    marker.touch()
    settings = {**SMALL_STUDY, "replicates": 30, "prior": FailingPrior(marker=str(marker))}
    results = ds.run(settings, tmp_path / "out", workers=1)
    errors = results.replicates["error"].dropna()
    assert 0 < len(errors) < 30
    assert results.verdict.startswith(f"{len(errors)} of the runs failed")
    assert errors.str.contains("'failing' failed on 'a'.*injected").all()
    assert results.tables()["summary"]["replicates"].item() == 30 - len(errors)
    marker.unlink()
    assert ds.run(settings, tmp_path / "out", workers=1).content["failed"] == 0


def test_more_replicates_run_only_the_new_ones(tmp_path, monkeypatch):
    first = ds.run(SMALL_STUDY, tmp_path, workers=1).replicates
    executed, run_task = [], workers.run_task
    monkeypatch.setattr(
        workers, "run_task", lambda t, n: executed.extend(t.replicates) or run_task(t, n)
    )
    extended = ds.run({**SMALL_STUDY, "replicates": 9}, tmp_path, workers=1).replicates
    assert executed == [6, 7, 8]
    assert extended[:6].equals(first)


def test_partitioned_parquet_is_rerun_only_while_unchanged(tmp_path):
    frame = generate_correlated_frame().assign(site=["north", "south"] * 30)
    frame.to_parquet(tmp_path / "data", partition_cols=["site"])
    settings = build_settings("compare", data=str(tmp_path / "data"), graphs=NESTED_GRAPHS)
    for _ in range(2):
        assert ds.run(settings, tmp_path / "out").content["analyses"][0]["facts"]["n"] == 60
    frame.to_parquet(tmp_path / "data", partition_cols=["site"])  # Appends a file per partition.
    with pytest.raises(ds.InputError, match="other settings, data"):
        ds.run(settings, tmp_path / "out")
