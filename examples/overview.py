"""The picture in the README: the three jobs, on synthetic data."""

from matplotlib.figure import Figure
from script import make_example_command

import heatwire as hw
from heatwire import plot, synthetic


@make_example_command("overview.png")
def main() -> Figure:
    """Draw an edge ranking, a cohort and a seizure side by side. The brain needs nilearn."""
    graphs, groups = synthetic.two_groups()
    track = hw.track_communities(synthetic.seizure_recording(noise=1.3, leak=0.3))
    figure = plot.new_figure(10.5, 3.3)
    figure.get_layout_engine().set(wspace=0.06)
    panels = figure.subplot_mosaic("abc;abd", width_ratios=[1, 1, 1.6], height_ratios=[1, 3.4])

    ranking = hw.rank_edges([synthetic.planted_connectome()[0]])
    plot.brain_edges(ranking, by="bottleneck", count=25, views="z", axes=[panels["a"]])
    plot.embedding(hw.compare_cohort(graphs, groups=groups), ax=panels["b"])
    plot.channel_trace(track, ax=panels["c"]).set_axis_off()
    plot.community_raster(track, ax=panels["d"]).set_title("")

    titles = {"a": "Rank edges", "b": "Compare a cohort", "c": "Follow communities"}
    for name, title in titles.items():
        panels[name].set_title(title, fontweight="bold")
    # At this size legends and point labels would crowd the picture.
    for name in "ad":
        panels[name].get_legend().remove()
    for text in (*panels["a"].texts, *panels["b"].texts):
        text.set_text("")
    handles = panels["b"].collections[:2]
    panels["b"].legend(handles, ["controls", "patients"], loc="lower center", ncols=2, fontsize=8)
    return figure


if __name__ == "__main__":
    main()
