"""A multi-start search for the highest Q_s, which advances all starts of all windows together."""

import numpy as np

from heatwire._utils.types import BoolArray, FloatArray, IntArray, Progress
from heatwire._utils.validation import check_count
from heatwire.communities._annealing import (
    anneal_partitions,
    cluster_by_random_pivots,
    normalize_columns,
    reanneal_partitions,
)
from heatwire.communities._candidates import Candidates, check_start_count, run_in_batches
from heatwire.communities._exact import MAX_EXACT_NODES, solve_exactly
from heatwire.communities._kernighan_lin import coarsen_partitions, refine_partitions
from heatwire.communities._labels import renumber_labels
from heatwire.communities._modularity import Scorer, Variant
from heatwire.communities._objectives import MonfaredObjective, Objective
from heatwire.communities._results import Communities
from heatwire.communities._stack import BATCH_ENTRIES, Stack
from heatwire.errors import InputError
from heatwire.graph import GraphLike

SEARCH_BATCH_ENTRIES = 4 * BATCH_ENTRIES  # the search makes many small NumPy calls for each batch
EXACT_BATCH_SUBSETS = 2**22  # bounds the time between progress reports of the exact solver
START_BATCH_SIZE = 8  # bounds the memory for any `n_starts`
COARSENING_MIN_LABEL = 16  # sparse graphs get this many pivots, which would make annealing slow
TEMPERATURES = np.linspace(0.2, 0.02, 12)  # of the annealing rounds
REFINED_START_COUNT = 3  # refinement is the costly step, so only the best distinct starts get it
AGREEING_START_COUNT = 3  # a best score that this many starts reach is accepted as it is
FULL_REFINEMENT_MAX_NODES = 20  # up to here, refining every distinct start is cheap
MULTI_START_MAX_NODES = 128  # above, independent starts often miss, so a memetic search follows
PARENT_COUNTS = (8, 3, 8, 3)  # by generation: many parents give small core groups, few give large
OFFSPRING_COUNT = 4  # in each generation
MAX_STALLED_GENERATIONS = 2  # one for each of the two parent counts


