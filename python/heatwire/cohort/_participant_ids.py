"""Find the ids and the sessions of a participants table in the names of graphs."""

import re
from collections.abc import Collection, Sequence
from itertools import combinations_with_replacement

from heatwire._utils.formatting import format_list
from heatwire.errors import InputError
from heatwire.graph._matching import BIDS_SESSION, BIDS_SUBJECT, BIDS_WORD, WORD, strip_zero_padding

Span = tuple[int, int]

TABLE_NAME = "the participants table"
NUMBER = re.compile(r"\d+")
PATTERN_REMEDY = (
    'Say where the id is with `subject_pattern=`, such as "P(\\d+)" for the 01 in P01_2.'
)


def normalize_id(text: str) -> str:
    """Remove ``sub-`` and zero padding, which a table and a file name may differ in."""
    return strip_zero_padding(text.removeprefix("sub-"))


def find_ids_in_names(names: Sequence[str], ids: Collection[str]) -> list[str]:
    """Return the part of each name that is one of `ids`, or "" if there is none."""
    exact_ids = set(ids)
    normalized_ids = set(map(normalize_id, ids))
    return [_find_id(name, normalized_ids, exact_ids) for name in names]


def _find_id(name: str, normalized_ids: set[str], exact_ids: set[str]) -> str:
    """Find the longest run of whole words that is an id: sub-1 in sub-1_ses-2, not in sub-10."""
    if normalize_id(name) in normalized_ids:
        return name
    subject_spans = [match.span(1) for match in BIDS_SUBJECT.finditer(name)]
    spans = [
        span
        for span in _list_word_runs(name, BIDS_WORD if subject_spans else WORD)
        if normalize_id(name[slice(*span)]) in normalized_ids
    ]
    if subject_spans:
        spans = [
            span for span in spans if any(_contains_span(span, inner) for inner in subject_spans)
        ]
    candidates = [
        name[slice(*span)]
        for span in spans
        if not any(other != span and _contains_span(other, span) for other in spans)
    ]
    # An exact spelling has priority: the id of 3_run-01 is 3, even if the table also has 1.
    candidates = [text for text in candidates if text in exact_ids] or candidates
    if len(set(map(normalize_id, candidates))) > 1:
        raise InputError(
            f"{name} matches several ids of {TABLE_NAME}: {format_list(candidates)}. "
            f"{PATTERN_REMEDY}"
        )
    return candidates[0] if candidates else ""


def _list_word_runs(name: str, word_pattern: re.Pattern[str]) -> list[Span]:
    """List the span of every run of consecutive words."""
    words = word_pattern.finditer(name)
    return [(first.start(), last.end()) for first, last in combinations_with_replacement(words, 2)]


def _contains_span(outer: Span, inner: Span) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def check_numeric_ids(
    names: Sequence[str], matched_ids: Sequence[str], table_ids: Collection[str], *, subset: bool
) -> list[str]:
    """Reject a bare number that may count visits, as the 2 in P01_2 does. Return any note."""
    normalized_ids = set(map(normalize_id, table_ids))
    number_by_name = {
        name: matched_id
        for name, matched_id in zip(names, matched_ids, strict=True)
        if matched_id.isdecimal() and matched_id != name and not BIDS_SUBJECT.search(name)
    }
    if not number_by_name:
        return []
    remainders = set()
    other_ids = set()
    conflicts = []
    for name, number in number_by_name.items():
        words = WORD.findall(name)
        words.remove(number)
        remainder = " ".join(words)
        remainders.add(remainder)
        for other in NUMBER.findall(remainder):
            if normalize_id(other) in normalized_ids:
                other_ids.add(normalize_id(other))
                if normalize_id(other) != normalize_id(number):
                    conflicts.append(f"In {name}, {number} and {other}")

    # Without `subset`, the ids must cover every row, which other numbers seldom do as well.
    covers_table = not subset and normalized_ids <= set(map(normalize_id, matched_ids))
    used_ids = set(map(normalize_id, number_by_name.values()))
    if conflicts and (not covers_table or len(other_ids) >= len(used_ids)):
        raise InputError(f"{conflicts[0]} are both ids of {TABLE_NAME}. {PATTERN_REMEDY}")
    name, number = next(iter(number_by_name.items()))
    if not covers_table and used_ids & {"0", "1"} and len(used_ids) < len(remainders):
        raise InputError(
            f"In {name}, {number} is an id of {TABLE_NAME}, but may count visits: it has "
            f"{len(used_ids):,} values among the names, and the rest has {len(remainders):,}. "
            f"{PATTERN_REMEDY}"
        )
    if len({tuple(NUMBER.findall(remainder)) for remainder in remainders}) > 1:
        return [f"the names hold several numbers; the id of {name} is {number}"]
    return []


def find_session_indices(name: str, subject_id: str, sessions: Sequence[str]) -> list[int]:
    """Return the indices of the `sessions` that the name states outside its `subject_id`."""
    bids_session = BIDS_SESSION.search(name)
    if bids_session:
        candidates = [bids_session[1]]
    else:
        remainder = name.replace(subject_id, " ", 1)
        candidates = [remainder[slice(*span)] for span in _list_word_runs(remainder, WORD)]
    labels = [session.removeprefix("ses-") for session in sessions]
    for candidate in sorted(candidates, key=len, reverse=True):
        for normalize in (str, _normalize_session):  # an exact spelling has priority
            key = normalize(candidate)
            indices = [index for index, label in enumerate(labels) if normalize(label) == key]
            if indices:
                return indices
    return []


def _normalize_session(label: str) -> str:
    return strip_zero_padding(label).casefold()


def apply_subject_pattern(names: Sequence[str], pattern: str) -> list[str]:
    """Return what a regular expression, or its groups if it has any, matches in each name."""
    try:
        matches = list(map(re.compile(pattern).search, names))
    except re.error as error:
        raise InputError(f"`subject_pattern=` is no regular expression: {error}.") from error
    unmatched_names = [name for name, match in zip(names, matches, strict=True) if not match]
    if unmatched_names:
        raise InputError(
            f"`subject_pattern=` finds nothing in {format_list(unmatched_names, 3)}. Give a "
            "regular expression for the part of every name that is the subject, such as "
            "'scan_(\\d+)'."
        )
    return ["_".join(filter(None, match.groups())) or match[0] for match in matches if match]
