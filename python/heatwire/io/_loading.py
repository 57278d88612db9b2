"""Load files as named and labeled `GraphBuilder`s, each with the reader for its format."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from heatwire._tabular.streams import get_format_suffix
from heatwire._tabular.table import DecimalSeparator
from heatwire._utils.formatting import add_error_context, format_list
from heatwire._utils.memory import check_memory
from heatwire._utils.notes import Note, make_exclusion_note
from heatwire._utils.types import PathLike
from heatwire._utils.validation import check_choice, check_encoding
from heatwire.errors import InputError, format_error
from heatwire.graph._atlas import apply_node_tables, read_node_tables
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._cleaning import DEFAULT_CLEANING, CleaningOptions, clean_weights
from heatwire.graph._labels import make_unique_labels
from heatwire.io._discovery import (
    ARRAY_FORMATS,
    CIFTI_GRAPH_SUFFIX,
    GRAPHML_SUFFIXES,
    Paths,
    find_files,
    find_separating_pattern,
    is_recording_file,
    make_distinct_names,
)
from heatwire.io._text_graph import NotAGraphError, read_text_graph
from heatwire.io._text_layout import Layout

# Receives the message for each input that cannot be read. With None, the error is raised.
ErrorHandler = Callable[[str], None] | None

MAX_EXAMPLE_FILES = 2


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read_graph`, `read_cohort` and `read_edge_values`."""

    weight: str | None = None
    labels: PathLike | Iterable[object] | None = None
    label_column: str | int | None = None
    coordinates: PathLike | ArrayLike | None = None
    layout: Layout | None = None
    decimal: DecimalSeparator | None = None
    encoding: str | None = None
    skip: PathLike | None = None
    cleaning: CleaningOptions = DEFAULT_CLEANING

    def __post_init__(self) -> None:
        check_choice("layout", self.layout, get_args(Layout))
        check_choice("decimal", self.decimal, get_args(DecimalSeparator))
        check_encoding(self.encoding)

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> "ReadOptions":
        """Build the options from the flags of a command."""
        values = {field.name: flags[field.name] for field in fields(cls) if field.name in flags}
        return cls(**values, cleaning=CleaningOptions.from_flags(flags))


class _LoadedFile(NamedTuple):
    path: Path
    graphs: list[GraphBuilder]


