"""The coupled search over all windows."""

import itertools

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import heatwire as hw
from communities.reference import is_same_partition
from heatwire.communities import _tracking as tracking
from heatwire.communities._multilayer import find_viterbi_paths
from heatwire.synthetic import planted_recording


def compute_modularity_matrix(matrix):
    """Compute the signed modularity matrix B from its definition."""
    matrix = matrix - np.diag(np.diag(matrix))
    positive_strengths = np.maximum(matrix, 0).sum(axis=0)
    negative_strengths = np.maximum(-matrix, 0).sum(axis=0)
    return matrix - compute_null_model(positive_strengths) + compute_null_model(negative_strengths)


def compute_null_model(strengths):
    return np.outer(strengths, strengths) / (strengths.sum() or 1)


def compute_multilayer_score(stack, labels, coupling):
    internal_sum = sum(
        compute_modularity_matrix(matrix)[np.equal.outer(row, row)].sum()
        for matrix, row in zip(stack, labels, strict=True)
    )
    return internal_sum + 2 * coupling * (labels[1:] == labels[:-1]).sum()


def compute_optimal_score(stack, coupling):
    """Maximize the multilayer score by dynamic programming over all labelings of a window."""
    n_nodes = stack.shape[1]
    labelings = np.array(list(itertools.product(range(n_nodes), repeat=n_nodes)))
    transition_scores = 2 * coupling * (labelings[:, None] == labelings).sum(axis=2)
    same_community = labelings[:, None] == labelings[:, :, None]
    path_scores, *later_scores = (
        (compute_modularity_matrix(matrix) * same_community).sum(axis=(1, 2)) for matrix in stack
    )
    for window_scores in later_scores:
        path_scores = window_scores + (path_scores + transition_scores).max(axis=1)
    return path_scores.max()


@pytest.mark.parametrize("seed", range(5))
def test_find_viterbi_paths_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    affinities = rng.normal(size=(6, 3, 4)).astype(np.float32)
    couplings = rng.random((5, 4)).astype(np.float32)
    paths = np.array(list(itertools.product(range(3), repeat=6)))
    values = affinities[np.arange(6), paths].sum(axis=1) - (np.diff(paths) != 0) @ couplings
    expected = paths[values.argmax(axis=0)].T
    assert np.array_equal(find_viterbi_paths(affinities, couplings), expected)


@pytest.mark.parametrize("coupling", [0.02, 0.3, 3])
def test_multilayer_search_is_near_optimum(coupling):
    ratios = []
    for seed in range(8):
        signals = planted_recording(4, 2, duration=10, seed=seed).signals
        stack = hw.sliding_correlation(signals, window=256)
        labels = hw.track_communities(stack, coupling=coupling).labels
        score = compute_multilayer_score(stack, labels, coupling)
        ratios.append(score / compute_optimal_score(stack, coupling))
    assert max(ratios) < 1 + 1e-9
    assert np.mean(ratios) > 0.998


@pytest.mark.parametrize(
    ("n_channels", "n_communities", "correlation", "changes", "step"),
    [
        (48, 4, 0.2, (), 0.5),
        (48, 8, 0.7, (), 0.5),
        (48, 4, 0.3, (30, 60), 1),
        (16, 3, 0.4, (30, 60), 0.25),
    ],
)
@pytest.mark.parametrize("block_entries", [tracking.BLOCK_ENTRIES, 2**17])
def test_multilayer_search_recovers_planted_communities_and_changes(
    monkeypatch, n_channels, n_communities, correlation, changes, step, block_entries
):
    monkeypatch.setattr(tracking, "BLOCK_ENTRIES", block_entries)
    recording = planted_recording(
        n_channels, n_communities, correlation, changes=changes, duration=90
    )
    track = hw.track_communities(recording, step=step)
    expected = recording.planted(track.times)
    assert np.mean(list(map(adjusted_rand_score, expected[::4], track.labels[::4]))) > 0.95
    assert track.flexibility.mean() < (np.diff(expected, axis=0) != 0).mean() + 0.01
    for change_time in changes:
        segment = track.between(change_time - 10, change_time + 10)
        assert abs(segment.times[segment.moved.argmax()] - change_time) <= 1.5


def test_separation_prevents_merges_of_uncorrelated_communities():
    recording = planted_recording(32, 8, 0.7, duration=60)
    separated = hw.track_communities(recording)
    coupling = separated.coupling
    unseparated = hw.track_communities(recording, coupling=coupling)
    assert unseparated.n_communities.mean() < 7 < separated.n_communities.mean()
    stack = separated.matrices()
    unseparated_score = compute_multilayer_score(stack, unseparated.labels, coupling)
    assert unseparated_score > compute_multilayer_score(stack, separated.labels, coupling)
    settings = {name: separated.settings[name] for name in ("coupling", "separation")}
    assert np.array_equal(hw.track_communities(recording, **settings).labels, separated.labels)


@pytest.mark.parametrize("block_entries", [tracking.BLOCK_ENTRIES, 0])
def test_coupling_does_not_cross_break(monkeypatch, block_entries):
    monkeypatch.setattr(tracking, "BLOCK_ENTRIES", block_entries)
    recording = planted_recording(12, 3, 0.8, changes=[20], share=0.5, duration=40)
    assert not hw.track_communities(recording, coupling=1e12).moved.any()
    track = hw.track_communities(recording, coupling=1e12, separation=0.2, bad_spans=[(20, 20)])
    assert all(map(is_same_partition, track.labels, recording.planted(track.times)))
    assert not track.moved.any()
    assert track.times[np.isnan(track.held_out)].tolist() == [0.5, 1, 20.5, 21]


@pytest.mark.parametrize("scale", [2.0**-200, 2.0**200])
def test_multilayer_search_is_scale_invariant(scale):
    signals = planted_recording(12, changes=[10], duration=20).signals
    stack = hw.sliding_correlation(signals, window=256)
    expected = hw.track_communities(stack)
    actual = hw.track_communities(stack * scale)
    assert np.array_equal(actual.labels, expected.labels)
    assert actual.coupling == pytest.approx(expected.coupling * scale, abs=0)
