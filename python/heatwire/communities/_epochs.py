"""The test of whether two epochs have different communities, and its result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from heatwire._results import MultiTableResult
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.notes import make_exclusion_note
from heatwire._utils.statistics import SIGNIFICANCE_LEVEL, correct_by_holm
from heatwire._utils.types import IntArray
from heatwire.communities._changes import (
    MAX_SUMMARY_CHANGES,
    describe_change,
    format_p_value,
)
from heatwire.communities._crossover import (
    MIN_TESTED_CHANNELS,
    Partitioner,
    choose_frame_stride,
    run_crossover_test,
    standardize_frames,
)
from heatwire.communities._results import concat_tables
from heatwire.communities._track_tables import TRACK_TABLES, build_comparison_table
from heatwire.errors import InputError
from heatwire.timeseries._frames import Frames, concatenate_frames

if TYPE_CHECKING:
    from heatwire.communities._track_results import CommunityTrack

MIN_EPOCH_FRAMES = 6  # three for each fold, which gives Student's t two degrees of freedom
# A longer epoch is sampled evenly, so that its frames take about 64 MiB.
MAX_EPOCH_ENTRIES = 2**24
MIN_SAMPLED_FRAMES = 128  # the sample keeps at least half this many, however large the matrices are


@dataclass(frozen=True, eq=False, repr=False)
class EpochComparison(MultiTableResult):
    """The test of whether two epochs have different communities.

    Attributes
    ----------
    p_value : float
        For the null hypothesis that the epochs have the same communities, at any strength.
    first_labels, second_labels : ndarray of shape (channels,)
        The partitions that were tested, numbered to agree. A channel that is flat in most of an
        epoch has -1. They can differ from `consensus`, as the test also prewhitens the signals.
    channels : tuple of str
        The channels whose community differs between the two partitions. Unless the comparison is
        `significant`, that may be noise.
    node_labels : tuple of str
        The names of the channels that both epochs have, in the order of the first.
    names : tuple of two str
        The descriptions of the epochs.
    tracks : tuple of two CommunityTrack
        The epochs.
    notes : tuple of str
        The channels that were left out.

    Examples
    --------
    >>> from heatwire import compare_epochs, synthetic, track_communities
    >>> track = track_communities(synthetic.planted_recording(16, changes=[20], duration=40))
    >>> compare_epochs(track.between(0, 10), track.between(10, 20)).significant
    False
    """

    _command: ClassVar[str] = "communities"

    p_value: float
    first_labels: IntArray
    second_labels: IntArray
    channels: tuple[str, ...]
    node_labels: tuple[str, ...]
    names: tuple[str, str]
    tracks: tuple["CommunityTrack", "CommunityTrack"]

    @property
    def significant(self) -> bool:
        """Whether `p_value` is below 0.05."""
        return self.p_value < SIGNIFICANCE_LEVEL

    def summary(self) -> str:
        """Return the finding as one line of text.

        Returns
        -------
        str
            The p-value, and for a significant difference the channels that move.
        """
        subject = " against ".join(f'"{name}"' for name in self.names)
        if not self.significant:
            return f"{subject}: no significant difference, {format_p_value(self.p_value)}."
        return f"{subject}: the communities differ, {describe_change(self.p_value, self.channels)}."

    def columns(self) -> Columns:
        """Return the community of each channel in each epoch.

        Returns
        -------
        dict
            The columns `channel`, `first_community`, `second_community` and `moved`.
        """
        moving = set(self.channels)
        return {
            "channel": np.array(self.node_labels, dtype=object),
            "first_community": self.first_labels,
            "second_community": self.second_labels,
            "moved": ["yes" if name in moving else "no" for name in self.node_labels],
        }

    def tables(self) -> dict[str, Columns]:
        """Return all the tables that the command writes for two files.

        Returns
        -------
        dict
            By the name of its file: the test, the partitions, and each table of a track for both
            epochs, with the column `epoch` first.
        """
        tables = {
            "comparison.tsv": build_comparison_table([self]),
            "comparison_channels.tsv": self.columns(),
        }
        first, second = self.tracks
        for name in TRACK_TABLES:
            parts = {"first": first.table(name), "second": second.table(name)}
            tables[f"{name}.tsv"] = concat_tables("epoch", parts)
        return tables

    def _get_settings(self) -> dict[str, object]:
        """Return the settings of the tracks; those that differ are keyed by epoch."""
        first, second = self.tracks
        return {**first.settings, **find_differing_settings(first, second)}


class Epoch(NamedTuple):
    """A track with its description and its independent frames."""

    name: str
    track: "CommunityTrack"
    frames: Frames


def compare_adjacent_stretches(track: "CommunityTrack") -> tuple[EpochComparison, ...]:
    """Compare each stretch that is long enough with the next such one, with Holm's correction."""
    if len(track.node_labels) < MIN_TESTED_CHANNELS:
        return ()
    comparisons = [compare_frames(*pair) for pair in pairwise(_iter_testable_stretches(track))]
    p_values = correct_by_holm(np.array([comparison.p_value for comparison in comparisons]))
    return tuple(
        replace(comparison, p_value=float(p_value))
        for comparison, p_value in zip(comparisons, p_values, strict=True)
    )


