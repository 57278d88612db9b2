"""Read the cells of a variable as numbers or as categories, and reject doubtful codings."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import compress

import numpy as np

from heatwire._utils.arrays import factorize_labels
from heatwire._utils.formatting import format_list
from heatwire._utils.missing import is_missing
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire.cohort._variables import is_blank
from heatwire.errors import InputError
from heatwire.graph._labels import format_label
from heatwire.graph._matching import strip_zero_padding

# For each decimal mark, a number whose thousands are grouped by the other mark.
GROUPED_NUMBER_PATTERNS = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
HUNDREDS_PATTERN = re.compile(r"[+-]?\d{3}")  # beside 950, the cell 1.020 may mean 1020
QUANTITY_PATTERN = re.compile(r"\d+(?:[.,]\d+)? ?(?P<unit>[^\W\d_]+|%)")  # 020Y, 35 years
WORD_SEPARATOR_PATTERN = re.compile(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])")

# The numbers that surveys and databases store for a missing value: -1, 99, -999, 8888, 9997...
NUMERIC_CODE_PATTERN = re.compile(r"-?(66+|77+|88+|99+[6-9]?|9[78]|3276[78])(\.9+)?|-[1-9]|-10+")
# Only these are implausible as the label of a category.
CATEGORY_CODE_PATTERN = re.compile(r"-9+|999+")
# Such a number is suspect if it lies this many standard deviations outside the other values.
MIN_CODE_GAP = 3

MIN_LEVEL_COUNT = 3  # with two values, a slope and categories are the same model
MAX_ARBITRARY_LEVEL_COUNT = 8  # more distinct integers are taken for measurements, such as ages
MAX_ENUMERATED_LEVEL_COUNT = 30  # unless they count from 0 or 1, as the sites of a consortium do
MIN_SUBJECTS_PER_LEVEL = 2  # on average; values that seldom repeat are not categories


class Coding(Enum):
    """How the caller asked for a variable to be read."""

    CATEGORIES = auto()
    CONTINUOUS = auto()  # numbers, each declared to be a measurement
    NUMBERS = auto()  # numbers, of which some may be undeclared codes for a missing value
    TRANSFORMED = auto()  # as the cells suggest; a function in a formula decides the model
    INFERRED = auto()  # as the cells suggest, unless they fit both readings


@dataclass(frozen=True)
class RawVariable:
    """A cell for each graph. `source` describes the variable in errors."""

    name: str
    source: str
    cells: Sequence[object]
    coding: Coding


@dataclass(frozen=True)
class Variable:
    """A number for each graph: a measurement, or an index into `levels` if there are any."""

    name: str
    values: FloatArray
    levels: tuple[str, ...] = ()

    def get_labels(self) -> list[str]:
        """Return each graph's value as text."""
        if self.levels:
            return [self.levels[int(code)] for code in self.values]
        return list(map(format_label, self.values))

    def build_columns(self) -> FloatArray:
        """Return one column of numbers, or an indicator column for each level but the first."""
        if self.levels:
            return np.asarray(self.values[:, None] == np.arange(1, len(self.levels)), float)
        return self.values[:, None]

    def describe_coding(self, numeric_model: str = "one slope") -> str:
        """Return the name with the levels or the range, such as ``sex (F, M)``."""
        if self.levels:
            return f"{self.name} ({format_list(self.levels)})"
        value_range = f"from {self.values.min():g} to {self.values.max():g}"
        return f"{self.name} ({numeric_model}, {value_range})"


def find_missing(variable: RawVariable, missing_codes: Sequence[str]) -> BoolArray:
    """Return the mask of the cells that are blank or equal to one of `missing_codes`."""
    code_keys = set(map(_make_spelling_key, missing_codes))
    labels, indices = factorize_labels(
        "" if cell is None else format_label(cell) for cell in variable.cells
    )
    is_absent = np.array(
        [is_blank(label) or _make_spelling_key(label) in code_keys for label in labels]
    )
    if variable.coding is not Coding.CATEGORIES:
        # Among numbers, "none" and "-" cannot be categories.
        is_absent_number = is_absent | np.array(list(map(is_missing, labels)))
        present_labels = list(compress(labels, ~is_absent_number))
        if present_labels and all(map(_is_number, present_labels)):
            is_absent = is_absent_number
    return np.asarray(is_absent[indices])


