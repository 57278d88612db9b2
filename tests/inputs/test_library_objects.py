"""Conversion of SciPy, pandas, networkx and mne-connectivity objects."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from heatwire import as_graph, as_graphs
from heatwire.errors import InputError
from inputs.samples import NAMES, make_weights

WEIGHTS = make_weights(kind="counts")
FRAME = pd.DataFrame(WEIGHTS, NAMES, NAMES)


@pytest.mark.parametrize("sparse_type", [sparse.csr_array, sparse.coo_matrix, sparse.lil_array])
def test_as_graph_accepts_sparse_matrix(sparse_type):
    assert_array_equal(as_graph(sparse_type(np.tril(WEIGHTS))).weights, WEIGHTS)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME[sorted(NAMES)],
        FRAME.reset_index(),
        FRAME.reset_index(drop=True),
        FRAME.astype("Float64").mask(np.eye(6, dtype=bool)),
        pd.read_csv(io.StringIO(FRAME.to_csv())),
    ],
)
def test_as_graph_takes_labels_from_frame(frame):
    graph = as_graph(frame)
    assert graph.labels == NAMES
    assert_array_equal(graph.weights, WEIGHTS)


def test_as_graph_rejects_frame_with_different_row_and_column_labels():
    with pytest.raises(InputError, match="only rows have Insula; only columns have Pons"):
        as_graph(FRAME.rename(columns={"Insula": "Pons"}))


def test_as_graph_selects_weight_column_of_edge_frame():
    edges = nx.to_pandas_edgelist(nx.from_numpy_array(WEIGHTS)).assign(length=1.0)
    assert_array_equal(as_graph(edges).weights, WEIGHTS)
    with pytest.raises(InputError, match=r"`weight=`.*'count', 'length'"):
        as_graph(edges.rename(columns={"weight": "count"}))


@pytest.mark.parametrize("make_key", [int, str, "node {}".format])
def test_as_graphs_aligns_networkx_regardless_of_insertion_order(make_key):
    edges = [
        (make_key(source), make_key(target), weight)
        for source, target, weight in nx.Graph(make_weights(12)).edges(data="weight")
    ]
    forward = nx.Graph()
    backward = nx.Graph()
    forward.add_weighted_edges_from(edges)
    backward.add_weighted_edges_from(edges[::-1])
    first, second = as_graphs([forward, backward])
    order = [make_key(int(label.split()[-1])) for label in first.labels]
    assert_array_equal(first.weights, nx.to_numpy_array(forward, order))
    assert_array_equal(second.weights, first.weights)
    if make_key in (int, str):
        assert_array_equal(first.weights, make_weights(12))


@pytest.fixture
def network():
    """A path whose edges have one numeric attribute and one text attribute."""
    return nx.Graph([(0, 1, {"fibers": 7, "kind": "u"}), (1, 2, {"fibers": 3, "kind": "v"})])


def test_as_graph_uses_only_numeric_edge_attribute(network):
    assert as_graph(network).weights[0, 1] == 7


def test_as_graph_requires_weight_among_several_edge_attributes(network):
    nx.set_edge_attributes(network, 0.5, "fa")
    with pytest.raises(InputError, match=r"`weight=`.*'fibers', 'fa'"):
        as_graph(network)
    assert as_graph(network, weight="fa").weights[0, 1] == 0.5


def test_as_graph_rejects_attribute_that_one_edge_lacks(network):
    nx.set_edge_attributes(network, 0.5, "fa")
    network.add_edge(0, 2)
    with pytest.raises(InputError, match="absent from 1 edge"):
        as_graph(network, weight="fa")


def test_as_graph_rejects_unknown_edge_attribute():
    with pytest.raises(InputError, match="'fibers' is not"):
        as_graph(nx.path_graph(3), weight="fibers")


def test_as_graph_notes_unit_weights_without_edge_attributes():
    assert "weight 1" in as_graph(nx.path_graph(3)).notes[0]


def test_as_graph_rejects_directed_edges():
    with pytest.raises(InputError, match="symmetrize"):
        as_graph(nx.cycle_graph(3, nx.DiGraph))


@pytest.mark.parametrize("edges", [[(0, 1), (0, 1)], [(0, 1), (1, 0)]])
def test_as_graph_rejects_parallel_edges(edges):
    with pytest.raises(InputError, match="more than once"):
        as_graph(nx.MultiGraph(edges))


def test_as_graph_mirrors_mne_connectivity():
    mne_connectivity = pytest.importorskip("mne_connectivity")
    epochs = np.random.default_rng(0).normal(size=(4, 6, 200))
    options = {"names": list(NAMES), "sfreq": 100, "fmin": 8, "fmax": 20, "verbose": "error"}
    result = mne_connectivity.spectral_connectivity_epochs(epochs, faverage=True, **options)
    lower = np.tril(result.get_data("dense")[..., 0], -1)
    assert as_graph(result).labels == NAMES
    assert_allclose(as_graph(result).weights, lower + lower.T)
    with pytest.raises(InputError, match="frequencies"):
        as_graph(mne_connectivity.spectral_connectivity_epochs(epochs, **options))


@pytest.mark.parametrize("method", ["imcoh", "dpli", "psi"])
def test_as_graph_rejects_directed_connectivity_measure(method):
    mne_connectivity = pytest.importorskip("mne_connectivity")
    epochs = np.random.default_rng(0).normal(size=(4, 3, 200))
    options = {"sfreq": 100, "fmin": 8, "fmax": 20, "verbose": "error"}
    if method == "psi":
        result = mne_connectivity.phase_slope_index(epochs, **options)
    else:
        result = mne_connectivity.spectral_connectivity_epochs(
            epochs, method=method, faverage=True, **options
        )
    with pytest.raises(InputError, match="has a direction"):
        as_graph(result)


@pytest.mark.parametrize(
    ("node", "dtype"), [("b", "string"), (2, "Int64"), (2, float), ("b", object)]
)
def test_as_graph_rejects_missing_endpoint(node, dtype):
    sources = pd.Series([node, node], dtype=dtype).to_numpy()
    targets = pd.Series([node, None], dtype=dtype)
    with pytest.raises(InputError, match="edge"):
        as_graph(pd.DataFrame({"source": sources, "target": targets}))


@pytest.mark.parametrize("name", ["", "n/a", "N/A", "NULL", "#N/A", "-"])
def test_as_graph_rejects_missing_value_as_node_name(name):
    with pytest.raises(InputError, match="no node at one end"):
        as_graph(pd.DataFrame({"source": ["Pons"], "target": [name]}))


def test_as_graph_accepts_node_named_na():
    graph = as_graph(pd.DataFrame({"source": ["Pons"], "target": ["NA"]}))
    assert graph.labels == ("Pons", "NA")
