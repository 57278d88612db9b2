"""Infer from its numbers whether a table is a matrix, a matrix with node ids, or an edge list.

A table that fits two layouts is rejected, so that the user chooses with ``layout=``.
"""

import math
from typing import Literal

import numpy as np

from heatwire._tabular.cells import CellKind
from heatwire._tabular.numeric_block import NumericBlock
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.types import FloatArray
from heatwire.errors import InputError
from heatwire.graph._convert import is_nearly_undirected
from heatwire.graph._edge_list import are_ids
from heatwire.graph._labels import is_range_index

Layout = Literal["matrix", "labelled", "edges"]

LAYOUT_DESCRIPTIONS: dict[Layout, str] = {
    "matrix": "a matrix in which every number is a weight",
    "labelled": "a matrix whose first row or column holds node numbers",
    "edges": "a list of edges",
}
EDGE_LIST_REMEDY = (
    'If it lists edges, call two of its columns source and target, or use `layout="edges"`.'
)
WIDE_TABLE_REMEDY = (
    "If it has a row for each subject and a column for each node pair, convert each row to a "
    "matrix, as scipy.spatial.distance.squareform does, and save the stack with numpy.save."
)
EDGE_LIST_WIDTHS = (2, 3)  # two endpoints, and possibly a weight
# A first row of weights can increase by chance in a small matrix. From these numbers of nodes on,
# a row that increases, or that increases in steps of 1, may hold ids.
MIN_INCREASING_IDS = 5
MIN_CONSECUTIVE_IDS = 3
EXAMPLE_WEIGHT_LIMIT = 16  # a hand-typed example, whose weights are often 1, 2, 3, stays below it


def infer_layout(block: NumericBlock) -> Layout | None:
    """Infer the layout of a block without row labels, or return None if its header names nodes."""
    values = block.values
    header = block.header
    if header is None:
        has_empty_corner = block.body.get_kinds(0)[0] == CellKind.EMPTY
        return _infer_headerless_layout(values, has_empty_corner=has_empty_corner)
    row_count, column_count = values.shape
    if not header[0] or len(header) != column_count or column_count > max(EDGE_LIST_WIDTHS):
        return None
    if is_range_index(header):  # default column names carry no information
        return _infer_headerless_layout(values, has_empty_corner=False)

    # Integers under unknown headings may be edges, or data such as "subject, age, iq".
    is_square = row_count == column_count
    may_be_edges = are_ids(values[:, :2]) and row_count >= column_count
    if may_be_edges and not (is_square and is_adjacency_like(values)):
        matrix_remedy = ' If it is a matrix, use `layout="matrix"`.' if is_square else ""
        raise InputError(
            f"The header ({format_list(header)}) does not say that this is a graph. "
            f"{EDGE_LIST_REMEDY}{matrix_remedy}"
        )
    return None


def _infer_headerless_layout(values: FloatArray, *, has_empty_corner: bool) -> Layout:
    row_count, column_count = values.shape
    has_endpoint_columns = column_count in EDGE_LIST_WIDTHS and are_ids(values[:, :2])
    may_be_edges = has_endpoint_columns and (
        row_count > column_count + 1 or _has_distinct_edges(values)
    )
    if row_count == column_count:
        return _infer_square_layout(
            values, has_empty_corner=has_empty_corner, may_be_edges=may_be_edges
        )

    if row_count == column_count + 1 and has_id_row(values, is_edge_like=has_endpoint_columns):
        if not may_be_edges:
            return "labelled"
        if is_nearly_undirected(values[1:]) and _has_constant_diagonal(values[1:]):
            raise _make_ambiguity_error(values, "labelled", "edges")
    has_extra_column = column_count == row_count + 1 and column_count > max(EDGE_LIST_WIDTHS)
    if has_extra_column and has_id_row(values.T, is_edge_like=False):
        return "labelled"
    if has_endpoint_columns and row_count > column_count:
        return "edges"
    if may_be_edges and _is_pair_of_edges(values):
        return "edges"

    if abs(row_count - column_count) == 1:
        remedy = ' If it starts with node numbers, use `layout="labelled"`.'
        raise make_not_square_error(values, remedy)
    raise make_not_square_error(values)


def _infer_square_layout(
    values: FloatArray, *, has_empty_corner: bool, may_be_edges: bool
) -> Layout:
    if _has_ids_on_both_axes(values, has_empty_corner=has_empty_corner):
        return "labelled"
    if may_be_edges and not is_adjacency_like(values):
        raise _make_ambiguity_error(values, "matrix", "edges")
    return "matrix"


