"""The error rates and the power of the tests for changes of community: `make change-rates`.

Usage: change_rates.py [RUN_COUNT]. With HEATWIRE_DATA set, it also tests real seizures and their
surrogates. It fails if more than 6.5% of the runs of any null report a change, or if fewer than 90%
find a planted move of a quarter of the channels, or give the correct verdict on structure.
"""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np

import heatwire as hw
from communities.change_cases import (
    CHANGE_TIME,
    NULL_CASES,
    draw_planted_move,
    draw_surrogate,
    load_real_recordings,
    load_seizure_epochs,
    scan_signals,
    split_in_half,
)
from communities.structure_cases import print_verdict_table

DEFAULT_RUN_COUNT = 200
MAX_ERROR_RATE = 0.065
MIN_POWER = 0.9
MIN_VERDICT_ACCURACY = 0.9
MAX_VERDICT_RUN_COUNT = 30  # each run partitions every window
MAX_TIME_ERROR_SECONDS = 3
# The correlation within a community, and the number of channels that move.
REQUIRED_MOVES = [(0.5, 8), (0.35, 8), (0.2, 8)]
WEAK_MOVES = [(0.1, 8), (0.05, 8), (0.3, 1)]


def draw_surrogate_case(rng, recording):
    return draw_surrogate(rng, recording.signals), {"sfreq": recording.sfreq, "notch": "auto"}


def print_null_table(cases, run_count):
    """Print how often each null reports a change, and return the highest rate."""
    print(f"| No change of community | Runs of {run_count} that report one |\n|---|--:|")
    counts = []
    for name, draw_case in cases.items():
        count = 0
        for seed in range(run_count):
            signals, options = draw_case(np.random.default_rng(seed))
            count += scan_signals(signals, **options).significant.any()
        print(f"| {name} | {count} |", flush=True)
        counts.append(count)
    return max(counts) / run_count


def print_power_table(run_count):
    """Print how often each planted move is found, and return the lowest required rate."""
    print(f"| r | Channels that move | Found, of {run_count} | With exactly those channels |")
    print("|--:|--:|--:|--:|")
    found_counts = {}
    for r, n_moving in REQUIRED_MOVES + WEAK_MOVES:
        found_count = 0
        exact_count = 0
        for seed in range(run_count):
            signals, moving = draw_planted_move(np.random.default_rng(seed), r, n_moving)
            changes = scan_signals(signals)
            is_near = abs(changes.times - CHANGE_TIME) <= MAX_TIME_ERROR_SECONDS
            found = [changes.channels[i] for i in np.flatnonzero(changes.significant & is_near)]
            found_count += bool(found)
            exact_count += tuple(map(str, moving)) in found
        print(f"| {r} | {n_moving} | {found_count} | {exact_count} |", flush=True)
        found_counts[r, n_moving] = found_count
    return min(found_counts[move] for move in REQUIRED_MOVES) / run_count


def print_seizure_table(data_directory):
    print("| Seizure | Preictal against ictal | Halves of preictal |\n|---|--:|--:|")
    for name, (preictal, ictal) in load_seizure_epochs(data_directory).items():
        seizure = hw.compare_epochs(preictal, ictal)
        baseline = hw.compare_epochs(*split_in_half(preictal))
        print(f"| {name} | {seizure.p_value:.2g} | {baseline.p_value:.2g} |", flush=True)


def main():
    run_count = int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_RUN_COUNT
    cases = dict(NULL_CASES)
    if os.environ.get("HEATWIRE_DATA"):
        data_directory = Path(os.environ["HEATWIRE_DATA"])
        print_seizure_table(data_directory)
        print()
        for name, recording in load_real_recordings(data_directory).items():
            cases[f"Surrogates of {name}"] = partial(draw_surrogate_case, recording=recording)
    power = print_power_table(max(run_count // 2, 1))
    print()
    error_rate = print_null_table(cases, run_count)
    print()
    verdict_accuracy = print_verdict_table(min(run_count, MAX_VERDICT_RUN_COUNT))
    if verdict_accuracy < MIN_VERDICT_ACCURACY:
        sys.exit(f"The lowest accuracy of the verdict on structure is {verdict_accuracy:.1%}.")
    if error_rate > MAX_ERROR_RATE or power < MIN_POWER:
        sys.exit(f"The highest error rate is {error_rate:.1%}, and the lowest power {power:.1%}.")


if __name__ == "__main__":
    main()
