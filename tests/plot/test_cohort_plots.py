"""The plots and the report section of a cohort study."""

from dataclasses import replace

import numpy as np
import pytest

import heatwire as hw
from heatwire import plot, report, synthetic
from heatwire.plot._style import escape_label
from plot.figure_helpers import (
    SPECIAL_LABELS,
    draw_figure,
    get_legend_labels,
    get_rendered_text,
    get_tick_labels,
    has_overlap,
)


@pytest.fixture(scope="module")
def graphs():
    return synthetic.two_groups(3, n=12)[0]


@pytest.fixture(scope="module")
def study(graphs):
    return hw.compare_cohort(graphs, groups=list("ababab"), reference=graphs[0])


@pytest.mark.parametrize(("loss", "is_significant"), [(0.5, True), (0, False)])
def test_two_groups_differ_only_with_loss(loss, is_significant):
    graphs, groups = synthetic.two_groups(loss=loss)
    p_value = hw.compare_cohort(graphs, groups=groups).group_test.p_value
    assert (p_value < 0.01) == is_significant


def test_distance_matrix_sorts_by_group(study):
    ax = plot.distance_matrix(study)
    order = [0, 2, 4, 1, 3, 5]
    expected = study.distances.distance[np.ix_(order, order)]
    np.testing.assert_array_equal(ax.images[0].get_array().filled(0), expected)
    expected_names = [study.names[index] for index in order]
    assert get_tick_labels(ax.xaxis) == expected_names
    assert get_tick_labels(ax.yaxis) == expected_names
    legend_colors = [patch.get_facecolor()[:3] for patch in ax.get_legend().legend_handles]
    assert get_legend_labels(ax) == ["a", "b"]
    np.testing.assert_allclose(ax.images[1].get_array()[0], np.repeat(legend_colors, 3, axis=0))


def test_embedding_shows_groups_and_permanova(study):
    ax = plot.embedding(study)
    for group_index in (0, 1):
        expected = study.embedding.coordinates[group_index::2]
        np.testing.assert_array_equal(ax.collections[group_index].get_offsets(), expected)
    assert get_legend_labels(ax) == ["a (n = 3)", "b (n = 3)"]
    assert ax.get_title().endswith(f"p = {study.group_test.p_value:.3g}")
    assert ax.get_xlabel() == f"axis 1 ({study.embedding.explained[0]:.1%})"
    draw_figure(ax.figure)
    assert sum(text.get_visible() for text in ax.texts) >= 4
    assert not has_overlap(ax.texts)


@pytest.fixture(scope="module")
def retest_study(graphs):
    return hw.compare_cohort(graphs, subjects=list("abcabc"))


def test_embedding_joins_scans_of_one_subject(retest_study):
    actual = plot.embedding(retest_study).collections[-1].get_segments()
    scan_pairs = [[0, 3], [1, 4], [2, 5]]
    np.testing.assert_array_equal(actual, retest_study.embedding.coordinates[scan_pairs])


def test_retest_distances_marks_unmatched_scans(retest_study):
    identification = retest_study.identification
    actual = plot.retest_distances(identification).lines[1].get_xdata()
    assert len(actual) > 0
    np.testing.assert_array_equal(actual, identification.retest_distance[~identification.matched])


def test_reference_distances_plots_gdd_against_edd(study):
    points = plot.reference_distances(study.reference).lines[0].get_data()
    np.testing.assert_array_equal(points, [study.reference.edd, study.reference.gdd])


def test_embedding_of_two_graphs_is_one_dimensional(graphs):
    points = plot.embedding(hw.compare_cohort(graphs[:2])).collections[0].get_offsets()
    assert np.ptp(points, axis=0).tolist() == pytest.approx([hw.gdd(*graphs[:2]).distance, 0])


def make_collinear_distances(graph_count):
    positions = np.random.default_rng(0).normal(size=graph_count)
    return np.abs(positions[:, None] - positions)


def test_distance_matrix_limits_labels_and_legend_for_many_groups():
    ax = plot.distance_matrix(make_collinear_distances(2000), groups=np.arange(2000) % 45)
    assert 20 < len(get_tick_labels(ax.yaxis)) < 100
    assert not has_overlap(ax.get_yticklabels())
    assert "12 of 45" in ax.get_legend().get_title().get_text()


def test_embedding_gives_each_of_many_groups_its_own_style():
    embedding = hw.classical_scaling(make_collinear_distances(2000))
    styles = set()
    for collection in plot.embedding(embedding, groups=np.arange(2000) % 45).collections:
        color = collection.get_facecolor().tobytes()
        marker = collection.get_paths()[0].vertices.tobytes()
        styles.add((color, marker))
    assert len(styles) == 45


def test_embedding_limits_legend_for_many_groups():
    embedding = hw.classical_scaling(make_collinear_distances(250))
    ax = plot.embedding(embedding, groups=range(250))
    assert "12 of 250" in ax.get_legend().get_title().get_text()
    assert get_legend_labels(ax)[0] == "0 (n = 1)"


def test_distance_matrix_escapes_names_and_groups(graphs):
    distances = hw.pairwise_gdd(dict(zip(SPECIAL_LABELS, graphs, strict=False)))
    texts = get_rendered_text(plot.distance_matrix(distances, groups=SPECIAL_LABELS).figure)
    assert {texts.count(name) for name in SPECIAL_LABELS} == {3}  # row, column and legend


def get_drawn_node_values(result):
    """Return the values that top_nodes and brain_nodes show, each in decreasing order."""
    (brain_ax,) = plot.brain_nodes(result, views="z")
    ranked = plot.top_nodes(result).collections[0].get_array()
    return ranked.tolist(), brain_ax.collections[1].get_array()[::-1].tolist()


