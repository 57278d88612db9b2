"""The stated accuracy, against references that share no method with the library."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, expm

import heatwire as hw
from accuracy_sweep import LAPLACIANS, iter_checks
from diffusion_reference import Diffusion, DoubleReference, Reference, replace_weight
from heatwire import _core
from ill_conditioned_graphs import (
    FAMILIES,
    get_tolerance,
    make_cycle,
    make_disconnected,
    make_geometric_cycle,
    make_log_uniform,
    make_lognormal,
    make_nested_clusters,
    make_path,
)

parametrize_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)


def assert_accurate(checks):
    assert checks
    assert [check for check in checks if not check.error <= check.tolerance] == []


@parametrize_family
@pytest.mark.parametrize(("seed", "laplacian"), list(enumerate(LAPLACIANS)))
def test_distances_are_accurate_on_small_ill_conditioned_graphs(
    family, seed, laplacian, monkeypatch
):
    # The reference is the slow part, so the families take the instruction sets in turn.
    instruction_sets = _core.instruction_sets()
    index = (FAMILIES.index(family) + seed) % len(instruction_sets)
    monkeypatch.setenv("HEATWIRE_SIMD", instruction_sets[index])
    checks = iter_checks(family, seed, node_count=7, laplacian=laplacian, deletion_count=2)
    assert_accurate(list(checks))


@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize("family", [make_lognormal, make_disconnected])
def test_distances_are_accurate_on_graphs_with_spectral_bands(family, laplacian):
    assert_accurate(list(iter_checks(family, seed=0, node_count=64, laplacian=laplacian)))


def test_double_reference_matches_exact_reference():
    rng = np.random.default_rng(0)
    weights = make_lognormal(rng, 9)
    for other in (make_lognormal(rng, 9), replace_weight(weights, (0, 1), weights[0, 1] + 1e-12)):
        exact = Reference([weights, other])
        double = DoubleReference([weights, other])
        assert_allclose(double.compute_distance(other), exact.compute_distance(other), rtol=1e-10)
        assert_allclose(
            double.compute_difference(other, 0.3), exact.compute_difference(other, 0.3), rtol=1e-10
        )


@pytest.mark.parametrize("error", [RuntimeError("a fault"), hw.InputError("another refusal")])
def test_accuracy_sweep_fails_on_unexpected_error(error):
    with (
        mock.patch.object(hw, "gdd", autospec=True, side_effect=error),
        pytest.raises((RuntimeError, AssertionError)),
    ):
        assert_accurate(list(iter_checks(make_nested_clusters, seed=1, node_count=7)))


def test_core_panic_raises_runtime_error():
    """The public calls never pass on a matrix that is not square, so the core trusts its shape."""
    with pytest.raises(RuntimeError, match="fault in heatwire"):
        _core.heat_kernel(np.ones((4, 3)), "combinatorial", np.ones(1), (1, None))


@parametrize_family
@pytest.mark.usefixtures("instruction_set")
def test_edp_matches_gdd_of_each_deletion(family):
    """Only graphs of this size have eigenvalues close enough to be condensed into bands."""
    rng = np.random.default_rng(FAMILIES.index(family))
    weights = family(rng, 45)
    result = hw.edp(weights)
    for index in [*np.argsort(-result.distance)[:3], *rng.choice(len(result.edges), 10)]:
        other = replace_weight(weights, result.edges[index], 0)
        expected = hw.gdd(weights, other).distance
        assert_allclose(result.distance[index], expected, rtol=get_tolerance(weights, other))


def test_edp_with_spectral_bands_matches_reference():
    weights = make_lognormal(np.random.default_rng(5), 24, sigma=0.5)
    result = hw.edp(weights)
    reference = Reference([weights])
    for index in (result.distance.argmin(), result.distance.argmax()):
        expected = reference.compute_distance(replace_weight(weights, result.edges[index], 0))
        assert_allclose(result.distance[index], expected, rtol=1e-8)


def test_edp_matches_reference_for_near_bridge_with_late_peak():
    weights = replace_weight(make_path(10.0 ** np.arange(14)), (0, 14), 1)
    result = hw.edp(weights)
    reference = Reference([weights])
    expected = [
        reference.compute_distance(replace_weight(weights, edge, 0)) for edge in result.edges[-4:]
    ]
    assert_allclose(result.distance[-4:], expected, rtol=1e-6)


@pytest.mark.parametrize(("weak_weight", "has_weak_partner"), [(1e-20, False), (1e-30, True)])
def test_edp_normalized_matches_reference_for_weak_node_between_clusters(
    weak_weight, has_weak_partner
):
    """Node 6 has a tiny strength, and its edge to the other triangle is far weaker still."""
    clusters = np.array([0, 0, 0, 1, 1, 1, 2, 3])
    weights = make_lognormal(np.random.default_rng(0), 8, sigma=0.3, density=1)
    weights *= np.where(clusters[:, None] == clusters, 1, 1e-14 * weak_weight)
    weights = replace_weight(weights, (3, 6), weak_weight)
    weights = replace_weight(weights, (7, 6 if has_weak_partner else 4), 5 * weak_weight)
    intact = Diffusion(weights, normalized_by=weights)
    changed = Diffusion(replace_weight(weights, (0, 6), 0), normalized_by=weights)
    reference = Reference([intact, changed])
    options = {"edges": [(0, 6)], "laplacian": "normalized"}
    assert_allclose(
        hw.edp(weights, **options).distance, reference.compute_distance(changed), rtol=1e-6
    )
    slow = hw.edp(weights, time="slow", **options)
    assert_allclose(slow.distance, reference.compute_difference(changed, slow.time[0]), rtol=1e-6)


def test_edp_normalized_nested_clusters_matches_tract_lesion():
    rng = np.random.default_rng(235)
    weights = make_nested_clusters(rng, rng.integers(32, 70))
    fractions = replace_weight(np.zeros_like(weights), (29, 56), 1)
    actual = hw.edp(weights, edges=[(29, 56)], laplacian="normalized")
    expected = hw.tract_lesions(weights, {"edge": fractions}, laplacian="normalized")
    assert_allclose(actual.distance, expected.distance, rtol=1e-8)


@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize("slow_time_multiple", [2.5, 10, 100])
@pytest.mark.usefixtures("instruction_set")
def test_reweight_edges_at_late_time_matches_reference(laplacian, slow_time_multiple):
    """The changes are deletions, doublings and insertions, also between the two components."""
    rng = np.random.default_rng(7)
    weights = block_diag(make_lognormal(rng, 8), make_lognormal(rng, 3, density=1))
    normalized_by = weights if laplacian == "normalized" else None
    intact = Diffusion(weights, normalized_by)
    time = slow_time_multiple / intact.eigenvalues[0]
    pairs = np.argwhere(np.triu(np.ones_like(weights), 1))[::2]
    factors = np.resize([0, 0, 2], len(pairs))
    old_weights = weights[tuple(pairs.T)]
    new_weights = np.where(old_weights > 0, factors * old_weights, 0.5)
    actual = hw.reweight_edges(weights, pairs, new_weights, laplacian=laplacian, time=time)
    peaks = hw.reweight_edges(weights, pairs, new_weights, laplacian=laplacian)
    reference = Reference([intact])
    # A distance below this fraction of its peak is reported as 0.
    max_eigenvalue = 2 * intact.build_laplacian().max()
    relative_floor = 1e-15 * (1000 + time * max_eigenvalue)
    for index, pair in enumerate(pairs):
        changed = Diffusion(replace_weight(weights, pair, new_weights[index]), normalized_by)
        expected = reference.compute_difference(changed, time)
        tail_error = relative_floor * peaks.distance[index]
        assert_allclose(actual.distance[index], expected, rtol=1e-8, atol=tail_error)


def test_edp_long_cycle_matches_closed_form():
    n = 1200
    ring = make_cycle(None, n)
    open_path = make_path(np.ones(n - 1))
    result = hw.edp(ring, edges=[(0, n - 1)])
    # A path's modes are cosines; a ring's kernel is circulant.
    nodes = np.arange(n)
    time = result.time[0]
    cosines = np.cos(np.pi * np.outer(nodes + 0.5, nodes) / n)
    cosines /= np.linalg.norm(cosines, axis=0)

    def compute_difference(time):
        row = np.fft.ifft(np.exp(-time * 4 * np.sin(np.pi * nodes / n) ** 2)).real
        decays = np.exp(-time * 4 * np.sin(np.pi * nodes / (2 * n)) ** 2)
        return np.linalg.norm(row[nodes[:, None] - nodes] - (cosines * decays) @ cosines.T)

    expected = compute_difference(time)
    assert_allclose(result.distance[0], expected, rtol=1e-8)
    assert_allclose(hw.gdd(ring, open_path).distance, expected, rtol=1e-8)
    for factor in (1e-3, 0.99, 1.01):
        assert compute_difference(time * factor) < expected


@pytest.mark.parametrize("scale", [1e-290, 1e-100, 3e-7, 1e100, 1e290])
def test_distance_is_invariant_to_weight_scale(scale):
    rng = np.random.default_rng(2)
    weights = make_lognormal(rng, 30)
    other = make_lognormal(rng, 30)
    for unscaled, scaled in [
        (hw.edp(weights), hw.edp(weights * scale)),
        (hw.gdd(weights, other), hw.gdd(weights * scale, other * scale)),
    ]:
        assert_allclose(scaled.distance, unscaled.distance, rtol=1e-8)
        assert_allclose(scaled.time * scale, unscaled.time, rtol=1e-6)


def test_gdd_is_exact_for_weights_200_decades_apart():
    weights = make_lognormal(np.random.default_rng(3), 10, density=1)
    # Once one graph has converged and the other has not begun, they differ in n - 1 dimensions.
    assert_allclose(hw.gdd(weights * 1e-100, weights * 1e100).distance, 3, rtol=1e-8)


def test_edp_of_subnormal_weight_equals_its_limit():
    weights = make_lognormal(np.random.default_rng(4), 12, density=1)
    expected = hw.edp(replace_weight(weights, (0, 1), 1e-20), edges=[(0, 1)])
    actual = hw.edp(replace_weight(weights, (0, 1), 5e-324), edges=[(0, 1)])
    assert_allclose(actual.edp, expected.edp, rtol=1e-8)


def test_gdd_rejects_unresolvable_difference():
    first = replace_weight(make_path([1, 1, 1e20]), (1, 3), 0)
    second = replace_weight(replace_weight(first, (1, 2), 0), (1, 3), 1)
    with pytest.raises(ValueError, match="too small to resolve"):
        hw.gdd(first, second)


def test_edp_rejects_overflowing_eigenvalues():
    with pytest.raises(ValueError, match="Rescale the weights"):
        hw.edp(hw.barbell(4, 2) * 1e308)


@pytest.mark.parametrize(
    "family", [make_lognormal, make_log_uniform, make_nested_clusters, make_geometric_cycle]
)
@pytest.mark.usefixtures("instruction_set")
def test_heat_kernel_and_gdd_curve_match_reference(family):
    rng = np.random.default_rng(6)
    weights = family(rng, 9)
    other = replace_weight(weights, (0, 1), 2 * weights[0, 1] + weights.max() / 10)
    times = np.geomspace(0.1 / weights.max(), 10 / weights[weights > 0].min(), 7)
    reference = Reference([weights, other])
    expected = np.array([reference.compute_difference(other, time) for time in times])
    direct = [
        np.linalg.norm(hw.heat_kernel(weights, time) - hw.heat_kernel(other, time))
        for time in times
    ]
    assert_allclose(direct, expected, rtol=0, atol=1e-9)
    assert_allclose(np.sqrt(hw.gdd_curve(weights, other, times)), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("n", [1, 2, 16, 17, 50])
@pytest.mark.usefixtures("instruction_set")
def test_heat_kernel_matches_scipy(n):
    weights = make_lognormal(np.random.default_rng(n), n, density=0.2)
    times = [0, 0.05, 3]
    strengths = weights.sum(axis=0)
    root_strengths = np.sqrt(np.where(strengths > 0, strengths, 1))
    combinatorial = np.diag(strengths) - weights
    normalized = np.eye(n) - weights / np.outer(root_strengths, root_strengths)
    for laplacian, matrix in zip(LAPLACIANS, [combinatorial, normalized], strict=True):
        assert_allclose(hw.laplacian(weights, laplacian), matrix, rtol=1e-14)
        expected = [expm(-time * matrix) for time in times]
        assert_allclose(
            hw.heat_kernel(weights, times, laplacian=laplacian), expected, rtol=0, atol=1e-12
        )
