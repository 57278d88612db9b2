"""Damaged, truncated and oversized input gives one clear error."""

import bz2
import gzip
import io
import subprocess
import sys
import zipfile

import networkx as nx
import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import mmwrite, savemat

from heatwire import as_graph, read_graph
from heatwire._utils.memory import check_memory
from heatwire.errors import InputError
from inputs.samples import (
    NAMES,
    add_labels,
    format_cells,
    join_rows,
    make_edge_rows,
    make_weights,
    write_cifti,
    write_gifti,
    write_hdf5,
    write_matlab_73,
    write_text,
)

WEIGHTS = make_weights().round(3)
MATRIX_TEXTS = {
    "floats": join_rows(format_cells(WEIGHTS)),
    "counts": join_rows(format_cells(make_weights(kind="counts")), " "),
    "triangle": join_rows(format_cells(np.triu(WEIGHTS)), "\t"),
    "names": join_rows(add_labels(format_cells(WEIGHTS), list("uvwxyz"))),
    "numbers": join_rows(add_labels(format_cells(WEIGHTS), list("012345"))),
}


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def write_workbook(path):
    workbook = openpyxl.Workbook()
    for row in add_labels(WEIGHTS.tolist(), NAMES):
        workbook.active.append(row)
    workbook.save(path)


MATLAB_VARIABLES = {"sc": {"weights": WEIGHTS}, "labels": np.array(NAMES, dtype=object)}
HDF5_DATASETS = {"weights": WEIGHTS, "labels": list(NAMES)}
BINARY_WRITERS = {
    "a.npy": lambda path: np.save(path, WEIGHTS),
    "a.npz": lambda path: np.savez_compressed(path, sc=WEIGHTS, labels=NAMES),
    "v4.mat": lambda path: savemat(path, {"sc": WEIGHTS}, format="4"),
    "v6.mat": lambda path: savemat(path, MATLAB_VARIABLES),
    "v7.mat": lambda path: savemat(path, MATLAB_VARIABLES, do_compression=True),
    "sparse.mat": lambda path: savemat(path, {"sc": sparse.csc_array(WEIGHTS)}),
    "v73.mat": lambda path: write_matlab_73(path, sc=WEIGHTS, labels=list(NAMES)),
    "a.h5": lambda path: write_hdf5(path, HDF5_DATASETS),
    "a.mtx": lambda path: mmwrite(path, sparse.coo_array(WEIGHTS)),
    "a.pconn.nii": lambda path: write_cifti(path, WEIGHTS),
    "a.gii": lambda path: write_gifti(path, WEIGHTS),
    "a.xlsx": write_workbook,
    "a.zip": lambda path: write_zip(path, {"weights.txt": MATRIX_TEXTS["floats"]}),
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(MATRIX_TEXTS["floats"].encode())),
    "a.graphml": lambda path: nx.write_graphml(nx.from_numpy_array(WEIGHTS), path),
}


def try_read_weights(path, data):
    """Write and read `data`. Return the weights, or None for an `InputError` that names `path`."""
    path.write_bytes(data)
    try:
        return read_graph(path).weights
    except InputError as error:
        message = str(error)
    assert message.startswith(str(path))
    return None


@pytest.mark.parametrize("name", MATRIX_TEXTS)
def test_read_graph_never_misreads_damaged_text_matrix(tmp_path, name):
    path = tmp_path / "a.csv"
    data = MATRIX_TEXTS[name].encode()
    expected = try_read_weights(path, data)
    lines = data.splitlines(keepends=True)
    offsets = np.random.default_rng(0).integers(len(data), size=100)
    truncated = [data[:length] for length in range(len(lines[0]), len(data))]
    corrupted = [data[:offset] + b"?" + data[offset + 1 :] for offset in offsets]
    without_one_row = [b"".join(lines[:row] + lines[row + 1 :]) for row in range(len(lines))]
    variants = truncated + corrupted + without_one_row
    rejected_count = 0
    for damaged in variants:
        actual = try_read_weights(path, damaged)
        if actual is None:
            rejected_count += 1
        else:
            assert_array_equal(actual, expected, damaged.decode())
    assert rejected_count > 0.8 * len(variants)


