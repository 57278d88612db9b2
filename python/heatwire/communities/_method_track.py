"""`MethodTrack`: one method's communities over time, and the measures derived from them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from heatwire._results import Result
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_count
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire.communities._multilayer import encode_one_hot
from heatwire.communities._search import maximize_modularity
from heatwire.communities._structure import Structure, assess_structure

# Keeps the consensus threshold strictly between 0 and 1. Otherwise a track that always (or never)
# puts every pair together would give a matrix of zeros, and no channel would get a community.
CONSENSUS_THRESHOLD_MARGIN = 1e-9

WHOLE_RECORDING = (-np.inf, np.inf)
# Tracks the input from a start to a stop time, and returns the flexibility; None if it cannot.
FlexibilityFunction = Callable[[float, float], FloatArray | None]


@dataclass(frozen=True, eq=False, repr=False)
class MethodTrack(Result):
    """One method's communities over time.

    Attributes
    ----------
    times : ndarray of shape (windows,)
        The center of each window, in seconds.
    labels : ndarray of shape (windows, channels)
        A community keeps its label through time. A flat or missing channel has -1.
    modularity, positive_modularity : ndarray of shape (windows,)
        Q_s of `labels`, and their Q on the positive part. Noise scores high on both.
    held_out : ndarray of shape (windows,)
        Each window's standard Q_s for the uncoupled partition of the nearest earlier window that
        shares no samples with it, or of a still earlier one if the signals have a narrow or low
        band. NaN where there is none since the last break.
    chance : ndarray of shape (windows,)
        The mean of that score if the channels are shuffled.
    coupling : float
        The coupling that was used; 0 if each window was solved alone.
    follows : ndarray of shape (windows,)
        False for the first window, and for the first after a bad span or a break.
    overlap : float
        The number of steps in a window.
    gap : float
        The further steps for which the chance correlations of a narrow or low band persist, and
        which `held_out` therefore skips.
    notes : tuple of str
        What was removed or assumed, and the channels and windows that were left out.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> recording = synthetic.seizure_recording(duration=20)
    >>> track_communities(recording, method="all").methods["fiedler"].coupling
    0.0
    """

    times: FloatArray
    labels: IntArray
    modularity: FloatArray
    positive_modularity: FloatArray
    held_out: FloatArray
    chance: FloatArray
    coupling: float
    follows: BoolArray
    overlap: float
    gap: float
    _limits: tuple[float, float] = field(default=WHOLE_RECORDING, kw_only=True)  # of a part
    _track_span: FlexibilityFunction | None = field(default=None, kw_only=True)  # if coupled

    @property
    def n_communities(self) -> IntArray:
        """The number of communities in each window."""
        is_new_label = np.diff(np.sort(self.labels), prepend=-1) > 0
        counts: IntArray = is_new_label.sum(axis=1)
        return counts

    @cached_property
    def structure(self) -> Structure:
        """Whether the held-out modularity is beyond chance and where, with its mean."""
        return assess_structure(
            self.held_out, self.chance, self.times, overlap=self.overlap, gap=self.gap
        )

    @cached_property
    def moved(self) -> IntArray:
        """How many channels have changed community since the previous window; 0 after a break.

        It is descriptive: noise and artifacts move channels too. For a test, see `changes`.
        """
        _, has_changed = self._find_transitions()
        return np.concatenate([[0], has_changed.sum(axis=1)])

    @cached_property
    def flexibility(self) -> FloatArray:
        """For each channel, the fraction of steps between windows at which it changes community.

        It is descriptive: it rises with noise, and depends on the step and the coupling. A part of
        a coupled track is tracked again on its own, as with `start` and `stop`, because the rest of
        the recording would otherwise set its coupling. Without the input, it uses `labels`.
        """
        if self._track_span and self._limits != WHOLE_RECORDING:
            flexibility = self._track_span(*self._limits)
            if flexibility is not None:
                return flexibility
        is_comparable, has_changed = self._find_transitions()
        return _divide_or_nan(has_changed.sum(axis=0), is_comparable.sum(axis=0))

    @cached_property
    def coassignment(self) -> FloatArray:
        """Of the windows in which two channels are usable, the fraction that puts them together."""
        usable_counts = _count_cooccurrences(self.labels >= 0)
        together_counts = np.zeros_like(usable_counts)
        for label in range(self.labels.max() + 1):
            together_counts += _count_cooccurrences(self.labels == label)
        return _divide_or_nan(together_counts, usable_counts)

    @cached_property
    def consensus(self) -> IntArray:
        """One partition for the whole track, numbered as `labels` are; -1 for a flat channel.

        It maximizes the sum, within communities, of the coassignment minus its mean over all pairs.
        """
        from scipy.optimize import linear_sum_assignment

        is_pair = ~np.eye(len(self.coassignment), dtype=np.bool_)
        threshold = np.clip(
            compute_nan_mean(self.coassignment[is_pair]),
            CONSENSUS_THRESHOLD_MARGIN,
            1 - CONSENSUS_THRESHOLD_MARGIN,
        )
        weights = np.nan_to_num(self.coassignment - threshold)
        partition = maximize_modularity(weights, resolution=0).labels

        # Give each community the label that its channels have had most often.
        one_hot = encode_one_hot(partition[None])[0]
        n_labels = max(self.labels.max() + 1, len(one_hot))
        label_counts = np.transpose([(self.labels == k).sum(axis=0) for k in range(n_labels)])
        _, assigned_labels = linear_sum_assignment(one_hot @ label_counts, maximize=True)
        return np.where(partition < 0, -1, assigned_labels[partition])

    def summary(self) -> str:
        """Return the findings as a few lines of text.

        Returns
        -------
        str
            The size of the track, its mean scores, and the test against chance.
        """
        n_windows, n_channels = self.labels.shape
        size = f"{format_count(n_channels, 'channel')} in {format_count(n_windows, 'window')}"
        return f"{size} {self._describe_scores()}\n{self.structure}"

    def columns(self) -> Columns:
        """Return the scores of each window.

        Returns
        -------
        dict
            Columns by name, with one row per window.
        """
        return {"window": np.arange(len(self.labels)), **self._get_window_scores()}

    def _get_window_scores(self) -> Columns:
        return {
            "n_communities": self.n_communities,
            "modularity": self.modularity,
            "positive_modularity": self.positive_modularity,
            "held_out": self.held_out,
            "chance": self.chance,
            "moved": self.moved,
        }

    def _describe_scores(self) -> str:
        """Return the end of a sentence: the coupling, the community counts and the mean scores."""
        coupling = f"coupling {self.coupling:.3g}" if self.coupling else "windows alone"
        counts = self.n_communities
        if counts.min() < counts.max():
            communities = f"{counts.min()} to {counts.max()} communities"
        else:
            communities = "1 community" if counts[0] == 1 else f"{counts[0]} communities"
        return (
            f"({coupling}): {communities}, mean signed modularity {self.modularity.mean():z.3f}, "
            f"mean flexibility {compute_nan_mean(self.flexibility):.3f}."
        )

    def _slice_windows(self, selection: slice, lower: float, upper: float) -> Self:
        """Return a copy with only the selected windows, which are those from `lower` to `upper`."""
        start, stop = self._limits
        return replace(
            self,
            times=self.times[selection],
            labels=self.labels[selection],
            modularity=self.modularity[selection],
            positive_modularity=self.positive_modularity[selection],
            held_out=self.held_out[selection],
            chance=self.chance[selection],
            follows=np.r_[False, self.follows[selection][1:]],
            _limits=(max(start, lower), min(stop, upper)),
        )

    def __getstate__(self) -> dict[str, object]:
        # A closure cannot be pickled, so its result is stored.
        return vars(self) | {"flexibility": self.flexibility, "_track_span": None}

    def _find_transitions(self) -> tuple[BoolArray, BoolArray]:
        """Return where a channel is usable in two successive windows, and where it also changes."""
        previous = self.labels[:-1]
        current = self.labels[1:]
        is_comparable = (previous >= 0) & (current >= 0) & self.follows[1:, None]
        return is_comparable, is_comparable & (previous != current)


def _count_cooccurrences(mask: BoolArray) -> FloatArray:
    """Count, for each pair of channels, the windows in which `mask` is true for both."""
    # Floats use BLAS, and dropping empty windows makes a rare label cheap.
    indicators = mask[mask.any(axis=1)].astype(np.float64)
    return indicators.T @ indicators


def _divide_or_nan(counts: IntArray | FloatArray, totals: IntArray | FloatArray) -> FloatArray:
    """Divide elementwise, with NaN where the total is 0."""
    fractions: FloatArray = np.where(totals > 0, counts / np.maximum(totals, 1), np.nan)
    return fractions


def compute_nan_mean(values: FloatArray) -> float:
    """Compute `numpy.nanmean`, without its warning when all values are NaN."""
    count = np.isfinite(values).sum()
    return float(np.nansum(values) / count) if count else np.nan
