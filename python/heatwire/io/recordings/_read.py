"""`read_recording`: the entry point for every kind of recording."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from numpy.typing import ArrayLike

from heatwire._tabular.table import DecimalSeparator
from heatwire._utils.formatting import add_error_context
from heatwire._utils.memory import check_node_count
from heatwire._utils.types import FloatArray, PathLike
from heatwire._utils.validation import check_positive, is_instance
from heatwire.errors import InputError
from heatwire.io._discovery import CIFTI_SERIES_SUFFIX, is_recording_file
from heatwire.io.recordings._arrays import make_array_source, open_array_file, wrap_array
from heatwire.io.recordings._bids import apply_sidecars
from heatwire.io.recordings._mne import open_raw_file, wrap_raw
from heatwire.io.recordings._options import (
    BadSpans,
    ChannelCoordinates,
    ChannelLabels,
    ChannelOptions,
    Events,
    add_user_annotations,
)
from heatwire.io.recordings._sidecars import check_link_target
from heatwire.timeseries._channels import ChannelPatterns, ChannelSelection, ChannelSource
from heatwire.timeseries._recording import Recording

if TYPE_CHECKING:
    from mne.io import BaseRaw  # type: ignore[import-untyped]

    RecordingLike: TypeAlias = PathLike | BaseRaw | Recording | ArrayLike

SFREQ_RTOL = 1e-6  # accepts a rate that was rounded to seven digits or to single precision


def read_recording(
    source: "RecordingLike",
    *,
    sfreq: float | None = None,
    channels: ChannelPatterns = None,
    exclude: ChannelPatterns = None,
    labels: ChannelLabels = None,
    label_column: str | int | None = None,
    coordinates: ChannelCoordinates = None,
    variable: str | None = None,
    time_axis: int | None = None,
    decimal: DecimalSeparator | None = None,
    encoding: str | None = None,
    events: Events = (),
    bad_spans: BadSpans = (),
) -> Recording:
    """Open a recording, without the channels that are marked bad or are not brain signals.

    Parameters
    ----------
    source : path, mne.io.Raw, Recording, data frame, or array of shape (channels, samples)
        A path is to a file that MNE reads, a ``.ptseries.nii``, ``.npy``, ``.npz``, ``.mat`` or
        HDF5 file, or a table.
    sfreq : float, optional
        The sampling rate in Hz, which is needed unless the source states it.
    channels, exclude : list of str, optional
        Channels to use or to leave out, by name or by a pattern such as ``"G*"``. A channel
        picked by its full name is used whatever its type.
    labels : list of str or path, optional
        A name for every channel in the source, or a file that lists them. A file is matched by
        name or by id where the source has those.
    label_column : str or int, optional
        The column of that file with the names, by its heading or its number from 1.
    coordinates : array of shape (channels, 3) or path, optional
        A position for every channel in the source, or a table of x, y and z, which is matched by
        name if it has names. By default, those of a BIDS ``electrodes.tsv`` or of the montage.
    variable : str, optional
        The array to use from a ``.mat`` or ``.npz`` file, or the worksheet of a workbook.
    time_axis : {0, 1}, optional
        The axis along which time runs: by default 1 in arrays, and 0 in tables.
    decimal : {".", ","}, optional
        The decimal separator of a table, where that is ambiguous.
    encoding : str, optional
        The encoding of a table, and of the files of `labels` and `coordinates`, such as
        ``"cp1252"`` or ``"utf-16"``. The default is UTF-8.
    events : mapping from name to seconds, or list of (seconds, name), optional
        Added to the annotations of the source.
    bad_spans : list of (start, stop), optional
        Time spans, in seconds, that no window may overlap. They are added to those that the
        source marks.

    Returns
    -------
    Recording
        Its samples stay on disk where the format allows it, and its `notes` name every channel
        that was left out.

    Examples
    --------
    >>> import numpy as np
    >>> signals = np.random.default_rng(0).normal(size=(3, 512))
    >>> recording = read_recording(signals, sfreq=256, labels=["LA1", "LA2", "EKG"])
    >>> recording
    <Recording: 2 channels, 2 s at 256 Hz, 0 events>
    >>> recording.notes
    ('left out as not brain signals: EKG',)
    """
    if sfreq is not None:
        sfreq = check_positive("sfreq", sfreq, "Hz")
    options = ChannelOptions(
        channels=channels,
        exclude=exclude,
        labels=labels,
        label_column=label_column,
        coordinates=coordinates,
        encoding=encoding,
    )
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    with add_error_context(path):
        if isinstance(source, Recording):
            recording = _reselect_channels(source, options)
        else:
            channel_source = _open_source(
                path or source,
                sfreq=sfreq,
                time_axis=time_axis,
                variable=variable,
                decimal=decimal,
                encoding=encoding,
                labels=options.names,
            )
            selection = options.select_from_table(channel_source)
            recording = _describe_channels(
                channel_source.open_channels(selection.indices), selection
            )
        if sfreq is not None and abs(sfreq / recording.sfreq - 1) > SFREQ_RTOL:
            raise InputError(
                f"`sfreq=` is {sfreq:g} Hz, but the recording states {recording.sfreq:.8g} Hz. "
                "Give that rate."
            )
        check_node_count(len(recording.channel_names))
    if path:
        recording = replace(recording, name=path.stem, files=recording.files or (path,))
    return add_user_annotations(recording, events, bad_spans)


def _open_source(
    source: object,
    *,
    sfreq: float | None,
    time_axis: int | None,
    variable: str | None,
    decimal: DecimalSeparator | None,
    encoding: str | None,
    labels: Sequence[str] | None,
) -> ChannelSource:
    """Open a `Path`, an `mne.io.Raw` or an array with the reader for its format."""
    if is_instance(source, "mne.io", "BaseRaw"):
        return wrap_raw(cast("BaseRaw", source))
    if not isinstance(source, Path):
        return make_array_source(wrap_array(source), sfreq, time_axis, labels)
    if not source.exists():
        check_link_target(source)
        raise InputError("There is no such file.")
    if is_recording_file(source) and not source.name.lower().endswith(CIFTI_SERIES_SUFFIX):
        return apply_sidecars(open_raw_file(source), source, labels)
    return make_array_source(
        open_array_file(source, variable, decimal, encoding), sfreq, time_axis, labels
    )


def _reselect_channels(recording: Recording, options: ChannelOptions) -> Recording:
    """Apply channel options to a recording that is already open."""
    if options.is_empty:  # avoids a copy of every chunk that is read
        return recording
    selection = options.select_from_accepted(recording.channel_names, recording.coordinates)

    def read_selected(start: int, stop: int) -> FloatArray:
        return recording.read(start, stop)[selection.indices]

    return _describe_channels(replace(recording, read=read_selected), selection)


def _describe_channels(recording: Recording, selection: ChannelSelection) -> Recording:
    """Give a recording of the selected channels their names, coordinates and notes."""
    return replace(
        recording,
        channel_names=selection.names,
        coordinates=selection.coordinates,
        notes=recording.notes + selection.notes,
    )
