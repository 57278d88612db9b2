"""`TimeAxis`: evenly spaced sample times, with events and bad spans."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from heatwire._utils.types import FloatArray, IntArray
from heatwire.errors import InputError


class Event(NamedTuple):
    """An annotation of a recording.

    Attributes
    ----------
    onset : float
        The start time, in seconds.
    duration : float
        The length, in seconds; 0 for an instant.
    description : str
        The text of the annotation.
    """

    onset: float
    duration: float
    description: str

    def __str__(self) -> str:
        return f"{self.description} at {self.onset:.3f} s"


def resolve_time_limits(start: float | None, stop: float | None) -> tuple[float, float] | None:
    """Return the limits with None as infinity, or None unless they are increasing numbers."""
    lower = -np.inf if start is None else start
    upper = np.inf if stop is None else stop
    are_numbers = all(isinstance(limit, Real) for limit in (lower, upper))
    return (lower, upper) if are_numbers and lower < upper else None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TimeAxis:
    """The timing of a recording or of a stack of matrices.

    Attributes
    ----------
    sfreq : float
        The sampling rate, in Hz.
    n_samples : int
        The number of samples.
    start_time : float
        The time of the first sample, in seconds, on the clock of `events`.
    events : tuple of Event
        The annotations, in order of onset.
    bad_spans : tuple of (float, float)
        Time spans that no window may overlap. A span of zero length is a break.
    """

    sfreq: float
    n_samples: int
    start_time: float = 0.0
    events: tuple[Event, ...] = ()
    bad_spans: tuple[tuple[float, float], ...] = ()

    @property
    def duration(self) -> float:
        """The length, in seconds."""
        return self.n_samples / self.sfreq

    @property
    def stop_time(self) -> float:
        """The time at which the last sample ends, in seconds."""
        return self.start_time + self.duration

    @overload
    def convert_to_time(self, samples: float) -> float: ...
    @overload
    def convert_to_time(self, samples: IntArray | FloatArray) -> FloatArray: ...
    def convert_to_time(self, samples: float | IntArray | FloatArray) -> float | FloatArray:
        """Convert sample indices to times.

        Parameters
        ----------
        samples : float or ndarray
            Sample indices, which may be fractional.

        Returns
        -------
        float or ndarray
            The times, in seconds, on the clock of `events`.
        """
        return self.start_time + samples / self.sfreq

    def convert_to_sample(self, times: ArrayLike) -> IntArray:
        """Convert times to the indices of the nearest samples.

        Parameters
        ----------
        times : array_like
            Times in seconds, on the clock of `events`.

        Returns
        -------
        ndarray
            The indices, clipped to the range from 0 to `n_samples`.
        """
        samples: FloatArray = np.rint((np.asarray(times) - self.start_time) * self.sfreq)
        return samples.clip(0, self.n_samples).astype(np.int64)

    def between(self, start: float | None = None, stop: float | None = None) -> Self:
        """Return the part from `start` to `stop`, with its events and on the same clock.

        Parameters
        ----------
        start, stop : float, optional
            In seconds; by default the beginning and the end.

        Returns
        -------
        same type as self
            The cropped copy.
        """
        limits = resolve_time_limits(start, stop)
        first, last = self.convert_to_sample(limits).tolist() if limits else (0, 0)
        if limits is None or first == last:
            raise InputError(
                f"`start=` and `stop=` take an earlier and a later time in seconds, not {start!r} "
                f"and {stop!r}. The recording runs from {self.start_time:g} to "
                f"{self.stop_time:g} s."
            )
        lower, upper = limits
        events = tuple(
            event
            for event in self.events
            if event.onset <= upper and event.onset + event.duration >= lower
        )
        return replace(self._crop_samples(first, last), events=events)

    def _crop_samples(self, start: int, stop: int) -> Self:
        """Return the samples from index `start` to before index `stop`."""
        return replace(self, n_samples=stop - start, start_time=self.convert_to_time(start))

    def find_good_ranges(self) -> list[tuple[int, int]]:
        """Find the ranges of samples between the bad spans.

        Returns
        -------
        list of (int, int)
            The index of the first sample of each range, and the index after its last.
        """
        bad_ranges = self.convert_to_sample(sorted(self.bad_spans)).tolist()
        bad_ranges.append((self.n_samples, self.n_samples))  # closes the last good range
        good_ranges = []
        good_start = 0
        for bad_start, bad_stop in bad_ranges:
            if bad_start > good_start:
                good_ranges.append((good_start, bad_start))
            good_start = max(good_start, bad_stop)
        return good_ranges
