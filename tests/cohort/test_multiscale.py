"""`multiscale_test`, against a reference bootstrap and on planted effects."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, false_discovery_control, pearsonr

import error_rates
from bootstrap_reference import (
    ReferenceBootstrap,
    build_example_model,
    compute_reference_scales,
    correct_by_maximum,
)
from cohort.samples import make_cohort, scale_nodes
from heatwire import InputError, as_graphs, multiscale_test, read_cohort
from heatwire.cohort import _scale_statistics
from heatwire.cohort._bootstrap import Bootstrap

pytestmark = pytest.mark.filterwarnings("ignore:(too few|no test of|no p-values|groups with)")


@pytest.mark.parametrize("uses_gram", [False, True], ids=["entries", "gram"])
@pytest.mark.parametrize("kind", ["two groups", "three groups", "predictor", "interaction"])
def test_multiscale_test_matches_refitting_every_resample(kind, uses_gram, monkeypatch):
    monkeypatch.setattr(Bootstrap, "is_gram_form_cheaper", lambda *_: uses_gram)
    monkeypatch.setattr(_scale_statistics, "POOLED_BATCH_VALUES", 500)
    graphs = make_cohort(75, 6)
    scale_nodes(graphs[::2], 2, 0.9)
    scale_nodes(graphs[5], 0, 0)
    if kind == "interaction":
        graphs[45:] = (graphs[45:] + graphs[:30]) / 2
    options, model = build_example_model(kind, 75)
    rows, columns = np.triu_indices(6, 1)
    edges = graphs[:, rows, columns]
    reference = ReferenceBootstrap(*model, edges, resample_count=99, seed=1)
    scales = compute_reference_scales(graphs)
    tests = [scale.reshape(75, -1) for scale in scales]
    tests += [scale[:, node] for scale in scales[:2] for node in range(6)]
    tests.append(edges.sum(axis=1, keepdims=True))

    actual = multiscale_test(graphs, **options, permutations=99, seed=1)

    expected_f = [reference.compute_f(values)[0] for values in tests]
    actual_f = np.r_[actual.f, actual.node_f[:2].ravel(), actual.total_f]
    np.testing.assert_allclose(actual_f, expected_f, rtol=1e-9)
    expected_p = correct_by_maximum([reference.compute_z(values) for values in tests])
    actual_p = np.r_[actual.p_by_time, actual.node_p[:2].ravel(), actual.total_p]
    np.testing.assert_allclose(actual_p, expected_p)
    assert actual.p_value == expected_p.min()
    assert (actual.node_p[2:] == 1).all()

    edge_f = np.array([reference.compute_f(edge[:, None]) for edge in edges.T])
    uncorrected = np.mean(edge_f.ravel() >= edge_f[:, :1], axis=1)
    np.testing.assert_allclose(actual.edge_f[rows, columns], edge_f[:, 0], rtol=1e-9)
    np.testing.assert_allclose(actual.edge_p[rows, columns], correct_by_maximum(edge_f))
    np.testing.assert_allclose(actual.edge_p_uncorrected[rows, columns], uncorrected)
    np.testing.assert_allclose(actual.edge_q[rows, columns], false_discovery_control(uncorrected))


def test_multiscale_test_finds_a_planted_node_in_any_unit():
    graphs = make_cohort(30, 20)
    groups = np.arange(30) // 15
    scale_nodes(graphs[15:], 7, 0.5)
    expected = multiscale_test(graphs, groups)
    assert expected.significant_nodes()[0] == expected.tables()["nodes"]["node"][0] == "7"
    assert expected.rank_nodes()[0] == expected.node_effect.argmin() == 7
    assert expected.edge_effect[7].mean() < -0.5
    for unit in (1e-100, 1e100):
        actual = multiscale_test(graphs * unit, groups)
        np.testing.assert_allclose(actual.node_f, expected.node_f, rtol=1e-9)
        np.testing.assert_allclose(actual.edge_p, expected.edge_p)


def test_multiscale_test_ignores_the_scale_of_each_scan_only_after_normalizing():
    graphs = make_cohort(30, 8)
    groups = np.arange(30) // 15
    scaled = graphs * np.where(groups, 0.7, 1)[:, None, None]
    unnormalized = multiscale_test(scaled, groups)
    assert unnormalized.total_p == 0.001
    assert unnormalized.total_effect < -0.5

    actual = multiscale_test(as_graphs(scaled, normalize="sum"), groups)
    expected = multiscale_test(as_graphs(graphs, normalize="sum"), groups)
    np.testing.assert_allclose(actual.node_f, expected.node_f, rtol=1e-9)
    assert actual.total_f == 0
    assert actual.total_p == 1


def test_multiscale_test_effects_are_correlations_with_the_predictor():
    graphs = make_cohort(20, 5)
    age = np.arange(20.0) ** 2
    actual = multiscale_test(graphs, predictor=age)
    assert actual.edge_effect[3, 1] == pytest.approx(pearsonr(graphs[:, 1, 3], age).statistic)
    assert actual.node_effect[2] == pytest.approx(pearsonr(graphs[:, 2].sum(1), age).statistic)
    assert actual.total_effect == pytest.approx(pearsonr(graphs.sum((1, 2)), age).statistic)


def test_multiscale_test_keeps_the_data_behind_its_findings():
    graphs = make_cohort(20, 6)
    actual = multiscale_test(graphs, ["a", "b"] * 10)
    np.testing.assert_allclose(actual.edge_means["b"], graphs[1::2].mean(axis=0))
    np.testing.assert_allclose(actual.strengths, graphs.sum(axis=2))
    np.testing.assert_allclose(actual.total_weights, graphs.sum(axis=(1, 2)) / 2)
    np.testing.assert_allclose(actual.leading_edge_weights, graphs[:, *actual.leading_edges.T])

    tables = actual.tables()
    assert tables["edges"]["node_1"][0] == str(actual.leading_edges[0, 0])
    assert tables["edges"]["mean_a"][0] == pytest.approx(actual.leading_edge_weights[::2, 0].mean())
    assert set(tables["nodes"]["time"]) == {0, 1}
    assert tables["scales"]["scale"][-1] == "total weight"
    assert actual.summary().splitlines()[-1].startswith("total weight")


def test_significant_nodes_warns_about_a_time_without_node_tests():
    result = multiscale_test(make_cohort(12, 5), np.arange(12) % 2)
    with pytest.warns(UserWarning, match="not tested at time=4, only at 0, 1"):
        assert result.significant_nodes(time=4) == []


@pytest.mark.parametrize("node_count", [8, 24])
def test_multiscale_test_finds_nothing_in_constant_and_private_edges(node_count):
    graphs = make_cohort(20, node_count)
    scale_nodes(graphs, 0, 0)
    graphs[:, [1, 2], [2, 1]] = 0  # absent from every graph
    graphs[1:, [3, 4], [4, 3]] = 0  # present in only one graph
    actual = multiscale_test(graphs, np.arange(20) % 2)
    assert not actual.node_f[:, 0].any()
    assert (actual.node_p[:, 0] == 1).all()
    assert actual.edge_f[1, 2] == 0
    assert actual.edge_p[1, 2] == 1
    assert actual.edge_q[1, 2] == 1
    assert actual.edge_f[3, 4] == pytest.approx(1)
    assert actual.edge_p[3, 4] == 1


def test_multiscale_test_separates_groups_of_equal_graphs():
    actual = multiscale_test(np.repeat(make_cohort(2, 5), 15, axis=0), np.arange(30) // 15)
    np.testing.assert_allclose(actual.f, 1e6)
    assert actual.p_value == actual.edge_p.min() == 0.001


def test_multiscale_test_gives_no_edge_p_values_for_few_effective_clusters():
    with pytest.warns(UserWarning, match="no p-values for edges: the term rests on 3.6"):
        actual = multiscale_test(make_cohort(33, 5), np.arange(33) < 3)
    assert np.isnan([actual.edge_p, actual.edge_p_uncorrected, actual.edge_q]).all()
    assert actual.significant_edges() == []
    assert len(actual.tables()["edges"]["f"]) == 10


def test_multiscale_test_finds_no_effect_in_a_group_of_one():
    graphs = make_cohort(21, 6)
    for member in range(5):
        assert multiscale_test(graphs, np.arange(21) == member, permutations=99).p_value > 0.05


def test_multiscale_test_corrects_the_test_of_each_pair_of_groups():
    graphs = make_cohort(30, 10)
    groups = np.array(list("abc") * 10)
    scale_nodes(graphs[2::3], 4, 0.4)
    result = multiscale_test(graphs, groups)
    differing_pairs = [pair for pair, test in result.pairs.items() if test.p_value <= 0.05]
    assert differing_pairs == [("a", "c"), ("b", "c")]
    assert (result.pair_tables()["pair_edges"]["mean_2"] > 0).all()

    actual = result.pairs["b", "c"]
    expected = multiscale_test(graphs[groups != "a"], groups[groups != "a"])
    np.testing.assert_allclose(actual.edge_effect, expected.edge_effect)
    np.testing.assert_allclose(actual.node_p, np.minimum(3 * expected.node_p, 1))


def test_multiscale_test_names_pairs_that_are_too_small_to_differ():
    with pytest.warns(UserWarning, match="to be significant: a against b$"):
        multiscale_test(make_cohort(14, 5), list("aaabbbcccccccc"))


def test_multiscale_test_names_a_pair_that_shares_no_block():
    groups = list("ab" * 6 + "bc" * 6)
    actual = multiscale_test(make_cohort(24, 5), groups, blocks=np.arange(24) // 12)
    assert list(actual.pairs) == [("a", "b"), ("b", "c")]
    assert actual.notes[0].startswith("no test of a against c")


def test_multiscale_test_of_balanced_repeats_equals_that_of_their_means():
    graphs = make_cohort(24, 6)
    subjects = np.arange(24) % 12
    means = compute_reference_scales(graphs).reshape(5, 2, 2, 6, 36).mean(axis=1)
    between = 3 * np.square(np.diff(means.mean(axis=2), axis=1)).sum(axis=(1, 2))
    expected = between / (6 * means.var(axis=2).sum(axis=(1, 2)) / 10)
    actual = multiscale_test(graphs, subjects // 6, subjects=subjects)
    np.testing.assert_allclose(actual.f, expected)


def test_multiscale_test_tests_signed_graphs_on_their_weights():
    values = np.random.default_rng(0).normal(size=(16, 6, 6))
    values[8:, 1, 2] -= 20
    graphs = values + values.mT
    groups = np.arange(16) // 8
    with pytest.warns(UserWarning, match="only the signed weights were tested.* 16 graphs"):
        actual = multiscale_test(graphs, groups)
    assert actual.times.tolist() == [0]
    assert actual.edge_effect[1, 2] < -0.9
    assert multiscale_test(graphs, groups, times=()).notes == ()
    for negative in ("zero", "abs"):
        assert len(multiscale_test(as_graphs(graphs, negative=negative), groups).times) == 5


def test_multiscale_test_leaves_out_incomplete_graphs():
    graphs = make_cohort(20, 5)
    age = np.r_[np.nan, np.arange(19.0)]
    with pytest.warns(UserWarning, match="left out: .*: graph 0$"):
        actual = multiscale_test(graphs, predictor=age, drop_incomplete=True)
    np.testing.assert_array_equal(actual.f, multiscale_test(graphs[1:], predictor=age[1:]).f)


def test_multiscale_test_progress_rises_to_its_total():
    calls = []
    multiscale_test(
        make_cohort(12, 5), np.arange(12) % 3, progress=lambda *call: calls.append(call)
    )
    assert calls == sorted(calls)
    assert calls[0][0] < calls[-1][0] == calls[-1][1]


@pytest.mark.parametrize(
    ("graphs", "options", "message"),
    [
        (make_cohort(1, 5).repeat(12, axis=0), {}, "all the same"),
        (make_cohort(12, 5), {"times": [-1]}, "positive number"),
        (make_cohort(12, 5), {"permutations": 10**12}, "at most 100,000"),
    ],
)
def test_multiscale_test_rejects_bad_input(graphs, options, message):
    with pytest.raises(InputError, match=message):
        multiscale_test(graphs, np.arange(12) % 2, **options)


@pytest.fixture(scope="module")
def scan_pool():
    return error_rates.ScanPool(error_rates.simulate_scans(100, 8))


@pytest.mark.parametrize("design", error_rates.NULL_DESIGNS)
def test_group_tests_rarely_reject_a_null_study(design, scan_pool):
    draw_study = partial(error_rates.NULL_DESIGNS[design], scan_pool)
    actual = error_rates.measure_rejection_rates(draw_study, study_count=20)
    assert actual.max() <= binom.ppf(0.9995, 20, 0.05) / 20


def test_multiscale_test_ranks_the_corpus_callosum_high_in_mice(data_directory):
    graphs = read_cohort(data_directory / "mice")
    table = pd.read_csv(data_directory / "mice/participants.csv").sort_values("participant_id")
    actual = multiscale_test(
        graphs, list(table["genotype"]), covariates=list(table["sex"]), times=[1], permutations=39
    )
    assert {"120", "286"} <= set(actual.significant_nodes()[:5])


@pytest.mark.parametrize("is_paired", [False, True])
def test_multiscale_test_locates_a_resection_in_swu4(is_paired, data_directory):
    scans = np.load(data_directory / "swu4/swu4_converted.npz")["weights"].astype(float)
    graphs = scans[:60] if is_paired else scans[:120:2]
    hub = graphs.mean(axis=0)[:35, :35][15]
    resected = [15, *np.argsort(-hub)[:4]]
    scale_nodes(graphs[1::2], resected, 0)
    subjects = np.arange(60) // 2 if is_paired else None

    actual = multiscale_test(graphs, np.arange(60) % 2, subjects=subjects, permutations=199)

    assert set(actual.rank_nodes()[:5]) == set(resected)
    assert not (actual.edge_effect[actual.edge_p <= 0.05] > 0).any()
