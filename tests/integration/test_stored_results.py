import json
import shutil

import numpy as np
import pytest
from matplotlib.image import imread

import dagscore as ds
from studies import (
    SMALL_STUDY,
    build_settings,
)

CASES = {
    "learn": build_settings("learn", simulate={"variables": 3}),
    "no-edges": build_settings("learn", simulate={"graph": "a; b"}),
    "cells": build_settings("posterior", simulate={"variables": 3}, priors=["bge", "bic"]),
    "study": {**SMALL_STUDY, "grid": {"simulate.n": [20, 40]}},
}


@pytest.mark.parametrize("settings", CASES.values(), ids=CASES)
def test_results_json_alone_plots_and_reports(tmp_path, settings):
    original = ds.run(settings, tmp_path / "out", workers=1)
    received = ds.load(shutil.copy(tmp_path / "out" / "results.json", tmp_path))
    assert set(received.plots()) == {path.stem for path in (tmp_path / "out").glob("*.png")}
    name = next(iter(received.plots()))
    expected = imread(tmp_path / "out" / f"{name}.png")
    np.testing.assert_array_equal(received.plot().axes[0].images[0].get_array(), expected)

    # The same file as release 0.1.0 stored it, without `images`: with its PNG files, then alone.
    for directory, plot_names in (
        (tmp_path / "out", list(original.plots())),
        (tmp_path, ["table"]),
    ):
        (directory / "results.json").write_text(json.dumps(original.to_dict()))
        assert list(ds.load(directory).plots()) == plot_names
    page = ds.write_report(ds.load(tmp_path), tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("<img") == 1
