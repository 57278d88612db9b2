"""Plots of the distances within a cohort."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from heatwire._utils.arrays import factorize_labels
from heatwire._utils.types import FloatArray, IntArray
from heatwire.cohort import (
    CohortStudy,
    Embedding,
    Identification,
    ReferenceDistances,
)
from heatwire.cohort._distance_matrix import DistancesLike, as_distances
from heatwire.cohort._variables import LabelsLike, get_labels_per_graph
from heatwire.errors import InputError
from heatwire.plot._colors import (
    BLUE,
    RED,
    add_colorbar,
    get_category_colors,
    make_category_handle,
    scatter_categories,
)
from heatwire.plot._layout import add_point_labels, compute_matrix_figure_size, draw_matrix
from heatwire.plot._style import (
    MAX_GROUP_NAME_LENGTH,
    MAX_LEGEND_ENTRIES,
    MEDIUM_FONT_SIZE,
    MUTED_COLOR,
    add_legend,
    escape_label,
    estimate_text_width,
    prepare_axes,
)

LABEL_ALL_MAX_POINTS = 16  # a scatter plot with more points labels only its outliers
LABELED_OUTLIER_COUNT = 5
MAX_GROUP_BANDS = 200  # more groups than this are too thin to see beside a matrix
NO_DISTANCES_MESSAGE = (
    'The study has no distances, as its graphs are signed. Read them with `negative="zero"`.'
)


def distance_matrix(
    distances: CohortStudy | DistancesLike,
    *,
    groups: LabelsLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot all pairwise distances, sorted by group, with the groups marked along the sides.

    Parameters
    ----------
    distances : CohortStudy, pairwise result, or square or condensed array
        The distances between all pairs of graphs.
    groups : sequence or mapping from graph names, optional
        The group of each graph. By default the groups of the study are used.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import compare_cohort, synthetic
    >>> graphs, groups = synthetic.two_groups()
    >>> study = compare_cohort(graphs, groups=groups, multiscale=False)
    >>> distance_matrix(study).get_title()
    'GDD between all pairs of graphs'
    """
    study = None
    measure = "distance"
    if isinstance(distances, CohortStudy):
        study = distances
        if study.distances is None:
            raise InputError(NO_DISTANCES_MESSAGE)
        measure = study.measure
        distances = study.distances
    matrix = as_distances(distances)
    group_names, group_codes = _factorize_groups(
        groups, study, matrix.names, has_generated_names=matrix.has_generated_names
    )

    # The figure grows with the legend, which must end above the colorbar.
    legend_length = min(len(group_names), MAX_LEGEND_ENTRIES)
    figure_size = compute_matrix_figure_size(matrix.names) + 0.07 * legend_length
    if group_names:
        figure_size[0] += 0.4 + estimate_text_width(group_names)
    title = f"{measure[0].upper()}{measure[1:]} between all pairs of graphs"
    ax = prepare_axes(ax, figure_size, title)

    order = np.argsort(group_codes, kind="stable")
    scale = draw_matrix(ax, matrix.values, order, matrix.names, cmap="viridis")
    if 0 < len(group_names) <= MAX_GROUP_BANDS:
        _draw_group_bands(ax, group_codes[order], group_names)
    colorbar_axes = ax.inset_axes((1.04, 0, 0.03, 0.36)) if group_names else None
    add_colorbar([ax], scale, measure, cax=colorbar_axes)
    return ax


def _draw_group_bands(ax: Axes, group_codes: IntArray, group_names: list[str]) -> None:
    """Draw the color of each row's group above and to the right of a matrix, with a legend."""
    colors = get_category_colors(group_codes)
    start = -0.5
    end = len(group_codes) - 0.5
    width = 0.025 * len(group_codes)
    gap = width / 4
    ax.imshow(colors[None], origin="upper", extent=(start, end, start - gap, start - width))
    ax.imshow(colors[:, None], origin="upper", extent=(end + gap, end + width, end, start))
    ax.set(xlim=(start, end + width), ylim=(end, start - width), frame_on=False)
    handles = [make_category_handle(code, name) for code, name in enumerate(group_names)]
    add_legend(ax, "Group", handles)