@pytest.fixture(scope="module")
def graphs_with_coordinates():
    return [synthetic.connectome(8, seed=seed) for seed in range(24)]


def test_node_plots_show_mean_f_of_multiscale_test(graphs_with_coordinates):
    result = hw.multiscale_test(graphs_with_coordinates, groups=["a", "b"] * 12)
    expected = sorted(result.node_f[:2].mean(axis=0), reverse=True)
    assert get_drawn_node_values(result) == (expected, expected)


def test_node_plots_show_positive_z_of_most_deviating_patient(graphs_with_coordinates):
    result = hw.deviations(graphs_with_coordinates[:3], graphs_with_coordinates[3:])
    patient = result.rank_graphs()[0]
    node_z = np.full_like(result.node_z, -9)
    node_z[patient, 0, :3] = [2, np.inf, 5]
    result = replace(result, node_z=node_z)
    assert get_drawn_node_values(result) == ([5, 5, 2], [5, 5, 2])
    expected = f"largest z of {result.names[patient]} over the scales (∞ shown as 5)"
    assert plot.top_nodes(result).get_xlabel() == expected


@pytest.fixture(scope="module")
def network_study():
    graphs, groups = synthetic.two_groups(10, n=12, loss=0.8)
    attributes = {"network": tuple(SPECIAL_LABELS[:2]) * 6}
    graphs = [hw.Graph(graph, attributes=attributes) for graph in graphs]
    return hw.compare_cohort(graphs, groups=groups, controls=groups[-1])


def test_leading_findings_shows_values_of_each_group(network_study):
    result = network_study.multiscale
    panels = plot.leading_findings(result)
    expected_values = [
        result.total_weights,
        *result.strengths.T[result.rank_nodes()[:3]],
        *result.leading_edge_weights.T[:4],
    ]
    for ax, values in zip(panels, expected_values, strict=True):
        assert get_tick_labels(ax.xaxis) == list(result.group_sizes)
        for points, group in zip(ax.collections[::2], result.group_sizes, strict=True):
            expected = values[np.array(result.groups) == group]
            np.testing.assert_array_equal(points.get_offsets()[:, 1], expected)


def test_leading_findings_plots_against_predictor(graphs_with_coordinates):
    result = hw.multiscale_test(graphs_with_coordinates, predictor=np.arange(24))
    actual = plot.leading_findings(result)[0].collections[0].get_offsets()
    np.testing.assert_array_equal(actual, np.c_[np.arange(24), result.total_weights])


def test_cohort_plots_use_one_color_for_each_group(network_study):
    baseline = network_study.groups[-1]  # the controls, which are not the first graphs
    matrix_legend = plot.distance_matrix(network_study).get_legend()
    assert matrix_legend.get_texts()[0].get_text() == baseline
    expected = matrix_legend.legend_handles[0].get_facecolor()[:3]
    (baseline_points,) = [
        points
        for points in plot.embedding(network_study).collections
        if points.get_label().startswith(baseline)
    ]
    findings_points = plot.leading_findings(network_study.multiscale)[0].collections[0]
    for points in (baseline_points, findings_points):
        np.testing.assert_allclose(points.get_facecolor()[0, :3], expected)


def test_network_effects_matches_network_table(network_study):
    ax = plot.network_effects(network_study.multiscale)
    expected = network_study.tables()["networks.tsv"]["mean_effect"]
    np.testing.assert_allclose(ax.images[0].get_array()[np.triu_indices(2)], expected)
    assert set(SPECIAL_LABELS[:2]) <= set(get_rendered_text(ax.figure))


def test_network_effects_requires_network_column(graphs_with_coordinates):
    result = hw.multiscale_test(graphs_with_coordinates, ["a", "b"] * 12)
    with pytest.raises(hw.InputError, match="no column of networks"):
        plot.network_effects(result)


def test_cohort_section_maps_nodes_in_the_order_of_the_text(network_study):
    result = network_study.multiscale
    section = report.cohort_section(result)
    figures = {picture.name: picture.figure for picture in section.pictures}
    assert get_tick_labels(figures["compare-nodes"].axes[0].yaxis) == result.significant_nodes()
    assert result.significant_nodes()[0] in section.summary[0]
    baseline, other = result.group_sizes
    assert figures["compare-nodes"].get_suptitle().endswith(f"({other} vs {baseline})")
    assert "compare-networks" in figures
    assert list(section.tables) == ["Scales", "Nodes", "Edges", "Networks"]


def test_cohort_section_accepts_deviations(network_study):
    section = report.cohort_section(network_study.deviations)
    assert section.pictures[-1].name == "compare-deviating-strengths"
    assert "crawford1998" in section.citations


def test_cohort_section_methods_state_the_sample_and_the_model(graphs_with_coordinates):
    table = {"id": range(24), "dx": ["a", "b"] * 12, "age": [None, *range(21, 44)]}
    study = hw.compare_cohort(
        np.array(graphs_with_coordinates),
        participants=table,
        groups="dx",
        covariates="age",
        drop_incomplete=True,
    )
    actual = report.cohort_section(study, cleaning={"transform": "log", "labels": "x"}).methods
    for expected in (
        "23 graphs of 23 subjects (b: n = 12; a: n = 11)",
        "excluded graphs with a missing value in the model (n = 1)",
        "each weight w was replaced by log(1 + w).",
        "effect of dx in a linear model, adjusting for age",
        "heatwire's own multiscale test",
    ):
        assert expected in actual


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Left superior temporal gyrus posterior", "Left superior… posterior"),
        ("ctx_lh_caudalMiddleFrontal_1", "ctx_lh_caudal…Frontal_1"),
        ("x" * 30, "x" * 12 + "…" + "x" * 11),
    ],
)
def test_escape_label_shortens_between_words(label, expected):
    assert escape_label(label, 24) == expected
