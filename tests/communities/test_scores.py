"""`modularity`, `signed_modularity` and the `Scorer` behind them."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

from communities.reference import VARIANTS, compute_reference_modularity, make_signed_matrix
from heatwire import modularity, signed_modularity
from heatwire.communities._modularity import Scorer
from heatwire.errors import InputError

OPPOSED_PAIRS = [[0, 1, -1, -1], [1, 0, -1, -1], [-1, -1, 0, 1], [-1, -1, 1, 0]]


def test_signed_modularity_of_opposed_pairs_matches_closed_form():
    assert signed_modularity(OPPOSED_PAIRS, [0, 0, 1, 1]) == pytest.approx(0.5, abs=1e-15)
    assert signed_modularity(OPPOSED_PAIRS, list("bbaa"), variant="monfared") == pytest.approx(1.5)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    "set_signs",
    [lambda matrix: matrix, abs, lambda matrix: -abs(matrix)],
    ids=["mixed", "positive", "negative"],
)
def test_modularity_matches_definition(variant, set_signs):
    rng = np.random.default_rng(0)
    for seed in range(20):
        n_nodes = rng.integers(1, 20)
        matrix = set_signs(make_signed_matrix(n_nodes, seed, density=rng.uniform(0.2, 1)))
        labels = rng.integers(-1, 4, n_nodes) * 1000
        actual = signed_modularity(matrix + np.eye(n_nodes), labels, variant=variant)
        expected = compute_reference_modularity(matrix, labels, variant)
        assert actual == pytest.approx(expected, abs=1e-12)
        actual = modularity(matrix, labels, variant=variant)
        expected = compute_reference_modularity(np.maximum(matrix, 0), labels, variant)
        assert actual == pytest.approx(expected, abs=1e-12)


def test_signed_modularity_matches_bctpy():
    bct = pytest.importorskip("bct")
    for seed in range(10):
        labels = np.random.default_rng(seed).integers(1, 5, 30)
        signed_matrix = make_signed_matrix(30, seed)
        for matrix in (signed_matrix, abs(signed_matrix)):
            _, expected = bct.modularity_und_sign(matrix, labels, "gja")
            assert signed_modularity(matrix, labels) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("resolution", [0, 0.5, 2])
def test_signed_modularity_matches_definition_at_any_resolution(resolution):
    matrix = make_signed_matrix(12, 1)
    labels = np.arange(12) % 3
    actual = signed_modularity(matrix, labels, resolution=resolution)
    expected = compute_reference_modularity(matrix, labels, resolution=resolution)
    assert actual == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("resolution", [0.5, 1])
def test_scorer_matrix_and_single_community_match_definition(resolution):
    matrix = 7 * make_signed_matrix(12, 1)
    labels = np.arange(12) % 3
    scorer = Scorer(matrix[None], resolution=resolution)
    internal_sum = scorer.compute_modularity_matrix()[0][np.equal.outer(labels, labels)].sum()
    expected = compute_reference_modularity(matrix, labels, resolution=resolution)
    assert internal_sum / abs(matrix).sum() == pytest.approx(expected)
    expected = compute_reference_modularity(matrix, np.zeros(12), resolution=resolution)
    assert scorer.score_single_community() == pytest.approx(expected)


def test_signed_modularity_matches_reference_on_real_partition(data_directory):
    variables = loadmat(data_directory / "bctpy/sample_signed_partition.mat")
    labels = next(value for name, value in variables.items() if not name.startswith("_")).ravel()
    matrix = np.load(data_directory / "bctpy/sample_signed.npy")
    assert signed_modularity(matrix, labels) == pytest.approx(0.289910942, abs=1e-9)


def test_signed_modularity_of_stack_takes_shared_or_separate_partitions():
    stack = np.array([make_signed_matrix(9, seed) for seed in range(4)])
    labels = np.random.default_rng(0).integers(3, size=(4, 9))
    expected = [signed_modularity(matrix, row) for matrix, row in zip(stack, labels, strict=True)]
    assert signed_modularity(stack, labels).tolist() == expected
    assert signed_modularity(list(stack), labels[0])[0] == expected[0]
    assert signed_modularity(stack.tolist(), labels).tolist() == expected


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 1], {}, "4 nodes"),
        ([[0, 1, 2], [3]], {}, "one label per node"),
        ([0, 1, np.nan, 1], {}, "missing"),
        ([0, 0, 1, 1], {"variant": "newman"}, "standard"),
        ([0, 0, 1, 1], {"resolution": np.nan}, "resolution"),
        ([0, 0, 1, 1], {"resolution": 2, "variant": "monfared"}, "only"),
    ],
)
def test_signed_modularity_rejects_invalid_input(labels, options, message):
    with pytest.raises(InputError, match=message):
        signed_modularity(OPPOSED_PAIRS, labels, **options)


def test_signed_modularity_matches_partition_by_node_name():
    frame = pd.DataFrame(OPPOSED_PAIRS, list("abcd"), list("abcd"))
    by_name = {"a": 0, "c": 1, "b": 0, "d": 1}
    by_position = pd.Series([0, 0, 1, 1])
    for labels in (by_name, pd.Series(by_name), [{"c", "d"}, {"b", "a"}], by_position):
        assert signed_modularity(frame, labels) == pytest.approx(0.5)
    assert signed_modularity(OPPOSED_PAIRS, by_position[[0, 2, 1, 3]]) == pytest.approx(0.5)
    with pytest.raises(InputError, match="Nothing in the partition matches d"):
        signed_modularity(frame, pd.Series([0, 0, 1, 1], list("abce")))
    with pytest.raises(InputError, match="names 5 nodes"):
        signed_modularity(frame, by_name | {"e": 1})
    with pytest.raises(InputError, match="several communities"):
        signed_modularity(frame, [{"a", "b", "c"}, {"c", "d"}])
