"""The kinds of cell that the tokenizer distinguishes."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from heatwire._core import parse_cells
from heatwire._utils.types import BoolArray


class CellKind(IntEnum):
    """What a cell holds, as `_core.parse_cells` encodes it. Kinds from `NUMBER` on are numbers."""

    EMPTY = 0
    MISSING = 1  # NA, n/a, -
    TEXT = 2
    NUMBER = 3  # does not determine the decimal separator: 12
    DECIMAL_POINT = 4  # 1.5
    DECIMAL_COMMA = 5  # 1,5
    POINT_OR_THOUSANDS = 6  # 1.234
    COMMA_OR_THOUSANDS = 7  # 1,234


# The kinds of a whole table, or of some of its columns.
KindArray = NDArray[np.uint8]
# The kinds of one row or column, a byte for each cell. Searching and counting in bytes is much
# faster than a NumPy call on a short row, which matters in a directory of small files.
KindBytes = bytes


def classify_cells(line: str, delimiter: str | None) -> KindBytes:
    """Return the kind of each cell of `line`. A `delimiter` of None means runs of whitespace."""
    _, kinds, _ = parse_cells([line], ord(delimiter or " "))
    return bytes(kinds)


def count_text(kinds: KindBytes) -> int:
    """Count the cells that are neither numbers, nor empty, nor missing values."""
    return kinds.count(CellKind.TEXT)


def count_numbers(kinds: KindBytes) -> int:
    """Count the cells that hold a number in any notation."""
    blank_count = kinds.count(CellKind.EMPTY) + kinds.count(CellKind.MISSING)
    return len(kinds) - blank_count - count_text(kinds)


def has_number(kinds: KindBytes) -> bool:
    return count_numbers(kinds) > 0


def is_kind(kinds: KindArray, kind: CellKind) -> BoolArray:
    """Return the mask of the cells of one `kind`."""
    # A plain int keeps the comparison in uint8. NumPy would promote an enum member to int64.
    return np.asarray(kinds == int(kind))


def is_number(kinds: KindArray) -> BoolArray:
    """Return the mask of the cells that hold a number in any notation."""
    return kinds >= int(CellKind.NUMBER)
