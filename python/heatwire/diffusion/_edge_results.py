"""The results of `edp`, `reweight_edges` and `cohort_edp`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from heatwire._results import Result
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_count
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire.diffusion._arguments import Laplacian, Time
from heatwire.diffusion._cut_off import count_cut_off_by_edges
from heatwire.diffusion._summaries import describe_maximum
from heatwire.graph import Graph

if TYPE_CHECKING:
    import pandas as pd


def average_by_node(values: FloatArray, edges: IntArray, node_count: int) -> FloatArray:
    """Return the mean of `values` over each node's `edges`, ignoring NaN, or NaN if it has none."""
    source, target = edges.T
    is_present = ~np.isnan(values)
    terms = np.where(is_present, values, 0)
    sums = np.bincount(source, terms, node_count) + np.bincount(target, terms, node_count)
    degrees = np.bincount(source, is_present, node_count)
    degrees += np.bincount(target, is_present, node_count)
    return np.asarray(sums / np.where(degrees, degrees, np.nan))


def _make_endpoint_columns(edges: IntArray, node_labels: tuple[str, ...]) -> Columns:
    """Return the columns that hold the labels of each edge's nodes."""
    source, target = np.array(node_labels, dtype=object)[edges.T]
    return {"source": source, "target": target}


def _format_edge(edge: IntArray, node_labels: tuple[str, ...]) -> str:
    return " — ".join(node_labels[node] for node in edge)


@dataclass(frozen=True, eq=False, repr=False)
class _PerEdgeResult(Result):
    """The fields that the results with one row for each edge of one graph share."""

    graph: Graph
    laplacian: Laplacian
    fixed_time: Time
    edges: IntArray
    weight: FloatArray
    distance: FloatArray
    time: FloatArray

    @property
    def node_labels(self) -> tuple[str, ...]:
        """The labels of the graph's nodes."""
        return self.graph.node_labels

    def _summarize_score(self, score_name: str, scores: FloatArray) -> str:
        """Return the size of the result, and the edge with the highest of `scores`."""
        edges = format_count(len(self.edges), "edge")
        nodes = format_count(len(self.node_labels), "node")
        finding = describe_maximum(
            score_name, scores, lambda row: _format_edge(self.edges[row], self.node_labels)
        )
        return f"{edges} among {nodes}\n{finding}"


@dataclass(frozen=True, eq=False, repr=False)
class EdgePerturbation(_PerEdgeResult):
    """What deleting each edge does to diffusion.

    Attributes
    ----------
    graph : Graph
        The intact graph.
    laplacian : {"combinatorial", "normalized"}
        The Laplacian that was used.
    fixed_time : float, "slow" or None
        The option `time`. None means that each distance is taken at its peak.
    edges : ndarray of shape (m, 2)
        The indices of each edge's nodes.
    weight : ndarray of shape (m,)
        The weight of each edge.
    distance, time : ndarray of shape (m,)
        The diffusion distance to the graph without the edge, and its time. At the peak, a cut
        edge has distance 1 at infinite time.
    edp : ndarray of shape (m,)
        χ of Hammond et al. (2013): the distance over the weight.
    adjusted : ndarray of shape (m,)
        χ over (1/s₁ + 1/s₂)/e, which is what the strengths s of the two nodes predict at the peak.
        It shows how much of χ they explain. It does not find bottlenecks: see `edp`.
    node_mean : ndarray of shape (n,)
        The mean χ of each node's edges among `edges`, or 0 if it has none.
    """

    edp: FloatArray
    adjusted: FloatArray
    node_mean: FloatArray

    @cached_property
    def matrix(self) -> FloatArray:
        """χ as a symmetric array of shape (n, n), with 0 for pairs that are not in `edges`."""
        matrix = np.zeros(self.graph.weights.shape)
        source, target = self.edges.T
        matrix[source, target] = self.edp
        matrix[target, source] = self.edp
        return matrix

    @cached_property
    def cut_off(self) -> IntArray:
        """For each edge, the nodes on the smaller side if deleting it splits the graph, or 0."""
        return count_cut_off_by_edges(self.graph.weights, self.edges)

    def columns(self) -> Columns:
        """Return a table with one row for each edge, in the order of `edges`."""
        return {
            **_make_endpoint_columns(self.edges, self.node_labels),
            "weight": self.weight,
            "distance": self.distance,
            "time": self.time,
            "edp": self.edp,
            "adjusted": self.adjusted,
            "cut_off": self.cut_off,
        }

    def summary(self) -> str:
        """Return the number of edges and the edge with the highest EDP as text."""
        return self._summarize_score("EDP", self.edp)


