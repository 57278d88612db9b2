"""The spectral coordinates method: k-means on the leading eigenvectors of the signed matrix."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from heatwire._utils.arrays import invert_nonzero
from heatwire._utils.memory import check_memory
from heatwire._utils.types import FloatArray, IntArray, Progress
from heatwire._utils.validation import check_count
from heatwire.communities._candidates import (
    DEFAULT_LEVEL_COUNT,
    Candidates,
    check_cluster_count,
    check_start_count,
    run_in_batches,
    score_levels,
)
from heatwire.communities._k_means import DISTANCE_ATOL, run_k_means
from heatwire.communities._modularity import Scorer, Variant
from heatwire.communities._results import LeveledCommunities
from heatwire.communities._stack import BATCH_ENTRIES, Stack
from heatwire.graph import GraphLike

NODE_BATCH_SIZE = 2**11  # in small graphs, k-means outgrows the cache before the matrices do
BATCH_REFERENCE_STARTS = 10  # the number of starts for which the batch sizes are stated
K_MEANS_BYTES_PER_COORDINATE = 4 * 8  # each start holds four float64 arrays of shape (n, k)
PARTIAL_SOLVER_MIN_NODES = 600  # from here on, a partial solution pays for importing SciPy
PARTIAL_SOLVER_MIN_RATIO = 8  # of nodes to eigenvectors; below, the full solution is as fast
QUANTIZATION_SCALE = 2.0**40  # rounding at this scale removes the error of normalizing the weights
INITIAL_VECTOR_COUNT = 2 * DEFAULT_LEVEL_COUNT  # so that further levels seldom need a second solve


@dataclass(frozen=True, eq=False, repr=False)
class SpectralCommunities(LeveledCommunities):
    """The result of `spectral_coordinates`.

    Attributes
    ----------
    labels : ndarray of shape (n,) or (windows, n)
        Each node's community, from 0 in order of first appearance; -1 for a node with no edge.
    modularity : float or ndarray of shape (windows,)
        The signed modularity of `labels`.
    node_labels : tuple of str
        The names of the nodes.
    notes : tuple of str
        The notes of the input graphs. For a stack given as an array, those of its first matrix.
    levels : ndarray of shape (levels, n) or (windows, levels, n)
        Row ``k - 1`` is the partition into ``k`` clusters; all -1 where `scores` is NaN.
    scores : ndarray of shape (levels,) or (windows, levels)
        The signed modularity of each level; NaN for a level that was not evaluated.
    coordinates : ndarray of shape (n, levels) or (windows, n, levels)
        The leading eigenvectors, as columns; NaN for a node with no edge. Level ``k`` clusters
        the rows of the first ``k`` columns, scaled to unit length.

    Examples
    --------
    >>> spectral_coordinates([[0, 2, -1], [2, 0, -1], [-1, -1, 0]]).coordinates[:, 0].round(2)
    array([ 0.63,  0.63, -0.46])
    """

    coordinates: FloatArray


def spectral_coordinates(
    a: GraphLike,
    *,
    n_clusters: int | None = None,
    n_starts: int = 10,
    seed: int = 0,
    variant: Variant = "standard",
    resolution: float = 1.0,
    progress: Progress | None = None,
) -> SpectralCommunities:
    """Cluster the nodes by k-means on the k leading eigenvectors, and keep the best k.

    With x_i the eigenvector of the i-th largest eigenvalue of the signed matrix, node u lies at
    alpha_u = (x_1u, ..., x_ku), here scaled to unit length. The k whose clusters have the highest
    `signed_modularity` is returned.

    Parameters
    ----------
    a : matrix of shape (n, n), or stack of shape (windows, n, n)
        Anything that `as_graph` takes, or a list of such inputs. The diagonal is ignored.
    n_clusters : int, optional
        Use only this k. By default, k goes up to 16, and further for as long as the last is the
        best.
    n_starts : int, default 10
        The number of k-means++ starts for each k, at most 10,000.
    seed : int, default 0
        The seed of the starts.
    variant : {"standard", "monfared"}, default "standard"
        The form of the modularity: that of Newman and Girvan, or the one that the program of
        Hassani Monfared et al. (2019) computes.
    resolution : float, default 1.0
        The weight of the null model, for the standard variant only. Values above 1 favor
        smaller communities.
    progress : callable, optional
        Called with the number of finished windows and the total number of windows.

    Returns
    -------
    SpectralCommunities
        With `labels`, `modularity`, `levels`, `scores` and `coordinates`.

    References
    ----------
    Hassani Monfared, Vasudevan, Cavers, Farrell and Teskey (2019). Graph partitioning problems
    in neuroscience. CanaDAM 2019. "Method 2".

    Examples
    --------
    >>> opposed_pairs = [[0, 1, -1, -1], [1, 0, -1, -1], [-1, -1, 0, 1], [-1, -1, 1, 0]]
    >>> result = spectral_coordinates(opposed_pairs)
    >>> result.labels, result.modularity
    (array([0, 0, 1, 1]), 0.5)
    """
    stack = Stack(a)
    check_cluster_count(n_clusters, stack.n_nodes)
    check_start_count(n_starts)
    check_count("seed", seed, 0)
    n_coordinates = stack.n_nodes * (n_clusters or DEFAULT_LEVEL_COUNT)
    check_memory(
        K_MEANS_BYTES_PER_COORDINATE * n_starts * n_coordinates, f"Running {n_starts:,} starts"
    )
    candidates = run_in_batches(
        stack,
        partial(_find_candidates, n_clusters=n_clusters, n_starts=n_starts, seed=seed),
        variant=variant,
        resolution=resolution,
        batch_entries=min(BATCH_ENTRIES, NODE_BATCH_SIZE * stack.n_nodes)
        * BATCH_REFERENCE_STARTS
        // n_starts,
        progress=progress,
    )
    coordinates = candidates.coordinates
    if coordinates is None:  # no window has an edge
        coordinates = np.full(candidates.labels.shape, np.nan)
    labels, scores = candidates.select_partition(use_last=n_clusters is not None)
    return SpectralCommunities(
        labels=stack.unwrap_array(labels),
        modularity=stack.unwrap_scores(scores),
        node_labels=stack.node_labels,
        levels=stack.unwrap_array(candidates.labels),
        scores=stack.unwrap_array(candidates.scores),
        coordinates=stack.unwrap_array(coordinates.mT),
        notes=stack.collect_notes(),
    )


def _find_candidates(
    scorer: Scorer, n_clusters: int | None, n_starts: int, seed: int
) -> Candidates:
    """Cluster and score each level of a batch of windows."""
    # The basis of a repeated eigenvalue depends on the last bits of the matrix. Quantization
    # makes it independent of the scale of the input.
    weights = np.rint(scorer.weights * QUANTIZATION_SCALE)
    n_windows, n_nodes, _ = weights.shape
    eigenvectors = _compute_leading_eigenvectors(
        weights, max(n_clusters or 0, INITIAL_VECTOR_COUNT)
    )
    skipped_counts = range(2, min(n_clusters or 0, n_nodes))  # those below a fixed `n_clusters`

    def cluster_nodes(cluster_count: int) -> IntArray:
        nonlocal eigenvectors
        if cluster_count == 1 or cluster_count in skipped_counts:
            return np.zeros((n_windows, n_nodes), dtype=np.int64)
        if cluster_count > eigenvectors.shape[-1]:
            eigenvectors = _compute_leading_eigenvectors(weights, n_nodes)
        points = _normalize_rows(eigenvectors[..., :cluster_count])
        return run_k_means(points, n_starts, np.random.default_rng([seed, cluster_count]))

    labels, scores, _ = score_levels(scorer, map(cluster_nodes, range(1, n_nodes + 1)), n_clusters)
    coordinates = eigenvectors[..., : scores.shape[1]].mT
    # The sign convention is that the entry of largest magnitude is positive.
    peak_indices = abs(coordinates).argmax(axis=2)[..., None]
    signs = np.sign(np.take_along_axis(coordinates, peak_indices, axis=2))
    coordinates = np.where(np.isnan(scores)[..., None], np.nan, coordinates * signs)
    scores[:, [count - 1 for count in skipped_counts]] = np.nan
    return Candidates(labels, scores, coordinates)


def _compute_leading_eigenvectors(matrices: FloatArray, count: int) -> FloatArray:
    """Return at least `count` eigenvectors of each matrix, as columns by descending eigenvalue."""
    n_nodes = matrices.shape[-1]
    if n_nodes >= max(PARTIAL_SOLVER_MIN_NODES, PARTIAL_SOLVER_MIN_RATIO * count):
        from scipy.linalg import eigh

        index_range = (n_nodes - count, n_nodes - 1)
        solutions = [
            eigh(matrix.T, subset_by_index=index_range, check_finite=False)[1]
            for matrix in matrices
        ]
        # LAPACK's bisection can return too few vectors if the range ends among equal eigenvalues.
        if all(vectors.shape[1] == count for vectors in solutions):
            return np.stack(solutions)[..., ::-1]
    return np.linalg.eigh(matrices).eigenvectors[..., ::-1]


def _normalize_rows(points: FloatArray) -> FloatArray:
    """Scale each row to unit norm. A row that is zero up to rounding stays at the origin."""
    points = np.ascontiguousarray(points)
    norms = np.sqrt(np.vecdot(points, points))
    normalized: FloatArray = points * invert_nonzero(norms * (norms > DISTANCE_ATOL))[..., None]
    return normalized
