"""Tables as text that reads back with the same bits, and that no spreadsheet runs as a formula."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeGuard, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from heatwire import _core
from heatwire._utils.arrays import factorize_labels
from heatwire._utils.columns import Column, Selection
from heatwire._utils.types import FloatArray, IntArray
from heatwire.errors import InputError

FORMULA_PREFIXES = ("=", "+", "-", "@")
SIGNED_NUMBER = re.compile(r"[-+][0-9]*\.?[0-9]+(e[-+]?[0-9]+)?")
# The characters that require quotes, by delimiter. Some spreadsheets split CSV at ";" and tabs.
SPECIAL_CHARACTERS = {",": re.compile(r'[,;"\t\r\n]'), "\t": re.compile(r'["\t\r\n]')}
CELL_BATCH_SIZE = 1 << 14  # amortizes the Python overhead of a batch, and still fits in the cache
EXACT_INTEGER_LIMIT = 2**53  # float64 holds every integer below this
# Other programs would take delimited text under one of these suffixes for a damaged file.
OTHER_FORMAT_SUFFIXES = {
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers", ".docx", ".doc"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".7z", ".tar", ".tgz"),
    *(".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf", ".nc", ".nii", ".gii", ".pkl", ".pickle"),
    *(".parquet", ".feather", ".arrow", ".rds", ".rda", ".rdata", ".sav", ".dta", ".sqlite", ".db"),
    *(".json", ".jsonl", ".yaml", ".yml", ".xml", ".html", ".htm", ".tex"),
    *(".graphml", ".gml", ".gexf", ".mtx"),
    *(".png", ".svg", ".pdf", ".eps", ".jpg", ".jpeg", ".tif", ".tiff"),
}

# `Columns`, of which any may be gathered lazily.
OutputTable = Mapping[str, Column | Selection]
RowIndex = slice | IntArray
# What the extension formats: numbers, or a text with the start and end offset of each cell.
Cells = FloatArray | tuple[bytes, IntArray, IntArray]
ScalarType = TypeVar("ScalarType", bound=np.generic)


def check_table_suffix(path: Path) -> None:
    """Raise `InputError` if the suffix of `path` names a format other than delimited text."""
    if path.suffix.lower() in OTHER_FORMAT_SUFFIXES:
        raise InputError(
            f"The output {path} cannot be written as {path.suffix}, because tables are "
            "uncompressed text. End its name with .tsv or .csv."
        )


def iter_table_text(path: Path, table: OutputTable) -> Iterator[bytes]:
    """Yield the content of the file: comma-separated for ``.csv``, and otherwise tab-separated."""
    (row_count,) = {len(column) for column in table.values()}
    delimiter = "," if path.suffix.lower() == ".csv" else "\t"
    yield delimiter.encode().join(_encode_cell(name, delimiter) for name in table) + b"\n"

    blocks = _merge_matrix_columns(table.values())
    readers = [_make_cell_reader(block, delimiter) for block in blocks]
    batch_size = max(CELL_BATCH_SIZE // len(table), 1)
    for start in range(0, row_count, batch_size):
        stop = min(start + batch_size, row_count)
        cells = [read_cells(slice(start, stop)) for read_cells in readers]
        yield _core.format_rows(cells, stop - start, ord(delimiter))


def _encode_cell(value: object, delimiter: str) -> bytes:
    """Encode `value`, with an apostrophe before a formula and quotes as in RFC 4180."""
    text = "" if value is None else str(value)
    is_formula = text.lstrip().startswith(FORMULA_PREFIXES) and not SIGNED_NUMBER.fullmatch(text)
    if is_formula and isinstance(value, str):
        text = "'" + text
    if SPECIAL_CHARACTERS[delimiter].search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="backslashreplace")


def _merge_matrix_columns(columns: Iterable[Column | Selection]) -> list[Column | Selection]:
    """Replace each run of adjacent columns of one float matrix by a two-dimensional view of them.

    A wide table then takes one slice for each batch of rows, and not one for each column too.
    """
    blocks: list[Column | Selection] = []
    run: list[FloatArray] = []
    next_layout = None  # of a column that would extend the run
    for column in columns:
        if not _is_float_view(column):
            blocks += _merge_run(run)
            blocks.append(column)
            run = []
            continue
        address = column.ctypes.data
        if (id(column.base), column.strides, address) != next_layout:
            blocks += _merge_run(run)
            run = []
        run.append(column)
        next_layout = (id(column.base), column.strides, address + column.itemsize)
    return blocks + _merge_run(run)


def _is_float_view(column: Column | Selection) -> TypeGuard[FloatArray]:
    return isinstance(column, np.ndarray) and column.dtype == np.float64 and column.base is not None


def _merge_run(run: list[FloatArray]) -> list[Column | Selection]:
    """Return adjacent columns as at most one view, which covers exactly their elements."""
    if len(run) <= 1:
        return list(run)
    first = run[0]
    strides = (first.strides[0], first.itemsize)
    return [as_strided(first, (len(first), len(run)), strides, writeable=False)]


def _make_cell_reader(column: Column | Selection, delimiter: str) -> Callable[[RowIndex], Cells]:
    """Return a function that gives the cells of `column` at some rows."""
    if isinstance(column, Selection):
        read_values = _make_cell_reader(column.values, delimiter)
        return lambda rows: read_values(_take_rows(column.rows, rows))
    if isinstance(column, np.ndarray) and _is_exact_as_float(column):
        return lambda rows: np.ascontiguousarray(_take_rows(column, rows), np.float64)

    # Dictionary encoding: labels repeat, so each distinct value is encoded only once.
    values, codes = factorize_labels(column.tolist() if isinstance(column, np.ndarray) else column)
    cells = [_encode_cell(value, delimiter) for value in values]
    text = b"".join(cells)
    offsets = np.cumsum([0, *map(len, cells)])

    def read_text_cells(rows: RowIndex) -> Cells:
        row_codes = _take_rows(codes, rows)
        return text, offsets.take(row_codes), offsets.take(row_codes + 1)

    return read_text_cells


def _is_exact_as_float(column: NDArray[np.generic]) -> bool:
    if column.dtype.kind in "iu":
        return bool(np.abs(column).max(initial=0) < EXACT_INTEGER_LIMIT)
    return column.dtype.kind == "f"


def _take_rows(values: NDArray[ScalarType], rows: RowIndex) -> NDArray[ScalarType]:
    """Return ``values[rows]``. For an array of indices, `take` is faster than indexing."""
    return values[rows] if isinstance(rows, slice) else values.take(rows)
