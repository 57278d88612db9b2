"""`heatwire lesion`: score the loss of each node, of regions or of tracts."""

from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

import heatwire
from heatwire._utils.formatting import format_list
from heatwire._utils.types import IntArray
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
from heatwire.cli._tracts import (
    TractCommand,
    TractOptions,
    add_tract_options,
    describe_tracts,
    find_tract_files,
    read_tracts,
)
from heatwire.diffusion._arguments import Laplacian, Time
from heatwire.diffusion._lesion_inputs import group_nodes_by_network
from heatwire.diffusion._null_statistics import MAX_NULL_COUNT, check_null_count
from heatwire.diffusion._subject_lesions import find_subject_lesions
from heatwire.errors import InputError
from heatwire.graph import Graph
from heatwire.io._table_writer import OutputTable

if TYPE_CHECKING:
    from heatwire.plot._brain import Space


@click.command("lesion", cls=TractCommand)
@click.option(
    "-o", "--output", type=PATH_TYPE, help="Write every lesion to this table, highest first."
)
@click.option(
    "--region",
    multiple=True,
    metavar="[NAME=]NODE,...",
    help="Remove these nodes together; * matches any text. Repeat it for more regions.",
)
@click.option(
    "--networks", metavar="COLUMN", help="Remove each network in this column of --labels."
)
@add_tract_options
@click.option(
    "--per-subject/--no-per-subject",
    default=None,
    help="Give each graph its own lesion, matched by id, or every lesion to every graph.",
)
@click.option(
    "--nulls",
    type=click.IntRange(0, MAX_NULL_COUNT),
    default=0,
    metavar="N",
    help="Compare each lesion with N random lesions of the same shape, which adds z, a "
    "percentile and p-values.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="Seed the random lesions of --nulls.",
)
@click.option(
    "--by",
    type=click.Choice(["distance", "bottleneck"]),
    help="Rank by this score only.  [default: distance, then bottleneck]",
)
@add_ranking_options
def command(
    *,
    files: tuple[Path, ...],
    output: Path | None,
    region: tuple[str, ...],
    networks: str | None,
    tract_options: TractOptions,
    per_subject: bool | None,
    nulls: int,
    seed: int,
    by: str | None,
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
    """Score how much the connectome in FILE relies on each node, or on regions or tracts.

    The columns are lesion, size (the nodes removed, or a tract's weight), distance, time (of the
    peak), bottleneck (the distance with --laplacian normalized --time slow) and cut_off (the
    surviving nodes that are disconnected). Lesions that cut off a few nodes are listed apart.

    For several files, a directory or a stack, -o lesions.tsv holds the median over the graphs, and
    lesions_subjects.tsv each graph's own scores. With --per-subject, lesions.tsv has one row for
    each graph and its own lesion.

    \b
    Examples:
      heatwire lesion connectome.csv --labels atlas.csv -o lesions.tsv
      heatwire lesion connectome.csv --labels atlas.csv --region "left=L_*" --nulls 99
      heatwire lesion connectome.csv --tract tract.csv --tract-values removed
    """
    removes_nodes = bool(region or networks)
    _check_tract_options(tract_options, removes_nodes=removes_nodes)
    if per_subject and not (tract_options.paths or removes_nodes):
        raise click.UsageError("--per-subject needs a lesion for each graph. Add --tract.")
    inputs = list_input_files(files, cleaning)
    tract_paths, skip_notes = find_tract_files(tract_options, inputs)
    inputs += tract_paths
    output_paths = [output, *get_brainnet_paths(brainnet)]
    command_output.check_paths(inputs, output_paths)  # fails early, since reading a cohort is slow
    graphs = heatwire.read_cohort(files, **cleaning)
    graph = graphs[0]
    subjects_path = None if per_subject else get_subjects_path(output, graphs)
    command_output.check_paths(inputs, [*output_paths, subjects_path])
    if brainnet:
        check_brainnet_coordinates(graph)

    regions, region_notes = _collect_regions(region, networks, graph)
    check_null_count(nulls, len(tract_paths or regions), "nulls")
    tracts = read_tracts(tract_paths, tract_options, graphs, cleaning) if tract_paths else {}
    if per_subject is None:
        _check_not_subject_lesions(list(tracts), graphs)
    with show_progress_bar("Lesioning") as progress:
        ranking = heatwire.rank_lesions(
            graphs,
            regions or None,
            tracts=tracts or None,
            per_subject=bool(per_subject),
            laplacian=laplacian,
            time=time,
            n_null=nulls,
            seed=seed,
            min_present=min_present,
            threads=threads,
            progress=progress,
        )

    tract_notes = describe_tracts(ranking) if tracts else []
    scores = [by] if by else ranking.default_scores
    sort_score = scores[0]
    if len(ranking.present) == 1:
        scores = [sort_score]  # a second ranking of one lesion would repeat its row
    contents: dict[Path | None, OutputTable | bytes] = {output: ranking.table(sort_score)}
    if subjects_path:
        contents[subjects_path] = ranking.get_subject_columns()
    if brainnet:
        lost_weights = ranking.compute_lost_weights(sort_score)
        node_values = (
            lost_weights.sum(axis=1) if tracts else ranking.compute_node_scores(sort_score)
        )
        contents |= encode_brainnet_files(brainnet, graph, node_values, lost_weights)
    command_output.save(
        contents,
        text=format_top_rows(ranking, scores, top),
        sections=lambda: [heatwire.report.lesion_section(ranking, by=by, space=space)],
        notes=[*collect_notes(ranking), *region_notes, *skip_notes, *tract_notes],
        settings={"by": sort_score},
    )


def _check_tract_options(options: TractOptions, *, removes_nodes: bool) -> None:
    """Require --tract-values with --tract, and no flag that removes nodes."""
    if options.paths and removes_nodes:
        raise click.UsageError(
            "--tract weakens edges, and --region and --networks remove nodes. Make two runs."
        )
    if options.paths and not options.values:
        raise click.UsageError(
            "Say what --tract holds with --tract-values: removed (a mask, or fractions from 0 to "
            "1), spared, percent-removed or percent-spared."
        )


def _check_not_subject_lesions(tract_names: Sequence[str], graphs: Sequence[Graph]) -> None:
    """Ask for --per-subject or its opposite, if several graphs share their ids with tracts."""
    matches = find_subject_lesions(tract_names, [graph.name for graph in graphs])
    examples = {
        indices[0]: f"{tract_names[indices[0]]} for {graph.name}"
        for graph, indices in zip(graphs, matches, strict=True)
        if indices
    }
    if len(examples) > 1:
        raise InputError(
            f"The tracts are named as the subjects are: {format_list(examples.values(), 2)}. Add "
            "--per-subject to give each graph its own, or --no-per-subject to apply all to each."
        )


def _check_unique_names(names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two lesions are called {name}. Give each once, under its own name.")


def _collect_regions(
    arguments: Sequence[str], network_column: str | None, graph: Graph
) -> tuple[dict[str, IntArray], tuple[str, ...]]:
    """Return the nodes of each --region and of each network, and the note on excluded nodes."""
    regions = [_parse_region(argument, graph.node_labels) for argument in arguments]
    notes: tuple[str, ...] = ()
    if network_column:
        networks, notes = group_nodes_by_network(
            graph.attribute(network_column), graph, source=f"the column {network_column}"
        )
        regions += [(name, np.array(nodes)) for name, nodes in networks.items()]
    _check_unique_names([name for name, _ in regions])
    return dict(regions), notes


def _parse_region(argument: str, labels: Sequence[str]) -> tuple[str, IntArray]:
    """Return the name and the node indices of one ``--region [NAME=]NODE,...``.

    A label can contain "=", "," or "*", so an exact label takes precedence over that syntax.
    """
    name = ""
    node_list = argument
    starts_with_label = argument in labels or argument.split(",")[0].strip() in labels
    if "=" in argument and not starts_with_label:
        name, node_list = argument.split("=", 1)
    patterns = [node_list]
    if node_list not in labels:
        patterns = [pattern.strip() for pattern in node_list.split(",")]

    nodes = []
    for pattern in patterns:
        matches = _match_labels(pattern, labels)
        if not matches:
            raise InputError(
                f"--region {argument}: no node is called {pattern!r}. "
                f"{_suggest_labels(pattern, labels)}"
            )
        nodes += matches
    return name.strip() or node_list, np.unique(nodes)


def _match_labels(pattern: str, labels: Sequence[str]) -> list[int]:
    """Return the index of the label `pattern`, or else of each label that it matches as a glob."""
    if pattern in labels:
        return [labels.index(pattern)]
    return [index for index, label in enumerate(labels) if fnmatchcase(label, pattern)]


def _suggest_labels(pattern: str, labels: Sequence[str]) -> str:
    """Return a sentence that lists the labels that contain or resemble `pattern`."""
    similar = [label for label in labels if pattern and pattern.lower() in label.lower()]
    similar = similar or get_close_matches(pattern, labels)
    if similar:
        return f"The nearest labels are {format_list(similar, 6)}."
    return f"The labels are {format_list(labels, 6)}."
