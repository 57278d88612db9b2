"""Match each graph of a cohort to its own lesion, by the subject id in their names."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from heatwire._utils.arrays import group_indices
from heatwire._utils.formatting import format_list
from heatwire._utils.notes import make_exclusion_note
from heatwire.errors import InputError
from heatwire.graph import Graph
from heatwire.graph._labels import make_unique_labels
from heatwire.graph._matching import BIDS_SESSION, BIDS_SUBJECT, WORD, strip_zero_padding


class SubjectId(NamedTuple):
    """The subject that a name states, and its BIDS session or ""."""

    subject: str
    session: str = ""


def match_lesions(
    lesions: object, graphs: Sequence[Graph]
) -> tuple[list[dict[str, object]], list[str]]:
    """Return each graph's own entry of the mapping `lesions`, and a note on unused entries."""
    if not isinstance(lesions, Mapping):
        raise InputError(
            "`per_subject=True` needs a lesion for each graph. Give `tracts=` or `regions=` a "
            "mapping from subject ids to lesions."
        )
    names = make_unique_labels(lesions)
    graph_names = [graph.name for graph in graphs]
    matches = find_subject_lesions(names, graph_names)
    for graph_name, indices in zip(graph_names, matches, strict=True):
        if len(indices) > 1:
            raise InputError(
                f"{graph_name} matches several lesions: "
                f"{format_list(names[index] for index in indices)}. Give one for each graph."
            )
    unmatched = [name for name, indices in zip(graph_names, matches, strict=True) if not indices]
    if unmatched:
        raise InputError(
            f"With `per_subject=True`, no lesion matches {format_list(unmatched)}. The lesions are "
            f"{format_list(names, 4)}. Name each lesion as its graph, or leave out those graphs."
        )

    values = list(lesions.values())
    subject_lesions = [{names[index]: values[index]} for (index,) in matches]
    used_indices = {index for (index,) in matches}
    unused = [name for index, name in enumerate(names) if index not in used_indices]
    if not unused:
        return subject_lesions, []
    return subject_lesions, [
        make_exclusion_note(f"lesions that match no graph ({', '.join(unused)})")
    ]


def find_subject_lesions(
    lesion_names: Sequence[str], graph_names: Sequence[str]
) -> list[list[int]]:
    """Return, for each graph, the indices of the lesions with its name, or else with its id."""
    indices_by_name = group_indices(lesion_names)
    indices_by_id = group_indices(_extract_ids(lesion_names))
    matches = []
    for name, subject_id in zip(graph_names, _extract_ids(graph_names), strict=True):
        # A lesion without a session applies to every session of its subject.
        id_matches = indices_by_id.get(subject_id, indices_by_id.get(SubjectId(subject_id.subject)))
        matches.append(indices_by_name.get(name) or id_matches or [])
    return matches


def _extract_ids(names: Sequence[str]) -> list[SubjectId]:
    """Return the BIDS subject of each name, or else its words between those that all share."""
    word_lists = [WORD.findall(name) for name in names]
    prefix_length = _count_common_words(word_lists)
    suffix_length = _count_common_words([words[prefix_length:][::-1] for words in word_lists])
    ids = []
    for name, words in zip(names, word_lists, strict=True):
        subject = BIDS_SUBJECT.search(name)
        session = BIDS_SESSION.search(name)
        id_words = "_".join(words[prefix_length : len(words) - suffix_length]) or name
        subject_text = subject[1] if subject else id_words
        session_text = session[1] if subject and session else ""
        ids.append(SubjectId(strip_zero_padding(subject_text), strip_zero_padding(session_text)))
    return ids


def _count_common_words(word_lists: list[list[str]]) -> int:
    """Count the words with which all of `word_lists` start."""
    columns = zip(*word_lists, strict=False)
    return len(list(takewhile(lambda words: len(set(words)) == 1, columns)))
