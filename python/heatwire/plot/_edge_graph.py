"""A plot of the highest edges, with the nodes on a ring or at given positions."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from heatwire._utils.arrays import factorize_labels
from heatwire._utils.types import FloatArray, IntArray
from heatwire.errors import InputError
from heatwire.graph import Graph
from heatwire.plot._colors import (
    ColormapLike,
    add_colorbar,
    get_category_colors,
    make_category_handle,
)
from heatwire.plot._coordinates import (
    fills_mni_brain,
    get_node_coordinates,
    has_coordinates,
    infer_hemispheres,
)
from heatwire.plot._edge_selection import EdgeSelection, select_edges
from heatwire.plot._inputs import EdgeScore, PlotInput, resolve_edge_values
from heatwire.plot._layout import add_point_labels, add_ring, compute_ring_size, find_runs
from heatwire.plot._style import (
    MAX_GROUP_NAME_LENGTH,
    MEDIUM_FONT_SIZE,
    TEXT_COLOR,
    add_legend,
    draw_points,
    escape_label,
    estimate_text_width,
    prepare_axes,
)

LABEL_ALL_MAX_NODES = 100  # a larger ring labels only the endpoints of its colored edges
MAX_UNLABELED_WIDTH = 50  # all unlabeled nodes together are at most as wide as this many labels
BLOCK_GAP = 0.012  # before each block of a ring, as a fraction of the total width of the nodes
# With `positions=`: the number of labels, and of the highest edges that labels must not cover.
MAX_POINT_LABELS = 40
UNCOVERED_EDGE_COUNT = 20
# The width and height added to the ring: for the colorbar, and with groups also for their legend.
MARGINS_INCHES = (0.8, 0.0)
GROUPED_MARGINS_INCHES = (1.2, 0.5)


def edp_graph(
    result: PlotInput,
    values: ArrayLike | None = None,
    *,
    edges: ArrayLike | None = None,
    by: EdgeScore = "edp",
    label: str | None = None,
    cmap: ColormapLike = None,
    count: int = 40,
    top: float | None = None,
    groups: Sequence[str] | None = None,
    positions: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the highest edges on a ring of the nodes, which needs no coordinates.

    Nodes whose labels name a hemisphere, such as ``lh.insula``, lie on that side of the ring.
    Without such labels, MNI coordinates decide.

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
        The number of edges to draw.
    top : float, optional
        The fraction of the edges to draw, instead of `count`. At most 5,000 are colored, over the
        1,000 strongest of the others in gray.
    groups : sequence of str, optional
        The network of each node. Each network is contiguous within a hemisphere, and has a color.
    positions : array of shape (n, 2), optional
        The positions of the nodes, instead of the ring.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import barbell, edp
    >>> edp_graph(edp(barbell(5, 2)), groups=["one"] * 5 + ["other"] * 5).get_title()
    '22 edges by EDP'
    """
    edge_values = resolve_edge_values(result, values, edges, label, by)
    selection = select_edges(edge_values, count, top, cmap)
    priority = _compute_label_priority(selection)
    labeled_nodes = np.flatnonzero(priority >= 0)
    ring_size = compute_ring_size([selection.graph.node_labels[node] for node in labeled_nodes])
    extra_width, extra_height = MARGINS_INCHES if groups is None else GROUPED_MARGINS_INCHES
    ax = prepare_axes(ax, (ring_size + extra_width, ring_size + extra_height), selection.title)
    if positions is None:
        points = _draw_grouped_ring(ax, selection.graph, groups, priority)
        selection.draw(ax, points, on_ring=True)
        points = points[labeled_nodes]
    else:
        points = np.asarray(positions, dtype=np.float64)
        _draw_at_positions(ax, selection, points, priority)
    draw_points(ax, points, np.clip(500 / len(points), 1.5, 30), c=TEXT_COLOR, zorder=3)
    if len(selection.edges):
        add_colorbar([ax], selection.scale, selection.label, shrink=0.5)
    return ax


def _compute_label_priority(selection: EdgeSelection) -> FloatArray:
    """Return the magnitude of each node's highest colored edge, or -1 to hide its label."""
    priority = np.zeros(len(selection.graph.weights))
    np.maximum.at(priority, selection.edges, np.abs(selection.values)[:, None])
    if len(priority) > LABEL_ALL_MAX_NODES and priority.any():
        priority[priority == 0] = -1
    return priority


