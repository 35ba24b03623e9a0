"""The header is found, and an ambiguous one is rejected."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from dagscore.data.dataset import build_dataset
from table_files import BODY, CLEAN, HEADER, assert_values, read_values, replace_line, write_file


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_no_header_keeps_the_first_row(tmp_path, separator):
    path = write_file(tmp_path, CLEAN.to_csv(index=False, header=False, sep=separator))
    assert read_values(path).columns.tolist() == ["V1", "V2", "V3"]
    assert "no header" in build_dataset(path).notes[0]
    assert_values(path, names=list(CLEAN))


@pytest.mark.parametrize("first", ["1.5,oops,7", "1.5,oops,lost", "2001,2002,2003"])
def test_ambiguous_first_line_is_rejected(tmp_path, first):
    path = write_file(tmp_path, f"{first}\n{BODY}")
    with pytest.raises(ds.InputError, match=r"Line 1 .*`header`"):
        ds.read(path)
    assert read_values(path, header=True).columns.tolist() == first.split(",")


def test_one_column_with_decimal_commas_is_not_read_as_two(tmp_path):
    path = write_file(tmp_path, "x\n1,5\n2,75\n4,25\n")
    with pytest.raises(ds.InputError, match="`separator`"):
        ds.read(path)
    assert read_values(path, separator=";").x.tolist() == [1.5, 2.75, 4.25]


def test_header_false_keeps_a_row_that_looks_like_names(tmp_path):
    assert len(read_values(write_file(tmp_path, f"0,1,2\n{BODY}"), header=False)) == 41


def test_two_lines_that_could_be_the_header(tmp_path):
    path = write_file(tmp_path, f"{HEADER}\ncm,EUR,points\n{BODY}")
    with pytest.raises(ds.InputError, match="`skip` to 0 for the first or 1"):
        ds.read(path)
    assert_values(path, skip=0)
    assert ds.read(path, skip=1).names == ("cm", "EUR", "points")


@pytest.mark.parametrize(
    "names",
    [
        ["0", "IL-6", "p44/42", "a b", "größe", "no", "on", "1e3"],
        ["0", "1", "2"],
        ["x", "0", "1"],
        ["NA", "<script>", "=1+1", "$x$", "a,b", "#"],
    ],
)
def test_names_are_opaque(tmp_path, names):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, len(names))), columns=names)
    assert build_dataset(write_file(tmp_path, frame.to_csv(index=False))).names == tuple(names)
    assert build_dataset(write_file(tmp_path, frame.to_csv())).names == tuple(names)


@pytest.mark.parametrize("row", ["1.5,7", "1.5,7,8,9", "1.5"])
@pytest.mark.parametrize("line", [2, 20, 300, 401])
@pytest.mark.parametrize("separator", [",", " "])
def test_uneven_rows_are_rejected(tmp_path, row, line, separator):
    text = replace_line(line, row, f"{HEADER}\n{BODY * 10}").replace(",", separator)
    with pytest.raises(ds.InputError, match=f"Line {line} .* cells, where other rows have 3"):
        build_dataset(write_file(tmp_path, text))
