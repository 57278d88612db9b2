"""Written tables read back with the same values."""

import csv

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import heatwire
from heatwire.io import _table_writer
from heatwire.io._output import OutputWriter


def write_and_read_rows(path, table):
    OutputWriter("test").save({path: table})
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t"))


def test_table_writer_preserves_float_bits(tmp_path):
    random_floats = np.random.default_rng(0).bit_generator.random_raw(50_000).view(np.float64)
    special_values = [0, -0.0, np.nan, np.inf, -np.inf, 5e-324, np.finfo(float).max]
    powers_of_ten = 10.0 ** np.arange(-307, 309)
    expected = np.r_[random_floats[~np.isnan(random_floats)], powers_of_ten, special_values]
    _, *rows = write_and_read_rows(tmp_path / "a.tsv", {"x": expected})
    actual = np.array([float(cell) for (cell,) in rows])
    assert_array_equal(actual.view(np.int64), expected.view(np.int64))


def test_table_writer_uses_shortest_digits(tmp_path):
    table = {"x": np.array([0.1, 3.0]), "n": np.array([-7, 10**15]), "big": np.array([1, 2**62])}
    rows = write_and_read_rows(tmp_path / "a.tsv", table)
    assert rows[1:] == [["0.1", "-7", "1"], ["3", str(10**15), str(2**62)]]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_table_writer_escapes_labels(tmp_path, name):
    labels = ["=cmd", "@x", "-a+b", 'say "a", b', "<b>$x$", "Área;4", "-1"]
    weights = heatwire.synthetic.connectome(8).weights[:7, :7]
    table = {"": labels, **dict(zip(labels, weights.T, strict=True))}
    rows = write_and_read_rows(tmp_path / name, table)
    expected = ["'=cmd", "'@x", "'-a+b", *labels[3:]]
    assert rows[0][1:] == expected
    assert [row[0] for row in rows[1:]] == expected
    graph = heatwire.read_graph(tmp_path / name)
    assert graph.labels == tuple(labels)
    assert_array_equal(graph.weights, weights)


def test_table_writer_writes_header_of_empty_table(tmp_path):
    assert write_and_read_rows(tmp_path / "a.tsv", {"a": [], "b": np.array([])}) == [["a", "b"]]


def test_table_writer_formats_columns_of_mixed_types(tmp_path):
    table = {"a": ["x\ty\n", None], "b": np.array([True, False]), "c": range(2), "d": [1 / 3, 2]}
    _, *actual = write_and_read_rows(tmp_path / "a.tsv", table)
    assert actual == [["x\ty\n", "True", "0", repr(1 / 3)], ["", "False", "1", "2"]]


def test_table_writer_accepts_views_of_one_matrix_in_any_order(tmp_path):
    matrix = np.arange(30.0).reshape(6, 5)
    columns = [matrix[:3, index] for index in (0, 1, 2, 4, 3, 3)]
    columns += [matrix[::2, 4], matrix[::-2, 0], matrix[::-2, 1], matrix[0, :3], matrix[0, 1:4]]
    table = {f"c{index}": column for index, column in enumerate(columns)}
    _, *rows = write_and_read_rows(tmp_path / "a.tsv", table)
    assert_array_equal(np.array(rows, float), np.column_stack(columns))


@pytest.fixture(scope="module")
def study():
    names = ["name", *(f"subject {index}" for index in range(23))]
    graphs = {name: (1 + index) * (1 - np.eye(3)) for index, name in enumerate(names)}
    return heatwire.compare_cohort(graphs)


def test_distances_table_has_one_row_per_graph(study):
    frame = pd.DataFrame(study.tables()["distances.tsv"])
    assert frame.shape == (24, 25)
    assert tuple(frame.iloc[:, 0]) == study.names
    assert_array_equal(frame.iloc[:, 1:], study.distances.distance)


def test_distances_table_keeps_graph_called_name(study, tmp_path):
    header, *rows = write_and_read_rows(tmp_path / "a.tsv", study.tables()["distances.tsv"])
    assert header == ["name", *study.names]
    assert tuple(row[0] for row in rows) == study.names
    assert_array_equal(np.array([row[1:] for row in rows], float), study.distances.distance)


def test_merge_matrix_columns_does_not_copy_distances(study):
    _, matrix = _table_writer._merge_matrix_columns(study.tables()["distances.tsv"].values())
    assert matrix.shape == (24, 24)
    assert np.shares_memory(matrix, study.distances.distance)
