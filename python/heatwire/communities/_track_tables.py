"""The tables of a `CommunityTrack`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from heatwire._utils.columns import Columns
from heatwire.communities._changes import build_evidence_columns
from heatwire.communities._method_track import MethodTrack, compute_nan_mean
from heatwire.communities._results import concat_tables
from heatwire.communities._structure import format_parts

if TYPE_CHECKING:
    from heatwire.communities._epochs import EpochComparison
    from heatwire.communities._track_results import CommunityTrack

TRACK_TABLES = ("communities", "windows", "channels", "pairs", "summary", "events", "changes")
# All but the last repeat one of the tables above for every stretch between events.
STRETCH_TABLES = ("stretch_summary", "stretch_channels", "stretch_pairs", "stretch_comparisons")
EPOCH_TABLES = ("comparison", "comparison_channels")  # of two epochs, besides `TRACK_TABLES`
STRUCTURE_VERDICTS = {True: "yes", False: "no", None: "unknown"}


def build_track_table(track: "CommunityTrack", name: str) -> Columns:
    """Build one of the `TRACK_TABLES` or `STRETCH_TABLES`."""
    if name == "events":
        return {
            "onset": [event.onset for event in track.events],
            "duration": [event.duration for event in track.events],
            "description": [event.description for event in track.events],
        }
    if name == "changes":
        return track.changes.columns()
    if name == "stretch_comparisons":
        return build_comparison_table(track.stretch_comparisons)
    if name in STRETCH_TABLES:
        stretches = track.stretches() or {"all": track}
        base_name = name.removeprefix("stretch_")
        tables = {key: build_track_table(part, base_name) for key, part in stretches.items()}
        return concat_tables("stretch", tables)
    build_table = METHOD_TABLE_BUILDERS[name]
    tables = {key: build_table(track, method) for key, method in track.methods.items()}
    return concat_tables("method", tables)


def build_comparison_table(comparisons: Sequence["EpochComparison"]) -> Columns:
    """Build the table with one row for each comparison."""
    p_values = np.array([comparison.p_value for comparison in comparisons])
    return {
        "first": [comparison.names[0] for comparison in comparisons],
        "second": [comparison.names[1] for comparison in comparisons],
        **build_evidence_columns(p_values, tuple(item.channels for item in comparisons)),
    }


def _build_community_table(track: "CommunityTrack", method: MethodTrack) -> Columns:
    window_indices, channel_indices = np.indices(method.labels.shape).reshape(2, -1)
    return {
        "window": window_indices,
        "time": track.times[window_indices],
        "channel": np.array(track.node_labels, dtype=object)[channel_indices],
        "community": method.labels.ravel(),
    }


def _build_window_table(track: "CommunityTrack", method: MethodTrack) -> Columns:
    table: Columns = {"window": np.arange(len(track.times)), "time": track.times}
    table |= method._get_window_scores()
    if track.settings["gdd"]:
        table["gdd"] = track.gdd
    return table


def _build_channel_table(track: "CommunityTrack", method: MethodTrack) -> Columns:
    return {
        "channel": np.array(track.node_labels, dtype=object),
        "flexibility": method.flexibility,
        "consensus": method.consensus,
        "flat_windows": track.flat.sum(axis=0),
    }


def _build_pair_table(track: "CommunityTrack", method: MethodTrack) -> Columns:
    names = np.array(track.node_labels, dtype=object)
    rows, columns = np.triu_indices(len(names), 1)
    return {
        "channel_a": names[rows],
        "channel_b": names[columns],
        "coassignment": method.coassignment[rows, columns],
    }


def _build_summary_table(track: "CommunityTrack", method: MethodTrack) -> Columns:
    structure = method.structure
    return {
        "first_time": [track.times[0]],
        "last_time": [track.times[-1]],
        "windows": [len(track.times)],
        "coupling": [method.coupling],
        "flexibility": [compute_nan_mean(method.flexibility)],
        "modularity": [method.modularity.mean()],
        "held_out": [structure.mean],
        "low": [structure.low],
        "high": [structure.high],
        "chance": [structure.chance],
        "structure": [STRUCTURE_VERDICTS[structure.found]],
        "structure_parts": [", ".join(format_parts(structure))],
    }


METHOD_TABLE_BUILDERS = {
    "communities": _build_community_table,
    "windows": _build_window_table,
    "channels": _build_channel_table,
    "pairs": _build_pair_table,
    "summary": _build_summary_table,
}
