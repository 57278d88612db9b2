"""The plots of diffusion distances, and of the scores of edges and nodes."""

import subprocess
import sys
from itertools import groupby

import numpy as np
import pytest
from matplotlib.colors import LogNorm

import heatwire as hw
from heatwire import plot, synthetic
from heatwire.errors import InputError
from plot.figure_helpers import (
    SPECIAL_LABELS,
    contains_box,
    draw_figure,
    get_legend_labels,
    get_rendered_text,
    get_tick_labels,
)


def make_path_graph(weights):
    return np.diag(weights, 1) + np.diag(weights, -1)


def test_gdd_curve_squared_shows_both_peaks():
    first = make_path_graph([1e4, 1, 1])
    second = make_path_graph([1e3, 1, 1.5])
    ax = plot.gdd_curve(first, second, squared=True)
    times, values = ax.lines[0].get_data()
    peak_time, peak_value = ax.lines[1].get_xydata()[0]
    assert ax.get_xscale() == "log"
    np.testing.assert_allclose(values, hw.gdd_curve(first, second, times), atol=1e-12)
    np.testing.assert_allclose(
        [peak_time, peak_value], [1.279089e-4, 0.6967927681613**2], rtol=1e-5
    )
    assert values.max() == pytest.approx(peak_value)
    is_local_maximum = (values[1:-1] > values[:-2]) & (values[1:-1] > values[2:])
    assert is_local_maximum.sum() == 2
    assert max(values[0], values[-1]) < 0.01 * peak_value
    assert get_legend_labels(ax) == ["GDD² = 0.4855 at t = 0.0001279"]


def test_gdd_curve_marks_peak_on_curve():
    ax = plot.gdd_curve(make_path_graph([1e4, 1, 1]), make_path_graph([1e3, 1, 1.5]))
    assert get_legend_labels(ax) == ["GDD = 0.6968 at t = 0.0001279"]
    assert ax.get_legend().get_frame_on()
    assert [max(line.get_ydata()) for line in ax.lines] == pytest.approx([0.6967927681613] * 2)


def test_gdd_curve_of_cut_edge_rises_to_limit():
    ax = plot.gdd_curve(hw.barbell(5, 1), hw.barbell(5, 0))
    assert get_legend_labels(ax) == ["GDD = 1, as t → ∞"]
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("graph", [hw.barbell(3, 1), np.zeros((3, 3))])
def test_gdd_curve_reports_equal_graphs(graph):
    assert "The graphs are equal" in get_rendered_text(plot.gdd_curve(graph, graph).figure)


def test_edp_graph_draws_edges_at_positions():
    scores = hw.edp(hw.barbell(5, 2))
    positions = np.column_stack([np.arange(10), np.arange(10) ** 2])
    lines = plot.edp_graph(scores, positions=positions).collections[1]
    endpoints = np.array(lines.get_segments())[:, :, 0].astype(int)
    assert len(endpoints) == 22
    np.testing.assert_array_equal(lines.get_array(), scores.matrix[tuple(endpoints.T)])
    assert sorted(endpoints[-2:].tolist()) == [[0, 5], [1, 6]]  # the bridges lie on top


def test_edge_plots_use_log_scale_and_mark_cut_edges():
    scores = hw.edp(make_path_graph([1, 1e3, 1, 1e-3, 1]))
    assert isinstance(plot.edp_graph(scores).collections[1].norm, LogNorm)
    ax = plot.top_edges(scores)
    assert get_tick_labels(ax.yaxis) == ["3 — 4", "2 — 3", "1 — 2"]  # not the two end edges
    assert ax.get_xscale() == "log"
    assert get_legend_labels(ax) == ["cuts the graph"]


def test_edp_graph_title_reports_omitted_edges():
    scores = hw.edp(synthetic.connectome(120))
    assert plot.edp_graph(scores).get_title() == "The top 40 of 7,140 edges by EDP"
    ax = plot.edp_graph(scores, top=1)
    assert ax.get_title() == "The top 5,000 of 7,140 edges by EDP"
    np.testing.assert_array_equal(ax.collections[1].get_array(), np.sort(scores.edp)[-5000:])


