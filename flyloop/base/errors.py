"""Errors meant for users. Each is a FlyloopError and the fitting built-in type."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FlyloopError(Exception):
    """Something that the user can put right. The message says what and how."""


class InputError(FlyloopError, ValueError):
    """A value, a file's content or a call is wrong."""


class UnknownNameError(InputError, LookupError):
    """A name or an id does not exist."""


class KeywordError(InputError, TypeError):
    """A call lacks a keyword, or has one that does not exist."""


class MissingFileError(FlyloopError, FileNotFoundError):
    """A file or folder does not exist."""


class OutputExistsError(FlyloopError, FileExistsError):
    """Writing here would destroy or disturb other results."""


class StorageError(FlyloopError, OSError):
    """A disk or a download failed."""


class DivergedError(FlyloopError, FloatingPointError):
    """The simulation left the finite numbers."""


class UnavailableError(FlyloopError, RuntimeError):
    """A package, a device or an ability that was asked for is not there."""


def unknown(what: str, name: object, choices: Iterable[str]) -> UnknownNameError:
    """The error for a name that is not among `choices`, with the nearest one."""
    by_folded = {choice.casefold(): choice for choice in sorted(choices)}
    message = f"unknown {what} {name!r}."
    if nearest := difflib.get_close_matches(str(name).casefold(), by_folded, n=1):
        message += f" Did you mean {by_folded[nearest[0]]!r}?"
    if not nearest or len(by_folded) <= 12:
        message += f" Known: {abridged(by_folded.values(), 24) or 'none'}."
    return UnknownNameError(message)


def abridged(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


@contextmanager
def blame(field: str) -> Iterator[None]:
    """Start the message of any FlyloopError raised inside with the field at fault."""
    try:
        yield
    except FlyloopError as error:
        raise type(error)(f"{field}: {error}") from None


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional package into advice."""
    try:
        yield
    except ImportError as error:
        raise UnavailableError(
            f"{error}. Install flyloop with its {extra!r} extra: pip install '.[{extra}]' in its checkout."
        ) from error
