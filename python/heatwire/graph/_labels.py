"""Node labels, which are unique strings, and node coordinates."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from heatwire._utils.formatting import format_list
from heatwire._utils.types import FloatArray
from heatwire.errors import InputError

Labels = tuple[str, ...]

# A nonnegative integer, perhaps written as a float. Any 18 digits fit in an int64.
INTEGER_LABEL = re.compile(r"\+?([0-9]{1,18})(?:\.0*)?")
# What `make_unique_labels` appends to a repeated label.
DUPLICATE_SUFFIX = re.compile(r"(?<=.)#[0-9]+$")
# The prefix and the first number with which pandas and R label an unnamed axis.
RANGE_INDEX_STYLES = (("", 0), ("", 1), ("V", 1), ("X", 1))
# What a variable or a column of subject ids is called, as `normalize_name` spells it.
SUBJECT_ALIASES = tuple(
    subject + word
    for subject in ("participant", "subject", "subj", "sub", "scan")
    for word in ("id", "ids", "s", "", "names", "list")
)


@lru_cache(maxsize=8)  # every graph of an unlabeled cohort asks for the same tuple
def make_default_labels(n: int) -> Labels:
    """Return "0", "1" and so on, the labels of a matrix of `n` nodes that has none."""
    return tuple(map(str, range(n)))


def format_label(label: object) -> str:
    """Convert a label to text, with canonical whitespace, Unicode form and integer format."""
    if isinstance(label, bytes):
        label = label.decode(errors="replace")
    elif isinstance(label, float) and label.is_integer():
        label = int(label)
    return unicodedata.normalize("NFC", " ".join(str(label).split()))


def normalize_name(label: str) -> str:
    """Keep only letters and digits, in lower case, so that ``Node_1`` equals ``node 1``."""
    return "".join(filter(str.isalnum, label)).lower()


def make_unique_labels(labels: Iterable[object], n: int | None = None) -> Labels:
    """Format `labels`, and number repeated ones as ``name#1``, ``name#2`` and so on.

    Raise `InputError` if `n` is given and is not the number of labels.
    """
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise InputError(f"`labels=` takes one name per node, not {labels!r}.")
    names = [format_label(label) for label in labels]
    if n is not None and n != len(names):
        raise InputError(
            f"There are {len(names):,} labels ({format_list(names, 3)}) for {n:,} nodes. "
            "Give `labels=` one name per node, in the order of the matrix."
        )
    # A numbered label can collide with an existing one, so one pass may not be enough.
    while len(set(names)) < len(names):
        total_counts = Counter(names)
        running_counts: Counter[str] = Counter()
        for index, name in enumerate(names):
            if total_counts[name] > 1:
                running_counts[name] += 1
                names[index] = f"{name}#{running_counts[name]}"
    return tuple(names)


def is_range_index(values: Sequence[str] | FloatArray) -> bool:
    """Return whether `values` count up from 0 or from 1, as the labels of an unnamed axis do.

    Text may also be R's ``V1, V2, ...`` or ``X1, X2, ...``. An array of numbers must not be
    empty; sort it first if its order does not matter.
    """
    if isinstance(values, np.ndarray):
        return bool(values[0] in (0, 1) and (np.diff(values) == 1).all())
    return any(
        all(label == f"{prefix}{number}" for number, label in enumerate(values, start))
        for prefix, start in RANGE_INDEX_STYLES
    )


def parse_integer_labels(labels: Iterable[str]) -> list[int] | None:
    """Parse the labels as nonnegative integers, or return None if any is not one."""
    numbers = []
    for label in labels:
        match = INTEGER_LABEL.fullmatch(label)
        if match is None:
            return None
        numbers.append(int(match[1]))
    return numbers


def argsort_integer_labels(labels: Sequence[str]) -> list[int]:
    """Return the indices that sort integer labels, or the identity order for other labels."""
    indices = list(range(len(labels)))
    numbers = parse_integer_labels(labels)
    if numbers is not None:
        indices.sort(key=numbers.__getitem__)
    return indices


def validate_coordinates(coordinates: object, n: int | None = None) -> FloatArray:
    """Return a read-only float64 copy of `coordinates`, which must have shape (n, 3)."""
    try:
        points = np.array(coordinates, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"`coordinates=` takes x, y and z for each node: {error}.") from error
    if points.shape[1:] != (3,) or n not in (None, len(points)):
        raise InputError(
            f"The coordinates have shape {points.shape}, not ({n or 'n'}, 3). "
            "Give `coordinates=` one row of x, y and z per node."
        )
    if np.isinf(points).any():
        raise InputError(
            "Some values of `coordinates=` are infinite. Use NaN where a position is unknown."
        )
    points.flags.writeable = False
    return points
