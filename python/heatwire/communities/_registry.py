"""The three methods by name, with their options, for `track_communities` and the command."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from heatwire._utils.validation import check_choice
from heatwire.communities._fiedler import hierarchical_fiedler
from heatwire.communities._results import Communities
from heatwire.communities._search import maximize_modularity
from heatwire.communities._spectral import spectral_coordinates
from heatwire.errors import InputError


class Method(NamedTuple):
    """A method's function, and the options that it takes with their defaults."""

    function: Callable[..., Communities]
    defaults: Mapping[str, object]


SCORING_DEFAULTS = {"variant": "standard", "resolution": 1.0}
METHODS = {
    "search": Method(
        maximize_modularity, {**SCORING_DEFAULTS, "exact": False, "n_starts": 8, "seed": 0}
    ),
    "fiedler": Method(
        hierarchical_fiedler, {**SCORING_DEFAULTS, "n_clusters": None, "normalized": False}
    ),
    "spectral": Method(
        spectral_coordinates, {**SCORING_DEFAULTS, "n_clusters": None, "n_starts": 10, "seed": 0}
    ),
}
METHOD_NAMES = {
    "search": "modularity search",
    "fiedler": "hierarchical Fiedler",
    "spectral": "spectral coordinates",
}
# In the order of a saved record.
OPTION_NAMES = ("variant", "resolution", "n_clusters", "normalized", "exact", "n_starts", "seed")


def choose_methods(
    method: str | Sequence[str], options: Mapping[str, object]
) -> dict[str, partial[Communities]]:
    """Return the named methods, each with all of its options bound, defaults included."""
    requested = list(method) if isinstance(method, list | tuple) and method else [method]
    for requested_name in requested:
        check_choice("method", str(requested_name), (*METHODS, "all"))
    names = list(METHODS) if "all" in requested else list(map(str, requested))
    for option, value in options.items():
        # A false value requests nothing, and a deterministic method satisfies any seed.
        if value and option != "seed":
            _check_option_applies(option, names)
    return {name: _bind_options(METHODS[name], options) for name in names}


def _check_option_applies(option: str, method_names: Sequence[str]) -> None:
    """Raise `InputError` unless one of `method_names` takes `option`."""
    supporting = [name for name, method in METHODS.items() if option in method.defaults]
    if set(supporting).isdisjoint(method_names):
        alternatives = " or ".join(f'`method="{name}"`' for name in supporting)
        raise InputError(f"`{option}=` applies only to {alternatives}.")


def _bind_options(method: Method, options: Mapping[str, object]) -> partial[Communities]:
    """Bind each option of `method` to its value in `options`, or else to its default."""
    keywords = {name: options.get(name, default) for name, default in method.defaults.items()}
    return partial(method.function, **keywords)


def get_method_settings(methods: Mapping[str, partial[Communities]]) -> dict[str, Any]:
    """Return the methods and their options for a record; differing values are keyed by method."""
    settings: dict[str, object] = {"method": list(methods)}
    for option in OPTION_NAMES:
        value_by_method = {
            name: method.keywords[option]
            for name, method in methods.items()
            if option in method.keywords
        }
        if not value_by_method:
            continue
        first, *others = value_by_method.values()
        settings[option] = first if all(value == first for value in others) else value_by_method
    return settings
