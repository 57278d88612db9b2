"""Distances at a fixed time that are only rounding error."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import heatwire as hw
from diffusion_reference import replace_weight
from heatwire.cohort import tiled_distances

GRAPHS = [hw.synthetic.connectome(14, density=0.8, seed=seed).weights for seed in range(4)]
SLOW_TIME = 1 / np.linalg.eigvalsh(hw.laplacian(GRAPHS[0]))[1]
HALVED = np.full((14, 14), 0.5)
CALLS = {
    "edp": lambda time: hw.edp(GRAPHS[0], time=time),
    "reweight_edges": lambda time: hw.reweight_edges(GRAPHS[0], [(0, 1)], 1, time=time),
    "cohort_edp": lambda time: hw.cohort_edp(GRAPHS, time=time),
    "gdd": lambda time: hw.gdd(*GRAPHS[:2], time=time),
    "gdd_by_node": lambda time: hw.gdd_by_node(*GRAPHS[:2], time=time),
    "pairwise_gdd": lambda time: hw.pairwise_gdd(GRAPHS, time=time),
    "tiled_distances": lambda time: tiled_distances(GRAPHS, time=time, tile_size=2),
    "node_lesions": lambda time: hw.node_lesions(GRAPHS[0], time=time),
    "tract_lesions": lambda time: hw.tract_lesions(GRAPHS[0], {"all": HALVED}, time=time),
}


def add_leaf(weights):
    return replace_weight(np.pad(weights, (0, 1)), (0, len(weights)), weights.max())


@pytest.mark.parametrize("time_factor", [300, 1e6])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_fixed_time_error_names_times_that_work(call, time_factor):
    with pytest.raises(hw.InputError, match="below the error floor") as error:
        call(time_factor * SLOW_TIME)
    suggestions = re.search(r"at times (?:from (\S+) to|near) (\S+)\. Give", str(error.value))
    for time in filter(None, suggestions.groups()):
        assert np.max(call(float(time)).distance) > 1e-3


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_fixed_time_keeps_small_distances_before_peak(call):
    early = call(1e-30 * SLOW_TIME).distance
    later = call(1e-10 * SLOW_TIME).distance
    assert_allclose(1e20 * early, later, rtol=1e-6)


def test_fixed_time_accepts_equal_graphs():
    assert hw.gdd(GRAPHS[0], GRAPHS[0], time=1).distance == 0
    assert not hw.pairwise_gdd([GRAPHS[0], GRAPHS[0]], time=1).distance.any()


def test_rank_lesions_gives_no_rank_or_statistics_below_floor():
    regions = {"neck": [0, 1], "other": [2, 3]}
    actual = hw.rank_lesions(add_leaf(GRAPHS[0]), regions, time=300 * SLOW_TIME, n_null=9)
    assert_allclose(actual.consensus["distance"], [1, 0])
    for name in ("distance_z", "distance_p", "distance_p_corrected", "distance_percentile"):
        assert np.isnan(actual.consensus[name][1])
    assert actual.top("distance", 5).size == 0
    assert "Not ranked: 1 lesion" in actual.notes[1]


def test_edp_sets_every_score_below_floor_to_zero():
    weights = add_leaf(GRAPHS[0])
    actual = hw.edp(weights, time=300 * SLOW_TIME)
    for scores in (actual.distance, actual.edp, actual.adjusted):
        assert_array_equal(scores > 0, actual.cut_off > 0)
    assert np.flatnonzero(actual.node_mean).tolist() == [0, 14]
    cohort = hw.cohort_edp([weights, weights], time=300 * SLOW_TIME)
    assert_array_equal(cohort.edp[1], actual.edp)
    assert_array_equal(cohort.node_mean[1], actual.node_mean)


def test_tiled_distances_accepts_tile_below_floor():
    graphs = [*GRAPHS[:3], GRAPHS[3] * 1e-3]
    actual = tiled_distances(graphs, time=300 * SLOW_TIME, tile_size=2).distance
    assert not actual[:3, :3].any()
    assert actual[3, :3].all()


@pytest.mark.parametrize(
    "arguments",
    [
        "edp a.npy",
        "lesion a.npy --nulls 9",
        "gdd a.npy b.npy",
        "compare stack.npy -o out",
    ],
)
def test_commands_reject_time_below_floor(run_cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", GRAPHS[0])
    np.save("b.npy", GRAPHS[1])
    np.save("stack.npy", GRAPHS)
    result = run_cli(*arguments.split(), "--time", 300 * SLOW_TIME)
    assert result.exit_code == 1
    assert "leave out --time" in result.stderr


def test_distance_transformer_rejects_time_below_floor():
    transformers = pytest.importorskip("heatwire.cohort.transformers")
    with pytest.raises(hw.InputError, match="below the error floor"):
        transformers.PrototypeDistances(time=300 * SLOW_TIME).fit_transform(GRAPHS)


def test_gdd_curve_rejects_times_beyond_memory(monkeypatch):
    monkeypatch.setattr("heatwire._utils.memory.get_available_memory", lambda: 10**8)
    with pytest.raises(hw.InputError, match="of memory"):
        hw.gdd_curve(*GRAPHS[:2], np.broadcast_to(1.0, 10**8))
