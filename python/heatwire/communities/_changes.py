"""`Changes`: the times at which the communities of a track change, with their p-values."""

from dataclasses import dataclass, replace

import numpy as np

from heatwire._results import Result
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.statistics import SIGNIFICANCE_LEVEL
from heatwire._utils.types import BoolArray, FloatArray

MAX_SUMMARY_CHANGES = 8  # keeps the summary to one screen; the table has every change
MIN_PRINTED_P_VALUE = 1e-6  # further out, the tail of Student's t is no reliable approximation


@dataclass(frozen=True, eq=False, repr=False)
class Changes(Result):
    """The candidate changes of community in a track. Only the `significant` ones are evidence.

    Attributes
    ----------
    times : ndarray of shape (candidates,)
        The time of each candidate, in seconds, in ascending order. A change that happened during a
        bad span or a break has a time within it.
    p_values : ndarray of shape (candidates,)
        The p-value of each, corrected over the whole recording by Holm's method.
    channels : tuple of tuple of str
        For each candidate, the channels whose community differs between its two sides. The p-value
        is for the change as a whole, not for each of these channels.
    is_tested : bool
        False if the track has too few independent windows, or fewer than three channels.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> changes = track_communities(synthetic.planted_recording(16, changes=[40])).changes
    >>> changes.times[changes.significant].round()
    array([40.])
    """

    times: FloatArray
    p_values: FloatArray
    channels: tuple[tuple[str, ...], ...]
    is_tested: bool

    @property
    def significant(self) -> BoolArray:
        """Whether the corrected p-value of each candidate is below 0.05."""
        return self.p_values < SIGNIFICANCE_LEVEL

    def summary(self) -> str:
        """Return the significant changes as text, or say that there is none.

        Returns
        -------
        str
            A line with the number of changes, and a line for each of the eight most significant.
        """
        if not self.is_tested:
            return "Too few independent windows or channels to test for changes of community."
        criterion = f"p < {SIGNIFICANCE_LEVEL}, corrected over the recording"
        n_significant = int(self.significant.sum())
        if n_significant == 0:
            return f"No significant change of community ({criterion})."
        heading = f"{format_count(n_significant, 'significant change')} of community ({criterion})"
        if n_significant > MAX_SUMMARY_CHANGES:
            heading += f", of which these {MAX_SUMMARY_CHANGES} have the smallest p-values"
        ranking = np.argsort(self.p_values, kind="stable")
        lines = [f"{heading}:"]
        for index in np.sort(ranking[: min(n_significant, MAX_SUMMARY_CHANGES)]):
            evidence = describe_change(self.p_values[index], self.channels[index])
            lines.append(f"  At {round(self.times[index], 1):.10g} s, {evidence}.")
        return "\n".join(lines)

    def columns(self) -> Columns:
        """Return every candidate.

        Returns
        -------
        dict
            The columns `time`, `p_value`, `significant`, `n_channels` and `channels`.
        """
        return {"time": self.times, **build_evidence_columns(self.p_values, self.channels)}

    def _select_interval(self, start: float, stop: float) -> "Changes":
        """Return the candidates from `start` to before `stop`, with their p-values unchanged."""
        selection = slice(*self.times.searchsorted([start, stop]))
        return replace(
            self,
            times=self.times[selection],
            p_values=self.p_values[selection],
            channels=self.channels[selection],
        )


def build_evidence_columns(p_values: FloatArray, channels: tuple[tuple[str, ...], ...]) -> Columns:
    """Build the columns that the tables of changes and of comparisons share."""
    return {
        "p_value": p_values,
        "significant": ["yes" if p_value < SIGNIFICANCE_LEVEL else "no" for p_value in p_values],
        "n_channels": [len(names) for names in channels],
        "channels": [", ".join(names) for names in channels],
    }


def format_p_value(p_value: float) -> str:
    """Format a p-value with its relation, such as ``p = 0.012``."""
    if p_value < MIN_PRINTED_P_VALUE:
        return f"p < {MIN_PRINTED_P_VALUE:g}"
    return f"p = {p_value:.2g}"


def describe_change(p_value: float, channels: tuple[str, ...]) -> str:
    """Format the p-value of a significant change and the channels that move."""
    count = format_count(len(channels), "channel")
    return f"{format_p_value(p_value)}, {count} moved: {format_list(channels)}"
