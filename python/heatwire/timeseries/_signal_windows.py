"""From a recording to one matrix per window, a chunk at a time, so that memory stays bounded."""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np

from heatwire._utils.arrays import get_diagonal_view, make_batch_slices
from heatwire._utils.memory import check_memory
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire._utils.validation import check_choice, check_positive
from heatwire.errors import InputError
from heatwire.timeseries._bipolar import apply_bipolar_reference
from heatwire.timeseries._chance import estimate_decorrelation_gap, is_average_referenced
from heatwire.timeseries._connectivity import (
    CHUNK_SIZE,
    MIN_WINDOW_SAMPLES,
    Coherence,
    Measure,
    compute_correlations,
    is_usable_signal,
)
from heatwire.timeseries._filters import BandPass, LineFilter, interpolate_missing_samples
from heatwire.timeseries._frames import FrameConsumer, FrameTransform
from heatwire.timeseries._mains import Notch, choose_notch
from heatwire.timeseries._recording import Recording
from heatwire.timeseries._windows import Windows

MeasureName = Literal["correlation", "coherence"]
Reference = Literal["average", "bipolar"]

DEFAULT_WINDOW_SECONDS = 1.0
DEFAULT_WINDOW_MIN_SAMPLES = 30  # lengthens the default for slow signals, such as fMRI
MIN_STEP_SAMPLES = 1 - 1e-9  # one sample, less the rounding error of step * sfreq
FRAME_BATCH_SIZE = 2**19  # array entries; smaller batches of frames spend their time on overhead
# The probe is the part of the recording from which the properties of chance are estimated.
PROBE_WINDOW_LENGTHS = 40
PROBE_WINDOW_SAMPLES = 128  # after decimation, at least; aliasing keeps a narrow band narrow
TRACE_BIN_COUNT = 2000  # about one bin per pixel of a figure
BYTES_PER_WINDOW_AND_CHANNEL = 64  # an allowance of eight arrays, for labels and their copies


