"""Tiled distance matrices: executors, checkpoints and failures."""

import os
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import psutil
import pytest

import heatwire
from heatwire import pairwise_edd, pairwise_gdd, tiled_distances
from heatwire.cohort._checkpoint import Checkpoint
from heatwire.cohort._metric import Metric
from heatwire.errors import InputError
from heatwire.synthetic import connectome


class CountingExecutor(ThreadPoolExecutor):
    """Records its futures, and the maximum number that were unfinished at once."""

    def __init__(self):
        super().__init__(1)
        self.futures = []
        self.max_in_flight = 0

    def submit(self, *arguments):
        self.futures.append(super().submit(*arguments))
        in_flight = sum(not future.done() for future in self.futures)
        self.max_in_flight = max(self.max_in_flight, in_flight)
        return self.futures[-1]


def run_with_checkpoint(graphs, checkpoint, **options):
    """Return the distances, and the number of tiles that were computed and not loaded."""
    with CountingExecutor() as executor:
        result = tiled_distances(
            graphs, tile_size=4, executor=executor, checkpoint=checkpoint, **options
        )
    return result, len(executor.futures)


def count_computed_tiles(graphs, checkpoint, **options):
    _, tile_count = run_with_checkpoint(graphs, checkpoint, **options)
    return tile_count


@pytest.mark.parametrize("tile_size", [None, 1, 5])
@pytest.mark.parametrize(
    "options", [{}, {"time": 1e-3}, {"laplacian": "normalized"}, {"metric": "edd"}], ids=str
)
def test_tiled_distances_matches_pairwise_functions(scans, tile_size, options):
    expected = pairwise_edd(scans) if "metric" in options else pairwise_gdd(scans, **options)
    actual = tiled_distances(scans, tile_size=tile_size, **options)
    np.testing.assert_allclose(actual.distance, expected.distance, rtol=1e-8)
    assert np.array_equal(actual.distance, actual.distance.T)
    assert actual.row_names == actual.column_names == tuple(scans)
    if expected.time is None:
        assert actual.time is None
    else:
        np.testing.assert_allclose(actual.time, expected.time, rtol=1e-4)


@pytest.mark.parametrize(
    "make_executor",
    [lambda: ThreadPoolExecutor(2), lambda: ProcessPoolExecutor(2, get_context("spawn"))],
    ids=["threads", "processes"],
)
def test_tiled_distances_is_identical_on_executors(scans, make_executor):
    expected = tiled_distances(scans, tile_size=5)
    with make_executor() as executor:
        actual = tiled_distances(scans, tile_size=5, executor=executor)
    assert np.array_equal(actual.distance, expected.distance)
    assert np.array_equal(actual.time, expected.time)


def test_tiled_distances_respects_in_flight(scans):
    with CountingExecutor() as executor:
        tiled_distances(scans, tile_size=2, executor=executor, in_flight=3)
    assert len(executor.futures) == 21
    assert executor.max_in_flight <= 3


