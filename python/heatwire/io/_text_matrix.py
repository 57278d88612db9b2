"""Parse a block of numbers as a matrix: plain, triangular, or labeled by names or node ids."""

from dataclasses import replace

import numpy as np

from heatwire._tabular.header import parse_comment_header
from heatwire._tabular.numeric_block import NumericBlock
from heatwire._utils.formatting import format_list
from heatwire._utils.notes import Note, NoteKind, make_exclusion_note
from heatwire._utils.types import FloatArray
from heatwire.errors import InputError
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._convert import build_labeled_matrix, to_weight_matrix
from heatwire.graph._labels import SUBJECT_ALIASES, is_range_index, normalize_name
from heatwire.io._text_layout import (
    WIDE_TABLE_REMEDY,
    Layout,
    are_distinct_ids,
    has_id_row,
    make_not_square_error,
)

TOTAL_LABELS = ("total", "totals", "sum", "grand total")
# A node's weight to itself: no connection, a correlation, or the Fisher transform of that.
CONVENTIONAL_DIAGONALS = (0, 1, np.inf)
MIN_PAIR_COLUMNS = 6  # the pairs of four nodes; a narrower table is rather one of coordinates


def parse_matrix(block: NumericBlock, layout: Layout | None) -> GraphBuilder:
    """Parse a matrix. Unless `layout` is "matrix", a surplus row or column may hold node ids."""
    block = _strip_totals(block)
    if layout != "matrix":
        block = _extract_node_ids(block, layout)
    row_count, column_count = block.values.shape
    if row_count != column_count:
        _check_axes_are_nodes(block)
        raise make_not_square_error(block.values)

    notes = list(block.notes)
    column_labels = block.header
    if not (column_labels or block.row_labels):
        column_labels = parse_comment_header(block.body, column_count)
        if column_labels:
            notes.append(Note("labels from the comment above the numbers", NoteKind.DETAIL))
    weights = to_weight_matrix(block.values, copy=False)
    builder = build_labeled_matrix(weights, block.row_labels, column_labels)
    builder.notes[:0] = notes
    return builder


def _check_axes_are_nodes(block: NumericBlock) -> None:
    """Reject a table whose rows are not the things that its header names, such as subjects."""
    header = block.header
    if not header:
        return
    has_other_rows = block.row_labels is not None and set(block.row_labels).isdisjoint(header)
    if normalize_name(header[0]) in SUBJECT_ALIASES or (
        has_other_rows and not is_range_index(header)
    ):
        row_count, column_count = block.values.shape
        is_wide = column_count >= MIN_PAIR_COLUMNS
        remedy = WIDE_TABLE_REMEDY if is_wide else "Check that this is the right file."
        raise InputError(
            f"This {row_count:,} x {column_count:,} table is not a matrix, as its rows are not "
            f"the nodes that its header names ({format_list(header, 3)}). {remedy}"
        )


def _strip_totals(block: NumericBlock) -> NumericBlock:
    """Remove the last row and the last column of a pivot table, which hold totals."""
    if block.row_labels and block.row_labels[-1].lower() in TOTAL_LABELS:
        notes = (*block.notes, make_exclusion_note("the row of totals"))
        row_labels = block.row_labels[:-1]
        block = replace(block, values=block.values[:-1], row_labels=row_labels, notes=notes)
    if block.header and block.header[-1].lower() in TOTAL_LABELS:
        notes = (*block.notes, make_exclusion_note("the column of totals"))
        block = replace(block, values=block.values[:, :-1], header=block.header[:-1], notes=notes)
    return block


def _extract_node_ids(block: NumericBlock, layout: Layout | None) -> NumericBlock:
    """Move node ids from the first row, the first column or both into the labels."""
    values = block.values
    row_count, column_count = values.shape
    is_unlabeled = block.header is None and block.row_labels is None
    if is_unlabeled and layout == "labelled" and row_count == column_count:
        header = _format_node_ids(values[0, 1:], block)
        row_labels = _format_node_ids(values[1:, 0], block)
        return replace(block, values=values[1:, 1:], header=header, row_labels=row_labels)
    if block.header is None and row_count == column_count + 1:
        return replace(
            block,
            values=values[1:],
            header=_format_node_ids(values[0], block),
            row_labels=block.row_labels and block.row_labels[1:],
        )
    has_extra_column = column_count == row_count + 1 and row_count > 1
    if block.row_labels is None and has_extra_column and (layout or _has_id_column(block)):
        return replace(
            block,
            values=values[:, 1:],
            header=block.header and block.header[-row_count:],
            row_labels=_format_node_ids(values[:, 0], block),
        )
    return block


def _has_id_column(block: NumericBlock) -> bool:
    """Return whether a surplus column is due to ids in the first one, rather than to a lost row."""
    header = block.header
    if not header or len(header) == len(block.values):
        return True
    has_corner = not header[0] or header[1].isdecimal()
    return has_corner or has_id_row(block.values.T, is_edge_like=False)


def _format_node_ids(numbers: FloatArray, block: NumericBlock) -> list[str]:
    if not are_distinct_ids(numbers):
        row_count, column_count = block.values.shape
        raise InputError(
            f"The table has {row_count:,} rows and {column_count:,} columns of numbers, and "
            f"{format_list(numbers, 4)} are not node numbers. A matrix must be square, with at "
            "most one row and one column of labels. The file may be cut short."
        )
    return [str(int(number)) for number in numbers]


def check_has_diagonal(values: FloatArray) -> None:
    """Reject an unlabeled triangle that may omit its diagonal, and so have one more node."""
    diagonal = values.diagonal()
    if len(values) == 1 and diagonal[0]:
        raise InputError("The table is a single number. The file may be cut short.")
    # Testing two corners spares a full matrix the masks below.
    has_blank_corner = np.isnan(values[0, -1]) or np.isnan(values[-1, 0])
    if not has_blank_corner or np.isnan(diagonal).any():
        return
    if diagonal[0] in CONVENTIONAL_DIAGONALS and (diagonal == diagonal[0]).all():
        return
    is_blank = np.isnan(values)
    is_below_diagonal = np.tri(len(values), k=-1, dtype=bool)
    if is_blank[is_below_diagonal].all() or is_blank.T[is_below_diagonal].all():
        raise InputError(
            "This is a triangle without labels, and its longest side may be the diagonal or "
            'weights. If it is the diagonal, use `layout="matrix"`; if not, add a diagonal of '
            "zeros."
        )
