"""The two variants of Q_s as objectives for the local search.

A *run* is one partition of one window, and `windows` holds the window of each run. A *layer* is a
stack of matrices whose sums the objective needs. `node_weights` are the sums of a layer between
each cluster and each node, and `cluster_weights` its sums between each pair of clusters.

Weights are rounded to integers that float64 adds exactly. No sum then depends on the order of its
terms, so a window gets the same partition in any batch.
"""

import numpy as np

from heatwire._utils.arrays import get_diagonal_view, invert_nonzero
from heatwire._utils.types import FloatArray, IntArray
from heatwire.communities._modularity import Scorer

QUANTIZED_TOTAL_WEIGHT = 2.0**44  # leaves 9 of float64's 53 bits for sums and differences
SPARSE_PRODUCT_MIN_CLUSTERS = 64  # from here on, a sparse one-hot product is faster than a dense


class Objective:
    """The standard variant: the sum of the modularity matrix B over pairs in the same cluster."""

    is_pairwise = True  # whether `modularity_matrix` describes the objective exactly

    def __init__(self, modularity_matrix: FloatArray) -> None:
        matrix = np.array(modularity_matrix, dtype=np.float64, order="C")
        get_diagonal_view(matrix)[:] = 0  # the diagonal adds the same to every partition
        total_weights = np.abs(matrix).reshape(len(matrix), -1).sum(axis=1)
        matrix *= (QUANTIZED_TOTAL_WEIGHT * invert_nonzero(total_weights))[:, None, None]
        np.rint(matrix, out=matrix)
        self.modularity_matrix = matrix
        self.layers = matrix[None]  # (layers, windows, nodes, nodes)

    def contract_groups(self, window: int, groups: IntArray) -> "Objective":
        """Return the standard objective of one window with each group contracted to a node."""
        layers = self.modularity_matrix[None, [window]]
        _, group_weights = sum_weights_by_cluster(layers, np.array([0]), groups[None])
        return Objective(group_weights[0])

    def compute_affinities(
        self,
        windows: IntArray,
        node_weights: FloatArray,
        internal_weights: FloatArray,
        labels: IntArray,
        member_indices: IntArray,
    ) -> tuple[FloatArray, FloatArray]:
        """Compute what each node, taken out of its cluster, would add by joining a cluster.

        `node_weights` is (layers, clusters, runs, nodes), and `internal_weights` (runs, nodes) is
        the first layer's weight between each node and its own cluster. `member_indices` are the
        flat indices of those clusters in an array of shape (clusters, runs, nodes). Return the
        affinities to the other clusters, in that shape, and to the node's own, (runs, nodes).
        """
        return node_weights[0], internal_weights

    def compute_merge_gains(self, windows: IntArray, cluster_weights: FloatArray) -> FloatArray:
        """Compute the gain of merging each pair of clusters: (runs, clusters, clusters)."""
        return np.array(cluster_weights[0])

    def compute_values(self, windows: IntArray, cluster_weights: FloatArray) -> FloatArray:
        """Compute the objective value of each run, in the units of the gains."""
        values: FloatArray = np.einsum("rcc->r", cluster_weights[0]) / 2
        return values


