"""All that a loop's results depend on, so that a checkpoint of anything else is refused with what changed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .errors import InputError, abridged
from .state import digest

if TYPE_CHECKING:
    from .loop import Loop

# These change no result; the graph counts by its hash, wherever it came from.
_INCIDENTAL = ("name", "connectome", "backend", "duration", "record", "measures", "checkpoint_every")


def identity_of(loop: "Loop") -> dict[str, Any]:
    """A part that reads a file, or rests on a library whose bits may change, says so in its `provenance`."""
    parts: dict[str, Any] = {"body": loop.body} | loop.encoders | loop.decoders
    cells = {f"to {name}": encoder.targets for name, encoder in loop.encoders.items()}
    cells |= {f"from {name}": decoder.sources for name, decoder in loop.decoders.items()}
    return {
        "graph": loop.graph.digest,
        "experiment": loop.experiment.to_dict(without=_INCIDENTAL),
        "selected cells": digest(cells),
        **{name: dict(part.provenance) for name, part in parts.items() if getattr(part, "provenance", None)},
    }


def check_same(saved: dict[str, Any], current: dict[str, Any]) -> None:
    if changes := list(differences(saved, current)):
        raise InputError(f"{abridged(changes, 4)}.")


def differences(saved: Any, current: Any, key: str = "") -> Iterator[str]:
    if isinstance(saved, list) and isinstance(current, list) and len(saved) == len(current):
        saved, current = dict(enumerate(saved)), dict(enumerate(current))
    if isinstance(saved, dict) and isinstance(current, dict):
        # A table of settings may have gained keys since; a table of named parts may not.
        names = saved | current if key.endswith(("encoders", "decoders")) else saved
        for name in names:
            yield from differences(saved.get(name), current.get(name), f"{key}.{name}" if key else name)
    elif saved != current:
        yield f"{key} has changed from {_brief(saved)} to {_brief(current)}"


def _brief(value: Any) -> str:
    text = str(value)
    return text if len(text) <= 40 else f"{text[:24]}…"
