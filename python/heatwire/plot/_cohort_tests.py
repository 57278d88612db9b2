"""Plots of a multiscale test, and of patients among controls."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from heatwire._utils.statistics import SIGNIFICANCE_LEVEL
from heatwire._utils.types import FloatArray, IntArray
from heatwire.cohort import Deviations, MultiscaleTest
from heatwire.cohort._design import BINARY_LEVEL_COUNT
from heatwire.cohort._multiscale_result import TOTAL_WEIGHT
from heatwire.cohort._networks import Networks, find_networks, summarize_networks
from heatwire.cohort._scales import format_scale
from heatwire.errors import InputError
from heatwire.plot._colors import (
    BLUE,
    MARKERS,
    RED,
    add_colorbar,
    get_category_colors,
    make_category_handle,
)
from heatwire.plot._layout import set_tick_names
from heatwire.plot._style import (
    LARGE_FONT_SIZE,
    MAX_GROUP_NAME_LENGTH,
    MAX_LEGEND_LABEL_LENGTH,
    MEDIUM_FONT_SIZE,
    MUTED_COLOR,
    SMALL_FONT_SIZE,
    TEXT_COLOR,
    add_legend,
    escape_label,
    estimate_text_width,
    new_figure,
    prepare_axes,
    style_axes,
    validate_axes,
)

SCALE_FIGURE_SIZE = (7.2, 4.2)  # inches
NAMED_PATIENT_COUNT = 5
STRIP_HALF_WIDTH = 0.25  # as a fraction of the distance between two columns of points
FINDING_COLUMN_COUNT = 4  # one row has the total weight and nodes, and the other has edges
PANEL_TITLE_WIDTH = 26  # characters on a line
MAX_PANEL_LABEL_LENGTH = 2 * PANEL_TITLE_WIDTH
MAX_ANNOTATED_NETWORKS = 20  # with more, a count does not fit in its cell
DARK_CELL_FRACTION = 0.7  # of the color scale, beyond which a cell needs white text


def describe_contrast(test: MultiscaleTest) -> str:
    """Return the tested term or, for two groups, what a positive effect compares."""
    if len(test.group_sizes) == BINARY_LEVEL_COUNT and test.predictor is None:
        baseline, other = test.group_sizes
        return f"{test.term} ({other} vs {baseline})"
    return test.term


def describe_effect(test: MultiscaleTest) -> str:
    """Return the name of the effect size of an edge or of a node's strength."""
    return "partial correlation" if test.df_between == 1 else "√ partial R²"


def make_title(subject: str, test: MultiscaleTest) -> str:
    """Return the title of a figure of `subject`, which names the contrast."""
    return f"{subject}: {escape_label(describe_contrast(test), 2 * MAX_LEGEND_LABEL_LENGTH)}"


def effect_by_scale(test: MultiscaleTest, *, ax: Axes | None = None) -> Axes:
    """Plot the effect size of the whole graph, of the tested nodes and of the total weight.

    Parameters
    ----------
    test : MultiscaleTest
        The result of `multiscale_test`, or the `multiscale` of a study.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import multiscale_test, synthetic
    >>> graphs, groups = synthetic.two_groups()
    >>> effect_by_scale(multiscale_test(graphs, groups)).get_ylabel()
    'partial R²'
    """
    ax = prepare_axes(
        ax,
        SCALE_FIGURE_SIZE,
        make_title("The effect by scale", test),
        xlabel="scale, and the whole graph's corrected p",
        ylabel="partial R²",
    )
    scale_names = [*map(format_scale, test.times), TOTAL_WEIGHT]
    p_values = [*test.p_by_time, test.total_p]
    _set_column_ticks(
        ax, [f"{name}\np = {p:.2g}" for name, p in zip(scale_names, p_values, strict=True)]
    )
    node_r_squared = test.node_r_squared[: len(test.node_times)]
    x = _compute_strip_positions(*node_r_squared.shape)
    is_significant = test.node_p[: len(test.node_times)] <= SIGNIFICANCE_LEVEL
    for mask, color, label in (
        (~is_significant, MUTED_COLOR, "node"),
        (is_significant, RED, f"node, p ≤ {SIGNIFICANCE_LEVEL}"),
    ):
        ax.plot(x[mask], node_r_squared[mask], "o", color=color, ms=3.5, mew=0, label=label)
    ax.plot(test.r_squared, "D-", color=TEXT_COLOR, ms=6, mec="white", label="whole graph")
    ax.plot(len(test.times), test.total_r_squared, "D", color=TEXT_COLOR, ms=6, mec="white")
    if test.cluster_count == len(test.names):  # repeated scans change what chance gives
        null_r_squared = test.df_between / (test.df_between + test.df_within)
        ax.axhline(null_r_squared, color=TEXT_COLOR, ls=":", lw=1, label="expected by chance")
    ax.set_ylim(bottom=0)
    add_legend(ax)
    return ax


