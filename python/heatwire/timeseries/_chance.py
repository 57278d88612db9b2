"""Properties of the signals that decide how independent channels correlate by chance."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from heatwire._utils.arrays import invert_nonzero
from heatwire._utils.types import FloatArray

EXCERPT_COUNT = 48  # their pairs estimate an autocorrelation to about 0.01
MAX_EXCERPT_WINDOWS = 16  # in window lengths; the longest lag is half an excerpt
MAX_EXCERPT_FRACTION = 2 / 3  # of the signals, so that the excerpts start at different times
HOPS_PER_WINDOW = 2  # the resolution of the lag
MIN_SIGNAL_WINDOWS = 6  # in window lengths; shorter signals give no usable estimate

# 1/f noise has an autocorrelation of 0.025 at a lag of one window, which the verdict's margin
# covers. The limit is MAX_AUTOCORRELATION + SINGLE_WINDOW_MARGIN / window lengths: in a short
# recording the estimate is noisier, and the standard error of the verdict covers more.
MAX_AUTOCORRELATION = 0.028
SINGLE_WINDOW_MARGIN = 1.1

# The variance of the sum of the channels, over the sum of their variances. It is 1 for independent
# channels and 0 after an average reference, and between them if channels were then left out.
MAX_REFERENCED_VARIANCE_RATIO = 0.75


def estimate_decorrelation_gap(
    signals: FloatArray, window_length: int, n_window_lengths: float
) -> float:
    """Estimate the gap, in window lengths, after which chance correlations do not repeat.

    Signals in a narrow or low band keep their phase for longer than a window, so windows that share
    no samples still have similar chance correlations. `signals` are a part of the recording, and
    `n_window_lengths` is the duration that all of its windows cover.
    """
    if signals.shape[1] < MIN_SIGNAL_WINDOWS * window_length:
        return 0.0
    correlations = _compute_chance_correlations(signals, window_length)
    products = correlations @ correlations.T
    max_autocorrelation = MAX_AUTOCORRELATION + SINGLE_WINDOW_MARGIN / n_window_lengths
    max_autocovariance = max_autocorrelation * products.diagonal().mean()
    lag = HOPS_PER_WINDOW
    while lag < len(products) // 2 and products.diagonal(lag).mean() > max_autocovariance:
        lag += 1
    return lag / HOPS_PER_WINDOW - 1


def _compute_chance_correlations(signals: FloatArray, window_length: int) -> FloatArray:
    """Correlate excerpts with time-reversed excerpts, and return an array of windows x pairs.

    Reversal keeps the spectrum of a signal and destroys its relation to the others, so these
    correlations are due to chance whether or not the channels form communities.
    """
    n_channels, n_samples = signals.shape
    length = min(MAX_EXCERPT_WINDOWS * window_length, int(MAX_EXCERPT_FRACTION * n_samples))
    starts = np.linspace(0, n_samples - length, EXCERPT_COUNT).astype(int)
    stride = max(n_channels / EXCERPT_COUNT, 1)
    channels = (stride * np.arange(EXCERPT_COUNT)).astype(int) % n_channels
    excerpts = sliding_window_view(signals, length, axis=1)[channels, starts]
    windows = _extract_centered_windows(excerpts, window_length, window_length // HOPS_PER_WINDOW)
    windows *= invert_nonzero(np.sqrt(np.vecdot(windows, windows)))[..., None]
    correlations: FloatArray = windows @ windows[::-1, :, ::-1].copy().mT
    return correlations.reshape(len(windows), -1)


def is_average_referenced(signals: FloatArray, window_length: int) -> bool:
    """Return whether the channels largely cancel in their sum, in most windows."""
    windows = _extract_centered_windows(signals, window_length, window_length)
    sums = windows.sum(axis=1)
    limits = MAX_REFERENCED_VARIANCE_RATIO * np.vecdot(windows, windows).sum(axis=1)
    return bool(2 * np.count_nonzero(np.vecdot(sums, sums) < limits) > len(windows))


def _extract_centered_windows(signals: FloatArray, length: int, step: int) -> FloatArray:
    """Return an array of windows x channels x samples, with zeros for a missing channel."""
    windows = sliding_window_view(signals, length, axis=1)[:, ::step].swapaxes(0, 1).copy()
    windows[~np.isfinite(windows).all(axis=2)] = 0
    windows *= invert_nonzero(abs(windows).max(axis=(1, 2), keepdims=True))  # against overflow
    windows -= windows.mean(axis=2, keepdims=True)
    return windows
