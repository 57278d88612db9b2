"""Seeded graphs with wide spectra, repeated eigenvalues, near-bridges or several peaks.

Each function in `FAMILIES` takes a random generator and a node count `n`, and returns weights.
"""

import numpy as np

from diffusion_reference import compute_condition_number

# The relative errors that the manual states, and the condition number that separates them.
RTOL = 1e-8
ILL_CONDITIONED_RTOL = 1e-6
MAX_WELL_CONDITIONED = 1e6


def mirror_upper(matrix):
    """Return the symmetric matrix with the upper triangle of `matrix` and a zero diagonal."""
    upper = np.triu(matrix, 1)
    return upper + upper.T


def make_path(weights):
    return mirror_upper(np.diag(np.asarray(weights, float), 1))


def make_lognormal(rng, n, sigma=1.5, density=0.6):
    weights = rng.lognormal(0, sigma, (n, n))
    is_edge = rng.random((n, n)) < density
    return mirror_upper(weights * is_edge)


def make_complete(rng, n):
    return mirror_upper(np.ones((n, n)))


def make_cycle(rng, n):
    return mirror_upper(np.eye(n, k=1) + np.eye(n, k=n - 1))


def make_grid(rng, n):
    """Return the Cartesian product of a path of 3 nodes and one of about n / 3."""
    short_path = make_path(np.ones(2))
    long_path = make_path(np.ones(max(n // 3, 2) - 1))
    return np.kron(short_path, np.eye(len(long_path))) + np.kron(np.eye(3), long_path)


def make_tree(rng, n):
    weights = np.zeros((n, n))
    for node in range(1, n):
        weight = rng.lognormal(0, 2)
        parent = rng.integers(node)
        weights[parent, node] = weight
    return mirror_upper(weights)


def make_near_tree(rng, n):
    """Return a tree with a few more edges, up to 18 decades weaker."""
    return make_tree(rng, n) + make_lognormal(rng, n, density=3 / n) * 10.0 ** rng.uniform(-18, -1)


def make_near_bridge(rng, n):
    """Return two cliques that are joined by one ordinary edge and many far weaker ones."""
    is_first_half = np.arange(n) < n // 2
    weights = make_lognormal(rng, n, sigma=0.5, density=1)
    weights *= np.where(is_first_half[:, None] == is_first_half, 1, 10 ** rng.uniform(-14, -2))
    weights[0, -1] = 10 ** rng.uniform(-3, 3)
    return mirror_upper(weights)


def make_disconnected(rng, n):
    """Return about three components and an isolated node."""
    components = rng.integers(3, size=n)
    components[rng.integers(n)] = 3
    return make_lognormal(rng, n, density=0.9) * (components[:, None] == components)


def make_log_uniform(rng, n):
    """Return a sparse graph whose weights span 6 to 30 decades."""
    exponents = rng.uniform(0, rng.choice([6, 15, 15, 30]), (n, n))
    is_edge = rng.random((n, n)) < (2 / n + rng.uniform(0, 0.4))
    return mirror_upper(10**exponents * is_edge)


def make_nested_clusters(rng, n):
    """Return clusters within clusters, each level far weaker than the one inside it."""
    # The level of a pair is the highest bit in which its node indices differ.
    levels = np.log2(np.maximum(np.bitwise_xor.outer(range(n), range(n)), 1)).astype(int)
    return make_lognormal(rng, n, sigma=0.3, density=0.8) * 10.0 ** (-rng.uniform(1, 7) * levels)


def make_gaussian_kernel(rng, n):
    points = rng.normal(size=(n, 2))
    squared_distances = ((points[:, None] - points) ** 2).sum(-1)
    return mirror_upper(np.exp(-squared_distances / squared_distances.max() * rng.uniform(10, 200)))


def make_geometric_cycle(rng, n):
    """Return a cycle whose weights grow by a fixed factor, which gives many peaks of one height."""
    weights = make_path(rng.choice([1.5, 2, 3, 10]) ** np.arange(n - 1.0))
    weights[0, -1] = 1
    return mirror_upper(weights)


def make_extreme_scale(rng, n):
    return make_lognormal(rng, n) * 10.0 ** rng.choice([-250, -100, -30, 30, 100, 250])


# The index of a family is part of its seed, so new ones go at the end.
FAMILIES = [
    make_lognormal,
    make_complete,
    make_cycle,
    make_grid,
    make_tree,
    make_near_tree,
    make_near_bridge,
    make_disconnected,
    make_log_uniform,
    make_nested_clusters,
    make_gaussian_kernel,
    make_geometric_cycle,
    make_extreme_scale,
]


def iter_comparison_graphs(rng, weights):
    """Yield other graphs on the same nodes, from unrelated to nearly identical."""
    order = rng.permutation(len(weights))
    yield weights[np.ix_(order, order)]
    yield weights * 10 ** rng.uniform(-6, 6)
    yield weights * mirror_upper(rng.random(weights.shape) < 0.9)
    for sigma in (0.3, 10 ** rng.uniform(-13, -3)):
        yield weights * mirror_upper(rng.lognormal(0, sigma, weights.shape))


def get_tolerance(*graphs):
    """Return the relative error that the manual states for these graphs."""
    is_well_conditioned = compute_condition_number(*graphs) <= MAX_WELL_CONDITIONED
    return RTOL if is_well_conditioned else ILL_CONDITIONED_RTOL
