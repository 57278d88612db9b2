"""`Recording`: named channels whose samples are read a chunk at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

import numpy as np
from numpy.typing import NDArray

from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.types import FloatArray
from heatwire._utils.validation import is_instance
from heatwire.errors import InputError
from heatwire.timeseries._time_axis import TimeAxis

if TYPE_CHECKING:
    import pandas as pd


# Samples keep the dtype of their source until they are used, so that a large array is not copied.
RealArray = NDArray[np.floating | np.integer | np.bool_]
REAL_DTYPE_KINDS = "biuf"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Recording(TimeAxis):
    """Signals with their names, times and events. Create one with `read_recording`.

    Attributes
    ----------
    channel_names : tuple of str
        The unique name of each channel.
    sfreq : float
        The sampling rate, in Hz.
    n_samples : int
        The number of samples in each channel.
    read : callable
        ``read(start, stop)`` returns those samples as a new array of shape
        (channels, stop - start).
    start_time : float
        The time of the first sample, in seconds, on the clock of `events`.
    events : tuple of Event
        The annotations, in order of onset.
    bad_spans : tuple of (float, float)
        Time spans that no window may overlap. A span of zero length is a break in the recording.
    coordinates : ndarray of shape (channels, 3) or None
        The electrode positions, in the units of their source; NaN where unknown.
    line_frequency : float or None
        The mains frequency, in Hz, if the source states it.
    name : str
        The stem of the file name, or an empty string.
    notes : tuple of str
        What was done on reading, such as leaving out a channel.
    files : tuple of Path
        The files that the recording is read from.

    Examples
    --------
    >>> from heatwire import read_recording
    >>> recording = read_recording(np.eye(2, 1000), sfreq=100, events={"onset": 4})
    >>> part = recording.between(3, 5)
    >>> part, part.start_time, part.signals.shape
    (<Recording: 2 channels, 2 s at 100 Hz, 1 event>, 3.0, (2, 200))
    """

    channel_names: tuple[str, ...]
    read: Callable[[int, int], FloatArray]
    coordinates: FloatArray | None = None
    line_frequency: float | None = None
    name: str = ""
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    @property
    def signals(self) -> FloatArray:
        """All samples, as an array of shape (channels, samples)."""
        return self.read(0, self.n_samples)

    def _crop_samples(self, start: int, stop: int) -> Self:
        def read_cropped(first: int, last: int) -> FloatArray:
            return self.read(start + first, start + last)

        return replace(super()._crop_samples(start, stop), read=read_cropped)

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        channels = format_count(len(self.channel_names), "channel")
        events = format_count(len(self.events), "event")
        return (
            f"<{type(self).__name__}{name}: {channels}, "
            f"{self.duration:g} s at {self.sfreq:g} Hz, {events}>"
        )


def convert_to_signal_array(signals: object) -> RealArray:
    """Convert to a real array of channels x samples, without a copy where possible.

    The columns of a pandas frame are channels. Masked samples become NaN.
    """
    if is_instance(signals, "pandas", "DataFrame"):
        signals = _convert_frame(cast("pd.DataFrame", signals))
    try:
        values = np.asanyarray(signals)
    except ValueError as error:
        raise InputError("The channels differ in length; give channels x samples.") from error
    if values.ndim == 0:
        raise InputError(
            f"Expected signals of channels x samples, not {type(signals).__name__}. "
            "Give an array of that shape; track_communities also takes a Raw or a file."
        )
    if values.ndim != 2 or values.size == 0:
        raise InputError(
            f"Expected signals of channels x samples, but the shape is {values.shape}."
        )
    if values.dtype.kind not in REAL_DTYPE_KINDS:
        raise InputError(f"The signals must be real numbers, but their type is {values.dtype}.")
    if hasattr(values, "mask"):  # avoids importing numpy.ma for an ordinary array
        values = np.ma.filled(values.astype(np.float64), np.nan)
    return np.asarray(values)


def _convert_frame(frame: "pd.DataFrame") -> FloatArray:
    """Return the columns of a numeric frame as contiguous rows."""
    non_numeric = [
        name for name, dtype in frame.dtypes.items() if dtype.kind not in REAL_DTYPE_KINDS
    ]
    if non_numeric:
        raise InputError(
            f"Some columns are not numbers: {format_list(non_numeric)}. Drop them first."
        )
    return np.ascontiguousarray(frame.to_numpy(dtype=np.float64, na_value=np.nan).T)