class SignalWindows(Windows):
    """Evenly spaced windows of re-referenced and filtered signals.

    `window`, `step`, `start` and `stop` are in seconds, and `band` and `notch` in Hz. The attribute
    `notch` is the line frequency that is removed, or None.
    """

    def __init__(
        self,
        recording: Recording,
        *,
        window: float | None = None,
        step: float | None = None,
        measure: MeasureName = "correlation",
        band: tuple[float, float] | None = None,
        notch: Notch = "auto",
        reference: Reference | None = None,
        start: float | None = None,
        stop: float | None = None,
    ) -> None:
        recording = recording.between(start, stop)
        check_choice("measure", str(measure), get_args(MeasureName))
        check_choice("reference", reference, get_args(Reference))
        sfreq = recording.sfreq
        # Chunks are read before the reference, so that a flat contact can still be detected.
        self._unreferenced = recording
        self._has_average_reference = reference == "average"
        self._bipolar_pairs = None
        if reference == "bipolar":
            recording, self._bipolar_pairs = apply_bipolar_reference(recording)

        starts, self._length, step = _lay_out_windows(recording, window, step)
        super().__init__(
            recording,
            recording.convert_to_time(np.add(starts, self._length / 2)),
            half_width=(self._length - 1) / 2 / sfreq,  # half a sample short, against rounding
            window=self._length / sfreq,
            step=step,
            channel_names=recording.channel_names,
            coordinates=recording.coordinates,
            name=recording.name,
            notes=recording.notes,
        )
        if len(self) == 0:
            raise InputError(
                f"Every window of {self.window:g} s overlaps a bad span or a break in the "
                "recording. Shorten `window=` or `step=`."
            )
        self._starts = starts[self.candidate_indices]
        if self._bipolar_pairs is not None:
            self.contacts = self._bipolar_pairs

        self._measure: Measure = compute_correlations
        self._band_pass = None
        self._frame_transform = None
        if measure == "correlation":
            self._band_pass = None if band is None else BandPass(band, sfreq)
            self._frame_transform = FrameTransform(self._length, sfreq, band)
        elif band is None:
            raise InputError(
                "Coherence needs its lowest and highest frequency; give them in `band=`."
            )
        else:
            self._measure = Coherence(self._length, sfreq, band)
        self.notch, notch_notes = choose_notch(recording, notch)
        self._line_filter = LineFilter(self.notch, sfreq) if self.notch else None
        self._notes += notch_notes

        self._margin = self._band_pass.margin if self._band_pass else 0
        n_contacts = len(self._unreferenced.channel_names)
        # A chunk is no shorter than its two margins, so they at most double the work.
        self._samples_per_chunk = max(CHUNK_SIZE // n_contacts, 2 * self._margin)
        self._windows_per_batch = int(self._samples_per_chunk / (step * sfreq))

        probe, probe_window_length = self._read_probe()
        n_window_lengths = len(self) / max(self.window / step, 1)
        gap_windows = estimate_decorrelation_gap(probe, probe_window_length, n_window_lengths)
        self.decorrelation_gap = gap_windows * self.window
        if measure == "correlation" and (
            self._has_average_reference or is_average_referenced(probe, probe_window_length)
        ):
            self.variances = np.zeros(self.flat.shape)

        self._trace_bin_size = -(-recording.n_samples // TRACE_BIN_COUNT)  # rounded up
        bin_starts = np.arange(0, recording.n_samples, self._trace_bin_size)
        self.trace_times = recording.convert_to_time(bin_starts.repeat(2))
        self.traces = np.full((len(self.channel_names), len(self.trace_times)), np.nan)

    def _read_probe(self) -> tuple[FloatArray, int]:
        """Return decimated, filtered signals from mid-recording, and their samples per window.

        The good ranges are joined end to end, so that many short ones give a probe too.
        """
        range_starts, range_stops = np.transpose(self._good_ranges)
        joined_stops = np.cumsum(range_stops - range_starts)
        n_samples = min(PROBE_WINDOW_LENGTHS * self._length, joined_stops[-1])
        stride = max(self._length // PROBE_WINDOW_SAMPLES, 1)
        joined_indices = np.arange(0, n_samples, stride) + (joined_stops[-1] - n_samples) // 2
        range_indices = joined_stops.searchsorted(joined_indices, "right")
        sample_indices = joined_indices + (range_stops - joined_stops)[range_indices]
        chunks = []
        for range_index in np.unique(range_indices):
            indices = sample_indices[range_indices == range_index]
            for batch in make_batch_slices(len(indices), self._samples_per_chunk // stride):
                chunks.append(self._read_samples(indices[batch], self._good_ranges[range_index]))
        return np.concatenate(chunks, axis=1), self._length // stride

    def _read_samples(self, indices: IntArray, good_range: tuple[int, int]) -> FloatArray:
        """Return the filtered samples at the ascending `indices`, which lie in `good_range`."""
        start, stop = self._add_filter_margins(int(indices[0]), int(indices[-1]) + 1, good_range)
        signals, _ = self._read_filtered_chunk(start, stop, window_starts=np.empty(0, np.int64))
        return signals[:, indices - start]

    def _iter_batch_matrices(
        self, indices: IntArray, consume_frames: FrameConsumer | None
    ) -> Iterator[FloatArray]:
        good_range = self._good_ranges[self._range_indices[indices[0]]]
        start, stop = self._find_sample_range(indices, good_range)
        read_start, read_stop = self._add_filter_margins(start, stop, good_range)
        starts = self._starts[indices] - read_start
        signals, is_flat = self._read_filtered_chunk(read_start, read_stop, starts)

        self._update_traces(signals[:, start - read_start : stop - read_start], start)
        if self.variances is not None:
            for index, first, is_usable in zip(indices, starts, ~is_flat, strict=True):
                samples = signals[is_usable, first : first + self._length]
                if self._has_average_reference:
                    samples -= samples.sum(axis=0) / max(len(samples), 1)
                self.variances[index, is_usable] = samples.var(axis=1)

        if consume_frames and self._frame_transform is not None:
            self._emit_signal_frames(indices, signals, starts, is_flat, consume_frames)

        for batch in make_batch_slices(len(indices), CHUNK_SIZE // len(signals) ** 2):
            stack = self._apply_measure(signals, starts[batch], is_flat[batch])
            stack[is_flat[batch]] = 0
            stack.mT[is_flat[batch]] = 0
            self.flat[indices[batch]] = get_diagonal_view(stack) == 0
            if consume_frames and self._frame_transform is None:
                self._emit_matrix_frames(indices[batch], stack, consume_frames)
            yield from stack

    def _emit_signal_frames(
        self,
        indices: IntArray,
        signals: FloatArray,
        starts: IntArray,
        is_flat: BoolArray,
        consume_frames: FrameConsumer,
    ) -> None:
        """Pass on the frames of a chunk. `starts` and `is_flat` have a row for each index."""
        assert self._frame_transform is not None
        rows = np.flatnonzero(self._has_frames[indices])
        entries_per_window = len(signals) * max(self._length, len(signals))
        for batch in make_batch_slices(len(rows), FRAME_BATCH_SIZE // entries_per_window):
            selected = rows[batch]
            frames = self._frame_transform.compute_frames(
                signals,
                starts[selected],
                self.times[indices[selected]],
                is_flat[selected],
                has_average_reference=self._has_average_reference,
            )
            consume_frames(frames)

    def _find_sample_range(self, indices: IntArray, good_range: tuple[int, int]) -> tuple[int, int]:
        """Return the samples of the windows, and those up to the next window for the trace."""
        start = int(self._starts[indices[0]])
        windows_stop = int(self._starts[indices[-1]]) + self._length
        _, trace_stop = good_range
        if indices[-1] + 1 < len(self):
            trace_stop = min(trace_stop, int(self._starts[indices[-1] + 1]))
        trace_stop = min(trace_stop, windows_stop + self._samples_per_chunk)
        return start, max(windows_stop, trace_stop)

    def _add_filter_margins(
        self, start: int, stop: int, good_range: tuple[int, int]
    ) -> tuple[int, int]:
        """Extend a range of samples so that filtering it equals filtering all of `good_range`."""
        good_start, good_stop = good_range
        start = max(start - self._margin, good_start)
        stop = min(stop + self._margin, good_stop)
        if self._line_filter:
            # A final partial block is fitted on a whole block of samples.
            block_size = self._line_filter.block_size
            start = max(min(start, good_stop - block_size), good_start)
            # Block boundaries count from `good_start`, whichever chunk is read.
            start -= (start - good_start) % block_size
            stop = min(stop + (good_start - stop) % block_size, good_stop)
        return start, stop

    def _read_filtered_chunk(
        self, start: int, stop: int, window_starts: IntArray
    ) -> tuple[FloatArray, BoolArray]:
        """Return the filtered samples, and whether each channel is flat in each window."""
        n_contacts = len(self._unreferenced.channel_names)
        # The estimate allows for two copies of the chunk and four of a window, as float64.
        n_entries = n_contacts * (2 * (stop - start) + 4 * self._length)
        check_memory(8 * n_entries, "One chunk of the recording")
        signals = self._unreferenced.read(start, stop)

        # A filter or a reference would give a flat channel a signal, so detect them first.
        is_flat, is_all_finite = _find_flat_channels(signals, window_starts, self._length)
        if not is_all_finite and (self._line_filter or self._band_pass):
            interpolate_missing_samples(signals)
        if self._bipolar_pairs is not None:
            anodes, cathodes = self._bipolar_pairs.T
            with np.errstate(invalid="ignore"):
                signals = signals[anodes] - signals[cathodes]
            is_pair_flat, _ = _find_flat_channels(signals, window_starts, self._length)
            is_flat = is_flat[:, anodes] | is_flat[:, cathodes] | is_pair_flat
        if self._line_filter:
            self._line_filter.apply(signals)
        if self._band_pass:
            self._band_pass.apply(signals)
        return signals, is_flat

    def _apply_measure(
        self, signals: FloatArray, starts: IntArray, is_flat: BoolArray
    ) -> FloatArray:
        """Compute the matrices of the windows at `starts`, after any average reference."""
        if not self._has_average_reference:
            return self._measure(signals, starts, self._length)
        # The average is over the usable channels, so windows are grouped by that set.
        boundaries = np.flatnonzero((is_flat[1:] != is_flat[:-1]).any(axis=1)) + 1
        usable_sets = ~is_flat[np.r_[0, boundaries]]
        stacks = []
        for group, is_usable in zip(np.split(starts, boundaries), usable_sets, strict=True):
            samples = signals[:, group[0] : group[-1] + self._length]
            average = samples.sum(axis=0, where=is_usable[:, None]) / max(is_usable.sum(), 1)
            stacks.append(self._measure(samples - average, group - group[0], self._length))
        return np.concatenate(stacks)

    def _update_traces(self, signals: FloatArray, start: int) -> None:
        """Merge the extremes of a chunk, whose first sample is `start`, into the trace bins."""
        bin_size = self._trace_bin_size
        last_sample = start + signals.shape[1] - 1
        bins = np.arange(start // bin_size, last_sample // bin_size + 1)
        bin_starts = np.maximum(bins * bin_size - start, 0)
        minima = np.minimum.reduceat(signals, bin_starts, axis=1)
        maxima = np.maximum.reduceat(signals, bin_starts, axis=1)
        # A bin may span two chunks. fmin and fmax ignore the NaN of a bin that is still empty.
        self.traces[:, 2 * bins] = np.fmin(self.traces[:, 2 * bins], minima)
        self.traces[:, 2 * bins + 1] = np.fmax(self.traces[:, 2 * bins + 1], maxima)


def _lay_out_windows(
    recording: Recording, window: float | None, step: float | None
) -> tuple[IntArray, int, float]:
    """Return the first sample of each window, the samples per window, and the step in seconds."""
    sfreq = recording.sfreq
    n_samples = recording.n_samples
    if window is None:
        window = max(DEFAULT_WINDOW_SECONDS, DEFAULT_WINDOW_MIN_SAMPLES / sfreq)
    window_samples = check_positive("window", window, "seconds") * sfreq
    length = round(min(window_samples, n_samples + 1))  # the product may be infinite
    if not MIN_WINDOW_SAMPLES <= length <= n_samples:
        raise InputError(
            f"`window=` is {window:g} s, or {window_samples:,.0f} samples at {sfreq:g} Hz. It must "
            f"be at least {MIN_WINDOW_SAMPLES} samples, and at most the recording's "
            f"{recording.duration:g} s."
        )
    step = window / 2 if step is None else check_positive("step", step, "seconds")
    step_samples = min(step * sfreq, n_samples)
    if step_samples < MIN_STEP_SAMPLES:
        raise InputError(
            f"`step=` is {step:g} s, but must be at least one sample, which is {1 / sfreq:g} s."
        )
    max_windows = int((n_samples - length) / step_samples) + 2  # rounding may admit one more
    n_bytes = BYTES_PER_WINDOW_AND_CHANNEL * max_windows * len(recording.channel_names)
    check_memory(n_bytes, f"Tracking {max_windows:,} windows")
    # Rounding each start, not the step, keeps windows from drifting at fractional rates.
    starts = np.floor(np.arange(max_windows) * step_samples + 0.5).astype(np.int64)
    return starts[starts + length <= n_samples], length, step


def _find_flat_channels(
    signals: FloatArray, starts: IntArray, length: int
) -> tuple[BoolArray, bool]:
    """Return which channels are flat or missing in each window, and whether all are finite."""
    with np.errstate(all="ignore"):
        # A BLAS sum is the fastest test for a non-finite sample.
        is_finite = np.isfinite(signals @ np.ones(signals.shape[1]))
    # A finite window whose first and last samples differ is usable. Only the others are scanned.
    is_flat: BoolArray = (signals[:, starts] == signals[:, starts + length - 1]).T | ~is_finite
    for index in np.flatnonzero(is_flat.any(axis=1)):
        candidates = np.flatnonzero(is_flat[index])
        samples = signals[candidates, starts[index] : starts[index] + length]
        is_flat[index, candidates] = ~is_usable_signal(samples)
    return is_flat, bool(is_finite.all())
