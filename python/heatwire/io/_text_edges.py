"""Parse a table as an edge list: two endpoints in each row, and any attributes."""

from collections import Counter
from functools import partial

import numpy as np
from numpy.typing import NDArray

from heatwire._tabular.cells import CellKind, is_kind, is_number
from heatwire._tabular.decimals import MAX_QUOTED_LENGTH, extract_numbers
from heatwire._tabular.header import find_named_edge_header, iter_edge_header_candidates
from heatwire._tabular.table import TextTable
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.types import FloatArray
from heatwire.errors import InputError
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._convert import is_nearly_undirected
from heatwire.graph._edge_list import (
    are_ids,
    build_from_edge_list,
    choose_weight,
    find_endpoint_columns,
    mark_group_column,
)
from heatwire.io._text_layout import EDGE_LIST_WIDTHS, is_adjacency_like

MAX_EXACT_INTEGER = 2**53  # float64 rounds ids from here on, so they are kept as text
# In a shorter list it is normal for exactly one edge to share no node with the others.
MIN_ROWS_TO_SUSPECT_HEADER = 4


def parse_headed_edge_list(table: TextTable, weight: str | None) -> GraphBuilder | None:
    """Parse an edge list whose header names its endpoints, or return None if there is none."""
    for names, body_start in iter_edge_header_candidates(table):
        endpoints = find_endpoint_columns(names)
        if endpoints is None:
            continue
        body = table[body_start:]
        if not _are_node_names(names, endpoints, body):
            return parse_edge_list(body, names, weight, endpoints)
    return None


def _are_node_names(header: list[str], endpoints: tuple[int, int], body: TextTable) -> bool:
    """Return whether headings such as ``from, to`` or ``n0, n1`` are the names of nodes."""
    if len(body) == 0:
        return False
    values, kinds, _ = body.grid
    is_text = is_kind(kinds, CellKind.TEXT)
    if not is_text[:, 1:].any():  # the body may be a matrix, with or without row labels
        if kinds.shape == (len(header), len(header)) and not is_text.any():
            return is_nearly_undirected(values) and is_adjacency_like(values)
        return len(header) - len(body) in (0, 1) and body.get_cells(-1)[0] == header[-1]
    # The header may be the first edge, if it ends in a weight or a numbered node.
    if not header[-1][-1:].isdigit():
        return False
    columns = body.get_columns(kinds.shape[1])
    return any(header[endpoint] in column for endpoint in endpoints for column in columns)


def parse_named_edge_list(
    table: TextTable, weight: str | None, *, is_declared: bool
) -> GraphBuilder | None:
    """Parse rows of two names and a weight that no header identifies; None for any other table.

    With `is_declared`, the user or the suffix says that these are edges, so no evidence is needed.
    """
    header = find_named_edge_header(table)
    if header is None:
        return None
    body = table[header.body_start :]
    if is_declared:
        return parse_edge_list(body, header.names, weight)

    width = table.median_width
    if width not in EDGE_LIST_WIDTHS or not is_kind(body.grid.kinds[:, 0], CellKind.TEXT).any():
        return None
    sources, targets = body.get_columns(body.grid.kinds.shape[1])[:2]
    lacks_weights = width == min(EDGE_LIST_WIDTHS)
    if (header.names or lacks_weights) and _is_keyed_table(sources, targets):
        return None
    if not header.names:
        _check_first_row_is_edge(body, sources, targets)
    return parse_edge_list(body, header.names, weight)


def _is_keyed_table(sources: list[str], targets: list[str]) -> bool:
    """Return whether each row describes a different entity, such as a subject and its group."""
    distinct_sources = set(sources)
    return len(distinct_sources) == len(sources) and distinct_sources.isdisjoint(targets)


def _check_first_row_is_edge(body: TextTable, sources: list[str], targets: list[str]) -> None:
    """Reject a first row that may be an unknown header: ``start, end``, or pandas' ``a, b, 0``."""
    cells = body.get_cells(0)
    if cells[2:] not in ([], ["0"]) or len(body) < MIN_ROWS_TO_SUSPECT_HEADER:
        return
    degrees = Counter(sources + targets)
    is_isolated_edge = [
        degrees[source] == degrees[target] == 1
        for source, target in zip(sources, targets, strict=True)
    ]
    if is_isolated_edge[0] and sum(is_isolated_edge) == 1:
        raise InputError(
            f"Line {body.line_numbers[0]} ({format_list(cells)}) may be a header, or an edge "
            "between two nodes that have no other. If it is a header, call the first two "
            'columns source and target. If it is an edge, use `layout="edges"`.'
        )


