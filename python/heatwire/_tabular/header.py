"""Separate the titles, the header, the body and the footer of a table.

`_scan_rows` is the one search for a header. What a header looks like depends on what the body
holds, so each family of layouts gives the scan a rule that assigns a `RowRole` to a row.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from heatwire._tabular.cells import CellKind, KindBytes, count_numbers, count_text, has_number
from heatwire._tabular.table import MAX_TITLE_ROWS, TextTable
from heatwire._utils.notes import Note

# A title of a few words can match the width of a table this narrow by chance.
MAX_NARROW_WIDTH = 4
ENDPOINT_COUNT = 2
MIN_NUMBERED_HEADER_CELLS = 3  # two integers are as likely to be an edge or a row of weights
MIN_SENTENCE_WORDS = 3  # fewer may be the label of a row that is empty or truncated


class RowRole(Enum):
    """The part that a row near the top plays in its table."""

    TITLE = auto()  # skipped, as is a row of units
    HEADER = auto()  # replaces any earlier header
    BODY = auto()  # ends the search


class Header(NamedTuple):
    """The column names of a table, if it has any, and the index of the first row of its body."""

    names: list[str] | None
    body_start: int


# Takes the index of a row and the header found above it, if any.
RowRule = Callable[[int, list[str] | None], RowRole]


def _scan_rows(table: TextTable, classify_row: RowRule, max_rows: int = MAX_TITLE_ROWS) -> Header:
    """Classify rows from the top, until the body starts or `max_rows` have been seen."""
    names = None
    stop = min(len(table), max_rows)
    for row in range(stop):
        role = classify_row(row, names)
        if role is RowRole.BODY:
            return Header(names, row)
        if role is RowRole.HEADER:
            names = table.get_cells(row)
    return Header(names, stop)


def parse_comment_header(table: TextTable, column_count: int) -> list[str] | None:
    """Return the leading comment as a header, if it names each column, as `numpy.savetxt` does."""
    is_setting = ":" in table.comment or "=" in table.comment
    if is_setting or column_count <= 1:
        return None
    for delimiter in ("\t", ";", "|", ",", None):
        names = [name.strip(' "').lstrip("#%") for name in table.comment.split(delimiter)]
        if len(names) == column_count and len(set(names) - {""}) == column_count:
            return names
    return None


def find_numeric_header(table: TextTable) -> Header:
    """Find the header of a matrix or of signals: a row of names that spans the numbers."""
    width = max(table.median_width, len(table.get_kinds(-1)))
    has_row_numbers = table.get_cells(-1)[0] == str(len(table) - 1)

    def is_spanning(row: int, kinds: KindBytes) -> bool:
        filled_count = len(kinds) - kinds[1:].count(CellKind.EMPTY)  # the corner may be empty
        if filled_count == width:
            return True
        is_wide = width > MAX_NARROW_WIDTH
        rows_below = len(table) - row - 1
        # R writes no heading above its row labels.
        if filled_count == width - 1 and (rows_below == filled_count or is_wide or has_row_numbers):
            return True
        # With explicit delimiters, a header of the wrong length is an error, not a title.
        is_malformed = filled_count > width or (is_wide and 2 * filled_count > width)
        return table.delimiter is not None and is_malformed

    def classify_row(row: int, names: list[str] | None) -> RowRole:
        kinds = table.get_kinds(row)
        text_count = count_text(kinds[1:])
        number_count = count_numbers(kinds[1:])
        spans_table = is_spanning(row, kinds)
        if spans_table and text_count > number_count and not (names and number_count):
            # A second row of text with fewer distinct cells than the first holds units.
            is_units = len(set(table.get_cells(row))) < len(set(names or ()))
            return RowRole.TITLE if is_units else RowRole.HEADER
        if names:
            return RowRole.BODY
        if spans_table and _is_node_number_header(table, row, kinds, width):
            return RowRole.HEADER
        is_numeric = number_count > 0 and (spans_table or number_count > text_count + 1)
        return RowRole.BODY if is_numeric or CellKind.TEXT not in kinds else RowRole.TITLE

    return _scan_rows(table, classify_row)


def _is_node_number_header(table: TextTable, row: int, kinds: KindBytes, width: int) -> bool:
    """Return whether a row with numbers is a header, such as ``ROI, 1, 2`` or ``1, 2, 3a``."""
    rows_below = len(table) - row - 1
    is_long_enough = len(kinds) >= MIN_NUMBERED_HEADER_CELLS
    lacks_corner = is_long_enough and len(kinds) == rows_below == width - 1
    if rows_below == 0 or not (CellKind.TEXT in kinds or lacks_corner):
        return False
    cells = table.get_cells(row)
    numbers = [cell for cell, kind in zip(cells, kinds, strict=False) if kind >= CellKind.NUMBER]
    if len(set(cells)) < len(cells) or not all(map(str.isdecimal, numbers)):
        return False
    if CellKind.TEXT in kinds[1:]:
        return rows_below == width or kinds[0] < CellKind.NUMBER
    next_kinds = table.get_kinds(row + 1)
    if kinds[0] == CellKind.TEXT:  # a corner, unless the rows below have labels too
        is_heading = len(cells) >= MIN_NUMBERED_HEADER_CELLS and cells[0][0].isalpha()
        return is_heading and next_kinds[0] != CellKind.TEXT
    return len(next_kinds) == width


def iter_edge_header_candidates(table: TextTable) -> Iterator[tuple[list[str], int]]:
    """Yield the cells of each line that may name the endpoints of edges, and its body's start."""
    width = table.median_width
    comment_names = parse_comment_header(table, width)
    if comment_names:
        yield comment_names, 0

    def classify_row(row: int, names: list[str] | None) -> RowRole:
        kinds = table.get_kinds(row)
        if len(kinds) < width:
            return RowRole.TITLE
        return RowRole.HEADER if count_text(kinds) >= ENDPOINT_COUNT else RowRole.BODY

    for row in range(_scan_rows(table, classify_row).body_start):
        if classify_row(row, None) is RowRole.HEADER:
            yield table.get_cells(row), row + 1


