"""Reads what flyloop 0.1.0 wrote: where its own classes and files lay, and identities without digests of code."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from flyloop.base.errors import InputError, blame
from flyloop.base.settings import changes, check_same
from flyloop.base.user_code import is_built_in
from flyloop.connectomes.graph import Connectome
from flyloop.loop.controls import donor_seed
from flyloop.ports.abilities import UpgradesProvenance

from .assembly import Assembly
from .experiment import Experiment
from .files import BUILT_IN
from .study import Study

# A part that has no entry point is stored as `module:Class`.
_MOVED_MODULES = {
    "flyloop.agent": "flyloop.gym.agent",
    "flyloop.interventions": "flyloop.loop.interventions",
    "flyloop.bodies.arena": "flyloop.bodies",
}


def relocated(plain: Any) -> Any:
    """The stored settings `plain`, with flyloop's own classes and files named as this installation has them."""
    if isinstance(plain, dict):
        return {key: relocated(value) for key, value in plain.items()}
    if isinstance(plain, list):
        return [relocated(item) for item in plain]
    if not isinstance(plain, str):
        return plain
    module, _, name = plain.partition(":")
    if name and module in _MOVED_MODULES:
        return f"{_MOVED_MODULES[module]}:{name}"
    if plain.endswith(".xml"):
        path = PurePosixPath(plain.replace("\\", "/"))
        was_built_in = path.match("flyloop/experiments/*") or path.match("flyloop/studies/built_in/*")
        if was_built_in and (BUILT_IN / path.name).is_file():
            return str(BUILT_IN / path.name)
    return plain


def is_from_0_1_0(identity: Mapping[str, Any]) -> bool:
    """Whether flyloop 0.1.0 wrote this `identity`."""
    return "code" not in identity


def check_identity(saved: dict[str, Any], current: dict[str, Any]) -> None:
    """Refuse to go on from a file with the identity `saved`, if it differs from the `current` one."""
    saved = relocated(saved)
    if not is_from_0_1_0(saved):
        check_same(saved, current)
        return
    if saved["graph"] != current["graph"]:
        raise InputError(
            "the graph has changed. If its files have not, flyloop 0.1.0 misread them: see the changelog, "
            "and run it anew."
        )
    saved["semantics"] = {}
    saved["experiment"] = {key: value for key, value in saved["experiment"].items() if key in current["experiment"]}
    reordered = with_silences_last(saved["experiment"], current["experiment"])
    if reordered != saved["experiment"]:
        saved["experiment"] = reordered
        saved.pop("cells of the interventions", None)  # it goes by their order
    known_then = {section: value for section, value in current.items() if section in saved}
    check_same(saved, known_then, labels_count=True)


def check_loop_identity(
    saved: dict[str, Any], experiment: Experiment, assembly: Assembly, graph: Connectome
) -> dict[str, Any]:
    """Refuse a closed loop of 0.1.0 whose results have been corrected since.

    Args:
        saved: The identity in its file.
        experiment: What would go on from it.
        assembly: That experiment's running parts.
        graph: Its graph.

    Returns:
        `saved`, with the provenance of its body in today's terms.
    """
    if not is_from_0_1_0(saved):
        return saved
    check_model(saved, experiment, graph)
    _refuse(_fault_in(experiment, assembly))
    if "body" not in saved:
        return saved
    is_pushed = any(each.forces for each in experiment.interventions)
    return saved | {"body": body_provenance(saved["body"], assembly.body, is_pushed=is_pushed)}


def check_model(saved: dict[str, Any], study: Study, graph: Connectome) -> None:
    """Refuse a run with the identity `saved`, if 0.1.0 ran the model of `study` wrongly on `graph`."""
    if is_from_0_1_0(saved) and study.backend.name != "reference":
        _refuse(study.model.misrun_by_0_1_0(graph))


def _refuse(fault: str | None) -> None:
    if fault:
        raise InputError(f"flyloop 0.1.0 began it, and {fault}. Its results would now differ, so run it anew.")


def with_silences_last(saved: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    """The `saved` settings, with added silences after the other interventions if the `current` ones have them so."""
    listed = saved.get("interventions", [])
    for count in range(len(listed)):
        reordered = listed[count:] + listed[:count]
        if not any(changes(reordered, current.get("interventions"))):
            return saved | {"interventions": reordered}
        if (listed[count]["kind"], listed[count]["at"]) != ("silence", "0ms"):
            break
    return saved


def body_provenance(saved: dict[str, Any], body: Any, *, is_pushed: bool) -> dict[str, Any]:
    """What 0.1.0 `saved` of a `body`, in today's terms. `is_pushed` says whether the run has a push."""
    if not isinstance(body, UpgradesProvenance):
        return saved
    with blame("body"):
        return body.upgrade_provenance(saved, is_pushed=is_pushed)


def _fault_in(experiment: Experiment, assembly: Assembly) -> str | None:
    control = experiment.control
    had_stimulable = bool(experiment.stimulable) if control == "mirrored" else len(assembly.stimulable) > 0
    if had_stimulable and not experiment.model.driven_cells_rest and control != "bypass":
        return "gave stimulable cells no refractory time"
    if control == "replay":
        if experiment.interventions:
            return "left the interventions out of the loop whose input is replayed"
        if donor_seed(experiment.seed, draws_noise=assembly.draws_noise) != donor_seed(
            experiment.seed, draws_noise=True
        ):
            return "replayed the input of a loop that was the same as the closed one"
    for name, encoder in assembly.encoders.items():
        is_out_of_order = np.any(np.diff(encoder.targets) < 0)
        if is_out_of_order and is_built_in(type(experiment.encoders[name])):
            return f"ignored the order in which the encoder {name} lists its cells"
    return None
