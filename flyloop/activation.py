"""The activate-and-silence study: drive some cells, silence others, run trials, read the rates."""

import tempfile
import weakref
from pathlib import Path
from shutil import rmtree
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np

from .clock import Duration
from .connectomes.graph import Connectome
from .connectomes.selection import Selection, SelectionLike, each_selection
from .errors import InputError
from .fields import Count, RateHz, description
from .measures import NO_SPIKE, Window
from .study import Study

if TYPE_CHECKING:
    from .runs.results import Run

MAX_TRIALS = 100_000


@description
class Drive:
    """Poisson input from `onset` to `offset`. With `pulse`, only for that long at the start of each `pulse_every`."""

    cells: Selection
    rate_hz: RateHz = 150.0
    onset: Duration = Duration("0s")
    offset: Duration | None = None
    pulse: Duration | None = None
    pulse_every: Duration | None = None

    def __attrs_post_init__(self) -> None:
        if self.offset is not None and self.offset <= self.onset:
            raise InputError("offset: must be after onset.")
        if (self.pulse, self.pulse_every) != (None, None) and not 0 < (self.pulse or 0) <= (self.pulse_every or 0):
            raise InputError("a pulse train needs both pulse and pulse_every, and the pulse no longer than that.")

    def is_on(self, ticks: np.ndarray) -> np.ndarray:
        on = (ticks >= self.onset) & (ticks < (self.offset or np.inf))
        return on & ((ticks - self.onset) % self.pulse_every < self.pulse) if self.pulse and self.pulse_every else on


@description
class Activation(Study):
    name: str = "activate"
    drives: dict[str, Drive]
    silence: tuple[Selection, ...] = ()
    trials: Count = 30
    windows: dict[str, Window] = attrs.field(factory=dict)
    shiu_columns: bool = False  # also write shiu.parquet

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.trials > MAX_TRIALS:
            raise InputError(f"trials: the limit is {MAX_TRIALS:,}.")
        if self.model.input_kind == "current":
            raise InputError(f"model: drives give spikes, but {self.model.semantics} takes currents.")
        for name, drive in self.drives.items():
            if drive.onset >= self.duration:
                raise InputError(f"drives: {name}: onset is not before the end, {self.duration}.")
        for name, window in self.windows.items():
            if window.start >= self.duration or max(window.stop or 0, window.last or 0) > self.duration:
                raise InputError(f"windows: {name}: reaches past the end, {self.duration}.")
        if taken := {name + NO_SPIKE for name in self.measures} & self.measures.keys():
            raise InputError(f"measures: the name {min(taken)} is taken by a column of the results.")
        if signals := [name for name, measure in self.measures.items() if measure.signal]:
            raise InputError(f"measures: {signals[0]}: without a body there are no signals. Give cells.")

    def with_silenced(self, cells: Any, *, throughout: bool = False) -> Self:
        return self.with_settings({"silence": (*self.silence, *each_selection(cells))})


def activate(
    connectome: Connectome | str | Path,
    neurons: "SelectionLike | None" = None,
    *,
    rate_hz: float | None = None,
    silence: Any = None,
    out: str | Path | None = None,
    workers: int | None = None,
    **keys: Any,
) -> "Run":
    """Drive `neurons`, or the groups in `drives=`, and return the results. `keys` are an `Activation`'s.

    Cells are named by selections or ids, not by indices. Without `out`, the files last as long as the result.
    """
    if rate_hz is not None and np.ndim(rate_hz):
        raise InputError('rate_hz is one number. For several groups, give drives={"name": {"cells": …, "rate_hz": …}}.')
    if neurons is None and rate_hz is not None:
        raise InputError("rate_hz is the rate of `neurons`. Each group in drives has a rate_hz of its own.")
    if neurons is not None:
        if "neurons" in keys.get("drives", {}):
            raise InputError("drives: the name neurons is taken by the argument `neurons`. Rename that group.")
        rate = {} if rate_hz is None else {"rate_hz": rate_hz}
        keys["drives"] = {"neurons": {"cells": neurons} | rate} | keys.get("drives", {})
    study = Activation.of({"connectome": connectome} | keys).with_silenced(silence)
    if out is not None:
        return study.run(out, workers=workers)
    scratch = tempfile.mkdtemp(prefix="flyloop-")
    result = study.run(scratch, workers=workers, report=False)
    weakref.finalize(result, rmtree, scratch, ignore_errors=True)
    return result
