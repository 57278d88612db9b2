"""Find heatwire's public functions and classes, for the tests of docstrings and for the site."""

import functools
import importlib
import inspect

# An object is documented under the first of these modules that exports it.
PUBLIC_MODULES = [
    "heatwire",
    "heatwire.io",
    "heatwire.io.recordings",
    "heatwire.diffusion",
    "heatwire.cohort",
    "heatwire.cohort.transformers",
    "heatwire.communities",
    "heatwire.plot",
    "heatwire.report",
    "heatwire.synthetic",
]


@functools.cache
def find_public_objects():
    """Return each public function and class by its dotted name."""
    names = {}
    for module in map(importlib.import_module, PUBLIC_MODULES):
        for name, value in inspect.getmembers(module, callable):
            if is_exported(module, name):
                names.setdefault(value, f"{module.__name__}.{name}")
    return {name: value for value, name in names.items()}


def is_exported(module, name):
    if hasattr(module, "__all__"):
        return name in module.__all__
    defining_module = getattr(getattr(module, name), "__module__", None)
    return defining_module == module.__name__ and not name.startswith("_")


def list_heatwire_bases(cls):
    """List `cls` and those of its base classes that heatwire defines."""
    return [base for base in cls.__mro__ if base.__module__.startswith("heatwire")]


def find_public_members(cls):
    """Return the public methods and properties of `cls` by name, inherited ones included."""
    return {
        name: member
        for base in reversed(list_heatwire_bases(cls))
        for name, member in vars(base).items()
        if not name.startswith("_")
        and (inspect.isroutine(member) or isinstance(member, property))
        and name not in getattr(cls, "__dataclass_fields__", ())
    }
