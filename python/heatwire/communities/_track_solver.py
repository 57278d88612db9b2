"""Solving one method's track a block of windows at a time, and numbering its communities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from heatwire._utils.arrays import get_diagonal_view
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire.communities._coupling import CouplingOptions, choose_coupling
from heatwire.communities._held_out import (
    build_independent_pair_mask,
    compute_held_out_scores,
    find_earlier_windows,
)
from heatwire.communities._method_track import MethodTrack
from heatwire.communities._modularity import Variant, iter_scorers
from heatwire.communities._multilayer import run_multilayer_search
from heatwire.communities._results import Communities
from heatwire.timeseries._frames import FrameConsumer
from heatwire.timeseries._windows import Windows

# A coupled block ends with windows that the next block solves again, so that its last accepted
# labels take later evidence into account. That lookahead is 16 window lengths, but at most a
# quarter of the block, which limits the repeated work.
LOOKAHEAD_WINDOW_LENGTHS = 16
MAX_LOOKAHEAD_FRACTION = 0.25

LABEL_MEMORY_DECAY = 0.98  # per window; a channel's earlier labels count for about 50 windows
PREVIOUS_LABEL_BONUS = 0.1  # a fraction of a channel's memory; keeps near ties from flipping


@dataclass(frozen=True, kw_only=True)
class TrackSolver:
    """The windows and the settings that all methods of one call share.

    `block_size` is the number of windows whose matrices are in memory at once.
    """

    windows: Windows
    block_size: int
    variant: Variant
    resolution: float
    seed: int

    def resolve_coupling(self, options: CouplingOptions) -> tuple[float, float]:
        """Replace "auto" by estimates from the data. Without coupling, the separation is 0."""
        coupling, separation = options
        if coupling == "auto" or separation == "auto":
            estimated_coupling, estimated_separation = choose_coupling(
                self.windows, self.block_size, self.resolution, self.seed
            )
            if coupling == "auto":
                coupling = estimated_coupling
            if separation == "auto":
                separation = estimated_separation
        return float(coupling), float(separation) if coupling else 0.0

    def solve_track(
        self,
        find_communities: Callable[[FloatArray], Communities],
        report_progress: Callable[[int], None],
        *,
        coupling: float,
        separation: float,
        consume_frames: FrameConsumer | None,
    ) -> MethodTrack:
        """Partition each window alone, and refine the labels jointly if `coupling` is not 0."""
        windows = self.windows
        n_windows, n_channels = windows.flat.shape
        steps_per_window = windows.window / windows.step
        lookahead = self._choose_lookahead(steps_per_window) if coupling else 0
        scored_pairs = build_independent_pair_mask(n_channels, windows.contacts)
        held_out_lag = windows.disjoint_lag + windows.decorrelation_gap
        earlier_indices = find_earlier_windows(windows.times, held_out_lag, windows.follows)
        uncoupled_labels, labels = np.empty((2, n_windows, n_channels), dtype=np.int64)
        modularity, positive_modularity, held_out, chance = np.empty((4, n_windows))

        n_solved = 0
        for first, weights in self._iter_blocks(lookahead, consume_frames):
            block = slice(first, first + len(weights))
            new_weights = weights[n_solved - first :]
            uncoupled_labels[n_solved : block.stop] = find_communities(new_weights).labels

            modularity_matrices = np.empty_like(weights)
            batches = list(iter_scorers(weights, self.variant, self.resolution))
            for batch, scorer in batches:
                modularity_matrices[batch] = scorer.compute_modularity_matrix()
                earlier = earlier_indices[block][batch]
                earlier_labels = np.where(earlier[:, None] < 0, -1, uncoupled_labels[earlier])
                variances = None if windows.variances is None else windows.variances[block][batch]
                held_out[block][batch], chance[block][batch] = compute_held_out_scores(
                    scorer, modularity_matrices[batch], earlier_labels, scored_pairs, variances
                )

            if coupling:
                labels[block] = self._solve_coupled_block(
                    modularity_matrices,
                    uncoupled_labels[block],
                    first_labels=labels[first] if first < n_solved else None,
                    coupling=coupling,
                    separation=separation,
                )
            else:
                labels[block] = uncoupled_labels[block]
            for batch, scorer in batches:
                scores = scorer(labels[block][batch])
                modularity[block][batch], positive_modularity[block][batch] = scores
            n_solved = block.stop
            report_progress(n_solved)
            # Free this block's arrays before the next block is read.
            del new_weights, modularity_matrices, batches, scorer

        return MethodTrack(
            times=windows.times,
            labels=match_labels(labels, is_coupled=windows.follows & bool(coupling)),
            modularity=modularity,
            positive_modularity=positive_modularity,
            held_out=held_out,
            chance=chance,
            coupling=coupling,
            follows=windows.follows,
            overlap=steps_per_window,
            gap=windows.decorrelation_gap / windows.step,
            notes=windows.notes,
        )

    def _choose_lookahead(self, steps_per_window: float) -> int:
        """Return the number of windows that two successive coupled blocks share."""
        lookahead = LOOKAHEAD_WINDOW_LENGTHS * int(np.ceil(steps_per_window))
        return min(lookahead, int(MAX_LOOKAHEAD_FRACTION * self.block_size))

    def _iter_blocks(
        self, lookahead: int, consume_frames: FrameConsumer | None
    ) -> Iterator[tuple[int, FloatArray]]:
        """Yield the index of each block's first window, and its matrices with zero diagonals.

        Successive blocks share `lookahead` windows, except across a break.
        """
        n_windows, n_channels = self.windows.flat.shape
        matrix_dtype = (float, (n_channels, n_channels))
        stride = self.block_size - lookahead
        matrices = self.windows.iter_matrices(np.arange(n_windows), consume_frames)
        break_indices = np.flatnonzero(~self.windows.follows).tolist()
        for start, stop in pairwise([*break_indices, n_windows]):
            shared: FloatArray = np.empty((0, n_channels, n_channels))
            for first in range(start, max(stop - lookahead, start + 1), stride):
                size = min(self.block_size, stop - first)
                weights = np.fromiter(chain(shared, matrices), matrix_dtype, size)
                get_diagonal_view(weights)[:] = 0
                yield first, weights
                shared = weights[stride:].copy()

    def _solve_coupled_block(
        self,
        modularity_matrices: FloatArray,
        uncoupled_labels: IntArray,
        *,
        first_labels: IntArray | None,
        coupling: float,
        separation: float,
    ) -> IntArray:
        """Run the multilayer search on one block, using `modularity_matrices` as scratch space.

        `first_labels` are those that the previous block gave the first window; they are kept.
        """
        initial_labels = uncoupled_labels.copy()
        if first_labels is not None:
            # Pin the first window with entries that outweigh the coupling to the next window.
            initial_labels[0] = first_labels
            first_matrix = modularity_matrices[0]
            max_affinity = len(first_matrix) * abs(first_matrix).max()
            pin_weight = min(2 * coupling, max_affinity) + separation
            is_same_community = first_labels[:, None] == first_labels
            pinned_matrix = np.where(is_same_community, pin_weight, -pin_weight)
            modularity_matrices[0] = pinned_matrix * (first_matrix != 0)
        get_diagonal_view(modularity_matrices)[:] = 0
        labels = run_multilayer_search(
            modularity_matrices, initial_labels, coupling, separation, self.seed
        )
        if first_labels is not None:
            labels[0] = first_labels
        return labels


def match_labels(labels: IntArray, is_coupled: BoolArray) -> IntArray:
    """Renumber the communities of each window so that they keep their labels through time.

    `memory[channel, label]` is an exponential moving average of the channel's labels, and a linear
    assignment gives each community the label that its channels remember best. Two communities thus
    recover their labels after a merge. Where `is_coupled`, the memory only breaks ties, after as
    many channels as possible keep their previous label. A new community takes the lowest label
    that is unused in this window and the previous one.
    """
    from scipy.optimize import linear_sum_assignment

    n_windows, n_channels = labels.shape
    matched = labels.copy()
    memory = np.zeros((n_channels, 0))
    previous = np.full(n_channels, -1)
    # A run of identical windows is matched once.
    run_starts = np.flatnonzero(np.r_[True, (labels[1:] != labels[:-1]).any(axis=1)])
    for start, stop in pairwise([*run_starts.tolist(), n_windows]):
        communities = np.unique(labels[start][labels[start] >= 0])
        one_hot = labels[start] == communities[:, None]
        is_previous_label = previous[:, None] == np.arange(memory.shape[1])
        if is_coupled[start]:
            # Each channel's memory sums to at most 1, so this outweighs all of them together.
            bonus = 2 * n_channels * is_previous_label
        else:
            bonus = PREVIOUS_LABEL_BONUS * memory.sum(axis=1, keepdims=True) * is_previous_label
        affinity = one_hot @ (memory + bonus)
        rows, columns = linear_sum_assignment(affinity, maximize=True)
        is_match = affinity[rows, columns] > 0
        assigned = np.full(len(communities), -1)
        assigned[rows[is_match]] = columns[is_match]

        is_new = assigned < 0
        if is_new.any():
            # The two windows use at most 2 * n_channels labels, so this range has enough others.
            unused = np.setdiff1d(np.arange(3 * n_channels), np.r_[previous, assigned])
            assigned[is_new] = unused[: is_new.sum()]
            n_new_columns = max(assigned.max() + 1 - memory.shape[1], 0)
            memory = np.pad(memory, [(0, 0), (0, n_new_columns)])
        previous = (assigned + 1) @ one_hot - 1  # -1 for a channel in no community
        matched[start:stop] = previous

        usable = np.flatnonzero(previous >= 0)  # the memory of a flat channel does not decay
        decay = LABEL_MEMORY_DECAY ** (stop - start)
        memory[usable] *= decay
        memory[usable, previous[usable]] += 1 - decay
    return matched
