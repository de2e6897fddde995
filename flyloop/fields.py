"""`@description`: frozen attrs data whose fields are converted and checked, from TOML and Python alike."""

import functools
import importlib
import math
import numbers
import reprlib
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar, dataclass_transform, get_args, get_origin

import attrs
import cattrs
import numpy as np

from .clock import MAX_RATE_HZ, Duration, UsualPeriod
from .connectomes.graph import Connectome
from .connectomes.selection import Selection
from .errors import InputError, KeywordError, UnavailableError, blame, unknown
from .paths import user_path

T = TypeVar("T")

Positive = Annotated[float, "above zero", lambda value: value > 0]
NonNegative = Annotated[float, "zero or more", lambda value: value >= 0]
RateHz = Annotated[float, "from 0 to 10000, one event a tick", lambda value: 0 <= value <= MAX_RATE_HZ]
Count = Annotated[int, "one or more", lambda value: value >= 1]
Seed = Annotated[int, "zero or more", lambda value: value >= 0]
NameOrNumber = str | int | None  # an element of a body's model, which may have no name


class Plugin:
    """A description that is chosen by its `kind` among the entry points of `group`."""

    group: ClassVar[str]
    # flyloop's own parts raise this when a change to them changes results. Stored runs then refuse to go on.
    semantics_version: ClassVar[int] = 1

    def named_code(self) -> list[Any]:
        """The classes or functions that it runs but knows only by name, so that an edit to them is noticed."""
        return []

    @classmethod
    def kinds(cls) -> dict[str, str]:
        """Each kind's name, and the `module:attribute` that it stands for."""
        return installed(cls.group)


@functools.cache
def installed(group: str) -> dict[str, str]:
    return {point.name: point.value for point in _entry_points().select(group=f"flyloop.{group}")}


_entry_points = functools.cache(metadata.entry_points)


def load_plugin(kinds: Mapping[str, str], what: str, kind: str) -> Any:
    """The class that `kind` names: one of `kinds`, or `module:attribute`."""
    if not isinstance(kind, str) or (kind not in kinds and ":" not in kind):
        raise unknown(what, kind, kinds)
    try:
        return _imported(kinds.get(kind, kind))
    except (ImportError, AttributeError) as error:
        raise UnavailableError(f"cannot load the {what} {kind!r}: {error}.") from error


def _imported(target: str) -> Any:
    module, _, attribute = target.partition(":")
    return functools.reduce(getattr, attribute.split("."), importlib.import_module(module))


def kind_of(plugin: Plugin) -> str:
    """The name under which `load_plugin` finds this plugin's class."""
    cls = type(plugin)
    for kind, target in plugin.kinds().items():
        if target.endswith(f":{cls.__name__}") and _imported(target) is cls:
            return kind
    return f"{cls.__module__}:{cls.__qualname__}"


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(attrs.field,))
def description(cls: type[T]) -> type[T]:
    """Make `cls` frozen data with keyword fields, each converted to its annotated type or refused."""

    def with_converters(_: type, fields: list[attrs.Attribute]) -> list[attrs.Attribute]:
        return [field if field.converter else field.evolve(converter=_converter(field)) for field in fields]

    cls = attrs.frozen(cls, kw_only=True, slots=False, field_transformer=with_converters)
    cls.__init__ = _checking_keys(cls.__init__)  # type: ignore[method-assign]
    return cls


