"""Put several graphs on the same nodes, in the same order."""

from collections.abc import Iterable, Mapping

import numpy as np

from heatwire._utils.formatting import add_error_context, format_count, format_list
from heatwire._utils.memory import FLOAT64_BYTES, check_memory
from heatwire._utils.notes import NoteKind, make_exclusion_note
from heatwire._utils.types import PathLike
from heatwire.errors import InputError
from heatwire.graph._atlas import read_node_tables
from heatwire.graph._builder import GraphBuilder, Identity, Normalize
from heatwire.graph._cleaning import (
    DEFAULT_CLEANING,
    CleaningOptions,
    Missing,
    Negative,
    Repeated,
    Transform,
    apply_weight_options,
)
from heatwire.graph._collection import is_graph_collection
from heatwire.graph._convert import orient_stack
from heatwire.graph._graph import Graph, GraphLike, build_clean_graph, finalize_graph
from heatwire.graph._labels import (
    DUPLICATE_SUFFIX,
    Labels,
    argsort_integer_labels,
    make_default_labels,
    parse_integer_labels,
)
from heatwire.graph._matching import match_ids
from heatwire.graph._symmetry import Symmetrize

# The reference graph, which gives the cohort its node order, is the first of the lowest rank.
REFERENCE_RANK: dict[Identity, int] = {"name": 0, "edge name": 0, "position": 1, "edge id": 2}


def as_graphs(
    graphs: object,
    *,
    weight: str | None = None,
    labels: PathLike | Iterable[object] | None = None,
    label_column: str | int | None = None,
    encoding: str | None = None,
    repeated: Repeated | None = None,
    missing: Missing | None = None,
    symmetrize: Symmetrize | None = None,
    negative: Negative | None = None,
    density: float | None = None,
    transform: Transform | None = None,
    normalize: Normalize | None = None,
) -> list[Graph]:
    """Clean several graphs and align them by label.

    Every option applies to each graph. Those from `negative` to `normalize` act once the graphs
    are on the same nodes.

    Parameters
    ----------
    graphs : sequence, mapping from names, or array of shape (subjects, n, n) or (n, n, subjects)
        Each graph is an array, nested lists, a SciPy sparse matrix, a pandas frame, a networkx
        graph, an mne-connectivity result or a `Graph`.
    weight : str, optional
        The edge attribute that holds the weights.
    labels : sequence of length n, or path, optional
        The names of the nodes, or a file with a list or lookup table of them.
    label_column : str or int, optional
        The heading, or the number from 1, of the column of `labels` that holds the names.
    encoding : str, optional
        The encoding of that file, such as ``"cp1252"`` or ``"utf-16"``. The default is UTF-8.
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
    list of Graph
        On the same nodes, in the order of the first labelled graph. Each has a name: its key,
        its own, or else ``graph 0``, ``graph 1`` and so on. Weights that need no change are shared.

    Raises
    ------
    InputError
        If a graph breaks a rule, or the nodes cannot be matched. The message names the remedy.

    Examples
    --------
    >>> as_graphs({"before": [[0, 1], [1, 0]], "after": [[0, 0], [0, 0]]})
    [<Graph 'before': 2 nodes, 1 edge>, <Graph 'after': 2 nodes, 0 edges>]
    """
    cleaning = CleaningOptions(
        repeated=repeated,
        missing=missing,
        symmetrize=symmetrize,
        negative=negative,
        density=density,
        transform=transform,
        normalize=normalize,
    )
    tables = read_node_tables(labels, None, label_column, encoding)
    has_no_options = labels is None and cleaning == DEFAULT_CLEANING
    builders = []
    unchanged_graphs = []
    for index, (key, graph) in enumerate(_iter_keyed_graphs(graphs)):
        current_name = graph.name if isinstance(graph, Graph) else None
        name = current_name or f"graph {index}"
        if key is not None:
            name = str(key)
        with add_error_context(name):
            builder = build_clean_graph(graph, weight, tables, cleaning)
        builders.append(builder)
        if name != current_name:
            builder.name = name
            builder.has_generated_name = key is None
        elif has_no_options and isinstance(graph, Graph):
            unchanged_graphs.append(graph)
    if not builders:
        raise InputError("There are no graphs; give at least one.")
    had_different_nodes = align_graphs(builders)
    if not had_different_nodes and len(unchanged_graphs) == len(builders):
        return unchanged_graphs
    return [finalize_graph(builder, cleaning) for builder in builders]


