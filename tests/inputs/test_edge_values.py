"""`read_edge_values`, which reads a value for each edge of a given graph."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from heatwire import as_graph
from heatwire.errors import InputError
from heatwire.io import read_edge_values
from inputs.samples import (
    NAMES,
    add_labels,
    fill_nodes,
    format_cells,
    make_edge_rows,
    make_weights,
    write_rows,
)

WEIGHTS = make_weights()
ORDER = [3, 0, 5, 1, 4, 2]
ROWS_BY_LAYOUT = {
    "triangle": format_cells(np.triu(WEIGHTS) + np.eye(6)),
    "shuffled matrix": add_labels(
        format_cells(WEIGHTS[np.ix_(ORDER, ORDER)]), [NAMES[index] for index in ORDER]
    ),
    "edge list": make_edge_rows(WEIGHTS, NAMES),
}


@pytest.fixture
def graph():
    """A graph from which node 1 was dropped."""
    return as_graph(fill_nodes(WEIGHTS, [1], np.nan), labels=NAMES, missing="drop")


@pytest.mark.parametrize("layout", ROWS_BY_LAYOUT)
def test_read_edge_values_follows_graph_nodes(tmp_path, graph, layout):
    path = write_rows(tmp_path / "tract.csv", ROWS_BY_LAYOUT[layout])
    expected = np.delete(np.delete(WEIGHTS, 1, axis=0), 1, axis=1)
    assert_array_equal(read_edge_values(path, graph), expected)


@pytest.mark.parametrize(
    ("value", "unlisted", "expected"),
    [("0", 100, [100, 100, 100, 0, 0]), ("0.5", 1, [1, 1, 1, 0, 0.5])],
)
def test_read_edge_values_fills_unlisted_edges(tmp_path, graph, value, unlisted, expected):
    rows = [["source", "target", "spared"], ["Cuneus", "Putamen", value]]
    actual = read_edge_values(write_rows(tmp_path / "tract.csv", rows), graph, unlisted=unlisted)
    assert actual[3].tolist() == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["source", "target"], ["Cuneus", "Pons"]], "Pons"),
        (format_cells(make_weights(4)), "4 nodes"),
    ],
)
def test_read_edge_values_rejects_other_nodes(tmp_path, graph, rows, message):
    path = write_rows(tmp_path / "tract.csv", rows)
    with pytest.raises(InputError, match=message):
        read_edge_values(path, graph)


@pytest.mark.parametrize("missing", [None, "drop"])
def test_read_edge_values_offers_only_zero_for_missing_node(tmp_path, missing):
    values = fill_nodes(WEIGHTS, [2], np.nan)
    path = tmp_path / "tract.npy"
    np.save(path, values)
    complete_graph = as_graph(WEIGHTS)
    with pytest.raises(InputError, match='`missing="zero"`') as error:
        read_edge_values(path, complete_graph, missing=missing)
    assert '"drop"' not in str(error.value)
    actual = read_edge_values(path, complete_graph, missing="zero")
    assert_array_equal(actual, np.nan_to_num(values))
