"""'When to stop', from Hassani Monfared et al. (2019), on a synthetic matrix or yours."""

from pathlib import Path
from typing import Any

import click
import numpy as np
from matplotlib.figure import Figure
from script import add_file_argument, make_example_command

import heatwire as hw
from heatwire import plot, synthetic


@make_example_command("slides_when_to_stop.png", reads_graph=True)
@add_file_argument
@click.option("--variant", type=click.Choice(["standard", "monfared"]), default="standard")
def main(file: Path | None, variant: str, cleaning: dict[str, Any]) -> Figure:
    """Redraw "When to stop" of Hassani Monfared et al. (2019): a matrix, its splits and scores.

    Their recording is not available. This uses two seconds of a synthetic one, or the matrix
    in FILE. Their scale is that of --variant monfared.
    """
    if file:
        graph = hw.read_graph(file, **cleaning)
    else:
        recording = synthetic.seizure_recording(leak=0.3)
        graph = hw.as_graph(np.corrcoef(recording.read(0, 512)), labels=recording.channel_names)
    matrix_ax, _, _ = plot.when_to_stop(graph, hw.hierarchical_fiedler(graph, variant=variant))
    source = file.name if file else "Synthetic data"
    matrix_ax.figure.suptitle(
        f"{source}, not the recording of Hassani Monfared et al.", parse_math=False
    )
    return matrix_ax.figure


if __name__ == "__main__":
    main()
