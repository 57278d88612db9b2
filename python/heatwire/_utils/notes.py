"""Notes on how an input was read, with a kind that code can act on."""

from collections.abc import Iterable
from enum import Enum, auto


class NoteKind(Enum):
    """What a note reports. The record and the report of a command hold every kind."""

    PROCESSING = auto()  # a step or an assumption that can change a result
    EXCLUSION = auto()  # files, rows or nodes that take no part in the result
    DETAIL = auto()  # a fact that changes no result, such as a mirrored triangle; not printed


class Note(str):
    """A sentence for the user. Code branches on its `kind` and `topic`, never on its text.

    Notes that differ only in a count or a name share a `topic`, by which those of a cohort are
    merged. It defaults to the text.
    """

    kind: NoteKind
    topic: str

    def __new__(cls, text: str, kind: NoteKind = NoteKind.PROCESSING, *, topic: str = "") -> "Note":
        note = super().__new__(cls, text)
        note.kind = kind
        note.topic = topic or str(text)
        return note


def convert_to_notes(texts: Iterable[str]) -> tuple[Note, ...]:
    """Convert plain strings to processing notes. A `Note` keeps its kind."""
    return tuple([text if isinstance(text, Note) else Note(text) for text in texts])


def make_exclusion_note(description: str, *, topic: str = "") -> Note:
    """Return the note on the files, rows or nodes that `description` names."""
    return Note(f"left out: {description}", NoteKind.EXCLUSION, topic=topic)


def select_printed_notes(notes: Iterable[str]) -> list[Note]:
    """Return the notes that can change a result, which a command prints. A plain string can."""
    return [note for note in convert_to_notes(notes) if note.kind is not NoteKind.DETAIL]
