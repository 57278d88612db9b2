"""The verdict on structure: whether, and in which part, held-out modularity exceeds chance."""

from itertools import groupby, pairwise
from math import ceil, isqrt, log
from typing import NamedTuple

import numpy as np

from heatwire._utils.formatting import format_list
from heatwire._utils.types import FloatArray

MIN_INDEPENDENT_WINDOWS = 5  # scored windows without shared samples; fewer give no usable variance
# Slow drifts and rhythms of independent channels outlast a window, and score up to about this.
MIN_EXCESS_MODULARITY = 0.015
# A gap between the windows removes most of that, and real communities in a narrow band score low.
MIN_EXCESS_MODULARITY_WITH_GAP = 0.008
CONFIDENCE_LEVEL = 0.95

MAX_BLOCK_COUNT = 2000  # bounds the time of the segmentation, which is quadratic in the blocks
# In units of the noise variance times log(blocks). The Bayesian information criterion has 2, but
# the scores are skewed, and a false boundary would split a verdict.
BOUNDARY_PENALTY = 4


class Structure(NamedTuple):
    """Whether a track shows communities beyond chance, and in which part.

    Attributes
    ----------
    found : bool or None
        Whether the held-out modularity is significantly above chance, and by a standard error and
        0.015 more (0.008 in a narrow band), in the whole track or in `parts`. None if there are too
        few windows to tell.
    mean, low, high : float
        The mean held-out modularity of the whole track and its 95% interval, which is NaN for too
        few windows.
    chance : float
        The mean score of the same partitions, with their channels shuffled.
    parts : tuple of (float, float)
        If only part of the track has structure, the centers of the first and the last window of
        each such part, in seconds. Empty if the verdict holds for the whole track.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track_communities(synthetic.planted_recording(16, r=0)).structure.found
    False
    """

    found: bool | None
    mean: float
    low: float
    high: float
    chance: float
    parts: tuple[tuple[float, float], ...] = ()

    def __str__(self) -> str:
        if np.isnan(self.low):
            # The first window is never scored, so one more is needed.
            return (
                "Too few windows to tell structure from chance: that takes at least "
                f"{MIN_INDEPENDENT_WINDOWS + 1} that share no samples, with usable channels and "
                "no break."
            )
        if self.parts:
            verdict = (
                f"Structure beyond chance only from {format_list(format_parts(self))}, so do not "
                "interpret the communities elsewhere. Over all windows"
            )
        elif self.found:
            verdict = "Structure beyond chance"
        else:
            verdict = "No structure beyond chance, so do not interpret these communities"
        return (
            f"{verdict}: mean held-out modularity {self.mean:z.3f} ({CONFIDENCE_LEVEL:.0%} "
            f"interval {self.low:z.3f} to {self.high:z.3f}), against {self.chance:z.3f} by chance."
        )


def format_parts(structure: Structure) -> list[str]:
    """Format each of `structure.parts` as a time span."""
    return [f"{start:g} to {stop:g} s" for start, stop in structure.parts]


def get_min_excess(gap: float) -> float:
    """Return the held-out modularity above chance that noise can reach with this `gap`."""
    return MIN_EXCESS_MODULARITY_WITH_GAP if gap else MIN_EXCESS_MODULARITY


def assess_structure(
    held_out: FloatArray, chance: FloatArray, times: FloatArray, *, overlap: float, gap: float
) -> Structure:
    """Test whether `held_out` exceeds `chance`, in the whole track and in each of its segments.

    `overlap` is the length of a window in steps. In noise, the scores of windows that are `overlap`
    plus `gap` steps apart are uncorrelated.
    """
    is_scored = np.isfinite(held_out)
    excess = (held_out - chance)[is_scored]
    mean = float(held_out[is_scored].mean()) if len(excess) else np.nan
    chance_mean = float(chance[is_scored].mean()) if len(excess) else np.nan
    # The half step keeps rounding in `overlap` from deciding the comparison.
    if len(excess) < (MIN_INDEPENDENT_WINDOWS - 1) * max(overlap, 1) + 0.5:
        return Structure(found=None, mean=mean, low=np.nan, high=np.nan, chance=chance_mean)

    lag_steps = max(overlap + gap, 1)
    min_excess = get_min_excess(gap)
    ranges = _find_structured_ranges(excess, lag_steps, min_excess)
    # A part that reaches the first scored window includes the unscored windows before it.
    part_times = np.r_[times[0], times[is_scored][1:]].tolist()
    parts = tuple(
        (part_times[start], part_times[stop - 1])
        for start, stop in ranges
        if stop - start < len(excess)
    )
    margin = _compute_interval_margin(excess, lag_steps)
    return Structure(
        found=bool(ranges) or _is_above_chance(excess, lag_steps, min_excess),
        mean=mean,
        low=mean - margin,
        high=mean + margin,
        chance=chance_mean,
        parts=parts,
    )


