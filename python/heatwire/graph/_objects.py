"""Convert the objects of pandas, networkx and mne-connectivity, without importing them."""

import os
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from heatwire._utils.formatting import format_list
from heatwire._utils.memory import check_node_count
from heatwire._utils.validation import is_instance
from heatwire.errors import InputError
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._convert import build_labeled_matrix, to_weight_matrix
from heatwire.graph._edge_list import build_from_edge_list, find_endpoint_columns, mark_group_column
from heatwire.graph._labels import format_label, make_unique_labels
from heatwire.graph._network import build_from_network

if TYPE_CHECKING:
    import networkx as nx  # type: ignore[import-untyped]
    import pandas as pd
    from mne_connectivity.base import BaseConnectivity  # type: ignore[import-untyped]

# mne-connectivity fills one triangle, which must not be mirrored for these measures.
DIRECTED_MEASURES = frozenset(["imcoh", "dpli", "psi", "phase-slope-index", "gc", "gc_tr"])


def convert_to_builder(x: object, weight: str | None) -> GraphBuilder:
    """Copy the weights and labels out of anything that `as_graph` takes."""
    if type(x) is not np.ndarray:  # the common case skips the other tests
        if isinstance(x, str | os.PathLike):
            raise InputError(f"Expected a matrix, but got {x!r}. Read a file with read_graph.")
        if is_instance(x, "pandas", "DataFrame"):
            return _convert_frame(x, weight)
        if is_instance(x, "networkx", "Graph"):
            return _convert_networkx(x, weight)
        if is_instance(x, "mne_connectivity.base", "BaseConnectivity"):
            return _convert_connectivity(x)
    return GraphBuilder(to_weight_matrix(x))


def _convert_frame(frame: "pd.DataFrame", weight: str | None) -> GraphBuilder:
    """Convert an edge list, or a matrix whose row labels are its index or its first column."""
    header = [format_label(column) for column in frame.columns]
    endpoints = find_endpoint_columns(header)
    # If the target's heading also labels a row, it is the name of a node in a matrix.
    if endpoints and header[endpoints[1]] not in frame.index:
        attributes = {
            name: frame.iloc[:, index]
            for index, name in enumerate(header)
            if index not in endpoints
        }
        builder = build_from_edge_list(
            frame.iloc[:, list(endpoints)].to_numpy(), attributes, weight
        )
        if len(attributes) > 1:
            mark_group_column(builder, lambda: attributes)
        return builder

    row_labels = [format_label(row) for row in frame.index]
    if row_labels and len(header) == len(row_labels) + 1:
        first_column = [format_label(cell) for cell in frame.iloc[:, 0]]
        if set(first_column) == set(header[1:]) or frame.dtypes.iloc[0].kind == "O":
            row_labels = first_column
            header = header[1:]
            frame = frame.iloc[:, 1:]
    values = frame.to_numpy()
    if values.dtype == object:  # nullable columns hold pandas' NA, which is not a float
        values = np.where(frame.isna(), np.nan, values)
    return build_labeled_matrix(to_weight_matrix(values), row_labels, header)


def _convert_networkx(network: "nx.Graph", weight: str | None) -> GraphBuilder:
    check_node_count(len(network))
    # One flat list of source, target, attributes, source...: keeping a tuple for each edge would
    # trigger the garbage collector repeatedly.
    ends = list(chain.from_iterable(network.edges(data=True)))
    edge_attributes = ends[2::3]
    del ends[2::3]
    names = dict.fromkeys(chain.from_iterable(edge_attributes))
    columns = {str(name): [edge.get(name) for edge in edge_attributes] for name in names}
    nodes = dict(network.nodes(data=True))
    return build_from_network(nodes, ends, columns, directed=network.is_directed(), weight=weight)


def _convert_connectivity(result: "BaseConnectivity") -> GraphBuilder:
    node_count = result.n_nodes
    check_node_count(node_count)
    directed_measures = DIRECTED_MEASURES.intersection(np.ravel(result.method).tolist())
    if directed_measures:
        raise InputError(
            f"{format_list(directed_measures)} has a direction, so its value depends on the order "
            "of the channels. Use an undirected measure, or pass the absolute value of "
            '.get_data("dense") with `labels=` set to its .names.'
        )
    try:
        values = result.get_data(output="dense")
    except ValueError as error:
        raise InputError(
            f"This connectivity result has no value for each pair of channels ({error}). "
            'Use a bivariate measure, such as method="coh".'
        ) from error
    if values.size != node_count * node_count:
        raise InputError(
            f"This connectivity result has shape {values.shape}: several epochs, frequencies or "
            "times. Average it (faverage=True, or .combine()), or pass one n x n slice of "
            '.get_data("dense") with `labels=` set to its .names.'
        )
    labels = None if result.names is None else make_unique_labels(result.names, node_count)
    return GraphBuilder(to_weight_matrix(values.reshape(node_count, node_count)), labels)
