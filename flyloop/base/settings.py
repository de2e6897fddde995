"""Compares the settings that a file was written under with today's."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from .conversion import is_description, structure, unstructure
from .errors import InputError, abridged
from .plugins import Plugin, kind_of

_ABSENT = object()


class Settings(dict[str, Any]):
    """A description as plain data. It knows its defaults, since an older file may lack the newer keys.

    Args:
        values: By key.
        defaults: What each key stands for in a file that lacks it.
    """

    def __init__(self, values: Mapping[str, Any], defaults: Mapping[str, Any]):
        super().__init__(values)
        self.defaults = defaults

    def without(self, *keys: str) -> "Settings":
        """A copy that lacks these `keys`."""
        kept = {key: value for key, value in self.items() if key not in keys}
        return Settings(kept, self.defaults)


class Overlap(dict[str, Any]):
    """A table that is compared only in the keys that the other one has too."""


class Label(str):
    """Stands for a file or an object that counts by its content, so that its name or place makes no difference."""


def settings_of(value: Any, *, without: tuple[str, ...] = ()) -> Any:
    """`value`, which is or holds descriptions, as data that JSON can store and `changes` can compare.

    Args:
        value: A description, or a value of one of its keys.
        without: Keys of the description to leave out.
    """
    if is_description(value):
        fields = [field for field in attrs.fields(type(value)) if field.name not in without]
        kind = {"kind": kind_of(value)} if isinstance(value, Plugin) else {}
        values = {field.name: settings_of(getattr(value, field.name)) for field in fields}
        return Settings(kind | values, _Defaults(type(value)))
    if isinstance(value, Mapping):
        return {str(key): settings_of(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [settings_of(item) for item in value]
    if isinstance(value, Path):
        return Label(value)
    if not is_plain(value):
        return Label(repr(value))
    return json.loads(json.dumps(unstructure(value)))  # as it will be when it is read back


def is_plain(value: Any) -> bool:
    """Whether JSON can hold `value`, unlike a function for example."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biufU"  # booleans, numbers and text
    try:
        json.dumps(unstructure(value))
    except (TypeError, ValueError):
        return False
    return True


class _Defaults(Mapping[str, Any]):
    """The defaults of a description's keys, worked out only when they are asked for."""

    def __init__(self, cls: type):
        self._cls = cls

    def __getitem__(self, key: str) -> Any:
        field = attrs.fields_dict(self._cls)[key]
        default: Any = field.default
        if default is attrs.NOTHING or getattr(default, "takes_self", False):
            raise KeyError(key)
        if hasattr(default, "factory"):
            default = default.factory()
        holds_a_plugin = isinstance(field.type, type) and issubclass(field.type, Plugin)
        if holds_a_plugin and isinstance(default, str):  # it is named by its kind
            default = structure(default, field.type)
        return settings_of(default)

    def __iter__(self) -> Iterator[str]:
        return (key for key in attrs.fields_dict(self._cls) if key in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def stated(settings: Any) -> Any:
    """`settings` without labels and without keys at their defaults. A later release gives the same."""
    if isinstance(settings, dict):
        defaults = getattr(settings, "defaults", {})
        return {key: stated(value) for key, value in settings.items() if value != defaults.get(key, _ABSENT)}
    if isinstance(settings, list):
        return [stated(item) for item in settings]
    return None if isinstance(settings, Label) else settings


def changes(saved: Any, current: Any, key: str = "", *, labels_count: bool = False) -> Iterator[str]:
    """A sentence for each way in which `current` differs from `saved`.

    Args:
        saved: Plain data from a file.
        current: The same as it is today, with descriptions as `settings_of` gives them.
        key: What to call the whole.
        labels_count: Also compare files' paths, where nothing else vouches for their content.
    """
    if isinstance(saved, list) and isinstance(current, list) and len(saved) == len(current):
        saved = dict(enumerate(saved))
        current = dict(enumerate(current))
    if isinstance(saved, dict) and isinstance(current, dict):
        defaults = getattr(current, "defaults", {})
        for name in _keys_to_compare(saved, current):
            before = saved[name] if name in saved else defaults.get(name, _ABSENT)
            path = f"{key}.{name}" if key else str(name)
            yield from changes(before, current.get(name, _ABSENT), path, labels_count=labels_count)
    elif saved is _ABSENT:
        yield f"{key} is new"
    elif current is _ABSENT:
        yield f"{key} is gone"
    elif isinstance(current, Label) and isinstance(saved, str) and not labels_count:
        return
    elif json.dumps(saved) != json.dumps(current) and saved != current:  # the text tells that NaN is NaN
        yield f"{key} has changed from {_brief(saved)} to {_brief(current)}"


def _keys_to_compare(saved: dict, current: dict) -> list[Any]:
    if isinstance(current, Overlap):
        return [name for name in saved if name in current]
    if saved.get("kind") != current.get("kind"):  # then it is no news that the other keys differ
        return ["kind"]
    return list(saved | current)


def check_same(saved: Any, current: Any, *, labels_count: bool = False) -> None:
    """Raise an InputError that lists any `changes` from `saved` to `current`. `labels_count` is as it is there."""
    if found := list(changes(saved, current, labels_count=labels_count)):
        raise InputError(f"{abridged(found, 4)}.")


def _brief(value: Any) -> str:
    text = str(value)
    return text if len(text) <= 40 else f"{text[:24]}…"
