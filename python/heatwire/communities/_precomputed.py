"""A stack of matrices that the user computed, as the windows of a track."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from heatwire._utils.arrays import make_batch_slices
from heatwire._utils.formatting import add_error_context, format_count, format_list
from heatwire._utils.types import FloatArray, IntArray
from heatwire._utils.validation import check_positive, is_instance
from heatwire.communities._stack import BATCH_ENTRIES, Stack
from heatwire.errors import InputError
from heatwire.graph import as_graph, collect_reading_notes, is_graph_collection
from heatwire.graph._convert import orient_stack
from heatwire.io import read_cohort
from heatwire.io._discovery import ARRAY_FORMATS
from heatwire.io.recordings._options import BadSpans, ChannelOptions, Events, add_user_annotations
from heatwire.timeseries._frames import VARIOGRAM_PLATEAU_RATIO, FrameConsumer
from heatwire.timeseries._time_axis import TimeAxis
from heatwire.timeseries._windows import Windows

if TYPE_CHECKING:
    from mne_connectivity.base import BaseConnectivity  # type: ignore[import-untyped]

# A stack has no sampling rate, so its time axis rounds `start`, `stop` and bad spans to this grid.
TICKS_PER_STEP = 1e6
BOUNDARY_TOLERANCE_STEPS = 1e-4  # keeps a window that only touches a limit, despite that rounding
MIN_GAP_STEPS = 1.5  # halfway between adjacent windows and one missing window

# The overlap is estimated from a subset of the stack, so that its cost is bounded.
VARIOGRAM_MAX_WINDOWS = 256
VARIOGRAM_MAX_PAIRS = 1000


def is_stack(source: object, sfreq: float | None = None) -> bool:
    """Return whether `source` holds matrices. A file that is given with `sfreq` holds signals."""
    if not isinstance(source, str | os.PathLike):
        return _is_mne_connectivity(source) or is_graph_collection(source)
    path = Path(source)
    if sfreq is not None or path.suffix.lower() not in ARRAY_FORMATS or not path.is_file():
        return False
    from heatwire.io._variables import open_variables
    from heatwire.io.recordings._fieldtrip import find_trial_variables

    with add_error_context(path), open_variables(path) as variables:
        shapes = (variable.shape for variable in variables.values())
        has_stack = any(len(shape) == 3 and min(shape) > 1 for shape in shapes)
        return has_stack and not find_trial_variables(variables)


class LoadedStack(NamedTuple):
    """A stack with the metadata of its source."""

    matrices: Stack
    channel_names: tuple[str, ...]
    name: str = ""
    epoch_samples: IntArray | None = None  # the sample of each epoch's event, from mne-connectivity


def load_stack(source: object, variable: str | None) -> LoadedStack:
    """Load a file, a result of mne-connectivity, an array or a collection of graphs."""
    if _is_mne_connectivity(source):
        return _load_epoch_connectivity(cast("BaseConnectivity", source))
    if isinstance(source, str | os.PathLike):
        stack = Stack(read_cohort(source, weight=variable))
        return LoadedStack(stack, stack.node_labels, name=Path(source).stem)
    if isinstance(source, np.ndarray):
        source = _zero_missing_channels(source)
    stack = Stack(source)
    return LoadedStack(stack, stack.node_labels)


class StackWindows(Windows):
    """The matrices of a stack, on a time axis. All times are in seconds."""

    def __init__(
        self,
        loaded: LoadedStack,
        channel_options: ChannelOptions,
        *,
        times: ArrayLike | None,
        window: float | None,
        step: float | None,
        start: float | None,
        stop: float | None,
        events: Events,
        bad_spans: BadSpans,
    ) -> None:
        stack = loaded.matrices
        has_time_unit = times is not None or step is not None
        centers, step = _compute_window_centers(loaded, times, window, step)
        window_length = float(window or estimate_overlap(stack) * step)
        selection = channel_options.select_from_accepted(
            loaded.channel_names, stack.graphs[0].coordinates
        )
        time_axis = TimeAxis(
            sfreq=TICKS_PER_STEP / step,
            n_samples=round((np.ptp(centers) + window_length) * TICKS_PER_STEP / step),
            start_time=centers[0] - window_length / 2,
        )
        time_axis = add_user_annotations(time_axis, events, bad_spans).between(start, stop)

        # Without a stated window, only the center must lie within the limits.
        half_width = (window or 0) / 2 - BOUNDARY_TOLERANCE_STEPS * step
        first, last = centers.searchsorted(
            [time_axis.start_time + half_width, time_axis.stop_time - half_width]
        )
        super().__init__(
            time_axis,
            centers[first:last],
            half_width=half_width,
            window=window_length,
            step=step,
            channel_names=selection.names,
            coordinates=selection.coordinates,
            name=loaded.name,
            notes=(*collect_reading_notes(stack.graphs), *selection.notes),
        )
        if len(self) == 0:
            raise InputError(
                "No window lies between `start=` and `stop=` and outside `bad_spans=`. The "
                f"windows' centers run from {centers[0]:g} to {centers[-1]:g} s."
            )
        self._stack = stack
        self._stack_indices = first + self.candidate_indices
        self._channel_indices = np.array(selection.indices)
        self._uses_all_channels = selection.indices == list(range(stack.n_nodes))
        self._windows_per_batch = BATCH_ENTRIES // stack.n_nodes**2

        if not has_time_unit:
            self._notes.append("times count windows, as neither `times=` nor `step=` is given")
        if not window:
            # The estimate may be too short, so it is doubled. Half a step allows for uneven times.
            self.disjoint_lag = 2 * window_length - step / 2
            steps = format_count(round(window_length / step), "step")
            self._notes.append(f"a window is estimated to span {steps}; state it with `window=`")
        times_after_gaps = centers[1:][np.diff(centers) >= MIN_GAP_STEPS * step]
        if len(times_after_gaps):
            self.follows &= ~np.isin(self.times, times_after_gaps)
            listed = format_list((f"{time:g}" for time in times_after_gaps), len(times_after_gaps))
            self._notes.append(f"nothing is coupled across the gaps before times {listed}")

    def _iter_batch_matrices(
        self, indices: IntArray, consume_frames: FrameConsumer | None
    ) -> Iterator[FloatArray]:
        first, last = self._stack_indices[indices[[0, -1]]]
        matrices = self._stack.read_batch(slice(first, last + 1))
        if not self._uses_all_channels:  # indexing copies the batch
            matrices = matrices[:, self._channel_indices[:, None], self._channel_indices]
        self.flat[indices] = ~matrices.any(axis=2)
        if consume_frames:
            self._emit_matrix_frames(indices, matrices, consume_frames)
        yield from matrices


def estimate_overlap(stack: Stack) -> int:
    """Estimate the steps per window as the range of the variogram of the matrices.

    The squared distance between two windows grows with their lag until they share no samples.
    Its median over time is robust to a few real changes. Without a plateau, all windows overlap.
    """
    rows, columns = np.triu_indices(stack.n_nodes, 1)
    stride = rows.size // VARIOGRAM_MAX_PAIRS + 1
    n_windows = min(len(stack), VARIOGRAM_MAX_WINDOWS)
    batches = make_batch_slices(n_windows, BATCH_ENTRIES // stack.n_nodes**2)
    weights = np.concatenate(
        [stack.read_batch(batch)[:, rows[::stride], columns[::stride]] for batch in batches]
    )
    weights /= abs(weights).max(initial=0) or 1  # keeps the squares from overflowing

    @cache
    def compute_variogram(lag: int) -> float:
        differences = weights[lag:] - weights[:-lag]
        return float(np.median(np.vecdot(differences, differences)))

    for lag in range(1, (n_windows + 1) // 2):
        if compute_variogram(2 * lag) <= VARIOGRAM_PLATEAU_RATIO * compute_variogram(lag):
            return lag
    return len(stack)


def _is_mne_connectivity(source: object) -> bool:
    return is_instance(source, "mne_connectivity.base", "BaseConnectivity")


def _load_epoch_connectivity(result: "BaseConnectivity") -> LoadedStack:
    """Load a result of mne-connectivity that has one matrix per epoch."""
    if not result.is_epoched:
        raise InputError(
            "This connectivity result is averaged over epochs. For a matrix from each epoch, use "
            "spectral_connectivity_time."
        )
    # Converting the mean over epochs rejects directed measures and results with several bands.
    names = as_graph(result.copy().combine(), missing="zero").node_labels
    matrices = result.get_data(output="dense").reshape(-1, len(names), len(names))
    has_events = result.events is not None and len(result.events) > 0  # none from a plain array
    epoch_samples = result.events[:, 0] if has_events else None
    return LoadedStack(Stack(_zero_missing_channels(matrices)), names, epoch_samples=epoch_samples)


def _zero_missing_channels(matrices: FloatArray) -> FloatArray:
    """Zero each channel that has no weight in its row or its column, as a flat channel has NaN."""
    if matrices.dtype.kind != "f" or not np.isnan(matrices.sum()):  # the sum allocates no mask
        return matrices
    matrices = orient_stack(matrices)
    is_diagonal = np.eye(matrices.shape[1], dtype=np.bool_)
    is_blank = np.isnan(matrices) | (matrices == 0) | is_diagonal  # so is an unused triangle
    is_missing = np.asarray(is_blank.all(axis=2) & is_blank.all(axis=1))
    return np.where(is_missing[:, :, None] | is_missing[:, None], 0, matrices)


def _compute_window_centers(
    loaded: LoadedStack, times: ArrayLike | None, window: float | None, step: float | None
) -> tuple[FloatArray, float]:
    """Return the center of each window and the step, in seconds."""
    if window is not None:
        check_positive("window", window, "seconds")
    if step is not None:
        check_positive("step", step, "seconds")
    n_windows = len(loaded.matrices)
    if times is not None:
        centers = _validate_times(times, n_windows)
        return centers, float(step or _compute_median_spacing(centers))

    if window and not step:
        raise InputError("With `window=`, a stack also needs its `step=` or its `times=`.")
    if loaded.epoch_samples is None:
        positions = np.arange(n_windows, dtype=np.float64)
    else:  # dropped epochs leave gaps
        positions = _validate_times(loaded.epoch_samples, n_windows)
    step = float(step or 1)
    starts = (positions - positions[0]) * step / _compute_median_spacing(positions)
    return starts + (window or 0) / 2, step


def _validate_times(times: ArrayLike, n_windows: int) -> FloatArray:
    """Return `times` as `n_windows` finite, increasing floats."""
    message = (
        f"`times=` takes {n_windows:,} increasing numbers, with none missing: the center of each "
        'window, in seconds. In a table with several columns, name that column "time".'
    )
    try:
        values = np.array(times, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(message) from error
    if values.shape != (n_windows,) or not np.isfinite(values).all():
        raise InputError(message)
    if (np.diff(values) <= 0).any():
        raise InputError(message)
    return values


def _compute_median_spacing(times: FloatArray) -> float:
    """Return the median difference, without interpolating toward a gap; 1 for a single time."""
    if len(times) == 1:
        return 1.0
    return float(np.quantile(np.diff(times), 0.5, method="nearest"))
