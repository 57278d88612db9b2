"""Recordings held as plain numbers: arrays, frames, tables, and NumPy, MATLAB and CIFTI files."""

import math
from collections.abc import Callable, Iterable, Sized
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from heatwire._tabular.parser import read_table
from heatwire._tabular.streams import wrap_parse_errors
from heatwire._tabular.table import DecimalSeparator
from heatwire._utils.formatting import format_list
from heatwire._utils.notes import Note
from heatwire._utils.types import FloatArray
from heatwire._utils.validation import is_instance
from heatwire.errors import InputError
from heatwire.graph._labels import make_default_labels, make_unique_labels
from heatwire.io._arrays import Variable
from heatwire.io._cifti import read_cifti
from heatwire.io._discovery import ARRAY_FORMATS, CIFTI_SERIES_SUFFIX
from heatwire.io._variables import Variables, check_not_pickled, get_sibling, open_variables
from heatwire.io.recordings._fieldtrip import (
    check_single_trial,
    find_trial_variables,
    read_sample_times,
)
from heatwire.io.recordings._signal_table import infer_time_axis, parse_signal_table
from heatwire.timeseries._channels import ChannelSource, ChannelStatus
from heatwire.timeseries._recording import Recording, convert_to_signal_array

if TYPE_CHECKING:
    import pandas as pd

BlockIndex = tuple[slice, slice]
BlockReader = Callable[[BlockIndex], NDArray[np.generic]]
AxisNames = Iterable[object] | None

MAX_IN_MEMORY_VALUES = 2**22  # a larger array stays on disk, where the format allows it
MAX_LISTED_CHOICES = 40  # variables or worksheets in an error message
# As FieldTrip, EEGLAB, MNE and most scripts call the sampling rate.
SAMPLING_RATE_NAMES = ("fsample", "srate", "sfreq", "fs", "Fs", "sampling_rate")

# fMRI series are stored in either orientation, and may have more parcels than volumes.
MAX_FMRI_SFREQ = 10  # Hz; a repetition time of 0.1 s
MIN_FMRI_VOLUMES = 100  # a shorter run is rare, and holds about three disjoint windows
MAX_FMRI_PARCELS = 1100  # 1,000 cortical parcels, with a subcortical atlas

TIME_PROBE_SAMPLES = 1000  # enough to recognize a time column without reading all of it
MIN_TIME_COLUMN_SAMPLES = 10  # a shorter signal may increase evenly by chance
TYPICAL_STEP_QUANTILE = 0.9  # ignores a few gaps, yet reaches the longer of two rounded steps
MAX_ROUNDED_STEP_RATIO = 2.001  # rounded time stamps may step by one unit or by two
MIN_GAP_STEP_RATIO = 1.9  # one missing sample doubles a step, up to rounding
SAMPLING_RATE_RTOL = 0.01  # a time column that agrees this well with `sfreq` is in seconds


@dataclass(frozen=True)
class SignalArray:
    """A two-dimensional array of samples, in the orientation of its source."""

    shape: tuple[int, ...]
    read_block: BlockReader
    time_axis: int | None  # the source's convention; None if the user must specify it
    axis_names: tuple[AxisNames, AxisNames] = (None, None)  # of the rows and of the columns
    notes: tuple[Note, ...] = ()
    # What the file declares, if anything.
    is_time_axis_declared: bool = False
    sfreq: float | None = None
    start_time: float = 0.0


