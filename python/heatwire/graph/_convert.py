"""Convert arrays to weight matrices, and join matrices to their labels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from heatwire._utils.formatting import format_list
from heatwire._utils.memory import check_node_count
from heatwire._utils.notes import Note, NoteKind
from heatwire._utils.types import FloatArray
from heatwire._utils.validation import is_instance, is_sparse
from heatwire.errors import InputError
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._labels import (
    Labels,
    is_range_index,
    make_default_labels,
    make_unique_labels,
    normalize_name,
)

if TYPE_CHECKING:
    from scipy.sparse import sparray

MATRIX_NDIM = 2
STACK_NDIM = 3
# The matrices of a cube that are tested for symmetry: several, in case one is empty or damaged.
ORIENTATION_SAMPLE_SIZE = 5


def to_weight_matrix(x: object, *, copy: bool = True) -> FloatArray:
    """Convert `x` to a writable, square float64 matrix in C order.

    If `copy` is set, the result shares no memory with `x`.
    """
    is_sparse_input = is_sparse(x)
    try:
        matrix = cast("sparray", x) if is_sparse_input else np.asarray(x)
    except ValueError as error:
        raise InputError("The rows differ in length; give a square matrix.") from error
    if matrix.ndim == 0:
        raise InputError(
            f"Expected a square matrix, but got a {type(matrix.item()).__name__}. Give an array, "
            "a sparse matrix, a data frame or a networkx graph, or use read_graph for a file."
        )
    _check_square_shape(matrix.shape)
    check_node_count(matrix.shape[0])
    if is_instance(x, "numpy.ma", "MaskedArray"):
        _check_unmasked(cast("np.ma.MaskedArray", x))
    if matrix.dtype.kind == "c":
        raise InputError("The weights are complex. Take their magnitude or real part first.")
    if matrix.dtype.kind not in "biufO":
        raise InputError(f"The weights must be numbers, but their type is {matrix.dtype}.")
    try:
        if is_sparse_input:
            return np.asarray(cast("sparray", x).astype(np.float64).toarray(order="C"), order="C")
        if copy or not matrix.flags.writeable:
            return np.array(matrix, dtype=np.float64, order="C")
        return np.asarray(matrix, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The weights must be real numbers: {error}.") from error


def _check_square_shape(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        raise InputError("The matrix is empty; a graph needs at least one node.")
    if len(shape) == MATRIX_NDIM and shape[0] == shape[1]:
        return
    remedy = "Give one row per node."
    if len(shape) > MATRIX_NDIM:
        remedy = "Pick one matrix of the stack."
    elif len(shape) == MATRIX_NDIM and shape[0] + 1 == shape[1]:
        remedy += " If pandas took the first row for a header, read the file with read_graph."
    raise InputError(f"Expected a square matrix, but the shape is {shape}. {remedy}")


def _check_unmasked(matrix: "np.ma.MaskedArray") -> None:
    """Raise `InputError` if a value off the diagonal is masked."""
    if (matrix.mask & ~np.eye(len(matrix), dtype=bool)).any():
        raise InputError(
            "The matrix has masked values. Fill them first: .filled(0) if they mean no edge, "
            "or .filled(np.nan) if whole nodes are missing."
        )


def orient_stack(stack: np.ndarray, *, subjects_last: bool = False) -> np.ndarray:
    """Return a view of a stack with shape (subjects, n, n).

    In a cube, the subject axis is the one that gives more undirected matrices. `subjects_last`
    breaks a tie.
    """
    views = []
    if stack.ndim == STACK_NDIM:
        views = [stack, np.moveaxis(stack, 2, 0)]
        views = [view for view in views if view.shape[1] == view.shape[2]]
    if not views:
        raise InputError(
            f"Expected a stack of square matrices, but the shape is {stack.shape}. "
            "Give subjects x n x n or n x n x subjects."
        )
    if subjects_last:
        views.reverse()
    if len(views) > 1 and stack.size and stack.dtype.kind in "biuf":
        return max(views, key=_count_undirected_matrices)
    return views[0]


def _count_undirected_matrices(stack: np.ndarray) -> int:
    return sum(map(is_nearly_undirected, stack[:ORIENTATION_SAMPLE_SIZE]))


def is_nearly_undirected(matrix: np.ndarray) -> bool:
    """Return whether a matrix is triangular or nearly symmetric, with non-finite values as 0."""
    finite = np.where(np.isfinite(matrix), matrix, 0.0)
    is_triangular = not np.triu(finite, 1).any() or not np.tril(finite, -1).any()
    # Halving keeps the differences from overflowing.
    return is_triangular or np.allclose(finite / 2, finite.T / 2, atol=0)


def build_labeled_matrix(
    weights: FloatArray, rows: Sequence[object] | None, columns: Sequence[object] | None
) -> GraphBuilder:
    """Join a matrix to the labels of its `rows` and `columns`, in the order of the rows."""
    node_count = len(weights)
    row_labels = None if rows is None else make_unique_labels(rows, node_count)
    column_labels = None if columns is None else make_unique_labels(columns, node_count)
    if row_labels is None or column_labels is None or row_labels == column_labels:
        labels = row_labels or column_labels
        return GraphBuilder(weights, None if labels == make_default_labels(node_count) else labels)
    if set(row_labels) == set(column_labels):
        column_by_label = {label: column for column, label in enumerate(column_labels)}
        reordered = weights.take([column_by_label[label] for label in row_labels], axis=1)
        note = Note("columns put in the order of the rows", NoteKind.DETAIL)
        return GraphBuilder(reordered, row_labels, notes=[note])
    if is_range_index(column_labels):
        return GraphBuilder(weights, row_labels)
    if is_range_index(row_labels):
        return GraphBuilder(weights, column_labels)
    if _are_sanitized_labels(column_labels, row_labels):
        return GraphBuilder(weights, row_labels)
    only_in_rows = format_list(sorted(set(row_labels) - set(column_labels)))
    only_in_columns = format_list(sorted(set(column_labels) - set(row_labels)))
    raise InputError(
        f"The row and column labels differ: only rows have {only_in_rows}; only columns have "
        f"{only_in_columns}. Use the same labels for both."
    )


def _are_sanitized_labels(column_labels: Labels, row_labels: Labels) -> bool:
    """Return whether the column labels are the row labels as R or MATLAB variable names.

    Both programs replace punctuation, and put an x before a leading digit.
    """
    return all(
        normalize_name(column) in (normalize_name(row), "x" + normalize_name(row))
        for row, column in zip(row_labels, column_labels, strict=True)
    )
