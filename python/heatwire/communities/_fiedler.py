"""The hierarchical Fiedler method: recursive spectral bisection, for all windows together."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heatwire._utils.arrays import get_diagonal_view
from heatwire._utils.types import BoolArray, FloatArray, IntArray, Progress
from heatwire.communities._candidates import (
    Candidates,
    check_cluster_count,
    run_in_batches,
    score_levels,
)
from heatwire.communities._modularity import Scorer, Variant
from heatwire.communities._results import LeveledCommunities
from heatwire.communities._stack import BATCH_ENTRIES, Stack
from heatwire.graph import GraphLike
from heatwire.graph._components import find_component

FIEDLER_BATCH_ENTRIES = (
    4 * BATCH_ENTRIES
)  # clusters of equal size share a call, so large batches pay
TIE_RTOL = 1e-9  # eigenvalues or degrees this close are tied, and vector entries this small are 0
INVERSE_ITERATION_SHIFT = 1e-12  # below the lowest eigenvalue, by more than its rounding error
INVERSE_ITERATION_MIN_NODES = 12  # below, a full eigendecomposition is as fast
DEFLATION_EIGENVALUE = 3  # above the spectrum of L / max(degree), which ends at 2


@dataclass(frozen=True, eq=False, repr=False)
class FiedlerCommunities(LeveledCommunities):
    """The result of `hierarchical_fiedler`. Each level splits one cluster of the previous level.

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

    Examples
    --------
    >>> hierarchical_fiedler([[0, 3, 0], [3, 0, 1], [0, 1, 0]]).levels
    array([[0, 0, 0],
           [0, 0, 1],
           [0, 1, 2]])
    """

    @cached_property
    def linkage(self) -> FloatArray:
        """The hierarchy for SciPy's `dendrogram`: shape (n - 1, 4) or (windows, n - 1, 4).

        Two nodes join at a height equal to the number of levels that separate them. With L levels,
        the split into k clusters is at height L - k + 1, and nodes never separated join at 0.
        """
        from scipy.cluster.hierarchy import linkage
        from scipy.spatial.distance import pdist

        n_nodes = len(self.node_labels)
        levels_by_window = self.levels.reshape(-1, *self.levels.shape[-2:])
        trees = np.empty((len(levels_by_window), n_nodes - 1, 4))
        if n_nodes > 1:
            for window, scores in enumerate(np.atleast_2d(self.scores)):
                levels = levels_by_window[window, ~np.isnan(scores)]
                trees[window] = linkage(np.rint(pdist(levels.T, "hamming") * len(levels)))
        return trees[0] if self.labels.ndim == 1 else trees


def hierarchical_fiedler(
    a: GraphLike,
    *,
    n_clusters: int | None = None,
    normalized: bool = False,
    variant: Variant = "standard",
    resolution: float = 1.0,
    progress: Progress | None = None,
) -> FiedlerCommunities:
    """Split the least connected cluster by its Fiedler vector, repeatedly; keep the best level.

    At each level, the cluster whose Laplacian L = D - A has the smallest second eigenvalue is
    split by the signs of that eigenvector. The splits use the positive weights. The level with
    the highest `signed_modularity` on all weights is returned.

    Parameters
    ----------
    a : matrix of shape (n, n), or stack of shape (windows, n, n)
        Anything that `as_graph` takes, or a list of such inputs. The diagonal is ignored.
    n_clusters : int, optional
        Stop at this level and return it. By default, 16 levels are scored, and further levels for
        as long as the last is the best.
    normalized : bool, default False
        Choose the cluster to split by the second eigenvalue of its normalized Laplacian.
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
    FiedlerCommunities
        With `labels`, `modularity`, `levels`, `scores` and `linkage`.

    References
    ----------
    Hassani Monfared, Vasudevan, Cavers, Farrell and Teskey (2019). Graph partitioning problems
    in neuroscience. CanaDAM 2019. "Method 1".

    Examples
    --------
    >>> opposed_pairs = [[0, 1, -1, -1], [1, 0, -1, -1], [-1, -1, 0, 1], [-1, -1, 1, 0]]
    >>> result = hierarchical_fiedler(opposed_pairs)
    >>> result.labels, result.modularity
    (array([0, 0, 1, 1]), 0.5)
    """
    stack = Stack(a)
    check_cluster_count(n_clusters, stack.n_nodes)

    def find_candidates(scorer: Scorer) -> Candidates:
        levels = _iter_levels(scorer.weights_by_sign[:, 0], normalized=normalized)
        return score_levels(scorer, levels, n_clusters)

    candidates = run_in_batches(
        stack,
        find_candidates,
        variant=variant,
        resolution=resolution,
        batch_entries=FIEDLER_BATCH_ENTRIES,
        progress=progress,
    )
    labels, scores = candidates.select_partition(use_last=n_clusters is not None)
    return FiedlerCommunities(
        labels=stack.unwrap_array(labels),
        modularity=stack.unwrap_scores(scores),
        node_labels=stack.node_labels,
        levels=stack.unwrap_array(candidates.labels),
        scores=stack.unwrap_array(candidates.scores),
        notes=stack.collect_notes(),
    )


def _iter_levels(positive_weights: FloatArray, *, normalized: bool) -> Iterator[IntArray]:
    """Yield the labels of every window after 0, 1, 2... splits."""
    n_windows, n_nodes, _ = positive_weights.shape
    labels = np.zeros((n_windows, n_nodes), dtype=np.int64)
    all_windows = np.arange(n_windows)
    # Each cluster is bisected once, when it is created. Its nodes store the result: the cluster's
    # algebraic connectivity, and the side of the cut that they are on.
    connectivity = np.empty(labels.shape)
    is_split_off = np.empty(labels.shape, dtype=np.bool_)
    new_clusters = labels == 0  # node masks; row r belongs to window r % n_windows
    yield labels
    for level in range(1, n_nodes):
        sizes = new_clusters.sum(axis=1)
        for size in set(sizes.tolist()) - {1}:  # clusters of equal size share one LAPACK call
            rows = np.flatnonzero(sizes == size)
            windows = rows[:, None] % n_windows
            nodes = np.nonzero(new_clusters[rows])[1].reshape(-1, size)
            subgraphs = positive_weights[windows[..., None], nodes[..., None], nodes[:, None]]
            connectivity[windows, nodes], is_split_off[windows, nodes] = _bisect_graphs(
                subgraphs, normalized=normalized
            )

        is_minimal = connectivity <= connectivity.min(axis=1, keepdims=True) * (1 + TIE_RTOL)
        in_weakest_cluster = labels == labels[all_windows, is_minimal.argmax(axis=1), None]
        connectivity[in_weakest_cluster] = np.inf  # a single node keeps this, and is never chosen
        gets_new_label = in_weakest_cluster & is_split_off
        new_clusters = np.concatenate([gets_new_label, in_weakest_cluster & ~is_split_off])
        labels = np.where(gets_new_label, level, labels)
        yield labels


def _bisect_graphs(weights: FloatArray, *, normalized: bool) -> tuple[FloatArray, BoolArray]:
    """Return each graph's second eigenvalue, (graphs, 1), and a mask of one side of its cut.

    A disconnected graph has the eigenvalue 0, and the side is the component of its strongest node.
    """
    degrees = weights.sum(axis=2)
    is_strongest = degrees >= degrees.max(axis=1, keepdims=True) * (1 - TIE_RTOL)
    sides = find_component(weights > 0, is_strongest.argmax(axis=1))
    connectivity = np.zeros(len(weights))
    is_connected = sides.all(axis=1)
    if is_connected.any():
        weights = weights[is_connected]
        degrees = degrees[is_connected]
        connectivity[is_connected], sides[is_connected] = _compute_fiedler_cut(weights, degrees)
        if normalized:
            weights /= np.sqrt(degrees[:, None]) * np.sqrt(degrees[..., None])
            connectivity[is_connected] = 1 - np.linalg.eigvalsh(weights)[:, -2]
    return np.maximum(connectivity, 0)[:, None], sides


def _compute_fiedler_cut(weights: FloatArray, degrees: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Return the algebraic connectivity of connected graphs, and their negative Fiedler side."""
    n_graphs, n_nodes = degrees.shape
    max_degrees = degrees.max(axis=1)[:, None]
    # Deflation moves the constant eigenvector to the top of the spectrum. It then cannot mix with
    # the Fiedler vector, which has both signs however weakly the graph is connected.
    deflated = DEFLATION_EIGENVALUE / n_nodes - weights / max_degrees[..., None]
    get_diagonal_view(deflated)[:] += degrees / max_degrees
    probe = np.sin(np.arange(1, n_nodes + 1) ** 2)  # a fixed vector without symmetries
    if n_nodes < INVERSE_ITERATION_MIN_NODES:
        eigenvalues, vectors = _project_on_lowest_eigenspace(deflated, probe)
    else:
        eigenvalues, vectors = _run_inverse_iteration(deflated, probe)
    # The sign convention is that the first nonzero entry is positive.
    first_signs = np.sign(vectors[np.arange(n_graphs), (vectors != 0).argmax(axis=1)])
    return eigenvalues * max_degrees[:, 0], vectors * first_signs[:, None] < 0


