"""Fast approximate partitions: pivot clustering for the starts, and parallel simulated annealing.

A round of annealing is one matrix product for all starts of a window. Its operands are integers
small enough for float32 to add exactly, so the result does not depend on the order of the sums.
"""

from typing import NamedTuple

import numpy as np

from heatwire._utils.arrays import get_diagonal_view, invert_nonzero, make_batch_slices
from heatwire._utils.types import FloatArray, IntArray, SingleArray

COLUMN_NORM = 2.0**12  # of the scaled modularity matrix, and hence the unit of temperature
FROZEN_NODE_BIAS = 2.0**22  # exceeds any affinity, so it keeps a node in its cluster
MOVING_FRACTION = 0.75  # if all nodes moved in each round, pairs would swap clusters forever
FULL_SCHEDULE_MAX_CLUSTERS = 48  # a round's cost grows with the clusters; above, hot rounds are cut
AFFINITY_BATCH_SIZE = 2**16  # entries of the affinity array that fit in cache

REANNEALING_BUDGET = 2000  # rounds times clusters, which bounds the time of `reanneal_partitions`
REANNEALING_EMPTY_CLUSTERS = 2  # let clusters split
# In units of the mean affinity of a node to its cluster: a linear ramp, and then a quench.
REANNEALING_RAMP = (0.3, 0.05)
REANNEALING_QUENCH = (0.02, 0.02, 0.01)


class _Round(NamedTuple):
    """One round of annealing."""

    temperature: float
    self_bias: SingleArray  # for each node, FROZEN_NODE_BIAS or 0
    noise_offset: int


def normalize_columns(modularity_matrix: FloatArray) -> tuple[SingleArray, FloatArray]:
    """Scale each column to `COLUMN_NORM` and round it; return the result and the former norms.

    With equal norms, weak and strong nodes freeze at the same temperature.
    """
    norms = np.sqrt(np.vecdot(modularity_matrix, modularity_matrix))
    scaled = modularity_matrix.astype(np.float32)
    scaled *= (COLUMN_NORM * invert_nonzero(norms)).astype(np.float32)[:, None]
    return np.rint(scaled, out=scaled), norms


def cluster_by_random_pivots(
    scaled_modularity: SingleArray, n_starts: int, rng: np.random.Generator
) -> IntArray:
    """Draw starting partitions, (windows, starts, nodes), by pivot correlation clustering.

    The next pivot is a random node with no positive affinity to any pivot so far. Each node joins
    the pivot to which it has the highest affinity. The diagonal of the input is overwritten.
    """
    n_windows, n_nodes, _ = scaled_modularity.shape
    priorities = 1 - rng.random((n_starts, n_nodes), dtype=np.float32)  # strictly positive
    get_diagonal_view(scaled_modularity)[:] = FROZEN_NODE_BIAS  # a pivot stays in its cluster
    matrix_rows = scaled_modularity.reshape(-1, n_nodes)
    window_offsets = n_nodes * np.arange(n_windows)[:, None]
    best_affinities = np.zeros((n_windows, n_starts, n_nodes), dtype=np.float32)
    labels = np.zeros(best_affinities.shape, dtype=np.int32)
    pivot_rows = window_offsets + priorities.argmax(axis=1)
    run_offsets = np.arange(0, labels.size, n_nodes).reshape(pivot_rows.shape)
    for label in range(n_nodes):
        affinities = matrix_rows.take(pivot_rows, axis=0)
        # Labels only increase, so a maximum can replace the slower masked assignment.
        np.maximum(labels, (affinities > best_affinities) * np.int32(label), out=labels)
        np.maximum(best_affinities, affinities, out=best_affinities)
        unassigned_priorities = (best_affinities == 0) * priorities
        next_pivots = unassigned_priorities.argmax(axis=2)
        is_unfinished = unassigned_priorities.take(run_offsets + next_pivots) > 0
        if not is_unfinished.any():
            break
        pivot_rows = np.where(is_unfinished, window_offsets + next_pivots, pivot_rows)
    return labels.astype(np.int64)