def _is_above_chance(excess: FloatArray, lag_steps: float, min_excess: float) -> bool:
    """Test the mean of `excess` by Student's t, with one independent score in each `lag_steps`.

    That is the dependence under the null hypothesis. An autocorrelation that is estimated from the
    scores would mistake a step in the strength of the communities for noise.
    """
    n_independent = len(excess) / lag_steps
    standard_error = excess.std(ddof=1) / np.sqrt(n_independent)
    margin = _compute_t_quantile(n_independent) * standard_error
    return bool(excess.mean() > max(margin, min_excess + standard_error))


def _find_structured_ranges(
    excess: FloatArray, lag_steps: float, min_excess: float
) -> list[tuple[int, int]]:
    """Return the start and stop index of each run of segments that exceed chance."""
    block_size = max(round(lag_steps), ceil(len(excess) / MAX_BLOCK_COUNT))
    n_blocks = len(excess) // block_size
    block_means = excess[: n_blocks * block_size].reshape(n_blocks, block_size).mean(axis=1)
    starts = [block_size * block for block in _find_segment_starts(block_means)]
    ranges = []
    for has_structure, run in groupby(
        pairwise([*starts, len(excess)]),
        key=lambda limits: _is_above_chance(excess[slice(*limits)], lag_steps, min_excess),
    ):
        segments = list(run)
        if has_structure:
            ranges.append((segments[0][0], segments[-1][1]))
    return ranges


def _find_segment_starts(values: FloatArray) -> list[int]:
    """Fit a piecewise constant mean by penalized least squares, with optimal partitioning."""
    if len(values) < 2 * MIN_INDEPENDENT_WINDOWS:
        return [0]
    noise_variance = np.mean(np.diff(values) ** 2) / 2  # a few steps hardly affect it
    penalty = BOUNDARY_PENALTY * noise_variance * log(len(values))
    sums = np.r_[0, values.cumsum()]
    # These two are indexed by the number of values that are segmented.
    best_gains = np.r_[0, np.full(len(values), -np.inf)]
    last_starts = [0] * len(sums)
    for stop in range(MIN_INDEPENDENT_WINDOWS, len(sums)):
        starts = np.arange(stop - MIN_INDEPENDENT_WINDOWS + 1)
        gains = best_gains[starts] + (sums[stop] - sums[starts]) ** 2 / (stop - starts)
        last_starts[stop] = int(gains.argmax())
        best_gains[stop] = gains.max() - penalty
    segment_starts = [last_starts[-1]]
    while segment_starts[-1] > 0:
        segment_starts.append(last_starts[segment_starts[-1]])
    return segment_starts[::-1]


def _compute_interval_margin(excess: FloatArray, lag_steps: float) -> float:
    """Compute half the width of the t interval of the mean of an autocorrelated series."""
    autocorrelation_time, n_lags = _estimate_autocorrelation_time(excess)
    variance_inflation = max(autocorrelation_time, lag_steps)
    standard_error = float(excess.std(ddof=1) * np.sqrt(variance_inflation / len(excess)))
    # Each lag in the autocorrelation time is itself an estimate, and costs degrees of freedom.
    return _compute_t_quantile(len(excess) / max(2 * n_lags - 1, lag_steps)) * standard_error


def _estimate_autocorrelation_time(series: FloatArray) -> tuple[float, int]:
    """Return 1 + 2 * sum(rho[1:n_lags]) and `n_lags`, the first lag at which rho <= 0.

    `n_lags` is at most the square root of the length, as a step keeps rho positive at long lags.
    """
    spectrum = np.fft.rfft(series - series.mean(), 2 * len(series))  # padded against wrap-around
    autocovariance = np.fft.irfft(abs(spectrum) ** 2)[: isqrt(len(series))]
    n_lags = int(np.argmax(np.r_[autocovariance, 0] <= 0))
    if n_lags == 0:  # a constant series
        return 1.0, 0
    return 2 * autocovariance[:n_lags].sum() / autocovariance[0] - 1, n_lags


def _compute_t_quantile(n_independent: float) -> float:
    """Compute the two-sided critical value of Student's t for a mean of `n_independent` values."""
    from scipy.special import stdtrit

    degrees_of_freedom = max(n_independent - 1, MIN_INDEPENDENT_WINDOWS - 2)
    return float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2))
