"""Match subjects, nodes and channels by their ids or names."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from heatwire._utils.arrays import group_indices
from heatwire._utils.formatting import format_list
from heatwire._utils.validation import is_instance
from heatwire.errors import InputError
from heatwire.graph._labels import format_label, make_default_labels

if TYPE_CHECKING:
    import pandas as pd

WORD = re.compile(r"[^\W_]+")
BIDS_WORD = re.compile(r"(?:[^\W_]|\+)+")
BIDS_SUBJECT = re.compile(rf"(?<![^\W_])sub-({BIDS_WORD.pattern})")
BIDS_SESSION = re.compile(rf"(?<![^\W_])ses-({BIDS_WORD.pattern})")
# The leading zeros of a number, or a final decimal point with only zeros after it.
ZERO_PADDING = re.compile(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0*$")


def strip_zero_padding(label: str) -> str:
    """Remove the zeros that a spreadsheet changes: ``0050770`` and ``50770.0`` become 50770."""
    return ZERO_PADDING.sub("", label)


def match_ids(
    names: Iterable[object],
    ids: Iterable[object],
    source: str,
    *,
    required: bool = True,
    key: Callable[[str], str] = strip_zero_padding,
) -> list[int]:
    """Return, for each of `names`, its index in `ids`. `source` describes `ids` in errors.

    An exact match has priority. Otherwise a name matches the id that has the same `key`, unless
    that id is another name's exact match. An ambiguous match is an error. So is a name without a
    match if `required` is set; otherwise its index is -1.

    >>> match_ids(["b", "0050770", "b"], [50770, "a", "b"], "the table")
    [2, 0, 2]
    """
    name_labels = list(map(format_label, names))
    id_labels = list(map(format_label, ids))
    candidates = dict(group_indices(id_labels))
    inexact_names = [name for name in dict.fromkeys(name_labels) if name not in candidates]
    if inexact_names:
        exact_labels = set(name_labels)
        indices_by_key: dict[str, list[int]] = {}
        for index, label in enumerate(id_labels):
            if label not in exact_labels:
                indices_by_key.setdefault(key(label), []).append(index)
        for name in inexact_names:
            candidates[name] = indices_by_key.get(key(name), [])

    name_by_index: dict[int, str] = {}
    for name in name_labels:
        indices = candidates[name]
        if not indices:
            continue
        if len(indices) > 1:
            raise InputError(f"{name} is in {source} {len(indices)} times. Give each its own id.")
        first_name = name_by_index.setdefault(indices[0], name)
        if first_name != name:
            raise InputError(
                f"Both {first_name} and {name} match {id_labels[indices[0]]} in {source}. "
                "Spell ids in full."
            )
    unmatched_names = [name for name in inexact_names if not candidates[name]]
    if required and unmatched_names:
        raise InputError(
            f"Nothing in {source} matches {format_list(unmatched_names)}; it has "
            f"{format_list(id_labels, 4) or 'no ids'}. Use the same ids or names in both."
        )
    return [candidates[name][0] if candidates[name] else -1 for name in name_labels]


def align_values(
    values: object, names: Sequence[str], source: str, *, has_names: bool = True
) -> list[Any]:
    """Return one value for each name: by `match_ids` if `values` has ids, otherwise by position.

    A mapping has ids, and so does a pandas series unless its index is 0, 1, 2... in that order.
    If `has_names` is false, the names are only positions, and a series is matched by id only if its
    index contains them all. `source` describes `values` in errors.
    """
    if is_instance(values, "pandas", "Series"):
        series = cast("pd.Series", values)
        ids = tuple(map(format_label, series.index))
        if set(ids) >= set(names) or (has_names and ids != make_default_labels(len(ids))):
            return [series.iloc[index] for index in match_ids(names, ids, source)]
    elif isinstance(values, Mapping):
        items = list(values.values())
        return [items[index] for index in match_ids(names, values, source)]
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(
            f"Give {source} one value for each of {format_list(names, 3)}, not {values!r}."
        )
    if getattr(values, "ndim", 1) != 1:
        raise InputError(f"Give {source} one column, not a table.")
    items = list(values)
    if len(items) != len(names):
        raise InputError(
            f"There are {len(items):,} values in {source}, but {len(names):,} are needed: one for "
            f"each of {format_list(names, 3)}."
        )
    return items