def embedding(
    source: CohortStudy | Embedding, *, groups: LabelsLike | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the first two axes of the embedding by group. A line joins the scans of a subject.

    Parameters
    ----------
    source : CohortStudy or Embedding
        The result of `compare_cohort` or `classical_scaling`.
    groups : sequence or mapping from graph names, optional
        The group of each graph. By default the groups of the study are used.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import compare_cohort, synthetic
    >>> graphs, groups = synthetic.two_groups()
    >>> study = compare_cohort(graphs)
    >>> embedding(study, groups=groups).get_title()
    'Classical scaling of the distances'
    """
    study = source if isinstance(source, CohortStudy) else None
    scaling = source.embedding if isinstance(source, CohortStudy) else source
    if study and study.distances is None:
        raise InputError(NO_DISTANCES_MESSAGE)
    if scaling is None:
        raise InputError("A study of one graph has no embedding. Compare two or more graphs.")
    title = "Classical scaling of the distances"
    if study and study.design and study.group_test and groups is None:
        test = study.group_test
        title += (
            f"\nPERMANOVA of {escape_label(study.design.term)}: "
            f"R² = {test.r_squared:.3f}, p = {test.p_value:.3g}"
        )
    group_names, group_codes = _factorize_groups(
        groups, study, scaling.names, has_generated_names=scaling.has_generated_names
    )
    # A column of zeros is the second axis of a one-dimensional embedding.
    points = np.pad(scaling.coordinates, [(0, 0), (0, 1)])[:, :2]

    axis_labels = [
        f"axis {number} ({fraction:.1%})"
        for number, fraction in enumerate(scaling.explained[:2], start=1)
    ]
    ax = prepare_axes(ax, (6.8, 4.8), title, *axis_labels)
    legend_title = "Group" if group_names else ""
    scatter_categories(ax, points, group_codes, group_names or ["graphs"], legend_title)
    if study:
        _, subject_codes = factorize_labels(study.subjects)
        segments = list(points[_find_retest_pairs(subject_codes)])
        ax.add_collection(LineCollection(segments, colors=MUTED_COLOR, linewidths=0.8))
    add_point_labels(ax, points, scaling.names, _select_labeled_points(np.hypot(*points.T)))
    ax.set(aspect="equal", adjustable="datalim", xmargin=0.1, ymargin=0.1)
    return ax


def _find_retest_pairs(subject_codes: IntArray) -> IntArray:
    """Return the indices, of shape (m, 2), of consecutive scans of the same subject."""
    order = np.argsort(subject_codes, kind="stable")
    pairs = np.column_stack([order[:-1], order[1:]])
    return np.asarray(pairs[np.diff(subject_codes[order]) == 0])


def retest_distances(identification: Identification, *, ax: Axes | None = None) -> Axes:
    """Plot each scan's distance to its retest against that to the nearest other subject.

    Scans that are not matched to their own subject are labeled.

    Parameters
    ----------
    identification : Identification
        The result of `identify`, or the `identification` of a study.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import identify
    >>> retest_distances(identify([1, 5, 6, 4, 5, 1], ["a", "a", "b", "b"])).get_title()
    'Test and retest'
    """
    ax = prepare_axes(
        ax,
        (5, 4.6),
        "Test and retest",
        xlabel="distance to the retest",
        ylabel="distance to the nearest other subject",
    )
    points = np.column_stack([identification.retest_distance, identification.other_distance])
    matched = np.flatnonzero(identification.matched)
    unmatched = np.flatnonzero(~identification.matched)
    for scans, marker, color, name in (
        (matched, "o", BLUE, "matched"),
        (unmatched, "X", RED, "not matched"),
    ):
        ax.plot(
            *points[scans].T, marker, c=color, ms=5, mew=0, label=f"{name} (n = {len(scans):,})"
        )
    ax.axline((0, 0), slope=1, color=MUTED_COLOR, zorder=0)
    excess_distances = points[unmatched, 0] - points[unmatched, 1]
    labeled_scans = unmatched[_select_labeled_points(excess_distances)]
    add_point_labels(ax, points, identification.names, labeled_scans)
    limits = (0, 1.1 * points.max() or 1)
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    ax.legend(loc="best", fontsize=MEDIUM_FONT_SIZE)
    return ax


def reference_distances(distances: ReferenceDistances, *, ax: Axes | None = None) -> Axes:
    """Plot each graph's diffusion distance from the reference against its edge difference.

    Parameters
    ----------
    distances : ReferenceDistances
        The `reference` of a study.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import compare_cohort, synthetic
    >>> graphs, groups = synthetic.two_groups()
    >>> study = compare_cohort(graphs, reference=graphs[0])
    >>> reference_distances(study.reference).get_ylabel()
    'GDD'
    """
    title = f"Distances from {escape_label(distances.reference or 'the reference')}"
    ax = prepare_axes(ax, (6.4, 4.4), title, xlabel="edge difference distance", ylabel="GDD")
    ax.plot(distances.edd, distances.gdd, "o", color=BLUE, markersize=5, mew=0)
    points = np.column_stack([distances.edd, distances.gdd])
    add_point_labels(ax, points, distances.names, _select_labeled_points(distances.gdd))
    ax.margins(0.1)
    return ax


def _factorize_groups(
    groups: LabelsLike | None,
    study: CohortStudy | None,
    graph_names: tuple[str, ...],
    *,
    has_generated_names: bool,
) -> tuple[list[str], IntArray]:
    """Return the escaped group names, and each graph's index among them, which sets its color."""
    if groups is not None:
        labels = get_labels_per_graph(
            groups, graph_names, "`groups=`", has_generated_names=has_generated_names
        )
        names, codes = factorize_labels(labels)
    elif study and study.design and study.design.levels:
        names = study.design.levels
        codes = study.design.group_codes
    elif study and study.deviations:
        names = ("control", "scored")
        codes = np.isin(graph_names, study.deviations.names).astype(np.int64)
    else:
        return [], np.zeros(len(graph_names), dtype=np.int64)
    return [escape_label(name, MAX_GROUP_NAME_LENGTH) for name in names], codes


def _select_labeled_points(priority: FloatArray) -> IntArray:
    """Return the indices to label by decreasing `priority`: all of a few, or the outliers."""
    order = np.argsort(-priority)
    return order if len(order) <= LABEL_ALL_MAX_POINTS else order[:LABELED_OUTLIER_COUNT]
