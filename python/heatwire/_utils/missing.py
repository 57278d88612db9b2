"""The one list of spellings that mean a missing value."""

from collections.abc import Collection

from heatwire import _core
from heatwire._utils.validation import is_instance

# In lower case, as pandas, R, BIDS, Excel and SQL write them. The cell parser holds the list.
MISSING_VALUES = frozenset(_core.MISSING_VALUES)


def is_missing(value: object, *, valid_names: Collection[str] = ()) -> bool:
    """Return whether `value` is empty, or prints as one of `MISSING_VALUES`.

    That includes None, NaN, NA and NaT. `valid_names` lists, in lower case, the spellings that
    are ordinary text to the caller, as "none" is in a column of medications.
    """
    if is_instance(value, "pandas.api.typing", "NaTType"):
        return True
    text = str(value).strip().lower()
    if isinstance(value, str) and text in valid_names:
        return False
    return not text or text in MISSING_VALUES
