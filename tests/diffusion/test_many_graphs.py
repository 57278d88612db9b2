"""All pairs of a cohort, and its edge rankings, against one call for each."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import heatwire as hw
from diffusion_reference import replace_weight
from ill_conditioned_graphs import make_disconnected, make_lognormal, mirror_upper


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    graphs = [make_lognormal(rng, 19) for _ in range(24)]
    graphs += [make_disconnected(rng, 19) for _ in range(3)]
    first = graphs[0]
    perturbed = [
        first * mirror_upper(rng.lognormal(0, noise, first.shape)) for noise in (1e-12, 1e-6, 1e-2)
    ]
    return [*graphs, *perturbed, first.copy(), first * 1e6, graphs[1] * 1e-6, np.zeros_like(first)]


def map_pairs(call, rows, columns):
    return np.array([[call(first, second) for second in columns] for first in rows])


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("laplacian", ["combinatorial", "normalized"])
def test_pairwise_gdd_matches_gdd(cohort, laplacian):
    result = hw.pairwise_gdd(cohort, laplacian=laplacian)
    peaks = map_pairs(partial(hw.gdd, laplacian=laplacian), cohort, cohort)
    assert_allclose(result.distance, peaks.astype(float), rtol=1e-8)
    assert_array_equal(result.distance, result.distance.T)
    assert_allclose(
        result.time[:24, :24], [[peak.time for peak in row[:24]] for row in peaks[:24]], rtol=1e-5
    )


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(("graph_count", "decades"), [(18, 0), (52, 3)])
def test_pairwise_gdd_matches_gdd_with_adaptive_sampling(graph_count, decades):
    rng = np.random.default_rng(graph_count)
    graphs = [
        make_lognormal(rng, 66, density=0.3) * 10 ** rng.uniform(0, decades)
        for _ in range(graph_count)
    ]
    result = hw.pairwise_gdd(graphs)
    for i, j in rng.integers(graph_count, size=(40, 2)):
        assert_allclose(result.distance[i, j], hw.gdd(graphs[i], graphs[j]).distance, rtol=1e-8)


@pytest.mark.parametrize("rows", [1, 30])
def test_pairwise_gdd_matches_gdd_between_two_cohorts(cohort, rows):
    result = hw.pairwise_gdd(cohort[:rows], cohort[2:])
    assert_allclose(result, map_pairs(hw.gdd, cohort[:rows], cohort[2:]).astype(float), rtol=1e-8)


@pytest.mark.parametrize("laplacian", ["combinatorial", "normalized"])
@pytest.mark.parametrize("time", [1e-9, 0.1, 5, np.inf])
def test_pairwise_gdd_matches_gdd_at_fixed_time(cohort, laplacian, time):
    result = hw.pairwise_gdd(cohort, laplacian=laplacian, time=time)

    def compute_distance(first, second):
        try:
            return hw.gdd(first, second, laplacian=laplacian, time=time)
        except hw.InputError as error:
            if "below the error floor" not in str(error):
                raise
            return 0

    expected = map_pairs(compute_distance, cohort, cohort)
    assert_allclose(np.triu(result.distance), np.triu(expected.astype(float)), rtol=1e-8)
    assert (result.time == time).all()


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_pairwise_edd_matches_edd(cohort, scale):
    graphs = [graph * scale for graph in cohort] + [cohort[0]]
    expected = map_pairs(hw.edd, graphs, graphs)
    assert_allclose(hw.pairwise_edd(graphs), expected, rtol=1e-8)
    assert_allclose(hw.pairwise_edd(graphs[:3], graphs[1:]), expected[:3, 1:], rtol=1e-8)
    assert_allclose(expected[0, 1] / scale, np.linalg.norm(cohort[0] - cohort[1]))


def test_pairwise_gdd_matches_gdd_across_tiles():
    rng = np.random.default_rng(1)
    stack = np.array([make_lognormal(rng, 4, density=1) for _ in range(1030)])
    result = hw.pairwise_gdd(stack).distance
    assert ((result > 0) != np.eye(1030)).all()
    for i, j in rng.integers(1030, size=(60, 2)):
        assert_allclose(result[i, j], hw.gdd(stack[i], stack[j]).distance, rtol=1e-8)


def test_pairwise_gdd_frame_has_graph_names():
    graph = hw.barbell(3, 1)
    frame = hw.pairwise_gdd({"x": graph, "y": 2 * graph}, {"z": graph}).to_frame()
    assert frame.loc["x", "z"] == 0
    assert frame.loc["y", "z"] > 0


def test_cohort_edp_matches_edp(cohort):
    graphs = [replace_weight(graph, (0, 1), 0) for graph in cohort]
    result = hw.cohort_edp(graphs)
    assert_array_equal(result.edges, np.argwhere(np.triu(sum(graphs))))
    for index, graph in enumerate(graphs):
        expected = hw.edp(graph)
        assert_array_equal(result.edp[index], expected.matrix[tuple(result.edges.T)])
        assert_array_equal(result.adjusted[index][result.edp[index] > 0], expected.adjusted)
        assert_allclose(result.node_mean[index], np.where(graph.any(0), expected.node_mean, np.nan))
    assert result.to_frame().loc["graph 2", ("0", "2")] == result.edp[2, 0]
