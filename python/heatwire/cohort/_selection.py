"""Select rows of the participants table by conditions such as ``site=A,B`` or ``age>=18``."""

import operator
import re
from collections.abc import Sequence

from heatwire._utils.formatting import format_list
from heatwire.cohort._participant_table import TextColumns, find_heading
from heatwire.cohort._variables import is_blank
from heatwire.errors import InputError
from heatwire.graph._matching import strip_zero_padding

CONDITION = re.compile(r"(?P<column>[^<>!=]+)(?P<operator>!=|<=|>=|==?|<|>)(?P<value>.+)")
ORDER_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def select_rows(table: TextColumns, conditions: Sequence[str], decimal: str | None) -> set[int]:
    """Return the indices of the rows that satisfy all `conditions`."""
    rows = set(range(len(next(iter(table.values())))))
    for condition in conditions:
        is_satisfied = _evaluate_condition(table, condition, decimal)
        rows = {row for row in rows if is_satisfied[row]}
    if conditions and not rows:
        raise InputError(
            f"No row of the participants table satisfies {' and '.join(conditions)}. "
            "Change `select=`."
        )
    return rows


def _evaluate_condition(table: TextColumns, condition: str, decimal: str | None) -> list[bool]:
    match = CONDITION.fullmatch(condition) if isinstance(condition, str) else None
    if match is None:
        raise InputError(
            "`select=` takes a column, an operator and a value, such as 'site=A,B', 'qc!=fail' or "
            f"'age>=18', not {condition!r}."
        )
    heading = find_heading(table, match["column"].strip(), "select")
    cells = table[heading]
    if match["operator"] in ORDER_OPERATORS:
        compare = ORDER_OPERATORS[match["operator"]]
        limit = _parse_number(match["value"], condition, decimal=None)
        return [
            not is_blank(cell) and compare(_parse_number(cell, condition, decimal), limit)
            for cell in cells
        ]

    values = [value.strip() for value in match["value"].split(",")]
    normalized_cells = list(map(_normalize_value, cells))
    absent_values = [value for value in values if _normalize_value(value) not in normalized_cells]
    if absent_values:
        raise InputError(
            f"The column {heading} has no value {format_list(absent_values)}. "
            f"Give `select=` one of {format_list(dict.fromkeys(filter(None, cells)))}."
        )
    normalized_values = set(map(_normalize_value, values))
    is_negated = match["operator"] == "!="
    return [(cell in normalized_values) != is_negated for cell in normalized_cells]


def _normalize_value(text: str) -> str:
    return strip_zero_padding(text).casefold()


def _parse_number(text: str, condition: str, decimal: str | None) -> float:
    try:
        if decimal == ",":
            return float(text.replace(".", "").replace(",", "."))
        return float(text.replace(",", "") if decimal else text)
    except ValueError:
        raise InputError(
            f"The condition {condition} of `select=` compares numbers, but {text!r} is not one. "
            'Use = or != for text, or `decimal=","` if the table has decimal commas.'
        ) from None
