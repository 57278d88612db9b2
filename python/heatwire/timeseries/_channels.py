"""Channel statuses, matching of channel names, and selection of the channels to analyze."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from heatwire._utils.formatting import format_list
from heatwire._utils.notes import Note, NoteKind
from heatwire._utils.types import FloatArray
from heatwire.errors import InputError
from heatwire.graph._labels import DUPLICATE_SUFFIX, format_label
from heatwire.graph._matching import match_ids, strip_zero_padding
from heatwire.timeseries._recording import Recording

ChannelPatterns = str | Iterable[object] | None

MIN_CHANNELS = 2  # a connectivity matrix needs one pair
MAX_LISTED_CHANNELS = 200  # in an error message; enough for a whole clinical montage

# EDF files and tables store no channel types, so the type is inferred from the name.
NON_NEURAL_NAME = re.compile(
    r"""(?<![a-z]) [lrhv]? (e[ck]g|eog|emg)
      | ^((pol|eeg)\W+)?
        ( (trig(ger)?|stim?|status|events?|mark(er)?s?|mkr|annotations?|photic|pulse?|pleth?|resp
          |s[ap]o2|osat|etco2|co2wave|bpm|gsr|eda|ppg|erg|exg|aux|airflow|snore|thor|abdo)(?![a-z])
        | dc\ ?\d
        | \$  # Nihon Kohden's copies of the reference
        | (temp(erature)?(\ (rectal|skin|body))?|pr|hr|patient\ event)$
        | (t|time(s|stamps?)?|sec(ond)?s|samples?|index|frames?|volumes?)
          ([\s_.(\[]+(s|ms|secs?|seconds)[)\].]?)?$ )""",
    re.IGNORECASE | re.VERBOSE,
)
# Clinical systems add a prefix or a suffix to a contact name, as in "POL LA1" and "EEG LA2-Ref".
VENDOR_AFFIX = re.compile(r"^(pol|s?eeg|ecog) +|-ref$", re.IGNORECASE)


class ChannelStatus(StrEnum):
    """Whether a channel is used, or why it is not. Each value is the wording for a note."""

    NEURAL = "brain signals"
    NON_NEURAL = "not brain signals"
    BAD = "marked bad"
    CLOCK = "a count of time or samples"
    DESELECTED = "asked"  # by `channels=` or `exclude=`


@dataclass(frozen=True)
class ChannelTable:
    """All channels of a recording or of a stack of matrices, before selection.

    `statuses` has the status of each channel, or None where the source does not state it.
    """

    names: Sequence[str]
    statuses: Sequence[ChannelStatus | None]
    coordinates: FloatArray | None = field(default=None, kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class ChannelSource(ChannelTable):
    """A channel table with signals: ``open_channels(indices)`` returns their recording."""

    open_channels: Callable[[list[int]], Recording]


@dataclass(frozen=True)
class ChannelSelection:
    """The selected channels, their `indices` in the source, and notes that name the others."""

    indices: list[int]
    names: tuple[str, ...]
    coordinates: FloatArray | None
    notes: tuple[str, ...]


def select_channels(
    table: ChannelTable, channels: ChannelPatterns, exclude: ChannelPatterns
) -> ChannelSelection:
    """Select the neural channels that match `channels` and do not match `exclude`.

    A channel that `channels` lists by name, not by a pattern, is selected whatever its status.
    """
    names = table.names
    has_non_neural_name = [bool(NON_NEURAL_NAME.search(name)) for name in names]
    statuses = [
        declared or (ChannelStatus.NON_NEURAL if is_non_neural else ChannelStatus.NEURAL)
        for declared, is_non_neural in zip(table.statuses, has_non_neural_name, strict=True)
    ]
    requested = list(range(len(names)))
    if channels is not None:
        requested, named_indices = pick_channels(channels, names, "channels")
        for index in named_indices:
            statuses[index] = ChannelStatus.NEURAL
    if exclude is not None:
        excluded, _ = pick_channels(exclude, names, "exclude")
        excluded_set = set(excluded)
        requested = [index for index in requested if index not in excluded_set]
    selected = [index for index in requested if statuses[index] is ChannelStatus.NEURAL]

    notes = _make_exclusion_notes(names, statuses, set(requested))
    conflicting_names = [
        names[index]
        for index in sorted(selected)
        if has_non_neural_name[index] and table.statuses[index] is ChannelStatus.NEURAL
    ]
    if conflicting_names:
        listed = format_list(conflicting_names, len(conflicting_names))
        notes.append(Note(f"kept, though named like other kinds of signal: {listed}"))
    if len(selected) < MIN_CHANNELS:
        count = f"{len(selected)} of {len(names):,} remain"
        raise InputError(
            f"Communities need at least {MIN_CHANNELS} channels, and {'; '.join([count, *notes])}. "
            "Name those to use with `channels=`."
        )

    coordinates = None
    if table.coordinates is not None and np.isfinite(table.coordinates[selected]).any():
        coordinates = table.coordinates[selected]
    return ChannelSelection(
        indices=selected,
        names=tuple(names[index] for index in selected),
        coordinates=coordinates,
        notes=(*table.notes, *notes),
    )


def _make_exclusion_notes(
    names: Sequence[str], statuses: Sequence[ChannelStatus], requested: set[int]
) -> list[Note]:
    """Return one note per reason for leaving channels out; the user's own choice comes last."""
    names_by_status: dict[ChannelStatus, list[str]] = {}
    for index in sorted(requested):
        if statuses[index] is not ChannelStatus.NEURAL:
            names_by_status.setdefault(statuses[index], []).append(names[index])
    for index, name in enumerate(names):
        if index not in requested:
            names_by_status.setdefault(ChannelStatus.DESELECTED, []).append(name)
    return [
        Note(f"left out as {status}: {format_list(group, len(group))}", NoteKind.EXCLUSION)
        for status, group in names_by_status.items()
    ]


def _normalize_contact_name(name: str) -> str:
    """Remove vendor affixes, spaces and zero padding: ``POL LA 01`` becomes ``LA1``."""
    return strip_zero_padding(VENDOR_AFFIX.sub("", name).replace(" ", ""))


def find_channel_rows(
    names: Sequence[str], row_names: Iterable[object], table_name: str
) -> list[int]:
    """Find the row of each channel in a table, ignoring case; -1 for an unlisted channel."""
    return match_ids(
        names,
        row_names,
        table_name,
        required=False,
        key=lambda name: _normalize_contact_name(name).casefold(),
    )


def pick_channels(
    patterns: object, names: Sequence[str], option: str
) -> tuple[list[int], list[int]]:
    """Resolve one or more channel names or glob patterns, which are the value of `option`.

    Return the indices of all matches, in the order of `patterns`, and those matched by name.
    """
    if isinstance(patterns, str) or not isinstance(patterns, Iterable):
        patterns = [patterns]
    matched_indices = []
    named_indices = []
    for pattern in map(format_label, patterns):
        (named_index,) = match_ids(
            [pattern], names, "the recording", required=False, key=_normalize_contact_name
        )
        if named_index >= 0:
            matched_indices.append(named_index)
            named_indices.append(named_index)
            continue
        glob_matches = [
            index
            for index, name in enumerate(names)
            if fnmatch.fnmatchcase(DUPLICATE_SUFFIX.sub("", name), pattern)
        ]
        if not glob_matches:
            raise InputError(
                f"`{option}=` names {pattern!r}, but the channels are "
                f"{format_list(names, MAX_LISTED_CHANNELS)}."
            )
        matched_indices += glob_matches
    return list(dict.fromkeys(matched_indices)), named_indices
