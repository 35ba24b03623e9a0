"""Number formats, missing values and invalid cells."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from dagscore.data.dataset import build_dataset
from table_files import (
    CLEAN,
    assert_values,
    read_values,
    replace_line,
    use_small_chunks,
    write_file,
)


def test_three_decimals_between_tabs(tmp_path):
    assert read_values(write_file(tmp_path, "a\tb\n1.234\t7\n2.501\t9\n8.125\t4\n")).a.tolist() == [
        1.234,
        2.501,
        8.125,
    ]
    with pytest.raises(ds.InputError, match="`thousands`"):
        ds.read(write_file(tmp_path, "a\tb\n1.234\t7\n2.501\t9\n800\t4\n"))


@pytest.mark.parametrize(
    ("text", "mark"),
    [('a,b\n"1,234",7\n"2,500",9\n800,4\n', ","), ("a;b\n1.234;7\n2.500;9\n800;4\n", ".")],
)
def test_ambiguous_marks_name_the_option(tmp_path, text, mark):
    path = write_file(tmp_path, text)
    with pytest.raises(ds.InputError, match=r"1.234.*`decimal` or `thousands`"):
        build_dataset(path)
    assert read_values(path, thousands=mark).a.tolist() == [1234, 2500, 800]
    assert read_values(path, decimal=mark).a.tolist() == [1.234, 2.5, 800]


@pytest.mark.parametrize("text", ["oops", "<0.01", "1,5", "1,234", "12 kg", "-", "True", "(3.5)"])
@pytest.mark.parametrize("line", [2, 3, 30, 41])
def test_non_numeric_cell_is_rejected_with_row_and_column(tmp_path, monkeypatch, text, line):
    use_small_chunks(monkeypatch)
    path = write_file(tmp_path, replace_line(line, f'1.5,"{text}",7'))
    with pytest.raises(ds.InputError, match=rf"row {line - 1} \(line {line}\), column 'income'"):
        build_dataset(path)
    assert build_dataset(path, ["größe", "y"]).n == 40


@pytest.mark.parametrize("marker", ["", "NA", "?", ".", " NA ", "n/a", "-99", "-99.0", "refused"])
def test_missing_markers(tmp_path, marker):
    path = write_file(tmp_path, replace_line(5, f"1.5,{marker},7"))
    actual = read_values(path, missing=[-99, "refused"])
    pd.testing.assert_frame_equal(actual, CLEAN.drop(3).reset_index(drop=True).astype(float))


@pytest.mark.parametrize("value", ["inf", "-Inf", "1e999"])
def test_infinite_values_are_rejected(tmp_path, value):
    with pytest.raises(ds.InputError, match=r"line 5\), column 'income': the value is infinite"):
        build_dataset(write_file(tmp_path, replace_line(5, f"1.5,{value},7")))


@pytest.mark.parametrize("number_type", [Decimal, np.float32, float])
def test_typed_numbers_ignore_the_decimal_mark_of_text_columns(number_type):
    texts = ["5.125", "1.500", "2.250", "7.875"]
    values = pd.Series([number_type(text) for text in texts], dtype=object)
    frame = pd.DataFrame({"a": values, "price": ["1.234,50", "2.000,10", "3,5", "7,25"]})
    assert_values(frame, pd.DataFrame({"a": texts, "price": [1234.5, 2000.1, 3.5, 7.25]}))