@dataclass(frozen=True, eq=False, repr=False)
class EdgeChanges(_PerEdgeResult):
    """What giving each pair of nodes a new weight does to diffusion.

    Attributes
    ----------
    graph : Graph
        The intact graph.
    laplacian : {"combinatorial", "normalized"}
        The Laplacian that was used.
    fixed_time : float, "slow" or None
        The option `time`. None means that each distance is taken at its peak.
    edges : ndarray of shape (m, 2)
        The indices of each pair's nodes.
    weight, new_weight : ndarray of shape (m,)
        The weight before and after the change.
    distance, time : ndarray of shape (m,)
        The diffusion distance to the graph with that one change, and its time.
    per_weight : ndarray of shape (m,)
        The distance over the size of the change, or 0 where nothing changes.
    """

    per_weight: FloatArray
    new_weight: FloatArray

    def columns(self) -> Columns:
        """Return a table with one row for each pair, in the order of `edges`."""
        return {
            **_make_endpoint_columns(self.edges, self.node_labels),
            "weight": self.weight,
            "new_weight": self.new_weight,
            "distance": self.distance,
            "time": self.time,
            "per_weight": self.per_weight,
        }

    def summary(self) -> str:
        """Return the number of pairs and the change with the highest distance as text."""
        return self._summarize_score("distance", self.distance)


@dataclass(frozen=True, eq=False, repr=False)
class CohortPerturbation(Result):
    """The edge deletion perturbation of every graph in a cohort.

    Attributes
    ----------
    laplacian : {"combinatorial", "normalized"}
        The Laplacian that was used.
    fixed_time : float, "slow" or None
        The option `time`. None means that each distance is taken at its peak.
    edges : ndarray of shape (m, 2)
        The pairs of nodes that have an edge in any graph.
    weight, distance, edp : ndarray of shape (subjects, m)
        The edge's weight, the diffusion distance to the graph without the edge, and χ, the
        distance over the weight. All are 0 where a graph lacks the edge.
    adjusted : ndarray of shape (subjects, m)
        χ over what the strengths of the two nodes predict, or NaN where a graph lacks the edge.
    node_mean : ndarray of shape (subjects, n)
        The mean χ of each node's edges, or NaN for a node without edges.
    names, node_labels : tuple of str
        The names of the graphs and of the nodes.
    """

    laplacian: Laplacian
    fixed_time: Time
    edges: IntArray
    weight: FloatArray
    distance: FloatArray
    edp: FloatArray
    adjusted: FloatArray
    node_mean: FloatArray
    names: tuple[str, ...]
    node_labels: tuple[str, ...]

    @cached_property
    def present(self) -> BoolArray:
        """Whether each graph has each edge, in the shape (subjects, m)."""
        return self.weight > 0

    def columns(self) -> Columns:
        """Return a table with one row for each graph and each edge that it has."""
        graph_indices, edge_indices = np.nonzero(self.present)
        return {
            "graph": np.array(self.names, dtype=object)[graph_indices],
            **_make_endpoint_columns(self.edges[edge_indices], self.node_labels),
            "weight": self.weight[self.present],
            "distance": self.distance[self.present],
            "edp": self.edp[self.present],
            "adjusted": self.adjusted[self.present],
        }

    def summary(self) -> str:
        """Return the size of the cohort and the edge with the highest mean EDP as text."""
        graphs = format_count(len(self.names), "graph")
        edges = format_count(len(self.edges), "edge")
        finding = describe_maximum(
            "mean EDP over the graphs that have the edge",
            self.edp.sum(axis=0) / self.present.sum(axis=0),
            lambda row: _format_edge(self.edges[row], self.node_labels),
        )
        return f"{graphs} by {edges}\n{finding}"

    def to_frame(self) -> "pd.DataFrame":
        """Return χ, with one row for each graph and one (source, target) column for each edge."""
        import pandas as pd

        labels = list(self.node_labels)
        columns = pd.MultiIndex(
            levels=[labels, labels], codes=self.edges.T.tolist(), names=["source", "target"]
        )
        return pd.DataFrame(self.edp, index=list(self.names), columns=columns)
