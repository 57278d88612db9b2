"""Signed communities against igraph, pycombo, bctpy, scikit-learn, SciPy and NumPy."""

import os
import random
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.optimize import LinearConstraint, milp
from scipy.signal import lfilter
from scipy.sparse import lil_array
from scipy.sparse.csgraph import connected_components

import heatwire as hw
from harness import compare_calls

WINDOW_COUNT = 3600
LARGE_GRAPH_SEED_COUNT = 4
SAMPLED_WINDOW_COUNT = 100  # slow baselines run on this many windows, and their time is scaled
LEVEL_COUNT = 16  # as many as heatwire scores by default
SCORE_ATOL = 1e-10
EIGENVALUE_ATOL = 1e-10  # a smaller algebraic connectivity means a disconnected graph


def make_correlation_stack(n_windows, n_channels, seed=0, n_samples=500):
    """Return correlation matrices of noisy channels in mixed groups, two anti-correlated."""
    rng = np.random.default_rng(seed)
    triangles = []
    for _ in range(n_windows):
        n_groups = rng.integers(3, 7 if n_channels <= 16 else 11)
        sources = rng.normal(size=(n_groups, n_samples))
        sources[1] = 0.71 * sources[1] - 0.7 * sources[0]
        one_hot = rng.permutation(np.arange(n_channels) % n_groups)[:, None] == np.arange(n_groups)
        gains = rng.uniform(0.6, 1.2, (n_channels, 1))
        mixing = one_hot * gains + rng.normal(0, 0.5, one_hot.shape)
        signals = mixing @ sources + rng.normal(0, 1.5, (n_channels, n_samples))
        triangles.append(np.triu(np.corrcoef(lfilter([1], [1, -0.8], signals)), 1))
    upper = np.array(triangles)
    return upper + upper.mT


def make_large_graphs(seed):
    """Return one symmetric matrix of each kind, by its description."""
    rng = np.random.default_rng(seed)
    gaussian = rng.normal(size=(400, 400))
    sparse = rng.normal(size=(500, 500)) * (rng.random((500, 500)) < 0.02)
    groups = np.arange(1000) % 25
    edge_probabilities = np.where(groups[:, None] == groups, 0.12, 0.005)
    block_model = (rng.random((1000, 1000)) < edge_probabilities).astype(float)
    graphs = {
        "400 noisy channels": make_correlation_stack(1, 400, seed)[0],
        "connectome, 400 nodes": hw.synthetic.connectome(400, seed=seed).weights,
        "400 nodes, Gaussian weights": gaussian,
        "500 nodes, sparse and signed": sparse,
        "1,000 nodes in 25 weak groups": block_model,
    }
    data_directory = os.environ.get("HEATWIRE_DATA")
    if seed == 0 and data_directory:
        sample = hw.read_graph(Path(data_directory, "bctpy/sample_signed.npy"))
        graphs["bctpy's signed sample, 223 nodes"] = sample.weights
    return {name: np.triu(matrix, 1) + np.triu(matrix, 1).T for name, matrix in graphs.items()}


def compute_modularity_matrices(stack):
    """Compute the signed modularity matrix B of each matrix."""

    def compute_null_model(weights):
        strengths = weights.sum(axis=-1)
        scaled = strengths / np.sqrt(strengths.sum(axis=-1, keepdims=True) + 1e-300)
        return scaled[..., None] * scaled[..., None, :]

    positive_null = compute_null_model(np.maximum(stack, 0))
    return stack - positive_null + compute_null_model(np.maximum(-stack, 0))


def run_leiden(stack):
    """Run igraph's Leiden on B as a Potts model, its only form that takes signed weights."""
    from igraph import Graph

    random.seed(0)
    n_nodes = stack.shape[1]
    cluster = partial(Graph.Full(n_nodes).community_leiden, "CPM", resolution=0, n_iterations=2)
    edge_weights = compute_modularity_matrices(stack)[:, ~np.tri(n_nodes, dtype=bool)]
    return [cluster(weights=row.tolist()).membership for row in edge_weights]


