"""The statistics of a lesion's distance against those of its random lesions."""

from typing import NamedTuple

import numpy as np

from heatwire._utils.types import FloatArray
from heatwire.errors import InputError

DISTANCE_RTOL = 1e-8  # the stated accuracy of a distance; closer distances count as tied
# Each random lesion takes about one eigensolve, so these limits are hours of work on a small graph.
MAX_NULL_COUNT = 100_000
MAX_TOTAL_NULL_COUNT = 10_000_000


class NullStatistics(NamedTuple):
    """The statistics of one lesion. NaN stands for one that is undefined."""

    z: float = np.nan
    p: float = np.nan
    percentile: float = np.nan


def check_null_count(count: int, lesion_count: int, option: str = "n_null") -> None:
    """Check the limits on `count` random lesions for each of `lesion_count` lesions."""
    limit = min(MAX_NULL_COUNT, MAX_TOTAL_NULL_COUNT // max(lesion_count, 1))
    if count > limit:
        raise InputError(
            f"`{option}={count}` is too many. The limits are {MAX_NULL_COUNT:,} random lesions for "
            f"each lesion and {MAX_TOTAL_NULL_COUNT:,} in all, so give at most `{option}={limit}`."
        )


def compute_null_statistics(distance: float, null: FloatArray, *, is_fair: bool) -> NullStatistics:
    """Compare `distance` with the distances in `null`. Only a fair null gives a p-value."""
    mean = float(null.mean())
    deviation = float(null.std())
    # A deviation within rounding error of 0 would give an arbitrary z score.
    z = (distance - mean) / deviation if deviation > DISTANCE_RTOL * mean else np.nan
    lower_count = int(np.count_nonzero(null < distance * (1 - DISTANCE_RTOL)))
    # The observed lesion counts itself, so p is at least 1 / (1 + n_null).
    p = (1 + len(null) - lower_count) / (1 + len(null)) if is_fair else np.nan
    return NullStatistics(z, p, percentile=100 * lower_count / len(null))
