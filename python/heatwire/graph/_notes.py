"""The notes of several graphs, merged so that their number does not grow with the cohort."""

from collections.abc import Iterable, Sequence

from heatwire._utils.formatting import format_list
from heatwire._utils.notes import Note, NoteKind
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._components import describe_components
from heatwire.graph._graph import Graph

# A topic with more distinct notes than this is merged into one line.
MAX_LINES_PER_TOPIC = 3


def collect_reading_notes(graphs: Sequence[Graph | GraphBuilder]) -> list[Note]:
    """Return each distinct note of `graphs`, after the names of those that have it, if not all."""
    names_by_topic: dict[str, dict[Note, list[str]]] = {}
    for graph in graphs:
        for note in dict.fromkeys(graph.notes):
            names_by_topic.setdefault(note.topic, {}).setdefault(note, []).append(graph.name)

    notes = []
    for names_by_note in names_by_topic.values():
        full_lines = []
        short_lines = []
        for note, names in names_by_note.items():
            is_shared = len(names) == len(graphs)
            full_lines.append(note if is_shared else f"{', '.join(names)}: {note}")
            short_lines.append(note if is_shared else f"{format_list(names)}: {note}")
        notes += _merge_lines(full_lines, short_lines, next(iter(names_by_note)).kind)
    return notes


def collect_component_notes(graphs: Iterable[Graph]) -> list[Note]:
    """Return notes on the `graphs` that are not connected."""
    lines = []
    for graph in graphs:
        components = describe_components(graph)
        if components:
            lines.append(f"{graph.name or 'The graph'} has {components}")
    return _merge_lines(lines, lines, NoteKind.PROCESSING)


def get_exclusion_notes(graphs: Sequence[Graph | GraphBuilder]) -> list[Note]:
    """Return the notes on files, rows and nodes that were left out of `graphs`."""
    return [note for note in collect_reading_notes(graphs) if note.kind is NoteKind.EXCLUSION]


def _merge_lines(full_lines: list[str], short_lines: list[str], kind: NoteKind) -> list[Note]:
    """Return the notes of one topic. If they are abridged, a detail follows with the full text."""
    omitted_count = len(short_lines) - MAX_LINES_PER_TOPIC
    if omitted_count > 0:
        examples = "; ".join(short_lines[:MAX_LINES_PER_TOPIC])
        short_lines = [f"{examples}; and {omitted_count:,} more of this kind"]
    notes = [Note(line, kind) for line in short_lines]
    if short_lines == full_lines:
        return notes
    full_note = Note("; ".join(full_lines), NoteKind.DETAIL)
    return [full_note] if kind is NoteKind.DETAIL else [*notes, full_note]
