"""Teaches numba a vector of cells, so that a model's `drift` compiles to SIMD as it is written.

LLVM splits a vector over whatever registers the processor has. No operation has a fast-math flag, so
none is fused or reordered.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from ..arithmetic import mul, where

LANES = 32


class Lanes(types.Type):
    """`LANES` floats or booleans."""

    def __init__(self, element: types.Type):
        self.element = element
        super().__init__(f"Lanes({element})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes):
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.element).get_value_type(), LANES))


MASK = Lanes(types.boolean)


def _vector_among(*kinds: types.Type) -> Lanes | None:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _cast(context: Any, builder: Any, value: Any, kind: types.Type, to: types.Type) -> Any:
    """Like `context.cast`, and a number becomes a vector of itself."""
    if isinstance(kind, Lanes) or not isinstance(to, Lanes):
        return context.cast(builder, value, kind, to)
    blank, index = ir.Constant(context.get_value_type(to), ir.Undefined), ir.IntType(32)
    first = builder.insert_element(blank, context.cast(builder, value, kind, to.element), index(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(index, LANES), None))


def _define(function: Callable, emit: Callable, result: Lanes | None = None) -> None:
    @intrinsic
    def instruction(typing: Any, a: Any, b: Any) -> tuple:
        vector = _vector_among(a, b)

        def generate(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_cast(context, builder, value, kind, vector) for value, kind in pairs))

        return (result or vector)(a, b), generate  # type: ignore[misc]

    overload(function, inline="always", target="cpu")(
        lambda a, b: (lambda a, b: instruction(a, b)) if _vector_among(a, b) else None
    )


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
for _function, _symbol in {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}.items():
    _define(_function, lambda builder, a, b, symbol=_symbol: builder.fcmp_ordered(symbol, a, b), MASK)

overload(mul, inline="always", target="cpu")(lambda a, b: lambda a, b: a * b)
overload(where, inline="always", target="cpu")(lambda condition, a, b: lambda condition, a, b: _select(condition, a, b))


@intrinsic
def _select(typing: Any, condition: Any, a: Any, b: Any) -> tuple:
    result = _vector_among(a, b) or a

    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
        choices = (_cast(context, builder, values[k], signature.args[k], result) for k in (1, 2))
        return builder.select(values[0], *choices)

    return result(condition, a, b), generate


@intrinsic
def bits_of(typing: Any, mask: Any) -> tuple:
    """A mask as an integer whose bit k is lane k."""

    def generate(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), generate


def _address(context: Any, builder: Any, signature: Any, values: tuple, row: int, kind: types.Type) -> Any:
    """Where `table[row, column]` is, for a call that begins (table, column)."""
    table = context.make_array(signature.args[0])(context, builder, values[0])
    indices = [context.get_constant(types.intp, row), values[1]]
    item = cgutils.get_item_pointer(context, builder, signature.args[0], table, indices)
    return builder.bitcast(item, context.get_value_type(kind).as_pointer())


def _loader(kind_of: Callable[[types.Type], types.Type]) -> Callable:
    @intrinsic
    def load(typing: Any, table: Any, column: Any, like: Any) -> tuple:
        kind = kind_of(table.dtype)
        cell = types.NamedUniTuple(kind, len(like), like.instance_class)

        def generate(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
            addresses = (_address(context, builder, signature, values, row, kind) for row in range(len(like)))
            return context.make_tuple(builder, cell, [builder.load(at, align=4) for at in addresses])

        return cell(table, types.intp, like), generate

    return load


def _storer(kind_of: Callable[[types.Type], types.Type]) -> Callable:
    @intrinsic
    def store(typing: Any, table: Any, column: Any, fields: Any) -> tuple:
        kind = kind_of(table.dtype)

        def generate(context: Any, builder: Any, signature: Any, values: tuple) -> None:
            for row, given in enumerate(fields):
                value = _cast(context, builder, builder.extract_value(values[2], row), given, kind)
                builder.store(value, _address(context, builder, signature, values, row, kind), align=4)

        return types.none(table, types.intp, fields), generate

    return store


# A table has a row per field and a column per cell. `load(table, column, like)` gives a NamedTuple of the
# class of `like`, and `store(table, column, fields)` writes a tuple to the leading rows.
load_cell, store_cell = _loader(lambda dtype: dtype), _storer(lambda dtype: dtype)
load_lanes, store_lanes = _loader(Lanes), _storer(Lanes)
