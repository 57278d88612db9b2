"""The options that apply both to a recording and to a stack of matrices: channels and events."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from numpy.typing import ArrayLike

from heatwire._utils.formatting import format_list
from heatwire._utils.types import FloatArray, PathLike
from heatwire.errors import InputError
from heatwire.graph._atlas import read_node_tables
from heatwire.graph._labels import (
    make_default_labels,
    make_unique_labels,
    parse_integer_labels,
    validate_coordinates,
)
from heatwire.graph._matching import match_ids
from heatwire.graph._node_table import NodeTable
from heatwire.io.recordings._bids import apply_channels_sidecar
from heatwire.timeseries._channels import (
    ChannelPatterns,
    ChannelSelection,
    ChannelStatus,
    ChannelTable,
    find_channel_rows,
    select_channels,
)
from heatwire.timeseries._time_axis import Event, TimeAxis

ChannelLabels = PathLike | Iterable[object] | None
ChannelCoordinates = PathLike | ArrayLike | None
Events = Mapping[str, float] | Iterable[Event | tuple[float, object]]
BadSpans = Iterable[Sequence[float]]
TimeAxisT = TypeVar("TimeAxisT", bound=TimeAxis)


class ChannelOptions:
    """The user's options for naming, positioning and selecting channels, with their files read.

    Attributes
    ----------
    names : sequence of str or None
        The names that `labels` gives.
    is_empty : bool
        Whether no option was given.
    """

    def __init__(
        self,
        *,
        channels: ChannelPatterns,
        exclude: ChannelPatterns,
        labels: ChannelLabels,
        label_column: str | int | None,
        coordinates: ChannelCoordinates,
        encoding: str | None = None,
    ) -> None:
        self._channels = channels
        self._exclude = exclude
        self._label_path = Path(labels) if isinstance(labels, str | os.PathLike) else None
        self._label_table, self._coordinate_table = read_node_tables(
            labels, coordinates, label_column, encoding
        )
        if self._label_table is not None and self._label_table.names is None:
            raise InputError(f"{labels} has no names. Give `labels=` a list of channel names.")
        self.names = None if self._label_table is None else self._label_table.names
        self.is_empty = all(value is None for value in (channels, exclude, labels, coordinates))

    def select_from_table(self, table: ChannelTable) -> ChannelSelection:
        """Apply the labels and the coordinates, and then select channels by their new names."""
        if self._label_table is not None and self._label_path is not None:
            table = _apply_label_file(table, self._label_table, self._label_path)
        elif self.names is not None:
            table = replace(table, names=make_unique_labels(self.names, len(table.names)))
        if self._coordinate_table is not None:
            coordinates = _match_coordinates(table.names, self._coordinate_table)
            table = replace(table, coordinates=coordinates)
        return select_channels(table, self._channels, self._exclude)

    def select_from_accepted(
        self, names: tuple[str, ...], coordinates: FloatArray | None
    ) -> ChannelSelection:
        """Select among the channels of a `Recording` or a stack, which all count as neural.

        If `labels` renames them, their status is inferred from the new names instead.
        """
        if self.is_empty:
            return ChannelSelection(list(range(len(names))), names, coordinates, notes=())
        status = None if self.names else ChannelStatus.NEURAL
        table = ChannelTable(names, [status] * len(names), coordinates=coordinates)
        return self.select_from_table(table)


def _apply_label_file(table: ChannelTable, labels: NodeTable, path: Path) -> ChannelTable:
    """Rename the channels from a file, and take its coordinates and statuses if it has any."""
    new_names = labels.names or ()
    rows = _match_label_rows(table.names, labels, path.name)
    coordinates = table.coordinates if labels.coordinates is None else labels.coordinates[rows]
    table = replace(table, names=[new_names[row] for row in rows], coordinates=coordinates)
    if path.name.endswith("_channels.tsv"):
        return apply_channels_sidecar(table, path)
    return table


def _match_label_rows(names: Sequence[str], labels: NodeTable, file_name: str) -> list[int]:
    """Find each channel's row in a table of labels: by name, else by id, else by position."""
    new_names = labels.names or ()
    rows = [-1] * len(names)
    if names != make_default_labels(len(names)):
        rows = find_channel_rows(names, new_names, file_name)
        if -1 in rows and parse_integer_labels(names) and labels.ids:
            rows = match_ids(names, labels.ids, file_name, required=False)
    if -1 not in rows:
        return rows

    make_unique_labels(new_names, len(names))  # raises an error if the lengths differ
    positional_rows = list(range(len(new_names)))
    if labels.ids:
        positional_rows.sort(key=labels.ids.__getitem__)
    conflicting = [
        name
        for name, row, positional_row in zip(names, rows, positional_rows, strict=True)
        if row not in (-1, positional_row)
    ]
    if conflicting:
        unlisted = [name for name, row in zip(names, rows, strict=True) if row < 0]
        raise InputError(
            f"{file_name} lists {format_list(conflicting, 4)} at other positions than the "
            f"recording, and lacks {format_list(unlisted)}. Give `labels=` a table with all of "
            "the recording's names, or with none."
        )
    return positional_rows


def _match_coordinates(names: Sequence[str], table: NodeTable) -> FloatArray:
    """Return each channel's coordinates: by name if the table has names, else by position."""
    if table.names is None:
        return validate_coordinates(table.coordinates, len(names))
    rows = find_channel_rows(names, table.names, "`coordinates=`")
    if max(rows) < 0:
        raise InputError(
            f"`coordinates=` lists {format_list(table.names, 4)}, but the channels are "
            f"{format_list(names, 4)}. Use the same names in both, or name the channels with "
            "`labels=`."
        )
    return table.get_coordinates(rows)


def add_user_annotations(time_axis: TimeAxisT, events: Events, bad_spans: BadSpans) -> TimeAxisT:
    """Validate the options `events` and `bad_spans`, and add them to the time axis."""
    new_events = _parse_events(events)
    try:
        new_spans = [(float(start), float(stop)) for start, stop in bad_spans]
    except (TypeError, ValueError) as error:
        raise InputError("`bad_spans=` takes pairs of a start and a stop, in seconds.") from error

    first = time_axis.start_time
    last = time_axis.stop_time
    valid_range = f"the recording runs from {first:g} to {last:g} s. Give times in seconds."
    for event in new_events:
        if not first <= event.onset <= last:
            raise InputError(f"`events=` has one at {event.onset:g} s, but {valid_range}")
    for start, stop in new_spans:
        if not (start <= stop and start <= last and stop >= first):
            raise InputError(
                f"`bad_spans=` has one from {start:g} to {stop:g} s, but {valid_range}"
            )
    return replace(
        time_axis,
        events=tuple(sorted([*time_axis.events, *new_events])),
        bad_spans=(*time_axis.bad_spans, *new_spans),
    )


def _parse_events(events: Events) -> list[Event]:
    """Convert a mapping from name to onset, or pairs of an onset and a name, to events."""
    if isinstance(events, Mapping):
        events = [(onset, name) for name, onset in events.items()]
    parsed = []
    try:
        for event in events:
            if isinstance(event, Event):
                parsed.append(event)
            else:
                onset, name = event
                parsed.append(Event(float(onset), 0.0, str(name)))
    except (TypeError, ValueError) as error:
        raise InputError("`events=` takes pairs of a time in seconds and a name.") from error
    return parsed
