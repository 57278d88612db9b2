"""Signed multilayer modularity: the communities of all windows at once.

With B_t the signed modularity matrix of window t and w the coupling, the labels g maximize

    sum_t sum_ij B_tij [g_ti = g_tj] + 2 w sum_t sum_i [g_ti = g_(t+1)i]

Up to a factor, this is the modularity of Mucha et al. (2010) with ordinal coupling. A node's
*affinity* to a community is its sum of B over the members. With the other nodes fixed, the best
labels of one node are a Viterbi path through its affinities. The search is a coordinate ascent
with that step, for single channels and for groups of them, inside a multilevel scheme over time.
"""

from collections.abc import Iterable
from itertools import pairwise
from operator import add

import numpy as np

from heatwire._utils.arrays import get_diagonal_view
from heatwire._utils.types import BoolArray, FloatArray, IntArray, SingleArray
from heatwire.communities._labels import NO_COMMUNITY, renumber_labels
from heatwire.communities._search import find_best_partitions

COARSENING_FACTOR = 4  # windows summed into one at each level
COARSE_SEARCH_STARTS = 2  # the partitions of summed windows are only starting points
REVERSE_SEARCH_MAX_CHANNELS = 40  # few channels average out less noise, and a second search pays
SHIFT_WINDOWS = 16  # two levels of coarsening: the length of the merges that shifted labels undo
CHANGE_POINT_MIN_FRACTION = 0.1  # of the channels; smaller changes do not start a new segment
MAX_SEPARATION = 2  # the range of B after scaling; any larger value has the same effect
MAX_SWEEPS = 30  # every sweep gains, so this only bounds the time
SWEEP_RTOL = 2e-4  # a sweep that gains less than this fraction of the score is the last
MIN_PATH_GAIN = 1e-4  # exceeds the float32 rounding error of the scaled affinities
MOVING_FRACTION = 0.8  # if all nodes moved in each sweep, pairs would swap communities forever
MAX_PIVOTS = 16  # bounds the number of groups, and with it the cost of moving them


def run_multilayer_search(
    modularity_matrices: FloatArray,
    window_labels: IntArray,
    coupling: float,
    separation: float,
    seed: int,
) -> IntArray:
    """Find coupled labels for consecutive windows.

    `modularity_matrices` have zero diagonals, and `window_labels` are the partitions of the windows
    solved separately. A channel that is -1 there stays -1, and is not coupled in that window.

    Modularity merges small communities that are merely uncorrelated. To keep them apart, the search
    subtracts `separation` from every B_ij, and restores it for a final ascent of single channels.
    """
    n_windows, n_channels = window_labels.shape
    scale = float(max(modularity_matrices.max(), -modularity_matrices.min()))
    if n_windows == 1 or not scale:
        return window_labels
    # Scaling into [-1, 1] makes float32 safe, and `out` avoids a float64 copy.
    scaled = np.empty(modularity_matrices.shape, np.float32)
    np.multiply(modularity_matrices, 1 / scale, out=scaled, casting="same_kind")
    is_usable = window_labels >= 0
    max_coupling = n_windows * n_channels  # already outweighs any gain from a change of label
    couplings = np.float32(min(coupling / scale, max_coupling)) * (is_usable[1:] & is_usable[:-1])
    separated = scaled
    if separation:
        penalty = np.float32(min(separation / scale, MAX_SEPARATION))
        separated = scaled - penalty * (modularity_matrices != 0)

    rng = np.random.default_rng(seed)
    graph = MultilayerGraph(separated, couplings)
    initial_labels = window_labels.clip(0)
    labels = _run_multilevel_search(graph, initial_labels, rng)
    if n_channels <= REVERSE_SEARCH_MAX_CHANNELS:
        reversed_graph = MultilayerGraph(separated[::-1], couplings[::-1])
        reversed_labels = _run_multilevel_search(reversed_graph, initial_labels[::-1], rng)
        labels = graph.combine_partitions(labels, reversed_labels[::-1])
    labels = _refine_change_points(graph, labels, rng)
    if separation:
        labels = MultilayerGraph(scaled, couplings).run_local_search(labels, rng)
    return np.where(is_usable, labels, NO_COMMUNITY)


