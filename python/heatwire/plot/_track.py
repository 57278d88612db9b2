"""Plots of communities over the time of a recording."""

from collections.abc import Iterable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from heatwire._utils.types import IntArray
from heatwire.communities import CommunityTrack
from heatwire.errors import InputError
from heatwire.plot._changes import changes_over_time
from heatwire.plot._colors import (
    HUES,
    PALETTE,
    add_colorbar,
    get_category_colors,
    make_category_handle,
)
from heatwire.plot._communities import scatter_communities
from heatwire.plot._coordinates import get_node_coordinates, has_coordinates
from heatwire.plot._layout import (
    add_point_labels,
    compute_matrix_figure_size,
    draw_matrix,
    set_tick_names,
)
from heatwire.plot._style import (
    MAX_LEGEND_ENTRIES,
    MEDIUM_FONT_SIZE,
    TEXT_COLOR,
    add_legend,
    draw_points,
    escape_label,
    new_figure,
    prepare_axes,
    validate_axes,
)
from heatwire.plot._time_axis import (
    TIME_FIGURE_WIDTH,
    draw_window_series,
    find_time_gaps,
    prepare_time_axes,
)
from heatwire.plot._track_inputs import (
    ChannelSelection,
    compute_channel_order,
    get_method_track,
    resolve_marked_channels,
)
from heatwire.timeseries._channels import pick_channels

# Heights are in inches.
TRACE_HEIGHT = 1.3
SERIES_HEIGHT = 0.8 * TRACE_HEIGHT
ELECTRODE_MAP_HEIGHT = 2.8
CHANNEL_ROW_HEIGHT = 0.122  # fits one label in the small font
MIN_RASTER_HEIGHT = 1.5
MAX_TOTAL_RASTER_HEIGHT = 10.5  # about one page
MAX_ELECTRODE_MAPS = 4  # more do not fit side by side
MAX_MAP_TITLE_LENGTH = 44
MAX_LABELED_EVENTS = 200  # label placement is quadratic, and few of so many labels would fit


def track_overview(
    track: CommunityTrack,
    *,
    channel: str | None = None,
    mark: ChannelSelection | None = None,
    sort: bool = True,
    axes: Iterable[Axes] | None = None,
) -> list[Axes]:
    """Plot a trace, a raster for each method, the scores and the significant changes in time.

    This extends "Results" of Hassani Monfared et al. (2019). If the channels have coordinates, a
    last row shows the consensus on them, for each segment between events if there are at most four.

    Parameters
    ----------
    track : CommunityTrack
        The result of `track_communities`.
    channel : str, optional
        The channel of the trace: by default the first marked one, or else the least often flat.
    mark : str, list of str, or boolean array of shape (channels,), optional
        The channels to highlight, such as the onset zone, by name or by a pattern such as
        ``"AD*"``. With a bipolar reference, a contact selects the channels that contain it.
    sort : bool
        Whether to order the channels by the consensus of the first method.
    axes : sequence of Axes, optional
        The panels on the time axis: one for each method and three more. A stack needs one fewer,
        as it has no trace, and a track made with `gdd=True` one more.

    Returns
    -------
    list of Axes
        The panels on the time axis from top to bottom, followed by any electrode maps.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track = track_communities(synthetic.seizure_recording(duration=20))
    >>> len(track_overview(track, mark=["HC1", "HC2"]))
    4
    """
    series_plots = [modularity_over_time, changes_over_time]
    if track.settings["gdd"]:
        series_plots.append(gdd_over_time)
    has_trace = bool(len(track.trace_times) or channel)
    heights = [TRACE_HEIGHT] if has_trace else []
    heights += [_compute_raster_height(track, len(track.methods))] * len(track.methods)
    heights += [SERIES_HEIGHT] * len(series_plots)

    map_panels: list[Axes] = []
    if axes is None:
        axes, map_panels = _create_overview_axes(track, heights, mark)
    time_panels = validate_axes(axes, len(heights))
    unused_panels = iter(time_panels)
    if has_trace:
        marked_indices = np.flatnonzero(resolve_marked_channels(track, mark))
        first_marked = track.node_labels[marked_indices[0]] if len(marked_indices) else None
        channel_trace(track, channel=channel or first_marked, ax=next(unused_panels))
    for method in track.methods:
        community_raster(track, method=method, mark=mark, sort=sort, ax=next(unused_panels))
    for plot_series in series_plots:
        plot_series(track, ax=next(unused_panels))
    for ax in time_panels[:-1]:
        ax.set_xlabel("")
    return time_panels + map_panels


