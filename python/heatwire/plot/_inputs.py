"""The values that a plot of edges or nodes shows: a result's scores, or the caller's own."""

from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from heatwire._utils.formatting import format_list
from heatwire._utils.types import FloatArray, IntArray
from heatwire._utils.validation import check_choice, check_count
from heatwire.cohort import Deviations, MultiscaleTest
from heatwire.diffusion import EdgePerturbation, edp
from heatwire.diffusion._arguments import resolve_node_pairs
from heatwire.diffusion._ranking_results import EdgeRanking
from heatwire.diffusion._rankings import BOTTLENECK
from heatwire.errors import InputError
from heatwire.graph import Graph, GraphLike, as_graph
from heatwire.plot._style import escape_label

EdgeResult = EdgePerturbation | EdgeRanking
CohortResult = MultiscaleTest | Deviations
PlotInput: TypeAlias = EdgeResult | CohortResult | GraphLike
EdgeScore = Literal["edp", "bottleneck", "distance", "adjusted"]
SCORE_NAMES = {
    "edp": "EDP",
    "adjusted": "adjusted EDP",
    "distance": "distance on deletion",
    "bottleneck": "bottleneck score",
}
MAX_VALUE_LABEL_LENGTH = 100  # characters that fit along an axis


class NodeValues(NamedTuple):
    """A value for each node, which is 0 if it is not shown, and the escaped name of the values."""

    graph: Graph
    values: FloatArray
    label: str


class EdgeValues(NamedTuple):
    """A value for each row of `edges`, 0 if it is not shown, and the escaped name of the values."""

    graph: Graph
    values: FloatArray
    label: str
    edges: IntArray


def find_largest(values: FloatArray, count: int) -> IntArray:
    """Return the indices of up to `count` nonzero values, by decreasing magnitude."""
    check_count("count", count)
    magnitudes = np.abs(values)
    # Partitioning first avoids sorting every edge of a large graph.
    threshold = np.partition(magnitudes, -count)[-count] if count < len(magnitudes) else 0
    candidates = np.flatnonzero((magnitudes > 0) & (magnitudes >= threshold))
    return candidates[np.argsort(-magnitudes[candidates], kind="stable")[:count]]


def as_ranking(source: PlotInput, by: EdgeScore) -> EdgeRanking:
    """Convert a result to a ranking. For one of `edp`, compute the bottleneck score if needed."""
    check_choice("by", str(by), get_args(EdgeScore))
    if not isinstance(source, EdgeResult):
        raise InputError(
            f"An input of type {type(source).__name__} has no edge scores. "
            "Pass the result of edp or rank_edges, or a graph and `values=`."
        )
    if isinstance(source, EdgeRanking):
        return source
    bottleneck_result = None
    if by == "bottleneck":
        bottleneck_result = edp(source.graph, edges=source.edges, **BOTTLENECK)
    return EdgeRanking.from_perturbation(source, bottleneck_result)


def resolve_node_values(
    source: PlotInput, values: ArrayLike | None, label: str | None, by: EdgeScore
) -> NodeValues:
    """Validate `values`, or take a value for each node from the result `source`."""
    default_label = "value"
    if values is None and isinstance(source, CohortResult):
        values, default_label = _compute_node_statistics(source)
    elif values is None:
        values = _get_scored_ranking(source, by).nodes.get_ranked_scores(by)
        default_label = f"mean {SCORE_NAMES[by]} of a node's edges"
    values = _validate_values(values)
    graph = _get_graph(source)
    node_count = len(graph.weights)
    if values.shape != (node_count,):
        raise InputError(
            f"`values=` needs one number for each of {node_count:,} nodes, "
            f"but has shape {values.shape}."
        )
    return NodeValues(graph, values, escape_label(label or default_label, MAX_VALUE_LABEL_LENGTH))


def resolve_edge_values(
    source: PlotInput,
    values: ArrayLike | None,
    edges: ArrayLike | None,
    label: str | None,
    by: EdgeScore,
) -> EdgeValues:
    """Validate `values` and pair them with edges, or take both from the result `source`."""
    default_label = "value"
    if values is None:
        values = _get_scored_ranking(source, by).get_ranked_scores(by)
        edges = None
        default_label = SCORE_NAMES[by]
    values = _validate_values(values)
    graph = _get_graph(source)
    pairs = None
    if edges is not None:
        pairs = resolve_node_pairs(edges, graph)
    elif values.shape == graph.weights.shape:
        triangle = _extract_triangle(values)
        values = triangle[triangle != 0]
        pairs = np.argwhere(triangle)
    elif isinstance(source, EdgeResult):
        pairs = source.edges
    if pairs is None or values.shape != (len(pairs),):
        raise InputError(
            f"`values=` needs the shape {graph.weights.shape}, or one number for each pair in "
            f"`edges=`, but has shape {values.shape}."
        )
    label = escape_label(label or default_label, MAX_VALUE_LABEL_LENGTH)
    return EdgeValues(graph, values, label, pairs)


def _get_scored_ranking(source: PlotInput, by: EdgeScore) -> EdgeRanking:
    """Return the ranking of `source`, and check that it has the score `by`."""
    ranking = as_ranking(source, by)
    if by not in ranking.consensus:
        choices = [f'`by="{score}"`' for score in SCORE_NAMES if score in ranking.consensus]
        remedy = f"Use one of {format_list(choices)}"
        if by == "bottleneck":
            remedy += ", or call rank_edges with `bottleneck=True`"
        raise InputError(f'The ranking has no score for `by="{by}"`. {remedy}.')
    return ranking


def _compute_node_statistics(result: CohortResult) -> tuple[FloatArray, str]:
    """Return each node's mean F or largest z over the scales, and the name of that statistic.

    Of several patients, the one that deviates most from the controls is used.
    """
    if isinstance(result, MultiscaleTest):
        statistics = result.node_mean_f
        label = "mean F over the scales"
    else:
        patient = result.rank_graphs()[0]
        statistics = result.node_peak_z[patient]
        label = f"largest z of {result.names[patient]} over the scales"
    # Plots rank by magnitude, but a negative z means less deviation than that of the controls.
    statistics = np.maximum(statistics, 0)
    is_infinite = np.isinf(statistics)
    if is_infinite.any():
        limit = statistics[np.isfinite(statistics)].max(initial=1)
        statistics[is_infinite] = limit
        label += f" (∞ shown as {limit:.3g})"
    return statistics, label


def _get_graph(source: PlotInput) -> Graph:
    """Return the graph that provides the labels and coordinates of the nodes."""
    if isinstance(source, EdgeResult):
        return source.graph
    if isinstance(source, CohortResult):
        return source.template
    return as_graph(source)


def _validate_values(values: ArrayLike) -> FloatArray:
    """Convert `values` to floats, with 0 in place of masked and NaN elements."""
    try:
        array: FloatArray = np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"`values=` takes an array of numbers: {error}") from error
    if np.isinf(array).any():
        raise InputError(
            "`values=` contains an infinite value, which has no color. Use NaN to hide a value."
        )
    return np.nan_to_num(array)


def _extract_triangle(matrix: FloatArray) -> FloatArray:
    """Return a symmetric or triangular matrix as a strictly upper triangular one."""
    upper = np.triu(matrix, 1)
    lower = np.triu(matrix.T, 1)
    if upper.any() and lower.any() and not np.allclose(upper, lower, atol=0):
        raise InputError(
            "The matrix in `values=` is not symmetric. Pass a symmetric matrix or one triangle."
        )
    return upper if upper.any() else lower
