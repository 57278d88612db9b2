"""`GraphBuilder`, the mutable form of a graph between its source and a `Graph`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from heatwire._utils.memory import check_node_count
from heatwire._utils.notes import Note, NoteKind
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire.graph._labels import Labels, make_default_labels

# What identifies a node when graphs are aligned: its index in an unlabeled matrix, its label in a
# labeled one, or its integer id or name in an edge list, which omits the nodes without edges.
Identity = Literal["position", "name", "edge id", "edge name"]
Normalize = Literal["sum", "max"]
# The original index and the label of each node that was dropped as missing, in order of index.
DroppedNodes = tuple[tuple[int, str], ...]


@dataclass(frozen=True)
class EdgeList:
    """A matrix in coordinate format, which for a large sparse graph is far smaller."""

    node_count: int
    ends: IntArray  # shape (m, 2): the node indices of each edge
    values: FloatArray
    directed: bool | BoolArray | None = None  # for all edges or for each; None if undeclared
    fill_value: float = 0.0  # the weight of the node pairs that are not listed
    group_column: str | None = None  # a column, such as "subject", in which repeated edges differ

    def __len__(self) -> int:
        """Return the number of nodes, as `len` of a matrix does."""
        return self.node_count

    def select_edges(self, mask: BoolArray) -> "EdgeList":
        """Select the edges for which `mask` is true."""
        directed = self.directed[mask] if isinstance(self.directed, np.ndarray) else self.directed
        return replace(self, ends=self.ends[mask], values=self.values[mask], directed=directed)

    def to_matrix(self) -> FloatArray:
        """Build the dense matrix. No edge may be repeated, and `directed` must be a scalar."""
        check_node_count(self.node_count)
        weights = np.zeros((self.node_count, self.node_count))
        if self.fill_value:
            weights[~np.eye(self.node_count, dtype=bool)] = self.fill_value
        sources, targets = self.ends.T
        weights[sources, targets] = self.values
        if not self.directed:
            weights[targets, sources] = self.values
        return weights


@dataclass
class GraphBuilder:
    """The fields of a `Graph`, which labeling, cleaning and aligning change in place."""

    weights: FloatArray | EdgeList
    labels: Labels | None = None
    coordinates: FloatArray | None = None
    name: str = ""
    notes: list[Note] = field(default_factory=list)
    attributes: dict[str, Labels] = field(default_factory=dict)
    identity: Identity = "name"
    dropped: DroppedNodes = ()
    normalization: Normalize | None = None
    has_generated_name: bool = False

    def __post_init__(self) -> None:
        if self.labels is None:
            self.identity = "position"

    @property
    def node_labels(self) -> Labels:
        """The labels or, if there are none, the indices of the nodes as text."""
        return self.labels or make_default_labels(len(self.weights))

    @property
    def is_from_edge_list(self) -> bool:
        """Whether the source lists only edges, and so omits any node that has none."""
        return self.identity in ("edge id", "edge name")

    def add_note(self, text: str, kind: NoteKind = NoteKind.PROCESSING, *, topic: str = "") -> None:
        """Record a step of reading or cleaning."""
        self.notes.append(Note(text, kind, topic=topic))

    def get_original_labels(self) -> Labels:
        """Return the labels of the nodes, including those that were dropped as missing."""
        labels = list(self.node_labels)
        for index, label in self.dropped:
            labels.insert(index, label)
        return tuple(labels)

    def densify_weights(self) -> FloatArray:
        """Replace an edge list by its matrix, and return the matrix."""
        if isinstance(self.weights, EdgeList):
            self.weights = self.weights.to_matrix()
        return self.weights

    def reindex_nodes(self, sources: Sequence[int], labels: Sequence[str]) -> None:
        """Make node k the former node ``sources[k]``, or a new isolated node where that is -1."""
        self.labels = tuple(labels)
        if list(sources) == list(range(len(self.weights))):
            return
        old_indices = np.asarray(sources)
        is_new = old_indices < 0
        check_node_count(len(old_indices))
        if isinstance(self.weights, EdgeList):
            new_indices = np.full(len(self.weights), -1)
            new_indices[old_indices[~is_new]] = np.flatnonzero(~is_new)
            ends = new_indices[self.weights.ends]
            edges = replace(self.weights, node_count=len(old_indices), ends=ends)
            self.weights = edges.select_edges(ends.min(axis=1) >= 0)
        else:
            self.weights = self.weights[np.ix_(old_indices, old_indices)]
            self.weights[is_new] = 0
            self.weights[:, is_new] = 0
        if self.coordinates is not None:
            self.coordinates = np.where(is_new[:, None], np.nan, self.coordinates[old_indices])
        self.attributes = select_rows(self.attributes, sources)


def select_rows(columns: dict[str, Labels], rows: Sequence[int]) -> dict[str, Labels]:
    """Select `rows` of each column. Row -1 gives an empty string."""
    selected = {}
    for name, cells in columns.items():
        padded_cells = (*cells, "")
        selected[name] = tuple(map(padded_cells.__getitem__, rows))
    return selected