class Finding(NamedTuple):
    """One panel of `leading_findings`. `values` has an element for each graph."""

    name: str
    quantity: str
    p_value: float
    values: FloatArray


def leading_findings(test: MultiscaleTest, *, axes: Iterable[Axes] | None = None) -> list[Axes]:
    """Plot each graph's total weight, and its data at the three nodes and four edges of top F.

    The values are as given, not adjusted for covariates. A bar marks the mean of each group. A
    node's panel shows its strength, while its p-value is that of all its edges together. If the
    total weight does not vary, a fourth node replaces it.

    Parameters
    ----------
    test : MultiscaleTest
        The result of `multiscale_test`, or the `multiscale` of a study.
    axes : iterable of Axes, optional
        One for each panel: eight, unless fewer nodes or edges vary. By default a new figure is
        created.

    Returns
    -------
    list of Axes
        The panels: the total weight, the nodes and then the edges.

    Examples
    --------
    >>> from heatwire import multiscale_test, synthetic
    >>> graphs, groups = synthetic.two_groups()
    >>> len(leading_findings(multiscale_test(graphs, groups)))
    8
    """
    findings = _list_findings(test)
    levels = list(test.group_sizes)
    group_names = [escape_label(level, MAX_GROUP_NAME_LENGTH) for level in levels]
    group_codes = np.zeros(len(test.names), dtype=np.int64)
    if test.groups:
        group_codes = np.array(list(map(levels.index, test.groups)))
    if axes is None:
        figure = new_figure(9, 5.4)
        figure.suptitle(make_title("The leading findings", test), fontsize=LARGE_FONT_SIZE)
        axes = [
            figure.add_subplot(2, FINDING_COLUMN_COUNT, index + 1) for index in range(len(findings))
        ]
    panels = validate_axes(axes, len(findings))

    for ax, finding in zip(panels, findings, strict=True):
        p_text = "" if np.isnan(finding.p_value) else f"\ncorrected p = {finding.p_value:.2g}"
        style_axes(ax, finding.name + p_text, "", finding.quantity)
        ax.title.set_fontsize(MEDIUM_FONT_SIZE)
        ax.ticklabel_format(axis="y", useOffset=False, style="plain")
        if test.predictor is None:
            _draw_group_strips(ax, finding.values, group_codes, levels)
        else:
            ax.scatter(test.predictor, finding.values, 12, get_category_colors(group_codes), lw=0)
            ax.set_xlabel(escape_label(f"the numbers in {test.term}" if levels else test.term))
    if test.predictor is not None and group_names:
        handles = [make_category_handle(code, name) for code, name in enumerate(group_names)]
        add_legend(panels[:FINDING_COLUMN_COUNT][-1], "Group", handles)
    return panels