def test_edp_graph_labels_fit_without_overlap():
    graph = synthetic.connectome(463, density=0.01)
    scores = hw.edp(graph)
    ax = plot.edp_graph(scores, top=0.5)
    draw_figure(ax.figure)
    visible_texts = [text for text in ax.texts[2:] if text.get_visible()]
    assert 100 < len(visible_texts) < 463
    assert all(contains_box(ax.bbox, text.get_window_extent()) for text in visible_texts)
    angles = np.sort([np.arctan2(*text.xy) for text in visible_texts])
    radius_points = ax.bbox.width / np.ptp(ax.get_xlim()) * 72 / ax.figure.dpi
    assert np.diff(angles).min() * radius_points > visible_texts[0].get_fontsize()
    top_edge = scores.edges[hw.rank_edges(graph).top("edp")[0]]
    top_edge_labels = {graph.labels[node] for node in top_edge}
    assert top_edge_labels & {text.get_text() for text in visible_texts}


def test_edp_graph_sorts_by_hemisphere_and_group():
    graph = synthetic.connectome(200)
    order = np.random.default_rng(0).permutation(200)
    labels = [graph.labels[index] for index in order]
    scores = hw.edp(hw.as_graph(graph.weights[np.ix_(order, order)], labels=labels))
    ax = plot.edp_graph(scores, by="distance", groups=[label.split("_")[1] for label in labels])
    draw_figure(ax.figure)
    annotations = [text for text in ax.texts if hasattr(text, "xy") and text.get_visible()]
    positions = {text.get_text(): text.xy for text in annotations}
    top_edges = scores.edges[np.argsort(-scores.distance)[:40]]
    assert set(positions) == {labels[node] for node in top_edges.flat}
    assert all((x < 0) == name.startswith("L") for name, (x, _) in positions.items())
    names_by_angle = sorted(positions, key=lambda name: np.arctan2(*positions[name]))
    lobes = [name.rpartition("_")[0] for name in names_by_angle]
    assert len(list(groupby(lobes))) == len(set(lobes))  # each lobe is one contiguous arc
    assert sorted(get_legend_labels(ax)) == ["frontal", "occipital", "parietal", "temporal"]


def test_value_plots_center_signed_values_and_hide_nan():
    graph = synthetic.connectome(4)
    values = [1, np.nan, -3, 2]
    pairs = [(0, 1), (0, 2), (1, 3), (2, 3)]
    matrix = np.zeros((4, 4))
    matrix[tuple(np.transpose(pairs))] = values
    options = {"views": "z", "space": "native"}
    for ax in (
        plot.brain_nodes(graph, values, **options)[0],
        plot.brain_edges(graph, values, edges=pairs, **options)[0],
        plot.brain_edges(graph, matrix + matrix.T, **options)[0],
        plot.edp_graph(graph, matrix.T),
    ):
        drawn = ax.collections[1]
        assert drawn.get_array().tolist() == [1, 2, -3]
        assert drawn.get_clim() == (-3, 3)
    ax = plot.top_edges(graph, matrix, cmap="PuOr", label="$t$")
    assert get_tick_labels(ax.yaxis)[0] == f"{graph.labels[1]} — {graph.labels[3]}"
    assert ax.collections[0].cmap.name == "PuOr"
    assert "$t$" in get_rendered_text(ax.figure)


def test_top_nodes_shows_selected_score():
    scores = hw.edp(hw.barbell(5, 2) * 3)
    means = plot.top_nodes(scores, by="distance").collections[0].get_array()
    np.testing.assert_allclose(means, np.sort(3 * scores.node_mean)[::-1])


def test_savefig_embeds_truetype_in_pdf(edge_scores, tmp_path):
    plot.top_edges(edge_scores).figure.savefig(tmp_path / "a.pdf")
    content = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in content
    assert b"/Type3" not in content


def test_top_nodes_sorts_by_value(edge_scores):
    ax = plot.top_nodes(edge_scores, count=3)
    top_indices = np.argsort(-edge_scores.node_mean)[:3]
    assert get_tick_labels(ax.yaxis) == [edge_scores.node_labels[index] for index in top_indices]
    np.testing.assert_array_equal(
        ax.collections[0].get_offsets()[:, 0], edge_scores.node_mean[top_indices]
    )


def test_edp_graph_separates_unequal_hemispheres():
    labels = [f"L_{index}" for index in range(20)] + [f"R_{index}" for index in range(4)]
    scores = hw.edp(hw.as_graph(make_path_graph(np.ones(23)), labels=labels))
    ax = plot.edp_graph(scores, groups=[*labels[:20], *"rrrr"])
    left = [text.get_text() for text in ax.texts[2:] if text.xy[0] < 0]
    assert sorted(left) == sorted(labels[:20])


