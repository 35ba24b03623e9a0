"""The properties of a worksheet that its cell values do not show."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.etree import ElementTree

_TRUE = ("1", "true")
_NAMESPACE = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_ROW, _COLUMN, _MERGE, _FORMULA, _VALUE = (
    _NAMESPACE + tag for tag in ("row", "col", "mergeCell", "f", "v")
)


@dataclass(frozen=True)
class SheetStructure:
    """Hidden rows and columns, merged ranges and formulas without a value. Indices start at 0."""

    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merged_ranges: list[str] = field(default_factory=list)
    uncached_cells: list[tuple[int, int]] = field(default_factory=list)


def parse_structure(sheet_xml: IO[bytes], workbook_xml: bytes) -> SheetStructure:
    """Scan a worksheet in one pass. openpyxl would need it in memory twice to report the same."""
    structure, row = SheetStructure(), -1
    formulas: dict[tuple[int, int], str | None] = {}
    for _, element in ElementTree.iterparse(sheet_xml):
        if element.tag == _ROW:
            row = int(float(element.get("r", row + 2))) - 1
            if _is_hidden(element, "ht"):
                structure.hidden_rows.add(row)
            formulas |= {(row, column): value for column, value in _iter_formulas(element)}
            element.clear()
        elif element.tag == _COLUMN and _is_hidden(element, "width"):
            first, last = int(element.attrib["min"]), int(element.attrib["max"])
            structure.hidden_columns.update(range(first - 1, min(last, 1 << 14)))
        elif element.tag == _MERGE:
            structure.merged_ranges.append(element.attrib["ref"])
    # XlsxWriter stores 0 for every formula, and requests a recalculation on load.
    calculation = ElementTree.fromstring(workbook_xml).find(_NAMESPACE + "calcPr")
    needs_recalculation = calculation is not None and calculation.get("fullCalcOnLoad") in _TRUE
    has_placeholders = needs_recalculation and set(formulas.values()) == {"0"}
    structure.uncached_cells.extend(
        cell for cell, value in formulas.items() if value is None or has_placeholders
    )
    return structure


def _is_hidden(element: ElementTree.Element, size_attribute: str) -> bool:
    return element.get("hidden") in _TRUE or float(element.get(size_attribute, 1)) == 0


def _iter_formulas(row: ElementTree.Element) -> Iterator[tuple[int, str | None]]:
    """Yield each formula's column and cached value, or None if it has none."""
    if next(row.iter(_FORMULA), None) is None:
        return
    from openpyxl.utils import coordinate_to_tuple

    column = -1
    for cell in row:
        column = coordinate_to_tuple(cell.attrib["r"])[1] - 1 if "r" in cell.attrib else column + 1
        if cell.find(_FORMULA) is not None:
            value = cell.findtext(_VALUE)
            # An empty value is a result only if the formula's type is text, as for ="".
            yield column, value if cell.get("t") == "str" else value or None
