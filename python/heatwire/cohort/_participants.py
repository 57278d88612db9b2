"""Match graphs to the rows of a participants table, and find the subject of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from heatwire._utils.arrays import group_indices
from heatwire._utils.formatting import format_count, format_list
from heatwire.cohort._participant_ids import (
    TABLE_NAME,
    apply_subject_pattern,
    check_numeric_ids,
    find_ids_in_names,
    find_session_indices,
    normalize_id,
)
from heatwire.cohort._participant_table import (
    ROW_NAMES_HEADING,
    GraphColumns,
    TextColumns,
    find_heading,
)
from heatwire.cohort._selection import select_rows
from heatwire.cohort._variables import format_exclusion_note, is_blank
from heatwire.errors import InputError
from heatwire.graph._labels import DUPLICATE_SUFFIX, is_range_index, make_unique_labels
from heatwire.graph._matching import BIDS_SESSION, BIDS_SUBJECT, match_ids
from heatwire.io._discovery import GRAPH_SUFFIXES

FILE_SUFFIX = re.compile(
    rf"({'|'.join(re.escape(suffix) for suffix in GRAPH_SUFFIXES if suffix)})(\.gz|\.bz2)?$"
)
STACK_INDEX = re.compile(r"\[\d+\]$")
# In lower case, as BIDS names them.
ID_HEADING = "participant_id"
SESSION_HEADING = "session_id"


@dataclass(frozen=True)
class Participants:
    """The selected graphs, with the name, the subject and the table's cells of each."""

    graph_indices: list[int]
    names: tuple[str, ...]
    subjects: list[str]  # from the pattern, the table's ids or the names
    has_generated_names: bool
    columns: GraphColumns | None = None
    id_heading: str = ""
    exclusions: dict[str, int] = field(default_factory=dict)  # a count for each reason
    notes: tuple[str, ...] = ()


class RowMatch(NamedTuple):
    """The name of each graph, the rows that belong to it, and notes on how those were found."""

    names: tuple[str, ...]
    rows: list[list[int]]
    notes: list[str]


def find_participants(
    names: Sequence[str], *, has_generated_names: bool = False, subject_pattern: str | None = None
) -> Participants:
    """Find the subject of each graph in its name, when there is no table."""
    unique_names = make_unique_labels(names)
    if subject_pattern is not None:
        subjects = apply_subject_pattern(unique_names, subject_pattern)
    else:
        subjects = list(map(_find_subject_in_name, unique_names, names))
    return Participants(list(range(len(names))), unique_names, subjects, has_generated_names)


def _find_subject_in_name(unique_name: str, original_name: str) -> str:
    bids_subject = BIDS_SUBJECT.search(unique_name)
    if bids_subject:
        return bids_subject[0]
    # A stack that repeats an id arrives with suffixes, which mark retests. The suffixes that
    # `find_participants` adds only separate equal file names.
    return DUPLICATE_SUFFIX.sub("", unique_name) if unique_name == original_name else unique_name


def match_participants(
    names: Sequence[str],
    table: TextColumns,
    *,
    has_generated_names: bool = False,
    subject_pattern: str | None = None,
    id_column: str | None = None,
    subset: bool = False,
    select: Sequence[str] = (),
    decimal: str | None = None,
) -> Participants:
    """Match each graph to its rows of `table`, and keep the graphs that have a selected row."""
    unique_names = make_unique_labels(names)
    pattern_subjects = []
    if subject_pattern is not None:
        pattern_subjects = apply_subject_pattern(unique_names, subject_pattern)
    id_heading = find_heading(table, id_column or _choose_id_heading(table), "id_column")
    ids = table[id_heading]
    selected_rows = select_rows(table, select, decimal)

    if has_generated_names and not _has_stated_ids(unique_names, ids):
        match = _match_in_order(unique_names, ids, id_heading)
    else:
        if id_column is None and not pattern_subjects:
            _check_default_id_column(unique_names, table, id_heading)
        match = _match_by_id(unique_names, table, id_heading, pattern_subjects, subset=subset)
    unused_rows = sorted(selected_rows.difference(*match.rows))
    notes = match.notes + _check_unused_rows(table, id_heading, unused_rows, subset=subset)

    rows_by_graph = [[row for row in rows if row in selected_rows] for rows in match.rows]
    graph_indices = [index for index, rows in enumerate(rows_by_graph) if rows]
    excluded_names = [
        name for name, rows in zip(match.names, rows_by_graph, strict=True) if not rows
    ]
    exclusions = {f"rows of {TABLE_NAME} without a graph": len(unused_rows)}
    if excluded_names:
        reason = f"graphs that do not satisfy {' and '.join(select)}"
        exclusions[reason] = len(excluded_names)
        notes.append(format_exclusion_note(reason, excluded_names))
    subjects = pattern_subjects or [_strip_after_subject(ids[rows[0]]) for rows in match.rows]
    kept_names = tuple(match.names[index] for index in graph_indices)
    return Participants(
        graph_indices=graph_indices,
        names=kept_names,
        subjects=[subjects[index] for index in graph_indices],
        has_generated_names=False,
        columns=GraphColumns(table, kept_names, [rows_by_graph[index] for index in graph_indices]),
        id_heading=id_heading,
        exclusions=exclusions,
        notes=tuple(notes),
    )


