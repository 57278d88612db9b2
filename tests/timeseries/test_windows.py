"""Windows of a recording, and their references and filters."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import butter, sosfilt, sosfiltfilt

from heatwire import read_recording, sliding_correlation
from heatwire.errors import InputError
from heatwire.timeseries import _signal_windows
from heatwire.timeseries._bipolar import apply_bipolar_reference, parse_bipolar_contacts
from heatwire.timeseries._filters import BandPass, LineFilter
from heatwire.timeseries._signal_windows import SignalWindows


def make_noise(channel_count=6, sample_count=10_000, exponent=1, seed=0):
    """Return noise of unit variance whose power falls as 1 / frequency ** exponent."""
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=(channel_count, sample_count)))
    spectrum *= np.maximum(np.arange(spectrum.shape[1]), 1) ** (-exponent / 2)
    signals = np.fft.irfft(spectrum, sample_count)
    return signals / signals.std(axis=1, keepdims=True)


def make_line_noise(line_frequency, sfreq, amplitude=3.0, drift=0.1, sample_count=10_000):
    """Return six channels of line noise that drifts in frequency and amplitude, with a harmonic."""
    times = np.arange(sample_count) / sfreq
    frequencies = line_frequency + drift * np.sin(times / 2)
    channel_offsets = np.arange(6)[:, None]
    phases = 2 * np.pi * np.cumsum(frequencies) / sfreq + channel_offsets
    envelope = amplitude * (1 + 0.2 * np.sin(times))
    return envelope * (np.cos(phases) + 0.2 * np.cos(3 * phases))


def make_windows(signals, sfreq=500, labels=None, bad_spans=(), start=None, stop=None, **options):
    recording = read_recording(signals, sfreq=sfreq, labels=labels, bad_spans=bad_spans)
    return SignalWindows(recording.between(start, stop), **options)


def compute_matrices(windows, indices=None):
    return np.array(list(windows.iter_matrices(np.array(indices or range(len(windows))))))


@pytest.mark.parametrize(
    ("line_frequency", "sfreq"), [(50, 500), (60, 999.412), (59.7, 512), (50.3, 2048)]
)
def test_signal_windows_detects_and_removes_drifting_mains(line_frequency, sfreq):
    signals = make_noise() + 1e4
    expected = compute_matrices(make_windows(signals, sfreq))
    signals += make_line_noise(line_frequency, sfreq)
    windows = make_windows(signals, sfreq)
    assert windows.notch == pytest.approx(line_frequency, abs=0.11)
    assert f"mains at {round(line_frequency)} Hz" in windows.notes[0]
    assert abs(compute_matrices(windows) - expected).max() < 0.04
    for disabled in (None, False):
        unfiltered = compute_matrices(make_windows(signals, sfreq, notch=disabled))
        assert abs(unfiltered - expected).max() > 0.7


def test_detect_line_frequency_finds_intermittent_line_and_harmonic():
    signals = make_noise(sample_count=60_000)
    signals[:2, 20_000:30_000] += make_line_noise(50, 500, amplitude=1)[:2]
    assert make_windows(signals).notch == pytest.approx(50, abs=0.1)
    third_harmonic = np.cos(2 * np.pi * 180 * np.arange(10_000) / 500)
    assert make_windows(make_noise() + 0.2 * third_harmonic).notch == pytest.approx(60, abs=0.05)


@pytest.mark.parametrize("line_frequency", [50, 60])
def test_detect_line_frequency_finds_short_burst(line_frequency):
    noise = make_noise(sample_count=150_000) + 1e4
    noise[5, 1000:2000] = np.nan
    assert make_windows(noise).notch is None
    for start in (0, 40_300, 77_777, 147_500):
        signals = noise.copy()
        burst = make_line_noise(line_frequency, 500, amplitude=1, sample_count=2500)
        signals[:3, start : start + 2500] += burst[:3]
        windows = make_windows(signals, bad_spans=[(100.3, 101)])
        assert windows.notch == pytest.approx(line_frequency, abs=0.2)


@pytest.mark.parametrize("exponent", [0, 1, 2, 4])
@pytest.mark.parametrize(
    ("sfreq", "seconds"), [(0.5, 900), (104, 9), (128, 2), (500, 1), (256, 30)]
)
def test_detect_line_frequency_ignores_noise(exponent, sfreq, seconds):
    for seed in range(5):
        noise = make_noise(32, int(sfreq * seconds), exponent, seed)
        assert make_windows(noise, sfreq).notch is None


def test_detect_line_frequency_ignores_rhythms_and_artifacts():
    signals = make_noise()
    signals[0] += 20 * sosfilt(butter(2, (44, 56), "bandpass", fs=500, output="sos"), signals[1])
    signals[2, 777] = 1e6
    signals[3] = 0
    signals[4] = np.sin(2 * np.pi * 10 * np.arange(10_000) / 500)
    signals[5, 5000:] = np.nan
    assert make_windows(signals).notch is None


def test_choose_notch_prefers_spectrum_to_declared_frequency():
    def make_declared_windows(signals, sfreq=500):
        return SignalWindows(replace(read_recording(signals, sfreq=sfreq), line_frequency=50))

    assert make_declared_windows(make_noise()).notes == (
        "mains at 50 Hz and its harmonics removed (as the file states)",
    )
    assert make_declared_windows(make_noise(), sfreq=10).notch is None
    conflicting = make_declared_windows(make_noise() + make_line_noise(60, 500))
    assert round(conflicting.notch) == 60
    assert "the file states 50 Hz" in conflicting.notes[0]


def test_line_filter_does_not_leak_slow_rhythms():
    signals = make_noise(exponent=4)
    notched = signals.copy()
    LineFilter(60, 500).apply(notched)
    for array in (signals, notched):
        BandPass((70, 110), 500).apply(array)
    assert (notched - signals)[:, 500:-500].var() < 0.02 * signals[:, 500:-500].var()


@pytest.mark.parametrize("sample_count", [1, 2, 27, 64, 75, 5000])
@pytest.mark.parametrize(
    ("band", "design"),
    [((0.5, 4), ((0.5, 4), "bandpass")), ((0, 40), (40, "lowpass")), ((1, 250), (1, "highpass"))],
)
def test_band_pass_matches_scipy(sample_count, band, design):
    signals = make_noise()[:, :sample_count] + 10
    sections = butter(4, *design, fs=500, output="sos")
    expected = sosfiltfilt(sections, signals, padlen=min(6 * len(sections) + 3, sample_count - 1))
    BandPass(band, 500).apply(signals)
    np.testing.assert_allclose(signals, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window": 0.3, "step": 0.77},
        {"reference": "bipolar", "band": (20, 80)},
        {"reference": "average"},
        {"measure": "coherence", "band": (40, 70)},
    ],
)
def test_signal_windows_is_independent_of_chunk_size(monkeypatch, options):
    signals = (make_noise() + make_line_noise(60, 500))[:, :9_901]
    signals[1, 2000:3000] = 7
    labels = [f"A{number}" for number in range(6)]
    unchunked = make_windows(signals, 500, labels, [(9.1, 9.3)], **options)
    expected = compute_matrices(unchunked)
    monkeypatch.setattr(_signal_windows, "CHUNK_SIZE", 1500)
    chunked = make_windows(signals, 500, labels, [(9.1, 9.3)], **options)
    np.testing.assert_allclose(compute_matrices(chunked), expected, atol=1e-6)
    np.testing.assert_array_equal(chunked.flat, unchunked.flat)
    subset = [0, 3, 4, len(unchunked) - 1]
    np.testing.assert_allclose(compute_matrices(chunked, subset), expected[subset], atol=1e-6)


@pytest.mark.parametrize("fill_value", [0.0, np.nan, np.inf])
def test_signal_windows_keeps_flat_contacts_flat_after_filtering(fill_value):
    signals = make_noise() + make_line_noise(60, 500)
    signals[1, 1000:1500] = fill_value
    labels = [f"A{number}" for number in range(6)]
    for reference, channels in [(None, [1]), ("average", [1]), ("bipolar", [0, 1])]:
        windows = make_windows(signals, 500, labels, step=1, reference=reference)
        stack = compute_matrices(windows)
        assert np.argwhere(windows.flat).tolist() == [[2, channel] for channel in channels]
        assert np.isfinite(stack).all()
        assert not stack[2, channels].any()


def test_bipolar_reference_pairs_adjacent_contacts():
    names = ["POL A2", "EEG A1-Ref", "A4", "A5", "B'09", "B'10", "Cz", "A7", "D1#1", "D1#2"]
    signals = make_noise(10)
    coordinates = np.arange(30.0).reshape(10, 3)
    recording = replace(read_recording(signals, sfreq=500, labels=names), coordinates=coordinates)
    windows = SignalWindows(recording, reference="bipolar")
    assert windows.channel_names == ("A1-A2", "A4-A5", "B'09-B'10")
    assert windows.coordinates[:, 0].tolist() == [1.5, 7.5, 13.5]
    assert windows.notes[1:] == (
        "not paired across a missing contact: A2 and A4, A5 and A7",
        "left out, with no adjacent contact: Cz, A7, D1#1, D1#2",
    )
    differences = signals[[1, 2, 4]] - signals[[0, 3, 5]]
    bipolar_recording, _ = apply_bipolar_reference(recording)
    np.testing.assert_array_equal(bipolar_recording.signals, differences)
    np.testing.assert_allclose(
        compute_matrices(windows), sliding_correlation(differences, window=500)
    )


def test_signal_windows_keeps_clock_of_cropped_recording():
    signals = make_noise()
    recording = read_recording(signals, sfreq=500, events={"a": 1, "b": 5}, bad_spans=[(6, 6.5)])
    windows = SignalWindows(recording.between(3.2, 9.2), step=1)
    assert windows.times == pytest.approx([3.7, 4.7, 7.7, 8.7])
    assert windows.follows.tolist() == [False, True, False, True]
    np.testing.assert_allclose(windows.skipped_spans, [[5.2, 6.2], [6.2, 7.2]])
    assert [event.description for event in windows.events] == ["b"]
    np.testing.assert_allclose(compute_matrices(windows)[2], np.corrcoef(signals[:, 3600:4100]))
    assert len(SignalWindows(recording.between(18, 99))) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"notch": notch}, "below 250 Hz") for notch in (True, 0, 250, "on", [50, 100], np.nan)),
        *(({"start": start}, "runs from 0 to 20 s") for start in (20, "3", np.nan)),
        ({"start": 5, "stop": 4}, "earlier and a later"),
        ({"reference": "bipolar"}, "`labels=`"),
        (
            {"reference": "bipolar", "labels": [f"A{number}-A{number + 1}" for number in range(6)]},
            "already",
        ),
    ],
)
def test_signal_windows_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        make_windows(make_noise(), **options)


def test_detect_line_frequency_in_real_ecog(data_directory):
    pytest.importorskip("mne")
    windows = SignalWindows(read_recording(data_directory / "ecog_mne/sample_ecog.edf"))
    assert windows.notch == pytest.approx(59.97, abs=0.02)


@pytest.mark.parametrize("row_length", [3, 5, 10])
def test_bipolar_reference_does_not_pair_distant_contacts(row_length):
    grid = np.array([(x, y, 0) for y in range(2) for x in range(row_length)], dtype=float)
    names = [f"G{number + 1}" for number in range(len(grid))]
    recording = read_recording(make_noise(len(grid)), sfreq=500, labels=names, coordinates=grid)
    windows = SignalWindows(recording, reference="bipolar")
    assert len(windows.channel_names) == len(grid) - 2
    assert f"G{row_length}-G{row_length + 1}" not in windows.channel_names
    assert windows.notes[-1].endswith(f"grid's rows: G{row_length} and G{row_length + 1}")


def test_bipolar_reference_keeps_pairs_of_strip_with_unknown_distances():
    grid = np.array([(x, 0, 0) for x in range(10)], dtype=float)
    recording = read_recording(
        make_noise(10), sfreq=500, labels=[f"G{number}" for number in range(1, 11)]
    )
    grid[::2] = np.nan
    assert len(SignalWindows(replace(recording, coordinates=grid), reference="bipolar").notes) == 1


@pytest.mark.parametrize(("size", "expected"), [(18, []), (20, [5, 10, 15]), (32, [8, 16, 24])])
def test_bipolar_reference_infers_rows_from_grid_size(size, expected):
    names = [f"G{number}" for number in range(1, size + 1)]
    windows = make_windows(make_noise(size), labels=names, reference="bipolar")
    actual = [
        number
        for number in range(1, size)
        if f"G{number}-G{number + 1}" not in windows.channel_names
    ]
    assert actual == expected
    assert all(f"G{number} and G{number + 1}" in windows.notes[1] for number in expected)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["A1-A2", "A2-A3", "B2-B3"], True),
        (["POL A'01-02", "POL A'2 - A'3"], True),
        (["EEG Fz-Cz", "EEG CZ-PZ"], True),
        (["T8-P8-0", "P8-O2"], True),
        (["A1-2", "B2-3"], False),
        (["C3-A2", "F3-A2", "O1-A2"], False),
        (["A1-Ref", "A2-Ref", "B1-B2"], False),
        (["Left-Caudate", "Left-Putamen", "B1-B2"], False),
    ],
)
def test_parse_bipolar_contacts_finds_shared_contact(names, expected):
    first, second, *_ = parse_bipolar_contacts(names)
    actual = bool(set(first) & set(second))
    assert actual == expected
