"""Lesions of nodes and tracts. The accuracy sweep covers ill-conditioned graphs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import heatwire as hw
from diffusion_reference import Diffusion, DoubleReference
from heatwire.synthetic import connectome
from ill_conditioned_graphs import (
    make_disconnected,
    make_lognormal,
    make_path,
)

BARBELL = hw.barbell(4, 1)
parametrize_laplacian = pytest.mark.parametrize("laplacian", ["combinatorial", "normalized"])


@parametrize_laplacian
def test_node_lesions_scores_leaves_zero_and_cut_vertices_one_or_more(laplacian):
    weights = np.pad(make_path([1, 2, 3]), (0, 1))
    distance = hw.node_lesions(weights, laplacian=laplacian).distance
    assert_array_equal(distance[[0, 3, 4]], 0)
    assert (distance[[1, 2]] >= 1).all()


@parametrize_laplacian
def test_node_lesions_region_matches_reference(laplacian):
    weights = make_disconnected(np.random.default_rng(1), 24)
    # One whole component, which has no route to the survivors, and some other nodes.
    region = (*np.flatnonzero(hw.heat_kernel(weights, np.inf)[0] > 1e-9), *range(20, 24))
    region = tuple(set(region))
    strengths = weights if laplacian == "normalized" else None
    reduced = Diffusion(weights, strengths, removed=region, rerouted=True)
    lesioned = Diffusion(weights, strengths, removed=region)
    reference = DoubleReference([reduced])
    slow_time = 1 / Diffusion(weights, strengths).eigenvalues[0]

    at_peak = hw.node_lesions(weights, {"x": region}, laplacian=laplacian)
    at_slow_time = hw.node_lesions(weights, {"x": region}, laplacian=laplacian, time="slow")

    assert_allclose(at_peak.distance, reference.compute_distance(lesioned), rtol=1e-8)
    assert_allclose(
        at_slow_time.distance, reference.compute_difference(lesioned, slow_time), rtol=1e-8
    )
    assert_allclose(at_slow_time.time, slow_time, rtol=1e-8)


def test_lesions_scale_linearly_below_weight_rounding_error():
    weights = make_lognormal(np.random.default_rng(2), 10, density=1)

    def compute_scaled_distances(scale):
        weak = weights.copy()
        weak[0] *= scale
        weak[:, 0] *= scale
        tract = hw.tract_lesions(weights, {"": np.full(weights.shape, scale)})
        return np.array([hw.node_lesions(weak).distance[0], tract.distance[0]]) / scale

    assert_allclose(compute_scaled_distances(1e-30), compute_scaled_distances(1e-10), rtol=1e-8)


def test_node_lesions_accepts_every_region_format():
    graph = connectome(12)
    labels = np.array(graph.labels)
    networks = np.array(list("bbaaccbbaacc"))
    expected = hw.node_lesions(graph, {name: np.flatnonzero(networks == name) for name in "bac"})
    for regions in (
        networks,
        list(networks),
        pd.Series(networks, labels)[::-1],
        {name: list(labels[networks == name]) * 2 for name in "bac"},
        {name: set(labels[networks == name]) for name in "bac"},
        {name: networks == name for name in "bac"},
        {name: pd.Series(networks == name, labels)[::-1] for name in "bac"},
    ):
        result = hw.node_lesions(graph, regions)
        assert result.names == ("b", "a", "c")
        assert result.size.tolist() == [4, 4, 4]
        assert_array_equal(result.distance, expected.distance)


def test_node_lesions_removes_each_node_by_default():
    graph = connectome(12)
    labels = np.array(graph.labels)
    single_nodes = hw.node_lesions(graph)
    assert single_nodes.names == graph.labels
    assert_array_equal(
        hw.node_lesions(graph, {1: labels[5], 2: 7}).distance, single_nodes.distance[[5, 7]]
    )
    assert " ".join(single_nodes.to_frame()) == "lesion size distance time cut_off"


def test_tract_lesions_accepts_every_tract_format():
    graph = connectome(9)
    mask = np.zeros((9, 9), bool)
    mask[[0, 1], [5, 6]] = True
    labels = list(graph.labels)
    symmetric_mask = mask | mask.T
    tracts = [
        symmetric_mask,
        mask,
        symmetric_mask.tolist(),
        sparse.csr_array(symmetric_mask * 1.0),
        pd.DataFrame(symmetric_mask * 1.0, labels, labels).iloc[::-1, ::-1],
        hw.as_graph(symmetric_mask, labels=labels),
        [(0, 5), (6, 1), (5, 0)],
        np.argwhere(mask),
        {(labels[0], labels[5]), (labels[1], labels[6])},
    ]
    result = hw.tract_lesions(graph, dict(enumerate(tracts)))
    assert_allclose(
        result.distance, hw.gdd(graph.weights, graph.weights * ~symmetric_mask).distance, rtol=1e-12
    )
    assert_allclose(result.size, graph.weights[mask].sum())
    assert hw.tract_lesions(graph, {"nothing": []}).distance[0] == 0


@parametrize_laplacian
@pytest.mark.parametrize("time", [None, 0.4, "slow"])
def test_tract_lesions_single_edge_matches_edp(laplacian, time):
    edges = hw.edp(BARBELL, laplacian=laplacian, time=time)
    tracts = {index: [edge] for index, edge in enumerate(edges.edges)}
    result = hw.tract_lesions(BARBELL, tracts, laplacian=laplacian, time=time)
    assert_allclose(result.distance, edges.distance, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize(
    ("call", "argument", "options", "message"),
    [
        (hw.node_lesions, {"x": ["amygdala"]}, {}, "Region x: .*no node called amygdala"),
        (hw.node_lesions, {"x": [8]}, {}, "from 0 to 7"),
        (hw.node_lesions, {"x": []}, {}, "x has no nodes"),
        (hw.node_lesions, {"x": range(8)}, {}, "x holds every node"),
        (hw.node_lesions, {"x": [True, False]}, {}, "8 are needed"),
        (hw.node_lesions, {"x": [(0, 1)]}, {}, "tract_lesions"),
        (hw.node_lesions, ["one"] * 8, {}, "holds every node"),
        (hw.node_lesions, [0, 3], {}, "8 are needed"),
        (hw.node_lesions, [*"aaaabbb", [1, 2]], {}, "Node 7 has"),
        (hw.node_lesions, [None] * 8, {}, "Every value in `regions=` is missing"),
        (hw.node_lesions, {}, {}, "no regions"),
        (hw.node_lesions, None, {"time": 0}, "positive number"),
        (hw.node_lesions, None, {"time": "fast"}, 'or "slow"'),
        (hw.node_lesions, None, {"n_null": -1}, "n_null="),
        (hw.node_lesions, None, {"n_null": 10**9}, "at most `n_null=100000`"),
        (hw.node_lesions, [*"aaaAbbbb"], {}, "'a' and 'A' .* two spellings"),
        (hw.node_lesions, [*"aaaaaa", "b c", "b_c"], {}, "two spellings"),
        (hw.node_lesions, None, {"laplacian": "random walk"}, "laplacian="),
        (hw.tract_lesions, {"x": BARBELL * 80}, {}, "Tract x: .*between 0 and 1, but one is 80"),
        (hw.tract_lesions, {"x": -BARBELL}, {}, "between 0 and 1, but one is -1"),
        (hw.tract_lesions, {"x": BARBELL * np.nan}, {}, "Tract x"),
        (hw.tract_lesions, {"x": np.ones((5, 5))}, {}, "the tract has 5"),
        (hw.tract_lesions, {"x": [(2, 2)]}, {}, "two different nodes"),
        (hw.tract_lesions, {"x": [("0", "z")]}, {}, "no node called z"),
        (hw.tract_lesions, BARBELL, {}, "by name"),
        (hw.tract_lesions, {"x": []}, {"time": -1}, "positive number"),
    ],
)
def test_lesions_reject_invalid_input(call, argument, options, message):
    with pytest.raises(hw.InputError, match=message):
        call(BARBELL, argument, **options)
