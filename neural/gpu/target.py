"""The GPU's versions of what kernels are written in. Under numba-cuda's simulator the Python ones serve."""

import functools
from typing import Any, NamedTuple

from numba import config, cuda, types

from ..arithmetic import mul, where
from ..kernels import expose_methods

SIMULATED = bool(config.ENABLE_CUDASIM)


@cuda.jit(device=True)
def _wait_for_block() -> None:
    cuda.syncthreads()


class Block(NamedTuple):
    """The team that runs a kernel's `before_tick` and `after_tick`: a block of threads."""

    lane: Any
    size: Any

    def share(self, n: int) -> range:
        return range(self.lane, n, self.size)

    def wait(self) -> None:
        _wait_for_block()


def leading(values: Any, like: tuple) -> tuple:
    """As many of `values` as `like` has items."""
    return tuple(values[k] for k in range(len(like)))


def put(values: Any, fields: tuple) -> None:
    """Write `fields` over the first of `values`."""
    for k, field in enumerate(fields):
        values[k] = field


def teach(kernel: type) -> None:
    if not SIMULATED:
        _define_arithmetic()
        for cls in (kernel, Block):
            expose_methods(cls, cuda.extending.overload_method)


@functools.cache
def _define_arithmetic() -> None:
    from numba.cuda import libdevice
    from numba.cuda.extending import overload

    @overload(mul)
    def _mul(a, b):  # type: ignore[no-untyped-def]
        # A product that states its rounding is never fused, so the sums around it need no such care.
        if a == b == types.float32:
            return lambda a, b: libdevice.fmul_rn(a, b)
        return lambda a, b: libdevice.dmul_rn(a, b)

    overload(where)(lambda condition, a, b: lambda condition, a, b: a if condition else b)

    # Both unroll, so the array stays in registers.
    @overload(leading)
    def _leading(values, like):  # type: ignore[no-untyped-def]
        if len(like) == 1:
            return lambda values, like: (values[0],)
        return lambda values, like: leading(values, like[:-1]) + (values[len(like) - 1],)  # noqa: RUF005

    @overload(put)
    def _put(values, fields):  # type: ignore[no-untyped-def]
        def put_all(values, fields):  # type: ignore[no-untyped-def]
            put(values, fields[:-1])
            values[len(fields) - 1] = fields[-1]

        return put_all if len(fields) else lambda values, fields: None
