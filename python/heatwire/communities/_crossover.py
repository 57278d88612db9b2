"""The split-sample test of whether two series of frames have different communities.

Alternate frames are for training, and the others are held out. Each side is partitioned on its
training frames. The sides differ only if the held-out frames of each fit their own side's partition
better than the other's. A change in the strength of the same communities favors the same partition
on both sides, so it does not count.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from heatwire._utils.types import BoolArray, FloatArray, IntArray, SingleArray
from heatwire.communities._labels import NO_COMMUNITY
from heatwire.communities._modularity import Scorer
from heatwire.communities._search import find_best_partitions
from heatwire.timeseries._frames import (
    VARIOGRAM_PLATEAU_RATIO,
    Frames,
    build_symmetric_matrices,
    extract_pairs,
    normalize_rows,
)

MIN_TESTED_CHANNELS = 3  # one pair has no pattern
MIN_USABLE_FRACTION = 0.5  # of a side's training frames; any other channel is left out of the test
SEARCH_STARTS = 4  # a mean of frames has little noise, so that few starts find its partition
MIN_STANDARD_ERROR = 1e-6  # the rounding error of a score, which is all that exact matrices have
MIN_DISSIMILARITY = 1e-3  # the least noise of a frame; keeps rounding from placing a boundary
MIN_THINNED_FRAMES = 4  # the variogram needs twice the lag, and a few pairs of frames at that lag


class Side(NamedTuple):
    """One side of a comparison."""

    labels: IntArray  # (views, channels): the partitions of the training frames
    held_out: Frames


class Crossover(NamedTuple):
    """The outcome of a comparison, in the view with the strongest evidence."""

    p_value: float  # Bonferroni-corrected over the views
    first_labels: IntArray
    second_labels: IntArray  # numbered to agree with `first_labels`

    @property
    def is_moving(self) -> BoolArray:
        """Whether each channel has a community on both sides, and not the same one."""
        is_shared = (self.first_labels >= 0) & (self.second_labels >= 0)
        is_moving: BoolArray = is_shared & (self.first_labels != self.second_labels)
        return is_moving


@dataclass(frozen=True, kw_only=True)
class Partitioner:
    """Partitions the mean of training frames, with the settings of a track."""

    resolution: float
    seed: int

    def fit_sides(self, splits: Sequence[tuple[Frames, Frames]]) -> list[Side]:
        """Make a `Side` of each pair of training and held-out frames, in one batched search."""
        means = np.array([_compute_mean_matrices(training) for training, _ in splits])
        matrices = means.reshape(-1, *means.shape[2:])
        modularity_matrices = Scorer(
            matrices, resolution=self.resolution
        ).compute_modularity_matrix()
        labels = find_best_partitions(modularity_matrices, SEARCH_STARTS, self.seed)
        labels[~matrices.any(axis=2)] = NO_COMMUNITY
        return [
            Side(side_labels, held_out)
            for side_labels, (_, held_out) in zip(
                labels.reshape(means.shape[:3]), splits, strict=True
            )
        ]


def _compute_mean_matrices(frames: Frames) -> FloatArray:
    """Average each pair over the frames in which it is usable: (views, channels, channels)."""
    usable = frames.is_usable.astype(np.float64)
    is_included = usable.mean(axis=0) >= MIN_USABLE_FRACTION
    sums = build_symmetric_matrices(frames.weights.sum(axis=0), len(is_included))
    means: FloatArray = sums / (usable.T @ usable).clip(1) * np.outer(is_included, is_included)
    return means


def standardize_frames(frames: Frames, max_pairs: int | None = None) -> SingleArray:
    """Center and scale the usable pairs of each frame, so that a dot product is a correlation.

    If there are more than `max_pairs` pairs, only an evenly spaced sample of them is used.
    """
    stride = 1 if max_pairs is None else ceil(frames.weights.shape[-1] / max_pairs)
    weights = np.ascontiguousarray(frames.weights[..., ::stride])
    if frames.is_usable.all():
        return normalize_rows(weights - weights.mean(axis=-1, keepdims=True))
    is_observed = extract_pairs(frames.is_usable[:, :, None] & frames.is_usable[:, None])
    is_observed = is_observed[:, None, ::stride]
    n_observed = is_observed.sum(axis=-1, keepdims=True, dtype=np.float32).clip(1)
    means = weights.sum(axis=-1, keepdims=True) / n_observed
    return normalize_rows((weights - means) * is_observed)


def compute_variogram(vectors: SingleArray, lag: int) -> FloatArray:
    """Compute for each view the median of 1 minus the correlation of frames `lag` apart."""
    dissimilarities = 1 - np.vecdot(vectors[lag:], vectors[:-lag])
    return np.median(dissimilarities, axis=0).astype(np.float64).clip(MIN_DISSIMILARITY)


def choose_frame_stride(vectors: SingleArray) -> int:
    """Return the shortest lag at which standardized frames are about independent.

    Frames that share no samples are still dependent if the signals have a narrow band, or if a
    stack was smoothed. The median in the variogram is robust to a few real changes.
    """
    stride = 1
    while len(vectors) >= MIN_THINNED_FRAMES * stride:
        ratios = compute_variogram(vectors, 2 * stride) / compute_variogram(vectors, stride)
        if ratios.max() <= VARIOGRAM_PLATEAU_RATIO:
            break
        stride += 1
    return stride


def run_crossover_test(first: Side, second: Side) -> Crossover:
    """Test in each view whether both sides prefer their own partition."""
    is_shared = ((first.labels >= 0) & (second.labels >= 0)).all(axis=0)
    shared = np.flatnonzero(is_shared)
    p_values = np.ones(len(first.labels))
    if len(shared) > 1:
        contrast = _build_templates(first.labels[:, shared])
        contrast -= _build_templates(second.labels[:, shared])
        p_values = np.maximum(
            _compute_p_values(first.held_out, shared, contrast),
            _compute_p_values(second.held_out, shared, -contrast),
        )
    # A tie goes to the last view, which is prewhitened and has the more precise partitions.
    view = len(p_values) - 1 - int(p_values[::-1].argmin())
    return Crossover(
        p_value=min(len(p_values) * float(p_values[view]), 1.0),
        first_labels=first.labels[view],
        second_labels=_align_labels(second.labels[view], first.labels[view]),
    )


def _build_templates(labels: IntArray) -> SingleArray:
    """Return the standardized co-membership of the pairs, for each row of `labels`."""
    is_together = extract_pairs(labels[:, :, None] == labels[:, None]).astype(np.float32)
    return normalize_rows(is_together - is_together.mean(axis=1, keepdims=True))


def _compute_p_values(held_out: Frames, channels: IntArray, contrast: SingleArray) -> FloatArray:
    """Test by Student's t, in each view, that the frames correlate positively with `contrast`."""
    from scipy.special import stdtr

    if len(channels) < held_out.is_usable.shape[1]:
        held_out = held_out.select_channels(channels)
    scores = np.vecdot(standardize_frames(held_out), contrast).astype(np.float64)
    standard_errors = scores.std(axis=0, ddof=1) / np.sqrt(len(scores))
    t_values = scores.mean(axis=0) / standard_errors.clip(MIN_STANDARD_ERROR)
    return np.where(contrast.any(axis=1), stdtr(len(scores) - 1, -t_values), 1.0)


def _align_labels(labels: IntArray, reference: IntArray) -> IntArray:
    """Renumber `labels` so that as many channels as possible have their label in `reference`."""
    from scipy.optimize import linear_sum_assignment

    is_shared = (labels >= 0) & (reference >= 0)
    # The additional columns are new labels, for the communities that have no counterpart.
    overlaps = np.zeros((labels.max() + 2, labels.max() + reference.max() + 4))
    overlaps[:, : reference.max() + 1] = -0.5  # a new label is better than one without overlap
    np.add.at(overlaps, (labels[is_shared], reference[is_shared]), 1)
    _, new_labels = linear_sum_assignment(overlaps, maximize=True)
    return np.where(labels < 0, NO_COMMUNITY, new_labels[labels])
