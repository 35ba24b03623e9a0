"""SPSS display formats."""

import pyreadstat
import pytest

import dagscore as ds
from table_files import CLEAN, assert_values


@pytest.mark.parametrize(
    "name",
    ["MOYR8", "QYR8", "WKYR10", "MONTH9", "WKDAY9", "DATE11", "ADATE10", "JDATE7", "YMDHMS19"],
)
def test_dates_are_excluded(tmp_path, name):
    path = tmp_path / "data.sav"
    pyreadstat.write_sav(
        CLEAN.assign(visit=CLEAN.y * 86400.0 + 1.3e10), path, variable_format={"visit": name}
    )
    assert_values(path)
    assert "'visit' (dates" in ds.read(path).notes[0]