def find_named_edge_header(table: TextTable) -> Header | None:
    """Find the first row of two names and a weight, and any header directly above it.

    Returns None if no row has that form.
    """
    width = table.median_width

    def classify_row(row: int, names: list[str] | None) -> RowRole:
        kinds = table.get_kinds(row)
        is_edge = len(kinds) == width and (width == ENDPOINT_COUNT or has_number(kinds[2:]))
        return RowRole.BODY if is_edge else RowRole.TITLE

    body_start = _scan_rows(table, classify_row).body_start
    if body_start == min(len(table), MAX_TITLE_ROWS):
        return None
    has_header = body_start > 0 and len(table.get_kinds(body_start - 1)) == width
    return Header(table.get_cells(body_start - 1) if has_header else None, body_start)


def find_node_table_header(
    table: TextTable, has_known_heading: Callable[[list[str]], bool]
) -> Header:
    """Find the header of a node table: no number, and a known heading or numbers below it."""

    def classify_row(row: int, names: list[str] | None) -> RowRole:
        if names is not None or row == len(table) - 1:
            return RowRole.BODY
        kinds = table.get_kinds(row)
        # pandas writes an empty corner and then numbers as headings.
        if has_number(kinds) and kinds[0] != CellKind.EMPTY:
            return RowRole.BODY
        if _is_node_table_header(table, row, has_known_heading):
            return RowRole.HEADER
        is_label_list = table.median_width == 1 and row > 0
        return RowRole.BODY if is_label_list else RowRole.TITLE

    header = _scan_rows(table, classify_row)
    if header.names is not None:
        return header
    # Without a header, a row of text is a node, so no row is skipped as a title.
    names = parse_comment_header(table, table.median_width)
    if names and has_known_heading(names) and has_number(table.get_kinds(0)):
        return Header(names, 0)
    return Header(None, 0)


def _is_node_table_header(
    table: TextTable, row: int, has_known_heading: Callable[[list[str]], bool]
) -> bool:
    cells = table.get_cells(row)
    next_kinds = table.get_kinds(row + 1)
    if table.delimiter:
        may_be_header = len(cells) >= table.median_width
    else:  # a name such as "Region A" must not be split into two headings
        may_be_header = len(cells) == 1 or has_number(next_kinds) or cells[0].lower() == "name"
    if may_be_header and has_known_heading(cells):
        return True
    if len(cells) != table.median_width or len(cells) <= 1:
        return False
    # Unknown headings need numbers below: in any column if the row is delimited and all text,
    # and otherwise in the first column, which then holds ids.
    is_delimited_text = table.delimiter is not None and min(table.get_kinds(row)) == CellKind.TEXT
    return has_number(next_kinds if is_delimited_text else next_kinds[:1])


def strip_footer(table: TextTable) -> TextTable:
    """Return the table without the sentences below it, and with a note if there were any."""
    min_stop = max(1, len(table) - MAX_TITLE_ROWS)
    stop = len(table)
    while stop > min_stop and _is_sentence(table, stop - 1):
        stop -= 1
    if stop == len(table):
        return table
    note = Note(f"text from line {table.line_numbers[stop]} on skipped", topic="footer")
    return replace(table[:stop], notes=(*table.notes, note))


def _is_sentence(table: TextTable, row: int) -> bool:
    kinds = table.get_kinds(row)
    if not table.delimiter:
        is_mostly_text = 2 * count_text(kinds) > len(kinds) + 1
        has_enough_words = len(kinds) >= MIN_SENTENCE_WORDS
        return is_mostly_text and has_enough_words and len(kinds) != table.median_width
    if list(kinds[:2]) != [CellKind.TEXT] or table.median_width == 1:
        return False
    text = table.get_cells(row)[0]
    if text.count(" ") + 1 < MIN_SENTENCE_WORDS:
        return False
    # Text that recurs near the top is a long label, which the header also has.
    return not any(text in line for line in table.lines[: min(row, MAX_TITLE_ROWS)])
