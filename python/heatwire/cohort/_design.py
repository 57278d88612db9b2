"""The design of a test: the tested term, the terms that it is adjusted for, and the clusters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from heatwire._utils.arrays import factorize_labels, group_indices
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.statistics import SIGNIFICANCE_LEVEL
from heatwire._utils.types import FloatArray, IntArray
from heatwire.cohort._bootstrap import count_sign_patterns
from heatwire.cohort._coding import Coding, Variable
from heatwire.cohort._formula import ModelFormula
from heatwire.cohort._model import RANK_TOLERANCE, compute_basis
from heatwire.cohort._options import ModelOptions
from heatwire.cohort._sample import Sample, VariableRequest, make_option_request, read_sample
from heatwire.cohort._variables import format_exclusion_note
from heatwire.errors import InputError

BINARY_LEVEL_COUNT = 2
PAIR_SIZE = 2


@dataclass(frozen=True)
class Term:
    """The columns of one term of the model, and the variables that they are made of."""

    name: str
    columns: FloatArray
    variables: tuple[Variable, ...]


@dataclass(frozen=True, eq=False)
class Design:
    """A validated model. Every array and tuple with a row per graph covers the kept graphs."""

    graph_indices: IntArray  # of the kept graphs among all
    names: tuple[str, ...]
    clusters: IntArray  # the subject or family of each graph, numbered from 0
    term: str
    tested_columns: FloatArray
    nuisance_columns: FloatArray  # without the intercept
    nuisance_terms: tuple[str, ...]  # without the blocks
    blocks_name: str
    formula: str | None
    variable_descriptions: tuple[str, ...]
    levels: tuple[str, ...]  # the groups, or the cells of an interaction; the baseline is first
    group_codes: IntArray  # indices into `levels`, if there are any
    predictor: FloatArray | None  # the term's numeric variable, if it has exactly one
    is_factor: bool  # whether the term is one categorical variable
    permutations: int
    seed: int
    notes: tuple[str, ...]

    def __str__(self) -> str:
        text = self.term
        if self.nuisance_terms:
            text += f" given {format_list(self.nuisance_terms)}"
        return f"{text}, within {self.blocks_name}" if self.blocks_name else text

    @property
    def groups(self) -> tuple[str, ...] | None:
        """The level of each graph."""
        return tuple(self.levels[code] for code in self.group_codes) if self.levels else None

    @property
    def cluster_count(self) -> int:
        return int(self.clusters.max()) + 1

    @property
    def group_sizes(self) -> dict[str, int]:
        """The number of clusters in each group."""
        return {
            level: len(np.unique(self.clusters[self.group_codes == code]))
            for code, level in enumerate(self.levels)
        }

    def select_pair(self, first: int, second: int) -> "Design":
        """Return the design of two groups. Its `graph_indices` are rows of this design."""
        rows = np.flatnonzero(np.isin(self.group_codes, (first, second)))
        is_second = self.group_codes[rows] == second
        return replace(
            self,
            graph_indices=rows,
            names=tuple(self.names[row] for row in rows),
            clusters=np.unique(self.clusters[rows], return_inverse=True)[1],
            tested_columns=is_second[:, None].astype(float),
            nuisance_columns=self.nuisance_columns[rows],
            levels=(self.levels[first], self.levels[second]),
            group_codes=is_second.astype(np.int64),
            notes=(),
        )


@dataclass(frozen=True, eq=False)
class Covariates:
    """The columns to adjust for, without an intercept, with a row for each kept graph."""

    columns: FloatArray
    graph_indices: IntArray
    variable_descriptions: tuple[str, ...]
    notes: tuple[str, ...]


def build_design(
    names: Sequence[str], options: ModelOptions, *, has_generated_names: bool = False
) -> Design:
    """Build the design for the graphs `names`, or raise `InputError` if it cannot be tested."""
    if options.formula is None:
        requests = [_get_tested_request(options), *_list_covariate_requests(options)]
        sample = read_sample(names, requests, options, has_generated_names=has_generated_names)
        tested, *nuisances = map(_convert_to_term, sample.variables)
        if tested.variables[0].levels and options.groups is None:
            raise InputError("`predictor=` takes numbers. For categories, use `groups=`.")
        if not isinstance(options.groups, str) and not isinstance(options.predictor, str):
            tested = replace(tested, name=f"the {tested.name}")
        descriptions = tuple(variable.describe_coding() for variable in sample.variables[1:])
    else:
        formula = ModelFormula(options.formula, options.list_column_names())
        target = formula.find_term(options.term)
        requests = _list_formula_requests(formula, options)
        sample = read_sample(names, requests, options, has_generated_names=has_generated_names)
        terms = _build_formula_terms(formula, sample)
        tested = terms[formula.terms.index(target)]
        # Type II: a term is adjusted for every term that does not contain it.
        nuisances = [
            term
            for term, other in zip(terms, formula.terms, strict=True)
            if not other.factors >= target.factors
        ]
        descriptions = _describe_formula_variables(formula, sample.variables)

    _check_tested_term(tested)
    nuisance_names = [term.name for term in nuisances]
    blocks_name = "" if options.blocks is None else nuisance_names.pop(0)
    levels, group_codes = _find_cells(tested)
    numeric_values = [variable.values for variable in tested.variables if not variable.levels]
    design = Design(
        graph_indices=sample.graph_indices,
        names=sample.names,
        clusters=_merge_matched_pairs(sample.clusters, tested, nuisances),
        term=tested.name,
        tested_columns=tested.columns,
        nuisance_columns=_stack_columns(nuisances, len(sample.names)),
        nuisance_terms=tuple(nuisance_names),
        blocks_name=blocks_name,
        formula=options.formula,
        variable_descriptions=descriptions,
        levels=levels,
        group_codes=group_codes,
        predictor=numeric_values[0] if len(numeric_values) == 1 else None,
        is_factor=len(tested.variables) == 1 and tested.columns.shape[1] == len(levels) - 1,
        permutations=options.permutations,
        seed=options.seed,
        notes=(),
    )
    rank_notes = _check_rank(tested, nuisances, sample.names)
    return replace(design, notes=(*sample.notes, *rank_notes, *_describe_sample_limits(design)))


def build_covariates(
    names: Sequence[str], options: ModelOptions, *, has_generated_names: bool = False
) -> Covariates:
    """Build the covariates and blocks, or the terms that share no variable with the tested one."""
    if options.formula is None:
        requests = _list_covariate_requests(options)
        sample = read_sample(names, requests, options, has_generated_names=has_generated_names)
        terms = list(map(_convert_to_term, sample.variables))
        descriptions = tuple(variable.describe_coding() for variable in sample.variables)
    else:
        formula = ModelFormula(options.formula, options.list_column_names())
        tested_names = set(formula.find_term(options.term).variables)
        requests = _list_formula_requests(formula, options)
        sample = read_sample(names, requests, options, has_generated_names=has_generated_names)
        terms = [
            term
            for term in _build_formula_terms(formula, sample)
            if tested_names.isdisjoint(variable.name for variable in term.variables)
        ]
        used = {variable.name: variable for term in terms for variable in term.variables}
        descriptions = _describe_formula_variables(formula, list(used.values()))
    columns = _stack_columns(terms, len(sample.names))
    return Covariates(columns, sample.graph_indices, descriptions, sample.notes)


def _get_tested_request(options: ModelOptions) -> VariableRequest:
    if (options.groups is None) == (options.predictor is None):
        raise InputError(
            "A test needs either `groups=` or `predictor=`, or else `formula=`. To allow for one "
            "variable while testing another, put it in `covariates=`."
        )
    if options.groups is None:
        return make_option_request(options, "predictor", Coding.NUMBERS)
    return make_option_request(options, "groups", Coding.CATEGORIES)


def _list_covariate_requests(options: ModelOptions) -> list[VariableRequest]:
    """Return the requests for the blocks, if there are any, and then for each covariate."""
    requests = []
    if options.blocks is not None:
        requests.append(make_option_request(options, "blocks", Coding.CATEGORIES))
    for name, values in options.split_covariates().items():
        requests.append(VariableRequest(name, f"the covariate {name}", values, Coding.INFERRED))
    return requests


def _list_formula_requests(formula: ModelFormula, options: ModelOptions) -> list[VariableRequest]:
    return [
        VariableRequest(name, f"the column {name}", options.get_column(name, "formula"), coding)
        for name, coding in formula.codings.items()
    ]


def _convert_to_term(variable: Variable) -> Term:
    return Term(variable.name, variable.build_columns(), (variable,))


def _build_formula_terms(formula: ModelFormula, sample: Sample) -> list[Term]:
    variables = {variable.name: variable for variable in sample.variables}
    columns = formula.build_columns(variables)
    return [
        Term(term.name, columns[term], tuple(variables[name] for name in term.variables))
        for term in formula.terms
    ]


def _describe_formula_variables(
    formula: ModelFormula, variables: Sequence[Variable]
) -> tuple[str, ...]:
    descriptions = []
    for variable in variables:
        is_transformed = formula.codings[variable.name] is Coding.TRANSFORMED
        descriptions.append(variable.describe_coding("numbers" if is_transformed else "one slope"))
    return tuple(descriptions)


def _stack_columns(terms: Sequence[Term], row_count: int) -> FloatArray:
    return np.hstack([np.empty((row_count, 0)), *(term.columns for term in terms)])


def _find_cells(term: Term) -> tuple[tuple[str, ...], IntArray]:
    """Return the combinations of the term's categories, and each graph's index among them."""
    is_interaction = len(term.variables) > 1
    factors = [
        variable
        for variable in term.variables
        if variable.levels
        or (is_interaction and len(np.unique(variable.values)) == BINARY_LEVEL_COUNT)
    ]
    if not factors:
        return (), np.zeros(len(term.columns), np.int64)
    keys = list(zip(*(factor.values.tolist() for factor in factors), strict=True))
    labels = map(", ".join, zip(*(factor.get_labels() for factor in factors), strict=True))
    label_by_key = dict(sorted(set(zip(keys, labels, strict=True))))
    codes = factorize_labels([*label_by_key, *keys])[1][len(label_by_key) :]
    return tuple(label_by_key.values()), codes


def _merge_matched_pairs(clusters: IntArray, tested: Term, nuisances: Sequence[Term]) -> IntArray:
    """Make one cluster of two graphs that alone share a category, and differ in the tested term.

    Their residuals are opposite, so separate signs would cancel them in half of the resamples.
    """
    merged = clusters.copy()
    for term in nuisances:
        if len(term.variables) != 1 or not term.variables[0].levels:
            continue
        for rows in group_indices(term.variables[0].values.tolist()).values():
            if len(rows) == PAIR_SIZE and np.ptp(tested.columns[rows], axis=0).any():
                first, second = merged[rows]
                merged[merged == second] = first
    return factorize_labels(merged.tolist())[1]


def _check_tested_term(tested: Term) -> None:
    for variable in tested.variables:
        if len(variable.levels) == 1:
            raise InputError(
                f"Every graph has the value {variable.levels[0]!r} of {tested.name}. A test needs "
                "two or more."
            )
        if len(variable.levels) == len(variable.values):
            raise InputError(
                f"Each of the {len(variable.values):,} graphs is in a group of its own. Give "
                "`groups=` categories that several subjects share, or use `predictor=` for numbers."
            )
        if np.ptp(variable.values) == 0:
            raise InputError(
                f"Every graph has the value {variable.values[0]:g} of {tested.name}. A test needs "
                "numbers that vary."
            )


def _check_rank(tested: Term, nuisances: Sequence[Term], names: Sequence[str]) -> list[str]:
    """Raise `InputError` unless the tested term can be estimated, and return notes on the rest."""
    graph_count, tested_count = tested.columns.shape
    tested_columns = tested.columns - tested.columns.mean(axis=0)
    basis = compute_basis(np.ones((graph_count, 1)))
    if not 0 < tested_count == compute_basis(tested_columns, basis).shape[1]:
        raise InputError(
            f"The term {tested.name} is rank deficient: some combination of its categories has no "
            "graph, or its variable has too few distinct values. Merge categories, or test a "
            "simpler term."
        )

    redundant_names = []
    for term in nuisances:
        added = compute_basis(term.columns - term.columns.mean(axis=0), basis)
        if not added.size:
            redundant_names.append(term.name)
        basis = np.hstack([basis, added])
        if basis.shape[1] + tested_count >= graph_count:
            raise InputError(
                f"With {term.name}, the model has more columns than {graph_count:,} graphs can "
                "support. Use fewer covariates or categories, or add subjects."
            )
        if compute_basis(tested_columns, basis).shape[1] < tested_count:
            raise InputError(
                f"The model is rank deficient: {term.name} repeats {tested.name}, wholly or in "
                "part, alone or with the terms before it. Leave it out, or merge categories so "
                "that every combination has graphs."
            )

    notes = []
    if redundant_names:
        listing = format_list(redundant_names)
        notes.append(f"terms that are constant, or that the model already holds: {listing}")
    is_fitted_exactly = np.vecdot(basis, basis) > 1 - RANK_TOLERANCE
    if is_fitted_exactly.any():
        reason = "from the tests, with nothing to compare in their block or category"
        notes.append(format_exclusion_note(reason, list(compress(names, is_fitted_exactly))))
    return notes


def _describe_sample_limits(design: Design) -> Iterator[str]:
    if design.cluster_count == 1:
        raise InputError(
            "`subjects=` gives every graph the same subject, but a test needs independent "
            "subjects. Add subjects, or correct `subjects=`."
        )
    single_groups = [group for group, size in design.group_sizes.items() if size == 1]
    if single_groups:
        yield (
            "groups with a single subject, whose spread cannot be estimated: "
            f"{format_list(single_groups)}"
        )
    min_p_value = 1 / count_sign_patterns(design.cluster_count)
    if min_p_value >= SIGNIFICANCE_LEVEL:
        yield (
            f"too few subjects for any p-value below {SIGNIFICANCE_LEVEL}: with "
            f"{format_count(design.cluster_count, 'subject')}, the least is {min_p_value:.3g}"
        )
    elif 1 / (design.permutations + 1) >= SIGNIFICANCE_LEVEL:
        yield f"too few `permutations=` for any p-value below {SIGNIFICANCE_LEVEL}"
