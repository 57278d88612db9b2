"""Join the graphs, the participants and the model of a study, before any long computation."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from heatwire._utils.formatting import format_list
from heatwire._utils.types import BoolArray
from heatwire.cohort._design import Covariates, Design, build_covariates, build_design
from heatwire.cohort._deviations import DeviationPlan, plan_deviations
from heatwire.cohort._options import ModelOptions
from heatwire.cohort._participant_table import GraphColumns, find_heading
from heatwire.cohort._participants import Participants
from heatwire.cohort._subject_checks import check_retest_measures, check_subject_columns
from heatwire.cohort._variables import (
    CovariatesLike,
    LabelsLike,
    check_series_order,
    get_labels_per_graph,
    get_values_per_graph,
)
from heatwire.errors import InputError
from heatwire.graph import Graph
from heatwire.graph._labels import format_label

ControlsLike = str | int | LabelsLike
Values = TypeVar("Values")


@dataclass(frozen=True)
class Cohort:
    """The graphs that a study uses, under their final names, and what is to be tested on them."""

    graphs: list[Graph]
    subjects: tuple[str, ...]
    design: Design | None
    deviation_plan: DeviationPlan | None
    exclusions: dict[str, int]
    notes: list[str]

    @property
    def has_retests(self) -> bool:
        return 1 < len(set(self.subjects)) < len(self.subjects)


def build_cohort(
    graphs: Sequence[Graph],
    participants: Participants,
    options: ModelOptions,
    controls: ControlsLike | None,
) -> Cohort:
    """Build the design and the plan for the controls, and keep the graphs that they use."""
    options, controls = _select_values(graphs, participants, options, controls)
    graphs = [graphs[index] for index in participants.graph_indices]
    names = participants.names
    has_generated_names = participants.has_generated_names
    has_declared_subjects = options.subjects is not None
    options = _resolve_options(options, participants, controls)
    variables = [options.groups, options.predictor, options.blocks, options.subjects, controls]
    covariate_values = options.split_covariates().values()
    check_series_order(
        [*variables, *covariate_values], names, has_generated_names=has_generated_names
    )

    design, covariates = _build_models(participants, options, has_controls=controls is not None)
    kept_indices = np.arange(len(names))
    notes = list(participants.notes)
    model = design or covariates
    if model:
        kept_indices = model.graph_indices
        notes += model.notes
    kept_graphs = [
        graphs[index].with_name(names[index], is_generated=has_generated_names)
        for index in kept_indices
    ]
    kept_names = [graph.name for graph in kept_graphs]
    all_subjects = _get_values(options.subjects, participants, options, "subjects")
    subjects = get_labels_per_graph(
        [all_subjects[index] for index in kept_indices], kept_names, "`subjects=`"
    )
    groups = design.groups if design else None
    if model and participants.columns and not has_declared_subjects:
        headings = _list_model_headings(participants.columns, options)
        check_subject_columns(
            participants.columns, participants.subjects, participants.id_heading, headings
        )
    check_retest_measures(kept_names, subjects, groups)

    plan = None
    if covariates:
        if np.isscalar(controls):
            is_control = _find_control_group(controls, groups or ())
        else:
            is_control = _read_control_flags(controls, participants, options)[kept_indices]
        rows = np.isin(covariates.graph_indices, kept_indices)
        kept_covariates = replace(covariates, columns=covariates.columns[rows], notes=())
        plan = plan_deviations(kept_graphs, is_control, subjects, kept_covariates)
    if design:
        design = replace(design, graph_indices=np.arange(len(kept_graphs)))
    elif participants.columns and not plan:
        notes.append(
            f"no group test, as `groups=` names none of {format_list(participants.columns)}"
        )
    counts = participants.exclusions | {
        "graphs with a missing value in the model": len(names) - len(kept_graphs)
    }
    exclusions = {reason: count for reason, count in counts.items() if count}
    return Cohort(kept_graphs, subjects, design, plan, exclusions, notes)


def _select_values(
    graphs: Sequence[Graph],
    participants: Participants,
    options: ModelOptions,
    controls: ControlsLike | None,
) -> tuple[ModelOptions, ControlsLike | None]:
    """Reduce each list or array with a value for every graph to those of the selected graphs."""

    def keep_selected(values: Values) -> Values | list[object]:
        if isinstance(values, list | tuple | np.ndarray) and len(values) == len(graphs):
            return [values[index] for index in participants.graph_indices]
        return values

    selected_options = replace(
        options,
        groups=keep_selected(options.groups),
        predictor=keep_selected(options.predictor),
        blocks=keep_selected(options.blocks),
        subjects=keep_selected(options.subjects),
    )
    return selected_options, keep_selected(controls)


def _build_models(
    participants: Participants, options: ModelOptions, *, has_controls: bool
) -> tuple[Design | None, Covariates | None]:
    """Build the design if there is a test, and the covariates if there are controls."""
    names = participants.names
    is_generated = participants.has_generated_names
    model_options = [options.groups, options.predictor, options.formula]
    if not has_controls:  # `build_design` rejects these if there is nothing to adjust
        model_options += [options.covariates, options.blocks]
    design = None
    if any(option is not None for option in model_options):
        design = build_design(names, options, has_generated_names=is_generated)
    covariates = None
    if has_controls:
        covariates = build_covariates(names, options, has_generated_names=is_generated)
    return design, covariates


def _resolve_options(
    options: ModelOptions, participants: Participants, controls: ControlsLike | None
) -> ModelOptions:
    """Add the table, the default subjects and the baseline group to `options`."""
    columns = participants.columns
    if columns is not None:
        options = replace(
            options,
            data=columns,
            groups=_resolve_heading(options.groups, columns, "groups"),
            predictor=_resolve_heading(options.predictor, columns, "predictor"),
            blocks=_resolve_heading(options.blocks, columns, "blocks"),
            subjects=_resolve_heading(options.subjects, columns, "subjects"),
            covariates=_resolve_covariate_headings(options.covariates, columns),
        )
    elif options.data is None:
        _reject_column_names(options, len(participants.names))
    if options.subjects is None:
        options = replace(options, subjects=participants.subjects)

    if np.isscalar(controls):
        return replace(options, baseline=format_label(controls))
    if controls is None or options.groups is None:
        return options
    is_control = _read_control_flags(controls, participants, options)
    groups = _get_values(options.groups, participants, options, "groups")
    return replace(options, baseline=format_label(groups[is_control.argmax()]))


def _resolve_heading(
    value: LabelsLike | None, columns: GraphColumns, option: str
) -> LabelsLike | None:
    return find_heading(columns, value, option) if isinstance(value, str) else value


def _list_covariate_names(covariates: "CovariatesLike | None") -> list[str]:
    """Return `covariates` as a list if it consists of strings, and otherwise an empty list."""
    items = [covariates] if isinstance(covariates, str) else covariates
    if not isinstance(items, list | tuple):
        return []
    names = [item for item in items if isinstance(item, str)]
    return names if len(names) == len(items) else []


def _resolve_covariate_headings(
    covariates: "CovariatesLike | None", columns: GraphColumns
) -> "CovariatesLike | None":
    names = _list_covariate_names(covariates)
    headings = [find_heading(columns, name, "covariates") for name in names]
    return list(dict.fromkeys(headings)) or covariates


def _reject_column_names(options: ModelOptions, graph_count: int) -> None:
    """Reject options that name columns, when there is no table."""
    names = ("groups", "predictor", "blocks", "subjects", "formula")
    offenders = [name for name in names if isinstance(getattr(options, name), str)]
    # As many strings as graphs are the values of one categorical covariate.
    if len(_list_covariate_names(options.covariates)) not in (0, graph_count):
        offenders.append("covariates")
    if offenders:
        raise InputError(f"`{offenders[0]}=` names a column, so `participants=` needs a table.")


def _list_model_headings(headings: Iterable[str], options: ModelOptions) -> list[str]:
    """List the columns that the model uses."""
    formula = options.formula or ""
    used = [name for name in headings if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", formula)]
    values = (options.groups, options.predictor, options.blocks)
    used += [value for value in values if isinstance(value, str)]
    return used + _list_covariate_names(options.covariates)


def _get_values(
    values: object, participants: Participants, options: ModelOptions, option: str
) -> list[object]:
    """Return each graph's value, from a sequence, a mapping or the name of a column."""
    if isinstance(values, str):
        values = options.get_column(values, option)
    return get_values_per_graph(
        values,
        participants.names,
        f"`{option}=`",
        has_generated_names=participants.has_generated_names,
    )


def _find_control_group(controls: object, groups: Sequence[str]) -> BoolArray:
    label = format_label(controls)
    if label not in groups:
        known_groups = format_list(dict.fromkeys(groups)) or "none"
        raise InputError(
            f"`controls=` takes one of the `groups=`: {known_groups}, not {controls!r}."
        )
    return np.asarray(np.array(groups) == label)


def _read_control_flags(
    controls: object, participants: Participants, options: ModelOptions
) -> BoolArray:
    is_control = np.array(_get_values(controls, participants, options, "controls"))
    if is_control.dtype != bool:
        raise InputError("`controls=` takes the name of a group, or true or false for each graph.")
    return is_control
