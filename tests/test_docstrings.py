"""Every public function and class documents all of its parameters and fields."""

import dataclasses
import inspect
import re

import pytest

from public_api import find_public_members, find_public_objects, list_heatwire_bases

PUBLIC_CLASSES = {
    name: value for name, value in find_public_objects().items() if inspect.isclass(value)
}
SECTION_PATTERN = re.compile(r"^([A-Z][\w ]+)\n-{3,}\n", re.MULTILINE)
ENTRY_PATTERN = re.compile(r"^([\w*][\w*, ]*?)(?: : .*)?\n +\S", re.MULTILINE)


def find_public_functions():
    functions = {
        name: value for name, value in find_public_objects().items() if name not in PUBLIC_CLASSES
    }
    for class_name, cls in PUBLIC_CLASSES.items():
        for name in find_public_members(cls):
            if inspect.isroutine(getattr(cls, name)) and callable(getattr(cls, name)):
                functions[f"{class_name}.{name}"] = getattr(cls, name)
    return functions


def list_described_names(value, titles):
    """List the names that have a description in the docstring's sections with those `titles`."""
    _, *parts = SECTION_PATTERN.split(inspect.getdoc(value) or "")
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    entries = ENTRY_PATTERN.findall("\n".join(sections.get(title, "") for title in titles))
    return [name.lstrip("*") for entry in entries for name in entry.split(", ")]


@pytest.mark.parametrize("name", find_public_functions())
def test_docstring_describes_exactly_the_parameters(name):
    function = find_public_functions()[name]
    actual = list_described_names(function, ["Parameters", "Other Parameters"])
    expected = set(inspect.signature(function).parameters) - {"self"}
    assert inspect.getdoc(function)
    assert sorted(actual) == sorted(expected)


@pytest.mark.parametrize("name", PUBLIC_CLASSES)
def test_docstring_describes_every_field(name):
    cls = PUBLIC_CLASSES[name]
    if dataclasses.is_dataclass(cls):
        fields = [field.name for field in dataclasses.fields(cls)]
    else:
        fields = [] if issubclass(cls, Exception) else inspect.signature(cls).parameters
    described = [
        field
        for base in list_heatwire_bases(cls)
        for field in list_described_names(base, ["Parameters", "Attributes"])
    ]
    actual = [field for field in fields if field not in described and not field.startswith("_")]
    assert actual == []
