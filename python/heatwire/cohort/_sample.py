"""The graphs that take part in a test, with their variables and clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from heatwire._utils.arrays import factorize_labels
from heatwire._utils.formatting import format_list
from heatwire._utils.types import BoolArray, IntArray
from heatwire.cohort._coding import (
    Coding,
    RawVariable,
    Variable,
    check_spelling,
    find_missing,
    read_variable,
)
from heatwire.cohort._options import ModelOptions, convert_to_labels
from heatwire.cohort._variables import (
    check_series_order,
    format_exclusion_note,
    get_values_per_graph,
)
from heatwire.errors import InputError
from heatwire.graph._labels import format_label


@dataclass(frozen=True)
class VariableRequest:
    """A variable as the caller gave it. `source` describes it in errors."""

    name: str
    source: str
    values: object
    coding: Coding


@dataclass(frozen=True)
class Sample:
    """The graphs without missing values. `variables` is in the order of the requests."""

    graph_indices: IntArray
    names: tuple[str, ...]
    clusters: IntArray
    variables: list[Variable]
    notes: tuple[str, ...]


def make_option_request(options: ModelOptions, option: str, coding: Coding) -> VariableRequest:
    """Return the request for an option that holds values, or the name of a column."""
    values = getattr(options, option)
    if isinstance(values, str):
        column = options.get_column(values, option)
        return VariableRequest(values, f"the column {values}", column, coding)
    return VariableRequest(option, f"`{option}=`", values, coding)


def read_sample(
    names: Sequence[str],
    requests: Sequence[VariableRequest],
    options: ModelOptions,
    *,
    has_generated_names: bool,
) -> Sample:
    """Match the variables to the graphs `names`, handle missing values, and read the rest."""
    requests = _apply_declared_codings(requests, options)
    variable_count = len(requests)
    if options.subjects is not None:
        requests.append(make_option_request(options, "subjects", Coding.CATEGORIES))
    columns = [request.values for request in requests]
    check_series_order(columns, names, has_generated_names=has_generated_names)

    raw_variables = []
    for request in requests:
        cells = get_values_per_graph(
            request.values, names, request.source, has_generated_names=has_generated_names
        )
        raw_variables.append(RawVariable(request.name, request.source, cells, request.coding))

    is_complete = np.ones(len(names), bool)
    notes = []
    for position, raw in enumerate(raw_variables):
        # The id of a subject may equal a code, such as 99.
        codes = convert_to_labels(options.missing_codes) if position < variable_count else []
        is_missing = find_missing(raw, codes)
        if is_missing.any():
            notes.append(_describe_incomplete_graphs(raw, names, is_missing, options))
            is_complete &= ~is_missing
    if not is_complete.any():
        raise InputError(
            f"`drop_incomplete=True` leaves out all {len(names):,} graphs, so none is left to "
            "test. Remove the variables with the most missing values from the model."
        )

    kept_names = tuple(compress(names, is_complete))
    raw_variables = [
        replace(raw, cells=list(compress(raw.cells, is_complete))) for raw in raw_variables
    ]
    clusters = np.arange(len(kept_names))
    if options.subjects is not None:
        clusters = _read_clusters(raw_variables.pop())
    variables = [
        read_variable(raw, kept_names, clusters, decimal=options.decimal, baseline=options.baseline)
        for raw in raw_variables
    ]
    return Sample(np.flatnonzero(is_complete), kept_names, clusters, variables, tuple(notes))


def _apply_declared_codings(
    requests: Sequence[VariableRequest], options: ModelOptions
) -> list[VariableRequest]:
    """Apply `categorical`, `continuous` and pandas' categorical dtype."""
    known_names = [request.name for request in requests] + options.list_column_names()
    declared_codings: dict[str, Coding] = {}
    for option, coding in (("categorical", Coding.CATEGORIES), ("continuous", Coding.CONTINUOUS)):
        for name in convert_to_labels(getattr(options, option)):
            if name not in known_names:
                raise InputError(
                    f"`{option}=` names {name!r}, which is not a variable. Give one of "
                    f"{format_list(dict.fromkeys(known_names), 30)}."
                )
            if name in declared_codings and declared_codings[name] is not coding:
                raise InputError(f"`categorical=` and `continuous=` both name {name!r}. Keep one.")
            declared_codings[name] = coding

    coded_requests = []
    for request in requests:
        coding = request.coding
        has_category_dtype = str(getattr(request.values, "dtype", "")) == "category"
        if has_category_dtype and coding is not Coding.NUMBERS:
            coding = Coding.CATEGORIES
        if request.coding is not Coding.CATEGORIES:
            coding = declared_codings.get(request.name, coding)
        coded_requests.append(replace(request, coding=coding))
    return coded_requests


def _describe_incomplete_graphs(
    variable: RawVariable, names: Sequence[str], is_missing: BoolArray, options: ModelOptions
) -> str:
    """Return the note on the graphs that are dropped, or raise `InputError` if none may be."""
    incomplete_names = list(compress(names, is_missing))
    if not options.drop_incomplete:
        raise InputError(
            f"There is no value for {format_list(incomplete_names)} in {variable.source}. Fill in "
            "the values, or give `drop_incomplete=True` to leave out those graphs."
        )
    reason = f"from the tests, with no value in {variable.source}"
    return format_exclusion_note(reason, incomplete_names)


def _read_clusters(subjects: RawVariable) -> IntArray:
    labels, clusters = factorize_labels(map(format_label, subjects.cells))
    if len(labels) < len(clusters):  # otherwise the labels may be just the names of the graphs
        check_spelling(labels, subjects.source)
    return clusters
