"""Recordings with and without a change of communities, for the tests and `make change-rates`.

Each has 32 channels in four communities, sampled at 256 Hz. A case takes a random generator, and
returns the signals and the options to track them with.
"""

from functools import partial

import numpy as np
from scipy import fft, io, signal

from heatwire import read_recording, track_communities
from heatwire.communities._change_scan import ChangeScanner
from heatwire.communities._crossover import Partitioner
from heatwire.timeseries._signal_windows import SignalWindows

SFREQ = 256
N_CHANNELS = 32
N_COMMUNITIES = 4
DURATION = 60
CHANGE_TIME = DURATION / 2
IS_LATE = np.arange(DURATION * SFREQ) >= CHANGE_TIME * SFREQ


def scan_signals(signals, sfreq=SFREQ, notch=None, **options):
    """Return the `changes` of `track_communities`, without partitioning every window.

    Simulated signals have no mains, so by default no time is spent in looking for it.
    """
    windows = SignalWindows(read_recording(signals, sfreq=sfreq), notch=notch, **options)
    scanner = ChangeScanner(windows.channel_names, Partitioner(resolution=1.0, seed=0))
    for _ in windows.iter_matrices(np.arange(len(windows)), scanner.add_frames):
        pass
    return scanner.finish_scan()


def draw_noise(rng, n_rows, duration=DURATION, exponent=1, lowest_hz=0):
    """Draw rows of unit variance whose power falls as 1/f^exponent from `lowest_hz` up."""
    frequencies = fft.rfftfreq(duration * SFREQ, 1 / SFREQ)
    amplitudes = frequencies.clip(frequencies[1]) ** (-exponent / 2) * (frequencies >= lowest_hz)
    white_spectra = rng.normal(size=(n_rows, 2 * len(frequencies))).view(complex)
    noise = fft.irfft(white_spectra * amplitudes)
    return noise / noise.std(axis=1, keepdims=True)


def draw_labels(rng):
    return rng.permutation(N_CHANNELS) % N_COMMUNITIES


def draw_signals(rng, r=0.5, labels=None, source_gains=1, **noise_options):
    """Draw channels that correlate at `r` within a community; the first two are anticorrelated.

    `labels` has shape (channels,), or (channels, samples) if it changes.
    """
    if labels is None:
        labels = draw_labels(rng)
    sources = draw_noise(rng, N_COMMUNITIES, **noise_options)
    sources[1] = 0.8 * sources[1] - 0.6 * sources[0]
    sources *= source_gains
    shared = sources[labels] if labels.ndim == 1 else np.take_along_axis(sources, labels, axis=0)
    return np.sqrt(r) * shared + np.sqrt(1 - r) * draw_noise(rng, N_CHANNELS, **noise_options)


def draw_planted_move(rng, r, n_moving=8):
    """Return signals in which `n_moving` channels move at `CHANGE_TIME`, and their indices."""
    before = draw_labels(rng)
    moving = np.sort(rng.choice(N_CHANNELS, n_moving, replace=False))
    after = before.copy()
    after[moving] = (before[moving] + rng.integers(1, N_COMMUNITIES, n_moving)) % N_COMMUNITIES
    labels = np.where(IS_LATE, after[:, None], before[:, None])
    return draw_signals(rng, r, labels), moving


def draw_surrogate(rng, signals):
    """Randomize the phases of all channels alike, which keeps the cross-spectrum."""
    n_samples = signals.shape[1]
    # The transform is periodic, so the two ends are made to meet.
    ramps = np.outer(signals[:, -1] - signals[:, 0], np.linspace(0, 1, n_samples))
    spectra = fft.rfft(signals - ramps)
    return fft.irfft(spectra * np.exp(1j * rng.uniform(0, 2 * np.pi, spectra.shape[1])), n_samples)


def draw_stationary(rng, r=0.5, duration=DURATION, **options):
    return draw_signals(rng, r, duration=duration), options


def draw_strength_step(rng):
    return draw_signals(rng, np.where(IS_LATE, 0.7, 0.2)), {}


def draw_source_step(rng):
    gains = np.ones((N_COMMUNITIES, len(IS_LATE)))
    gains[2, IS_LATE] = 4
    return draw_signals(rng, 0.3, source_gains=gains), {}


def draw_reference_step(rng):
    return draw_signals(rng) + np.where(IS_LATE, 3, 0.3) * draw_noise(rng, 1), {}


def draw_slowing(rng):
    labels = draw_labels(rng)
    slow = draw_signals(rng, labels=labels, exponent=3, lowest_hz=0.3)
    return np.where(IS_LATE, slow, draw_signals(rng, labels=labels)), {}


