"""All that a loop's results depend on, so that a checkpoint of anything else is refused with what changed."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from .connectomes.selection import Selection
from .errors import InputError, abridged
from .state import digest

if TYPE_CHECKING:
    from .loop import Loop
    from .study import Study

# These change no result; the graph counts by its hash, wherever it came from.
_INCIDENTAL = ("name", "connectome", "backend", "duration", "record", "measures", "checkpoint_every")
_NAMED_BY_USERS = ("encoders", "decoders", "drives", "measures", "windows", "options", "cells")


def identity_of(loop: "Loop") -> dict[str, Any]:
    """A part that reads a file, or rests on a library whose bits may change, says so in its `provenance`."""
    parts: dict[str, Any] = {"body": loop.body} | {f"encoders.{name}": part for name, part in loop.encoders.items()}
    parts |= {f"decoders.{name}": part for name, part in loop.decoders.items()}
    cells = {f"to {name}": encoder.targets for name, encoder in loop.encoders.items()}
    cells |= {f"from {name}": decoder.sources for name, decoder in loop.decoders.items()}
    acted_on = _found(Selection, loop.experiment.interventions)
    return {
        "graph": loop.graph.digest,
        "experiment": loop.experiment.to_dict(without=_INCIDENTAL),
        "selected cells": digest(cells),
        "cells of the interventions": digest({str(k): loop.graph.select(each) for k, each in enumerate(acted_on)}),
        **{name: dict(part.provenance) for name, part in parts.items() if getattr(part, "provenance", None)},
    }


def inputs_digest(study: "Study") -> str:
    """A hash of a study, but for its seed, with the content of the graph and of every file that it names."""
    graph = study.graph if not study.edits else study.with_settings({"edits": ()}).graph
    parts = [graph.digest, graph.annotations_digest, study.to_dict(without=("connectome", "backend", "seed"))]
    parts += [hashlib.sha256(file.read_bytes()).hexdigest() for file in _found(Path, study) if file.is_file()]
    body = getattr(study, "body", None)
    if body and any(_found(Path, body)):  # its file may include others
        parts.append(getattr(body.build(0), "provenance", ""))
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _found(kind: type, value: Any) -> Iterator[Any]:
    """Each `kind` of thing that a description holds, however deep, but for its connectome."""
    if isinstance(value, kind):
        yield value
    elif attrs.has(type(value)):
        fields = attrs.fields(type(value))
        yield from _found(kind, [getattr(value, field.name) for field in fields if field.name != "connectome"])
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _found(kind, item)


def check_same(saved: dict[str, Any], current: dict[str, Any]) -> None:
    if changes := list(differences(saved, current)):
        raise InputError(f"{abridged(changes, 4)}.")


def differences(saved: Any, current: Any, key: str = "") -> Iterator[str]:
    if isinstance(saved, list) and isinstance(current, list) and len(saved) == len(current):
        saved, current = dict(enumerate(saved)), dict(enumerate(current))
    if isinstance(saved, dict) and isinstance(current, dict):
        # A table of settings may have gained keys since; a table of named parts may not.
        names = saved | current if key.endswith(_NAMED_BY_USERS) else saved
        for name in names:
            yield from differences(saved.get(name), current.get(name), f"{key}.{name}" if key else name)
    elif saved != current:
        yield f"{key} has changed from {_brief(saved)} to {_brief(current)}"


def _brief(value: Any) -> str:
    text = str(value)
    return text if len(text) <= 40 else f"{text[:24]}…"