def describe_comparisons(track: "CommunityTrack") -> str:
    """Summarize the tests of adjacent stretches, and name the stretches that were too short."""
    comparisons = track.stretch_comparisons
    if not comparisons:
        return (
            "The stretches between events have too few independent frames or channels to compare."
        )
    n_significant = sum(comparison.significant for comparison in comparisons)
    lines = [
        f"Adjacent stretches differ in {n_significant:,} of "
        f"{format_count(len(comparisons), 'comparison')} (p < {SIGNIFICANCE_LEVEL}, corrected "
        "over them):"
    ]
    ranking = np.argsort([comparison.p_value for comparison in comparisons], kind="stable")
    lines += [f"  {comparisons[index]}" for index in np.sort(ranking[:MAX_SUMMARY_CHANGES])]
    if len(comparisons) > MAX_SUMMARY_CHANGES:
        lines.append(f"  The other {len(comparisons) - MAX_SUMMARY_CHANGES:,} are in the table.")
    tested = {name for comparison in comparisons for name in comparison.names}
    skipped = [f'"{name}"' for name in track._find_stretch_limits() if name not in tested]
    if skipped:
        lines.append(f"  Too short to test, and skipped: {format_list(skipped)}.")
    return "\n".join(lines)


def _iter_testable_stretches(track: "CommunityTrack") -> Iterator[Epoch]:
    for name, stretch in track.stretches().items():
        epoch = read_epoch(name, stretch)
        if len(epoch.frames) >= MIN_EPOCH_FRAMES:
            yield epoch


def find_differing_settings(
    first: "CommunityTrack", second: "CommunityTrack"
) -> dict[str, dict[str, object]]:
    """Return the two values of each setting that differs, keyed by epoch."""
    differences: dict[str, dict[str, object]] = {}
    for name in {**first.settings, **second.settings}:
        first_value = first.settings.get(name)
        second_value = second.settings.get(name)
        # As arrays, a band that was given as a list equals one that was given as a tuple.
        if not np.array_equal(np.asarray(first_value), np.asarray(second_value)):
            differences[name] = {"first": first_value, "second": second_value}
    return differences


def read_epoch(name: str, track: "CommunityTrack") -> Epoch:
    """Read the frames of `track`, and thin them until they are independent."""
    sampler = FrameSampler()
    for _ in track._iter_matrices(sampler.add_frames):
        pass
    if not sampler.batches:
        no_channels = np.empty((0, 0), dtype=np.bool_)
        return Epoch(name, track, Frames(np.empty(0), np.empty(0, np.float32), no_channels))
    frames = concatenate_frames(sampler.batches)
    return Epoch(name, track, frames[:: choose_frame_stride(standardize_frames(frames))])


class FrameSampler:
    """Keeps evenly spaced frames, and doubles their spacing whenever they take too much memory."""

    def __init__(self) -> None:
        self.batches: list[Frames] = []
        self._stride = 1
        self._n_seen = 0

    def add_frames(self, frames: Frames) -> None:
        """Keep a copy of each frame whose index in the whole series is a multiple of the stride."""
        first_index = -self._n_seen % self._stride
        self.batches.append(concatenate_frames([frames[first_index :: self._stride]]))
        self._n_seen += len(frames)
        max_frames = max(MAX_EPOCH_ENTRIES // frames.weights[0].size, MIN_SAMPLED_FRAMES)
        if self._n_seen > max_frames * self._stride:
            self.batches = [concatenate_frames(self.batches)[::2]]
            self._stride *= 2


def compare_frames(first: Epoch, second: Epoch) -> EpochComparison:
    """Test both assignments of alternate frames to training, with Bonferroni's correction."""
    names, notes = _find_shared_channels(first.track, second.track)
    splits = []
    for epoch in (first, second):
        index_by_name = {name: index for index, name in enumerate(epoch.track.node_labels)}
        frames = epoch.frames.select_channels(np.array([index_by_name[name] for name in names]))
        splits += [(frames[0::2], frames[1::2]), (frames[1::2], frames[0::2])]
    settings = first.track.settings
    partitioner = Partitioner(resolution=settings["resolution"], seed=settings.get("seed", 0))
    first_even, first_odd, second_even, second_odd = partitioner.fit_sides(splits)
    folds = [run_crossover_test(first_even, second_even), run_crossover_test(first_odd, second_odd)]
    best = min(folds, key=lambda fold: fold.p_value)

    is_flat = (best.first_labels < 0) | (best.second_labels < 0)
    if is_flat.any():
        flat_names = format_list(compress(names, is_flat), len(names))
        notes.append(make_exclusion_note(f"{flat_names}, flat or missing in most of an epoch"))
    return EpochComparison(
        p_value=min(len(folds) * best.p_value, 1.0),
        first_labels=best.first_labels,
        second_labels=best.second_labels,
        channels=tuple(compress(names, best.is_moving)),
        node_labels=names,
        names=(first.name, second.name),
        tracks=(first.track, second.track),
        notes=tuple(notes),
    )


def _find_shared_channels(
    first: "CommunityTrack", second: "CommunityTrack"
) -> tuple[tuple[str, ...], list[str]]:
    """Return the channels of both tracks, and a note on any others."""
    shared = set(first.node_labels) & set(second.node_labels)
    if len(shared) < MIN_TESTED_CHANNELS:
        raise InputError(
            f"The test needs {MIN_TESTED_CHANNELS} channels with the same names in both epochs, "
            f"but there are {len(shared)}. The first has {format_list(first.node_labels, 4)}, and "
            f"the second {format_list(second.node_labels, 4)}. Name them alike with `labels=`."
        )
    others = [name for name in (*first.node_labels, *second.node_labels) if name not in shared]
    notes: list[str] = []
    if others:
        notes.append(make_exclusion_note(f"{format_list(others, len(others))}, in one epoch only"))
    return tuple(name for name in first.node_labels if name in shared), notes
