"""The output of a command: its paths are checked first, then files are saved, then text printed."""

import functools
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from heatwire._utils.formatting import convert_options_to_flags, format_list
from heatwire._utils.notes import select_printed_notes
from heatwire._utils.resolution import DEFAULT_DPI, MAX_DPI, MIN_DPI
from heatwire._utils.types import Progress
from heatwire.cli._figure_names import FIGURE_NAMES
from heatwire.cli._options import DIRECTORY, CommandFunction
from heatwire.errors import InputError
from heatwire.io._atomic import lock_directories, remove_abandoned_files
from heatwire.io._output import OutputWriter
from heatwire.io._paths import is_stdout, is_stream
from heatwire.io._records import get_subjects_table_path
from heatwire.io._table_writer import OutputTable, check_table_suffix

if TYPE_CHECKING:
    from heatwire.report import Section

DEFAULT_FIGURE_FORMAT = "png"
MAX_PRINTED_FILE_NAMES = 20
PROGRESS_DELAY_SECONDS = 0.3  # a shorter run shows no progress bar
TILE_FILE_PATTERN = "[0-9a-f]" * 64 + ".npz"  # a checkpoint names each tile by a SHA-256
# These options say where a command runs and writes. They change no result, so no record has them.
UNRECORDED_OPTIONS = {
    "brainnet",
    "checkpoint",
    "dpi",
    "figure_format",
    "figures",
    "nodes",
    "output",
    "overwrite",
    "report",
    "scheduler",
    "threads",
    "workers",
}

overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace the files that conflict with the output, except for inputs.",
)
space_option = click.option(
    "--space",
    type=click.Choice(["auto", "mni", "native"]),
    default="auto",
    show_default=True,
    help="State the space of the node coordinates. Only MNI coordinates are drawn on the "
    "glass brain.",
)


@dataclass
class CommandOutput:
    """The output files of the running command. Call `check_paths` before the work, then `save`.

    The public fields are the values of the flags of the same names.
    """

    report: Path | None = None
    figures: Path | None = None
    figure_format: str | None = None
    dpi: int | None = None
    overwrite: bool = False
    _writer: OutputWriter = field(init=False)

    def check_paths(
        self,
        inputs: Sequence[Path],
        files: Iterable[Path | None] = (),
        output_directory: Path | None = None,
    ) -> None:
        """Raise `InputError` if an output could not be saved.

        `files` are the paths of the tables, with None for one that was not requested.
        `output_directory` contains them, if the command has one.
        """
        if self.figure_format and not self.figures:
            raise InputError(
                f"--figure-format {self.figure_format} applies to --figures. "
                "Give a directory with that flag."
            )
        if self.dpi and not (self.figures or self.report):
            raise InputError(
                f"--dpi {self.dpi} applies to figures. Ask for them with --figures or --report."
            )
        if self.report and self.report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"The report {self.report} is an HTML file. End its name with .html.")
        paths = [path for path in files if path]
        _check_table_paths(paths, output_directory)

        command_name = str(click.get_current_context().info_name)
        if self.report:
            paths.append(self.report)
        self._writer = OutputWriter(
            command_name, inputs, output_directory, overwrite=self.overwrite
        )
        figure_paths = self._list_possible_figure_paths()
        try:
            self._writer.check(paths, figure_paths)
        except InputError:
            # Whether there are per-subject tables is known only once the graphs are read. An error
            # includes them already, so that --overwrite replaces no file that it did not list.
            subjects_paths = set(map(get_subjects_table_path, paths)).difference(paths)
            self._writer.check([*paths, *sorted(filter(Path.exists, subjects_paths))], figure_paths)
            raise

    def save(
        self,
        files: Mapping[Path | None, OutputTable | bytes],
        *,
        text: str,
        sections: Callable[[], Sequence["Section"]],
        notes: Iterable[str] = (),
        settings: Mapping[str, object] | None = None,
    ) -> None:
        """Save the `files` that have a path, the figures and the report, and then print `text`.

        `sections` is called only if figures or a report were requested, since it imports
        matplotlib. The record holds the `notes` and the command's options, to which `settings`
        adds the values that were chosen at run time. Only notes that can change a result are
        printed.
        """
        all_settings = _collect_settings(settings or {})
        all_notes = list(notes)
        distinct_notes = _format_notes(all_notes)
        contents = {path: content for path, content in files.items() if path}
        figures: dict[Path, bytes] = {}
        if self.figures or self.report:
            from heatwire.report._html import render_page
            from heatwire.report._page import encode_figures, set_resolution

            page_sections = set_resolution(_add_missing_notes(sections(), distinct_notes), self.dpi)
            if self.figures:
                figures = encode_figures(self.figures, page_sections, self._get_figure_format())
            if self.report:
                title = f"heatwire {self._writer.command}"
                inputs = self._writer.inputs
                contents[self.report] = render_page(title, page_sections, all_settings, inputs)

        self._writer.save(contents, all_settings, distinct_notes, figures=figures)
        if self._writer.output_directory:
            _remove_checkpoint(self._writer.output_directory)
        # Printing comes last, so that a closed pipe cannot lose a result.
        _print_results(text, _format_notes(select_printed_notes(all_notes)), [*contents, *figures])

    def _get_figure_format(self) -> str:
        return self.figure_format or DEFAULT_FIGURE_FORMAT

    def _list_possible_figure_paths(self) -> list[Path]:
        if not self.figures:
            return []
        command_name = self._writer.command
        return [
            self.figures / f"{command_name}-{name}.{self._get_figure_format()}"
            for name in sorted(set(FIGURE_NAMES[command_name]))
        ]


