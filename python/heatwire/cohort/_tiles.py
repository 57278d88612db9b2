"""The distance matrix in tiles, which run in this process or on an executor.

The graphs are split into blocks of nearly equal size. A tile holds the distances between two
blocks, and only the tiles on and above the diagonal are computed. The values of a tile have the
shape (layers, rows, columns): layer 0 holds the distances, and for GDD layer 1 holds the times.
"""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np

from heatwire import _core
from heatwire._utils.memory import check_memory
from heatwire._utils.types import FloatArray, PathLike, Progress
from heatwire._utils.validation import check_count
from heatwire.cohort._checkpoint import Checkpoint, Tile
from heatwire.cohort._executors import ExecutorLike, run_tasks
from heatwire.cohort._metric import Metric, MetricName
from heatwire.diffusion._arguments import Laplacian
from heatwire.diffusion._pairwise import PairwiseDistances, check_pairs_above_floor
from heatwire.errors import InputError
from heatwire.graph import Graph, GraphLike, as_graphs, require_nonnegative

# Every tile repeats some work for each of its graphs, so the default block is as large as
# MAX_BLOCK_BYTES of weights allows, within these bounds.
MIN_DEFAULT_TILE_SIZE = 16
MAX_DEFAULT_TILE_SIZE = 1000
MAX_BLOCK_BYTES = 400e6
# Each tile is a task and a checkpoint file, and the number of tiles is half the square of this.
MAX_BLOCK_COUNT = 500


def tiled_distances(
    graphs: GraphLike,
    *,
    metric: MetricName = "gdd",
    laplacian: Laplacian = "combinatorial",
    time: float | None = None,
    executor: ExecutorLike | None = None,
    checkpoint: PathLike | None = None,
    tile_size: int | None = None,
    in_flight: int | None = None,
    peak_times: bool = True,
    threads: int | None = None,
    progress: Progress | None = None,
) -> PairwiseDistances:
    """Compute all pairs in tiles, here or on other machines, and resume after an interruption.

    For one `tile_size`, the result has the same bits wherever and in whatever order tiles run.

    Parameters
    ----------
    graphs : sequence, mapping from names, or array of shape (graphs, n, n)
        The graphs to compare. Their nodes are aligned by label.
    metric : {"gdd", "edd"}
        The graph diffusion distance or the edge difference distance.
    laplacian : {"combinatorial", "normalized"}
        For GDD, the Laplacian: D - A, or that matrix normalized by the node strengths.
    time : float, optional
        For GDD, a fixed diffusion time. By default each distance is taken at its peak.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Where tiles run. By default they run in this process, one after another.
    checkpoint : path, optional
        A directory for finished tiles. A tile there is reused only if it is undamaged, and its
        weights, the metric, the Laplacian, the time and heatwire's version are all the same.
    tile_size : int, optional
        The maximum number of graphs on a side of a tile. The default is 1,000, or as many as fit
        in 400 MB. It must be at least 1/500 of the number of graphs.
    in_flight : int, optional
        The maximum number of submitted, unfinished tiles. The default is slightly more than the
        threads of a Dask client's cluster, or otherwise than this machine's cores.
    peak_times : bool
        False omits the matrix of times, which halves the memory of the result.
    threads : int, optional
        Threads per tile. The default is one on an executor, and otherwise every core.
    progress : callable, optional
        Called with the work done and its total.

    Returns
    -------
    PairwiseDistances
        `distance` and `time`, of shape (graphs, graphs).

    Examples
    --------
    >>> from heatwire.synthetic import connectome
    >>> graphs = [connectome(10, seed=seed) for seed in range(6)]
    >>> tiled_distances(graphs, laplacian="normalized", time=4, tile_size=2).distance.shape
    (6, 6)
    """
    validated_metric = Metric(metric, laplacian, time)
    tiling = Tiling(executor, checkpoint, tile_size, threads, in_flight)
    # A negative weight is rejected before the first tile, not in the middle of the work.
    aligned_graphs = [require_nonnegative(graph) for graph in as_graphs(graphs)]
    distances, _ = tiling.compute_distances(
        aligned_graphs, validated_metric, progress, peak_times=peak_times
    )
    return distances