def _iter_keyed_graphs(graphs: object) -> Iterable[tuple[object, GraphLike]]:
    """Pair each graph with its key, which is None unless `graphs` is a mapping."""
    if isinstance(graphs, Mapping):
        return graphs.items()
    if isinstance(graphs, np.ndarray) and (graphs.dtype != object or graphs.ndim != 1):
        stack = orient_stack(graphs)
        check_memory(FLOAT64_BYTES * stack.size, f"A cohort of {len(stack):,} graphs")
        return ((None, matrix) for matrix in stack)
    if not is_graph_collection(graphs):
        raise InputError(
            f"Expected several graphs, but got one {type(graphs).__name__}. "
            "Give a list of graphs, or use read_cohort for files."
        )
    return ((None, graph) for graph in graphs)


def align_graphs(graphs: list[GraphBuilder]) -> bool:
    """Give clean, named graphs the same nodes in the same order; return whether they differed."""
    # A cohort has few distinct node sets, so each is matched once, through one representative.
    graphs_by_node_set: dict[object, list[GraphBuilder]] = {}
    for graph in graphs:
        node_set = (graph.node_labels, graph.identity, graph.dropped)
        graphs_by_node_set.setdefault(node_set, []).append(graph)
    if len(graphs_by_node_set) <= 1:
        return False
    groups = list(graphs_by_node_set.values())
    representatives = [group[0] for group in groups]
    reference = min(representatives, key=lambda graph: REFERENCE_RANK[graph.identity])
    all_labels = _list_cohort_labels(reference, representatives)

    # A node map gives the index in `all_labels` of each of a graph's original nodes.
    node_maps = []
    dropped_nodes: set[int] = set()
    for graph in representatives:
        if graph.identity == "position":
            node_map = _map_unlabeled_nodes(graph, reference, all_labels, representatives)
        else:
            node_map = _map_labeled_nodes(graph, reference, all_labels)
        node_maps.append(node_map)
        dropped_nodes.update(node_map[index] for index, _ in graph.dropped)
    kept_nodes = [node for node in range(len(all_labels)) if node not in dropped_nodes]
    if not kept_nodes:
        raise InputError(
            "Every node is missing from at least one graph. "
            "Leave out the graphs with the most missing nodes."
        )

    labels = tuple(all_labels[node] for node in kept_nodes)
    dropped = tuple((node, all_labels[node]) for node in sorted(dropped_nodes))
    _add_position_notes(graphs, reference)
    is_unlabeled = reference.identity == "position" and labels == make_default_labels(len(labels))
    for group, node_map in zip(groups, node_maps, strict=True):
        present_nodes = np.delete(node_map, [index for index, _ in group[0].dropped]).tolist()
        index_by_node = {node: index for index, node in enumerate(present_nodes)}
        sources = [index_by_node.get(node, -1) for node in kept_nodes]
        for graph in group:
            _reindex_nodes(graph, sources, labels)
            graph.identity = reference.identity
            graph.dropped = dropped
            if is_unlabeled:
                graph.labels = None
    return True


def _add_position_notes(graphs: list[GraphBuilder], reference: GraphBuilder) -> None:
    """Add a note to each graph without labels, if it is compared with one that has them."""
    labeled_graphs = (graph for graph in [reference, *graphs] if graph.identity != "position")
    labeled_graph = next(labeled_graphs, None)
    if labeled_graph is None:
        return
    for graph in graphs:
        if graph.identity == "position":
            graph.add_note(
                f"no labels, so matched by position to the nodes of {labeled_graph.name}"
            )


def _list_cohort_labels(reference: GraphBuilder, representatives: list[GraphBuilder]) -> Labels:
    """Return the labels of every node of the cohort, dropped ones included."""
    if reference.identity != "edge id":
        return reference.get_original_labels()
    # By `REFERENCE_RANK`, every graph is then an edge list, and each may omit other nodes.
    all_ids = {label for graph in representatives for label in graph.get_original_labels()}
    return tuple(sorted(all_ids, key=int))


def _map_unlabeled_nodes(
    graph: GraphBuilder,
    reference: GraphBuilder,
    all_labels: Labels,
    representatives: list[GraphBuilder],
) -> list[int]:
    """Return the index in `all_labels` of each node of a matrix without labels."""
    node_count = len(graph.weights) + len(graph.dropped)
    if node_count != len(all_labels):
        raise InputError(
            f"{reference.name} has {format_count(len(all_labels), 'node')}, but {graph.name} has "
            f"{node_count:,}. Compare graphs made with the same parcellation."
        )
    ids = parse_integer_labels(all_labels)
    if ids and max(ids) <= len(ids):  # the labels are node numbers, from 0 or from 1
        return argsort_integer_labels(all_labels)
    for other in representatives:
        is_reordered = other.identity == "name" and other.get_original_labels() != all_labels
        if is_reordered or other.identity == "edge name":
            raise InputError(
                f"{graph.name} has no labels, and its node order cannot be taken from "
                f"{other.name}, whose order is not the only one possible here. "
                "Name its nodes with `labels=`."
            )
    return list(range(node_count))


