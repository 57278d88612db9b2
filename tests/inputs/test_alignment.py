"""Alignment of the nodes of several graphs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from heatwire import as_graph, as_graphs, read_cohort, read_graph
from heatwire.errors import InputError
from inputs.samples import (
    NAMES,
    fill_nodes,
    make_edge_rows,
    make_weights,
    write_rows,
)

WEIGHTS = make_weights()
ORDER = [3, 0, 5, 1, 4, 2]
SHUFFLED = WEIGHTS[np.ix_(ORDER, ORDER)]
SHUFFLED_NAMES = [NAMES[index] for index in ORDER]


def write_edge_list(path, matrix, first_id=0):
    node_ids = [str(first_id + index) for index in range(len(matrix))]
    return write_rows(path, make_edge_rows(matrix, node_ids), " ")


def test_as_graphs_aligns_by_label():
    shuffled = as_graph(SHUFFLED, labels=SHUFFLED_NAMES, coordinates=WEIGHTS[ORDER, :3])
    first, second = as_graphs({"a": as_graph(WEIGHTS, labels=NAMES), "b": shuffled})
    assert first.name == "a"
    assert second.name == "b"
    assert second.labels == NAMES
    assert_array_equal(second.weights, WEIGHTS)
    assert_array_equal(second.coordinates, WEIGHTS[:, :3])


def test_as_graphs_rejects_unlabeled_matrix_among_different_node_orders():
    graphs = [as_graph(WEIGHTS, labels=NAMES, name="a"), as_graph(SHUFFLED, labels=SHUFFLED_NAMES)]
    with pytest.raises(InputError, match=r"graph 2 has no labels.*`labels=`"):
        as_graphs([*graphs, WEIGHTS])


def test_as_graphs_numbers_unlabeled_matrix_from_zero():
    for graph in as_graphs([as_graph(SHUFFLED, labels=ORDER), WEIGHTS]):
        assert_array_equal(graph.weights, SHUFFLED)


def test_as_graphs_reports_different_nodes():
    other = as_graph(WEIGHTS, labels=[*NAMES[:5], "Pons"], name="b")
    with pytest.raises(InputError, match="only a has Cuneus; only b has Pons"):
        as_graphs([as_graph(WEIGHTS, labels=NAMES, name="a"), other])
    with pytest.raises(InputError, match="a has 6 nodes, but b has 5"):
        as_graphs({"a": WEIGHTS, "b": make_weights(5)})


def test_as_graphs_requires_same_order_for_repeated_labels():
    first = as_graph(make_weights(3), labels=list("aab"))
    second = as_graph(make_weights(3), labels=list("baa"))
    assert as_graphs([first, first])[1].labels == ("a#1", "a#2", "b")
    with pytest.raises(InputError, match="repeat labels"):
        as_graphs([first, second])


def test_as_graphs_does_not_copy_aligned_graphs():
    graphs = as_graphs([WEIGHTS, 2 * WEIGHTS], labels=NAMES)
    assert all(before is after for before, after in zip(graphs, as_graphs(graphs), strict=True))


@pytest.mark.parametrize("labels", [None, NAMES])
def test_as_graphs_drops_missing_node_everywhere_and_renormalizes(labels):
    options = {"missing": "drop", "normalize": "sum"}
    incomplete_graphs = [
        as_graph(fill_nodes(WEIGHTS, [index], np.nan), labels=labels, **options) for index in (1, 4)
    ]
    graphs = as_graphs([*incomplete_graphs, as_graph(WEIGHTS, **options)])
    realigned_graphs = as_graphs([graphs[0], as_graph(WEIGHTS, **options)])
    kept_nodes = [0, 2, 3, 5]
    expected = WEIGHTS[np.ix_(kept_nodes, kept_nodes)]
    all_labels = labels or tuple("012345")
    for graph in [*graphs, *realigned_graphs]:
        assert graph.labels == tuple(all_labels[index] for index in kept_nodes)
        assert_allclose(graph.weights, expected / expected.sum())


@pytest.mark.parametrize("graph_count", [2, 6])
def test_as_graphs_accepts_either_stack_orientation(graph_count):
    stack = np.array([make_weights(seed=index) for index in range(graph_count)])
    for array in (stack, np.moveaxis(stack, 0, 2)):
        assert_array_equal([graph.weights for graph in as_graphs(array)], stack)


@pytest.mark.parametrize("value", [[], WEIGHTS, as_graph(WEIGHTS), "directory"])
def test_as_graphs_rejects_non_collection(value):
    with pytest.raises(InputError, match=r"graphs|stack"):
        as_graphs(value)


@pytest.mark.parametrize("first_id", [0, 1])
@pytest.mark.parametrize("node", [0, 2])
def test_read_cohort_keeps_node_isolated_in_one_subject(tmp_path, first_id, node):
    expected = [fill_nodes(WEIGHTS, [node], 0), WEIGHTS]
    paths = [
        write_edge_list(tmp_path / f"s{index}.edgelist", matrix, first_id)
        for index, matrix in enumerate(expected)
    ]
    read_separately = as_graphs([read_graph(path) for path in paths])
    labeled = read_cohort(tmp_path, labels=NAMES)
    for actual in (read_cohort(paths), read_separately, labeled):
        assert_array_equal([graph.weights for graph in actual], expected)
    assert labeled[0].labels == NAMES


@pytest.mark.parametrize(("first_id", "node"), [(0, 2), (0, 0), (1, 0), (1, 2)])
def test_as_graphs_aligns_edge_list_with_matrix(tmp_path, first_id, node):
    matrix = fill_nodes(WEIGHTS, [node], 0)
    path = write_edge_list(tmp_path / "a.txt", matrix, first_id)
    for graph in as_graphs([read_graph(path), matrix]):
        assert_array_equal(graph.weights, matrix)


def test_read_cohort_requires_labels_for_different_first_ids(tmp_path):
    paths = [
        write_edge_list(tmp_path / f"from{first_id}.txt", WEIGHTS, first_id) for first_id in (0, 1)
    ]
    with pytest.raises(InputError, match=r"different starts.*`labels=`"):
        read_cohort(paths)
    actual = [graph.weights for graph in read_cohort(paths, labels=NAMES)]
    assert_array_equal(actual, [WEIGHTS, WEIGHTS])


@pytest.mark.parametrize(("small_size", "large_size"), [(100, 116), (68, 82), (5, 6)])
def test_read_cohort_requires_labels_for_different_last_ids(tmp_path, small_size, large_size):
    paths = [
        write_edge_list(tmp_path / f"{size}.txt", make_weights(size), first_id=1)
        for size in (small_size, large_size)
    ]
    with pytest.raises(InputError, match=r"different nodes.*`labels=`"):
        read_cohort(paths)
    with pytest.raises(InputError, match="different nodes"):
        as_graphs([read_graph(paths[0]), make_weights(large_size + 1)])
    actual, _ = read_cohort(paths, labels=range(1, large_size + 1))
    expected = np.pad(make_weights(small_size), (0, large_size - small_size))
    assert_array_equal(actual.weights, expected)


@pytest.mark.parametrize("last_id", ["58", "1001", "12175", "1000000000"])
def test_read_graph_takes_nodes_from_edge_list_ids(tmp_path, last_id):
    codes = ["10", "11", "17", "49", "50", last_id]
    path = write_rows(tmp_path / "a.txt", make_edge_rows(WEIGHTS, codes)[::-1], " ")
    for labels in (None, NAMES):
        graph = read_graph(path, labels=labels)
        assert graph.labels == tuple(labels or codes)
        assert_array_equal(graph.weights, WEIGHTS)


def test_as_graphs_applies_density_after_alignment():
    graphs = as_graphs([fill_nodes(WEIGHTS, [1], np.nan), WEIGHTS], missing="drop", density=0.3)
    assert_array_equal(graphs[0].weights, graphs[1].weights)
    assert np.count_nonzero(graphs[0].weights) == 2 * 3


@pytest.mark.parametrize("endpoint_header", ["pre_root_id,post_root_id", "bodyId_pre,bodyId_post"])
def test_read_graph_distinguishes_ids_beyond_float_precision(tmp_path, endpoint_header):
    ids = tuple(str(720575940621039145 + index) for index in range(3))
    path = tmp_path / "fly.csv"
    path.write_text(
        f"{endpoint_header},roi,synapses\n{ids[0]},{ids[1]},x,1\n{ids[1]},{ids[2]},y,2\n"
    )
    graph = read_graph(path)
    assert graph.labels == ids
    assert_array_equal(graph.weights, [[0, 1, 0], [1, 0, 2], [0, 2, 0]])


def test_as_graphs_marks_generated_names():
    graphs = as_graphs([WEIGHTS, as_graph(WEIGHTS, name="graph 7")])
    assert [graph.has_generated_name for graph in graphs] == [True, False]
    assert as_graphs(graphs, normalize="max")[0].has_generated_name
    assert not as_graphs({"sub-01": graphs[0]})[0].has_generated_name
    assert not as_graph(graphs[0], name="sub-01").has_generated_name
