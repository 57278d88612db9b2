"""Checks of the options that several calls share."""

import sys

import numpy as np

from heatwire.errors import InputError


def check_choice(option: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise `InputError` unless `value` is None or one of `choices`."""
    if value is not None and not (isinstance(value, str) and value in choices):
        *others, last = map(repr, choices)
        allowed = f"{', '.join(others)} or {last}" if others else last
        raise InputError(f"`{option}=` takes {allowed}, not {value!r}.")


def check_count(option: str, value: object, minimum: int = 1) -> None:
    """Raise `InputError` unless `value` is an integer of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < minimum:
        raise InputError(f"`{option}=` takes a whole number of at least {minimum}, not {value!r}.")


def check_positive(option: str, value: object, unit: str) -> float:
    """Return `value` as a float, or raise `InputError` unless it is finite and positive."""
    if not isinstance(value, int | float | np.integer | np.floating) or not 0 < value < np.inf:
        raise InputError(f"`{option}=` takes a positive number of {unit}, not {value!r}.")
    return float(value)


def is_instance(x: object, module: str, name: str) -> bool:
    """Return whether `x` is an instance of ``module.name``, without importing `module`.

    If the module has not been imported, no instance of its class can exist.
    """
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def is_sparse(x: object) -> bool:
    """Return whether `x` is a SciPy sparse array or matrix."""
    return is_instance(x, "scipy.sparse", "sparray") or is_instance(x, "scipy.sparse", "spmatrix")


def check_encoding(encoding: str | None) -> None:
    """Raise `InputError` unless `encoding` is None or the name of a text encoding."""
    if encoding is None:
        return
    try:
        "text".encode(encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            "`encoding=` takes the name of a text encoding, such as cp1252 or utf-16, "
            f"not {encoding!r}."
        ) from error
