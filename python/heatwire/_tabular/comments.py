"""Comment lines, and the rows that only resemble them because a name starts with # or %."""

import re
from typing import NamedTuple

from heatwire._tabular.cells import CellKind, KindBytes, classify_cells, has_number
from heatwire._utils.formatting import format_list
from heatwire._utils.notes import Note, make_exclusion_note

# Also Markdown fences and Excel's "sep=;", but not Excel's error values or a heading "#".
COMMENT = re.compile(r'\s*"?(?:#(?![,;"]|N/A|DIV/0|NUM!)|%|```)|sep=.$')
COMMENT_PREFIX_CHARACTERS = ' \t"#%'
NAME_PREFIX = re.compile(r'\s*"|\s*[#%][^\s#%]')  # quoted, or with no space after the # or %
QUOTED_CELL = re.compile(r'"(.*?)"')
PARENTHESIZED_COMMAS = re.compile(r"\([^(),]*,[^()]*\)")  # "Insula (38,2,-3)" is one cell


class CommentSummary(NamedTuple):
    """The outcome of `classify_comments`."""

    data_rows: list[int]  # the indices of the lines that are rows after all
    last_leading_comment: str  # the last one above the table, which may be its header
    notes: tuple[Note, ...]  # on the comments within the table that look like rows


def find_comments(lines: list[str]) -> dict[int, str]:
    """Return the lines that start like a comment, by index."""
    return {index: line for index, line in enumerate(lines) if COMMENT.match(line)}


def classify_comments(
    comments: dict[int, str], rows: list[str], first_row_index: int, delimiter: str | None
) -> CommentSummary:
    """Tell true `comments` from rows that start with a name such as ``#x``.

    `rows` are the other non-blank lines, of which the first has the index `first_row_index`.
    """
    typical_kinds = _classify_raw_line(rows[len(rows) // 2], delimiter)
    first_kinds = _classify_raw_line(rows[0], delimiter)
    has_header = len(first_kinds) == len(typical_kinds) and CellKind.TEXT in first_kinds
    has_names = has_header or CellKind.TEXT in typical_kinds[:2]

    data_rows = []
    last_leading_comment = ""
    excluded_line_numbers = []
    for index, line in comments.items():
        kinds = _classify_raw_line(line, delimiter)
        is_row_shaped = _has_row_shape(kinds, typical_kinds)
        is_inside_table = index > first_row_index
        is_data = (
            is_row_shaped
            and has_names
            and _has_leading_name(line, typical_kinds, delimiter)
            # A line of text above the table is a title, unless it starts with a node's name.
            and (is_inside_table or has_number(kinds) or _has_recurring_name(line, rows, delimiter))
        )
        if is_data:
            data_rows.append(index)
            first_row_index = min(first_row_index, index)
        elif not is_inside_table:
            last_leading_comment = line.lstrip(COMMENT_PREFIX_CHARACTERS).rstrip()
        elif is_row_shaped:
            excluded_line_numbers.append(index + 1)

    if not excluded_line_numbers:
        return CommentSummary(data_rows, last_leading_comment, ())
    note = make_exclusion_note(
        f"comments on the lines {format_list(excluded_line_numbers)}", topic="comments"
    )
    return CommentSummary(data_rows, last_leading_comment, (note,))


def _classify_raw_line(line: str, delimiter: str | None) -> KindBytes:
    """Classify the cells of a line that may still have delimiters in quotes or parentheses."""
    line = QUOTED_CELL.sub(lambda match: match[1].replace(delimiter or " ", "."), line)
    return classify_cells(PARENTHESIZED_COMMAS.sub("", line), delimiter)


def _has_row_shape(kinds: KindBytes, typical_kinds: KindBytes) -> bool:
    """Return whether a line has a typical row's width, and no text where that has numbers."""
    if len(kinds) != len(typical_kinds) or len(kinds) <= 1:
        return False
    return not any(
        kind == CellKind.TEXT and typical_kind >= CellKind.NUMBER
        for kind, typical_kind in zip(kinds[1:], typical_kinds[1:], strict=True)
    )


def _has_leading_name(line: str, typical_kinds: KindBytes, delimiter: str | None) -> bool:
    """Return whether the # or % belongs to a name, rather than commenting out a numeric row."""
    if not NAME_PREFIX.match(line):
        return False
    if typical_kinds[0] < CellKind.NUMBER:
        return True
    uncommented_kinds = _classify_raw_line(line.lstrip(COMMENT_PREFIX_CHARACTERS), delimiter)
    return not has_number(uncommented_kinds[:1])


def _has_recurring_name(line: str, rows: list[str], delimiter: str | None) -> bool:
    first_cell = line.split(delimiter)[0]
    return any(first_cell in row.split(delimiter) for row in rows)
