"""Filters for line noise and for a frequency band. They work in place, to avoid copying a chunk."""

from functools import lru_cache

import numpy as np

from heatwire._utils.arrays import make_batch_slices
from heatwire._utils.types import FloatArray
from heatwire._utils.validation import check_positive
from heatwire.errors import InputError

MAX_HARMONICS = 20  # bounds the cost of the fit at high sampling rates
CYCLES_PER_BLOCK = 30  # short enough to follow a drift of 0.2 Hz; the notch is about 4 Hz wide
MIN_CYCLES = 4  # over fewer cycles, the harmonics would fit most of any signal
CYCLES_PER_TREND_TERM = 4  # keeps the polynomial trend far slower than the line frequency
PSEUDOINVERSE_RTOL = 1e-8  # drops degenerate terms, such as a sine at the Nyquist frequency
LINE_FILTER_BATCH_SIZE = 2**17  # samples over all channels; they fit the CPU cache

BUTTERWORTH_ORDER = 4
BAND_PASS_BLOCK_SIZE = 64  # samples; a longer block has less overhead but more operations
TRANSIENT_TOLERANCE = 1e-8  # the fraction of a chunk's edge transient that outlasts the margin
MAX_POLE_RADIUS = 1 - 1e-7  # nearer the unit circle, the margin exceeds 1e8 samples
PADDING_PER_TAP = 3  # samples; the default of `scipy.signal.sosfiltfilt`


