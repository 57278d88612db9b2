"""`deviations`, which scores each patient against the controls."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from bootstrap_reference import compute_reference_scales
from cohort.samples import make_cohort, scale_nodes
from heatwire import Graph, InputError, deviations
from heatwire.synthetic import connectome

pytestmark = pytest.mark.filterwarnings("ignore:too few controls")


def compute_reference_distances(scales, columns):
    """Return d by a direct fit, of shape (graphs, times, nodes + 1), with the whole graph last."""
    residual_maker = np.eye(len(columns)) - columns @ np.linalg.pinv(columns)
    squares = np.square(np.einsum("gh,thij->gtij", residual_maker, scales)).sum(axis=3)
    squares = np.dstack([squares, squares.sum(axis=2)])
    return np.sqrt(squares / residual_maker.diagonal()[:, None, None])


def compute_reference_z(distances):
    """Return the normal score of the first row among the others."""
    patient, *controls = -1 / distances
    standard_error = np.std(controls, axis=0, ddof=1) * np.sqrt(1 + 1 / len(controls))
    t = (patient - np.mean(controls, axis=0)) / standard_error
    return stats.norm.isf(stats.t.sf(t, len(controls) - 1))


@pytest.mark.parametrize("has_covariates", [False, True])
def test_deviations_match_fitting_each_patient_with_the_controls(has_covariates):
    graphs = make_cohort(16, 7)
    scale_nodes(graphs[0], 3, 0.3)
    age = np.random.default_rng(1).normal(40, 10, 16)
    is_male = np.arange(16) % 2
    covariates = {"age": age, "sex": np.where(is_male, "M", "F")} if has_covariates else None
    columns = np.column_stack([np.ones(16), age, is_male]) if has_covariates else np.ones((16, 1))
    scales = compute_reference_scales(graphs)[:3]  # the weights, and times 1 and 4

    actual = deviations(graphs[:2], graphs[2:], covariates=covariates, times=(1, 4))

    for patient in range(2):
        rows = np.r_[patient, 2:16]
        distances = compute_reference_distances(scales[:, rows], columns[rows])
        expected_z = compute_reference_z(distances)
        assert_allclose(np.c_[actual.node_z[patient], actual.z[patient]], expected_z, atol=1e-8)
        statistics = stats.zscore(distances)
        maxima = statistics[..., -1].max(axis=1)
        assert actual.p_value[patient] == (maxima >= maxima[0]).mean()
        maxima = statistics[..., :-1].max(axis=(1, 2))
        expected_p = (maxima >= statistics[0, :, :-1, None]).mean(axis=2)
        assert_allclose(actual.node_p[patient], expected_p)

        # The t of a prediction error is that of an indicator column for the patient.
        augmented = np.column_stack([rows == patient, columns[rows]])
        coefficients, squares, rank, _ = np.linalg.lstsq(augmented, graphs[rows].sum(axis=2))
        df = len(rows) - rank
        t = coefficients[0] / np.sqrt(squares / df * np.linalg.inv(augmented.T @ augmented)[0, 0])
        assert_allclose(actual.strength_z[patient], stats.norm.ppf(stats.t.cdf(t, df)), atol=1e-8)
    control_distances = compute_reference_distances(scales[:, 2:], columns[2:])[..., -1]
    assert_allclose(actual.control_z[0], compute_reference_z(control_distances), atol=1e-8)
    assert actual.node_peak_z[0].argmax() == actual.strength_z[0].argmin() == 3
    assert "least is 0.0667" in actual.notes[0]


def test_deviations_p_values_of_exchangeable_graphs_are_exactly_uniform():
    graphs = make_cohort(10, 6)
    results = [deviations(graphs[index], np.delete(graphs, index, axis=0)) for index in range(10)]
    expected = np.arange(1, 11) / 10
    assert_allclose(sorted(result.p_value[0] for result in results), expected)
    assert_allclose(sorted(result.node_p.min() for result in results), expected)


def test_deviations_do_not_flag_older_patients_given_age():
    flag_rates = {"adjusted": [], "unadjusted": [], "nodes": [], "strengths": []}
    for seed in range(20):
        age = np.r_[np.full(20, 2), np.random.default_rng(seed).normal(size=39)]
        graphs = make_cohort(59, 8, seed) + 0.15 * age[:, None, None] * connectome(8).weights
        adjusted = deviations(graphs[:20], graphs[20:], covariates=age, times=())
        flag_rates["adjusted"].append(adjusted.p_value <= 0.05)
        flag_rates["nodes"].append(adjusted.node_z > 1.645)
        flag_rates["strengths"].append(abs(adjusted.strength_z) > 1.96)
        unadjusted = deviations(graphs[:20], graphs[20:], times=())
        flag_rates["unadjusted"].append(unadjusted.p_value <= 0.05)
    assert np.mean(flag_rates.pop("unadjusted")) > 0.1
    assert max(map(np.mean, flag_rates.values())) < 0.075


def test_deviations_align_by_label_and_score_constant_nodes():
    graphs = make_cohort(9, 6)
    labels = list("abcdef")
    scale_nodes(graphs, 5, 0)
    controls = [Graph(weights, labels) for weights in graphs[1:]]
    actual = deviations(Graph(graphs[0, ::-1, ::-1], labels[::-1]), controls)
    assert_allclose(actual.node_z[..., ::-1], deviations(graphs[0], controls).node_z)
    assert not actual.node_z[..., 0].any()
    assert actual.strength_z[0, 0] == 0
    connected = deviations(make_cohort(1, 6), controls)
    assert connected.node_z[0, 0, 5] == connected.strength_z[0, 5] == np.inf


def test_deviations_score_a_control_against_the_others():
    graphs = make_cohort(7, 6)
    with pytest.warns(UserWarning, match="among the controls"):
        actual = deviations(graphs[[4, 0]], graphs[1:])
    expected_results = [
        deviations(graphs[4], graphs[[1, 2, 3, 5, 6]]),
        deviations(graphs[0], graphs[1:]),
    ]
    for index, expected in enumerate(expected_results):
        for field in ("z", "node_z", "strength_z", "p_value", "node_p"):
            assert_allclose(getattr(actual, field)[index], getattr(expected, field)[0])


def test_deviations_match_covariates_by_name():
    graphs = dict(zip("abcdefghij", make_cohort(10, 5), strict=True))
    age = pd.Series(np.linspace(20, 65, 10) ** 1.1, list(graphs))
    patients = {"a": graphs.pop("a")}
    actual = deviations(patients, graphs, covariates=age[::-1])
    assert_array_equal(actual.z, deviations(patients, graphs, covariates=age.to_numpy()).z)


def test_deviations_name_graphs_without_comparable_controls():
    graphs = dict(zip("abcdefghij", make_cohort(10, 5), strict=True))
    patients = {name: graphs.pop(name) for name in "ab"}
    with pytest.warns(UserWarning, match="left out") as warnings:
        actual = deviations(patients, graphs, covariates={"site": list("xzzxxxyyyy")})
    assert actual.names == ("a",)
    assert len(actual.control_z) == 7
    assert [str(warning.message)[-3:] for warning in warnings[:2]] == [": c", ": b"]
    with pytest.raises(InputError, match="cannot predict a, b"):
        deviations(patients, graphs, covariates={"site": list("zzxxxxyyyy")})


def test_deviations_drop_graphs_with_missing_covariates():
    graphs = make_cohort(12, 5)
    age = np.linspace(20, 65, 12)
    age[[0, 5]] = -999
    with pytest.raises(InputError, match="missing_codes"):
        deviations(graphs[:2], graphs[2:], covariates=age)
    with pytest.warns(UserWarning, match="left out"):
        actual = deviations(
            graphs[:2], graphs[2:], covariates=age, missing_codes=-999, drop_incomplete=True
        )
    complete_graphs = graphs[age > 0]
    expected = deviations(complete_graphs[0], complete_graphs[1:], covariates=age[age > 0])
    assert_allclose(actual.z, expected.z)


def test_deviations_reject_too_many_covariates():
    graphs = make_cohort(5, 5)
    with pytest.raises(InputError, match="too few for the covariates"):
        deviations(graphs[0], graphs[1:], covariates=np.random.default_rng(0).normal(size=(5, 2)))


def test_deviations_score_only_the_weights_of_signed_graphs():
    graphs = make_cohort(10, 5) * np.outer([1, -1, 1, 1, 1], [1, -1, 1, 1, 1])
    with pytest.warns(UserWarning, match="signed weights"):
        actual = deviations(graphs[0], graphs[1:])
    assert_array_equal(actual.z, deviations(graphs[0], graphs[1:], times=()).z)
