"""Frames: connectivity matrices that share no samples, which the test for changes compares.

A frame has one or two views. A stack and coherence have one, the matrix of a window. Correlation
has two, because slow and fast activity can have different communities: the correlation of the
low frequencies as they are, and that of all frequencies after prewhitening.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from heatwire._utils.arrays import Scalar, invert_nonzero
from heatwire._utils.types import BoolArray, FloatArray, IntArray, SingleArray
from heatwire.timeseries._connectivity import select_windows

SINGLE_TINY = np.finfo(np.float32).tiny  # added to a divisor that may be zero

# Connectivity fluctuates from frame to frame, so many short frames give more power than a few long
# ones. The first count that leaves a frame MIN_COEFFICIENTS is used.
FRAMES_PER_WINDOW = (4, 2, 1)
MIN_COEFFICIENTS = 5  # the degrees of freedom of a frame's correlations
FIRST_COEFFICIENT = 2  # cosines 0 and 1 are the mean and the trend of a frame
# Without a band. Prewhitening would give most of the weight to the amplifier noise above this.
MAX_FREQUENCY_HZ = 128.0
SLOW_BAND_DIVISOR = 4  # the lowest quarter of the frequencies: without a band, up to 32 Hz
MIN_RELATIVE_POWER = 1e-12  # rounding error, which prewhitening must not amplify
# Decimation keeps the cost of the transform nearly independent of the sampling rate.
MIN_SAMPLES_PER_CYCLE = 2.5  # of the highest frequency; a margin above Nyquist's 2
MIN_DECIMATED_SAMPLES = 64  # in a window, so that a low band keeps enough coefficients
MAX_UNSCALED_EXPONENT = 30  # of 2; sums of squares of such samples still fit single precision
# Doubling a lag doubles the variogram while frames are dependent, and leaves it constant afterward.
VARIOGRAM_PLATEAU_RATIO = 1.25


@dataclass(frozen=True)
class Frames:
    """A series of frames.

    Attributes
    ----------
    times : ndarray of shape (frames,)
        The center of each frame, in seconds.
    weights : ndarray of shape (frames, views, pairs)
        The upper triangle of each matrix, with 0 for a pair that has an unusable channel.
    is_usable : ndarray of shape (frames, channels)
        False where a channel is flat or has missing samples.
    """

    times: FloatArray
    weights: SingleArray
    is_usable: BoolArray

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, selection: slice) -> "Frames":
        return Frames(self.times[selection], self.weights[selection], self.is_usable[selection])

    def select_channels(self, indices: IntArray) -> "Frames":
        """Return the frames of the channels at `indices`, in that order."""
        n_channels = self.is_usable.shape[1]
        pair_indices = build_symmetric_matrices(np.arange(self.weights.shape[-1]), n_channels)
        selected_pairs = extract_pairs(pair_indices[np.ix_(indices, indices)])
        return Frames(self.times, self.weights[..., selected_pairs], self.is_usable[:, indices])


FrameConsumer = Callable[[Frames], None]


def concatenate_frames(batches: Sequence[Frames]) -> Frames:
    """Join batches of frames in order."""
    return Frames(
        np.concatenate([batch.times for batch in batches]),
        np.concatenate([batch.weights for batch in batches]),
        np.concatenate([batch.is_usable for batch in batches]),
    )


@lru_cache(maxsize=2)
def _get_pair_indices(n_channels: int) -> IntArray:
    """Return the flat indices of the upper triangle of a square matrix."""
    return np.flatnonzero(~np.tri(n_channels, dtype=np.bool_))


def extract_pairs(matrices: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return the upper triangle of each matrix, along the last axis."""
    *leading_shape, _, n_channels = matrices.shape
    flattened = matrices.reshape(*leading_shape, n_channels**2)
    return flattened.take(_get_pair_indices(n_channels), axis=-1)


def build_symmetric_matrices(pairs: NDArray[Scalar], n_channels: int) -> NDArray[Scalar]:
    """Invert `extract_pairs`, with zeros on the diagonal."""
    flattened = np.zeros((*pairs.shape[:-1], n_channels**2), dtype=pairs.dtype)
    flattened[..., _get_pair_indices(n_channels)] = pairs
    upper = flattened.reshape(*pairs.shape[:-1], n_channels, n_channels)
    return np.add(upper, upper.mT)


def convert_to_frames(times: FloatArray, matrices: FloatArray, is_usable: BoolArray) -> Frames:
    """Make one frame of each matrix, scaled so that any unit fits single precision."""
    pairs = extract_pairs(matrices)
    pairs *= invert_nonzero(abs(pairs).max(axis=1, keepdims=True, initial=0))
    return Frames(times, pairs[:, None].astype(np.float32), is_usable)


