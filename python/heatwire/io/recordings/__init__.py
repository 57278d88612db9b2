"""Reading recordings: files that MNE opens, arrays and tables."""

from heatwire.io.recordings._read import read_recording
from heatwire.timeseries._recording import Recording
from heatwire.timeseries._time_axis import Event

__all__ = ["Event", "Recording", "read_recording"]
