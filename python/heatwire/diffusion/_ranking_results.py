"""The results of `rank_edges` and `rank_lesions`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from heatwire._utils.columns import Columns, Selection
from heatwire._utils.formatting import format_count
from heatwire._utils.types import FloatArray, IntArray
from heatwire.diffusion._edge_results import EdgePerturbation, average_by_node
from heatwire.diffusion._lesion_inputs import Tract
from heatwire.diffusion._ranking_base import LazyColumns, Ranking
from heatwire.graph import Graph

NODE_SCORES = ("edp", "adjusted", "distance", "bottleneck")  # those averaged over a node's edges


@dataclass(frozen=True, eq=False, repr=False)
class NodeRanking(Ranking):
    """A `Ranking` of nodes, by the mean of each score over a node's edges.

    Its ``cut_off`` is the most nodes that one of a node's edges cuts off.
    """

    row_type: ClassVar[str] = "node"
    _command: ClassVar[str] = "edp"

    def _get_saved_columns(self) -> Columns:
        return self.columns()  # the command writes the nodes in the order of the graph


@dataclass(frozen=True, eq=False, repr=False)
class EdgeRanking(Ranking):
    """A `Ranking` of edges.

    Its scores are weight, distance, time, edp, adjusted, bottleneck and cut_off.

    Attributes
    ----------
    edges : ndarray of shape (m, 2)
        The pairs of nodes that have an edge in any graph.
    """

    edges: IntArray

    row_type: ClassVar[str] = "edge"
    score_descriptions: ClassVar[dict[str, str]] = {
        "edp": "Where does one unit of weight count most?",
        "bottleneck": "Which edges hold the parts of the network together?",
        "distance": "Which edge, deleted whole, changes diffusion most?",
        "adjusted": "Which edges have more EDP than the strengths of their nodes predict?",
    }
    _command: ClassVar[str] = "edp"

    @classmethod
    def from_perturbation(
        cls,
        result: EdgePerturbation,
        bottleneck: EdgePerturbation | None = None,
        *,
        min_present: float = 0,
    ) -> "EdgeRanking":
        """Build the ranking of one graph from results of `edp`.

        Parameters
        ----------
        result : EdgePerturbation
            The source of every score but the bottleneck score.
        bottleneck : EdgePerturbation, optional
            The result for the same edges with ``laplacian="normalized", time="slow"``.
        min_present : float
            Recorded in the ranking. It has no effect on one graph.

        Returns
        -------
        EdgeRanking
        """
        scores = get_edge_scores(result, bottleneck)
        return cls(
            graphs=[result.graph],
            label_columns=make_edge_label_columns(result.graph, result.edges),
            scores={name: values[None] for name, values in scores.items()},
            laplacian=result.laplacian,
            time=result.fixed_time,
            min_present=min_present,
            edges=result.edges,
        )

    @cached_property
    def nodes(self) -> NodeRanking:
        """The ranking of nodes, by the mean of each score over a node's edges."""
        edges = np.asfortranarray(self.edges)  # else bincount copies each column on every call
        node_count = len(self.graph.weights)
        scores = {}
        for name in NODE_SCORES:
            if name in self.scores:
                means = [average_by_node(row, edges, node_count) for row in self.scores[name]]
                scores[name] = np.array(means)
        scores["cut_off"] = np.where(np.isnan(scores["distance"]), np.nan, 0)
        graph_indices, rows = np.nonzero(self.scores["cut_off"] > 0)
        counts = self.scores["cut_off"][graph_indices, rows]
        for nodes in edges[rows].T:
            np.maximum.at(scores["cut_off"], (graph_indices, nodes), counts)
        if not self.is_cohort:
            # An isolated node scores 0 in a single graph, and is left out of a cohort's median.
            scores = {name: np.nan_to_num(means, posinf=np.inf) for name, means in scores.items()}
        return NodeRanking(
            graphs=self.graphs,
            label_columns={"node": np.array(self.graph.node_labels, dtype=object)},
            scores=scores,
            laplacian=self.laplacian,
            time=self.time,
            min_present=self.min_present,
        )

    def tables(self) -> dict[str, Columns]:
        """Return the tables of the edges and of the nodes, by the name of the file."""
        return super().tables() | self.nodes.tables()

    def _get_settings(self) -> dict[str, object]:
        return super()._get_settings() | {"bottleneck": "bottleneck" in self.scores}


