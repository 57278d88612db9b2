"""'Results', from Hassani Monfared et al. (2019), on a synthetic seizure or yours."""

from pathlib import Path

import click
from matplotlib.figure import Figure
from script import add_file_argument, make_example_command

import heatwire as hw
from heatwire import plot, synthetic


@make_example_command("slides_results.png")
@add_file_argument
@click.option("--sfreq", type=float, help="The sampling rate of an array or a table, in Hz.")
@click.option("--window", type=float, help="The window length in seconds.")
@click.option("--channel", help="The channel whose trace is shown.")
@click.option("--variant", type=click.Choice(["standard", "monfared"]), default="standard")
def main(
    file: Path | None, sfreq: float | None, window: float | None, channel: str | None, variant: str
) -> Figure:
    """Redraw "Results" of Hassani Monfared et al. (2019): a trace, clusters and their scores.

    Their recording is not available. This uses a synthetic seizure, or the recording in
    FILE. Their scale is that of --variant monfared.
    """
    recording = file or synthetic.seizure_recording(noise=1.2, leak=0.3)
    track = hw.track_communities(
        recording, method=["fiedler", "spectral"], sfreq=sfreq, window=window, variant=variant
    )
    figure = plot.track_overview(track, channel=channel, sort=False)[0].figure
    source = file.name if file else "Synthetic data"
    figure.suptitle(f"{source}, not the recording of Hassani Monfared et al.", parse_math=False)
    return figure


if __name__ == "__main__":
    main()