def run_combo(stack):
    from pycombo import execute

    matrices = compute_modularity_matrices(stack) / abs(stack).sum(axis=(1, 2), keepdims=True)
    results = [execute(matrix, treat_as_modularity=True, random_seed=0)[0] for matrix in matrices]
    return [[labels[node] for node in range(len(labels))] for labels in results]


def run_louvain(stack):
    from bct import community_louvain

    return [community_louvain(matrix, B="negative_sym", seed=0)[0] for matrix in stack]


def score_best_level(matrix, levels):
    return hw.signed_modularity(np.broadcast_to(matrix, (len(levels), *matrix.shape)), levels).max()


def run_k_means_loop(matrix):
    """Return the score of the spectral method, implemented with scikit-learn."""
    from sklearn.cluster import KMeans

    eigenvectors = np.linalg.eigh(matrix).eigenvectors[:, ::-1]
    levels = [np.zeros(len(matrix), dtype=int)]
    for n_clusters in range(2, LEVEL_COUNT + 1):
        points = eigenvectors[:, :n_clusters]
        points = points / np.linalg.norm(points, axis=1, keepdims=True)
        levels.append(KMeans(n_clusters, n_init=10, random_state=0).fit_predict(points))
    return score_best_level(matrix, levels)


def run_fiedler_loop(matrix):
    """Return the score of the hierarchical Fiedler method, implemented with a NumPy loop."""

    def bisect_cluster(nodes):
        if len(nodes) == 1:
            return np.inf, nodes, nodes
        weights = np.maximum(matrix[np.ix_(nodes, nodes)], 0)
        eigenvalues, eigenvectors = np.linalg.eigh(np.diag(weights.sum(axis=1)) - weights)
        side = eigenvectors[:, 1] > 0
        if eigenvalues[1] < EIGENVALUE_ATOL:
            _, components = connected_components(weights)
            side = components == components[weights.sum(axis=1).argmax()]
        return eigenvalues[1], nodes[side], nodes[~side]

    levels = np.zeros((LEVEL_COUNT, len(matrix)), dtype=int)
    pending_cuts = [bisect_cluster(np.arange(len(matrix)))]
    for level in range(1, LEVEL_COUNT):
        pending_cuts.sort(key=lambda cut: -cut[0])
        _, first, second = pending_cuts.pop()
        levels[level:, first] = level
        pending_cuts += [bisect_cluster(first), bisect_cluster(second)]
    return score_best_level(matrix, levels)


def make_milp_solver(n_nodes):
    """Build the integer program with a binary variable per node pair, and triangle constraints."""
    index_by_pair = {pair: index for index, pair in enumerate(combinations(range(n_nodes), 2))}
    triples = list(combinations(range(n_nodes), 3))
    coefficients = lil_array((3 * len(triples), len(index_by_pair)))
    for index, triple in enumerate(triples):
        columns = [index_by_pair[pair] for pair in combinations(triple, 2)]
        coefficients[3 * index : 3 * index + 3, columns] = 1 - 2 * np.eye(3)
    transitivity = LinearConstraint(coefficients.tocsr(), ub=1)

    def compute_optimum(matrix):
        modularity_matrix = compute_modularity_matrices(matrix)
        costs = -modularity_matrix[np.triu_indices(n_nodes, 1)]
        solution = milp(costs, constraints=transitivity, integrality=1, bounds=(0, 1))
        return (np.trace(modularity_matrix) - 2 * solution.fun) / abs(matrix).sum()

    return compute_optimum


def format_mean_scores(scores, baseline_scores):
    return f"mean score {scores.mean():.5f} against {baseline_scores.mean():.5f}"


def compare_with_loop(work, method, stack, baseline_name, score_matrix, n_sampled=None):
    """Time `method` against a loop of `score_matrix` over the first `n_sampled` matrices."""
    sample = stack[:n_sampled]

    def score_sample():
        return np.array([score_matrix(matrix) for matrix in sample])

    note = format_mean_scores(method(sample).modularity, score_sample())
    return compare_calls(
        work,
        baseline_name,
        score_sample,
        partial(method, stack),
        note,
        baseline_scale=len(stack) / len(sample),
    )


