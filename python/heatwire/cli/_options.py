"""The options that several commands share, and helpers for the inputs that they name."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from heatwire.graph import Graph, collect_component_notes, collect_reading_notes
from heatwire.graph._cleaning import CLEANING_CHOICES

CommandFunction = Callable[..., None]
OptionDecorator = Callable[[CommandFunction], CommandFunction]

TABLE_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)


def _make_choice_option(name: str, help_text: str) -> OptionDecorator:
    return click.option(f"--{name}", type=click.Choice(CLEANING_CHOICES[name]), help=help_text)


# The flag of each parameter of `read_graph`.
CLEANING_OPTIONS: dict[str, OptionDecorator] = {
    "repeated": _make_choice_option(
        "repeated", "Add up the weights of an edge that is listed more than once."
    ),
    "missing": _make_choice_option(
        "missing", "Drop the nodes whose rows are NaN from every graph, or read NaN as no edge."
    ),
    "symmetrize": _make_choice_option(
        "symmetrize", "Combine the two directions of an asymmetric matrix."
    ),
    "negative": _make_choice_option(
        "negative", "Set negative weights to zero, or take their absolute values."
    ),
    "density": click.option(
        "--density",
        type=float,
        metavar="FRACTION",
        help="Keep the strongest edges, in this fraction of all node pairs (a proportional "
        "threshold).",
    ),
    "transform": _make_choice_option("transform", "Replace each weight w by log(1 + w), or by 1."),
    "normalize": _make_choice_option(
        "normalize", "Divide each graph by the sum or the maximum of its absolute weights."
    ),
    "weight": click.option(
        "--weight",
        metavar="NAME",
        help="Read the weights from this variable, worksheet, column or edge attribute.",
    ),
    "labels": click.option(
        "--labels",
        type=TABLE_FILE,
        help="Read the node names from this list or atlas lookup table.",
    ),
    "label_column": click.option(
        "--label-column",
        metavar="NAME",
        help="Take the names from this column of --labels, by heading or number.",
    ),
    "coordinates": click.option(
        "--coordinates", type=TABLE_FILE, help="Read the x, y and z of each node from this table."
    ),
    "decimal": click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="Use this decimal mark where a number such as 1,234 is ambiguous.",
    ),
    "encoding": click.option(
        "--encoding",
        metavar="NAME",
        help="Decode text files with this encoding, such as cp1252, instead of UTF-8.",
    ),
    "layout": click.option(
        "--layout",
        type=click.Choice(["matrix", "labelled", "edges"]),
        help="Read an ambiguous table as a plain matrix, a matrix with labels, or an edge list.",
    ),
}

threads_option = click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="Use N cores instead of all."
)
laplacian_option = click.option(
    "--laplacian",
    type=click.Choice(["combinatorial", "normalized"]),
    default="combinatorial",
    show_default=True,
    help="Use the published Laplacian D - A, or normalize it by the node strengths.",
)


def make_time_option(*, allow_slow: bool) -> OptionDecorator:
    """Return the decorator of --time, whose help offers "slow" if `allow_slow` is true."""
    metavar = "T|slow" if allow_slow else "T"
    alternative = ", or at that of the graph's slowest mode" if allow_slow else ""
    return click.option(
        "--time",
        metavar=metavar,
        callback=_parse_time,
        help=f"Take the distance at this diffusion time{alternative}, instead of at its peak.",
    )


def _parse_time(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> float | str | None:
    """Convert a number to a float. Other text is passed on, and the library validates it."""
    if text is None:
        return None
    try:
        return float(text)
    except ValueError:
        return text


def parse_comma_lists(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[str] | None:
    """Split the values of a repeatable option at commas. Return None if there are no names."""
    names = [name.strip() for value in values for name in value.split(",")]
    return [name for name in names if name] or None


def add_channel_options(command: CommandFunction) -> CommandFunction:
    """Add --channels and --exclude, each of which is passed as a list of names or None."""
    help_by_flag = {
        "--channels": 'Use only these channels, such as "C1,C2,BTM*".',
        "--exclude": "Exclude these channels, by name or pattern.",
    }
    for flag, help_text in reversed(help_by_flag.items()):  # decorators apply from the bottom up
        add_option = click.option(
            flag, multiple=True, metavar="NAMES", callback=parse_comma_lists, help=help_text
        )
        command = add_option(command)
    return command


def add_cleaning_options(command: CommandFunction) -> CommandFunction:
    """Add the flags for reading graphs, and pass those that are set as the dict `cleaning`."""

    @functools.wraps(command)
    def run_with_cleaning(*arguments: object, **parameters: object) -> None:
        values = {name: parameters.pop(name) for name in CLEANING_OPTIONS}
        cleaning = {name: value for name, value in values.items() if value is not None}
        command(*arguments, cleaning=cleaning, **parameters)

    for add_option in reversed(CLEANING_OPTIONS.values()):
        add_option(run_with_cleaning)
    return run_with_cleaning


def list_input_files(paths: Iterable[str | Path], cleaning: Mapping[str, Any]) -> list[Path]:
    """List each file that a command reads, including directory contents and node tables."""
    from heatwire.io._discovery import find_files

    graph_files = [path for path, _ in find_files(paths)[0]]
    node_tables = [cleaning[name] for name in ("labels", "coordinates") if name in cleaning]
    return list(dict.fromkeys(graph_files + node_tables))


def collect_graph_notes(graphs: Sequence[Graph]) -> list[str]:
    """Return the notes on how `graphs` were read, and on those that are disconnected."""
    return [*collect_reading_notes(graphs), *collect_component_notes(graphs)]
