"""`compare_cohort`, which runs the analyses of a cohort study."""

import json

import numpy as np
import pandas as pd
import pytest

from cohort.samples import scale_nodes
from heatwire import (
    Graph,
    compare_cohort,
    deviations,
    edd,
    gdd,
    identify,
    multiscale_test,
    pairwise_edd,
    pairwise_gdd,
    permanova,
)
from heatwire.errors import InputError
from heatwire.synthetic import connectome, two_groups


def test_compare_cohort_matches_the_separate_functions(scans, participants):
    study = compare_cohort(scans, participants=participants, groups="group")
    np.testing.assert_allclose(study.distances.distance, pairwise_gdd(scans).distance, rtol=1e-8)
    expected = permanova(study.distances, np.arange(12) // 6, subjects=np.arange(12) // 2)
    assert study.group_test.statistic == expected.statistic
    assert study.group_test.p_value == expected.p_value
    assert study.group_test.group_sizes == {"control": 3, "patient": 3}
    assert study.identification.accuracy == 1
    assert study.embedding.coordinates.shape == (12, 2)
    assert "12 graphs of 6 subjects" in str(study)


def test_compare_cohort_clusters_repeated_scans_by_default(scans):
    between = compare_cohort(scans, groups=np.arange(12) // 6).group_test
    assert between.cluster_count == 6
    assert between.p_value >= 2 / 2**6  # of the sign patterns of six subjects
    assert compare_cohort(scans, groups=np.arange(12) % 2).group_test.cluster_count == 6
    assert compare_cohort(scans, groups=["a"] * 5 + ["b"] * 7).group_test.cluster_count == 6


def test_compare_cohort_names_a_stack_by_the_table(scans, participants):
    stack = np.stack(list(scans.values())[::2])
    study = compare_cohort(stack, participants=participants, groups="group")
    assert study.names == study.embedding.names == tuple(participants["participant_id"])
    assert study.identification is None
    assert "in order" in study.notes[0]


def test_compare_cohort_aligns_the_reference_by_label(scans):
    labels = [f"region {index}" for index in range(12)]
    graphs = [Graph(weights, labels, name=name) for name, weights in scans.items()]
    reference = Graph(graphs[3].weights[::-1, ::-1], labels[::-1])
    result = compare_cohort(graphs, reference=reference).reference
    np.testing.assert_allclose(
        result.gdd, [gdd(graph, graphs[3]).distance for graph in graphs], rtol=1e-8
    )
    np.testing.assert_allclose(result.edd, [edd(graph, graphs[3]) for graph in graphs], rtol=1e-8)
    single_graph_study = compare_cohort(graphs[:1], reference=reference)
    assert single_graph_study.embedding is None
    assert single_graph_study.reference.gdd == pytest.approx(result.gdd[:1])


def test_compare_cohort_detects_a_difference_in_total_weight_alone(scans):
    graphs = scans["sub-1_ses-1"] * np.r_[1:7, 21:27][:, None, None]
    study = compare_cohort(graphs, groups=np.arange(12) // 6)
    assert study.group_test.p_value < 0.01
    assert study.multiscale.total_p < 0.01


@pytest.mark.filterwarnings("ignore:too few controls")
def test_compare_cohort_uses_the_first_scan_of_each_control(scans, participants):
    study = compare_cohort(scans, participants=participants, groups="group", controls="patient")
    graphs = list(scans.values())
    np.testing.assert_allclose(study.deviations.z, deviations(graphs[:6], graphs[6::2]).z)
    assert any(
        note.endswith("each: sub-10_ses-2, sub-11_ses-2, sub-12_ses-2") for note in study.notes
    )
    assert list(study.multiscale.group_sizes) == ["patient", "control"]


@pytest.mark.filterwarnings("ignore:too few controls")
def test_compare_cohort_scores_no_subject_against_itself(scans):
    before = list(scans.values())[::2]
    after = list(scans.values())[1::2]
    actual = compare_cohort(scans, groups=[0, 1] * 6, controls=0).deviations
    expected = deviations(after[1], before[:1] + before[2:])
    for field in ("z", "node_z", "p_value", "node_p"):
        np.testing.assert_allclose(getattr(actual, field)[1], getattr(expected, field)[0])


def test_compare_cohort_matches_controls_by_name(scans):
    controls = pd.Series(np.arange(12) < 8, list(scans))[::-1]
    assert compare_cohort(scans, controls=controls).deviations.names == tuple(scans)[8:]


@pytest.mark.parametrize("option", ["covariates", "blocks", "subjects", "controls"])
def test_compare_cohort_rejects_series_in_different_orders_for_unnamed_graphs(scans, option):
    ids = [f"s{index}" for index in range(12)]
    options = {
        "groups": pd.Series([0, 1] * 6, ids),
        option: pd.Series(np.arange(12) < 4, ids)[::-1],
    }
    with pytest.raises(InputError, match="in different orders"):
        compare_cohort(np.stack(list(scans.values())), **options)


def test_compare_cohort_matches_retests_by_the_baselines():
    rng = np.random.default_rng(0)
    base = connectome(10).weights
    upper = np.triu(base * rng.lognormal(0, 0.3, (8, 10, 10)))
    graphs = np.repeat(upper + upper.mT, 2, axis=0) * rng.uniform(1, 9, (16, 1, 1))
    study = compare_cohort(graphs, subjects=np.arange(16) // 2)
    assert study.identification.accuracy < 0.5
    assert study.baselines["normalised GDD"].accuracy == 1
    edges = identify(pairwise_edd(graphs), study.subjects)
    assert f"by edge difference: {edges}" in study.summary()


@pytest.mark.parametrize("tile_size", [2, 12])
def test_compare_cohort_counts_pairs_that_peak_at_infinite_time(scans, tile_size):
    graphs = np.stack([scans["sub-1_ses-1"]] * 12)
    for node in range(6):
        scale_nodes(graphs[node], node, 0)
    expected = np.isinf(pairwise_gdd(graphs).time).sum() // 2
    (note,) = compare_cohort(graphs, tile_size=tile_size).notes
    assert expected > 0
    assert note.startswith(f"{expected} of 66 pairs peak at infinite time")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "sex"}, "needs a table"),
        ({"groups": ["a"] * 12}, "two or more"),
        ({"groups": ["a"] * 6 + ["b"] * 5 + [""]}, "no value for sub-12_ses-2"),
        ({"subjects": range(12), "subject_pattern": "sub"}, "not both"),
        ({"groups": ["a"] * 6 + ["b"] * 4 + ["B"] * 2}, "'b' and 'B'"),
        ({"networks": "lobe"}, "summarizes the multiscale test"),
        ({"formula": "group"}, "needs a table"),
        ({"select": "age>18"}, "need a table"),
        ({"participants": {"id": []}, "data": {"id": []}}, "not both"),
        ({"groups": ["a", "b"] * 6, "networks": "lobe"}, "no column 'lobe'"),
        ({"covariates": np.arange(12)}, "either `groups=` or `predictor=`"),
        ({"groups": ["a", "b"] * 6, "covariates": ["age"]}, "needs a table"),
        ({"groups": ["a", "b"] * 6, "controls": "c"}, "one of the `groups=`: a, b"),
        ({"controls": [True] * 12}, "Every graph"),
        ({"controls": [True] * 4 + [False] * 8}, "3 or more `controls=`, not 2"),
        ({"laplacian": "random walk"}, "'combinatorial' or 'normalized'"),
        ({"subset": True}, "need a table"),
        ({"participants": {"id": ["sub-1"], "x": []}}, "equal length"),
        ({"permutations": 0}, "at least 1"),
        ({"reference": np.ones((3, 3))}, "the reference has 3"),
    ],
)
def test_compare_cohort_rejects_invalid_options_before_computing(scans, options, message):
    with pytest.raises(InputError, match=message):
        compare_cohort(scans, progress=lambda *_: pytest.fail("work began"), **options)


