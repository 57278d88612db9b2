"""The three methods for one matrix or a stack, and the exact solver."""

import inspect
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, is_valid_linkage
from scipy.linalg import block_diag

from communities.reference import (
    VARIANTS,
    compute_reference_levels,
    compute_reference_modularity,
    enumerate_partitions,
    is_same_partition,
    make_correlation_stack,
    make_signed_matrix,
)
from heatwire import (
    as_graph,
    hierarchical_fiedler,
    maximize_modularity,
    signed_modularity,
    spectral_coordinates,
)
from heatwire.communities._exact import solve_exactly
from heatwire.communities._modularity import Scorer
from heatwire.communities._registry import METHODS, OPTION_NAMES
from heatwire.communities._search import find_best_partitions
from heatwire.errors import InputError

HEURISTIC_METHODS = (hierarchical_fiedler, spectral_coordinates, maximize_modularity)
maximize_exactly = partial(maximize_modularity, exact=True)
parametrize_method = pytest.mark.parametrize("method", [*HEURISTIC_METHODS, maximize_exactly])
parametrize_variant = pytest.mark.parametrize("variant", VARIANTS)

RING = np.roll(np.eye(12), 1, axis=0) + np.roll(np.eye(12), -1, axis=0)
CLIQUE = 1 - np.eye(4)
NINETEEN_CLIQUES = block_diag(*[(1 + index / 50) * CLIQUE for index in range(19)])
EDGE_CASE_GRAPHS = {
    "one node": np.zeros((1, 1)),
    "one edge": 1 - np.eye(2),
    "empty": np.zeros((5, 5)),
    "complete": 1 - np.eye(7),
    "all negative": np.eye(7) - 1,
    "ring": RING,
    "star": np.pad(np.zeros((6, 6)), (1, 0), constant_values=1) * (1 - np.eye(7)),
    "disconnected": block_diag(CLIQUE, CLIQUE, 0, 3 * CLIQUE),
    "barely connected": block_diag(CLIQUE, CLIQUE) + 1e-200 * (1 - np.eye(8)),
    "signs": np.sign(make_signed_matrix(10, 0, 0.6)),
}


def make_mixed_stack():
    sparse = [make_signed_matrix(12, seed, 0.15) for seed in range(10)]
    tied = [np.sign(make_signed_matrix(12, seed, 0.5)) for seed in range(10)]
    return np.array([*make_correlation_stack(10, 12), *sparse, *tied, RING, 0 * RING, -RING])


@parametrize_method
@parametrize_variant
def test_methods_result_is_independent_of_stack(method, variant):
    stack = make_mixed_stack()
    batched = method(stack, variant=variant)
    assert np.array_equal(method(stack[::-1], variant=variant).labels[::-1], batched.labels)
    for matrix, labels, score in zip(stack, batched.labels, batched.modularity, strict=True):
        single = method(matrix, variant=variant)
        assert np.array_equal(single.labels, labels)
        assert single.modularity == score
        expected = compute_reference_modularity(matrix, labels, variant)
        assert score == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("method", HEURISTIC_METHODS)
def test_methods_large_window_is_independent_of_stack(method):
    sparse = [abs(make_signed_matrix(70, seed, 0.1)) for seed in range(3)]
    stack = np.array([*make_correlation_stack(2, 70), *sparse])
    assert method(stack).labels.tolist() == [method(matrix).labels.tolist() for matrix in stack]


@parametrize_method
@parametrize_variant
@pytest.mark.parametrize("name", EDGE_CASE_GRAPHS)
def test_methods_handle_edge_case_graphs(method, variant, name):
    matrix = EDGE_CASE_GRAPHS[name]
    result = method(matrix, variant=variant)
    expected = compute_reference_modularity(matrix, result.labels, variant)
    assert result.modularity == pytest.approx(expected, abs=1e-12)
    assert result.modularity > -1e-12
    assert np.array_equal(result.labels == -1, ~matrix.any(axis=1))
    assert np.array_equal(method(matrix, variant=variant).labels, result.labels)


@parametrize_method
@pytest.mark.parametrize("scale", [1e-100, 0.3, 1e100])
def test_methods_are_scale_invariant(method, scale):
    stack = make_mixed_stack()
    expected = method(stack)
    actual = method(stack * scale)
    assert np.array_equal(actual.labels, expected.labels)
    np.testing.assert_allclose(actual.modularity, expected.modularity, rtol=0, atol=1e-12)


@pytest.mark.parametrize("method", HEURISTIC_METHODS)
def test_methods_handle_many_components_and_isolated_nodes(method):
    matrix = block_diag(np.zeros((20, 20)), NINETEEN_CLIQUES)
    assert method(matrix).labels.tolist() == [-1] * 20 + np.repeat(range(19), 4).tolist()