def maximize_modularity(
    a: GraphLike,
    *,
    exact: bool = False,
    n_starts: int = 8,
    seed: int = 0,
    variant: Variant = "standard",
    resolution: float = 1.0,
    progress: Progress | None = None,
) -> Communities:
    """Search for the partition with the highest signed modularity.

    This solves the clustering problem of Hassani Monfared et al. (2019) directly. Random starts
    are annealed, and the best are refined by merges and Kernighan-Lin passes. Above 128 nodes, if
    the starts disagree, a memetic search recombines them.

    Parameters
    ----------
    a : matrix of shape (n, n), or stack of shape (windows, n, n)
        Anything that `as_graph` takes, or a list of such inputs. The diagonal is ignored.
    exact : bool, default False
        Return the proven optimum, to within 1e-10. The graph may have at most 22 nodes.
    n_starts : int, default 8
        The number of random starts, at most 10,000.
    seed : int, default 0
        The seed of the random starts.
    variant : {"standard", "monfared"}, default "standard"
        The form of the modularity: that of Newman and Girvan, or the one that the program of
        Hassani Monfared et al. (2019) computes.
    resolution : float, default 1.0
        The weight of the null model, for the standard variant only. Values above 1 favor
        smaller communities.
    progress : callable, optional
        Called with the number of finished windows and the total number of windows.

    Returns
    -------
    Communities
        With `labels` and `modularity`.

    References
    ----------
    Hassani Monfared, Vasudevan, Cavers, Farrell and Teskey (2019). Graph partitioning problems
    in neuroscience. CanaDAM 2019. "Clustering problem".

    Examples
    --------
    >>> opposed_pairs = [[0, 1, -1, -1], [1, 0, -1, -1], [-1, -1, 0, 1], [-1, -1, 1, 0]]
    >>> result = maximize_modularity(opposed_pairs)
    >>> result.labels, result.modularity
    (array([0, 0, 1, 1]), 0.5)
    """
    stack = Stack(a)
    check_start_count(n_starts)
    check_count("seed", seed, 0)
    if exact and stack.n_nodes > MAX_EXACT_NODES:
        raise InputError(
            f"`exact=True` takes at most {MAX_EXACT_NODES} nodes, but there are {stack.n_nodes:,}. "
            "Leave it out to use the heuristic search."
        )

    def find_candidates(scorer: Scorer) -> Candidates:
        if variant == "standard":
            labels = find_best_partitions(scorer.compute_modularity_matrix(), n_starts, seed)
        else:
            labels = _maximize_objective(MonfaredObjective(scorer), n_starts, seed)
        if exact:
            labels = renumber_labels(solve_exactly(scorer, labels))
        # The single community comes first, so that it wins a tie, as in the other methods.
        scores = np.stack([scorer.score_single_community(), scorer(labels).signed], axis=1)
        return Candidates(np.stack([np.zeros_like(labels), labels], axis=1), scores)

    batch_entries = SEARCH_BATCH_ENTRIES
    if exact:
        batch_entries = max(EXACT_BATCH_SUBSETS // 2**stack.n_nodes, 1) * stack.n_nodes**2
    candidates = run_in_batches(
        stack,
        find_candidates,
        variant=variant,
        resolution=resolution,
        batch_entries=batch_entries,
        progress=progress,
    )
    labels, scores = candidates.select_partition()
    return Communities(
        labels=stack.unwrap_array(labels),
        modularity=stack.unwrap_scores(scores),
        node_labels=stack.node_labels,
        notes=stack.collect_notes(),
    )


def find_best_partitions(
    modularity_matrices: FloatArray, n_starts: int = 8, seed: int = 0
) -> IntArray:
    """Search each matrix for the labels with the highest sum of entries within clusters."""
    return _maximize_objective(Objective(modularity_matrices), n_starts, seed)


def _maximize_objective(objective: Objective, n_starts: int, seed: int) -> IntArray:
    """Return the best partition found for each window: (windows, nodes).

    All windows use the same random numbers, so a result does not depend on the window's index.
    """
    n_windows, n_nodes, _ = objective.modularity_matrix.shape
    best_labels = np.empty((n_windows, n_nodes), dtype=np.int64)
    best_values = np.full(n_windows, -np.inf)
    for first_start in range(0, n_starts, START_BATCH_SIZE):
        batch_size = min(START_BATCH_SIZE, n_starts - first_start)
        rng = np.random.default_rng([seed, first_start])
        labels, values = _run_starts(objective, batch_size, rng)
        if n_nodes > MULTI_START_MAX_NODES:
            agreed_values = np.sort(values)[:, -min(AGREEING_START_COUNT, batch_size)]
            for window in np.flatnonzero(agreed_values < values.max(axis=1)).tolist():
                rng = np.random.default_rng([seed, first_start + 1])
                labels[window, 0], values[window, 0] = _run_memetic_search(
                    objective, window, labels[window], values[window], rng
                )
        improved_windows = np.flatnonzero(values.max(axis=1) > best_values)
        best_starts = values[improved_windows].argmax(axis=1)
        best_labels[improved_windows] = labels[improved_windows, best_starts]
        best_values[improved_windows] = values[improved_windows, best_starts]
    return renumber_labels(best_labels)


def _run_starts(
    objective: Objective, n_starts: int, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Draw, anneal and refine random starts.

    Return the labels, (windows, starts, nodes), and their objective values. A start that was not
    refined has the value -inf.
    """
    n_windows, n_nodes, _ = objective.modularity_matrix.shape
    scaled_modularity, column_norms = normalize_columns(objective.modularity_matrix)
    labels = cluster_by_random_pivots(scaled_modularity, n_starts, rng)
    sparse_windows = np.flatnonzero(labels.max(axis=(1, 2)) >= COARSENING_MIN_LABEL)
    if sparse_windows.size:
        labels[sparse_windows] = coarsen_partitions(
            objective, sparse_windows, labels[sparse_windows]
        )

    # Annealing maximizes the sum of B. If that only approximates the objective, one round is run.
    temperatures = TEMPERATURES if objective.is_pairwise else TEMPERATURES[-1:]
    labels, internal_affinities = anneal_partitions(scaled_modularity, labels, temperatures, rng)
    estimates = np.vecdot(internal_affinities, column_norms[:, None])
    rows = np.arange(n_windows)[:, None]
    ranking = np.argsort(-estimates, axis=1, kind="stable")
    labels = labels[rows, ranking]

    is_selected = _select_starts(objective, estimates[rows, ranking])
    run_windows, _ = np.nonzero(is_selected)
    values = np.full(is_selected.shape, -np.inf)
    labels[is_selected], values[is_selected] = refine_partitions(
        objective, run_windows, labels[is_selected]
    )

    if sparse_windows.size and n_nodes <= MULTI_START_MAX_NODES and n_starts > REFINED_START_COUNT:
        # In a sparse graph, whole groups must move. The core groups of the best starts are merged
        # anew, and the result replaces the worst start.
        best_labels = labels[sparse_windows, :REFINED_START_COUNT]
        core_groups = _intersect_partitions(best_labels.swapaxes(0, 1))
        labels[sparse_windows, -1], values[sparse_windows, -1] = refine_partitions(
            objective, sparse_windows, core_groups
        )
    return labels, values


def _select_starts(objective: Objective, sorted_estimates: FloatArray) -> BoolArray:
    """Select the starts to refine, from their estimated values in descending order."""
    n_nodes = objective.modularity_matrix.shape[1]
    is_selected = np.ones(sorted_estimates.shape, dtype=np.bool_)
    if n_nodes > MULTI_START_MAX_NODES:  # the memetic search needs all starts as its population
        return is_selected
    is_selected[:, 1:] = sorted_estimates[:, 1:] != sorted_estimates[:, :-1]  # drops duplicates
    if not objective.is_pairwise:  # the estimates do not rank the starts reliably
        return is_selected
    best_starts_disagree = is_selected[:, 1:AGREEING_START_COUNT].any(axis=1, keepdims=True)
    keeps_all = best_starts_disagree & (n_nodes <= FULL_REFINEMENT_MAX_NODES)
    is_selected &= keeps_all | (is_selected.cumsum(axis=1) <= REFINED_START_COUNT)
    return is_selected


def _run_memetic_search(
    objective: Objective,
    window: int,
    population: IntArray,
    values: FloatArray,
    rng: np.random.Generator,
) -> tuple[IntArray, float]:
    """Recombine and refine the partitions of one window; return the best one and its value."""
    n_stalled = 0
    for n_parents in PARENT_COUNTS:
        _, ranking = np.unique(-values, return_index=True)  # distinct values, best first
        offspring = _recombine_partitions(objective, window, population[ranking[:n_parents]], rng)
        offspring, offspring_values = refine_partitions(
            objective, np.full(len(offspring), window), offspring
        )
        n_stalled = 0 if offspring_values.max() > values.max() else n_stalled + 1
        population = np.concatenate([population, offspring])
        values = np.concatenate([values, offspring_values])
        if n_stalled == MAX_STALLED_GENERATIONS:
            break
    return population[values.argmax()], values.max()


def _recombine_partitions(
    objective: Objective, window: int, parents: IntArray, rng: np.random.Generator
) -> IntArray:
    """Reanneal the best parents with their core groups contracted, so that whole groups move."""
    core_groups = _intersect_partitions(parents)
    contracted = objective.contract_groups(window, core_groups)
    _, representatives = np.unique(core_groups, return_index=True)
    parent_indices = np.arange(OFFSPRING_COUNT) % len(parents)
    group_labels = renumber_labels(parents[np.ix_(parent_indices, representatives)])
    group_labels = reanneal_partitions(contracted.modularity_matrix, group_labels, rng)
    windows = np.zeros(OFFSPRING_COUNT, dtype=np.int64)
    group_labels, _ = refine_partitions(contracted, windows, group_labels)
    return group_labels[:, core_groups]


def _intersect_partitions(partitions: IntArray) -> IntArray:
    """Label the core groups: the sets of nodes that no partition along axis 0 separates."""
    n_nodes = partitions.shape[-1]
    core_groups: IntArray = np.zeros_like(partitions[0])
    for labels in partitions:
        core_groups = renumber_labels(core_groups * n_nodes + labels)
    return core_groups
