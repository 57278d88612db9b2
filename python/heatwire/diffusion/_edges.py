"""The distance caused by deleting, inserting or reweighting each edge of a graph."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from heatwire import _core
from heatwire._utils.formatting import add_error_context
from heatwire._utils.memory import MEMORY_CHECK_MIN_BYTES
from heatwire._utils.types import FloatArray, IntArray, Progress
from heatwire.diffusion._arguments import (
    Graphs,
    Laplacian,
    Time,
    check_laplacian,
    check_time,
    convert_to_floats,
    resolve_node_pairs,
    resolve_run_options,
    resolve_thread_count,
    validate_weights,
)
from heatwire.diffusion._distance import EIGENSOLVE_MATRIX_COUNT
from heatwire.diffusion._edge_results import (
    CohortPerturbation,
    EdgeChanges,
    EdgePerturbation,
    average_by_node,
)
from heatwire.diffusion._error_floor import (
    Peaks,
    bound_eigenvalues,
    check_above_floor,
    find_below_floor,
)
from heatwire.errors import InputError
from heatwire.graph import Graph, GraphLike, as_graph, as_graphs

BYTES_PER_EDGE = 56  # two node indices and five scores
# The memory of `cohort_edp`, in matrices of the size of a graph: results, then working memory.
COHORT_MATRICES_PER_GRAPH = 3
COHORT_MATRICES_PER_THREAD = 8


def edp(
    a: GraphLike,
    *,
    edges: ArrayLike | None = None,
    laplacian: Laplacian = "combinatorial",
    time: Time = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> EdgePerturbation:
    """Compute the edge deletion perturbation: the effect of deleting each edge, per unit weight.

    With L' the Laplacian without the edge (m, n)::

        distance = max over t of ‖exp(-tL) - exp(-tL')‖        χ(m, n) = distance / A[m, n]

    The norm is Frobenius's, as in Hammond et al. (2013), section 2.2. χ is highest on the edges of
    weak nodes. To find the edges that hold the network together, use the bottleneck score
    ``edp(a, laplacian="normalized", time="slow").distance``, which is heatwire's own and not part
    of the publication.

    Parameters
    ----------
    a : Graph, or anything that `as_graph` takes
        A graph with no negative weights.
    edges : pairs of node indices or of labels, optional
        By default every edge, ordered by its first node and then its second. A pair without an
        edge scores 0.
    laplacian : {"combinatorial", "normalized"}
        D - A, as published, or S^(-1/2) (D - A) S^(-1/2) with the intact graph's strengths S.
    time : float or "slow", optional
        Take the distance at this diffusion time, instead of at its peak. "slow" is 1/λ for the
        smallest non-zero eigenvalue λ of the intact graph's Laplacian.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.
    progress : callable, optional
        Called periodically as ``progress(done, total)``.

    Returns
    -------
    EdgePerturbation

    References
    ----------
    Hammond, Gur and Johnson (2013), Graph diffusion distance: a difference measure for weighted
    graphs based on the graph Laplacian exponential kernel, IEEE GlobalSIP, 419-422.

    Examples
    --------
    Two cliques of five nodes, joined by the edges (0, 5) and one more:

    >>> from heatwire import barbell
    >>> graph, edges = barbell(5, 2), [(0, 5), (2, 3)]
    >>> edp(graph, edges=edges).edp.round(4)
    array([0.2768, 0.1859])
    >>> edp(graph, edges=edges, laplacian="normalized", time="slow").distance.round(4)
    array([0.2779, 0.0061])
    """
    graph = as_graph(a)
    check_laplacian(laplacian)
    fixed_time = check_time(time, allow_slow=True)
    requested_pairs = None if edges is None else resolve_node_pairs(edges, graph)
    run = resolve_run_options(threads, progress)
    weights = _validate_edge_weights(graph, requested_pairs)
    result = _core.edp(weights, requested_pairs, laplacian, fixed_time, run)
    if fixed_time is not None and len(result["edges"]):
        changes = _EdgeChangeList(weights, result["edges"], None, laplacian, threads)
        scores = [result["edp"], result["adjusted"]]
        time_taken = float(result["time"][0])
        if changes.apply_error_floor(result["distance"], scores, time_taken):
            present_scores = np.where(result["weight"] > 0, result["edp"], np.nan)
            means = average_by_node(present_scores, result["edges"], len(weights))
            result["node_mean"] = np.nan_to_num(means, posinf=np.inf)
        check_above_floor(result["distance"], fixed_time, changes.compute_peaks)
    return EdgePerturbation(
        graph=graph,
        laplacian=laplacian,
        fixed_time=fixed_time,
        edges=result["edges"],
        weight=result["weight"],
        distance=result["distance"],
        time=result["time"],
        edp=result["edp"],
        adjusted=result["adjusted"],
        node_mean=result["node_mean"],
    )


def reweight_edges(
    a: GraphLike,
    edges: ArrayLike,
    weights: ArrayLike,
    *,
    laplacian: Laplacian = "combinatorial",
    time: Time = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> EdgeChanges:
    """Compute the diffusion distance caused by giving each pair of nodes a new weight in turn.

    This is the distance of `edp`, for any new weight instead of zero.

    Parameters
    ----------
    a : Graph, or anything that `as_graph` takes
        A graph with no negative weights.
    edges : pairs of node indices or of labels
        A pair without an edge gets one. With the normalized Laplacian, each of its nodes must
        have an edge already.
    weights : float, or array of shape (m,)
        The new weights. Zero deletes the edge.
    laplacian : {"combinatorial", "normalized"}
        D - A, as published, or S^(-1/2) (D - A) S^(-1/2) with the intact graph's strengths S.
    time : float or "slow", optional
        Take the distance at this diffusion time, instead of at its peak. "slow" is 1/λ for the
        smallest non-zero eigenvalue λ of the intact graph's Laplacian.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.
    progress : callable, optional
        Called periodically as ``progress(done, total)``.

    Returns
    -------
    EdgeChanges

    Examples
    --------
    Halve a bridge between two cliques, or add a third:

    >>> from heatwire import barbell
    >>> reweight_edges(barbell(5, 2), [(0, 5), (2, 7)], [0.5, 1]).distance.round(4)
    array([0.0979, 0.1922])
    """
    graph = as_graph(a)
    check_laplacian(laplacian)
    fixed_time = check_time(time, allow_slow=True)
    pairs = resolve_node_pairs(edges, graph)
    new_weight = convert_to_floats(weights, "weights")
    if new_weight.shape not in ((), (len(pairs),)):
        raise InputError(
            f"`weights=` takes one number, or one for each of the {len(pairs):,} pairs, "
            f"not an array of shape {new_weight.shape}."
        )
    new_weight = np.full(len(pairs), new_weight)
    intact_weights = _validate_edge_weights(graph, pairs)
    run = resolve_run_options(threads, progress)
    result = _core.reweight(intact_weights, pairs, new_weight, laplacian, fixed_time, run)
    if fixed_time is not None and len(pairs):
        changes = _EdgeChangeList(intact_weights, pairs, new_weight, laplacian, threads)
        scores = [result["distance_per_weight"]]
        changes.apply_error_floor(result["distance"], scores, float(result["time"][0]))
        check_above_floor(result["distance"], fixed_time, changes.compute_peaks)
    return EdgeChanges(
        graph=graph,
        laplacian=laplacian,
        fixed_time=fixed_time,
        edges=pairs.copy(),  # `pairs` can be the caller's array
        weight=result["weight"],
        distance=result["distance"],
        time=result["time"],
        per_weight=result["distance_per_weight"],
        new_weight=new_weight,
    )


def cohort_edp(
    graphs: Graphs,
    *,
    laplacian: Laplacian = "combinatorial",
    time: Time = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> CohortPerturbation:
    """Compute the edge deletion perturbation of each graph, as subjects by edges and by nodes.

    Parameters
    ----------
    graphs : sequence, mapping from names, or array of shape (subjects, n, n)
        Graphs on the same nodes, with no negative weights: anything that `as_graphs` takes.
    laplacian : {"combinatorial", "normalized"}
        D - A, as published, or S^(-1/2) (D - A) S^(-1/2) with the intact graph's strengths S.
    time : float or "slow", optional
        Take the distance at this diffusion time, instead of at its peak. "slow" is 1/λ for the
        smallest non-zero eigenvalue λ of the intact graph's Laplacian.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.
    progress : callable, optional
        Called periodically as ``progress(done, total)``.

    Returns
    -------
    CohortPerturbation

    Examples
    --------
    The second graph has a bridge that the first lacks:

    >>> from heatwire import barbell
    >>> cohort = cohort_edp([barbell(5, 1), barbell(5, 2)])
    >>> cohort.present.sum(axis=1)
    array([21, 22])
    >>> cohort.edp[:, ~cohort.present[0]].round(4)
    array([[0.    ],
           [0.2768]])
    """
    cohort = as_graphs(graphs)
    check_laplacian(laplacian)
    fixed_time = check_time(time, allow_slow=True)
    thread_count = resolve_thread_count(threads)
    graph_count = len(cohort)
    matrix_count = COHORT_MATRICES_PER_GRAPH * graph_count
    matrix_count += COHORT_MATRICES_PER_THREAD * min(thread_count, graph_count)
    weights = validate_weights(cohort, matrix_count=matrix_count)
    result = _core.cohort_edp(weights, laplacian, fixed_time, (thread_count, progress))
    if fixed_time is not None:
        for index, graph in enumerate(cohort):
            with add_error_context(graph.name):
                _apply_cohort_error_floor(result, index, graph, laplacian, fixed_time, threads)
    return CohortPerturbation(
        laplacian=laplacian,
        fixed_time=fixed_time,
        edges=result["edges"],
        weight=result["weight"],
        distance=result["distance"],
        edp=result["edp"],
        adjusted=result["adjusted"],
        node_mean=result["node_mean"],
        names=tuple(graph.name for graph in cohort),
        node_labels=cohort[0].node_labels,
    )


@dataclass(frozen=True)
class _EdgeChangeList:
    """Changes of one pair each in a graph. If `new_weights` is None, each is a deletion."""

    weights: FloatArray
    pairs: IntArray
    new_weights: FloatArray | None
    laplacian: Laplacian
    threads: int | None

    def compute_peaks(self, indices: IntArray | slice = slice(None)) -> Peaks:
        """Compute the peaks of the changes at `indices`."""
        pairs = self.pairs[indices]
        new_weights = np.zeros(len(pairs))
        if self.new_weights is not None:
            new_weights = self.new_weights[indices]
        run = resolve_run_options(self.threads)
        result = _core.reweight(self.weights, pairs, new_weights, self.laplacian, None, run)
        return Peaks(result["distance"], result["time"])

    def apply_error_floor(
        self, distances: FloatArray, scores: list[FloatArray], time: float
    ) -> bool:
        """Set `distances` below the floor, and their `scores`, to 0. Return whether any was."""
        below_floor = find_below_floor(
            distances,
            time,
            self.compute_peaks,
            max_eigenvalue=bound_eigenvalues(self.weights, self.laplacian),
            node_count=len(self.weights),
        )
        for values in (distances, *scores):
            values[below_floor] = 0
        return bool(below_floor.size)


def _apply_cohort_error_floor(
    result: "_core.CohortEdpResult",
    index: int,
    graph: Graph,
    laplacian: Laplacian,
    time: float | Literal["slow"],
    threads: int | None,
) -> None:
    """Set the scores of `graph`, which are row `index` of `result`, to 0 below the error floor."""
    edges = result["edges"]
    is_present = result["weight"][index] > 0
    if not is_present.any():
        return
    changes = _EdgeChangeList(graph.weights, edges, None, laplacian, threads)
    if time == "slow":  # the cohort's result does not hold each graph's own time
        single_edge = edp(graph, edges=edges[:1], laplacian=laplacian, time=time, threads=threads)
        time_taken = float(single_edge.time[0])
    else:
        time_taken = time
    distances = result["distance"][index]
    scores = result["edp"][index]
    if changes.apply_error_floor(distances, [scores, result["adjusted"][index]], time_taken):
        present_scores = np.where(is_present, scores, np.nan)
        result["node_mean"][index] = average_by_node(present_scores, edges, len(graph.weights))
    check_above_floor(distances, time, changes.compute_peaks)


def _validate_edge_weights(graph: Graph, pairs: IntArray | None) -> FloatArray:
    """Return the weights, if the scores of `pairs` fit in memory. None stands for every edge."""
    if pairs is not None:
        edge_count = len(pairs)
    elif graph.weights.nbytes > MEMORY_CHECK_MIN_BYTES:
        edge_count = int(np.count_nonzero(graph.weights)) // 2
    else:
        edge_count = graph.weights.size // 2  # an upper bound, which saves a pass over the matrix
    (weights,) = validate_weights(
        [graph], matrix_count=EIGENSOLVE_MATRIX_COUNT, extra_bytes=BYTES_PER_EDGE * edge_count
    )
    return weights