def make_array_source(
    signals: SignalArray, sfreq: float | None, time_axis: int | None, labels: Sized | None
) -> ChannelSource:
    """Return the channels of `signals`. The number of `labels` may identify the time axis."""
    sfreq = signals.sfreq or sfreq
    if signals.is_time_axis_declared:
        time_axis = signals.time_axis
    if sfreq is None:
        raise InputError("Arrays and tables do not state a sampling rate. Give it with `sfreq=`.")
    time_axis = _resolve_time_axis(signals, time_axis, labels, sfreq)
    sample_count = signals.shape[time_axis]
    channel_count = signals.shape[1 - time_axis]
    source_names = signals.axis_names[1 - time_axis]
    if source_names is None:
        names = make_default_labels(channel_count)
    else:
        names = make_unique_labels(source_names, channel_count)

    def read_channels(channels: slice, samples: slice) -> NDArray[np.generic]:
        if time_axis == 1:
            return signals.read_block((channels, samples))
        return signals.read_block((samples, channels)).T

    def read_channel(index: int, stop: int | None) -> FloatArray:
        return np.asarray(read_channels(slice(index, index + 1), slice(stop))[0], dtype=np.float64)

    # A time column is the first, the second (after an index) or the last.
    candidates = sorted({0, min(1, channel_count - 1), channel_count - 1})
    time_columns = [
        index for index in candidates if _is_time_column(read_channel(index, TIME_PROBE_SAMPLES))
    ]

    def open_channels(indices: list[int]) -> Recording:
        start_times = [
            _infer_start_time(names[index], read_channel(index, None), sfreq)
            for index in time_columns
            if index not in indices
        ]
        rows = slice(None) if indices == list(range(channel_count)) else indices  # avoids a copy

        def read_samples(start: int, stop: int) -> FloatArray:
            samples = read_channels(slice(None), slice(start, stop))[rows]
            return np.array(samples, dtype=np.float64, order="C")

        return Recording(
            channel_names=tuple(names[index] for index in indices),
            sfreq=sfreq,
            n_samples=sample_count,
            read=read_samples,
            start_time=max(start_times, key=abs, default=signals.start_time),
            notes=signals.notes,
        )

    statuses = [
        ChannelStatus.CLOCK if index in time_columns else None for index in range(channel_count)
    ]
    return ChannelSource(names, statuses, open_channels)


def _resolve_time_axis(
    signals: SignalArray, time_axis: int | None, labels: Sized | None, sfreq: float
) -> int:
    """Take the axis from the user, else from the number of `labels`, else from the source."""
    if time_axis is not None:
        if time_axis not in (0, 1):
            raise InputError(f"`time_axis=` takes 0 or 1, not {time_axis!r}.")
        return int(time_axis)
    row_count, column_count = signals.shape
    if labels and row_count != column_count and len(labels) in signals.shape:
        return 1 if len(labels) == row_count else 0
    # The source's convention is trusted only if it gives more samples than channels.
    default_axis = signals.time_axis
    if (
        default_axis is None
        or signals.shape[default_axis] <= signals.shape[1 - default_axis]
        or _may_be_volumes_by_parcels(signals, sfreq)
    ):
        raise InputError(
            f"With {row_count:,} rows and {column_count:,} columns, it is not clear which way time "
            "runs. Give `time_axis=0` if each row is a sample, or `time_axis=1` if each is a "
            "channel."
        )
    return default_axis


def _may_be_volumes_by_parcels(signals: SignalArray, sfreq: float) -> bool:
    """Return whether unnamed rows, taken as channels by default, could be the volumes of a scan."""
    row_count, column_count = signals.shape
    row_names, _ = signals.axis_names
    has_scan_shape = row_count >= MIN_FMRI_VOLUMES and column_count <= MAX_FMRI_PARCELS
    has_unnamed_channels = signals.time_axis == 1 and row_names is None
    return has_unnamed_channels and has_scan_shape and sfreq <= MAX_FMRI_SFREQ


def _is_time_column(values: FloatArray) -> bool:
    """Return whether `values` increase, mostly in steps that are equal up to rounding."""
    if len(values) < MIN_TIME_COLUMN_SAMPLES or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    min_step = steps.min()
    if min_step <= 0:
        return False
    return bool(np.quantile(steps, TYPICAL_STEP_QUANTILE) <= MAX_ROUNDED_STEP_RATIO * min_step)


