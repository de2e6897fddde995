"""Compiles the engine for one kernel, and keeps the result on disk."""

import functools
import hashlib
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload_method

from flyloop.ports import cached_jit

from ..kernels import FORM, expose_methods, users_code
from .blocks import Alone, work
from .layout import Engine
from .machine import OPTIONS

NO_INPUT = (np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))

_NEURAL = Path(__file__).parent.parent
_compiled: dict[Any, Callable] = {}
_lock = threading.Lock()
_overload_method = functools.partial(overload_method, target="cpu", jit_options=OPTIONS | {"forceinline": True})


def compiled_work(engine: Engine) -> Callable:
    """`work`, compiled. It does not check its arguments' types, which would take longer than a short call."""
    kernel = type(engine.kernel)
    form = {name: getattr(engine.rules, name) for name in FORM}
    key = kernel, numba.typeof(engine.kernel), engine.cells.state.dtype, *form.values()
    with _lock:
        if key not in _compiled:
            expose_methods(kernel, _overload_method)
            expose_methods(Alone, _overload_method)
            # numba's cache sees changes to one file only, so the name stands for all that goes in.
            sources = b"".join(file.read_bytes() for file in sorted(_NEURAL.rglob("*.py")))
            sources += users_code(kernel).encode()
            named = FunctionType(work.__code__, work.__globals__)
            named.__qualname__ = "work_" + hashlib.sha256(sources + repr(key).encode()).hexdigest()[:16]
            jit = cached_jit if _can_be_imported(kernel) else numba.njit
            rules = _typed(engine.rules, {name: types.literal(value) for name, value in form.items()})
            signature = (_typed(engine, {"rules": rules}), *map(numba.typeof, (0, 0, 0, *NO_INPUT)))
            _compiled[key] = jit(named, nogil=True, **OPTIONS).compile(signature)
        return _compiled[key]


def _can_be_imported(kernel: type) -> bool:
    """A class from a script or a notebook is another one in the next process, so nothing is kept for it."""
    module = sys.modules.get(kernel.__module__)
    return kernel.__module__ != "__main__" and getattr(module, kernel.__qualname__, None) is kernel


def _typed(fields: Any, known: dict[str, types.Type]) -> types.Type:
    """The type of a NamedTuple, with the types of some fields given."""
    kinds = [known.get(name) or numba.typeof(value) for name, value in fields._asdict().items()]
    return types.NamedTuple(kinds, type(fields))