def _checking_keys(initialise: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(initialise)
    def checked(self: Any, /, *unnamed: Any, **given: Any) -> None:
        fields = {field.alias: field for field in attrs.fields(type(self)) if field.init}
        if unnamed:
            raise KeywordError(f"{type(self).__name__} takes only keywords: {', '.join(fields)}.")
        for key in given:
            if key not in fields:
                raise KeywordError(str(unknown("key", key, fields)))
        for key, field in fields.items():
            if key not in given and field.default is attrs.NOTHING:
                raise KeywordError(f"{key} is missing.")
        initialise(self, **given)

    return checked


def is_description(value: Any) -> bool:
    """Whether `value` is a table of settings. A selection and a graph count as single values."""
    return attrs.has(type(value)) and not isinstance(value, Selection | Connectome)


def _converter(field: attrs.Attribute) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        with blame(field.name):
            return structure(value, field.type)

    return convert


def keys_of(cls: Any) -> dict[str, Any]:
    """A description's fields, by name."""
    return attrs.fields_dict(cls)


def structure(value: Any, kind: Any) -> Any:
    """`value`, from TOML, JSON or Python, as the type `kind`."""
    return _CONVERTER.structure(value, kind)


def unstructure(value: Any) -> Any:
    """Plain data, fit for JSON, that `structure` reads back."""
    return _CONVERTER.unstructure(value)


def as_stated(value: Any) -> Any:
    """Like `unstructure`, but periods that were not stated are left out, so that they can still be fitted."""
    if _is_table(type(value)):
        unstated = [name for name in keys_of(type(value)) if isinstance(getattr(value, name), UsualPeriod)]
        return {name: plain for name, plain in unstructure(value).items() if name not in unstated}
    if isinstance(value, Mapping):
        return {name: as_stated(item) for name, item in value.items()}
    return list(map(as_stated, value)) if isinstance(value, list | tuple) else unstructure(value)


def _require(condition: bool, expected: str, value: Any) -> Any:
    if not condition:
        raise InputError(f"must be {expected}, not {reprlib.repr(value)}.")
    return value


def _number(value: Any, kind: type) -> float:
    finite = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    expected = "a whole number" if kind is int else "a finite number"
    return kind(_require(finite and (kind is float or value == int(value)), expected, value))


def _limited(value: Any, kind: Any) -> Any:
    base, expected, holds = get_args(kind)
    value = structure(value, base)
    return _require(holds(value), expected, value)


def _name_or_number(value: Any, kind: Any) -> Any:
    return value if isinstance(value, str | None) else _number(value, int)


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
    kinds = kinds[:1] * len(items) if kinds[-1] is ... else kinds
    _require(len(items) == len(kinds), f"a list of {len(kinds)}", value)
    return tuple(_item(f"item {k + 1}", items[k], kinds[k]) for k in range(len(items)))


def _named_items(value: Any, kind: Any) -> dict:
    _require(isinstance(value, Mapping), "a table", value)
    return {str(name): _item(name, item, get_args(kind)[1]) for name, item in value.items()}


def _table(value: Any, cls: Any) -> Any:
    if isinstance(value, cls):
        return value
    if issubclass(cls, Plugin) and isinstance(value, str):
        value = {"kind": value}
    given = dict(_require(isinstance(value, Mapping), f"a table or a {cls.__name__}", value))
    if issubclass(cls, Plugin):
        if "kind" not in given:
            raise InputError(f"kind is missing. Known: {', '.join(cls.kinds())}.")
        cls = load_plugin(cls.kinds(), "kind", given.pop("kind"))
    if unknown_keys := [key for key in given if key not in keys_of(cls)]:
        raise unknown("key", unknown_keys[0], keys_of(cls))
    return cls(**given)


def _plain_table(value: Any) -> dict:
    kind = {"kind": kind_of(value)} if isinstance(value, Plugin) else {}
    return kind | {name: unstructure(getattr(value, name)) for name in keys_of(type(value))}


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and (attrs.has(kind) or issubclass(kind, Plugin))


def _strict_converter() -> cattrs.Converter:
    """Unlike cattrs' defaults, these hooks never coerce: `"false"` is no bool and 1.5 no int."""
    converter = cattrs.Converter(unstruct_collection_overrides={tuple: list})
    hooks: list[tuple[Callable[[Any], bool], Callable[[Any, Any], Any]]] = [
        (_is_table, _table),
        (lambda kind: get_origin(kind) is Annotated, _limited),
        (lambda kind: kind == NameOrNumber, _name_or_number),
        (lambda kind: get_origin(kind) is Literal, _choice),
        (lambda kind: get_origin(kind) is tuple, _list),
        (lambda kind: get_origin(kind) is dict, _named_items),
    ]
    for applies, hook in hooks:
        converter.register_structure_hook_func(applies, hook)
    register = converter.register_structure_hook
    register(int, _number)
    register(float, _number)
    register(bool, lambda value, _: _require(isinstance(value, bool), "true or false", value))
    register(str, lambda value, _: _require(isinstance(value, str), "text", value))
    register(Path, lambda value, _: user_path(_require(isinstance(value, str | Path), "a path", value)))
    register(Duration, lambda value, _: value if isinstance(value, Duration) else Duration(value))
    register(Selection, lambda value, _: Selection.of(value))
    converter.register_unstructure_hook_func(_is_table, _plain_table)
    converter.register_unstructure_hook(Duration, str)
    converter.register_unstructure_hook(np.ndarray, np.ndarray.tolist)
    converter.register_unstructure_hook(Selection, lambda cells: {c: list(v) for c, v in cells.conditions})
    return converter


_CONVERTER = _strict_converter()
