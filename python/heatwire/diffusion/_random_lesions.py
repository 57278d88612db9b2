"""Random lesions with the shape of a given one.

A compact lesion scores more than a scattered one of the same size, wherever it lies. A fair random
lesion is therefore a copy of the real one at another position. Most graphs have no coordinates, so
two nodes count as close if each is among the other's strongest neighbors. Their proximity
also counts paths of two and three edges, so it is high for nodes that share their neighbors.

1. The lesion's first node moves to a random node. Each further node moves to the node whose
   proximity to those already placed is most like its own.
2. Each edge of a tract takes its fraction to an edge of similar closeness, near its new position.
3. Copies tend to be less compact than the original, so only the most similar are kept.

A tract whose edges share nodes no more often than random edges do has no shape to copy. Its
fractions go to random edges, which is an exact permutation test.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heatwire._utils.types import FloatArray, IntArray
from heatwire.diffusion._lesion_inputs import NodeIndices, Tract

# The weights and counts below were chosen by the calibration in docs/scores.md.
CANDIDATES_PER_LESION = 6  # the copies that are drawn for each one that is kept
# A batch of copies takes a matrix for each, so this bounds its memory.
MAX_BATCH_ELEMENTS = 1 << 24
MAX_BATCH_SIZE = 256
# The weight of a squared difference in log degree in the cost of a position. Without it, the edges
# that a hub loses would move to a node that has few.
DEGREE_COST = 0.1
DEGREE_NOISE = 0.2  # in log degree; it lets a node move to any other of about its degree
INDIRECT_PATH_WEIGHT = 10  # in proximity; it offsets that paths spread over many more nodes
# An edge's cost is its error in log closeness, minus this times the correlation of its target's
# proximities with those of the intended target.
TARGET_SIMILARITY_WEIGHT = 3
# A copy that shares more of the lesion than this is the lesion itself, not a random one.
MAX_OVERLAP = 0.9
SCATTER_TEST_COUNT = 99  # a tract has a shape if it is more clustered than this many random ones
COMPACTNESS_RTOL = 1e-9  # equal compactness can differ by the order of summation


class RandomLesions(NamedTuple):
    """Random lesions, and how many of them do not favor the real one by their shape."""

    lesions: Sequence[NodeIndices | Tract]
    fair_count: int


class LesionSampler:
    """Draws copies of lesions at random positions in the graph with the given weights.

    A tract must hold only pairs that have an edge in that graph.
    """

    def __init__(self, weights: FloatArray) -> None:
        self.node_count = len(weights)
        fitting_count = MAX_BATCH_ELEMENTS // (CANDIDATES_PER_LESION * weights.size)
        self.batch_size = int(np.clip(fitting_count, 1, MAX_BATCH_SIZE))
        self._is_edge = weights > 0
        self._edges = np.argwhere(np.triu(self._is_edge))
        self._degrees = np.maximum(self._is_edge.sum(axis=1), 1)
        self._log_degrees = np.log1p(self._degrees)
        self._shares = _compute_rank_shares(weights)
        self._closeness = (self._shares + self._shares.T) / 2
        two_steps = self._closeness @ self._closeness
        indirect = two_steps + two_steps @ self._closeness
        self._proximity = self._closeness + INDIRECT_PATH_WEIGHT * indirect
        with np.errstate(invalid="ignore"):  # an isolated node has no correlation
            self._similarity = np.nan_to_num(np.asarray(np.corrcoef(self._proximity)))
        np.fill_diagonal(self._proximity, 0)
        self._root_proximity = np.sqrt(self._proximity)

    def draw_regions(
        self, region: NodeIndices, count: int, rng: "np.random.Generator"
    ) -> RandomLesions:
        """Draw `count` sets of nodes that are as close to each other as those of `region`."""
        nodes = np.array(region)
        inner_shares = self._proximity[np.ix_(nodes, nodes)].sum(axis=1)
        order = np.argsort(-inner_shares, kind="stable")
        positions = self._place_nodes(nodes[order], CANDIDATES_PER_LESION * count, rng)
        copy_shares = self._proximity[positions[:, :, None], positions[:, None, :]].sum(axis=2)
        overlaps = np.isin(positions, nodes).mean(axis=1)
        kept, _ = _select_copies(copy_shares, inner_shares, overlaps, count)
        regions = [tuple(copy) for copy in np.sort(positions[kept]).tolist()]
        # Compactness gives a region no advantage, since it leaves fewer edges to the survivors.
        return RandomLesions(regions, fair_count=count)

    def is_scattered(self, tract: Tract, rng: "np.random.Generator") -> bool:
        """Return whether the edges of `tract` share nodes no more often than random edges do."""
        clustering = self._measure_clustering(tract)
        shuffles = (self._shuffle_fractions(tract, rng) for _ in range(SCATTER_TEST_COUNT))
        threshold = clustering * (1 - COMPACTNESS_RTOL)
        return any(self._measure_clustering(shuffle) >= threshold for shuffle in shuffles)

    def draw_scattered_tracts(
        self, tract: Tract, count: int, rng: "np.random.Generator"
    ) -> RandomLesions:
        """Draw `count` tracts with the fractions of `tract` on random edges."""
        tracts = [self._shuffle_fractions(tract, rng) for _ in range(count)]
        return RandomLesions(tracts, fair_count=count)

    def draw_compact_tracts(
        self, tract: Tract, count: int, rng: "np.random.Generator"
    ) -> RandomLesions:
        """Draw `count` tracts with the fractions of `tract`, on edges in the same arrangement."""
        matrix = np.asarray(tract)
        removed_shares = (matrix * self._shares).sum(axis=1)
        nodes = np.argsort(-removed_shares, kind="stable")[: np.count_nonzero(matrix.any(axis=1))]
        positions = self._place_nodes(nodes, CANDIDATES_PER_LESION * count, rng)

        # Each edge starts at its more damaged node, and the closest edges choose first.
        submatrix = np.ix_(nodes, nodes)
        local_edges = np.argwhere(np.triu(matrix[submatrix]))
        closeness = self._closeness[submatrix][tuple(local_edges.T)]
        order = np.argsort(-closeness, kind="stable")
        fractions = matrix[submatrix][tuple(local_edges[order].T)]
        sources = positions[:, local_edges[order, 0]]
        targets = self._place_edges(sources, positions[:, local_edges[order, 1]], closeness[order])

        copy_fractions = np.where(sources != targets, fractions, 0)
        copy_shares = np.zeros((len(positions), self.node_count))
        copies = np.arange(len(positions))[:, None]
        for node, neighbor in ((sources, targets), (targets, sources)):
            np.add.at(copy_shares, (copies, node), copy_fractions * self._shares[node, neighbor])
        overlaps = np.minimum(copy_fractions, matrix[sources, targets]).sum(axis=1)
        kept, compact_count = _select_copies(
            copy_shares, removed_shares, overlaps / fractions.sum(), count
        )
        tracts = []
        for copy in kept:
            has_edge = copy_fractions[copy] > 0
            edges = np.sort(np.column_stack([sources[copy], targets[copy]])[has_edge], axis=1)
            tracts.append(Tract(edges, fractions[has_edge], self.node_count))
        return RandomLesions(tracts, fair_count=compact_count)

    def _shuffle_fractions(self, tract: Tract, rng: "np.random.Generator") -> Tract:
        rows = rng.choice(len(self._edges), len(tract.edges), replace=False)
        return Tract(self._edges[rows], tract.fractions, self.node_count)

    def _measure_clustering(self, tract: Tract) -> float:
        """Sum the products of the fractions of two edges at one node, over that node's degree."""
        nodes = tract.edges.ravel()
        fractions = np.repeat(tract.fractions, 2)
        sums = np.bincount(nodes, fractions, self.node_count)
        sums_of_squares = np.bincount(nodes, fractions**2, self.node_count)
        return float(((sums**2 - sums_of_squares) / self._degrees).sum())

    def _place_nodes(self, nodes: IntArray, count: int, rng: "np.random.Generator") -> IntArray:
        """Return `count` rows of distinct new positions for `nodes`, by greedy least squares."""
        copies = np.arange(count)
        positions = np.empty((count, len(nodes)), np.int64)
        # For each copy and position, the sum of proximities to the placed nodes, or inf if taken.
        squares = np.zeros((count, self.node_count))
        for index, node in enumerate(nodes):
            proximities = self._root_proximity[node, nodes[:index]]
            expected = np.zeros((count, self.node_count))
            expected[copies[:, None], positions[:, :index]] = proximities
            degree_errors = self._log_degrees - self._log_degrees[node]
            noisy_errors = degree_errors + DEGREE_NOISE * rng.standard_normal(squares.shape)
            costs = squares - 2 * expected @ self._root_proximity + DEGREE_COST * noisy_errors**2
            chosen = costs.argmin(axis=1)
            positions[:, index] = chosen
            squares += self._proximity[chosen]
            squares[copies, chosen] = np.inf
        return positions

    def _place_edges(
        self, sources: IntArray, direct_targets: IntArray, closeness: FloatArray
    ) -> IntArray:
        """Choose a distinct edge at each of `sources`, of shape (copies, m); return its target.

        Column k should get an edge of about ``closeness[k]``. If a source has no edge left, it is
        its own target.
        """
        copies = np.arange(len(sources))
        is_free = np.repeat(self._is_edge[None], len(sources), axis=0)
        log_closeness = np.log(np.where(self._is_edge, self._closeness, 1))
        targets = np.empty_like(sources)
        for index, expected in enumerate(np.log(closeness)):
            source = sources[:, index]
            errors = np.abs(log_closeness[source] - expected)
            costs = np.where(is_free[copies, source], errors, np.inf)
            costs -= TARGET_SIMILARITY_WEIGHT * self._similarity[direct_targets[:, index]]
            best = costs.argmin(axis=1)
            target = np.where(np.isfinite(costs[copies, best]), best, source)
            is_free[copies, source, target] = False
            is_free[copies, target, source] = False
            targets[:, index] = target
        return targets


def _compute_rank_shares(weights: FloatArray) -> FloatArray:
    """Give each node's k-th strongest edge a share in proportion to 1/k, so that rows sum to 1.

    Ranks describe a position without the weights themselves, whose effect is what is tested.
    """
    ranks = np.array([len(row) - np.searchsorted(np.sort(row), row) for row in weights])
    shares = (weights > 0) / ranks
    totals = shares.sum(axis=1, keepdims=True)
    return np.asarray(shares / np.where(totals, totals, 1))


def _select_copies(
    copy_shares: FloatArray, shares: FloatArray, overlaps: FloatArray, count: int
) -> tuple[IntArray, int]:
    """Return the `count` copies most like the lesion in compactness, and how many reach it.

    Compactness is the norm of the nodes' shares in a lesion: `shares`, or a row of `copy_shares`.
    """
    compactness = np.linalg.norm(shares)
    excess = np.linalg.norm(copy_shares, axis=1) - compactness
    kept = np.lexsort([np.abs(excess), overlaps > MAX_OVERLAP])[:count]
    return kept, int(np.count_nonzero(excess[kept] >= -COMPACTNESS_RTOL * compactness))
