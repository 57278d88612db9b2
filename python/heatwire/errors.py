"""The errors that heatwire raises for invalid input and missing dependencies."""

import importlib
from types import ModuleType

# What pip must be given, for the packages that are imported under another name.
REQUIREMENT_BY_PACKAGE = {"sklearn": "scikit-learn", "distributed": '"dask[distributed]"'}


class InputError(ValueError):
    """The input cannot be used as it is; the message names the cause and the remedy.

    Write an option in the message as `name=` or `name="value"`, backticks included.
    The command line shows it as the matching flag.
    """


class MissingExtraError(ImportError):
    """A feature needs an optional dependency that is not installed."""


def format_error(error: Exception) -> str:
    """Format an error for users. An `OSError` gives its file name and cause, without errno."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def import_extra(module: str, extra: str | None = None) -> ModuleType:
    """Import an optional dependency, which heatwire's `extra` brings, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        requirement = REQUIREMENT_BY_PACKAGE.get(package, package)
        origin = f" (heatwire's '{extra}' extra)" if extra else ""
        raise MissingExtraError(
            f"This needs {package}{origin}, which is not installed. "
            f"Install it with: pip install {requirement}"
        ) from error
