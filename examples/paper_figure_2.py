"""Figure 2 of Hammond, Gur and Johnson (2013), on a synthetic connectome or on yours."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
from matplotlib.figure import Figure
from script import EXISTING_PATH, add_file_argument, make_example_command

import heatwire as hw
from heatwire import plot, synthetic


@make_example_command("paper_figure_2.png", reads_graph=True)
@add_file_argument
@click.option(
    "--left", type=EXISTING_PATH, help="A mesh of the left hemisphere, in the nodes' space."
)
@click.option(
    "--right", type=EXISTING_PATH, help="A mesh of the right hemisphere, in the nodes' space."
)
def main(
    file: Path | None, left: Path | None, right: Path | None, cleaning: dict[str, Any]
) -> Figure:
    """Redraw figure 2 of Hammond et al. (2013): the top 10% of edges, and each node's mean EDP.

    Their scan is not available. This uses a synthetic connectome, or FILE, which needs
    coordinates.
    """
    graph = hw.read_graph(file, **cleaning) if file else synthetic.connectome(density=0.3)
    result = hw.edp(graph)
    meshes = {side: mesh for side, mesh in (("left", left), ("right", right)) if mesh}
    if not file and not meshes and find_spec("nilearn"):
        from nilearn.datasets import load_fsaverage

        meshes = load_fsaverage("fsaverage5")["pial"].parts  # comes with nilearn

    figure = plot.new_figure(11, 8)
    figure.suptitle(
        f"{file.name if file else 'Synthetic data'}, not the published scan", parse_math=False
    )
    upper, lower = figure.subfigures(2)
    upper.suptitle("(a) The top 10% of edges by EDP", fontsize=10)
    lower.suptitle("(b) The mean EDP of each node's edges", fontsize=10)
    width_ratios = [1.2, 1, 1]
    plot.brain_edges(result, top=0.1, axes=upper.subplots(1, 3, width_ratios=width_ratios))
    if not meshes:
        plot.brain_nodes(result, axes=lower.subplots(1, 3, width_ratios=width_ratios))
    for number, (side, mesh) in enumerate(meshes.items(), start=1):
        ax = lower.add_subplot(1, len(meshes), number)
        is_last = number == len(meshes)
        plot.surface_nodes(result, surface=mesh, view=side, colorbar=is_last, ax=ax)
    return figure


if __name__ == "__main__":
    main()
