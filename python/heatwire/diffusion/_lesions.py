"""What removing a region or a tract does to diffusion in the rest of the network."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from heatwire._results import Result
from heatwire._utils.columns import Column, Columns
from heatwire._utils.formatting import format_count
from heatwire._utils.memory import check_memory
from heatwire._utils.types import FloatArray, IntArray, Progress
from heatwire._utils.validation import check_count
from heatwire.diffusion._arguments import (
    Laplacian,
    Time,
    check_laplacian,
    check_time,
    resolve_thread_count,
    validate_weights,
)
from heatwire.diffusion._cut_off import count_cut_off_by_regions, count_cut_off_by_tracts
from heatwire.diffusion._lesion_inputs import Regions, Tract, resolve_regions, resolve_tracts
from heatwire.diffusion._lesion_scorer import LesionScorer
from heatwire.diffusion._summaries import describe_maximum
from heatwire.graph import Graph, GraphLike, as_graph

# The working memory, in matrices of the size of the graph. Each thread solves its own lesion.
SHARED_MATRIX_COUNT = 2
MATRICES_PER_THREAD = 12
SAMPLER_MATRIX_COUNT = 14  # for drawing random lesions
BYTES_PER_TRACT_EDGE = 24  # the extension's copy of two indices and a fraction


@dataclass(frozen=True, eq=False, repr=False)
class Lesions(Result):
    """The effect of each lesion by itself.

    Attributes
    ----------
    names : tuple of str
        The name of each lesion.
    size : ndarray of shape (lesions,)
        The number of nodes removed or, for a tract, the weight.
    distance, time : ndarray of shape (lesions,)
        The diffusion distance that the lesion causes, and its time. At a fixed time, a distance
        below the error floor is 0.
    cut_off : ndarray of shape (lesions,)
        The number of surviving nodes that lose their path to the largest part of their component.
        Any such node adds about 1 to the square of the peak distance.
    z, percentile : ndarray of shape (lesions,), or None without `n_null`
        Against random lesions of the same shape: the distance in standard deviations above their
        mean (NaN if they are all equal), and the percentage of them that it exceeds. Both are NaN
        for a distance of 0.
    p, p_corrected : ndarray of shape (lesions,), or None without `n_null`
        (1 + the random lesions at least as large) / (1 + `n_null`), and Holm's correction of it
        over the lesions. Both are also NaN where there is no fair null: for a single node, for a
        compact tract at a fixed time, and for a tract that is more compact than four in five of its
        random lesions.
    graph : Graph
        The intact graph.
    laplacian : {"combinatorial", "normalized"}
        The Laplacian that was used.
    fixed_time : float, "slow" or None
        The option `time`. None means that each distance is taken at its peak.
    removed : list
        Of each lesion, the indices of its nodes, or a tract's ``edges`` and their ``fractions``.
        ``numpy.asarray()`` converts a tract to its (n, n) matrix.
    notes : tuple of str
        Names the nodes that are in no lesion because their network is missing.

    Examples
    --------
    >>> from heatwire import barbell
    >>> list(node_lesions(barbell(3, 1), n_null=19).to_frame())
    ['lesion', 'size', 'distance', 'time', 'z', 'p', 'p_corrected', 'percentile', 'cut_off']
    """

    names: tuple[str, ...]
    size: IntArray | FloatArray
    distance: FloatArray
    time: FloatArray
    cut_off: IntArray
    graph: Graph
    laplacian: Laplacian
    fixed_time: Time
    removed: list[IntArray | Tract]
    z: FloatArray | None = None
    p: FloatArray | None = None
    p_corrected: FloatArray | None = None
    percentile: FloatArray | None = None

    def columns(self) -> Columns:
        """Return a table with one row for each lesion."""
        columns: dict[str, Column | None] = {
            "lesion": self.names,
            "size": self.size,
            "distance": self.distance,
            "time": self.time,
            "z": self.z,
            "p": self.p,
            "p_corrected": self.p_corrected,
            "percentile": self.percentile,
            "cut_off": self.cut_off,
        }
        return {name: values for name, values in columns.items() if values is not None}

    def summary(self) -> str:
        """Return the number of lesions and the one with the highest distance as text."""
        lesions = format_count(len(self.names), "lesion")
        nodes = format_count(len(self.graph.weights), "node")
        finding = describe_maximum("distance", self.distance, self.names.__getitem__)
        return f"{lesions} among {nodes}\n{finding}"


def node_lesions(
    a: GraphLike,
    regions: Regions | None = None,
    *,
    laplacian: Laplacian = "combinatorial",
    time: Time = None,
    n_null: int = 0,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Lesions:
    """Measure how much the other nodes rely on their routes through each node, or each region.

    For removed nodes X and remaining nodes R, this is the diffusion distance between::

        L_RR - L_RX inv(L_XX) L_XR      R with its routes through X (the Kron reduction)
        the Laplacian of A_RR           R without them

    A node with one neighbor scores 0, and a cut vertex at least 1 at the peak. The distance is
    that of Hammond et al. (2013), equation 2; its use on a Kron reduction is heatwire's own.
    With ``laplacian="normalized", time="slow"`` it is the bottleneck score.

    Parameters
    ----------
    a : Graph, or anything that `as_graph` takes
        A graph with no negative weights.
    regions : mapping or sequence, optional
        A mapping from names to nodes (labels, indices or a boolean mask), or one network label for
        each node. A node whose network is a missing value, such as None or "n/a", is in no lesion,
        and a note names it. By default each node is removed in turn.
    laplacian : {"combinatorial", "normalized"}
        D - A, as published, or S^(-1/2) (D - A) S^(-1/2) with the intact graph's strengths S.
    time : float or "slow", optional
        Take the distance at this diffusion time, instead of at its peak. "slow" is 1/λ for the
        smallest non-zero eigenvalue λ of the intact graph's Laplacian.
    n_null : int
        How many random sets of as many nodes, and as closely connected, give each lesion its `z`,
        `percentile` and `p`. The limit is 100,000, and 10 million over the lesions. A single node
        is compared with other nodes, and gets no `p`.
    seed : int
        The seed of the random lesions.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.
    progress : callable, optional
        Called periodically as ``progress(done, total)``.

    Returns
    -------
    Lesions

    Examples
    --------
    The middle of a path is a cut vertex, and its ends carry no route.

    >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> node_lesions(path).distance.tolist()
    [0.0, 1.0, 0.0]
    """
    graph = _validate_lesion_inputs(a, n_null=n_null, seed=seed, threads=threads)
    check_laplacian(laplacian)
    fixed_time = check_time(time, allow_slow=True)
    nodes_by_region, notes = resolve_regions(regions, graph)
    lesions = list(nodes_by_region.values())
    scorer = LesionScorer(
        graph.weights, laplacian=laplacian, time=fixed_time, threads=threads, progress=progress
    )
    return Lesions(
        names=tuple(nodes_by_region),
        size=np.array([len(nodes) for nodes in lesions]),
        **scorer.score_lesions(lesions, n_null=n_null, seed=seed),
        cut_off=count_cut_off_by_regions(graph.weights, lesions),
        graph=graph,
        laplacian=laplacian,
        fixed_time=fixed_time,
        removed=[np.array(nodes) for nodes in lesions],
        notes=notes,
    )


def tract_lesions(
    a: GraphLike,
    tracts: Mapping[str, object],
    *,
    laplacian: Laplacian = "combinatorial",
    time: Time = None,
    n_null: int = 0,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Lesions:
    """Measure how much damage to each tract, or each set of edges, changes diffusion.

    For fractions f this is the diffusion distance between A and A ∘ (1 - f), as in Hammond et al.
    (2013), equation 2. With ``laplacian="normalized", time="slow"`` it is the bottleneck score.

    Parameters
    ----------
    a : Graph, or anything that `as_graph` takes
        A graph with no negative weights.
    tracts : mapping
        From names to the fraction of each weight that is lost, as a symmetric (n, n) array, mask,
        frame or Graph; or to a list of edges that are lost whole, as pairs of labels or indices.
    laplacian : {"combinatorial", "normalized"}
        D - A, as published, or S^(-1/2) (D - A) S^(-1/2) with the intact graph's strengths S.
    time : float or "slow", optional
        Take the distance at this diffusion time, instead of at its peak. "slow" is 1/λ for the
        smallest non-zero eigenvalue λ of the intact graph's Laplacian.
    n_null : int
        How many random lesions give each tract its `z`, `percentile` and `p`. Each is a copy of the
        tract, with its fractions, at a random position in the graph. The limit is 100,000, and 10
        million over the tracts.
    seed : int
        The seed of the random lesions.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.
    progress : callable, optional
        Called periodically as ``progress(done, total)``.

    Returns
    -------
    Lesions

    Examples
    --------
    >>> pair = [[0, 2], [2, 0]]
    >>> result = tract_lesions(pair, {"halved": np.full((2, 2), 0.5), "cut": [(0, 1)]})
    >>> result.distance.round(6).tolist(), result.size.tolist()
    ([0.25, 1.0], [1.0, 2.0])
    """
    graph = _validate_lesion_inputs(a, n_null=n_null, seed=seed, threads=threads)
    check_laplacian(laplacian)
    fixed_time = check_time(time, allow_slow=True)
    tract_by_name = resolve_tracts(tracts, graph)
    lesions = list(tract_by_name.values())
    edge_count = sum(len(tract.edges) for tract in lesions)
    check_memory(BYTES_PER_TRACT_EDGE * edge_count, f"Scoring {len(lesions):,} tracts")
    scorer = LesionScorer(
        graph.weights, laplacian=laplacian, time=fixed_time, threads=threads, progress=progress
    )
    deleted_edges = (tract.edges[tract.fractions == 1] for tract in lesions)
    return Lesions(
        names=tuple(tract_by_name),
        size=np.array([tract.compute_lost_weights(graph.weights).sum() for tract in lesions]),
        **scorer.score_lesions(lesions, n_null=n_null, seed=seed),
        cut_off=count_cut_off_by_tracts(graph.weights, deleted_edges),
        graph=graph,
        laplacian=laplacian,
        fixed_time=fixed_time,
        removed=list(lesions),
    )


def _validate_lesion_inputs(a: GraphLike, *, n_null: int, seed: int, threads: int | None) -> Graph:
    """Return `a` as a graph, after checking the counts, its weights and the available memory."""
    check_count("n_null", n_null, minimum=0)
    check_count("seed", seed, minimum=0)
    graph = as_graph(a)
    matrix_count = SHARED_MATRIX_COUNT + MATRICES_PER_THREAD * resolve_thread_count(threads)
    if n_null:
        matrix_count += SAMPLER_MATRIX_COUNT
    validate_weights([graph], matrix_count=matrix_count)
    return graph
