"""What `heatwire edp` and `heatwire lesion` share: their options, files and printed rankings."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click
import numpy as np
from numpy.typing import NDArray

from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.types import FloatArray, IntArray
from heatwire.cli import _options as options
from heatwire.cli._output import add_output_options, space_option
from heatwire.diffusion._ranking_base import Ranking
from heatwire.errors import InputError
from heatwire.graph import Graph
from heatwire.io._paths import is_stream
from heatwire.io._records import get_subjects_table_path

PATH_TYPE = click.Path(path_type=Path)
# The significant digits of each printed column. The files hold every digit.
DIGITS_BY_COLUMN = {"weight": 6, "size": 6, "distance": 9, "time": 6, "edp": 9, "bottleneck": 6}
DEFAULT_DIGITS = 4

Command = Callable[..., None]


def add_ranking_options(command: Command) -> Command:
    """Add the input files and the options that both commands take."""
    decorators: list[Callable[[Command], Command]] = [
        click.argument("files", metavar="FILE...", nargs=-1, required=True, type=PATH_TYPE),
        click.option(
            "--top",
            type=click.IntRange(0),
            default=10,
            show_default=True,
            help="Print this many rows of each ranking.",
        ),
        options.laplacian_option,
        options.make_time_option(allow_slow=True),
        click.option(
            "--min-present",
            type=float,
            default=0.5,
            show_default=True,
            metavar="FRACTION",
            help="In a cohort, give a consensus only for rows that at least this fraction of the "
            "graphs have.",
        ),
        click.option(
            "--brainnet",
            type=PATH_TYPE,
            metavar="NAME",
            help="Write NAME.node and NAME.edge for BrainNet Viewer.",
        ),
        add_output_options,
        space_option,
        options.threads_option,
        options.add_cleaning_options,
    ]
    for decorate in reversed(decorators):  # so that --help lists them in the order above
        command = decorate(command)
    return command


def get_subjects_path(path: Path | None, graphs: Sequence[Graph]) -> Path | None:
    """Return the path of each graph's scores, beside the table of a cohort's consensus."""
    if path and len(graphs) > 1 and not is_stream(path):
        return get_subjects_table_path(path)
    return None


def get_brainnet_paths(name: Path | None) -> list[Path]:
    """Return the paths of the node and the edge file that --brainnet names."""
    if name is None:
        return []
    stem = re.sub(r"\.(node|edge)$", "", str(name))
    return [Path(f"{stem}.node"), Path(f"{stem}.edge")]


def check_brainnet_coordinates(graph: Graph) -> None:
    """Raise `InputError` unless every node has coordinates."""
    labels_without_coordinates = list(graph.node_labels)
    if graph.coordinates is not None:
        nodes = np.flatnonzero(np.isnan(graph.coordinates).any(axis=1))
        labels_without_coordinates = [graph.node_labels[node] for node in nodes]
    if labels_without_coordinates:
        raise InputError(
            f"--brainnet needs coordinates for every node, and there are none for "
            f"{format_list(labels_without_coordinates, 4)}. Give them with --coordinates."
        )


def encode_brainnet_files(
    name: Path, graph: Graph, node_values: FloatArray, edge_matrix: FloatArray
) -> dict[Path | None, bytes]:
    """Return the two files of BrainNet Viewer by path, with 0 for NaN.

    The node file has x, y, z, color, size and label for each node. The edge file has no header.
    """
    node_path, edge_path = get_brainnet_paths(name)
    assert graph.coordinates is not None
    numbers = np.nan_to_num(np.column_stack([graph.coordinates, node_values, node_values]))
    # The viewer splits a line at white space, and skips what follows a #.
    labels = [re.sub(r"[\s#]", "_", label) for label in graph.node_labels]
    node_rows = [[*row, label] for row, label in zip(numbers.tolist(), labels, strict=True)]
    return {
        node_path: _encode_rows(node_rows),
        edge_path: _encode_rows(np.nan_to_num(edge_matrix).tolist()),
    }


def _encode_rows(rows: Iterable[Iterable[object]]) -> bytes:
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    return text.encode(errors="backslashreplace")


def collect_notes(ranking: Ranking) -> list[str]:
    """Return the notes on the input graphs, then those on the ranking."""
    return [*options.collect_graph_notes(ranking.graphs), *ranking.notes]


def format_top_rows(ranking: Ranking, scores: Sequence[str], top: int) -> str:
    """Format what was ranked and, for each of `scores`, its description and `top` highest rows.

    The rows that cut off a few nodes follow in a table of their own.
    """
    lines = [ranking.format_heading()]
    if top == 0 or len(ranking.present) == 0:
        return lines[0]
    for score in scores:
        lines += ["", f"By {score}: {ranking.score_descriptions[score]}"]
        rows = ranking.top(score, top)
        lines += _format_rows(ranking, rows) if rows.size else [f"No {ranking.row_type} is ranked."]
    minor_cuts = ranking.list_minor_cuts(scores[0])
    if minor_cuts.size:
        rows_text = format_count(len(minor_cuts), ranking.row_type)
        lines += ["", f"Listed apart, for cutting off a few nodes: {rows_text}"]
        lines += _format_rows(ranking, minor_cuts[:top])
    return "\n".join(lines)


def _format_rows(ranking: Ranking, rows: IntArray) -> list[str]:
    """Return the header and the `rows` of the consensus as aligned lines."""
    table = ranking.select_rows(rows)
    columns = [_format_column(name, values[:]) for name, values in table.items()]
    return ["  ".join(cells) for cells in zip(*columns, strict=True)]


def _format_column(name: str, values: NDArray[np.generic]) -> list[str]:
    """Return the header and the cells at one width: text left-aligned, numbers right-aligned."""
    if values.dtype == object:
        cells = [name, *map(str, values)]
        align = str.ljust
    else:
        digits = DIGITS_BY_COLUMN.get(name, DEFAULT_DIGITS)
        cells = [name, *(f"{value:.{digits}g}" for value in values)]
        align = str.rjust
    width = max(map(len, cells))
    return [align(cell, width) for cell in cells]