def parse_edge_list(
    body: TextTable,
    header: list[str] | None,
    weight: str | None,
    endpoints: tuple[int, int] = (0, 1),
) -> GraphBuilder:
    """Parse the edges in `body`, whose nodes are in the columns `endpoints`."""
    if len(body) == 0:
        raise InputError("The edge list has no edges. The file may be cut short.")
    names = header or [f"column {column + 1}" for column in range(max(body.median_width, 2))]
    nonempty_names = [name for name in names if name]
    if len(set(nonempty_names)) < len(nonempty_names):
        raise InputError(f"Two columns have the same name, in {format_list(names)}. Rename one.")

    attribute_columns = {
        name: column for column, name in enumerate(names) if name and column not in endpoints
    }
    if not attribute_columns:
        _check_edge_lengths(body, names, max(endpoints) + 1)
        nodes = _parse_endpoints(body, endpoints, len(names))
        builder = build_from_edge_list(nodes, {}, weight, body.line_numbers)
    else:
        # The only attribute of a list without a header is the weight, whatever `weight` names.
        requested_name = weight if header or len(attribute_columns) > 1 else None
        weight_name = _choose_weight_column(body, attribute_columns, requested_name)
        weight_column = attribute_columns[weight_name]
        _check_edge_lengths(body, names, max(*endpoints, weight_column) + 1)
        nodes = _parse_endpoints(body, endpoints, len(names))
        weights = extract_numbers(body, [weight_column])[:, 0]
        builder = build_from_edge_list(nodes, {weight_name: weights}, None, body.line_numbers)
        del attribute_columns[weight_name]
        if attribute_columns:
            mark_group_column(builder, partial(_read_columns, body, len(names), attribute_columns))
    builder.notes[:0] = body.notes
    return builder


def _read_columns(body: TextTable, width: int, columns: dict[str, int]) -> dict[str, list[str]]:
    cells = body.get_columns(width)
    return {name: cells[column] for name, column in columns.items()}


def _choose_weight_column(body: TextTable, columns: dict[str, int], weight: str | None) -> str:
    """Return the name of the column of weights, chosen among the numeric `columns` if any."""
    kinds = body.grid.kinds
    numeric_names = [
        name
        for name, column in columns.items()
        if column < kinds.shape[1] and is_number(kinds[:, column]).any()
    ]
    return choose_weight(numeric_names or columns, weight, "edge attribute")


def _check_edge_lengths(body: TextTable, names: list[str], min_length: int) -> None:
    _, kinds, row_lengths = body.grid
    is_invalid = (row_lengths < min_length) | kinds[:, len(names) :].any(axis=1)
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise InputError(
            f"Line {body.line_numbers[row]} has {format_count(row_lengths[row], 'cell')}, but "
            f"these edges have {len(names)} ({format_list(names)}). The file may be cut short."
        )


def _parse_endpoints(
    body: TextTable, endpoints: tuple[int, int], column_count: int
) -> FloatArray | NDArray[np.object_]:
    """Return the two nodes of each edge, as ids or as names, with shape (edge_count, 2)."""
    ids = body.grid.values[:, endpoints]
    kinds = body.grid.kinds[:, endpoints]
    if is_kind(kinds, CellKind.NUMBER).all() and are_ids(ids):
        return ids  # without splitting the text, which is slow

    columns = body.get_columns(column_count)
    cells = np.array([columns[endpoint] for endpoint in endpoints], dtype=object).T
    names = cells[is_kind(kinds, CellKind.TEXT)].tolist()
    # If under a third of the cells are text and none recurs, they are errors among numeric ids.
    # Accepting one, or a fraction, would turn every id into a name.
    if 3 * len(names) < cells.size and len(set(names)) == len(names):
        is_invalid = ~(ids >= 0) | (ids != np.floor(ids))
    else:
        is_invalid = is_kind(kinds, CellKind.EMPTY)
    if is_invalid.any():
        row, side = divmod(int(is_invalid.argmax()), len(endpoints))
        cell = cells[row, side][:MAX_QUOTED_LENGTH]
        problem = f"has {cell!r} where a node number is expected" if cell else "lacks a node"
        raise InputError(f"Line {body.line_numbers[row]} {problem}. Correct or delete it.")
    return cells if names or ids.max() >= MAX_EXACT_INTEGER else ids