def _infer_start_time(name: str, times: FloatArray, sfreq: float) -> float:
    """Return the first of `times` if they are in seconds, and otherwise 0. Reject any gap."""
    steps = np.diff(times)
    typical_step = np.quantile(steps, TYPICAL_STEP_QUANTILE, method="lower")
    is_regular = (steps > 0) & (steps < MIN_GAP_STEP_RATIO * typical_step)
    if not is_regular.all():
        index = int(is_regular.argmin())
        raise InputError(
            f"The times in {name!r} jump from {times[index]:.10g} to {times[index + 1]:.10g}. No "
            "window may span a gap: split the table there, or add the missing samples as NaN."
        )
    is_in_seconds = abs(steps.mean() * sfreq - 1) < SAMPLING_RATE_RTOL
    return float(times[0]) if is_in_seconds else 0.0


def wrap_array(source: object) -> SignalArray:
    """Wrap an array of channels x samples, or a data frame of samples x channels."""
    values = convert_to_signal_array(source)
    if is_instance(source, "pandas", "DataFrame"):  # `time_axis=` refers to the frame's own axes
        frame = cast("pd.DataFrame", source)
        axis_names = (frame.index, frame.columns)
        return SignalArray(frame.shape, values.T.__getitem__, time_axis=0, axis_names=axis_names)
    return SignalArray(values.shape, values.__getitem__, time_axis=1)


def open_array_file(
    path: Path, variable: str | None, decimal: DecimalSeparator | None, encoding: str | None
) -> SignalArray:
    """Open the signals in an array file, a CIFTI series or a table, according to the suffix."""
    if path.suffix.lower() in ARRAY_FORMATS:
        return _open_variable_signals(path, variable)
    if path.name.lower().endswith(CIFTI_SERIES_SUFFIX):
        return _read_cifti_signals(path)
    return _read_table_signals(path, variable, decimal, encoding)


def _read_table_signals(
    path: Path, variable: str | None, decimal: DecimalSeparator | None, encoding: str | None
) -> SignalArray:
    def choose_worksheet(names: list[str]) -> str:
        if variable not in names:
            choices = format_list(names, MAX_LISTED_CHOICES)
            raise InputError(f"Pick the worksheet with `variable=` from: {choices}.")
        return variable

    table = read_table(path, decimal=decimal, encoding=encoding, choose_worksheet=choose_worksheet)
    block = parse_signal_table(table)
    values = convert_to_signal_array(block.values)
    return SignalArray(
        values.shape,
        values.__getitem__,
        time_axis=infer_time_axis(block),
        axis_names=(block.row_labels, block.header),
        notes=block.notes,
    )


def _read_cifti_signals(path: Path) -> SignalArray:
    data, axes = read_cifti(path)
    series = axes[0]
    parcels = axes[-1]
    is_in_seconds = getattr(series, "unit", "") == "SECOND" and series.step > 0
    if not is_in_seconds or not hasattr(parcels, "name"):
        raise InputError("This CIFTI file is not seconds x parcels. Parcellate a time series.")
    values = convert_to_signal_array(data)
    return SignalArray(
        values.shape,
        values.__getitem__,
        time_axis=0,
        axis_names=(None, parcels.name),
        is_time_axis_declared=True,
        sfreq=1 / series.step,
        start_time=float(series.start),
    )


def _open_variable_signals(path: Path, variable: str | None) -> SignalArray:
    with open_variables(path) as variables:
        trial_names = find_trial_variables(variables)
        name = _choose_signal_variable(variables, variable, trial_names)
        if name in trial_names:
            check_single_trial(variables, name)
        signals = _open_variable(path, variables[name])
        if len(variables) > 1:
            signals = replace(signals, notes=(Note(f"signals taken from {name!r}"),))
        if name in trial_names:
            return _describe_trial(signals, variables, name)
        row_count, column_count = signals.shape
        row_names = _read_axis_names(variables.values(), row_count)
        column_names = _read_axis_names(variables.values(), column_count)
        sfreq = _read_sampling_rate(variables, name)
    # A distinct name for each column, and none for the rows, suggests samples x channels.
    may_be_transposed = not row_names and len(set(column_names or ())) == column_count
    return replace(
        signals,
        time_axis=None if may_be_transposed else 1,
        axis_names=(row_names, column_names),
        sfreq=sfreq,
    )


