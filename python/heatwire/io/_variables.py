"""Files of named arrays, and the connectomes, labels, positions and subject ids in them."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

import numpy as np

from heatwire._tabular.streams import get_format_suffix, read_bytes, wrap_parse_errors
from heatwire._utils.formatting import format_list
from heatwire._utils.memory import check_node_count
from heatwire._utils.notes import Note, make_exclusion_note
from heatwire._utils.types import FloatArray, PathLike
from heatwire.errors import InputError
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._convert import MATRIX_NDIM, STACK_NDIM, orient_stack, to_weight_matrix
from heatwire.graph._edge_list import choose_weight, make_choice_note
from heatwire.graph._labels import SUBJECT_ALIASES, Labels, make_unique_labels, normalize_name
from heatwire.io._arrays import (
    PICKLE_MESSAGE,
    Variable,
    read_market_variable,
    read_npy_variable,
    read_npz_variables,
)
from heatwire.io._discovery import ARRAY_FORMATS

Variables = Mapping[str, Variable]

HDF5_SIGNATURE = b"\x89HDF"
MATLAB_USER_BLOCK_BYTES = 512  # version 7.3 has its own header before the HDF5 signature
SINGLE_ARRAY_SUFFIXES = (".npy", ".mtx")
BYTE_VALUE_COUNT = 256
CONN_VARIABLES = {"Z", "names", "names2"}

# QSIRecon stores the labels of each atlas in a variable that ends in this.
ATLAS_LABELS_SUFFIX = "_region_labels"
# The normalized names of variables, in order of priority.
LABEL_ALIASES = (
    *("dnname", "name", "names", "labels", "label"),
    "block0items",  # pandas' HDF5 format
    *(node + word for node in ("region", "roi", "node") for word in ("labels", "names", "s")),
)
COORDINATE_ALIASES = (
    *("dnposition", "coordinates", "coords", "coord"),
    *("centres", "centers", "centroids", "xyz"),
)
NODE_OR_SUBJECT_ALIASES = ("ids", "id", "names")


@contextmanager
def open_variables(path: PathLike) -> Iterator[dict[str, Variable]]:
    """Open a file of one of the `ARRAY_FORMATS`, whose variables load only inside the context.

    The name ``s.x`` is the member x of the struct or group s.
    """
    path = Path(path)
    with path.open("rb") as file, ExitStack() as exit_stack:
        with wrap_parse_errors(ARRAY_FORMATS[get_format_suffix(path)]):
            variables = exit_stack.enter_context(_open_by_format(path, file))
        yield variables


def _open_by_format(
    path: Path, file: io.BufferedReader
) -> AbstractContextManager[dict[str, Variable]]:
    """Choose the reader. Only that of HDF5 holds a resource besides `file`."""
    suffix = get_format_suffix(path)
    if suffix == ".mtx":
        return nullcontext({"matrix": read_market_variable(read_bytes(path))})
    if suffix != path.suffix.lower():
        raise InputError(f"heatwire does not read compressed {suffix} files. Unpack it first.")
    if suffix == ".npy":
        return nullcontext({path.stem: read_npy_variable(file, path.stat().st_size)})
    if suffix == ".npz":
        return nullcontext(read_npz_variables(file))
    if suffix == ".mat" and not _has_hdf5_signature(file):
        from heatwire.io._matlab import iter_matlab_variables

        return nullcontext(dict(iter_matlab_variables(file)))
    from heatwire.io._hdf5 import open_hdf5_variables

    return open_hdf5_variables(file, is_matlab=suffix == ".mat")


def _has_hdf5_signature(file: io.BufferedReader) -> bool:
    header = file.read(MATLAB_USER_BLOCK_BYTES + len(HDF5_SIGNATURE))
    file.seek(0)
    return header.startswith(HDF5_SIGNATURE) or header[MATLAB_USER_BLOCK_BYTES:] == HDF5_SIGNATURE


def read_array_graphs(path: Path, weight: str | None) -> list[GraphBuilder]:
    """Read one graph from a matrix, or one per subject from a stack, named by any subject ids."""
    suffix = get_format_suffix(path)
    with open_variables(path) as file_variables:
        variables, notes = _select_conn_matrix(file_variables)
        if suffix in SINGLE_ARRAY_SUFFIXES:
            name = choose_weight(_list_matrices(variables, min_node_count=1), None, "matrix")
        else:
            # MATLAB stores every scalar as a 1 x 1 matrix.
            matrix_names = _list_matrices(variables, min_node_count=2)
            name = choose_weight(matrix_names, weight, "matrix")
            notes.append(make_choice_note(f"weights from the variable {name!r}", len(matrix_names)))
        node_count = _get_node_count(variables[name].shape)
        check_node_count(node_count)
        data = variables[name].load()

        label_names = _find_atlas_labels(variables, name) or _find_aliases(variables, LABEL_ALIASES)
        labels, label_notes = _read_label_variable(variables, label_names, node_count)
        notes += label_notes
        matrices = [data]
        subject_ids = None
        if data.ndim == STACK_NDIM:
            matrices = list(orient_stack(data, subjects_last=suffix == ".mat"))
            subject_ids, id_notes = _read_subject_ids(variables, len(matrices), node_count)
            notes += id_notes
        coordinates = _read_coordinates(variables, node_count)
    return [
        GraphBuilder(to_weight_matrix(matrix, copy=False), labels, coordinates, name, list(notes))
        for matrix, name in zip(matrices, subject_ids or [""] * len(matrices), strict=True)
    ]


def _select_conn_matrix(variables: Variables) -> tuple[Variables, list[Note]]:
    """Reduce a result of the CONN toolbox to its square part. Other files stay as they are.

    Its ``Z`` has a row for each of ``names``, and a column for each of ``names2``, which may add
    signals such as gray matter.
    """
    if not variables.keys() >= CONN_VARIABLES or len(variables["Z"].shape) < MATRIX_NDIM:
        return variables, []
    matrix = variables["Z"]
    row_count, column_count, *subject_axis = matrix.shape
    row_names, _ = _read_label_variable(variables, ["names"], row_count)
    column_names, _ = _read_label_variable(variables, ["names2"], column_count)
    if not row_names or not column_names or not set(row_names) <= set(column_names):
        return variables, []

    columns = [column_names.index(name) for name in row_names]
    square = Variable((row_count, row_count, *subject_axis), lambda: matrix.load()[:, columns])
    extra_names = [name for name in column_names if name not in row_names]
    notes = []
    if extra_names:
        description = f"the columns of 'names2' that are not in 'names' ({', '.join(extra_names)})"
        notes.append(make_exclusion_note(description, topic="extra columns"))
    return {**variables, "Z": square}, notes


def get_sibling(variables: Variables, name: str, field: str) -> Variable | None:
    """Return the variable `field` of the struct or group that holds the variable `name`."""
    prefix, separator, _ = name.rpartition(".")
    return variables.get(prefix + separator + field)


def check_not_pickled(variables: Variables) -> None:
    """Raise `InputError` if the arrays that were not found may be inside a pickled object."""
    if any(variable.is_pickled for variable in variables.values()):
        raise InputError(PICKLE_MESSAGE)


def _list_matrices(variables: Variables, *, min_node_count: int) -> list[str]:
    """Return the names of the square matrices and stacks, of which there must be one."""
    shapes = {name: variable.shape for name, variable in variables.items() if not variable.is_text}
    names = [name for name, shape in shapes.items() if _get_node_count(shape) >= min_node_count]
    if not names:
        check_not_pickled(variables)
        contents = format_list(f"{name} is {variables[name].describe_shape()}" for name in shapes)
        raise InputError(
            f"There is no square matrix here: {contents or 'it has no numbers'}. Save one with a "
            "row and a column for each node. Signals need heatwire communities, with their rate "
            "as `sfreq=`."
        )
    return names


def _get_node_count(shape: tuple[int, ...]) -> int:
    """Return n for the shapes (n, n), (subjects, n, n) and (n, n, subjects), and otherwise 0."""
    if 0 in shape:
        return 0
    if len(shape) == MATRIX_NDIM and shape[0] == shape[1]:
        return shape[1]
    if len(shape) == STACK_NDIM and shape[1] > 1 and shape[1] in (shape[0], shape[2]):
        return shape[1]
    return 0


def _find_aliases(variables: Variables, aliases: Sequence[str]) -> list[str]:
    """Return the variables whose last name component is in `aliases`, in the order of those."""
    field_names = {name: normalize_name(name.rpartition(".")[2]) for name in variables}
    return [name for alias in aliases for name in variables if field_names[name] == alias]


def _find_atlas_labels(variables: Variables, matrix_name: str) -> list[str]:
    """Return the QSIRecon label variable whose atlas is the longest prefix of `matrix_name`."""
    names = [
        name
        for name in variables
        if name.endswith(ATLAS_LABELS_SUFFIX)
        and matrix_name.startswith(name.removesuffix(ATLAS_LABELS_SUFFIX) + "_")
    ]
    return [max(names, key=len)] if names else []


def _read_subject_ids(
    variables: Variables, subject_count: int, node_count: int
) -> tuple[Labels | None, list[Note]]:
    names = _find_aliases(variables, SUBJECT_ALIASES)
    names += [
        name
        for name in _find_aliases(variables, NODE_OR_SUBJECT_ALIASES)
        if node_count not in (subject_count, *variables[name].shape)  # or it may describe the nodes
    ]
    return _read_label_variable(variables, names, subject_count, allow_numeric=True)


def _read_label_variable(
    variables: Variables, names: Sequence[str], expected_length: int, *, allow_numeric: bool = False
) -> tuple[Labels | None, list[Note]]:
    """Read the first of the variables `names` that is a vector of `expected_length` labels.

    Return the labels or None, and a note for each vector that was skipped for its length.
    """
    notes: list[Note] = []
    for name in names:
        variable = variables[name]
        is_vector = variable.is_text or sum(size > 1 for size in variable.shape) == 1
        if variable.is_sparse or not is_vector:
            continue
        if allow_numeric and not variable.is_text:
            labels = variable.load().ravel().tolist()
        else:
            labels = _decode_labels(variable.load())
        if len(labels) == expected_length:
            return make_unique_labels(labels), notes
        if len(labels) > 1:
            reason = f"it has {len(labels):,} entries and not {expected_length:,}"
            notes.append(Note(f"{name!r} not used, as {reason}", topic="unused labels"))
    return None, notes


def _decode_labels(array: np.ndarray) -> Sequence[object]:
    """Return the labels in an array of text, or in DSI Studio's newline-terminated bytes."""
    values = array.ravel()
    if values.dtype.kind not in "US":
        if not _is_encoded_text(values):
            return []
        values = np.array([values.astype(np.uint8).tobytes().decode(errors="replace")])
    labels: list[object] = values.tolist()
    if len(labels) == 1 and isinstance(labels[0], str):
        return labels[0].strip("\0\r\n").split("\n")
    return labels


def _is_encoded_text(codes: np.ndarray) -> bool:
    """Return whether numbers are bytes that include a newline and a digit or letter."""
    has_text = (codes == ord("\n")).any() and (codes >= ord("0")).any()
    return bool(has_text and codes.max() < BYTE_VALUE_COUNT)


def _read_coordinates(variables: Variables, node_count: int) -> FloatArray | None:
    """Read the first variable that is named like coordinates and holds (n, 3) real numbers."""
    for name in _find_aliases(variables, COORDINATE_ALIASES):
        variable = variables[name]
        if variable.shape != (node_count, 3) or variable.is_text or variable.is_sparse:
            continue
        values = variable.load()
        if values.dtype.kind in "iuf":
            return values.astype(np.float64)
    return None
