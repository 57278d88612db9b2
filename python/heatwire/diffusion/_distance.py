"""Laplacians, heat kernels, and the distances between two graphs on the same nodes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from heatwire import _core
from heatwire._results import Result
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_count
from heatwire._utils.memory import FLOAT64_BYTES
from heatwire._utils.types import FloatArray
from heatwire.diffusion._arguments import (
    Laplacian,
    Time,
    check_laplacian,
    check_time,
    convert_to_floats,
    resolve_run_options,
    validate_weights,
)
from heatwire.diffusion._error_floor import (
    Peaks,
    bound_eigenvalues,
    check_above_floor,
    find_below_floor,
)
from heatwire.diffusion._summaries import describe_maximum
from heatwire.graph import GraphLike, as_graph, as_graphs

CURVE_POINT_COUNT = 200  # enough for a smooth plot over the whole logarithmic time axis

# The working memory of each call, in matrices of the size of a graph.
LAPLACIAN_MATRIX_COUNT = 2
EDGE_DIFFERENCE_MATRIX_COUNT = 3
EIGENSOLVE_MATRIX_COUNT = 4
PAIR_MATRIX_COUNT = 10
# The copies of the times and of the curve, in Python and in the extension.
CURVE_FLOATS_PER_TIME = 8


@dataclass(frozen=True, repr=False)
class DiffusionDistance(Result):
    """The graph diffusion distance. ``float()`` gives the distance.

    Attributes
    ----------
    distance : float
        The Frobenius norm of the difference between the two heat kernels at `time`.
    time : float
        The time given, or else when the heat kernels differ most: infinite if the distance is the
        limit of their difference, and 0 for equal graphs. Its unit is one over the weights or, if
        the Laplacian is normalized, one step of a random walk.

    Examples
    --------
    >>> gdd([[0, 1], [1, 0]], [[0, 0], [0, 0]])
    <DiffusionDistance: distance 1 at time inf>
    """

    distance: float
    time: float

    def columns(self) -> Columns:
        """Return a table of one row, with the distance and its time."""
        return {"distance": [self.distance], "time": [self.time]}

    def summary(self) -> str:
        """Return the distance and its time as text."""
        return f"distance {self.distance:.9g} at time {self.time:.6g}"

    def __float__(self) -> float:
        return self.distance


@dataclass(frozen=True, eq=False, repr=False)
class NodeShares(Result):
    """Where two graphs differ.

    Attributes
    ----------
    share : ndarray of shape (n,)
        The squared difference, at `time`, of the heat that spreads from each node. The shares sum
        to the square of `distance`.
    distance : float
        The graph diffusion distance.
    time : float
        The time given, or else when the heat kernels differ most.
    node_labels : tuple of str
        The names of the nodes, in the order of `share`.
    times, curve : ndarray
        With ``curve=True``, ξ at times from before it rises until it converges. Otherwise empty.

    Examples
    --------
    >>> list(gdd_by_node([[0, 1], [1, 0]], [[0, 2], [2, 0]]).to_frame())
    ['node', 'share']
    """

    share: FloatArray
    distance: float
    time: float
    node_labels: tuple[str, ...]
    times: FloatArray
    curve: FloatArray

    def columns(self) -> Columns:
        """Return a table with one row for each node."""
        return {"node": self.node_labels, "share": self.share}

    def summary(self) -> str:
        """Return the distance and the node with the highest share as text."""
        heading = f"distance {self.distance:.6g} over {format_count(len(self.share), 'node')}"
        finding = describe_maximum("share", self.share, self.node_labels.__getitem__)
        return f"{heading}\n{finding}"


def laplacian(a: GraphLike, kind: Laplacian = "combinatorial") -> FloatArray:
    """Compute the Laplacian of a graph.

    For weights A, where D holds the node strengths on its diagonal::

        combinatorial    L = D - A                      Hammond et al. (2013), section 2
        normalized       L = I - D^(-1/2) A D^(-1/2)

    In the normalized one, a node without edges keeps its 1 on the diagonal, which is the limit as
    the weight of its last edge tends to 0. SciPy and networkx put 0 there.

    Parameters
    ----------
    a : Graph, or anything that `as_graph` takes
        A graph with no negative weights.
    kind : {"combinatorial", "normalized"}
        Which of the two Laplacians to compute.

    Returns
    -------
    ndarray of shape (n, n)

    Examples
    --------
    >>> laplacian([[0, 4], [4, 0]]).tolist()
    [[4.0, -4.0], [-4.0, 4.0]]
    >>> laplacian([[0, 4], [4, 0]], kind="normalized").tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    (weights,) = validate_weights([as_graph(a)], matrix_count=LAPLACIAN_MATRIX_COUNT)
    check_laplacian(kind, "kind")
    return _core.laplacian(weights, kind)


