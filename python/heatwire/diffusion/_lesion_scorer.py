"""Score lesions of one graph, and their random lesions, with the extension."""

import zlib
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NotRequired, TypedDict

import numpy as np

from heatwire import _core
from heatwire._utils.progress import UNITS_PER_STAGE
from heatwire._utils.statistics import correct_by_holm
from heatwire._utils.types import FloatArray, IntArray, Progress
from heatwire.diffusion._arguments import Laplacian, Time, resolve_thread_count
from heatwire.diffusion._error_floor import (
    Peaks,
    bound_eigenvalues,
    check_above_floor,
    find_below_floor,
)
from heatwire.diffusion._lesion_inputs import NodeIndices, Tract
from heatwire.diffusion._null_statistics import (
    NullStatistics,
    check_null_count,
    compute_null_statistics,
)
from heatwire.diffusion._random_lesions import LesionSampler, RandomLesions

Lesion = NodeIndices | Tract

# If a smaller fraction of its random lesions is as compact as a tract, the graph has no other
# position for that shape, and a p-value would measure the shape alone.
MIN_FAIR_FRACTION = 0.2


class LesionScores(TypedDict):
    """The fields of `Lesions` that are computed from distances."""

    distance: FloatArray
    time: FloatArray
    z: NotRequired[FloatArray]
    p: NotRequired[FloatArray]
    p_corrected: NotRequired[FloatArray]
    percentile: NotRequired[FloatArray]


