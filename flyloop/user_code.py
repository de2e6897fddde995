"""Digests of the user's own code, so that results from before and after an edit are never mixed.

The digests are of the code that is loaded, not of files. So they work in a notebook, they ignore comments, and
they describe what really runs even if a file has been saved since. They follow every name that a plugin uses,
through the user's other functions, classes and modules, and stop at flyloop and at installed libraries.
"""

import ast
import dis
import functools
import hashlib
import importlib
import importlib.util
import inspect
import sys
import sysconfig
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import attrs
import numpy as np

# Marks a digest that took in a library's object, whose pickled form may differ from process to process.
UNSTEADY = "~"

_SCALARS = (type(None), int, float, complex, str, bytes, range, PurePath)
# attrs and dataclasses write these, and pickling by value does not keep them as they were.
_GENERATED = {
    f"__{name}__" for name in ("eq", "ne", "hash", "repr", "setattr", "delattr", "getstate", "setstate", "replace")
}
_STORES = ("STORE_ATTR", "STORE_SUBSCR", "DELETE_SUBSCR")
_LOOKUPS = ("LOAD_ATTR", "LOAD_METHOD")
_MUTATORS = ("add", "append", "appendleft", "clear", "extend", "insert", "pop", "remove", "setdefault", "update")


def code_digests(roots: Mapping[str, Any]) -> dict[str, str]:
    """A digest of each root, and of each of the user's functions, classes and values that the roots use.

    Args:
        roots: Plugin classes or other objects, under the names by which a message should call them.

    Returns:
        Digests by name, such as `"my_senses.GAIN"`.
    """
    if not roots:
        return {}
    python = f"{sys.version_info.major}.{sys.version_info.minor}"  # each version compiles code in its own way
    return {"Python version": python} | _Reader(roots).read()


def is_built_in(cls: type) -> bool:
    """Whether flyloop itself defines the class `cls`."""
    return _package(cls.__module__) == "flyloop"


def is_from_library(module_name: str) -> bool:
    """Whether the imported module of this name is flyloop's, Python's, or an installed package's."""
    if _package(module_name) == "flyloop":
        return True
    module = sys.modules.get(module_name)
    if module is None or module_name == "__main__":
        return False
    if place := getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None):
        return _is_installed(place)
    return _package(module_name) in sys.stdlib_module_names


@functools.cache
def _is_installed(place: str) -> bool:
    path = Path(place)
    return path.is_relative_to(sysconfig.get_path("stdlib")) or bool({"site-packages", "dist-packages"} & {*path.parts})


def _package(module_name: str | None) -> str:
    return (module_name or "").partition(".")[0]


