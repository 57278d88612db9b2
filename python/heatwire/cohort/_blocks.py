"""Block-diagonal matrices and sums over clusters of graphs.

Clusters of equal size form one stack, so each operation is a few NumPy calls. SciPy's sparse arrays
would do the same, but importing them takes longer than a typical group test.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from heatwire._utils.types import FloatArray, IntArray

Float = TypeVar("Float", np.float32, np.float64)


class BlockDiagonal:
    """A matrix of shape (graphs, graphs) that is zero between graphs of different clusters.

    `members` holds the graph indices, as one array of shape (clusters, size) for each cluster size.
    `stacks` holds the matching blocks, of shape (clusters, size, size).
    """

    def __init__(self, members: list[IntArray], stacks: list[FloatArray]) -> None:
        self._members = members
        self._stacks = stacks
        self._diagonal = None
        if all(rows.shape[1] == 1 for rows in members):
            self._diagonal = np.empty((len(members[0]), 1))
            self._diagonal[members[0][:, 0]] = stacks[0][:, 0]

    def __matmul__(self, values: NDArray[np.floating]) -> FloatArray:
        return self.multiply(values)

    def multiply(self, values: NDArray[np.floating]) -> FloatArray:
        """Return the product with `values`, of shape (graphs, columns)."""
        if self._diagonal is not None:
            return np.asarray(self._diagonal * values, np.float64)
        product = np.empty(values.shape)
        for rows, blocks in zip(self._members, self._stacks, strict=True):
            product[rows] = blocks @ values[rows]
        return product

    def compute_square_entries(self) -> FloatArray:
        """Return the entries of the matrix's square, in the order of `list_block_cells`."""
        return np.concatenate([(blocks @ blocks).ravel() for blocks in self._stacks])


def list_block_cells(members: list[IntArray]) -> tuple[IntArray, IntArray]:
    """Return the row and the column index of each pair of graphs that share a cluster."""
    row_indices = [rows.repeat(rows.shape[1]) for rows in members]
    column_indices = [np.tile(rows, rows.shape[1]).ravel() for rows in members]
    return np.concatenate(row_indices), np.concatenate(column_indices)


def sum_by_cluster(
    values: NDArray[Float], clusters: IntArray, members: list[IntArray]
) -> NDArray[Float]:
    """Sum the rows of `values`, of shape (graphs, columns), within each cluster."""
    sums = np.empty((sum(map(len, members)), values.shape[1]), values.dtype)
    for rows in members:
        sums[clusters[rows[:, 0]]] = values[rows.T].sum(axis=0)
    return sums
