"""Replacing a set of files as one transaction, under a lock on their directories."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from heatwire._utils.signals import defer_signals
from heatwire.errors import InputError
from heatwire.io._paths import fold_case, resolve_path

LOCK_FILE_NAME = ".heatwire.lock"
LOCK_NOTICE_SECONDS = 1.0  # a shorter wait needs no explanation
LOCK_TIMEOUT_SECONDS = 600.0  # a run holds the lock only while it saves, which takes far less
TEMPORARY_PREFIX = ".heatwire-"
TEMPORARY_ID_BYTES = 6
TEMPORARY_PATTERN = TEMPORARY_PREFIX + "[0-9a-f]" * (2 * TEMPORARY_ID_BYTES)


def make_temporary_path(directory: Path) -> Path:
    """Return a new hidden file name in `directory`."""
    return directory / (TEMPORARY_PREFIX + os.urandom(TEMPORARY_ID_BYTES).hex())


def write_files(contents: Mapping[Path, Iterable[bytes]], stale_paths: Iterable[Path] = ()) -> None:
    """Write all `contents` and remove `stale_paths`, or else change nothing."""
    directories = {path.parent for path in contents}
    with lock_directories(directories), stage_files(contents) as staged_paths:
        commit_files(staged_paths, stale_paths)


@contextmanager
def stage_files(contents: Mapping[Path, Iterable[bytes]]) -> Iterator[dict[Path, Path]]:
    """Write each content to a temporary file, and yield those files by destination."""
    staged_paths = {path: make_temporary_path(path.parent) for path in contents}
    try:
        for path, staged_path in staged_paths.items():
            with _report_errors_for(path), staged_path.open("xb") as file:
                file.writelines(contents[path])
            if not path.is_symlink():
                with suppress(OSError):  # the file may be new, or its file system without modes
                    shutil.copymode(path, staged_path)
        yield staged_paths
    finally:
        _remove_temporary_files(staged_paths.values())


def commit_files(staged_paths: Mapping[Path, Path], stale_paths: Iterable[Path]) -> None:
    """Rename the staged files to their destinations and remove `stale_paths`, or roll back.

    Old files are moved away in the given order, stale ones first, and new ones arrive in reverse.
    If records come last, even SIGKILL thus leaves no file beside the record of another run.
    """
    backup_paths = []
    with defer_signals():
        with ExitStack() as rollback:
            for path in filter(os.path.lexists, [*stale_paths, *staged_paths]):
                backup_path = make_temporary_path(path.parent)
                with _report_errors_for(path):
                    path.replace(backup_path)
                rollback.callback(backup_path.replace, path)
                backup_paths.append(backup_path)
            for path, staged_path in reversed(list(staged_paths.items())):
                with _report_errors_for(path):
                    staged_path.replace(path)
                rollback.callback(path.unlink)
            rollback.pop_all()
        _remove_temporary_files(backup_paths)


@contextmanager
def lock_directories(directories: Iterable[Path]) -> Iterator[None]:
    """Create the `directories`, lock them against other runs, and wait for any that holds one."""
    resolved_directories = sorted(map(resolve_path, directories))
    for directory in resolved_directories:
        directory.mkdir(parents=True, exist_ok=True)
    # Every run locks in the same order, and each directory once, so no deadlock can occur.
    directory_by_key = {fold_case(path): path for path in resolved_directories}
    with ExitStack() as stack:
        for _, directory in sorted(directory_by_key.items()):
            stack.enter_context(_lock_directory(directory))
        yield


def remove_abandoned_files(directory: Path) -> None:
    """Remove the temporary files that a killed run left in `directory`."""
    _remove_temporary_files(directory.glob(TEMPORARY_PATTERN))


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock_path = directory / LOCK_FILE_NAME
    lock = FileLock(lock_path)

    def try_acquire(timeout: float) -> bool:
        with suppress(Timeout):
            lock.acquire(timeout=timeout)
        return lock.is_locked

    try:
        if not try_acquire(LOCK_NOTICE_SECONDS):
            print(f"Waiting for another run that is saving to {directory}.", file=sys.stderr)
            if not try_acquire(LOCK_TIMEOUT_SECONDS):
                raise InputError(
                    f"Another run has locked {directory} for {LOCK_TIMEOUT_SECONDS:g} s. "
                    "Stop that run, or choose another output directory."
                )
        yield
    finally:
        with defer_signals():
            if lock.is_locked:
                # A waiting run detects that it locked an unlinked file, and retries. Windows
                # cannot unlink an open file, and there `release` removes it.
                _remove_temporary_files([lock_path])
                lock.release()


def _remove_temporary_files(paths: Iterable[Path]) -> None:
    with defer_signals():
        for path in paths:
            with suppress(OSError):
                path.unlink()


@contextmanager
def _report_errors_for(path: Path) -> Iterator[None]:
    """Make an `OSError` name `path` in place of a temporary file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
