"""GraphML, as networkx, igraph and Connectome Mapper write it."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from heatwire._tabular.streams import read_bytes, wrap_parse_errors
from heatwire._utils.memory import check_memory, check_node_count
from heatwire._utils.types import BoolArray
from heatwire.errors import InputError
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._network import build_from_network

# The approximate size of a parsed element tree, relative to its XML.
TREE_BYTES_PER_XML_BYTE = 12


def read_graphml(path: Path, weight: str | None) -> GraphBuilder:
    """Read a GraphML file. Declared types are ignored: real files hold floats declared as int."""
    xml = read_bytes(path)
    check_node_count(xml.count(b"<node "))
    check_memory(TREE_BYTES_PER_XML_BYTE * len(xml), "Reading this GraphML file")
    with wrap_parse_errors("GraphML"):
        root = ElementTree.fromstring(xml)
        namespace = root.tag[: root.tag.find("}") + 1]  # "{uri}", or "" if there is none
        graphs = list(root.iter(namespace + "graph"))
        if len(graphs) != 1 or graphs[0].find(namespace + "hyperedge") is not None:
            raise InputError("Expected one GraphML graph, without nesting or hyperedges.")
        keys = root.findall(namespace + "key")
        nodes = _read_nodes(graphs[0].findall(namespace + "node"), keys, namespace)
        edges = graphs[0].findall(namespace + "edge")
        ends: list[str | None] = [None] * (2 * len(edges))
        ends[0::2] = [edge.get("source") for edge in edges]
        ends[1::2] = [edge.get("target") for edge in edges]
        attributes = _read_attributes(edges, keys, "edge", namespace)
    directed = _read_directions(edges, graphs[0].get("edgedefault"), xml)
    return build_from_network(nodes, ends, attributes, directed=directed, weight=weight)


def _read_nodes(
    elements: list[Element], keys: list[Element], namespace: str
) -> dict[str | None, dict[str, str | None]]:
    """Return the attributes of each node, by its id."""
    columns = _read_attributes(elements, keys, "node", namespace)
    nodes: dict[str | None, dict[str, str | None]] = {}
    for index, element in enumerate(elements):
        node_id = element.attrib["id"]
        if node_id in nodes:
            raise InputError(f"Two nodes have the same id, {node_id!r}. Give each its own.")
        nodes[node_id] = {
            name: column[index] for name, column in columns.items() if column[index] is not None
        }
    return nodes


def _read_directions(edges: list[Element], edge_default: str | None, xml: bytes) -> BoolArray:
    """Return whether each edge is directed, by its own attribute or else by `edge_default`."""
    is_directed = np.full(len(edges), edge_default == "directed")
    # Few files set it per edge, and searching the bytes is faster than querying every element.
    default_mention_count = 0 if edge_default is None else 1
    if not edges or xml.count(b"directed") <= default_mention_count:
        return is_directed
    declared = np.array([edge.get("directed", "") for edge in edges])
    return np.where(declared == "", is_directed, np.isin(declared, ("true", "1")))


def _read_attributes(
    elements: list[Element], keys: list[Element], domain: str, namespace: str
) -> dict[str, list[str | None]]:
    """Return the nonempty data columns of `domain` ("node" or "edge"), by key name or else id."""
    columns: dict[str, list[str | None]] = {}
    column_by_key_id = {}
    for key in keys:
        if key.get("for", "all") in (domain, "all"):
            default = (key.findtext(namespace + "default") or "").strip() or None
            name = key.get("attr.name") or key.attrib["id"]
            # Keys can share a column: networkx declares an attribute twice if it holds both
            # integers and floats.
            column_by_key_id[key.get("id")] = columns.setdefault(name, [default] * len(elements))
    for index, element in enumerate(elements):
        for data in element:
            if len(data):  # drawing programs nest their own elements
                continue
            key_id = data.get("key")
            if key_id not in column_by_key_id:  # an undeclared key
                column_by_key_id[key_id] = columns.setdefault(str(key_id), [None] * len(elements))
            column_by_key_id[key_id][index] = data.text if key_id else None
    return {name: column for name, column in columns.items() if any(column)}
