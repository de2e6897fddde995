"""Reads what flyloop 0.1.0 wrote: where its own files lay, and identities that have no digests of code."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import InputError, blame
from .poisson import derive_seed
from .settings import Settings, check_same
from .study import BUILT_IN
from .user_code import is_built_in

if TYPE_CHECKING:
    from .loop import Loop


def relocated(plain: Any) -> Any:
    """Stored settings, with the paths of flyloop's own files pointing into this installation."""
    if isinstance(plain, dict):
        return {key: relocated(value) for key, value in plain.items()}
    if isinstance(plain, list):
        return [relocated(item) for item in plain]
    if isinstance(plain, str) and plain.endswith(".xml"):
        path = PurePosixPath(plain.replace("\\", "/"))
        if path.match("flyloop/experiments/*") and (BUILT_IN / path.name).is_file():
            return str(BUILT_IN / path.name)
    return plain


def is_from_0_1_0(identity: Mapping[str, Any]) -> bool:
    return "code" not in identity


def check_identity(saved: dict[str, Any], current: dict[str, Any], loop: "Loop | None" = None) -> None:
    """Refuse to go on from a stored run or checkpoint if anything that its results depend on has changed.

    Args:
        saved: The identity in the file.
        current: Today's.
        loop: The loop that would go on, or None for an activation study.
    """
    if not is_from_0_1_0(saved):
        check_same(saved, current)
        return
    saved = relocated(saved) | {"semantics": {}}
    current = {section: value for section, value in current.items() if section in saved}
    experiment: Settings = current["experiment"]
    saved["experiment"] = {key: value for key, value in saved["experiment"].items() if key in experiment}
    if loop is not None:
        if reason := _corrected_since(loop):
            raise InputError(f"flyloop 0.1.0 began it, and {reason} Its results would now differ, so run it anew.")
        if "body" in saved:
            saved["body"] = body_provenance(saved["body"], loop.body, is_pushed=loop.is_pushed)
    if saved["graph"] != current["graph"]:
        raise InputError(
            "the graph has changed. If its files have not, flyloop 0.1.0 misread them: see the changelog, "
            "and run it anew."
        )
    check_same(saved, current, labels_count=True)


def body_provenance(saved: dict[str, Any], body: Any, *, is_pushed: bool) -> dict[str, Any]:
    """What 0.1.0 `saved` of a `body`, in today's terms. `is_pushed` says whether the run has a push."""
    if not hasattr(body, "upgrade_provenance"):
        return saved
    with blame("body"):
        return body.upgrade_provenance(saved, is_pushed=is_pushed)


def _corrected_since(loop: "Loop") -> str | None:
    """A fault of 0.1.0 that went into this loop's results."""
    experiment = loop.experiment
    has_stimulable = len(loop.driven) > len(loop.targets) or (
        experiment.control == "mirrored" and experiment.stimulable
    )
    if has_stimulable and not getattr(experiment.model, "driven_cells_rest", True) and experiment.control != "bypass":
        return "gave stimulable cells no refractory time."
    if loop.donor and experiment.interventions:
        return "left the interventions out of the loop whose input is replayed."
    if loop.donor and loop.donor.experiment.seed != derive_seed("replay", experiment.seed):
        return "replayed the input of a loop that was the same as the closed one."
    for name, encoder in loop.encoders.items():
        if (
            is_built_in(type(encoder))
            and np.any(np.diff(encoder.targets) < 0)
            and is_built_in(type(experiment.encoders[name]))
        ):
            return f"ignored the order in which the encoder {name} lists its cells."
    return None
