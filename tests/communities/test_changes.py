"""`track.changes`, and the frames, the segmentation and the test behind it."""

import pickle
import tracemalloc
from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy import stats

import heatwire as hw
from communities.change_cases import (
    CHANGE_TIME,
    NULL_CASES,
    SFREQ,
    draw_planted_move,
    draw_surrogate,
    load_real_recordings,
    scan_signals,
)
from heatwire._utils.statistics import correct_by_holm
from heatwire.communities import _change_scan
from heatwire.communities._crossover import (
    Partitioner,
    Side,
    run_crossover_test,
    standardize_frames,
)
from heatwire.synthetic import planted_recording
from heatwire.timeseries._frames import FrameTransform, convert_to_frames

SIGNALS, MOVING = draw_planted_move(np.random.default_rng(0), 0.5)
MOVING_NAMES = tuple(map(str, MOVING))


@pytest.fixture(scope="module")
def track():
    return hw.track_communities(SIGNALS, sfreq=SFREQ)


def assert_finds_planted_time(changes):
    np.testing.assert_allclose(changes.times[changes.significant], [CHANGE_TIME], atol=3)
    assert changes.significant.sum() == 1


def assert_finds_planted_move(changes, expected_channels=MOVING_NAMES):
    assert_finds_planted_time(changes)
    assert changes.channels[changes.significant.argmax()] == expected_channels


def draw_matrices(rng, labels, count, noise=0.3):
    errors = np.triu(rng.normal(0, noise, (count, len(labels), len(labels))), 1)
    return 0.5 * np.equal.outer(labels, labels) + errors + errors.mT


def make_frames(matrices):
    is_usable = np.ones(matrices.shape[:2], dtype=bool)
    return convert_to_frames(np.arange(len(matrices), dtype=float), matrices, is_usable)


def correlate_pairs(first, second):
    upper = np.triu_indices(len(first), 1)
    return np.corrcoef(first[upper], second[upper])[0, 1]


def test_frame_transform_matches_explicit_cosine_sums():
    signals = np.random.default_rng(1).normal(size=(5, 256)).cumsum(axis=1) + 1e7
    actual = FrameTransform(256, 256, None).compute_frames(
        signals, np.array([0]), np.array([0.5]), np.zeros((1, 5), bool), has_average_reference=False
    )
    assert actual.times.tolist() == [0.125, 0.375, 0.625, 0.875]
    cosines = np.cos(np.pi * np.outer(np.arange(64) + 0.5, np.arange(2, 64)) / 64)
    for weights, samples in zip(actual.weights, np.hsplit(signals, 4), strict=True):
        coefficients = (samples - samples.mean(axis=1, keepdims=True)) @ cosines
        powers = coefficients**2 / (coefficients**2).sum(axis=1, keepdims=True)
        views = [coefficients[:, :15], coefficients / np.sqrt(powers.mean(axis=0))]
        expected = [
            [x @ y / np.sqrt((x @ x) * (y @ y)) for x, y in combinations(view, 2)] for view in views
        ]
        np.testing.assert_allclose(weights, expected, atol=1e-4)


def test_run_crossover_test_matches_scipy():
    rng = np.random.default_rng(2)
    partitions = np.array([[0, 0, 0, 1, 1, 1, 2, 2], [2, 2, 1, 1, 1, 1, 0, 0]])
    stacks = [draw_matrices(rng, labels, 9) for labels in partitions]
    templates = [np.equal.outer(labels, labels) for labels in partitions]
    expected = []
    for stack, (own, other) in zip(stacks, [templates, templates[::-1]], strict=True):
        scores = [correlate_pairs(matrix, own) - correlate_pairs(matrix, other) for matrix in stack]
        expected.append(stats.ttest_1samp(scores, 0, alternative="greater").pvalue)
    sides = map(Side, partitions[:, None], map(make_frames, stacks))
    actual = run_crossover_test(*sides)
    assert actual.p_value == pytest.approx(max(expected), rel=1e-4)
    assert np.flatnonzero(actual.is_moving).tolist() == [2]


@pytest.mark.parametrize("seed", range(4))
def test_find_segment_limits_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    stacks = [draw_matrices(rng, rng.integers(3, size=8), count) for count in (5, 7, 6)]
    vectors = standardize_frames(make_frames(np.concatenate(stacks)))
    gram = vectors[:, 0] @ vectors[:, 0].T
    gram /= np.median(1 - gram.diagonal(1))

    def compute_total(limits):
        blocks = [gram[start:stop, start:stop] for start, stop in pairwise(limits)]
        return sum((block.sum() - block.trace()) / (len(block) - 1) - 1 for block in blocks)

    candidates = [[0, *inner, 18] for count in range(4) for inner in combinations(range(18), count)]
    expected = max(
        (limits for limits in candidates if min(np.diff(limits)) >= 4), key=compute_total
    )
    assert _change_scan.find_segment_limits(vectors) == expected


def test_correct_by_holm_is_monotonic_and_ignores_nan():
    actual = correct_by_holm(np.array([0.04, np.nan, 0.01, 0.011, 0.9]))
    np.testing.assert_allclose(actual, [0.08, np.nan, 0.04, 0.04, 0.9])


@pytest.mark.parametrize("name", NULL_CASES)
def test_changes_reports_nothing_without_change(name):
    for seed in range(1 if name == "Ten minutes" else 3):
        signals, options = NULL_CASES[name](np.random.default_rng(seed))
        actual = scan_signals(signals, **options)
        assert actual.is_tested
        assert not actual.significant.any()
        assert actual.summary().startswith("No significant change")


