"""The scan for changes of community: a segmentation, and a test of each boundary.

Frames are buffered and scanned a block at a time, so that the time is linear in the length of the
recording and the memory is bounded.
"""

from itertools import compress, pairwise

import numpy as np

from heatwire._utils.statistics import correct_by_holm
from heatwire._utils.types import SingleArray
from heatwire.communities._changes import Changes
from heatwire.communities._crossover import (
    MIN_TESTED_CHANNELS,
    Crossover,
    Partitioner,
    choose_frame_stride,
    compute_variogram,
    run_crossover_test,
    standardize_frames,
)
from heatwire.timeseries._frames import Frames, concatenate_frames

BLOCK_ENTRIES = 2**24  # weights in a block (64 MiB)
MIN_BLOCK_FRAMES = 128  # a test needs context, however large the matrices are
MAX_BLOCK_FRAMES = 320  # the segmentation is quadratic in this
# A boundary in this last part of a block has little evidence after it, and is left to the next.
LOOKAHEAD_FRACTION = 0.1
MAX_SEGMENTATION_PAIRS = 512  # enough to locate a boundary; the test then uses every pair
MIN_SEGMENT_FRAMES = 4  # training frames; the 3 held-out frames between them allow a t-test
# The least gain of a boundary, per view and in units of a frame's noise. It only trades the power
# for brief states against that for weak changes: the held-out frames control the error rate.
BOUNDARY_PENALTY = 1.0


class ChangeScanner:
    """Receives the frames of a track in order of time, and finds its changes."""

    def __init__(self, channel_names: tuple[str, ...], partitioner: Partitioner) -> None:
        self._channel_names = channel_names
        self._partitioner = partitioner
        self._buffer: list[Frames] = []
        self._n_buffered = 0
        self._times: list[float] = []
        self._outcomes: list[Crossover] = []
        self._is_tested = False

    def add_frames(self, frames: Frames) -> None:
        """Append `frames` to the buffer, and scan every complete block."""
        if len(self._channel_names) < MIN_TESTED_CHANNELS:
            return
        self._buffer.append(frames)
        self._n_buffered += len(frames)
        block_size = choose_block_size(frames)
        if self._n_buffered <= block_size:
            return
        remaining = concatenate_frames(self._buffer)
        self._buffer.clear()
        lookahead = int(LOOKAHEAD_FRACTION * block_size)
        while len(remaining) > block_size:
            last_boundary = self._scan_block(remaining[:block_size], block_size - lookahead)
            # Starting at the last accepted boundary keeps it from being found twice.
            remaining = remaining[max(last_boundary, block_size - 2 * lookahead) :]
        self._buffer.append(remaining)
        self._n_buffered = len(remaining)

    def finish_scan(self) -> Changes:
        """Scan the rest of the buffer, and correct the p-values over all candidates."""
        if self._buffer:
            self._scan_block(concatenate_frames(self._buffer), self._n_buffered)
        # Equal partitions can never differ significantly. They are known from the training frames
        # alone, so they need not count as tests.
        p_values = [item.p_value if item.is_moving.any() else np.nan for item in self._outcomes]
        return Changes(
            times=np.array(self._times),
            p_values=np.nan_to_num(correct_by_holm(np.array(p_values)), nan=1.0),
            channels=tuple(
                tuple(compress(self._channel_names, item.is_moving)) for item in self._outcomes
            ),
            is_tested=self._is_tested,
        )

    def _scan_block(self, frames: Frames, stop: int) -> int:
        """Test the boundaries before frame `stop`, and return the last one's index, or 0."""
        vectors = standardize_frames(frames, MAX_SEGMENTATION_PAIRS)
        stride = choose_frame_stride(vectors)
        training = frames[:: 2 * stride]
        held_out = frames[stride :: 2 * stride]
        if len(training) < 2 * MIN_SEGMENT_FRAMES:
            return 0
        self._is_tested = True
        limits = find_segment_limits(vectors[:: 2 * stride])
        boundaries = [index for index in limits[1:-1] if 2 * stride * index < stop]
        if not boundaries:
            return 0

        # The held-out frame between two segments may contain the change, so neither gets it.
        segments = pairwise(limits[: len(boundaries) + 2])
        splits = [(training[first:last], held_out[first : last - 1]) for first, last in segments]
        sides = self._partitioner.fit_sides(splits)
        for index, (before, after) in zip(boundaries, pairwise(sides), strict=True):
            self._times.append(float(training.times[index - 1 : index + 1].mean()))
            self._outcomes.append(run_crossover_test(before, after))
        return 2 * stride * boundaries[-1]


def choose_block_size(frames: Frames) -> int:
    """Return the number of frames that are scanned together."""
    n_fitting = BLOCK_ENTRIES // frames.weights[0].size
    return min(max(n_fitting, MIN_BLOCK_FRAMES), MAX_BLOCK_FRAMES)


def find_segment_limits(vectors: SingleArray) -> list[int]:
    """Segment standardized frames by penalized least squares, with optimal partitioning.

    Return 0, the first frame of each later segment, and the number of frames.
    """
    n_frames, n_views, _ = vectors.shape
    # Each view is weighted by the inverse of its noise.
    noise_levels = compute_variogram(vectors, 1).tolist()
    gram = np.zeros((n_frames, n_frames), dtype=np.float32)
    for view, noise_level in zip(vectors.swapaxes(0, 1), noise_levels, strict=True):
        gram += view @ view.T / noise_level

    # A segment gains its length times the squared norm of its mean. Estimated from the products of
    # distinct frames, that is unbiased, so that a noisy part is not split for its noise.
    # Both arrays are indexed by the last and the first frame of a segment.
    products = np.tril(gram, -1)[:, ::-1].cumsum(axis=1)[:, ::-1].cumsum(axis=0)
    frame_indices = np.arange(n_frames, dtype=np.float32)
    gains = 2 * products / np.subtract.outer(frame_indices, frame_indices).clip(1)

    # These two are indexed by the number of frames that are segmented.
    best_totals = np.full(n_frames + 1, -np.inf)
    best_totals[0] = 0
    best_starts = [0] * (n_frames + 1)
    for stop in range(MIN_SEGMENT_FRAMES, n_frames + 1):
        n_starts = stop - MIN_SEGMENT_FRAMES + 1
        totals = best_totals[:n_starts] + gains[stop - 1, :n_starts]
        best_starts[stop] = int(totals.argmax())
        best_totals[stop] = totals[best_starts[stop]] - BOUNDARY_PENALTY * n_views
    limits = [n_frames]
    while limits[-1] > 0:
        limits.append(best_starts[limits[-1]])
    return limits[::-1]