def read_variable(
    variable: RawVariable,
    names: Sequence[str],
    clusters: IntArray,
    *,
    decimal: str | None,
    baseline: str | None,
) -> Variable:
    """Convert the cells of the graphs `names`, of which none is missing."""
    if variable.coding is Coding.CATEGORIES:
        return _read_categories(variable, names, baseline)
    cell_by_label = {format_label(cell): cell for cell in variable.cells}
    words = [label for label, cell in cell_by_label.items() if not _is_number(cell)]
    if len(words) == len(cell_by_label):
        if variable.coding in (Coding.NUMBERS, Coding.CONTINUOUS):
            raise InputError(
                f"Expected numbers in {variable.source}, but it has {words[0]!r}. For words, use "
                "`groups=` or `categorical=`."
            )
        _check_no_units(variable, words)
        return _read_categories(variable, names, baseline)
    if words:
        raise InputError(
            f"There are numbers in {variable.source}, but also "
            f"{format_list(words, 3)}. Correct those cells, list them in "
            f'`missing_codes=`, or give `categorical="{variable.name}"` if all are categories.'
        )

    values = _read_numbers(variable, decimal)
    if variable.coding is not Coding.CONTINUOUS:
        _check_no_numeric_code(variable, values, names)
    if variable.coding is Coding.INFERRED:
        _check_no_numbered_levels(variable, values, clusters)
    return Variable(variable.name, values)


def _read_categories(variable: RawVariable, names: Sequence[str], baseline: str | None) -> Variable:
    """Number the labels in order of appearance, with `baseline` first."""
    labels = list(map(format_label, variable.cells))
    leading_labels = [baseline] if baseline is not None and baseline in labels else []
    levels, codes = factorize_labels([*leading_labels, *labels])
    check_spelling(levels, variable.source)
    for level in filter(CATEGORY_CODE_PATTERN.fullmatch, map(strip_zero_padding, levels)):
        is_code = np.array([strip_zero_padding(label) == level for label in labels])
        description = _describe_code(variable, level, names, is_code)
        raise InputError(f"{description} If it is a category, give it another label.")
    return Variable(variable.name, codes[len(leading_labels) :].astype(float), levels)


def check_spelling(levels: Sequence[str], source: str) -> None:
    """Reject labels that differ only in case, separators between words or zero padding."""
    level_by_key: dict[str, str] = {}
    for level in levels:
        first_level = level_by_key.setdefault(_make_spelling_key(level), level)
        if first_level != level:
            raise InputError(
                f"{first_level!r} and {level!r} in {source} look like one label spelled two ways. "
                "Use one spelling, or clearly different labels."
            )


def _make_spelling_key(label: str) -> str:
    text = unicodedata.normalize("NFKC", label).casefold().replace(",", ".")
    return WORD_SEPARATOR_PATTERN.sub("", strip_zero_padding(text).rstrip("."))


def _parse_number(cell: object, decimal: str) -> float | None:
    """Return `cell` as a number, or None if it is none with the decimal mark `decimal`."""
    if isinstance(cell, int | float | np.integer | np.floating | np.bool_):
        return float(cell)
    text = format_label(cell)
    thousands_separator = "," if decimal == "." else "."
    if GROUPED_NUMBER_PATTERNS[decimal].fullmatch(text):
        text = text.replace(thousands_separator, "")
    if thousands_separator in text or "_" in text:  # `float` would read the label 1_2 as 12
        return None
    try:
        return float(text.replace(decimal, "."))
    except ValueError:
        return None


def _is_number(cell: object) -> bool:
    return any(_parse_number(cell, mark) is not None for mark in ".,")


