"""Values known in closed form or from many-digit arithmetic, and the paper's claims."""

import itertools

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import heatwire as hw
from diffusion_reference import replace_weight
from ill_conditioned_graphs import make_complete, make_lognormal, make_path

pytestmark = pytest.mark.usefixtures("instruction_set")


def compute_deletion_distances(weights, edge):
    """The distance and time from `gdd`, then from `edp`."""
    pair = hw.gdd(weights, replace_weight(weights, edge, 0))
    ranked = hw.edp(weights, edges=[edge])
    return [(pair.distance, pair.time), (ranked.distance[0], ranked.time[0])]


@pytest.mark.parametrize(
    ("edge", "distance", "time"),
    [
        ((0, 5), 0.2767860553284, 2.080458),
        ((2, 3), 0.1859032006180, 0.2554128),
        ((0, 4), 0.1686394716026, 0.2369179),
        ((0, 1), 0.1515396859414, 0.2118885),
    ],
)
def test_deletion_distance_matches_reference_on_barbell(edge, distance, time):
    for actual in compute_deletion_distances(hw.barbell(5, 2), edge):
        assert actual == (approx(distance, rel=1e-8), approx(time, rel=1e-6))


def test_gdd_finds_higher_of_two_peaks():
    actual = hw.gdd(make_path([1e4, 1, 1]), make_path([1e3, 1, 1.5]))
    assert actual.distance == approx(0.6967927681613, rel=1e-8)
    assert actual.time == approx(1.279089e-4, rel=1e-6)


@pytest.mark.parametrize("n", [3, 4, 10, 57, 200])
def test_deletion_distance_matches_closed_form_on_complete_graph(n):
    distance = 2 / n * (1 - 2 / n) ** (n / 2 - 1)
    time = np.log(n / (n - 2)) / 2
    for actual in compute_deletion_distances(make_complete(None, n), (0, 1)):
        assert actual == (approx(distance, rel=1e-8), approx(time, rel=1e-6))


def test_gdd_matches_closed_form_on_two_nodes():
    pair = hw.gdd(make_path([1]), make_path([2]))
    changed = hw.reweight_edges(make_path([1]), [(0, 1)], 2)
    assert [float(pair), changed.distance[0]] == approx([0.25, 0.25], rel=1e-8)
    assert [pair.time, changed.time[0]] == approx([np.log(2) / 2] * 2, rel=1e-6)


@pytest.mark.parametrize("n", [2, 3, 12, 300])
def test_deletion_distance_of_cut_edge_is_one(n):
    weights = make_path(np.random.default_rng(n).lognormal(size=n - 1))
    for distance, time in compute_deletion_distances(weights, (n // 2 - 1, n // 2)):
        assert distance == approx(1, rel=1e-12)
        assert time == np.inf


def test_reweight_edges_joins_components():
    disconnected = hw.barbell(4, 0)
    joined = hw.reweight_edges(disconnected, [(0, 4)], 1e-3)
    assert joined.distance[0] == 1
    assert joined.time[0] == np.inf
    assert joined.per_weight[0] == 1e3
    connected = replace_weight(disconnected, (0, 4), 1e-3)
    assert hw.gdd(disconnected, connected).distance == approx(1, rel=1e-12)


def test_edp_bridge_ratio_increases_with_size():
    distances = [
        hw.edp(hw.barbell(n, 2), edges=[(0, n), (2, 3)]).distance for n in (4, 5, 10, 20, 50)
    ]
    ratios = [bridge / inside for bridge, inside in distances]
    assert ratios == approx([1.176100, 1.488872, 3.131302, 6.495803, 16.666417], abs=1e-6)
    assert ratios == sorted(ratios)


def test_gdd_satisfies_metric_axioms():
    rng = np.random.default_rng(0)
    graphs = [make_lognormal(rng, 7, density=0.5) for _ in range(8)]
    distances = np.array(
        [[hw.gdd(weights, other).distance for other in graphs] for weights in graphs]
    )
    assert ((distances == 0) == np.eye(8)).all()
    assert distances == approx(distances.T, rel=1e-9)
    for i, j, k in itertools.permutations(range(8), 3):
        assert distances[i, k] <= distances[i, j] + distances[j, k]


def test_gdd_curve_curvature_at_time_zero_matches_laplacians():
    rng = np.random.default_rng(1)
    weights = make_lognormal(rng, 9)
    other = make_lognormal(rng, 9)
    step = 1e-12
    value_at_zero, value_at_step = hw.gdd_curve(weights, other, [0, step])
    assert value_at_zero == 0
    expected = 2 * ((hw.laplacian(weights) - hw.laplacian(other)) ** 2).sum()
    assert 2 * value_at_step / step**2 == approx(expected, rel=1e-8)


@pytest.mark.parametrize("weight", [1e-200, 0.3, 1e200])
def test_edd_of_deletion_is_proportional_to_weight(weight):
    weights = replace_weight(hw.barbell(4, 2), (0, 4), weight)
    actual = hw.edd(weights, replace_weight(weights, (0, 4), 0))
    assert actual / weight == approx(np.sqrt(2), rel=1e-14)
