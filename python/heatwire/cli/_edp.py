"""`heatwire edp`: rank the edges of a connectome, or of a cohort."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

import heatwire
from heatwire._utils.types import FloatArray
from heatwire.cli._help import SectionedCommand
from heatwire.cli._options import list_input_files
from heatwire.cli._output import CommandOutput, show_progress_bar
from heatwire.cli._rankings import (
    PATH_TYPE,
    add_ranking_options,
    check_brainnet_coordinates,
    collect_notes,
    encode_brainnet_files,
    format_top_rows,
    get_brainnet_paths,
    get_subjects_path,
)
from heatwire.diffusion import EdgeRanking
from heatwire.diffusion._arguments import Laplacian, Time
from heatwire.io._table_writer import OutputTable

if TYPE_CHECKING:
    from heatwire.plot._brain import Space
    from heatwire.plot._inputs import EdgeScore


@click.command("edp", cls=SectionedCommand)
@click.option(
    "-o", "--output", type=PATH_TYPE, help="Write every edge to this table, highest first."
)
@click.option(
    "--nodes", type=PATH_TYPE, help="Write the mean scores of each node's edges to this table."
)
@click.option(
    "--by",
    type=click.Choice(["edp", "bottleneck", "distance", "adjusted"]),
    help="Rank by this score only.  [default: edp, then bottleneck]",
)
@click.option(
    "--bottleneck/--no-bottleneck",
    default=True,
    help="Add the bottleneck score, which takes about as long as EDP.  [default: add it]",
)
@click.option(
    "--networks",
    metavar="COLUMN",
    help="Group the nodes of the circular plot by this column of --labels.",
)
@add_ranking_options
def command(
    *,
    files: tuple[Path, ...],
    output: Path | None,
    nodes: Path | None,
    by: "EdgeScore | None",
    bottleneck: bool,
    networks: str | None,
    top: int,
    laplacian: Laplacian,
    time: Time,
    min_present: float,
    brainnet: Path | None,
    command_output: CommandOutput,
    space: "Space",
    threads: int | None,
    cleaning: dict[str, Any],
) -> None:
    """Rank the edges of the connectome in FILE by how much deleting each changes diffusion.

    The columns are source, target, weight, distance, time (of the peak), edp (distance over
    weight, which is the edge deletion perturbation), adjusted (edp over what the two nodes'
    strengths predict), bottleneck (the distance with --laplacian normalized --time slow) and
    cut_off (the nodes that deleting the edge disconnects). Edges that cut off a few nodes are
    listed apart.

    For several files, a directory or a stack, -o edges.tsv holds the median over the graphs that
    have each edge, and edges_subjects.tsv each graph's own scores.

    \b
    Examples:
      heatwire edp connectome.csv --labels atlas.csv -o edges.tsv --report edges.html
      heatwire edp "scans/*.csv" --normalize sum -o consensus.tsv
    """
    if by == "bottleneck" and not bottleneck:
        raise click.UsageError("--by bottleneck needs that score. Leave out --no-bottleneck.")
    inputs = list_input_files(files, cleaning)
    output_paths = [output, nodes, *get_brainnet_paths(brainnet)]
    command_output.check_paths(inputs, output_paths)  # fails early, since reading a cohort is slow
    graphs = heatwire.read_cohort(files, **cleaning)
    groups = graphs[0].attribute(networks) if networks else None
    subject_edges_path = get_subjects_path(output, graphs)
    subject_nodes_path = get_subjects_path(nodes, graphs)
    command_output.check_paths(inputs, [*output_paths, subject_edges_path, subject_nodes_path])
    if brainnet:
        check_brainnet_coordinates(graphs[0])

    with show_progress_bar("Deleting edges") as progress:
        ranking = heatwire.rank_edges(
            graphs,
            laplacian=laplacian,
            time=time,
            bottleneck=bottleneck,
            min_present=min_present,
            threads=threads,
            progress=progress,
        )

    scores: list[str] = [by] if by else ranking.default_scores
    sort_score = scores[0]
    contents: dict[Path | None, OutputTable | bytes] = {}
    if output:
        contents[output] = ranking.select_rows(ranking.top(sort_score))
    if nodes:
        contents[nodes] = ranking.nodes.columns()
    if subject_edges_path:
        contents[subject_edges_path] = ranking.get_subject_columns()
    if subject_nodes_path:
        contents[subject_nodes_path] = ranking.nodes.get_subject_columns()
    if brainnet:
        node_means = ranking.nodes.consensus[sort_score]
        edge_matrix = _build_score_matrix(ranking, sort_score)
        contents |= encode_brainnet_files(brainnet, graphs[0], node_means, edge_matrix)
    command_output.save(
        contents,
        text=format_top_rows(ranking, scores, top),
        sections=lambda: [heatwire.report.edp_section(ranking, by=by, groups=groups, space=space)],
        notes=collect_notes(ranking),
        settings={"by": sort_score},
    )


def _build_score_matrix(ranking: EdgeRanking, score: str) -> FloatArray:
    """Return the consensus of `score` as a symmetric matrix, with 0 where there is no edge."""
    upper_triangle = np.zeros(ranking.graph.weights.shape)
    source, target = ranking.edges.T
    upper_triangle[source, target] = ranking.consensus[score]
    return upper_triangle + upper_triangle.T
