"""`Graph`, the validated input of every call, and `as_graph`, which makes one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.notes import Note, convert_to_notes
from heatwire._utils.types import FloatArray, PathLike
from heatwire.errors import InputError
from heatwire.graph._atlas import apply_node_tables, read_node_tables
from heatwire.graph._builder import DroppedNodes, GraphBuilder, Identity, Normalize
from heatwire.graph._cleaning import (
    DEFAULT_CLEANING,
    CleaningOptions,
    Missing,
    Negative,
    Repeated,
    Transform,
    apply_weight_options,
    clean_weights,
)
from heatwire.graph._convert import to_weight_matrix
from heatwire.graph._labels import Labels, make_default_labels, parse_integer_labels
from heatwire.graph._node_table import NodeTable
from heatwire.graph._objects import convert_to_builder
from heatwire.graph._symmetry import Symmetrize

# Anything that `as_graph` takes. Most of those types belong to packages that may be absent, so
# they are checked at run time.
GraphLike: TypeAlias = object
# The tables of labels and of coordinates, as `read_node_tables` returns them.
NodeTables: TypeAlias = tuple[NodeTable | None, NodeTable | None]


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Graph:
    """An immutable, undirected, weighted graph.

    The constructor applies the default rules of `as_graph`, which has more options. Each
    parameter except `validate` is also an attribute.

    Parameters
    ----------
    weights : array of shape (n, n), or other graph
        Stored as read-only float64 in C order: finite, exactly symmetric, with a zero diagonal.
    labels : sequence of length n, optional
        A name for each node, stored as a tuple of distinct strings.
    coordinates : array of shape (n, 3), optional
        The position of each node.
    name : str
        The name of the graph in tables and messages.
    notes : sequence of str
        What was done to the input, such as mirroring a triangle, and what was left out.
    attributes : dict of str to tuple of str, optional
        The columns of the label table, or the source's node attributes: a string for each node.
    identity : {"position", "name", "edge id", "edge name"}, optional
        How nodes are matched to those of other graphs. By default it follows from the input.
    dropped : tuple of (int, str)
        The original index and the label of each node that was dropped as missing.
    normalization : {"sum", "max"}, optional
        The normalization that was applied. It is repeated if aligning removes nodes.
    has_generated_name : bool
        Whether `name` is only an index, such as ``graph 3`` or ``file[3]``, and not a subject id.
    validate : bool
        If False, the arguments must already have their stored form. They are then neither
        checked nor copied, and the arrays are made read-only.

    Raises
    ------
    InputError
        If the input breaks a rule. The message names the remedy.

    Examples
    --------
    >>> graph = Graph([[0, 2], [2, 0]], labels=["Insula", "Pons"])
    >>> graph, graph.labels
    (<Graph: 2 nodes, 1 edge>, ('Insula', 'Pons'))
    """

    weights: FloatArray
    labels: Labels | None
    coordinates: FloatArray | None
    name: str
    notes: tuple[Note, ...]
    attributes: dict[str, Labels]
    identity: Identity
    dropped: DroppedNodes
    normalization: Normalize | None
    # `dataclasses.replace` does not copy this field, so a new name is never marked as generated.
    has_generated_name: bool = field(init=False)

    def __init__(
        self,
        weights: GraphLike,
        labels: Iterable[object] | None = None,
        coordinates: ArrayLike | None = None,
        name: str = "",
        notes: Iterable[str] = (),
        *,
        attributes: dict[str, Labels] | None = None,
        identity: Identity | None = None,
        dropped: DroppedNodes = (),
        normalization: Normalize | None = None,
        has_generated_name: bool = False,
        validate: bool = True,
    ) -> None:
        if validate:
            tables = read_node_tables(labels, coordinates, label_column=None, encoding=None)
            builder = build_clean_graph(weights, None, tables, DEFAULT_CLEANING)
            weights = builder.densify_weights()
            labels = builder.labels
            coordinates = builder.coordinates
            notes = dict.fromkeys([*notes, *builder.notes])
            attributes = builder.attributes | (attributes or {})
            _check_attribute_lengths(attributes, len(weights))
            dropped = dropped or builder.dropped
            normalization = normalization or builder.normalization
            if not _is_identity_consistent(identity, labels, dropped):
                identity = builder.identity
        elif identity is None:
            identity = "position" if labels is None else "name"
        state = {
            "weights": weights,
            "labels": labels,
            "coordinates": coordinates,
            "name": name,
            "notes": convert_to_notes(notes),
            "attributes": attributes or {},
            "identity": identity,
            "dropped": dropped,
            "normalization": normalization,
            "has_generated_name": has_generated_name,
        }
        self.__setstate__(state)

    def __setstate__(self, state: Mapping[str, object]) -> None:
        """Set the frozen fields, and make the arrays read-only, which pickle does not preserve."""
        for name, value in state.items():
            object.__setattr__(self, name, value)
        self.weights.setflags(write=False)
        if self.coordinates is not None:
            self.coordinates.setflags(write=False)

    @property
    def node_labels(self) -> Labels:
        """The labels or, if there are none, the numbers of the nodes from 0."""
        return self.labels or make_default_labels(len(self.weights))

    def attribute(self, name: str) -> Labels:
        """Return each node's value in a column of the label table, such as its network.

        Parameters
        ----------
        name : str
            The heading of the column. Letter case matters only if two headings differ by it.

        Returns
        -------
        tuple of str
            A value for each node.

        Raises
        ------
        InputError
            If there is no such column.
        """
        columns = {heading.lower(): cells for heading, cells in self.attributes.items()}
        columns |= self.attributes
        for heading in (name, name.lower()):
            if heading in columns:
                return columns[heading]
        available = f", only {format_list(self.attributes, 30)}" if self.attributes else ""
        raise InputError(
            f"The nodes have no column {name!r}{available}. "
            "Give `labels=` a table with a header that has it."
        )

    def with_weights(self, weights: ArrayLike) -> "Graph":
        """Return a graph with the same nodes, labels, positions and name, and other weights.

        Parameters
        ----------
        weights : array of shape (n, n)
            In the order of this graph's nodes, and checked as by `as_graph`.

        Returns
        -------
        Graph
            A new graph.

        Examples
        --------
        >>> graph = as_graph([[0, 9], [9, 0]], labels=["a", "b"])
        >>> graph.with_weights(np.sqrt(graph.weights)).weights.tolist()
        [[0.0, 3.0], [3.0, 0.0]]
        """
        matrix = to_weight_matrix(weights)
        if len(matrix) != len(self.weights):
            raise InputError(
                f"The weights are for {len(matrix):,} nodes, not {len(self.weights):,}."
            )
        builder = to_builder(self)
        builder.weights = matrix
        builder.normalization = None
        builder.add_note("weights replaced")
        clean_weights(builder, DEFAULT_CLEANING)
        return finalize_graph(builder, DEFAULT_CLEANING)

    def with_name(self, name: str, *, is_generated: bool = False) -> "Graph":
        """Return the same graph under another name, without copying its weights.

        Parameters
        ----------
        name : str
            The name of the graph in tables and messages.
        is_generated : bool
            Whether `name` is only an index, such as ``graph 3``, and not a subject id.

        Returns
        -------
        Graph
            A new graph that shares this one's read-only arrays.

        Examples
        --------
        >>> as_graph([[0, 9], [9, 0]]).with_name("sub-01")
        <Graph 'sub-01': 2 nodes, 1 edge>
        """
        builder = to_builder(self)
        builder.name = name
        builder.has_generated_name = is_generated
        return finalize_graph(builder, DEFAULT_CLEANING)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> FloatArray:
        return np.array(self.weights, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        nodes = format_count(len(self.weights), "node")
        edges = format_count(int(np.count_nonzero(self.weights)) // 2, "edge")
        return f"<Graph{name}: {nodes}, {edges}>"


def _check_attribute_lengths(attributes: Mapping[str, Labels], node_count: int) -> None:
    for name, cells in attributes.items():
        if len(cells) != node_count:
            raise InputError(
                f"The column {name!r} of `attributes=` has {len(cells):,} values for "
                f"{node_count:,} nodes. Give one value per node."
            )


def _is_identity_consistent(
    identity: Identity | None, labels: Labels | None, dropped: DroppedNodes
) -> bool:
    """Return whether `identity` can describe `labels`, which `dataclasses.replace` may change."""
    if identity is None or labels is None:
        return False
    if identity == "position":  # an unlabeled matrix has labels only once nodes are dropped
        return bool(dropped) and parse_integer_labels(labels) is not None
    return identity != "edge id" or parse_integer_labels(labels) is not None


def as_graph(
    x: GraphLike,
    *,
    weight: str | None = None,
    labels: PathLike | Iterable[object] | None = None,
    label_column: str | int | None = None,
    coordinates: PathLike | ArrayLike | None = None,
    encoding: str | None = None,
    name: str | None = None,
    repeated: Repeated | None = None,
    missing: Missing | None = None,
    symmetrize: Symmetrize | None = None,
    negative: Negative | None = None,
    density: float | None = None,
    transform: Transform | None = None,
    normalize: Normalize | None = None,
) -> Graph:
    """Validate and clean a graph. The input is never changed.

    The diagonal is ignored, a single triangle is mirrored, and asymmetry at the level of rounding
    is averaged. The options from `repeated` to `normalize` act in the order given here.

    Parameters
    ----------
    x : array of shape (n, n), or other graph
        Also nested lists, a SciPy sparse matrix, a pandas frame (a matrix, or an edge list
        with ``source`` and ``target``), a networkx graph, an mne-connectivity result or a `Graph`.
    weight : str, optional
        The edge attribute that holds the weights.
    labels : sequence of length n, or path, optional
        The names of the nodes, or a file with a list or lookup table of them.
    label_column : str or int, optional
        The heading, or the number from 1, of the column of `labels` that holds the names.
    coordinates : array of shape (n, 3), or path, optional
        The positions of the nodes, or a file with a table of them.
    encoding : str, optional
        The encoding of those two files, such as ``"cp1252"`` or ``"utf-16"``. The default is UTF-8.
    name : str, optional
        The name of the graph in tables and messages.
    repeated : {"sum"}, optional
        Add up the weights of an edge that is listed more than once. By default that is an error.
    missing : {"drop", "zero"}, optional
        Drop nodes whose rows are NaN, from every graph that is compared, or read NaN as no edge.
        By default NaN is an error.
    symmetrize : {"mean", "max", "min"}, optional
        How to combine directions that differ by more than rounding. By default they are an error.
    negative : {"zero", "abs"}, optional
        Set negative weights to zero, or take their absolute value. By default they are kept,
        which the diffusion functions reject.
    density : float, optional
        Keep the edges of largest absolute weight, in this fraction of the node pairs. Edges that
        tie with the last are kept too. It is an error if they add more than a quarter.
    transform : {"log", "binary"}, optional
        Replace the magnitude m of each nonzero weight by log(1 + m), or by 1. Its sign is kept.
    normalize : {"sum", "max"}, optional
        Divide by the sum, or the largest, of the absolute entries of the matrix.

    Returns
    -------
    Graph
        `x` itself, if it is a `Graph` and no option is given.

    Raises
    ------
    InputError
        If the input breaks a rule. The message names the remedy.

    Examples
    --------
    >>> graph = as_graph([[0, 5, 1], [0, 0, 3], [0, 0, 0]], density=0.6, transform="binary")
    >>> graph.weights.tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """
    cleaning = DEFAULT_CLEANING
    # Most calls give no option, and validating them would be a tenth of a small graph's cost.
    if not _are_all_none(repeated, missing, symmetrize, negative, density, transform, normalize):
        cleaning = CleaningOptions(
            repeated=repeated,
            missing=missing,
            symmetrize=symmetrize,
            negative=negative,
            density=density,
            transform=transform,
            normalize=normalize,
        )
    elif isinstance(x, Graph) and _are_all_none(labels, label_column, coordinates, name):
        return x
    tables = read_node_tables(labels, coordinates, label_column, encoding)
    builder = build_clean_graph(x, weight, tables, cleaning)
    if name is not None:
        builder.name = name
        builder.has_generated_name = False
    return finalize_graph(builder, cleaning)


def _are_all_none(*values: object) -> bool:
    for value in values:  # noqa: SIM110, as a generator takes twice as long
        if value is not None:
            return False
    return True


def build_clean_graph(
    x: GraphLike, weight: str | None, tables: NodeTables, options: CleaningOptions
) -> GraphBuilder:
    """Convert anything that `as_graph` takes, label it from `tables` and clean its weights."""
    if isinstance(x, Graph):
        builder = to_builder(x)
        if tables == (None, None):
            return builder
    else:
        builder = convert_to_builder(x, weight)
    apply_node_tables(builder, *tables)
    clean_weights(builder, options)
    return builder


def finalize_graph(builder: GraphBuilder, options: CleaningOptions) -> Graph:
    """Apply the remaining `options` to a clean builder, and return its `Graph`."""
    apply_weight_options(builder, options)
    return Graph(
        builder.densify_weights(),
        builder.labels,
        builder.coordinates,
        builder.name,
        dict.fromkeys(builder.notes),
        attributes=builder.attributes,
        identity=builder.identity,
        dropped=builder.dropped,
        normalization=builder.normalization,
        has_generated_name=builder.has_generated_name,
        validate=False,
    )


def to_builder(graph: Graph) -> GraphBuilder:
    """Return a builder that shares the graph's read-only weights."""
    return GraphBuilder(
        graph.weights,
        graph.labels,
        graph.coordinates,
        graph.name,
        notes=list(graph.notes),
        attributes=graph.attributes,
        identity=graph.identity,
        dropped=graph.dropped,
        normalization=graph.normalization,
        has_generated_name=graph.has_generated_name,
    )


def require_nonnegative(graph: Graph) -> Graph:
    """Return `graph`, or raise `InputError` if it has a negative weight."""
    min_weight = graph.weights.min()
    if min_weight < 0:
        edge_count = int(np.count_nonzero(graph.weights < 0)) // 2
        raise InputError(
            f"{graph.name or 'The graph'} has {format_count(edge_count, 'negative weight')} "
            f"({2 * edge_count} entries of the matrix, down to {min_weight:.6g}), but diffusion "
            'needs nonnegative weights. Read it with `negative="zero"` to remove those edges, or '
            '`negative="abs"` to keep their magnitude.'
        )
    return graph
