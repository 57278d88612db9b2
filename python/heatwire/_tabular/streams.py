"""Bytes from files and archives, within limits, and one error for a damaged file."""

import importlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from heatwire._utils.memory import MEMORY_CHECK_MIN_BYTES, check_memory, format_bytes
from heatwire.errors import InputError, MissingExtraError

COMPRESSORS = {".gz": "gzip", ".bz2": "bz2"}
# Formats that heatwire does not read. Some would otherwise be misread as a table.
UNSUPPORTED_SUFFIXES_BY_REMEDY = {
    "Read it with networkx and pass the graph, or save it as GraphML": (
        ".gml .gexf .net .adjlist .dot .gpickle"
    ),
    'Save it as .xlsx or as "CSV UTF-8"': ".xls .xlsb .ods .numbers",
    "Load it in Python and pass the array": (
        ".pkl .pickle .nc .nwb .parquet .feather .rds .rdata .json .rda .pt .xdf .ncs .dta .sav"
    ),
    "It is an image or a surface; parcellate it and pass the result": (
        ".nii .mgz .mif .annot .tck .trk"
    ),
    "It is a Micromed recording; export it as EDF": ".trc",
    "It is a recording; export it as EDF, or load it in Python and pass the array": (
        ".e .erd .smr .smrx .abf .plx .pl2 .rhd .rhs .nev .ns5 .ns6 .acq"
    ),
    "It holds several matrices; copy one to a separate file": ".netcc .grid",
}
REMEDY_BY_SUFFIX = {
    suffix: remedy
    for remedy, suffixes in UNSUPPORTED_SUFFIXES_BY_REMEDY.items()
    for suffix in suffixes.split()
}
COMPOUND_SUFFIXES = (".pconn.nii", ".ptseries.nii")
BLOCK_BYTES = 1 << 18  # a block stays in the CPU cache while it is decoded and split
# The guard against decompression bombs: above this size, the compression ratio is limited.
ALWAYS_ALLOWED_UNPACKED_BYTES = 128_000_000
MAX_COMPRESSION_RATIO = 200
MAX_CAUSE_LENGTH = 200  # characters of a library's message that an error repeats


def get_format_suffix(path: Path) -> str:
    """Return the suffix that names the format, in lower case: ``.csv`` for ``A.CSV.gz``."""
    name = strip_compression_suffix(path).lower()
    return next(filter(name.endswith, COMPOUND_SUFFIXES), Path(name).suffix)


def strip_compression_suffix(path: Path) -> str:
    """Return the file's name without the suffix of a compressor."""
    return path.stem if path.suffix.lower() in COMPRESSORS else path.name


@contextmanager
def wrap_parse_errors(format_name: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an `InputError`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (InputError, MissingExtraError, FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:
        cause = str(error)[:MAX_CAUSE_LENGTH] or type(error).__name__
        raise InputError(
            f"This is not a readable {format_name} file ({cause}). "
            "It may be damaged or cut short: copy or export it again."
        ) from error


def check_unpacked_size(unpacked_size: int, packed_size: int) -> None:
    """Reject a decompression bomb, given its sizes in bytes."""
    if unpacked_size > max(ALWAYS_ALLOWED_UNPACKED_BYTES, MAX_COMPRESSION_RATIO * packed_size):
        raise InputError(
            f"{format_bytes(packed_size)} of this archive unpacks to "
            f"{format_bytes(unpacked_size)}, past the limit of {MAX_COMPRESSION_RATIO} times its "
            "size. If you trust it, unpack it and read the file inside."
        )


@contextmanager
def open_blocks(path: Path) -> Iterator[Iterator[bytes]]:
    """Open a file as an iterator of blocks, decompressed if it ends in ``.gz`` or ``.bz2``."""
    suffix = Path(strip_compression_suffix(path)).suffix.lower()
    if suffix in REMEDY_BY_SUFFIX:
        raise InputError(f"heatwire does not read {suffix} files. {REMEDY_BY_SUFFIX[suffix]}.")
    with path.open("rb") as file:
        size = path.stat().st_size
        yield iter_blocks(file, path.suffix, size, size)


def read_bytes(path: Path) -> bytes:
    """Read a whole file, decompressed if it ends in ``.gz`` or ``.bz2``."""
    with open_blocks(path) as blocks:
        return b"".join(blocks)


def iter_blocks(stream: IO[bytes], suffix: str, size: int, packed_size: int) -> Iterator[bytes]:
    """Yield the content of `stream` in blocks that end with a line, unless the line is huge.

    The stream has `size` bytes, which occupy `packed_size` on disk. It is decompressed if `suffix`
    names a compressor.
    """
    check_unpacked_size(size, packed_size)
    check_memory(size, f"Reading {format_bytes(size)} of text")
    compressor = COMPRESSORS.get(suffix.lower())
    content = importlib.import_module(compressor).open(stream) if compressor else stream
    while True:
        with wrap_parse_errors(compressor or "data"):
            block = content.read(BLOCK_BYTES) + content.readline(MEMORY_CHECK_MIN_BYTES)
        if not block:
            return
        if compressor:  # the decompressed size is not declared, so it is checked as it grows
            check_unpacked_size(content.tell(), min(packed_size, stream.tell()))
            check_memory(content.tell(), "Unpacking this file")
        yield block
