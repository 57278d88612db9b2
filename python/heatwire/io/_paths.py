"""The identity and the kind of an output path."""

import os
import stat
import unicodedata
from contextlib import suppress
from pathlib import Path

DEVICE_DIRECTORIES = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
STDOUT_DESCRIPTOR = 1


def resolve_path(path: Path) -> Path:
    """Resolve all symbolic links. Unlike `Path.resolve`, this raises no error on a loop."""
    return Path(os.path.realpath(path))


def resolve_parent(path: Path) -> Path:
    """Return the directory entry that a rename replaces: a final link is not followed."""
    return resolve_path(path.parent) / path.name


def is_same_path(first: Path, second: Path) -> bool:
    """Return whether both paths lead to one file. `Path.samefile` fails without inode numbers."""
    return resolve_path(first) == resolve_path(second)


def fold_case(path: Path) -> Path:
    """Return a key that is equal for all paths that macOS or Windows would treat as one."""
    return Path(unicodedata.normalize("NFC", str(path)).casefold())


def is_stream(path: Path) -> bool:
    """Return whether `path` is ``-``, a pipe or a device, such as a redirected /dev/stdout."""
    if str(path) == "-":
        return True
    try:
        mode = path.stat().st_mode  # read once, since another run may be replacing the file
    except OSError:
        return False
    return not stat.S_ISDIR(mode) and (path.parent in DEVICE_DIRECTORIES or not stat.S_ISREG(mode))


def is_stdout(path: Path) -> bool:
    """Return whether writing to `path` writes to standard output."""
    if str(path) == "-":
        return True
    with suppress(OSError):
        return is_stream(path) and os.path.samestat(path.stat(), os.fstat(STDOUT_DESCRIPTOR))
    return False
