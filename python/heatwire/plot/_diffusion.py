"""Plots of the curve behind a distance, and of edges and nodes ranked by a score."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from heatwire._utils.types import BoolArray, FloatArray
from heatwire.diffusion import NodeShares, gdd_by_node
from heatwire.diffusion import gdd_curve as compute_gdd_curve
from heatwire.diffusion._arguments import Laplacian
from heatwire.graph import GraphLike
from heatwire.plot._colors import BLUE, RED, ColormapLike, make_color_scale
from heatwire.plot._inputs import (
    EdgeScore,
    PlotInput,
    as_ranking,
    find_largest,
    resolve_edge_values,
    resolve_node_values,
)
from heatwire.plot._style import (
    LARGE_FONT_SIZE,
    MEDIUM_FONT_SIZE,
    TEXT_COLOR,
    add_legend,
    escape_label,
    estimate_text_width,
    prepare_axes,
)

FLAT_CURVE_RTOL = 5e-3  # within this fraction of the peak from its limit, a curve looks flat
LOG_AXIS_MIN_RATIO = 100  # over a wider range, a linear axis cannot separate the small values


def gdd_curve(
    a: GraphLike,
    b: GraphLike,
    *,
    laplacian: Laplacian = "combinatorial",
    time: float | None = None,
    times: ArrayLike | None = None,
    squared: bool = False,
    threads: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the distance between two heat kernels over time, and its peak, which is the GDD.

    Parameters
    ----------
    a, b : Graph, or anything that `as_graph` takes
        Two graphs on the same nodes, with no negative weights.
    laplacian : {"combinatorial", "normalized"}
        The Laplacian that defines the heat kernels.
    time : float, optional
        Mark the distance at this diffusion time instead of the peak.
    times : array of shape (points,), optional
        The times at which to draw the curve. By default they cover its rise and fall.
    squared : bool
        Whether to draw the squared distance ξ(t), as figure 1(c) of Hammond et al. (2013) does.
    threads : int, optional
        The number of threads; by default, one for each core.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> ax = gdd_curve([[0, 1], [1, 0]], [[0, 2], [2, 0]])
    >>> ax.get_legend().get_texts()[0].get_text()
    'GDD = 0.25 at t = 0.3466'
    """
    result = gdd_by_node(a, b, time=time, curve=times is None, laplacian=laplacian, threads=threads)
    if times is not None:
        sorted_times = np.sort(np.ravel(times))
        curve = compute_gdd_curve(a, b, sorted_times, laplacian=laplacian, threads=threads)
        result = replace(result, times=sorted_times, curve=curve)
    return draw_curve(
        result, is_time_fixed=time is not None, squared=squared, ax=ax, trim=times is None
    )


def draw_curve(
    result: NodeShares,
    *,
    is_time_fixed: bool,
    squared: bool,
    ax: Axes | None = None,
    trim: bool = True,
) -> Axes:
    """Draw the curve of `result`, whose time is fixed or the peak. `trim` omits flat ends."""
    times = result.times
    squared_curve = result.curve
    if 0 < result.time < np.inf:  # the line must pass through the marked point
        index = np.searchsorted(times, result.time)
        times = np.insert(times, index, result.time)
        squared_curve = np.insert(squared_curve, index, result.distance**2)
    curve = squared_curve if squared else np.sqrt(squared_curve)
    marked_value = result.distance**2 if squared else result.distance
    if trim and curve.any():
        is_shown = _select_changing_range(times, curve, result.time)
        times = times[is_shown]
        curve = curve[is_shown]

    ax = prepare_axes(
        ax,
        (5.2, 3.4),
        "Difference between the heat kernels",
        xlabel="diffusion time t",
        ylabel="ξ(t)" if squared else "distance at time t",
    )
    ax.semilogx(times, curve, color=BLUE)
    ax.set_ylim(0, 1.2 * curve.max(initial=marked_value) or 1)
    if marked_value == 0 and not is_time_fixed:
        _draw_empty_message(ax, "The graphs are equal")
        return ax
    quantity = "distance" if is_time_fixed else "GDD"
    exponent = "²" if squared else ""
    label = f"{quantity}{exponent} = {marked_value:.4g}"
    if np.isinf(result.time):
        ax.axhline(marked_value, color=RED, linestyle="--", label=f"{label}, as t → ∞")
    else:
        ax.plot(result.time, marked_value, "o", c=RED, label=f"{label} at t = {result.time:.4g}")
    # Without a frame, the legend's marker looks like a second data point.
    ax.legend(loc="upper left", fontsize=MEDIUM_FONT_SIZE, facecolor="0.95", edgecolor="0.6")
    return ax


def _select_changing_range(times: FloatArray, curve: FloatArray, marked_time: float) -> BoolArray:
    """Return a mask of the times at which `curve` changes, with margins and `marked_time`."""
    tolerance = FLAT_CURVE_RTOL * curve.max()
    first_index = np.argmax(curve > tolerance)
    flat_tail_length = np.argmax(np.abs(curve[::-1] - curve[-1]) > tolerance)
    start = min(times[first_index] / 2, marked_time)
    stop = times[-1 - flat_tail_length] * 4
    if np.isfinite(marked_time):
        stop = max(stop, marked_time)
    return np.asarray((start <= times) & (times <= stop))


