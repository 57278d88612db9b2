"""Changes of one edge with either Laplacian and at fixed times, against the slow reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import heatwire as hw
from diffusion_reference import Diffusion, Reference, replace_weight
from ill_conditioned_graphs import make_lognormal, mirror_upper

parametrize_laplacian = pytest.mark.parametrize("laplacian", ["combinatorial", "normalized"])
BOTTLENECK = {"laplacian": "normalized", "time": "slow"}


def make_edge_case_graph():
    """Two triangles that share the cut vertex 2, a leaf, a separate pair and an isolated node."""
    weights = np.zeros((9, 9))
    sources = [0, 0, 1, 2, 2, 3, 4, 6]
    targets = [1, 2, 2, 3, 4, 4, 5, 7]
    weights[sources, targets] = [1, 2, 0.5, 3, 0.1, 1, 0.7, 4]
    return mirror_upper(weights)


def make_changed_diffusion(weights, laplacian, pair=(0, 0), new_weight=0):
    """A change keeps the intact strengths."""
    intact = weights if laplacian == "normalized" else None
    return Diffusion(replace_weight(weights, pair, new_weight), intact)


@parametrize_laplacian
@pytest.mark.usefixtures("instruction_set")
def test_reweight_edges_matches_reference_at_all_times(laplacian):
    weights = make_edge_case_graph()
    pairs = [*np.argwhere(np.triu(weights)), (0, 5), (1, 6), (4, 5), (6, 7)]
    new_weights = [0] * 8 + [2, 0.3, 1e-4, 50]
    intact = make_changed_diffusion(weights, laplacian)
    others = [
        make_changed_diffusion(weights, laplacian, *change)
        for change in zip(pairs, new_weights, strict=True)
    ]
    reference = Reference([intact, *others])
    slow_time = 1 / intact.eigenvalues[0]

    peaks = hw.reweight_edges(weights, pairs, new_weights, laplacian=laplacian).distance
    assert_allclose(peaks, [reference.compute_distance(other) for other in others], rtol=1e-8)
    for time in (1e-9, 0.1, "slow", 5 * slow_time, 40 * slow_time, 1e4 * slow_time, np.inf):
        result = hw.reweight_edges(weights, pairs, new_weights, laplacian=laplacian, time=time)
        assert_allclose(result.time, slow_time if time == "slow" else time)
        expected = np.array(
            [reference.compute_difference(other, result.time[0]) for other in others]
        )
        assert np.all(abs(result.distance - expected) <= 1e-8 * expected + 1e-12 * peaks), time
        assert_allclose(
            result.per_weight * abs(result.weight - new_weights), result.distance, rtol=1e-12
        )
        deleted = hw.edp(weights, laplacian=laplacian, time=time)
        assert_array_equal(deleted.distance, result.distance[:8])


@parametrize_laplacian
@pytest.mark.parametrize("time", [None, "slow"])
@pytest.mark.usefixtures("instruction_set")
def test_edp_is_independent_of_edge_selection(laplacian, time):
    """In a complete graph most edges are read in runs, and in a shuffled list none is."""
    rng = np.random.default_rng(0)
    weights = make_lognormal(rng, 70, density=1)
    all_edges = hw.edp(weights, laplacian=laplacian, time=time)
    selected = rng.permutation(len(all_edges.edges))[:500]
    subset = hw.edp(weights, edges=all_edges.edges[selected, ::-1], laplacian=laplacian, time=time)
    assert_array_equal(subset.distance, all_edges.distance[selected])
    assert_array_equal(subset.time, all_edges.time[selected])


def test_bottleneck_score_finds_bridges_at_any_scale():
    is_first_half = np.arange(40) < 20
    is_same_half = is_first_half[:, None] == is_first_half
    weights = make_lognormal(np.random.default_rng(1), 40, 1) * is_same_half
    weights = replace_weight(replace_weight(weights, (3, 25), 1), (7, 31), 1)
    result = hw.edp(weights, **BOTTLENECK)
    assert sorted(result.edges[np.argsort(-result.distance)[:2]].tolist()) == [[3, 25], [7, 31]]
    assert result.laplacian == "normalized"
    assert result.fixed_time == "slow"
    for scale in (1e-250, 1e250):
        assert_allclose(
            hw.edp(weights * scale, **BOTTLENECK).distance, result.distance, rtol=1e-8, atol=1e-13
        )


@pytest.mark.parametrize("time", [5e-324, 1e-200, 1e100, 1e300])
def test_edp_extreme_times_give_limits(time):
    result = hw.edp(make_edge_case_graph(), time=time)
    is_cut_edge = np.isin(result.edges[:, 1], (5, 7))
    expected = is_cut_edge if time > 1 else 2 * result.weight * time
    assert_allclose(result.distance, expected, rtol=1e-8, atol=1e-320)


def test_reweight_edges_and_edp_accept_graph_without_edges():
    result = hw.reweight_edges(np.zeros((3, 3)), [(0, 1)], 2, time=0.25)
    assert_allclose(result.distance, 1 - np.exp(-1), rtol=1e-8)
    assert len(hw.edp(np.zeros((3, 3)), **BOTTLENECK).distance) == 0


def test_cohort_edp_marks_absent_edges():
    graphs = [
        make_edge_case_graph(),
        replace_weight(replace_weight(make_edge_case_graph(), (0, 1), 0), (5, 8), 2),
    ]
    result = hw.cohort_edp(graphs, **BOTTLENECK)
    for index, graph in enumerate(graphs):
        expected = hw.edp(graph, **BOTTLENECK)
        present = result.present[index]
        assert_array_equal(result.weight[index], graph[tuple(result.edges.T)])
        assert_array_equal(result.edges[present], expected.edges)
        for name in ("distance", "edp", "adjusted"):
            assert_array_equal(getattr(result, name)[index, present], getattr(expected, name))
    absent = ~result.present
    assert absent.sum() == 2
    assert_array_equal(np.isnan(result.adjusted), absent)
    assert not result.edp[absent].any()
    assert not result.distance[absent].any()
    assert_array_equal(np.argwhere(np.isnan(result.node_mean)), [[0, 8]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"laplacian": "normalized"}, "Node 8 has no edges"),
        ({"laplacian": "random walk"}, "combinatorial"),
        ({"time": 0}, "positive number"),
        ({"time": "fast"}, '"slow"'),
    ],
)
def test_reweight_edges_rejects_invalid_options(options, message):
    with pytest.raises(hw.InputError, match=message):
        hw.reweight_edges(make_edge_case_graph(), [(0, 8)], 1, **options)
