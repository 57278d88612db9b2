"""Read the cells of Excel workbooks as text."""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from heatwire._tabular.streams import check_unpacked_size, wrap_parse_errors
from heatwire._utils.memory import check_memory
from heatwire.errors import InputError

# A reference with three column letters or five row digits. Without one, a worksheet is small.
DISTANT_CELL_REFERENCE = re.compile(rb"""r\s*=\s*["'](?:[A-Za-z]{3}|[A-Za-z]{1,2}\d{5})""")
CELL_REFERENCE = re.compile(rb"""r\s*=\s*["']([A-Za-z]+)(\d+)["'][^>/]*>""")
# A worksheet is loaded as a full rectangle, however few cells are filled. Beyond a size that is
# always harmless, the rectangle must be in proportion to the XML.
ALWAYS_ALLOWED_CELLS = 1_000_000
MAX_CELLS_PER_XML_BYTE = 10
MEMORY_PER_XML_BYTE = 5  # an estimate for the cells as Python objects
ALPHABET_SIZE = 26


def read_worksheets(path: Path, *, prefer_numeric: bool = True) -> dict[str, list[list[str]]]:
    """Read the non-empty worksheets. `prefer_numeric` keeps those with rows of numbers, if any."""
    from python_calamine import CalamineWorkbook

    worksheets = {}
    with wrap_parse_errors("Excel"):
        _check_workbook_size(path)
        with CalamineWorkbook.from_path(path) as workbook:
            for name in workbook.sheet_names:
                rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
                if rows:
                    worksheets[name] = rows
    if not worksheets:
        raise InputError("The workbook is empty. Check the step that wrote it.")
    numeric_names = [name for name, rows in worksheets.items() if sum(map(_has_number, rows)) > 1]
    names = numeric_names if prefer_numeric and numeric_names else list(worksheets)
    return {name: [list(map(_format_cell, row)) for row in worksheets[name]] for name in names}


def _format_cell(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _has_number(row: Iterable[object]) -> bool:
    return any(isinstance(cell, int | float) for cell in row)


def _check_workbook_size(path: Path) -> None:
    """Reject a workbook that would exhaust memory, before the parser allocates it."""
    with zipfile.ZipFile(path) as archive:
        unpacked_size = sum(member.file_size for member in archive.infolist())
        check_unpacked_size(unpacked_size, path.stat().st_size)
        check_memory(MEMORY_PER_XML_BYTE * unpacked_size, "Reading this workbook")
        for member in archive.infolist():
            xml = archive.read(member)  # this also verifies the checksum
            if b"sheetData" in xml and DISTANT_CELL_REFERENCE.search(xml):
                _check_worksheet_extent(xml)


def _check_worksheet_extent(xml: bytes) -> None:
    row_count = 0
    last_column = b""
    for reference in CELL_REFERENCE.finditer(xml):
        row_count = max(row_count, int(reference[2]))
        column = reference[1].upper()
        last_column = max(last_column, column, key=lambda letters: (len(letters), letters))
    column_count = 0
    for letter in last_column:  # bijective base 26: A is 1, AA is 27
        column_count = column_count * ALPHABET_SIZE + letter - ord("A") + 1
    if row_count * column_count > max(MAX_CELLS_PER_XML_BYTE * len(xml), ALWAYS_ALLOWED_CELLS):
        raise InputError(
            f"A worksheet extends to column {last_column.decode()} and row {row_count:,}, far past "
            "its table. Delete the cells outside the table, or save the table as CSV."
        )
