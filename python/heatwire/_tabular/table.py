"""A tokenized table: its rows, and their cells as text, kinds and values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from heatwire._core import parse_cells
from heatwire._tabular.cells import KindArray, KindBytes, classify_cells
from heatwire._utils.memory import check_memory
from heatwire._utils.notes import Note
from heatwire._utils.types import FloatArray, IntArray
from heatwire.errors import InputError

DecimalSeparator = Literal[".", ","]

MAX_TITLE_ROWS = 30  # the header is within this many rows of the top, and the footer of the end
SAMPLE_ROW_COUNT = 9  # enough for a majority that a few malformed rows do not change
BYTES_PER_CELL = 10  # a float64, a kind and a mask
# Spreadsheets prefix a quote to text that would otherwise be evaluated as a formula.
FORMULA_ESCAPES = ("'=", "'+", "'-", "'@")


class CellGrid(NamedTuple):
    """Every cell of a table. Short rows are padded with empty cells, whose value is NaN."""

    values: FloatArray
    kinds: KindArray
    row_lengths: IntArray  # before padding


@dataclass(frozen=True)
class TextTable:
    """The non-empty rows of a table. Each stays one string, which is parsed only on request."""

    lines: Sequence[str]
    line_numbers: Sequence[int]  # in the file, from 1
    delimiter: str | None  # a comma, a tab, or None for runs of whitespace
    empty_line_numbers: Sequence[int] = ()  # of the rows that hold only delimiters
    comment: str = ""  # the last comment above the rows
    decimal: DecimalSeparator | None = None  # as the user declared it
    has_semicolons: bool = False  # in the locales that delimit with them, 1.234 may mean 1234
    worksheet: str | None = None  # its name, if the table comes from a workbook
    notes: tuple[Note, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, lines=self.lines[rows], line_numbers=self.line_numbers[rows])

    def _get_trimmed_line(self, row: int) -> str:
        return self.lines[row].rstrip(f"{self.delimiter or ''} ")

    def get_cells(self, row: int) -> list[str]:
        """Return the text of the cells of `row`, without trailing empty cells."""
        return _split_cells(self._get_trimmed_line(row), self.delimiter)

    def get_kinds(self, row: int) -> KindBytes:
        """Return the kinds of the cells of `row`, without trailing empty cells."""
        return classify_cells(self._get_trimmed_line(row), self.delimiter)

    @cached_property
    def sample_kinds(self) -> list[KindBytes]:
        """The kinds in a sample of the rows of the body."""
        return [self.get_kinds(row) for row in sample_body_rows(len(self))]

    @property
    def median_width(self) -> int:
        """The median number of cells in the sampled rows."""
        widths = sorted(map(len, self.sample_kinds))
        return widths[len(widths) // 2]

    @cached_property
    def grid(self) -> CellGrid:
        """The value and the kind of every cell."""
        check_memory(BYTES_PER_CELL * len(self) * self.median_width, "Reading this table")
        values, kinds, cell_counts = parse_cells(self.lines, ord(self.delimiter or " "))
        row_lengths = np.array(cell_counts)
        width = row_lengths.max()
        if row_lengths.min() == width:
            return CellGrid(values.reshape(-1, width), kinds.reshape(-1, width), row_lengths)

        check_memory(BYTES_PER_CELL * len(self) * width, "Reading this table")
        is_present = np.arange(width) < row_lengths[:, None]
        padded_values = np.full(is_present.shape, np.nan)
        padded_values[is_present] = values
        padded_kinds = np.zeros(is_present.shape, np.uint8)
        padded_kinds[is_present] = kinds
        return CellGrid(padded_values, padded_kinds, row_lengths)

    def get_first_column(self) -> list[str]:
        """Return the text of the first cell of each row, without splitting the rest."""
        return [_clean_cell("".join(line.split(self.delimiter, 1)[:1])) for line in self.lines]

    def get_columns(self, column_count: int) -> list[list[str]]:
        """Return the text of `column_count` columns. Short rows are padded with empty cells."""
        delimiter = self.delimiter
        if delimiter and {line.count(delimiter) for line in self.lines} == {column_count - 1}:
            # One split of the whole text is much faster than a list for each row.
            flat_cells = _split_cells(delimiter.join(self.lines), delimiter)
        else:
            flat_cells = []
            for row, line_number in enumerate(self.line_numbers):
                cells = self.get_cells(row)
                if len(cells) > column_count:
                    raise InputError(
                        f"Line {line_number} has {len(cells):,} cells, but the table has "
                        f"{column_count:,} columns. Quote the cells that contain the delimiter."
                    )
                flat_cells += cells + [""] * (column_count - len(cells))
        return [flat_cells[column::column_count] for column in range(column_count)]

    def strip_margin(self) -> tuple[Self, int]:
        """Return the table without its leading empty columns, and the number of those."""
        delimiter = self.delimiter
        if not delimiter or not all(line.startswith(delimiter) for line in self.lines):
            return self, 0
        margin = min(len(line) - len(line.lstrip(delimiter)) for line in self.lines)
        return replace(self, lines=[line[margin:] for line in self.lines]), margin


def sample_body_rows(row_count: int) -> list[int]:
    """Return evenly spaced indices in the last two thirds of a table, below titles and headers."""
    if row_count == 0:
        return []
    start = row_count // 3
    span = row_count - start
    return sorted({start + span * step // SAMPLE_ROW_COUNT for step in range(SAMPLE_ROW_COUNT)})


def _split_cells(text: str, delimiter: str | None) -> list[str]:
    clean = _clean_cell if "'" in text else str.strip  # the built-in is faster
    return list(map(clean, text.split(delimiter)))


def _clean_cell(cell: str) -> str:
    """Remove the padding and any formula escape from `cell`."""
    cell = cell.strip()
    return cell[1:] if cell.startswith(FORMULA_ESCAPES) else cell


def build_table_from_lines(
    lines: list[str], line_numbers: Sequence[int], delimiter: str | None
) -> TextTable:
    """Build a table from the `lines` that hold more than delimiters and whitespace."""
    padding = f"{delimiter or ''} "
    empty_rows = [
        row
        for row, line in enumerate(lines)
        # Testing the first character spares most lines a copy.
        if not (line[:1].isalnum() or line.lstrip(padding).strip())
    ]
    row_count = len(lines) - len(empty_rows)
    if row_count == 0:
        raise InputError("The file is empty. Check the step that wrote it.")
    empty_line_numbers = [
        line_numbers[row] for row in empty_rows if delimiter and delimiter in lines[row]
    ]
    if not empty_rows or empty_rows[0] == row_count:  # all at the end, so a slice removes them
        return TextTable(lines[:row_count], line_numbers[:row_count], delimiter, empty_line_numbers)
    kept_rows = sorted(set(range(len(lines))).difference(empty_rows))
    kept_lines = [lines[row] for row in kept_rows]
    kept_line_numbers = [line_numbers[row] for row in kept_rows]
    return TextTable(kept_lines, kept_line_numbers, delimiter, empty_line_numbers)


def build_table_from_rows(
    rows: Iterable[tuple[int, Sequence[str]]], line_suffixes: Sequence[str] = ()
) -> TextTable:
    """Build a tab-delimited table from pairs of a line number and the cells of that line.

    `line_suffixes`, if given, holds further tab-delimited text to append to each line.
    """
    lines = []
    line_numbers = []
    for line_number, cells in rows:
        line = "\t".join(cells)
        if "\n" in line or line.count("\t") >= len(cells):  # a cell holds a newline or a tab
            line = "\t".join(" ".join(cell.split()) for cell in cells)
        if line_suffixes:
            line += line_suffixes[line_number - 1]
        lines.append(line)
        line_numbers.append(line_number)
    return build_table_from_lines(lines, line_numbers, "\t")
