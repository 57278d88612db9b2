"""Plots of edges and nodes at their coordinates, viewed along each axis."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from heatwire._utils.types import FloatArray, IntArray
from heatwire._utils.validation import check_choice
from heatwire.errors import InputError
from heatwire.graph import Graph
from heatwire.plot._colors import ColormapLike, add_colorbar, make_color_scale, normalize_magnitudes
from heatwire.plot._coordinates import (
    MNI_OUTER_BOX,
    fills_mni_brain,
    get_node_coordinates,
    infer_right_direction,
)
from heatwire.plot._edge_selection import select_edges
from heatwire.plot._glass_brain import draw_glass_brain
from heatwire.plot._inputs import (
    EdgeScore,
    PlotInput,
    find_largest,
    resolve_edge_values,
    resolve_node_values,
)
from heatwire.plot._layout import add_point_labels
from heatwire.plot._style import (
    LARGE_FONT_SIZE,
    MAX_LEGEND_LABEL_LENGTH,
    MEDIUM_FONT_SIZE,
    MUTED_COLOR,
    TEXT_COLOR,
    add_legend,
    draw_points,
    escape_label,
    new_figure,
    style_axes,
    validate_axes,
)

Space = Literal["auto", "mni", "native"]

# For each axis to look along, the horizontal and the vertical dimension.
VIEW_PLANES = {"x": [1, 2], "y": [0, 2], "z": [0, 1]}
MNI_VIEW_NAMES = {"x": "From the right", "y": "From behind", "z": "From above"}
NATIVE_MARGIN = 0.07  # around the nodes, as a fraction of their largest extent
NODE_LETTERS = "abcdef"  # names would hide the picture, so the highest nodes get letters


class BrainView(NamedTuple):
    """A panel, and the positions of shape (n, 2) of the nodes in it."""

    ax: Axes
    points: FloatArray


class CoordinateFrame(NamedTuple):
    """The space of the nodes: whether it is MNI, its two corners, and its rightward axis."""

    is_mni: bool
    bounds: FloatArray
    right_direction: IntArray

    def get_plane(self, view: str) -> list[int]:
        """Return the two dimensions of `view`, ordered so that the hemispheres are side by side."""
        plane = VIEW_PLANES[view]
        return plane[::-1] if self.right_direction[plane[1]] else plane


def brain_edges(
    result: PlotInput,
    values: ArrayLike | None = None,
    *,
    edges: ArrayLike | None = None,
    by: EdgeScore = "edp",
    label: str | None = None,
    cmap: ColormapLike = None,
    count: int = 40,
    top: float | None = None,
    views: str = "xyz",
    space: Space = "auto",
    axes: Iterable[Axes] | None = None,
) -> list[Axes]:
    """Plot the highest edges on the brain, as in figure 2(a) of Hammond et al. (2013).

    The graph must have coordinates.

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
    views : str
        One letter for each panel, which names the axis to look along.
    space : {"auto", "mni", "native"}
        MNI coordinates get nilearn's glass brain, if it is installed. Native ones get plain axes,
        oriented so that nodes labeled as left lie on the left. "auto" chooses MNI if the nodes lie
        within the MNI bounding box, approach all its sides, and are not labeled as its mirror.
    axes : sequence of Axes, optional
        One for each view. By default a new figure is created.

    Returns
    -------
    list of Axes
        The axes of each view.

    Examples
    --------
    >>> from heatwire import edp, synthetic
    >>> panels = brain_edges(edp(synthetic.connectome(20)), count=10, space="native")
    >>> panels[0].figure.get_suptitle()
    'The top 10 of 190 edges by EDP'
    """
    edge_values = resolve_edge_values(result, values, edges, label, by)
    selection = select_edges(edge_values, count, top, cmap)
    brain_views = _prepare_views(selection.graph, space, views, axes, selection.title)
    endpoints = list(dict.fromkeys(selection.edges[::-1].ravel().tolist()))  # highest edge first
    endpoint_area = np.clip(700 / (len(endpoints) + 1), 1, 14)
    for ax, points in brain_views:
        selection.draw(ax, points)
        draw_points(ax, points, np.clip(900 / len(points), 2, 10), c=MUTED_COLOR)
        draw_points(ax, points[endpoints], endpoint_area, c=TEXT_COLOR, zorder=3)
    panels = [view.ax for view in brain_views]
    if endpoints:
        _add_node_letters(selection.graph, brain_views, endpoints, gap=3)
        add_colorbar(panels, selection.scale, selection.label)
    return panels


def brain_nodes(
    source: PlotInput,
    values: ArrayLike | None = None,
    *,
    by: EdgeScore = "edp",
    label: str | None = None,
    cmap: ColormapLike = None,
    views: str = "xyz",
    space: Space = "auto",
    axes: Iterable[Axes] | None = None,
) -> list[Axes]:
    """Plot each node's value on the brain, with letters for the highest nodes.

    The graph must have coordinates. Nodes with a value of 0 or NaN are gray.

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
    views : str
        One letter for each panel, which names the axis to look along.
    space : {"auto", "mni", "native"}
        MNI coordinates get nilearn's glass brain, if it is installed. Native ones get plain axes,
        oriented so that nodes labeled as left lie on the left. "auto" chooses MNI if the nodes lie
        within the MNI bounding box, approach all its sides, and are not labeled as its mirror.
    axes : sequence of Axes, optional
        One for each view. By default a new figure is created.

    Returns
    -------
    list of Axes
        The axes of each view.

    Examples
    --------
    >>> from heatwire import synthetic
    >>> graph = synthetic.connectome(4)
    >>> len(brain_nodes(graph, [2.5, -3, np.nan, 1], label="t", views="xz"))
    2
    """
    graph, values, label = resolve_node_values(source, values, label, by)
    ranked_nodes = find_largest(values, len(values))
    draw_order = ranked_nodes[::-1]  # the largest is drawn last
    drawn_values = values[draw_order]
    scale = make_color_scale(drawn_values, cmap)
    max_area = np.clip(9000 / len(values), 24, 100)
    areas = max_area * (0.15 + 0.85 * normalize_magnitudes(scale, drawn_values))
    # A single word may be a symbol, such as "t", whose case matters.
    title = label[:1].upper() + label[1:] if " " in label else label
    brain_views = _prepare_views(graph, space, views, axes, title)
    for ax, points in brain_views:
        draw_points(ax, points[values == 0], max_area / 8, c=MUTED_COLOR)
        draw_points(
            ax, points[draw_order], areas, c=drawn_values, colorizer=scale, ec=TEXT_COLOR, lw=0.25
        )
    panels = [view.ax for view in brain_views]
    if len(ranked_nodes):
        # Tied nodes get no letter, which would suggest that one of them is higher.
        distinct_values, counts = np.unique(values, return_counts=True)
        is_untied = np.isin(values[ranked_nodes], distinct_values[counts == 1])
        _add_node_letters(graph, brain_views, ranked_nodes[is_untied].tolist(), gap=5)
        add_colorbar(panels, scale, label)
    return panels


def _prepare_views(
    graph: Graph, space: Space, views: str, axes: Iterable[Axes] | None, title: str
) -> list[BrainView]:
    """Draw the background of each view on `axes`, or on a new figure with `title`."""
    check_choice("space", str(space), get_args(Space))
    if not views or not set(views) <= set(VIEW_PLANES):
        raise InputError(f'`views=` takes letters among x, y and z, such as "xz", not {views!r}.')
    coordinates = get_node_coordinates(graph)
    frame = _infer_frame(graph, coordinates, space)
    if axes is None:
        axes = _create_view_axes(frame, views, title)
    brain_views = []
    for ax, view in zip(validate_axes(axes, len(views)), views, strict=True):
        _draw_background(ax, frame, view)
        brain_views.append(BrainView(ax, coordinates[:, frame.get_plane(view)]))
    return brain_views


def _infer_frame(graph: Graph, coordinates: FloatArray, space: Space) -> CoordinateFrame:
    """Decide between MNI and native space, and compute the bounds and orientation."""
    right_direction = infer_right_direction(graph, coordinates)
    labels_allow_mni = right_direction[0] > 0 or not right_direction.any()
    if space == "mni" or (space == "auto" and labels_allow_mni and fills_mni_brain(coordinates)):
        bounds = np.nanquantile(np.vstack([coordinates, MNI_OUTER_BOX]), [0, 1], axis=0)
        return CoordinateFrame(is_mni=True, bounds=bounds, right_direction=np.array([1, 0, 0]))
    bounds = np.nanquantile(coordinates, [0, 1], axis=0)
    margin = NATIVE_MARGIN * (np.ptp(bounds, axis=0).max() or 1)
    bounds += np.array([[-margin], [margin]])
    return CoordinateFrame(is_mni=False, bounds=bounds, right_direction=right_direction)


def _create_view_axes(frame: CoordinateFrame, views: str, title: str) -> list[Axes]:
    """Create a figure with a panel for each view, all at the same scale."""
    planes = [frame.get_plane(view) for view in views]
    widths, heights = np.ptp(frame.bounds, axis=0)[np.transpose(planes)]
    inches_per_unit = min(8 / widths.sum(), 3.6 / heights.max())
    figure = new_figure(
        width=max(inches_per_unit * widths.sum() + 1.4, 4),
        height=inches_per_unit * heights.max() + 1.1,
    )
    figure.suptitle(title, fontsize=LARGE_FONT_SIZE)
    return list(figure.subplots(1, len(views), squeeze=False, width_ratios=widths)[0])


def _draw_background(ax: Axes, frame: CoordinateFrame, view: str) -> None:
    """Set the limits and labels of a view, mark its sides, and draw the glass brain if in MNI."""
    horizontal, vertical = frame.get_plane(view)
    template = "MNI {} (mm)" if frame.is_mni else "{}"
    style_axes(ax, "", template.format("xyz"[horizontal]), template.format("xyz"[vertical]))
    xlim = frame.bounds[:, horizontal]
    if frame.right_direction[horizontal] < 0:
        xlim = xlim[::-1]
    ax.set(xlim=xlim, ylim=frame.bounds[:, vertical], aspect="equal")

    def add_text(x: float, y: float, text: str, va: str = "baseline") -> None:
        ax.text(x, y, text, transform=ax.transAxes, ha="center", va=va, size=MEDIUM_FONT_SIZE)

    is_left_to_right = frame.right_direction[horizontal] != 0
    if is_left_to_right or frame.is_mni:  # the side view of MNI runs from posterior to anterior
        add_text(0.05, 0.92, "L" if is_left_to_right else "P")
        add_text(0.95, 0.92, "R" if is_left_to_right else "A")
    if frame.is_mni:
        add_text(0.5, 1, MNI_VIEW_NAMES[view], va="bottom")
        draw_glass_brain(ax, view)


def _add_node_letters(
    graph: Graph, brain_views: list[BrainView], nodes: Sequence[int], gap: float
) -> None:
    """Letter the first of `nodes` that have coordinates, and list their names in a legend."""
    first_ax, first_points = brain_views[0]
    located_nodes = [node for node in nodes if not np.isnan(first_points[node, 0])]
    lettered_nodes = located_nodes[: len(NODE_LETTERS)]
    for ax, points in brain_views:
        add_point_labels(ax, points[lettered_nodes], NODE_LETTERS, range(len(lettered_nodes)), gap)
    handles = []
    for letter, node in zip(NODE_LETTERS, lettered_nodes, strict=False):
        name = escape_label(graph.node_labels[node], MAX_LEGEND_LABEL_LENGTH)
        handles.append(Patch(visible=False, label=f"{letter}  {name}"))
    axis_height = 0.45 if first_ax.axison else 0  # inches of tick labels and axis label
    offset = ScaledTranslation(0, -axis_height, first_ax.figure.dpi_scale_trans)
    add_legend(
        first_ax,
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=first_ax.transAxes + offset,
        ncols=2,
        handlelength=0,
    )