def _open_variable(path: Path, variable: Variable) -> SignalArray:
    """Load a matrix of channels x samples or, if it is large, read parts of it on demand."""
    is_large = math.prod(variable.shape) > MAX_IN_MEMORY_VALUES
    suffix = path.suffix.lower()
    if is_large and suffix == ".npy":
        return SignalArray(variable.shape, partial(_read_npy_block, path), time_axis=1)
    if is_large and variable.dataset_path is not None:
        read_block = partial(
            _read_hdf5_block, path, variable.dataset_path, is_transposed=suffix == ".mat"
        )
        return SignalArray(variable.shape, read_block, time_axis=1)
    return wrap_array(variable.load())


def _describe_trial(signals: SignalArray, variables: Variables, name: str) -> SignalArray:
    """Add the channel names, the rate and the start time of the FieldTrip trial `name`."""
    labels = filter(None, [get_sibling(variables, name, "label")])
    signals = replace(
        signals,
        axis_names=(_read_axis_names(labels, signals.shape[0]), None),
        is_time_axis_declared=True,
        sfreq=_read_sampling_rate(variables, name),
    )
    times = read_sample_times(variables, name)
    if times is None:
        return signals
    sfreq = signals.sfreq or (len(times) - 1) / float(times[-1] - times[0])
    return replace(signals, sfreq=sfreq, start_time=float(times[0]))


def _read_sampling_rate(variables: Variables, name: str) -> float | None:
    """Read the rate in Hz from a scalar beside the variable `name`, if there is one."""
    for field in SAMPLING_RATE_NAMES:
        variable = get_sibling(variables, name, field)
        if variable is None or math.prod(variable.shape) != 1:
            continue
        if variable.is_text or variable.is_sparse or variable.is_pickled or variable.cell_count:
            continue
        value = variable.load().item()
        if isinstance(value, int | float) and 0 < value < math.inf:
            return float(value)
    return None


def _read_axis_names(variables: Iterable[Variable], length: int) -> list[str] | None:
    """Read the list of `length` strings among `variables`, if there is exactly one."""
    matches = [
        variable for variable in variables if variable.is_text and variable.shape == (length,)
    ]
    return list(matches[0].load().tolist()) if len(matches) == 1 else None


def _is_dense_matrix(variable: Variable) -> bool:
    is_matrix = len(variable.shape) == 2 and min(variable.shape) > 1
    return is_matrix and not (variable.is_text or variable.is_sparse)


def _choose_signal_variable(
    variables: Variables, requested_name: str | None, trial_names: list[str]
) -> str:
    """Return the requested matrix, or else the only FieldTrip trial or the only matrix."""
    matrix_names = [name for name, variable in variables.items() if _is_dense_matrix(variable)]
    if requested_name in matrix_names + trial_names:
        return requested_name
    candidates = trial_names or matrix_names
    if requested_name is None and len(candidates) == 1:
        return candidates[0]
    descriptions = (f"{name!r} {variables[name].shape}" for name in candidates or variables)
    choices = format_list(descriptions, MAX_LISTED_CHOICES)
    if not candidates:
        check_not_pickled(variables)
        raise InputError(f"No array here has the shape channels x samples: {choices or 'none'}.")
    raise InputError(f"Pick the array that holds the signals with `variable=` from: {choices}.")


def _read_npy_block(path: Path, index: BlockIndex) -> NDArray[np.generic]:
    # The file is mapped again for each block, so that the pages already read leave memory.
    with wrap_parse_errors("NumPy"):
        return np.asarray(convert_to_signal_array(np.load(path, mmap_mode="r")[index]))


def _read_hdf5_block(
    path: Path, dataset_path: str, index: BlockIndex, *, is_transposed: bool
) -> NDArray[np.generic]:
    import h5py

    with wrap_parse_errors("HDF5"), h5py.File(path, "r") as file:
        dataset = file[dataset_path]
        if dataset.external or dataset.is_virtual:
            raise ValueError(f"{dataset_path} is stored in another file")
        block = dataset[index[::-1]].T if is_transposed else dataset[index]
        return np.asarray(convert_to_signal_array(block))
