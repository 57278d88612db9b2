"""`track_communities`: communities through a whole recording or a stack of matrices."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from heatwire._tabular.table import DecimalSeparator
from heatwire._utils.types import FloatArray, Progress
from heatwire.communities._change_scan import ChangeScanner
from heatwire.communities._changes import Changes
from heatwire.communities._coupling import check_coupling
from heatwire.communities._crossover import Partitioner
from heatwire.communities._method_track import MethodTrack
from heatwire.communities._modularity import Variant, check_scoring
from heatwire.communities._precomputed import StackWindows, is_stack, load_stack
from heatwire.communities._registry import choose_methods, get_method_settings
from heatwire.communities._results import Communities
from heatwire.communities._span_tracker import SpanTracker
from heatwire.communities._track_results import CommunityTrack
from heatwire.communities._track_solver import TrackSolver
from heatwire.errors import InputError
from heatwire.io.recordings import read_recording
from heatwire.io.recordings._options import (
    BadSpans,
    ChannelCoordinates,
    ChannelLabels,
    ChannelOptions,
    Events,
)
from heatwire.timeseries._channels import ChannelPatterns
from heatwire.timeseries._frames import FrameConsumer
from heatwire.timeseries._mains import Notch
from heatwire.timeseries._signal_windows import MeasureName, Reference, SignalWindows
from heatwire.timeseries._windows import Windows

if TYPE_CHECKING:
    from heatwire.io.recordings._read import RecordingLike

BLOCK_ENTRIES = 2**22  # matrix entries in memory at once (32 MiB)
MIN_BLOCK_WINDOWS = 16  # the coupled search needs context, however large the matrices are
MAX_BLOCK_WINDOWS = 1024  # bounds the time of one coupled search, and between progress reports


def track_communities(
    recording: object,
    *,
    window: float | None = None,
    step: float | None = None,
    coupling: float | Literal["auto"] = "auto",
    separation: float | Literal["auto"] | None = None,
    method: str | Sequence[str] = "search",
    measure: MeasureName = "correlation",
    band: tuple[float, float] | None = None,
    notch: Notch = "auto",
    reference: Reference | None = None,
    start: float | None = None,
    stop: float | None = None,
    times: ArrayLike | None = None,
    gdd: bool = False,
    variant: Variant = "standard",
    resolution: float = 1.0,
    n_clusters: int | None = None,
    normalized: bool = False,
    exact: bool = False,
    n_starts: int | None = None,
    seed: int = 0,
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
    progress: Progress | None = None,
) -> CommunityTrack:
    """Follow the communities of a recording's channels through time.

    With B_t the signed modularity matrix of window t, in units of its weights, and w the coupling,
    the labels g maximize the multilayer modularity of Mucha et al. (2010), up to a factor::

        sum_t sum_ij B_tij [g_ti = g_tj] + 2 w sum_t sum_i [g_ti = g_(t+1)i]

    Parameters
    ----------
    recording : path, mne.io.Raw, Recording, array of shape (channels, samples), or stack
        An array or a table of signals needs `sfreq`. A stack has the shape (windows, n, n), and is
        an array, a list of graphs, a file, or mne-connectivity's result for each epoch.
    window, step : float, optional
        In seconds. By default a window is 1 s, or 30 samples if that is longer, and the step is
        half a window. For a stack, they say how it was computed; without `window`, the overlap is
        estimated from the matrices.
    coupling : "auto" or float
        The reward for a channel that stays in its community from one window to the next. "auto"
        chooses it from the noise in the data. With 0 each window is solved alone, as it always is
        by the Fiedler and spectral methods, `exact=True` and `variant="monfared"`.
    separation : "auto" or float, optional
        Modularity merges small communities that are merely uncorrelated. Coupled communities merge
        only if the mean of B between them exceeds this. By default it is "auto", from the data, if
        the coupling is; with a fixed coupling it is 0, which leaves the plain maximum.
    method : {"search", "fiedler", "spectral", "all"}, or a list of them
        The methods to run: `maximize_modularity`, `hierarchical_fiedler` or `spectral_coordinates`.
    measure : {"correlation", "coherence"}
        The edge weight: Pearson correlation, or magnitude-squared coherence averaged over `band`.
    band : (float, float), optional
        In Hz: a band-pass filter before correlation, or the band that coherence needs.
    notch : "auto", float or None
        The mains frequency to remove with its harmonics, in Hz. "auto" takes the one that the
        spectrum shows or the file states.
    reference : {"average", "bipolar"}, optional
        Subtract the mean of the usable channels, or from each contact the next on its shaft.
    start, stop : float, optional
        Use only the time between them, in seconds.
    times : array of shape (windows,), optional
        For a stack: the center of each window, in seconds. A gap of 1.5 steps or more is a break.
    gdd : bool
        Whether the figure and the tables hold the diffusion distance between successive windows.
    variant : {"standard", "monfared"}
        The definition of signed modularity.
    resolution : float
        The weight of the null model. A value above 1 favors smaller communities.
    n_clusters : int, optional
        A fixed number of clusters for the Fiedler and spectral methods. By default they keep the
        number with the highest signed modularity.
    normalized : bool
        Whether the Fiedler method chooses its splits by the normalized Laplacian.
    exact : bool
        Whether the search finds the proven optimum of each window, for up to 22 channels.
    n_starts : int, optional
        The number of random starts, at most 10,000: by default 8 for the search and 10 for the
        spectral method.
    seed : int
        The seed of the random starts.
    sfreq : float, optional
        The sampling rate in Hz, which arrays and tables of signals need.
    channels, exclude : list of str, optional
        Channels to use or to leave out, by name or by a pattern such as ``"G*"``. A channel
        picked by its full name is used whatever its type.
    labels : list of str or path, optional
        A name for every channel in the input, or a file that lists them. A file is matched by
        name or by id where the input has those.
    label_column : str or int, optional
        The column of that file with the names, by its heading or its number from 1.
    coordinates : array of shape (channels, 3) or path, optional
        A position for every channel in the input, or a table of x, y and z, which is matched by
        name if it has names. By default, those of a BIDS ``electrodes.tsv`` or of the montage.
    variable : str, optional
        The array to use from a ``.mat`` or ``.npz`` file, or the worksheet of a workbook.
    time_axis : {0, 1}, optional
        The axis along which time runs in signals: by default 1 in arrays, and 0 in tables. An
        unnamed array at the rate of fMRI needs it if both readings are plausible.
    decimal : {".", ","}, optional
        The decimal separator of a table, where that is ambiguous.
    encoding : str, optional
        The encoding of a table, and of the files of `labels` and `coordinates`, such as
        ``"cp1252"`` or ``"utf-16"``. The default is UTF-8.
    events : mapping from name to seconds, or list of (seconds, name), optional
        Events to add to the annotations of the input.
    bad_spans : list of (start, stop), optional
        Time spans, in seconds, that no window may overlap, besides those that the input marks.
    progress : callable, optional
        Called with the number of windows done and their total.

    Returns
    -------
    CommunityTrack
        With `times` of shape (windows,), `labels` of shape (windows, channels), `structure`,
        which says whether the communities are more than noise, and `changes`, which says when they
        change, with a p-value for each time.

    References
    ----------
    Mucha, Richardson, Macon, Porter and Onnela (2010). Community structure in time-dependent,
    multiscale, and multiplex networks. Science 328, 876-878.

    Examples
    --------
    >>> from heatwire.synthetic import seizure_recording
    >>> track = track_communities(seizure_recording(), window=2, step=2)
    >>> track.structure.found, track.changes.times[track.changes.significant].round()
    (True, array([36., 60., 90.]))
    """
    method_options: dict[str, object] = {
        "variant": variant,
        "resolution": resolution,
        "n_clusters": n_clusters,
        "normalized": normalized,
        "exact": exact,
        "seed": seed,
    }
    if n_starts is not None:  # each method has its own default
        method_options["n_starts"] = n_starts
    methods = choose_methods(method, method_options)
    method_settings = get_method_settings(methods)
    check_scoring(variant, resolution)
    coupling_options = check_coupling(coupling, separation, method_settings)

    open_windows: Callable[..., Windows]  # takes `start` and `stop`
    windows: Windows
    window_settings: dict[str, object]
    if is_stack(recording, sfreq):
        _reject_signal_options(
            {
                "measure": None if measure == "correlation" else measure,
                "band": band,
                "reference": reference,
                "sfreq": sfreq,
                "time_axis": time_axis,
                "decimal": decimal,
                "notch": notch if notch and notch != "auto" else None,
            }
        )
        channel_options = ChannelOptions(
            channels=channels,
            exclude=exclude,
            labels=labels,
            label_column=label_column,
            coordinates=coordinates,
            encoding=encoding,
        )
        open_windows = partial(
            StackWindows,
            load_stack(recording, variable),
            channel_options,
            times=times,
            window=window,
            step=step,
            events=events,
            bad_spans=bad_spans,
        )
        windows = open_windows(start=start, stop=stop)
        window_settings = {"window": window, "step": windows.step, "start": start, "stop": stop}
    else:
        if times is not None:
            raise InputError("`times=` applies to a stack of matrices, of shape windows x n x n.")
        signals = read_recording(
            cast("RecordingLike", recording),
            sfreq=sfreq,
            channels=channels,
            exclude=exclude,
            labels=labels,
            label_column=label_column,
            coordinates=coordinates,
            variable=variable,
            time_axis=time_axis,
            decimal=decimal,
            encoding=encoding,
            events=events,
            bad_spans=bad_spans,
        )
        open_windows = partial(
            SignalWindows,
            signals,
            window=window,
            step=step,
            measure=measure,
            band=band,
            notch=notch,
            reference=reference,
        )
        windows = open_windows(start=start, stop=stop)
        window_settings = {
            "window": windows.window,
            "step": windows.step,
            "start": start,
            "stop": stop,
            "measure": measure,
            "band": band,
            "reference": reference,
            "notch": windows.notch,
            "sfreq": signals.sfreq,
        }

    solver = TrackSolver(
        windows=windows,
        block_size=_choose_block_size(len(windows.channel_names)),
        variant=variant,
        resolution=resolution,
        seed=seed,
    )
    coupling, separation = solver.resolve_coupling(coupling_options)
    scanner = ChangeScanner(windows.channel_names, Partitioner(resolution=resolution, seed=seed))
    tracks = _solve_methods(solver, methods, coupling, separation, progress, scanner.add_frames)
    if coupling:
        span_tracker = SpanTracker(
            solver, methods["search"], coupling_options, open_windows, start=start, stop=stop
        )
        track_span = cache(span_tracker.compute_flexibility)  # each table splits the track again
        tracks["search"] = replace(tracks["search"], _track_span=track_span)
    settings = {
        **method_settings,
        "coupling": coupling,
        "separation": separation,
        **window_settings,
        "gdd": bool(gdd),
        "channels": windows.channel_names,
    }
    track = _assemble_track(tracks, scanner.finish_scan(), windows, settings)
    if gdd:
        _ = track.gdd  # fills the cache now, before the input can change or be deleted
    return track


def _reject_signal_options(options: Mapping[str, object]) -> None:
    """Raise an error for the first option that is not None."""
    for name, value in options.items():
        if value is not None:
            raise InputError(
                f"`{name}=` applies to signals, but this is a stack of matrices. Omit the option."
            )


def _choose_block_size(n_channels: int) -> int:
    """Return the number of windows that are solved together."""
    return int(np.clip(BLOCK_ENTRIES // n_channels**2, MIN_BLOCK_WINDOWS, MAX_BLOCK_WINDOWS))


def _solve_methods(
    solver: TrackSolver,
    methods: Mapping[str, Callable[[FloatArray], Communities]],
    coupling: float,
    separation: float,
    progress: Progress | None,
    consume_frames: FrameConsumer,
) -> dict[str, MethodTrack]:
    """Solve the track of each method. Progress is the mean over the methods."""
    n_windows = len(solver.windows)
    tracks: dict[str, MethodTrack] = {}

    def report_progress(n_solved: int) -> None:
        if progress:
            progress((len(tracks) * n_windows + n_solved) // len(methods), n_windows)

    for name, find_communities in methods.items():
        has_multilayer_form = name == "search"
        tracks[name] = solver.solve_track(
            find_communities,
            report_progress,
            coupling=coupling if has_multilayer_form else 0.0,
            separation=separation,
            consume_frames=None if tracks else consume_frames,  # frames do not depend on the method
        )
    return tracks


def _assemble_track(
    tracks: Mapping[str, MethodTrack],
    changes: Changes,
    windows: Windows,
    settings: Mapping[str, object],
) -> CommunityTrack:
    """Combine the methods' tracks with the description of their windows."""
    first = next(iter(tracks.values()))
    return CommunityTrack(
        labels=first.labels,
        modularity=first.modularity,
        positive_modularity=first.positive_modularity,
        held_out=first.held_out,
        chance=first.chance,
        coupling=first.coupling,
        follows=first.follows,
        overlap=first.overlap,
        gap=first.gap,
        _track_span=first._track_span,
        methods=tracks,
        changes=changes,
        times=windows.times,
        window=windows.window,
        step=windows.step,
        node_labels=windows.channel_names,
        coordinates=windows.coordinates,
        flat=windows.flat,
        events=windows.events,
        trace_times=windows.trace_times,
        traces=windows.traces,
        name=windows.name,
        notes=windows.notes,
        settings=settings,
        _source=windows,
    )