def compare_search(description, stack, baseline_name, baseline, *, per_matrix=False):
    """Time the search against `baseline`; return the row, its scores and the baseline's scores."""
    inputs = list(stack[:, None]) if per_matrix else [stack]

    scores = hw.maximize_modularity(stack).modularity
    baseline_scores = hw.signed_modularity(stack, baseline(stack))
    row = compare_calls(
        f"maximize_modularity, {description}",
        baseline_name,
        lambda: list(map(baseline, inputs)),
        lambda: list(map(hw.maximize_modularity, inputs)),
        format_mean_scores(scores, baseline_scores),
        baseline_scale=1 / len(inputs),
        scale=1 / len(inputs),
    )
    return row, scores, baseline_scores


def iter_small_graph_rows(stack, baselines):
    optima = hw.maximize_modularity(stack, exact=True).modularity - SCORE_ATOL
    for name, baseline in baselines.items():
        row, *all_scores = compare_search("3,600 windows of 16 channels", stack, name, baseline)
        rates = " against ".join(f"{np.mean(scores >= optima):.1%}" for scores in all_scores)
        yield replace(row, note=f"{row.note}; at the optimum in {rates}")


def iter_medium_graph_rows(baselines):
    for name, baseline in baselines.items():
        for n_channels, n_windows in ((32, 400), (64, 200), (128, 100)):
            stack = make_correlation_stack(n_windows, n_channels)
            description = f"{n_windows} windows of {n_channels} channels"
            yield compare_search(description, stack, name, baseline)[0]
        for n_nodes in (16, 64, 128):
            stack = make_correlation_stack(20, n_nodes)
            description = f"one matrix of {n_nodes} nodes"
            yield compare_search(description, stack, name, baseline, per_matrix=True)[0]


def iter_large_graph_rows(baselines):
    graphs_by_seed = [make_large_graphs(seed) for seed in range(LARGE_GRAPH_SEED_COUNT)]
    for kind in graphs_by_seed[0]:
        stack = np.array([graphs[kind] for graphs in graphs_by_seed if kind in graphs])
        for name, baseline in baselines.items():
            row, scores, baseline_scores = compare_search(
                kind, stack, name, baseline, per_matrix=True
            )
            n_lower = np.sum(scores < baseline_scores - SCORE_ATOL)
            yield replace(row, note=f"{row.note}; lower on {n_lower} of {len(scores)}")


def iter_rows():
    stack = make_correlation_stack(WINDOW_COUNT, 16)
    leiden = {"igraph Leiden, one run": run_leiden} if find_spec("igraph") else {}
    louvain = {"bctpy community_louvain, one start": run_louvain} if find_spec("bct") else {}
    combo = {"pycombo, one run": run_combo} if find_spec("pycombo") else {}
    yield from iter_small_graph_rows(stack, leiden | louvain)
    yield from iter_medium_graph_rows(leiden)
    yield from iter_large_graph_rows(leiden | combo)
    for n_channels in (16, 20, 22):
        yield compare_with_loop(
            f"maximize_modularity(exact=True), 20 windows of {n_channels} channels",
            partial(hw.maximize_modularity, exact=True),
            make_correlation_stack(20, n_channels),
            "scipy.optimize.milp",
            make_milp_solver(n_channels),
        )
    for description, matrices in {
        "3,600 windows of 16 channels": stack,
        "100 windows of 128 channels": make_correlation_stack(100, 128),
        "one matrix of 16 nodes": stack[:1],
        "one matrix of 1,000 nodes": make_correlation_stack(1, 1000),
    }.items():
        yield compare_with_loop(
            f"hierarchical_fiedler, {description}",
            hw.hierarchical_fiedler,
            matrices,
            "NumPy loop",
            run_fiedler_loop,
            SAMPLED_WINDOW_COUNT,
        )
    if find_spec("sklearn"):
        yield compare_with_loop(
            "spectral_coordinates, 3,600 windows of 16 channels",
            hw.spectral_coordinates,
            stack,
            "scikit-learn KMeans loop, 10 starts",
            run_k_means_loop,
            SAMPLED_WINDOW_COUNT,
        )
