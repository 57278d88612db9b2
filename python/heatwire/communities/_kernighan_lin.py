"""Local search for a maximum of Q_s: greedy merges and Kernighan-Lin passes.

All runs advance together in array operations. `_objectives` defines runs, layers, node weights and
cluster weights. A cluster id may be unused, and a node that moves there opens a new cluster.
"""

import numpy as np

from heatwire._utils.types import FloatArray, IntArray
from heatwire.communities._labels import renumber_labels
from heatwire.communities._objectives import Objective, sum_weights_by_cluster

MIN_GAIN = 2.0**8  # in quantized weight; exceeds the rounding error of the Monfared penalties
MAX_PASSES = 100  # every pass but the last gains, so this only bounds the time
# A pass makes BASE_CHAIN_LENGTH + n // NODES_PER_EXTRA_MOVE moves. Longer chains of moves rarely
# recover their losses.
BASE_CHAIN_LENGTH = 6
NODES_PER_EXTRA_MOVE = 12
PROPAGATION_ROUNDS = 4  # each holds a different quarter of the nodes fixed, against oscillation


def refine_partitions(
    objective: Objective, windows: IntArray, labels: IntArray
) -> tuple[IntArray, FloatArray]:
    """Alternate merges and Kernighan-Lin passes until no run gains; return labels and values."""
    labels = labels.copy()
    values = np.empty(len(labels))
    active_runs = np.arange(len(labels))
    n_empty_clusters = np.ones(len(labels), dtype=np.int64)
    for _ in range(MAX_PASSES):
        active_windows = windows[active_runs]
        merged_labels, node_weights, merged_values = merge_clusters(
            objective, active_windows, labels[active_runs]
        )
        max_labels = merged_labels.max(axis=1)
        moved_labels, gains = run_kernighan_lin_pass(
            objective, active_windows, merged_labels, node_weights, max_labels + n_empty_clusters
        )
        labels[active_runs] = moved_labels
        values[active_runs] = merged_values + gains
        has_gained = gains > 0
        if not has_gained.any():
            break
        active_runs = active_runs[has_gained]
        # A run that opened new clusters may open twice as many in its next pass.
        n_opened = (moved_labels.max(axis=1) - max_labels)[has_gained]
        n_empty_clusters = np.maximum(2 * n_opened, 1)
    return labels, values


def coarsen_partitions(objective: Objective, windows: IntArray, labels: IntArray) -> IntArray:
    """Coarsen `labels`, (windows, starts, nodes), by label propagation and then by merges."""
    _, n_starts, n_nodes = labels.shape
    run_windows = windows.repeat(n_starts)
    labels = labels.reshape(-1, n_nodes)
    layers = objective.modularity_matrix[None]
    for round_index in range(PROPAGATION_ROUNDS):
        best_clusters = sum_weights_by_cluster(layers, run_windows, labels)[0][0].argmax(axis=1)
        is_fixed = np.arange(n_nodes) % PROPAGATION_ROUNDS == round_index
        labels = renumber_labels(np.where(is_fixed, labels, best_clusters))
    labels, _, _ = merge_clusters(objective, run_windows, labels)
    return renumber_labels(labels).reshape(-1, n_starts, n_nodes)