def test_changes_reports_nothing_in_surrogates_of_real_recordings(data_directory):
    rng = np.random.default_rng(0)
    for recording in load_real_recordings(data_directory).values():
        surrogate = draw_surrogate(rng, recording.signals)
        assert not scan_signals(surrogate, recording.sfreq, notch="auto").significant.any()


def test_changes_reports_planted_move_in_summary_and_table(track):
    assert_finds_planted_move(track.changes)
    assert f"8 channels moved: {', '.join(MOVING_NAMES)}." in track.summary()
    table = track.tables()["changes.tsv"]
    assert list(table) == ["time", "p_value", "significant", "n_channels", "channels"]
    assert table["channels"] == [", ".join(MOVING_NAMES)]
    assert table["p_value"].tolist() == scan_signals(SIGNALS).p_values.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_changes_finds_move_in_weak_communities(seed):
    signals, moving = draw_planted_move(np.random.default_rng(seed), 0.2)
    assert_finds_planted_move(scan_signals(signals), tuple(map(str, moving)))


@pytest.mark.parametrize(
    "options",
    [
        {"band": (4, 40)},
        {"reference": "average"},
        {"window": 3, "step": 0.7},
        {"window": 0.5, "step": 1},
    ],
)
def test_changes_finds_move_with_other_windows(options):
    assert_finds_planted_move(scan_signals(SIGNALS, **options))


def test_changes_finds_move_with_coherence():
    assert_finds_planted_time(scan_signals(SIGNALS, measure="coherence", band=(8, 60)))


@pytest.mark.parametrize("scale", [1e-200, 1e-13, 1e200])
def test_changes_does_not_depend_on_unit(track, scale):
    actual = scan_signals(scale * (SIGNALS + 1e4))
    np.testing.assert_allclose(actual.p_values, track.changes.p_values, rtol=0.01)


def test_changes_finds_move_after_decimation():
    assert_finds_planted_move(scan_signals(SIGNALS.repeat(8, axis=1), 8 * SFREQ))


def test_changes_finds_move_of_slow_rhythm_in_white_noise():
    rng = np.random.default_rng(3)
    spectra = np.fft.rfft(SIGNALS)
    spectra[:, abs(np.fft.rfftfreq(SIGNALS.shape[1], 1 / SFREQ) - 10) > 2] = 0
    rhythms = np.fft.irfft(spectra)
    signals = rhythms / rhythms.std() + 3 * rng.normal(size=rhythms.shape)
    assert_finds_planted_time(scan_signals(signals))


@pytest.mark.parametrize("options", [{"window": 1}, {}])
def test_changes_finds_move_in_stack(options):
    stack = hw.sliding_correlation(SIGNALS, window=SFREQ)
    track = hw.track_communities(stack, step=0.5, coupling=0, **options)
    assert_finds_planted_move(track.changes)


def test_changes_finds_move_in_stack_without_noise():
    rng = np.random.default_rng(0)
    stacks = [
        draw_matrices(rng, labels, 30, noise=0) for labels in ([0, 0, 0, 1, 1], [0, 0, 1, 1, 1])
    ]
    track = hw.track_communities(1e100 * np.concatenate(stacks), window=1, step=1, coupling=0)
    assert_finds_planted_move(track.changes, ("2",))


def test_changes_leaves_out_flat_and_missing_channels():
    signals = SIGNALS.copy()
    signals[MOVING[0], 25 * SFREQ :] = 0
    signals[MOVING[1], 10 * SFREQ : 12 * SFREQ] = np.nan
    signals[MOVING[2], 40 * SFREQ] = np.inf
    assert_finds_planted_move(scan_signals(signals), MOVING_NAMES[1:])


def test_changes_locates_move_within_bad_span():
    track = hw.track_communities(SIGNALS, sfreq=SFREQ, bad_spans=[(27, 33), (9, 9)], coupling=0)
    assert_finds_planted_move(track.changes)


def test_changes_finds_each_move_once_across_blocks():
    expected = [35, 71.5, 90, 152, 160, 224, 287]
    recording = planted_recording(16, r=0.5, changes=expected, duration=300)
    changes = scan_signals(recording.signals)
    np.testing.assert_allclose(changes.times[changes.significant], expected, atol=1)


def test_change_scanner_memory_does_not_grow_with_length():
    frames = make_frames(draw_matrices(np.random.default_rng(0), np.arange(24) % 3, 100))

    def measure_peak_bytes(batch_count):
        scanner = _change_scan.ChangeScanner(("",) * 24, Partitioner(resolution=1, seed=0))
        tracemalloc.start()
        for _ in range(batch_count):
            scanner.add_frames(frames.select_channels(np.arange(24)))
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(60) < 1.2 * measure_peak_bytes(15)


def test_changes_survives_between_and_pickling(track):
    restored = pickle.loads(pickle.dumps(track))
    assert_finds_planted_move(restored.between(20, 40).changes)
    assert len(restored.between(0, 25).changes.times) == 0


@pytest.mark.parametrize("signals", [SIGNALS[:, : 3 * SFREQ], SIGNALS[:2]])
def test_changes_says_when_it_cannot_test(signals):
    track = hw.track_communities(signals, sfreq=SFREQ, coupling=0)
    assert not track.changes.is_tested
    assert "Too few independent windows or channels" in track.summary()


@pytest.mark.parametrize("find_communities", [hw.maximize_modularity, hw.spectral_coordinates])
def test_community_methods_limit_n_starts(find_communities):
    with pytest.raises(hw.InputError, match="at most 10,000"):
        find_communities(np.ones((3, 3)), n_starts=10**9)
