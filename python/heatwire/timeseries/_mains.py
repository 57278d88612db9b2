"""Choosing the line (mains) frequency to remove, from the spectrum or from the file."""

from numbers import Real
from typing import Literal

import numpy as np

from heatwire._utils.arrays import make_batch_slices
from heatwire._utils.types import FloatArray, IntArray
from heatwire.errors import InputError
from heatwire.timeseries._connectivity import CHUNK_SIZE
from heatwire.timeseries._recording import Recording

Notch = Literal["auto", False] | float | None

LINE_FREQUENCIES = (50.0, 60.0)
SEARCHED_HARMONICS = range(1, 5)  # an amplifier may have removed the fundamental alone
NYQUIST_MARGIN_HZ = 1  # a harmonic nearer than this to the Nyquist frequency has no whole peak

MAX_SEGMENTS = 24  # bounds the cost for a long recording
SEGMENT_SECONDS = 2.0  # resolves 0.5 Hz
MIN_SEGMENT_SECONDS = 0.5  # resolves 2 Hz, the least that separates a peak from its flanks

PEAK_HALF_WIDTH_HZ = 0.51  # the drift that is searched, 0.5 Hz, plus a margin for rounding
LOBE_HALF_WIDTH_HZ = 2  # covers the peak and the main lobe of the Hann taper
# The flanks, 2 to 8 Hz from a harmonic on either side, estimate the background power.
FLANK_CENTER_HZ = 5
FLANK_HALF_WIDTH_HZ = 3
# Relative to a channel's highest power. Lower power is rounding error, whose ratios mean nothing.
POWER_FLOOR_RATIO = 1e-14

# Noise has a peak-to-flank ratio of about 1. A line must exceed
# MIN_PEAK_RATIO + SINGLE_SEGMENT_MARGIN / segments, because a mean of few segments is noisier.
MIN_PEAK_RATIO = 3
SINGLE_SEGMENT_MARGIN = 100

# The search for a burst computes the power at each line frequency and at four flank frequencies.
BURST_OFFSETS_HZ = (0, -5, -3, 3, 5)
BURST_SEGMENT_COUNT = 2  # those with the most line noise; a burst of 5 s fills about two


def choose_notch(recording: Recording, notch: Notch) -> tuple[float | None, tuple[str, ...]]:
    """Return the line frequency to remove, or None, and a note that gives the reason."""
    if notch is None or notch is False:
        return None, ()
    if isinstance(notch, str) and notch == "auto":
        return _choose_automatic_notch(recording)
    nyquist = recording.sfreq / 2
    if notch is True or not isinstance(notch, Real) or not 0 < notch < nyquist:
        raise InputError(
            f'`notch=` takes "auto", or a frequency below {nyquist:g} Hz, which is half the '
            f"sampling rate, not {notch!r}."
        )
    return float(notch), (f"mains at {notch:g} Hz and its harmonics removed",)


def _choose_automatic_notch(recording: Recording) -> tuple[float | None, tuple[str, ...]]:
    """Prefer the frequency that the spectrum shows to the one that the file declares."""
    declared = recording.line_frequency
    is_declared = declared is not None and 0 < declared < recording.sfreq / 2
    frequency = detect_line_frequency(recording, include_bursts=not is_declared)
    if frequency:
        reason = f"the spectrum shows it at {frequency:g} Hz"
        if declared and declared != round(frequency):
            reason += f"; the file states {declared:g} Hz"
    elif declared and is_declared:
        frequency = declared
        reason = "as the file states"
    else:
        return None, ()
    return frequency, (f"mains at {round(frequency)} Hz and its harmonics removed ({reason})",)


class _Harmonic:
    """The spectrum bins around one harmonic of a nominal line frequency."""

    def __init__(self, line_frequency: float, order: int, frequencies: FloatArray) -> None:
        self.line_frequency = line_frequency
        self.order = order
        offsets = frequencies - line_frequency * order
        self.in_lobe = abs(offsets) < LOBE_HALF_WIDTH_HZ
        self.lobe_offsets = offsets[self.in_lobe]
        # Half a bin keeps at least one bin in the peak when the segments are short.
        self.in_peak = abs(self.lobe_offsets) <= max(PEAK_HALF_WIDTH_HZ, frequencies[1] / 2)
        flanks = [
            abs(side - FLANK_CENTER_HZ) <= FLANK_HALF_WIDTH_HZ for side in (offsets, -offsets)
        ]
        self.flanks = [in_flank for in_flank in flanks if in_flank.any()]

    def compute_ratios(self, power: FloatArray, power_floor: FloatArray) -> FloatArray:
        """Divide each channel's power in the lobe by the mean power of its higher flank."""
        flank_powers = [power[:, in_flank].mean(axis=1) for in_flank in self.flanks]
        background = np.max([power_floor, *flank_powers], axis=0)
        ratios: FloatArray = np.nan_to_num(power[:, self.in_lobe] / background[:, None])
        return ratios

    def estimate_line_frequency(self, ratios: FloatArray) -> float:
        """Estimate the fundamental from the centroid of one channel's ratios in the lobe."""
        offset = np.average(self.lobe_offsets, weights=ratios) / self.order
        return round(self.line_frequency + float(offset), 2)


