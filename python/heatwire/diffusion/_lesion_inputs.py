"""Conversion of regions to node indices, and of tracts to sparse lists of edges."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray

from heatwire._utils.formatting import add_error_context, format_list
from heatwire._utils.missing import is_missing
from heatwire._utils.notes import make_exclusion_note
from heatwire._utils.types import FloatArray, IntArray
from heatwire._utils.validation import is_instance, is_sparse
from heatwire.diffusion._arguments import NODES_PER_EDGE, resolve_node_indices, resolve_node_pairs
from heatwire.errors import InputError
from heatwire.graph import Graph, as_graphs
from heatwire.graph._labels import format_label, make_unique_labels, parse_integer_labels
from heatwire.graph._matching import align_values

# Nodes by region name, or one network label for each node.
Regions = Mapping[str, object] | Iterable[object]
NodeIndices = tuple[int, ...]  # in ascending order, so that equal sets are equal keys

MATRIX_NDIM = 2
WORD_SEPARATORS = str.maketrans("", "", " _")  # a table for `str.translate` that deletes them


@dataclass(frozen=True, eq=False)
class Tract:
    """Damage to the edges of a graph. ``numpy.asarray()`` gives the (n, n) matrix of fractions.

    Attributes
    ----------
    edges : ndarray of shape (m, 2)
        The distinct damaged pairs of nodes, each with its lower index first.
    fractions : ndarray of shape (m,)
        The positive fraction of its weight that each pair loses.
    node_count : int
        The number of nodes of the graph.
    """

    edges: IntArray
    fractions: FloatArray
    node_count: int

    def compute_lost_weights(self, weights: FloatArray) -> FloatArray:
        """Return the weight that each of `edges` loses, of the matrix `weights`."""
        return np.asarray(self.fractions * weights[tuple(self.edges.T)])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> FloatArray:
        matrix = np.zeros((self.node_count, self.node_count), dtype)
        source, target = self.edges.T
        matrix[source, target] = self.fractions
        matrix[target, source] = self.fractions
        return matrix


def convert_to_tract(fractions: NDArray[np.generic]) -> Tract:
    """Return the sparse form of the upper triangle of a matrix of `fractions`."""
    # On a matrix, flatnonzero and divmod are faster than nonzero.
    source, target = np.divmod(np.flatnonzero(fractions != 0), len(fractions))
    is_upper = source < target
    edges = np.column_stack([source[is_upper], target[is_upper]])
    return Tract(edges, fractions[tuple(edges.T)].astype(np.float64), len(fractions))


def resolve_regions(
    regions: Regions | None, graph: Graph
) -> tuple[dict[str, NodeIndices], tuple[str, ...]]:
    """Return the nodes of each region by name, and a note on any nodes without a network."""
    notes: tuple[str, ...] = ()
    nodes_by_region: dict[str, NodeIndices] = {}
    if regions is None:
        nodes_by_region = {label: (node,) for node, label in enumerate(graph.node_labels)}
    elif isinstance(regions, Mapping):
        for name, nodes in regions.items():
            with add_error_context(f"Region {name}"):
                nodes_by_region[format_label(name)] = _resolve_region_nodes(nodes, graph)
    else:
        networks = align_values(
            regions, graph.node_labels, "`regions=`", has_names=bool(graph.labels)
        )
        nodes_by_region, notes = group_nodes_by_network(networks, graph, source="`regions=`")
    _check_region_sizes(nodes_by_region, len(graph.weights))
    return nodes_by_region, notes


def group_nodes_by_network(
    networks: Iterable[object], graph: Graph, *, source: str
) -> tuple[dict[str, NodeIndices], tuple[str, ...]]:
    """Return the nodes of each network, and a note that names the nodes whose network is missing.

    `networks` has one value for each node of `graph`. `source` names its origin in messages.
    """
    nodes_by_network: dict[str, list[int]] = {}
    excluded_labels = []
    for node, network in enumerate(networks):
        if np.asarray(network, object).ndim:
            raise InputError(
                f"Node {graph.node_labels[node]} has {network!r:.40} for its network in {source}. "
                "Give each node one label, or give a mapping from names to nodes."
            )
        name = format_label(network)
        if is_missing(name):
            excluded_labels.append(graph.node_labels[node])
        else:
            nodes_by_network.setdefault(name, []).append(node)
    if not nodes_by_network:
        raise InputError(f"Every value in {source} is missing. Give the network of each node.")
    _check_network_spellings(nodes_by_network, source)

    groups = {name: tuple(nodes) for name, nodes in nodes_by_network.items()}
    if not excluded_labels:
        return groups, ()
    note = make_exclusion_note(
        f"{', '.join(excluded_labels)}, from every lesion, for a missing value in {source}"
    )
    return groups, (note,)


def _check_network_spellings(names: Iterable[str], source: str) -> None:
    """Reject two network names that differ only in letter case, spaces or underscores."""
    name_by_key: dict[str, str] = {}
    for name in names:
        first_name = name_by_key.setdefault(name.casefold().translate(WORD_SEPARATORS), name)
        if first_name != name:
            raise InputError(
                f"{first_name!r} and {name!r} in {source} look like two spellings of one network. "
                "Spell them alike or, if they are two networks, give them distinct names."
            )


def _check_region_sizes(nodes_by_region: Mapping[str, NodeIndices], node_count: int) -> None:
    """Require at least one region, and that each removes some nodes but not all."""
    if not nodes_by_region:
        raise InputError("`regions=` holds no regions. Give at least one.")
    empty = [name for name, nodes in nodes_by_region.items() if not nodes]
    if empty:
        raise InputError(f"Region {format_list(empty)} has no nodes. Leave it out.")
    complete = [name for name, nodes in nodes_by_region.items() if len(nodes) == node_count]
    if complete:
        raise InputError(
            f"Region {format_list(complete)} holds every node, so none is left to compare. "
            "Remove fewer."
        )


def _resolve_region_nodes(region: object, graph: Graph) -> NodeIndices:
    """Return the indices of one node, of a collection of nodes, or of a boolean mask."""
    if isinstance(region, str) or not isinstance(region, Iterable) or not np.iterable(region):
        return tuple(resolve_node_indices([region], graph).tolist())
    if np.asarray(region, object).ndim > 1:
        raise InputError("A region must be a flat list of nodes. For edges, use tract_lesions.")
    # An array or a series keeps its type, which says how its values are matched to nodes.
    nodes: Iterable[object] = region if hasattr(region, "dtype") else list(region)
    is_boolean = [isinstance(node, bool | np.bool_) for node in nodes]
    if is_boolean and all(is_boolean):
        nodes = np.flatnonzero(align_values(nodes, graph.node_labels, "the mask"))
    return tuple(np.unique(resolve_node_indices(nodes, graph)).tolist())


def resolve_tracts(tracts: Mapping[str, object], graph: Graph) -> dict[str, Tract]:
    """Return the sparse form of each of `tracts` on the nodes of `graph`, by name."""
    if not isinstance(tracts, Mapping) or not tracts:
        raise InputError(
            '`tracts=` takes at least one tract by name, such as {"callosum": mask}, '
            f"not {tracts!r:.40}."
        )
    resolved = {}
    for name, tract in zip(make_unique_labels(tracts), tracts.values(), strict=True):
        with add_error_context(f"Tract {name}"):
            resolved[name] = _resolve_tract(tract, graph)
    return resolved


def _resolve_tract(tract: object, graph: Graph) -> Tract:
    """Return the sparse form of a matrix of fractions, or of a list of edges that are lost."""
    node_count = len(graph.weights)
    if isinstance(tract, Tract):
        if tract.node_count != node_count:
            raise InputError(
                f"It has {tract.node_count:,} nodes, but the graph has {node_count:,}. "
                "Give both the same nodes."
            )
        return tract
    if _is_fraction_matrix(tract, node_count):
        if type(tract) is np.ndarray and _is_ready_matrix(tract, graph):
            return convert_to_tract(tract)
        return convert_to_tract(_align_fractions(tract, graph))
    pairs = resolve_node_pairs(tract, graph)
    source, target = pairs.T
    self_loops = source[source == target]
    if len(self_loops):
        label = graph.node_labels[self_loops[0]]
        raise InputError(f"An edge joins two different nodes, not {label} twice.")
    edges = np.unique(np.sort(pairs, axis=1), axis=0)
    return Tract(edges, np.ones(len(edges)), node_count)


def _is_ready_matrix(matrix: NDArray[np.generic], graph: Graph) -> bool:
    """Return whether `matrix` holds symmetric fractions that need no cleaning and no alignment.

    This reads only the nonzero entries twice, so it is several times faster than `as_graphs`.
    """
    # Labels that are numbers can put the nodes in another order than that of a plain matrix.
    has_matrix_order = graph.identity == "position" or (
        graph.identity == "name" and not parse_integer_labels(graph.node_labels)
    )
    if not has_matrix_order or matrix.shape != graph.weights.shape or graph.dropped:
        return False
    if matrix.dtype.kind not in "biuf":
        return False
    source, target = np.divmod(np.flatnonzero(matrix != 0), len(matrix))
    values = matrix[source, target].astype(np.float64)
    return bool(((values > 0) & (values <= 1) & (values == matrix[target, source])).all())


def _align_fractions(tract: object, graph: Graph) -> FloatArray:
    """Return the matrix `tract` in the node order of `graph`, if its values are from 0 to 1."""
    aligned_graph, aligned_tract = as_graphs({"the graph": graph, "the tract": tract})
    if graph.labels and aligned_graph.node_labels != graph.node_labels:
        raise InputError("Its nodes differ from those of the graph. Give both the same nodes.")
    fractions = aligned_tract.weights
    minimum = fractions.min()
    maximum = fractions.max()
    if minimum < 0 or maximum > 1:
        furthest_outside = minimum if -minimum >= maximum - 1 else maximum
        raise InputError(
            f"Fractions lie between 0 and 1, but one is {furthest_outside:g}. Give the fraction "
            "of each weight that is lost: for percentages spared, that is 1 - percent / 100."
        )
    return fractions


def _is_fraction_matrix(tract: object, node_count: int) -> bool:
    """Return whether `tract` is a matrix of fractions, as opposed to a list of edges."""
    if isinstance(tract, Graph) or is_sparse(tract):
        return True
    if not (isinstance(tract, np.ndarray | list) or is_instance(tract, "pandas", "DataFrame")):
        return False
    # The object dtype lets a ragged list through, to be rejected as a list of edges.
    shape = np.asarray(tract, object if isinstance(tract, list) else None).shape
    if len(shape) != MATRIX_NDIM:
        return False
    if shape[1] != NODES_PER_EDGE:
        return True
    # With two nodes both forms have two columns, but only a matrix holds floats or booleans.
    return node_count == NODES_PER_EDGE and np.asarray(tract).dtype.kind in "bf"
