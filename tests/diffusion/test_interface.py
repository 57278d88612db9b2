"""What the diffusion calls accept and return."""

import doctest
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import heatwire as hw
from diffusion_reference import compute_limit_kernel, replace_weight
from heatwire.diffusion import _distance, _edges
from heatwire.synthetic import connectome, thin_streamlines
from ill_conditioned_graphs import make_disconnected, make_lognormal, make_path

BARBELL = hw.barbell(5, 2)


def test_edp_fields_match_definitions():
    weights = make_disconnected(np.random.default_rng(0), 20)
    result = hw.edp(weights)
    strength = weights.sum(0)
    assert_array_equal(result.edges, np.argwhere(np.triu(weights)))
    source, target = result.edges.T
    assert_array_equal(result.weight, weights[source, target])
    assert_allclose(result.edp, result.distance / result.weight)
    assert_allclose(
        result.adjusted, result.edp * np.e / (1 / strength[source] + 1 / strength[target])
    )
    assert_array_equal(result.matrix[target, source], result.edp)
    assert_array_equal(result.matrix > 0, weights > 0)
    assert_allclose(result.node_mean, result.matrix.sum(0) / np.maximum((weights > 0).sum(0), 1))
    assert " ".join(result.to_frame()) == "source target weight distance time edp adjusted cut_off"
    assert_array_equal(pickle.loads(pickle.dumps(result)).matrix, result.matrix)


def test_edp_selects_edges_by_index_or_label():
    graph = connectome(40)
    all_edges = hw.edp(graph)
    names = graph.labels
    for selected in ([(7, 3), (0, 1)], [(names[7], names[3]), names[:2]], iter([(7, 3), (0, 1)])):
        result = hw.edp(graph, edges=selected)
        assert_array_equal(result.edp, all_edges.matrix[[7, 0], [3, 1]])
        assert list(result.to_frame().source) == [names[7], names[0]]


def test_edp_rejects_integers_with_one_based_labels():
    graph = hw.as_graph(BARBELL, labels=range(1, 11))
    with pytest.raises(hw.InputError, match="a label or a position"):
        hw.edp(graph, edges=[(1, 6)])
    for bridge in ([("1", "6")], np.array([(0, 5)])):
        assert_array_equal(hw.edp(graph, edges=bridge).edges, [[0, 5]])


def test_edp_absent_edge_scores_zero():
    result = hw.edp(BARBELL, edges=[(2, 7)])
    assert result.edp[0] == result.distance[0] == result.adjusted[0] == result.node_mean[2] == 0


@pytest.mark.parametrize("n", [1, 2, 5])
def test_diffusion_accepts_graphs_without_edges(n):
    empty = np.zeros((n, n))
    result = hw.edp(empty)
    assert result.edges.shape == (0, 2)
    assert len(result.to_frame()) == 0
    assert_array_equal(result.node_mean, np.zeros(n))
    assert hw.gdd(empty, empty).distance == 0
    assert hw.gdd(empty, empty).time == 0
    assert_array_equal(hw.gdd_by_node(empty, empty).share, np.zeros(n))
    assert_array_equal(hw.heat_kernel(empty, np.inf), np.eye(n))
    assert hw.cohort_edp([empty, empty]).edp.shape == (2, 0)
    assert not hw.pairwise_gdd([empty] * 30).distance.any()
    assert hw.gdd(empty, 1 - np.eye(n)).distance == pytest.approx(np.sqrt(n - 1))


def test_reweight_edges_accepts_zero_or_unchanged_weight():
    result = hw.reweight_edges(BARBELL, [(0, 5), (0, 5), (2, 7)], [0, 1, 0])
    assert_allclose(result.distance, [hw.edp(BARBELL, edges=[(0, 5)]).distance[0], 0, 0])
    assert list(result.to_frame().new_weight) == [0, 1, 0]


def test_reweight_edges_insertion_equals_deletion():
    inserted = hw.reweight_edges(replace_weight(BARBELL, (0, 5), 0), [(5, 0)], 1)
    assert_allclose(inserted.distance, 0.2767860553284, rtol=1e-8)


@pytest.mark.parametrize("change", [0, 1 + 1e-9, 3])
@pytest.mark.usefixtures("instruction_set")
def test_gdd_by_node_shares_sum_to_squared_distance(change):
    weights = make_lognormal(np.random.default_rng(1), 21, density=1)
    other = replace_weight(weights, (4, 9), change * weights[4, 9])
    result = hw.gdd_by_node(weights, other)
    assert_allclose(result.share.sum(), hw.gdd(weights, other).distance ** 2, rtol=1e-8)
    rows = ((hw.heat_kernel(weights, result.time) - hw.heat_kernel(other, result.time)) ** 2).sum(0)
    assert_allclose(result.share, rows, rtol=1e-8, atol=1e-14 * result.distance)
    assert set(result.to_frame().nlargest(2, "share").node) == {"4", "9"}