class MultilayerGraph:
    """Coupled windows whose nodes are channels or groups of channels. Labels are nonnegative.

    Attributes
    ----------
    matrices : ndarray of shape (windows, n, n)
        The modularity matrices.
    couplings : ndarray of shape (windows - 1, n)
        The coupling of each node to itself in the next window.
    cross_couplings : ndarray of shape (windows - 1, n, n), optional
        The coupling of each group to the other groups that its channels join in the next window.
    """

    def __init__(
        self,
        matrices: SingleArray,
        couplings: SingleArray,
        cross_couplings: SingleArray | None = None,
    ) -> None:
        self.matrices = matrices
        self.couplings = couplings
        self.cross_couplings = cross_couplings

    def compute_affinities(self, labels: IntArray) -> SingleArray:
        """Compute the affinities to each community and an empty one: (windows, communities, n)."""
        one_hot = encode_one_hot(labels, n_empty=1)
        affinities: SingleArray = one_hot @ self.matrices
        if self.cross_couplings is not None:
            affinities[1:] += one_hot[:-1] @ self.cross_couplings
            affinities[:-1] += one_hot[1:] @ self.cross_couplings.mT
        return affinities

    def compute_path_terms(
        self, affinities: SingleArray, labels: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return each node's total affinity along its labels, and the cost of its switches."""
        path_affinities = _take_at_labels(affinities, labels).sum(axis=0, dtype=float)
        switch_costs = (self.couplings * (labels[1:] != labels[:-1])).sum(axis=0, dtype=float)
        return path_affinities, switch_costs

    def compute_path_values(self, affinities: SingleArray, labels: IntArray) -> FloatArray:
        """Compute, for each node, the quantity that its Viterbi path maximizes."""
        path_affinities, switch_costs = self.compute_path_terms(affinities, labels)
        return path_affinities - switch_costs

    def compute_score(self, affinities: SingleArray, labels: IntArray) -> float:
        """Compute half the multilayer modularity, up to a constant."""
        path_affinities, switch_costs = self.compute_path_terms(affinities, labels)
        return float(path_affinities.sum() / 2 - switch_costs.sum())

    def run_local_search(self, labels: IntArray, rng: np.random.Generator) -> IntArray:
        """Move nodes to their Viterbi paths while the score rises.

        Return `labels` itself, and not a copy, if no move gains.
        """
        affinities = self.compute_affinities(labels)
        score = self.compute_score(affinities, labels)
        for _ in range(MAX_SWEEPS):
            paths = find_viterbi_paths(affinities, self.couplings)
            best_values = self.compute_path_values(affinities, paths)
            current_values = self.compute_path_values(affinities, labels)
            nodes = rng.permutation(np.flatnonzero(best_values > current_values + MIN_PATH_GAIN))
            # Simultaneous moves can lower the score, so halve their number until it rises.
            n_moves = int(np.ceil(MOVING_FRACTION * len(nodes)))
            while n_moves:
                trial_labels = labels.copy()
                trial_labels[:, nodes[:n_moves]] = paths[:, nodes[:n_moves]]
                affinities = self.compute_affinities(trial_labels)
                gain = self.compute_score(affinities, trial_labels) - score
                if gain > 0:
                    break
                n_moves //= 2
            if not n_moves:
                break
            labels = trial_labels
            score += gain
            if gain < SWEEP_RTOL * abs(score):
                break
        return labels

    def run_group_search(
        self, labels: IntArray, groups: IntArray, rng: np.random.Generator
    ) -> IntArray:
        """Move each intersection of a group and a community as one node, and then single nodes."""
        supernodes = self.align_labels(labels * (groups.max() + 1) + groups)
        contracted = self.contract_nodes(supernodes)
        initial_labels = np.zeros(contracted.matrices.shape[:2], dtype=np.int64)
        np.put_along_axis(initial_labels, supernodes, labels, axis=1)
        supernode_labels = contracted.run_local_search(initial_labels, rng)
        if supernode_labels is initial_labels:
            return labels
        labels = np.take_along_axis(supernode_labels, supernodes, axis=1)
        return self.run_local_search(self.align_labels(labels), rng)

    def contract_nodes(self, supernodes: IntArray) -> "MultilayerGraph":
        """Return the graph in which the nodes with equal `supernodes` form one node."""
        one_hot = encode_one_hot(supernodes)
        matrices = one_hot @ self.matrices @ one_hot.mT
        cross_couplings = (one_hot[:-1] * self.couplings[:, None]) @ one_hot[1:].mT
        couplings = get_diagonal_view(cross_couplings).copy()
        get_diagonal_view(matrices)[:] = 0
        get_diagonal_view(cross_couplings)[:] = 0
        return MultilayerGraph(matrices, couplings, cross_couplings)

    def combine_partitions(self, *candidates: IntArray) -> IntArray:
        """Take each window's partition from one of `candidates`, so that the score is highest.

        This is the Viterbi algorithm with the candidates as its states.
        """
        window_scores = np.array([self.compute_window_scores(labels) for labels in candidates])
        transition_scores = np.array(
            [[self.match_labels(before, after)[1] for after in candidates] for before in candidates]
        ).T  # (steps, later candidate, earlier candidate)
        # With two or three states, Python floats cost less than a NumPy call for each window.
        gains = transition_scores + window_scores.T[1:, :, None]
        path_scores = [window_scores[:, 0].tolist()]
        for step_gains in gains.tolist():
            previous_scores = path_scores[-1]
            path_scores.append([max(map(add, row, previous_scores)) for row in step_gains])
        backpointers = (gains + np.array(path_scores)[:-1, None]).argmax(axis=2)
        reversed_path = [int(np.argmax(path_scores[-1]))]
        for predecessors in backpointers[::-1].tolist():
            reversed_path.append(predecessors[reversed_path[-1]])
        windows = np.arange(len(reversed_path))
        return self.align_labels(np.array(candidates)[reversed_path[::-1], windows])

    def compute_window_scores(self, labels: IntArray) -> FloatArray:
        """Compute half the sum of B within communities, for each window."""
        internal_affinities = _take_at_labels(self.compute_affinities(labels), labels)
        scores: FloatArray = internal_affinities.sum(axis=1, dtype=float) / 2
        return scores

    def match_labels(self, before: IntArray, after: IntArray) -> tuple[IntArray, FloatArray]:
        """Match the labels of `before[t]` to those of `after[t + 1]` by linear assignment.

        Return, for each step t, the earlier label that each later label continues, and the total
        coupling that this matching preserves.
        """
        from scipy.optimize import linear_sum_assignment

        n_labels = max(before.max(), after.max()) + 1
        pair_codes = after[1:] * n_labels + before[:-1]
        # Most steps repeat the previous step, and reuse its solution.
        differs = (pair_codes[1:] != pair_codes[:-1]) | (self.couplings[1:] != self.couplings[:-1])
        is_distinct = np.ones(len(self.couplings), dtype=np.bool_)
        is_distinct[1:] = differs.any(axis=1)
        n_distinct = int(is_distinct.sum())
        solution_indices = is_distinct.cumsum() - 1

        bins = pair_codes[is_distinct] + n_labels**2 * np.arange(n_distinct)[:, None]
        overlaps = np.bincount(
            bins.ravel(), self.couplings[is_distinct].ravel(), n_distinct * n_labels**2
        ).reshape(n_distinct, n_labels, n_labels)
        predecessors = np.array([linear_sum_assignment(cost)[1] for cost in -overlaps])
        preserved = np.take_along_axis(overlaps, predecessors[..., None], axis=2).sum(axis=(1, 2))
        return predecessors[solution_indices], preserved[solution_indices]

    def align_labels(self, labels: IntArray) -> IntArray:
        """Renumber each window's partition so that the most coupling is preserved."""
        labels = renumber_labels(labels)
        predecessors, _ = self.match_labels(labels, labels)
        # A window's ids are the composition of all matchings up to it. A prefix scan composes them
        # in log2(windows) steps (Hillis and Steele).
        new_ids = np.vstack([np.arange(predecessors.shape[1]), predecessors])
        row_offsets = np.arange(0, new_ids.size, new_ids.shape[1])[:, None]
        span = 1
        while span < len(new_ids):
            new_ids[span:] = new_ids.take(row_offsets[:-span] + new_ids[span:])
            span *= 2
        return np.take_along_axis(new_ids, labels, axis=1)


def _run_multilevel_search(
    graph: MultilayerGraph, window_labels: IntArray, rng: np.random.Generator
) -> IntArray:
    """Solve the problem from coarse to fine in time.

    Sums of 4, 16... windows pose the same problem with fewer steps at which labels can change.
    Each level starts from the labels of the coarser level and from its own separate partitions.
    """
    levels = [graph]
    while len(levels[-1].matrices) > 1:
        finer = levels[-1]
        matrices = _sum_segments(finer.matrices, range(0, len(finer.matrices), COARSENING_FACTOR))
        couplings = finer.couplings[COARSENING_FACTOR - 1 :: COARSENING_FACTOR]
        levels.append(MultilayerGraph(matrices, couplings))

    # One call partitions the summed windows of all levels.
    coarse_matrices = [level.matrices for level in levels[1:]]
    seed = int(rng.integers(2**32))
    partitions = find_best_partitions(np.concatenate(coarse_matrices), COARSE_SEARCH_STARTS, seed)
    level_ends = np.cumsum([len(matrices) for matrices in coarse_matrices])
    partitions_by_level = [window_labels, *np.split(partitions, level_ends[:-1])]

    labels = partitions_by_level[-1]
    for depth in reversed(range(len(levels) - 1)):
        level = levels[depth]
        parents = np.arange(len(level.matrices)) // COARSENING_FACTOR
        labels = level.combine_partitions(labels[parents], partitions_by_level[depth])
        labels = level.run_local_search(labels, rng)
        groups = _group_by_pivot(levels[depth + 1].matrices)[parents]
        labels = level.run_group_search(labels, groups, rng)
        labels = level.run_group_search(labels, labels, rng)  # moves whole communities
    return labels


def _refine_change_points(
    graph: MultilayerGraph, labels: IntArray, rng: np.random.Generator
) -> IntArray:
    """Undo the merges that sums of windows favor near a change, but single windows do not."""
    # Brief merges are replaced by the partitions of slightly earlier or later windows.
    n_windows = len(labels)
    shifted_windows = np.add.outer([0, -SHIFT_WINDOWS, SHIFT_WINDOWS], range(n_windows))
    labels = graph.combine_partitions(*labels[shifted_windows.clip(0, n_windows - 1)])
    labels = graph.run_local_search(labels, rng)
    # Long merges are undone by moving the groups of each segment between change points.
    changed_fractions = (labels[1:] != labels[:-1]).mean(axis=1)
    starts_segment = np.concatenate([[True], changed_fractions > CHANGE_POINT_MIN_FRACTION])
    segment_groups = _group_by_pivot(_sum_segments(graph.matrices, np.flatnonzero(starts_segment)))
    return graph.run_group_search(labels, segment_groups[starts_segment.cumsum() - 1], rng)


def _sum_segments(matrices: SingleArray, starts: Iterable[int]) -> SingleArray:
    """Sum the windows from each start to the next. This is faster than `np.add.reduceat`."""
    bounds = pairwise([*starts, len(matrices)])
    return np.array([matrices[start:stop].sum(axis=0) for start, stop in bounds])


def find_viterbi_paths(affinities: SingleArray, couplings: SingleArray) -> IntArray:
    """Find each node's labels with the highest total affinity, minus a coupling per switch."""
    n_windows, _, n_nodes = affinities.shape
    # Forward pass. A switch costs the same from any label, so it starts from the best label.
    path_values = affinities.copy()
    switch_values = np.full((n_windows, n_nodes), np.inf, dtype=np.float32)
    steps = zip(pairwise(path_values), switch_values[:-1], couplings, strict=True)
    for (previous, current), switch_value, coupling in steps:
        np.subtract(np.maximum.reduce(previous), coupling, out=switch_value)
        current += np.maximum(previous, switch_value)

    # Backward pass, on flat (label, node) indices. A path keeps its later label if that is at
    # least as good as a switch, and otherwise takes the window's best label.
    keeps_label = path_values >= switch_values[:, None]
    indices = path_values.argmax(axis=1) * n_nodes + np.arange(n_nodes)
    for (later, earlier), keeps in zip(pairwise(indices[::-1]), keeps_label[-2::-1], strict=True):
        np.putmask(earlier, keeps.take(later), later)
    paths: IntArray = indices // n_nodes
    return paths


def _group_by_pivot(matrices: SingleArray) -> IntArray:
    """Group each node with a pivot to which it has over half of its largest weight.

    Nodes without a positive weight, or left over after `MAX_PIVOTS` pivots, form group 0.
    """
    thresholds = matrices.max(axis=2) / 2
    windows = np.arange(len(matrices))
    groups = np.zeros(thresholds.shape, dtype=np.int64)
    best_margins = np.where(thresholds > 0, 0, np.inf)
    for group in range(1, MAX_PIVOTS + 1):
        is_unassigned = best_margins == 0
        if not is_unassigned.any():
            break
        pivots = is_unassigned.argmax(axis=1)
        margins = matrices[windows, pivots] - thresholds
        margins[windows, pivots] = np.inf
        joins_pivot = (margins > best_margins) & is_unassigned.any(axis=1, keepdims=True)
        groups[joins_pivot] = group
        best_margins[joins_pivot] = margins[joins_pivot]
    return groups


def encode_one_hot(labels: IntArray, n_empty: int = 0) -> SingleArray:
    """Encode `labels` one-hot as (windows, communities + `n_empty`, n); -1 gives all zeros."""
    n_communities = max(labels.max(), 0) + 1 + n_empty
    is_member: BoolArray = labels[:, None] == np.arange(n_communities)[:, None]
    return is_member.astype(np.float32)


def _take_at_labels(affinities: SingleArray, labels: IntArray) -> SingleArray:
    """Return each node's affinity to its own community. Flat indices beat `take_along_axis`."""
    n_windows, n_communities, n_nodes = affinities.shape
    rows = np.arange(n_windows)[:, None] * n_communities + labels
    indices: IntArray = rows * n_nodes + np.arange(n_nodes)
    return affinities.take(indices)