def test_tiled_distances_progress_is_monotonic(scans):
    calls = []
    tiled_distances(scans, tile_size=5, progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert calls[-1] == (144, 144)


def test_tiled_distances_interrupt_cancels_pending_tiles(scans):
    class StalledExecutor(Executor):
        def submit(self, function, *arguments):
            futures.append(Future())
            if len(futures) == 1:
                futures[0].set_result(function(*arguments))
            return futures[-1]

    def raise_interrupt(done, total):
        raise KeyboardInterrupt

    futures = []
    with pytest.raises(KeyboardInterrupt):
        tiled_distances(
            scans, tile_size=2, executor=StalledExecutor(), in_flight=4, progress=raise_interrupt
        )
    assert [future.cancelled() for future in futures] == [False, True, True, True]


def test_checkpoint_recomputes_only_absent_and_damaged_tiles(scans, tmp_path):
    expected, tile_count = run_with_checkpoint(scans, tmp_path)
    assert tile_count == 6
    assert count_computed_tiles(scans, tmp_path) == 0

    deleted, truncated, corrupted, *_ = sorted(tmp_path.iterdir())
    deleted.unlink()
    truncated.write_bytes(truncated.read_bytes()[:200])
    content = bytearray(corrupted.read_bytes())
    content[300] ^= 1
    corrupted.write_bytes(content)

    actual, tile_count = run_with_checkpoint(scans, tmp_path)
    assert tile_count == 3
    assert np.array_equal(actual.distance, expected.distance)
    assert np.array_equal(actual.time, expected.time)


def test_checkpoint_detects_flipped_bit_in_any_byte(scans, tmp_path):
    checkpoint = Checkpoint(tmp_path, [heatwire.as_graphs(scans)], Metric())
    expected = np.arange(8.0).reshape(2, 2, 2)
    checkpoint.save((0, 0), expected)
    np.testing.assert_array_equal(checkpoint.load((0, 0)), expected)

    (path,) = tmp_path.iterdir()
    content = path.read_bytes()
    for offset in range(len(content)):
        corrupted = bytearray(content)
        corrupted[offset] ^= 1 << (offset % 8)
        path.write_bytes(corrupted)
        assert checkpoint.load((0, 0)) is None


def test_checkpoint_recomputes_renamed_tile(scans, tmp_path):
    count_computed_tiles(scans, tmp_path)
    first, second, *_ = tmp_path.iterdir()
    first.write_bytes(second.read_bytes())
    assert count_computed_tiles(scans, tmp_path) == 1


def test_checkpoint_ignores_tiles_of_other_inputs_or_settings(scans, tmp_path, monkeypatch):
    count_computed_tiles(scans, tmp_path)
    changed = scans | {"sub-1_ses-1": scans["sub-1_ses-1"] * (1 + 1e-15)}
    assert count_computed_tiles(changed, tmp_path) == 3  # the first row of tiles
    assert count_computed_tiles(list(scans.values())[::-1], tmp_path) == 6
    for options in ({"metric": "edd"}, {"time": 1e-3}, {"time": 2e-3}, {"laplacian": "normalized"}):
        assert count_computed_tiles(scans, tmp_path, **options) == 6
    monkeypatch.setattr(heatwire._core, "__version__", "99")
    assert count_computed_tiles(scans, tmp_path) == 6


def test_tiled_distances_survives_killed_dask_worker(client):
    graphs = [connectome(40, seed=seed) for seed in range(40)]
    expected = tiled_distances(graphs, tile_size=5)
    without_fault = tiled_distances(graphs, tile_size=5, executor=client.get_executor())
    assert np.array_equal(without_fault.distance, expected.distance)

    def install_worker_fault(dask_worker):
        from heatwire.cohort import _tiles

        calls = []
        stack_layers = _tiles._stack_layers

        def kill_on_third_call(pairs):
            calls.append(pairs)
            if len(calls) == 3:
                psutil.Process().kill()
            return stack_layers(pairs)

        _tiles._stack_layers = kill_on_third_call

    worker_address = next(iter(client.nthreads()))
    client.run(install_worker_fault, workers=[worker_address])
    actual = tiled_distances(graphs, tile_size=5, executor=client)
    assert worker_address not in client.nthreads()
    assert np.array_equal(actual.distance, expected.distance)
    assert np.array_equal(actual.time, expected.time)


def test_tiled_distances_rejects_worker_with_other_version(scans, client, monkeypatch):
    monkeypatch.setattr(heatwire._core, "__version__", "99")
    with pytest.raises(InputError, match="same version"):
        tiled_distances(scans, executor=client)


def test_tiled_distances_reports_broken_pool(scans):
    executor = ProcessPoolExecutor(1, get_context("spawn"), initializer=os._exit, initargs=(1,))
    with executor, pytest.raises(OSError, match="workers were lost"):
        tiled_distances(scans, executor=executor)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "l2"}, "'gdd' or 'edd'"),
        ({"metric": "edd", "time": 1}, "has no time"),
        ({"time": float("nan")}, "positive number"),
        ({"metric": "edd", "laplacian": "normalized"}, "no Laplacian"),
        ({"tile_size": 0}, "at least 1"),
        ({"executor": "tcp://127.0.0.1:8786"}, "executor or a Dask client"),
    ],
)
def test_tiled_distances_rejects_invalid_options(scans, options, message):
    with pytest.raises(InputError, match=message):
        tiled_distances(scans, **options)


def test_tiled_distances_rejects_negative_weight_before_first_tile(scans, tmp_path):
    with pytest.raises(InputError, match=r"last has .* negative"):
        count_computed_tiles(scans | {"last": -scans["sub-1_ses-1"]}, tmp_path)
    assert not list(tmp_path.iterdir())