def _create_overview_axes(
    track: CommunityTrack, heights: list[float], mark: ChannelSelection | None
) -> tuple[list[Axes], list[Axes]]:
    """Create a figure, and return its empty time panels and its finished electrode maps."""
    time_height = sum(heights) + 0.35 * len(heights) + 0.4  # with the titles and the time axis
    if not has_coordinates(track):
        figure = new_figure(TIME_FIGURE_WIDTH, time_height)
        return list(figure.subplots(len(heights), sharex=True, height_ratios=heights)), []
    figure = new_figure(TIME_FIGURE_WIDTH, time_height + ELECTRODE_MAP_HEIGHT)
    upper, lower = np.ravel(
        figure.subfigures(2, squeeze=False, height_ratios=[time_height, ELECTRODE_MAP_HEIGHT])
    )
    map_panels = _draw_electrode_maps(lower, track, mark)
    return list(upper.subplots(len(heights), sharex=True, height_ratios=heights)), map_panels


def _draw_electrode_maps(
    figure: SubFigure, track: CommunityTrack, mark: ChannelSelection | None
) -> list[Axes]:
    """Draw the consensus of each segment between events, or one of the whole track."""
    segments = track.stretches()
    if not 1 < len(segments) <= MAX_ELECTRODE_MAPS:
        segments = {"over the whole time": track}
    panels = list(figure.subplots(1, len(segments), squeeze=False)[0])
    for ax, (name, segment) in zip(panels, segments.items(), strict=True):
        electrode_communities(segment, mark=mark, ax=ax)
        ax.legend([], [], frameon=False)  # the raster's legend already explains the colors
        title = f"Consensus\n{escape_label(name, MAX_MAP_TITLE_LENGTH)}"
        ax.set_title(title, fontsize=MEDIUM_FONT_SIZE)
    return panels


def _compute_raster_height(track: CommunityTrack, raster_count: int) -> float:
    """Compute the height in inches of each of `raster_count` rasters in one figure."""
    height = CHANNEL_ROW_HEIGHT * len(track.node_labels)
    return float(np.clip(height, MIN_RASTER_HEIGHT, MAX_TOTAL_RASTER_HEIGHT / raster_count))