def _read_numbers(variable: RawVariable, decimal: str | None) -> FloatArray:
    """Parse the cells with one decimal mark. `decimal` decides if both marks fit them all."""
    readings = {}
    unreadable_cells = []
    for mark in ".,":
        numbers = [_parse_number(cell, mark) for cell in variable.cells]
        if None in numbers:
            unreadable_cells.append(repr(format_label(variable.cells[numbers.index(None)])))
        else:
            readings[mark] = np.array(numbers, float)
    if not readings:
        raise InputError(
            f"The decimal mark in {variable.source} is not the same throughout: see "
            f"{' and '.join(unreadable_cells)}. Use one decimal mark for every number."
        )
    if len(readings) > 1 and decimal is None:
        _check_no_ambiguous_separator(variable)
    values = readings.get(decimal or ".", next(iter(readings.values())))
    if not np.isfinite(values).all():
        raise InputError(f"There is an infinity in {variable.source}. Give only finite numbers.")
    return values


def _check_no_ambiguous_separator(variable: RawVariable) -> None:
    """Reject a comma, or a point beside plain hundreds, in cells that fit both decimal marks."""
    texts = [format_label(cell) for cell in variable.cells if isinstance(cell, str | bytes)]
    separators = ",." if any(map(HUNDREDS_PATTERN.fullmatch, texts)) else ","
    for text in texts:
        for separator in separators:
            if separator in text:
                raise InputError(
                    f"The {separator!r} in {text!r} in {variable.source} may be a decimal mark or "
                    'a thousands separator. Give the decimal mark with `decimal=","` or '
                    '`decimal="."`.'
                )


def _check_no_units(variable: RawVariable, levels: Sequence[str]) -> None:
    """Reject words that are all numbers with a unit, as DICOM's ages are."""
    matches = list(filter(None, map(QUANTITY_PATTERN.fullmatch, levels)))
    if len(matches) == len(levels) >= MIN_LEVEL_COUNT:
        raise InputError(
            f"The values of {variable.source} look like numbers with a unit: "
            f"{format_list(levels, 3)}. Remove {matches[0]['unit']!r} to fit one slope, or give "
            f'`categorical="{variable.name}"` if they are categories.'
        )


def _check_no_numeric_code(variable: RawVariable, values: FloatArray, names: Sequence[str]) -> None:
    """Reject a conventional code for a missing value that lies apart from the other values."""
    candidates = [
        value
        for value in np.unique(values).tolist()
        if NUMERIC_CODE_PATTERN.fullmatch(format_label(value))
    ]
    others = values[~np.isin(values, candidates)]
    if len(np.unique(others)) <= 1:  # such as a contrast of -1 and 1
        return
    margin = MIN_CODE_GAP * others.std()
    for candidate in candidates:
        is_distant = not others.min() - margin <= candidate <= others.max() + margin
        if is_distant or candidate < 0 <= others.min():
            is_code = values == candidate
            description = _describe_code(variable, format_label(candidate), names, is_code)
            raise InputError(
                f'{description} If it is a measurement, give `continuous="{variable.name}"`.'
            )


def _describe_code(
    variable: RawVariable, code: str, names: Sequence[str], is_code: BoolArray
) -> str:
    coded_names = format_list(compress(names, is_code))
    return (
        f"The value {code} of {coded_names} in {variable.source} looks like a code for a missing "
        f'value. To leave out those graphs, give `missing_codes="{code}"` and '
        "`drop_incomplete=True`."
    )


def _check_no_numbered_levels(
    variable: RawVariable, values: FloatArray, clusters: IntArray
) -> None:
    """Reject a few repeated whole numbers, which may stand for categories."""
    levels = np.unique(values)
    is_enumeration = levels[0] in (0, 1) and levels[-1] <= 2 * len(levels)
    max_count = MAX_ENUMERATED_LEVEL_COUNT if is_enumeration else MAX_ARBITRARY_LEVEL_COUNT
    if not MIN_LEVEL_COUNT <= len(levels) <= max_count or (levels % 1).any():
        return
    # Repeated scans of one subject do not count as repeats of a value.
    occurrence_count = len(set(zip(clusters.tolist(), values.tolist(), strict=True)))
    if occurrence_count >= MIN_SUBJECTS_PER_LEVEL * len(levels):
        raise InputError(
            f"There are only a few repeated whole numbers in {variable.source}: "
            f"{format_list(map(format_label, levels))}. Are they categories, or a quantity with "
            f'one slope? Give `categorical="{variable.name}"` or `continuous="{variable.name}"`.'
        )
