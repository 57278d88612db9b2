"""The plots of the communities of one matrix, and of a track over time."""

import numpy as np
import pytest

import heatwire as hw
from heatwire import plot, synthetic
from heatwire.errors import InputError
from heatwire.plot._colors import get_category_colors
from plot.figure_helpers import (
    SPECIAL_LABELS,
    get_legend_labels,
    get_rendered_text,
    get_tick_labels,
    has_overlap,
)

PLANTED_LABELS = np.array([0, 1, 2, 0, 1, 2, 0, 1, 0])


@pytest.fixture(scope="module")
def matrix():
    """Three interleaved communities, and a last node without edges."""
    noise = np.random.default_rng(0).uniform(0, 0.05, (9, 9))
    weights = np.where(PLANTED_LABELS[:, None] == PLANTED_LABELS, 0.8, -0.4) + noise + noise.T
    return hw.as_graph(np.pad(weights, (0, 1)))


@pytest.fixture(scope="module")
def track():
    signals = synthetic.seizure_recording(duration=20).signals
    signals[2, :1024] = 0
    return hw.track_communities(
        signals,
        sfreq=256,
        window=1,
        step=1,
        method=["fiedler", "spectral"],
        events=[(6, "$x$"), (15, "<b>=x$")],
        bad_spans=[(8, 10)],
    )


def test_community_matrix_sorts_and_boxes_communities(matrix):
    ax = plot.community_matrix(matrix, hw.maximize_modularity(matrix))
    order = [0, 3, 6, 8, 1, 4, 7, 2, 5, 9]
    assert get_tick_labels(ax.yaxis) == list(map(str, order))
    actual = ax.images[0].get_array().filled(0)
    np.testing.assert_array_equal(actual, matrix.weights[np.ix_(order, order)])
    assert [(box.get_x() + 0.5, box.get_width()) for box in ax.patches] == [(0, 4), (4, 3), (7, 2)]
    assert ax.images[0].norm(0) == 0.5


def test_when_to_stop_shows_each_split_and_best_level(matrix):
    communities = hw.hierarchical_fiedler(matrix)
    matrix_ax, dendrogram_ax, score_ax = plot.when_to_stop(matrix, communities)
    assert len(matrix_ax.patches) == communities.n_communities == 3

    segments = np.array(dendrogram_ax.collections[0].get_segments())
    start_x, start_y = segments[:, 0].T
    end_x, end_y = segments[:, 1].T
    is_split = (start_x == end_x) & (start_y != end_y)
    assert sorted(start_x[is_split]) == list(range(2, 10))
    is_leaf = end_x == end_x.max()
    assert set(end_y[is_leaf]) == set(range(9))
    assert dendrogram_ax.get_ylim() == matrix_ax.get_ylim()

    expected_scores = communities.scores[~np.isnan(communities.scores)]
    np.testing.assert_array_equal(score_ax.lines[0].get_ydata(), expected_scores)
    assert score_ax.lines[1].get_xydata().tolist() == [[3, communities.modularity]]


def test_spectral_scatter_groups_points_by_community(matrix):
    communities = hw.spectral_coordinates(matrix)
    ax = plot.spectral_scatter(communities, dimensions=(1, 3))
    for label, collection in enumerate(ax.collections):
        expected = communities.coordinates[communities.labels == label][:, [0, 2]]
        np.testing.assert_array_equal(collection.get_offsets(), expected)
    assert get_legend_labels(ax) == ["0 (n = 4)", "1 (n = 3)", "2 (n = 2)"]


def test_signed_graph_draws_edges_of_each_sign(matrix):
    ax = plot.signed_graph(matrix, hw.maximize_modularity(matrix))
    node_by_position = {tuple(np.round(text.xy, 9)): int(text.get_text()) for text in ax.texts}

    def find_node(position):
        return node_by_position[tuple(position.round(9))]

    for collection, sign in zip(ax.collections, (-1, 1), strict=False):
        actual = [
            [find_node(curve[0]), find_node(curve[-1])] for curve in collection.get_segments()
        ]
        expected = np.argwhere(np.triu(sign * matrix.weights) > 0).tolist()
        assert sorted(actual) == expected
    assert get_legend_labels(ax)[0] == "no edge (n = 1)"


def test_when_to_stop_handles_matrix_without_edges():
    empty = np.zeros((3, 3))
    axes = plot.when_to_stop(empty, hw.hierarchical_fiedler(empty))
    assert "0 clusters, signed modularity 0.000" in get_rendered_text(axes[0].figure)


def test_community_matrix_tick_labels_do_not_overlap():
    graph = synthetic.connectome(129)
    ax = plot.community_matrix(graph, hw.maximize_modularity(graph))
    assert len(get_tick_labels(ax.xaxis)) > 30
    assert not has_overlap(ax.get_xticklabels())
    assert not has_overlap(ax.get_yticklabels())


def test_signed_graph_and_dendrogram_escape_labels():
    graph = hw.as_graph(hw.barbell(2, 1), labels=SPECIAL_LABELS)
    communities = hw.hierarchical_fiedler(graph)
    for ax in (
        plot.signed_graph(graph),
        plot.signed_graph(graph, communities),
        plot.dendrogram(communities),
    ):
        assert set(SPECIAL_LABELS) <= set(get_rendered_text(ax.figure))


