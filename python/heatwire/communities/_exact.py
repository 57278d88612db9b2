"""The proven optimum of Q_s for small graphs, by dynamic programming over subsets of nodes.

A subset is a bit mask. The best partition of a subset consists of the cluster that contains its
highest node and the best partition of the remainder. Two rules avoid nearly all of the 3^n
combinations: a cluster is skipped if some split of it is at least as good (dominance), or if a
dual bound excludes it (reduced-cost fixing).
"""

import numpy as np

from heatwire._utils.arrays import invert_nonzero, make_batch_slices
from heatwire._utils.types import FloatArray, IntArray
from heatwire.communities._modularity import Scorer

MAX_EXACT_NODES = 22  # time and memory double with each node; a table of 2^22 values is 32 MiB
COMBINATION_BATCH_SIZE = 2**17  # pairs of a cluster and a remainder that fit in cache
SUBSET_BATCH_SIZE = 2**18  # subsets, over all windows of a batch, that fit in cache
SCORE_SCALE = 2.0**44  # Q_s is scaled by this and rounded, so that ties are exact

PRUNING_MIN_NODES = 16  # from here on, the bound saves more time than it costs
PRICING_ROUNDS = 3  # of constraint generation; the bound is valid after any number
PRICED_SUBSET_COUNT = 2000  # about this many constraints are added in each round
MAX_PRICED_FACTOR = 4  # caps a round's constraints, because that count is only estimated
QUANTILE_SAMPLE_SIZE = 2**12  # reduced costs sampled for the estimate, instead of a full sort
SMOOTHING_SCHEDULE = np.geomspace(0.05, 0.005, 24)  # relative to the mean dual value
MIN_EXPONENT = -40  # prevents underflow to 0, whose logarithm is not finite


