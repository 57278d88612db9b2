"""Classical scaling, and the validation of distance matrices."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from heatwire.cohort import classical_scaling
from heatwire.errors import InputError


def compute_gram_matrix(distances):
    centering = np.eye(len(distances)) - 1 / len(distances)
    return -0.5 * centering @ distances**2 @ centering


@pytest.mark.parametrize(
    ("graph_count", "dimensions"), [(5, 2), (64, 3), (65, 2), (400, 10), (90, 40)]
)
def test_classical_scaling_matches_full_eigendecomposition(graph_count, dimensions):
    points = np.random.default_rng(graph_count).normal(size=(graph_count, 60))
    distances = squareform(pdist(points, "cityblock"))
    eigenvalues, eigenvectors = np.linalg.eigh(compute_gram_matrix(distances))
    expected = (eigenvectors * np.sqrt(np.abs(eigenvalues)))[:, ::-1][:, :dimensions]
    # The coordinate of largest magnitude on each axis is positive.
    extreme_rows = np.abs(expected).argmax(axis=0)
    expected *= np.sign(expected[extreme_rows, range(dimensions)])
    actual = classical_scaling(distances, dimensions=dimensions)
    np.testing.assert_allclose(actual.coordinates, expected, atol=1e-8)
    np.testing.assert_allclose(actual.eigenvalues, eigenvalues[::-1][:dimensions])
    np.testing.assert_allclose(actual.explained, actual.eigenvalues / eigenvalues.sum())


@pytest.mark.parametrize("graph_count", [10, 200])
@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_classical_scaling_recovers_planar_points(graph_count, scale):
    distances = pdist(np.random.default_rng(0).normal(size=(graph_count, 2))) * scale
    actual = classical_scaling(distances, dimensions=4)
    np.testing.assert_allclose(pdist(actual.coordinates), distances, rtol=1e-9)
    assert not actual.coordinates[:, 2:].any()


@pytest.mark.parametrize("graph_count", [150, 301])
def test_classical_scaling_finds_repeated_eigenvalues(graph_count):
    steps = np.abs(np.subtract.outer(range(graph_count), range(graph_count)))
    distances = np.sqrt(np.minimum(steps, graph_count - steps))
    expected = np.linalg.eigvalsh(compute_gram_matrix(distances))[::-1][:4]
    np.testing.assert_allclose(classical_scaling(distances, dimensions=4).eigenvalues, expected)


@pytest.mark.parametrize("graph_count", [3, 100])
def test_classical_scaling_of_zero_distances_is_zero(graph_count):
    actual = classical_scaling(np.zeros((graph_count, graph_count)))
    assert not actual.coordinates.any()
    assert not actual.explained.any()


def test_embedding_summary_reports_explained_variance():
    embedding = classical_scaling([1, 3, 2])  # three points on a line
    assert embedding.summary() == "3 graphs, on axes that explain 100.0%, 0.0%"
    assert str(embedding) == embedding.summary()


def test_classical_scaling_puts_two_named_graphs_on_one_axis():
    frame = classical_scaling(pd.DataFrame([[0, 2], [2, 0]], ["a", "b"], ["a", "b"])).to_frame()
    assert list(frame) == ["name", "axis_1"]
    assert list(frame["name"]) == ["a", "b"]
    np.testing.assert_allclose(sorted(frame["axis_1"]), [-1, 1])


@pytest.mark.parametrize(
    ("distances", "message"),
    [
        ([[0, 1], [2, 0]], "not symmetric"),
        ([[0, 1], [0, 0]], "not symmetric"),
        ([[1, 0.5], [0.5, 1]], "similarities"),
        ([[0, -1], [-1, 0]], "between 0 and 1 is -1"),
        ([[0, np.inf], [np.inf, 0]], "is inf"),
        ([[0, 1], [np.nan, 0]], "between 1 and 0 is nan"),
        (np.zeros((2, 3)), r"shape is \(2, 3\)"),
        ([[0]], "two or more"),
        (pd.DataFrame({"name": ["a", "b"], "a": [0, 1], "b": [1, 0]}), "make it the index"),
    ],
)
def test_classical_scaling_rejects_invalid_matrix(distances, message):
    with pytest.raises(InputError, match=message):
        classical_scaling(distances)


def test_classical_scaling_rejects_nan_far_from_diagonal():
    distances = 1 - np.eye(600)
    distances[590, 3] = np.nan
    with pytest.raises(InputError, match="between 590 and 3"):
        classical_scaling(distances)
