"""Tokenize a text file or a worksheet into a `TextTable`."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from heatwire._tabular.comments import (
    PARENTHESIZED_COMMAS,
    CommentSummary,
    classify_comments,
    find_comments,
)
from heatwire._tabular.delimiter import detect_delimiter
from heatwire._tabular.streams import get_format_suffix, open_blocks, wrap_parse_errors
from heatwire._tabular.table import (
    MAX_TITLE_ROWS,
    DecimalSeparator,
    TextTable,
    build_table_from_lines,
    build_table_from_rows,
)
from heatwire._utils.formatting import format_list
from heatwire._utils.memory import MAX_NODES, check_memory, check_node_count
from heatwire._utils.notes import Note, NoteKind
from heatwire._utils.types import PathLike
from heatwire._utils.validation import check_encoding
from heatwire.errors import InputError

WorksheetChooser = Callable[[list[str]], str]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
MEMORY_CHECK_MIN_LINES = 1 << 20  # fewer lines are not worth a query of the available memory
BYTES_PER_LINE = 100  # a short str object and its list entry
SPECIAL_CHARACTERS = '\0#%"('  # each needs a pass over the lines, which is skipped if it is absent
MARKUP_PREFIXES = ("<?xml", "<!DOCTYPE", "<html")
DEFAULT_ENCODING = "utf-8"
BYTE_ORDER_MARK = "\ufeff"
MATRIX_MARKET_BANNER = "%%matrixmarket"
DOS_END_OF_FILE = "\x1a"
CELL_WITH_PARENTHESES = re.compile(rf"(?<![^,])[^,(]*{PARENTHESIZED_COMMAS.pattern}[^,]*")


def read_table(
    path: PathLike,
    *,
    decimal: DecimalSeparator | None = None,
    encoding: str | None = None,
    choose_worksheet: WorksheetChooser | None = None,
    limit_nodes: bool = False,
) -> TextTable:
    """Read the rows of a text file or a workbook.

    `choose_worksheet` selects one of the names of several worksheets. With `limit_nodes`, text
    whose rows exceed the limit on nodes is rejected before the rest is read.
    """
    path = Path(path)
    suffix = get_format_suffix(path)
    if suffix in WORKBOOK_SUFFIXES:
        return replace(_read_workbook(path, choose_worksheet), decimal=decimal)
    with open_blocks(path) as blocks:
        return parse_delimited_text(
            blocks,
            decimal,
            encoding=encoding,
            prefer_tabs=suffix == ".tsv",
            limit_nodes=limit_nodes,
        )


def _read_workbook(path: Path, choose_worksheet: WorksheetChooser | None) -> TextTable:
    from heatwire._tabular.excel import read_worksheets

    worksheets = read_worksheets(path)
    names = list(worksheets)
    if len(names) == 1:
        name = names[0]
    elif choose_worksheet:
        name = choose_worksheet(names)
    else:
        raise InputError(
            f"The workbook has several tables ({format_list(names)}). Save one as a separate file."
        )
    table = build_table_from_rows(enumerate(worksheets[name], 1))
    # Every row of a worksheet has the full width, so an empty one is only a blank line.
    note = Note(f"worksheet {name!r}", NoteKind.DETAIL, topic="worksheet")
    return replace(table, empty_line_numbers=(), worksheet=name, notes=(note,))


def parse_delimited_text(
    blocks: Iterable[bytes],
    decimal: DecimalSeparator | None = None,
    *,
    encoding: str | None = None,
    prefer_tabs: bool = False,
    limit_nodes: bool = False,
) -> TextTable:
    """Tokenize text in `encoding` (UTF-8 if None), given in `blocks` that may end anywhere.

    With `prefer_tabs`, a tab in the last row makes it the delimiter. With `limit_nodes`, text
    whose rows exceed the limit on nodes is rejected after the first block.
    """
    lines, special_characters = _decode_lines(blocks, encoding, limit_nodes=limit_nodes)
    _check_is_plain_text(lines, special_characters)

    comments = {}
    if special_characters & {"#", "%"} or lines[0].startswith(("sep=", "`")):
        comments = find_comments(lines)
    for index in comments:
        lines[index] = ""  # not deleted, so that an index still gives the line number
    rows = list(filter(str.strip, lines)) or list(comments.values())
    is_tab_delimited = prefer_tabs and rows and "\t" in rows[-1].strip()
    delimiter = "\t" if is_tab_delimited else detect_delimiter(rows)

    summary = CommentSummary([], "", ())
    if comments:
        row_indices = (index for index, line in enumerate(lines) if line.strip())
        summary = classify_comments(comments, rows, next(row_indices, len(lines)), delimiter)
    for index in summary.data_rows:
        lines[index] = comments[index]

    return replace(
        _tokenize_lines(lines, delimiter, special_characters),
        comment=summary.last_leading_comment,
        decimal=decimal,
        has_semicolons=delimiter == ";",
        notes=summary.notes,
    )


def _decode_lines(
    blocks: Iterable[bytes], encoding: str | None, *, limit_nodes: bool
) -> tuple[list[str], set[str]]:
    """Return the lines, which are the only whole copy of the text, and its special characters."""
    check_encoding(encoding)
    byte_decoder = codecs.getincrementaldecoder(encoding or DEFAULT_ENCODING)()
    decoder = io.IncrementalNewlineDecoder(byte_decoder, translate=True)
    lines = [""]
    special_characters: set[str] = set()
    for block_index, block in enumerate(chain(blocks, [b""])):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            raise _make_decoding_error(error, encoding, len(lines)) from error
        special_characters.update(filter(text.__contains__, SPECIAL_CHARACTERS))
        lines[-1:] = (lines[-1] + text).split("\n")
        if len(lines) > MEMORY_CHECK_MIN_LINES:
            check_memory(BYTES_PER_LINE * len(lines), "Reading this table")
        if limit_nodes and block_index == 0:
            _check_row_width(lines)
    lines[0] = lines[0].removeprefix(BYTE_ORDER_MARK)
    lines[-1] = lines[-1].removesuffix(DOS_END_OF_FILE)
    return lines, special_characters


def _make_decoding_error(error: UnicodeError, encoding: str | None, line_number: int) -> InputError:
    """Return the error for an undecodable block that starts on `line_number`."""
    if isinstance(error, UnicodeDecodeError):
        line_number += error.object.count(b"\n", 0, error.start)
    if encoding is not None:
        return InputError(
            f"This is not {encoding} text (see line {line_number}). `encoding=` applies to every "
            'text file that is read. If they differ, save each as "CSV UTF-8" and omit the option.'
        )
    return InputError(
        f"This is not UTF-8 text (see line {line_number}), and its suffix is not that of another "
        'known format. Name its encoding, such as `encoding="cp1252"` for the CSV of a Western '
        'European Excel or `encoding="utf-16"` for its Unicode Text, or save it as "CSV UTF-8".'
    )


def _check_row_width(lines: list[str]) -> None:
    """Reject a matrix whose first rows already exceed the limit on nodes."""
    longest_line = max(lines[:MAX_TITLE_ROWS], key=len).rstrip("\t;, ")
    delimiter = next((character for character in "\t;," if character in longest_line), None)
    cell_count = len(longest_line.split(delimiter))
    if cell_count > MAX_NODES + 1:  # a row may start with a label
        check_node_count(cell_count)


def _check_is_plain_text(lines: list[str], special_characters: set[str]) -> None:
    if "\0" in special_characters:
        raise InputError(
            "The file contains NUL bytes, so it is damaged or not UTF-8 text. Save it again, or "
            'name its encoding, such as `encoding="utf-16-le"`.'
        )
    first_line = next(filter(str.strip, lines), "")
    if first_line.lstrip().startswith(MARKUP_PREFIXES):
        raise InputError("heatwire does not read XML or HTML as a table. Save it as CSV.")
    if first_line.lower().startswith(MATRIX_MARKET_BANNER):  # it would pass for an edge list
        raise InputError("This is a Matrix Market file. End its name in .mtx.")


def _tokenize_lines(
    lines: list[str], delimiter: str | None, special_characters: set[str]
) -> TextTable:
    """Build a table without quotes, whose delimiter is a comma, a tab or whitespace."""
    if '"' in special_characters:
        return _tokenize_quoted_lines(lines, delimiter)
    may_have_parentheses = delimiter == "," and "(" in special_characters
    if may_have_parentheses and any(map(PARENTHESIZED_COMMAS.search, lines)):
        quoted_lines = [
            CELL_WITH_PARENTHESES.sub(r'"\g<0>"', line) if "(" in line else line for line in lines
        ]
        return _tokenize_quoted_lines(quoted_lines, delimiter)
    if delimiter in (";", "|"):
        lines = [line.replace("\t", " ").replace(delimiter, "\t") for line in lines]
        delimiter = "\t"
    return build_table_from_lines(lines, range(1, len(lines) + 1), delimiter)


def _tokenize_quoted_lines(lines: list[str], delimiter: str | None) -> TextTable:
    """Build a table with the `csv` module, which resolves the quotes."""
    if delimiter is None:
        lines = [" ".join(line.split()) for line in lines]
        delimiter = " "

    # In a wide matrix only the labels are quoted. What follows a line's last quoted cell bypasses
    # `csv`, which is slow. An odd number of quotes means that a cell spans lines.
    suffixes = []
    is_wide = len(lines[len(lines) // 2]) > len(lines)
    if is_wide and not any(line.count('"') % 2 for line in lines):
        prefixes = []
        for line in lines:
            split_index = (line + delimiter).find(delimiter, line.rfind('"') + 1)
            prefixes.append(line[:split_index])
            suffixes.append(line[split_index:].replace(delimiter, "\t"))
        lines = prefixes

    with wrap_parse_errors("CSV"):
        terminated_lines = (line + "\n" for line in lines)
        reader = csv.reader(terminated_lines, delimiter=delimiter, skipinitialspace=True)
        return build_table_from_rows(((reader.line_num, cells) for cells in reader), suffixes)