def _sha(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class _Variable(NamedTuple):
    module: str
    owner: str  # the module's name, or a class's
    name: str
    value: Any


class _Reader:
    """Follows names from the roots outwards."""

    def __init__(self, roots: Mapping[str, Any]):
        self._roots = roots
        # A plugin's own package counts even where it is installed like a library.
        self._own_packages = {_package(root.__module__) for root in roots.values() if isinstance(root, type)}
        self._own_packages -= {"flyloop", "builtins"}
        self._digests: dict[str, str] = {}
        self._waiting: deque[_Variable] = deque()
        self._described: dict[int, tuple[Any, str]] = {}  # by id; holding the object keeps its id from being reused
        self._changed_globals: set[str] = set()
        self._changed_attributes: set[str] = set()

    def read(self) -> dict[str, str]:
        for name, root in sorted(self._roots.items()):
            self._digests[name] = self._describe(root)
        while self._waiting:
            variable = self._waiting.popleft()
            name = f"{variable.owner}.{variable.name}"
            if name not in self._digests:
                is_state = self._is_state(variable)
                self._digests[name] = _source_digest(variable.module) if is_state else self._describe(variable.value)
        return self._digests

    def _follow(self, variable: _Variable) -> None:
        """Code goes first, since it shows which of the data it changes."""
        if _is_code(variable.value):
            self._waiting.appendleft(variable)
        else:
            self._waiting.append(variable)

    def _is_state(self, variable: _Variable) -> bool:
        """Whether the code itself changes it, as it does a cache or a counter. Only its source then counts."""
        if _is_code(variable.value):
            return False
        if variable.owner != variable.module:
            return variable.name in self._changed_attributes
        can_be_imported = variable.module != "__main__"
        return variable.name in self._changed_globals or (can_be_imported and variable.name in self._changed_attributes)

    def _is_users(self, module_name: str) -> bool:
        return _package(module_name) in self._own_packages or not is_from_library(module_name)

    def _describe(self, value: Any) -> str:
        if isinstance(value, _SCALARS):
            return repr(value)
        if id(value) not in self._described:
            self._described[id(value)] = value, "itself"
            text = " ".join(self._pieces(value))
            self._described[id(value)] = value, _sha(text.encode()) + (UNSTEADY if UNSTEADY in text else "")
        return self._described[id(value)][1]

    def _pieces(self, value: Any) -> Iterable[str]:
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, FunctionType) and self._is_users(value.__globals__.get("__name__", "")):
            return self._function(value)
        if isinstance(value, property):
            return map(self._describe, (value.fget, value.fset))
        if isinstance(value, functools.cached_property):
            return [self._describe(value.func)]
        if inspect.isroutine(value) or callable(value):
            if hasattr(value, "__wrapped__"):  # by a decorator, such as numba's
                return [self._describe(value.__wrapped__)]
            if hasattr(value, "__qualname__") and not inspect.ismethod(value):
                return [value.__qualname__]
        return [self._describe(type(value)), *self._content(value)]

    def _content(self, value: Any) -> Iterable[str]:
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return [value.dtype.str, str(value.shape), _sha(value.tobytes())]
        if isinstance(value, Mapping):
            return [self._describe(each) for pair in value.items() for each in pair]
        if isinstance(value, list | tuple):
            return map(self._describe, value)
        if isinstance(value, set | frozenset):
            return sorted(map(self._describe, value))
        if attrs.has(type(value)):
            return [self._describe(getattr(value, field.name, None)) for field in attrs.fields(type(value))]
        if self._is_users(type(value).__module__) and hasattr(value, "__dict__"):
            return self._content(vars(value))
        try:
            pickled = value.tolist() if hasattr(value, "tolist") else value.__reduce_ex__(4)
            items = [list(each) if isinstance(each, Iterator) else each for each in pickled]
            return [UNSTEADY, self._describe(items)]
        except Exception:  # such as a lock or an open file, each of which refuses in its own way
            return []

    def _module(self, module: ModuleType) -> list[str]:
        if self._is_users(module.__name__) and module.__name__ != "__main__":
            for name, value in sorted(vars(module).items()):
                is_submodule = isinstance(value, ModuleType) and value.__name__.startswith(f"{module.__name__}.")
                # Which submodules a package shows depends on what else the program has imported.
                if name.isidentifier() and not name.startswith("__") and not is_submodule:
                    self._follow(_Variable(module.__name__, module.__name__, name, value))
        return [module.__name__]

    def _class(self, cls: type) -> Iterator[str]:
        yield cls.__name__
        if not self._is_users(cls.__module__):
            return
        yield from map(self._describe, cls.__bases__)
        for name, member in sorted(vars(cls).items()):
            if name in _GENERATED or (name == "__init__" and attrs.has(cls)):
                continue
            if _is_code(member):
                yield f"{name}={self._describe(member)}"
            elif not name.startswith("__") and name != "_abc_impl":
                self._follow(_Variable(cls.__module__, f"{cls.__module__}.{cls.__name__}", name, member))

    def _function(self, function: FunctionType) -> Iterator[str]:
        usage, module_name = _usage(function.__code__), function.__globals__.get("__name__", "")
        self._changed_globals |= usage.changed_globals
        self._changed_attributes |= usage.changed_attributes
        yield usage.digest
        yield self._describe([function.__defaults__, function.__kwdefaults__])
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if name not in usage.changed_globals:
                with suppress(ValueError):  # it has no value yet
                    yield self._describe(cell.cell_contents)
        reached = [function.__globals__[name] for name in usage.globals if name in function.__globals__]
        for name in usage.globals:
            if name in function.__globals__:
                self._follow(_Variable(module_name, module_name, name, function.__globals__[name]))
        for name in usage.imports:
            reached.append(self._imported(name, function.__globals__.get("__package__")))
        for module in reached:
            if isinstance(module, ModuleType):
                self._follow_submodules(module, usage.names)

    def _follow_submodules(self, module: ModuleType, names: frozenset[str]) -> None:
        self._describe(module)
        for name in sorted(names) if hasattr(module, "__path__") else ():
            if submodule := self._imported(f"{module.__name__}.{name}", None):
                self._follow_submodules(submodule, names)

    def _imported(self, name: str, package: str | None) -> ModuleType | None:
        """The user's module of that name. An import inside a function may not have run yet."""
        with suppress(ImportError, ValueError):
            name = importlib.util.resolve_name(name, package)
            top = _package(name)
            if top not in sys.modules and top not in self._own_packages:
                spec = importlib.util.find_spec(top)
                place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
                if not place or _is_installed(place) or top in sys.stdlib_module_names:
                    return None
            if self._is_users(top):
                return importlib.import_module(name)
        return None


