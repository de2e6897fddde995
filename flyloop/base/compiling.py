"""numba's compiler, with its results kept on disk wherever that is possible."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from .errors import StorageError
from .paths import cache_folder, writable


def cached_jit(function: Callable, **options: Any) -> Any:
    """Compile `function` as `numba.njit` does with these `options`, and keep the result on disk.

    Unlike numba's own `cache=True`, this also works where the installation is read-only.
    """
    with suppress(RuntimeError):  # numba can write neither beside the source nor in the home folder
        return numba.njit(function, cache=True, **options)
    with suppress(RuntimeError, StorageError):
        numba.config.CACHE_DIR = str(writable(cache_folder() / "compiled"))
        return numba.njit(function, cache=True, **options)
    return numba.njit(function, **options)