def channel_trace(
    track: CommunityTrack, *, channel: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the filtered signal of one channel, with the events labeled.

    Parameters
    ----------
    track : CommunityTrack
        The result of `track_communities`.
    channel : str, optional
        The name of the channel; by default the one that is flat in the fewest windows.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track = track_communities(synthetic.seizure_recording(duration=20))
    >>> channel_trace(track, channel="HC3").get_title()
    'Channel HC3'
    """
    if not len(track.trace_times):
        raise InputError(
            "The track was computed from a stack of matrices, so it has no signal to plot. "
            "Track a recording instead."
        )
    if channel is None:
        index = int(track.flat.sum(axis=0).argmin())
    else:
        indices, _ = pick_channels(channel, track.node_labels, "channel")
        index = indices[0]
    ax = prepare_time_axes(ax, track, f"Channel {escape_label(track.node_labels[index])}", "signal")
    ax.plot(track.trace_times, track.traces[index], color=TEXT_COLOR, linewidth=0.4)
    ax.ticklabel_format(axis="y", scilimits=(-2, 4))
    if 0 < len(track.events) <= MAX_LABELED_EVENTS:
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + 0.25 * (high - low))  # the labels go above the signal
        label_y = high + 0.1 * (high - low)
        points = np.array([(event.onset, label_y) for event in track.events])
        descriptions = [event.description for event in track.events]
        add_point_labels(ax, points, descriptions, range(len(points)), gap=2)
    return ax


def community_raster(
    track: CommunityTrack,
    *,
    method: str | None = None,
    mark: ChannelSelection | None = None,
    sort: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Plot each channel's community in each window. Flat channels are gray, and gaps are blank.

    Parameters
    ----------
    track : CommunityTrack
        The result of `track_communities`.
    method : str, optional
        One of the track's methods; by default the first.
    mark : str, list of str, or boolean array of shape (channels,), optional
        The channels to highlight, such as the onset zone, by name or by a pattern such as
        ``"AD*"``. With a bipolar reference, a contact selects the channels that contain it.
    sort : bool
        Whether to order the channels by the consensus of the first method.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track = track_communities(synthetic.seizure_recording(duration=20))
    >>> community_raster(track, sort=True).get_title()
    'Communities by modularity search'
    """
    method_name, method_track = get_method_track(track, method)
    title = f"Communities by {method_name}"
    if method_track.structure.found is False:  # None means too few windows to test
        title += ": no structure beyond chance"
    height = _compute_raster_height(track, raster_count=1) + 0.8
    ax = prepare_time_axes(ax, track, title, "channel", height)
    order = compute_channel_order(track, sort=sort)
    _draw_raster_image(ax, track, method_track.labels.T[order])
    set_tick_names(ax.yaxis, track.node_labels, order)

    handles: list[Artist] = []
    marked_rows = np.flatnonzero(resolve_marked_channels(track, mark)[order])
    if len(marked_rows):
        x = np.full(len(marked_rows), 1.005)  # just outside the right side of the axes
        (markers,) = ax.plot(x, marked_rows, "k<", transform=ax.get_yaxis_transform())
        markers.set(markersize=5, clip_on=False, label="marked")
        handles.append(markers)
    handles += _make_community_handles(method_track.labels)
    legend_title = "Community"
    if method_track.labels.max() >= len(PALETTE):
        legend_title += "\n(colors repeat)"
    add_legend(ax, legend_title, handles, ncols=2, columnspacing=1, handlelength=1)
    return ax


def _draw_raster_image(ax: Axes, track: CommunityTrack, labels: IntArray) -> None:
    """Draw `labels` of shape (channels, windows), with a white column for each gap in time."""
    gaps = find_time_gaps(track)
    starts = track.times - track.step / 2
    stops = track.times + track.step / 2
    time_edges = np.append(np.insert(starts, gaps, stops[gaps - 1]), stops[-1])
    row_edges = np.arange(len(labels) + 1) - 0.5
    # An 8-bit lookup table keeps the image small. Its last row is the color of label -1.
    codes = np.append(np.arange(labels.max() + 1), -1)
    lookup_table = np.rint(255 * get_category_colors(codes)).astype(np.uint8)
    image = np.insert(lookup_table[labels], gaps, 255, axis=1)
    ax.pcolorfast(np.maximum.accumulate(time_edges), row_edges, image)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def _make_community_handles(labels: IntArray) -> list[Artist]:
    """Make legend handles, first for "flat" and the most frequent communities, which must fit."""
    codes, counts = np.unique(labels, return_counts=True)
    by_priority = codes[np.lexsort((-counts, codes >= 0))]
    listed = np.sort(by_priority[:MAX_LEGEND_ENTRIES])
    omitted = np.sort(by_priority[MAX_LEGEND_ENTRIES:])
    return [
        make_category_handle(code, str(code) if code >= 0 else "flat")
        for code in (*listed, *omitted)
    ]


def modularity_over_time(track: CommunityTrack, *, ax: Axes | None = None) -> Axes:
    """Plot each method's signed and positive modularity, and the first one's held-out score.

    Parameters
    ----------
    track : CommunityTrack
        The result of `track_communities`.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track = track_communities(synthetic.seizure_recording(duration=20))
    >>> len(modularity_over_time(track).lines)
    4
    """
    ax = prepare_time_axes(ax, track, "Modularity", "Q")
    for (name, method_track), color in zip(track.methods.items(), HUES, strict=False):
        prefix = f"{name}, " if len(track.methods) > 1 else ""
        signed = method_track.modularity
        positive = method_track.positive_modularity
        draw_window_series(ax, track, signed, f"{prefix}signed", c=color, zorder=3)
        draw_window_series(ax, track, positive, f"{prefix}positive", c=color, ls=":", alpha=0.7)
    draw_window_series(ax, track, track.held_out, "held out", c="black", zorder=3)
    draw_window_series(ax, track, track.chance, "its chance level", c="gray", ls="--")
    add_legend(ax, labelspacing=0.2)
    return ax


def moved_over_time(track: CommunityTrack, *, ax: Axes | None = None) -> Axes:
    """Plot the number of channels that change community at each window, for each method.

    Noise and artifacts move channels too. `changes_over_time` shows the significant changes.

    Parameters
    ----------
    track : CommunityTrack
        The result of `track_communities`.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track = track_communities(synthetic.seizure_recording(duration=20))
    >>> moved_over_time(track).get_ylabel()
    'moved'
    """
    ax = prepare_time_axes(ax, track, "Channels that change community", "moved")
    for index, (name, method_track) in enumerate(track.methods.items()):
        counts = method_track.moved.astype(float)
        zorder = 3 - index / 4  # the first method is on top
        draw_window_series(
            ax, track, counts, name, c=HUES[index], drawstyle="steps-mid", zorder=zorder
        )
    # The axis spans at least a fifth of the channels, so that small counts look small.
    ax.set_ylim(0, max(ax.get_ylim()[1], len(track.node_labels) / 5))
    ax.locator_params("y", integer=True, nbins=4)
    if len(track.methods) > 1:
        add_legend(ax)
    return ax


def gdd_over_time(track: CommunityTrack, *, ax: Axes | None = None) -> Axes:
    """Plot the graph diffusion distance of each window from the previous one.

    Parameters
    ----------
    track : CommunityTrack
        The result of `track_communities`.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track = track_communities(synthetic.seizure_recording(duration=20))
    >>> gdd_over_time(track).get_ylabel()
    'GDD'
    """
    ax = prepare_time_axes(ax, track, "Diffusion distance from the window before", "GDD")
    draw_window_series(ax, track, track.gdd, "GDD", c=TEXT_COLOR)
    return ax


def coassignment(
    track: CommunityTrack, *, method: str | None = None, sort: bool = False, ax: Axes | None = None
) -> Axes:
    """Plot the fraction of windows in which each pair of channels shares a community.

    Parameters
    ----------
    track : CommunityTrack
        The result of `track_communities`.
    method : str, optional
        One of the track's methods; by default the first.
    sort : bool
        Whether to order the channels by the consensus of the first method.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track = track_communities(synthetic.seizure_recording(duration=20))
    >>> coassignment(track).images[0].get_array().shape
    (16, 16)
    """
    method_name, method_track = get_method_track(track, method)
    names = track.node_labels
    order = compute_channel_order(track, sort=sort)
    ax = prepare_axes(ax, compute_matrix_figure_size(names), f"Co-assignment by {method_name}")
    scale = draw_matrix(ax, method_track.coassignment, order, names, cmap="viridis", vmin=0, vmax=1)
    add_colorbar([ax], scale, "share of windows together")
    return ax


def electrode_communities(
    track: CommunityTrack,
    *,
    method: str | None = None,
    mark: ChannelSelection | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the consensus at the channels' coordinates, viewed along the axis of least variance.

    Parameters
    ----------
    track : CommunityTrack
        The result of `track_communities` for a recording with coordinates.
    method : str, optional
        One of the track's methods; by default the first.
    mark : str, list of str, or boolean array of shape (channels,), optional
        The channels to highlight, such as the onset zone, by name or by a pattern such as
        ``"AD*"``. With a bipolar reference, a contact selects the channels that contain it.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> grid = [(0, k // 4, k % 4) for k in range(16)]
    >>> track = track_communities(synthetic.seizure_recording(duration=20), coordinates=grid)
    >>> electrode_communities(track.between(6, 10)).get_ylabel()
    'z'
    """
    method_name, method_track = get_method_track(track, method)
    coordinates = get_node_coordinates(track)
    is_located = ~np.isnan(coordinates[:, 0])
    plane = np.sort(np.argsort(coordinates[is_located].std(axis=0))[1:])
    points = coordinates[:, plane]
    xlabel, ylabel = ("xyz"[dimension] for dimension in plane)
    if not is_located.all():
        xlabel += f" ({np.count_nonzero(~is_located)} channels have no position)"
    ax = prepare_axes(ax, (6, 4.6), f"Consensus by {method_name}", xlabel, ylabel)
    ax.set(aspect="equal", xmargin=0.08, ymargin=0.08)
    scatter_communities(ax, points[is_located], method_track.consensus[is_located], "flat")
    is_marked = resolve_marked_channels(track, mark) & is_located
    if is_marked.any():
        draw_points(ax, points[is_marked], 80, fc="none", ec="black", lw=1, label="marked")
        add_legend(ax, "Community")
    return ax