def _list_findings(test: MultiscaleTest) -> list[Finding]:
    labels = [_wrap_label(label) for label in test.template.node_labels]
    findings = []
    if test.total_f > 0:  # normalized graphs all have the same total
        findings.append(Finding("Total weight", "sum of weights", test.total_p, test.total_weights))
    for node in test.rank_nodes()[: FINDING_COLUMN_COUNT - len(findings)]:
        p_value = test.node_p[:, node].min()
        name = labels[node] if test.template.labels else f"Node {labels[node]}"
        findings.append(Finding(name, "node strength", p_value, test.strengths[:, node]))
    for index, (first, second) in enumerate(test.leading_edges[:FINDING_COLUMN_COUNT]):
        name = f"{labels[first]} — {labels[second]}"
        if len(name) > PANEL_TITLE_WIDTH:
            name = f"{labels[first]} —\n{labels[second]}"
        weights = test.leading_edge_weights[:, index]
        findings.append(Finding(name, "edge weight", test.edge_p[first, second], weights))
    return findings


def _wrap_label(label: str) -> str:
    """Escape `label`, and break it into lines at spaces, hyphens and underscores."""
    text = escape_label(label, MAX_PANEL_LABEL_LENGTH)
    lines = textwrap.wrap(text.replace("_", "_ "), PANEL_TITLE_WIDTH, break_long_words=False)
    return "\n".join(lines).replace("_ ", "_")


def _draw_group_strips(
    ax: Axes, values: FloatArray, group_codes: IntArray, group_names: list[str]
) -> None:
    """Draw a column of points and a bar at the mean for each group."""
    for code in range(len(group_names)):
        group_values = values[group_codes == code]
        x = code + _compute_strip_positions(1, len(group_values))[0]
        ax.scatter(x, group_values, 12, color=get_category_colors(code), lw=0, alpha=0.8)
        half_width = 1.4 * STRIP_HALF_WIDTH
        ax.hlines(group_values.mean(), code - half_width, code + half_width, TEXT_COLOR, lw=1.4)
    ax.set_xlim(-0.5, len(group_names) - 0.5)
    set_tick_names(ax.xaxis, group_names, np.arange(len(group_names)))
    if len(group_names) * max(map(len, group_names)) <= PANEL_TITLE_WIDTH:
        ax.tick_params(axis="x", labelrotation=0)


