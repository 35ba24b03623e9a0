"""`direction` on rows whose order carries dependence."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from cause_effect_pairs import simulate_skewed_pair
from dagscore.methods.direction import ROW_ORDER_NOTE


def simulate_random_walks():
    steps = np.random.default_rng(0).exponential(size=(150, 2))
    return pd.DataFrame(steps.cumsum(axis=0), columns=["x", "y"])


def test_sorting_by_an_absent_column_keeps_the_factor_and_the_arrow():
    frame = simulate_skewed_pair()
    sort_key = frame["x"] + np.random.default_rng(1).normal(size=len(frame))
    expected = ds.direction(frame, "x", "y")
    actual = ds.direction(frame.iloc[np.argsort(sort_key)], "x", "y")
    assert ROW_ORDER_NOTE in actual.notes
    assert actual.arrow == expected.arrow == ("x", "y")
    tolerance = 3 * np.hypot(actual.se, expected.se)
    assert actual.log_bayes_factor == pytest.approx(expected.log_bayes_factor, abs=tolerance)


def test_random_walks_get_no_edge_in_the_reasons_or_the_table():
    result = ds.direction(simulate_random_walks(), "x", "y")
    assert ROW_ORDER_NOTE in result.notes
    assert list(result.reasons) == ["no_edge"]
    assert result.table["probability"].idxmax() == "no edge"


@pytest.mark.parametrize(
    ("columns", "options"),
    [({}, {"max_lag": 1}), ({"date": pd.date_range("2020-01-01", periods=150)}, {})],
    ids=["declared", "date_column"],
)
def test_declared_or_dated_series_is_scored_on_innovations(columns, options):
    table = ds.read(simulate_random_walks().assign(**columns), **options)
    result = ds.direction(table, "x", "y", prior="bge")
    assert ROW_ORDER_NOTE not in result.notes
    assert result.row_count == 149
