"""Infer which columns of a node table hold the names, the ids and the coordinates."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from heatwire._tabular.cells import KindBytes, count_numbers, count_text
from heatwire.errors import InputError
from heatwire.graph._labels import normalize_name, parse_integer_labels

# The type of each column is one character, so that patterns of columns are string searches.
TEXT_COLUMN = "t"
NUMERIC_COLUMN = "n"
BLANK_COLUMN = "-"
AXIS_COUNT = 3
NUMERIC_RUN = re.compile(f"{NUMERIC_COLUMN}{{{AXIS_COUNT},}}")

# Headings, as `normalize_name` spells them, in order of preference.
NODE_TERMS = ("roi", "region", "node", "parcel", "label", "structure")
PREFIXES = ("", *NODE_TERMS)
NAME_HEADINGS = (
    *(prefix + noun for noun in ("name", "names", "label", "labels") for prefix in PREFIXES),
    *(term + plural for term in NODE_TERMS for plural in ("", "s")),
    "abbreviation",
)
ID_HEADINGS = (
    *(prefix + noun for noun in ("index", "id", "number") for prefix in PREFIXES),
    "no",
    "idx",
)
AXIS_TEMPLATES = (
    "{}",
    "mni{}",
    "{}mni",
    "{}cog",
    "centroid{}",
    "position{}",
    "{}mm",
    "coor{}",
    "coord{}",
)
AXIS_HEADINGS = (
    *([template.format(axis) for axis in "xyz"] for template in AXIS_TEMPLATES),
    ["r", "a", "s"],
)

BRODMANN_SUBAREA = re.compile("[0-9]+[a-d]")  # among 1, 2, 3a and 3b, the numbers are names too
MAX_COLOR_VALUE = 255
# How many numeric columns precede the names if the first of them holds ids: the id alone, with one
# more number, with x, y and z, or with ITK-SNAP's six display settings. Three are x, y and z, and
# five are BrainNet's x, y, z, color and size.
LEADING_COUNTS_WITH_ID = (1, 2, 4, 7)


class ColumnRoles(NamedTuple):
    """What the columns of a node table mean."""

    names: list[str] | None  # the text, since a name may be joined from several columns
    id_column: int | None
    axis_columns: list[int]  # x, y and z; or empty


def has_known_heading(cells: list[str]) -> bool:
    """Return whether `cells` include a heading for names or ids, or those of all three axes."""
    headings = set(map(normalize_name, cells))
    has_axes = any(map(headings.issuperset, AXIS_HEADINGS))
    return has_axes or not headings.isdisjoint(NAME_HEADINGS + ID_HEADINGS)


def classify_column(cells: list[str], kinds: KindBytes) -> str:
    """Return the type of a column. A numeric one may have a minority of mistyped cells."""
    text_count = count_text(kinds)
    number_count = count_numbers(kinds)
    if text_count and (text_count >= number_count or any(map(BRODMANN_SUBAREA.fullmatch, cells))):
        return TEXT_COLUMN
    return NUMERIC_COLUMN if number_count else BLANK_COLUMN


def infer_roles_from_header(
    header: list[str], columns: list[list[str]], column_types: str
) -> ColumnRoles:
    """Assign the roles by the headings, and by the content where no heading is known."""
    headings = [normalize_name(name) for name in header]
    axis_columns = []
    for axis_headings in AXIS_HEADINGS:
        if set(axis_headings).issubset(headings):
            axis_columns = _find_columns(headings, axis_headings)
            break

    # A column called "label" or "roi" may hold ids too.
    candidates = _find_columns(headings, ID_HEADINGS + NAME_HEADINGS)
    id_column = next((column for column in candidates if _parse_ids(columns[column])), None)
    if id_column is None and 0 not in axis_columns and _is_index_column(columns[0]):
        id_column = 0

    names = _select_names_by_heading(headings, columns, column_types, has_ids=id_column is not None)
    return ColumnRoles(names, id_column, axis_columns)


def _find_columns(headings: list[str], expected_headings: Iterable[str]) -> list[int]:
    return [headings.index(heading) for heading in expected_headings if heading in headings]


def _find_text_columns(column_types: str) -> list[int]:
    return [column for column, code in enumerate(column_types) if code == TEXT_COLUMN]


def _parse_ids(cells: list[str]) -> list[int]:
    """Return `cells` as ids, or an empty list. A minority may repeat, to give second names."""
    ids = parse_integer_labels(cells) or []
    return ids if 2 * len(set(ids)) > len(ids) else []


def _is_index_column(cells: list[str]) -> bool:
    """Return whether `cells` are ids that are sorted, or no larger than the number of rows."""
    ids = _parse_ids(cells)
    return bool(ids) and (ids == sorted(ids) or max(ids) <= len(ids))


def _count_distinct(cells: list[str]) -> int:
    return len(set(cells) - {""})


def _has_letter(text: str) -> bool:
    return any(map(str.isalpha, text))


def _select_names_by_heading(
    headings: list[str], columns: list[list[str]], column_types: str, *, has_ids: bool
) -> list[str] | None:
    """Prefer a text column whose cells are distinct, and then one with a known heading."""
    text_columns = _find_text_columns(column_types)
    known_columns = [
        column for column in _find_columns(headings, NAME_HEADINGS) if column in text_columns
    ]
    if not known_columns:  # a column called "name" holds names even if they are numbers
        known_columns = _find_columns(headings, ["name"])
    other_columns = [
        column
        for column in text_columns
        if "colo" not in headings[column] and _has_letter(columns[column][-1])  # color or colour
    ]
    for column in known_columns + other_columns:
        if _count_distinct(columns[column]) == len(columns[column]):
            return columns[column]
    if known_columns:
        return columns[known_columns[0]]
    if other_columns and not has_ids:
        return columns[other_columns[0]]
    return None


def infer_roles_from_position(
    columns: list[list[str]], column_types: str, *, expects_coordinates: bool, has_name_column: bool
) -> ColumnRoles:
    """Assign the roles without a header: an id, names, and then coordinates or a color.

    The numbers may also precede the names. After an id, three integers up to 255 are coordinates
    if the caller `expects_coordinates`, and a color if the user chose the column of the names
    (`has_name_column`). Otherwise they are ambiguous, and rejected.
    """
    first_numeric = column_types.find(NUMERIC_COLUMN)
    if column_types.strip(BLANK_COLUMN) == NUMERIC_COLUMN:  # a label list of numbers
        return ColumnRoles(columns[first_numeric], None, [])

    leading_count = column_types.partition(TEXT_COLUMN)[0].count(NUMERIC_COLUMN)
    may_have_ids = (
        leading_count in LEADING_COUNTS_WITH_ID or column_types.count(NUMERIC_COLUMN) == 1
    )
    id_column = first_numeric if may_have_ids and _parse_ids(columns[first_numeric]) else None

    run = NUMERIC_RUN.search(column_types, 0 if id_column is None else id_column + 1)
    run_columns = list(range(*run.span())) if run else []
    axis_columns = run_columns[:AXIS_COUNT]
    if id_column is not None and all(
        _is_in_color_range(columns[column]) for column in axis_columns
    ):
        is_ambiguous = len(run_columns) == AXIS_COUNT  # a fourth number is an alpha channel
        if is_ambiguous and not (expects_coordinates or has_name_column):
            name_column = max(column_types.find(TEXT_COLUMN), id_column)
            raise InputError(
                "The three numbers in each row may be coordinates or a color. For coordinates, "
                "give this file as `coordinates=` too. For a color, select the names with "
                f"`label_column={name_column + 1}`. A header also resolves this."
            )
        if not (is_ambiguous and expects_coordinates):
            axis_columns = []
    names = _select_names_by_content(columns, column_types, id_column)
    return ColumnRoles(names, id_column, axis_columns)


def _is_in_color_range(cells: list[str]) -> bool:
    integers = parse_integer_labels(filter(None, cells))
    return integers is not None and max(integers, default=0) <= MAX_COLOR_VALUE


def _select_names_by_content(
    columns: list[list[str]], column_types: str, id_column: int | None
) -> list[str] | None:
    """Return the first text column that identifies the nodes, unless it abbreviates the next."""
    text_columns = _find_text_columns(column_types)
    node_count = len(columns[0])
    if id_column is not None:
        text_columns = [column for column in text_columns if _has_letter("".join(columns[column]))]
        node_count = len(set(columns[id_column]))
    if not text_columns:
        return None

    candidates = [
        columns[column] for column in text_columns if _count_distinct(columns[column]) >= node_count
    ]
    if len(candidates) > 1:
        pairs = zip(candidates[0], candidates[1], strict=True)
        if all(len(first) < len(second) for first, second in pairs):
            return candidates[1]
    if candidates:
        return candidates[0]

    # No column identifies the nodes by itself, so the first adjacent text columns are joined.
    adjacent_columns = [
        columns[column]
        for offset, column in enumerate(text_columns)
        if column == text_columns[0] + offset
    ]
    return [", ".join(filter(None, row)) for row in zip(*adjacent_columns, strict=True)]
