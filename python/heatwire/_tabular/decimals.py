"""Columns as numbers, with one decimal separator throughout."""

import numpy as np

from heatwire._tabular.cells import CellKind, is_kind
from heatwire._tabular.table import TextTable
from heatwire._utils.types import FloatArray
from heatwire.errors import InputError

ColumnSelection = slice | list[int]

MAX_QUOTED_LENGTH = 40  # characters of a cell that an error message shows
DECIMAL_KINDS = {".": CellKind.DECIMAL_POINT, ",": CellKind.DECIMAL_COMMA}
AMBIGUOUS_KINDS = {",": CellKind.COMMA_OR_THOUSANDS, ".": CellKind.POINT_OR_THOUSANDS}


def extract_numbers(table: TextTable, columns: ColumnSelection) -> FloatArray:
    """Return the values of `columns`, with NaN for empty and missing cells."""
    values = table.grid.values[:, columns]
    kinds = table.grid.kinds[:, columns]
    if is_kind(kinds, CellKind.TEXT).any():
        cell, line_number = _find_first_cell(table, columns, CellKind.TEXT)
        raise InputError(
            f"Line {line_number} has {cell!r} where a number is expected. Correct that cell, or "
            "start the line with # if it is a comment."
        )

    decimal = _infer_decimal_separator(table, columns)
    for separator, kind in AMBIGUOUS_KINDS.items():
        if separator == decimal:
            continue
        is_ambiguous = is_kind(kinds, kind)
        if not is_ambiguous.any():
            continue
        if decimal:  # `separator` groups thousands, but the tokenizer parsed it as decimal
            values = np.where(is_ambiguous, np.rint(1000 * values), values)
        elif separator == "," or table.has_semicolons:
            cell, line_number = _find_first_cell(table, columns, kind)
            raise InputError(
                f"The {separator!r} in {cell!r} on line {line_number} may be a decimal mark or a "
                'thousands separator. Give the decimal mark with `decimal=","` or `decimal="."`.'
            )
    return values


def _infer_decimal_separator(table: TextTable, columns: ColumnSelection) -> str | None:
    """Return the separator that the user declared or that unambiguous cells use, if any."""
    kinds = table.grid.kinds[:, columns]
    observed = [
        separator for separator, kind in DECIMAL_KINDS.items() if is_kind(kinds, kind).any()
    ]
    separators = set(observed)
    if table.decimal is not None:
        separators.add(table.decimal)
    if len(separators) <= 1:
        return next(iter(separators), None)

    examples = []
    for separator in observed:
        cell, line_number = _find_first_cell(table, columns, DECIMAL_KINDS[separator])
        examples.append(f"{cell!r} on line {line_number}")
    expected = repr(table.decimal) if table.decimal else "the same"
    raise InputError(
        f"The decimal mark is not {expected} throughout: see {' and '.join(examples)}. "
        "Use one decimal mark for every number."
    )


def _find_first_cell(table: TextTable, columns: ColumnSelection, kind: CellKind) -> tuple[str, int]:
    """Return the text and the line number of the first cell of `kind` in `columns`."""
    kinds = table.grid.kinds
    is_match = is_kind(kinds[:, columns], kind)
    row, selected_index = divmod(int(is_match.argmax()), is_match.shape[1])
    column = np.arange(kinds.shape[1])[columns][selected_index]
    cells = table.lines[row].split(table.delimiter)
    text = cells[column].strip() if column < len(cells) else ""
    return text[:MAX_QUOTED_LENGTH], table.line_numbers[row]
