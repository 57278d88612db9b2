"""The layout of a table of signals: a column, or a labeled row, for each channel."""

from dataclasses import replace

import numpy as np

from heatwire._tabular.header import parse_comment_header
from heatwire._tabular.numeric_block import NumericBlock, extract_numeric_block
from heatwire._tabular.table import TextTable
from heatwire._utils.formatting import format_list
from heatwire._utils.notes import Note
from heatwire._utils.types import FloatArray
from heatwire.errors import InputError
from heatwire.graph._labels import is_range_index

DASHES = frozenset("-\u2013\u2014")


def parse_signal_table(table: TextTable) -> NumericBlock:
    """Extract the samples of `table`, with a header that is absent or names every column."""
    block = extract_numeric_block(table, skip_text_columns=True)
    values = block.values
    header = block.header
    if header is None and _is_running_index(values[0]):
        header = ["" if np.isnan(number) else f"{number:.0f}" for number in values[0]]
        block = _drop_first_row(block, Note("first row taken as the numbers of the columns"))
    elif header and len(header) == values.shape[1] - 1 and _is_running_index(values[:, 0]):
        header = ["", *header]  # R writes no heading above its row numbers
    elif header and len(values) > 1 and DASHES.issuperset("".join(block.body.get_cells(0))):
        block = _drop_first_row(block, Note("a row of dashes under the header skipped"))

    header = header or parse_comment_header(block.body, values.shape[1])
    if header and len(header) != values.shape[1]:
        raise InputError(
            f"The header has {len(header):,} names ({format_list(header, 4)}), but the rows have "
            f"{values.shape[1]:,} values. Give each column one name, in quotes if it has spaces."
        )
    return replace(block, header=header)


def infer_time_axis(block: NumericBlock) -> int:
    """Return 1 if the rows have names and the columns are more numerous or have none; else 0."""
    row_count, column_count = block.values.shape
    if _has_names(block.row_labels) and (row_count < column_count or not _has_names(block.header)):
        return 1
    _check_no_empty_samples(block.body)
    return 0


def _check_no_empty_samples(body: TextTable) -> None:
    for line_number in body.empty_line_numbers:
        if body.line_numbers[0] < line_number < body.line_numbers[-1]:
            raise InputError(
                f"Line {line_number} has only empty cells. If it is a missing sample, skipping it "
                "would shift every later time: fill it with NaN. Otherwise delete it."
            )


def _drop_first_row(block: NumericBlock, note: Note) -> NumericBlock:
    return replace(
        block,
        values=block.values[1:],
        row_labels=block.row_labels and block.row_labels[1:],
        body=block.body[1:],
        notes=(*block.notes, note),
    )


def _has_names(cells: list[str] | None) -> bool:
    """Return whether any cell after the corner starts with a letter, as no date or time does."""
    return cells is not None and any(cell[:1].isalpha() for cell in cells[1:])


def _is_running_index(values: FloatArray) -> bool:
    """Return whether `values` are 0, 1, 2... or 1, 2, 3..., possibly after an empty corner."""
    numbers = values[1:] if np.isnan(values[0]) else values
    return len(numbers) > 1 and is_range_index(numbers)
