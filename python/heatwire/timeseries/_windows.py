"""`Windows`: a series of connectivity matrices that is read a batch at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from math import ceil

import numpy as np

from heatwire._utils.arrays import make_batch_slices
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.notes import Note, NoteKind
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire.timeseries._bipolar import parse_bipolar_contacts
from heatwire.timeseries._frames import FrameConsumer, convert_to_frames
from heatwire.timeseries._time_axis import TimeAxis

TIME_ATOL = 1e-9  # seconds; windows that are this close touch, up to rounding error
OVERLAP_TOLERANCE_STEPS = 0.05  # rounding a window to whole samples may lengthen it by this much


class Windows(ABC):
    """The windows that overlap no bad span or break, and their matrices.

    `flat`, `variances`, `traces` and `notes` are complete once `iter_matrices` has yielded every
    window.

    Parameters
    ----------
    time_axis : TimeAxis
        The events and bad spans.
    candidate_times : ndarray
        The center of each window, in seconds, including those in bad spans.
    half_width : float
        The time on each side of a center that must be free of bad spans, in seconds.
    window, step : float
        The length of a window and the time between two windows, in seconds.
    channel_names, coordinates, name, notes
        The description of the input, which is passed on to the result.

    Attributes
    ----------
    times : ndarray of shape (windows,)
        The center of each window, in seconds.
    candidate_indices : ndarray of shape (windows,)
        The index of each window in `candidate_times`.
    follows : ndarray of shape (windows,)
        False for the first window, and for the first after a bad span or a break.
    disjoint_lag : float
        The shortest time between two windows that share no samples.
    decorrelation_gap : float
        The further time for which the chance correlations of a narrow or low band persist.
    skipped_spans : ndarray of shape (skipped windows, 2)
        The start and stop of each window that was left out, in seconds.
    flat : ndarray of shape (windows, channels)
        Whether a channel is flat or has missing samples.
    contacts : ndarray of shape (channels, 2) or None
        An id for each of the two contacts of each channel, if there are bipolar channels.
    variances : ndarray of shape (windows, channels) or None
        With an average reference, the variances, which determine the correlations that it creates.
    trace_times, traces : ndarray of shape (points,) and (channels, points)
        The minimum and maximum of each filtered channel in short bins, for plotting.
    """

    decorrelation_gap = 0.0
    variances: FloatArray | None = None
    _windows_per_batch: int

    def __init__(
        self,
        time_axis: TimeAxis,
        candidate_times: FloatArray,
        *,
        half_width: float,
        window: float,
        step: float,
        channel_names: tuple[str, ...],
        coordinates: FloatArray | None,
        name: str,
        notes: tuple[str, ...],
    ) -> None:
        self.window = window
        self.step = step
        self.disjoint_lag = window
        self.events = time_axis.events
        self.channel_names = channel_names
        self.contacts = parse_bipolar_contacts(channel_names)
        self.coordinates = coordinates
        self.name = name
        self._notes = list(notes)

        self._good_ranges = time_axis.find_good_ranges()
        range_indices = np.full(len(candidate_times), -1)  # -1: in no good range
        good_spans = time_axis.convert_to_time(np.array(self._good_ranges))
        for range_index, (start, stop) in enumerate(good_spans):
            first, last = candidate_times.searchsorted([start + half_width, stop - half_width])
            range_indices[first:last] = range_index
        is_skipped = range_indices < 0
        self.candidate_indices = np.flatnonzero(~is_skipped)
        self.times = candidate_times[self.candidate_indices]
        self._range_indices = range_indices[self.candidate_indices]
        self.follows: BoolArray = np.diff(self._range_indices, prepend=-1) == 0
        # Frames come from windows that share no samples, counted from the last break.
        steps_per_window = max(ceil(window / step - OVERLAP_TOLERANCE_STEPS), 1)
        range_starts = self._range_indices.searchsorted(self._range_indices)
        self._has_frames = (np.arange(len(self)) - range_starts) % steps_per_window == 0
        self.skipped_spans = np.add.outer(candidate_times[is_skipped], [-window / 2, window / 2])

        self.flat = np.zeros((len(self), len(channel_names)), dtype=np.bool_)
        self.trace_times = np.empty(0)
        self.traces = np.empty((len(channel_names), 0))

    def __len__(self) -> int:
        return len(self.times)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was removed, assumed or left out, on reading and on windowing."""
        notes = self._notes.copy()
        if len(self.skipped_spans):
            notes.append(self._describe_skipped_windows())
        flat_counts = self.flat.sum(axis=0).tolist()
        flat_channels = [
            f"{name} ({format_count(count, 'window')})"
            for name, count in zip(self.channel_names, flat_counts, strict=True)
            if count
        ]
        if flat_channels:
            listed = format_list(flat_channels, len(flat_channels))
            notes.append(f"flat or missing, and labelled -1: {listed}")
        return tuple(notes)

    def _describe_skipped_windows(self) -> Note:
        """Return a note with the time spans of the skipped windows, merging those that touch."""
        starts, stops = self.skipped_spans.T
        boundaries = np.flatnonzero(starts[1:] > stops[:-1] + TIME_ATOL) + 1
        groups = np.split(self.skipped_spans, boundaries)
        spans = ", ".join(f"{group[0, 0]:g} to {group[-1, 1]:g} s" for group in groups)
        windows = format_count(len(starts), "window")
        return Note(f"{windows} left out for bad spans or breaks: {spans}", NoteKind.EXCLUSION)

    def iter_matrices(
        self, indices: IntArray, consume_frames: FrameConsumer | None = None
    ) -> Iterator[FloatArray]:
        """Yield the matrix of each window at the ascending `indices`.

        A flat or missing channel has a row of zeros, diagonal included. `consume_frames` receives
        the frames of these windows in batches, so that the test for changes needs no second pass.
        """
        is_boundary = (np.diff(indices) > 1) | ~self.follows[indices[1:]]
        for consecutive in np.split(indices, np.flatnonzero(is_boundary) + 1):
            for batch in make_batch_slices(len(consecutive), self._windows_per_batch):
                yield from self._iter_batch_matrices(consecutive[batch], consume_frames)

    @abstractmethod
    def _iter_batch_matrices(
        self, indices: IntArray, consume_frames: FrameConsumer | None
    ) -> Iterator[FloatArray]:
        """Yield the matrices of consecutive windows, and fill their rows of `flat`.

        A window's frames are passed on before its matrix, as the caller may stop at the last one.
        """

    def _emit_matrix_frames(
        self, indices: IntArray, matrices: FloatArray, consume_frames: FrameConsumer
    ) -> None:
        """Pass on as frames those of `matrices` that share no samples."""
        has_frames = self._has_frames[indices]
        selected = indices[has_frames]
        if len(selected):
            times = self.times[selected]
            consume_frames(convert_to_frames(times, matrices[has_frames], ~self.flat[selected]))
