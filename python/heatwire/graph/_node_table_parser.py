"""Parse a tokenized table as a label list, a lookup table or a table of coordinates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from heatwire._tabular.cells import is_number
from heatwire._tabular.decimals import extract_numbers
from heatwire._tabular.header import find_node_table_header
from heatwire._tabular.table import TextTable, build_table_from_rows
from heatwire._utils.formatting import format_list
from heatwire._utils.types import BoolArray, FloatArray
from heatwire.errors import InputError
from heatwire.graph._labels import format_label, make_unique_labels, parse_integer_labels
from heatwire.graph._node_columns import (
    AXIS_COUNT,
    BLANK_COLUMN,
    classify_column,
    has_known_heading,
    infer_roles_from_header,
    infer_roles_from_position,
)
from heatwire.graph._node_table import NodeTable

MAX_LISTED_COLUMNS = 30  # in an error message
ID_AND_NAME_CELLS = 2
MRTRIX_LEADING_CELLS = 3  # an id, a short name and a long name, before the color


def parse_node_table(
    table: TextTable, label_column: str | int | None = None, *, expects_coordinates: bool = False
) -> NodeTable:
    """Parse the names, ids and coordinates of nodes, as far as `table` has them.

    `label_column` is the heading or the number, from 1, of the column of names. With
    `expects_coordinates`, three small integers in a row are coordinates and not a color.
    """
    table, _ = table.strip_margin()
    if len(table) == 1:  # a label list on one line
        return NodeTable(make_unique_labels(table.get_cells(0)))

    header, body = _split_header_and_body(table, label_column)
    columns = body.get_columns(len(header) if header else body.grid.kinds.shape[1])
    column_types = "".join(map(classify_column, columns, map(bytes, body.grid.kinds.T)))
    column_types = column_types.ljust(len(columns), BLANK_COLUMN)
    if header:
        roles = infer_roles_from_header(header, columns, column_types)
    else:
        roles = infer_roles_from_position(
            columns,
            column_types,
            expects_coordinates=expects_coordinates,
            has_name_column=label_column is not None,
        )

    headings = header or [str(column + 1) for column in range(len(columns))]
    names = roles.names
    if label_column is not None:
        names = columns[_find_label_column(headings, label_column)]
    if names and not all(names):
        raise InputError(f"Line {body.line_numbers[names.index('')]} has no name. Give it one.")
    return NodeTable(
        names=make_unique_labels(names) if names else None,
        ids=None if roles.id_column is None else parse_integer_labels(columns[roles.id_column]),
        coordinates=_extract_coordinates(body, roles.axis_columns, column_types),
        columns={
            name: tuple(map(format_label, cells))
            for name, cells in zip(headings, columns, strict=True)
            if name
        },
    )


def _extract_coordinates(
    body: TextTable, axis_columns: list[int], column_types: str
) -> FloatArray | None:
    """Return the values of `axis_columns`, or None if there are none or all are blank."""
    if all(column_types[column] == BLANK_COLUMN for column in axis_columns):
        return None
    row_width = body.grid.kinds.shape[1]
    if max(axis_columns) >= row_width:
        raise InputError(
            f"The header has a coordinate in column {max(axis_columns) + 1}, but the rows have "
            f"only {row_width} cells. Give each row one cell for each heading."
        )
    return extract_numbers(body, axis_columns)


def _split_header_and_body(
    table: TextTable, label_column: str | int | None
) -> tuple[list[str] | None, TextTable]:
    """Return the header, if any, and a body in which each name is one cell."""
    header, body_start = find_node_table_header(table, has_known_heading)
    body = table[body_start:]
    if not header and not label_column and _has_commas_within_names(body):
        body = replace(body, delimiter=None)
    header_width = len(header or ())
    if body.delimiter is None and (body.grid.row_lengths != header_width).any():
        body = _join_multiword_names(body, may_be_list=not header and not label_column)
        if body.median_width != header_width:
            header = None
    return header, body


def _has_commas_within_names(body: TextTable) -> bool:
    """Return whether the commas are punctuation, as in "Cingulate, anterior"."""
    if body.delimiter != "," or is_number(body.grid.kinds).any():
        return False
    return all(line.count(",") == line.count(", ") for line in body.lines)


def _find_label_column(headings: list[str], label_column: str | int) -> int:
    """Return the index of the column with this heading, in any case, or else this number."""
    key = str(label_column).lower()
    lowercase_headings = [heading.lower() for heading in headings]
    column_numbers = [str(column + 1) for column in range(len(headings))]
    for keys in (lowercase_headings, column_numbers):
        if key in keys:
            return keys.index(key)
    raise InputError(
        f"There is no column {label_column!r}. Give `label_column=` one of "
        f"{format_list(headings, MAX_LISTED_COLUMNS)}."
    )


def _join_multiword_names(table: TextTable, *, may_be_list: bool) -> TextTable:
    """Rebuild a whitespace-delimited table so that a name with spaces is one cell.

    The name lies between a fixed number of leading cells and a fixed number of trailing cells.
    With `may_be_list`, a leading number that is no id is part of the name.
    """
    rows, leading_count, trailing_count = _split_rows(table, may_be_list=may_be_list)
    has_ids = leading_count == 1
    node_count = len({row[0] for row in rows}) if has_ids else len(rows)  # ids may repeat

    def join_names(excluded_count: int) -> list[str]:
        return [" ".join(row[leading_count : len(row) - excluded_count]).strip() for row in rows]

    def are_distinct(names: Sequence[str]) -> bool:
        return len(set(names)) >= node_count

    # The first trailing integer is part of the name, as in "Area 4", if only it makes names unique.
    if (
        trailing_count not in (0, AXIS_COUNT)
        and parse_integer_labels(filter(None, (row[-trailing_count] for row in rows)))
        and not are_distinct(join_names(trailing_count))
        and are_distinct(join_names(trailing_count - 1))
    ):
        trailing_count -= 1

    is_mrtrix_table = (
        has_ids
        and trailing_count > 0
        and (table.grid.row_lengths == MRTRIX_LEADING_CELLS + trailing_count).all()
        and are_distinct([row[1] for row in rows])
        and are_distinct([row[2] for row in rows])
    )
    if not is_mrtrix_table:
        rows = [
            [*row[:leading_count], *filter(None, [name]), *row[len(row) - trailing_count :]]
            for row, name in zip(rows, join_names(trailing_count), strict=True)
        ]
    return build_table_from_rows(zip(table.line_numbers, rows, strict=True))


def _split_rows(table: TextTable, *, may_be_list: bool) -> tuple[list[list[str]], int, int]:
    """Return the words of each row, and how many precede and follow the name.

    A row that lacks the cells after the name is padded with empty ones.
    """
    rows = [line.split() for line in table.lines]
    is_complete = _find_complete_rows(table)
    leading_count, trailing_count = _count_cells_around_name(table, is_complete)
    if may_be_list and leading_count == 1 and not _are_leading_numbers_ids(rows, trailing_count):
        leading_count = 0
        if trailing_count < AXIS_COUNT:  # without an id, only x, y and z follow the name
            trailing_count = 0
    for row in np.flatnonzero(~is_complete):
        rows[row] += [""] * trailing_count
    return rows, leading_count, trailing_count


def _find_complete_rows(table: TextTable) -> BoolArray:
    """Mark the rows that end in a number, if most do and all start with an id; otherwise all.

    The other rows lack the codes that follow the name, as the unused regions of AAL3 do.
    """
    _, kinds, row_lengths = table.grid
    is_numeric_cell = is_number(kinds)
    ends_in_number: BoolArray = is_numeric_cell[np.arange(len(table)), row_lengths - 1]
    if is_numeric_cell[:, 0].all() and 2 * ends_in_number.sum() > len(table):
        return ends_in_number
    return np.ones(len(table), dtype=bool)


def _are_leading_numbers_ids(rows: list[list[str]], trailing_count: int) -> bool:
    """Return whether the first cells are ids, which repeat only to give a region a second name.

    That takes a lookup table: one with further numbers, or with distinct names of one word.
    """
    distinct_count = len({row[0] for row in rows})
    if distinct_count == len(rows):
        return True
    one_word_names = {row[1] for row in rows if len(row) == ID_AND_NAME_CELLS}
    is_lookup_table = trailing_count > 0 or len(one_word_names) == len(rows)
    return is_lookup_table and 2 * distinct_count > len(rows)


def _compute_numeric_column_mask(is_numeric_cell: BoolArray) -> list[bool]:
    return [bool(column.all()) for column in is_numeric_cell.T]


def _count_cells_around_name(table: TextTable, is_complete: BoolArray) -> tuple[int, int]:
    """Count the numeric columns before the name, and the cells from the next numeric column on."""
    is_numeric_cell = is_number(table.grid.kinds[is_complete])
    row_lengths = table.grid.row_lengths[is_complete]
    leading_count = [*_compute_numeric_column_mask(is_numeric_cell), False].index(False)

    # Names differ in their number of words, so the columns after them align at the right.
    min_length = row_lengths.min()
    right_aligned = [
        row[length - min_length : length]
        for row, length in zip(is_numeric_cell, row_lengths, strict=True)
    ]
    is_numeric_after_name = _compute_numeric_column_mask(np.array(right_aligned))[
        leading_count + 1 :
    ]
    if True not in is_numeric_after_name:
        return leading_count, 0
    trailing = is_numeric_after_name[is_numeric_after_name.index(True) :]
    # Without an id, trailing numbers belong to the name unless they can be x, y and z.
    if leading_count == 0 and sum(trailing[:AXIS_COUNT]) < AXIS_COUNT:
        return 0, 0
    return leading_count, len(trailing)