@dataclass(frozen=True, eq=False, repr=False)
class LesionRanking(Ranking):
    """A `Ranking` of lesions. Its scores are size, distance, time, bottleneck and cut_off.

    With random lesions, distance and bottleneck each add four scores, whose names end in ``_z``,
    ``_p``, ``_p_corrected`` and ``_percentile``. `Lesions` defines them.

    Attributes
    ----------
    removed : list
        Of each lesion: the indices of its nodes, or a tract's ``edges`` and ``fractions``.
    per_subject : bool
        Whether row i is the own lesion of graph i. The scores then have the shape (1, graphs).
    n_null, seed : int
        The number of random lesions for each lesion, and their seed.
    """

    removed: Sequence[IntArray | Tract]
    per_subject: bool
    n_null: int
    seed: int

    row_type: ClassVar[str] = "lesion"
    score_descriptions: ClassVar[dict[str, str]] = {
        "distance": "Which lesion changes diffusion in the rest of the network most?",
        "bottleneck": "Which lesion does most to pull the parts of the network apart?",
    }
    _default_scores: ClassVar[tuple[str, ...]] = ("distance", "bottleneck")
    _command: ClassVar[str] = "lesion"

    @property
    def are_tracts(self) -> bool:
        """Whether the lesions weaken edges, as opposed to removing nodes."""
        return isinstance(self.removed[0], Tract)

    def compute_node_scores(self, by: str) -> FloatArray:
        """Return each node's highest consensus `by` among the ranked lesions that remove it.

        Parameters
        ----------
        by : str
            The name of the score, such as "distance" or "bottleneck".
        """
        node_scores = np.full(len(self.graph.weights), np.nan)
        for removed, score in zip(self.removed, self.get_ranked_scores(by), strict=True):
            nodes = np.asarray(removed, np.int64)
            node_scores[nodes] = np.fmax(node_scores[nodes], score)
        return node_scores

    def compute_lost_weights(self, by: str) -> FloatArray:
        """Return the (n, n) mean weights that the lesion with the highest score `by` removes.

        Parameters
        ----------
        by : str
            The name of the score, such as "distance" or "bottleneck".
        """
        row = self.top(by)[0]
        removed = np.asarray(self.removed[row])
        graphs = [self.graphs[row]] if self.per_subject else self.graphs
        mean_weights = sum(graph.weights for graph in graphs) / len(graphs)
        if self.are_tracts:
            return np.asarray(mean_weights * removed)
        is_removed = np.isin(np.arange(len(self.graph.weights)), removed)
        return np.asarray(mean_weights * (is_removed[:, None] | is_removed))

    def format_heading(self) -> str:
        """Return one line that says what was ranked."""
        if not self.per_subject:
            return super().format_heading()
        graphs = format_count(len(self.graphs), "graph")
        return f"{graphs} of {format_count(len(self.graph.weights), 'node')}, one lesion in each"

    def format_row_label(self, row: int) -> str:
        """Return the name of the lesion at index `row` or, if it is a subject's own, its graph.

        Parameters
        ----------
        row : int
            The index of the lesion.
        """
        return self.graphs[row].name if self.per_subject else super().format_row_label(row)

    def _describe_limitations(self) -> list[str]:
        notes = super()._describe_limitations()
        if not self.n_null:
            return notes
        for score in self._default_scores:
            has_percentile = ~np.isnan(self.scores[f"{score}_percentile"])
            lacks_p = np.asarray((has_percentile & np.isnan(self.scores[f"{score}_p"])).any(axis=0))
            if lacks_p.any():
                notes.append(
                    f"By {score}, a percentile but no p-value is given for "
                    f"{self._count_rows(lacks_p)}, as there is no fair null for a single node or "
                    "for so compact a tract"
                )
        return notes

    def _get_settings(self) -> dict[str, object]:
        settings = {"nulls": self.n_null, "per_subject": self.per_subject, "seed": self.seed}
        return super()._get_settings() | settings


def get_edge_scores(
    result: EdgePerturbation, bottleneck: EdgePerturbation | None
) -> dict[str, FloatArray]:
    """Return the scores of one graph's edges by name."""
    scores = {
        "weight": result.weight,
        "distance": result.distance,
        "time": result.time,
        "edp": result.edp,
        "adjusted": result.adjusted,
    }
    if bottleneck is not None:
        scores["bottleneck"] = bottleneck.distance
    scores["cut_off"] = result.cut_off.astype(np.float64)
    return scores


def make_edge_label_columns(graph: Graph, edges: IntArray) -> LazyColumns:
    """Return the labels of each edge's nodes, as columns that store only 32-bit indices."""
    labels = np.array(graph.node_labels, dtype=object)
    source, target = edges.T.astype(np.int32, order="C")
    return {"source": Selection(labels, source), "target": Selection(labels, target)}