def _strip_after_subject(row_id: str) -> str:
    """Remove the session or run that may follow a BIDS subject in an id."""
    bids_subject = BIDS_SUBJECT.search(row_id)
    return row_id[: bids_subject.end()] if bids_subject else row_id


def _find_standard_heading(table: TextColumns, standard_name: str) -> str | None:
    return next((heading for heading in table if heading.lower() == standard_name), None)


def _choose_id_heading(table: TextColumns) -> str:
    """Return ``participant_id``, or else the first column that is not unnamed row numbers."""
    headings = list(table)
    has_row_numbers = headings[0] == ROW_NAMES_HEADING and all(
        map(str.isdecimal, table[ROW_NAMES_HEADING])
    )
    if has_row_numbers and len(headings) > 1:
        del headings[0]
    return _find_standard_heading(table, ID_HEADING) or headings[0]


def _list_stems(names: Sequence[str], ids: Sequence[str]) -> list[str]:
    """Remove the suffix of a repeated name, and any index in a stack that is not part of an id."""
    normalized_ids = set(map(normalize_id, ids))
    stems = [DUPLICATE_SUFFIX.sub("", name) for name in names]
    return [
        stem if normalize_id(stem) in normalized_ids else STACK_INDEX.sub("", stem)
        for stem in stems
    ]


def _strip_file_suffixes(ids: Sequence[str]) -> list[str]:
    return [FILE_SUFFIX.sub("", row_id) for row_id in ids]


def _has_stated_ids(names: Sequence[str], ids: Sequence[str]) -> bool:
    """Return whether generated names hold ids all the same, as ``sub-4[0]`` does."""
    ids = _strip_file_suffixes(ids)
    normalized_ids = set(map(normalize_id, ids))
    return any(
        normalize_id(stem) in normalized_ids or BIDS_SUBJECT.search(stem)
        for stem in _list_stems(names, ids)
    )


def _match_in_order(names: Sequence[str], ids: list[str], id_heading: str) -> RowMatch:
    """Give the graphs of stacks without ids one row each, and name them by the table's ids."""
    if len(ids) != len(names):
        raise InputError(
            f"The {len(names):,} graphs of a stack have no names, so they take the rows of "
            f"{TABLE_NAME} in order, but it has {format_count(len(ids), 'row')}. "
            "Give one row per graph."
        )
    rows_by_stack = group_indices(name.rpartition("[")[0] or "the stack" for name in names)
    ranges = ", ".join(
        f"{stack} is {ids[rows[0]]} to {ids[rows[-1]]}" for stack, rows in rows_by_stack.items()
    )
    note = f"graphs without ids take the rows of the table in order: by {id_heading}, {ranges}"
    return RowMatch(make_unique_labels(ids), [[row] for row in range(len(ids))], [note])


def _check_default_id_column(names: Sequence[str], table: TextColumns, id_heading: str) -> None:
    """Reject a default id column if it counts rows or matches nothing, and another has the ids."""
    default_rows = _find_first_rows(names, table[id_heading])
    if default_rows is not None and not is_range_index(table[id_heading]):
        return
    for heading, cells in table.items():
        if _find_first_rows(names[:1], cells) is None:  # spares most columns the full search
            continue
        rows = _find_first_rows(names, cells)
        # A column such as the session also occurs in every name, but has few values.
        if rows is not None and rows != default_rows and _is_id_like(rows, default_rows):
            raise InputError(
                f"The ids of {TABLE_NAME} are read from the column {id_heading} "
                f"({format_list(table[id_heading], 3)}), but the graphs' names match the column "
                f'{heading}. Choose the column with `id_column="{heading}"`.'
            )


def _is_id_like(rows: list[int], default_rows: list[int] | None) -> bool:
    """Return whether a column separates the graphs as finely as ids do."""
    if default_rows is not None:
        return len(set(rows)) >= len(set(default_rows))
    return len(set(rows)) ** 2 > len(rows)  # more subjects than scans of each


