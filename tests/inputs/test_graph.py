"""The fields and invariants of `Graph`."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from heatwire import Graph, as_graph
from heatwire._utils.notes import NoteKind
from heatwire.errors import InputError
from inputs.samples import NAMES, fill_nodes, make_weights, write_rows


def test_graph_with_weights_keeps_nodes():
    graph = as_graph(make_weights(), labels=NAMES, coordinates=make_weights()[:, :3], name="one")
    other = graph.with_weights(np.triu(make_weights(seed=1)))
    assert_array_equal(other.weights, make_weights(seed=1))
    assert other.labels == NAMES
    assert other.name == "one"
    assert other.coordinates is graph.coordinates
    with pytest.raises(InputError, match="for 5 nodes, not 6"):
        graph.with_weights(make_weights(5))


def test_graph_replace_keeps_other_fields(tmp_path):
    label_path = tmp_path / "atlas.csv"
    write_rows(label_path, [["name", "network"], *([name, "Visual"] for name in NAMES)])
    matrix = fill_nodes(np.triu(make_weights()), [2], np.nan)
    graph = as_graph(matrix, labels=label_path, missing="drop", normalize="sum")
    actual = replace(graph, name="x")
    assert actual.name == "x"
    assert actual.attribute("network") == ("Visual",) * 5
    assert_array_equal(actual.weights, graph.weights)
    for field in ("labels", "notes", "attributes", "identity", "dropped", "normalization"):
        assert getattr(actual, field) == getattr(graph, field)


def test_graph_replace_validates_new_fields():
    graph = as_graph(make_weights())
    assert replace(graph, labels=NAMES).identity == "name"
    with pytest.raises(InputError, match="not symmetric"):
        replace(graph, weights=[[0, 1], [2, 0]])
    with pytest.raises(InputError, match="`attributes=` has 1 values for 6 nodes"):
        replace(graph, attributes={"network": ("Visual",)})


def test_graph_without_validation_shares_weights():
    matrix = make_weights()
    graph = Graph(matrix, name="one", validate=False)
    assert graph.weights is matrix
    assert not matrix.flags.writeable
    assert graph.with_name("two").weights is matrix


def test_graph_converts_strings_to_notes():
    graph = pickle.loads(pickle.dumps(Graph(make_weights(), notes=["smoothed"])))
    assert graph.notes == ("smoothed",)
    assert graph.notes[0].kind is NoteKind.PROCESSING


def test_graph_stays_read_only_when_pickled():
    graph = Graph(np.triu(make_weights()), NAMES, name="one")
    actual = pickle.loads(pickle.dumps(graph))
    assert_array_equal(actual, make_weights())
    assert actual.labels == NAMES
    assert actual.name == "one"
    assert not actual.weights.flags.writeable


def test_graph_repr_counts_nodes_and_edges():
    assert repr(as_graph([[0]])) == "<Graph: 1 node, 0 edges>"
