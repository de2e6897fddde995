"""Follows the names that a user's plugin uses, through the user's other code, and makes a digest of each.

It reads what is loaded, not files. So it works in a notebook, it ignores comments, and it describes what really runs
even if a file has been saved since. It stops at flyloop and at installed libraries.
"""

import dis
import functools
import hashlib
import importlib
import importlib.util
import inspect
import sys
import sysconfig
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import attrs
import numpy as np

_SCALARS = (type(None), int, float, complex, str, bytes, range, PurePath)
# attrs and dataclasses write these methods, and pickling a class by value does not keep them as they were.
_GENERATED = {
    f"__{name}__" for name in ("eq", "ne", "hash", "repr", "setattr", "delattr", "getstate", "setstate", "replace")
}
_LOOKUPS = ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")


def package_of(module_name: str | None) -> str:
    """The top package of the module with this `module_name`."""
    return (module_name or "").partition(".")[0]


def is_from_library(module_name: str) -> bool:
    """Whether the imported module with this `module_name` is flyloop's, Python's, or an installed package's."""
    if package_of(module_name) == "flyloop":
        return True
    module = sys.modules.get(module_name)
    if module is None or module_name == "__main__":
        return False
    if place := getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None):
        return _is_installed(place)
    return package_of(module_name) in sys.stdlib_module_names


@functools.cache
def _is_installed(place: str) -> bool:
    path = Path(place)
    is_in_python = path.is_relative_to(sysconfig.get_path("stdlib"))
    return is_in_python or "site-packages" in path.parts or "dist-packages" in path.parts


def is_code(value: Any) -> bool:
    """Whether `value` is a function, a class or a module, and not data."""
    return isinstance(value, type | ModuleType | property) or inspect.isroutine(value)


class Variable(NamedTuple):
    """A name in a module, or in one of its classes."""

    module: str
    path: tuple[str, ...]  # from the module to the value
    value: Any


