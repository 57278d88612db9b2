"""Reference implementations that follow the definitions literally, and test matrices."""

import numpy as np
from scipy.sparse.csgraph import connected_components

VARIANTS = ("standard", "monfared")


def make_signed_matrix(n_nodes, seed, density=1.0):
    """Return a symmetric matrix of Gaussian weights with a zero diagonal."""
    rng = np.random.default_rng(seed)
    shape = (n_nodes, n_nodes)
    upper = np.triu(rng.normal(size=shape) * (rng.random(shape) < density), 1)
    return upper + upper.T


def make_correlation_stack(n_windows, n_nodes, seed=0, n_groups=4):
    """Return correlation matrices of noisy mixtures of `n_groups` sources."""
    n_samples = 60
    rng = np.random.default_rng(seed)
    one_hot = np.eye(n_groups)[np.arange(n_nodes) % n_groups]
    mixing = one_hot + rng.normal(0, 0.5, (n_windows, n_nodes, n_groups))
    sources = rng.normal(size=(n_windows, n_groups, n_samples))
    signals = mixing @ sources + rng.normal(0, 1.5, (n_windows, n_nodes, n_samples))
    upper = np.triu([np.corrcoef(window) for window in signals], 1)
    return upper + upper.mT


def compute_reference_modularity(matrix, labels, variant="standard", resolution=1):
    """Compute Q_s with a loop over signs and communities."""
    labels = np.asarray(labels)
    weighted_sum = 0
    total_weight = 0
    for sign in (1, -1):
        weights = np.maximum(sign * matrix, 0)
        sign_weight = np.triu(weights, 1).sum()
        if not sign_weight:
            continue
        total_weight += sign_weight
        for label in set(labels.tolist()):
            is_member = labels == label
            internal = np.triu(weights[is_member][:, is_member], 1).sum() / sign_weight
            external = weights[is_member][:, ~is_member].sum() / sign_weight
            degree_term = internal + (external / 2 if variant == "standard" else external)
            weighted_sum += sign * sign_weight * (internal - resolution * degree_term**2)
    return weighted_sum / total_weight if total_weight else 0


def enumerate_partitions(n_nodes):
    """Return every partition of `n_nodes` nodes, as restricted growth strings."""
    partitions = [[0]]
    for _ in range(n_nodes - 1):
        partitions = [[*prefix, label] for prefix in partitions for label in range(max(prefix) + 2)]
    return np.array(partitions)


def compute_reference_levels(matrix, *, normalized):
    """Compute every level of the hierarchical Fiedler method, for a matrix without ties."""

    def bisect_cluster(nodes):
        if len(nodes) == 1:
            return np.inf, None
        weights = np.maximum(matrix, 0)[np.ix_(nodes, nodes)]
        degrees = weights.sum(axis=1)
        n_components, components = connected_components(weights > 0)
        if n_components > 1:
            return 0, nodes[components == components[degrees.argmax()]]
        laplacian = np.diag(degrees) - weights
        eigenvalues, eigenvectors = np.linalg.eigh(laplacian)
        if normalized:
            eigenvalues = np.linalg.eigvalsh(laplacian / np.sqrt(np.outer(degrees, degrees)))
        return round(eigenvalues[1], 10), nodes[eigenvectors[:, 1] > 0]

    levels = [np.zeros(len(matrix), dtype=int)]
    for new_label in range(1, len(matrix)):
        labels = levels[-1].copy()
        cuts = [bisect_cluster(np.flatnonzero(labels == label)) for label in dict.fromkeys(labels)]
        _, side = min(cuts, key=lambda cut: cut[0])
        labels[side] = new_label
        levels.append(labels)
    return levels


def is_same_partition(first, second):
    """Return whether two label vectors are equal up to renumbering."""
    return np.array_equal(np.equal.outer(first, first), np.equal.outer(second, second))
