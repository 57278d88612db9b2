"""Read the graphs of `heatwire compare` when the file arguments define groups or controls."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from heatwire._utils.formatting import format_list
from heatwire.cohort._deviations import hash_weights
from heatwire.errors import InputError
from heatwire.graph import Graph
from heatwire.graph._align import align_graphs
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._cleaning import CleaningOptions
from heatwire.graph._graph import finalize_graph
from heatwire.graph._labels import DUPLICATE_SUFFIX
from heatwire.graph._matching import BIDS_SESSION, BIDS_SUBJECT, WORD
from heatwire.io._discovery import make_distinct_names
from heatwire.io._loading import ReadOptions, load_clean_graphs

Flags = Mapping[str, object]


class GroupedGraphs(NamedTuple):
    """The graphs, the group of each and, if the pairing was declared, the subject of each."""

    graphs: list[Graph]
    groups: list[str]
    subjects: list[str] | None


def read_groups(
    files: Sequence[Path], flags: Flags, *, paired: bool | None, has_subjects: bool
) -> GroupedGraphs:
    """Read each of `files`, or each named stack of one file, as a group.

    `has_subjects` says that a table or a pattern gives the subjects, so the names need not.
    """
    stack_names = str(flags.get("weight", "")).split(",")
    if len(files) > 1:
        group_names = list(make_distinct_names(list(files)))
        builders = [_load_builders([file], flags) for file in files]
    elif len(stack_names) > 1:
        group_names = stack_names
        builders = [_load_builders(files, {**flags, "weight": name}) for name in stack_names]
    else:
        raise InputError(
            "`group_by_file=True` needs a stack, directory or quoted pattern for each group, or "
            "the names of one file's stacks, as in `weight=control,patient`."
        )
    graphs_by_group = dict(zip(group_names, _align_cohorts(builders, flags), strict=True))
    graphs = [graph for members in graphs_by_group.values() for graph in members]
    groups = [group for group, members in graphs_by_group.items() for _ in members]

    subjects = None
    if paired is not None:
        subjects = _assign_subjects(graphs_by_group, paired=paired)
    elif not has_subjects:
        _reject_undeclared_pairing(graphs, groups)
    if len({graph.name for graph in graphs}) < len(graphs):  # a name occurs in several groups
        graphs = [
            graph.with_name(f"{group}/{graph.name}", is_generated=graph.has_generated_name)
            for graph, group in zip(graphs, groups, strict=True)
        ]
    return GroupedGraphs(graphs, groups, subjects)


def _find_subject(name: str, group: str) -> str:
    """Return the BIDS subject in `name`, or else its words other than the name of its group."""
    bids_subject = BIDS_SUBJECT.search(name)
    if bids_subject:
        return bids_subject[0]
    name = DUPLICATE_SUFFIX.sub("", name)
    words = WORD.findall(name)
    other_words = [word for word in words if word.casefold() != group.casefold()]
    return "_".join(other_words) if 0 < len(other_words) < len(words) else name


def _reject_undeclared_pairing(graphs: Sequence[Graph], groups: Sequence[str]) -> None:
    """Reject a subject in several groups, unless the sessions in the names tell its scans apart."""
    first_index_by_scan: dict[tuple[str, str], int] = {}
    for index, (graph, group) in enumerate(zip(graphs, groups, strict=True)):
        subject = _find_subject(graph.name, group)
        # In control_01 and patient_01, the group is part of the id and the number is only a count.
        is_count = subject.isdecimal() and subject != graph.name
        if graph.has_generated_name or is_count:
            continue
        session = BIDS_SESSION.search(graph.name)
        scan = (subject, session[0] if session else "")
        first_index = first_index_by_scan.setdefault(scan, index)
        if groups[first_index] != group:
            raise InputError(
                f"The groups {groups[first_index]} and {group} both have {subject}. Give "
                "`paired=True` if equal names are scans of one subject, or `paired=False` if they "
                "are different subjects."
            )


def _assign_subjects(graphs_by_group: Mapping[str, list[Graph]], *, paired: bool) -> list[str]:
    """Return each graph's subject. Only `paired` groups share subjects, by name or by index."""
    subjects = []
    for group, members in graphs_by_group.items():
        for index, graph in enumerate(members):
            subject = str(index) if graph.has_generated_name else _find_subject(graph.name, group)
            subjects.append(subject if paired else f"{group}/{subject}")
    if not paired:
        return subjects

    sizes = [len(members) for members in graphs_by_group.values()]
    has_unnamed_stack = any(members[0].has_generated_name for members in graphs_by_group.values())
    if has_unnamed_stack and len(set(sizes)) > 1:
        raise InputError(
            f"`paired=True` pairs stacks without ids in order, but they have {format_list(sizes)} "
            "graphs. Give stacks of equal length, or a table in `participants=`."
        )
    if len(set(subjects)) == len(subjects):
        raise InputError(
            "`paired=True` needs equal names in several groups, but no name occurs twice. Say "
            "which part of a name is the subject with `subject_pattern=` instead."
        )
    return subjects


def read_with_controls(
    files: Sequence[Path], control_files: Sequence[Path], flags: Flags
) -> tuple[list[Graph], list[bool]]:
    """Read each graph once, with whether it is a control. Either set may contain the other."""
    builders = [_load_builders(paths, flags) for paths in (files, control_files)]
    graphs, controls = _align_cohorts(builders, flags)
    # A graph that both arguments name is recognized by its weights.
    graph_hashes = list(map(hash_weights, graphs))
    control_hashes = list(map(hash_weights, controls))
    graph_hash_set = set(graph_hashes)
    control_hash_set = set(control_hashes)
    if control_hash_set < graph_hash_set:
        return graphs, [key in control_hash_set for key in graph_hashes]
    new_controls = [
        control
        for control, key in zip(controls, control_hashes, strict=True)
        if key not in graph_hash_set
    ]
    return graphs + new_controls, [False] * len(graphs) + [True] * len(new_controls)


def _load_builders(paths: Sequence[Path], flags: Flags) -> list[GraphBuilder]:
    return load_clean_graphs(paths, ReadOptions.from_flags(flags), on_error=None)


def _align_cohorts(cohorts: Sequence[Sequence[GraphBuilder]], flags: Flags) -> list[list[Graph]]:
    """Align the nodes of all cohorts with each other, and return the graphs of each."""
    align_graphs([builder for cohort in cohorts for builder in cohort])
    cleaning = CleaningOptions.from_flags(flags)
    return [[finalize_graph(builder, cleaning) for builder in cohort] for cohort in cohorts]