class LesionScorer:
    """Computes the distances of regions or of tracts in one graph, with the error floor applied."""

    def __init__(
        self,
        weights: FloatArray,
        *,
        laplacian: Laplacian,
        time: Time,
        threads: int | None,
        progress: Progress | None,
    ) -> None:
        self._weights = weights
        self._laplacian = laplacian
        self._time = time
        self._thread_count = resolve_thread_count(threads)
        self._progress = progress
        # The numbers of real and random lesions, for `progress`.
        self._total_count = 0
        self._done_count = 0

    def score_lesions(self, lesions: Sequence[Lesion], *, n_null: int, seed: int) -> LesionScores:
        """Compute the distance of each of `lesions`, and compare it with `n_null` random ones."""
        single_node_count = sum(map(_is_single_node, lesions))
        copied_count = len(lesions) - single_node_count
        check_null_count(n_null, copied_count)
        self._total_count = len(lesions) + n_null * copied_count
        if single_node_count:
            self._total_count += min(n_null, len(self._weights))

        result = self._compute_distances(lesions)
        distances = result["distance"]
        check_above_floor(distances, self._time, partial(self._compute_peaks, lesions))
        scores = LesionScores(distance=distances, time=result["time"])
        if n_null:
            statistics = self._compare_with_null(lesions, distances, n_null=n_null, seed=seed)
            z, p, percentile = np.transpose(statistics)
            scores.update(
                {"z": z, "p": p, "p_corrected": correct_by_holm(p), "percentile": percentile}
            )
        return scores

    def _compute_distances(self, lesions: Sequence[Lesion]) -> "_core.LesionResult":
        """Compute the distance of each of `lesions`, and its time."""
        report = partial(self._report_progress, len(lesions)) if self._progress else None
        result = self._run_extension(lesions, self._time, report)
        self._done_count += len(lesions)
        if self._time is not None:

            def compute_peaks(indices: IntArray) -> Peaks:
                return self._compute_peaks([lesions[index] for index in indices])

            distances = result["distance"]
            time = float(result["time"][0])
            below_floor = find_below_floor(
                distances,
                time,
                compute_peaks,
                max_eigenvalue=bound_eigenvalues(self._weights, self._laplacian),
                node_count=len(self._weights),
            )
            distances[below_floor] = 0
        return result

    def _compare_with_null(
        self, lesions: Sequence[Lesion], distances: FloatArray, *, n_null: int, seed: int
    ) -> list[NullStatistics]:
        """Compare each of `lesions` with `n_null` random ones. A distance of 0 is not compared."""
        node_null = self._compute_node_null(lesions, distances, n_null=n_null, seed=seed)
        statistics = []
        for lesion, distance in zip(lesions, distances.tolist(), strict=True):
            if distance == 0:
                statistics.append(NullStatistics())
            elif _is_single_node(lesion):
                # Its p-value would be its rank, so every graph would have significant nodes.
                statistics.append(compute_null_statistics(distance, node_null, is_fair=False))
            else:
                statistics.append(self._compare_with_copies(lesion, distance, n_null, seed))
        if self._progress:
            self._progress(UNITS_PER_STAGE * self._total_count, UNITS_PER_STAGE * self._total_count)
        return statistics

    @cached_property
    def _sampler(self) -> LesionSampler:
        return LesionSampler(self._weights)

    def _compute_node_null(
        self, lesions: Sequence[Lesion], distances: FloatArray, *, n_null: int, seed: int
    ) -> FloatArray:
        """Return the distances of up to `n_null` distinct nodes, or of all if they are known."""
        node_count = len(self._weights)
        distance_by_node = {
            lesion: distance
            for lesion, distance in zip(lesions, distances, strict=True)
            if _is_single_node(lesion)
        }
        if len(distance_by_node) in (0, node_count):
            return np.array(list(distance_by_node.values()))
        nodes = np.random.default_rng(seed).permutation(node_count)[:n_null].tolist()
        return self._compute_distances([(node,) for node in nodes])["distance"]

    def _compare_with_copies(
        self, lesion: Lesion, distance: float, n_null: int, seed: int
    ) -> NullStatistics:
        """Compare `lesion` with copies at random positions, which are drawn in bounded batches."""
        sampler = self._sampler
        draw_lesions: Callable[[int, np.random.Generator], RandomLesions]
        is_calibrated = True
        if isinstance(lesion, Tract):
            is_edge = self._weights[tuple(lesion.edges.T)] > 0
            tract = Tract(lesion.edges[is_edge], lesion.fractions[is_edge], lesion.node_count)
            rng = _create_generator(seed, tract.edges)
            if sampler.is_scattered(tract, rng):
                draw_lesions = partial(sampler.draw_scattered_tracts, tract)
            else:
                draw_lesions = partial(sampler.draw_compact_tracts, tract)
                # The peak depends on the local arrangement, which the copies have. A fixed time
                # also depends on how coherently the edges cross the graph's slow modes, and there
                # up to 27% of randomly placed tracts reached p = 0.05.
                is_calibrated = self._time is None
        else:
            rng = _create_generator(seed, np.array(lesion))
            draw_lesions = partial(sampler.draw_regions, lesion)

        batches = []
        fair_count = 0
        for start in range(0, n_null, sampler.batch_size):
            batch = draw_lesions(min(sampler.batch_size, n_null - start), rng)
            batches.append(self._compute_distances(batch.lesions)["distance"])
            fair_count += batch.fair_count
        is_fair = is_calibrated and fair_count >= MIN_FAIR_FRACTION * n_null
        return compute_null_statistics(distance, np.concatenate(batches), is_fair=is_fair)

    def _compute_peaks(self, lesions: Sequence[Lesion]) -> Peaks:
        result = self._run_extension(lesions, time=None, progress=None)
        return Peaks(result["distance"], result["time"])

    def _run_extension(
        self, lesions: Sequence[Lesion], time: Time, progress: Progress | None
    ) -> "_core.LesionResult":
        run = (self._thread_count, progress)
        regions = [lesion for lesion in lesions if not isinstance(lesion, Tract)]
        if regions:
            return _core.node_lesions(self._weights, regions, self._laplacian, time, run)
        tracts = [
            (lesion.edges, lesion.fractions) for lesion in lesions if isinstance(lesion, Tract)
        ]
        return _core.tract_lesions(self._weights, tracts, self._laplacian, time, run)

    def _report_progress(self, lesion_count: int, done: int, total: int) -> None:
        """Report the whole progress, given that of the current batch of `lesion_count` lesions."""
        assert self._progress is not None
        units = UNITS_PER_STAGE * (self._done_count * max(total, 1) + lesion_count * done)
        self._progress(units // max(total, 1), UNITS_PER_STAGE * self._total_count)


# Annotations quote `np.random.Generator`, as evaluating it would import numpy.random at start-up.
def _create_generator(seed: int, indices: IntArray) -> "np.random.Generator":
    """Seed a generator by a lesion's own node `indices`, so that no other lesion affects it."""
    return np.random.default_rng([seed, zlib.crc32(indices.astype("<i8").tobytes())])


def _is_single_node(lesion: Lesion) -> bool:
    """Return whether `lesion` removes exactly one node."""
    return not isinstance(lesion, Tract) and len(lesion) == 1
