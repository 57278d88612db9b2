"""`CommunityTrack`: the result of `track_communities`, with its summary and its tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import comb
from typing import Any, ClassVar

import numpy as np

from heatwire._results import MultiTableResult
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.types import BoolArray, FloatArray
from heatwire._utils.validation import check_choice
from heatwire.communities._changes import Changes
from heatwire.communities._epochs import EpochComparison, compare_adjacent_stretches
from heatwire.communities._method_track import MethodTrack
from heatwire.communities._registry import METHOD_NAMES
from heatwire.communities._track_tables import STRETCH_TABLES, TRACK_TABLES, build_track_table
from heatwire.errors import InputError
from heatwire.timeseries._connectivity import check_stack_memory
from heatwire.timeseries._frames import FrameConsumer
from heatwire.timeseries._time_axis import Event, resolve_time_limits
from heatwire.timeseries._windows import Windows

# The table has stretches x methods x pairs rows, which hundreds of events would make gigabytes.
MAX_STRETCH_PAIR_ROWS = 2_000_000


@dataclass(frozen=True, eq=False, repr=False)
class CommunityTrack(MethodTrack, MultiTableResult):
    """Communities over time. It is also the `MethodTrack` of the first method.

    Attributes
    ----------
    methods : mapping from name to MethodTrack
        The track of each method that was run.
    changes : Changes
        The candidate changes of community, with their times, p-values and channels. They do not
        depend on the method or the coupling.
    times : ndarray of shape (windows,)
        The center of each window, in seconds, on the clock of `events`.
    window, step : float
        The length of a window and the time between two windows, in seconds.
    node_labels : tuple of str
        The names of the channels.
    coordinates : ndarray of shape (channels, 3) or None
        The positions of the channels; NaN where unknown.
    flat : ndarray of shape (windows, channels)
        Where a channel is flat or has missing samples.
    events : tuple of Event
        The annotations of the input, and those given with `events`.
    trace_times, traces : ndarray of shape (points,) and (channels, points)
        Each channel after any filter, reduced to its minima and maxima; NaN in bad spans. A stack
        of matrices has no points.
    name : str
        The name of the input, or an empty string.
    notes : tuple of str
        What was removed or assumed, and the channels and windows that were left out.
    settings : mapping
        Every setting as it was resolved, defaults included.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track = track_communities(synthetic.seizure_recording(), window=2, step=2)
    >>> track.consensus.shape, track.to_frame().shape
    ((16,), (960, 5))
    """

    _command: ClassVar[str] = "communities"

    methods: Mapping[str, MethodTrack]
    changes: Changes
    window: float
    step: float
    node_labels: tuple[str, ...]
    coordinates: FloatArray | None
    flat: BoolArray
    events: tuple[Event, ...]
    trace_times: FloatArray
    traces: FloatArray
    name: str
    settings: Mapping[str, Any]
    _source: Windows | None  # None after unpickling

    def between(self, start: float | None = None, stop: float | None = None) -> "CommunityTrack":
        """Return a part of the track, with its own flexibility, coassignment and consensus.

        Its `changes` are those within it, with p-values still corrected over the whole recording.
        Its `labels` are those of the whole track. Its `flexibility` is what `track_communities`
        gives with this `start` and `stop`, and is computed from the input on first access.

        Parameters
        ----------
        start, stop : float, optional
            In seconds. The part has the windows whose center is from `start` to before `stop`.

        Returns
        -------
        CommunityTrack
            The track of those windows.

        Examples
        --------
        >>> from heatwire import synthetic, track_communities
        >>> track = track_communities(synthetic.seizure_recording())
        >>> track.between(60, 90).consensus
        array([0, 0, 0, 0, 0, 0, 0, 0, 0, 3, 3, 3, 3, 3, 3, 3])
        """
        limits = resolve_time_limits(start, stop)
        selection = slice(*self.times.searchsorted(limits)) if limits else slice(0)
        if limits is None or len(self.times[selection]) == 0:
            raise InputError(
                f"No window lies from {start!r} to {stop!r}. Give two times in seconds: the "
                f"windows' centers run from {self.times[0]:g} to {self.times[-1]:g} s."
            )
        lower, upper = limits
        trace_selection = slice(*self.trace_times.searchsorted(limits))
        part = replace(
            self._slice_windows(selection, lower, upper),
            methods={
                name: track._slice_windows(selection, lower, upper)
                for name, track in self.methods.items()
            },
            changes=self.changes._select_interval(lower, upper),
            flat=self.flat[selection],
            events=tuple(
                event
                for event in self.events
                if event.onset < upper and event.onset + event.duration >= lower
            ),
            trace_times=self.trace_times[trace_selection],
            traces=self.traces[:, trace_selection],
        )
        # `cached_property` stores its value in the instance dict. Pass on distances already known.
        if "gdd" in vars(self):
            vars(part)["gdd"] = np.where(part.follows, self.gdd[selection], np.nan)
        return part

    def stretches(self) -> dict[str, "CommunityTrack"]:
        """Split the track wherever an event starts or ends.

        Returns
        -------
        dict from a description to CommunityTrack
            In order of time. A part that holds no window is absent.

        Examples
        --------
        >>> from heatwire import synthetic, track_communities
        >>> list(track_communities(synthetic.seizure_recording()).stretches())[:2]
        ['before seizure onset at 36 s', 'from seizure onset at 36 s']
        """
        return {
            description: self.between(start, stop)
            for description, (start, stop) in self._find_stretch_limits().items()
        }

    @cached_property
    def stretch_comparisons(self) -> tuple[EpochComparison, ...]:
        """The test of each of `stretches` against the next, computed on first access.

        The p-values are corrected over these tests by Holm's method. A stretch that is too short
        to test is skipped, so that its neighbors are compared. The input must still exist.
        """
        return compare_adjacent_stretches(self)

    def _has_stretch_comparisons(self) -> bool:
        """Return whether events split the track, and the comparisons are cached or computable."""
        is_available = self._source is not None or "stretch_comparisons" in vars(self)
        return is_available and len(self._find_stretch_limits()) > 1

    def _find_stretch_limits(self) -> dict[str, tuple[float, float]]:
        """Return the start and stop of each stretch that holds a window, by its description."""
        if not self.events:
            return {}
        texts_by_time: dict[float, list[str]] = {}
        for event in self.events:
            texts_by_time.setdefault(event.onset, []).append(event.description)
        for event in self.events:  # an end names a boundary only if no event starts there
            end = event.onset + event.duration
            texts_by_time.setdefault(end, [f"the end of {event.description}"])
        boundaries = {
            time: f"{' and '.join(texts)} at {time:.10g} s"
            for time, texts in sorted(texts_by_time.items())
        }
        limits = {}
        for start, stop in pairwise([-np.inf, *boundaries, np.inf]):
            if not ((start <= self.times) & (self.times < stop)).any():
                continue
            if start in boundaries:
                limits[f"from {boundaries[start]}"] = (start, stop)
            else:
                limits[f"before {boundaries[stop]}"] = (start, stop)
        return limits

    def matrices(self) -> FloatArray:
        """Compute the matrix of each window again, as a track stores none.

        The input must still exist, unchanged. For a long track, take `between` first.

        Returns
        -------
        ndarray of shape (windows, channels, channels)
            A flat or missing channel has a row of zeros.

        Examples
        --------
        >>> from heatwire import synthetic, track_communities
        >>> track_communities(synthetic.seizure_recording()).between(36, 40).matrices().shape
        (8, 16, 16)
        """
        n_windows, n_channels = self.labels.shape
        check_stack_memory(n_windows, n_channels)
        matrix_dtype = np.dtype((np.float64, (n_channels, n_channels)))
        return np.fromiter(self._iter_matrices(), matrix_dtype, n_windows)

    @cached_property
    def gdd(self) -> FloatArray:
        """The diffusion distance from the previous window, computed on first access.

        It is between the positive parts of the channels usable in both, and NaN after a break. It
        follows the strength of the correlations; for changes of community, see `changes`.
        """
        from heatwire.diffusion import gdd

        distances = np.full(len(self.times), np.nan)
        for index, (previous, current) in enumerate(pairwise(self._iter_matrices()), 1):
            # A channel that is flat in one window would alone give a distance of 1.
            usable = np.flatnonzero(~(self.flat[index - 1] | self.flat[index]))
            if self.follows[index] and len(usable):
                submatrix = np.ix_(usable, usable)
                result = gdd(previous[submatrix].clip(0), current[submatrix].clip(0))
                distances[index] = result.distance
        return distances

    def _iter_matrices(self, consume_frames: FrameConsumer | None = None) -> Iterator[FloatArray]:
        if self._source is None:
            raise InputError(
                "A pickled track does not keep its input. Call track_communities again."
            )
        indices = self._source.times.searchsorted(self.times)
        return self._source.iter_matrices(indices, consume_frames)

    def summary(self) -> str:
        """Return the findings as a few lines of text.

        Returns
        -------
        str
            The size of the track, the test against chance, each method's scores, the significant
            changes, and the events.

        Examples
        --------
        >>> from heatwire import synthetic, track_communities
        >>> print(track_communities(synthetic.seizure_recording()).summary().splitlines()[0])
        synthetic seizure: 16 channels at 256 Hz, 239 windows of 1 s every 0.5 s.
        """
        lines = [self._describe_windows(), str(self.structure)]
        for name, track in self.methods.items():
            lines.append(f"By {METHOD_NAMES[name]} {track._describe_scores()}")
        lines.append(self.changes.summary())
        if self.events:
            lines.append(f"Events: {format_list(self.events)}.")
        return "\n".join(lines)

    def _describe_windows(self) -> str:
        """Return the first line of the summary. A stack has no rate, and may have no window."""
        channels = format_count(len(self.node_labels), "channel")
        if "sfreq" in self.settings:
            channels += f" at {self.settings['sfreq']:g} Hz"
        windows = format_count(len(self.times), "window")
        if self.settings["window"]:
            windows += f" of {self.window:.3g} s every {self.step:.3g} s"
        return f"{self.name or 'The recording'}: {channels}, {windows}."

    def columns(self) -> Columns:
        """Return the community of each channel in each window.

        Returns
        -------
        dict
            Columns by name, with one row per method, window and channel.
        """
        return self.table("communities")

    def table(self, name: str) -> Columns:
        """Return one of the tables that the command writes.

        Parameters
        ----------
        name : {"communities", "windows", "channels", "pairs", "summary", "events", "changes"}
            "stretch_channels", "stretch_pairs" and "stretch_summary" give those tables for each of
            `stretches`, and "stretch_comparisons" gives the tests of adjacent stretches.

        Returns
        -------
        dict
            Columns by name, as `pandas.DataFrame` takes them.

        Examples
        --------
        >>> from heatwire import synthetic, track_communities
        >>> list(track_communities(synthetic.seizure_recording()).table("stretch_channels"))
        ['stretch', 'method', 'channel', 'flexibility', 'consensus', 'flat_windows']
        """
        check_choice("name", str(name), TRACK_TABLES + STRETCH_TABLES)
        return build_track_table(self, name)

    def tables(self) -> dict[str, Columns]:
        """Return all the tables that the command writes.

        The tables of stretches are included if events split the track. Of those,
        ``stretch_pairs.tsv`` is omitted if it would exceed two million rows.

        Returns
        -------
        dict
            Each table as a dict of columns, by the name of its file.

        Examples
        --------
        >>> from heatwire import synthetic, track_communities
        >>> list(track_communities(synthetic.seizure_recording(duration=20)).tables())[:3]
        ['communities.tsv', 'windows.tsv', 'channels.tsv']
        """
        names, _ = self._plan_output()
        return {f"{name}.tsv": self.table(name) for name in names}

    def _get_record_notes(self) -> tuple[str, ...]:
        _, notes = self._plan_output()
        return notes

    def _plan_output(self) -> tuple[list[str], tuple[str, ...]]:
        """Return the names of the tables to write, and the notes for their record."""
        n_stretches = len(self._find_stretch_limits())
        if n_stretches <= 1:
            return list(TRACK_TABLES), self.notes
        names = [*TRACK_TABLES, *STRETCH_TABLES]
        notes = list(self.notes)
        n_pair_rows = n_stretches * len(self.methods) * comb(len(self.node_labels), 2)
        if n_pair_rows > MAX_STRETCH_PAIR_ROWS:
            names.remove("stretch_pairs")
            notes.append(
                f"stretch_pairs.tsv is not written: {n_stretches:,} stretches would give "
                f"{n_pair_rows:,} rows, and the limit is {MAX_STRETCH_PAIR_ROWS:,}"
            )
        if not self._has_stretch_comparisons():
            names.remove("stretch_comparisons")
            notes.append("stretches are not compared, as a pickled track does not keep its input")
        return names, tuple(notes)

    def _get_settings(self) -> dict[str, object]:
        return dict(self.settings)

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_source": None}  # an open file cannot be pickled
