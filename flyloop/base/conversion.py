"""Converts plain data, from TOML, JSON or Python, to the types that descriptions declare, and back.

Unlike cattrs' defaults, these conversions never coerce: `"false"` is no bool, and 1.5 is no int.
"""

import functools
import math
import numbers
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import attrs
import cattrs
import numpy as np

from .clock import Clock, Duration, UsualPeriod
from .errors import InputError, blame, unknown
from .paths import user_path
from .plugins import Plugin, kind_of
from .values import Value

NameOrNumber = str | int | None  # an element of a body's model, which may have no name

current_clock: ContextVar[Clock | None] = ContextVar("clock of the description being made", default=None)


@contextmanager
def on_clock(clock: Clock) -> Iterator[None]:
    """Count the durations of all that is converted inside in the ticks of `clock`."""
    token = current_clock.set(clock)
    try:
        yield
    finally:
        current_clock.reset(token)


def structure(value: Any, kind: Any) -> Any:
    """`value` as the type `kind`, or an InputError that says why it is none."""
    return _CONVERTER.structure(value, kind)


def unstructure(value: Any) -> Any:
    """`value` as plain data, fit for JSON, that `structure` reads back."""
    return _CONVERTER.unstructure(value)


def retimed(described: Any, clock: Clock) -> Any:
    """The description `described`, with its durations counted in the ticks of `clock`."""
    with on_clock(clock):
        return structure(described, type(described))


def is_description(value: Any) -> bool:
    """Whether `value` is a table of settings, and not a single one such as a selection."""
    cls: type = type(value)
    return _is_description_class(cls)


@functools.lru_cache(1024)  # every env's reset asks this of each of its settings
def _is_description_class(cls: type) -> bool:
    return attrs.has(cls) and not issubclass(cls, Value)


def as_stated(value: Any) -> Any:
    """Like `unstructure(value)`, but without the periods that were not stated, so that they can still be fitted."""
    if is_description(value):
        plain = unstructure(value)
        return {key: item for key, item in plain.items() if not isinstance(getattr(value, key, None), UsualPeriod)}
    if isinstance(value, Mapping):
        return {name: as_stated(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_stated(item) for item in value]
    return unstructure(value)


def _require(condition: bool, expected: str, value: Any) -> Any:
    if not condition:
        raise InputError(f"must be {expected}, not {reprlib.repr(value)}.")
    return value


def _number(value: Any, kind: type) -> float:
    is_finite = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    if kind is int:
        return int(_require(is_finite and value == int(value), "a whole number", value))
    return float(_require(is_finite, "a finite number", value))


def _name_or_number(value: Any, kind: Any) -> Any:
    return value if isinstance(value, str | None) else _number(value, int)


def _duration(value: Any, kind: Any) -> Duration:
    clock = current_clock.get()
    if isinstance(value, Duration):
        return value.on(clock) if clock else value
    return Duration(value, clock)


def _limited(value: Any, kind: Any) -> Any:
    base, expected, holds = get_args(kind)
    value = structure(value, base)
    return _require(holds(value), expected, value)


def _choice(value: Any, kind: Any) -> Any:
    if value not in get_args(kind):
        raise unknown("choice", value, map(str, get_args(kind)))
    return value


def _item(name: object, value: Any, kind: Any) -> Any:
    with blame(str(name)):
        return structure(value, kind)


def _list(value: Any, kind: Any) -> tuple:
    """A lone item counts as a list of one."""
    items = list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]
    kinds = get_args(kind)
    if kinds[-1] is ...:
        kinds = kinds[:1] * len(items)
    _require(len(items) == len(kinds), f"a list of {len(kinds)}", value)
    return tuple(_item(f"item {k + 1}", item, kinds[k]) for k, item in enumerate(items))


def _named_items(value: Any, kind: Any) -> dict:
    _require(isinstance(value, Mapping), "a table", value)
    _, item_kind = get_args(kind)
    return {str(name): _item(name, item, item_kind) for name, item in value.items()}


def _table(value: Any, cls: Any) -> Any:
    if isinstance(value, cls):
        clock = current_clock.get()
        is_on_other_clock = clock is not None and getattr(value, "_clock", clock) != clock
        return attrs.evolve(value) if is_on_other_clock else value
    if issubclass(cls, Plugin) and isinstance(value, str):
        value = {"kind": value}
    given = dict(_require(isinstance(value, Mapping), f"a table or a {cls.__name__}", value))
    if issubclass(cls, Plugin):
        if "kind" not in given:
            raise InputError(f"kind is missing. Known: {', '.join(cls.kinds())}.")
        kind = given.pop("kind")
        family, cls = cls, cls.class_of(kind)
        if not (isinstance(cls, type) and issubclass(cls, family)):
            return family.around(kind, given)
    keys = attrs.fields_dict(cls)
    for key in given:
        if key not in keys:
            raise unknown("key", key, keys)
    return cls(**given)


def _plain_table(value: Any) -> dict:
    kind = {"kind": kind_of(value)} if isinstance(value, Plugin) else {}
    return kind | {key: unstructure(getattr(value, key)) for key in attrs.fields_dict(type(value))}


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and (attrs.has(kind) or issubclass(kind, Plugin))


def _is_value(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Value)


def _strict_converter() -> cattrs.Converter:
    converter = cattrs.Converter(unstruct_collection_overrides={tuple: list})
    # Where two apply, the later wins.
    for_kinds = converter.register_structure_hook_func
    for_kinds(_is_table, _table)
    for_kinds(_is_value, lambda value, kind: kind.of(value))
    for_kinds(lambda kind: kind == NameOrNumber, _name_or_number)
    for_kinds(lambda kind: get_origin(kind) is Annotated, _limited)
    for_kinds(lambda kind: get_origin(kind) is Literal, _choice)
    for_kinds(lambda kind: get_origin(kind) is tuple, _list)
    for_kinds(lambda kind: get_origin(kind) is dict, _named_items)

    for_class = converter.register_structure_hook
    for_class(int, _number)
    for_class(float, _number)
    for_class(bool, lambda value, _: _require(isinstance(value, bool), "true or false", value))
    for_class(str, lambda value, _: _require(isinstance(value, str), "text", value))
    for_class(Path, lambda value, _: user_path(_require(isinstance(value, str | Path), "a path", value)))
    for_class(Duration, _duration)

    converter.register_unstructure_hook_func(_is_table, _plain_table)
    converter.register_unstructure_hook_func(_is_value, lambda value: value.to_plain())
    converter.register_unstructure_hook(Duration, str)
    converter.register_unstructure_hook(np.ndarray, np.ndarray.tolist)
    return converter


_CONVERTER = _strict_converter()