class LineFilter:
    """Subtracts line noise, fitted by least squares in blocks of `CYCLES_PER_BLOCK` cycles.

    The model for harmonic h is ``(a + b t) cos(2 pi h f t) + (c + d t) sin(2 pi h f t)``. The
    slopes follow a drift in frequency or amplitude. The fit takes two matrix products, and is
    several times as fast as a cascade of notch filters.
    """

    def __init__(self, frequency: float, sfreq: float) -> None:
        self.samples_per_cycle = sfreq / frequency
        self.block_size = round(CYCLES_PER_BLOCK * self.samples_per_cycle)

    def apply(self, signals: FloatArray) -> None:
        """Filter an array of channels x samples in place."""
        n_samples = signals.shape[1]
        if n_samples < MIN_CYCLES * self.samples_per_cycle:
            return
        block_size = min(self.block_size, n_samples)
        projection, basis = _build_harmonic_model(block_size, self.samples_per_cycle)
        remainder = n_samples % block_size
        blocks_stop = n_samples - remainder
        if remainder:
            # A final partial block is fitted together with the samples before it, so this step
            # must precede their filtering.
            coefficients = signals[:, -block_size:] @ projection
            signals[:, blocks_stop:] -= coefficients @ basis[:, -remainder:]
        for batch in make_batch_slices(len(signals), LINE_FILTER_BATCH_SIZE // blocks_stop):
            channels = signals[batch, :blocks_stop]
            coefficients = channels.reshape(-1, block_size) @ projection
            channels -= (coefficients @ basis).reshape(channels.shape)


@lru_cache(maxsize=2)  # the full block size, and that of a shorter range between bad spans
def _build_harmonic_model(
    block_size: int, samples_per_cycle: float
) -> tuple[FloatArray, FloatArray]:
    """Return the matrix that maps a block to its coefficients, and the basis that they scale."""
    orders = np.arange(1, min(samples_per_cycle / 2, MAX_HARMONICS + 1))
    phases = 2 * np.pi / samples_per_cycle * np.outer(orders, np.arange(block_size))
    time = (np.arange(block_size) + 0.5) / block_size - 0.5  # from -1/2 to 1/2
    cosines = np.cos(phases)
    sines = np.sin(phases)
    basis = np.vstack([cosines, cosines * time, sines, sines * time])
    # A taper and a fitted trend keep offsets and strong slow rhythms out of the coefficients.
    taper = np.cos(np.pi * time) ** 0.5
    trend_degree = int(block_size / samples_per_cycle / CYCLES_PER_TREND_TERM)
    trend = np.vander(2 * time, trend_degree + 1).T
    design = np.vstack([basis, trend]) * taper
    projection = np.linalg.pinv(design, rcond=PSEUDOINVERSE_RTOL) * taper[:, None]
    return np.ascontiguousarray(projection[:, : len(basis)]), basis


class BandPass:
    """A zero-phase Butterworth filter, equivalent to `scipy.signal.sosfiltfilt`.

    It uses the block state-space form: one matrix maps a block of samples and the filter state
    to the filtered block and the next state, for all channels at once. That is faster than
    SciPy's recursion for the tens to hundreds of channels of a typical recording, and slower for
    a few channels.

    Attributes
    ----------
    margin : int
        The samples needed on each side of a chunk for its edge transient to decay.
    """

    def __init__(self, band: tuple[float, float], sfreq: float) -> None:
        from scipy.signal import butter, sosfilt, sosfilt_zi, zpk2sos

        filter_type, cutoffs = _choose_filter_type(band, sfreq)
        zeros, poles, gain = butter(BUTTERWORTH_ORDER, cutoffs, filter_type, fs=sfreq, output="zpk")
        pole_radius = abs(poles).max()
        if pole_radius > MAX_POLE_RADIUS:
            raise InputError(
                f"`band=` is {band!r}, which is too low or too narrow to filter at {sfreq:g} Hz. "
                "Widen the band, or start it at 0 for a low-pass filter."
            )
        self.margin = int(np.log(TRANSIENT_TOLERANCE) / np.log(pole_radius)) + 1
        sections = zpk2sos(zeros, poles, gain)
        self._steady_state = sosfilt_zi(sections).ravel()  # for a constant input of 1

        # The filter is linear, so its responses to the unit vectors are the rows of its matrix.
        identity = np.eye(BAND_PASS_BLOCK_SIZE + self._steady_state.size)
        unit_samples, unit_states = np.hsplit(identity, [BAND_PASS_BLOCK_SIZE])
        section_states = np.array(np.hsplit(unit_states, len(sections)))
        responses, next_states = sosfilt(sections, unit_samples, zi=section_states)
        self._transition = np.hstack([responses, *next_states])

    def apply(self, signals: FloatArray) -> None:
        """Filter an array of channels x samples in place, forward and then backward."""
        n_samples = signals.shape[1]
        n_taps = self._steady_state.size + 1
        padding = min(PADDING_PER_TAP * n_taps, n_samples - 1)
        padded = np.pad(signals, [(0, 0), (padding, padding)], "reflect", reflect_type="odd")
        self._filter_forward(padded)
        self._filter_forward(padded[:, ::-1])
        signals[:] = padded[:, padding : padding + n_samples]

    def _filter_forward(self, signals: FloatArray) -> None:
        """Filter in place, starting from the steady state for the first sample."""
        block_and_state = signals[:, :1] * np.r_[np.zeros(BAND_PASS_BLOCK_SIZE), self._steady_state]
        for block in make_batch_slices(signals.shape[1], BAND_PASS_BLOCK_SIZE):
            block_size = block.stop - block.start
            block_and_state[:, :block_size] = signals[:, block]
            block_and_state = block_and_state @ self._transition
            signals[:, block] = block_and_state[:, :block_size]


def _choose_filter_type(
    band: tuple[float, float], sfreq: float
) -> tuple[str, float | tuple[float, float]]:
    """Return the `btype` and the cutoff frequencies for `scipy.signal.butter`."""
    low, high = check_band(band, sfreq)
    reaches_nyquist = high == sfreq / 2
    if low == 0 and reaches_nyquist:
        raise InputError(f"`band=` covers every frequency, from 0 to {high:g} Hz. Omit the option.")
    if low == 0:
        return "lowpass", high
    if reaches_nyquist:
        return "highpass", low
    return "bandpass", (low, high)


def interpolate_missing_samples(signals: FloatArray) -> None:
    """Interpolate non-finite samples linearly, in place, so that a filter does not spread them."""
    for channel in signals:
        is_finite = np.isfinite(channel)
        if is_finite.all():
            continue
        if is_finite.any():
            missing = np.flatnonzero(~is_finite)
            channel[missing] = np.interp(missing, np.flatnonzero(is_finite), channel[is_finite])
        else:
            channel[:] = 0


def check_band(band: tuple[float, float], sfreq: float) -> tuple[float, float]:
    """Return `band` as two increasing frequencies from 0 to the Nyquist frequency."""
    nyquist = check_positive("sfreq", sfreq, "Hz") / 2
    try:
        low, high = map(float, band)
    except (TypeError, ValueError):
        low = high = np.nan
    if not 0 <= low < high <= nyquist:
        raise InputError(
            f"`band=` takes a lower and a higher frequency from 0 to {nyquist:g} Hz, which is "
            f"half the sampling rate, not {band!r}."
        )
    return low, high
