"""Numbers with a unit or symbol are not the levels of a nominal variable."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds


@pytest.mark.parametrize("template", ["{}%", "${}.50", "{} kg", "-{},5 €"])
def test_quantities_are_excluded_unless_declared_or_few(template):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"])
    frame["few"] = [template.format(i) for i in rng.integers(0, 4, 100)]
    frame["many"] = [template.format(i) for i in rng.integers(0, 20, 100)]
    assert ds.read(frame).types == {"a": "continuous", "b": "continuous", "few": "nominal"}
    assert ds.read(frame, types={"many": "nominal"}).types["many"] == "nominal"
    with pytest.raises(ds.InputError, match="unit or symbol"):
        ds.compare(frame, ["a -> many", "a"])