def heat_kernel(
    a: GraphLike,
    t: ArrayLike,
    *,
    laplacian: Laplacian = "combinatorial",
    threads: int | None = None,
) -> FloatArray:
    """Compute the heat kernel, whose column j is where the heat put on node j is at time `t`.

    For L = V Λ Vᵀ, as in Hammond et al. (2013), equation 3::

        exp(-tL) = V exp(-tΛ) Vᵀ

    Parameters
    ----------
    a : Graph, or anything that `as_graph` takes
        A graph with no negative weights.
    t : float or array_like
        Times from zero to infinity. All come from one eigensolve.
    laplacian : {"combinatorial", "normalized"}
        The first is D - A, as published. The second divides each graph by its own strengths, so it
        ignores the scale of the weights.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.

    Returns
    -------
    ndarray of shape (n, n), after the axes of `t`

    Examples
    --------
    >>> heat_kernel([[0, 1], [1, 0]], [0.5, float("inf")]).round(2).tolist()
    [[[0.68, 0.32], [0.32, 0.68]], [[0.5, 0.5], [0.5, 0.5]]]
    """
    times = convert_to_floats(t, "t")
    (weights,) = validate_weights([as_graph(a)], matrix_count=EIGENSOLVE_MATRIX_COUNT + times.size)
    check_laplacian(laplacian)
    kernels = _core.heat_kernel(weights, laplacian, times.ravel(), resolve_run_options(threads))
    return kernels.reshape(times.shape + weights.shape)


def gdd(
    a: GraphLike,
    b: GraphLike,
    *,
    laplacian: Laplacian = "combinatorial",
    time: float | None = None,
    threads: int | None = None,
) -> DiffusionDistance:
    """Compute the graph diffusion distance: how differently heat spreads on two graphs.

    As in Hammond et al. (2013), equation 2, in the Frobenius norm::

        ξ(t) = ‖exp(-tL₁) - exp(-tL₂)‖²        distance = the supremum of √ξ(t) over t

    Parameters
    ----------
    a, b : Graph, or anything that `as_graph` takes
        Graphs on the same nodes, with no negative weights. Labeled ones are aligned by label.
    laplacian : {"combinatorial", "normalized"}
        The first is D - A, as published. The second divides each graph by its own strengths, so it
        ignores the scale of the weights.
    time : float, optional
        Take the distance at this positive diffusion time, instead of at its peak.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.

    Returns
    -------
    DiffusionDistance

    References
    ----------
    Hammond, Gur and Johnson (2013), Graph diffusion distance: a difference measure for weighted
    graphs based on the graph Laplacian exponential kernel, IEEE GlobalSIP, 419-422.

    Examples
    --------
    >>> round(gdd([[0, 1], [1, 0]], [[0, 2], [2, 0]]).distance, 6)
    0.25
    >>> gdd([[0, 1], [1, 0]], [[0, 2], [2, 0]], laplacian="normalized", time=1).distance
    0.0
    """
    first, second = validate_weights(as_graphs([a, b]), matrix_count=PAIR_MATRIX_COUNT)
    check_laplacian(laplacian)
    fixed_time = check_time(time)
    run = resolve_run_options(threads)
    result = _core.gdd(first, second, laplacian, fixed_time, run)
    _check_pair_above_floor(result["distance"], fixed_time, (first, second), laplacian, threads)
    return DiffusionDistance(result["distance"], result["time"])


