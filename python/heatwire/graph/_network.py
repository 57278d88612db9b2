"""Build a graph from nodes and edges with attributes, as networkx and GraphML hold them."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from heatwire._utils.types import BoolArray, FloatArray
from heatwire.errors import InputError
from heatwire.graph._builder import EdgeList, GraphBuilder
from heatwire.graph._edge_list import EdgeAttributes, extract_edge_weights
from heatwire.graph._labels import Labels, argsort_integer_labels, format_label, make_unique_labels

NodeKey = TypeVar("NodeKey", bound=Hashable)
NodeAttributes = Mapping[str, object]

# Node attributes, in order of priority. Those that start with dn_ are Connectome Mapper's.
NAME_ATTRIBUTES = ("dn_name", "name", "label", "dn_fsname")
POSITION_ATTRIBUTES = ("dn_position", "centroid", "position", "pos", "coordinates")
AXIS_ATTRIBUTE_PREFIXES = ("dn_position_", "position_", "")


def build_from_network(
    nodes: Mapping[NodeKey, NodeAttributes],
    ends: Sequence[NodeKey],
    attributes: EdgeAttributes,
    *,
    directed: bool | BoolArray,
    weight: str | None,
) -> GraphBuilder:
    """Build a graph from `nodes`, and `ends`, which lists each edge's source and then its target.

    Nodes with integer keys are sorted, so that the order of insertion does not matter.
    """
    keys = list(nodes)
    if not keys:
        raise InputError("The graph is empty; it needs at least one node.")
    order = argsort_integer_labels([format_label(key) for key in keys])
    keys = [keys[index] for index in order]
    index_by_key = {key: index for index, key in enumerate(keys)}
    try:
        node_indices = np.fromiter(map(index_by_key.__getitem__, ends), np.int64, len(ends))
    except KeyError as error:
        raise InputError(f"An edge ends at {error}, which is not a node. Add it.") from error
    index_pairs = node_indices.reshape(-1, 2)
    values, weight_note = extract_edge_weights(attributes, weight, len(index_pairs))

    node_attributes = [nodes[key] for key in keys]
    columns = _tabulate_attributes(node_attributes)
    return GraphBuilder(
        EdgeList(len(keys), index_pairs, values, directed),
        labels=make_unique_labels(_find_name_column(columns) or keys),
        coordinates=_extract_coordinates(node_attributes),
        notes=[weight_note],
        attributes=columns,
    )


def _tabulate_attributes(nodes: Sequence[NodeAttributes]) -> dict[str, Labels]:
    """Return a column of text for each attribute, with "" for a node that does not have it."""
    columns = {}
    for name in dict.fromkeys(chain.from_iterable(nodes)):
        values = [node.get(name) for node in nodes]
        columns[str(name)] = tuple("" if value is None else str(value) for value in values)
    return columns


def _find_name_column(columns: Mapping[str, Labels]) -> Labels | None:
    """Return the first of `NAME_ATTRIBUTES` that gives every node a distinct name."""
    for attribute in NAME_ATTRIBUTES:
        names = columns.get(attribute)
        if names and len(set(names) - {""}) == len(names):
            return names
    return None


def _extract_coordinates(nodes: Sequence[NodeAttributes]) -> FloatArray | None:
    """Return the (n, 3) positions, with NaN where one is unknown, or None if there are none."""
    try:
        points = np.array([_get_position(node) for node in nodes], dtype=np.float64)
    except (TypeError, ValueError):
        return None  # the attribute is named like a position, but holds something else
    if points.shape == (len(nodes), 3) and np.isfinite(points).any():
        return points
    return None


def _get_position(node: NodeAttributes) -> object:
    """Return x, y and z, unparsed, from three attributes or from one such as "[1, 2, 3]"."""
    for prefix in AXIS_ATTRIBUTE_PREFIXES:
        if prefix + "z" in node:
            return [node.get(prefix + axis) for axis in "xyz"]
    for name in POSITION_ATTRIBUTES:
        if name in node:
            value = node[name]
            if isinstance(value, str):
                return value.strip("[]() ").replace(",", " ").split()
            return value
    return [None, None, None]