class CodeReader:
    """Reads all the user's code and data that can be reached from `roots`, which are given by name.

    Attributes:
        digests: Of each root and each variable, by a name such as `my_senses.GAIN`.
        variables: The variables, by the same names.
    """

    def __init__(self, roots: Mapping[str, Any]):
        self.digests: dict[str, str] = {}
        self.variables: dict[str, Variable] = {}
        # A plugin's own package counts even where it is installed like a library.
        self._own_packages = {package_of(root.__module__) for root in roots.values() if isinstance(root, type)}
        self._own_packages -= {"flyloop", "builtins"}
        self._waiting: deque[Variable] = deque()
        self._described: dict[int, tuple[Any, str]] = {}  # by id. Holding the object keeps its id from being reused.
        self._modules: dict[str, ModuleType] = {}  # that the code holds as a whole
        self._attribute_names: set[str] = set()  # that the code looks up, on anything
        self._looks_up_any_name = False

        for name, root in sorted(roots.items()):
            self.digests[name] = self._describe(root)
        self._follow_modules()
        while self._waiting:
            self._read(self._waiting.popleft())
            if not self._waiting:
                self._follow_modules()

    def _read(self, variable: Variable) -> None:
        name = ".".join((variable.module, *variable.path))
        if name not in self.variables:
            self.variables[name] = variable
            self.digests[name] = self._describe(variable.value)

    def _follow_modules(self) -> None:
        """Queue those of the modules' variables that the code may look up, and that have not been read."""
        for module_name, module in list(self._modules.items()):
            for name, value in self._members(module):
                if f"{module_name}.{name}" not in self.variables:
                    self._waiting.append(Variable(module_name, (name,), value))

    def _members(self, module: ModuleType) -> Iterator[tuple[str, Any]]:
        wanted = sorted(self._attribute_names)
        if package_of(module.__name__) == "flyloop":  # its constants count, however they are imported
            yield from ((name, getattr(module, name)) for name in wanted if name.isupper() and hasattr(module, name))
            return
        if hasattr(module, "__path__"):  # a submodule may not have been imported yet
            for name in wanted:
                if name not in vars(module):
                    self._imported(f"{module.__name__}.{name}", None)
        for name, value in sorted(vars(module).items()):
            if not name.startswith("__") and (self._looks_up_any_name or name in self._attribute_names):
                yield name, value

    def _is_users(self, module_name: str) -> bool:
        return package_of(module_name) in self._own_packages or not is_from_library(module_name)

    def _describe(self, value: Any) -> str:
        if isinstance(value, _SCALARS):
            return repr(value)
        if id(value) not in self._described:
            self._described[id(value)] = value, "itself"
            self._described[id(value)] = value, _sha(" ".join(self._pieces(value)).encode())
        _, digest = self._described[id(value)]
        return digest

    def _pieces(self, value: Any) -> Iterable[str]:
        if isinstance(value, ModuleType):
            if self._is_users(value.__name__) or package_of(value.__name__) == "flyloop":
                self._modules[value.__name__] = value
            return [value.__name__]
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, FunctionType) and self._is_users(value.__globals__.get("__name__", "")):
            return self._function(value)
        if isinstance(value, property):
            return map(self._describe, (value.fget, value.fset))
        if isinstance(value, functools.cached_property):
            return [self._describe(value.func)]
        if callable(value) or inspect.isroutine(value):
            if hasattr(value, "__wrapped__"):  # by a decorator, such as numba's or singledispatch
                return [self._describe([value.__wrapped__, getattr(value, "registry", None)])]
            if hasattr(value, "__qualname__") and not inspect.ismethod(value):
                return [value.__qualname__]
        return [self._describe(type(value)), *self._content(value)]

    def _content(self, value: Any) -> Iterable[str]:
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return [value.dtype.str, str(value.shape), _sha(value.tobytes())]
        if isinstance(value, Mapping):
            factory = value.default_factory if isinstance(value, defaultdict) else None
            return map(self._describe, [factory, *(each for pair in value.items() for each in pair)])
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
            return [self._describe([list(each) if isinstance(each, Iterator) else each for each in pickled])]
        except Exception:  # such as a lock or an open file, each of which refuses in its own way
            return []

    def _class(self, cls: type) -> Iterator[str]:
        yield cls.__name__
        if not self._is_users(cls.__module__):
            return
        yield from map(self._describe, cls.__bases__)
        generated = _GENERATED
        if attrs.has(cls):
            generated = _GENERATED | {"__attrs_init__" if "__attrs_init__" in vars(cls) else "__init__"}
            for field in attrs.fields(cls):
                if not field.inherited:
                    yield self._describe([field.name, getattr(field.default, "factory", field.default)])
        for name, member in sorted(vars(cls).items()):
            if is_code(member):
                if name not in generated:
                    yield f"{name}={self._describe(member)}"
            elif not name.startswith("__") and name != "_abc_impl":
                self._waiting.append(Variable(cls.__module__, (*cls.__qualname__.split("."), name), member))

    def _function(self, function: FunctionType) -> Iterator[str]:
        usage = _usage(function.__code__)
        scope = function.__globals__
        yield usage.digest
        yield self._describe([function.__defaults__, function.__kwdefaults__, vars(function)])
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it has no value yet
                yield self._describe(cell.cell_contents)
        self._attribute_names |= usage.attribute_names
        self._looks_up_any_name |= "getattr" in usage.global_names or "vars" in usage.global_names
        for name in usage.global_names:
            if name in scope:
                self._waiting.append(Variable(scope.get("__name__", ""), (name,), scope[name]))
        for name in usage.imports:
            if module := self._imported(name, scope.get("__package__")):
                self._describe(module)
                self._describe(sys.modules.get(package_of(module.__name__)))

    def _imported(self, name: str, package: str | None) -> ModuleType | None:
        """The user's module of that name. An import inside a function may not have run yet."""
        with suppress(ImportError, ValueError):
            name = importlib.util.resolve_name(name, package)
            top = package_of(name)
            if top not in sys.modules and top not in self._own_packages and _would_import_a_library(top):
                return None
            if self._is_users(top) or name == "flyloop":
                return importlib.import_module(name)
        return None


def _would_import_a_library(package: str) -> bool:
    spec = importlib.util.find_spec(package)
    place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    return not place or _is_installed(place) or package in sys.stdlib_module_names


def _sha(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class _Usage(NamedTuple):
    """What a function does and which names it uses, together with the functions that it defines."""

    digest: str
    global_names: tuple[str, ...]
    attribute_names: frozenset[str]
    imports: tuple[str, ...]


@functools.lru_cache(4096)
def _usage(code: CodeType) -> _Usage:
    steps = list(_instructions(code))
    # An import is preceded by two constants: how many dots it has, and the names that it takes.
    imports = [
        "." * dots.argval + step.argval
        for dots, step in zip(steps, steps[2:], strict=False)
        if step.opname == "IMPORT_NAME"
    ]
    return _Usage(
        digest=_sha(repr([(step.opname, _operand(step.argval)) for step in steps]).encode()),
        global_names=tuple(sorted({step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})),
        attribute_names=frozenset(step.argval for step in steps if step.opname in _LOOKUPS),
        imports=tuple(imports),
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
