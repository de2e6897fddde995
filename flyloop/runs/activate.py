"""`activate`: an activation study in one call."""

import tempfile
import weakref
from pathlib import Path
from shutil import rmtree
from typing import Any

import numpy as np

from flyloop.base.errors import InputError
from flyloop.connectomes.graph import Connectome
from flyloop.connectomes.selection import SelectionLike
from flyloop.studies.activation import Activation

from .results import Run


def activate(
    connectome: Connectome | str | Path,
    neurons: "SelectionLike | None" = None,
    *,
    rate_hz: float | None = None,
    silence: Any = None,
    out: str | Path | None = None,
    workers: int | None = None,
    **keys: Any,
) -> Run:
    """Drive some cells over many trials, and return every neuron's spikes and rate.

    Args:
        connectome: A graph, or the name or the path of one.
        neurons: The cells to drive, as a selection or as ids. For several groups, give `drives` in its place.
        rate_hz: The rate of their Poisson input. By default 150.
        silence: Cells that transmit no spike: a selection, or a list of them.
        out: A new or empty folder for the files. Left out, they last only as long as the result.
        workers: How many trials to run at a time. By default one for each core.
        keys: Any other keys of an `Activation`, such as `trials` and `duration`.
    """
    if neurons is not None:
        keys["drives"] = _with_group(neurons, rate_hz, keys.get("drives", {}))
    elif rate_hz is not None:
        raise InputError("rate_hz is the rate of `neurons`. Each group in drives has a rate_hz of its own.")
    elif not keys.keys() & {"drives", "interventions"}:
        raise InputError("say which cells to drive, as `neurons` or in `drives`.")
    study = Activation.of({"connectome": connectome} | keys).with_silenced(silence)
    if out is not None:
        return study.run(out, workers=workers)
    scratch = tempfile.mkdtemp(prefix="flyloop-")
    result = study.run(scratch, workers=workers, report=False)
    weakref.finalize(result, rmtree, scratch, ignore_errors=True)
    return result


def _with_group(neurons: SelectionLike, rate_hz: float | None, drives: dict[str, Any]) -> dict[str, Any]:
    if "neurons" in drives:
        raise InputError("drives: the name neurons is taken by the argument `neurons`. Rename that group.")
    if rate_hz is None:
        return {"neurons": {"cells": neurons}} | drives
    if np.ndim(rate_hz):
        raise InputError('rate_hz is one number. For several groups, give drives={"name": {"cells": …, "rate_hz": …}}.')
    return {"neurons": {"cells": neurons, "rate_hz": rate_hz}} | drives
