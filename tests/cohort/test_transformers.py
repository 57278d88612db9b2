"""The scikit-learn transformers."""

import pickle

import numpy as np
import pytest

from heatwire import Graph, as_graph, edd, edp, gdd
from heatwire.errors import InputError
from inputs.samples import fill_nodes

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from heatwire.cohort.transformers import EDPFeatures, PrototypeDistances

# Of the 12 graphs in the `scans` fixture.
GROUPS = np.arange(12) // 6
SUBJECTS = np.arange(12) // 2

parametrize_transformers = pytest.mark.parametrize(
    "transformer",
    [PrototypeDistances(), PrototypeDistances(4), EDPFeatures(), EDPFeatures("nodes")],
    ids=repr,
)


@pytest.fixture
def stack(scans):
    return np.stack(list(scans.values()))


# The other checks feed an estimator 2-D tables, which are not cohorts.
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_transformers_unfitted",
        "check_get_feature_names_out_error",
    ],
)
@pytest.mark.parametrize("transformer_class", [PrototypeDistances, EDPFeatures])
def test_transformer_passes_sklearn_checks(transformer_class, check):
    getattr(estimator_checks, check)(transformer_class.__name__, transformer_class())


@parametrize_transformers
def test_transform_rows_are_independent(transformer, stack):
    fitted = clone(transformer)
    expected = fitted.fit_transform(stack)
    unpickled = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_allclose(unpickled.transform(list(stack[::-1])), expected[::-1], rtol=1e-8)
    np.testing.assert_allclose(unpickled.transform(stack[3:4]), expected[3:4], rtol=1e-8)
    frame = fitted.set_output(transform="pandas").transform(stack)
    assert list(frame) == list(fitted.get_feature_names_out())
    with pytest.raises(NotFittedError):
        clone(fitted).transform(stack)


@parametrize_transformers
def test_transform_aligns_nodes_to_fit(transformer, stack):
    labels = [f"region {index}" for index in range(12)]
    fitted = clone(transformer).fit([Graph(weights, labels) for weights in stack[:8]])
    reversed_nodes = [Graph(weights[::-1, ::-1], labels[::-1]) for weights in stack[8:]]
    assert np.array_equal(fitted.transform(reversed_nodes), fitted.transform(stack[8:]))
    with pytest.raises(InputError, match="different nodes"):
        fitted.transform([Graph(stack[0], ["other", *labels[1:]])])
    incomplete = fill_nodes(stack[0], [2], np.nan)
    with pytest.raises(InputError, match="differ in the nodes region 2"):
        fitted.transform([as_graph(incomplete, labels=labels, missing="drop")])


@parametrize_transformers
def test_transformer_separates_groups_in_cross_validation(transformer, stack):
    model = make_pipeline(transformer, StandardScaler(), LogisticRegression())
    folds = cross_validate(model, stack, GROUPS, groups=SUBJECTS, cv=LeaveOneGroupOut())
    assert folds["test_score"].mean() == 1


def test_prototype_distances_draws_from_training_fold(scans):
    graphs = [Graph(weights, name=name) for name, weights in scans.items()]
    model = make_pipeline(PrototypeDistances(8), LogisticRegression())
    folds = cross_validate(model, graphs, GROUPS, cv=3, return_estimator=True, return_indices=True)
    for fitted, train in zip(folds["estimator"], folds["indices"]["train"], strict=True):
        actual = [prototype.name for prototype in fitted[0].prototypes_]
        assert actual == [graphs[index].name for index in train]


@pytest.mark.parametrize(("metric", "compute_distance"), [("gdd", gdd), ("edd", edd)])
def test_prototype_distances_measures_against_fixed_prototypes(stack, metric, compute_distance):
    normalized = [weights / weights.sum() for weights in stack]
    expected = [
        [float(compute_distance(graph, prototype)) for prototype in normalized[:2]]
        for graph in normalized[2:5]
    ]
    transformer = PrototypeDistances(stack[:2], metric=metric, normalize="sum")
    np.testing.assert_allclose(transformer.fit_transform(stack[2:5]), expected, rtol=1e-8)


def test_edp_features_selects_edges_in_fit(stack):
    train = stack[:4].copy()
    test = stack[4].copy()
    train[:, [0, 1], [1, 0]] = 0  # absent from every training graph
    train[0, [0, 2], [2, 0]] = 0  # absent from one training graph
    test[[0, 3], [3, 0]] = 0
    fitted = EDPFeatures().fit(train)
    expected = edp(test)
    assert fitted.edges_[:2].tolist() == [[0, 2], [0, 3]]
    assert EDPFeatures(min_presence=1).fit(train).edges_[0].tolist() == [0, 3]
    np.testing.assert_allclose(fitted.transform([test])[0], expected.matrix[*fitted.edges_.T])
    np.testing.assert_allclose(EDPFeatures("nodes").fit_transform([test])[0], expected.node_mean)
    np.testing.assert_allclose(EDPFeatures("adjusted").fit_transform([test])[0], expected.adjusted)


def test_transformer_uses_laplacian_and_time(stack):
    options = {"laplacian": "normalized", "time": 3}
    distances = PrototypeDistances(stack[:1], **options).fit_transform(stack[1:2])
    assert distances.item() == pytest.approx(gdd(*stack[:2], **options).distance)
    features = EDPFeatures(**options).fit_transform(stack[:1])
    np.testing.assert_allclose(features[0], edp(stack[0], **options).edp)


@pytest.mark.parametrize(
    ("features", "absent_count"), [("edges", 11), ("adjusted", 11), ("nodes", 1)]
)
def test_edp_features_fills_absent_values(stack, features, absent_count):
    stack[0] = fill_nodes(stack[0], [0], 0)
    is_absent = np.isnan(EDPFeatures(features, absent=np.nan).fit_transform(stack))
    assert is_absent.sum(axis=1).tolist() == [absent_count] + [0] * 11
    assert np.array_equal(EDPFeatures(features).fit_transform(stack) == 0, is_absent)
    model = make_pipeline(EDPFeatures(features), StandardScaler(), LogisticRegression())
    assert model.fit(stack, GROUPS).score(stack, GROUPS) > 0.9


@pytest.mark.parametrize(
    ("transformer", "message"),
    [
        (PrototypeDistances(13), "12 training graphs"),
        (PrototypeDistances(0.5), "whole number"),
        (PrototypeDistances(metric="l2"), "'gdd' or 'edd'"),
        (EDPFeatures("links"), "'edges', 'adjusted' or 'nodes'"),
        (EDPFeatures(min_presence=2), "0 to 1"),
    ],
)
def test_fit_rejects_invalid_parameters(transformer, message, stack):
    with pytest.raises(InputError, match=message):
        transformer.fit(stack)
