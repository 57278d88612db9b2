"""One matrix or a stack of matrices, validated and passed to a method in batches."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from heatwire._utils.arrays import get_diagonal_view, make_batch_slices
from heatwire._utils.formatting import add_error_context
from heatwire._utils.memory import check_memory
from heatwire._utils.types import FloatArray
from heatwire.errors import InputError
from heatwire.graph import GraphLike, as_graph, as_graphs, is_graph_collection
from heatwire.graph._convert import orient_stack

Scalar = TypeVar("Scalar", bound=np.generic)

BATCH_ENTRIES = (
    2**17
)  # matrix entries per batch: amortizes Python's overhead and still fits in cache
PEAK_BYTES_PER_ENTRY = 12 * 8  # the method that needs most memory holds 12 float64 matrices


class Stack:
    """The matrices of one call. A large array is neither copied nor validated all at once.

    Attributes
    ----------
    is_single : bool
        Whether the input was one matrix, so that results have no window axis.
    graphs : list of Graph
        The source of names, coordinates and notes. For an array, only its first matrix.
    node_labels : tuple of str
        The names of the nodes.
    n_nodes : int
        The number of nodes.
    """

    def __init__(self, source: GraphLike) -> None:
        self.is_single = not is_graph_collection(source)
        self._matrices: NDArray[np.generic] | list[FloatArray]
        if isinstance(source, np.ndarray) and not self.is_single:
            self._matrices = orient_stack(source)
            if not len(self._matrices):
                raise InputError(
                    f"The stack is empty (shape {source.shape}). Give at least one matrix."
                )
            with add_error_context("window 0"):
                self.graphs = [as_graph(self._matrices[0])]
        else:
            self.graphs = [as_graph(source)] if self.is_single else as_graphs(source)
            self._matrices = [graph.weights for graph in self.graphs]
        self.node_labels = self.graphs[0].node_labels
        self.n_nodes = len(self.node_labels)
        check_memory(
            PEAK_BYTES_PER_ENTRY * self.n_nodes**2, f"Finding communities of {self.n_nodes:,} nodes"
        )

    def __len__(self) -> int:
        return len(self._matrices)

    def collect_notes(self) -> tuple[str, ...]:
        """Return the distinct notes of `graphs`, in order."""
        return tuple(dict.fromkeys(note for graph in self.graphs for note in graph.notes))

    def iter_batches(
        self, batch_entries: int = BATCH_ENTRIES
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield each batch's slice and its matrices, each scaled to a largest magnitude of 1."""
        for batch in make_batch_slices(len(self), batch_entries // self.n_nodes**2):
            weights = self.read_batch(batch)
            max_magnitude = np.maximum(weights.max(axis=(1, 2)), -weights.min(axis=(1, 2)))
            weights /= np.where(max_magnitude, max_magnitude, 1)[:, None, None]
            yield batch, weights

    def read_batch(self, batch: slice) -> FloatArray:
        """Return a copy of the matrices in `batch`: symmetric, with zero diagonals, unscaled."""
        matrices = self._matrices[batch]
        if isinstance(matrices, list):  # the weights of graphs, which are already valid
            return np.array(matrices)
        if type(matrices) in (np.ndarray, np.memmap) and matrices.dtype.kind in "biuf":
            # Fast path: finite, exactly symmetric matrices need no call of `as_graph`.
            weights = np.array(matrices, dtype=np.float64, order="C")
            get_diagonal_view(weights)[:] = 0
            needs_cleaning = ~(np.isfinite(weights) & (weights == weights.mT)).all(axis=(1, 2))
        else:
            weights = np.empty(matrices.shape)
            needs_cleaning = np.ones(len(matrices), dtype=np.bool_)
        for index in np.flatnonzero(needs_cleaning):
            with add_error_context(f"window {batch.start + index}"):
                weights[index] = as_graph(matrices[index]).weights
        return weights

    def unwrap_array(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        """Drop the window axis of `values` if the input was one matrix."""
        return values[0] if self.is_single else values

    def unwrap_scores(self, scores: FloatArray) -> float | FloatArray:
        """Return one score per window, or a float if the input was one matrix."""
        return float(scores[0]) if self.is_single else scores
