"""Correlation and coherence between channels, window by window."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from heatwire._utils.arrays import get_diagonal_view, invert_nonzero, make_batch_slices
from heatwire._utils.memory import check_memory, check_node_count
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire._utils.validation import check_count
from heatwire.errors import InputError
from heatwire.timeseries._filters import check_band
from heatwire.timeseries._recording import RealArray, convert_to_signal_array

# (channels x samples, first sample of each window, samples per window) -> windows x n x n
Measure = Callable[[RealArray, IntArray, int], FloatArray]

MIN_WINDOW_SAMPLES = 3  # two samples always correlate perfectly
CACHE_BATCH_SIZE = 2**16  # array entries; a batch of this size fits the CPU cache
CHUNK_SIZE = 2**21  # array entries (16 MiB); bounds the memory of intermediate results
MIN_POOLED_STEP = 64  # samples; shorter steps are faster to multiply again than to pool
UFUNC_BUFFER_SIZE = 16  # NumPy's minimum; a larger buffer only adds a copy of strided windows
# Outside this range, the products in a sum of squares may have underflowed or overflowed.
MIN_SAFE_SUM_OF_SQUARES = 1e-250
MAX_SAFE_SUM_OF_SQUARES = 1e250
DEFAULT_SEGMENT_DIVISOR = 4  # a quarter of a window gives seven half-overlapping segments
MIN_SEGMENT_SAMPLES = 4  # the shortest even length with a frequency between 0 and Nyquist


def sliding_correlation(signals: ArrayLike, *, window: int, step: int | None = None) -> FloatArray:
    """Compute the Pearson correlation of every pair of channels in each window.

    With x and y the samples of two channels in a window, minus their means there::

        r = sum(x y) / sqrt(sum(x^2) sum(y^2))

    Parameters
    ----------
    signals : array of shape (channels, samples)
        The samples, or a pandas frame with a column for each channel.
    window : int
        The length of a window, in samples.
    step : int, optional
        Samples from the start of one window to the next; by default half a window.

    Returns
    -------
    ndarray of shape (windows, channels, channels)
        A channel that is flat or not finite in a window has a row of zeros there, diagonal
        included. The diagonal is otherwise 1.

    Notes
    -----
    The signals are used as they are. `track_communities` also removes mains and skips bad spans.

    Examples
    --------
    >>> signals = [[0, 1, 2, 3, 2, 1], [1, 3, 5, 0, 1, 2]]
    >>> sliding_correlation(signals, window=3, step=3)[:, 0, 1].round(6)
    array([ 1., -1.])
    """
    return _apply_to_windows(compute_correlations, signals, window, step)


def sliding_coherence(
    signals: ArrayLike,
    *,
    window: int,
    step: int | None = None,
    sfreq: float,
    band: tuple[float, float],
    segment: int | None = None,
) -> FloatArray:
    """Compute Welch's magnitude-squared coherence in each window, averaged over a band.

    With X and Y the Fourier transforms of two channels' tapered segments, and sums over the
    segments of a window, it is the mean over the band's frequencies of::

        C(f) = |sum(X conj(Y))|^2 / (sum(|X|^2) sum(|Y|^2))

    This is the estimate of ``scipy.signal.coherence``. Independent channels give not 0 but about
    1 / segments, and a window has seven segments by default.

    Parameters
    ----------
    signals : array of shape (channels, samples)
        The samples, or a pandas frame with a column for each channel.
    window : int
        The length of a window, in samples.
    step : int, optional
        Samples from the start of one window to the next; by default half a window.
    sfreq : float
        The sampling rate, in Hz.
    band : (float, float)
        The lowest and highest frequency, in Hz.
    segment : int, optional
        Samples in each of the half-overlapping Hann segments; by default a quarter of a window.

    Returns
    -------
    ndarray of shape (windows, channels, channels)
        Values from 0 to 1. A channel that is flat or not finite in a window has a row of zeros
        there, diagonal included. The diagonal is otherwise 1.

    Examples
    --------
    A delayed copy is coherent, though it is not correlated:

    >>> x = np.random.default_rng(0).normal(size=1001)
    >>> stack = sliding_coherence([x[1:], x[:-1]], window=500, sfreq=250, band=(8, 30))
    >>> stack[:, 0, 1].round(2)
    array([1., 1., 1.])
    """
    check_count("window", window, MIN_WINDOW_SAMPLES)
    return _apply_to_windows(Coherence(window, sfreq, band, segment), signals, window, step)


def _apply_to_windows(
    measure: Measure, signals: ArrayLike, window: int, step: int | None
) -> FloatArray:
    """Validate the arguments of a public function, and apply `measure` to every window."""
    values = convert_to_signal_array(signals)
    check_count("window", window, MIN_WINDOW_SAMPLES)
    if step is None:
        step = window // 2
    check_count("step", step)
    n_channels, n_samples = values.shape
    if window > n_samples:
        raise InputError(
            f"`window=` is {window:,} samples, but the signals have {n_samples:,}. Their shape, "
            f"{values.shape}, must be channels x samples."
        )
    starts = np.arange(0, n_samples - window + 1, min(step, n_samples))
    check_node_count(n_channels)
    check_stack_memory(len(starts), n_channels)
    batches = make_batch_slices(len(starts), CHUNK_SIZE // n_channels**2)
    if len(batches) == 1:  # avoids a copy, and the page faults of a second stack
        return measure(values, starts, window)
    stack = np.empty((len(starts), n_channels, n_channels))
    for batch in batches:
        stack[batch] = measure(values, starts[batch], window)
    return stack


def check_stack_memory(n_windows: int, n_channels: int) -> None:
    """Raise an error if one float64 matrix per window does not fit in memory."""
    description = f"A stack of {n_windows:,} windows of {n_channels:,} channels"
    check_memory(8 * n_windows * n_channels**2, description)


def _iter_window_batches(
    signals: RealArray, starts: IntArray, length: int
) -> Iterator[tuple[slice, RealArray]]:
    """Yield each slice of `starts` with its array of windows x channels x samples."""
    all_windows = sliding_window_view(signals, length, axis=1).swapaxes(0, 1)
    step = _find_constant_step(starts)
    for batch in make_batch_slices(len(starts), CACHE_BATCH_SIZE // (len(signals) * length)):
        if step:  # slicing gives a view, whereas an index array copies
            yield batch, all_windows[starts[0] :: step][batch]
        else:
            yield batch, all_windows[starts[batch]]


def select_windows(signals: FloatArray, starts: IntArray, length: int) -> FloatArray:
    """Return an array of windows x channels x samples, which is a view if `starts` are even."""
    all_windows = sliding_window_view(signals, length, axis=1).swapaxes(0, 1)
    step = _find_constant_step(starts)
    return all_windows[starts[0] : starts[-1] + 1 : step] if step else all_windows[starts]


def _find_constant_step(starts: IntArray) -> int:
    """Return the step between `starts` if it is constant, and otherwise 0."""
    steps = np.diff(starts)
    return int(steps[0]) if steps.size and (steps == steps[0]).all() else 0


def is_usable_signal(samples: RealArray) -> BoolArray:
    """Return whether the samples along the last axis are finite and not constant."""
    minimum = samples.min(axis=-1)
    maximum = samples.max(axis=-1)
    is_usable: BoolArray = (minimum < maximum) & np.isfinite(minimum) & np.isfinite(maximum)
    return is_usable


def _rescale_and_center(windows: RealArray) -> FloatArray:
    """Scale each channel to at most 1 and subtract its mean. Unusable channels become zero."""
    values: FloatArray = np.array(windows, dtype=np.float64, order="C")
    values[~is_usable_signal(values)] = 0
    _, exponents = np.frexp(abs(values).max(axis=-1, keepdims=True))
    np.ldexp(values, -exponents, out=values)  # scaling by a power of two is exact
    values -= values.mean(axis=-1, keepdims=True)
    return values


def compute_correlations(signals: RealArray, starts: IntArray, length: int) -> FloatArray:
    """Compute the Pearson correlation matrix of each window."""
    with np.errstate(all="ignore"):
        np.setbufsize(UFUNC_BUFFER_SIZE)  # `errstate` restores the size on exit
        stack = _compute_scatter_matrices(signals, starts, length)
    sums_of_squares = get_diagonal_view(stack)

    # A channel is out of range if it is flat, has missing samples, or has extreme units.
    is_in_range = sums_of_squares > MIN_SAFE_SUM_OF_SQUARES
    is_in_range &= sums_of_squares < MAX_SAFE_SUM_OF_SQUARES
    for index in np.flatnonzero(~is_in_range.all(axis=1)):
        window = signals[:, starts[index] : starts[index] + length]
        is_out_of_range = ~is_in_range[index]
        if is_usable_signal(window[is_out_of_range]).any():
            rescaled = _rescale_and_center(window)
            stack[index] = rescaled @ rescaled.T
        else:
            stack[index, is_out_of_range] = 0
            stack[index, :, is_out_of_range] = 0

    scales = invert_nonzero(np.sqrt(sums_of_squares))
    for batch in make_batch_slices(len(stack), CACHE_BATCH_SIZE // len(signals) ** 2):
        stack[batch] *= np.einsum("wi,wj->wij", scales[batch], scales[batch])
        stack[batch].clip(-1, 1, out=stack[batch])
    get_diagonal_view(stack)[:] = scales > 0
    return stack


def _compute_scatter_matrices(signals: RealArray, starts: IntArray, length: int) -> FloatArray:
    """Compute the sum of (x - mean x)(y - mean y) over each window, for all pairs of channels.

    If a window is a whole number of steps long, it is divided into blocks of one step, and each
    block is multiplied once for all the windows that contain it. The blocks are pooled as in an
    analysis of variance: the scatter within them plus the scatter between their means.
    Otherwise each window is a single block.
    """
    n_channels = len(signals)
    n_windows = len(starts)
    step = _find_constant_step(starts)
    shares_blocks = step >= MIN_POOLED_STEP and length % step == 0 and length // step < n_windows
    block_size = step if shares_blocks else length
    blocks_per_window = length // block_size
    block_starts = np.r_[starts, starts[-1] + block_size * np.arange(1, blocks_per_window)]

    products = np.empty((len(block_starts), n_channels, n_channels))
    shifted_means = np.empty((len(block_starts), n_channels))
    for batch, blocks in _iter_window_batches(signals, block_starts, block_size):
        # The shifted-data algorithm: subtracting the first sample instead of the mean saves a
        # pass, makes a flat channel exactly zero, and cancels at most log10(block_size) digits.
        shifted = np.subtract(blocks, blocks[..., :1], dtype=np.float64, order="C")
        shifted_means[batch] = shifted @ np.full(block_size, 1 / block_size)
        np.matmul(shifted, shifted.mT, out=products[batch])

    # Each of these arrays has the shape windows x channels x blocks_per_window.
    shifts = sliding_window_view(signals[:, block_starts].T, blocks_per_window, axis=0)
    within_means = sliding_window_view(shifted_means, blocks_per_window, axis=0)
    between_means = np.subtract(shifts, shifts[..., :1], dtype=np.float64) + within_means
    between_means -= between_means.mean(axis=-1, keepdims=True)

    # scatter = sum(products) + block_size * (between @ between.T - within @ within.T)
    factors = np.concatenate([between_means, within_means], axis=-1) * block_size**0.5
    signed_half_factors = factors * np.repeat([0.5, -0.5], blocks_per_window)
    for batch in make_batch_slices(n_windows, CACHE_BATCH_SIZE // n_channels**2):
        half_correction = factors[batch] @ signed_half_factors[batch].mT
        scatter = half_correction + half_correction.mT  # exactly symmetric, unlike the product
        for offset in range(blocks_per_window):
            scatter += products[offset : offset + n_windows][batch]
        products[batch] = scatter  # overwrites each window's first block; no later window uses it
    return products[:n_windows]


class Coherence:
    """A `Measure`: Welch's magnitude-squared coherence, averaged over a frequency band."""

    def __init__(
        self, window: int, sfreq: float, band: tuple[float, float], segment: int | None = None
    ) -> None:
        low, high = check_band(band, sfreq)
        if segment is None:
            segment = max(window // DEFAULT_SEGMENT_DIVISOR, MIN_SEGMENT_SAMPLES)
        check_count("segment", segment, MIN_SEGMENT_SAMPLES)
        self._segment_length = segment
        self._segment_step = segment - segment // 2
        if segment + self._segment_step > window:
            raise InputError(
                f"Coherence needs two segments of {segment:,} samples, overlapping by half, "
                f"but a window has {window:,} samples. Lengthen `window=`."
            )
        frequencies = np.fft.rfftfreq(segment, 1 / sfreq)
        self._band_bins = np.flatnonzero((frequencies >= low) & (frequencies <= high))
        if self._band_bins.size == 0:
            raise InputError(
                f"These windows resolve frequencies {frequencies[1]:.3g} Hz apart, and none lies "
                f"from {low:g} to {high:g} Hz. Widen `band=` or lengthen `window=`."
            )
        self._taper = np.hanning(segment + 1)[:-1]  # the periodic Hann window, as in SciPy

    def __call__(self, signals: RealArray, starts: IntArray, length: int) -> FloatArray:
        batches = _iter_window_batches(signals, starts, length)
        return np.concatenate([self._compute_batch(windows) for _, windows in batches])

    def _compute_batch(self, windows: RealArray) -> FloatArray:
        """Compute the coherence matrices of an array of windows x channels x samples."""
        values = _rescale_and_center(windows)
        n_windows, n_channels, _ = values.shape
        all_segments = sliding_window_view(values, self._segment_length, axis=-1)
        segments = all_segments[:, :, :: self._segment_step]
        tapered = segments - segments[..., :1]  # makes a constant segment exactly zero
        tapered -= tapered.mean(axis=-1, keepdims=True)
        tapered *= self._taper

        # The axes become frequencies x windows x channels x segments. With unit norm over the
        # segments, the squared magnitude of a cross-spectrum is the coherence.
        spectra = np.fft.rfft(tapered)[..., self._band_bins].transpose(3, 0, 1, 2).copy()
        spectra *= invert_nonzero(np.sqrt(np.vecdot(spectra, spectra).real))[..., None]
        total = np.zeros((n_windows, n_channels, n_channels))
        for spectrum in spectra:
            cross_spectrum = spectrum @ spectrum.conj().mT
            total += cross_spectrum.real**2 + cross_spectrum.imag**2
        coherence: FloatArray = (total + total.mT) / (2 * len(self._band_bins))
        get_diagonal_view(coherence)[:] = values.any(axis=-1)
        coherence.clip(0, 1, out=coherence)
        return coherence
