"""Plots of the communities of one matrix, and of the levels that a method tried."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from heatwire._utils.formatting import format_count
from heatwire._utils.types import FloatArray, IntArray
from heatwire.communities import Communities, FiedlerCommunities, SpectralCommunities
from heatwire.communities._results import LeveledCommunities, get_scored_levels
from heatwire.errors import InputError
from heatwire.graph import Graph, GraphLike, as_graph
from heatwire.plot._colors import (
    BLUE,
    RED,
    ColorbarExtension,
    add_colorbar,
    get_category_colors,
    scatter_categories,
)
from heatwire.plot._inputs import find_largest
from heatwire.plot._layout import (
    SMALL_RING_MAX_NODES,
    add_point_labels,
    add_ring,
    compute_chords,
    compute_matrix_figure_size,
    compute_matrix_side,
    compute_ring_size,
    draw_matrix,
    find_runs,
    set_tick_names,
)
from heatwire.plot._style import TEXT_COLOR, draw_points, new_figure, prepare_axes, validate_axes

MAX_EDGES_PER_SIGN = 500  # more lines than this hide each other
LABEL_ALL_MAX_POINTS = 40  # a scatter plot with more points labels only its outliers
LABELED_OUTLIER_COUNT = 8
# A few streamline counts are far above the rest and would leave the matrix blank, so its colors
# saturate at a multiple of a quantile of the magnitudes.
SATURATION_QUANTILE = 0.9
SATURATION_FACTOR = 2
MAX_CLUSTER_COUNT_TICKS = 8

RowSpan = tuple[int, int]  # the start and stop row of a cluster in a dendrogram


def community_matrix(a: GraphLike, found: Communities, *, ax: Axes | None = None) -> Axes:
    """Plot the matrix in the order of its communities, with a box around each.

    Parameters
    ----------
    a : Graph, or anything that `as_graph` takes
        The matrix in which the communities were found.
    found : Communities
        The communities of `a`.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import barbell, maximize_modularity
    >>> graph = barbell(3, 1)
    >>> len(community_matrix(graph, maximize_modularity(graph)).patches)
    2
    """
    graph = as_graph(a)
    _check_same_nodes(graph, found)
    weights = graph.weights
    order = _compute_node_order(found)
    ax = prepare_axes(ax, compute_matrix_figure_size(found.node_labels), _format_title(found))
    magnitudes = np.abs(weights[weights != 0])
    limit = 1.0
    if magnitudes.size:
        quantile = np.quantile(magnitudes, SATURATION_QUANTILE)
        limit = min(magnitudes.max(), SATURATION_FACTOR * quantile)
    is_signed = (weights < 0).any()
    scale = draw_matrix(
        ax,
        weights,
        order,
        found.node_labels,
        cmap="RdBu_r" if is_signed else "Reds",
        vmin=-limit if is_signed else 0,
        vmax=limit,
    )
    for start, stop in find_runs(found.labels[order]):
        if found.labels[order[start]] >= 0:
            box = Rectangle((start - 0.5, start - 0.5), stop - start, stop - start, fill=False)
            ax.add_artist(box).set(edgecolor="black", linewidth=1.4, in_layout=False)
    extend: ColorbarExtension = "neither"
    if (magnitudes > limit).any():
        extend = "both" if is_signed else "max"
    add_colorbar([ax], scale, "weight", extend=extend)
    return ax


def signed_graph(a: GraphLike, found: Communities | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot the nodes on a ring by community, with the strongest 500 edges of each sign.

    Parameters
    ----------
    a : Graph, or anything that `as_graph` takes
        The matrix in which the communities were found.
    found : Communities, optional
        The communities of `a`. Without them, the nodes keep their order.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import barbell, maximize_modularity
    >>> graph = barbell(3, 1)
    >>> signed_graph(graph, maximize_modularity(graph)).figure.savefig("ring.png")
    """
    graph = as_graph(a)
    node_count = len(graph.weights)
    upper = np.triu(graph.weights)
    positive = _format_drawn_count(int(np.count_nonzero(upper > 0)))
    negative = _format_drawn_count(int(np.count_nonzero(upper < 0)))
    title = f"Edges: {positive} positive (solid), {negative} negative (dashed)"
    names = graph.node_labels
    ring_indices = np.arange(node_count)
    if found is not None:
        _check_same_nodes(graph, found)
        title = f"{_format_title(found)}\n{title}"
        names = found.node_labels
        ring_indices = np.argsort(_compute_node_order(found))

    ring_size = compute_ring_size(names)
    ax = prepare_axes(ax, (ring_size + 1.2, ring_size), title)
    turns = (ring_indices + 0.5) / node_count
    points = add_ring(ax, names, turns, priority=np.abs(graph.weights).sum(axis=1))
    _draw_signed_edges(ax, points, upper)
    if found is None:
        draw_points(ax, points, float(np.clip(3000 / node_count, 8, 50)))
    else:
        scatter_communities(ax, points, found.labels)
    return ax


