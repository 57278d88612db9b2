"""Read the node tables of ``labels=`` and ``coordinates=``, and match their rows to nodes."""

import os
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from heatwire._tabular.parser import read_table
from heatwire._utils.formatting import add_error_context, format_list
from heatwire._utils.notes import Note, make_exclusion_note
from heatwire._utils.types import PathLike
from heatwire.errors import InputError
from heatwire.graph._builder import GraphBuilder, select_rows
from heatwire.graph._labels import (
    Labels,
    make_unique_labels,
    parse_integer_labels,
    validate_coordinates,
)
from heatwire.graph._matching import match_ids
from heatwire.graph._node_table import NodeTable
from heatwire.graph._node_table_parser import parse_node_table

NO_MATCH = -1  # the index for a node without a row, or for a row without a node


def read_node_tables(
    labels: PathLike | Iterable[object] | None,
    coordinates: PathLike | ArrayLike | None,
    label_column: str | int | None,
    encoding: str | None,
) -> tuple[NodeTable | None, NodeTable | None]:
    """Return the tables of `labels` and of `coordinates`, each given as a file or as values."""
    label_table = _read_label_table(
        labels, label_column, encoding, expects_coordinates=coordinates is not None
    )
    return label_table, _read_coordinate_table(coordinates, encoding)


def _read_label_table(
    labels: PathLike | Iterable[object] | None,
    label_column: str | int | None,
    encoding: str | None,
    *,
    expects_coordinates: bool,
) -> NodeTable | None:
    if isinstance(labels, str | os.PathLike):
        if not os.path.exists(labels):  # noqa: PTH110, as Path.exists raises on overlong text
            raise InputError(f"`labels=` takes one name per node, or a file. {labels} is neither.")
        with add_error_context(labels):
            table = read_table(labels, encoding=encoding)
            return parse_node_table(table, label_column, expects_coordinates=expects_coordinates)
    if label_column is not None:
        raise InputError("`label_column=` picks a column of a file. Give that as `labels=`.")
    return None if labels is None else NodeTable(make_unique_labels(labels))


def _read_coordinate_table(
    coordinates: PathLike | ArrayLike | None, encoding: str | None
) -> NodeTable | None:
    if coordinates is None:
        return None
    if not isinstance(coordinates, str | os.PathLike):
        return NodeTable(coordinates=validate_coordinates(coordinates))
    with add_error_context(coordinates):
        table = parse_node_table(
            read_table(coordinates, encoding=encoding), expects_coordinates=True
        )
        if table.coordinates is None:
            raise InputError("The table for `coordinates=` needs the columns x, y and z.")
    return table


def apply_node_tables(
    builder: GraphBuilder,
    labels: NodeTable | None,
    coordinates: NodeTable | None = None,
    cohort_ids: Collection[Labels] = (),
) -> None:
    """Set the names and coordinates of the nodes. An edge list gains the nodes that it omits.

    `cohort_ids` holds the sorted node ids of each edge list of the cohort, which may show whether
    they count from 0 or from 1.
    """
    if labels is not None:
        _apply_label_table(builder, labels, cohort_ids)
    if coordinates is not None:
        rows, notes = _match_rows(builder, coordinates, cohort_ids)
        builder.notes.extend(notes)
        builder.coordinates = coordinates.get_coordinates(rows)


def _apply_label_table(
    builder: GraphBuilder, table: NodeTable, cohort_ids: Collection[Labels]
) -> None:
    row_names = table.names or table.ids
    if not row_names:
        raise InputError("There are no names in `labels=`. Give one for each node.")
    rows, notes = _match_rows(builder, table, cohort_ids)
    builder.notes.extend(notes)
    background_row = table.background_row if table.background_row in rows else None

    # `rows`, `node_indices` and `names` are parallel, with an entry for each node of the result.
    if builder.identity in ("edge id", "edge name"):
        node_by_row = {row: node for node, row in enumerate(rows)}
        ids = table.ids or range(len(table))
        rows = sorted({*table.region_rows, *rows}, key=ids.__getitem__)
        node_indices = [node_by_row.get(row, NO_MATCH) for row in rows]
        names = [row_names[row] for row in rows]
    else:
        # A node in a gap of the table's ids is named by its id.
        first_id = 1 if background_row is None else 0
        node_indices = list(range(len(rows)))
        names = [
            first_id + node if row == NO_MATCH else row_names[row] for node, row in enumerate(rows)
        ]

    if background_row is not None:
        description = f"the background, id 0 ({row_names[background_row]})"
        builder.notes.append(make_exclusion_note(description))
    kept = [index for index, row in enumerate(rows) if row != background_row]
    kept_rows = [rows[index] for index in kept]
    kept_names = make_unique_labels(names[index] for index in kept)
    builder.reindex_nodes([node_indices[index] for index in kept], kept_names)
    builder.identity = "name"
    builder.attributes = builder.attributes | select_rows(table.columns, kept_rows)
    if table.coordinates is not None:
        builder.coordinates = table.get_coordinates(kept_rows)


