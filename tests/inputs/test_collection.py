"""`is_graph_collection`, which distinguishes one graph from several."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from heatwire import as_graph
from heatwire.graph import is_graph_collection

MATRIX = 1 - np.eye(3)
SINGLE_GRAPHS = [
    MATRIX,
    MATRIX.tolist(),
    list(MATRIX),
    as_graph(MATRIX),
    pd.DataFrame(MATRIX),
    sparse.csr_array(MATRIX),
    nx.Graph(MATRIX),
]


@pytest.mark.parametrize("graph", SINGLE_GRAPHS)
def test_is_graph_collection_distinguishes_graph_from_containers(graph):
    assert not is_graph_collection(graph)
    for container in ([graph], (graph, graph), {"a": graph}, np.fromiter([graph], object)):
        assert is_graph_collection(container)


def test_is_graph_collection_accepts_stack():
    assert is_graph_collection(np.stack([MATRIX, MATRIX]))


def test_is_graph_collection_does_not_consume_iterator():
    iterator = iter([MATRIX])
    assert is_graph_collection(iterator)
    assert next(iterator) is MATRIX


@pytest.mark.parametrize("value", ["a.csv", None, 3, [1, 2], np.ones(3)])
def test_is_graph_collection_rejects_other_values(value):
    assert not is_graph_collection(value)
