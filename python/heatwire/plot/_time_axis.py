"""The time axis that the plots of a track share, with its events and gaps."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from heatwire._utils.types import FloatArray, IntArray
from heatwire.communities import CommunityTrack
from heatwire.plot._style import prepare_axes

TIME_FIGURE_WIDTH = 10  # inches
MAX_EVENT_LINES = 30  # more lines would hide the data, so the events are drawn as ticks
THIN_LINE_MIN_WINDOWS = 500  # from this count on, a thick line merges into a band


def prepare_time_axes(
    ax: Axes | None, track: CommunityTrack, title: str, ylabel: str, height: float = 2.4
) -> Axes:
    """Return `ax`, or new axes of `height` inches, spanning the track with its events marked."""
    ax = prepare_axes(ax, (TIME_FIGURE_WIDTH, height), title, "time (s)", ylabel)
    use_ticks = len(track.events) > MAX_EVENT_LINES
    bottom = 0.95 if use_ticks else 0
    segments = [[(event.onset, bottom), (event.onset, 1)] for event in track.events]
    lines = LineCollection(segments, colors="black", linewidths=0.9, zorder=4)
    lines.set(transform=ax.get_xaxis_transform(), linestyle="-" if use_ticks else "--")
    ax.add_collection(lines, autolim=False)
    half_width = max(track.window, track.step) / 2
    times = np.concatenate([track.trace_times, track.times - half_width, track.times + half_width])
    ax.set_xlim(times.min(), times.max())
    return ax


def find_time_gaps(track: CommunityTrack) -> IntArray:
    """Return the indices of the windows that come after a gap in the recording."""
    return np.flatnonzero(~track.follows)[1:]  # the first window never follows another


def draw_window_series(
    ax: Axes, track: CommunityTrack, values: FloatArray, label: str, **line_kwargs: Any
) -> None:
    """Draw a value for each window as a line that breaks at gaps, with a dot if it is isolated."""
    gaps = find_time_gaps(track)
    times = np.insert(track.times, gaps, np.nan)
    values = np.insert(values, gaps, np.nan)
    is_finite = np.pad(np.isfinite(values), 1)
    is_isolated = is_finite[1:-1] & ~is_finite[:-2] & ~is_finite[2:]
    if is_isolated.any():
        line_kwargs |= {"marker": ".", "markevery": is_isolated.tolist()}
    linewidth = 1.1 if len(times) < THIN_LINE_MIN_WINDOWS else 0.5
    ax.plot(times, values, linewidth=linewidth, label=label, **line_kwargs)