def test_compare_cohort_rejects_a_tile_size_beyond_the_limit():
    graphs = np.arange(1, 502)[:, None, None] * (1 - np.eye(2))
    with pytest.raises(InputError, match="Give `tile_size=2` or more"):
        compare_cohort(graphs, tile_size=1)


@pytest.fixture(scope="module")
def graphs():
    return two_groups(8, n=8)[0]


@pytest.fixture
def frame(graphs):
    return pd.DataFrame(
        {
            "id": [graph.name for graph in graphs],
            "group": ["control"] * 8 + ["patient"] * 8,
            "time": ["pre", "post"] * 8,
            "age": np.random.default_rng(0).uniform(20, 60, 16).round(1),
        }
    )


def test_compare_cohort_passes_a_formula(graphs, frame, tmp_path):
    model = {"formula": "group * time + age", "term": "group:time"}
    expected = multiscale_test(graphs, data=frame, **model)
    for table in ({"participants": frame[::-1]}, {"data": frame}):
        study = compare_cohort(graphs, **table, **model)
        np.testing.assert_allclose(study.multiscale.node_f, expected.node_f)
    assert list(study.to_frame()["group"][:2]) == ["control, pre", "control, post"]
    study.save(tmp_path)
    settings = json.loads((tmp_path / "heatwire.json").read_text("utf-8"))["settings"]
    assert settings["formula"] == model["formula"]


def test_compare_cohort_leaves_out_unselected_and_incomplete_graphs(graphs, frame):
    frame.loc[2, "age"] = -999
    study = compare_cohort(
        graphs,
        participants=frame,
        groups=list(frame["group"]),
        covariates="AGE",
        controls="control",
        select=f"id!={frame['id'][9]}",
        missing_codes=-999,
        drop_incomplete=True,
    )
    kept = frame.drop([2, 9])
    expected = compare_cohort(
        [graphs[index] for index in kept.index],
        participants=kept,
        groups="group",
        covariates="age",
        controls="control",
    )
    assert study.names == expected.names
    assert study.group_test.robust_f == expected.group_test.robust_f
    np.testing.assert_allclose(study.multiscale.edge_f, expected.multiscale.edge_f)
    np.testing.assert_allclose(study.deviations.z, expected.deviations.z)
    assert list(study.exclusions.values()) == [1, 1]
    for index in (2, 9):
        assert any(note.endswith(f": {frame['id'][index]}") for note in study.notes)


