"""The checks that a neural checkpoint passes before any live state is touched."""

import json

import numpy as np

from flyloop import LAST_TICK, InputError, State, abridged, unnested

from .model import Model

SCHEMA = "flyloop.neural_checkpoint/v1"


def check_identity(saved: State, own: State) -> None:
    """Refuse a checkpoint of anything else, and say which part differs."""
    theirs, ours = ({name: str(part) for name, part in unnested("identity", s).items()} for s in (saved, own))
    if theirs.keys() != ours.keys():
        raise InputError("its identity is incomplete.")
    if theirs["semantics"] != ours["semantics"]:
        raise InputError(f"its model has the semantics {theirs['semantics']}, not {ours['semantics']}.")
    if theirs["graph"] != ours["graph"]:
        raise InputError(f"it is of another graph: {theirs['graph'][:12]}, not {ours['graph'][:12]}.")
    if theirs["parameters"] != ours["parameters"]:
        raise InputError(f"the model's parameters differ{_which(theirs['parameters'], ours['parameters'])}.")
    if theirs["driven"] != ours["driven"]:
        raise InputError("it has other driven cells.")


def _which(theirs: str, ours: str) -> str:
    pairs = json.loads(ours).items()
    return f" in {abridged(name for name, value in pairs if json.dumps({name: value})[1:-1] not in theirs)}"


def check_ranges(saved: State, own: State, model: Model) -> None:
    """Refuse values that no run could have made, even under a right checksum."""
    tick, n = int(saved["tick"]), len(saved["refractory_ticks"])
    if not 0 <= tick <= saved["horizon"] <= LAST_TICK:
        raise InputError(f"its tick, {tick}, and horizon, {saved['horizon']}, are out of range.")
    limits = {
        "refractory_ticks": (0, max(model.refractory_ticks - 1, 0)),
        "in_flight/ticks": (max(tick - model.delay_ticks, 0), tick - 1),
        "in_flight/neurons": (0, n - 1),
    }
    for name, (low, high) in limits.items():
        if np.any((saved[name] < low) | (saved[name] > high)):
            raise InputError(f"{name} is outside the range {low} to {high}.")
    ticks, neurons = saved["in_flight/ticks"], saved["in_flight/neurons"]
    if len(ticks) != len(neurons) or np.any(np.diff(ticks * n + neurons) <= 0):
        raise InputError("in_flight is not in order of (tick, neuron).")
    for name, array in saved.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError(f"{name} is not finite.")
        # Only rounded constants can differ between machines. The others are indices.
        if name.startswith("constants/") and array.dtype.kind != "f" and not np.array_equal(array, own[name]):
            raise InputError(f"{name} differs: the model's selections now match other cells.")
