"""Read a table that must have a header, such as ``participants.tsv``, as columns of text."""

import re
from pathlib import Path

from heatwire._tabular.header import Header, parse_comment_header
from heatwire._tabular.parser import WORKBOOK_SUFFIXES, read_table
from heatwire._tabular.streams import get_format_suffix
from heatwire._tabular.table import TextTable, build_table_from_rows
from heatwire._utils.formatting import add_error_context, format_count, format_list
from heatwire._utils.types import PathLike
from heatwire.errors import InputError

SAMPLE_ROW_COUNT = 50  # enough rows to contain each common category of a column
NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)*")
# Such a heading belongs above the first column, so its header does not omit R's row names.
ID_HEADING = re.compile(r"id$|subj|partic|name|code|sample|scan|file|animal", re.IGNORECASE)


def read_columns(
    path: PathLike, *, worksheet: str | None = None, encoding: str | None = None
) -> dict[str, list[str]]:
    """Read the columns by heading. A column of row names has the heading ""."""
    with add_error_context(path):
        if worksheet is None:
            table = read_table(path, choose_worksheet=_reject_several_worksheets, encoding=encoding)
        else:
            table = _read_worksheet(Path(path), worksheet)
        table, _ = table.strip_margin()
        header = _find_header(table)
        headings = header.names or []
        repeated_headings = {name for name in headings if name and headings.count(name) > 1}
        if repeated_headings:
            raise InputError(
                f"Several columns are called {format_list(sorted(repeated_headings))}. Rename them."
            )
        body = table[header.body_start :]
        columns = body.get_columns(len(headings))
        _check_short_rows(body, columns)
        return {
            heading: cells
            for heading, cells in zip(headings, columns, strict=True)
            if heading or any(cells)
        }


def _reject_several_worksheets(names: list[str]) -> str:
    raise InputError(
        f"The workbook has several tables ({format_list(names)}). Choose one with `worksheet=`."
    )


def _read_worksheet(path: Path, name: str) -> TextTable:
    from heatwire._tabular.excel import read_worksheets

    if get_format_suffix(path) not in WORKBOOK_SUFFIXES:
        raise InputError("This file is not an Excel workbook. Remove `worksheet=`.")
    worksheets = read_worksheets(path, prefer_numeric=False)
    if name not in worksheets:
        raise InputError(
            f"There is no worksheet {name!r}. Give `worksheet=` one of {format_list(worksheets)}."
        )
    return build_table_from_rows(enumerate(worksheets[name], 1))


def _find_header(table: TextTable) -> Header:
    """Find the first row of full width or, if that row holds data, the header above it."""
    width = table.median_width
    first_row = next(row for row in range(len(table)) if len(table.get_kinds(row)) >= width)
    cells = table.get_cells(first_row)
    sample = table[first_row + 1 : first_row + 1 + SAMPLE_ROW_COUNT]
    later_rows = [sample.get_cells(row) for row in range(len(sample))]
    is_like_data = []
    for column, cell in enumerate(cells):
        patterns = {_mask_numbers(row[column]) for row in later_rows if column < len(row)}
        is_like_data.append(bool(cell) and _mask_numbers(cell) in patterns)
    # One heading can resemble its column by chance, as "patient" or "2020" does. That counts only
    # if there is another candidate for the header, or if the column is that of the ids.
    if any(is_like_data):
        comment_headings = parse_comment_header(table, max(map(len, [cells, *later_rows])))
        if comment_headings and first_row == 0:
            return Header(comment_headings, 0)
        if first_row > 0 and len(table.get_cells(first_row - 1)) > 1:
            return _complete_short_header(table, first_row, len(cells))
    if is_like_data[0]:
        raise InputError(
            f"The table has no header: line {table.line_numbers[first_row]} holds data "
            f"({format_list(cells, 3)}). Add a first line that names each column."
        )
    return Header(cells, first_row + 1)


def _mask_numbers(cell: str) -> str:
    """Replace each number by 0, so that ``sub-01`` and ``sub-12`` become equal."""
    return NUMBER.sub("0", cell)


def _complete_short_header(table: TextTable, body_start: int, width: int) -> Header:
    """Add the heading that R omits above its row names. Any other short header is an error."""
    headings = table.get_cells(body_start - 1)
    row_names = table[body_start:].get_first_column()
    if len(headings) == width - 1 and len(set(row_names)) == len(row_names):
        # R numbers the rows by default, and the next column then holds the ids, which vary.
        next_cells = {tuple(table.get_cells(row)[1:2]) for row in range(body_start, len(table))}
        has_row_numbers = all(map(str.isdecimal, row_names)) and len(next_cells) > len(headings)
        if has_row_numbers or not ID_HEADING.search(headings[0]):
            return Header(["", *headings], body_start)
    raise InputError(
        f"Line {table.line_numbers[body_start - 1]} has {format_count(len(headings), 'cell')}, "
        f"but the rows have {width:,}. Give each column a heading."
    )


def _check_short_rows(body: TextTable, columns: list[list[str]]) -> None:
    """Reject a short row unless it appears to lack only empty cells at its end."""
    cell_counts = [len(line.split(body.delimiter)) for line in body.lines]
    short_rows = [row for row, count in enumerate(cell_counts) if count < len(columns)]
    if not short_rows:
        return
    full_rows = [row for row, count in enumerate(cell_counts) if count >= len(columns)]
    patterns = [{_mask_numbers(column[row]) for row in full_rows} for column in columns]
    for row in short_rows:
        count = cell_counts[row]
        has_misplaced_cell = any(
            _is_misplaced(columns[column][row], patterns[column]) for column in range(count)
        )
        # Without a delimiter, nothing shows which cell is absent.
        if has_misplaced_cell or body.delimiter is None:
            raise InputError(
                f"Line {body.line_numbers[row]} has {format_count(count, 'cell')}, but the header "
                f"has {len(columns):,}. Separate all cells alike, and write n/a for no value."
            )


def _is_misplaced(cell: str, column_patterns: set[str]) -> bool:
    """Return whether `cell` may be two cells joined by a space, or a number in a text column."""
    if not column_patterns or _mask_numbers(cell) in column_patterns:
        return False
    return " " in cell or bool(NUMBER.fullmatch(cell))
