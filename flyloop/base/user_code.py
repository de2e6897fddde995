"""Digests of the user's own code, so that results from before and after an edit are never mixed.

Each function here takes `roots`: plugin classes or other objects, under the names that a message should use.
"""

import functools
import importlib
import pickle
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from .code_reader import CodeReader, is_code, package_of

_LARGEST_SENT_BYTES = 1_000_000  # of a value that goes to a worker with each job

# For each variable that a plugin has changed by itself, such as a cache: its digest now, and that from before.
_changed_by_plugins: dict[str, tuple[str, str]] = {}


def is_built_in(cls: type) -> bool:
    """Whether flyloop itself defines the class `cls`."""
    return package_of(cls.__module__) == "flyloop"


def code_digests(roots: Mapping[str, Any]) -> dict[str, str]:
    """A digest of each of `roots`, and of each of the user's functions, classes and values that they use, by name."""
    return _digests_from(CodeReader(roots)) if roots else {}


def _digests_from(reader: CodeReader) -> dict[str, str]:
    # Each version of Python compiles code in its own way.
    digests = {"Python version": f"{sys.version_info.major}.{sys.version_info.minor}"}
    for name, digest in reader.digests.items():
        now, before = _changed_by_plugins.get(name, (None, ""))
        digests[name] = before if digest == now else digest
    return digests


@contextmanager
def plugins_running(roots: Mapping[str, Any]) -> Iterator[None]:
    """Inside this, only the plugins in `roots` run, so a variable that changes is their own state and no edit."""
    before = code_digests(roots)
    try:
        yield
    finally:
        for name, now in CodeReader(roots).digests.items() if roots else ():
            if before.get(name, now) != now:
                _changed_by_plugins[name] = now, before[name]


class CallersCode:
    """The code and data behind `roots` in this process, for a worker, which imports the user's modules anew.

    A script's or a notebook's own code needs none of this, since it is pickled whole.
    """

    def __init__(self, roots: Mapping[str, Any]):
        reader = CodeReader(roots)
        digests = _digests_from(reader)
        imported = {name: each for name, each in reader.variables.items() if each.module not in ("__main__", "flyloop")}
        classes = [name for name, root in roots.items() if isinstance(root, type) and root.__module__ != "__main__"]
        functions = [name for name, variable in imported.items() if is_code(variable.value)]
        self._digests = {name: digests[name] for name in (*classes, *functions)}
        self._values: dict[tuple[str, tuple[str, ...]], bytes] = {}
        for module, path, value in imported.values():
            if not is_code(value) and getattr(value, "nbytes", 0) <= _LARGEST_SENT_BYTES:
                with suppress(Exception):  # what cannot be pickled stays as the worker has it
                    if len(pickled := pickle.dumps(value)) <= _LARGEST_SENT_BYTES:
                        self._values[module, path] = pickled
        self._raw_digests = {(each.module, each.path): reader.digests[name] for name, each in imported.items()}

    def adopt(self, roots: Mapping[str, Any]) -> list[str]:
        """In a worker: take on the caller's data, and return the names of any code behind `roots` that differs."""
        own = CodeReader(roots)
        for name, variable in own.variables.items():
            key = variable.module, variable.path
            if key in self._values and own.digests[name] != self._raw_digests[key]:
                *owners, attribute = variable.path
                with suppress(AttributeError, ImportError):  # a class inside a function came along whole
                    owner = functools.reduce(getattr, owners, importlib.import_module(variable.module))
                    setattr(owner, attribute, pickle.loads(self._values[key]))
        digests = code_digests(roots)
        return [name for name, digest in self._digests.items() if digests.get(name, digest) != digest]
