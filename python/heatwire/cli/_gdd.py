"""`heatwire gdd`: the distance between two connectomes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heatwire.cli import _options as options
from heatwire.cli._help import SectionedCommand
from heatwire.cli._output import CommandOutput, add_output_options, space_option
from heatwire.diffusion import NodeShares, edd, gdd, gdd_by_node
from heatwire.diffusion._arguments import Laplacian
from heatwire.graph import as_graphs
from heatwire.io import read_graph

if TYPE_CHECKING:
    from heatwire.plot._brain import Space
    from heatwire.report import Section


@click.command("gdd", cls=SectionedCommand)
@click.argument("first", type=click.Path(path_type=Path))
@click.argument("second", type=click.Path(path_type=Path))
@options.laplacian_option
@options.make_time_option(allow_slow=False)
@add_output_options
@space_option
@options.threads_option
@options.add_cleaning_options
def command(
    *,
    first: Path,
    second: Path,
    laplacian: Laplacian,
    time: float | None,
    command_output: CommandOutput,
    space: "Space",
    threads: int | None,
    cleaning: dict[str, Any],
) -> None:
    """Print the graph diffusion distance between FIRST and SECOND.

    The command also prints the diffusion time at which their heat kernels differ most, and the
    edge difference distance.

    \b
    Example:
      heatwire gdd first.csv second.csv --normalize sum --report pair.html
    """
    command_output.check_paths(options.list_input_files([first, second], cleaning))
    graphs = as_graphs([read_graph(path, **cleaning) for path in (first, second)])
    a, b = graphs
    # The figures need the node shares and the curve, which come from the same eigensolves.
    result = (
        gdd_by_node(a, b, laplacian=laplacian, time=time, curve=True, threads=threads)
        if command_output.report or command_output.figures
        else gdd(a, b, laplacian=laplacian, time=time, threads=threads)
    )

    def build_sections() -> list["Section"]:
        from heatwire.report._diffusion import build_pair_section

        assert isinstance(result, NodeShares)
        return [build_pair_section(graphs, result, laplacian, time, space)]

    lines = [
        f"distance  {result.distance:.9g}",
        f"time      {result.time:.6g}",
        f"edd       {edd(a, b):.9g}",
    ]
    notes = options.collect_graph_notes(graphs)
    command_output.save({}, text="\n".join(lines), sections=build_sections, notes=notes)
