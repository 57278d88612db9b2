"""Figure 3 of Hammond, Gur and Johnson (2013), with fewer streamlines for fewer directions."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from script import add_file_argument, make_example_command

import heatwire as hw
from heatwire import plot, synthetic

KEPT_FRACTIONS = np.array([2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100]) / 100
REPEAT_COUNT = 5


@make_example_command("paper_figure_3.png", reads_graph=True)
@add_file_argument
def main(file: Path | None, cleaning: dict[str, Any]) -> Figure:
    """Redraw figure 3 of Hammond et al. (2013): both distances as a connectome loses data.

    They remove gradient directions from a scan that is not available. This thins at random
    the streamlines of a synthetic connectome, or of FILE, whose weights must be counts.
    """
    graph = hw.read_graph(file, **cleaning) if file else synthetic.connectome()
    full_graph = synthetic.thin_streamlines(graph, 1)  # rounded to counts, as the thinned ones are
    thinned = [
        synthetic.thin_streamlines(full_graph, fraction, seed=seed)
        for seed in range(REPEAT_COUNT)
        for fraction in KEPT_FRACTIONS
    ]
    figure = plot.new_figure(9, 3.8)
    source = file.name if file else "Synthetic data"
    figure.suptitle(f"{source}, thinned at random: not the published scan", parse_math=False)
    measures = {"(a) GDD": hw.pairwise_gdd, "(b) Edge difference distance": hw.pairwise_edd}
    percentages = 100 * KEPT_FRACTIONS
    for ax, (title, compute_distances) in zip(figure.subplots(1, 2), measures.items(), strict=True):
        distance = compute_distances(thinned, [full_graph]).distance.reshape(REPEAT_COUNT, -1)
        ax.plot(percentages, distance.mean(axis=0), "o-", label=f"mean of {REPEAT_COUNT} thinnings")
        ax.fill_between(percentages, distance.min(0), distance.max(0), alpha=0.3, label="range")
        ax.set(title=title, xlabel="streamlines kept (%)", ylabel="distance from the whole")
        ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main()
