"""`heatwire inspect`: what a file contains and how it is read."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from heatwire._utils.formatting import convert_options_to_flags, format_count, format_list
from heatwire._utils.types import BoolArray, FloatArray
from heatwire.cli._help import SectionedCommand
from heatwire.cli._options import add_channel_options, add_cleaning_options
from heatwire.errors import InputError
from heatwire.graph import get_exclusion_notes
from heatwire.graph._align import align_graphs
from heatwire.graph._builder import EdgeList, GraphBuilder
from heatwire.graph._cleaning import apply_weight_options
from heatwire.graph._components import find_components
from heatwire.io._discovery import expand_pattern, is_pattern, is_recording_file

if TYPE_CHECKING:
    from heatwire.timeseries._recording import Recording

MAX_EXAMPLE_NAMES = 3  # where the names only illustrate
MAX_LISTED_NAMES = 20
MAX_LISTED_CHANNELS = 200  # a user needs these names for --channels and --exclude


@click.command("inspect", cls=SectionedCommand)
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@add_channel_options
@add_cleaning_options
def command(
    files: tuple[Path, ...],
    channels: list[str] | None,
    exclude: list[str] | None,
    cleaning: dict[str, Any],
) -> None:
    """Show what FILES hold, how they are read, and whether they can be compared.

    FILES are connectomes, stacks of them, directories, or recordings that MNE reads. The exit
    status is 1 if a file cannot be read or the graphs cannot be compared.

    \b
    Examples:
      heatwire inspect "scans/*.csv" --labels atlas.csv
      heatwire inspect seizure.edf --exclude "EKG*"
    """
    recording_files = _list_recording_files(files)
    graph_files = [file for file in files if not is_recording_file(file)]
    if (channels or exclude) and not recording_files:
        raise InputError("`channels=` and `exclude=` apply to a recording, and none is given.")

    graphs, errors = _read_graphs(graph_files, cleaning)
    paragraphs = []
    for file in recording_files:
        from heatwire.io.recordings import read_recording

        try:
            recording = read_recording(
                file,
                channels=channels,
                exclude=exclude,
                labels=cleaning.get("labels"),
                label_column=cleaning.get("label_column"),
                coordinates=cleaning.get("coordinates"),
                encoding=cleaning.get("encoding"),
            )
            paragraphs.append(_describe_recording(recording))
        except InputError as error:
            errors.append(str(error))
    paragraphs += _describe_graphs(graphs)
    if len(graphs) > 1:
        try:
            paragraphs.append(_align_and_describe(graphs))
        except InputError as error:
            errors.append(f"The graphs cannot be compared. {error}")

    if paragraphs:
        click.echo("\n\n".join(paragraphs))
    if errors:
        raise click.ClickException(convert_options_to_flags("\n".join(errors)))


def _list_recording_files(files: Sequence[Path]) -> list[Path]:
    """List the recordings among `files`, with patterns expanded, which no Windows shell does."""
    recording_files = []
    for file in filter(is_recording_file, files):
        matches = expand_pattern(file) if is_pattern(file) else []
        recording_files += matches or [file]
    return recording_files


def _read_graphs(
    files: Sequence[Path], cleaning: dict[str, Any]
) -> tuple[list[GraphBuilder], list[str]]:
    """Return each graph that can be read, and an error message for each that cannot."""
    if not files:
        return [], []
    from heatwire.io._loading import ReadOptions, load_clean_graphs

    errors: list[str] = []
    # A graph with missing parcels is still described, and the error is reported afterwards.
    read_options = ReadOptions.from_flags({"missing": "drop"} | cleaning)
    graphs = load_clean_graphs(files, read_options, errors.append)
    incomplete_names = [graph.name for graph in graphs if graph.dropped]
    if incomplete_names and "missing" not in cleaning:
        errors.append(
            f"Parcels are missing from {format_list(incomplete_names)}. Other commands need "
            '`missing="drop"`, which drops those nodes from every graph compared, or '
            '`missing="zero"`.'
        )
    for graph in graphs:
        apply_weight_options(graph, read_options.cleaning)
    return graphs, errors


def _describe_graphs(graphs: Sequence[GraphBuilder]) -> list[str]:
    """Return a paragraph on each graph, and one on the exclusions that all of them share."""
    shared_notes: list[str] = []
    if len(graphs) > 1:
        shared_notes = [
            note
            for note in get_exclusion_notes(graphs)
            if all(note in graph.notes for graph in graphs)
        ]
    paragraphs = [_describe_graph(graph, shared_notes) for graph in graphs]
    if shared_notes:
        paragraphs.append("\n".join(note[0].upper() + note[1:] for note in shared_notes))
    return paragraphs


def _extract_edges(graph: GraphBuilder) -> tuple[BoolArray, FloatArray]:
    """Return the Boolean adjacency matrix and the weight of each edge."""
    if not isinstance(graph.weights, EdgeList):
        adjacency = graph.weights != 0
        return adjacency, graph.weights[np.triu(adjacency)]
    # The weight matrix of a large edge list could take gigabytes, so it is never built.
    edges = graph.weights.select_edges(graph.weights.values != 0)
    sources, targets = edges.ends.T
    adjacency = np.zeros((len(edges), len(edges)), dtype=bool)
    adjacency[sources, targets] = True
    adjacency[targets, sources] = True
    return adjacency, edges.values


def _describe_graph(graph: GraphBuilder, omitted_notes: Sequence[str]) -> str:
    adjacency, weights = _extract_edges(graph)
    node_count = len(adjacency)
    density = len(weights) / max(node_count * (node_count - 1) / 2, 1)

    negative_count = np.count_nonzero(weights < 0)
    negative_text = ""
    if negative_count:
        negative_text = f"{negative_count:,} (diffusion needs --negative zero or abs)"

    component_sizes, isolated_labels = find_components(adjacency, graph.node_labels)
    component_text = f"{len(component_sizes):,}"
    if len(component_sizes) > 1:
        component_text += f" (nodes in each: {format_list(component_sizes)})"

    facts = {
        "read": "; ".join(note for note in graph.notes if note not in omitted_notes) or "as it is",
        "nodes": f"{node_count:,}",
        "edges": f"{len(weights):,} ({density:.1%} of node pairs)",
        "weights": f"{weights.min():.6g} to {weights.max():.6g}" if len(weights) else "none",
        "negative": negative_text,
        "labels": format_list(graph.labels or (), MAX_EXAMPLE_NAMES) or "none (nodes count from 0)",
        "coordinates": "no" if graph.coordinates is None else "yes",
        "columns": format_list(graph.attributes, MAX_LISTED_NAMES),
        "components": component_text,
        "isolated": format_list(isolated_labels, MAX_LISTED_NAMES) or "none",
        "missing": format_list((label for _, label in graph.dropped), MAX_LISTED_NAMES) or "none",
    }
    return _format_facts(graph.name, facts)


def _describe_recording(recording: "Recording") -> str:
    located_count = 0
    if recording.coordinates is not None:
        located_count = np.isfinite(recording.coordinates).all(axis=1).sum()
    line_frequency = recording.line_frequency
    channel_list = format_list(recording.channel_names, MAX_LISTED_CHANNELS)
    bad_spans = [f"{start:g} to {stop:g} s" for start, stop in recording.bad_spans]
    facts = {
        "read": "; ".join(recording.notes) or "as it is",
        "channels": f"{len(recording.channel_names):,} ({channel_list})",
        "rate": f"{recording.sfreq:g} Hz",
        "mains": f"{line_frequency:g} Hz, as the file states" if line_frequency else "",
        "coordinates": f"for {format_count(located_count, 'channel')}" if located_count else "no",
        "duration": f"{recording.duration:g} s",
        "events": format_list(recording.events, MAX_LISTED_NAMES) or "none",
        "bad spans": format_list(bad_spans) or "none",
    }
    return _format_facts(recording.name, facts)


def _format_facts(title: str, facts: Mapping[str, str]) -> str:
    """Format a title and one indented line for each fact that is not empty."""
    lines = [f"  {name:<12} {text}" for name, text in facts.items() if text]
    return "\n".join([title, *lines])


def _align_and_describe(graphs: list[GraphBuilder]) -> str:
    """Align `graphs` in place, and describe what the alignment changed."""
    unlabeled_names = [graph.name for graph in graphs if graph.identity == "position"]
    for graph in graphs:
        graph.notes.clear()  # so that only the notes of the alignment remain
    align_graphs(graphs)

    node_text = format_count(len(graphs[0].weights), "node")
    lines = [f"The {len(graphs):,} graphs can be compared, on {node_text}."]
    lines += [f"  {graph.name}: {'; '.join(graph.notes)}" for graph in graphs if graph.notes]
    if len(unlabeled_names) == len(graphs):  # otherwise each has a note
        examples = format_list(unlabeled_names, MAX_EXAMPLE_NAMES)
        lines.append(f"  Without labels, so matched by position: {examples}")
    return "\n".join(lines)
