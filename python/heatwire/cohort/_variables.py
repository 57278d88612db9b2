"""One value for each graph, such as its group or its age, from a sequence, mapping or series."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, TypeAlias, TypeGuard, Union

import numpy as np

from heatwire._utils.formatting import format_list
from heatwire._utils.missing import is_missing
from heatwire._utils.notes import Note, make_exclusion_note
from heatwire._utils.types import IntArray
from heatwire._utils.validation import is_instance
from heatwire.errors import InputError
from heatwire.graph._labels import format_label
from heatwire.graph._matching import align_values

if TYPE_CHECKING:
    import pandas as pd

# A sequence in the order of the graphs, or a mapping or pandas series from their names.
LabelsLike: TypeAlias = Iterable[object]
# Such columns by name.
TableLike: TypeAlias = Union["pd.DataFrame", Mapping[str, LabelsLike]]
# One column, a table, an array with a row for each graph, or the names of columns.
CovariatesLike: TypeAlias = LabelsLike | TableLike

# Spellings of a missing value that can also name a category, such as a medication or a genotype.
VALID_CATEGORY_NAMES = ("none", "null", "-")
# How SQL, pandas, SPSS and hand-filled forms mark a missing value, in addition to `is_missing`.
MISSING_MARK_PATTERN = re.compile(r"NULL|NaT|[.?]|(?i:missing|#null!)")


def emit_warnings(notes: Iterable[str]) -> None:
    """Emit each note as a warning that points to the caller of a public function."""
    for note in notes:
        warnings.warn(note, stacklevel=3)


def format_exclusion_note(reason: str, names: Sequence[str]) -> Note:
    """Return an exclusion note that lists all `names`, however many there are."""
    return make_exclusion_note(f"{reason}: {', '.join(names)}")


def is_blank(cell: object) -> bool:
    """Return whether `cell` holds no value, in a column that may hold categories."""
    if isinstance(cell, int | np.integer):  # never blank, and the text tests cost much more
        return False
    if is_missing(cell, valid_names=VALID_CATEGORY_NAMES):
        return True
    return MISSING_MARK_PATTERN.fullmatch(format_label(cell)) is not None


def is_series(value: object) -> "TypeGuard[pd.Series]":
    return is_instance(value, "pandas", "Series")


def is_table(value: object) -> TypeGuard[TableLike]:
    return isinstance(value, Mapping) or is_instance(value, "pandas", "DataFrame")


def get_values_per_graph(
    values: object, names: Sequence[str], source: str, *, has_generated_names: bool = False
) -> list[object]:
    """Return each graph's value: by name if both sides have names, and otherwise by position."""
    if is_series(values) and _is_positional(values, names, has_generated_names=has_generated_names):
        values = values.tolist()
    return align_values(values, names, source)


def _is_positional(series: "pd.Series", names: Sequence[str], *, has_generated_names: bool) -> bool:
    """Return whether the index of `series` is to be ignored, because it identifies no graph."""
    index = series.index
    is_integer_index = index.dtype.kind in "iu"
    if has_generated_names:
        # Generated names can be 0, 1, 2..., and sorting a frame permutes the same integers.
        return is_integer_index or not set(map(format_label, index)) >= set(names)
    # Filtering a frame leaves an unnamed, increasing index of row numbers.
    if index.name or not is_integer_index or not index.is_monotonic_increasing:
        return False
    numbers_in_names = {int(number) for name in names for number in re.findall(r"\d+", name)}
    return not (numbers_in_names >= set(index) or all(map(str.isdecimal, names)))


def get_labels_per_graph(
    values: object, names: Sequence[str], source: str, *, has_generated_names: bool = False
) -> tuple[str, ...]:
    """Return each graph's label as text, or raise `InputError` if one is missing."""
    cells = get_values_per_graph(values, names, source, has_generated_names=has_generated_names)
    unlabeled_names = [name for name, cell in zip(names, cells, strict=True) if is_blank(cell)]
    if unlabeled_names:
        raise InputError(
            f"There is no value for {format_list(unlabeled_names)} in {source}. Fill in the "
            "values, or leave out those graphs."
        )
    return tuple(map(format_label, cells))


def check_series_order(
    variables: Iterable[object], names: Sequence[str], *, has_generated_names: bool
) -> None:
    """Reject series that are taken by position but list the same ids in different orders."""
    indexes = [
        variable.index
        for variable in variables
        if is_series(variable)
        and _is_positional(variable, names, has_generated_names=has_generated_names)
    ]
    for first, second in combinations(indexes, 2):
        if not first.equals(second) and set(first) == set(second):
            raise InputError(
                "The graphs have no names, and the series or frames list their ids in different "
                "orders. Put all in the order of the graphs, or name the graphs by those ids."
            )


def group_by_size(codes: IntArray) -> list[IntArray]:
    """Return the indices that share each code as a row, with one array for each row length."""
    sizes = np.bincount(codes)
    ends = np.cumsum(sizes)
    order = np.argsort(codes, kind="stable")
    distinct_sizes = np.flatnonzero(np.bincount(sizes))
    return [order[ends[sizes == size, None] + np.arange(-size, 0)] for size in distinct_sizes]
