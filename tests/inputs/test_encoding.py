"""`encoding=`, for every kind of text file."""

import gzip

import numpy as np
import pytest

import heatwire
from heatwire.errors import InputError
from inputs.samples import NAMES, add_labels, format_cells, join_rows, make_edge_rows, make_weights

ENCODINGS = ["cp1252", "utf-16", "utf-16-le", "utf-32", "mac_roman"]
MATRIX_TEXT = join_rows(add_labels(format_cells(make_weights()), NAMES), end="\r\n")


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("file_name", ["matrix.csv", "matrix.csv.gz"])
def test_read_graph_decodes_matrix(tmp_path, encoding, file_name):
    content = MATRIX_TEXT.encode(encoding)
    path = tmp_path / file_name
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    with pytest.raises(InputError, match="`encoding="):
        heatwire.read_graph(path)
    actual = heatwire.read_graph(path, encoding=encoding)
    assert actual.labels == NAMES
    np.testing.assert_array_equal(actual.weights, make_weights())


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encoding_applies_to_edge_lists_and_node_tables(tmp_path, encoding):
    edge_path = tmp_path / "edges.csv"
    edge_path.write_text(join_rows(make_edge_rows(make_weights(), NAMES)), encoding)
    node_path = tmp_path / "nodes.csv"
    rows = [[name, str(index), "0", "0"] for index, name in enumerate(NAMES)]
    node_path.write_text(join_rows([["name", "x", "y", "z"], *rows]), encoding)

    (actual,) = heatwire.read_cohort(
        edge_path, labels=node_path, coordinates=node_path, encoding=encoding
    )
    assert actual.labels == NAMES
    assert actual.coordinates[:, 0].tolist() == list(range(len(NAMES)))
    assert heatwire.as_graph(make_weights(), labels=node_path, encoding=encoding).labels == NAMES
    assert (
        heatwire.as_graphs([make_weights()], labels=node_path, encoding=encoding)[0].labels == NAMES
    )
    values = heatwire.io.read_edge_values(edge_path, actual, encoding=encoding)
    np.testing.assert_array_equal(values, make_weights())


def test_read_recording_decodes_table_that_spans_blocks(tmp_path):
    expected = np.random.default_rng(0).normal(size=(3000, len(NAMES)))
    path = tmp_path / "signals.tsv"
    path.write_text(join_rows([NAMES, *format_cells(expected)], "\t"), "utf-16")
    actual = heatwire.read_recording(path, sfreq=100, encoding="utf-16")
    assert actual.channel_names == NAMES
    np.testing.assert_array_equal(actual.read(0, 3000).T, expected)


@pytest.mark.parametrize("encoding", ["klingon", "hex", "", 1252])
def test_read_graph_rejects_unknown_encoding(tmp_path, encoding):
    path = tmp_path / "matrix.csv"
    path.write_bytes(MATRIX_TEXT.encode("utf-8"))
    with pytest.raises(InputError, match="takes the name of a text encoding"):
        heatwire.read_graph(path, encoding=encoding)


@pytest.mark.parametrize("encoding", ["ascii", "utf-16"])
def test_read_graph_does_not_fall_back_to_utf8(tmp_path, encoding):
    path = tmp_path / "matrix.csv"
    path.write_bytes(MATRIX_TEXT.encode("utf-8"))
    with pytest.raises(InputError, match=f"not {encoding} text .* applies to every text file"):
        heatwire.read_graph(path, encoding=encoding)


def test_inspect_names_and_accepts_encoding_flag(tmp_path, run_cli):
    path = tmp_path / "matrix.csv"
    path.write_bytes(MATRIX_TEXT.encode("cp1252"))
    assert "--encoding cp1252" in run_cli("inspect", path).output
    assert NAMES[0] in run_cli("inspect", path, "--encoding", "cp1252").output
