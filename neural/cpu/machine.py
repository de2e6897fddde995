"""Single machine operations that numba does not offer, and the options with which the engine is compiled.

The engine needs raw pointers and prefetching to be fast, atomics for its threads, and a fused multiply-add to round as
subnormal numbers do. Each is an *intrinsic*: numba calls it with the types of the arguments, and it returns a
signature and a function that writes the LLVM instructions.
"""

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
    """The address of an item of the flattened array, for a call that begins (array, index)."""
    array, index = values[:2]
    data = context.make_array(signature.args[0])(context, builder, array).data
    return builder.gep(data, [index])


@intrinsic
def pointer(typing: Any, array: Any, start: Any) -> tuple:
    """A pointer to item `start` of the flattened `array`. Indexing it skips the test for a negative index."""
    return types.CPointer(array.dtype)(array, types.intp), _item


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> tuple:
    """Start to load the item into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_item(context, builder, signature, values), cgutils.voidptr_t)
        for_reading = word(0)
        keep_in_level_2 = word(2)
        is_data = word(1)
        builder.call(function, [address, for_reading, keep_in_level_2, is_data])

    return types.none(array, types.intp), generate


@intrinsic
def atomic_read(typing: Any, array: Any, index: Any) -> tuple:
    """Read the item. All that its writer had done before is then seen too."""

    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
        return builder.load_atomic(_item(context, builder, signature, values), "acquire", 8, typ=ir.IntType(64))

    return types.int64(array, types.intp), generate


@intrinsic
def atomic_replace(typing: Any, array: Any, index: Any, old: Any, new: Any) -> tuple:
    """Set the item to `new` if it is `old`, and say whether it was."""

    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
        _, _, expected, replacement = values
        address = _item(context, builder, signature, values)
        value_and_success = builder.cmpxchg(address, expected, replacement, "acq_rel", "acquire")
        return builder.extract_value(value_and_success, 1)

    return types.boolean(array, types.intp, types.int64, types.int64), generate


@intrinsic
def atomic_write(typing: Any, array: Any, index: Any, value: Any) -> tuple:
    """Write the item. A thread that reads it then sees all that this one has done before."""

    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> None:
        _, _, new = values
        builder.store_atomic(new, _item(context, builder, signature, values), "release", 8)

    return types.none(array, types.intp, types.int64), generate


@intrinsic
def yield_core(typing: Any) -> tuple:
    """Let any other thread that waits for this core have it."""

    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> None:
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.none(), generate


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> tuple:
    """a·b + c with a single rounding."""

    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
        return builder.fma(*values)

    return a(a, a, a), generate
