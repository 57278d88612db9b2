"""The results of the community methods, and their tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from heatwire._results import Result
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.types import FloatArray, IntArray
from heatwire.communities._labels import NO_COMMUNITY

MAX_LISTED_COMMUNITIES = 20  # keeps a summary within one screen


@dataclass(frozen=True, eq=False, repr=False)
class Communities(Result):
    """A partition and its score. For a stack, every array has a leading window axis.

    Attributes
    ----------
    labels : ndarray of shape (n,) or (windows, n)
        Each node's community, from 0 in order of first appearance; -1 for a node with no edge.
    modularity : float or ndarray of shape (windows,)
        The signed modularity of `labels`.
    node_labels : tuple of str
        The names of the nodes.
    notes : tuple of str
        The notes of the input graphs. For a stack given as an array, those of its first matrix.

    Examples
    --------
    >>> from heatwire import maximize_modularity
    >>> result = maximize_modularity([[0, 1, -1], [1, 0, -1], [-1, -1, 0]])
    >>> result.n_communities, result.columns()["community"]
    (2, array([0, 0, 1]))
    """

    labels: IntArray
    modularity: Any  # a float or an array, depending on the shape of the input
    node_labels: tuple[str, ...]

    @property
    def n_communities(self) -> Any:
        """The number of communities: an int, or an array with one count per window."""
        counts = self.labels.max(axis=-1) + 1
        return counts if counts.ndim else int(counts)

    def columns(self) -> Columns:
        """Return the labels as a table.

        Returns
        -------
        dict
            The columns ``node`` and ``community``, preceded by ``window`` for a stack.
        """
        node_labels = np.array(self.node_labels, dtype=object)
        if self.labels.ndim == 1:
            return {"node": node_labels, "community": self.labels}
        windows, nodes = np.indices(self.labels.shape).reshape(2, -1)
        return {"window": windows, "node": node_labels[nodes], "community": self.labels.ravel()}

    def summary(self) -> str:
        """Describe the partition in a few lines.

        Returns
        -------
        str
            The size and the score, followed by the members of each community or, for a stack,
            by the ranges over the windows.

        Examples
        --------
        >>> from heatwire import maximize_modularity
        >>> print(maximize_modularity([[0, 1, -1], [1, 0, -1], [-1, -1, 0]]).summary())
        3 nodes in 2 clusters, modularity 0.333333
        Community 0: 0, 1
        Community 1: 2
        """
        lines = self._describe_partition() if self.labels.ndim == 1 else self._describe_stack()
        return "\n".join(lines)

    def _describe_partition(self) -> list[str]:
        """Return the summary lines for one matrix."""
        nodes = format_count(len(self.node_labels), "node")
        clusters = format_count(self.n_communities, "cluster")
        lines = [f"{nodes} in {clusters}, modularity {self.modularity:.6g}"]
        for label in range(min(self.n_communities, MAX_LISTED_COMMUNITIES)):
            lines.append(f"Community {label}: {self._format_members(label)}")
        if self.n_communities > MAX_LISTED_COMMUNITIES:
            lines.append(f"... and {self.n_communities - MAX_LISTED_COMMUNITIES:,} more")
        if NO_COMMUNITY in self.labels:
            lines.append(f"Without edges: {self._format_members(NO_COMMUNITY)}")
        return lines

    def _describe_stack(self) -> list[str]:
        """Return the summary lines for a stack."""
        windows = format_count(len(self.labels), "window")
        nodes = format_count(len(self.node_labels), "node")
        return [
            f"{windows} of {nodes}, mean modularity {self.modularity.mean():.6g}",
            f"Communities per window: {self.n_communities.min()} to {self.n_communities.max()}",
            f"Modularity per window: {self.modularity.min():.6g} to {self.modularity.max():.6g}",
        ]

    def _format_members(self, label: int) -> str:
        return format_list(compress(self.node_labels, self.labels == label))


@dataclass(frozen=True, eq=False, repr=False)
class LeveledCommunities(Communities):
    """The best of the partitions into 1, 2, 3... clusters, together with all of them.

    Attributes
    ----------
    labels : ndarray of shape (n,) or (windows, n)
        Each node's community, from 0 in order of first appearance; -1 for a node with no edge.
    modularity : float or ndarray of shape (windows,)
        The signed modularity of `labels`.
    node_labels : tuple of str
        The names of the nodes.
    notes : tuple of str
        The notes of the input graphs. For a stack given as an array, those of its first matrix.
    levels : ndarray of shape (levels, n) or (windows, levels, n)
        Row ``k - 1`` is the partition into ``k`` clusters; all -1 where `scores` is NaN.
    scores : ndarray of shape (levels,) or (windows, levels)
        The signed modularity of each level; NaN for a level that was not evaluated.
    """

    levels: IntArray
    scores: FloatArray

    def _describe_partition(self) -> list[str]:
        _, cluster_counts = get_scored_levels(self)
        levels_line = f"Cluster counts scored: {format_list(cluster_counts)}"
        return [*super()._describe_partition(), levels_line]


def concat_tables(column: str, tables: Mapping[Any, Columns]) -> Columns:
    """Concatenate tables with equal columns, and put their keys in a first `column`."""
    parts = list(tables.values())
    row_counts = [len(next(iter(part.values()))) for part in parts]
    keys = np.repeat(np.array(list(tables), dtype=object), row_counts)
    concatenated = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return {column: keys, **concatenated}


def build_matrix_tables(results: Mapping[str, Communities]) -> dict[str, Columns]:
    """Build the tables ``communities`` and ``scores`` from each method's result on one matrix."""
    label_tables = {method: result.columns() for method, result in results.items()}
    score_tables = {method: _build_score_table(result) for method, result in results.items()}
    return {
        "communities": concat_tables("method", label_tables),
        "scores": concat_tables("method", score_tables),
    }


def _build_score_table(result: Communities) -> Columns:
    """Build a table with one row for each partition that the method scored."""
    if isinstance(result, LeveledCommunities):
        level_indices, cluster_counts = get_scored_levels(result)
        scores = result.scores[level_indices]
    else:
        cluster_counts = np.array([result.n_communities])
        scores = np.array([result.modularity])
    is_chosen = (cluster_counts == result.n_communities) & (scores == result.modularity)
    return {"n_communities": cluster_counts, "modularity": scores, "chosen": is_chosen}


def get_scored_levels(result: LeveledCommunities) -> tuple[IntArray, IntArray]:
    """Return the indices and the cluster counts of the scored levels of one matrix."""
    level_indices = np.flatnonzero(~np.isnan(result.scores))
    return level_indices, result.levels[level_indices].max(axis=1) + 1


def format_partition(result: Communities) -> str:
    """Format the cluster count and the score of the result for one matrix."""
    clusters = format_count(result.n_communities, "cluster")
    return f"{clusters}, signed modularity {result.modularity:.6f}"