def _format_drawn_count(edge_count: int) -> str:
    if edge_count > MAX_EDGES_PER_SIGN:
        return f"{MAX_EDGES_PER_SIGN} of {edge_count:,}"
    return str(edge_count)


def _draw_signed_edges(ax: Axes, points: FloatArray, upper_triangle: FloatArray) -> None:
    """Draw the strongest edges of each sign as chords, with widths that grow with the weight."""
    weights = upper_triangle.ravel()
    max_width = 1.8 if len(points) <= SMALL_RING_MAX_NODES else 0.9
    width_per_weight = max_width / (np.abs(weights).max() or 1)
    for sign, color, linestyle in ((-1, BLUE, "dashed"), (1, RED, "solid")):
        selected = find_largest(np.maximum(sign * weights, 0), MAX_EDGES_PER_SIGN)[::-1]
        edges = np.column_stack(np.divmod(selected, len(points)))
        lines = LineCollection(list(compute_chords(points, edges)), alpha=0.55)
        widths = 0.25 + width_per_weight * np.abs(weights[selected])
        lines.set(color=color, linewidth=widths, linestyle=linestyle)
        ax.add_collection(lines, autolim=False)


def spectral_scatter(
    found: SpectralCommunities, *, dimensions: tuple[int, int] = (1, 2), ax: Axes | None = None
) -> Axes:
    """Plot the nodes in two of their spectral coordinates, by community.

    Parameters
    ----------
    found : SpectralCommunities
        The result of `spectral_coordinates` for one matrix.
    dimensions : (int, int)
        The coordinates to show, counted from 1.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import barbell, spectral_coordinates
    >>> spectral_scatter(spectral_coordinates(barbell(3, 1)), dimensions=(1, 3)).get_ylabel()
    'spectral coordinate 3'
    """
    _check_single_matrix(found)
    max_dimension = max(found.coordinates.shape[1], 2)
    if np.shape(dimensions) != (2,) or not set(dimensions) <= set(range(1, max_dimension + 1)):
        raise InputError(
            f"`dimensions=` takes two numbers from 1 to {max_dimension}, not {dimensions!r}."
        )
    assigned_nodes = np.flatnonzero(found.labels >= 0)
    # A column of zeros is the second coordinate if there is only one.
    coordinates = np.pad(found.coordinates[assigned_nodes], [(0, 0), (0, 1)])
    points = coordinates[:, np.subtract(dimensions, 1)]
    xlabel, ylabel = (f"spectral coordinate {dimension}" for dimension in dimensions)
    ax = prepare_axes(ax, (6.8, 4.8), _format_title(found), xlabel, ylabel)
    scatter_communities(ax, points, found.labels[assigned_nodes])
    labeled_points = np.argsort(-np.hypot(*points.T))
    if len(points) > LABEL_ALL_MAX_POINTS:
        labeled_points = labeled_points[:LABELED_OUTLIER_COUNT]
    names = [found.node_labels[node] for node in assigned_nodes]
    add_point_labels(ax, points, names, labeled_points)
    ax.margins(0.12)
    return ax


