"""Stata display formats."""

import pyreadstat
import pytest

import dagscore as ds
from table_files import CLEAN, assert_values


@pytest.mark.parametrize("name", ["%tm", "%tq", "%tw", "%th", "%-tm", "%-td", "%m", "%tbnyse"])
def test_dates_are_excluded(tmp_path, name):
    path = tmp_path / "data.dta"
    pyreadstat.write_dta(CLEAN.assign(visit=CLEAN.y % 100), path, variable_format={"visit": name})
    assert_values(path)
    assert "'visit' (dates" in ds.read(path).notes[0]