def draw_spikes(rng):
    """Add 18 spikes with slow waves to eight channels, up to 15 times as large as the rest."""
    windows = signal.windows
    waveform = np.r_[windows.gaussian(SFREQ // 10, 3), -0.4 * windows.hann(SFREQ // 3)]
    impulses = np.zeros(len(IS_LATE))
    impulses[rng.choice(len(impulses), 18)] = rng.uniform(0.5, 1.5, 18)
    signals = draw_signals(rng)
    signals[:8] += rng.uniform(4, 10, (8, 1)) * np.convolve(impulses, waveform, "same")
    return signals, {}


def draw_artifacts(rng):
    """Add three artifacts of 1 s, each with its own random gain in every channel."""
    signals = draw_signals(rng)
    for start in rng.choice(len(IS_LATE) - SFREQ, 3):
        waveform = signal.windows.hann(SFREQ) * draw_noise(rng, 1, duration=1, exponent=2)
        signals[:, start : start + SFREQ] += rng.normal(0, 8, (N_CHANNELS, 1)) * waveform
    return signals, {}


def draw_volume_conduction(rng):
    rows, columns = np.divmod(np.arange(N_CHANNELS), 8)
    squared_distances = (
        np.subtract.outer(rows, rows) ** 2 + np.subtract.outer(columns, columns) ** 2
    )
    return np.exp(-squared_distances / 2) @ draw_signals(rng), {}


def draw_prefiltered(rng, band):
    """Filter the signals beforehand, so that heatwire is not told of their band."""
    sections = signal.butter(4, band, "bandpass", fs=SFREQ, output="sos")
    return signal.sosfiltfilt(sections, draw_signals(rng)), {}


def draw_flat_community(rng):
    labels = draw_labels(rng)
    signals = draw_signals(rng, labels=labels)
    signals[np.outer(labels == 1, IS_LATE)] = 0
    return signals, {}


def load_real_recordings(data_directory):
    """Load every real intracranial recording, by name."""
    depth = io.loadmat(data_directory / "seizure_depth/EEG72s.mat")["EEG72s"].T
    onset = np.load(data_directory / "ecog_pt01/pt01_sz1_converted.npy")
    recordings = {
        "depth": read_recording(depth, sfreq=256),
        "MNE": read_recording(data_directory / "ecog_mne/sample_ecog.edf"),
        "pt01": read_recording(onset, sfreq=1000),
    }
    for number in range(1, 5):
        path = data_directory / f"seizure_kramer/sz{number}_converted.npz"
        for epoch in ("preictal", "ictal"):
            recordings[f"Kramer {number} {epoch}"] = read_recording(path, sfreq=400, variable=epoch)
    return recordings


def load_seizure_epochs(data_directory):
    """Return the preictal and the ictal track of each real seizure, by name."""
    recordings = load_real_recordings(data_directory)
    depth = track_communities(recordings["depth"])
    epochs = {"depth": (depth.between(2, 18), depth.between(22, 50))}
    for number in range(1, 5):
        names = [f"Kramer {number} preictal", f"Kramer {number} ictal"]
        epochs[f"Kramer {number}"] = tuple(track_communities(recordings[name]) for name in names)
    return epochs


def split_in_half(track):
    middle = track.times.mean()
    return track.between(None, middle), track.between(middle, None)


NULL_CASES = {
    "r = 0.5": draw_stationary,
    "r = 0.2": partial(draw_stationary, r=0.2),
    "r = 0.1": partial(draw_stationary, r=0.1),
    "Independent channels": partial(draw_stationary, r=0),
    "r steps from 0.2 to 0.7": draw_strength_step,
    "One source grows fourfold": draw_source_step,
    "A common reference grows tenfold": draw_reference_step,
    "The spectrum slows": draw_slowing,
    "Interictal spikes": draw_spikes,
    "Three artifacts": draw_artifacts,
    "Volume conduction": draw_volume_conduction,
    "One community goes flat": draw_flat_community,
    "Band of 1 to 4 Hz": partial(draw_stationary, band=(1, 4)),
    "Band of 8 to 10 Hz": partial(draw_stationary, band=(8, 10)),
    "Filtered beforehand to 1 to 4 Hz": partial(draw_prefiltered, band=(1, 4)),
    "Filtered beforehand to 8 to 10 Hz": partial(draw_prefiltered, band=(8, 10)),
    "Coherence from 8 to 30 Hz": partial(draw_stationary, measure="coherence", band=(8, 30)),
    "Ten minutes": partial(draw_stationary, duration=600),
}
