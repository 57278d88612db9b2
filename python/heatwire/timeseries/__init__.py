"""Signals over time.

What a recording consists of:
    _time_axis         sample times, events and bad spans
    _channels          channel statuses, name matching and channel selection
    _recording         `Recording`: a time axis with channels whose samples are read on demand
From a recording to one matrix per window:
    _bipolar, _mains   the bipolar reference, and detection of the line frequency
    _filters           the line filter and the band-pass filter
    _connectivity      correlation and coherence
    _windows           the interface that community tracking reads matrices through
    _signal_windows    its implementation for signals, which applies all of the above
"""
