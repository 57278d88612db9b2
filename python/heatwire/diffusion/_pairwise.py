"""Distances between all pairs of many graphs."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from heatwire import _core
from heatwire._results import Result
from heatwire._utils.columns import Columns
from heatwire._utils.types import FloatArray, IntArray, Progress
from heatwire.diffusion._arguments import (
    Graphs,
    Laplacian,
    Time,
    check_laplacian,
    check_time,
    resolve_run_options,
    validate_weights,
)
from heatwire.diffusion._error_floor import (
    Peaks,
    bound_eigenvalues,
    check_above_floor,
    find_below_floor,
)
from heatwire.diffusion._summaries import describe_maximum
from heatwire.graph import Graph, as_graphs

if TYPE_CHECKING:
    import pandas as pd

RESULT_BYTES_PER_PAIR = 16  # a distance and a time
# The approximate working memory of the extension, which computes one tile of pairs at a time.
TILE_BYTES_PER_PAIR = 400
MAX_TILE_BYTES = 500_000_000
# The rest of its working memory, in matrices of the size of a graph.
GDD_MATRICES_PER_GRAPH = 2.5
EDD_MATRICES_PER_GRAPH = 1.5
SHARED_MATRIX_COUNT = 6

ROW_NAME_HEADER = "name"


class _RepeatedHeader(str):
    """A column name that equals only itself, so that a dict holds it beside the same text."""

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __hash__(self) -> int:
        return id(self)


@dataclass(frozen=True, eq=False, repr=False)
class PairwiseDistances(Result):
    """Distances between graphs. ``numpy.asarray()`` gives the matrix.

    Attributes
    ----------
    distance : ndarray of shape (rows, columns)
        The distance between each graph of the rows and each graph of the columns.
    time : ndarray of shape (rows, columns), or None
        The diffusion time of each distance; None for the edge difference.
    row_names, column_names : tuple of str
        The names of the graphs.
    has_generated_names : bool
        Whether the names only number the graphs, as those of an unnamed stack do.

    Examples
    --------
    >>> pairwise_edd({"light": [[0, 1], [1, 0]], "heavy": [[0, 2], [2, 0]]}).to_frame().round(2)
           light  heavy
    light   0.00   1.41
    heavy   1.41   0.00
    """

    distance: FloatArray
    time: FloatArray | None
    row_names: tuple[str, ...]
    column_names: tuple[str, ...]
    has_generated_names: bool = False

    def columns(self) -> Columns:
        """Return the row names as the column ``name``, then a view of each column of distances."""
        columns: Columns = {ROW_NAME_HEADER: self.row_names}
        for name, distances in zip(self.column_names, self.distance.T, strict=True):
            columns[_RepeatedHeader(name) if name in columns else name] = distances
        return columns

    def summary(self) -> str:
        """Return the shape of the matrix and its most distant pair as text."""
        heading = f"{len(self.row_names):,} by {len(self.column_names):,} graphs"
        return (
            f"{heading}\n{describe_maximum('distance', self.distance.ravel(), self._format_pair)}"
        )

    def to_frame(self) -> "pd.DataFrame":
        """Return the matrix of distances, with the names of the graphs on both axes."""
        import pandas as pd

        return pd.DataFrame(
            self.distance, index=list(self.row_names), columns=list(self.column_names)
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> FloatArray:
        return np.array(self.distance, dtype=dtype, copy=copy)

    def _format_pair(self, flat_index: int) -> str:
        row, column = divmod(flat_index, len(self.column_names))
        return f"{self.row_names[row]} and {self.column_names[column]}"


def pairwise_gdd(
    graphs: Graphs,
    others: Graphs | None = None,
    *,
    laplacian: Laplacian = "combinatorial",
    time: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> PairwiseDistances:
    """Compute the graph diffusion distance from each of `graphs` to each of `others`.

    Each entry is that of `gdd` (Hammond et al. 2013, equation 2), but each graph is solved once::

        distance[i, j] = the supremum of ‖exp(-tLᵢ) - exp(-tLⱼ)‖ over t

    Parameters
    ----------
    graphs : sequence, mapping from names, or array of shape (subjects, n, n)
        Graphs on the same nodes, with no negative weights: anything that `as_graphs` takes.
    others : sequence, mapping from names, or array, optional
        The graphs of the columns. By default, `graphs`.
    laplacian : {"combinatorial", "normalized"}
        The first is D - A, as published. The second divides each graph by its own strengths, so it
        ignores the scale of the weights.
    time : float, optional
        Take the distance at this positive diffusion time, instead of at its peak.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.
    progress : callable, optional
        Called periodically as ``progress(done, total)``.

    Returns
    -------
    PairwiseDistances

    Examples
    --------
    >>> graphs = [[[0, w], [w, 0]] for w in (1, 2, 4)]
    >>> pairwise_gdd(graphs).distance.round(3).tolist()
    [[0.0, 0.25, 0.472], [0.25, 0.0, 0.25], [0.472, 0.25, 0.0]]
    """
    diffusion = (check_laplacian(laplacian), check_time(time))
    rows, columns = _align_cohorts(graphs, others)
    result = compute_aligned_distances(rows, columns, diffusion, threads, progress)
    check_pairs_above_floor(result.distance, rows + (columns or []), diffusion, threads)
    return result


def pairwise_edd(
    graphs: Graphs,
    others: Graphs | None = None,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> PairwiseDistances:
    """Compute the edge difference distance from each of `graphs` to each of `others`.

    Each entry is that of `edd` (Hammond et al. 2013, equation 4)::

        distance[i, j] = ‖Aᵢ - Aⱼ‖

    Parameters
    ----------
    graphs : sequence, mapping from names, or array of shape (subjects, n, n)
        Graphs on the same nodes, with no negative weights: anything that `as_graphs` takes.
    others : sequence, mapping from names, or array, optional
        The graphs of the columns. By default, `graphs`.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.
    progress : callable, optional
        Called periodically as ``progress(done, total)``.

    Returns
    -------
    PairwiseDistances

    Examples
    --------
    >>> graphs = [[[0, w], [w, 0]] for w in (1, 2, 4)]
    >>> pairwise_edd(graphs[:1], graphs).distance.round(3).tolist()
    [[0.0, 1.414, 4.243]]
    """
    rows, columns = _align_cohorts(graphs, others)
    return compute_aligned_distances(rows, columns, None, threads, progress)


def _align_cohorts(graphs: Graphs, others: Graphs | None) -> tuple[list[Graph], list[Graph] | None]:
    """Return both cohorts with the same nodes in the same order."""
    rows = as_graphs(graphs)
    if others is None:
        return rows, None
    aligned = as_graphs(rows + as_graphs(others))
    return aligned[: len(rows)], aligned[len(rows) :]


def compute_aligned_distances(
    rows: list[Graph],
    columns: list[Graph] | None,
    diffusion: tuple[Laplacian, Time] | None,
    threads: int | None,
    progress: Progress | None,
) -> PairwiseDistances:
    """Compute the distances from `rows` to `columns`, or among `rows`, which are aligned.

    `diffusion` holds the Laplacian and the time of GDD. None selects the edge difference.
    Distances below the error floor are 0. That is no error here, since they can be one tile of a
    larger matrix.
    """
    cohort = rows + (columns or [])
    row_names = tuple(graph.name for graph in rows)
    column_names = tuple(graph.name for graph in columns or rows)
    has_generated_names = all(graph.has_generated_name for graph in cohort)

    pair_count = len(row_names) * len(column_names)
    tile_bytes = min(TILE_BYTES_PER_PAIR * pair_count, MAX_TILE_BYTES)
    matrices_per_graph = GDD_MATRICES_PER_GRAPH if diffusion else EDD_MATRICES_PER_GRAPH
    weights = validate_weights(
        cohort,
        matrix_count=matrices_per_graph * len(cohort) + SHARED_MATRIX_COUNT,
        extra_bytes=RESULT_BYTES_PER_PAIR * pair_count + tile_bytes,
    )

    run = resolve_run_options(threads, progress)
    if diffusion is None:
        distance = _core.pairwise_edd(weights, len(rows), run)
        return PairwiseDistances(distance, None, row_names, column_names, has_generated_names)
    laplacian, fixed_time = diffusion
    result = _core.pairwise_gdd(weights, len(rows), laplacian, fixed_time, run)
    distance = result["distance"]
    if isinstance(fixed_time, float):
        _apply_error_floor(distance, rows, columns or rows, laplacian, fixed_time, threads)
    return PairwiseDistances(distance, result["time"], row_names, column_names, has_generated_names)


def _apply_error_floor(
    distances: FloatArray,
    rows: list[Graph],
    columns: list[Graph],
    laplacian: Laplacian,
    time: float,
    threads: int | None,
) -> None:
    """Set the `distances` from `rows` to `columns` to 0 where they are below the error floor."""
    row_bounds = [bound_eigenvalues(graph.weights, laplacian) for graph in rows]
    column_bounds = [bound_eigenvalues(graph.weights, laplacian) for graph in columns]
    below_floor = find_below_floor(
        distances.ravel(),
        time,
        partial(_compute_pair_peaks, rows, columns, laplacian, threads),
        max_eigenvalue=np.maximum.outer(row_bounds, column_bounds).ravel(),
        node_count=len(rows[0].weights),
    )
    distances.flat[below_floor] = 0
    if columns is rows and below_floor.size:
        # The peaks of (i, j) and (j, i) can differ in their last digits.
        distances[distances.T == 0] = 0


def check_pairs_above_floor(
    distances: FloatArray,
    graphs: list[Graph],
    diffusion: tuple[Laplacian, Time],
    threads: int | None,
) -> None:
    """Raise `InputError` if all `distances` among the aligned `graphs` are rounding error."""
    laplacian, time = diffusion

    def compute_peaks() -> Peaks:
        # The peaks against one graph show the range of times, at a cost linear in the graphs.
        return _compute_pair_peaks(graphs[:1], graphs, laplacian, threads, np.arange(len(graphs)))

    check_above_floor(distances, time, compute_peaks)


def _compute_pair_peaks(
    rows: list[Graph],
    columns: list[Graph],
    laplacian: Laplacian,
    threads: int | None,
    flat_indices: IntArray,
) -> Peaks:
    """Compute the peaks of the pairs at `flat_indices` in the matrix of `rows` by `columns`."""
    row_indices, row_positions = np.unique(flat_indices // len(columns), return_inverse=True)
    column_indices, column_positions = np.unique(flat_indices % len(columns), return_inverse=True)
    peaks = compute_aligned_distances(
        [rows[index] for index in row_indices],
        [columns[index] for index in column_indices],
        (laplacian, None),
        threads,
        progress=None,
    )
    assert peaks.time is not None
    positions = (row_positions, column_positions)
    return Peaks(peaks.distance[positions], peaks.time[positions])
