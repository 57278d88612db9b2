"""Held-out modularity, its chance level, and the test for structure."""

import itertools
from functools import partial

import numpy as np
import pytest
from scipy.signal import lfilter

import heatwire as hw
from communities.structure_cases import (
    CHANGING_CASES,
    PLANTED_R,
    PREPROCESSING_CASES,
    count_correct_verdicts,
    track_case,
)
from heatwire.communities._structure import assess_structure
from heatwire.report import track_section
from heatwire.synthetic import planted_recording


@pytest.mark.parametrize(("step", "lag"), [(0.25, 4), (0.375, 3), (1, 1), (2, 1)])
def test_held_out_uses_nearest_disjoint_window(step, lag):
    track = hw.track_communities(planted_recording(12, duration=10), step=step)
    stack = track.matrices()
    expected = hw.signed_modularity(stack[lag:], hw.maximize_modularity(stack[:-lag]).labels)
    np.testing.assert_allclose(track.held_out, [np.nan] * lag + list(expected), atol=1e-12)


def test_chance_equals_mean_over_all_permutations():
    track = hw.track_communities(planted_recording(5, 2, duration=2), step=1, resolution=0.8)
    earlier, later = track.matrices()
    labels = hw.maximize_modularity(earlier, resolution=0.8).labels
    permutations = list(itertools.permutations(labels))
    scores = hw.signed_modularity([later] * len(permutations), permutations, resolution=0.8)
    assert track.chance[1] == pytest.approx(scores.mean())


@pytest.mark.parametrize("exponent", [0, 1, 2])
@pytest.mark.parametrize("reference", [None, "average", "bipolar"])
def test_structure_not_found_in_noise(exponent, reference):
    tracks = []
    for seed in range(10):
        noise = planted_recording(16, r=0, duration=40, exponent=exponent, seed=seed)
        tracks.append(hw.track_communities(noise, reference=reference, coupling=0))
    assert sum("No structure beyond chance" in track.summary() for track in tracks) >= 9
    if reference is None:
        assert np.mean([track.structure.mean for track in tracks]) < 0.02


@pytest.mark.parametrize("n_channels", [2, 3, 4, 6])
def test_structure_not_found_in_few_noise_channels(n_channels):
    false_positive_count = 0
    for seed in range(10):
        noise = planted_recording(n_channels, 2, r=0, duration=10, seed=seed)
        false_positive_count += hw.track_communities(noise, coupling=0).structure.found
    assert false_positive_count <= 1


@pytest.mark.parametrize("reference", [None, "average", "bipolar"])
def test_structure_found_in_planted_communities(reference):
    track = hw.track_communities(planted_recording(32, duration=30), reference=reference)
    assert track.structure.found


@pytest.mark.parametrize("reference", ["average", "bipolar"])
def test_structure_not_induced_by_reference_with_unequal_variances(reference):
    noise = planted_recording(16, r=0, exponent=0).signals * np.geomspace(1, 6, 16)[:, None]
    names = [f"A{number}" for number in range(1, 17)]
    structure = hw.track_communities(noise, sfreq=256, labels=names, reference=reference).structure
    assert structure.mean > 0.05
    assert structure.found is False


@pytest.mark.parametrize("name", CHANGING_CASES)
def test_structure_is_located_when_its_strength_changes(name):
    draw, parts = CHANGING_CASES[name]
    assert count_correct_verdicts(draw, 2, found=True, parts=parts) == 2


@pytest.mark.parametrize("name", PREPROCESSING_CASES)
def test_structure_is_not_induced_or_hidden_by_preprocessing(name):
    draw = PREPROCESSING_CASES[name]
    assert count_correct_verdicts(partial(draw, r=0), 2, found=False) == 2
    assert count_correct_verdicts(partial(draw, r=PLANTED_R), 1, found=True) == 1


def test_structure_parts_appear_in_summary_table_and_report():
    draw, _ = CHANGING_CASES["Communities in the second half"]
    track = track_case(draw, seed=0)
    [(start, stop)] = track.structure.parts
    expected = f"{start:g} to {stop:g} s"
    assert f"only from {expected}" in track.summary()
    assert f"only from {expected}" in track_section(track).summary[1]
    assert list(track.table("summary")["structure_parts"]) == [expected]
    assert track.between(35).structure.parts == ()
    assert track.between(0, 25).structure.found is False


def test_structure_not_induced_by_bipolar_names_in_stack():
    track = track_case(partial(PREPROCESSING_CASES["Already bipolar"], r=0), seed=0)
    stack = track.matrices()
    assert hw.track_communities(stack, coupling=0).structure.found
    named_track = hw.track_communities(stack, labels=track.node_labels, coupling=0)
    assert named_track.structure.found is False


def test_assess_structure_locates_short_part_of_long_track():
    scores = np.random.default_rng(0).normal(0, 0.05, 20_000)
    scores[9000:9100] += 0.3
    actual = assess_structure(scores, np.zeros(20_000), np.arange(20_000), overlap=2, gap=0)
    assert actual.parts == ((9000, 9099),)


def test_structure_undecided_with_too_few_windows():
    recording = planted_recording(16, r=0.8, duration=6)
    assert hw.track_communities(recording).structure.found
    for stop in (1, 2, 5.5):
        track = hw.track_communities(recording, stop=stop)
        assert track.structure.found is None
        assert "Too few windows" in track.summary()


@pytest.mark.parametrize("ar_coefficient", [0, 0.8])
def test_assess_structure_interval_covers_mean_of_autocorrelated_scores(ar_coefficient):
    innovations = np.random.default_rng(0).normal(size=(400, 240))
    series = lfilter([1, 1], [1, -ar_coefficient], innovations)
    results = [
        assess_structure(scores, np.zeros(240), np.arange(240), overlap=2, gap=0)
        for scores in series
    ]
    coverage = np.mean([result.low < 0 < result.high for result in results])
    assert 0.92 < coverage < 0.99


def test_structure_found_in_short_rhythmic_seizure(data_directory):
    path = data_directory / "seizure_kramer/sz1_converted.npz"
    track = hw.track_communities(path, variable="ictal", sfreq=400, coupling=0)
    assert track.gap > 0
    assert track.structure.found


def test_structure_found_in_short_real_seizure(data_directory):
    signals = np.load(data_directory / "ecog_pt01/pt01_sz1_converted.npy")
    assert hw.track_communities(signals, sfreq=1000, window=0.25).structure.found
