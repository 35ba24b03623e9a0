"""Excel workbooks."""

import re
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dagscore.errors import InputError, format_names, suggest_name
from dagscore.io.cells import MISSING, Line, is_number, to_text
from dagscore.io.excel_structure import parse_structure
from dagscore.io.footer import strip_footer
from dagscore.io.layout import HEAD_LINE_COUNT, infer_layout
from dagscore.io.limits import MAX_WORKBOOK_BYTES, STREAMING_HINT, check_limit
from dagscore.io.options import ReadOptions
from dagscore.io.rows import Rows, infer_number_format, set_row_numbers

_WORKBOOK_PART = re.compile(r"(.*/)?workbook[^/]*\.xml", re.I)


class Worksheet:
    """One sheet of a workbook, as a `CellGrid`."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.source, self._options = str(path), options
        self._notes: list[str] = []
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            check_limit(size, MAX_WORKBOOK_BYTES, f"Uncompressed bytes in {path}", STREAMING_HINT)
            parts = filter(_WORKBOOK_PART.fullmatch, archive.namelist())
            workbook_xml = archive.read(next(parts, "xl/workbook.xml"))
        with pd.ExcelFile(path, engine="openpyxl") as workbook:
            sheet = self._select_sheet(workbook)
            self._cells = _read_cells(workbook, sheet)
            # openpyxl has no public accessor for a sheet's XML.
            with workbook.book[sheet]._get_source() as sheet_xml:
                self._structure = parse_structure(sheet_xml, workbook_xml)
        if self._structure.merged_ranges:
            self._fill_merged_cells()
        self.head_lines = self._format_lines(self._cells, HEAD_LINE_COUNT + (options.skip or 0))
        self.number_format = infer_number_format(self._cells, options)

    def read_lines(self, max_count: int) -> list[Line]:
        self._check_formulas()
        cells, is_present = self._cells, self._cells != ""
        rows = is_present.any(axis=1) & cells.index.isin(self._structure.hidden_rows)
        columns = is_present.any() & cells.columns.isin(self._structure.hidden_columns)
        if (rows.any() or columns.any()) and self._should_exclude_hidden("rows or columns"):
            cells = cells.loc[:, ~columns].copy()
            cells.loc[rows] = ""  # Blank, not dropped, so that `skip` counts the sheet's rows.
        return self._format_lines(cells, max_count)

    def read_rows(self) -> Rows:
        options, structure = self._options, self._structure
        if self._cells.empty:
            self._check_formulas()
        layout = infer_layout(self.head_lines, self.number_format, options, self.source)
        offset = layout.data_start
        body = set_row_numbers(self._cells.iloc[offset:])
        body = body.mask(body.isin(MISSING)).dropna(how="all")
        frame, footer_notes = strip_footer(body, offset, self.number_format)
        notes = [*self._notes, *layout.notes, *footer_notes]
        is_hidden = (frame.index + offset - 1).isin(structure.hidden_rows)
        if is_hidden.any():
            line_numbers = format_names(frame.index[is_hidden] + offset, 5).replace("'", "")
            if self._should_exclude_hidden(f"rows ({line_numbers})"):
                # A filtered table's total is the sum of its visible rows only.
                frame, footer_notes = strip_footer(frame[~is_hidden], offset, self.number_format)
                notes += [*footer_notes, f"Hidden rows were excluded: {line_numbers}."]
            else:
                notes.append(f"Hidden rows were included: {line_numbers}.")
        hidden_columns = set() if options.hidden == "include" else structure.hidden_columns
        self._check_formulas(
            set(body.index.difference(frame.index) + offset - 1),
            self._find_unused_columns(layout.header, hidden_columns),
        )
        return Rows(
            self.source,
            layout.header,
            frame.infer_objects(),
            self.number_format,
            location_template="row {line} of the sheet",
            line_offset=offset,
            notes=notes,
            roles=dict.fromkeys(hidden_columns, "hidden"),
        )

    @staticmethod
    def _format_lines(cells: pd.DataFrame, max_count: int) -> list[Line]:
        return [list(map(to_text, row)) for row in cells.iloc[:max_count].to_numpy().tolist()]

    def _select_sheet(self, workbook: pd.ExcelFile) -> str:
        names, requested = list(map(str, workbook.sheet_names)), self._options.sheet
        if requested in names:
            return requested
        if requested is not None:
            hint = suggest_name(requested, names)
            raise InputError(f"`sheet`: there is no {requested!r} in {self.source}. {hint}")
        numeric = [name for name in names if _has_numbers(workbook, name)]
        hidden = [name for name in numeric if workbook.book[name].sheet_state != "visible"]
        candidates = [name for name in numeric if name not in hidden] or hidden
        if not candidates and len(names) > 1:
            visible = (name for name in names if workbook.book[name].sheet_state == "visible")
            candidates = [name for name in visible if len(_read_cells(workbook, name)) > 1]
        if len(candidates) > 1:
            raise InputError(
                f"{self.source} has several sheets: {format_names(candidates)}. Set `sheet`."
            )
        sheet = (candidates or names)[0]
        if hidden:
            self._notes.append(f"Sheet {sheet!r} was read. Hidden sheets: {format_names(hidden)}.")
        return sheet

    def _fill_merged_cells(self) -> None:
        """Repeat each merged value in the rows and columns that its range covers."""
        from openpyxl.utils import range_boundaries

        cells, ranges, filled = self._cells.to_numpy(object, copy=True), [], []
        for reference in self._structure.merged_ranges:
            left, top, right, bottom = range_boundaries(reference)
            rows, columns = slice(top - 1, bottom), slice(left - 1, right)
            if (view := cells[rows, columns]).size:
                value = view[0, 0]
                view[:] = ""  # LibreOffice keeps the values that a merged cell covers.
                view[0, 0] = value
                ranges.append((reference, rows, columns, value))
        # A row or column with no value of its own is only padding.
        is_present = cells != ""
        has_row, has_column = is_present.any(axis=1), is_present.any(axis=0)
        for reference, rows, columns, value in ranges:
            mask = np.outer(has_row[rows], has_column[columns])
            if not is_number(to_text(value)):
                mask[:, 1:] = False  # Text across columns is a title or a footnote.
            if value != "" and mask.sum() > 1:
                cells[rows, columns][mask] = value
                filled.append(reference)
        self._cells = pd.DataFrame(cells, dtype=object)
        if filled:
            self._notes.append(f"Merged values were repeated across {format_names(filled, 5)}.")

    def _should_exclude_hidden(self, description: str) -> bool:
        if self._options.hidden is None:
            raise InputError(
                f"{self.source} has data in hidden or filtered {description}. Set `hidden` to "
                "'exclude' to use only the visible cells, or to 'include' to use all."
            )
        return self._options.hidden == "exclude"

    def _find_unused_columns(self, header: Sequence[str], hidden_columns: set[int]) -> set[int]:
        options = self._options
        selected = {*options.columns, *options.exogenous, options.interventions}
        names = (name or f"V{j + 1}" for j, name in enumerate(header))
        return {
            j
            for j, name in enumerate(names)
            if name not in selected
            and (options.columns or name in options.exclude or j in hidden_columns)
        }

    def _check_formulas(
        self, unused_rows: Collection[int] = (), unused_columns: Collection[int] = ()
    ) -> None:
        """Reject a formula without a cached value, which would be read as missing or as 0."""
        from openpyxl.utils import get_column_letter

        skip = self._options.skip or 0
        for row, column in self._structure.uncached_cells:
            if row >= skip and row not in unused_rows and column not in unused_columns:
                raise InputError(
                    f"In {self.source}, the formula in cell {get_column_letter(column + 1)}"
                    f"{row + 1} has no cached value. Recalculate and save the workbook in Excel or "
                    "LibreOffice, or omit the cell with `exclude` or `skip`."
                )


def _read_cells(workbook: pd.ExcelFile, sheet: str, max_rows: int | None = None) -> pd.DataFrame:
    return pd.read_excel(
        workbook, sheet, header=None, dtype=object, na_filter=False, nrows=max_rows
    )


def _has_numbers(workbook: pd.ExcelFile, sheet: str) -> bool:
    cells = _read_cells(workbook, sheet, HEAD_LINE_COUNT).to_numpy()
    return any(is_number(to_text(cell)) for cell in cells.flat)