def load_single_graph(path: PathLike, options: ReadOptions) -> GraphBuilder:
    """Load a file that must hold exactly one graph. Its weights are not yet clean."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected a path, but got a {type(path).__name__}. Use as_graph.")
    if Path(path).is_dir():
        raise InputError(f"{path} is a directory. Name one file, or read it as a cohort.")
    graphs = [graph for _, graph in _iter_labeled_graphs(path, options, on_error=None)]
    if len(graphs) > 1:
        raise InputError(
            f"{path} holds {len(graphs):,} graphs. Read it as a cohort, with read_cohort or "
            "heatwire compare, or save one graph by itself."
        )
    return graphs[0]


def load_clean_graphs(
    paths: Paths, options: ReadOptions, on_error: ErrorHandler = None
) -> list[GraphBuilder]:
    """Load and clean the graphs of a cohort, with distinct names but each on its own nodes."""
    graphs = []
    for source, graph in _iter_labeled_graphs(paths, options, on_error):
        with _handle_errors(source, on_error):
            clean_weights(graph, options.cleaning)
            graphs.append(graph)
    names = make_unique_labels(graph.name for graph in graphs)
    for graph, name in zip(graphs, names, strict=True):
        graph.name = name
    return graphs


def _iter_labeled_graphs(
    paths: Paths, options: ReadOptions, on_error: ErrorHandler
) -> Iterator[tuple[str, GraphBuilder]]:
    """Yield the source of each graph, for error messages, and the named and labeled graph."""
    tables = read_node_tables(
        options.labels, options.coordinates, options.label_column, options.encoding
    )
    files, skip_notes = _load_files(paths, options, on_error)
    graphs = [graph for file in files for graph in file.graphs]
    # Together, the edge lists may show whether their ids count from 0 or from 1.
    edge_list_ids = dict.fromkeys(
        graph.node_labels for graph in graphs if graph.identity == "edge id"
    )
    subject_ids = [graph.name for graph in graphs if graph.name]
    has_repeated_ids = len(set(subject_ids)) < len(subject_ids)  # as in one stack per session
    file_names = make_distinct_names([file.path for file in files])
    for file, file_name in zip(files, file_names, strict=True):
        is_stack = len(file.graphs) > 1
        for index, graph in enumerate(file.graphs):
            subscript = f"[{index}]" if is_stack else ""
            if not graph.name:
                graph.name = file_name + subscript
                graph.has_generated_name = is_stack
            elif has_repeated_ids:
                graph.name = f"{file_name}/{graph.name}"
            graph.notes += skip_notes
            source = f"{file.path}{subscript}"
            with _handle_errors(source, on_error):
                apply_node_tables(graph, *tables, edge_list_ids)
                yield source, graph


def _load_files(
    paths: Paths, options: ReadOptions, on_error: ErrorHandler
) -> tuple[list[_LoadedFile], list[Note]]:
    """Load every file that holds graphs, and return notes on the files that were skipped."""
    table_paths = [
        Path(value)
        for value in (options.labels, options.coordinates, options.skip)
        if isinstance(value, str | os.PathLike)
    ]
    candidates, skipped = find_files(paths, table_paths)
    files: list[_LoadedFile] = []
    errors: dict[Path, InputError] = {}  # of files in a directory, which may not be graphs
    for path, is_from_directory in candidates:
        with _handle_errors(path, on_error):
            try:
                files.append(_LoadedFile(path, _read_file(path, options)))
            except InputError as error:
                if not is_from_directory:
                    raise
                errors[path] = error.with_traceback(None)  # its frames hold the file's content
        if len(files) == 1:  # fail early, on the assumption that the rest are as large
            weights = files[0].graphs[0].weights
            if isinstance(weights, np.ndarray):
                byte_count = weights.nbytes * (len(candidates) - 1)
                check_memory(byte_count, f"Reading {len(candidates):,} files")

    for path, file_error in list(errors.items()):
        if (
            files
            and isinstance(file_error, NotAGraphError)
            and not _could_be_subject(path, file_error, files)
        ):
            skipped.setdefault("tables of words", []).append(path)
            del errors[path]
    _report_directory_errors(errors, [file.path for file in files], on_error)
    notes = [
        make_exclusion_note(f"{', '.join(map(_format_file_name, skipped_paths))} ({reason})")
        for reason, skipped_paths in skipped.items()
    ]
    return files, notes


def _report_directory_errors(
    errors: Mapping[Path, InputError], graph_paths: list[Path], on_error: ErrorHandler
) -> None:
    """Report the files that failed, with a pattern if their names set them apart from the graphs.

    Several such files are another kind of output, so the reason why each is no graph is omitted.
    """
    if not errors:
        return
    pattern = find_separating_pattern(graph_paths, list(errors))
    remedy = f"If only the files like '{pattern}' hold graphs, give that pattern, in quotes."
    if pattern and len(errors) > 1:
        with _handle_errors(format_list(errors, MAX_EXAMPLE_FILES), on_error):
            raise InputError(
                f"These cannot be read as graphs. {remedy} Otherwise read one by itself, to see "
                "the cause."
            )
        return
    for path, error in errors.items():
        with _handle_errors(path, on_error):
            raise InputError(f"{error} {remedy}") if pattern else error


def _format_file_name(path: Path) -> str:
    return path.name if path.name.isprintable() else repr(path.name)


def _could_be_subject(path: Path, error: NotAGraphError, files: list[_LoadedFile]) -> bool:
    """Return whether a file of text could be a subject's failed output, which is never skipped.

    It could if its name is that of a graph's file apart from digits, or if it has the same
    suffix and is neither a table nor a list of the nodes.
    """
    if _strip_digits(path.name) in {_strip_digits(file.path.name) for file in files}:
        return True
    node_count = len(files[0].graphs[0].weights)
    is_node_list = error.entry_count in (node_count, node_count + 1)  # perhaps with a header
    has_graph_suffix = path.suffix in {file.path.suffix for file in files}
    return has_graph_suffix and not (error.has_columns or is_node_list)


def _strip_digits(name: str) -> str:
    return re.sub(r"\d+", "", name)


@contextmanager
def _handle_errors(source: object, on_error: ErrorHandler) -> Iterator[None]:
    """Name `source` in any input error, and pass the message to `on_error` if that is given."""
    try:
        with add_error_context(source):
            yield
    except (InputError, OSError) as error:
        if on_error is None:
            raise
        on_error(format_error(error))


def _read_file(path: Path, options: ReadOptions) -> list[GraphBuilder]:
    """Read a file by its suffix. Readers are imported on demand, so that commands start quickly."""
    suffix = get_format_suffix(path)
    if suffix in ARRAY_FORMATS:
        from heatwire.io._variables import read_array_graphs

        return read_array_graphs(path, options.weight)
    if suffix in GRAPHML_SUFFIXES:
        from heatwire.io._graphml import read_graphml

        return [read_graphml(path, options.weight)]
    if suffix == CIFTI_GRAPH_SUFFIX:
        from heatwire.io._cifti import read_cifti_graph

        return [read_cifti_graph(path)]
    if suffix == ".gii":
        from heatwire.io._cifti import read_gifti_graph

        return [read_gifti_graph(path, options.weight)]
    if suffix == ".zip":
        from heatwire.io._virtual_brain import read_virtual_brain

        return [read_virtual_brain(path, options.weight)]
    if is_recording_file(path) and suffix != ".data":  # .data is also used for plain text
        raise InputError(
            "This is a recording, not a graph. Give it to heatwire communities or "
            "track_communities, which make a graph of each window."
        )
    return [
        read_text_graph(path, options.weight, options.layout, options.decimal, options.encoding)
    ]