def gdd_curve(
    a: GraphLike,
    b: GraphLike,
    times: ArrayLike,
    *,
    laplacian: Laplacian = "combinatorial",
    threads: int | None = None,
) -> FloatArray:
    """Compute the squared difference of two heat kernels over time.

    As in Hammond et al. (2013), equation 2, in the Frobenius norm::

        ξ(t) = ‖exp(-tL₁) - exp(-tL₂)‖²

    Parameters
    ----------
    a, b : Graph, or anything that `as_graph` takes
        Graphs on the same nodes, with no negative weights. Labeled ones are aligned by label.
    times : array_like
        Diffusion times, from zero to infinity.
    laplacian : {"combinatorial", "normalized"}
        The first is D - A, as published. The second divides each graph by its own strengths, so it
        ignores the scale of the weights.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.

    Returns
    -------
    ndarray in the shape of `times`

    Examples
    --------
    >>> gdd_curve([[0, 1], [1, 0]], [[0, 2], [2, 0]], [0, 0.35, 5]).round(4).tolist()
    [0.0, 0.0625, 0.0]
    """
    times = convert_to_floats(times, "times")
    first, second = validate_weights(
        as_graphs([a, b]),
        matrix_count=PAIR_MATRIX_COUNT,
        extra_bytes=CURVE_FLOATS_PER_TIME * FLOAT64_BYTES * times.size,
    )
    check_laplacian(laplacian)
    curve = _core.gdd_curve(first, second, laplacian, times.ravel(), resolve_run_options(threads))
    return curve.reshape(times.shape)


def gdd_by_node(
    a: GraphLike,
    b: GraphLike,
    *,
    laplacian: Laplacian = "combinatorial",
    time: float | None = None,
    curve: bool = False,
    threads: int | None = None,
) -> NodeShares:
    """Compute each node's share of the squared diffusion distance.

    The sum in Hammond et al. (2013), equation 2, split by column::

        share[j] = Σᵢ (exp(-tL₁)[i, j] - exp(-tL₂)[i, j])²

    Parameters
    ----------
    a, b : Graph, or anything that `as_graph` takes
        Graphs on the same nodes, with no negative weights. Labeled ones are aligned by label.
    laplacian : {"combinatorial", "normalized"}
        The first is D - A, as published. The second divides each graph by its own strengths, so it
        ignores the scale of the weights.
    time : float, optional
        Take the distance at this positive diffusion time, instead of at its peak.
    curve : bool
        Also sample the sum of the shares, ξ, over time, from the same eigensolves.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.

    Returns
    -------
    NodeShares

    Examples
    --------
    >>> gdd_by_node([[0, 1], [1, 0]], [[0, 2], [2, 0]]).share.round(6).tolist()
    [0.03125, 0.03125]
    """
    graphs = as_graphs([a, b])
    first, second = validate_weights(graphs, matrix_count=PAIR_MATRIX_COUNT)
    check_laplacian(laplacian)
    fixed_time = check_time(time)
    point_count = CURVE_POINT_COUNT if curve else 0
    run = resolve_run_options(threads)
    result = _core.gdd_by_node(first, second, laplacian, fixed_time, point_count, run)
    _check_pair_above_floor(result["distance"], fixed_time, (first, second), laplacian, threads)
    return NodeShares(
        share=result["contributions"],
        distance=result["distance"],
        time=result["time"],
        node_labels=graphs[0].node_labels,
        times=result["curve_times"],
        curve=result["curve"],
    )


def edd(a: GraphLike, b: GraphLike) -> float:
    """Compute the edge difference distance, the baseline that takes each edge by itself.

    As in Hammond et al. (2013), equation 4, in the Frobenius norm::

        distance = ‖A₁ - A₂‖

    Parameters
    ----------
    a, b : Graph, or anything that `as_graph` takes
        Graphs on the same nodes, with no negative weights. Labeled ones are aligned by label.

    Returns
    -------
    float

    Examples
    --------
    >>> round(edd([[0, 1], [1, 0]], [[0, 2], [2, 0]]), 6)
    1.414214
    """
    first, second = validate_weights(as_graphs([a, b]), matrix_count=EDGE_DIFFERENCE_MATRIX_COUNT)
    return _core.edd(first, second)


def _check_pair_above_floor(
    distance: float,
    time: Time,
    weights: tuple[FloatArray, FloatArray],
    laplacian: Laplacian,
    threads: int | None,
) -> None:
    """Raise `InputError` if the `distance` of two graphs at a fixed `time` is rounding error."""
    if not isinstance(time, float):
        return

    def compute_peak(_indices: object = None) -> Peaks:
        peak = _core.gdd(*weights, laplacian, None, resolve_run_options(threads))
        return Peaks(np.array([peak["distance"]]), np.array([peak["time"]]))

    distances = np.array([distance])
    below_floor = find_below_floor(
        distances,
        time,
        compute_peak,
        max_eigenvalue=max(bound_eigenvalues(matrix, laplacian) for matrix in weights),
        node_count=len(weights[0]),
    )
    distances[below_floor] = 0
    check_above_floor(distances, time, compute_peak)
