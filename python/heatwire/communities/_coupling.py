"""The coupling and the separation of the multilayer search: validation, and estimation."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from heatwire._utils.arrays import get_diagonal_view
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire.communities._held_out import find_earlier_windows
from heatwire.communities._labels import NO_COMMUNITY
from heatwire.communities._modularity import iter_scorers
from heatwire.communities._multilayer import encode_one_hot
from heatwire.communities._search import find_best_partitions
from heatwire.errors import InputError
from heatwire.timeseries._windows import Windows

MAX_SAMPLED_WINDOWS = 256  # bounds the cost of the estimates for a long recording
SAMPLED_SEGMENT_COUNT = 16  # consecutive windows are cheap to read, so the sample is in segments
MIN_COUPLING_SIGMAS = 1.5  # the least coupling, in standard deviations of the noise
NORMAL_MEDIAN_DEVIATION = 0.6745  # the median absolute value of a standard normal variable
POOLED_SEARCH_STARTS = 8  # the default effort, for the one partition of all windows summed
WINDOW_SEARCH_STARTS = 2  # for each sampled window; their errors average out


class CouplingOptions(NamedTuple):
    """The coupling and the separation as they were requested."""

    coupling: float | Literal["auto"]
    separation: float | Literal["auto"]


def check_coupling(
    coupling: float | Literal["auto"],
    separation: float | Literal["auto"] | None,
    settings: Mapping[str, object],
) -> CouplingOptions:
    """Return the coupling and the separation, each a number or "auto"; 0 if nothing is coupled."""
    if separation is None:
        separation = "auto" if isinstance(coupling, str) else 0
    conflict = _find_coupling_conflict(coupling, settings)
    for name, value in (("coupling", coupling), ("separation", separation)):
        is_valid_number = isinstance(value, Real) and 0 <= float(value) < np.inf
        if str(value) != "auto" and not is_valid_number:
            raise InputError(f'`{name}=` takes "auto" or a number from 0 up, not {value!r}.')
        if conflict is not None and value not in (0, "auto"):
            raise InputError(f"{conflict}, so leave out `{name}=`.")
    return CouplingOptions(coupling, separation) if conflict is None else CouplingOptions(0, 0)


def _find_coupling_conflict(coupling: object, settings: Mapping[str, Any]) -> str | None:
    """Return the reason why the windows cannot be coupled, or None if they can."""
    if "search" not in settings["method"]:
        return "Only the search couples windows"
    if settings["exact"]:
        return "`exact=True` solves each window alone"
    if settings["variant"] != "standard":
        return '`variant="monfared"` has no multilayer form'
    if isinstance(coupling, Real) and coupling == 0:
        return "`coupling=0` solves each window alone"
    return None


def choose_coupling(
    source: Windows, block_size: int, resolution: float, seed: int
) -> tuple[float, float]:
    """Estimate a coupling that outweighs the noise, and a separation that the data support.

    Both estimates compare a window with the nearest earlier one that shares no samples with it.
    """
    earlier = find_earlier_windows(source.times, source.disjoint_lag, source.follows)
    later_windows = _sample_windows(earlier, min(block_size, MAX_SAMPLED_WINDOWS))
    if not len(later_windows):
        return 0.0, 0.0
    windows, indices = np.unique([earlier[later_windows], later_windows], return_inverse=True)
    pairs = indices.reshape(2, -1)  # the earlier and the later window, as indices of `matrices`
    matrices = _read_modularity_matrices(source, windows, resolution)
    has_edges = np.asarray(matrices.any(axis=2))
    is_usable = has_edges[pairs[0]] & has_edges[pairs[1]]
    if not is_usable.any():
        return 0.0, 0.0
    # Overlapping windows repeat the same noise, so the coupling grows with the overlap.
    n_sigmas = max(source.window / source.step, MIN_COUPLING_SIGMAS)
    coupling = _estimate_affinity_noise(matrices, pairs, is_usable, seed) * n_sigmas
    return coupling, _estimate_separation(matrices, pairs, is_usable, seed)


def _sample_windows(earlier: IntArray, max_windows: int) -> IntArray:
    """Select windows that have an `earlier` one, in evenly spaced segments if there are many."""
    windows = np.flatnonzero(earlier >= 0)
    if len(windows) <= max_windows:
        return windows
    n_pairs = max_windows // 2  # each selected window also needs its earlier one
    segments = np.array_split(windows, min(SAMPLED_SEGMENT_COUNT, n_pairs))
    pairs_per_segment = n_pairs // len(segments)
    # Skipping the first quarter of each segment keeps the sample off the recording's start.
    return np.concatenate([part[len(part) // 4 :][:pairs_per_segment] for part in segments])


def _read_modularity_matrices(source: Windows, windows: IntArray, resolution: float) -> FloatArray:
    """Return the modularity matrices of `windows`, with zero diagonals."""
    matrices = np.array(list(source.iter_matrices(windows)))
    get_diagonal_view(matrices)[:] = 0
    for batch, scorer in iter_scorers(matrices, resolution=resolution):
        matrices[batch] = scorer.compute_modularity_matrix()
    get_diagonal_view(matrices)[:] = 0
    return matrices


def _estimate_affinity_noise(
    matrices: FloatArray, pairs: IntArray, is_usable: BoolArray, seed: int
) -> float:
    """Estimate the standard deviation of the change in affinities between paired windows.

    The affinities are to the communities of all windows summed. The estimate is the scaled median
    absolute deviation, which real changes of community hardly affect.
    """
    earlier, later = pairs
    pooled_matrix = matrices.sum(axis=0, keepdims=True)
    pooled_labels = find_best_partitions(pooled_matrix, POOLED_SEARCH_STARTS, seed)
    affinities = encode_one_hot(pooled_labels) @ matrices
    affinities -= affinities.mean(axis=1, keepdims=True)
    changes = (affinities[later] - affinities[earlier]).mT[is_usable]
    return float(np.median(abs(changes)) / NORMAL_MEDIAN_DEVIATION)


def _estimate_separation(
    matrices: FloatArray, pairs: IntArray, is_usable: BoolArray, seed: int
) -> float:
    """Return 2/3 of the later window's mean B within the earlier window's communities.

    That is below the mean of a real community, which therefore stays whole, and above that of two
    uncorrelated communities, which therefore stay apart.
    """
    earlier, later = pairs
    labels = find_best_partitions(matrices[earlier], WINDOW_SEARCH_STARTS, seed)
    one_hot = encode_one_hot(np.where(is_usable, labels, NO_COMMUNITY))
    community_sizes = one_hot.sum(axis=2, dtype=float)
    n_internal_pairs = max(np.vdot(community_sizes, community_sizes - 1), 1)
    internal_sum = np.vdot(one_hot @ matrices[later], one_hot)
    return max(float(internal_sum / n_internal_pairs), 0.0) * 2 / 3
