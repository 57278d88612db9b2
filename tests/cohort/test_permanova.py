"""`permanova`, against classical tests and a reference bootstrap."""

import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import f_oneway, kstest, linregress, ttest_ind, ttest_rel

from bootstrap_reference import ReferenceBootstrap, build_example_model, correct_by_maximum
from heatwire import InputError, permanova

pytestmark = pytest.mark.filterwarnings("ignore:(left out|too few|groups with)")


def compute_distances(points, metric="euclidean"):
    return squareform(pdist(np.reshape(points, (len(points), -1)), metric))


@pytest.mark.parametrize(
    ("graph_count", "group_count"), [(7, 2), (32, 4), (301, 8), (300, 25), (120, 60)]
)
def test_permanova_statistic_matches_scikit_bio(graph_count, group_count):
    skbio = pytest.importorskip("skbio")
    rng = np.random.default_rng(graph_count)
    groups = np.r_[:group_count, rng.integers(group_count, size=graph_count - group_count)]
    points = rng.normal(size=(graph_count, 5)) + 0.2 * (groups[:, None] % 2)
    distances = compute_distances(points, "cityblock")
    expected = skbio.stats.distance.permanova(skbio.DistanceMatrix(distances), groups, None, 0)
    actual = permanova(distances, groups)
    assert actual.statistic == pytest.approx(expected["test statistic"], rel=1e-10)


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_permanova_of_one_variable_is_the_analysis_of_variance(scale):
    values = np.random.default_rng(0).normal(size=20)
    samples = [values[group::3] for group in range(3)]
    actual = permanova(compute_distances(values) * scale, np.arange(20) % 3)
    assert actual.statistic == pytest.approx(f_oneway(*samples).statistic)
    between = sum(len(sample) * (sample.mean() - values.mean()) ** 2 for sample in samples)
    assert actual.r_squared == pytest.approx(between / (20 * values.var()))
    assert actual.adjusted_r_squared == pytest.approx(1 - (1 - actual.r_squared) * 19 / 17)
    assert actual.df_between == 2
    assert actual.df_within == 17
    assert actual.cluster_count == 20


def test_permanova_of_a_predictor_is_the_regression():
    values, age = np.random.default_rng(0).normal(size=(2, 24))
    actual = permanova(compute_distances(values), predictor=age)
    expected = linregress(age, values)
    assert actual.statistic == pytest.approx((expected.slope / expected.stderr) ** 2)
    assert actual.r_squared == pytest.approx(expected.rvalue**2)


def test_permanova_robust_f_is_welchs_if_the_smaller_group_is_noisier():
    is_patient = np.arange(40) < 10
    values = np.random.default_rng(0).normal(size=40) * np.where(is_patient, 3, 1)
    expected = ttest_ind(values[:10], values[10:], equal_var=False)
    actual = permanova(compute_distances(values), is_patient)
    assert actual.robust_f == pytest.approx(expected.statistic**2)
    assert actual.p_value == pytest.approx(expected.pvalue, abs=0.06)


@pytest.mark.parametrize("group_count", [2, 25])
def test_permanova_finds_no_effect_in_equal_distances(group_count):
    assert permanova(1 - np.eye(200), np.arange(200) % group_count).p_value > 0.4


@pytest.mark.parametrize("kind", ["three groups", "many groups", "predictor", "interaction"])
@pytest.mark.parametrize("outlier_factor", [1, 1e3])
def test_permanova_matches_refitting_every_resample(kind, outlier_factor):
    points = np.random.default_rng(0).normal(size=(150, 6))
    points[90:] += points[:60]
    points[0] *= outlier_factor
    options, model = build_example_model(kind, 150)
    expected = ReferenceBootstrap(*model, points, resample_count=99, seed=0).compute_f(points)
    actual = permanova(compute_distances(points), **options, permutations=99)
    assert actual.robust_f == pytest.approx(expected[0], rel=1e-9)
    assert actual.p_value == pytest.approx(correct_by_maximum([expected])[0], abs=0.011)


def test_permanova_holds_one_working_matrix():
    distances = compute_distances(np.random.default_rng(0).normal(size=1500))
    permanova(distances[:9, :9], np.arange(9) % 3)  # excludes lazy imports from the peak
    tracemalloc.start()
    permanova(distances, np.arange(1500) % 3, permutations=49)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1.5 * distances.nbytes


def test_permanova_spread_is_the_standard_deviation_of_each_group():
    values = np.random.default_rng(0).normal(size=301)
    groups = np.r_[np.arange(300) % 2, 2]
    actual = permanova(compute_distances(values), groups).spread
    expected = [values[groups == group].std(ddof=1) for group in (0, 1)]
    np.testing.assert_allclose(list(actual.values()), [*expected, np.nan])


@pytest.mark.parametrize("kind", ["independent", "between subjects", "within subjects"])
def test_permanova_p_values_are_uniform_without_an_effect(kind):
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(30), 1 if kind == "independent" else [2, 3, 4] * 10)
    groups = np.arange(len(subjects)) % 2 if kind == "within subjects" else subjects // 12
    p_values = []
    for seed in range(100):
        points = 3 * rng.normal(size=(30, 4))[subjects] + rng.normal(size=(len(subjects), 4))
        distances = compute_distances(points)
        result = permanova(distances, groups, subjects=subjects, permutations=199, seed=seed)
        p_values.append(result.p_value - rng.random() / 200)
    assert kstest(p_values, "uniform").pvalue > 0.01