def top_edges(
    result: PlotInput,
    values: ArrayLike | None = None,
    *,
    edges: ArrayLike | None = None,
    by: EdgeScore = "edp",
    label: str | None = None,
    cmap: ColormapLike = None,
    count: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Plot the highest edges by name. For a result, mark those whose deletion divides the graph.

    A result's edges that cut off only a few nodes are left out, as in its ranking.

    Parameters
    ----------
    result : result of `edp` or `rank_edges`, or graph
        A graph provides only node labels and coordinates, and requires `values`.
    values : array of shape (n, n) or (m,), optional
        Values to show instead of a score: a matrix, or a number for each of `edges` or of the
        result's edges. Values of 0 or NaN are hidden. Signed values are ranked by magnitude.
    edges : pairs of node indices or labels, optional
        The edges to which `values` belong.
    by : {"edp", "bottleneck", "distance", "adjusted"}
        The score of `result` to show if `values` is omitted.
    label : str, optional
        The name of the values, for the title and the axis or colorbar.
    cmap : str or Colormap, optional
        The colormap. The default is sequential, or diverging if any value is negative.
    count : int
        The number of edges to show.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import barbell
    >>> ax = top_edges(barbell(3, 1), [1.5, -4], edges=[(0, 1), (0, 3)], label="t")
    >>> [row.get_text() for row in ax.get_yticklabels()]
    ['0 — 3', '0 — 1']
    """
    graph, scores, label, pairs = resolve_edge_values(result, values, edges, label, by)
    selected = find_largest(scores, count)
    names = graph.node_labels
    row_labels = [
        f"{escape_label(names[source])} — {escape_label(names[target])}"
        for source, target in pairs[selected]
    ]
    ax = draw_ranking(row_labels, scores[selected], "edges", label, cmap, ax)
    if values is None:
        cut_off_counts = as_ranking(result, "edp").consensus["cut_off"][selected]
        cut_rows = np.flatnonzero(cut_off_counts > 0)
        if len(cut_rows):
            x = scores[selected][cut_rows]
            ax.plot(x, cut_rows, "D", c=TEXT_COLOR, mfc="none", ms=8, label="cuts the graph")
            add_legend(ax)
    return ax


def top_nodes(
    source: PlotInput,
    values: ArrayLike | None = None,
    *,
    by: EdgeScore = "edp",
    label: str | None = None,
    cmap: ColormapLike = None,
    count: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Plot the highest nodes by name.

    Parameters
    ----------
    source : result of `edp`, `rank_edges`, `multiscale_test` or `deviations`, or graph
        A multiscale test shows each node's mean `node_f` over the scales. Deviations show the
        largest positive `node_z` of the patient that deviates most from the controls, who is named
        in the label. A graph provides only node labels and coordinates, and requires `values`.
    values : array of shape (n,), optional
        Values to show instead. Values of 0 or NaN get no color. Signed values are ranked by
        magnitude.
    by : {"edp", "bottleneck", "distance", "adjusted"}
        For a result of `edp` or `rank_edges`, the score to average over the edges of each node.
    label : str, optional
        The name of the values, for the title and the axis or colorbar.
    cmap : str or Colormap, optional
        The colormap. The default is sequential, or diverging if any value is negative.
    count : int
        The number of nodes to show.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> ax = top_nodes(np.zeros((3, 3)), [1.5, np.nan, -4], label="t", cmap="PuOr")
    >>> [row.get_text() for row in ax.get_yticklabels()]
    ['2', '0']
    """
    graph, values, label = resolve_node_values(source, values, label, by)
    selected = find_largest(values, count)
    row_labels = [escape_label(graph.node_labels[node]) for node in selected]
    return draw_ranking(row_labels, values[selected], "nodes", label, cmap, ax)


def draw_ranking(
    row_labels: list[str],
    values: FloatArray,
    row_type: str,
    xlabel: str,
    cmap: ColormapLike = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a dot plot with a labeled row for each value, the first on top."""
    row_count = len(row_labels)
    figure_size = (3.6 + estimate_text_width(row_labels), 1.1 + 0.16 * row_count)
    ax = prepare_axes(ax, figure_size, f"The highest {row_type}", xlabel)
    use_log_axis = row_count > 0 and 0 < LOG_AXIS_MIN_RATIO * values.min() < values.max()
    scale = make_color_scale(values, cmap, allow_log=use_log_axis)
    rows = np.arange(row_count)
    ax.scatter(values, rows, s=28, c=values, colorizer=scale, ec=TEXT_COLOR, lw=0.4, zorder=3)
    ax.set_yticks(rows, row_labels)
    ax.set_ylim(max(row_count, 1) - 0.4, -0.6)
    if row_count == 0:
        _draw_empty_message(ax, "None is above zero")
    elif use_log_axis:
        ax.set_xscale("log")
        ax.grid(axis="y", linewidth=0.4, color="0.88")
    else:
        stems = ax.hlines(rows, 0, values, color="0.75", linewidth=1)
        stems.sticky_edges.x.append(0)  # no margin beyond 0
        ax.axvline(0, color=TEXT_COLOR, linewidth=0.8)
        ax.ticklabel_format(axis="x", scilimits=(-3, 4))
        ax.locator_params(axis="x", nbins=5)
    return ax


def _draw_empty_message(ax: Axes, message: str) -> None:
    """Explain in the center of `ax` why it is empty."""
    ax.text(
        0.5, 0.55, message, transform=ax.transAxes, ha="center", size=LARGE_FONT_SIZE, c=TEXT_COLOR
    )
