"""The bipolar reference: each contact minus the next contact on its shaft."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from string import digits

import numpy as np

from heatwire._utils.formatting import format_list
from heatwire._utils.notes import Note, NoteKind
from heatwire._utils.types import FloatArray, IntArray
from heatwire.errors import InputError
from heatwire.timeseries._channels import MIN_CHANNELS, VENDOR_AFFIX
from heatwire.timeseries._recording import Recording

# The lookbehind rejects "LA1-0" and "LA1#1", which are duplicates of one name.
CONTACT_NAME = re.compile(r"(?P<shaft>.*\D)(?<!\d[-#])(?P<number>[0-9]{1,9})(?P<suffix>\D*)")
# As in "LA1-LA2", "LA1-2" and "Fz-Cz". The suffix numbers a duplicate, as in "T8-P8-1".
BIPOLAR_NAME = re.compile(
    r"(?P<anode>[^-]*[\dz]) *[-\N{EN DASH}] *(?P<cathode>[^-]*[\dz])([-#]\d+)?", re.IGNORECASE
)
MAX_CATHODE_CHANNELS = 2  # a contact that ends more chains is a common reference, as in "C3-A2"

# Relative to the median pair of a shaft. In rows of three, a row's end is 2.2 from the next start.
MAX_PAIR_DISTANCE_RATIO = 2
MAX_SHAFT_CONTACTS = 18  # the longest clinical depth electrodes; anything larger is a grid
# Clinical grids have rows of 8 contacts, except for these sizes.
DEFAULT_ROW_LENGTH = 8
ROW_LENGTH_BY_GRID_SIZE = {20: 5, 24: 6, 25: 5, 30: 6, 36: 6}

IndexPairs = list[tuple[int, int]]
Contact = tuple[str, str]  # the shaft and the number


def apply_bipolar_reference(recording: Recording) -> tuple[Recording, IntArray]:
    """Return the bipolar recording, and the indices of the two contacts of each of its channels."""
    names = recording.channel_names
    contacts = [VENDOR_AFFIX.sub("", name) for name in names]
    pairs, pairing_notes = _pair_contacts(contacts, recording.coordinates)
    if len(pairs) < MIN_CHANNELS:
        raise InputError(
            '`reference="bipolar"` needs at least two pairs of adjacent contacts, named by shaft '
            f"and number, such as LA1 and LA2. The channels are {format_list(names, 20)}. "
            "Name them with `labels=`, or omit the option if they are bipolar already."
        )
    pair_indices = np.array(pairs, dtype=np.int64)
    anodes, cathodes = pair_indices.T
    pair_names = tuple(f"{contacts[anode]}-{contacts[cathode]}" for anode, cathode in pairs)

    def read_differences(start: int, stop: int) -> FloatArray:
        signals = recording.read(start, stop)
        differences: FloatArray = signals[anodes] - signals[cathodes]
        return differences

    notes = [f"bipolar reference: {len(pairs):,} pairs of contacts with successive numbers"]
    notes += pairing_notes
    unpaired = [names[index] for index in np.setdiff1d(range(len(names)), pair_indices)]
    if unpaired:
        listed = format_list(unpaired, len(unpaired))
        notes.append(Note(f"left out, with no adjacent contact: {listed}", NoteKind.EXCLUSION))

    midpoints = None
    if recording.coordinates is not None:
        midpoints = recording.coordinates[pair_indices].mean(axis=1)
    bipolar_recording = replace(
        recording,
        channel_names=pair_names,
        read=read_differences,
        coordinates=midpoints,
        notes=(*recording.notes, *notes),
    )
    return bipolar_recording, pair_indices


def _pair_contacts(
    contacts: Sequence[str], coordinates: FloatArray | None
) -> tuple[IndexPairs, list[str]]:
    """Return the adjacent contacts, and notes that name the successive ones that are not."""
    pairs = []
    skipped_by_reason: dict[str, list[str]] = {}
    for index_by_number in _group_by_shaft(contacts):
        skip_reasons = _find_row_ends(index_by_number, coordinates)
        for number, next_number in pairwise(sorted(index_by_number)):
            anode = index_by_number[number]
            cathode = index_by_number[next_number]
            if next_number > number + 1:
                skip_reasons[number] = "across a missing contact"
            if number in skip_reasons:
                skipped = skipped_by_reason.setdefault(skip_reasons[number], [])
                skipped.append(f"{contacts[anode]} and {contacts[cathode]}")
            else:
                pairs.append((anode, cathode))
    notes = [
        f"not paired {reason}: {format_list(skipped, len(skipped))}"
        for reason, skipped in skipped_by_reason.items()
    ]
    return pairs, notes


def _group_by_shaft(contacts: Sequence[str]) -> list[dict[int, int]]:
    """Return, for each shaft or grid, the index of each of its contacts by number."""
    shafts: dict[tuple[str, str], dict[int, int]] = {}
    for index, contact in enumerate(contacts):
        match = CONTACT_NAME.fullmatch(contact)
        if match:
            index_by_number = shafts.setdefault((match["shaft"], match["suffix"]), {})
            index_by_number.setdefault(int(match["number"]), index)
    return list(shafts.values())


def _find_row_ends(
    index_by_number: Mapping[int, int], coordinates: FloatArray | None
) -> dict[int, str]:
    """Return the numbers of the contacts that end a row of a grid, each with the evidence.

    Distances decide where they are known. Elsewhere the size of the grid gives its row length.
    """
    numbers = [number for number in index_by_number if number + 1 in index_by_number]
    distances = np.full(len(numbers), np.nan)
    if coordinates is not None:
        anode_points = coordinates[[index_by_number[number] for number in numbers]]
        cathode_points = coordinates[[index_by_number[number + 1] for number in numbers]]
        distances = np.linalg.norm(anode_points - cathode_points, axis=1)
    known_distances = distances[distances > 0]
    spacing = np.median(known_distances) if known_distances.size else np.nan
    is_grid = max(index_by_number) - min(index_by_number) >= MAX_SHAFT_CONTACTS
    row_length = ROW_LENGTH_BY_GRID_SIZE.get(max(index_by_number), DEFAULT_ROW_LENGTH)

    row_ends = {}
    for number, distance in zip(numbers, distances, strict=True):
        if distance > MAX_PAIR_DISTANCE_RATIO * spacing:
            row_ends[number] = "because they are far apart, as at the ends of a grid's rows"
        elif is_grid and not distance > 0 and number % row_length == 0:
            row_ends[number] = (
                f"across the rows of a grid, assumed to have {row_length} contacts each (give "
                "`coordinates=` for another layout)"
            )
    return row_ends


def parse_bipolar_contacts(channel_names: Sequence[str]) -> IntArray | None:
    """Return an id for both contacts of each channel, or None if no name is of the form "A1-A2".

    Channels that share a contact share its id. Any other channel has ids of its own.
    """
    parsed_names = map(_parse_bipolar_name, channel_names)
    pairs = {index: pair for index, pair in enumerate(parsed_names) if pair}
    if not pairs:
        return None
    cathode_counts = Counter(cathode for _, cathode in pairs.values())
    contact_ids = np.arange(2 * len(channel_names)).reshape(-1, 2)
    id_by_contact: dict[Contact, int] = {}
    for index, (anode, cathode) in pairs.items():
        if cathode_counts[cathode] <= MAX_CATHODE_CHANNELS:
            contact_ids[index, 0] = id_by_contact.setdefault(anode, 2 * index)
            contact_ids[index, 1] = id_by_contact.setdefault(cathode, 2 * index + 1)
    return contact_ids


def _parse_bipolar_name(name: str) -> tuple[Contact, Contact] | None:
    """Return the two contacts in a channel name. The second may omit its shaft."""
    match = BIPOLAR_NAME.fullmatch(VENDOR_AFFIX.sub("", name).casefold())
    if not match:
        return None
    anode_shaft, anode_number = _split_contact_name(match["anode"])
    cathode_shaft, cathode_number = _split_contact_name(VENDOR_AFFIX.sub("", match["cathode"]))
    return (anode_shaft, anode_number), (cathode_shaft or anode_shaft, cathode_number)


def _split_contact_name(name: str) -> Contact:
    """Split a name into its shaft and its final digits, without zero padding."""
    shaft = name.rstrip(digits)
    return shaft, name.removeprefix(shaft).lstrip("0")
