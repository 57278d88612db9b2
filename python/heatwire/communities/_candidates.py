"""What the three methods share: the loop over a stack, and the choice among partitions."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from heatwire._utils.arrays import group_indices, make_batch_slices
from heatwire._utils.types import FloatArray, IntArray, Progress
from heatwire._utils.validation import check_count
from heatwire.communities._labels import NO_COMMUNITY, renumber_labels
from heatwire.communities._modularity import Scorer, Variant, check_scoring
from heatwire.communities._stack import BATCH_ENTRIES, Stack
from heatwire.errors import InputError

MAX_START_COUNT = 10_000  # a thousand times the default time; a larger count is a mistake
SCORE_ATOL = 1e-12  # scores that are closer than this differ only by rounding
DEFAULT_LEVEL_COUNT = 16  # always scored; further levels only while the score rises


class Candidates(NamedTuple):
    """The partitions that a method evaluated. A skipped partition has the score NaN."""

    labels: IntArray  # (windows, candidates, nodes)
    scores: FloatArray  # (windows, candidates)
    coordinates: FloatArray | None = None  # (windows, candidates, nodes)

    def select_partition(self, *, use_last: bool = False) -> tuple[IntArray, FloatArray]:
        """Return the labels and score of each window's best candidate, or of its last one."""
        priorities = np.isfinite(self.scores).cumsum(axis=1) if use_last else self.scores
        windows = np.arange(len(self.scores))
        selected = find_first_maximum(priorities)
        return self.labels[windows, selected], self.scores[windows, selected]


class _SubgraphCandidates(NamedTuple):
    """The candidates for some windows of a stack, on the nodes that have edges there."""

    windows: IntArray
    nodes: IntArray
    candidates: Candidates


def score_levels(scorer: Scorer, levels: Iterator[IntArray], n_clusters: int | None) -> Candidates:
    """Score the partitions into 1, 2, 3... clusters that `levels` yields.

    Stop at `n_clusters` if it is given. Otherwise score `DEFAULT_LEVEL_COUNT` levels, and then
    continue in each window for as long as its last level is its best.
    """
    labels = list(islice(levels, n_clusters or DEFAULT_LEVEL_COUNT))
    scores: list[FloatArray] = []
    for batch in make_batch_slices(len(labels), BATCH_ENTRIES // scorer.weights.size):
        scores.extend(scorer(np.array(labels[batch])).signed)
    n_nodes = scorer.weights.shape[1]
    while not n_clusters and len(labels) < n_nodes:
        is_rising = find_first_maximum(np.transpose(scores)) == len(scores) - 1
        if not is_rising.any():
            break
        labels.append(next(levels))
        scores.append(np.where(is_rising, scorer(labels[-1]).signed, np.nan))
    return Candidates(renumber_labels(np.stack(labels, axis=1)), np.transpose(scores))


def run_in_batches(
    stack: Stack,
    find_candidates: Callable[[Scorer], Candidates],
    *,
    variant: Variant,
    resolution: float,
    batch_entries: int,
    progress: Progress | None,
) -> Candidates:
    """Run a method on batches of about `batch_entries` matrix entries, without isolated nodes."""
    check_scoring(variant, resolution)
    parts = []
    for batch, weights in stack.iter_batches(batch_entries):
        has_edges = np.asarray(weights.any(axis=2))
        # Windows with the same isolated nodes are solved in one call.
        for indices in group_indices(mask.tobytes() for mask in has_edges).values():
            windows = np.array(indices)
            nodes = np.flatnonzero(has_edges[windows[0]])
            if not nodes.size:
                continue
            subgraphs = weights if has_edges.all() else weights[np.ix_(windows, nodes, nodes)]
            candidates = find_candidates(Scorer(subgraphs, variant, resolution))
            parts.append(_SubgraphCandidates(batch.start + windows, nodes, candidates))
        if progress:
            progress(batch.stop, len(stack))
    return _assemble_candidates(parts, len(stack), stack.n_nodes)


def _assemble_candidates(
    parts: list[_SubgraphCandidates], n_windows: int, n_nodes: int
) -> Candidates:
    """Scatter `parts` into arrays for the whole stack, padded with `NO_COMMUNITY` and NaN."""
    max_candidates = max((part.candidates.scores.shape[1] for part in parts), default=1)
    labels = np.full((n_windows, max_candidates, n_nodes), NO_COMMUNITY)
    scores = np.full((n_windows, max_candidates), np.nan)
    scores[:, 0] = 0  # the score of a window without edges
    coordinates = None
    if any(part.candidates.coordinates is not None for part in parts):
        coordinates = np.full(labels.shape, np.nan)
    for windows, nodes, candidates in parts:
        n_candidates = candidates.scores.shape[1]
        index = np.ix_(windows, np.arange(n_candidates), nodes)
        labels[index] = candidates.labels
        scores[windows, :n_candidates] = candidates.scores
        if coordinates is not None:
            coordinates[index] = candidates.coordinates
    labels[np.isnan(scores)] = NO_COMMUNITY
    return Candidates(labels, scores, coordinates)


def check_start_count(n_starts: int) -> None:
    """Raise `InputError` unless `n_starts` is an integer from 1 to `MAX_START_COUNT`."""
    check_count("n_starts", n_starts)
    if n_starts > MAX_START_COUNT:
        raise InputError(
            f"`n_starts=` takes at most {MAX_START_COUNT:,}, not {n_starts:,}. The time grows in "
            "proportion, and a few hundred starts are seldom improved on."
        )


def check_cluster_count(n_clusters: int | None, n_nodes: int) -> None:
    """Raise `InputError` unless `n_clusters` is None or an integer from 1 to `n_nodes`."""
    if n_clusters is None:
        return
    check_count("n_clusters", n_clusters)
    if n_clusters > n_nodes:
        raise InputError(f"`n_clusters=` is {n_clusters}, but there are only {n_nodes:,} nodes.")


def find_first_maximum(scores: FloatArray, atol: float = SCORE_ATOL) -> IntArray:
    """Return the first index in each row that is within `atol` of its maximum, ignoring NaN."""
    maxima = np.fmax.reduce(scores, axis=1, keepdims=True)
    indices: IntArray = (scores >= maxima - atol).argmax(axis=1)
    return indices
