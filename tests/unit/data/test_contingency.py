"""A contingency table in long form is read as the rows that it counts."""

from itertools import product

import pandas as pd
import pytest

import dagscore as ds


@pytest.fixture
def table():
    cells = list(product(["no", "yes"], ["absent", "present"], ["north", "south"]))
    frame = pd.DataFrame(cells, columns=["smoker", "cough", "region"])
    return frame.assign(Freq=[90, 80, 10, 12, 30, 35, 70, 0])


@pytest.mark.parametrize("options", [{}, {"exclude": "region"}, {"columns": ["smoker", "cough"]}])
def test_counts_give_the_evidence_of_the_counted_rows(table, tmp_path, options):
    rows = table.loc[table.index.repeat(table["Freq"])].drop(columns="Freq")
    expected = ds.learn(ds.read(rows, group=False, time=False, **options))
    table.to_csv(tmp_path / "table.csv", index=False)
    for source in (table, tmp_path / "table.csv"):
        result = ds.learn(ds.read(source, **options))
        assert result.log_evidence == pytest.approx(expected.log_evidence)
        assert any("weight in 'Freq'" in note for note in result.notes)


def test_a_measured_count_stays_a_variable(table):
    for frame in (
        pd.concat([table, table], ignore_index=True),
        table.assign(Freq=table["Freq"] + 0.5),
        table.assign(age=[31, 45, 27, 60, 52, 38, 41, 29]),
        table.assign(region=list("abcdefgh")),
    ):
        assert "Freq" in ds.read(frame).names


def test_types_makes_the_counts_a_variable(table):
    with pytest.raises(ds.InputError, match="declare it in `types`"):
        ds.compare(table, {"edge": "smoker -> Freq", "none": "smoker; Freq"})
    assert ds.read(table, types={"Freq": "continuous"}).names == ("Freq",)