@pytest.mark.filterwarnings("error")
def test_edp_graph_fits_long_group_names(edge_scores):
    groups = [f"ventral attention and salience network {index % 12}" for index in range(40)]
    figure = draw_figure(plot.edp_graph(edge_scores, groups=groups).figure)
    assert contains_box(figure.bbox_inches, figure.get_tightbbox())


@pytest.mark.parametrize("plot_function", [plot.edp_graph, plot.top_nodes])
def test_value_plots_escape_labels(plot_function):
    scores = hw.edp(hw.as_graph(1 - np.eye(4), labels=SPECIAL_LABELS))
    assert set(SPECIAL_LABELS) <= set(get_rendered_text(plot_function(scores).figure))


def test_edge_plots_report_graph_without_edges():
    scores = hw.edp(hw.as_graph(np.zeros((3, 3)), coordinates=np.eye(3)))
    assert "No edges" in get_rendered_text(plot.edp_graph(scores).figure)
    assert "No edges" in get_rendered_text(plot.brain_edges(scores, views="z")[0].figure)
    assert "None is above zero" in get_rendered_text(plot.top_edges(scores).figure)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda scores: plot.edp_graph(scores, top=10), "fraction of the edges"),
        (lambda scores: plot.edp_graph(scores, positions=np.zeros((3, 2))), r"\(40, 2\)"),
        (lambda scores: plot.top_edges(scores, by="time"), "takes 'edp'"),
        (lambda scores: plot.top_nodes(scores.graph), "values="),
        (lambda scores: plot.top_nodes(scores, [1, 2]), "each of 40 nodes"),
        (lambda scores: plot.top_nodes(scores, np.full(40, np.inf)), "infinite"),
        (lambda scores: plot.top_nodes(scores, cmap="jett"), "colormap"),
        (lambda scores: plot.top_edges(scores.graph, scores.edp), "edges="),
        (lambda scores: plot.top_edges(scores, np.arange(1600).reshape(40, 40)), "not symmetric"),
        (lambda scores: plot.edp_graph(scores, groups=["a"]), "each of the 40"),
        (lambda scores: plot.brain_edges(scores, views="top"), "letters among"),
        (lambda scores: plot.brain_edges(scores, axes=plot.new_figure().subplots(2)), "3 panels"),
        (lambda scores: plot.brain_edges(hw.edp(scores.graph.weights)), "coordinates="),
        (lambda scores: plot.surface_nodes(scores, surface=(np.eye(3), [[1, 2, 3]])), "from 0"),
    ],
)
def test_value_plots_reject_invalid_arguments(edge_scores, call, message):
    with pytest.raises(InputError, match=message):
        call(edge_scores)


def test_plots_preserve_rcparams_and_skip_pyplot():
    script = """
import sys, matplotlib
before = dict(dict.items(matplotlib.rcParams))
from heatwire import edp, plot, synthetic
result = edp(synthetic.connectome(16))
plot.brain_edges(result, views="z", space="mni")[0].figure._repr_png_()
assert dict(dict.items(matplotlib.rcParams)) == before
assert not {"matplotlib.pyplot", "nilearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_gdd_curve_includes_given_times_and_peak():
    pair = (hw.barbell(4, 1), hw.barbell(4, 2))
    times = [1e-6, 0.1, 1e4]
    drawn = plot.gdd_curve(*pair, times=times, squared=True).lines[0]
    expected = sorted([*times, hw.gdd(*pair).time])
    np.testing.assert_allclose(drawn.get_xdata(), expected)
    np.testing.assert_allclose(drawn.get_ydata(), hw.gdd_curve(*pair, expected))


@pytest.mark.parametrize(
    "plot_function",
    [
        plot.top_edges,
        plot.top_nodes,
        plot.edp_graph,
        plot.brain_edges,
        plot.brain_nodes,
        lambda ranking, by: plot.surface_nodes(ranking, surface=(np.eye(3), [[0, 1, 2]]), by=by),
    ],
)
def test_value_plots_reject_score_that_was_not_computed(plot_function):
    ranking = hw.rank_edges([synthetic.connectome(8)], bottleneck=False)
    with pytest.raises(InputError, match=r'no score for `by="bottleneck"`.*`bottleneck=True`'):
        plot_function(ranking, by="bottleneck")
