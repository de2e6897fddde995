"""The checks that a neural checkpoint passes before any live state is touched."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from flyloop.ports import LAST_TICK, InputError, State, abridged, changes, unnested

from .model import Model

SCHEMA = "flyloop.neural_checkpoint/v1"


def check_identity(saved: State, own: State, settings: Any, *, driven_cells_differ: Callable[[], bool]) -> None:
    """Refuse a checkpoint of anything else, and say which part differs.

    Args:
        saved: The checkpoint.
        own: One of the runtime that would go on from it.
        settings: That runtime's model, as `settings_of` gives it.
        driven_cells_differ: Says whether being driven changes a cell in that model.
    """
    theirs = _identity(saved)
    ours = _identity(own)
    if theirs.keys() != ours.keys():
        raise InputError("its identity is incomplete.")
    if theirs["semantics"] != ours["semantics"]:
        raise InputError(f"its model has the semantics {theirs['semantics']}, not {ours['semantics']}.")
    if theirs["graph"] != ours["graph"]:
        raise InputError(f"it is of another graph: {theirs['graph'][:12]}, not {ours['graph'][:12]}.")
    differences = list(changes(_parameters(saved), settings))
    if differences:
        raise InputError(f"the model's parameters differ: {abridged(differences, 4)}.")
    if theirs["driven"] != ours["driven"] and driven_cells_differ():
        raise InputError("it has other driven cells.")


def gained_fields(saved: State, own: State, settings: Any) -> State:
    """The constants and variables that the model has gained, with new parameters, since the checkpoint was `saved`.

    Those parameters are at their defaults, so these fields are as in `own`, which is at tick 0. `settings` are
    the model's, as `settings_of` gives them.
    """
    if settings.keys() <= _parameters(saved).keys():
        return {}
    return {
        name: array for name, array in own.items() if name.startswith(("constants/", "state/")) and name not in saved
    }


def _identity(checkpoint: State) -> dict[str, str]:
    return {name: str(part) for name, part in unnested("identity", checkpoint).items()}


def _parameters(saved: State) -> dict[str, Any]:
    try:
        return dict(json.loads(str(saved["identity/parameters"])))
    except (TypeError, ValueError):
        raise InputError("its identity is damaged.") from None


def check_ranges(saved: State, own: State, model: Model) -> None:
    """Refuse `saved` values that no run of `model` could have made, even under a right checksum.

    `own` is a checkpoint of the runtime that would go on from them.
    """
    tick = int(saved["tick"])
    n_neurons = len(saved["refractory_ticks"])
    if not 0 <= tick <= saved["horizon"] <= LAST_TICK:
        raise InputError(f"its tick, {tick}, and horizon, {saved['horizon']}, are out of range.")
    limits = {
        "refractory_ticks": (0, max(model.refractory_ticks - 1, 0)),
        "in_flight/ticks": (max(tick - model.delay_ticks, 0), tick - 1),
        "in_flight/neurons": (0, n_neurons - 1),
    }
    for name, (low, high) in limits.items():
        if np.any((saved[name] < low) | (saved[name] > high)):
            raise InputError(f"{name} is outside the range {low} to {high}.")
    ticks = saved["in_flight/ticks"]
    neurons = saved["in_flight/neurons"]
    if len(ticks) != len(neurons) or np.any(np.diff(ticks * n_neurons + neurons) <= 0):
        raise InputError("in_flight is not in order of (tick, neuron).")
    for name, array in saved.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError(f"{name} is not finite.")
        # Only rounded constants can differ between machines. The others are indices.
        if name.startswith("constants/") and array.dtype.kind != "f" and not np.array_equal(array, own[name]):
            raise InputError(f"{name} differs: the model's selections now match other cells.")