def merge_clusters(
    objective: Objective, windows: IntArray, labels: IntArray
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Merge pairs of clusters that are each other's best partner, until no merge gains.

    Return the labels, which may skip cluster ids, their node weights and their objective values.
    """
    labels = renumber_labels(labels)
    node_weights, cluster_weights = sum_weights_by_cluster(objective.layers, windows, labels)
    cluster_ids = np.arange(node_weights.shape[2])
    active_runs = np.arange(len(labels))
    while active_runs.size:
        gains = objective.compute_merge_gains(windows[active_runs], cluster_weights[:, active_runs])
        gains[:, cluster_ids, cluster_ids] = MIN_GAIN  # without a better partner, it picks itself
        partners = gains.argmax(axis=2)
        rows = np.arange(len(active_runs))[:, None]
        # In each mutual pair, the cluster with the higher id is absorbed by the other.
        is_absorbed = (partners < cluster_ids) & (partners[rows, partners] == cluster_ids)
        merge_rows, sources = np.nonzero(is_absorbed)
        runs = active_runs[merge_rows]
        targets = partners[merge_rows, sources]
        for weights in (node_weights, cluster_weights, cluster_weights.mT):
            weights[:, runs, targets] += weights[:, runs, sources]
            weights[:, runs, sources] = 0
        new_ids = np.where(is_absorbed, partners, cluster_ids)
        labels[active_runs] = new_ids[rows, labels[active_runs]]
        active_runs = active_runs[is_absorbed.any(axis=1)]
    return labels, node_weights, objective.compute_values(windows, cluster_weights)


class _MoveChain:
    """The state of one Kernighan-Lin pass, in which each node moves at most once.

    The first layer is split in two, so that the best move is a plain maximum over clusters.
    `internal_weights` has each node's weight to its own cluster, or +inf once the node is locked.
    `node_weights[0]` has its weights to the other clusters, and -inf where it may not move.

    Arrays are indexed flat, with `take` and `put`, which cost less than tuples of index arrays.
    """

    def __init__(
        self,
        objective: Objective,
        windows: IntArray,
        labels: IntArray,
        node_weights: FloatArray,
        max_labels: IntArray,
    ) -> None:
        n_layers, n_runs, n_used_clusters, n_nodes = node_weights.shape
        n_clusters = max_labels.max() + 1
        cluster_ids = np.arange(n_clusters)
        self.objective = objective
        self.windows = windows
        self.labels = labels.copy()
        self.runs = np.arange(n_runs)

        # Clusters come before runs, because NumPy reduces a leading axis fastest.
        self.node_weights = np.zeros((n_layers, n_clusters, n_runs, n_nodes))
        self.node_weights[:, :n_used_clusters] = node_weights.swapaxes(1, 2)[:, :n_clusters]
        # Flattening (clusters, runs) gives one row for each cluster of each run.
        self.weight_rows = self.node_weights.reshape(n_layers, -1, n_nodes)
        # The initial membership stays valid, because it changes only for locked nodes.
        self.source_rows = labels * n_runs + self.runs[:, None]
        self.member_indices = self.source_rows * n_nodes + np.arange(n_nodes)
        self.internal_weights = self.node_weights.take(self.member_indices)
        self.node_weights.put(self.member_indices, -np.inf)
        self.node_weights[0, cluster_ids[:, None] > max_labels] = -np.inf
        self.one_hot_rows = np.zeros(self.weight_rows.shape[1:], dtype=np.int8)
        self.one_hot_rows.put(self.member_indices, 1)

        self.matrix_rows = objective.layers.reshape(n_layers, -1, n_nodes)
        self.run_offsets = self.runs * n_nodes
        self.window_offsets = windows * n_nodes

    def apply_best_moves(self) -> tuple[IntArray, FloatArray]:
        """Make each run's best move, even at a loss; return the nodes' flat indices and gains."""
        affinities, internal_affinities = self.objective.compute_affinities(
            self.windows, self.node_weights, self.internal_weights, self.labels, self.member_indices
        )
        gains = np.maximum.reduce(affinities)
        gains -= internal_affinities
        nodes = gains.argmax(axis=1)
        indices = self.run_offsets + nodes
        targets = affinities.reshape(len(affinities), -1).take(indices, axis=1).argmax(axis=0)

        source_rows = self.source_rows.take(indices)
        target_rows = targets * len(self.runs) + self.runs
        edge_weights = self.matrix_rows.take(self.window_offsets + nodes, axis=1)
        self.weight_rows[:, source_rows] -= edge_weights
        self.weight_rows[:, target_rows] += edge_weights
        # +1 for the members of the target cluster, and -1 for those of the source cluster.
        signs = self.one_hot_rows.take(target_rows, axis=0)
        signs -= self.one_hot_rows.take(source_rows, axis=0)
        self.internal_weights += signs * edge_weights[0]
        self.internal_weights.put(indices, np.inf)
        self.labels.put(indices, targets)
        return indices, gains.take(indices)


def run_kernighan_lin_pass(
    objective: Objective,
    windows: IntArray,
    labels: IntArray,
    node_weights: FloatArray,
    max_labels: IntArray,
) -> tuple[IntArray, FloatArray]:
    """Make a chain of best moves in each run, and keep the prefix with the highest total gain.

    A run may use the cluster ids up to its entry of `max_labels`. Return the labels and the gains.
    """
    n_runs, n_nodes = labels.shape
    chain = _MoveChain(objective, windows, labels, node_weights, max_labels)
    chain_length = min(n_nodes, BASE_CHAIN_LENGTH + n_nodes // NODES_PER_EXTRA_MOVE)
    move_steps = np.full(labels.shape, chain_length)  # the step at which each node moved
    gains = np.zeros((chain_length + 1, n_runs))
    for step in range(chain_length):
        moved_indices, gains[step + 1] = chain.apply_best_moves()
        move_steps.put(moved_indices, step)
    prefix_gains = gains.cumsum(axis=0)
    prefix_gains[0] = MIN_GAIN  # the empty prefix wins unless another gains more than this
    prefix_lengths = prefix_gains.argmax(axis=0)
    new_labels = np.where(move_steps < prefix_lengths[:, None], chain.labels, labels)
    return new_labels, np.where(prefix_lengths > 0, prefix_gains[prefix_lengths, chain.runs], 0.0)
