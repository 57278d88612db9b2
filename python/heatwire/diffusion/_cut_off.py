"""Count the nodes that the loss of an edge, a region or a tract cuts off.

A surviving node is cut off if it is outside the largest remaining part of its component. Sets of
nodes are Python integers used as bitsets. That is faster than NumPy for a graph traversal, and
importing SciPy takes longer than ranking every edge.
"""

from collections.abc import Iterable, Iterator
from math import ceil

import numpy as np

from heatwire._utils.types import BoolArray, FloatArray, IntArray

# A cut is minor if it separates at most one node in this many. A larger cut divides the network.
MINOR_CUT_DIVISOR = 10


def get_minor_cut_limit(node_count: int) -> int:
    """Return the largest number of cut-off nodes for which a row is listed apart."""
    return ceil(node_count / MINOR_CUT_DIVISOR)


def count_cut_off_by_edges(weights: FloatArray, edges: IntArray) -> IntArray:
    """Count the nodes that deleting each of `edges` cuts off."""
    bridges = list(_iter_bridges(_pack_rows(weights > 0)))
    counts = np.zeros(len(edges), np.int64)
    if not bridges:
        return counts
    children, parents, sizes = np.transpose(bridges)
    parent_by_node = np.full(len(weights), -1)
    parent_by_node[children] = parents
    size_by_node = np.zeros(len(weights), np.int64)
    size_by_node[children] = sizes
    for child, parent in (edges.T, edges.T[::-1]):
        counts += np.where(parent_by_node[child] == parent, size_by_node[child], 0)
    return counts


def count_cut_off_by_regions(weights: FloatArray, regions: Iterable[Iterable[int]]) -> IntArray:
    """Count the surviving nodes that removing each of `regions` cuts off."""
    neighbors = _pack_rows(weights > 0)
    components = list(_iter_components(neighbors, (1 << len(weights)) - 1))
    counts = []
    for region in regions:
        removed_nodes = sum(1 << node for node in region)
        damaged = [nodes & ~removed_nodes for nodes in components if nodes & removed_nodes]
        counts.append(_count_outside_largest_parts(neighbors, damaged))
    return np.array(counts, np.int64)


def count_cut_off_by_tracts(weights: FloatArray, tracts: Iterable[IntArray]) -> IntArray:
    """Count the nodes that deleting each of `tracts`, an array of edges, cuts off."""
    adjacency = weights > 0
    components = list(_iter_components(_pack_rows(adjacency), (1 << len(weights)) - 1))
    counts = []
    for edges in tracts:
        source, target = edges.T
        remaining = adjacency.copy()
        remaining[source, target] = False
        remaining[target, source] = False
        counts.append(_count_outside_largest_parts(_pack_rows(remaining), components))
    return np.array(counts, np.int64)


def _pack_rows(adjacency: BoolArray) -> list[int]:
    """Return the neighbors of each node as a bitset."""
    rows = np.packbits(adjacency, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in rows]


def _count_outside_largest_parts(neighbors: list[int], node_sets: Iterable[int]) -> int:
    """Count the nodes that are outside the largest component of their set."""
    count = 0
    for nodes in node_sets:
        sizes = [part.bit_count() for part in _iter_components(neighbors, nodes)]
        count += sum(sizes) - max(sizes, default=0)
    return count


def _iter_components(neighbors: list[int], nodes: int) -> Iterator[int]:
    """Yield the connected components of the subgraph on `nodes`."""
    unvisited = nodes
    while unvisited:
        initially_unvisited = unvisited
        frontier = 1 << (unvisited.bit_length() - 1)
        unvisited ^= frontier
        while frontier and unvisited:
            node = frontier.bit_length() - 1
            discovered = neighbors[node] & unvisited
            unvisited ^= discovered
            frontier ^= discovered | (1 << node)
        yield initially_unvisited ^ unvisited


def _iter_bridges(neighbors: list[int]) -> Iterator[tuple[int, int, int]]:
    """Yield the child and the parent of each bridge, and the node count of its smaller side.

    In a depth-first search, a tree edge is a bridge if no other edge leaves the child's subtree.
    """
    subtrees = [1 << node for node in range(len(neighbors))]
    subtree_neighbors = list(neighbors)
    for component in _iter_components(neighbors, (1 << len(neighbors)) - 1):
        stack = [component.bit_length() - 1]
        unvisited = component ^ (1 << stack[0])
        while unvisited or len(stack) > 1:
            candidates = neighbors[stack[-1]] & unvisited
            if candidates:
                stack.append(candidates.bit_length() - 1)
                unvisited ^= 1 << stack[-1]
                continue
            child = stack.pop()
            parent = stack[-1]
            subtree = subtrees[child]
            reaches_only_parent = subtree_neighbors[child] & ~subtree == 1 << parent
            if reaches_only_parent and neighbors[parent] & subtree == 1 << child:
                yield child, parent, min(subtree.bit_count(), (component ^ subtree).bit_count())
            subtrees[parent] |= subtree
            subtree_neighbors[parent] |= subtree_neighbors[child]
