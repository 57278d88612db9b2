"""`Variable`, an array that is loaded on demand, and the file formats of NumPy and SciPy."""

import io
import math
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, TYPE_CHECKING, TypeAlias

import numpy as np

from heatwire._tabular.streams import wrap_parse_errors
from heatwire._utils.memory import FLOAT64_BYTES, check_memory
from heatwire.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import sparray

DenseOrSparse: TypeAlias = "np.ndarray | sparray"

# Loading holds the stored array and its float64 copy.
LOAD_BYTES_PER_VALUE = 2 * FLOAT64_BYTES
# A line of a Matrix Market file with a character that is in no number (inf and nan included) and
# does not start a comment.
INVALID_MARKET_LINE = re.compile(rb"(?im)^[-+.\d \tenaif]*+[^%\r\n]")
# The header of a symmetric matrix counts both triangles, and a stored entry takes at least a byte.
MAX_MARKET_ENTRIES_PER_BYTE = 2
PICKLE_MESSAGE = (
    "This file holds pickled Python objects, such as a dict, and unpickling them could run any "
    "code. Save each array by name with numpy.savez: numbers as floats, and labels with dtype=str."
)


@dataclass(frozen=True)
class Variable:
    """An array in a file, whose shape is known before it is loaded.

    Text is a 1-d array of str, and a sparse matrix stays sparse.
    """

    shape: tuple[int, ...]
    loader: Callable[[], DenseOrSparse]
    is_text: bool = False
    is_sparse: bool = False
    is_pickled: bool = False
    cell_count: int = 0  # of the numeric arrays in a MATLAB cell array
    dataset_path: str | None = None  # within an HDF5 file, from which parts can be read

    @classmethod
    def from_array(cls, array: DenseOrSparse) -> "Variable":
        """Wrap an array that is already in memory."""
        is_text = array.dtype.kind in "US"
        is_sparse = not isinstance(array, np.ndarray)
        return cls(array.shape, lambda: array, is_text=is_text, is_sparse=is_sparse)

    def describe_shape(self) -> str:
        """Describe the shape for a message, such as ``4 x 5``."""
        if self.shape:
            return " x ".join(map(str, self.shape))
        return f"{self.cell_count:,} arrays of different shapes" if self.cell_count else "a scalar"

    def load(self) -> DenseOrSparse:
        """Read the array, or raise `InputError` if it is damaged or does not fit in memory."""
        if not self.is_sparse:
            byte_count = LOAD_BYTES_PER_VALUE * math.prod(self.shape)
            check_memory(byte_count, f"An array of shape {self.shape}")
        with wrap_parse_errors("array"):
            array = self.loader()
            if self.is_sparse:
                _check_sparse_indices(array)
        return array


def _check_sparse_indices(matrix: "sparray") -> None:
    """Check the indices of a compressed matrix, which SciPy's compiled code uses unchecked."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)


def convert_cell_array(cells: Sequence[DenseOrSparse]) -> Variable | None:
    """Convert MATLAB cells of text to one vector, and cells of matrices to (n, n, subjects).

    Matrices of different shapes give a variable without a shape, which only has their number.
    Return None for cells of any other content.
    """
    if not cells or not all(hasattr(cell, "dtype") for cell in cells):
        return None
    if all(cell.dtype.kind == "U" for cell in cells):
        return Variable.from_array(np.array(["".join(cell.ravel()) for cell in cells]))
    if not all(cell.dtype.kind in "biuf" for cell in cells):
        return None
    has_one_shape = len({cell.shape for cell in cells}) == 1
    shape = (*cells[0].shape, len(cells)) if has_one_shape else ()
    return Variable(shape, partial(_stack_cells, cells), cell_count=len(cells))


def _stack_cells(cells: Sequence[DenseOrSparse]) -> np.ndarray:
    matrices = []
    for cell in cells:
        if isinstance(cell, np.ndarray):
            matrices.append(cell)
        else:
            _check_sparse_indices(cell)
            matrices.append(cell.toarray())
    return np.stack(matrices, axis=-1)


def read_npy_variable(file: IO[bytes], file_size: int) -> Variable:
    """Read the header of a ``.npy`` file of `file_size` bytes."""
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)

    def load_array() -> np.ndarray:
        if dtype.hasobject:
            raise InputError(PICKLE_MESSAGE)
        byte_count = math.prod(shape) * dtype.itemsize
        if byte_count > file_size:
            raise EOFError(f"shape {shape} needs {byte_count:,} bytes, but there are {file_size:,}")
        check_memory(byte_count, f"An array of shape {shape}")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)

    return Variable(shape, load_array, is_text=dtype.kind in "US", is_pickled=dtype.hasobject)


def read_npz_variables(file: IO[bytes]) -> dict[str, Variable]:
    """List the arrays of a ``.npz`` file, or the one matrix that `scipy.sparse.save_npz` wrote."""
    archive = zipfile.ZipFile(file)
    variables = {}
    for member in archive.infolist():
        if member.filename.endswith(".npy"):
            name = member.filename.removesuffix(".npy")
            variables[name] = read_npy_variable(archive.open(member), member.file_size)
    has_sparse_keys = {"format", "shape", "data"} <= variables.keys()
    if not has_sparse_keys or variables["shape"].shape != (2,):
        return variables

    from scipy.sparse import load_npz

    # SciPy loads every member, and may copy each once.
    check_memory(2 * sum(member.file_size for member in archive.infolist()), "This archive")
    shape = tuple(variables["shape"].load().tolist())
    return {"matrix": Variable(shape, partial(load_npz, file.name), is_sparse=True)}


def read_market_variable(content: bytes) -> Variable:
    """Read the header of a Matrix Market file."""
    from scipy.io import mminfo, mmread

    # SciPy's reader crashes the process on an unterminated last line or an unexpected character.
    content += b"\n"
    if b"\0" in content or INVALID_MARKET_LINE.search(content):
        raise ValueError("it has text other than numbers and comments")
    row_count, column_count, entry_count, layout, *_ = mminfo(io.BytesIO(content))
    if entry_count > MAX_MARKET_ENTRIES_PER_BYTE * len(content):
        raise EOFError(f"it lacks some of its {entry_count:,} entries")
    shape = (row_count, column_count)
    return Variable(shape, lambda: mmread(io.BytesIO(content)), is_sparse=layout != "array")
