"""`track_communities` on signals, and its results."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

import heatwire as hw
from communities.reference import is_same_partition
from heatwire.communities import _track_results, _tracking
from heatwire.communities._track_solver import match_labels
from heatwire.errors import InputError
from heatwire.synthetic import planted_recording, seizure_recording
from heatwire.timeseries import _signal_windows

SFREQ = 100


@pytest.fixture
def signals():
    return seizure_recording(duration=20, sfreq=SFREQ).signals


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(_signal_windows, "CHUNK_SIZE", 2000)
    monkeypatch.setattr(_tracking, "BLOCK_ENTRIES", 0)


def run_tracking(signals, **options):
    return hw.track_communities(signals, **{"sfreq": SFREQ, "window": 1, "step": 1} | options)


def assert_track_matches_stack(actual, stack):
    np.testing.assert_allclose(actual.matrices(), stack, rtol=0, atol=1e-6)
    expected = hw.signed_modularity(stack, actual.labels)
    np.testing.assert_allclose(actual.modularity, expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_track_communities_recovers_planted_states_with_all_methods(seed):
    recording = seizure_recording(seed=seed)
    actual = hw.track_communities(recording, window=2, step=2, method="all")
    assert list(actual.methods) == ["search", "fiedler", "spectral"]
    assert [event.onset for event in actual.events] == [36, 60, 90]
    for method in actual.methods.values():
        assert all(map(is_same_partition, method.labels, recording.planted(actual.times)))
        changes = actual.times[1:][np.diff(method.labels, axis=0).any(axis=1)]
        assert changes.tolist() == [37, 61, 91]


@pytest.mark.usefixtures("small_chunks")
def test_track_communities_without_coupling_solves_windows_independently(signals):
    calls = []
    actual = run_tracking(signals, step=0.3, coupling=0, progress=lambda *call: calls.append(call))
    stack = hw.sliding_correlation(signals, window=100, step=30)
    assert_track_matches_stack(actual, stack)
    assert all(map(is_same_partition, actual.labels, hw.maximize_modularity(stack).labels))
    np.testing.assert_allclose(actual.times, 0.5 + 0.3 * np.arange(64))
    np.testing.assert_allclose(actual.modularity, hw.signed_modularity(stack, actual.labels))
    np.testing.assert_allclose(actual.positive_modularity, hw.modularity(stack, actual.labels))
    assert len(calls) > 1
    assert calls[-1] == (64, 64)
    assert np.array_equal(actual.traces[:, ::2], signals)
    assert actual.to_frame().shape == (64 * 16, 5)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    ("band", "design"),
    [((8, 30), ((8, 30), "bandpass")), ((0, 20), (20, "lowpass")), ((5, 50), (5, "highpass"))],
)
def test_track_communities_filters_chunks_like_whole_signal(signals, band, design):
    signals += 0.01
    original = signals.copy()
    filtered = sosfiltfilt(butter(4, *design, fs=SFREQ, output="sos"), signals)
    actual = run_tracking(signals, band=band, reference="average")
    expected = hw.sliding_correlation(filtered - filtered.mean(axis=0), window=100, step=100)
    assert_track_matches_stack(actual, expected)
    assert np.array_equal(signals, original)


def test_track_communities_with_coherence_matches_sliding_coherence(signals):
    stack = hw.sliding_coherence(signals, window=100, step=100, sfreq=SFREQ, band=(4, 30))
    assert_track_matches_stack(run_tracking(signals, measure="coherence", band=(4, 30)), stack)


@pytest.mark.parametrize("fill_value", [3e-5, np.nan])
@pytest.mark.parametrize("options", [{}, {"reference": "average"}, {"band": (2, 30)}])
def test_track_communities_ignores_flat_channel(signals, fill_value, options):
    expected = run_tracking(np.delete(signals, 3, axis=0), method="all", **options)
    signals[3, 500:700] = fill_value
    actual = run_tracking(signals, method="all", **options)
    assert np.argwhere(actual.flat).tolist() == [[5, 3], [6, 3]]
    assert "3 (2 windows)" in actual.notes[0]
    for name, method in actual.methods.items():
        assert np.array_equal(method.labels == -1, actual.flat)
        np.testing.assert_allclose(method.modularity[5:7], expected.methods[name].modularity[5:7])


def test_track_communities_accepts_all_zero_input():
    actual = run_tracking(np.zeros((3, 300)), method="all", reference="average")
    assert (actual.labels == -1).all()
    assert not actual.modularity.any()
    assert not actual.n_communities.any()
    assert np.isnan(actual.coassignment).all()
    assert np.isnan(actual.flexibility).all()


def test_track_communities_does_not_filter_across_bad_spans(signals):
    options = {"bad_spans": [(4.5, 7), (12.2, 12.2)], "band": (1, 30)}
    expected = run_tracking(signals, **options)
    signals[:, 450:700] = 1e6
    actual = run_tracking(signals, **options)
    assert actual.times.tolist() == [
        index + 0.5 for index in range(20) if index not in (4, 5, 6, 12)
    ]
    assert actual.times[~actual.follows].tolist() == [0.5, 7.5, 13.5]
    assert np.array_equal(actual.modularity, expected.modularity)
    assert np.nanmax(actual.traces) < 1
    assert actual.notes == ("4 windows left out for bad spans or breaks: 4 to 7 s, 12 to 13 s",)


def test_track_communities_does_not_drift_at_fractional_rate(signals):
    actual = run_tracking(signals, sfreq=10.4)
    assert abs(actual.times - (np.arange(len(actual.times)) + 0.5)).max() < 1 / 10.4


def test_match_labels_keeps_labels_across_windows():
    labels = [
        [0, 0, 0, 1, 1],
        [1, 1, 1, 0, 0],
        [0, 1, 1, 2, 2],
        [-1, 0, 0, -1, -1],
        [2, 1, 1, 0, 0],
    ]
    expected = [[0, 0, 0, 1, 1]] * 2 + [[2, 0, 0, 1, 1], [-1, 0, 0, -1, -1], [2, 0, 0, 1, 1]]
    assert match_labels(np.array(labels), np.zeros(5, dtype=bool)).tolist() == expected


@pytest.mark.parametrize("coupled", [False, True])
def test_match_labels_restores_labels_after_merge(coupled):
    separated = [0, 0, 0, 1, 1, 1, 2, 2]
    merged = [0, 0, 0, 0, 0, 0, 1, 1]
    swapped = [1, 1, 1, 0, 0, 0, 2, 2]
    labels = np.array(
        [separated, *[merged] * 3, swapped, merged, separated, *[merged] * 30, swapped]
    )
    matched = match_labels(labels, np.full(len(labels), coupled))
    assert matched[[0, 4, 6, -1]].tolist() == [separated] * 4


def test_match_labels_is_stable_near_ties():
    # After the change, each new community overlaps both old communities about equally.
    before = [0] * 16 + [1] * 16
    after = [0, 1] * 16
    labels = np.array([before] * 100 + [[1, *after[1:]], [0, 0, *after[2:]]] * 2)
    matched = match_labels(labels, np.zeros(len(labels), dtype=bool))
    assert (np.diff(matched[100:], axis=0) != 0).sum(axis=1).tolist() == [2, 2, 2]


@pytest.mark.parametrize("method", ["search", "fiedler", "spectral"])
def test_track_communities_keeps_uncoupled_labels_stable(method):
    recording = planted_recording(16, 4, 0.5, duration=200)
    actual = hw.track_communities(recording, step=1, method=method, coupling=0)
    assert (actual.n_communities < 4).sum() > 50
    is_recovered = [is_same_partition(row, recording.planted(0)) for row in actual.labels]
    recovered = actual.labels[is_recovered]
    assert len(recovered) > 10
    assert (recovered == recovered[0]).all()


def test_community_track_coassignment_and_flexibility_match_definitions(signals):
    signals[2, :400] = 0
    actual = run_tracking(signals, bad_spans=[(10, 10)])
    labels = np.where(actual.flat, np.nan, actual.labels)
    separated = abs(np.sign(labels[:, :, None] - labels[:, None]))
    np.testing.assert_allclose(actual.coassignment, 1 - np.nanmean(separated, axis=0), atol=1e-15)
    changes = np.delete(abs(np.sign(np.diff(labels, axis=0))), 9, axis=0)
    np.testing.assert_allclose(actual.flexibility, np.nanmean(changes, axis=0))
    assert actual.moved.tolist() == np.insert(np.nansum(changes, axis=1), [0, 9], 0).tolist()
    assert actual.n_communities.tolist() == [len(set(row) - {-1}) for row in actual.labels.tolist()]


def test_track_communities_reads_long_file_in_chunks(tmp_path):
    path = tmp_path / "long.npy"
    np.save(path, np.random.default_rng(0).integers(-99, 99, (8, 3_000_000), dtype=np.int8))
    run_tracking(np.eye(3, 200))  # imports do not count
    tracemalloc.start()
    actual = run_tracking(path, window=100, step=100)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert actual.labels.shape == (300, 8)
    float_signal_bytes = 8 * 3_000_000 * np.dtype(float).itemsize
    assert peak_bytes < float_signal_bytes / 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sfreq": None}, "`sfreq=`"),
        ({"sfreq": -1}, "positive"),
        ({"window": 500}, "recording's 20 s"),
        ({"window": 0.01}, "at least 3 samples"),
        ({"step": 1e-9}, "one sample"),
        ({"method": "louvain"}, "fiedler"),
        ({"n_clusters": 3}, 'method="fiedler"'),
        ({"measure": "coherence"}, "`band=`"),
        ({"band": (30, 8)}, "lower and a higher"),
        ({"band": (1e-12, 8)}, "too low"),
        ({"reference": "laplacian"}, "average"),
        ({"bad_spans": [(0, 20)]}, "Every window"),
        ({"coupling": -1}, "from 0 up"),
        ({"coupling": np.nan}, "from 0 up"),
        ({"separation": "high"}, "from 0 up"),
        ({"coupling": 1, "method": "fiedler"}, "Only the search"),
        ({"coupling": 1, "exact": True}, "leave out `coupling=`"),
        ({"coupling": 1, "variant": "monfared"}, "no multilayer form"),
        ({"coupling": 0, "separation": 0.1}, "leave out `separation=`"),
        ({"times": [1, 2]}, "stack"),
        ({"bad_spans": [3, 4]}, "pairs"),
        ({"events": {"onset": 1000}}, "in seconds"),
    ],
)
def test_track_communities_rejects_invalid_options(signals, options, message):
    with pytest.raises(InputError, match=message):
        run_tracking(signals, **options)


@pytest.mark.usefixtures("small_chunks")
def test_community_track_gdd_compares_successive_windows(signals):
    signals[0, 300:400] = 0
    actual = run_tracking(signals, bad_spans=[(10, 10)])
    positive = np.maximum(hw.sliding_correlation(signals, window=100, step=100), 0)
    expected = np.full(20, np.nan)
    for index in set(range(20)) - {0, 10}:
        first_channel = 1 if index in (3, 4) else 0  # channel 0 is flat in window 3
        matrices = positive[index - 1 : index + 1, first_channel:, first_channel:]
        expected[index] = hw.gdd(*matrices).distance
    np.testing.assert_allclose(actual.gdd, expected, rtol=1e-8)
    np.testing.assert_allclose(actual.between(5).gdd, [np.nan, *expected[6:]], rtol=1e-8)
    assert "gdd" not in actual.table("windows")
    assert "gdd" not in vars(run_tracking(signals))
    assert "gdd" in run_tracking(signals, gdd=True).table("windows")


@pytest.mark.parametrize("options", [{"exact": True}, {"variant": "monfared"}])
def test_track_communities_is_uncoupled_without_multilayer_form(signals, options):
    actual = run_tracking(signals[:10], **options)
    expected = hw.maximize_modularity(actual.matrices(), **options)
    assert actual.coupling == 0
    np.testing.assert_allclose(actual.modularity, expected.modularity)


def test_community_track_parts_have_separate_summaries():
    recording = seizure_recording()
    track = hw.track_communities(recording, method=["search", "fiedler"])
    parts = track.stretches()
    assert np.array_equal(np.concatenate([part.times for part in parts.values()]), track.times)
    assert track.methods["fiedler"].coupling == 0 < track.coupling
    for part, state in zip(parts.values(), recording.states, strict=True):
        assert is_same_partition(part.consensus, state.labels)
        assert is_same_partition(part.methods["fiedler"].consensus, state.labels)
        assert np.array_equal(part.consensus, part.labels[10])
    stable_part = track.between(62, 88)
    assert not stable_part.flexibility.any()
    assert set(stable_part.coassignment.flat) == {0, 1}
    assert np.array_equal(stable_part.matrices(), track.matrices()[123:175])
    with pytest.raises(InputError, match="No window lies"):
        track.between(200, 300)


@pytest.mark.parametrize("is_stack", [False, True])
def test_community_track_part_has_flexibility_of_cropped_recording(is_stack):
    source = planted_recording(16, r=0.1, duration=30).signals
    late_signals = planted_recording(16, r=0.1, duration=15, exponent=3).signals
    source[:, 15 * 256 :] = late_signals  # slow waves raise the automatic coupling
    options = {"sfreq": 256}
    if is_stack:
        source = hw.sliding_correlation(source, window=256)
        options = {"window": 1, "step": 0.5}
    track = hw.track_communities(source, **options)
    cropped = hw.track_communities(source, start=2.2, stop=15, **options)
    assert cropped.coupling != pytest.approx(track.coupling, rel=0.1)
    part = track.between(None, 15).between(2.2, 20)
    for actual in (part, part.methods["search"], pickle.loads(pickle.dumps(part))):
        np.testing.assert_array_equal(actual.flexibility, cropped.flexibility)
    assert track.between(0.4, 1.1).flexibility.shape == (16,)  # shorter than a window


def test_community_track_pickles_without_its_input(signals):
    actual = run_tracking(signals)
    stored = pickle.loads(pickle.dumps(actual))
    assert stored.summary() == actual.summary()
    with pytest.raises(InputError, match="does not keep its input"):
        stored.matrices()


def test_community_track_stretch_names_list_simultaneous_events():
    signals = np.random.default_rng(0).normal(size=(4, 1000))
    track = hw.track_communities(signals, sfreq=100, events=[(5, "onset"), (5, "button")])
    expected = ["before button and onset at 5 s", "from button and onset at 5 s"]
    assert list(track.stretches()) == expected


def test_track_communities_names_itself_for_unknown_option(signals):
    with pytest.raises(TypeError, match=r"track_communities\(\).*'windw'"):
        hw.track_communities(signals, windw=2)


def test_community_track_save_records_omitted_table(signals, tmp_path, monkeypatch):
    assert "stretch_pairs.tsv" not in run_tracking(signals).tables()
    track = run_tracking(signals, events={"onset": 6})
    assert "stretch_pairs.tsv" in track.tables()

    monkeypatch.setattr(_track_results, "MAX_STRETCH_PAIR_ROWS", 10)
    track.save(tmp_path)
    record = json.loads((tmp_path / "heatwire.json").read_text("utf-8"))
    assert not (tmp_path / "stretch_pairs.tsv").exists()
    assert (tmp_path / "stretch_channels.tsv").exists()
    assert "stretch_pairs.tsv is not written" in record["notes"][-1]
    assert track.notes == ()


def test_method_track_has_table_summary_and_notes(signals):
    track = run_tracking(signals, method="all", exclude="1")
    actual = track.methods["fiedler"]
    assert np.array_equal(actual.to_frame()["modularity"], actual.modularity)
    assert actual.summary().startswith("15 channels in 20 windows (windows alone)")
    assert actual.notes == ("left out as asked: 1",)
    assert "<table" in actual._repr_html_()