def detect_line_frequency(recording: Recording, *, include_bursts: bool) -> float | None:
    """Detect a spectral line near 50 or 60 Hz in any channel, and return its frequency.

    A few segments, spread over the recording, show a continuous line. If they show none, and with
    `include_bursts`, the whole recording is searched for the segments with the most line noise.
    """
    sfreq = recording.sfreq
    good_ranges = recording.find_good_ranges()
    longest_range = max(stop - start for start, stop in good_ranges)
    length = min(round(SEGMENT_SECONDS * sfreq), longest_range)
    if sfreq <= 2 * min(LINE_FREQUENCIES) or length < MIN_SEGMENT_SECONDS * sfreq:
        return None
    starts_by_range = [np.arange(start, stop - length + 1, length) for start, stop in good_ranges]
    starts = np.concatenate(starts_by_range)
    spread = np.unique(np.linspace(0, len(starts) - 1, MAX_SEGMENTS).astype(int))
    frequency = _detect_line_in_segments(recording, starts[spread].tolist(), length)
    if frequency or not include_bursts or len(starts) <= BURST_SEGMENT_COUNT:
        return frequency
    scores = _score_line_noise(recording, starts_by_range, length)
    strongest = scores.argsort()[-BURST_SEGMENT_COUNT:]
    return _detect_line_in_segments(recording, starts[strongest].tolist(), length)


def _detect_line_in_segments(recording: Recording, starts: list[int], length: int) -> float | None:
    """Return the frequency of a line in the mean spectrum of the segments at `starts`, if any.

    The power at each harmonic is divided by that of its higher flank. A spectral slope or a broad
    rhythm thus gives a ratio of about 1, as noise does.
    """
    sfreq = recording.sfreq
    frequencies = np.asarray(np.fft.rfftfreq(length, 1 / sfreq), dtype=np.float64)
    harmonics = [
        _Harmonic(line_frequency, order, frequencies)
        for line_frequency in LINE_FREQUENCIES
        for order in SEARCHED_HARMONICS
        if order * line_frequency + NYQUIST_MARGIN_HZ < sfreq / 2
    ]

    n_channels = len(recording.channel_names)
    mean_ratios = [np.zeros((n_channels, len(harmonic.lobe_offsets))) for harmonic in harmonics]
    taper = np.hanning(length)
    for start in starts:
        signals = recording.read(start, start + length)
        with np.errstate(all="ignore"):  # a flat or missing channel gives NaN, and counts as 0
            signals -= signals.mean(axis=1, keepdims=True)
            spectra = np.fft.rfft(signals * taper)
            power = np.asarray(abs(spectra) ** 2, dtype=np.float64)
            power_floor = POWER_FLOOR_RATIO * power.max(axis=1)
            for index, harmonic in enumerate(harmonics):
                mean_ratios[index] += harmonic.compute_ratios(power, power_floor) / len(starts)

    highest_ratio = MIN_PEAK_RATIO + SINGLE_SEGMENT_MARGIN / len(starts)
    detected_frequency = None
    for harmonic, mean_ratio in zip(harmonics, mean_ratios, strict=True):
        channel_peaks = mean_ratio[:, harmonic.in_peak].max(axis=1)
        if channel_peaks.max() > highest_ratio:
            highest_ratio = channel_peaks.max()
            channel = channel_peaks.argmax()
            detected_frequency = harmonic.estimate_line_frequency(mean_ratio[channel])
    return detected_frequency


def _score_line_noise(
    recording: Recording, starts_by_range: list[IntArray], length: int
) -> FloatArray:
    """Return each segment's highest ratio of line power to flank power, over the channels.

    Only ten Fourier coefficients are needed, so one matrix product replaces the transform.
    """
    frequencies = np.add.outer(LINE_FREQUENCIES, BURST_OFFSETS_HZ)
    phases = 2 * np.pi / recording.sfreq * np.outer(np.arange(length), frequencies)
    basis = (np.hanning(length)[:, None] * np.exp(1j * phases)).view(np.float64)
    basis -= basis.mean(axis=0)  # ignores the offset of a channel
    n_channels = len(recording.channel_names)
    scores = []
    for starts in starts_by_range:
        for batch in make_batch_slices(len(starts), CHUNK_SIZE // (n_channels * length)):
            signals = recording.read(int(starts[batch][0]), int(starts[batch][-1]) + length)
            with np.errstate(all="ignore"):  # a flat or missing channel gives NaN, and counts as 0
                coefficients = (signals.reshape(-1, length) @ basis).view(np.complex128)
                power = abs(coefficients.reshape(n_channels, -1, *frequencies.shape)) ** 2
                ratios = power[..., 0] / power[..., 1:].mean(axis=-1)
            scores.append(np.nan_to_num(ratios).max(axis=(0, 2)))
    return np.concatenate(scores)
