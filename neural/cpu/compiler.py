"""Compiles the engine for one kernel, and keeps the result on disk."""

import functools
import hashlib
import inspect
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload_method

from .blocks import work
from .layout import Engine
from .machine import OPTIONS

NO_INPUT = (np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))

# Phases that a kernel may leave out.
_DEFAULTS: dict[str, Callable] = {
    "hold": lambda self, cell: (),
    "kick": lambda self, cell, amount: (),
    "before_tick": lambda self, cells, free_at, silenced, tick: None,
    "after_tick": lambda self, cells, silenced, spikes: None,
}
_compiled: dict[Any, Callable] = {}
_lock = threading.Lock()


def methods_of(kernel: type) -> dict[str, Callable]:
    return {name: item for name, item in vars(kernel).items() if inspect.isfunction(item) and name[0] != "_"}


@functools.cache
def _expose(name: str, parameters: tuple[str, ...]) -> None:
    """Let compiled code call a NamedTuple's method of this name."""

    def find(self: Any, *arguments: Any) -> Callable | None:
        return methods_of(self.instance_class).get(name) or _DEFAULTS.get(name)

    positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
    find.__signature__ = inspect.Signature([inspect.Parameter(p, positional) for p in parameters])  # type: ignore[attr-defined]
    options = OPTIONS | {"forceinline": True}
    overload_method(types.BaseNamedTuple, name, strict=False, jit_options=options)(find)


def compiled_work(engine: Engine) -> Callable:
    """`work`, compiled. It does not check its arguments' types, which would take longer than a short call."""
    kernel = type(engine.kernel)
    key = kernel, numba.typeof(engine.kernel), engine.cells.state.dtype
    with _lock:
        if key not in _compiled:
            methods = methods_of(kernel)
            for name, method in (methods | _DEFAULTS).items():
                _expose(name, tuple(inspect.signature(method).parameters))
            # numba's cache sees changes to one file only, so the name stands for all that goes in.
            files = {*Path(__file__).parent.glob("*.py"), *(Path(inspect.getfile(f)) for f in methods.values())}
            sources = b"".join(file.read_bytes() for file in sorted(files) if file.is_file())
            named = FunctionType(work.__code__, work.__globals__)
            named.__qualname__ = "work_" + hashlib.sha256(sources + repr(key).encode()).hexdigest()[:16]
            on_disk = all(file.is_file() for file in files) and kernel.__module__ != "__main__"
            signature = tuple(map(numba.typeof, (engine, 0, 0, 0, *NO_INPUT)))
            _compiled[key] = numba.njit(named, cache=on_disk, nogil=True, **OPTIONS).compile(signature)
        return _compiled[key]
