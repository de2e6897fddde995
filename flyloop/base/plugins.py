"""The one registry of plugins. It finds each by its `kind`, among the entry points of installed packages."""

import functools
import importlib
from importlib import metadata
from typing import Any, ClassVar

from .clock import DEFAULT_CLOCK, Clock
from .errors import InputError, UnavailableError, unknown


class Plugin:
    """A description that a user chooses by its `kind`.

    Each family of plugins, such as encoders or edits, has a base class that names its `group`. A package adds a kind
    to it with an entry point in `flyloop.<group>`.
    """

    group: ClassVar[str]
    noun: ClassVar[str] = "kind"  # what an error calls its kind
    # flyloop's own parts raise this when a change to them changes results. Stored runs then refuse to go on.
    semantics_version: ClassVar[int] = 1

    @functools.cached_property
    def clock(self) -> Clock:
        """That of its experiment, in whose ticks its durations count."""
        return vars(self).get("_clock", DEFAULT_CLOCK)

    def named_code(self) -> list[Any]:
        """The user's classes or functions that it runs but knows only by name, so that an edit to them is noticed."""
        return []

    @classmethod
    def kinds(cls) -> dict[str, str]:
        """The name of each installed kind of this family, and the `module:attribute` that it stands for."""
        return _installed(cls.group)

    @classmethod
    def class_of(cls, kind: str) -> Any:
        """The class that `kind` names. It is an installed kind, or else `module:attribute`."""
        kinds = cls.kinds()
        if not isinstance(kind, str) or (kind not in kinds and ":" not in kind):
            raise unknown(cls.noun, kind, kinds)
        try:
            return _imported(kinds.get(kind, kind))
        except (ImportError, AttributeError) as error:
            is_not_found = isinstance(error, ModuleNotFoundError) and kind.startswith(f"{error.name}:")
            hint = " Install it, or name its folder in PYTHONPATH." if is_not_found else ""
            raise UnavailableError(f"cannot load the {cls.noun} {kind!r}: {error}.{hint}") from error

    @classmethod
    def around(cls, kind: str, settings: dict[str, Any]) -> Any:
        """A description for a `kind` whose class is not of this family, given with `settings`. Most have none."""
        raise InputError(f"{kind} is no {cls.__name__}.")


def kind_of(plugin: Plugin) -> str:
    """The name under which the registry finds the class of `plugin`."""
    cls = type(plugin)
    for kind, target in plugin.kinds().items():
        if target.endswith(f":{cls.__name__}") and _imported(target) is cls:
            return kind
    return f"{cls.__module__}:{cls.__qualname__}"


_entry_points = functools.cache(metadata.entry_points)


@functools.cache
def _installed(group: str) -> dict[str, str]:
    return {point.name: point.value for point in _entry_points().select(group=f"flyloop.{group}")}


def _imported(target: str) -> Any:
    module, _, attribute = target.partition(":")
    return functools.reduce(getattr, attribute.split("."), importlib.import_module(module))
