"""Extract the block of numbers of a table, with its header and its row labels."""

from dataclasses import dataclass, replace

import numpy as np

from heatwire._tabular.cells import CellKind, is_kind
from heatwire._tabular.decimals import ColumnSelection, extract_numbers
from heatwire._tabular.header import find_numeric_header, strip_footer
from heatwire._tabular.table import TextTable
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.notes import Note, make_exclusion_note
from heatwire._utils.types import FloatArray
from heatwire.errors import InputError


@dataclass(frozen=True)
class NumericBlock:
    """A block of numbers, with the text above it and to its left."""

    values: FloatArray
    header: list[str] | None  # a name for each column; or one fewer, if the first has none
    row_labels: list[str] | None
    body: TextTable  # the rows that hold the numbers
    notes: tuple[Note, ...]


def extract_numeric_block(table: TextTable, *, skip_text_columns: bool = False) -> NumericBlock:
    """Extract the numbers of `table`. `skip_text_columns` excludes columns without any."""
    table, margin = strip_footer(table).strip_margin()
    header, body = _split_header_and_body(table)
    notes = list(body.notes)

    has_row_labels = _has_row_labels(body, header)
    start = 1 if has_row_labels else 0
    stop, skipped_columns = _find_numeric_columns(body, header, start, skip_text=skip_text_columns)
    is_triangle = _is_lower_triangle(body, start)
    if not is_triangle:
        _check_row_lengths(body, stop)
    if stop <= start:
        raise InputError("There are no numbers in this table. Check that this is the right file.")

    columns: ColumnSelection = slice(start, stop)  # a slice avoids a copy
    if skipped_columns:
        columns = [column for column in range(start, stop) if column not in skipped_columns]
        notes.append(_make_skipped_columns_note(header or body.get_cells(0), skipped_columns))
        header = header and _drop_columns(header, skipped_columns)
    values = extract_numbers(body, columns)

    # Empty rows and columns are missing nodes, not margins, if the matrix is square with them.
    # A triangle that omits its diagonal is one column wider than its longest row.
    max_width = body.grid.kinds.shape[1] - start + int(is_triangle)
    if header:
        values = _pad_to_header(values, body, len(header), max_width, has_row_labels=has_row_labels)
    elif body.empty_line_numbers and not has_row_labels:
        values = _pad_to_square(
            values, body, margin, stop, max_width, has_title=len(body) < len(table)
        )

    if has_row_labels and header and len(header) == values.shape[1] + 1:
        header = header[1:]  # the corner
    row_labels = body.get_first_column() if has_row_labels else None
    return NumericBlock(values, header, row_labels, body, tuple(notes))


def _split_header_and_body(table: TextTable) -> tuple[list[str] | None, TextTable]:
    """Return the header, if any, and the rows below it, with a note on any skipped titles."""
    header, body_start = find_numeric_header(table)
    if body_start == len(table):
        raise InputError(
            f"There are no rows of numbers in its {format_count(len(table), 'line')}. "
            "Check that this is the right file."
        )
    body = table[body_start:]
    title_count = body_start if header is None else body_start - 1
    if title_count == 0:
        return header, body
    note = Note(f"{format_count(title_count, 'line')} of title skipped", topic="title")
    return header, replace(body, notes=(*body.notes, note))


def _make_skipped_columns_note(headings: list[str], skipped_columns: list[int]) -> Note:
    names = [name for column, name in enumerate(headings) if column in skipped_columns]
    return make_exclusion_note(f"columns without numbers ({format_list(names)})")


def _drop_columns(header: list[str], skipped_columns: list[int]) -> list[str]:
    return [name for column, name in enumerate(header) if column not in skipped_columns]


def _has_row_labels(body: TextTable, header: list[str] | None) -> bool:
    """Return whether the first column is mostly text, or has text that the header also has."""
    text_rows = np.flatnonzero(is_kind(body.grid.kinds[:, 0], CellKind.TEXT))
    if 2 * len(text_rows) > len(body):
        return True
    if not header or len(text_rows) == 0:
        return False
    return body.get_cells(int(text_rows[0]))[0] in header[1:]


