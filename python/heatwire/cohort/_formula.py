"""Model formulas, which formulaic parses and evaluates.

A formula is Python code, so its text must come from the caller, never from a table or a file.
"""

import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from heatwire._utils.formatting import format_list
from heatwire._utils.types import FloatArray
from heatwire.cohort._coding import Coding, Variable
from heatwire.errors import InputError

if TYPE_CHECKING:
    from formulaic import SimpleFormula
    from formulaic.parser.types import Factor, Term

# formulaic does not report the arguments of stateful transforms, as in bs(age). This pattern skips
# string literals, attributes, function names and keywords, and captures the other names.
NAME_PATTERN = re.compile(
    r"""'[^']*'|"[^"]*"|`(?P<quoted>[^`]+)`|(?<![\w.])(?P<plain>[^\W\d]\w*)\b(?!\s*(\(|=[^=]))"""
)
SYNTAX_ADVICE = (
    'Write only the right-hand side, as in "group * time + age + C(site)". Put backticks around a '
    "name with spaces or symbols, and name repeated subjects in `subjects=`."
)


@dataclass(frozen=True)
class FormulaTerm:
    """A term other than the intercept, and the columns of the table that it uses."""

    name: str
    factors: frozenset[str]
    variables: tuple[str, ...]


class ModelFormula:
    """A parsed formula, with its `terms` and the `codings` that it implies for its variables."""

    def __init__(self, text: str, column_names: Collection[str]) -> None:
        self.text = text
        self.column_names = column_names
        self.parsed = _parse_formula(text, "formula")
        if all(term.degree for term in self.parsed):
            raise InputError(
                f"`formula=` is {text!r}, which has no intercept, so the test would compare the "
                "weights with zero. Remove the 0 or the -1."
            )
        self.terms = [self._convert_term(term) for term in self.parsed if term.degree]
        if not self.terms:
            raise InputError(f"`formula=` is {text!r}, which has no term to test. {SYNTAX_ADVICE}")

        self.codings: dict[str, Coding] = {}
        for factor in (factor for term in self.parsed for factor in term.factors):
            for name in self._list_variables(factor):
                coding = _infer_coding(factor, name)
                is_first_use = name not in self.codings
                is_consistent = is_first_use or self.codings[name] is coding
                self.codings[name] = coding if is_consistent else Coding.TRANSFORMED

    def _list_variables(self, factor: "Factor") -> list[str]:
        """Return the names in `factor`, including unknown ones, which are reported later."""
        if factor.eval_method.value == "lookup":
            return [factor.expr]
        names = [match["quoted"] or match["plain"] for match in NAME_PATTERN.finditer(factor.expr)]
        known_names = [name for name in names if name in self.column_names]
        return list(dict.fromkeys([*known_names, *sorted(map(str, factor.required_variables))]))

    def _convert_term(self, term: "Term") -> FormulaTerm:
        expressions = [factor.expr for factor in term.factors]
        names = [name for factor in term.factors for name in self._list_variables(factor)]
        return FormulaTerm(
            ":".join(expressions), frozenset(expressions), tuple(dict.fromkeys(names))
        )

    def find_term(self, text: str | None) -> FormulaTerm:
        """Return the term that `text` names. ``site`` names ``C(site)`` if nothing else fits."""
        matches = self.terms
        if text is not None:
            matches = [term for term in self.terms if term.name == text] or self._match_terms(text)
        if len(matches) == 1:
            return matches[0]
        problem = "is missing" if text is None else f"is {text!r}"
        raise InputError(
            f"`term=` {problem}, but it must name one term of the formula {self.text!r}: "
            f"{format_list((term.name for term in self.terms), 30)}."
        )

    def _match_terms(self, text: str) -> list[FormulaTerm]:
        parsed_terms = [term for term in _parse_formula(text, "term") if term.degree]
        if len(parsed_terms) != 1:
            return []
        factors = self._convert_term(parsed_terms[0]).factors
        exact_matches = [term for term in self.terms if term.factors == factors]
        return exact_matches or [term for term in self.terms if set(term.variables) == factors]

    def build_columns(self, variables: Mapping[str, Variable]) -> dict[FormulaTerm, FloatArray]:
        """Evaluate the formula, and return the columns of each term."""
        import pandas as pd
        from formulaic.errors import FormulaicWarning

        table = pd.DataFrame({name: variable.values for name, variable in variables.items()})
        for name, variable in variables.items():
            if variable.levels:
                table[name] = pd.Categorical(variable.get_labels(), variable.levels)
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("error", FormulaicWarning)
                matrix = self.parsed.get_model_matrix(table, context={}, na_action="ignore")
            values = np.asarray(matrix, float)
        except Exception as error:  # the caller's code can raise any exception
            raise InputError(
                f"`formula=` is {self.text!r}, which cannot be evaluated. {_get_first_line(error)} "
                f"The table has the columns {format_list(self.column_names, 30)}."
            ) from error

        columns = {}
        for term, indices in matrix.model_spec.term_indices.items():
            if not np.isfinite(values[:, indices]).all():
                raise InputError(
                    f"The term {term} of `formula=` is not finite for every graph. Use a function "
                    "that is defined for all values of its variable."
                )
            if term.degree:
                columns[self._convert_term(term)] = values[:, indices]
        return columns


def _parse_formula(text: object, option: str) -> "SimpleFormula":
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    if not isinstance(text, str):
        raise InputError(f"`{option}=` takes text, not {text!r}.")
    try:
        parsed = Formula(text)
    except (FormulaicError, SyntaxError, ValueError) as error:
        raise InputError(
            f"`{option}=` is {text!r}, which has a syntax error. {_get_first_line(error)} "
            f"{SYNTAX_ADVICE}"
        ) from error
    if not isinstance(parsed, SimpleFormula):
        raise InputError(f"`{option}=` is {text!r}, which has several parts. {SYNTAX_ADVICE}")
    return parsed


def _infer_coding(factor: "Factor", name: str) -> Coding:
    """Return how the variable `name` is to be read for its use in `factor`."""
    if factor.eval_method.value == "lookup":
        return Coding.INFERRED
    is_plain_contrast = factor.expr in (f"C({name})", f"C(`{name}`)")
    return Coding.CATEGORIES if is_plain_contrast else Coding.TRANSFORMED


def _get_first_line(error: Exception) -> str:
    """Return the message without the colored excerpt that formulaic appends."""
    return str(error).partition("\n")[0].rstrip(".") + "."