def network_effects(
    test: MultiscaleTest, networks: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the mean effect of the edges between each two networks, and count the significant ones.

    Parameters
    ----------
    test : MultiscaleTest
        The result of `multiscale_test`, on graphs that were read with a label table.
    networks : str, optional
        The column of that table that names each node's network. The default is a column with
        "network" in its heading.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import Graph, multiscale_test, synthetic
    >>> graphs, groups = synthetic.two_groups(n=20)
    >>> attributes = {"network": ("visual", "default") * 10}
    >>> graphs = [Graph(graph.weights, attributes=attributes) for graph in graphs]
    >>> network_effects(multiscale_test(graphs, groups)).images[0].get_array().shape
    (2, 2)
    """
    node_networks = find_networks(test.template, networks)
    if node_networks is None:
        raise InputError(
            "The nodes have no column of networks. Read the graphs with a table in `labels=`, "
            "and name its column with `networks=`."
        )
    return draw_network_effects(test, node_networks, ax)


def draw_network_effects(test: MultiscaleTest, networks: Networks, ax: Axes | None = None) -> Axes:
    """Draw the table of `summarize_networks` as a symmetric matrix."""
    table = summarize_networks(test, networks)
    names = list(networks.nodes)
    rows = [names.index(str(name)) for name in table["network_1"]]
    columns = [names.index(str(name)) for name in table["network_2"]]
    effects = np.full((len(names), len(names)), np.nan)
    effects[rows, columns] = effects[columns, rows] = table["mean_effect"]
    counts = np.zeros(effects.shape, dtype=np.int64)
    counts[rows, columns] = counts[columns, rows] = np.asarray(table.get("significant_edges", 0))

    side = min(3 + 0.16 * len(names), 8) + estimate_text_width(map(escape_label, names))
    ax = prepare_axes(ax, (side + 1.6, side), make_title("By network", test))
    limit = np.nan_to_num(np.abs(effects)).max() or 1
    is_signed = test.df_between == 1
    image = ax.imshow(
        effects,
        origin="upper",
        cmap="RdBu_r" if is_signed else "Purples",
        vmin=-limit if is_signed else 0,
        vmax=limit,
    )
    for axis in (ax.xaxis, ax.yaxis):
        set_tick_names(axis, names, np.arange(len(names)))
    ax.spines[:].set_visible(True)
    if len(names) <= MAX_ANNOTATED_NETWORKS:
        for row, column in np.argwhere(counts):
            is_dark = abs(effects[row, column]) > DARK_CELL_FRACTION * limit
            color = "white" if is_dark else TEXT_COLOR
            text = str(counts[row, column])
            ax.text(column, row, text, ha="center", va="center", size=SMALL_FONT_SIZE, c=color)
    add_colorbar([ax], image.colorizer, f"mean {describe_effect(test)} of the edges")
    return ax


def among_controls(deviations: Deviations, *, ax: Axes | None = None) -> Axes:
    """Plot the z score of each patient and control at each scale.

    The five patients that deviate most are named in the legend.

    Parameters
    ----------
    deviations : Deviations
        The result of `deviations`, or the `deviations` of a study.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from heatwire import deviations, synthetic
    >>> graphs, groups = synthetic.two_groups(20, n=20)
    >>> among_controls(deviations(graphs[-1], graphs[:20])).get_ylabel()
    'distance from the controls (z)'
    """
    ax = prepare_axes(
        ax,
        SCALE_FIGURE_SIZE,
        "Among the controls",
        xlabel="scale",
        ylabel="distance from the controls (z)",
    )
    _set_column_ticks(ax, [format_scale(time) for time in deviations.times])
    control_count, scale_count = deviations.control_z.shape
    x = _compute_strip_positions(scale_count, control_count).ravel()
    y = deviations.control_z.T.ravel()
    # The controls are the baseline group, whose color this is in every figure. The patients may
    # belong to several groups, so markers tell them apart.
    label = f"controls (n = {control_count:,})"
    handles = ax.plot(x, y, "o", c=BLUE, ms=4, mew=0, alpha=0.6, label=label)

    order = deviations.rank_graphs()
    for patient, marker in zip(order[:NAMED_PATIENT_COUNT], MARKERS[1:], strict=False):
        name = escape_label(deviations.names[patient], MAX_LEGEND_LABEL_LENGTH)
        label = f"{name}, p = {deviations.p_value[patient]:.2g}"
        z = deviations.z[patient]
        handles += ax.plot(z, marker=marker, c=TEXT_COLOR, lw=0.9, ms=6, mec="white", label=label)
    remaining_z = deviations.z[order[NAMED_PATIENT_COUNT:]]
    if len(remaining_z):
        label = f"{len(remaining_z):,} more"
        lines = ax.plot(remaining_z.T, ".-", c=MUTED_COLOR, lw=0.6, zorder=1, label=label)
        handles.append(lines[0])
    add_legend(ax, handles=handles)
    return ax


def _set_column_ticks(ax: Axes, tick_labels: Sequence[str]) -> None:
    """Divide the x axis into one column for each label."""
    ax.set_xticks(range(len(tick_labels)), tick_labels)
    ax.set_xlim(-0.5, len(tick_labels) - 0.5)


def _compute_strip_positions(column_count: int, point_count: int) -> FloatArray:
    """Return x positions, of shape (column_count, point_count), spread across each column."""
    offsets = np.linspace(-STRIP_HALF_WIDTH, STRIP_HALF_WIDTH, point_count)
    return np.arange(column_count)[:, None] + offsets
