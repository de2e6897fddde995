"""Every public class, method and function says what it is for, and what each of its arguments means."""

import importlib
import inspect
import re

import attrs
import pytest

from flyloop.ports import is_built_in

PACKAGES = [
    "flyloop",
    *(f"flyloop.{name}" for name in ("ports", "testing", "neural", "bodies", "encoders", "decoders")),
]


def is_explained(name, docstrings):
    return any(re.search(rf"^\s+\*{{0,2}}{name}:|`{name}`", text or "", re.MULTILINE) for text in docstrings)


def faults_of(label, function, docstrings):
    if not any(docstrings):
        yield f"{label} has no docstring"
    for name in inspect.signature(function).parameters:
        if name not in ("self", "cls") and not name.startswith("_") and not is_explained(name, docstrings):
            yield f"{label} does not explain {name}"


def faults_of_class(cls):
    lineage = [each for each in cls.__mro__ if is_built_in(each)]
    docstrings = [vars(each).get("__doc__") for each in lineage]
    if not docstrings[0]:
        yield f"{cls.__name__} has no docstring"
    makers = [vars(each)[name] for each in lineage for name in ("__init__", "__new__") if name in vars(each)]
    if makers and not getattr(cls, "_is_protocol", False):
        yield from faults_of(cls.__name__, cls if attrs.has(cls) else makers[0], docstrings)
    for name, method in inspect.getmembers(cls, lambda each: inspect.isfunction(each) or inspect.ismethod(each)):
        if not name.startswith("_") and any(name in vars(each) for each in lineage):
            own = [getattr(each, name).__doc__ for each in lineage if name in vars(each)]
            yield from faults_of(f"{cls.__name__}.{name}", method, own)


@pytest.mark.parametrize("package", PACKAGES)
def test_public_names_are_documented(package):
    module, faults = importlib.import_module(package), []
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isclass(value) and is_built_in(value):
            faults += faults_of_class(value)
        elif inspect.isfunction(value):
            faults += faults_of(name, value, [value.__doc__])
    assert not faults, "\n".join(faults)
