"""Workbooks give the values that Excel shows, or an error that names the cause."""

import contextlib
import re
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from table_files import (
    CLEAN,
    LABELED,
    assert_values,
    read_values,
)


def test_workbook_with_a_title_and_several_sheets(tmp_path):
    path = tmp_path / "book.xlsx"
    cells = LABELED.astype(object)
    cells.loc[4, "y"] = str(cells.loc[4, "y"])  # A number to_source as text.
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"about": ["us"]}).to_excel(book, sheet_name="Notes")
        pd.DataFrame({"about": ["us"]}).to_excel(book, sheet_name="Words", index=False)
        cells.to_excel(book, sheet_name="2024", index=False, startrow=2)
        book.sheets["2024"]["A1"] = "Results"
    with pytest.raises(ds.InputError, match=r"'Notes', '2024'.*`sheet`"):
        ds.read(path)
    with pytest.raises(ds.InputError, match="Did you mean 'Notes'"):
        ds.read(path, sheet="note")
    assert_values(path, sheet=2024)


@contextlib.contextmanager
def edit_sheet(path, frame=CLEAN, **options):
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        frame.to_excel(writer, sheet_name="data", index=False, **options)
        yield writer.sheets["data"]


def replace_sheet_xml(path, pattern, replacement):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    members[name], count = re.subn(pattern, replacement, members[name])
    assert count
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize("rows", [[5], [41], range(2, 42)])
def test_uncached_formula_is_rejected_only_in_a_used_column(path, rows):
    with edit_sheet(path) as sheet:
        for row in rows:
            sheet[f"C{row}"] = "=A2*B2"
    with pytest.raises(ds.InputError, match=f"formula in cell C{rows[0]} "):
        ds.read(path)
    assert_values(path, CLEAN.drop(columns="y"), exclude="y")
    assert_values(path, CLEAN[["income"]], columns="income")


def test_uncached_formula_in_a_total_or_skipped_title_is_ignored(path):
    with edit_sheet(path, LABELED, startrow=1) as sheet:
        sheet["A1"] = "=TODAY()"
        sheet.append(["Total", "=SUM(B3:B42)", "=SUM(C3:C42)"])
    assert_values(path, skip=1)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (b'<c r="C2"><f>1+6</f><v>7</v></c>', CLEAN.assign(y=[7, *CLEAN.y[1:]])),
        (b'<c r="C2" t="str"><f>""</f><v></v></c>', CLEAN[1:]),
        (b'<c r="C2" t="e"><f>1/0</f><v>#DIV/0!</v></c>', CLEAN[1:]),
    ],
    ids=["number", "empty text", "error"],
)
def test_cached_formula_gives_its_value(path, cell, expected):
    CLEAN.to_excel(path, index=False, engine="openpyxl")
    replace_sheet_xml(path, rb'<c r="C2".*?</c>', cell)
    assert_values(path, expected)


@pytest.mark.parametrize("needs_recalculation", [True, False])
def test_cached_zero_is_a_placeholder_only_if_recalculation_is_pending(path, needs_recalculation):
    with edit_sheet(path) as sheet:
        sheet.parent.calculation.fullCalcOnLoad = needs_recalculation
    replace_sheet_xml(path, rb'<c r="C2".*?</c>', b'<c r="C2"><f>A2</f><v>0</v></c>')
    if needs_recalculation:
        with pytest.raises(ds.InputError, match="formula in cell C2"):
            ds.read(path)
    else:
        assert read_values(path).y[0] == 0


def test_merged_value_fills_its_range(path):
    with edit_sheet(path, startrow=1) as sheet:
        sheet["A1"], sheet["A43"] = "Title", "Source: survey"
        for reference in ("A1:C1", "C3:C6", "A10:B10", "A43:C43"):
            sheet.merge_cells(reference)
    expected = CLEAN.copy()
    expected.loc[:3, "y"], expected.loc[7, "income"] = CLEAN.y[0], CLEAN["größe"][7]
    assert_values(path, expected)
    assert all(reference in ds.read(path).notes[0] for reference in ("C3:C6", "A10:B10"))


def test_merged_padding_adds_no_rows_or_columns(path):
    with edit_sheet(path, pd.DataFrame()) as sheet:
        for i, row in enumerate([list(CLEAN), *CLEAN.to_numpy().tolist()]):
            for j, value in enumerate(row):
                sheet.cell(2 * i + 1, 2 * j + 1, value)
                sheet.merge_cells(None, 2 * i + 1, 2 * j + 1, 2 * i + 2, 2 * j + 2)
    assert_values(path)


def test_hidden_rows_need_the_hidden_option(path):
    with edit_sheet(path) as sheet:
        sheet.row_dimensions.group(3, 4, hidden=True)
    with pytest.raises(ds.InputError, match=r"rows \(3, 4\).*`hidden`"):
        ds.read(path)
    assert_values(path, hidden="include")
    assert_values(path, CLEAN.drop([1, 2]), hidden="exclude")
    assert ds.read(path, hidden="exclude").notes == ("Hidden rows were excluded: 3, 4.",)


def test_hidden_columns_are_excluded_unless_requested(path):
    with edit_sheet(path) as sheet:
        sheet.column_dimensions.group("B", "C", hidden=True)
        sheet.row_dimensions[60].hidden = True
    assert ds.read(path).notes == ("Excluded columns: 'income', 'y' (hidden).",)
    assert_values(path, hidden="include")
    assert_values(path, columns=list(CLEAN))


def test_hidden_variable_of_a_correlation_table(path):
    with edit_sheet(path, CLEAN.corr()) as sheet:
        sheet.column_dimensions["B"].hidden = sheet.row_dimensions[3].hidden = True
    with pytest.raises(ds.InputError, match="`hidden`"):
        ds.read(path, n=40)
    actual = ds.read(path, n=40, hidden="exclude").correlation
    np.testing.assert_allclose(actual, CLEAN.drop(columns="income").corr())


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheet_is_read_only_on_request(path, state):
    with edit_sheet(path) as sheet:
        lookup = sheet.parent.create_sheet("lookup")
        lookup.sheet_state = state
        for row in (["k", "v"], [1.5, 2.5], [3.5, 7.25], [2.5, 1.5]):
            lookup.append(row)
    assert_values(path)
    assert "Hidden sheets: 'lookup'" in ds.read(path).notes[0]
    assert ds.read(path, sheet="lookup").names == ("k", "v")