class MonfaredObjective(Objective):
    """The weight inside clusters, minus a penalty of m (e + x)^2 for each cluster and sign.

    The layers are A, A+ and A-. A cluster's *incident weight*, m (e + x), is the weight of the
    edges with at least one end in it.
    """

    is_pairwise = False

    def __init__(self, scorer: Scorer) -> None:
        super().__init__(scorer.compute_modularity_matrix())
        scale = QUANTIZED_TOTAL_WEIGHT / 2 / scorer.total_weights.sum(axis=1)
        by_sign = np.rint(scorer.weights_by_sign.swapaxes(0, 1) * scale[:, None, None])
        positive_part, negative_part = by_sign
        self.layers = np.stack([positive_part - negative_part, positive_part, negative_part])
        self.strengths = by_sign.sum(axis=-1)  # (signs, windows, nodes)
        # 1 / m+ and -1 / m-, which turn squared incident weights into penalties.
        self.penalty_factors = invert_nonzero(self.strengths.sum(axis=-1) / 2) * [[1], [-1]]

    def compute_affinities(
        self,
        windows: IntArray,
        node_weights: FloatArray,
        internal_weights: FloatArray,
        labels: IntArray,
        member_indices: IntArray,
    ) -> tuple[FloatArray, FloatArray]:
        is_member = labels == np.arange(node_weights.shape[1])[:, None, None]
        strengths = self.strengths[:, None, windows]
        increments = strengths - node_weights[1:]  # the incident weight that a node would add
        member_increments = increments * is_member
        incident_weights = (member_increments + strengths * is_member).sum(-1, keepdims=True) / 2
        # (w + d)^2 - w^2 = (2 w + d) d, where w is the incident weight without the node.
        growth = (2 * (incident_weights - member_increments) + increments) * increments
        growth *= self.penalty_factors[:, None, windows, None]
        penalties = np.rint(growth[0] + growth[1])
        return node_weights[0] - penalties, internal_weights - penalties.take(member_indices)

    def compute_merge_gains(self, windows: IntArray, cluster_weights: FloatArray) -> FloatArray:
        first = _compute_incident_weights(cluster_weights)[..., None]
        second = first.mT
        growth = (first + second - cluster_weights[1:]) ** 2 - (first**2 + second**2)
        penalties = (growth * self.penalty_factors[:, windows, None, None]).sum(axis=0)
        gains: FloatArray = cluster_weights[0] - penalties
        return gains

    def compute_values(self, windows: IntArray, cluster_weights: FloatArray) -> FloatArray:
        incident_weights = _compute_incident_weights(cluster_weights)
        penalties = np.rint(incident_weights**2 * self.penalty_factors[:, windows, None])
        internal_weight = super().compute_values(windows, cluster_weights)
        values: FloatArray = internal_weight - penalties.sum(axis=(0, 2))
        return values


def _compute_incident_weights(cluster_weights: FloatArray) -> FloatArray:
    """Compute m (e + x) for each cluster: (signs, runs, clusters)."""
    by_sign = cluster_weights[1:]
    incident_weights: FloatArray = by_sign.sum(axis=-1) - by_sign.diagonal(axis1=2, axis2=3) / 2
    return incident_weights


def sum_weights_by_cluster(
    layers: FloatArray, windows: IntArray, labels: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Sum each layer over the clusters of each run. `windows` must be sorted.

    Return the node weights, (layers, runs, clusters, nodes), and the cluster weights,
    (layers, runs, clusters, clusters).
    """
    n_layers, n_windows, n_nodes, _ = layers.shape
    n_clusters = labels.max() + 1
    if n_clusters >= SPARSE_PRODUCT_MIN_CLUSTERS:
        return _sum_weights_sparse(layers, windows, labels)
    one_hot = (labels[:, None] == np.arange(n_clusters)[:, None]).astype(np.float64)
    # Consecutive runs of the same window share one copy of its matrix, and one product.
    runs_per_copy = np.gcd.reduce(np.bincount(windows))
    matrices = layers if n_windows == 1 else layers.take(windows[::runs_per_copy], axis=1)
    products = one_hot.reshape(-1, runs_per_copy * n_clusters, n_nodes) @ matrices
    node_weights = products.reshape(n_layers, *one_hot.shape)
    return node_weights, node_weights @ one_hot.mT


def _sum_weights_sparse(
    layers: FloatArray, windows: IntArray, labels: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Compute `sum_weights_by_cluster` with a sparse one-hot matrix for each run."""
    from scipy.sparse import csc_array

    n_runs, n_nodes = labels.shape
    n_clusters = labels.max() + 1
    node_weights = np.empty((len(layers), n_runs, n_clusters, n_nodes))
    cluster_weights = np.empty((len(layers), n_runs, n_clusters, n_clusters))
    for layer, run in np.ndindex(len(layers), n_runs):
        one_hot = csc_array(
            (np.ones(n_nodes), labels[run], np.arange(n_nodes + 1)), shape=(n_clusters, n_nodes)
        )
        node_weights[layer, run] = one_hot @ layers[layer, windows[run]]
        cluster_weights[layer, run] = one_hot @ node_weights[layer, run].T
    return node_weights, cluster_weights
