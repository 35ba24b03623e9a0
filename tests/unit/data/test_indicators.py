"""Categorical covariates of `direction`."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds


@pytest.mark.parametrize("labels", [["a", "b", "c"], [1, 2, 3]])
def test_categorical_covariate_equals_its_indicators(labels):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 3, 200)
    x, y = np.array([0, 3, 0])[codes] + rng.normal(size=(2, 200))
    frame = pd.DataFrame({"x": x, "y": y, "site": np.take(labels, codes)})
    indicators = frame.assign(b=1.0 * (codes == 1), c=1.0 * (codes == 2))
    expected = ds.direction(indicators, "x", "y", ["b", "c"], prior="bge")
    result = ds.direction(ds.read(frame, types={"site": "nominal"}), "x", "y", "site", prior="bge")
    assert result.forward.evidence.log == pytest.approx(expected.forward.evidence.log)
    assert result.decision.reason_codes == ("no_edge",)
    assert result.to_dict()["types"]["x"] == "continuous"
    assert not any(note.startswith("Excluded") for note in result.notes)
