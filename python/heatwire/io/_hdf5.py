"""HDF5 files, including those of MATLAB version 7.3."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from heatwire._utils.memory import FLOAT64_BYTES, check_memory
from heatwire.errors import import_extra
from heatwire.io._arrays import Variable, convert_cell_array

if TYPE_CHECKING:
    import h5py
    from scipy.sparse import sparray
else:
    h5py = import_extra("h5py")

# Hard links can form a cycle, so the search of nested groups needs a limit.
MAX_GROUP_DEPTH = 4

# A global heap holds variable-length strings. Its header ends with the size of the heap, and each
# object's header has the object's index and size. Objects are padded to a multiple of 8 bytes.
HEAP_SIGNATURE = b"GCOL\x01"
HEAP_HEADER = struct.Struct("<8xQ")
HEAP_OBJECT_HEADER = struct.Struct("<H6xQ")
HEAP_ALIGNMENT = 8

MATLAB_COMPLEX_FIELDS = ("real", "imag")


class _HeapCheckingFile(io.RawIOBase):
    """A file that validates each global heap as it is read. A damaged one makes HDF5 hang."""

    def __init__(self, file: io.BufferedReader) -> None:
        self.file = file

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self.file.seek(offset, whence)

    def tell(self) -> int:
        return self.file.tell()

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        start = self.file.tell()
        byte_count = self.file.readinto(buffer)
        if bytes(buffer[: len(HEAP_SIGNATURE)]) == HEAP_SIGNATURE:
            (heap_size,) = HEAP_HEADER.unpack_from(buffer)
            self._check_heap(start, heap_size)
        return byte_count

    def _check_heap(self, start: int, heap_size: int) -> None:
        """Check that every object has a nonzero size and ends inside the heap."""
        offset = HEAP_HEADER.size
        while offset + HEAP_OBJECT_HEADER.size <= heap_size:
            self.file.seek(start + offset)
            index, size = HEAP_OBJECT_HEADER.unpack(self.file.read(HEAP_OBJECT_HEADER.size))
            if index != 0:  # object 0 is the free space, whose size includes its header
                size += HEAP_OBJECT_HEADER.size + -size % HEAP_ALIGNMENT
            offset += size
            if size == 0 or offset > heap_size:
                raise ValueError("a global heap of strings is damaged")


@contextmanager
def open_hdf5_variables(
    file: io.BufferedReader, *, is_matlab: bool
) -> Iterator[dict[str, Variable]]:
    """Open the arrays of an HDF5 file by name, where ``a.b`` is b in the group a.

    The file must be closed explicitly. A traceback can keep it alive until the process exits,
    and HDF5's exit handler would then call the Python file object after the interpreter has
    been finalized, which is a segmentation fault.
    """
    with h5py.File(_HeapCheckingFile(file), "r") as root:
        yield dict(_iter_variables(root, "", depth=0, is_matlab=is_matlab))


def _iter_variables(
    group: h5py.Group, prefix: str, *, depth: int, is_matlab: bool
) -> Iterator[tuple[str, Variable]]:
    """Yield the variables of `group` and its subgroups, with `prefix` before each name."""
    for key in group:
        if key.startswith("#"):  # MATLAB's internal groups, such as #refs#
            continue
        if not isinstance(group.get(key, getlink=True), h5py.HardLink):
            continue  # any other link could lead to another file
        node = group[key]
        name = prefix + key
        if isinstance(node, h5py.Group) and "MATLAB_sparse" not in node.attrs:
            if depth < MAX_GROUP_DEPTH:
                yield from _iter_variables(node, name + ".", depth=depth + 1, is_matlab=is_matlab)
            continue
        if isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype):
            variable = _read_cell_array(node, name, is_matlab=is_matlab)
        else:
            variable = _make_variable(node, is_matlab=is_matlab)
        if variable is not None:
            yield name, variable


def _read_cell_array(dataset: h5py.Dataset, name: str, *, is_matlab: bool) -> Variable | None:
    """Read a dataset of references, or return None if any refers to something but an array."""
    cells = []
    for reference in _read_dataset(dataset).ravel():
        cell = _make_variable(dataset.file[reference], is_matlab=is_matlab)
        if cell is None:
            return None
        cells.append(cell)
    if is_matlab and len(cells) == 1:  # the only cell stands for its content, as in version 7
        return cells[0]
    value_count = sum(math.prod(cell.shape) for cell in cells)
    check_memory(FLOAT64_BYTES * value_count, f"The cell array {name}")
    return convert_cell_array([cell.load() for cell in cells])


def _make_variable(node: h5py.Dataset | h5py.Group, *, is_matlab: bool) -> Variable | None:
    """Describe an array or a MATLAB sparse matrix. Return None for anything else."""
    if "MATLAB_sparse" in node.attrs:
        shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
        return Variable(shape, partial(_read_sparse_matrix, node, shape), is_sparse=True)
    if not getattr(node, "shape", None) or node.attrs.get("MATLAB_empty"):
        return None
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        code_units = np.atleast_2d(_read_dataset(node).T).astype("<u2")
        lines = [row.tobytes().decode("utf-16-le", "replace") for row in code_units]
        return Variable.from_array(np.array(lines))
    if h5py.check_string_dtype(node.dtype):
        return Variable(node.shape, partial(_read_strings, node), is_text=True)
    if node.dtype.kind not in "biufc" and node.dtype.names != MATLAB_COMPLEX_FIELDS:
        return None  # such as a compound table
    if is_matlab:  # column-major order reverses the axes
        return Variable(node.shape[::-1], lambda: _read_dataset(node).T, dataset_path=node.name)
    return Variable(node.shape, partial(_read_dataset, node), dataset_path=node.name)


def _read_dataset(dataset: h5py.Dataset) -> np.ndarray:
    if dataset.external or dataset.is_virtual:
        raise ValueError(f"{dataset.name} is stored in another file")
    check_memory(dataset.size * dataset.dtype.itemsize, f"An array of shape {dataset.shape[::-1]}")
    values: np.ndarray = dataset[()]
    if values.dtype.names:  # MATLAB stores complex numbers as a compound type
        values = values["real"] + 1j * values["imag"]
    return values


def _read_strings(dataset: h5py.Dataset) -> np.ndarray:
    return np.char.decode(_read_dataset(dataset).astype("S"), errors="replace")


def _read_sparse_matrix(group: h5py.Group, shape: tuple[int, int]) -> "sparray":
    """Read MATLAB's compressed sparse column format. An all-zero matrix has no ``data``."""
    from scipy.sparse import csc_array

    if "data" not in group:
        return csc_array(shape)
    values = _read_dataset(group["data"]).ravel()
    row_indices = _read_dataset(group["ir"]).ravel().astype(np.int64)
    column_offsets = _read_dataset(group["jc"]).ravel().astype(np.int64)
    return csc_array((values, row_indices, column_offsets), shape=shape)