def _has_distinct_edges(values: FloatArray) -> bool:
    """Return whether the first two columns hold no self-loop and no repeated pair."""
    pairs = {frozenset(pair) for pair in values[:, :2].tolist() if pair[0] != pair[1]}
    return len(pairs) == len(values)


def _is_pair_of_edges(values: FloatArray) -> bool:
    """Return whether two rows cannot start a matrix, whose diagonal or one triangle is zero."""
    if len(values) != 2:
        return False
    return all(values.diagonal(offset).any() for offset in (-1, 0, 1))


def _has_constant_diagonal(square: FloatArray) -> bool:
    return len(np.unique(square.diagonal())) == 1


def _is_permuted_range(numbers: FloatArray) -> bool:
    """Return whether `numbers` are 0, 1, 2... or 1, 2, 3..., in any order."""
    return is_range_index(np.sort(numbers))


def are_distinct_ids(numbers: FloatArray) -> bool:
    """Return whether `numbers` are non-negative integers, none of them repeated."""
    return are_ids(numbers) and len(set(numbers.tolist())) == len(numbers)


def is_adjacency_like(square: FloatArray) -> bool:
    """Return whether a tiny square has a constant diagonal or a symmetry that edges would lack."""
    if _has_constant_diagonal(square):
        return True
    return is_nearly_undirected(square) and not _is_permuted_range(np.unique(square[:, :2]))


def has_id_row(values: FloatArray, *, is_edge_like: bool) -> bool:
    """Return whether a surplus row is due to ids in the first row, rather than to a lost column.

    If the table `is_edge_like`, its first two columns could be endpoints, so the test is stricter.
    """
    first_row = values[0]
    if is_nearly_undirected(values[1:]):
        is_increasing = are_distinct_ids(first_row) and bool((np.diff(first_row) > 0).all())
        return _is_permuted_range(first_row) or (is_increasing and not is_edge_like)
    if is_edge_like:
        return False
    return _is_permuted_range(first_row) and not is_nearly_undirected(values[:-1])


def _has_ids_on_both_axes(values: FloatArray, *, has_empty_corner: bool) -> bool:
    """Return whether the first row and the first column of a square table hold node ids."""
    column_ids = values[0, 1:]
    row_ids = values[1:, 0]
    weights = values[1:, 1:]
    node_count = len(weights)
    if node_count <= 1 or not (are_distinct_ids(column_ids) and are_distinct_ids(row_ids)):
        return False
    are_both_ranges = _is_permuted_range(column_ids) and _is_permuted_range(row_ids)
    if sorted(column_ids) != sorted(row_ids) and not are_both_ranges:
        return False
    if has_empty_corner and not np.isnan(weights.diagonal()).all():
        return True

    # The corner is a number or part of a blank diagonal, so these are weights unless they increase.
    steps = np.diff(column_ids)
    if not (steps > 0).all():
        return False
    filled = np.nan_to_num(values)
    is_typed_example = (
        not has_empty_corner
        and are_ids(filled)
        and is_nearly_undirected(weights)
        and filled.max() < EXAMPLE_WEIGHT_LIMIT
    )
    is_consecutive = node_count >= MIN_CONSECUTIVE_IDS and steps.max() == 1
    if node_count >= MIN_INCREASING_IDS or (is_consecutive and not is_typed_example):
        raise _make_ambiguity_error(values, "matrix", "labelled")
    return False


def _make_ambiguity_error(values: FloatArray, first: Layout, second: Layout) -> InputError:
    row_count, column_count = values.shape
    choices = [f'{LAYOUT_DESCRIPTIONS[layout]} (`layout="{layout}"`)' for layout in (first, second)]
    return InputError(
        f"This {row_count} x {column_count} table may be {' or '.join(choices)}. Say which."
    )


def make_not_square_error(values: FloatArray, extra_remedy: str = "") -> InputError:
    """Return the error for `values` that fit no layout."""
    row_count, column_count = values.shape
    node_count = math.isqrt(2 * column_count) + 1
    if column_count > row_count + 1 and column_count == math.comb(node_count, 2):
        extra_remedy += f" {WIDE_TABLE_REMEDY}"
    return InputError(
        f"The table has {format_count(row_count, 'row')} and "
        f"{format_count(column_count, 'column')} of numbers, but a matrix must be square. "
        f"The file may be cut short. {EDGE_LIST_REMEDY}{extra_remedy}"
    )
