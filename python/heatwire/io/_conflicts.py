"""Finding what prevents a run from writing its outputs. Each finding is one sentence."""

import errno
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from heatwire._utils.signals import defer_signals
from heatwire.io._atomic import make_temporary_path
from heatwire.io._paths import fold_case, resolve_parent, resolve_path
from heatwire.io._records import Record


class InputFiles:
    """The input files of a run, which it never replaces or removes."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._keys = {key for path in paths for key in _list_identity_keys(path)}

    def __contains__(self, path: Path) -> bool:
        return not self._keys.isdisjoint(_list_identity_keys(path))


def _list_identity_keys(path: Path) -> list[object]:
    """List keys, of which two paths share one if they lead to the same existing file."""
    try:
        status = path.stat()
    except OSError:
        return []
    keys: list[object] = [fold_case(resolve_path(path))]
    # This key finds a hard link or a second mount. Some drives give all files one inode number.
    if status.st_ino:
        keys.append((status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns))
    return keys


def find_path_errors(paths: Sequence[Path], inputs: InputFiles) -> list[str]:
    """Describe each of the output `paths` that cannot be written, even with `overwrite=True`."""
    keys = [fold_case(resolve_parent(path)) for path in paths]
    key_counts = Counter(keys)
    parent_keys = {parent for key in keys for parent in key.parents}
    errors = []
    for path, key in zip(paths, keys, strict=True):
        if path in inputs:
            errors.append(f"The output {path} is also an input. Choose another name for it.")
        elif path.is_dir():
            errors.append(f"The output {path} is a directory. Give a file name.")
        elif key_counts[key] > 1 or key in parent_keys:
            errors.append(
                f"The output {path} is also another output. "
                "Give them names that differ by more than letter case."
            )
    errors += filter(None, map(_try_creating_file, dict.fromkeys(path.parent for path in paths)))
    return list(dict.fromkeys(errors))


def find_write_errors(paths: Iterable[Path]) -> list[str]:
    """Open each existing file for writing, without changing it, and describe each failure."""
    return list(filter(None, map(_try_opening_file, paths)))


def _try_creating_file(directory: Path) -> str | None:
    """Create and delete a file in `directory`, and describe any failure."""
    # A missing directory is created later, which its nearest existing ancestor must allow.
    ancestor = next(filter(os.path.lexists, (directory, *directory.parents)), directory)
    if not ancestor.is_dir():
        kind = "a broken link or a loop of links, and " if not ancestor.exists() else ""
        return f"{ancestor} is {kind}not a directory. Choose another output path."
    probe_path = make_temporary_path(ancestor)
    try:
        with defer_signals():
            probe_path.open("xb").close()
            probe_path.unlink(missing_ok=True)  # a run that holds the lock may have removed it
    except OSError as error:
        return (
            f"No file can be created in {ancestor} ({error.strerror}). "
            "If it is read-only, make it writable or choose another output path."
        )
    return None


def _try_opening_file(path: Path) -> str | None:
    try:
        if path.is_symlink():
            path.stat()  # the link is replaced, so its target need not be writable
        elif path.is_file():
            path.open("r+b").close()
    except FileNotFoundError:
        return None
    except OSError as error:
        if error.errno == errno.ELOOP:
            return f"{path} is a loop of symbolic links. Delete it, or choose another output path."
        return (
            f"{path} cannot be replaced ({error.strerror}). If it is open in a program such as "
            "Excel, close it. If it is read-only, make it writable or choose another output path."
        )
    return None


def find_conflicts(
    paths: Iterable[Path], *, own_records: Sequence[Record], other_records: Sequence[Record]
) -> list[str]:
    """Describe each of `paths` that holds data, but is no unchanged file of `own_records`."""
    records = [*own_records, *other_records]
    record_paths = {resolve_parent(record.path) for record in records}
    listing_by_path = {
        resolve_parent(path): (record, digest)
        for record in records
        for path, digest in record.list_existing_files().items()
    }
    conflicts = []
    for path in filter(_has_content, paths):
        if resolve_parent(path) in record_paths:
            continue
        record, digest = listing_by_path.get(resolve_parent(path), (None, None))
        if record is None:
            conflicts.append(f"{path} exists, and no record of this output lists it.")
        elif record not in own_records:
            conflicts.append(
                f"{path} exists, and holds other results of 'heatwire {record.command}'."
            )
        elif not record.is_unchanged(path, digest):
            conflicts.append(f"{path} exists, and was modified after heatwire wrote it.")
    return conflicts


def _has_content(path: Path) -> bool:
    """Return whether replacing `path` loses anything. An empty file, as from mktemp, does not."""
    if path.is_symlink():
        return True
    return path.exists() and not (path.is_file() and path.stat().st_size == 0)