def _map_labeled_nodes(
    graph: GraphBuilder, reference: GraphBuilder, all_labels: Labels
) -> list[int]:
    """Return the index in `all_labels` of each of the graph's labels, dropped ones included."""
    labels = graph.get_original_labels()
    # An id that an edge list omits is a node without edges, if the ids cover the same range.
    all_ids = parse_integer_labels(all_labels) if graph.identity == "edge id" else None
    if all_ids:
        id_range = (int(labels[0]), int(labels[-1]))
        counts_from_one = id_range[0] > 0 and id_range[1] == len(all_labels)
        if reference.identity == "position" and counts_from_one:
            return [int(label) - 1 for label in labels]
        _check_id_range(graph, id_range, reference, all_ids)

    node_map = match_ids(labels, all_labels, reference.name, required=False)
    extra_labels = [label for label, node in zip(labels, node_map, strict=True) if node < 0]
    absent_labels = []
    if not all_ids:
        matched_nodes = set(node_map)
        absent_labels = [
            label for node, label in enumerate(all_labels) if node not in matched_nodes
        ]
    if extra_labels or absent_labels:
        differences = "; ".join(
            f"only {name} has {format_list(unmatched)}"
            for name, unmatched in ((reference.name, absent_labels), (graph.name, extra_labels))
            if unmatched
        )
        raise InputError(
            f"{reference.name} ({format_count(len(all_labels), 'node')}) and {graph.name} "
            f"({len(labels):,}) have different nodes: {differences}. Compare graphs made with the "
            "same parcellation. If an edge list omits nodes without edges, list all with `labels=`."
        )
    if node_map != sorted(node_map) and any(map(DUPLICATE_SUFFIX.search, labels)):
        raise InputError(
            f"{reference.name} and {graph.name} order their nodes differently and repeat labels, "
            "so the nodes cannot be matched. Give every node its own label."
        )
    return node_map


def _check_id_range(
    graph: GraphBuilder, id_range: tuple[int, int], reference: GraphBuilder, all_ids: list[int]
) -> None:
    """Raise `InputError` unless an edge list's first and last ids fit those of the reference."""
    first_id, last_id = id_range
    if reference.identity == "edge id":
        expected_first = int(reference.node_labels[0])
        expected_last = int(reference.get_original_labels()[-1])
    else:
        expected_first = min(all_ids)
        expected_last = max(all_ids)
    # If either starts at 0 or 1, the other only omits its first nodes.
    is_start_compatible = first_id == expected_first or min(first_id, expected_first) <= 1
    if last_id != expected_last or not is_start_compatible:
        raise InputError(
            f"{reference.name} and {graph.name} have different nodes: ids {expected_first} to "
            f"{expected_last}, and {first_id} to {last_id}. They may differ in parcellation, count "
            "from different starts, or omit nodes without edges. List all nodes with `labels=`."
        )


def _reindex_nodes(graph: GraphBuilder, sources: list[int], labels: Labels) -> None:
    """Make node k the former node ``sources[k]``, or a new one for -1, and note the changes."""
    kept_nodes = [source for source in sources if source >= 0]
    if kept_nodes != sorted(kept_nodes):
        graph.add_note("nodes reordered to match the other graphs", NoteKind.DETAIL)
    added_labels = [label for label, source in zip(labels, sources, strict=True) if source < 0]
    if added_labels:
        graph.add_note(
            f"added without edges, to match the other graphs: {format_list(added_labels)}",
            topic="added nodes",
        )
    removed_nodes = sorted(set(range(len(graph.weights))) - set(kept_nodes))
    if removed_nodes:
        names = ", ".join(graph.node_labels[node] for node in removed_nodes)
        description = f"nodes missing from other graphs ({names})"
        graph.notes.append(make_exclusion_note(description, topic="nodes missing elsewhere"))
    graph.reindex_nodes(sources, labels)
    if removed_nodes:  # the scale must come from the nodes that are compared
        apply_weight_options(graph, CleaningOptions(normalize=graph.normalization))
