"""Small graphs, and writers for the file formats of users' tools."""

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

NAMES = ("Précuneus L", "Insula", "Área 4", "Thalamus", "Putamen", "Cuneus")
EDGE_PROBABILITY = 0.7


def make_weights(node_count=6, seed=0, kind="floats"):
    """Make a symmetric matrix in which every node has an edge."""
    rng = np.random.default_rng(seed)
    shape = (node_count, node_count)
    values_by_kind = {
        "floats": rng.lognormal(0, 2, shape).round(5) + 0.25,
        "counts": rng.integers(1, 3000, shape).astype(float),
        "small counts": rng.integers(1, 5, shape).astype(float),
        "signed": rng.uniform(-1, 1, shape),
    }
    # The first superdiagonal is a path through all nodes.
    has_edge = (rng.random(shape) < EDGE_PROBABILITY) | np.eye(node_count, k=1, dtype=bool)
    upper = np.triu(values_by_kind[kind] * has_edge, 1)
    return upper + upper.T


def fill_nodes(matrix, nodes, value):
    """Return a copy of `matrix` with `value` in the rows and columns of `nodes`."""
    matrix = matrix.copy()
    matrix[nodes] = value
    matrix[:, nodes] = value
    return matrix


def format_number(value):
    """Format a float exactly, and an integer without a decimal point."""
    return str(int(value)) if value.is_integer() else repr(value)


def format_cells(matrix):
    return [[format_number(value) for value in row] for row in matrix.tolist()]


def add_labels(rows, names, corner=""):
    """Add `names` as a header row and as a first column."""
    return [[corner, *names], *([name, *row] for name, row in zip(names, rows, strict=True))]


def make_edge_rows(matrix, names=None):
    """Return a row of source, target and weight for each edge."""
    names = names or [str(node) for node in range(len(matrix))]
    cells = format_cells(matrix)
    edges = np.argwhere(np.triu(matrix, 1))
    return [[names[source], names[target], cells[source][target]] for source, target in edges]


def join_rows(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def write_text(path, text):
    """Write `text` as UTF-8, with no translation of line ends, and return `path`."""
    path.write_bytes(text.encode())
    return path


def write_rows(path, rows, delimiter=",", end="\n"):
    return write_text(path, join_rows(rows, delimiter, end))


def write_matrix(path, matrix, names=None):
    """Write `matrix` as CSV, with `names` on its rows and columns if they are given."""
    rows = format_cells(matrix)
    if names is not None:
        rows = add_labels(rows, names)
    return write_rows(path, rows)


def write_hdf5(path, datasets):
    """Write an HDF5 file from a dict of dataset names and values. Skip the test without h5py."""
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w") as file:
        file.update(datasets)
    return path


def write_matlab_7(path, **variables):
    """Write a compressed MATLAB file, with lists as cell arrays and dicts as structs."""

    def convert_value(value):
        if isinstance(value, dict):
            return {name: convert_value(item) for name, item in value.items()}
        if isinstance(value, list):
            return np.fromiter(value, object)
        return value

    savemat(path, convert_value(variables), do_compression=True)
    return path


def write_matlab_73(path, **variables):
    """Write HDF5 after a 512-byte header, with axes reversed and text as 16-bit codes."""
    h5py = pytest.importorskip("h5py")

    def write_variable(group, name, value):
        if isinstance(value, dict):
            node = group.create_group(name)
            matlab_class = "struct"
            for field, item in value.items():
                write_variable(node, field, item)
        elif isinstance(value, str):
            codes = np.frombuffer(value.encode("utf-16-le"), "<u2")
            node = group.create_dataset(name, data=codes[:, None])
            matlab_class = "char"
        elif isinstance(value, list):
            pool = group.file.require_group("#refs#")
            refs = [[write_variable(pool, str(len(pool)), item).ref for item in value]]
            node = group.create_dataset(name, data=refs, dtype=h5py.ref_dtype)
            matlab_class = "cell"
        elif sparse.issparse(value):
            node = group.create_group(name)
            matlab_class = "double"
            columns = sparse.csc_array(value)
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            node["data"] = columns.data
            node["ir"] = columns.indices.astype(np.uint64)
            node["jc"] = columns.indptr.astype(np.uint64)
        else:
            node = group.create_dataset(name, data=value.T)
            matlab_class = "double"
        node.attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write_variable(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def write_cifti(path, matrix):
    from nibabel import cifti2

    models = [cifti2.BrainModelAxis.from_surface([vertex], 6, "CortexLeft") for vertex in range(6)]
    axis = cifti2.ParcelsAxis.from_brain_models(list(zip(NAMES, models, strict=True)))
    cifti2.Cifti2Image(matrix, header=(axis, axis)).to_filename(path)


def write_gifti(path, matrix):
    from nibabel import gifti

    array = gifti.GiftiDataArray(matrix, "NIFTI_INTENT_SHAPE", "NIFTI_TYPE_FLOAT64")
    gifti.GiftiImage(darrays=[array]).to_filename(path, mode="force")