def _find_numeric_columns(
    body: TextTable, header: list[str] | None, start: int, *, skip_text: bool
) -> tuple[int, list[int]]:
    """Return the index after the last column in use, and the columns that `skip_text` excludes."""
    max_kinds = body.grid.kinds.max(axis=0)  # TEXT only in a column with text and no number
    skipped_columns: list[int] = []
    if skip_text:
        text_columns = np.flatnonzero(is_kind(max_kinds, CellKind.TEXT)).tolist()
        skipped_columns = [column for column in text_columns if column >= start]
        max_kinds[skipped_columns] = CellKind.EMPTY
    stop = int(np.flatnonzero(max_kinds).max(initial=-1)) + 1
    if skip_text and header:  # trailing columns that have a heading and no values
        skipped_columns += range(stop, min(len(header), len(max_kinds)))
    return stop, skipped_columns


def _is_lower_triangle(body: TextTable, label_count: int) -> bool:
    """Return whether each row has one more cell than the row above, from one or two values."""
    row_lengths = body.grid.row_lengths
    if len(body) <= 1 or row_lengths[0] > label_count + 2:
        return False
    return bool((np.diff(row_lengths) == 1).all())


def _check_row_lengths(body: TextTable, min_length: int) -> None:
    _, kinds, row_lengths = body.grid
    if row_lengths.min() >= min_length:
        return
    modal_length = int(np.bincount(row_lengths).argmax())
    is_ragged = (row_lengths < modal_length) | kinds[:, modal_length:].any(axis=1)
    row = int(is_ragged.argmax())
    raise InputError(
        f"Line {body.line_numbers[row]} has {format_count(row_lengths[row], 'value')}, but other "
        f"lines have {modal_length:,}. The file may be cut short or damaged; every row needs the "
        "same number of cells."
    )


def _pad_to_header(
    values: FloatArray, body: TextTable, name_count: int, max_width: int, *, has_row_labels: bool
) -> FloatArray:
    """Restore empty rows and columns, if the header then names each node and at most a corner."""
    node_count = len(body) if has_row_labels else len(body) + len(body.empty_line_numbers)
    column_count = node_count if has_row_labels else name_count
    if name_count - node_count not in (0, 1) or column_count > max_width:
        return values
    return _pad_missing_cells(values, body, (node_count, column_count), margin=0)


def _pad_to_square(
    values: FloatArray, body: TextTable, margin: int, width: int, max_width: int, *, has_title: bool
) -> FloatArray:
    """Restore the empty rows and the `margin` of an unlabeled matrix, if that makes it square.

    `width` counts the columns up to the last value, and `max_width` also the empty ones after it.
    """
    node_count = len(body) + len(body.empty_line_numbers)
    if margin + width > node_count or margin + max_width - node_count not in (0, 1):
        return values
    # Below a title, the empty cells around a complete matrix are only the layout of a worksheet.
    if has_title and len(body) == width and not np.isnan(values.flat[1:]).any():
        return values
    return _pad_missing_cells(values, body, (node_count, node_count), margin)


def _pad_missing_cells(
    values: FloatArray, body: TextTable, shape: tuple[int, int], margin: int
) -> FloatArray:
    """Embed `values` in NaN of `shape`, with the empty rows at their indices in the file."""
    if values.shape == shape or values.shape[1] > shape[1]:
        return values
    empty_line_numbers = body.empty_line_numbers[: shape[0] - len(body)]
    all_line_numbers = sorted([*body.line_numbers, *empty_line_numbers])
    rows = np.searchsorted(all_line_numbers, body.line_numbers)
    padded = np.full(shape, np.nan)
    padded[rows, margin : margin + values.shape[1]] = values
    return padded
