"""Parquet types, indexes and directories."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dagscore as ds
from dagscore.io.parquet import _is_period
from table_files import CLEAN, CSV, assert_values, read_values, use_small_chunks, write_file


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.parquet"


def test_decimals_ignore_the_decimal_mark_of_text_columns(path):
    expected = CLEAN.round(3)
    decimals = [Decimal(f"{value:.3f}") for value in expected["größe"]]
    expected.assign(größe=decimals, price="1.234,50").to_parquet(path)
    assert read_values(path, columns=[*CLEAN])["größe"].tolist() == expected["größe"].tolist()


def test_named_index_is_excluded_unless_requested(path):
    CLEAN.set_index(["income", "y"]).to_parquet(path)
    assert ds.read(path).notes == ("Excluded columns: 'income', 'y' (a saved row index).",)
    assert_values(path, columns=list(CLEAN))


def test_period_is_excluded(path):
    CLEAN.assign(month=pd.period_range("2020-01", periods=80, freq="M")[::2]).to_parquet(path)
    assert ds.read(path).names == tuple(CLEAN)


def test_period_is_detected_without_the_pandas_extension_type():
    assert _is_period(pa.field("a", pa.int64(), metadata={"ARROW:extension:name": "pandas.period"}))


@pytest.mark.parametrize("is_streamed", [False, True])
def test_partitioned_directory_equals_the_table(path, monkeypatch, is_streamed):
    if is_streamed:
        use_small_chunks(monkeypatch)
    frame = CLEAN.assign(dose=np.repeat([1.125, 2.125, 10.125, 20.125], 10))
    frame.assign(site="a", price="1.234,50").to_parquet(path, partition_cols=["site", "dose"])
    (path / "_SUCCESS").touch()
    assert_values(path, frame, exclude="price")
    assert "'site' (text)" in ds.read(path).notes[0]


def test_files_are_read_in_natural_order_and_matched_by_column_name(tmp_path):
    CLEAN[:20].to_parquet(tmp_path / "part-2.parquet")
    CLEAN[20:].iloc[:, ::-1].astype(float).assign(late=CLEAN.y**2).to_parquet(
        tmp_path / "part-10.parquet"
    )
    assert_values(tmp_path, exclude="late")
    assert len(read_values(tmp_path)) == 20


def test_directory_with_corrupt_or_deleted_rows_is_rejected(tmp_path):
    CLEAN.to_parquet(tmp_path / "a.parquet")
    write_file(tmp_path, CSV, "b.parquet")
    with pytest.raises(ds.InputError, match=r"b\.parquet"):
        ds.read(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ds.InputError, match="Delta Lake"):
        ds.read(tmp_path)


def test_partition_key_may_also_be_stored_in_the_files(tmp_path):
    frame = CLEAN.assign(dose=np.repeat([2, 10], 20))
    for dose, part in frame.groupby("dose"):
        (tmp_path / f"dose={dose}").mkdir()
        part.to_parquet(tmp_path / f"dose={dose}" / "0.parquet")
    assert_values(tmp_path, frame)