def when_to_stop(
    a: GraphLike, found: FiedlerCommunities, *, axes: Iterable[Axes] | None = None
) -> list[Axes]:
    """Plot the matrix, its splits and their scores, as in Hassani Monfared et al. (2019).

    Parameters
    ----------
    a : Graph, or anything that `as_graph` takes
        The matrix in which the communities were found.
    found : FiedlerCommunities
        The result of `hierarchical_fiedler` for `a`.
    axes : three Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    list of Axes
        The axes of `community_matrix`, `dendrogram` and `level_scores`.

    Examples
    --------
    >>> from heatwire import barbell, hierarchical_fiedler
    >>> graph = barbell(3, 1)
    >>> len(when_to_stop(graph, hierarchical_fiedler(graph)))
    3
    """
    if axes is None:
        _, height = compute_matrix_figure_size(found.node_labels)
        width_ratios = [compute_matrix_side(len(found.node_labels)), 2.2, 2.3]
        axes = new_figure(height + 6, height - 0.2).subplots(1, 3, width_ratios=width_ratios)
    panels = validate_axes(axes, panel_count=3)
    matrix_ax, dendrogram_ax, scores_ax = panels
    dendrogram(found, ax=dendrogram_ax).set_yticks([])  # its rows are those of the matrix
    community_matrix(a, found, ax=matrix_ax).set_aspect("auto")
    level_scores(found, ax=scores_ax)
    return panels


def dendrogram(found: FiedlerCommunities, *, ax: Axes | None = None) -> Axes:
    """Plot each split at the number of clusters that it makes, with the chosen clusters in color.

    Parameters
    ----------
    found : FiedlerCommunities
        The result of `hierarchical_fiedler` for one matrix.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import barbell, hierarchical_fiedler
    >>> dendrogram(hierarchical_fiedler(barbell(3, 1))).get_title()
    'Splits'
    """
    if not isinstance(found, FiedlerCommunities):
        raise InputError(
            f"A dendrogram needs the result of hierarchical_fiedler, not {type(found).__name__}."
        )
    order = _compute_node_order(found)
    level_indices, cluster_counts = get_scored_levels(found)
    max_count = max(cluster_counts[-1], 1)
    leaf_x = max_count + 1 + max_count / 10
    assigned_nodes = order[found.labels[order] >= 0]
    levels = [
        (float(count), find_runs(found.levels[index][assigned_nodes]))
        for index, count in zip(level_indices, cluster_counts, strict=True)
    ]

    _, height = compute_matrix_figure_size(found.node_labels)
    ax = prepare_axes(ax, (5.5, height), "Splits", "number of clusters")
    ax.add_collection(_build_branches(levels, found.labels[assigned_nodes], leaf_x))
    ax.axvline(found.n_communities + 0.5, color=RED, linestyle="--", linewidth=1)
    ax.set(xlim=(0.5, leaf_x + max_count / 30), ylim=(len(order) - 0.5, -0.5))
    ticks = MaxNLocator(MAX_CLUSTER_COUNT_TICKS, integer=True).tick_values(1, max_count)
    ax.set_xticks([tick for tick in ticks if 1 <= tick <= max_count])
    set_tick_names(ax.yaxis, found.node_labels, order)
    ax.yaxis.tick_right()
    ax.spines["left"].set_visible(False)
    return ax


