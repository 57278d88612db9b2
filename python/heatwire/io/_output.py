"""Saving the files of a run, with their records.

A run replaces or removes only unchanged files that its own earlier record lists by exact name.
Any other conflict is an error, unless `overwrite` is set. An input is never replaced.
"""

import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path

from heatwire._utils.signals import defer_signals, interrupt_on_sigterm
from heatwire.errors import InputError
from heatwire.io import _conflicts, _records
from heatwire.io._atomic import (
    commit_files,
    lock_directories,
    remove_abandoned_files,
    stage_files,
)
from heatwire.io._paths import is_stdout, is_stream, resolve_parent, resolve_path
from heatwire.io._records import Record
from heatwire.io._table_writer import OutputTable, iter_table_text

# For the path of each record of a run, the files that it lists, each with its name there.
Layout = dict[Path, list[tuple[str, Path]]]

CONFLICT_REMEDY = (
    "Move these files or choose another output path. "
    "To let this run replace or remove them, give `overwrite=True`."
)


@dataclass(frozen=True)
class OutputWriter:
    """The writer of one run of `command`.

    All files inside `output_directory` are listed in its ``heatwire.json``. Outside it, figures
    are listed in ``heatwire-COMMAND.json`` beside them, and any other file in ``FILE.json``.
    With `keeps_earlier_files`, the run adds to an earlier record and removes nothing.
    """

    command: str
    inputs: Sequence[Path] = ()
    output_directory: Path | None = None
    _: KW_ONLY
    overwrite: bool = False
    keeps_earlier_files: bool = False

    def check(self, paths: Iterable[Path], figure_paths: Iterable[Path] = ()) -> None:
        """Raise one `InputError` that lists everything that prevents writing these files."""
        file_paths = [path for path in paths if not is_stream(path)]
        layout = self._assign_records(file_paths, list(figure_paths))
        self._check_destinations(layout)
        directories = list(filter(Path.is_dir, _list_directories(layout)))
        if directories:
            with lock_directories(directories):
                self._check_existing_files(layout)

    def save(
        self,
        contents: Mapping[Path, OutputTable | bytes],
        settings: Mapping[str, object] | None = None,
        notes: Sequence[str] = (),
        *,
        figures: Mapping[Path, bytes] | None = None,
    ) -> None:
        """Write all files and their records or none, and then append to any pipe or device."""
        figures = figures or {}
        blocks = {
            path: [content] if isinstance(content, bytes) else iter_table_text(path, content)
            for path, content in {**contents, **figures}.items()
        }
        stream_paths = list(filter(is_stream, contents))
        file_paths = [path for path in contents if path not in stream_paths]
        layout = self._assign_records(file_paths, list(figures))
        self._check_destinations(layout)

        directories = _list_directories(layout)
        file_blocks = {path: blocks[path] for path in [*file_paths, *figures]}
        all_blocks = self._add_records(file_blocks, layout, settings or {}, notes)
        with interrupt_on_sigterm(), lock_directories(directories):
            with stage_files(all_blocks) as staged_paths:
                # This check follows the staging, during which the user may have changed a file.
                stale_paths = self._check_existing_files(layout)
                with defer_signals():
                    commit_files(staged_paths, stale_paths)
                    _print_removed_paths(stale_paths)
            for directory in directories:
                remove_abandoned_files(directory)
        for path in stream_paths:
            _append_to_stream(path, blocks[path])

    @cached_property
    def _input_files(self) -> _conflicts.InputFiles:
        return _conflicts.InputFiles(self.inputs)

    def _assign_records(self, file_paths: Sequence[Path], figure_paths: Sequence[Path]) -> Layout:
        directory = self.output_directory
        layout: Layout = {directory / _records.DIRECTORY_RECORD_NAME: []} if directory else {}
        for path in [*file_paths, *figure_paths]:
            name = path.name
            if directory and resolve_parent(path).is_relative_to(resolve_path(directory)):
                record_path = directory / _records.DIRECTORY_RECORD_NAME
                name = resolve_parent(path).relative_to(resolve_path(directory)).as_posix()
            elif path in figure_paths:
                record_path = _records.get_figure_record_path(path.parent, self.command)
            else:
                record_path = _records.get_sidecar_path(path)
            layout.setdefault(record_path, []).append((name, path))
        return layout

    def _check_destinations(self, layout: Layout) -> None:
        errors = _conflicts.find_path_errors(_list_destinations(layout), self._input_files)
        if errors:
            raise InputError("\n".join(errors))

    def _check_existing_files(self, layout: Layout) -> list[Path]:
        """Raise `InputError` for any conflict, or else return the files to remove."""
        destinations = _list_destinations(layout)
        own_records, other_records = self._read_earlier_records(layout)
        stale_paths = self._list_stale_paths([*own_records, *other_records], destinations)
        affected_paths = [*destinations, *stale_paths]
        errors = _conflicts.find_write_errors(affected_paths)
        if not self.overwrite:
            conflicts = _conflicts.find_conflicts(
                affected_paths, own_records=own_records, other_records=other_records
            )
            if conflicts:
                errors += [*conflicts, CONFLICT_REMEDY]
        if errors:
            raise InputError("\n".join(errors))
        return stale_paths

    def _read_earlier_records(self, layout: Layout) -> tuple[list[Record], list[Record]]:
        """Read the records that this run supersedes: first its own, and then all others."""
        record_by_path = {path: _records.read_record(path) for path in layout}
        other_paths = set()
        # A per-subject table is part of an output only if one run wrote it and the main table.
        for path in _list_destinations(layout):
            main_record = record_by_path.get(_records.get_sidecar_path(path))
            sidecar_path = _records.get_sidecar_path(_records.get_subjects_table_path(path))
            sidecar = _records.read_record(sidecar_path)
            if main_record and sidecar and main_record.provenance == sidecar.provenance:
                record_by_path[sidecar_path] = sidecar
            else:
                other_paths.add(sidecar_path)

        own_records = []
        other_records = []
        for record in filter(None, record_by_path.values()):
            if record.command == self.command and record.path not in other_paths:
                own_records.append(record)
            else:
                other_records.append(record)
        return own_records, other_records

    def _list_stale_paths(
        self, earlier_records: Sequence[Record], destinations: Sequence[Path]
    ) -> list[Path]:
        """List the files of `earlier_records`, and then the records, that this run lacks."""
        if self.keeps_earlier_files:
            return []
        paths = [path for record in earlier_records for path in record.list_existing_files()]
        paths += [record.path for record in earlier_records]
        replaced_paths = set(map(resolve_parent, destinations))
        return [
            path
            for path in paths
            if resolve_parent(path) not in replaced_paths and path not in self._input_files
        ]

    def _add_records(
        self,
        file_blocks: Mapping[Path, Iterable[bytes]],
        layout: Layout,
        settings: Mapping[str, object],
        notes: Sequence[str],
    ) -> dict[Path, Iterable[bytes]]:
        """Return the blocks of the files and then of their records, to be consumed in order."""
        hashes = {path: hashlib.sha256() for path in file_blocks}
        inputs = [_records.describe_input(path) for path in self.inputs] if layout else []

        def iter_file_blocks(path: Path) -> Iterator[bytes]:
            for block in file_blocks[path]:
                hashes[path].update(block)
                yield block

        def iter_record_blocks(record_path: Path) -> Iterator[bytes]:
            earlier_record = _records.read_record(record_path) if self.keeps_earlier_files else None
            digests = dict(earlier_record.digests) if earlier_record else {}
            for name, path in layout[record_path]:
                digests[name] = hashes[path].hexdigest()
            yield _records.encode_record(
                command=self.command, inputs=inputs, settings=settings, notes=notes, digests=digests
            )

        return {
            **{path: iter_file_blocks(path) for path in file_blocks},
            **{path: iter_record_blocks(path) for path in layout},
        }


def _list_destinations(layout: Layout) -> list[Path]:
    """List the files and then the records."""
    return [*(path for files in layout.values() for _, path in files), *layout]


def _list_directories(layout: Layout) -> list[Path]:
    return list(dict.fromkeys(path.parent for path in _list_destinations(layout)))


def _print_removed_paths(paths: Sequence[Path]) -> None:
    if paths:
        print(f"Removed files of the earlier run: {', '.join(map(str, paths))}", file=sys.stderr)


def _append_to_stream(path: Path, blocks: Iterable[bytes]) -> None:
    with nullcontext(sys.stdout.buffer) if is_stdout(path) else path.open("ab") as stream:
        stream.writelines(blocks)
        stream.flush()