def test_level_scores_rejects_result_of_stack(matrix):
    communities = hw.hierarchical_fiedler(np.stack([matrix.weights] * 2))
    with pytest.raises(InputError, match="stack"):
        plot.level_scores(communities)


def test_community_matrix_rejects_result_of_other_graph(matrix):
    with pytest.raises(InputError, match="other nodes"):
        plot.community_matrix(hw.barbell(2, 1), hw.maximize_modularity(matrix))


def test_dendrogram_rejects_result_without_hierarchy(matrix):
    with pytest.raises(InputError, match="hierarchical_fiedler"):
        plot.dendrogram(hw.maximize_modularity(matrix))


def assert_lines_break_at_bad_span(ax, expected_series):
    """Assert that `ax` has a line for each series, with NaN at the bad span of `track`."""
    for line, values in zip(ax.lines, expected_series, strict=True):
        np.testing.assert_array_equal(line.get_ydata(), np.insert(values, 8, np.nan))


def test_community_raster_pixels_match_labels(track):
    ax = plot.community_raster(track, method="spectral")
    assert get_tick_labels(ax.yaxis) == list(track.node_labels)
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3] / 255

    def get_pixel_color(time, channel):
        x, y = ax.transData.transform((time, channel)).astype(int)
        return pixels[y, x]

    labels = track.methods["spectral"].labels
    actual = [[get_pixel_color(time, channel) for channel in range(16)] for time in track.times]
    np.testing.assert_allclose(actual, get_category_colors(labels), atol=0.01)
    assert (labels[:4, 2] == -1).all()
    assert get_legend_labels(ax)[0] == "flat"
    assert get_pixel_color(9, 5).tolist() == [1, 1, 1]  # the bad span


def test_track_overview_shows_trace_rasters_scores_and_events(track):
    axes = plot.track_overview(track, channel="5")
    trace_ax, fiedler_ax, spectral_ax, score_ax, change_ax = axes
    np.testing.assert_array_equal(trace_ax.lines[0].get_ydata(), track.traces[5])
    assert "Fiedler" in fiedler_ax.get_title()
    assert "spectral" in spectral_ax.get_title()
    assert change_ax.get_title() == plot.changes_over_time(track).get_title()

    expected_series = []
    for method in track.methods.values():
        expected_series += [method.modularity, method.positive_modularity]
    expected_series += [track.held_out, track.chance]
    assert_lines_break_at_bad_span(score_ax, expected_series)

    for ax in axes:
        event_times = [segment[0, 0] for segment in ax.collections[0].get_segments()]
        assert event_times == [6, 15]
    assert {"$x$", "<b>=x$"} <= set(get_rendered_text(trace_ax.figure))


def test_moved_over_time_shows_each_method(track):
    expected_series = [method.moved.astype(float) for method in track.methods.values()]
    assert_lines_break_at_bad_span(plot.moved_over_time(track), expected_series)


def test_channel_trace_rejects_unknown_channel(track):
    with pytest.raises(InputError, match="names 'Cz'"):
        plot.channel_trace(track, channel="Cz")


def test_track_overview_keeps_marks_and_coordinates_with_channels():
    recording = synthetic.planted_recording(12, 3, 0.6, duration=20)
    marked_names = ["HC2", "HC7"]
    coordinates = np.array([(index % 4, 0.0, index // 4) for index in range(12)])
    track = hw.track_communities(recording, coordinates=coordinates)

    trace_ax, raster_ax, _, _, electrode_ax = plot.track_overview(track, mark=marked_names)

    row_names = get_tick_labels(raster_ax.yaxis)
    row_communities = [track.consensus[track.node_labels.index(name)] for name in row_names]
    assert row_communities == sorted(track.consensus)
    assert sorted(row_names[row] for row in raster_ax.lines[0].get_ydata()) == marked_names
    assert trace_ax.get_title() == "Channel HC2"
    masks = [track.consensus == label for label in range(3)]
    masks.append(np.isin(track.node_labels, marked_names))
    for collection, mask in zip(electrode_ax.collections, masks, strict=True):
        np.testing.assert_array_equal(collection.get_offsets(), coordinates[mask][:, [0, 2]])


def test_community_raster_marks_bipolar_channels_of_contact():
    track = hw.track_communities(synthetic.seizure_recording(duration=5), reference="bipolar")
    assert plot.community_raster(track, mark="HC2").lines[0].get_ydata().tolist() == [0, 1]


def test_community_raster_title_reports_no_structure():
    track = hw.track_communities(synthetic.planted_recording(16, r=0))
    assert "no structure" in plot.community_raster(track).get_title()


def test_community_raster_legend_reports_repeated_colors():
    signals = np.random.default_rng(0).normal(size=(40, 200))
    track = hw.track_communities(signals, sfreq=100, method="fiedler", n_clusters=35)
    assert "colors repeat" in plot.community_raster(track).get_legend().get_title().get_text()


def test_coassignment_scale_spans_zero_to_one(track):
    image = plot.coassignment(track).images[0]
    np.testing.assert_array_equal(image.get_array().filled(1), track.coassignment)
    assert image.get_clim() == (0, 1)