def _build_branches(
    levels: list[tuple[float, list[RowSpan]]], row_labels: IntArray, leaf_x: float
) -> LineCollection:
    """Build the lines of a dendrogram from the x position and the clusters of each level."""
    leaves = [(row, row + 1) for row in range(len(row_labels))]
    segments = []
    colors = []
    # The open branches: each cluster that has not split yet, and the x at which its line starts.
    start_x_by_cluster = {(0, len(row_labels)): 0.5} if leaves else {}
    for x, clusters in [*levels, (leaf_x, leaves)]:
        for (start, stop), start_x in list(start_x_by_cluster.items()):
            children = [cluster for cluster in clusters if start <= cluster[0] < stop]
            if len(children) == 1 and x < leaf_x:
                continue
            parent_y, first_y, last_y = (
                (sum(span) - 1) / 2 for span in ((start, stop), children[0], children[-1])
            )
            segments.append([(start_x, parent_y), (x, parent_y)])
            segments.append([(x, first_y), (x, last_y)])
            is_one_community = row_labels[start] == row_labels[stop - 1]
            community_color = get_category_colors(row_labels[start])
            color = community_color if is_one_community else to_rgb(TEXT_COLOR)
            colors += [color, color]
            del start_x_by_cluster[start, stop]
            start_x_by_cluster |= dict.fromkeys(children, x)
    return LineCollection(segments, colors=colors, linewidths=1.3, capstyle="projecting")


def level_scores(found: LeveledCommunities, *, ax: Axes | None = None) -> Axes:
    """Plot the signed modularity of each number of clusters.

    Parameters
    ----------
    found : FiedlerCommunities or SpectralCommunities
        The result of `hierarchical_fiedler` or `spectral_coordinates` for one matrix.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import barbell, hierarchical_fiedler
    >>> level_scores(hierarchical_fiedler(barbell(3, 1))).get_title()
    'Stopped at 2 clusters'
    """
    if not isinstance(found, LeveledCommunities):
        raise InputError(
            "Level scores need the result of hierarchical_fiedler or spectral_coordinates, "
            f"not {type(found).__name__}."
        )
    _check_single_matrix(found)
    level_indices, cluster_counts = get_scored_levels(found)
    title = f"Stopped at {format_count(found.n_communities, 'cluster')}"
    ax = prepare_axes(ax, (5, 3.6), title, "number of clusters", "signed modularity")
    ax.plot(cluster_counts, found.scores[level_indices], "o-", color=BLUE, markersize=3)
    ax.plot(found.n_communities, found.modularity, "D", color=RED)
    ax.xaxis.set_major_locator(MaxNLocator(MAX_CLUSTER_COUNT_TICKS, integer=True, min_n_ticks=1))
    return ax


def scatter_communities(
    ax: Axes, points: FloatArray, labels: IntArray, unassigned_name: str = "no edge"
) -> None:
    """Scatter `points` by community. The legend calls label -1 `unassigned_name`."""
    names = [*map(str, range(labels.max(initial=0) + 1)), unassigned_name]
    scatter_categories(ax, points, labels, names, "Community")


def _check_single_matrix(communities: Communities) -> None:
    if communities.labels.ndim != 1:
        raise InputError(
            f"The communities are those of a stack of {len(communities.labels):,} matrices, but "
            "the plot shows one. Find the communities of a single matrix."
        )


def _check_same_nodes(graph: Graph, communities: Communities) -> None:
    _check_single_matrix(communities)
    has_same_labels = graph.labels in (None, communities.node_labels)
    if len(graph.weights) != len(communities.labels) or not has_same_labels:
        raise InputError(
            f"The communities ({len(communities.labels):,} nodes) are of other nodes than the "
            f"matrix ({len(graph.weights):,} nodes). Pass the matrix in which they were found."
        )


def _compute_node_order(communities: Communities) -> IntArray:
    """Sort the nodes by community, or as the leaves of a hierarchy, with unassigned nodes last."""
    _check_single_matrix(communities)
    keys = [communities.labels]
    if isinstance(communities, FiedlerCommunities):
        keys = list(communities.levels[::-1])
    return np.asarray(np.lexsort((*keys, communities.labels < 0)))


def _format_title(communities: Communities) -> str:
    clusters = format_count(communities.n_communities, "cluster")
    return f"{clusters}, signed modularity {communities.modularity:.3f}"
