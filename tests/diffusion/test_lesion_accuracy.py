"""Lesions of sparse graphs, which take the low-rank method unless its error could be too large."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import heatwire as hw
from accuracy_sweep import LAPLACIANS
from diffusion_reference import Diffusion, DoubleReference
from ill_conditioned_graphs import RTOL, make_lognormal, mirror_upper

NODE_COUNT = 48
CUT_VERTEX = 0
LEAF = NODE_COUNT - 2
ISOLATED_NODE = NODE_COUNT - 1
REGIONS = {"node": [7], "region": [3, 20], "cut vertex": [CUT_VERTEX], "both": [9, ISOLATED_NODE]}

parametrize_laplacian = pytest.mark.parametrize("laplacian", LAPLACIANS)
parametrize_time = pytest.mark.parametrize("time", [None, "slow", 0.01])


def make_sparse_graph():
    """Return a ring with random chords, a leaf at `CUT_VERTEX`, and an isolated node."""
    ring = np.roll(np.eye(LEAF), 1, axis=1)
    chords = make_lognormal(np.random.default_rng(0), LEAF, density=0.06)
    weights = np.pad(ring + ring.T + chords, (0, NODE_COUNT - LEAF))
    weights[CUT_VERTEX, LEAF] = 0.5
    return mirror_upper(weights)


def make_tracts(weights):
    """Return fractions that remove, reduce and barely change the edges among a few nodes."""
    is_member = np.isin(np.arange(NODE_COUNT), [4, 5, 6, 21, 22, 33, 34])
    mask = np.outer(is_member, is_member) * (weights > 0)
    return {"removed": mask * 1.0, "reduced": mask * 0.4, "weak": mask * 1e-15}


def compute_expected(first, second, time):
    """Return the reference distance at `time`, or at the peak if that is None."""
    reference = DoubleReference([first])
    if time is None:
        return reference.compute_distance(second)
    return reference.compute_difference(second, time)


def resolve_time(time, intact):
    return 1 / intact.eigenvalues[0] if time == "slow" else time


@parametrize_laplacian
@parametrize_time
def test_node_lesions_matches_reference(laplacian, time):
    weights = make_sparse_graph()
    normalized_by = weights if laplacian == "normalized" else None
    fixed_time = resolve_time(time, Diffusion(weights, normalized_by))
    expected = []
    for nodes in REGIONS.values():
        reduced = Diffusion(weights, normalized_by, removed=tuple(nodes), rerouted=True)
        lesioned = Diffusion(weights, normalized_by, removed=tuple(nodes))
        expected.append(compute_expected(reduced, lesioned, fixed_time))
    actual = hw.node_lesions(weights, REGIONS, laplacian=laplacian, time=time).distance
    assert_allclose(actual, expected, rtol=RTOL)


@parametrize_laplacian
@parametrize_time
def test_tract_lesions_matches_reference(laplacian, time):
    weights = make_sparse_graph()
    normalized_by = weights if laplacian == "normalized" else None
    intact = Diffusion(weights, normalized_by)
    tracts = make_tracts(weights)
    expected = []
    for fractions in tracts.values():
        lesioned = Diffusion(weights, normalized_by, fractions=fractions)
        expected.append(compute_expected(intact, lesioned, resolve_time(time, intact)))
    actual = hw.tract_lesions(weights, tracts, laplacian=laplacian, time=time).distance
    assert_allclose(actual, expected, rtol=RTOL)


@parametrize_time
@pytest.mark.usefixtures("instruction_set")
def test_node_lesions_is_independent_of_threads_and_other_lesions(time):
    weights = make_sparse_graph()
    expected = hw.node_lesions(weights, time=time, threads=1)
    threaded = hw.node_lesions(weights, time=time, threads=3)
    assert_array_equal(threaded.distance, expected.distance)
    assert_array_equal(threaded.time, expected.time)
    single = hw.node_lesions(weights, {"node": [7]}, time=time)
    assert single.distance[0] == expected.distance[7]


def test_node_lesions_is_exact_for_leaf_isolated_node_and_cut_vertex():
    result = hw.node_lesions(make_sparse_graph())
    assert result.distance[[LEAF, ISOLATED_NODE]].tolist() == [0, 0]
    assert result.distance[CUT_VERTEX] >= 1