def test_permanova_uses_every_scan_of_a_subject():
    rng = np.random.default_rng(1)
    subjects = rng.permutation(np.r_[np.arange(140) % 70, rng.integers(70, size=30)])
    actual = permanova(compute_distances(rng.normal(size=170)), subjects % 3, subjects=subjects)
    assert actual.group_sizes == {"0": 24, "1": 23, "2": 23}
    assert actual.df_within == 167
    assert actual.cluster_count == 70
    assert actual.notes == ()


@pytest.mark.parametrize("repeat_count", [1, 2])
def test_permanova_of_two_conditions_is_the_paired_t_test(repeat_count):
    rng = np.random.default_rng(2)
    values = 1000 * rng.normal(size=(12, 1, 1)) + rng.normal(size=(12, 2, repeat_count))
    values[:, 1] += 1
    subjects, conditions, _ = np.indices(values.shape).reshape(3, -1)
    actual = permanova(compute_distances(values.ravel()), conditions, subjects=subjects)
    expected = ttest_rel(*values.mean(axis=2).T)
    assert actual.robust_f == pytest.approx(expected.statistic**2)
    assert actual.p_value == pytest.approx(expected.pvalue, abs=0.03)


@pytest.mark.parametrize("option", ["subjects", "blocks"])
def test_permanova_enumerates_the_signs_of_few_pairs(option):
    differences = np.random.default_rng(0).normal(0.7, size=8)
    distances = compute_distances(np.r_[np.zeros(8), differences])
    actual = permanova(distances, np.arange(16) // 8, **{option: np.arange(16) % 8})
    signs = np.array(list(product([-1, 1], repeat=8)))
    expected = np.mean(abs(signs @ differences) >= abs(differences.sum()) - 1e-9)
    assert actual.p_value == expected
    assert actual.permutations == 127


def test_permanova_with_subjects_as_blocks_ignores_unpaired_scans():
    values = np.random.default_rng(0).normal(size=24)
    subjects = np.r_[np.arange(20) // 2, 10:14]
    distances = compute_distances(values)
    with pytest.warns(UserWarning, match="left out.*: 20, 21, 22, 23$"):
        actual = permanova(distances, np.arange(24) % 2, subjects=subjects, blocks=subjects)
    expected = ttest_rel(values[:20:2], values[1:20:2]).statistic ** 2
    assert actual.statistic == pytest.approx(expected)
    assert actual.robust_f == pytest.approx(expected)


def test_permanova_gives_an_infinite_ratio_for_separate_groups_of_equal_graphs():
    groups = np.arange(20) // 10
    actual = permanova(compute_distances(groups), groups)
    assert actual.statistic == np.inf
    assert actual.p_value == 0.001


def test_permanova_matches_labels_by_name():
    names = list("abcdef")
    groups = list("xxxyyy")
    frame = pd.DataFrame(compute_distances([0, 1, 2, 5, 6, 9]), names, names)
    expected = permanova(frame.to_numpy(), groups).to_frame()
    shuffled = pd.Series(groups, names).iloc[[0, 3, 1, 4, 2, 5]]
    for labels in (shuffled, shuffled.to_dict(), pd.Series(groups)):
        assert permanova(frame[names[::-1]], labels).to_frame().equals(expected)


def test_permanova_progress_reaches_the_total():
    calls = []
    permanova(
        compute_distances(range(100)), ["a", "b"] * 50, progress=lambda *call: calls.append(call)
    )
    assert len(calls) > 1
    assert calls[-1] == (999, 999)


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        ([0, 0, 0, 0], {}, "two or more"),
        ([0, 1, 2, 3], {}, "group of its own"),
        ([0, 0, 1], {}, "3 values .* 4 are needed"),
        ([0, 0, 1, np.nan], {}, "no value for 3"),
        (["a", None, "b", "n/a"], {}, "no value for 1, 3"),
        ("aabb", {}, "one value for each"),
        (np.eye(4), {}, "one column"),
        ([0, 1, 0, 1], {"subjects": [0, 0, 0, 0]}, "the same subject"),
        ([0, 1, 0, 0], {"blocks": [0, 0, 1, 2]}, "more columns than 4 graphs"),
        ([0, 0, 1, 1], {"permutations": 0}, "at least 1"),
        ([0, 0, 1, 1], {"seed": -1}, "at least 0"),
    ],
)
def test_permanova_rejects_bad_designs(groups, options, message):
    with pytest.raises(InputError, match=message):
        permanova(compute_distances(range(4)), groups, **options)


def test_permanova_rejects_conditions_that_are_equal_in_every_subject():
    subjects = np.arange(24) // 2
    with pytest.raises(InputError, match="all the same"):
        permanova(compute_distances(np.sqrt(subjects)), np.arange(24) % 2, subjects=subjects)


def test_permanova_rejects_equal_graphs():
    with pytest.raises(InputError, match="all the same"):
        permanova(np.zeros((4, 4)), [0, 0, 1, 1])
