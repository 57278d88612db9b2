"""`track_communities` on a stack of precomputed matrices."""

import numpy as np
import pytest
from scipy.io import savemat

import heatwire as hw
from communities.reference import is_same_partition
from heatwire.errors import InputError
from heatwire.synthetic import planted_recording

RECORDING = planted_recording(12, 3, 0.6, changes=[15], duration=30)
STACK = hw.sliding_correlation(RECORDING.signals, window=256)
TIMES = 0.5 + np.arange(len(STACK)) / 2


@pytest.mark.parametrize(
    "options",
    [{}, {"exclude": ["HC3"], "bad_spans": [(4.2, 6), (20, 20)], "start": 2, "stop": 28}],
)
@pytest.mark.parametrize("time_options", [{"times": TIMES}, {"step": 0.5}])
def test_track_communities_gives_same_track_for_stack_and_signals(options, time_options):
    expected = hw.track_communities(RECORDING, **options)
    actual = hw.track_communities(
        STACK, window=1, labels=RECORDING.channel_names, **time_options, **options
    )
    assert actual.node_labels == expected.node_labels
    assert actual.notes == ("diagonal ignored", *expected.notes)
    for name in ("times", "follows", "labels", "coupling", "held_out", "modularity", "gdd"):
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-9)


def test_track_communities_accepts_stack_as_file_list_or_triangle(tmp_path):
    savemat(tmp_path / "stack.mat", {"plv": STACK.T})
    expected = hw.track_communities(STACK).labels
    for stack in (tmp_path / "stack.mat", list(STACK), np.tril(STACK, -1)):
        assert np.array_equal(hw.track_communities(stack).labels, expected)


def test_track_communities_does_not_mistake_overlap_for_structure():
    signals = planted_recording(12, r=0, duration=30).signals
    noise = hw.sliding_correlation(signals, window=256, step=32)
    assert hw.track_communities(noise, window=1, step=1 / 8).structure.found is False
    track = hw.track_communities(noise)
    assert track.structure.found is False
    assert track.times.tolist() == list(range(len(noise)))
    assert "`window=`" in track.notes[-1]


@pytest.mark.parametrize("steps_per_window", [1, 2, 4, 8])
def test_estimate_overlap_recovers_steps_per_window(steps_per_window):
    recording = planted_recording(32, 4, 0.3, changes=[15], duration=30)
    stack = hw.sliding_correlation(recording.signals, window=256, step=256 // steps_per_window)
    track = hw.track_communities(stack, times=0.5 + np.arange(len(stack)) / steps_per_window)
    assert 0.6 * steps_per_window <= track.overlap <= steps_per_window
    assert track.structure.found
    assert track.moved.sum() < 30
    assert is_same_partition(track.between(16).consensus, recording.planted(20))


def test_track_communities_gives_no_verdict_if_all_windows_overlap():
    noise = planted_recording(12, r=0, exponent=0, duration=2).signals
    stack = hw.sliding_correlation(noise, window=400, step=1)
    assert hw.track_communities(stack).structure.found is None


def test_track_communities_handles_time_gaps_and_nan_rows():
    stack = np.delete(STACK, 20, axis=0)
    stack[:3, 5] = np.nan
    stack[:3, :, 5] = np.nan
    track = hw.track_communities(stack, times=np.delete(TIMES, 20), window=1)
    assert track.times[~track.follows].tolist() == [0.5, 11]
    assert np.argwhere(track.labels < 0).tolist() == [[0, 5], [1, 5], [2, 5]]
    assert np.array_equal(track.flat, track.labels < 0)
    assert "gaps before times 11" in track.notes[1]


def test_track_communities_accepts_mne_connectivity_epochs():
    mne = pytest.importorskip("mne")
    connectivity = pytest.importorskip("mne_connectivity")
    info = mne.create_info(list(RECORDING.channel_names), 256, "ecog")
    raw = mne.io.RawArray(planted_recording(12, 3, 0.8, duration=30).signals, info, verbose=False)
    epochs = mne.make_fixed_length_epochs(raw, 1, preload=True, verbose=False).drop([3])

    def compute_plv(**options):
        defaults = {"freqs": [20, 40, 60], "n_cycles": 3, "faverage": True, "verbose": False}
        return connectivity.spectral_connectivity_time(epochs, method="plv", **defaults | options)

    result = compute_plv()
    track = hw.track_communities(result, window=1, step=1)
    assert track.node_labels == RECORDING.channel_names
    assert track.times[~track.follows].tolist() == [0.5, 4.5]
    assert is_same_partition(track.consensus, planted_recording(12, 3, duration=30).planted(0))
    assert result.is_epoched
    for invalid_result, message in [
        (compute_plv(average=True), "averaged over epochs"),
        (compute_plv(faverage=False), "faverage"),
        (connectivity.vector_auto_regression(epochs), "direct|symmetri"),
    ]:
        with pytest.raises(InputError, match=message):
            hw.track_communities(invalid_result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": TIMES[1:]}, "59 increasing numbers"),
        ({"times": TIMES[::-1]}, "increasing"),
        ({"window": 1}, "`step=` or its `times=`"),
        ({"band": (1, 30)}, "applies to signals"),
        ({"sfreq": 256}, "applies to signals"),
        ({"times": TIMES, "bad_spans": [(0, 30)]}, "No window"),
    ],
)
def test_track_communities_rejects_invalid_stack_options(options, message):
    with pytest.raises(InputError, match=message):
        hw.track_communities(STACK, **options)


def test_track_communities_tolerates_jitter_in_times():
    jittered_times = TIMES + np.random.default_rng(0).uniform(-1e-3, 1e-3, len(TIMES))
    actual = hw.track_communities(STACK, times=jittered_times).held_out
    expected = hw.track_communities(STACK, times=TIMES).held_out
    np.testing.assert_array_equal(actual, expected)
