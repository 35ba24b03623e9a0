"""Behavior that all file formats share: values, streaming, errors and limits."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import dagscore as ds
from dagscore.data.dataset import build_dataset
from dagscore.io import limits
from table_files import (
    CLEAN,
    read_values,
    use_small_chunks,
    write_file,
)


def test_each_format_gives_the_same_values(tmp_path):

    plain = CLEAN.rename(columns={"größe": "size"})
    plain.set_index(plain.index[::-1] * 3 % 41).to_parquet(tmp_path / "a.parquet")
    plain.to_stata(tmp_path / "a.dta")
    labels = {"y": {int(plain.y[0]): "a labeled value"}}
    pyreadstat.write_sav(plain, tmp_path / "a.sav", variable_value_labels=labels)
    plain.to_excel(tmp_path / "a.XLSX", startrow=2, startcol=1, engine="openpyxl")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(plain.to_csv().encode()))
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(read_values(path), plain.astype(float), obj=path.name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "no rows"),
        ("a.csv", b"x,y\n", "no rows"),
        ("a.csv", b"x,y\na,b\nc,d\n", "no columns of numbers"),
        ("a.csv", b'x,y\n1,2\n3,"4\n5,6\n', "quotation mark"),
        ("a.csv", bytes(range(256)) * 9, "not text"),
        ("a.csv", b"x,y,x\n1,2,3\n", "'x' appears more than once"),
        ("a.csv", b"a b c d\n1.5 2\n3 4.5\n", "does not name the 2 columns"),
        ("a.csv", b"1.5,2,3\n2.5,3\n4.5,1\n", "Line 1 .* has 3 cells"),
        ("a.xlsx", b"x,y\n1,2\n", "Cannot read"),
        ("a.parquet", b"x,y\n1,2\n", "Cannot read"),
        ("a.sav", b"x,y\n1,2\n", "Cannot read"),
        ("a.dta", b"x,y\n1,2\n", "Cannot read"),
        ("a.csv.gz", b"x,y\n1,2\n", "Cannot read"),
        ("a.xls", b"", "Save it as"),
    ],
)
def test_files_that_hold_no_table(tmp_path, name, content, message):
    with pytest.raises(ds.InputError, match=message) as error:
        build_dataset(write_file(tmp_path, content, name))
    assert name in str(error.value)


def test_absent_file_and_wrong_options(tmp_path):
    wide_header = write_file(tmp_path, "a,b,c\n1.5,2\n2.5,3\n")
    for source, options, message in [
        (tmp_path / "none.csv", {}, "There is no file"),
        (tmp_path, {}, "must hold only parquet files"),
        (np.ones(3), {}, "not ndarray"),
        (CLEAN, {"colums": ["y"]}, "Did you mean 'columns'"),
        (CLEAN, {"separator": "\n"}, "separator"),
        (wide_header, {"header": True, "skip": 0}, "does not name the 2 columns"),
        (CLEAN, {"header": 0}, "header"),
        (CLEAN, {"encoding": "morse"}, "no encoding"),
        (CLEAN, {"names": ["a"]}, "3 columns"),
    ]:
        with pytest.raises(ds.InputError, match=message):
            ds.read(source, **options)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_large_file_is_streamed(tmp_path, monkeypatch, name):
    use_small_chunks(monkeypatch)
    frame = CLEAN.assign(
        late=np.where(CLEAN.index < 25, np.nan, np.random.default_rng(0).normal(size=40))
    )
    path = tmp_path / name
    frame.to_csv(path, index=False) if name == "a.csv" else frame.to_parquet(path)
    table = pickle.loads(pickle.dumps(ds.read(path)))
    assert len(table.rows.head) < 40
    assert table.names == tuple(frame)
    sample = build_dataset(table, list(CLEAN)).samples[0]
    np.testing.assert_allclose(sample.correlation, CLEAN.corr(), atol=1e-12)
    assert [build_dataset(batch, list(CLEAN)).n for batch in table.batches(12)] == [12, 12, 12, 4]


def test_limits_are_rejected(tmp_path, monkeypatch):
    with pytest.raises(ds.InputError, match=r"Variables: 5,001.*`columns`"):
        build_dataset(
            pd.DataFrame(np.random.default_rng(0).normal(size=(3, limits.MAX_VARIABLES + 1)))
        )
    with pytest.raises(ds.InputError, match="Characters in a line"):
        ds.read(write_file(tmp_path, "1" * (limits.MAX_LINE_CHARACTERS + 1)))
    monkeypatch.setattr("dagscore.data.dataset.MAX_STORED_CELLS", 100)
    assert build_dataset(CLEAN).n == 40
    with pytest.raises(ds.InputError, match="to hold in memory"):
        build_dataset(CLEAN, needs_rows=True)
