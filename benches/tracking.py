"""Coupled windows against igraph. Run as a script, it prints the accuracy of the defaults."""

import random
from functools import partial
from unittest import mock

import numpy as np
from sklearn.metrics import adjusted_rand_score

import heatwire as hw
from communities import compute_modularity_matrices
from harness import compare_calls
from heatwire.communities._change_scan import ChangeScanner
from heatwire.synthetic import planted_recording

# Channels, communities, correlation, times of change, and the fraction of channels that moves.
PLANTED_CASES = [
    (64, 4, 0.2, (), 0),
    (64, 8, 0.7, (), 0),
    (64, 4, 0.2, (40, 80), 0.25),
    (64, 4, 0.5, (40, 50), 0.5),
    (16, 3, 0.4, (40, 80), 0.25),
    (128, 4, 0.3, (40, 80), 0.25),
    (96, 12, 0.6, (60,), 0.25),
    (64, 4, 0.1, (60,), 0.25),
]
PLANTED_SEED_COUNT = 5
NOISE_SEED_COUNT = 20  # for each channel count and duration


def run_multilayer_leiden(stack, coupling):
    """Run Leiden on one graph with a node for each channel in each window, as a Potts model."""
    from igraph import Graph

    random.seed(0)
    n_windows, n_channels, _ = stack.shape
    nodes = np.arange(n_windows * n_channels).reshape(n_windows, n_channels)
    is_upper = ~np.tri(n_channels, dtype=bool)
    intralayer_edges = nodes[:, np.argwhere(is_upper)].reshape(-1, 2)
    interlayer_edges = np.column_stack([nodes[:-1].ravel(), nodes[1:].ravel()])
    weights = compute_modularity_matrices(stack)[:, is_upper].ravel().tolist()
    weights += [coupling] * len(interlayer_edges)
    graph = Graph(nodes.size, np.concatenate([intralayer_edges, interlayer_edges]))
    clustering = graph.community_leiden("CPM", weights, resolution=0, n_iterations=2)
    return np.reshape(clustering.membership, nodes.shape)


def compute_multilayer_score(stack, labels, coupling):
    internal_sum = compute_modularity_matrices(stack)[labels[:, :, None] == labels[:, None]].sum()
    return internal_sum + 2 * coupling * (labels[1:] == labels[:-1]).sum()


def iter_coupling_rows():
    for n_channels in (16, 48, 128):
        signals = planted_recording(n_channels, changes=(40, 80), seed=n_channels).signals
        stack = hw.sliding_correlation(signals, window=256) * (1 - np.eye(n_channels))
        coupling = n_channels / 32
        run_baseline = partial(run_multilayer_leiden, stack, coupling)
        run_heatwire = partial(hw.track_communities, stack, coupling=coupling)
        score = compute_multilayer_score(stack, run_heatwire().labels, coupling)
        baseline_score = compute_multilayer_score(stack, run_baseline(), coupling)
        yield compare_calls(
            f"Coupled communities, {len(stack)} windows of {n_channels} channels",
            "igraph's Leiden, with building its graph",
            run_baseline,
            run_heatwire,
            f"{score / baseline_score:.2%} of its score, and the held-out scores too",
        )


def track_without_scan(recording):
    """Track communities with no consumer of frames, so that none is computed or scanned."""
    with mock.patch.object(ChangeScanner, "add_frames", None):
        return hw.track_communities(recording)


def iter_change_rows():
    for n_channels in (16, 64):
        recording = planted_recording(n_channels, changes=(40, 80), seed=n_channels)
        yield compare_calls(
            f"track_communities with the scan for changes, 120 s of {n_channels} channels",
            "the same without the scan",
            partial(track_without_scan, recording),
            partial(hw.track_communities, recording),
        )


def iter_rows():
    yield from iter_coupling_rows()
    yield from iter_change_rows()


def measure_recovery(recording, options):
    """Return the mean adjusted Rand index, and the flexibility in excess of the planted one."""
    track = hw.track_communities(recording, **options)
    expected = recording.planted(track.times)
    rand_index = np.mean(list(map(adjusted_rand_score, expected, track.labels)))
    return rand_index, track.flexibility.mean() - (np.diff(expected, axis=0) != 0).mean()


def print_recovery_table():
    print("| Channels, communities, r | Changes | Windows alone | `separation=0` | Default |")
    print("|---|---|--:|--:|--:|")
    for *parameters, changes, moving_fraction in PLANTED_CASES:
        recordings = [
            planted_recording(*parameters, changes=changes, share=moving_fraction, seed=seed)
            for seed in range(PLANTED_SEED_COUNT)
        ]
        cells = [", ".join(map(str, parameters)), str(len(changes))]
        for options in ({"coupling": 0}, {"separation": 0}, {}):
            results = [measure_recovery(recording, options) for recording in recordings]
            rand_index, excess_flexibility = np.mean(results, axis=0)
            cells.append(f"{rand_index:.2f}, {excess_flexibility:z.3f}")
        print("|", " | ".join(cells), "|", flush=True)


def print_false_positive_table():
    print("| Noise | Mean held-out modularity | Reported as structure |\n|---|--:|--:|")
    sizes = [(n_channels, duration) for n_channels in (8, 16, 64) for duration in (10, 30, 120)]
    for exponent, name in enumerate(("White", "1/f", "1/f²")):
        results = []
        for seed, (n_channels, duration) in enumerate(sizes * NOISE_SEED_COUNT):
            noise = planted_recording(
                n_channels, r=0, duration=duration, exponent=exponent, seed=seed
            )
            results.append(hw.track_communities(noise, coupling=0).structure)
        mean = np.mean([result.mean for result in results])
        n_positive = sum(result.found for result in results)
        print(f"| {name} | {mean:z.3f} | {n_positive} of {len(results)} |", flush=True)


if __name__ == "__main__":
    print_recovery_table()
    print()
    print_false_positive_table()
