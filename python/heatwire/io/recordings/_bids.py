"""Applying BIDS sidecars to a recording: channels, events, electrodes and the line frequency.

mne-bids reads these too, but only from a complete data set, and most users have a few files of one.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from heatwire._tabular.streams import wrap_parse_errors
from heatwire._utils.formatting import add_error_context, format_count, format_list
from heatwire._utils.missing import is_missing
from heatwire._utils.notes import Note, NoteKind
from heatwire.errors import InputError
from heatwire.graph._labels import format_label, normalize_name
from heatwire.io.recordings._mne import NEURAL_TYPES, add_annotations
from heatwire.io.recordings._sidecars import (
    DATA_TYPES,
    SidecarTable,
    check_link_target,
    iter_sidecars,
    read_sidecar_table,
)
from heatwire.timeseries._channels import (
    NON_NEURAL_NAME,
    ChannelSource,
    ChannelStatus,
    ChannelTable,
    find_channel_rows,
)
from heatwire.timeseries._recording import Recording
from heatwire.timeseries._time_axis import Event

ChannelTableT = TypeVar("ChannelTableT", bound=ChannelTable)

DESCRIPTION_COLUMNS = ("trialtype", "eventtype", "value")  # normalized, in order of preference
# The BIDS types that MNE calls mag, grad, hbo and hbr.
NEURAL_TYPE_PREFIXES = ("megmag", "meggrad", "nirscwhbo", "nirscwhbr")
VALID_EVENT_NAMES = ("none", "null")  # usual names of a baseline condition


def apply_sidecars(
    source: ChannelSource, path: Path, labels: Sequence[str] | None
) -> ChannelSource:
    """Apply the sidecars of the recording at `path`. They may use its channel names or `labels`."""
    channels_path = next(iter_sidecars(path, "channels.tsv"), None)
    events_path = next(iter_sidecars(path, "events.tsv"), None)
    electrodes_path = next(iter_sidecars(path, "electrodes.tsv"), None)
    json_paths = [
        json_path
        for data_type in DATA_TYPES
        if path.stem.endswith(f"_{data_type}")
        for json_path in iter_sidecars(path, f"{data_type}.json")
    ]
    table_paths = filter(None, [channels_path, events_path, electrodes_path])
    sidecar_paths = (*table_paths, *json_paths)
    if channels_path:
        source = apply_channels_sidecar(source, channels_path, labels)
    if electrodes_path:
        source = _apply_electrodes_sidecar(source, electrodes_path, labels)

    def open_channels(indices: list[int]) -> Recording:
        recording = source.open_channels(indices)
        recording = replace(
            recording,
            line_frequency=_read_line_frequency(json_paths) or recording.line_frequency,
            files=recording.files + sidecar_paths,
        )
        return _apply_events_sidecar(recording, events_path) if events_path else recording

    return replace(source, open_channels=open_channels)


def _match_rows(
    table: SidecarTable, names: Sequence[str], labels: Sequence[str] | None
) -> list[int]:
    """Find each channel's row, or -1, by `names` or by `labels`, whichever matches more rows."""
    rows = find_channel_rows(names, table.columns["name"], "this table")
    if labels and len(labels) == len(names):
        label_rows = find_channel_rows(labels, table.columns["name"], "this table")
        if label_rows.count(-1) < rows.count(-1):
            return label_rows
    return rows


def _parse_channel_status(channel_type: str, quality: str) -> ChannelStatus | None:
    """Convert the `type` and `status` cells of a row; return None if they state nothing."""
    channel_type = normalize_name(channel_type)
    quality = normalize_name(quality)
    if quality not in ("", "good", "bad"):
        raise InputError(
            f"A channel's status is good, bad or n/a, not {quality!r}. Correct the table."
        )
    if quality == "bad":
        return ChannelStatus.BAD
    if channel_type in NEURAL_TYPES or channel_type.startswith(NEURAL_TYPE_PREFIXES):
        return ChannelStatus.NEURAL
    return ChannelStatus.NON_NEURAL if channel_type else None


