"""The command line that the examples share: `-o FILE`, and errors as one message."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from matplotlib.figure import Figure

from heatwire._utils.formatting import convert_options_to_flags
from heatwire.cli._options import add_cleaning_options
from heatwire.cli._output import overwrite_option
from heatwire.errors import InputError, MissingExtraError, format_error
from heatwire.io._output import OutputWriter
from heatwire.report import Picture

EXISTING_PATH = click.Path(exists=True, path_type=Path)
IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
add_file_argument = click.argument("file", required=False, type=EXISTING_PATH)

FigureFunction = Callable[..., Figure]


def make_example_command(
    default_output: str, *, reads_graph: bool = False
) -> Callable[[FigureFunction], click.Command]:
    """Return a decorator that turns a function into a command that saves the function's figure.

    With `reads_graph`, the command has the flags of `read_graph`, and passes them as `cleaning`.
    """

    def wrap_function(draw_figure: FigureFunction) -> click.Command:
        @click.option("-o", "--output", type=Path, default=default_output, help="The image file.")
        @overwrite_option
        @functools.wraps(draw_figure)
        def run_command(*, output: Path, overwrite: bool, **options: object) -> None:
            save_figure(draw_figure, options, output, overwrite=overwrite)

        callback = add_cleaning_options(run_command) if reads_graph else run_command
        return click.command(context_settings={"show_default": True})(callback)

    return wrap_function


def save_figure(
    draw_figure: FigureFunction, options: dict[str, Any], output: Path, *, overwrite: bool
) -> None:
    """Check the path `output`, call `draw_figure` with `options`, and write its figure."""
    if output.suffix not in IMAGE_SUFFIXES:
        raise click.UsageError(f"--output must end in {' or '.join(IMAGE_SUFFIXES)}, not {output}.")
    values = [*options.values(), *options.get("cleaning", {}).values()]
    input_paths = [value for value in values if isinstance(value, Path)]
    writer = OutputWriter("example", input_paths, overwrite=overwrite)
    try:
        writer.check([output])
        picture = Picture("", draw_figure(**options), "")
        writer.save({output: picture.encode(output.suffix.removeprefix("."))})
    except (InputError, MissingExtraError, OSError) as error:
        raise click.ClickException(convert_options_to_flags(format_error(error))) from error
    click.echo(f"Wrote {output}")