@pytest.mark.parametrize("method", [hierarchical_fiedler, spectral_coordinates])
def test_levels_beyond_16_only_where_score_rises(method):
    stack = np.array([NINETEEN_CLIQUES, *make_correlation_stack(1, 76)])
    result = method(stack)
    assert np.isfinite(result.scores).sum(axis=1).tolist() == [20, 16]
    assert np.array_equal(result.levels[1, :16], method(stack[1]).levels)
    assert (result.levels[1, 16:] == -1).all()


@parametrize_method
def test_methods_reject_asymmetric_and_missing_weights(method):
    stack = make_correlation_stack(3, 5)
    stack[2, 0, 1] += 0.5
    with pytest.raises(InputError, match="not symmetric"):
        method(stack[2])
    with pytest.raises(InputError, match=r"window 2.*not symmetric"):
        method(stack)
    stack[1, [0, 1], [1, 0]] = np.nan
    with pytest.raises(InputError, match=r"window 1.*NaN"):
        method(stack)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: maximize_exactly(make_signed_matrix(23, 0)), "at most 22"),
        (lambda: hierarchical_fiedler(CLIQUE, n_clusters=5), "only 4"),
        (lambda: spectral_coordinates(CLIQUE, n_clusters=0), "n_clusters"),
        (lambda: maximize_modularity(CLIQUE, n_starts=0), "n_starts"),
        (lambda: maximize_modularity(CLIQUE, seed=-1), "seed"),
        (lambda: maximize_modularity(np.zeros((0, 4, 4))), "empty"),
    ],
)
def test_methods_reject_invalid_options(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("method", HEURISTIC_METHODS)
def test_communities_keep_node_labels(method):
    names = list("abcdefgh")
    frame = pd.DataFrame(block_diag(CLIQUE, CLIQUE), names, names)
    expected = [[name, int(name > "d")] for name in names]
    assert method(frame).to_frame().to_numpy().tolist() == expected
    assert method([frame, frame]).to_frame().shape == (16, 3)
    assert "8 nodes in 2 clusters" in repr(method(frame))


@pytest.mark.parametrize("method", HEURISTIC_METHODS)
def test_communities_summary_lists_members_and_isolated_nodes(method):
    names = list("abcdefghi")
    frame = pd.DataFrame(block_diag(CLIQUE, CLIQUE, 0), names, names)
    assert method(frame).summary().splitlines()[:4] == [
        "9 nodes in 2 clusters, modularity 0.5",
        "Community 0: a, b, c, d",
        "Community 1: e, f, g, h",
        "Without edges: i",
    ]
    assert method([frame, frame]).summary().splitlines()[:2] == [
        "2 windows of 9 nodes, mean modularity 0.5",
        "Communities per window: 2 to 2",
    ]


def test_communities_summary_counts_unlisted_communities():
    result = maximize_modularity(block_diag(*[CLIQUE] * 23))
    assert result.summary().endswith("... and 3 more")


@pytest.mark.parametrize("method", HEURISTIC_METHODS)
def test_communities_notes_are_those_of_graph(method):
    graph = as_graph(CLIQUE + np.eye(4))
    assert graph.notes
    assert method(graph).notes == graph.notes
    assert method([graph, graph]).notes == graph.notes


@pytest.mark.parametrize("name", METHODS)
def test_registry_defaults_match_signature(name):
    parameters = inspect.signature(METHODS[name].function).parameters
    expected = {key: parameters[key].default for key in parameters.keys() - {"a", "progress"}}
    assert METHODS[name].defaults == expected
    assert set(expected) <= set(OPTION_NAMES)


@pytest.mark.parametrize(
    "options", [{}, {"variant": "monfared"}, {"resolution": 1.7}, {"resolution": 0.4}]
)
def test_exact_matches_enumeration(options):
    partitions = enumerate_partitions(8)
    for seed in range(9):
        matrix = make_signed_matrix(8, seed, 0.7)
        matrix = (matrix, abs(matrix), np.sign(matrix))[seed % 3]
        repeated = np.broadcast_to(matrix, (len(partitions), 8, 8))
        expected = signed_modularity(repeated, partitions, **options).max()
        assert maximize_exactly(matrix, **options).modularity == pytest.approx(expected, abs=1e-10)


@parametrize_variant
def test_search_usually_reaches_optimum(variant):
    stack = make_correlation_stack(150, 16)
    optimum = maximize_exactly(stack, variant=variant).modularity
    fiedler = hierarchical_fiedler(stack, variant=variant).modularity
    spectral = spectral_coordinates(stack, variant=variant).modularity
    search = maximize_modularity(stack, variant=variant).modularity
    assert (search <= optimum + 1e-10).all()
    assert np.mean(search >= optimum - 1e-10) >= 0.98
    assert search.mean() > max(fiedler.mean(), spectral.mean())


def test_exact_matches_search_at_20_nodes():
    matrix = make_correlation_stack(1, 20)[0]
    expected = maximize_modularity(matrix, n_starts=100)
    assert maximize_exactly(matrix).modularity == pytest.approx(expected.modularity, abs=1e-10)


@pytest.mark.parametrize("options", [{}, {"variant": "monfared"}, {"resolution": 1.7}])
@pytest.mark.parametrize(
    "incumbent", [np.zeros(12, dtype=int), np.arange(12), np.arange(12) % 3, None]
)
def test_exact_pruning_keeps_optimum_for_any_incumbent(monkeypatch, options, incumbent):
    stack = np.array([matrix for matrix in make_mixed_stack() if matrix.any(axis=1).all()])
    scorer = Scorer(stack, **options)
    expected = maximize_exactly(stack, **options)
    monkeypatch.setattr("heatwire.communities._exact.PRUNING_MIN_NODES", 0)
    # Few constraints leave some violated, which exercises the final correction.
    monkeypatch.setattr("heatwire.communities._exact.PRICED_SUBSET_COUNT", 30)
    incumbents = expected.labels if incumbent is None else np.tile(incumbent, (len(stack), 1))
    actual = scorer(solve_exactly(scorer, incumbents)).signed
    np.testing.assert_allclose(actual, expected.modularity, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    "matrix", [1 - np.eye(17), np.eye(17) - 1, np.kron(RING[:9, :9], CLIQUE[:2, :2])]
)
def test_exact_pruning_keeps_optimum_among_ties(monkeypatch, matrix):
    with_pruning = maximize_exactly(matrix).modularity
    monkeypatch.setattr("heatwire.communities._exact.PRUNING_MIN_NODES", 99)
    assert with_pruning == pytest.approx(maximize_exactly(matrix).modularity, abs=1e-10)


@parametrize_variant
def test_search_memetic_stage_is_independent_of_stack(variant):
    stack = np.array(
        [
            make_signed_matrix(130, 0),
            abs(make_signed_matrix(130, 1, 0.08)),
            *make_correlation_stack(1, 130),
        ]
    )
    expected = [maximize_modularity(matrix, variant=variant).labels.tolist() for matrix in stack]
    assert maximize_modularity(stack, variant=variant).labels.tolist() == expected


@pytest.mark.parametrize(
    "options", [{}, {"variant": "monfared"}, {"resolution": 4}, {"n_starts": 1}, {"n_starts": 11}]
)
@pytest.mark.parametrize("density", [0.1, 1])
def test_search_returns_local_maximum_of_moves_and_merges(options, density):
    strength = np.geomspace(1, 1e-6, 40)  # the weakest nodes must be assigned optimally too
    matrix = make_signed_matrix(40, 3, density) * np.outer(strength, strength) ** 0.5
    result = maximize_modularity(matrix, **options)
    labels = result.labels
    neighbors = []
    for target in range(result.n_communities + 1):
        neighbors += [np.where(np.arange(40) == node, target, labels) for node in range(40)]
        for source in range(result.n_communities + 1):
            neighbors.append(np.where(labels == source, target, labels))
    scoring = {name: value for name, value in options.items() if name != "n_starts"}
    scores = signed_modularity(np.array([matrix] * len(neighbors)), neighbors, **scoring)
    assert scores.max() <= result.modularity + 1e-10


def test_search_moves_groups_in_ring_of_cliques():
    """The best partition joins neighboring cliques in pairs, which no move of one node repairs."""
    matrix = block_diag(*[1 - np.eye(5)] * 30)
    sources = np.arange(4, 150, 5)
    targets = (sources + 1) % 150
    matrix[sources, targets] = 1
    matrix[targets, sources] = 1
    expected = compute_reference_modularity(matrix, np.arange(150) // 10)
    assert maximize_modularity(matrix).modularity == pytest.approx(expected, abs=1e-12)


def test_search_beats_pycombo_score_on_random_graph():
    assert maximize_modularity(make_signed_matrix(400, 0)).modularity > 0.05737


def test_search_opens_enough_clusters():
    matrix = abs(make_signed_matrix(200, 0, 0.2))
    assert maximize_modularity(matrix, resolution=1e5).n_communities == 200


def test_find_best_partitions_is_scale_invariant_and_preserves_input():
    stack = make_correlation_stack(5, 20)
    matrices = Scorer(stack).compute_modularity_matrix() * 2.0**-30
    original = matrices.copy()
    assert np.array_equal(find_best_partitions(matrices), maximize_modularity(stack).labels)
    assert np.array_equal(matrices, original)


def test_search_reaches_known_score_on_real_matrix(data_directory):
    matrix = np.load(data_directory / "bctpy/sample_signed.npy")
    assert maximize_modularity(matrix).modularity >= 0.319956


@pytest.mark.parametrize("normalized", [False, True])
def test_fiedler_levels_match_definition(normalized):
    stack = make_correlation_stack(25, 13)
    result = hierarchical_fiedler(stack, normalized=normalized)
    for matrix, levels, scores in zip(stack, result.levels, result.scores, strict=True):
        expected = compute_reference_levels(matrix, normalized=normalized)
        assert all(map(is_same_partition, levels, expected))
        expected_scores = [compute_reference_modularity(matrix, labels) for labels in expected]
        np.testing.assert_allclose(scores, expected_scores, atol=1e-12)
    assert np.array_equal(result.modularity, result.scores.max(axis=1))


def test_fiedler_linkage_cuts_reproduce_levels():
    stack = make_correlation_stack(2, 25)
    result = hierarchical_fiedler(stack)
    assert result.levels.shape == (2, 16, 25)
    for tree, levels in zip(result.linkage, result.levels, strict=True):
        assert is_valid_linkage(tree)
        for n_clusters, level in enumerate(levels, 1):
            assert is_same_partition(fcluster(tree, 16 - n_clusters + 0.5, "distance"), level)
    assert hierarchical_fiedler([[0]]).linkage.shape == (0, 4)


@pytest.mark.parametrize("method", [hierarchical_fiedler, spectral_coordinates])
@pytest.mark.parametrize("n_clusters", [1, 3, 16])
def test_n_clusters_selects_that_level(method, n_clusters):
    stack = make_correlation_stack(5, 16)
    result = method(stack, n_clusters=n_clusters)
    assert (result.n_communities == n_clusters).all()
    assert np.array_equal(result.labels, method(stack).levels[:, n_clusters - 1])


def test_spectral_levels_are_converged_k_means_of_leading_eigenvectors():
    matrix = make_signed_matrix(30, 0)
    result = spectral_coordinates(matrix)
    leading = np.linalg.eigvalsh(matrix)[::-1][:16]
    np.testing.assert_allclose(matrix @ result.coordinates, result.coordinates * leading, atol=1e-9)
    for n_clusters, labels in enumerate(result.levels, 1):
        points = result.coordinates[:, :n_clusters]
        points = points / np.linalg.norm(points, axis=1, keepdims=True)
        centers = np.array([points[labels == label].mean(axis=0) for label in range(n_clusters)])
        assert np.array_equal(np.linalg.norm(points[:, None] - centers, axis=2).argmin(1), labels)
        expected = compute_reference_modularity(matrix, labels)
        assert result.scores[n_clusters - 1] == pytest.approx(expected, abs=1e-12)


def test_partial_eigensolvers_match_full_decomposition(monkeypatch):
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(36, 400))[np.arange(288) % 36]
    planted = np.corrcoef(sources + 0.3 * rng.normal(size=sources.shape))
    ring = np.roll(np.eye(40), 1, axis=0)
    calls = [
        (hierarchical_fiedler, planted),
        (spectral_coordinates, planted * (planted > 0.5)),  # continues past 32 clusters
        (hierarchical_fiedler, ring + ring.T),  # repeated eigenvalues
        (hierarchical_fiedler, np.ones((40, 40))),
        (hierarchical_fiedler, np.eye(41, k=1) + np.eye(41, k=-1)),  # an entry that is zero
        (hierarchical_fiedler, make_signed_matrix(40, 0, 0.2) ** 12),  # eigenvalues that nearly tie
    ]
    monkeypatch.setattr("heatwire.communities._fiedler.INVERSE_ITERATION_MIN_NODES", np.inf)
    expected = [method(matrix) for method, matrix in calls]
    monkeypatch.setattr("heatwire.communities._fiedler.INVERSE_ITERATION_MIN_NODES", 2)
    monkeypatch.setattr("heatwire.communities._spectral.PARTIAL_SOLVER_MIN_NODES", 0)
    for (method, matrix), full_result in zip(calls, expected, strict=True):
        assert np.array_equal(method(matrix).levels, full_result.levels)
    assert len(expected[1].scores) > 32