def _is_code(value: Any) -> bool:
    return isinstance(value, type | ModuleType | property) or inspect.isroutine(value)


def _source_digest(module_name: str) -> str:
    """Of a module's file without its comments. A script or a notebook has none that only concerns its plugins."""
    if module_name != "__main__":
        with suppress(KeyError, AttributeError, OSError, TypeError, SyntaxError):
            return _sha(ast.dump(ast.parse(Path(sys.modules[module_name].__file__).read_bytes())).encode())  # type: ignore[arg-type]
    return "changes as it runs"


class _Usage(NamedTuple):
    digest: str
    globals: tuple[str, ...]
    imports: tuple[str, ...]
    names: frozenset[str]
    changed_globals: frozenset[str]  # with the variables of enclosing functions
    changed_attributes: frozenset[str]


@functools.lru_cache(4096)
def _usage(code: CodeType) -> _Usage:
    """What a function does and which names it uses, with the functions that it defines."""
    steps = list(_instructions(code))
    changed = list(_changed_names(steps))
    imports = [
        "." * level.argval + step.argval
        for level, step in zip(steps, steps[2:], strict=False)
        if step.opname == "IMPORT_NAME"
    ]
    return _Usage(
        digest=_sha(repr([(step.opname, _operand(step.argval)) for step in steps]).encode()),
        globals=tuple(sorted({step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})),
        imports=tuple(imports),
        names=frozenset(step.argval for step in steps if step.opname in (*_LOOKUPS, "IMPORT_FROM")),
        changed_globals=frozenset(step.argval for step in changed if step.opname.endswith(("_GLOBAL", "_DEREF"))),
        changed_attributes=frozenset(step.argval for step in changed if step.opname.endswith("_ATTR")),
    )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _operand(value: Any) -> Any:
    if isinstance(value, CodeType):
        return value.co_name
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value


def _changed_names(steps: list[dis.Instruction]) -> Iterator[dis.Instruction]:
    """The steps that name what is assigned to or changed in place, as in `cache[key] = …` or `log.append(…)`."""
    chains: dict[Any, list[dis.Instruction]] = {}  # the steps of `a.b.c` all start at one place in the source
    for step in steps:
        chain = chains.setdefault(step.positions and (step.positions.lineno, step.positions.col_offset), [])
        if step.opname == "STORE_GLOBAL":
            yield step
        elif step.opname in _STORES or (step.opname in _LOOKUPS and step.argval in _MUTATORS):
            if step.opname == "STORE_ATTR" and any(each.argval == "self" for each in chain[:1]):
                continue  # an instance's own, which leaves the class's default as it is
            yield from (*chain, step)
        chain.append(step)