class FrameTransform:
    """Splits windows of `window_length` samples into frames, and correlates their channels.

    The discrete cosine transform is orthogonal, so the correlation of its coefficients is that of
    the signals. Prewhitening divides each coefficient by its root mean square over the channels.
    That is one zero-phase filter for all channels, so it keeps their phase relations. It is fitted
    within the frame, so it follows a changing spectrum and leaves the frames independent.
    """

    def __init__(self, window_length: int, sfreq: float, band: tuple[float, float] | None) -> None:
        from scipy.fft import prev_fast_len

        low, high = (0.0, MAX_FREQUENCY_HZ) if band is None else map(float, band)
        max_decimation = window_length / MIN_DECIMATED_SAMPLES
        decimation = max(int(min(sfreq / (MIN_SAMPLES_PER_CYCLE * high), max_decimation)), 1)
        for n_frames in FRAMES_PER_WINDOW:
            length = prev_fast_len(max(window_length // n_frames // decimation, 1), real=True)
            coefficients_per_hz = 2 * length * decimation / sfreq
            first = max(round(low * coefficients_per_hz), FIRST_COEFFICIENT)
            stop = min(round(high * coefficients_per_hz) + 1, length)
            if stop - first >= MIN_COEFFICIENTS:
                break
        self._decimation = decimation
        self._frame_length = length * decimation
        self._coefficients = slice(min(first, length - 1), max(stop, first + MIN_COEFFICIENTS))
        self._sample_offsets = np.arange(n_frames) * (window_length // n_frames)
        self._time_offsets = (
            self._sample_offsets + (self._frame_length - window_length) / 2
        ) / sfreq

    def compute_frames(
        self,
        signals: FloatArray,
        starts: IntArray,
        times: FloatArray,
        is_flat: BoolArray,
        *,
        has_average_reference: bool,
    ) -> Frames:
        """Compute the frames of the windows that begin at `starts` and are centered at `times`."""
        from scipy.fft import dct

        is_active = ~is_flat.repeat(len(self._sample_offsets), axis=0)
        with np.errstate(all="ignore"):  # an inactive channel may be infinite, and is discarded
            samples = self._extract_samples(signals, starts)
            if has_average_reference:
                totals = samples.sum(axis=1, where=is_active[..., None])
                averages = totals / is_active.sum(axis=1, keepdims=True)
                samples = samples - averages[:, None]
            single_samples = _convert_to_single(samples, is_active)
        coefficients = dct(single_samples, overwrite_x=True)[..., self._coefficients]

        # The spectrum is the mean over the channels, each scaled to unit power.
        powers = np.square(coefficients)
        channel_powers = powers @ np.ones(powers.shape[2], dtype=np.float32)
        spectra = (1 / (channel_powers[:, None] + SINGLE_TINY)) @ powers
        prewhitened = coefficients * (spectra + MIN_RELATIVE_POWER) ** -0.5
        slow = coefficients[..., : max(powers.shape[2] // SLOW_BAND_DIVISOR, MIN_COEFFICIENTS)]

        views = [normalize_rows(view) for view in (slow, prewhitened)]
        weights = np.stack([extract_pairs(view @ view.mT) for view in views], axis=1)
        frame_times = np.add.outer(times, self._time_offsets).ravel()
        return Frames(frame_times, weights, channel_powers > 0)

    def _extract_samples(self, signals: FloatArray, starts: IntArray) -> FloatArray:
        """Return frames x channels x samples, decimated by summing consecutive samples."""
        frame_starts = np.add.outer(starts, self._sample_offsets).ravel()
        samples = select_windows(signals, frame_starts, self._frame_length)
        if self._decimation == 1:
            return samples
        groups = samples.reshape(-1, self._decimation)
        return (groups @ np.ones(self._decimation)).reshape(*samples.shape[:2], -1)


def _convert_to_single(samples: FloatArray, is_active: BoolArray) -> SingleArray:
    """Remove the offset and any extreme unit from an array of frames x channels x samples."""
    # The ends of the frames give each channel's order of magnitude, which is all that is needed.
    magnitudes = np.maximum(abs(samples[..., 0]), abs(samples[..., -1]))
    _, exponents = np.frexp(magnitudes.max(axis=0, where=is_active, initial=0))
    if abs(exponents).max() > MAX_UNSCALED_EXPONENT:
        samples = np.ldexp(samples, -exponents[:, None])
    single_samples = np.empty(samples.shape, dtype=np.float32)
    # Subtracting the first sample also makes a constant channel exactly zero.
    np.subtract(samples, samples[..., :1], out=single_samples, casting="same_kind")
    single_samples[~is_active] = 0
    return single_samples


def normalize_rows(vectors: SingleArray) -> SingleArray:
    """Scale each vector along the last axis to unit length. A zero vector stays zero."""
    # For short rows, `einsum` is faster than `vecdot` and than broadcasting.
    squared_norms = np.einsum("...k,...k->...", vectors, vectors)
    scales = 1 / np.sqrt(squared_norms + SINGLE_TINY)
    normalized: SingleArray = np.einsum("...k,...->...k", vectors, scales)
    return normalized