def test_gdd_by_node_and_curve_reach_limit_at_infinite_time():
    intact = make_path([1, 2, 3])
    cut = make_path([1, 2, 0])
    expected = ((compute_limit_kernel(intact) - compute_limit_kernel(cut)) ** 2).sum(axis=0)
    assert_allclose(hw.gdd_by_node(intact, cut).share, expected)
    assert_allclose(hw.gdd_curve(intact, cut, [[1e6, 1e300], [1.7e308, np.inf]]), np.ones((2, 2)))


@pytest.mark.parametrize("laplacian", ["combinatorial", "normalized"])
def test_gdd_by_node_curve_spans_peak(laplacian):
    weights = connectome(20)
    other = connectome(20, seed=1)
    result = hw.gdd_by_node(weights, other, laplacian=laplacian, curve=True)
    assert_array_equal(
        result.curve, hw.gdd_curve(weights, other, result.times, laplacian=laplacian)
    )
    assert_allclose(result.curve.max(), result.distance**2, rtol=2e-3)
    assert result.curve[0] < 1e-2 * result.curve.max()
    assert_allclose(
        result.curve[-1], hw.gdd_curve(weights, other, np.inf, laplacian=laplacian), atol=1e-12
    )


def test_gdd_aligns_labeled_graphs():
    graph = connectome(12)
    frame = pd.DataFrame(graph.weights, graph.labels, graph.labels)
    reversed_frame = frame.iloc[::-1, ::-1]
    assert hw.gdd(graph, reversed_frame).distance == 0
    assert hw.edd(graph, reversed_frame) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hw.edp(-BARBELL), "negative="),
        (lambda: hw.gdd(BARBELL, -BARBELL), "negative="),
        (lambda: hw.pairwise_gdd([BARBELL, -BARBELL]), "negative="),
        (lambda: hw.gdd(BARBELL, hw.barbell(4, 2)), "10 nodes"),
        (lambda: hw.edp(BARBELL, edges=[(0, 10)]), "from 0 to 9"),
        (lambda: hw.edp(BARBELL, edges=[(-1, 2)]), "from 0 to 9"),
        (lambda: hw.edp(BARBELL, edges=[(0.5, 2)]), "from 0 to 9"),
        (lambda: hw.edp(BARBELL, edges=[(3, 3)]), "two different nodes"),
        (lambda: hw.edp(BARBELL, edges=[("a", "1")]), "no node called a"),
        (lambda: hw.edp(BARBELL, edges=(3, 4)), "list of node pairs"),
        (lambda: hw.edp(BARBELL, edges=[(3, 4), (5,)]), "differ in length"),
        (lambda: hw.edp(BARBELL, threads=0), "threads="),
        (lambda: hw.reweight_edges(BARBELL, [(0, 1)], -1), "not negative"),
        (lambda: hw.reweight_edges(BARBELL, [(0, 1)], [1, 2]), "one for each"),
        (lambda: hw.heat_kernel(BARBELL, -1), "zero or positive"),
        (lambda: hw.gdd(BARBELL, BARBELL, time=[1, 2]), "one positive number"),
        (lambda: hw.gdd(BARBELL, BARBELL, time="slow"), "changes to one graph"),
        (lambda: hw.pairwise_gdd([BARBELL], time=0), "one positive number"),
        (lambda: hw.gdd_by_node(BARBELL, BARBELL, time=np.nan), "one positive number"),
        (lambda: hw.gdd(BARBELL, BARBELL, laplacian="normalised"), "'normalized'"),
        (lambda: hw.laplacian(BARBELL, None), "`kind=` takes"),
        (lambda: hw.gdd_curve(BARBELL, BARBELL, [1, np.nan]), "zero or positive"),
        (lambda: hw.gdd_curve(BARBELL, BARBELL, "soon"), "real numbers"),
        (lambda: hw.barbell(3, 4), "k <= n"),
        (lambda: connectome(1), "n >= 2"),
        (lambda: thin_streamlines(BARBELL, 0), "above 0"),
    ],
)
def test_diffusion_rejects_invalid_input(call, message):
    with pytest.raises(hw.InputError, match=message):
        call()


def test_edp_rejects_unknown_instruction_set(monkeypatch):
    monkeypatch.setenv("HEATWIRE_SIMD", "mmx")
    with pytest.raises(hw.InputError, match="scalar"):
        hw.edp(BARBELL)


def test_connectome_has_requested_nodes_and_density():
    graph = connectome(151, density=0.2, seed=3)
    assert len(set(graph.labels)) == len(graph.coordinates) == 151
    assert [x < 0 for x in graph.coordinates[:, 0]] == [name[0] == "L" for name in graph.labels]
    assert (graph.weights > 0).sum() / (151 * 150) == pytest.approx(0.2, abs=1e-3)


def test_thin_streamlines_moves_graph_further_as_fewer_remain():
    graph = connectome(151, density=0.2, seed=3)
    distances = [hw.gdd(graph, thin_streamlines(graph, keep)).distance for keep in (0.9, 0.3, 0.03)]
    assert distances == sorted(distances)


@pytest.mark.parametrize("module", [_edges, _distance])
def test_diffusion_docstring_examples_pass(module):
    result = doctest.testmod(module)
    assert result.attempted > 0
    assert result.failed == 0