@pytest.mark.filterwarnings("ignore:too few controls")
@pytest.mark.parametrize(
    "options",
    [
        {"covariates": "age", "controls": [True] * 8 + [False] * 8},
        {"covariates": "age", "groups": "group", "controls": "control"},
        {"formula": "group + age", "term": "group", "controls": "control"},
    ],
)
def test_compare_cohort_adjusts_deviations_for_covariates(graphs, frame, options):
    actual = compare_cohort(graphs, participants=frame, multiscale=False, **options).deviations
    expected = deviations(graphs[8:], graphs[:8], covariates=np.roll(frame["age"], 8))
    np.testing.assert_allclose(actual.strength_z, expected.strength_z)


def test_compare_cohort_tests_signed_weights_and_skips_gdd(graphs, frame):
    signed = np.array(graphs) * np.outer([1, -1] * 4, [1, -1] * 4)
    study = compare_cohort(signed, groups=frame["group"])
    expected = multiscale_test(signed, frame["group"], times=())
    np.testing.assert_allclose(study.multiscale.node_f, expected.node_f)
    assert list(study.tables()) == ["scales.tsv", "nodes.tsv", "edges.tsv"]
    assert "were not run" in study.notes[-1]
    assert compare_cohort(abs(signed), groups=frame["group"]).distances
    for options in ({}, {"groups": frame["group"], "multiscale": False}):
        with pytest.raises(InputError, match='negative="zero"'):
            compare_cohort(signed, **options)


@pytest.mark.parametrize(
    ("heading", "template"), [("Subject ID", "x{}"), ("family", "{}00"), ("donor", "P{}")]
)
def test_compare_cohort_rejects_scan_ids_beside_subject_column(graphs, frame, heading, template):
    frame["id"] = [f"P{index // 2}{'ab'[index % 2]}" for index in range(16)]
    frame[heading] = [template.format(index // 2) for index in range(16)]
    named_graphs = dict(zip(frame["id"], graphs, strict=True))
    options = {"participants": frame, "groups": "group", "multiscale": False}
    with pytest.raises(InputError, match=f'`subjects="{heading}"`'):
        compare_cohort(named_graphs, **options)
    assert compare_cohort(named_graphs, subjects=heading, **options).design.cluster_count == 8
    assert compare_cohort(named_graphs, subjects="id", **options).design.cluster_count == 16


def test_compare_cohort_does_not_treat_site_or_diagnosis_as_subject(graphs, frame):
    frame["site"] = ["NYU", "UM", "USM", "KKI"] * 4
    frame["patient"] = [0] * 8 + [1] * 8
    frame["id"] = [f"{site}_{100 + index}" for index, site in enumerate(frame["site"])]
    named_graphs = dict(zip(frame["id"], graphs, strict=True))
    study = compare_cohort(named_graphs, participants=frame, groups="group", multiscale=False)
    assert study.design.cluster_count == 16


@pytest.mark.parametrize(
    "suffixes", [("meas-count", "meas-length"), ("ses-1_atlas-A", "ses-2_atlas-B"), ("count", "FA")]
)
def test_compare_cohort_rejects_different_measures_as_retests(graphs, suffixes):
    names = [f"sub-{index // 2}_{suffixes[index % 2]}" for index in range(16)]
    named_graphs = dict(zip(names, graphs, strict=True))
    with pytest.raises(InputError, match="differ in the measure or atlas"):
        compare_cohort(named_graphs, groups=np.arange(16) // 8)
    # The measure may itself be what is tested.
    assert compare_cohort(named_graphs, groups=suffixes * 8).design.cluster_count == 8


def test_compare_cohort_summarizes_edges_by_network(graphs, frame):
    attributes = {"Yeo network": ("a", "a", "a", "b", "b", "b", "b", "n/a")}
    labeled_graphs = [Graph(graph.weights, attributes=attributes) for graph in graphs]
    study = compare_cohort(labeled_graphs, groups=frame["group"])
    actual = pd.DataFrame(study.tables()["networks.tsv"]).set_index(["network_1", "network_2"])
    edges = pd.DataFrame(study.tables()["edges.tsv"])
    networks = np.array(attributes["Yeo network"])
    endpoint_networks = [networks[edges[column].astype(int)] for column in ("node_1", "node_2")]
    assert list(actual.index) == [("a", "a"), ("a", "b"), ("b", "b")]
    for (first, second), row in actual.iterrows():
        block = edges[(endpoint_networks[0] == first) & (endpoint_networks[1] == second)]
        assert row["edges"] == len(block)
        assert row["mean_effect"] == pytest.approx(block["effect"].mean())
        assert row["mean_patient"] == pytest.approx(block["mean_patient"].mean())
        assert row["significant_negative"] == ((block["p"] <= 0.05) & (block["effect"] < 0)).sum()
    assert any(note.endswith("Yeo network: 7") for note in study.notes)
