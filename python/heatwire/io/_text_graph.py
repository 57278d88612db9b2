"""Read a graph from a text file or a worksheet: choose the layout and call its parser."""

import re
from functools import partial
from pathlib import Path

from heatwire._tabular.cells import CellKind
from heatwire._tabular.header import strip_footer
from heatwire._tabular.numeric_block import extract_numeric_block
from heatwire._tabular.parser import read_table
from heatwire._tabular.streams import get_format_suffix
from heatwire._tabular.table import DecimalSeparator, TextTable, build_table_from_rows
from heatwire._utils.formatting import format_list
from heatwire._utils.memory import check_node_count
from heatwire.errors import InputError
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._edge_list import choose_weight
from heatwire.io._discovery import EDGE_LIST_SUFFIXES
from heatwire.io._text_edges import parse_edge_list, parse_headed_edge_list, parse_named_edge_list
from heatwire.io._text_layout import EDGE_LIST_REMEDY, Layout, infer_layout
from heatwire.io._text_matrix import check_has_diagonal, parse_matrix

DICTIONARY_ITEM = re.compile(r"'([^']*)': (?:np\.\w+\()?([^,})]*)")
CONNECTOGRAM_PREFIX = "data\tdata\t"


class NotAGraphError(InputError):
    """The file holds text, such as a list of subjects or regions, and no graph.

    Attributes
    ----------
    has_columns : bool
        Whether it is a delimited table with more than two rows and several columns.
    entry_count : int
        The number of its entries: its rows, or the cells of its only row.
    """

    def __init__(self, table: TextTable) -> None:
        super().__init__(
            f"This is a table of words ({format_list(table.get_cells(-1), 4)}), not a matrix, "
            f"which has only numbers after one column of labels. {EDGE_LIST_REMEDY}"
        )
        is_delimited = table.delimiter is not None
        min_width = min(map(len, table.sample_kinds))
        self.has_columns = is_delimited and len(table) > 2 and min_width > 1
        self.entry_count = table.median_width if is_delimited and len(table) == 1 else len(table)


def read_text_graph(
    path: Path,
    weight: str | None,
    layout: Layout | None,
    decimal: DecimalSeparator | None,
    encoding: str | None,
) -> GraphBuilder:
    """Read a matrix or an edge list. `weight` names a worksheet, or else a column of edges."""
    choose_worksheet = partial(choose_weight, weight=weight, kind="worksheet")
    table = read_table(
        path,
        decimal=decimal,
        encoding=encoding,
        choose_worksheet=choose_worksheet,
        limit_nodes=True,
    )
    if weight == table.worksheet:
        weight = None
    if layout is None and get_format_suffix(path) in EDGE_LIST_SUFFIXES:
        layout = "edges"
    return parse_graph_table(table, weight, layout)


def parse_graph_table(
    table: TextTable, weight: str | None = None, layout: Layout | None = None
) -> GraphBuilder:
    """Parse the graph in `table`, and infer its `layout` if that is None."""
    if table.lines[-1].endswith("}"):
        table = _expand_attribute_dictionaries(table)
    elif table.lines[0].startswith(CONNECTOGRAM_PREFIX) and len(table) > 2:
        table = _strip_connectogram_sums(table)

    if layout in (None, "edges"):
        builder = _parse_edges_identified_by_text(table, weight, layout)
        if builder is not None:
            return builder

    block = extract_numeric_block(table)
    row_count, column_count = block.values.shape
    # With three rows or more, the first column may hold ids and so does not count as a node.
    may_have_id_column = row_count > 2
    check_node_count(column_count - 1 if may_have_id_column else column_count)
    if block.row_labels:
        return parse_matrix(block, layout)
    resolved_layout = layout or infer_layout(block)
    if resolved_layout == "edges":
        return parse_edge_list(block.body, block.header, weight)
    if resolved_layout == "matrix" and layout is None and not block.header:
        check_has_diagonal(block.values)
    return parse_matrix(block, resolved_layout)


def _parse_edges_identified_by_text(
    table: TextTable, weight: str | None, layout: Layout | None
) -> GraphBuilder | None:
    """Parse an edge list whose header names its endpoints, or whose nodes have names.

    Returns None for a table that must be identified by its numbers.
    """
    trimmed_table, _ = strip_footer(table).strip_margin()
    builder = parse_headed_edge_list(trimmed_table, weight)
    if builder is not None or not _has_text_beyond_labels(trimmed_table):
        return builder
    builder = parse_named_edge_list(trimmed_table, weight, is_declared=layout is not None)
    if builder is None:
        raise NotAGraphError(table)
    return builder


def _has_text_beyond_labels(table: TextTable) -> bool:
    """Return whether most rows, and the last, have text where a matrix would have numbers."""
    # The second cell of each sampled row, or its only cell.
    probed_kinds = [kinds[1:2] or kinds for kinds in table.sample_kinds]
    text_row_count = sum(CellKind.TEXT in kinds for kinds in probed_kinds)
    if 2 * text_row_count <= len(probed_kinds):
        return False
    last_kinds = table.get_kinds(-1)
    return len(table) == 1 or len(last_kinds) == 1 or CellKind.TEXT in last_kinds[1:]


def _expand_attribute_dictionaries(table: TextTable) -> TextTable:
    """Convert networkx's default format, ``0 1 {'weight': 2.5}``, to columns with a header."""
    endpoints_by_row = []
    attributes_by_row = []
    for line in table.lines:
        endpoints, _, dictionary = line.partition("{")
        endpoints_by_row.append(re.split(r"[\s,]+", endpoints.strip(", \t")))
        attributes_by_row.append(dict(DICTIONARY_ITEM.findall(dictionary)))
    names = list(dict.fromkeys(name for attributes in attributes_by_row for name in attributes))
    rows = [
        [*endpoints, *(attributes.get(name, "") for name in names)]
        for endpoints, attributes in zip(endpoints_by_row, attributes_by_row, strict=True)
    ]
    header = (0, ["source", "target", *names])
    return build_table_from_rows([header, *zip(table.line_numbers, rows, strict=True)])


def _strip_connectogram_sums(table: TextTable) -> TextTable:
    """Remove the row and the column of sums that DSI Studio writes before the labels."""
    rows = ((row + 1, table.get_cells(row)[1:]) for row in range(1, len(table)))
    return build_table_from_rows(rows)
