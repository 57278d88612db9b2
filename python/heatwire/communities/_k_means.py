"""k-means, for all starts of all windows together. A *run* is one start of one window."""

import numpy as np

from heatwire._utils.types import FloatArray, IntArray
from heatwire.communities._candidates import find_first_maximum

MAX_ITERATIONS = 300  # of Lloyd's algorithm, as in scikit-learn
DISTANCE_ATOL = 1e-9  # exceeds the rounding error of norms and squared distances of unit vectors


def run_k_means(points: FloatArray, n_starts: int, rng: np.random.Generator) -> IntArray:
    """Cluster `points`, (windows, n, k), into k clusters; keep the start with the least inertia."""
    n_windows, n_points, n_clusters = points.shape
    if n_clusters == n_points:
        return np.tile(np.arange(n_points), (n_windows, 1))
    run_windows = np.repeat(np.arange(n_windows), n_starts)
    labels = _initialize_clusters(points, n_starts, rng)
    explained_squares = np.empty(len(labels))  # the sum of squared norms minus the inertia
    active_runs = np.arange(len(labels))
    for _ in range(MAX_ITERATIONS):
        # Lloyd's update step: move each center to the mean of its cluster.
        current_labels = labels[active_runs]
        run_points = points[run_windows[active_runs]]
        one_hot = (current_labels[:, None] == np.arange(n_clusters)[:, None]).astype(np.float64)
        cluster_sizes = one_hot @ np.ones(n_points)
        centers = one_hot @ run_points / cluster_sizes[..., None]
        center_norms_sq = np.vecdot(centers, centers)
        explained_squares[active_runs] = np.vecdot(center_norms_sq, cluster_sizes)

        # Lloyd's assignment step: the center c nearest to x maximizes x . c - |c|^2 / 2.
        similarities = run_points @ centers.mT
        similarities -= center_norms_sq[:, None] / 2
        new_labels = similarities.argmax(axis=2)

        # A run stops when it has converged, or before it would leave a cluster empty.
        is_occupied = np.zeros(cluster_sizes.shape, dtype=np.bool_)
        is_occupied[np.arange(len(active_runs))[:, None], new_labels] = True
        continues = (new_labels != current_labels).any(axis=1) & is_occupied.all(axis=1)
        active_runs = active_runs[continues]
        if not active_runs.size:
            break
        labels[active_runs] = new_labels[continues]
    best_starts = find_first_maximum(explained_squares.reshape(n_windows, n_starts), DISTANCE_ATOL)
    return labels.take(n_starts * np.arange(n_windows) + best_starts, axis=0)


def _initialize_clusters(points: FloatArray, n_starts: int, rng: np.random.Generator) -> IntArray:
    """Choose centers by greedy k-means++, and return each point's nearest one: (runs, n).

    All windows use the same random numbers, so a result does not depend on the window's index.
    """
    n_windows, n_points, n_clusters = points.shape
    distance_rows = _compute_squared_distances(points).reshape(-1, n_points)
    runs = np.arange(n_windows * n_starts)
    row_offsets = runs // n_starts * n_points
    ones = np.ones(n_points)

    # The first center is drawn uniformly.
    first_centers = np.tile(rng.integers(n_points, size=n_starts), n_windows)
    closest_dist_sq = distance_rows.take(row_offsets + first_centers, axis=0)
    labels = np.zeros(closest_dist_sq.shape, dtype=np.int64)
    n_trials = 2 + int(np.log(n_clusters))  # as in scikit-learn
    for label in range(1, n_clusters):
        # Draw candidates with probability proportional to the squared distance to the centers.
        cumulative = closest_dist_sq.cumsum(axis=1)
        draws = np.tile(1 - rng.random((n_trials, n_starts)), n_windows) * cumulative[:, -1]
        candidate_ids = (cumulative >= draws[..., None]).argmax(axis=2)

        # Keep the first candidate with the least resulting inertia.
        candidate_dist_sq = distance_rows.take(row_offsets + candidate_ids, axis=0)
        np.minimum(candidate_dist_sq, closest_dist_sq, out=candidate_dist_sq)
        inertias = np.vecdot(candidate_dist_sq, ones)  # faster than `sum` on a short axis
        best_trials = (inertias <= inertias.min(axis=0) + DISTANCE_ATOL).argmax(axis=0)
        new_dist_sq = candidate_dist_sq[best_trials, runs]
        labels[new_dist_sq < closest_dist_sq] = label
        closest_dist_sq = new_dist_sq
    return labels


def _compute_squared_distances(points: FloatArray) -> FloatArray:
    """Compute |x|^2 - 2 x . y + |y|^2 for all pairs of points, with 0 for coincident points."""
    norms_sq = np.vecdot(points, points)
    distances_sq: FloatArray = points @ (-2 * points.mT)
    distances_sq += norms_sq[:, None]
    distances_sq += norms_sq[..., None]
    distances_sq[distances_sq < DISTANCE_ATOL] = 0
    return distances_sq
