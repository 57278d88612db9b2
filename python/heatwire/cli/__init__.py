"""The `heatwire` command, which loads a subcommand and reports its errors without a traceback."""

import atexit
import gc
import importlib
import io
import sys
from collections import Counter
from typing import Any

import click

from heatwire._utils.formatting import convert_options_to_flags
from heatwire._utils.signals import interrupt_on_sigterm
from heatwire.errors import InputError, MissingExtraError, format_error

# The module `heatwire.cli._NAME` defines each subcommand as `command`. The summaries are here so
# that `heatwire --help` imports none of those modules.
COMMAND_SUMMARIES = {
    "demo": "Run all three analyses on synthetic data.",
    "edp": "Rank every edge by its deletion perturbation and bottleneck score.",
    "lesion": "Score the loss of each node, or of regions or tracts.",
    "gdd": "Measure the diffusion distance between two connectomes.",
    "compare": "Compare all graphs of a cohort, and test its groups.",
    "communities": "Find signed communities in a matrix or a recording.",
    "inspect": "Show what files hold and how they are read.",
}

# Just below 32 MiB, the largest block to which glibc adapts its thresholds.
ALLOCATOR_BLOCK_BYTES = 31 << 20


class LazyCommandGroup(click.Group):
    """A group that imports a subcommand only when it is invoked."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        """Run the program with its arguments as typed.

        On Windows click would match every argument against file names, a pattern of channels too.
        The commands expand the patterns that stand for files.
        """
        return super().main(*arguments, windows_expand_args=False, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMAND_SUMMARIES)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMAND_SUMMARIES.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMAND_SUMMARIES:
            return None
        command: click.Command = importlib.import_module(f"heatwire.cli._{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command:
            _reject_repeated_options(ctx, command, arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> object:
        """Run the subcommand, and convert the errors that a user can cause into messages."""
        try:
            with interrupt_on_sigterm():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits without a message, as `heatwire ... | head` requires
        except (InputError, MissingExtraError, OSError) as error:
            raise click.ClickException(convert_options_to_flags(format_error(error))) from error
        except MemoryError as error:
            raise click.ClickException(f"Out of memory: try a smaller input. {error}") from error


def _reject_repeated_options(
    context: click.Context, command: click.Command, arguments: list[str]
) -> None:
    """Fail if a single-valued option is repeated. click would keep the last value silently."""
    # The command caches its help option, which inherits the name -h from the parent context.
    parser = command.make_parser(click.Context(command, context, resilient_parsing=True))
    _, _, parameters = parser.parse_args(list(arguments))  # parsing consumes the list
    for parameter, count in Counter(parameters).items():
        if not isinstance(parameter, click.Option) or parameter.multiple or parameter.is_flag:
            continue
        if count > 1:
            context.fail(f"{parameter.opts[-1]} takes one value, but is repeated. Give it once.")


def _raise_allocator_thresholds() -> None:
    """Make glibc keep freed buffers, which otherwise page-fault again in every batch of work.

    Freeing a large block raises its mmap and trim thresholds for the whole process, so only the
    command line does it. The block is never touched, and takes no physical memory.
    """
    import numpy as np

    np.empty(ALLOCATOR_BLOCK_BYTES, np.uint8)


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="heatwire", prog_name="heatwire")
def main() -> None:
    """Diffusion distances, edge rankings and signed communities for brain networks."""
    # Skip the garbage collection at exit, which takes 0.2 s after a report.
    atexit.register(gc.freeze)
    _raise_allocator_thresholds()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label may contain characters that the console's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
