"""Guards against scans that pass for independent subjects, or for retests, and are not."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from heatwire._utils.arrays import group_indices
from heatwire.cohort._participant_table import GraphColumns
from heatwire.cohort._variables import is_blank
from heatwire.errors import InputError
from heatwire.graph._labels import normalize_name
from heatwire.graph._matching import WORD

# Applies to a heading in lower case, without separators.
SUBJECT_HEADING = re.compile(
    r"(subject|subj|sub|participant|patient|person|individual|animal|mouse|rat|family|fam|twin"
    r"|twinpair|pair)(id|no|nr|num|number|code|name)?"
)
MIN_SUBJECT_COUNT = 3  # two values, as in a column "patient" of yes and no, are groups
# A BIDS entity, or a whole word, that says what the weights measure or which atlas was used.
MEASURE_ENTITY = re.compile(
    r"(?<![^\W_])(?:meas|measure|metric|stat|param|weight|model|desc|atlas|seg|parc|scale)-[^\W_]+"
)
MEASURE_WORD = re.compile(
    r"n?count2?|(mean)?(length|fa|md)|lengths|sift2?|aal\d*|desikan|destrieux|glasser|schaefer\d*"
    r"|brainnetome\d*|gordon\d*"
)


def check_subject_columns(
    columns: GraphColumns, subjects: Sequence[str], id_heading: str, model_headings: Collection[str]
) -> None:
    """Reject a table with an unused column that joins several of `subjects` into one."""
    for heading, cells in columns.table.items():
        if heading in model_headings:
            continue
        values = [cells[rows[0]] for rows in columns.rows]
        subject_counts = Counter(
            value for value, _ in set(zip(values, subjects, strict=True)) if not is_blank(value)
        )
        if len(subject_counts) < MIN_SUBJECT_COUNT or max(subject_counts.values()) == 1:
            continue
        # Sites and groups also occur in names, but they are few and large.
        is_in_names = len(subject_counts) > max(subject_counts.values()) and all(
            _is_name_part(value, subject) for value, subject in zip(values, subjects, strict=True)
        )
        if is_in_names or SUBJECT_HEADING.fullmatch(normalize_name(heading)):
            raise InputError(
                f"The {len(set(subjects)):,} ids in {id_heading} would count as independent "
                f"subjects, but the column {heading} has only {len(subject_counts):,} values. If "
                f'it names the subject or family of each scan, give `subjects="{heading}"`. '
                f'Otherwise give `subjects="{id_heading}"`.'
            )


def _is_name_part(value: str, name: str) -> bool:
    """Return whether `value` occurs in `name` without dividing a number."""
    return bool(value) and bool(re.search(rf"(?<!\d){re.escape(value)}(?!\d)", name))


def check_retest_measures(
    names: Sequence[str], subjects: Sequence[str], groups: Sequence[str] | None
) -> None:
    """Reject scans of one subject and group whose names differ in the measure or the atlas."""
    keys = zip(subjects, groups or [""] * len(names), strict=True)
    for (subject, _), (first, *others) in group_indices(keys).items():
        first_measures = _find_measures(names[first])
        for other in others:
            differences = first_measures ^ _find_measures(names[other])
            if differences:
                example = min(differences)
                raise InputError(
                    f"{names[first]} and {names[other]} would count as two scans of {subject}, but "
                    f"they differ in the measure or atlas ({', '.join(sorted(differences))}). "
                    f"Give the files of one kind, with a quoted pattern such as '*{example}*'."
                )


def _find_measures(name: str) -> set[str]:
    words = WORD.findall(MEASURE_ENTITY.sub("", name))
    measure_words = {word for word in words if MEASURE_WORD.fullmatch(word.lower())}
    return measure_words | set(MEASURE_ENTITY.findall(name))
