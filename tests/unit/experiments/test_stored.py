import shutil

import pandas as pd
import pytest

import dagscore as ds
from common import REFERENCE


def test_a_stored_experiment_and_its_results_in_format_1_open(tmp_path):
    directory = shutil.copytree(REFERENCE / "format-1", tmp_path / "old")
    stored, fresh = ds.load(directory), ds.run(directory / "experiment.yaml", tmp_path / "new")
    pd.testing.assert_frame_equal(stored.tables()["graphs"], fresh.tables()["graphs"])


def test_invalid_results_file_is_refused(tmp_path):
    with pytest.raises(ds.InputError, match="Could not read"):
        ds.load(tmp_path)
    (tmp_path / "results.json").write_text('{"format": 2}')
    with pytest.raises(ds.InputError, match="newer dagscore"):
        ds.load(tmp_path)


def test_format_1_results_without_images_plot_their_table(tmp_path):
    results = ds.load(REFERENCE / "format-1" / "results.json")
    panel = results.plot().axes[-1]
    assert panel.get_xlabel() == "probability"
    assert list(panel.lines[0].get_xdata()) == list(results.tables()["graphs"]["probability"])
    assert ds.write_report(results, tmp_path / "page.html").read_text().count("<img") == 1