def _match_rows(
    builder: GraphBuilder, table: NodeTable, cohort_ids: Collection[Labels]
) -> tuple[list[int], list[Note]]:
    """Return the row of each node, by name, else by id, else by position; and notes on that."""
    labels = builder.labels or ()
    node_ids = parse_integer_labels(labels)
    if labels and not (node_ids and table.ids):
        # Integer labels could match any numeric column by chance, so they are only tried as names.
        other_columns = () if node_ids else table.columns.values()
        rows_by_name = _match_rows_by_name(labels, [table.names, *other_columns])
        if rows_by_name is not None:
            return rows_by_name, []

    if node_ids and (builder.identity == "edge id" or table.ids or max(node_ids) <= len(labels)):
        rows = _match_rows_by_id(node_ids, table, cohort_ids)
        if table.ids and table.ids[rows[0]] != node_ids[0]:
            return rows, [Note(f"node {node_ids[0]} taken for the table's id {table.ids[rows[0]]}")]
        return rows, []

    rows = _match_rows_by_position(len(builder.weights), table)
    _check_positional_match(builder, table, rows)
    if labels and table.names:
        return rows, [
            Note("the table of nodes has other names, so its rows are matched by position")
        ]
    return rows, []


def _match_rows_by_name(labels: Labels, columns: Iterable[Labels | None]) -> list[int] | None:
    """Match `labels` to the first of `columns` that has no repeats and contains them all."""
    for names in columns:
        if names and len(set(names)) == len(names):
            rows = match_ids(labels, names, "the table of nodes", required=False)
            if NO_MATCH not in rows:
                return rows
    return None


def _check_positional_match(builder: GraphBuilder, table: NodeTable, rows: list[int]) -> None:
    """Reject `rows` if their number is wrong, or if names that do match contradict them."""
    labels = builder.labels or ()
    rows_by_name = match_ids(labels, table.names or (), "the table of nodes", required=False)
    is_contradicted = any(
        named_row not in (NO_MATCH, row) for named_row, row in zip(rows_by_name, rows, strict=False)
    )
    if is_contradicted or builder.identity == "edge name":  # named edges have no node order
        unmatched = [label for label, row in zip(labels, rows_by_name, strict=True) if row < 0]
        raise InputError(
            f"The table of nodes lacks {format_list(unmatched)}. Use the graph's own names."
        )
    node_count = len(builder.weights)
    if len(rows) != node_count:
        raise InputError(
            f"The graph has {node_count:,} nodes, but there are {len(rows):,} "
            f"{'labels' if table.names else 'coordinates'}. Give `labels=` and "
            "`coordinates=` one row per node, in the order of the matrix."
        )


def _match_rows_by_position(node_count: int, table: NodeTable) -> list[int]:
    """Return the rows for a matrix without ids, whose nodes are in the order of the table's ids."""
    regions = table.region_rows
    ids = table.ids
    if not ids:
        return list(range(node_count)) if len(table) == node_count else regions

    # Tools such as MRtrix write a row for every id up to the largest, from 1 or from 0.
    row_by_id = {ids[row]: row for row in regions}
    max_id = max(ids)
    if len(regions) != node_count and max_id == node_count and 0 not in row_by_id:
        return [row_by_id.get(node_id, NO_MATCH) for node_id in range(1, node_count + 1)]
    if 0 in ids and max_id == node_count - 1:
        row_by_id[0] = ids.index(0)
        return [row_by_id.get(node_id, NO_MATCH) for node_id in range(node_count)]

    background_row = table.background_row
    if background_row is not None:
        return [background_row, *regions] if len(regions) == node_count - 1 else regions
    if len(regions) == node_count < max_id and regions != sorted(regions):
        raise InputError(
            f"The ids of the table ({format_list(ids, 4)}) are not in order, so the matrix may "
            "follow either them or the rows. Sort the rows by id, or delete the column of ids."
        )
    return regions


def _match_rows_by_id(
    node_ids: list[int], table: NodeTable, cohort_ids: Collection[Labels]
) -> list[int]:
    if not table.ids and len(table) == len(node_ids):
        ranks = np.argsort(np.argsort(node_ids))
        return [int(rank) for rank in ranks]

    row_by_id = {}
    if table.ids and 0 in table.ids:
        row_by_id[0] = table.ids.index(0)
    region_ids = _resolve_region_ids(node_ids, table, cohort_ids)
    row_by_id.update(zip(region_ids, table.region_rows, strict=True))
    unknown_ids = [node_id for node_id in node_ids if node_id not in row_by_id]
    if unknown_ids:
        raise InputError(
            f"The graph has {len(node_ids):,} nodes, but the table has "
            f"{len(table.region_rows):,} rows and none for the ids {format_list(unknown_ids)}. "
            "Give `labels=` and `coordinates=` one row per node."
        )
    return [row_by_id[node_id] for node_id in node_ids]


def _resolve_region_ids(
    node_ids: list[int], table: NodeTable, cohort_ids: Collection[Labels]
) -> Sequence[int]:
    """Return the id by which the graph refers to each of the table's regions."""
    count = len(table.region_rows)
    table_ids = [table.ids[row] for row in table.region_rows] if table.ids else None
    is_running_index = table_ids in (list(range(count)), list(range(1, count + 1)))
    if table_ids is not None and not is_running_index:
        return table_ids

    # The table only numbers its rows, possibly from another base than the graph. An id 0 shows that
    # the graph counts from 0, and an id equal to `count` that it counts from 1.
    id_ranges = [(min(node_ids), max(node_ids))]
    id_ranges += [(int(ids[0]), int(ids[-1])) for ids in cohort_ids]
    bases = [0 if low == 0 else 1 for low, high in id_ranges if low == 0 or high == count]
    if bases and (0, count) not in id_ranges:
        return range(bases[0], bases[0] + count)
    if table_ids is None and max(node_ids) < count:
        raise InputError(
            f"The ids run from {min(node_ids)} to {max(node_ids)}, which does not show whether "
            f"the {count} labels count from 0 or from 1. Add a column of ids to them."
        )
    return table_ids or range(count)
