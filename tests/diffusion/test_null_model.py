"""Random lesions: their shape, their calibration and the statistics that they give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import heatwire as hw
from heatwire.diffusion._lesion_inputs import convert_to_tract
from heatwire.diffusion._random_lesions import LesionSampler
from heatwire.synthetic import connectome
from ill_conditioned_graphs import make_complete, make_lognormal, mirror_upper


def make_bundle(graph, rng, size):
    """Return the mask of the edges between the nearest nodes of two random centers."""
    centers = rng.choice(graph.coordinates, 2, replace=False)
    distances = np.linalg.norm(graph.coordinates - centers[:, None], axis=2)
    first_end, second_end = np.argsort(distances)[:, :size]
    mask = np.zeros(graph.weights.shape, bool)
    mask[np.ix_(first_end, second_end)] = True
    return (mask | mask.T) & (graph.weights > 0)


def test_lesions_null_is_uniform_for_scattered_lesions():
    rng = np.random.default_rng(3)
    weights = make_lognormal(rng, 20, sigma=0.3)
    regions = {index: rng.choice(20, 3, replace=False) for index in range(100)}
    tracts = {index: 0.5 * mirror_upper(rng.random(weights.shape) < 0.1) for index in range(60)}
    for actual in (
        hw.node_lesions(weights, regions, n_null=49),
        hw.tract_lesions(weights, tracts, n_null=49),
    ):
        assert stats.kstest(actual.p, "uniform").pvalue > 0.01
        assert abs(actual.z.mean()) < 0.4
        assert 0.7 < actual.z.std() < 1.3


def test_tract_lesions_null_is_calibrated_for_compact_bundles():
    graph = connectome(40, density=0.5)
    rng = np.random.default_rng(0)
    tracts = {index: make_bundle(graph, rng, size=5) for index in range(100)}
    actual = hw.tract_lesions(graph, tracts, n_null=19).p
    tested = actual[~np.isnan(actual)]
    assert len(tested) > 60
    assert np.mean(tested <= 0.05) < 0.12
    assert 0.4 < tested.mean() < 0.65


def test_rank_lesions_gives_compact_tract_no_p_for_bottleneck_score():
    graph = connectome(40, density=0.5)
    rng = np.random.default_rng(0)
    tracts = {index: make_bundle(graph, rng, size=7) for index in range(4)}
    actual = hw.rank_lesions(graph, tracts=tracts, n_null=19).scores
    assert np.isfinite(actual["distance_p"]).any()
    assert np.isnan(actual["bottleneck_p"]).all()
    assert np.isfinite(actual["bottleneck_percentile"]).all()


def test_tract_lesions_null_finds_bridges():
    bridges = {"bridges": [(0, 10), (1, 11)]}
    actual = hw.tract_lesions(
        hw.barbell(10, 2), bridges, laplacian="normalized", time="slow", n_null=99
    )
    assert actual.p[0] == 0.01
    assert actual.percentile[0] == 100
    assert actual.z[0] > 3


def test_tract_lesions_gives_no_p_without_position_for_shape():
    weights = np.pad(connectome(30, density=0.4).weights, (0, 6))
    weights[30:, 30:] = 1 - np.eye(6)
    weights[[0, 30], [30, 0]] = 1e-3
    clique = np.zeros(weights.shape)
    clique[30:, 30:] = 0.5
    actual = hw.rank_lesions(weights, tracts={"clique": clique}, n_null=39)
    assert np.isnan(actual.scores["distance_p"]).all()
    assert np.isfinite(actual.scores["distance_percentile"]).all()
    assert "no p-value is given for 1 lesion" in actual.notes[0]


def test_lesion_sampler_keeps_fractions_on_distinct_edges():
    graph = connectome(40, density=0.6)
    rng = np.random.default_rng(1)
    fractions = mirror_upper(rng.random((40, 40))) * make_bundle(graph, rng, size=4)
    tract = convert_to_tract(fractions)
    sampler = LesionSampler(graph.weights)
    for draw_tracts in (sampler.draw_compact_tracts, sampler.draw_scattered_tracts):
        for copy in draw_tracts(tract, 10, rng).lesions:
            actual = np.triu(np.asarray(copy) * (graph.weights > 0))
            assert_array_equal(np.sort(actual[actual > 0]), np.sort(tract.fractions))
            assert not np.array_equal(copy, fractions)


def test_node_lesions_null_depends_only_on_seed():
    weights = connectome(15)

    def compute_last_z(regions, seed):
        return hw.node_lesions(weights, regions, n_null=30, seed=seed).z[-1]

    expected = compute_last_z({1: [0, 1]}, seed=0)
    assert compute_last_z({0: [4], 1: [0, 1]}, seed=0) == expected
    assert compute_last_z({1: [0, 1]}, seed=1) != expected


def test_node_lesions_equal_distances_are_tied():
    actual = hw.node_lesions(make_complete(None, 6), [*"aabbcc"], n_null=20)
    assert_array_equal(actual.p, 1)
    assert np.isnan(actual.z).all()


def test_node_lesions_single_nodes_have_percentile_but_no_p():
    graph = connectome(20)
    actual = hw.node_lesions(graph, n_null=99)
    assert np.isnan([actual.p, actual.p_corrected]).all()
    assert_allclose(actual.percentile, 5 * (stats.rankdata(actual.distance) - 1))
    assert hw.node_lesions(graph, {"one": [3]}, n_null=99).percentile[0] == actual.percentile[3]


def test_tract_lesions_rejects_too_many_random_lesions():
    tracts = {index: [(0, 1)] for index in range(300)}
    with pytest.raises(hw.InputError, match="at most `n_null=33333`"):
        hw.tract_lesions(hw.barbell(4, 1), tracts, n_null=10**5)