def apply_channels_sidecar(
    source: ChannelTableT, path: Path, labels: Sequence[str] | None = None
) -> ChannelTableT:
    """Apply the channel types and bad marks of a ``channels.tsv``."""
    with add_error_context(path):
        table = read_sidecar_table(path, ["name"])
        row_statuses = list(
            map(_parse_channel_status, table.get_texts("type"), table.get_texts("status"))
        )
        rows = _match_rows(table, source.names, labels)

        statuses = list(source.statuses)
        unlisted_names = []
        for index, (name, row) in enumerate(zip(source.names, rows, strict=True)):
            if row >= 0:
                if row_statuses[row] and statuses[index] is not ChannelStatus.BAD:
                    statuses[index] = row_statuses[row]
            elif _may_be_neural(statuses[index]) and not NON_NEURAL_NAME.search(name):
                unlisted_names.append(name)

        # An unlisted channel could be one that an unmatched row excludes under another name.
        unmatched_rows = sorted(set(range(table.row_count)) - set(rows))
        has_unmatched_exclusion = not all(
            _may_be_neural(row_statuses[row]) for row in unmatched_rows
        )
        if max(rows) < 0 or (unlisted_names and has_unmatched_exclusion):
            unmatched_names = format_list(table.columns["name"][row] for row in unmatched_rows)
            raise InputError(
                "The names do not match: the recording has "
                f"{format_list(unlisted_names or source.names)}, but this table has "
                f"{unmatched_names or 'no rows'}. Correct the table, or give `labels=` the channel "
                "names as the table spells them."
            )
    notes = source.notes
    if unlisted_names:
        notes += (f"not listed in {path.name}: {format_list(unlisted_names, len(unlisted_names))}",)
    return replace(source, statuses=statuses, notes=notes)


def _may_be_neural(status: ChannelStatus | None) -> bool:
    return status is None or status is ChannelStatus.NEURAL


def _apply_electrodes_sidecar(
    source: ChannelSource, path: Path, labels: Sequence[str] | None
) -> ChannelSource:
    """Apply the coordinates of an ``electrodes.tsv``."""
    with add_error_context(path):
        table = read_sidecar_table(path, ["name", "x", "y"])
        # A final row of NaN is what row -1, an unlisted channel, selects.
        coordinates = np.column_stack([[*table.parse_numbers(axis), np.nan] for axis in "xyz"])
        rows = _match_rows(table, source.names, labels)
    if max(rows) < 0:  # as in a recording of bipolar pairs
        return replace(source, notes=(*source.notes, f"no channel has coordinates in {path.name}"))
    if np.isnan(coordinates[:, 2]).all():  # 2D positions, as on a photograph
        coordinates[:, 2] = 0 * coordinates[:, 0]  # 0, or NaN where x is unknown
    return replace(source, coordinates=coordinates[rows])


def _apply_events_sidecar(recording: Recording, path: Path) -> Recording:
    """Add the events of an ``events.tsv``, in place of any copies among the annotations."""
    with add_error_context(path):
        table = read_sidecar_table(path, ["onset"])
        onsets = table.parse_numbers("onset")
        durations = np.nan_to_num(table.parse_numbers("duration"))
        if (durations < 0).any():
            raise InputError(
                f"An event's duration is negative: {durations.min():g}. Correct the table."
            )
    events = [
        Event(recording.start_time + onset, float(duration), description)
        for onset, duration, description in zip(
            onsets, durations, _get_event_descriptions(table), strict=True
        )
        if -duration <= onset <= recording.duration
    ]
    notes = recording.notes
    if len(events) < len(onsets):
        dropped = format_count(len(onsets) - len(events), "event")
        text = f"{dropped} of {path.name} left out, with no onset in the recording"
        notes += (Note(text, NoteKind.EXCLUSION),)
    annotations = _drop_duplicate_annotations(recording, events)
    return add_annotations(replace(recording, events=annotations, notes=notes), events)


def _get_event_descriptions(table: SidecarTable) -> list[str]:
    """Return, for each row, the first of the `DESCRIPTION_COLUMNS` that is not missing."""
    columns = [table.get_texts(name, valid_names=VALID_EVENT_NAMES) for name in DESCRIPTION_COLUMNS]
    return [format_label(next(filter(None, row), "event")) for row in zip(*columns, strict=True)]


def _drop_duplicate_annotations(recording: Recording, events: list[Event]) -> tuple[Event, ...]:
    """Return the recording's events that are not among `events`, to within one sample.

    Converters write an event both in the sidecar and in the recording, where it may lose digits.
    """

    def make_key(event: Event) -> tuple[str, int]:
        sample = int(recording.convert_to_sample(event.onset))
        return event.description.removeprefix("Comment/"), sample

    sidecar_keys = {
        (description, sample + shift)
        for description, sample in map(make_key, events)
        for shift in (-1, 0, 1)
    }
    return tuple(event for event in recording.events if make_key(event) not in sidecar_keys)


def _read_line_frequency(json_paths: Sequence[Path]) -> float | None:
    """Return the first ``PowerLineFrequency`` that the JSON sidecars state."""
    for path in json_paths:
        with add_error_context(path):
            check_link_target(path)
            with wrap_parse_errors("JSON"):
                value = json.loads(path.read_bytes()).get("PowerLineFrequency")
                frequency = None if is_missing(value) else float(value)
        if frequency:
            return frequency
    return None