def _project_on_lowest_eigenspace(
    matrices: FloatArray, probe: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each lowest eigenvalue, and the projection of `probe` on its eigenspace.

    The projection does not depend on which basis LAPACK returns for a repeated eigenvalue.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    coefficients = (probe @ eigenvectors) * (eigenvalues <= eigenvalues[:, :1] + TIE_RTOL)
    projections = np.vecdot(eigenvectors, coefficients[:, None])
    magnitudes = abs(projections)
    projections[magnitudes <= TIE_RTOL * magnitudes.max(axis=1, keepdims=True)] = 0
    return eigenvalues[:, 0], projections


def _run_inverse_iteration(
    matrices: FloatArray, probe: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each lowest eigenvalue and its eigenvector, by one step of inverse iteration.

    If the error bound leaves the sign of an entry uncertain, the full projection is used instead.
    """
    eigenvalues = np.linalg.eigvalsh(matrices).astype(np.float64, copy=False)
    shifted = matrices.copy()
    get_diagonal_view(shifted)[:] -= eigenvalues[:, :1] - INVERSE_ITERATION_SHIFT
    vectors = np.linalg.solve(shifted, probe).astype(np.float64, copy=False)
    norms = np.sqrt(np.vecdot(vectors, vectors))
    gaps = eigenvalues[:, 1] - eigenvalues[:, 0]
    # The other eigenvectors and rounding change an entry by at most `error_bounds / gaps`.
    error_bounds = np.linalg.norm(probe) + INVERSE_ITERATION_SHIFT * norms
    has_certain_signs = (abs(vectors).min(axis=1) - TIE_RTOL * norms) * gaps > error_bounds
    is_ambiguous = ~has_certain_signs | (gaps <= TIE_RTOL)
    if is_ambiguous.any():
        _, vectors[is_ambiguous] = _project_on_lowest_eigenspace(matrices[is_ambiguous], probe)
    return eigenvalues[:, 0], vectors