class TiledMatrix:
    """A symmetric matrix that is filled one tile at a time, and reports its progress in entries."""

    def __init__(
        self, block_slices: Sequence[slice], layer_count: int, progress: Progress | None
    ) -> None:
        size = block_slices[-1].stop
        self.values = np.empty((layer_count, size, size))
        self.infinite_time_count = 0  # of entries, so a pair counts twice
        self._block_slices = block_slices
        self._progress = progress
        self._filled_count = 0

    def insert_tile(self, tile: Tile, values: FloatArray) -> None:
        """Store the values of a tile and of its mirror image."""
        rows, columns = self._get_slices(tile)
        stored_layers = values[: len(self.values)]
        self.values[:, rows, columns] = stored_layers
        self.values[:, columns, rows] = stored_layers.mT
        self.infinite_time_count += int(np.isinf(values[1:]).sum()) * _count_copies(tile)
        self._filled_count += self._count_entries(tile)
        self._report_entries(self._filled_count)

    def report_tile_progress(self, tile: Tile, done: int, total: int) -> None:
        """Report the progress of the whole matrix while `tile` is being computed."""
        self._report_entries(self._filled_count + self._count_entries(tile) * done // max(total, 1))

    def _report_entries(self, entry_count: int) -> None:
        if self._progress:
            self._progress(entry_count, self.values[0].size)

    def _get_slices(self, tile: Tile) -> tuple[slice, slice]:
        row, column = tile
        return self._block_slices[row], self._block_slices[column]

    def _count_entries(self, tile: Tile) -> int:
        rows, columns = self._get_slices(tile)
        return self.values[0, rows, columns].size * _count_copies(tile)


def _count_copies(tile: Tile) -> int:
    """Return how often a tile occurs in the symmetric matrix."""
    row, column = tile
    return 1 if row == column else 2


@dataclass(frozen=True)
class Tiling:
    """The options of `tiled_distances` that say how the work is divided and where it runs."""

    executor: ExecutorLike | None
    checkpoint: PathLike | None
    tile_size: int | None
    threads: int | None
    in_flight: int | None = None

    def __post_init__(self) -> None:
        counts = {"tile_size": self.tile_size, "threads": self.threads, "in_flight": self.in_flight}
        for option, value in counts.items():
            if value is not None:
                check_count(option, value)

    def compute_distances(
        self,
        graphs: list[Graph],
        metric: Metric,
        progress: Progress | None,
        *,
        peak_times: bool = False,
    ) -> tuple[PairwiseDistances, int]:
        """Return the distances among aligned graphs, and how many pairs peak at infinite time."""
        has_times = peak_times and metric.name == "gdd"
        layer_count = 2 if has_times else 1
        check_memory(
            8 * layer_count * len(graphs) ** 2, f"The distance matrix of {len(graphs):,} graphs"
        )
        block_slices = self.split_into_blocks(graphs)
        blocks = [graphs[block_slice] for block_slice in block_slices]
        matrix = TiledMatrix(block_slices, layer_count, progress)
        checkpoint = None
        if self.checkpoint is not None:
            checkpoint = Checkpoint(self.checkpoint, blocks, metric)

        missing_tiles = []
        for tile in combinations_with_replacement(range(len(blocks)), 2):
            stored_values = checkpoint.load(tile) if checkpoint else None
            if stored_values is None:
                missing_tiles.append(tile)
            else:
                matrix.insert_tile(tile, stored_values)

        if self.executor is None:
            finished_tiles = self._compute_locally(missing_tiles, blocks, metric, matrix)
        else:
            tasks = self._make_tasks(missing_tiles, blocks, metric)
            finished_tiles = run_tasks(self.executor, compute_tile, tasks, self.in_flight)
        with closing(finished_tiles):  # an error or an interrupt cancels the pending tiles
            for tile, values in finished_tiles:
                if checkpoint:
                    checkpoint.save(tile, values)
                matrix.insert_tile(tile, values)

        diffusion = (metric.laplacian, metric.time)
        check_pairs_above_floor(matrix.values[0], graphs, diffusion, self.threads)
        names = tuple(graph.name for graph in graphs)
        times = matrix.values[1] if has_times else None
        has_generated_names = all(graph.has_generated_name for graph in graphs)
        distances = PairwiseDistances(matrix.values[0], times, names, names, has_generated_names)
        return distances, matrix.infinite_time_count // 2

    def split_into_blocks(self, graphs: Sequence[Graph]) -> list[slice]:
        """Return the fewest slices of nearly equal length that do not exceed the tile size."""
        tile_size = self.tile_size
        if tile_size is None:
            fitting_count = MAX_BLOCK_BYTES / graphs[0].weights.nbytes
            tile_size = int(np.clip(fitting_count, MIN_DEFAULT_TILE_SIZE, MAX_DEFAULT_TILE_SIZE))
        min_tile_size = math.ceil(len(graphs) / MAX_BLOCK_COUNT)
        if self.tile_size is not None and self.tile_size < min_tile_size:
            raise InputError(
                f"`tile_size={self.tile_size}` splits {len(graphs):,} graphs into more than "
                f"{MAX_BLOCK_COUNT} blocks, which is the limit. Give `tile_size={min_tile_size}` "
                "or more."
            )
        block_count = math.ceil(len(graphs) / tile_size)
        boundaries = [index * len(graphs) // block_count for index in range(block_count + 1)]
        return [slice(start, stop) for start, stop in pairwise(boundaries)]

    def _compute_locally(
        self, tiles: list[Tile], blocks: list[list[Graph]], metric: Metric, matrix: TiledMatrix
    ) -> Generator[tuple[Tile, FloatArray]]:
        for tile in tiles:
            row, column = tile
            column_graphs = None if row == column else blocks[column]
            progress = partial(matrix.report_tile_progress, tile)
            distances = metric.compute_distances(blocks[row], column_graphs, self.threads, progress)
            yield tile, _stack_layers(distances)

    def _make_tasks(
        self, tiles: list[Tile], blocks: list[list[Graph]], metric: Metric
    ) -> Iterator[tuple[Tile, tuple[object, ...]]]:
        """Yield each tile with the arguments of `compute_tile`, which are packed on demand."""
        for tile in tiles:
            row, column = tile
            rows = _pack_graphs(blocks[row])
            columns = None if row == column else _pack_graphs(blocks[column])
            yield tile, (rows, columns, metric, self.threads or 1, _core.__version__)


class PackedGraphs(NamedTuple):
    """Aligned graphs as they are sent to a worker, in half the size of their matrices."""

    names: list[str]
    upper_triangles: FloatArray


def _pack_graphs(graphs: Sequence[Graph]) -> PackedGraphs:
    from scipy.spatial.distance import squareform

    upper_triangles = np.stack([squareform(graph.weights, checks=False) for graph in graphs])
    return PackedGraphs([graph.name for graph in graphs], upper_triangles)


def _unpack_graphs(packed: PackedGraphs) -> list[Graph]:
    from scipy.spatial.distance import squareform

    return [
        Graph(squareform(triangle), name=name, validate=False)
        for name, triangle in zip(packed.names, packed.upper_triangles, strict=True)
    ]


def compute_tile(
    rows: PackedGraphs,
    columns: PackedGraphs | None,
    metric: Metric,
    threads: int,
    client_version: str,
) -> FloatArray:
    """Compute the values of a tile on a worker. `columns` is None for a tile on the diagonal."""
    if client_version != _core.__version__:
        raise InputError(
            f"A worker has heatwire {_core.__version__}, but the client has {client_version}. "
            "Install the same version everywhere."
        )
    column_graphs = None if columns is None else _unpack_graphs(columns)
    return _stack_layers(metric.compute_distances(_unpack_graphs(rows), column_graphs, threads))


def _stack_layers(distances: PairwiseDistances) -> FloatArray:
    if distances.time is None:
        return np.stack([distances.distance])
    return np.stack([distances.distance, distances.time])
