"""The validation and cleaning of weights by `as_graph`."""

import inspect
from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from heatwire import Graph, as_graph, as_graphs, read_cohort, read_graph
from heatwire.errors import InputError
from heatwire.graph import require_nonnegative
from heatwire.graph._cleaning import CleaningOptions
from heatwire.io import read_edge_values
from inputs.samples import NAMES, fill_nodes, make_weights


@pytest.mark.parametrize("value", [1, -5, np.nan, np.inf])
def test_as_graph_ignores_diagonal(value):
    matrix = make_weights()
    np.fill_diagonal(matrix, value)
    assert_array_equal(as_graph(matrix).weights, make_weights())


@pytest.mark.parametrize("node_count", [2, 6, 450])
@pytest.mark.parametrize("fill_value", [0, np.nan])
@pytest.mark.parametrize("symmetrize", [None, "mean", "min"])
def test_as_graph_mirrors_single_triangle(node_count, fill_value, symmetrize):
    matrix = make_weights(node_count)
    upper = np.where(np.tri(node_count, dtype=bool), fill_value, matrix)
    for triangle in (upper, upper.T):
        assert_array_equal(as_graph(triangle, symmetrize=symmetrize).weights, matrix)


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1, 1e300])
@pytest.mark.parametrize("noise", [1e-16, 1e-7])
def test_as_graph_averages_rounding_error_at_any_scale(scale, noise):
    relative_error = noise * np.random.default_rng(0).normal(size=(300, 300))
    matrix = scale * make_weights(300) * (1 + relative_error)
    assert_array_equal(as_graph(matrix).weights, matrix / 2 + matrix.T / 2)


@pytest.mark.parametrize(("dtype", "noise"), [(np.float64, 1e-16), (np.float32, 3e-8)])
def test_as_graph_tolerates_noise_on_correlations_near_zero(dtype, noise):
    rng = np.random.default_rng(0)
    matrix = np.corrcoef(rng.normal(size=(80, 500)))
    matrix[[3, 7], [7, 3]] = 0
    noisy = (matrix + noise * rng.normal(size=matrix.shape)).astype(dtype)
    assert_allclose(as_graph(noisy).weights, matrix - np.eye(80), atol=10 * noise)


@pytest.mark.parametrize("number_format", ["%.2f", "%.4f", "%.3g", "%.4e", "%.6g"])
def test_as_graph_tolerates_difference_in_last_printed_digit(number_format):
    rng = np.random.default_rng(1)
    matrix = make_weights(200, kind="signed") * (1 + 1e-7 * rng.normal(size=(200, 200)))
    matrix[0, 1] = 0.125 - 1e-9
    matrix[1, 0] = 0.125 + 1e-9
    printed = np.char.mod(number_format, matrix).astype(float)
    assert_array_equal(as_graph(printed).weights, printed / 2 + printed.T / 2)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_as_graph_reports_size_of_asymmetry(scale):
    with pytest.raises(InputError, match=r"33\.3%.*`symmetrize="):
        as_graph(scale * np.array([[0, 120], [80, 0]]))


@pytest.mark.parametrize(
    ("forward", "backward"), [(1, 2), (120, 121), (0.1, 0.2), (0.01, 0.02), (3, -3)]
)
def test_as_graph_rejects_asymmetry_in_short_decimals(forward, backward):
    with pytest.raises(InputError, match="symmetrize"):
        as_graph([[0, forward, 500], [backward, 0, 700], [500, 700, 0]])


@pytest.mark.parametrize("small_weight", [1e-6, 1e-12])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_as_graph_detects_asymmetry_beside_large_weights(small_weight, dtype):
    matrix = make_weights(300) * np.pi
    matrix[[0, 1], [1, 0]] = 1e15
    matrix[5, 299] = small_weight
    matrix[299, 5] = 2 * small_weight
    with pytest.raises(InputError, match=r"1 node pair.*5 to 299"):
        as_graph(matrix.astype(dtype))


@pytest.mark.parametrize(("method", "expected"), [("mean", 100), ("max", 120), ("min", 80)])
def test_as_graph_symmetrize_combines_both_directions(method, expected):
    assert as_graph([[0, 120], [80, 0]], symmetrize=method).weights[0, 1] == expected


def test_require_nonnegative_rejects_weights_that_as_graph_keeps():
    matrix = np.array([[0, -1, 2], [-1, 0, -3], [2, -3, 0]])
    assert_array_equal(as_graph(matrix).weights, matrix)
    with pytest.raises(InputError, match=r"2 negative weights.*`negative="):
        require_nonnegative(as_graph(matrix))
    assert_array_equal(as_graph(matrix, negative="zero").weights, matrix.clip(0))
    absolute = as_graph(as_graph(matrix), negative="abs")
    assert_array_equal(require_nonnegative(absolute).weights, abs(matrix))


@pytest.mark.parametrize("node", [0, 2, 5])
@pytest.mark.parametrize("select_entries", [np.asarray, np.triu])
def test_as_graph_reports_or_drops_missing_node(node, select_entries):
    matrix = fill_nodes(make_weights(), [node], np.nan)
    with pytest.raises(InputError, match=f'{NAMES[node]}.*`missing="drop"`'):
        as_graph(select_entries(matrix), labels=NAMES)
    graph = as_graph(
        select_entries(matrix), labels=NAMES, missing="drop", coordinates=make_weights()[:, :3]
    )
    kept_nodes = np.delete(np.arange(6), node)
    assert_array_equal(graph.weights, matrix[np.ix_(kept_nodes, kept_nodes)])
    assert_array_equal(graph.coordinates, make_weights()[kept_nodes, :3])
    assert graph.labels == tuple(NAMES[index] for index in kept_nodes)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_as_graph_rejects_single_non_finite_weight(value):
    matrix = make_weights()
    matrix[[1, 4], [4, 1]] = value
    with pytest.raises(InputError, match="from 1 to 4"):
        as_graph(matrix, missing="drop")


