"""The result of `direction`."""

import io
import json
import pickle
from copy import replace

import numpy as np
from matplotlib import pyplot

import dagscore as ds
from cause_effect_pairs import simulate_pair, simulate_skewed_pair
from dagscore.results.direction_reasons import format_reasons


def test_a_result_pickles_exports_and_plots_with_any_names():
    frame = (
        simulate_skewed_pair()
        .set_axis(["$x^$", 0], axis=1)
        .assign(**{"<b>": np.sin(np.arange(300))})
    )
    result = pickle.loads(pickle.dumps(ds.direction(frame, "$x^$", "0", given="<b>")))
    assert result.arrow == ("$x^$", 0)
    assert json.loads(json.dumps(result.to_dict()))["arrow"] == ["$x^$", 0]
    assert "<b>" not in result._repr_html_()
    assert len(result.plot().axes) == 6
    for name in result.plots():
        result.plot(name).savefig(io.BytesIO())
    pyplot.close("all")


def test_reading_a_result_runs_no_inference(monkeypatch):
    result = ds.direction(simulate_pair(lambda x, e: np.exp((x + e) / 1.5)), "x", "y")
    monkeypatch.delattr(np.random, "default_rng")
    monkeypatch.delattr(np.linalg, "lstsq")
    assert "scales" in result.to_dict()["reasons"]


def test_two_reasons_state_the_lead_once():
    result = ds.direction(simulate_pair(lambda x, e: np.exp((x + e) / 1.5)), "x", "y")
    decision = replace(result.decision, reason_codes=("weak", "scales"))
    text = " ".join(format_reasons(decision, result.names, "dp").values())
    assert text.count("leads by") == 1 and ". Gaussian variables on stretched scales" in text
