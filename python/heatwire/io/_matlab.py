"""MATLAB files of versions 4 to 7, through SciPy.

SciPy's reader trusts every tag, so one damaged byte can crash the process. Each variable is
therefore extracted and validated here before SciPy decodes it.

From version 5, a file is a header and a series of data elements. An element is a tag, which gives
its type and size, and then its data. A variable is an element of type MATRIX, perhaps inside one of
type COMPRESSED, whose data are further elements: flags, shape, name and values.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO, NamedTuple

from scipy.io import loadmat, whosmat

from heatwire._utils.memory import check_memory
from heatwire.io._arrays import DenseOrSparse, Variable, convert_cell_array

NamedVariables = Iterator[tuple[str, Variable]]

HEADER_BYTES = 128
# The last two bytes of the header, and the byte order that they show, as `struct` writes it.
BYTE_ORDERS = {b"IM": "<", b"MI": ">"}
TAG_BYTES = 8
ELEMENT_ALIGNMENT = 8
INT32_BYTES = 4
PREVIEW_BYTES = 4096  # enough for a variable's class, shape and name
# Decoding holds the variable, its copy behind the header, and SciPy's array.
DECODING_COPIES = 3

# Types of data elements. The primitive ones are integers, floats and Unicode text.
MATRIX_TYPE = 14
COMPRESSED_TYPE = 15
PRIMITIVE_TYPES = frozenset((1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18))

# Classes of arrays, which are the low byte of the flags.
CLASS_MASK = 0xFF
COMPLEX_FLAG = 0x800
CELL_CLASS = 1
STRUCT_CLASS = 2
CHAR_CLASS = 4
SPARSE_CLASS = 5
NUMERIC_CLASSES = range(SPARSE_CLASS, 16)
SUPPORTED_CLASSES = frozenset((CELL_CLASS, STRUCT_CLASS, CHAR_CLASS, *NUMERIC_CLASSES))
ARRAY_HEADER_ELEMENTS = 3  # flags, shape and name


class _Element(NamedTuple):
    data_type: int
    data: memoryview


def iter_matlab_variables(file: IO[bytes]) -> NamedVariables:
    """Yield the numeric and text variables. Cells and struct arrays of matrices become stacks."""
    header = file.read(HEADER_BYTES)
    if 0 in header[:4]:  # version 4 starts with a small integer, and later versions with text
        return _iter_version_4_variables(file)
    return _iter_version_5_variables(file, header)


def _iter_version_4_variables(file: IO[bytes]) -> NamedVariables:
    def load_variable(name: str) -> DenseOrSparse:
        return loadmat(file, variable_names=[name], spmatrix=False)[name]

    for name, sizes, class_name in whosmat(file):
        if class_name == "char":
            yield name, Variable.from_array(load_variable(name))
        else:
            shape = tuple(map(int, sizes))
            yield (
                name,
                Variable(shape, partial(load_variable, name), is_sparse=class_name == "sparse"),
            )


def _iter_version_5_variables(file: IO[bytes], header: bytes) -> NamedVariables:
    byte_order = BYTE_ORDERS.get(header[HEADER_BYTES - 2 :], "")
    if not byte_order:
        raise ValueError("it has no MATLAB header; if it is text, end its name in .txt")

    def load_variable(name: str, offset: int, stored_size: int, full_size: int) -> DenseOrSparse:
        check_memory(DECODING_COPIES * full_size, f"The variable {name}")
        file.seek(offset)
        data = file.read(stored_size)
        data_type, _ = _unpack_tag(data, byte_order)
        if data_type == COMPRESSED_TYPE:
            stream = zlib.decompressobj()
            data = stream.decompress(data[TAG_BYTES:], full_size + TAG_BYTES)
            if not stream.eof:
                raise EOFError(f"the size of {name} is not the declared {full_size:,} bytes")
        _check_array(memoryview(data)[TAG_BYTES:full_size], byte_order)
        return loadmat(io.BytesIO(header + data), spmatrix=False)[name]

    file_size = file.seek(0, io.SEEK_END)
    offset = HEADER_BYTES
    while offset < file_size:
        file.seek(offset)
        preview = file.read(PREVIEW_BYTES)
        data_type, data_size = _unpack_tag(preview, byte_order)
        stored_size = TAG_BYTES + data_size
        if offset + stored_size > file_size:
            raise EOFError("a variable runs past the end of the file")
        if data_type == COMPRESSED_TYPE:
            preview = zlib.decompressobj().decompress(preview[TAG_BYTES:stored_size], PREVIEW_BYTES)
            _, data_size = _unpack_tag(preview, byte_order)
        full_size = TAG_BYTES + data_size

        elements = _iter_elements(memoryview(preview)[TAG_BYTES:full_size], byte_order)
        array_class = _unpack_integers(next(elements), byte_order)[0] & CLASS_MASK
        if array_class in SUPPORTED_CLASSES:
            shape = _unpack_integers(next(elements), byte_order)
            name = str(next(elements).data, "latin-1")
            loader = partial(load_variable, name, offset, stored_size, full_size)
            # The variable without a name is MATLAB's internal workspace for objects.
            if name and array_class in NUMERIC_CLASSES:
                yield name, Variable(shape, loader, is_sparse=array_class == SPARSE_CLASS)
            elif name:
                yield from _flatten_variable(name, loader())
        offset += stored_size


def _flatten_variable(name: str, value: DenseOrSparse) -> NamedVariables:
    """Yield the arrays in a struct or cell array, where ``a.b`` is the field b of the struct a."""
    if not hasattr(value, "dtype"):
        return
    if value.dtype.names:
        for field in value.dtype.names:
            yield from _flatten_variable(f"{name}.{field}", value[field])
    elif value.dtype != object:
        yield name, Variable.from_array(value)
    elif value.size == 1:
        yield from _flatten_variable(name, value.item())
    else:
        variable = convert_cell_array(list(value.ravel(order="F")))
        if variable is not None:
            yield name, variable


def _unpack_tag(data: bytes | memoryview, byte_order: str, offset: int = 0) -> tuple[int, int]:
    """Return the data type and the size in bytes from the tag at `offset`."""
    return struct.unpack_from(byte_order + "II", data, offset)


def _unpack_integers(element: _Element, byte_order: str) -> tuple[int, ...]:
    return struct.unpack(f"{byte_order}{len(element.data) // INT32_BYTES}i", element.data)


def _iter_elements(data: memoryview, byte_order: str) -> Iterator[_Element]:
    offset = 0
    while offset < len(data):
        data_type, size = _unpack_tag(data, byte_order, offset)
        if data_type >> 16:
            # The small element format: size and type share one word, and the data is the other.
            size = data_type >> 16
            data_type &= 0xFFFF
            start = offset + INT32_BYTES
            offset += TAG_BYTES
        else:
            start = offset + TAG_BYTES
            offset = start + size + -size % ELEMENT_ALIGNMENT
        if data_type != MATRIX_TYPE and data_type not in PRIMITIVE_TYPES:
            raise ValueError(f"unknown data type {data_type}")
        yield _Element(data_type, data[start : start + size])
    if offset >= len(data) + ELEMENT_ALIGNMENT:  # only the last padding may be absent
        raise EOFError("an array is longer than the variable that holds it")


def _check_array(data: memoryview, byte_order: str) -> None:
    """Check recursively that an array has the elements that its class and shape require."""
    if not data:
        return
    elements = list(_iter_elements(data, byte_order))
    flags, _ = _unpack_integers(elements[0], byte_order)
    array_class = flags & CLASS_MASK
    children = [element.data for element in elements if element.data_type == MATRIX_TYPE]
    if array_class in SUPPORTED_CLASSES:
        shape = _unpack_integers(elements[1], byte_order)
        size = math.prod(shape)
        is_shape_valid = len(shape) > 1 and (array_class == SPARSE_CLASS or size <= len(data))
        actual_counts = (len(elements) - len(children), len(children))
        expected_counts = _count_expected_elements(elements, flags, size, byte_order)
        if not is_shape_valid or actual_counts != expected_counts:
            raise ValueError(f"an array of shape {shape} has the wrong data elements")
    for child in children:
        _check_array(child, byte_order)


def _count_expected_elements(
    elements: list[_Element], flags: int, size: int, byte_order: str
) -> tuple[int, int]:
    """Return how many primitive elements and child arrays an array of `size` entries must have."""
    array_class = flags & CLASS_MASK
    if array_class == CELL_CLASS:
        return ARRAY_HEADER_ELEMENTS, size
    if array_class == STRUCT_CLASS:
        # Two more elements give the padded length of a field name, and all the names.
        name_length = _unpack_integers(elements[ARRAY_HEADER_ELEMENTS], byte_order)[0]
        field_count = len(elements[ARRAY_HEADER_ELEMENTS + 1].data) // name_length
        return ARRAY_HEADER_ELEMENTS + 2, size * field_count
    primitive_count = ARRAY_HEADER_ELEMENTS + 1  # the real values
    if array_class == SPARSE_CLASS:
        primitive_count += 2  # the row indices and column offsets
    if flags & COMPLEX_FLAG:
        primitive_count += 1  # the imaginary values
    return primitive_count, 0