def test_read_graph_rejects_edge_list_truncated_within_row(tmp_path):
    text = join_rows(make_edge_rows(WEIGHTS), " ")
    for partial_row in (" ", " 5"):
        data = (text + "4" + partial_row).encode()
        assert try_read_weights(tmp_path / "a.edgelist", data) is None


@pytest.mark.parametrize("name", BINARY_WRITERS)
def test_read_graph_raises_only_input_error_for_damaged_binary_files(tmp_path, name):
    path = tmp_path / name
    BINARY_WRITERS[name](path)
    data = path.read_bytes()
    rng = np.random.default_rng(0)
    assert_array_equal(try_read_weights(path, data), WEIGHTS)
    for length in rng.integers(len(data) - 8, size=15):
        assert try_read_weights(path, data[:length]) is None
    corruption_count = 150 if name.endswith(".mat") else 40
    for offset in rng.integers(len(data), size=corruption_count):
        damaged = bytearray(data)
        damaged[offset] ^= int(rng.integers(1, 256))
        try_read_weights(path, damaged)  # any exception but InputError fails the test


def test_read_graph_rejects_damaged_hdf5_string_heap(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", HDF5_DATASETS)
    data = bytearray(path.read_bytes())
    data[data.index(b"Cuneus") - 8] = 226  # the length field of that string
    assert try_read_weights(path, data) is None


def make_npy_header(shape):
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue()


def write_distant_cell(path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = 1
    workbook.active["XFD1048576"] = 1  # the last cell that a worksheet can have
    workbook.save(path)


DECOMPRESSION_BOMB = bz2.compress(b"0 0 0 0\n" * 250_000) * 5000  # decompresses to 10 GB
OVERSIZED_WRITERS = {
    "id.edgelist": lambda path: write_text(
        path, join_rows([str(node), "0"] for node in range(20_001))
    ),
    "wide.csv": lambda path: write_text(path, ("0," * 20_000 + "0\n") * 2),
    "wide.txt": lambda path: write_text(path, "0 " * 30_000),
    "nodes.npy": lambda path: path.write_bytes(make_npy_header((50_000, 50_000))),
    "memory.npy": lambda path: path.write_bytes(make_npy_header((19_000, 19_000))),
    "stack.npz": lambda path: write_zip(path, {"a.npy": make_npy_header((10**6, 500, 500))}),
    "sparse.mat": lambda path: savemat(path, {"a": sparse.eye_array(25_000, format="csc")}),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.eye_array(19_000, format="csr")),
    "nodes.graphml": lambda path: nx.write_graphml(nx.empty_graph(20_001), path),
    "bomb.zip": lambda path: write_zip(path, {"weights.txt.bz2": DECOMPRESSION_BOMB}),
    "far.xlsx": write_distant_cell,
}
MEMORY_LIMITED_SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
import heatwire
for path in sys.argv[1:]:
    try:
        print("read", heatwire.read_cohort(path))
    except ValueError as error:
        print(error)
"""


@pytest.mark.requires_linux("a limit on the address space")
def test_read_cohort_rejects_oversized_files_under_memory_limit(tmp_path):
    for name, writer in OVERSIZED_WRITERS.items():
        writer(tmp_path / name)
    command = [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, *OVERSIZED_WRITERS]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    for name, message in zip(OVERSIZED_WRITERS, output.stdout.splitlines(), strict=True):
        assert message.startswith(name)
        assert " needs " in message or " past " in message


def test_as_graph_rejects_too_many_nodes():
    for matrix in (sparse.coo_array((10**6, 10**6)), np.broadcast_to(0.0, (20_001, 20_001))):
        with pytest.raises(InputError, match=r"limit of 20,000.*needs [\d.]+ [GT]B"):
            as_graph(matrix)


def test_check_memory_reports_required_size():
    with pytest.raises(InputError, match=r"This job needs 1,000\.0 TB"):
        check_memory(1e15, "This job")
