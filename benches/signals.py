"""Windowed measures and filters against NumPy, SciPy and MNE."""

from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy.signal import butter, coherence, iirnotch, sosfiltfilt, tf2sos

import heatwire as hw
from harness import compare_with_fastest
from heatwire.timeseries._filters import BandPass, LineFilter

SAMPLED_WINDOW_COUNT = 4  # slow baselines run on this many windows, and their time is scaled
BAND_HZ = (8, 30)
LINE_FREQUENCY_HZ = 60


def compute_scipy_coherence(window, sfreq):
    frequencies, values = coherence(window[:, None], window[None], sfreq, nperseg=sfreq // 4)
    low, high = BAND_HZ
    return values[..., (frequencies >= low) & (frequencies <= high)].mean(axis=-1)


def compute_mne_coherence(window, sfreq):
    from mne_connectivity import spectral_connectivity_epochs

    segment_length = sfreq // 4
    starts = range(0, sfreq - segment_length + 1, segment_length // 2)
    return spectral_connectivity_epochs(
        np.array([window[:, start : start + segment_length] for start in starts]),
        method="coh",
        mode="fourier",
        sfreq=sfreq,
        fmin=BAND_HZ[0],
        fmax=BAND_HZ[1],
        faverage=True,
        verbose="error",
    )


def iter_measure_rows(n_channels, sfreq, n_windows):
    """Yield the rows for windows of one second that overlap by half."""
    signals = np.random.default_rng(0).normal(size=(n_channels, (n_windows + 1) * sfreq // 2))
    windows = [signals[:, index * sfreq // 2 :][:, :sfreq] for index in range(n_windows)]
    description = f"{n_windows:,} windows of {n_channels} channels"
    yield compare_with_fastest(
        f"sliding_correlation, {description}",
        lambda: hw.sliding_correlation(signals, window=sfreq),
        {"numpy.corrcoef loop": lambda: np.array([np.corrcoef(window) for window in windows])},
    )

    def run_on_sample(compute_coherence):
        return [compute_coherence(window, sfreq) for window in windows[:SAMPLED_WINDOW_COUNT]]

    baselines = {"scipy.signal.coherence loop": partial(run_on_sample, compute_scipy_coherence)}
    if find_spec("mne_connectivity"):
        baselines["mne-connectivity loop"] = partial(run_on_sample, compute_mne_coherence)
    yield compare_with_fastest(
        f"sliding_coherence, {description}",
        lambda: hw.sliding_coherence(signals, window=sfreq, sfreq=sfreq, band=BAND_HZ),
        baselines,
        baseline_scale=n_windows / SAMPLED_WINDOW_COUNT,
    )


def iter_filter_rows(n_channels):
    sfreq = 1000
    signals = np.random.default_rng(0).normal(size=(n_channels, 30 * sfreq))
    harmonics = np.arange(LINE_FREQUENCY_HZ, sfreq // 2, LINE_FREQUENCY_HZ)
    notch_sos = np.vstack([tf2sos(*iirnotch(harmonic, Q=30, fs=sfreq)) for harmonic in harmonics])
    band_sos = butter(4, BAND_HZ, "bandpass", fs=sfreq, output="sos")
    notch_baselines = {"scipy.signal.sosfiltfilt": partial(sosfiltfilt, notch_sos, signals)}
    band_baselines = {"scipy.signal.sosfiltfilt": partial(sosfiltfilt, band_sos, signals)}
    if find_spec("mne"):
        from mne.filter import filter_data, notch_filter

        notch_baselines["MNE's notch_filter"] = partial(
            notch_filter, signals, sfreq, harmonics, verbose=False
        )
        band_baselines["MNE's filter_data"] = partial(
            filter_data, signals, sfreq, *BAND_HZ, verbose=False
        )
    description = f"30 s of {n_channels} channels at 1 kHz"
    yield compare_with_fastest(
        f"Removing mains, {description}",
        lambda: LineFilter(LINE_FREQUENCY_HZ, sfreq).apply(signals.copy()),
        notch_baselines,
    )
    yield compare_with_fastest(
        f"Band-pass, {description}",
        lambda: BandPass(BAND_HZ, sfreq).apply(signals.copy()),
        band_baselines,
    )


def iter_rows():
    yield from iter_measure_rows(n_channels=16, sfreq=500, n_windows=3600)
    yield from iter_measure_rows(n_channels=128, sfreq=1000, n_windows=240)
    for n_channels in (4, 16, 128):
        yield from iter_filter_rows(n_channels)
