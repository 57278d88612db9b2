"""`heatwire communities`: signed communities of a matrix, or of a recording over time."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import heatwire
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import add_error_context, format_count, format_list
from heatwire._utils.types import FloatArray
from heatwire.cli._help import SectionedCommand
from heatwire.cli._options import (
    add_channel_options,
    add_cleaning_options,
    collect_graph_notes,
    parse_comma_lists,
)
from heatwire.cli._output import CommandOutput, add_output_options, show_progress_bar
from heatwire.errors import InputError

if TYPE_CHECKING:
    from heatwire.communities import Communities, CommunityTrack

# The flags by the step that receives them. All others go to `track_communities`.
METHOD_FLAGS = {"variant", "resolution", "n_clusters", "normalized", "exact", "n_starts", "seed"}
READING_FLAGS = {"sfreq", "channels", "exclude", "time_axis", "events", "bad_spans"}
FIGURE_FLAGS = {"trace", "mark", "sort"}
# The flags for reading graphs that also apply to a recording.
RECORDING_CLEANING_FLAGS = {"labels", "label_column", "coordinates", "decimal", "encoding"}

# These keep the printed summary to one screen. The table has every community and member.
MAX_PRINTED_COMMUNITIES = 20
MAX_PRINTED_MEMBERS = 12


class InputFile(NamedTuple):
    """A file, and the array to use from it."""

    path: Path
    variable: str | None


@dataclass(frozen=True)
class Invocation:
    """The arguments of one run. `flags` and `cleaning` hold only those that have a value."""

    files: tuple[InputFile, ...]
    output_directory: Path | None
    command_output: CommandOutput
    flags: dict[str, Any]
    cleaning: dict[str, Any]

    @property
    def input_paths(self) -> list[Path]:
        """The main files, and the tables that flags name."""
        options = self.cleaning | self.flags
        tables = [options[name] for name in ("labels", "coordinates", "times") if name in options]
        return [*(path for path, _ in self.files), *tables]

    def holds_signals(self, path: Path) -> bool:
        """Return whether `path` is read as a recording, and not as matrices."""
        from heatwire.io._discovery import is_recording_file
        from heatwire.io.recordings._fieldtrip import is_fieldtrip_file

        return "sfreq" in self.flags or is_recording_file(path) or is_fieldtrip_file(path)

    def build_output_tables(
        self, build_tables: Callable[[], dict[str, Columns]]
    ) -> dict[Path | None, Columns]:
        """Return the tables by their paths; none is built without an output directory."""
        if self.output_directory is None:
            return {}
        return {self.output_directory / name: table for name, table in build_tables().items()}

    def get_output_paths(self, table_names: Collection[str]) -> list[Path]:
        """Return the path of each table; there are none without an output directory."""
        if self.output_directory is None:
            return []
        return [self.output_directory / f"{name}.tsv" for name in table_names]


def parse_keyword_or_float(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> float | str | bool | None:
    """Convert a number to a float and "off" to False. The library validates any other text."""
    if not text:
        return text
    if text in ("off", "none"):
        return False
    try:
        return float(text)
    except ValueError:
        return text


@click.command("communities", cls=SectionedCommand)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.argument("second_file", required=False, type=click.Path(exists=True, path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIRECTORY",
    help="Write the tables to this directory. Without it, only a summary is printed.",
)
@click.option(
    "--method",
    multiple=True,
    default=["search"],
    show_default=True,
    type=click.Choice(["search", "fiedler", "spectral", "all"]),
    help="Maximize signed modularity, split by Fiedler vectors, or cluster spectrally. "
    "Repeat it to compare methods.",
)
@click.option(
    "--coupling",
    metavar="auto|NUMBER",
    callback=parse_keyword_or_float,
    help="Couple successive windows this strongly; 0 solves each window separately.  "
    "[default: auto]",
)
@click.option(
    "--separation",
    metavar="auto|NUMBER",
    callback=parse_keyword_or_float,
    help="Keep uncorrelated communities apart with this penalty.  [default: auto, or 0 "
    "with a fixed coupling]",
)
@click.option(
    "--variant",
    type=click.Choice(["standard", "monfared"]),
    help="Use the standard signed modularity, or that of Hassani Monfared et al.",
)
@click.option(
    "--resolution",
    type=float,
    help="Set the resolution parameter; above 1 it favors smaller communities.",
)
@click.option("--n-clusters", type=int, help="Fix the number of clusters (fiedler, spectral).")
@click.option("--normalized", is_flag=True, help="Choose splits by the normalized Laplacian.")
@click.option("--exact", is_flag=True, help="Find the proven optimum, for up to 22 nodes.")
@click.option("--n-starts", type=int, help="Use this many random starts (search, spectral).")
@click.option("--seed", type=int, help="Seed the random starts.")
@click.option(
    "--sfreq",
    type=float,
    metavar="HZ",
    help="Read an array or table as signals with this sampling rate. For fMRI, give 1 / TR.",
)
@click.option(
    "--window",
    type=float,
    metavar="SECONDS",
    help="Set the length of a window.  [default: 1 s, or 30 samples]",
)
@click.option(
    "--step",
    type=float,
    metavar="SECONDS",
    help="Set the time between windows.  [default: half a window]",
)
@click.option("--start", type=float, metavar="SECONDS", help="Skip the recording before this time.")
@click.option("--stop", type=float, metavar="SECONDS", help="Skip the recording after this time.")
@click.option(
    "--times",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For a stack of matrices, read the center of each window, in seconds, from this file.",
)
@click.option(
    "--measure",
    type=click.Choice(["correlation", "coherence"]),
    help="Use this measure of connectivity as the edge weights.",
)
@click.option(
    "--band",
    type=(float, float),
    metavar="LOW HIGH",
    help="Band-pass filter the signals, or average coherence over this band, in Hz.",
)
@click.option(
    "--notch",
    metavar="auto|HZ|off",
    callback=parse_keyword_or_float,
    help="Remove line noise at this frequency, and its harmonics.  [default: auto]",
)
@click.option(
    "--reference",
    type=click.Choice(["average", "bipolar"]),
    help="Re-reference to the common average, or to the next contact on each shaft.",
)
@click.option(
    "--gdd/--no-gdd",
    default=None,
    help="Add the graph diffusion distance between successive windows.",
)
@add_channel_options
@click.option(
    "--events",
    multiple=True,
    type=(float, str),
    metavar="SECONDS NAME",
    help="Add an event. Repeat it for more.",
)
@click.option(
    "--bad-spans",
    multiple=True,
    type=(float, float),
    metavar="START STOP",
    help="Skip this span, in seconds. Repeat it for more.",
)
@click.option(
    "--variable",
    multiple=True,
    metavar="NAME",
    help="Read this array of a .mat or .npz file. With two files, give it once or twice.",
)
@click.option(
    "--time-axis",
    type=int,
    metavar="0|1",
    help="Give 0 if each row is a sample, or 1 if each row is a channel.",
)
@click.option("--trace", metavar="NAME", help="Show this channel's signal in the figure.")
@click.option(
    "--mark",
    multiple=True,
    metavar="NAMES",
    callback=parse_comma_lists,
    help="Mark these channels in the figures, such as the onset zone.",
)
@click.option(
    "--sort/--no-sort",
    default=None,
    help="Sort the channels by community in the figures.  [default: sort]",
)
@add_output_options
@add_cleaning_options
def command(
    file: Path,
    second_file: Path | None,
    output: Path | None,
    command_output: CommandOutput,
    cleaning: dict[str, Any],
    **flags: Any,
) -> None:
    """Find signed communities in a matrix, or follow them through a recording.

    FILE is a recording if MNE reads it (EDF, BDF, BrainVision, FIF and others) or if --sfreq is
    given. Otherwise it is a matrix, such as one of correlations, or a stack of them over time.
    With SECOND_FILE, the two are epochs, and the command tests whether their communities differ.

    \b
    Examples:
      heatwire communities seizure.edf -o results --report results/report.html
      heatwire communities preictal.edf ictal.edf -o results
      heatwire communities bold.csv --sfreq 0.5 --window 60 -o results
      heatwire communities plv.npy --window 2 --step 1 -o results
      heatwire communities correlations.csv --method all -o results
    """
    from heatwire.communities._precomputed import is_stack

    flags = {name: value for name, value in flags.items() if value not in (None, (), [])}
    paths = [file] if second_file is None else [file, second_file]
    files = _pair_variables(paths, flags.get("variable", ()))
    invocation = Invocation(files, output, command_output, flags, cleaning)
    matrix_paths = [
        path for path in paths if not (invocation.holds_signals(path) or is_stack(path))
    ]
    if second_file is None and matrix_paths:
        run_single_matrix(invocation)
    elif second_file is None:
        run_tracking(invocation)
    elif matrix_paths:
        raise InputError(
            f"Two epochs must be recordings or stacks, but {matrix_paths[0].name} is neither. If "
            "it holds signals over time, give their sampling rate with `sfreq=`."
        )
    else:
        run_epoch_comparison(invocation)


def _pair_variables(paths: Sequence[Path], variables: Sequence[str]) -> tuple[InputFile, ...]:
    """Give each file its own variable, or all of them the same one."""
    if len(variables) > len(paths):
        raise InputError(
            f"`variable=` is given {len(variables)} times for {format_count(len(paths), 'file')}. "
            "To compare two arrays of one file, name the file twice."
        )
    return tuple(map(InputFile, paths, cycle(variables or [None])))


def run_tracking(invocation: Invocation) -> None:
    """Track the communities of a recording or a stack, and save the results."""
    from heatwire.communities._epochs import describe_comparisons

    figure_options = _get_figure_options(invocation)
    (track,) = _track_files(invocation)
    text = track.summary()
    if track._has_stretch_comparisons():
        text += f"\n{describe_comparisons(track)}"
    _, notes = track._plan_output()
    invocation.command_output.save(
        invocation.build_output_tables(track.tables),
        text=text,
        sections=lambda: [heatwire.report.track_section(track, **figure_options)],
        notes=notes,
        settings={**track.settings, "sort": figure_options.get("sort", True)},
    )


def run_epoch_comparison(invocation: Invocation) -> None:
    """Track two files, test whether their communities differ, and save the results."""
    figure_options = _get_figure_options(invocation)
    reject_options(figure_options.keys() & {"trace"}, "applies to one file, but there are two.")
    tracks = _track_files(invocation)
    comparison = replace(heatwire.compare_epochs(*tracks), names=(tracks[0].name, tracks[1].name))
    track_notes = [f"{track.name}: {note}" for track in tracks for note in track.notes]
    invocation.command_output.save(
        invocation.build_output_tables(comparison.tables),
        text="\n\n".join(result.summary() for result in (*tracks, comparison)),
        sections=lambda: [heatwire.report.epochs_section(comparison, **figure_options)],
        notes=[*track_notes, *comparison.notes],
        settings={**comparison._get_settings(), "sort": figure_options.get("sort", True)},
    )


def _get_figure_options(invocation: Invocation) -> dict[str, Any]:
    """Return the `FIGURE_FLAGS` that are set, which is an error if nothing is drawn."""
    figure_options, _ = _split_options(invocation.flags, FIGURE_FLAGS)
    if not (invocation.command_output.report or invocation.command_output.figures):
        reject_options(
            figure_options, "applies to the figures. Ask for them with --report or --figures."
        )
    return figure_options


def _track_files(invocation: Invocation) -> list["CommunityTrack"]:
    """Open all input files, check the output paths, and then track each file."""
    from heatwire.communities._track_tables import EPOCH_TABLES, STRETCH_TABLES, TRACK_TABLES

    table_names = TRACK_TABLES + (STRETCH_TABLES if len(invocation.files) == 1 else EPOCH_TABLES)
    output_paths = invocation.get_output_paths(table_names)
    check_paths = invocation.command_output.check_paths
    check_paths(invocation.input_paths, output_paths, invocation.output_directory)
    opened = [_open_source(invocation, input_file) for input_file in invocation.files]
    # Sidecars and data files are known to be inputs only now.
    source_paths = [path for source, _ in opened for path in getattr(source, "files", ())]
    input_paths = list(dict.fromkeys([*source_paths, *invocation.input_paths]))
    check_paths(input_paths, output_paths, invocation.output_directory)

    tracks = []
    for (source, options), name in zip(opened, _name_inputs(invocation.files), strict=True):
        # `replace` would discard cached distances, so they are requested through it instead.
        includes_gdd = options.pop("gdd", False)
        with show_progress_bar("Windows") as progress:
            track = heatwire.track_communities(source, progress=progress, **options)
        tracks.append(replace(track, name=name, settings={**track.settings, "gdd": includes_gdd}))
    return tracks


def _open_source(invocation: Invocation, input_file: InputFile) -> tuple[object, dict[str, Any]]:
    """Open a recording or a stack, and return it with the options of `track_communities`."""
    path, variable = input_file
    _, options = _split_options(invocation.flags, FIGURE_FLAGS | {"variable"})
    if "times" in options:
        options["times"] = read_times(options["times"], invocation.cleaning.get("encoding"))
    if not invocation.holds_signals(path):
        graph_options = dict(invocation.cleaning)
        if variable is not None:
            graph_options["weight"] = variable
        return heatwire.read_cohort(path, **graph_options), options
    matrix_flags = invocation.cleaning.keys() - RECORDING_CLEANING_FLAGS
    reject_options(matrix_flags, f"applies to a matrix, but {path.name} is a recording.")
    reading_options, options = _split_options(options, READING_FLAGS)
    reading_options |= invocation.cleaning
    return heatwire.read_recording(path, variable=variable, **reading_options), options


def _name_inputs(files: Sequence[InputFile]) -> list[str]:
    """Return the shortest kind of name that tells the input files apart."""
    for names in (
        [path.stem for path, _ in files],
        [f"{path.stem} {variable}" for path, variable in files],
        [str(path) for path, _ in files],
    ):
        if len(set(names)) == len(files):
            return names
    return ["first", "second"]


def run_single_matrix(invocation: Invocation) -> None:
    """Partition one matrix by each requested method, and save the results."""
    from heatwire.communities._registry import choose_methods, get_method_settings
    from heatwire.communities._results import build_matrix_tables

    file = invocation.files[0].path
    method_options, other_options = _split_options(invocation.flags, METHOD_FLAGS)
    method_names = other_options.pop("method")
    hint = f"If {file.name} holds signals over time, give their sampling rate with `sfreq=`."
    reject_options(other_options, f"applies to a recording. {hint}")
    methods = choose_methods(method_names, method_options)
    output_paths = invocation.get_output_paths(["communities", "scores"])
    invocation.command_output.check_paths(
        invocation.input_paths, output_paths, invocation.output_directory
    )
    try:
        graph = heatwire.read_graph(file, **invocation.cleaning)
    except InputError as error:
        raise InputError(f"{error}\n{hint}") from error

    partitions = {name: find_communities(graph) for name, find_communities in methods.items()}
    settings = get_method_settings(methods)
    tables = build_matrix_tables(partitions)
    invocation.command_output.save(
        {path: tables[path.stem] for path in output_paths},
        text=_format_partitions(partitions, graph.node_labels),
        sections=lambda: [
            heatwire.report.communities_section(graph, partitions, settings=settings)
        ],
        notes=collect_graph_notes([graph]),
        settings=settings,
    )


def _format_partitions(
    partitions: Mapping[str, "Communities"], node_labels: Collection[str]
) -> str:
    """Format each method's scores and the members of its communities."""
    from heatwire.communities._results import format_partition

    lines = []
    for name, partition in partitions.items():
        lines.append(f"{name}: {format_partition(partition)}")
        for label in range(min(partition.n_communities, MAX_PRINTED_COMMUNITIES)):
            members = compress(node_labels, partition.labels == label)
            lines.append(f"  {label}: {format_list(members, MAX_PRINTED_MEMBERS)}")
    return "\n".join(lines)


def read_times(path: Path, encoding: str | None) -> FloatArray:
    """Read the column "time" of a table, or else its only row or column."""
    from heatwire._tabular.numeric_block import extract_numeric_block
    from heatwire._tabular.parser import read_table

    with add_error_context(path):
        cells = read_table(path, encoding=encoding)
        table = extract_numeric_block(cells, skip_text_columns=True)
    n_columns = table.values.shape[1]
    column_names = [name.lower() for name in table.header or ()][-n_columns:]
    if "time" in column_names:
        return table.values[:, column_names.index("time")]
    return table.values.squeeze()


def _split_options(
    options: Mapping[str, Any], names: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options that are among `names`, and the others."""
    selected = {name: value for name, value in options.items() if name in names}
    others = {name: value for name, value in options.items() if name not in names}
    return selected, others


def reject_options(names: Collection[str], reason: str) -> None:
    """Raise an error for the alphabetically first of `names`, if there is any."""
    if names:
        raise InputError(f"`{min(names)}=` {reason}")
