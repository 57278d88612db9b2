"""The JSON record of a run, which lists its output files by name and digest."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from heatwire._core import __version__
from heatwire.io._paths import resolve_parent, resolve_path

DIRECTORY_RECORD_NAME = "heatwire.json"
RECORD_CACHE_SIZE = 4  # every file in a cohort's directory is looked up in the same record
DIGEST_CACHE_SIZE = 256  # a run checks its outputs before the work and again after it


@dataclass(frozen=True)
class Record:
    """A record that an earlier run wrote.

    `digests` has the SHA-256 of each output by its path relative to the record. Format 1 stored
    no digests, and gives None. `provenance` is equal for all the records of one run.
    """

    path: Path
    command: str
    digests: Mapping[str, str | None]
    provenance: tuple[object, ...]

    def list_existing_files(self) -> dict[Path, str | None]:
        """Return the digest of each listed file that exists inside the record's directory."""
        directory = self.path.parent
        files = {}
        for name, digest in self.digests.items():
            path = directory / name
            if resolve_parent(path).is_relative_to(resolve_path(directory)) and path.is_file():
                files[path] = digest
        return files

    def is_unchanged(self, path: Path, digest: str | None) -> bool:
        """Return whether a listed file is as its run wrote it."""
        if digest is None:
            # Format 1 wrote the record last, so a newer file was modified afterwards.
            return path.stat().st_mtime_ns <= self.path.stat().st_mtime_ns
        return compute_digest(path) == digest


def get_sidecar_path(path: Path) -> Path:
    """Return the path of the record of a single file."""
    return path.parent / f"{path.name}.json"


def get_figure_record_path(directory: Path, command: str) -> Path:
    """Return the path of the record of a command's figures. Commands may share `directory`."""
    return directory / f"heatwire-{command}.json"


def get_subjects_table_path(path: Path) -> Path:
    """Return the path of the per-subject table that accompanies a cohort's table at `path`."""
    return path.parent / f"{path.stem}_subjects{path.suffix}"


def is_result(path: Path) -> bool:
    """Return whether a record beside `path` lists it."""
    records = map(read_record, (get_sidecar_path(path), path.parent / DIRECTORY_RECORD_NAME))
    return any(record and path.name in record.digests for record in records)


def read_record(path: Path) -> Record | None:
    """Read a record, or return None if `path` is missing or holds anything else."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if path.is_file():
            return _parse_record(path, _get_file_version(path))
    return None


@lru_cache(maxsize=RECORD_CACHE_SIZE)
def _parse_record(path: Path, _file_version: object) -> Record | None:
    content = json.loads(path.read_bytes())
    if content["program"] != "heatwire":
        return None
    settings = content["settings"]
    output_names = settings.pop("outputs", [])
    if "sha256" in content:
        digests = dict(content["sha256"].items())
    elif path.name == DIRECTORY_RECORD_NAME:
        digests = dict.fromkeys(map(str, output_names))
    else:
        digests = {path.stem: None}
    sidecar_names = {f"{name}.json" for name in digests}
    figure_record_path = get_figure_record_path(path.parent, content["command"])
    if path.name not in {DIRECTORY_RECORD_NAME, figure_record_path.name, *sidecar_names}:
        digests = {}  # a renamed or copied sidecar has no claim on the original file
    provenance = (content["command"], content["inputs"], settings)
    return Record(path, content["command"], digests, provenance)


def encode_record(
    *,
    command: str,
    inputs: Sequence[Mapping[str, object]],
    settings: Mapping[str, object],
    notes: Sequence[str],
    digests: Mapping[str, str | None],
) -> bytes:
    """Return the content of a record. `inputs` come from `describe_input`."""
    content = {
        "program": "heatwire",
        "version": __version__,
        "command": command,
        "inputs": inputs,
        "settings": {**settings, "outputs": sorted(digests)},
        "notes": notes,
        "sha256": dict(sorted(digests.items())),
    }
    text = json.dumps(content, indent=2, ensure_ascii=False, default=_convert_to_json)
    # A file name that is not valid UTF-8 contains surrogates, which become JSON escapes.
    return (text + "\n").encode(errors="backslashreplace")


def describe_input(path: Path) -> dict[str, object]:
    """Return the entry of an input in a record."""
    if not path.is_file():
        return {"path": str(path)}
    return {"path": str(path), "bytes": path.stat().st_size, "sha256": compute_digest(path)}


def compute_digest(path: Path) -> str:
    """Return the SHA-256 of a file."""
    return _hash_file(path, _get_file_version(path))


@lru_cache(maxsize=DIGEST_CACHE_SIZE)
def _hash_file(path: Path, _file_version: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_file_version(path: Path) -> tuple[object, ...]:
    """Return a cache key that changes whenever the file does."""
    status = path.stat()
    return path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _convert_to_json(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
