"""Every public class, method and function says what it is for, and what each of its arguments means."""

import importlib
import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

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


@pytest.mark.slow
def test_the_site_has_every_public_class_and_function(tmp_path):
    root = Path(__file__).parent.parent
    shutil.copy(root / "mkdocs.yml", tmp_path)
    for folder in ("docs", "flyloop", "neural", "bodies", "encoders", "decoders"):
        shutil.copytree(root / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    zensical = Path(sys.executable).with_name("zensical")
    build = subprocess.run([zensical, "build", "--strict"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "griffe:" not in build.stdout + build.stderr  # such as an explained argument that does not exist
    pages = "".join(page.read_text("utf-8") for page in (tmp_path / "site/api").glob("*.html"))
    headings = set(re.findall(r'<h2 id="[\w.]+\.(\w+)"', pages))
    for package in PACKAGES:
        module = importlib.import_module(package)
        names = {
            name for name, value in inspect.getmembers(module) if inspect.isclass(value) or inspect.isfunction(value)
        }
        assert names & set(module.__all__) <= headings