def solve_exactly(scorer: Scorer, incumbents: IntArray) -> IntArray:
    """Return the optimal labels of each window. Good `incumbents` only make it faster."""
    n_windows, n_nodes = incumbents.shape
    labels = np.zeros_like(incumbents)
    for batch in make_batch_slices(n_windows, SUBSET_BATCH_SIZE // 2**n_nodes):
        batch_scorer = Scorer(scorer.weights[batch], scorer.variant, scorer.resolution)
        cluster_values = _compute_cluster_values(batch_scorer)
        if n_nodes >= PRUNING_MIN_NODES:
            for values, incumbent in zip(cluster_values, incumbents[batch], strict=True):
                _prune_by_reduced_cost(values, incumbent)
        # No remainder contains the highest node, so half of the table suffices.
        partition_values = _compute_partition_values(cluster_values, n_nodes - 1)
        for index, window in enumerate(range(batch.start, batch.stop)):
            labels[window] = _backtrack_partition(
                cluster_values[index], partition_values[index], n_nodes
            )
    return labels


def _compute_cluster_values(scorer: Scorer) -> FloatArray:
    """Compute each subset's contribution to Q_s as a cluster, in integers: (windows, 2^n)."""
    scale = SCORE_SCALE / scorer.total_weights.sum(axis=1)[:, None, None]
    if scorer.variant == "standard":
        return _compute_pair_sums(np.rint(scorer.compute_modularity_matrix() * scale))
    # In the notation of `modularity`, `internal` is e, and the strengths sum to 2 e + x.
    fractions = scorer.weights_by_sign * invert_nonzero(scorer.total_weights)[..., None, None]
    internal = _compute_pair_sums(fractions)
    terms_by_sign = internal - (_compute_subset_sums(fractions.sum(axis=-1)) - internal) ** 2
    sign_weights = scorer.total_weights[:, None] * [1, -1] * scale
    values: FloatArray = np.rint(sign_weights @ terms_by_sign)[:, 0]
    return values


def _prune_by_reduced_cost(cluster_values: FloatArray, incumbent: IntArray) -> None:
    """Set to -inf, in place, the value of each cluster that no optimal partition contains.

    This is reduced-cost fixing for the set partitioning problem. Each node gets a dual value, and
    a cluster's reduced cost is its value minus the dual values of its nodes. The value of any
    partition is then the sum of all dual values plus the reduced costs of its clusters. If no
    reduced cost is positive, the sum of the dual values is an upper bound, and a cluster whose
    reduced cost is below minus the gap to `incumbent` cannot be in a partition that is as good.
    """
    singletons = 2 ** np.arange(len(incumbent))
    incumbent_clusters = np.bincount(incumbent, singletons).astype(np.int64)
    dual_values = (cluster_values[incumbent_clusters] / np.bincount(incumbent))[incumbent]
    constraints = np.concatenate([singletons, incumbent_clusters])
    reduced_costs = _compute_subset_sums(-dual_values) + cluster_values
    for _ in range(PRICING_ROUNDS):
        constraints = np.concatenate([constraints, _select_constraints(reduced_costs)])
        one_hot = ((constraints & singletons[:, None]) > 0).astype(np.float64)
        dual_values = _optimize_dual_values(cluster_values[constraints], one_hot, dual_values)
        reduced_costs = _compute_subset_sums(-dual_values) + cluster_values
        violated = np.flatnonzero(reduced_costs > 0)
        if not violated.size:
            break
    # Adding this to every dual value satisfies the constraints that are still violated.
    correction = (reduced_costs[violated] / np.bitwise_count(violated)).max(initial=0)
    gap = (dual_values + correction).sum() - cluster_values[incumbent_clusters].sum()
    reduced_costs[singletons] = np.inf  # the recurrence starts from single nodes
    reduced_costs[incumbent_clusters] = np.inf
    cluster_values[reduced_costs < -gap - 1] = -np.inf  # one unit covers rounding errors


def _select_constraints(reduced_costs: FloatArray) -> IntArray:
    """Return about `PRICED_SUBSET_COUNT` nonempty subsets with the highest reduced costs."""
    n_subsets = len(reduced_costs)
    sample = np.sort(reduced_costs[:: n_subsets // QUANTILE_SAMPLE_SIZE + 1])
    threshold = sample[-1 - PRICED_SUBSET_COUNT * len(sample) // n_subsets]
    max_count = MAX_PRICED_FACTOR * PRICED_SUBSET_COUNT
    return np.flatnonzero(reduced_costs[1:] > threshold)[:max_count] + 1


def _optimize_dual_values(
    cluster_values: FloatArray, one_hot: FloatArray, dual_values: FloatArray
) -> FloatArray:
    """Approximate the least dual values that cover the clusters of `one_hot`, (nodes, clusters).

    Each step adds to a node's dual value the log-sum-exp, a smooth maximum, of the reduced cost
    per node of the clusters that contain it.
    """
    cluster_sizes = one_hot.sum(axis=0)
    for smoothing in (abs(dual_values).mean() + 1) * SMOOTHING_SCHEDULE:
        exponents = (cluster_values - dual_values @ one_hot) / (cluster_sizes * smoothing)
        max_exponent = exponents.max()
        terms = np.exp(np.maximum(exponents - max_exponent, MIN_EXPONENT))
        dual_values = dual_values + smoothing * (max_exponent + np.log(one_hot @ terms))
    return dual_values


def _compute_subset_sums(values: FloatArray) -> FloatArray:
    """Sum over every subset of the last axis; the result is indexed by bit mask."""
    n_nodes = values.shape[-1]
    sums = np.zeros((*values.shape[:-1], 2**n_nodes))
    for node in range(n_nodes):
        bit = 2**node
        np.add(sums[..., :bit], values[..., node, None], out=sums[..., bit : 2 * bit])
    return sums


def _compute_pair_sums(matrices: FloatArray) -> FloatArray:
    """Sum over the node pairs within every subset; the result is indexed by bit mask."""
    n_nodes = matrices.shape[-1]
    sums = np.zeros((*matrices.shape[:-2], 2**n_nodes))
    for node in range(n_nodes):
        bit = 2**node
        weights_to_node = _compute_subset_sums(matrices[..., node, :node])
        np.add(sums[..., :bit], weights_to_node, out=sums[..., bit : 2 * bit])
    return sums


def _compute_partition_values(cluster_values: FloatArray, n_nodes: int) -> FloatArray:
    """Compute the best partition's value for every subset of the first `n_nodes` nodes."""
    n_subsets = 2**n_nodes
    best_values = np.zeros((len(cluster_values), n_subsets))
    flat_best_values = best_values.ravel()
    for top_node in range(n_nodes):
        top_bit = 2**top_node
        with_top = slice(top_bit, 2 * top_bit)  # the subsets whose highest node is `top_node`
        # Start from the partitions in which `top_node` is a cluster of its own.
        np.add(
            best_values[:, :top_bit], cluster_values[:, top_bit, None], out=best_values[:, with_top]
        )
        improving = np.flatnonzero(cluster_values[:, with_top] > best_values[:, with_top])
        improving_windows, other_members = np.divmod(improving, top_bit)
        member_counts = np.bitwise_count(other_members)
        # Smaller clusters go first, so that every split of a cluster is known when it is tested.
        for member_count in np.unique(member_counts).tolist():
            has_count = member_counts == member_count
            windows = improving_windows[has_count]
            clusters = other_members[has_count] + top_bit
            values = cluster_values[windows, clusters]
            offsets = windows * n_subsets
            undominated = np.flatnonzero(values > flat_best_values[offsets + clusters])
            n_free_nodes = top_node - member_count
            batch_size = COMBINATION_BATCH_SIZE // 2**n_free_nodes
            for batch in make_batch_slices(len(undominated), batch_size):
                selected = undominated[batch]
                free_nodes = ~clusters[selected] & (top_bit - 1)
                indices = _enumerate_subsets(free_nodes, n_free_nodes, offsets[selected])
                candidate_values = best_values.take(indices) + values[selected]
                indices += clusters[selected]  # from each remainder to its union with the cluster
                np.maximum.at(flat_best_values, indices.ravel(), candidate_values.ravel())
    return best_values


def _enumerate_subsets(masks: IntArray, n_bits: int, offsets: IntArray) -> IntArray:
    """Return `offsets` plus every subset of each mask of `n_bits` set bits: (subsets, masks)."""
    subsets = np.empty((2**n_bits, len(masks)), dtype=np.int64)
    subsets[0] = offsets
    for bit_index in range(n_bits):
        lowest_bits = masks & -masks
        masks = masks ^ lowest_bits
        count = 2**bit_index
        np.add(subsets[:count], lowest_bits, out=subsets[count : 2 * count])
    return subsets


def _backtrack_partition(
    cluster_values: FloatArray, partition_values: FloatArray, n_nodes: int
) -> IntArray:
    """Recover the labels of one window's best partition from the tables of values."""
    labels = np.zeros(n_nodes, dtype=np.int64)
    node_bits = 2 ** np.arange(n_nodes)
    remaining = 2**n_nodes - 1
    feasible = np.flatnonzero(cluster_values > -np.inf)  # always subsets of `remaining`
    label = 0
    while remaining:
        top_node = remaining.bit_length() - 1
        candidates = feasible[(feasible >> top_node) == 1][::-1]  # the largest mask wins a tie
        totals = cluster_values[candidates] + partition_values[remaining - candidates]
        cluster = int(candidates[totals.argmax()])
        labels[(cluster & node_bits) > 0] = label
        label += 1
        remaining -= cluster
        feasible = feasible[(feasible & cluster) == 0]
    return labels
