"""Graphs as points in space at each scale: their weights, and their normalized heat kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heatwire._utils.formatting import add_error_context
from heatwire._utils.memory import check_memory
from heatwire._utils.types import FloatArray, IntArray, Progress
from heatwire._utils.validation import check_positive
from heatwire.diffusion import heat_kernel
from heatwire.graph import Graph, require_nonnegative

TIMES = (1.0, 4.0, 16.0, 64.0)
ROUNDING = 1e-10  # differences below this share of the largest entry are the eigensolver's
WORKING_SCALE_COUNT = 4  # a test holds temporary arrays of about this many scales


@dataclass(frozen=True, eq=False)
class Scales:
    """The upper triangles of symmetric matrices, of shape (times, graphs, entries)."""

    values: FloatArray
    times: FloatArray
    template: Graph

    @cached_property
    def entry_indices(self) -> IntArray:
        """The entry that holds each cell of a matrix."""
        indices = np.empty(self.template.weights.shape, np.int64)
        rows, columns = np.triu_indices(len(indices))
        indices[rows, columns] = indices[columns, rows] = np.arange(len(rows))
        return indices

    def sum_by_node(self, entries: FloatArray) -> FloatArray:
        """Sum the last axis over each node's row, and then over the whole matrix."""
        sums = entries[..., self.entry_indices].sum(axis=-1)
        return np.concatenate([sums, sums.sum(axis=-1, keepdims=True)], axis=-1)


def check_times(times: Sequence[float]) -> FloatArray:
    """Return 0, which stands for the weights, and then the distinct `times` in ascending order."""
    positive_times = [
        check_positive("times", time, "steps") for time in np.ravel(times).tolist() if time != 0
    ]
    return np.array(sorted({0.0, *positive_times}))


def format_scale(time: float) -> str:
    return f"time {time:g}" if time else "weights"


def compute_scales(
    graphs: Sequence[Graph],
    times: FloatArray,
    threads: int | None,
    progress: Progress | None = None,
) -> Scales:
    """Describe each graph by its weights as given, and by its heat kernel at each later time."""
    upper_triangle = np.flatnonzero(np.tri(len(graphs[0].weights), dtype=bool).T)
    scale_bytes = np.dtype(float).itemsize * len(graphs) * len(upper_triangle)
    job = f"Describing {len(graphs):,} graphs at {len(times)} scales"
    check_memory((len(times) + WORKING_SCALE_COUNT) * scale_bytes, job)

    values = np.empty((len(times), len(graphs), len(upper_triangle)))
    for row, graph in enumerate(graphs):
        values[0, row] = graph.weights.take(upper_triangle)
        if len(times) > 1:
            require_nonnegative(graph)
            with add_error_context(graph.name):
                kernels = heat_kernel(graph, times[1:], laplacian="normalized", threads=threads)
            values[1:, row] = kernels.reshape(len(kernels), -1).take(upper_triangle, axis=1)
        if progress:
            progress(row + 1, len(graphs))
    return Scales(values, times, graphs[0])
