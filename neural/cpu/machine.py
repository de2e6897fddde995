"""Single machine operations that numba does not offer."""

import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

# The engine allocates nothing, so it is compiled without reference counts.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
compiled = register_jitable(**OPTIONS)
inlined = register_jitable(**OPTIONS, forceinline=True)


def _item(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@intrinsic
def pointer(typing: Any, array: Any, start: Any) -> tuple:
    """Points at item `start` of the flattened array. Indexing that skips the test for a negative index."""
    return types.CPointer(array.dtype)(array, types.intp), _item


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> tuple:
    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_item(context, builder, signature, values), cgutils.voidptr_t)
        builder.call(function, [address, word(0), word(2), word(1)])

    return types.none(array, types.intp), generate


@intrinsic
def atomic_read(typing: Any, array: Any, index: Any) -> tuple:
    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
        return builder.load_atomic(_item(context, builder, signature, values), "acquire", 8, typ=ir.IntType(64))

    return types.int64(array, types.intp), generate


@intrinsic
def atomic_replace(typing: Any, array: Any, index: Any, old: Any, new: Any) -> tuple:
    """Set the item to `new` if it is `old`, and say whether it was."""

    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
        outcome = builder.cmpxchg(_item(context, builder, signature, values), *values[2:], "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(array, types.intp, types.int64, types.int64), generate


@intrinsic
def atomic_write(typing: Any, array: Any, index: Any, value: Any) -> tuple:
    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> None:
        builder.store_atomic(values[2], _item(context, builder, signature, values), "release", 8)

    return types.none(array, types.intp, types.int64), generate


@intrinsic
def yield_core(typing: Any) -> tuple:
    """Let any other thread that waits for this core have it."""

    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> None:
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), []), name), [])

    return types.none(), generate


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> tuple:
    """a·b + c with a single rounding."""

    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
        return builder.fma(*values)

    return a(a, a, a), generate
