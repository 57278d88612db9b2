"""Plots of the changes of community that a test supports."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from heatwire._utils.types import BoolArray
from heatwire.communities import CommunityTrack, EpochComparison
from heatwire.communities._changes import format_p_value
from heatwire.plot._colors import HUES, add_colorbar
from heatwire.plot._layout import add_point_labels, compute_matrix_figure_size, draw_matrix
from heatwire.plot._style import (
    LARGE_FONT_SIZE,
    SMALL_FONT_SIZE,
    escape_label,
    new_figure,
    style_axes,
    validate_axes,
)
from heatwire.plot._time_axis import prepare_time_axes
from heatwire.plot._track_inputs import ChannelSelection, resolve_marked_channels

CHANGE_COLOR = HUES[1]
MAX_LABELED_CHANGES = 20  # more p-values do not fit on one time axis
MAX_EPOCH_TITLE_LENGTH = 44


def changes_over_time(track: CommunityTrack, *, ax: Axes | None = None) -> Axes:
    """Plot each significant change at its time, with its p-value and the number of its channels.

    Parameters
    ----------
    track : CommunityTrack
        The result of `track_communities`.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot. Their title says so if there is no significant change.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track = track_communities(synthetic.planted_recording(16, duration=20))
    >>> changes_over_time(track).get_title()
    'No significant change of community'
    """
    changes = track.changes
    indices = np.flatnonzero(changes.significant)
    if len(indices):
        title = "Significant changes of community"
    elif changes.is_tested:
        title = "No significant change of community"
    else:
        title = "Too few independent windows or channels to test for changes"
    ax = prepare_time_axes(ax, track, title, "channels")
    times = changes.times[indices]
    counts = np.array([len(changes.channels[index]) for index in indices], dtype=np.float64)
    ax.vlines(times, 0, counts, color=CHANGE_COLOR, linewidth=2, zorder=5)
    ax.plot(times, counts, "o", color=CHANGE_COLOR, markersize=5, zorder=5)
    # The axis spans at least half of the channels, so that small changes look small.
    ax.set_ylim(0, max(1.4 * counts.max(initial=0), len(track.node_labels) / 2))
    ax.locator_params("y", integer=True, nbins=4)
    if len(indices):
        p_values = changes.p_values[indices]
        labels = [format_p_value(p_value) for p_value in p_values]
        labeled = np.argsort(p_values, kind="stable")[:MAX_LABELED_CHANGES].tolist()
        add_point_labels(ax, np.column_stack([times, counts]), labels, labeled)
    return ax


def epoch_coassignment(
    comparison: EpochComparison,
    *,
    mark: ChannelSelection | None = None,
    sort: bool = True,
    axes: Iterable[Axes] | None = None,
) -> list[Axes]:
    """Plot the coassignment of two epochs side by side, in one order of the channels.

    If the epochs differ significantly, a dot marks each channel that moves.

    Parameters
    ----------
    comparison : EpochComparison
        The result of `compare_epochs`, or one of a track's `stretch_comparisons`.
    mark : str, list of str, or boolean array of shape (channels,), optional
        Channels of the first epoch to highlight, such as the onset zone, by name or by a pattern
        such as ``"AD*"``. With a bipolar reference, a contact selects the channels that contain it.
    sort : bool
        Whether to order the channels by their community in the first epoch, and then in the second.
    axes : sequence of two Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    list of Axes
        The panels of the first and the second epoch.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track = track_communities(synthetic.planted_recording(16, changes=[10], duration=20))
    >>> [ax.get_title() for ax in epoch_coassignment(track.stretch_comparisons[0])]
    ['before state 1 at 10 s', 'from state 1 at 10 s']
    """
    names = comparison.node_labels
    if axes is None:
        width, height = compute_matrix_figure_size(names)
        figure = new_figure(width + height + 0.4, height + 0.7)  # with the markers and the titles
        verdict = (
            "The communities differ" if comparison.significant else "No significant difference"
        )
        figure.suptitle(f"{verdict}, {format_p_value(comparison.p_value)}", size=LARGE_FONT_SIZE)
        axes = figure.subplots(1, 2)
    panels = validate_axes(axes, 2)
    order = np.arange(len(names))
    if sort:
        order = np.lexsort((comparison.second_labels, comparison.first_labels))

    first_track, _ = comparison.tracks
    marked_names = np.array(first_track.node_labels)[resolve_marked_channels(first_track, mark)]
    is_marked = np.isin(names, marked_names)
    is_moving = np.isin(names, comparison.channels if comparison.significant else ())
    for ax, title, track in zip(panels, comparison.names, comparison.tracks, strict=True):
        indices = [track.node_labels.index(name) for name in names]
        matrix = track.coassignment[np.ix_(indices, indices)]
        style_axes(ax, escape_label(title, MAX_EPOCH_TITLE_LENGTH), "", "")
        scale = draw_matrix(ax, matrix, order, names, cmap="viridis", vmin=0, vmax=1)
        _draw_row_markers(ax, is_moving[order], "moves", marker="o", color=CHANGE_COLOR, x=1.015)
        _draw_row_markers(ax, is_marked[order], "marked", marker="<", color="black", x=1.04)
    add_colorbar(panels, scale, "share of windows together")
    if is_moving.any() or is_marked.any():
        panels[-1].legend(
            loc="upper left", bbox_to_anchor=(1.05, 1.02), frameon=False, fontsize=SMALL_FONT_SIZE
        )
    return panels


def _draw_row_markers(
    ax: Axes, is_selected: BoolArray, label: str, *, marker: str, color: str, x: float
) -> None:
    """Draw a marker beside each selected row of a matrix, at `x` in axes coordinates."""
    rows = np.flatnonzero(is_selected)
    if len(rows):
        (markers,) = ax.plot(np.full(len(rows), x), rows, transform=ax.get_yaxis_transform())
        markers.set(ls="", marker=marker, color=color, markersize=4, clip_on=False, label=label)