def get_resume_directory(output_directory: Path) -> Path:
    """Return the directory of a run's partial work, which is removed when the results are saved."""
    return output_directory / ".unfinished"


def _remove_checkpoint(output_directory: Path) -> None:
    """Remove the tiles of the default checkpoint, and then its directories if they are empty."""
    tile_directory = get_resume_directory(output_directory) / "tiles"
    if click.get_current_context().params.get("checkpoint") or not tile_directory.is_dir():
        return
    with suppress(OSError):
        with lock_directories([tile_directory]):
            for path in tile_directory.glob(TILE_FILE_PATTERN):
                path.unlink()
            remove_abandoned_files(tile_directory)
        tile_directory.rmdir()
        tile_directory.parent.rmdir()


def _check_table_paths(paths: Sequence[Path], output_directory: Path | None) -> None:
    """Check the tables' paths. An output directory is created, but no other parent is."""
    if output_directory:
        if is_stream(output_directory):
            raise InputError(
                f"The output is several tables. Give a directory, not {output_directory}."
            )
        return
    for path in paths:
        check_table_suffix(path)
        if not os.path.lexists(path.parent):
            raise InputError(f"The directory {path.parent} does not exist. Create it first.")


def _collect_settings(overrides: Mapping[str, object]) -> dict[str, object]:
    """Return the recorded options of the running command and `overrides`, sorted by name."""
    context = click.get_current_context()
    option_names = {
        parameter.name
        for parameter in context.command.params
        if isinstance(parameter, click.Option) and parameter.name not in UNRECORDED_OPTIONS
    }
    settings = {name: value for name, value in context.params.items() if name in option_names}
    settings.update(overrides)
    return dict(sorted(settings.items()))


def _format_notes(notes: Iterable[str]) -> list[str]:
    """Return each distinct note once, with flags in place of Python options."""
    return list(dict.fromkeys(map(convert_options_to_flags, notes)))


def _add_missing_notes(sections: Sequence["Section"], notes: Sequence[str]) -> list["Section"]:
    """Return the sections, with each of `notes` that none of them has added to the first."""
    present_notes = {
        convert_options_to_flags(note) for section in sections for note in section.notes
    }
    missing_notes = [note for note in notes if note not in present_notes]
    first, *others = sections
    return [replace(first, notes=[*first.notes, *missing_notes]), *others]


def _print_results(text: str, notes: Sequence[str], saved_paths: Collection[Path]) -> None:
    """Print the notes, the text and the names of the saved files."""
    for note in notes:
        click.echo(f"Note: {note.removesuffix('.')}.", err=True)
    if text:
        # If a table went to standard output, nothing else may.
        click.echo(text, err=any(map(is_stdout, saved_paths)))

    names_by_directory: dict[Path, list[str]] = {}
    for path in saved_paths:
        if not is_stream(path):
            names_by_directory.setdefault(path.parent, []).append(path.name)
    for directory, names in names_by_directory.items():
        location = "" if directory == Path() else f" to {directory}"
        click.echo(f"Wrote {format_list(names, MAX_PRINTED_FILE_NAMES)}{location}", err=True)


def add_output_options(command: CommandFunction) -> CommandFunction:
    """Add the flags for figures, the report and overwriting, and pass them as `command_output`."""

    @click.option(
        "--report",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="FILE.html",
        help="Write an HTML report with the findings, figures, methods and settings.",
    )
    @click.option(
        "--figures",
        type=DIRECTORY,
        metavar="DIRECTORY",
        help="Write each figure to a file in this directory.",
    )
    @click.option(
        "--figure-format",
        type=click.Choice(["png", "svg", "pdf"]),
        help=f"Use this file format for --figures.  [default: {DEFAULT_FIGURE_FORMAT}]",
    )
    @click.option(
        "--dpi",
        type=click.IntRange(MIN_DPI, MAX_DPI),
        help=f"Draw the figures at this many pixels per inch.  [default: {DEFAULT_DPI}]",
    )
    @overwrite_option
    @functools.wraps(command)
    def run_with_output(
        *,
        report: Path | None,
        figures: Path | None,
        figure_format: str | None,
        dpi: int | None,
        overwrite: bool,
        **parameters: object,
    ) -> None:
        command_output = CommandOutput(report, figures, figure_format, dpi, overwrite=overwrite)
        command(command_output=command_output, **parameters)

    return run_with_output


@contextmanager
def show_progress_bar(label: str) -> Iterator[Progress | None]:
    """Yield a `progress=` callback that draws a bar, or None if stderr is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(
        desc=label,
        total=1,
        delay=PROGRESS_DELAY_SECONDS,
        miniters=0,
        leave=False,
        bar_format="{l_bar}{bar}| {elapsed}",
    ) as bar:

        def update_bar(done: int, total: int) -> None:
            bar.n = done / max(total, 1)
            bar.update(0)  # redraws at tqdm's own rate limit

        yield update_bar
