"""Connected components."""

import numpy as np

from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire.graph._graph import Graph
from heatwire.graph._labels import Labels


def find_component(adjacency: BoolArray, start: IntArray) -> BoolArray:
    """Mark the component of node ``start[k]`` in each graph k of a stack.

    This is a breadth-first search of all graphs at once. SciPy has one too, but importing it takes
    longer than ranking every edge.
    """
    is_reached: BoolArray = np.arange(adjacency.shape[1]) == start[:, None]
    in_frontier = is_reached.copy()
    while not is_reached.all():
        nodes = np.flatnonzero(in_frontier.any(axis=0))
        if not nodes.size:
            break
        is_neighbor = (adjacency[:, nodes] & in_frontier[:, nodes, None]).any(axis=1)
        in_frontier = is_neighbor & ~is_reached
        is_reached |= in_frontier
    return is_reached


def find_components(matrix: FloatArray | BoolArray, labels: Labels) -> tuple[list[int], list[str]]:
    """Return the size of each component, largest first, and the labels of the isolated nodes."""
    adjacency = np.asarray(matrix, dtype=bool)
    is_unvisited = adjacency.any(axis=1)
    isolated_labels = [labels[node] for node in np.flatnonzero(~is_unvisited)]
    sizes = [1] * len(isolated_labels)
    while is_unvisited.any():
        start = is_unvisited.argmax(axis=0, keepdims=True)
        in_component = find_component(adjacency[None], start)[0]
        sizes.append(int(in_component.sum()))
        is_unvisited &= ~in_component
    return sorted(sizes, reverse=True), isolated_labels


def describe_components(graph: Graph) -> str:
    """Describe the components and isolated nodes, or return "" for a connected graph."""
    sizes, isolated_labels = find_components(graph.weights, graph.node_labels)
    if len(sizes) == 1:
        return ""
    description = f"{len(sizes):,} components"
    if isolated_labels:
        isolated_count = format_count(len(isolated_labels), "isolated node")
        description += f", with {isolated_count} ({format_list(isolated_labels)})"
    return description
