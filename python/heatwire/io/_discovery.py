"""The suffixes of each file format, and how the files of a cohort are found and named."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from heatwire._tabular.streams import get_format_suffix, strip_compression_suffix
from heatwire._utils.types import PathLike
from heatwire.errors import InputError
from heatwire.graph._labels import Labels, make_unique_labels
from heatwire.io._paths import resolve_path
from heatwire.io._records import is_result

Paths = PathLike | Iterable[PathLike]

ARRAY_FORMATS = {
    ".mat": "MATLAB",
    ".npy": "NumPy",
    ".npz": "NumPy",
    ".mtx": "Matrix Market",
    ".h5": "HDF5",
    ".hdf5": "HDF5",
    ".hdf": "HDF5",
}
# MNE also claims .txt, .mat, .dat and others that usually hold plain arrays.
MNE_SUFFIXES = (
    *(".edf", ".bdf", ".gdf", ".vhdr", ".vmrk", ".ahdr", ".eeg", ".fif", ".set"),
    *(".cnt", ".mff", ".mefd", ".nxe", ".snirf", ".sqd", ".con", ".ds", ".cdt", ".nedf", ".ns3"),
    *(".lay", ".data"),
)
CIFTI_SERIES_SUFFIX = ".ptseries.nii"
CIFTI_GRAPH_SUFFIX = ".pconn.nii"
EDGE_LIST_SUFFIXES = (".edgelist", ".edges", ".ncol")
GRAPHML_SUFFIXES = (".graphml", ".xml")
# FSL writes its matrices without a suffix.
TABLE_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".dat", ".edge", ".1d", ".xlsx", ".xlsm")
GRAPH_SUFFIXES = (
    *TABLE_SUFFIXES,
    *EDGE_LIST_SUFFIXES,
    *ARRAY_FORMATS,
    *GRAPHML_SUFFIXES,
    CIFTI_GRAPH_SUFFIX,
    ".gii",
    ".zip",
)
# Hidden files, lock files, the icon of a macOS directory (whose name ends in a carriage return, or
# in what other systems make of that), and what BIDS and FSL put beside the subjects' files.
NON_SUBJECT_NAME = re.compile(
    r"[.~]|icon[\r\uf00d_?]?$|(participants|readme|licen[cs]e|changes|waytotal)\b", re.IGNORECASE
)
GLOB_CHARACTERS = frozenset("*?[")


def is_recording_file(path: Path) -> bool:
    """Return whether the suffix is that of a recording that stores its sampling rate."""
    return get_format_suffix(path) in (*MNE_SUFFIXES, CIFTI_SERIES_SUFFIX)


def find_files(
    paths: Paths, ignored_paths: Sequence[Path] = ()
) -> tuple[list[tuple[Path, bool]], dict[str, list[Path]]]:
    """Expand directories and glob patterns to the files that may hold graphs.

    Return each file with whether it came from a directory, and the skipped files by reason.
    `ignored_paths`, such as the table of labels, are in neither.
    """
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    files: list[tuple[Path, bool]] = []
    skipped: dict[str, list[Path]] = {}
    resolved_ignored_paths = set(map(resolve_path, ignored_paths))
    for path in map(Path, paths):
        is_directory = path.is_dir()
        if is_directory:
            candidates = sort_paths(path.iterdir())
        elif is_pattern(path):
            candidates = expand_pattern(path)
        else:
            files.append((path, False))
            continue
        previous_count = len(files)
        for file in candidates:
            if resolved_ignored_paths and resolve_path(file) in resolved_ignored_paths:
                continue
            if is_result(file):
                skipped.setdefault("heatwire's own results", []).append(file)
            elif is_directory and not _is_graph_candidate(file):
                skipped.setdefault("not named like a graph's file", []).append(file)
            else:
                files.append((file, is_directory))
        if len(files) == previous_count:
            raise InputError(
                f"There are no graph files in {path}. To search subdirectories, give a pattern "
                "such as 'study/*/connectome.csv'."
            )
    if not files:
        raise InputError("There are no files to read; give at least one.")
    return files, skipped


def is_pattern(path: Path) -> bool:
    """Return whether `path` is a glob pattern, and not the name of an existing file."""
    return not GLOB_CHARACTERS.isdisjoint(str(path)) and not path.exists()


def expand_pattern(pattern: Path) -> list[Path]:
    """Return the sorted paths that match `pattern`. `Path.glob` takes no absolute pattern."""
    return sort_paths(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207


def sort_paths(paths: Iterable[Path]) -> list[Path]:
    """Sort by code point on every system. `Path` itself ignores letter case on Windows."""
    return sorted(paths, key=lambda path: path.parts)


def find_separating_pattern(matching: Sequence[Path], others: Sequence[Path]) -> Path | None:
    """Return a glob pattern for all of `matching` and none of `others`, if a simple one exists."""
    if not matching:
        return None
    name = matching[0].name
    endings = ["*" + name[separator.start() :] for separator in re.finditer("[._-]", name)]
    beginnings = [name[: separator.end()] + "*" for separator in re.finditer("[._-]", name)]
    for pattern in [*endings, re.sub(r"\d+", "*", name), *beginnings]:
        matches_all = all(fnmatchcase(path.name, pattern) for path in matching)
        if matches_all and not any(fnmatchcase(path.name, pattern) for path in others):
            return matching[0].with_name(pattern)
    return None


def _is_graph_candidate(path: Path) -> bool:
    if path.is_dir() or NON_SUBJECT_NAME.match(path.name):
        return False
    return get_format_suffix(path) in GRAPH_SUFFIXES


def make_distinct_names(paths: list[Path]) -> Labels:
    """Name each file by the fewest trailing path components that distinguish all of them.

    Suffixes are kept only if they are needed.
    """
    stems = [_strip_graph_suffix(path) for path in paths]
    distinct_count = len(set(paths))
    max_depth = max((len(path.parts) for path in paths), default=0)
    for depth in range(1, max_depth + 1):
        for candidates in (stems, paths):
            names = [Path(*path.parts[-depth:]).as_posix() for path in candidates]
            if len(set(names)) == distinct_count:
                return make_unique_labels(names)
    return make_unique_labels(paths)


def _strip_graph_suffix(path: Path) -> Path:
    name = strip_compression_suffix(path)
    suffix = get_format_suffix(path)
    if suffix and suffix in GRAPH_SUFFIXES:
        name = name[: -len(suffix)]
    return path.with_name(name)
