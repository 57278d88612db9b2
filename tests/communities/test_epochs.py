"""`compare_epochs` and the tests of adjacent stretches, in Python, the command and the figures."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import heatwire as hw
from communities.change_cases import (
    NULL_CASES,
    SFREQ,
    draw_planted_move,
    load_seizure_epochs,
    split_in_half,
)
from communities.reference import is_same_partition
from heatwire import plot, report
from heatwire.communities import _epochs

ALL_SIGNALS, MOVING = draw_planted_move(np.random.default_rng(0), 0.4)
SIGNALS = ALL_SIGNALS[:, 20 * SFREQ : 40 * SFREQ]  # the channels move at 10 s
BEFORE, AFTER = np.hsplit(SIGNALS, 2)
MOVING_NAMES = tuple(map(str, MOVING))
EVENTS = {"first": 5, "onset": 10, "brief": 10.5}


def track_signals(signals, **options):
    return hw.track_communities(signals, sfreq=SFREQ, coupling=0, **options)


@pytest.fixture(scope="module")
def track():
    return track_signals(SIGNALS, events=EVENTS)


def test_compare_epochs_returns_partitions_and_moving_channels(track):
    first, second = split_in_half(track)
    actual = hw.compare_epochs(first, second)
    assert actual.p_value < 1e-6
    assert actual.channels == MOVING_NAMES
    assert is_same_partition(
        actual.first_labels, hw.maximize_modularity(np.corrcoef(BEFORE)).labels
    )
    assert is_same_partition(
        actual.second_labels, hw.maximize_modularity(np.corrcoef(AFTER)).labels
    )
    assert np.flatnonzero(actual.to_frame().moved == "yes").tolist() == MOVING.tolist()
    assert hw.compare_epochs(second, first).p_value == actual.p_value
    assert hw.compare_epochs(first, first).p_value == 1


@pytest.mark.parametrize(
    "name", ["r steps from 0.2 to 0.7", "The spectrum slows", "One community goes flat"]
)
def test_compare_epochs_finds_no_difference_between_same_communities(name):
    signals, _ = NULL_CASES[name](np.random.default_rng(0))
    actual = hw.compare_epochs(*split_in_half(track_signals(signals[:, 20 * SFREQ : 40 * SFREQ])))
    assert not actual.significant
    assert "no significant difference" in actual.summary()
    assert bool(actual.notes) == (name == "One community goes flat")


def test_compare_epochs_matches_channels_by_name():
    names = [str(index) for index in reversed(range(len(AFTER)))]
    second = track_signals(AFTER[::-1], labels=names, exclude=[MOVING_NAMES[0]])
    actual = hw.compare_epochs(track_signals(BEFORE), second)
    assert actual.channels == MOVING_NAMES[1:]
    assert actual.names == ("first: 0.5 to 9.5 s", "second: 0.5 to 9.5 s")
    assert actual.notes == (f"left out: {MOVING_NAMES[0]}, in one epoch only",)


def test_compare_epochs_accepts_stacks():
    stacks = [hw.sliding_correlation(part, window=SFREQ // 2) for part in (BEFORE, AFTER)]
    actual = hw.compare_epochs(*(hw.track_communities(stack, coupling=0) for stack in stacks))
    assert actual.significant


def test_frame_sampler_keeps_evenly_spaced_frames(track, monkeypatch):
    monkeypatch.setattr(_epochs, "MAX_EPOCH_ENTRIES", 0)
    monkeypatch.setattr(_epochs, "MIN_SAMPLED_FRAMES", 25)
    batches = []
    list(track._iter_matrices(batches.append))
    frames = _epochs.concatenate_frames(batches)
    sampler = _epochs.FrameSampler()
    for start in range(0, len(frames), 7):
        sampler.add_frames(frames[start : start + 7])
    actual = _epochs.concatenate_frames(sampler.batches)
    assert actual.times.tolist() == frames.times[::4].tolist()


def test_compare_epochs_rejects_unsuitable_epochs(track):
    with pytest.raises(hw.InputError, match="two tracks, not ndarray"):
        hw.compare_epochs(BEFORE, AFTER)
    for stop in (1.2, 2):
        with pytest.raises(hw.InputError, match="too short"):
            hw.compare_epochs(track.between(0.9, stop), track)
    with pytest.raises(hw.InputError, match="differ in `band=`"):
        hw.compare_epochs(track, track_signals(AFTER, band=(4, 40)))
    with pytest.raises(hw.InputError, match="same names"):
        hw.compare_epochs(track, track_signals(AFTER[:3], labels=["a", "b", "c"]))
    with pytest.raises(hw.InputError, match="pickled"):
        hw.compare_epochs(track, pickle.loads(pickle.dumps(track)))


def test_compare_epochs_separates_real_preictal_and_ictal_epochs(data_directory):
    epochs = load_seizure_epochs(data_directory).values()
    assert sum(hw.compare_epochs(*pair).significant for pair in epochs) >= 4
    assert sum(hw.compare_epochs(*split_in_half(first)).significant for first, _ in epochs) <= 1


def test_stretch_comparisons_skips_short_stretch_and_corrects_p_values(track):
    unchanged, changed = track.stretch_comparisons
    assert not unchanged.significant
    assert changed.names == ("from first at 5 s", "from brief at 10.5 s")
    assert changed.p_value == 2 * hw.compare_epochs(*changed.tracks).p_value


def test_track_tables_omits_stretch_comparisons_after_pickling(tmp_path):
    restored = pickle.loads(pickle.dumps(track_signals(SIGNALS, events=EVENTS)))
    restored.save(tmp_path)
    assert not (tmp_path / "stretch_comparisons.tsv").exists()
    assert "stretches are not compared" in (tmp_path / "heatwire.json").read_text("utf-8")


def test_communities_command_tests_adjacent_stretches(run_cli, tmp_path, track):
    np.save(tmp_path / "signals.npy", SIGNALS)
    flags = [item for name, time in EVENTS.items() for item in ("--events", time, name)]
    result = run_cli(
        "communities", tmp_path / "signals.npy", "--sfreq", SFREQ, *flags, "-o", tmp_path
    )
    assert "Adjacent stretches differ in 1 of 2 comparisons" in result.output
    assert 'skipped: "from onset at 10 s"' in result.output
    actual = pd.read_csv(tmp_path / "stretch_comparisons.tsv", sep="\t")
    np.testing.assert_allclose(actual.p_value, [item.p_value for item in track.stretch_comparisons])
    changes = pd.read_csv(tmp_path / "changes.tsv", sep="\t")
    np.testing.assert_allclose(changes.p_value, track.changes.p_values)


def test_communities_command_compares_two_files(run_cli, tmp_path):
    paths = [tmp_path / "before.npy", tmp_path / "after.npy"]
    np.save(paths[0], BEFORE)
    np.save(paths[1], AFTER)
    result = run_cli("communities", *paths)
    assert result.exit_code != 0
    assert "--sfreq" in result.output
    output_directory = tmp_path / "results"
    result = run_cli("communities", *paths, "--sfreq", SFREQ, "-o", output_directory)
    assert '"before" against "after": the communities differ' in result.output
    expected = hw.compare_epochs(track_signals(BEFORE), track_signals(AFTER))
    actual = pd.read_csv(output_directory / "comparison.tsv", sep="\t")
    np.testing.assert_allclose(actual.p_value, [expected.p_value])
    assert {path.name for path in output_directory.glob("*.tsv")} == set(expected.tables())
    assert len(json.loads((output_directory / "heatwire.json").read_text("utf-8"))["inputs"]) == 2


def test_communities_command_compares_two_arrays_of_one_file(run_cli, tmp_path):
    path = tmp_path / "seizure.npz"
    np.savez(path, before=BEFORE, after=AFTER)
    flags = ["--sfreq", SFREQ, "--variable", "before", "--variable", "after"]
    assert "name the file twice" in run_cli("communities", path, *flags).output
    result = run_cli("communities", path, path, *flags)
    assert '"seizure before" against "seizure after": the communities differ' in result.output


def test_epoch_coassignment_draws_both_epochs_and_marks_channels(track):
    unchanged, changed = track.stretch_comparisons
    axes = plot.epoch_coassignment(changed, mark=["3"], sort=False)
    for ax, epoch in zip(axes, changed.tracks, strict=True):
        np.testing.assert_array_equal(ax.images[0].get_array()[0, 1:], epoch.coassignment[0, 1:])
        assert [line.get_ydata().tolist() for line in ax.lines] == [MOVING.tolist(), [3]]
    assert not plot.epoch_coassignment(unchanged)[0].lines


def test_changes_over_time_draws_significant_changes(track):
    (points,) = plot.changes_over_time(track).lines
    assert points.get_xydata().round().tolist() == [[10, len(MOVING)]]


def test_report_sections_include_changes_and_comparisons(track):
    section = report.track_section(track)
    assert {"Candidate changes", "Adjacent stretches"} <= set(section.tables)
    assert "holm1979" in section.citations
    comparison = track.stretch_comparisons[1]
    assert report.epochs_section(comparison).summary == [comparison.summary()]