def _draw_at_positions(
    ax: Axes, selection: EdgeSelection, points: FloatArray, priority: FloatArray
) -> None:
    """Draw straight edges between `points`, and label the nodes of highest `priority`."""
    names = selection.graph.node_labels
    if points.shape != (len(names), 2):
        raise InputError(f"`positions=` needs the shape ({len(names)}, 2), not {points.shape}.")
    selection.draw(ax, points)
    # Labels avoid points only, so the highest edges are sampled along their length.
    starts, ends = points[selection.edges[-UNCOVERED_EDGE_COUNT:].T]
    obstacles = np.vstack([points, *np.linspace(starts, ends, 30)])
    add_point_labels(ax, obstacles, names, np.argsort(-priority, kind="stable")[:MAX_POINT_LABELS])
    ax.set(aspect="equal", xmargin=0.1, ymargin=0.15)
    ax.set_axis_off()


def _draw_grouped_ring(
    ax: Axes, graph: Graph, groups: Sequence[str] | None, priority: FloatArray
) -> FloatArray:
    """Draw a ring with an arc for each block of one hemisphere and group; return the positions."""
    node_count = len(priority)
    hemispheres = _assign_hemispheres(graph)
    group_codes = np.full(node_count, -1)
    if groups is not None:
        if np.shape(groups) != (node_count,):
            raise InputError(
                f"`groups=` needs one name for each of the {node_count:,} nodes, "
                f"but has shape {np.shape(groups)}."
            )
        group_names, group_codes = factorize_labels(map(str, groups))
        _add_group_legend(ax, group_names)

    # Clockwise from the top come the right hemisphere, unassigned nodes and the left hemisphere.
    # The left is reversed, so that both sides list their groups from top to bottom.
    direction = np.where(hemispheres < 0, -1, 1)
    order = np.lexsort((direction * np.arange(node_count), direction * group_codes, -hemispheres))
    block_ids = 3 * group_codes + hemispheres  # distinct, since a hemisphere is -1, 0 or 1
    blocks = find_runs(block_ids[order])
    turns = _compute_turns(hemispheres[order], priority[order], blocks)

    if hemispheres.min() < 0 < hemispheres.max():
        ax.text(0.02, 0.97, "Left", transform=ax.transAxes, size=MEDIUM_FONT_SIZE)
        ax.text(0.98, 0.97, "Right", transform=ax.transAxes, size=MEDIUM_FONT_SIZE, ha="right")
    for start, stop in blocks:
        angles = 2 * np.pi * np.linspace(turns[start] - 0.002, turns[stop - 1] + 0.002, 100)
        color = get_category_colors(group_codes[order[start]])
        ax.plot(np.sin(angles), np.cos(angles), c=color, lw=5, solid_capstyle="butt", zorder=2.5)
    return add_ring(ax, graph.node_labels, turns[np.argsort(order)], priority)


def _assign_hemispheres(graph: Graph) -> IntArray:
    """Return -1 for left, 1 for right or 0, from the labels or else from MNI coordinates."""
    hemispheres = infer_hemispheres(graph)
    if hemispheres.any() or not has_coordinates(graph):
        return hemispheres
    coordinates = get_node_coordinates(graph)
    if fills_mni_brain(coordinates):
        hemispheres = np.sign(np.nan_to_num(coordinates[:, 0])).astype(np.int64)
    return hemispheres


def _add_group_legend(ax: Axes, group_names: Iterable[str]) -> None:
    """Add a legend below the ring, with as many columns as the names allow."""
    labels = [escape_label(name or "none", MAX_GROUP_NAME_LENGTH) for name in group_names]
    handles = [make_category_handle(code, label) for code, label in enumerate(labels)]
    column_count = int(np.clip(5 / (estimate_text_width(labels) + 0.5), 2, 4))
    add_legend(ax, handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=column_count)


def _compute_turns(
    hemispheres: IntArray, priority: FloatArray, blocks: list[tuple[int, int]]
) -> FloatArray:
    """Return the position, from 0 to 1, of each node. All arguments are in ring order."""
    # Unlabeled nodes are compressed, which leaves space for every label.
    widths = np.ones(len(priority))
    is_unlabeled = priority < 0
    widths[is_unlabeled] = min(1, MAX_UNLABELED_WIDTH / max(is_unlabeled.sum(), 1))
    gaps = np.zeros(len(priority))
    if len(blocks) > 1:
        gaps[[start for start, _ in blocks]] = BLOCK_GAP * widths.sum()

    side_masks = (hemispheres < 0, hemispheres > 0)
    if all(mask.any() for mask in side_masks):
        # Equal lengths keep each hemisphere on its side, whatever their node counts.
        side_length = max((widths + gaps)[mask].sum() for mask in side_masks)
        for mask in side_masks:
            widths[mask] *= (side_length - gaps[mask].sum()) / widths[mask].sum()
    lengths = widths + gaps
    centers = np.cumsum(lengths) - widths / 2 - gaps[0] / 2
    return np.asarray(centers / lengths.sum())