@pytest.mark.parametrize("scale", [1e-300, 1, 5e304])
def test_as_graph_normalizes_at_any_scale(scale):
    matrix = make_weights(kind="counts")
    assert_allclose(as_graph(matrix * scale, normalize="sum").weights, matrix / matrix.sum())
    assert_allclose(as_graph(matrix * scale, normalize="max").weights, matrix / matrix.max())
    assert not as_graph(0 * matrix, normalize="sum").weights.any()


@pytest.mark.parametrize(
    "convert",
    [
        lambda matrix: matrix.astype(np.uint8),
        lambda matrix: matrix.astype(bool),
        lambda matrix: matrix.astype(np.float32),
        lambda matrix: matrix.astype(">f8"),
        lambda matrix: np.repeat(matrix, 2, axis=1)[:, ::2],
        lambda matrix: np.broadcast_to(matrix, matrix.shape),
        lambda matrix: np.ma.masked_array(matrix, np.eye(len(matrix))),
        np.asfortranarray,
        np.ndarray.tolist,
    ],
)
def test_as_graph_converts_to_float64_without_changing_input(convert):
    binary = (make_weights() > 0).astype(float)
    value = convert(np.triu(binary) + np.eye(6))
    original = np.array(value)
    actual = as_graph(value, normalize="max").weights
    assert_array_equal(actual, binary)
    assert_array_equal(np.asarray(value), original)
    assert actual.dtype == np.float64
    assert actual.flags.c_contiguous
    assert not actual.flags.writeable


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (make_weights() * 1j, "complex"),
        (np.ma.masked_equal(make_weights(), make_weights()[0, 1]), "masked"),
        (np.ones((2, 3)), r"square.*\(2, 3\)"),
        (np.ones((2, 3, 3)), "stack"),
        (np.ones((0, 0)), "empty"),
        ([], "empty"),
        ([[0, 1], [1]], "differ in length"),
        ([["a", "b"], ["c", "d"]], "numbers"),
        (np.full((3, 3), np.nan), "Every weight is missing"),
        (None, "NoneType"),
        ("file.csv", "read_graph"),
    ],
)
def test_as_graph_rejects_invalid_matrix(value, message):
    with pytest.raises(InputError, match=message):
        as_graph(value)


@pytest.mark.parametrize(
    ("option", "value"),
    [("symmetrize", "sum"), ("negative", True), ("labels", "abc"), ("coordinates", [1])],
)
def test_as_graph_names_invalid_option(option, value):
    with pytest.raises(InputError, match=f"`{option}=`"):
        as_graph(make_weights(3), **{option: value})


def test_as_graph_returns_same_graph_without_options():
    graph = Graph(np.triu(make_weights()), NAMES, name="one")
    assert as_graph(graph) is graph


def test_as_graph_replaces_nan_by_zero_on_request():
    matrix = np.where(make_weights() > 0, make_weights(), np.nan)
    with pytest.raises(InputError, match='`missing="zero"`'):
        as_graph(matrix)
    assert_array_equal(as_graph(matrix, missing="zero").weights, make_weights())


def test_as_graph_applies_density_then_transform_then_normalize():
    matrix = make_weights(20, kind="signed")
    entry_count = 2 * 19  # a tenth of the 190 node pairs, in both triangles
    threshold = np.sort(abs(matrix), axis=None)[-entry_count]
    thresholded = np.where(abs(matrix) >= threshold, matrix, 0)
    signs = np.sign(thresholded)
    logarithms = signs * np.log(1 + abs(thresholded))

    assert_array_equal(as_graph(matrix, density=0.1).weights, thresholded)
    assert_array_equal(as_graph(matrix, density=0.1, transform="binary").weights, signs)
    actual = as_graph(matrix, normalize="max", transform="log", density=0.1)
    assert_allclose(actual.weights, logarithms / abs(logarithms).max())


def test_as_graph_removes_negative_weights_before_density():
    actual = as_graph(make_weights(20, kind="signed"), negative="zero", density=0.1)
    assert np.count_nonzero(actual.weights > 0) == 2 * 19


def test_as_graph_density_keeps_ties_in_any_node_order():
    matrix = make_weights(20, kind="small counts")
    order = np.random.default_rng(0).permutation(20)
    graph = as_graph(matrix, density=0.16)
    assert_array_equal(graph.weights, matrix * (matrix == 4))
    assert "equal weight" in graph.notes[0]
    permuted = as_graph(matrix[np.ix_(order, order)], density=0.16)
    assert_array_equal(permuted, graph.weights[np.ix_(order, order)])


@pytest.mark.parametrize("density", [0, 10, -0.1, np.nan, "0.1"])
def test_as_graph_rejects_invalid_density(density):
    with pytest.raises(InputError, match="`density=`"):
        as_graph(make_weights(), density=density)


@pytest.mark.parametrize(
    "function", [as_graph, as_graphs, read_graph, read_cohort, read_edge_values]
)
def test_readers_list_and_document_every_cleaning_option(function):
    parameters = inspect.signature(function).parameters
    assert {field.name for field in fields(CleaningOptions)} <= parameters.keys()
    for name in parameters:
        assert f"\n{name} : " in inspect.getdoc(function)
