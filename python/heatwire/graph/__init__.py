"""`Graph`, and the rules that convert other inputs to one."""

from heatwire.graph._align import as_graphs
from heatwire.graph._collection import is_graph_collection
from heatwire.graph._graph import Graph, GraphLike, as_graph, require_nonnegative
from heatwire.graph._notes import (
    collect_component_notes,
    collect_reading_notes,
    get_exclusion_notes,
)

__all__ = [
    "Graph",
    "GraphLike",
    "as_graph",
    "as_graphs",
    "collect_component_notes",
    "collect_reading_notes",
    "get_exclusion_notes",
    "is_graph_collection",
    "require_nonnegative",
]