def anneal_partitions(
    scaled_modularity: SingleArray,
    labels: IntArray,
    temperatures: FloatArray,
    rng: np.random.Generator,
    *,
    n_empty_clusters: int = 0,
) -> tuple[IntArray, SingleArray]:
    """Anneal `labels`, (windows, starts, nodes), with one round at each temperature.

    In a round, a random `MOVING_FRACTION` of the nodes move simultaneously to the cluster with the
    highest affinity plus exponential noise. Return the new labels and each node's affinity to its
    own cluster.
    """
    _, n_starts, n_nodes = labels.shape
    labels_per_window = n_starts * n_nodes
    cluster_counts = labels.max(axis=(1, 2)) + 1 + n_empty_clusters
    is_frozen = rng.random((len(temperatures), n_nodes)) > MOVING_FRACTION
    self_biases = is_frozen * np.float32(FROZEN_NODE_BIAS)
    # All rounds read one noise buffer, at different offsets. Its length depends on the batch, so
    # it is drawn last: the other draws are then the same for a window in any batch.
    noise_offsets = (rng.random(len(temperatures)) * labels_per_window).astype(np.int64).tolist()
    noise_size = (cluster_counts.max() + 1) * labels_per_window
    noise = rng.standard_exponential(noise_size, dtype=np.float32)
    rounds = list(map(_Round, (COLUMN_NORM * temperatures).tolist(), self_biases, noise_offsets))

    new_labels = np.empty_like(labels)
    internal_affinities = np.empty(labels.shape, dtype=np.float32)
    for n_clusters in set(cluster_counts.tolist()):
        skipped_fraction = max(1 - (FULL_SCHEDULE_MAX_CLUSTERS / n_clusters) ** 2, 0)
        schedule = rounds[round(len(rounds) * skipped_fraction) :]
        matching_windows = np.flatnonzero(cluster_counts == n_clusters)
        batch_size = AFFINITY_BATCH_SIZE // (n_clusters * labels_per_window)
        for batch in make_batch_slices(len(matching_windows), batch_size):
            windows = matching_windows[batch]
            new_labels[windows], internal_affinities[windows] = _anneal_batch(
                scaled_modularity[windows], labels[windows], n_clusters, schedule, noise
            )
    return new_labels, internal_affinities


def _anneal_batch(
    matrices: SingleArray,
    labels: IntArray,
    n_clusters: int,
    schedule: list[_Round],
    noise: SingleArray,
) -> tuple[SingleArray, SingleArray]:
    """Anneal windows with equal cluster counts, overwriting the diagonals of `matrices`."""
    n_windows, n_starts, n_nodes = labels.shape
    diagonal = get_diagonal_view(matrices)
    cluster_ids = np.arange(n_clusters, dtype=np.float32)[:, None]
    flat_labels = labels.astype(np.float32).reshape(n_windows, 1, -1)
    one_hot = (flat_labels == cluster_ids).astype(np.float32)  # (windows, clusters, starts * nodes)
    affinities = np.empty_like(one_hot)
    # Views with one row for each cluster of each start.
    one_hot_rows = one_hot.reshape(n_windows, -1, n_nodes)
    affinity_rows = affinities.reshape(n_windows, -1, n_nodes)
    noise_size = n_clusters * n_starts * n_nodes
    for temperature, self_bias, offset in schedule:
        diagonal[:] = self_bias
        np.matmul(one_hot_rows, matrices, out=affinity_rows)
        affinities += temperature * noise[offset : offset + noise_size].reshape(n_clusters, -1)
        one_hot[:] = affinities == np.maximum.reduce(affinities, axis=1, keepdims=True)
    new_labels = (one_hot * cluster_ids).max(axis=1)
    diagonal[:] = 0
    np.matmul(one_hot_rows, matrices, out=affinity_rows)
    internal_affinities = np.einsum("wkx,wkx->wx", affinities, one_hot)
    return new_labels.reshape(labels.shape), internal_affinities.reshape(labels.shape)


def reanneal_partitions(
    modularity_matrix: FloatArray, labels: IntArray, rng: np.random.Generator
) -> IntArray:
    """Reheat good partitions of one window, (starts, nodes), and cool them slowly."""
    n_nodes = modularity_matrix.shape[1]
    scaled_modularity, _ = normalize_columns(modularity_matrix)
    # Stronger clusters need a higher temperature to change, so scale the schedule by them.
    same_cluster = labels[0, :, None] == labels[0]
    total_affinity = scaled_modularity[0].sum(where=same_cluster, dtype=float)
    mean_affinity = total_affinity / (COLUMN_NORM * n_nodes)
    n_clusters = labels.max() + 1 + REANNEALING_EMPTY_CLUSTERS
    n_rounds = min(n_nodes, REANNEALING_BUDGET // n_clusters)
    schedule = np.concatenate([np.linspace(*REANNEALING_RAMP, n_rounds), REANNEALING_QUENCH])
    new_labels, _ = anneal_partitions(
        scaled_modularity,
        labels[None],
        mean_affinity * schedule,
        rng,
        n_empty_clusters=REANNEALING_EMPTY_CLUSTERS,
    )
    return new_labels.reshape(labels.shape)
