"""Recordings with a known verdict on structure, for the tests and `make change-rates`.

A case takes a random generator, and returns the signals and the options to track them with.
"""

from functools import partial

import numpy as np
from scipy import signal

from communities.change_cases import (
    CHANGE_TIME,
    DURATION,
    IS_LATE,
    SFREQ,
    draw_noise,
    draw_signals,
    draw_slowing,
    draw_strength_step,
)
from heatwire import track_communities

BANDS = [(0.5, 2), (1, 4), (8, 10), (9.5, 10.5)]
N_CHANNELS = 16
PLANTED_R = 0.5
BOUNDARY_TOLERANCE_SECONDS = 3


def draw_channels(rng, r, n_channels=N_CHANNELS):
    """Draw independent channels, or for `r` above 0 some of those that form communities."""
    return draw_signals(rng, r)[:n_channels] if np.any(r) else draw_noise(rng, n_channels)


def draw_partial(rng, is_structured):
    return draw_channels(rng, PLANTED_R * is_structured), {}


def draw_bipolar(rng, r):
    """Draw four shafts of five contacts, and subtract each contact from the one before."""
    contacts = draw_channels(rng, r, n_channels=20).reshape(4, 5, -1)
    names = [f"{shaft}{number}-{shaft}{number + 1}" for shaft in "ABCD" for number in range(1, 5)]
    return -np.diff(contacts, axis=1).reshape(len(names), -1), {"labels": names}


def draw_average_referenced(rng, r, n_excluded=0):
    gains = rng.permutation(np.geomspace(1, 6, 8 + n_excluded))
    signals = gains[:, None] * draw_channels(rng, r, len(gains))
    return (signals - signals.mean(axis=0))[n_excluded:], {}


def draw_band(rng, r, band):
    return draw_channels(rng, r), {"band": band}


def draw_prefiltered(rng, r, band):
    sections = signal.butter(4, band, "bandpass", fs=SFREQ, output="sos")
    return signal.sosfiltfilt(sections, draw_channels(rng, r)), {}


# Each of these takes `r`, and is tried with independent channels and with communities.
PREPROCESSING_CASES = {
    "Already bipolar": draw_bipolar,
    "Already average-referenced": draw_average_referenced,
    "Already average-referenced, less one channel": partial(draw_average_referenced, n_excluded=1),
    **{f"`band={band}`": partial(draw_band, band=band) for band in BANDS},
    **{
        f"Already filtered to {band[0]} to {band[1]} Hz": partial(draw_prefiltered, band=band)
        for band in BANDS
    },
}
# Each case has the time span with structure, or no span if that is the whole recording.
CHANGING_CASES = {
    "r steps from 0.2 to 0.7": (draw_strength_step, []),
    "The spectrum slows": (draw_slowing, []),
    "Communities in the first half": (
        partial(draw_partial, is_structured=~IS_LATE),
        [(0, CHANGE_TIME)],
    ),
    "Communities in the second half": (
        partial(draw_partial, is_structured=IS_LATE),
        [(CHANGE_TIME, DURATION)],
    ),
}


def track_case(draw, seed):
    """Track one recording. The verdict does not depend on the coupling, so none is used."""
    signals, options = draw(np.random.default_rng(seed))
    return track_communities(signals, sfreq=SFREQ, coupling=0, **options)


def count_correct_verdicts(draw, n_runs, *, found, parts=()):
    """Count the runs whose verdict is `found`, and whose parts are near `parts`."""
    structures = [track_case(draw, seed).structure for seed in range(n_runs)]
    return sum(
        structure.found is found
        and len(structure.parts) == len(parts)
        and np.allclose(structure.parts, parts, rtol=0, atol=BOUNDARY_TOLERANCE_SECONDS)
        for structure in structures
    )


def print_verdict_table(n_runs):
    """Print the number of correct verdicts for each case, and return the lowest fraction."""
    print(f"| Correct verdicts of {n_runs} | Independent channels | Communities |\n|---|--:|--:|")
    counts = []
    for name, (draw, parts) in CHANGING_CASES.items():
        n_found = count_correct_verdicts(draw, n_runs, found=True, parts=parts)
        print(f"| {name} | | {n_found} |", flush=True)
        counts.append(n_found)
    for name, draw in PREPROCESSING_CASES.items():
        n_rejected = count_correct_verdicts(partial(draw, r=0), n_runs, found=False)
        n_found = count_correct_verdicts(partial(draw, r=PLANTED_R), n_runs, found=True)
        print(f"| {name} | {n_rejected} | {n_found} |", flush=True)
        counts += [n_rejected, n_found]
    return min(counts) / n_runs