def _find_first_rows(names: Sequence[str], cells: Sequence[str]) -> list[int] | None:
    """Return each graph's first row if `cells` were the ids, or None if a graph has none."""
    ids = _strip_file_suffixes(cells)
    try:
        matched_ids = find_ids_in_names(_list_stems(names, ids), ids)
    except InputError:
        return None
    if not all(matched_ids):
        return None
    rows_by_id = group_indices(map(normalize_id, ids))
    return [rows_by_id[normalize_id(matched_id)][0] for matched_id in matched_ids]


def _match_by_id(
    names: tuple[str, ...],
    table: TextColumns,
    id_heading: str,
    pattern_subjects: list[str],
    *,
    subset: bool,
) -> RowMatch:
    """Match by the `pattern_subjects` if those are ids, and otherwise by the ids in the names."""
    rows_by_id = group_indices(_strip_file_suffixes(table[id_heading]))
    ids = list(rows_by_id)
    notes = []
    if set(map(normalize_id, pattern_subjects)) & set(map(normalize_id, ids)):
        matched_ids = pattern_subjects
    else:
        stems = _list_stems(names, ids)
        matched_ids = find_ids_in_names(stems, ids)
        notes = check_numeric_ids(stems, matched_ids, ids, subset=subset)

    id_indices = match_ids(matched_ids, ids, TABLE_NAME, required=False, key=normalize_id)
    unmatched_names = [
        name
        for name, matched_id, index in zip(names, matched_ids, id_indices, strict=True)
        if index < 0 or not matched_id
    ]
    if unmatched_names:
        raise InputError(
            f"No row of {TABLE_NAME} matches {format_list(unmatched_names)}. An id must be whole "
            f"words of a graph's name, and the column {id_heading} has "
            f"{format_list(table[id_heading], 3) or 'none'}. Add rows, leave out those graphs, or "
            "use `id_column=` or `subject_pattern=`."
        )
    subject_rows = [rows_by_id[ids[index]] for index in id_indices]
    return RowMatch(names, _match_sessions(names, matched_ids, subject_rows, table), notes)


def _match_sessions(
    names: Sequence[str], matched_ids: list[str], subject_rows: list[list[int]], table: TextColumns
) -> list[list[int]]:
    """Narrow each graph's rows to the session in its name, if the table has a row per session."""

    def find_session_rows(sessions: list[str]) -> list[list[int]]:
        session_rows = []
        for name, matched_id, rows in zip(names, matched_ids, subject_rows, strict=True):
            indices = find_session_indices(name, matched_id, [sessions[row] for row in rows])
            session_rows.append([rows[index] for index in indices])
        return session_rows

    session_heading = _find_standard_heading(table, SESSION_HEADING)
    if session_heading is None:
        if all(len(rows) == 1 for rows in subject_rows):
            return subject_rows
        # A column of another name, such as "visit", must give every graph exactly one row.
        candidates = map(find_session_rows, table.values())
        exact_matches = (rows for rows in candidates if set(map(len, rows)) == {1})
        return next(exact_matches, subject_rows)

    sessions = table[session_heading]
    session_rows = find_session_rows(sessions)
    names_have_sessions = any(session_rows)
    for index, name in enumerate(names):
        rows = subject_rows[index]
        if session_rows[index]:
            continue
        states_session = BIDS_SESSION.search(name) or (
            names_have_sessions and name != matched_ids[index]
        )
        session_rows[index] = [row for row in rows if not states_session or is_blank(sessions[row])]
        if not session_rows[index]:
            raise InputError(
                f"No row of {TABLE_NAME} has the session of {name}; its subject has the "
                f"{session_heading} {format_list(sessions[row] for row in rows)}. "
                "Add a row or leave out the graph."
            )
    return session_rows


def _check_unused_rows(
    table: TextColumns, id_heading: str, unused_rows: list[int], *, subset: bool
) -> list[str]:
    """Reject rows without a graph or, with `subset`, return the note that names them."""
    if not unused_rows:
        return []
    labels = [table[id_heading][row] or "(no id)" for row in unused_rows]
    session_heading = _find_standard_heading(table, SESSION_HEADING)
    if session_heading:
        sessions = [table[session_heading][row] for row in unused_rows]
        labels = [" ".join(parts).strip() for parts in zip(labels, sessions, strict=True)]
    if not subset:
        raise InputError(
            f"No graph matches {format_count(len(unused_rows), 'row')} of {TABLE_NAME}: "
            f"{format_list(labels)}. Add their files, or use `subset=True` to compare only the "
            "graphs given."
        )
    return [format_exclusion_note(f"rows of {TABLE_NAME} that have no graph", labels)]
