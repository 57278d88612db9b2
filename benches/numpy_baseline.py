"""Diffusion distances as a careful NumPy user would write them.

A pair costs one matrix product and one local search, with O(n²) work for each time. The search
can stop at the wrong peak, so this does less than heatwire does.
"""

import numpy as np
from scipy.optimize import minimize_scalar

MIN_EIGENVALUE_RATIO = 1e-12  # bounds the search when a change disconnects the graph


def compute_spectrum(weights, scales=None):
    """Return the eigenvalues and eigenvectors of the Laplacian of a connected graph.

    With `scales` of 1/√strength, the Laplacian is the normalized one.
    """
    laplacian = np.diag(weights.sum(0)) - weights
    if scales is not None:
        laplacian = scales[:, None] * laplacian * scales
    eigenvalues, eigenvectors = np.linalg.eigh(laplacian)
    eigenvalues[0] = 0
    return eigenvalues, eigenvectors


def compute_distance(first_spectrum, second_spectrum, fixed_time=None):
    """Return the diffusion distance at `fixed_time`, or else at a local maximum."""
    first_values, first_vectors = first_spectrum
    second_values, second_vectors = second_spectrum
    overlaps = np.square(first_vectors.T @ second_vectors)

    def compute_negative_xi(log_time):
        diffusion_time = np.exp(log_time)
        first_decays = np.exp(-diffusion_time * first_values)
        second_decays = np.exp(-diffusion_time * second_values)
        cross_term = first_decays @ overlaps @ second_decays
        return 2 * cross_term - first_decays @ first_decays - second_decays @ second_decays

    if fixed_time:
        return np.sqrt(abs(compute_negative_xi(np.log(fixed_time))))
    max_eigenvalue = max(first_values[-1], second_values[-1])
    min_eigenvalue = min(first_values[1], second_values[1])
    min_eigenvalue = max(min_eigenvalue, MIN_EIGENVALUE_RATIO * max_eigenvalue)
    bounds = -np.log([max_eigenvalue, min_eigenvalue])
    return np.sqrt(abs(minimize_scalar(compute_negative_xi, bounds=bounds).fun))


def compute_gdd(first, second):
    return compute_distance(compute_spectrum(first), compute_spectrum(second))


def compute_score_options(weights, *, bottleneck):
    """Return the scales and the time of the bottleneck score, or of the published distance."""
    if not bottleneck:
        return None, None
    scales = weights.sum(0) ** -0.5
    eigenvalues, _ = compute_spectrum(weights, scales)
    return scales, 1 / eigenvalues[1]


def make_sampled_loop(function, items, sample_size):
    """Return a call of `function` on a sample of `items`, and the factor that scales it to all."""
    sample = np.random.default_rng(0).choice(items, sample_size)
    return lambda: list(map(function, sample)), len(items) / sample_size


def make_edge_loop(weights, sample_size, *, bottleneck=False):
    """Return a sampled loop of one eigensolve and one distance for each edge."""
    scales, fixed_time = compute_score_options(weights, bottleneck=bottleneck)
    intact_spectrum = compute_spectrum(weights, scales)

    def score_edge(edge):
        changed = weights.copy()
        changed[edge, edge[::-1]] = 0
        return compute_distance(intact_spectrum, compute_spectrum(changed, scales), fixed_time)

    return make_sampled_loop(score_edge, np.argwhere(np.triu(weights)), sample_size)


def make_node_loop(weights, sample_size, *, bottleneck=False):
    """Return a sampled loop of two eigensolves and one distance for each node."""
    scales, fixed_time = compute_score_options(weights, bottleneck=bottleneck)

    def score_node(node):
        is_kept = np.arange(len(weights)) != node
        kept_scales = scales[is_kept] if bottleneck else None
        node_weights = weights[node, is_kept]
        without_routes = weights[np.ix_(is_kept, is_kept)]
        with_routes = without_routes + np.outer(node_weights, node_weights / node_weights.sum())
        return compute_distance(
            compute_spectrum(with_routes, kept_scales),
            compute_spectrum(without_routes, kept_scales),
            fixed_time,
        )

    return make_sampled_loop(score_node, np.arange(len(weights)), sample_size)
