"""`heatwire demo`: the three analyses on synthetic data, and their report."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

import heatwire
from heatwire.cli._help import SectionedCommand
from heatwire.cli._options import DIRECTORY
from heatwire.cli._output import CommandOutput, overwrite_option
from heatwire.cli._rankings import format_top_rows

if TYPE_CHECKING:
    from heatwire.diffusion._ranking_results import EdgeRanking, LesionRanking
    from heatwire.report import Section

DemoOutput = tuple[list[str], list["Section"]]  # the lines to print, and the report's sections

PRINTED_ROW_COUNT = 3
SETTINGS = {
    "connectome": "heatwire.synthetic.planted_connectome()",
    "cohort": "heatwire.synthetic.two_groups()",
    "recording": "heatwire.synthetic.seizure_recording(leak=0.3), in windows of 2 s",
}


@click.command("demo", cls=SectionedCommand)
@click.option(
    "-o",
    "--output",
    type=DIRECTORY,
    default="heatwire-demo",
    show_default=True,
    metavar="DIRECTORY",
    help="Write report.html to this directory.",
)
@overwrite_option
def command(*, output: Path, overwrite: bool) -> None:
    """Rank edges and regions, compare a cohort and follow a seizure, all on synthetic data.

    \b
    Example:
      heatwire demo -o heatwire-demo
    """
    report_path = output / "report.html"
    command_output = CommandOutput(report=report_path, overwrite=overwrite)
    command_output.check_paths([])

    demos = {
        "1. Find a planted bottleneck and a planted hub": _run_ranking_demo,
        "2. Compare controls with patients whose hemispheres are less linked": _run_cohort_demo,
        "3. Follow the communities of a synthetic seizure": _run_tracking_demo,
    }
    paragraphs = []
    sections: list[Section] = []
    for title, run_demo in demos.items():
        lines, demo_sections = run_demo()
        paragraphs.append("\n".join([click.style(title, bold=True), *lines]))
        sections += demo_sections
    paragraphs.append(f"The report is {report_path.absolute()}")
    command_output.save(
        {}, text="\n\n".join(paragraphs), sections=lambda: sections, settings=SETTINGS
    )


def _run_ranking_demo() -> DemoOutput:
    graph, bottleneck, hub = heatwire.synthetic.planted_connectome()
    edges = heatwire.rank_edges([graph])
    lesions = heatwire.rank_lesions([graph])
    lines = [
        format_top_rows(edges, ["edp", "bottleneck"], top=PRINTED_ROW_COUNT),
        _describe_planted_edge(edges, bottleneck),
        "",
        format_top_rows(lesions, ["bottleneck"], top=PRINTED_ROW_COUNT),
        _describe_planted_hub(lesions, hub),
    ]
    sections = [
        heatwire.report.edp_section(edges, by="bottleneck"),
        heatwire.report.lesion_section(lesions, by="bottleneck"),
    ]
    return lines, sections


def _describe_planted_edge(ranking: "EdgeRanking", edge: tuple[str, str]) -> str:
    source, target = edge
    is_planted = (ranking.names["source"] == source) & (ranking.names["target"] == target)
    ranks = []
    for score in ("bottleneck", "edp", "weight"):
        rank = 1 + is_planted[ranking.top(score)].argmax()
        ranks.append(f"{rank} by {score}")
    return f"The planted edge, {source} to {target}, ranks {', '.join(ranks)}."


def _describe_planted_hub(ranking: "LesionRanking", hub: str) -> str:
    hub_index = ranking.graph.node_labels.index(hub)
    strengths = ranking.graph.weights.sum(axis=1)
    bottleneck_rank = 1 + ranking.top("bottleneck").tolist().index(hub_index)
    strength_rank = 1 + (strengths > strengths[hub_index]).sum()
    return (
        f"The planted hub, {hub}, ranks {bottleneck_rank} by bottleneck, "
        f"{strength_rank} by strength."
    )


def _run_cohort_demo() -> DemoOutput:
    graphs, groups = heatwire.synthetic.two_groups()
    study = heatwire.compare_cohort(graphs, groups=groups)
    return [study.summary()], [heatwire.report.cohort_section(study)]


def _run_tracking_demo() -> DemoOutput:
    recording = heatwire.synthetic.seizure_recording(leak=0.3)
    track = heatwire.track_communities(recording, window=2, step=2)
    lines = [str(track.structure)]
    for state in recording.states:
        is_in_state = (state.start < track.times) & (track.times < state.stop)
        lines.append(
            f"{state.name:<15}{state.start:3.0f} to {state.stop:3.0f} s: "
            f"{np.median(track.n_communities[is_in_state]):g} communities, "
            f"signed modularity {track.modularity[is_in_state].mean():.2f}"
        )
    return lines, [heatwire.report.track_section(track)]
