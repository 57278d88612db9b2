"""The error floor of distances at a fixed time.

After its peak a distance decays exponentially, but its error stays at the rounding level of the
peak. A value below that level is noise, so it is replaced by 0.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from heatwire._utils.types import FloatArray, IntArray
from heatwire.diffusion._arguments import Laplacian, Time
from heatwire.errors import InputError

# At time t, the error is at most ROUNDING_ERROR * (BASE_ERROR_FACTOR + t * λmax) times the peak.
ROUNDING_ERROR = 1e-15
BASE_ERROR_FACTOR = 1000
MAX_RELATIVE_FLOOR = 1e-6  # the stated accuracy for any spectrum
# By Gershgorin's theorem, no eigenvalue exceeds this multiple of the largest diagonal entry.
EIGENVALUE_BOUND_FACTOR = 2


class Peaks(NamedTuple):
    """The maximum over time of each of several distances, and its time."""

    distance: FloatArray
    time: FloatArray


def bound_eigenvalues(weights: FloatArray, laplacian: Laplacian) -> float:
    """Return an upper bound on the eigenvalues of a graph's Laplacian."""
    if laplacian == "normalized":
        return EIGENVALUE_BOUND_FACTOR
    return EIGENVALUE_BOUND_FACTOR * float(weights.sum(axis=1).max())


def find_below_floor(
    distances: FloatArray,
    time: float,
    compute_peaks: Callable[[IntArray], Peaks],
    *,
    max_eigenvalue: float | FloatArray,
    node_count: int,
) -> IntArray:
    """Return the indices of the positive `distances` that are below their error floor at `time`.

    `max_eigenvalue` is one bound, or one for each distance. `compute_peaks` receives the indices
    of the few distances that are small enough to need it, so an ordinary call computes no peak.
    """
    with np.errstate(over="ignore", invalid="ignore"):  # fmin ignores the NaN of inf * 0
        error_factor = BASE_ERROR_FACTOR + time * np.asarray(max_eigenvalue)
    relative_floor = np.fmin(MAX_RELATIVE_FLOOR, ROUNDING_ERROR * error_factor)
    max_peak = np.sqrt(node_count)  # the Frobenius norm of the identity
    candidates = np.flatnonzero((distances > 0) & (distances < relative_floor * max_peak))
    if not candidates.size:
        return candidates
    peaks = compute_peaks(candidates)
    floors = np.broadcast_to(relative_floor, distances.shape)[candidates] * peaks.distance
    # Before its peak, a distance is accurate however small it is.
    is_below = (time > peaks.time) & (distances[candidates] < floors)
    return np.asarray(candidates[is_below])


def check_above_floor(
    distances: FloatArray, time: Time, compute_peaks: Callable[[], Peaks]
) -> None:
    """Raise `InputError` if all `distances` are 0 only because of the finite `time` given."""
    if not isinstance(time, float) or time == np.inf or not distances.size or distances.any():
        return
    peaks = compute_peaks()
    peak_times = peaks.time[(peaks.distance > 0) & np.isfinite(peaks.time)]
    if not peak_times.size:
        return
    first_time = f"{peak_times.min():.2g}"
    last_time = f"{peak_times.max():.2g}"
    useful_times = f"from {first_time} to {last_time}"
    if first_time == last_time:
        useful_times = f"near {first_time}"
    raise InputError(
        f"At `time={time:g}`, every distance is below the error floor, so only rounding error is "
        f"left. The peaks lie at times {useful_times}. Give such a time, or leave out `time=`."
    )
