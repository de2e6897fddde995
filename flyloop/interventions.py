"""Things done to a running loop at stated ticks. They take effect with no latency."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from .clock import Duration, require_multiple
from .connectomes.selection import Selection
from .errors import InputError, blame, unknown
from .fields import NameOrNumber, Plugin, RateHz, description

if TYPE_CHECKING:
    from .experiment import Experiment
    from .loop import Loop
    from .poisson import PoissonSource


@attrs.define
class Effects:
    """All that the interventions up to some tick add up to. It is worked out anew, so it needs no saving."""

    silenced: np.ndarray  # a mask
    cut: set[str] = attrs.field(factory=set)
    stimuli: list[tuple["PoissonSource", float]] = attrs.field(factory=list)
    forces: list[tuple[NameOrNumber, tuple[float, ...]]] = attrs.field(factory=list)


@description
class Intervention(Plugin):
    """It holds from `at`, for `duration` if that is given and else for good."""

    at: Duration
    duration: Duration | None = None

    @classmethod
    def kinds(cls) -> dict[str, str]:
        names = {"activate": "Activate", "silence": "Silence", "release": "Release", "push": "Push", "cut": "CutSense"}
        return {kind: f"{__name__}:{name}" for kind, name in names.items()}

    @property
    def ticks(self) -> tuple[int, ...]:
        """When it starts and ends."""
        return (self.at,) if self.duration is None else (self.at, self.at + self.duration)

    def holds_at(self, tick: int) -> bool:
        return self.at <= tick and (self.duration is None or tick < self.at + self.duration)

    def check(self, experiment: "Experiment") -> None:
        """Refuse what can be seen to be wrong without the graph and the body."""

    def add_to(self, effects: Effects, loop: "Loop") -> None:
        raise NotImplementedError


@description
class Activate(Intervention):
    """Poisson input to cells, which must be an encoder's targets or `stimulable`."""

    cells: Selection
    rate_hz: RateHz

    def check(self, experiment: "Experiment") -> None:
        if experiment.model.input_kind == "current":
            raise InputError(f"activate gives spikes, but {experiment.model.semantics} takes currents.")

    def add_to(self, effects: Effects, loop: "Loop") -> None:
        from .poisson import PoissonSource

        cells = loop.graph.select(self.cells)
        if not np.isin(cells, loop.driven).all():
            raise InputError(f"cells: not all of {self.cells} can be given input. List them under stimulable.")
        # Two that overlap must not share their draws.
        taken = {source.name for source, _ in effects.stimuli if np.isin(source.cells, cells).any()}
        name = next(name for k in range(len(taken) + 1) if (name := f"activate {k}") not in taken)
        source = PoissonSource(cells, loop.graph.ids, seed=loop.experiment.seed, name=name)
        effects.stimuli.append((source, self.rate_hz))


@description
class Silence(Intervention):
    """The cells go on spiking, but no neuron or decoder hears them."""

    cells: Selection

    def add_to(self, effects: Effects, loop: "Loop") -> None:
        effects.silenced[loop.graph.select(self.cells)] = True


@description
class Release(Intervention):
    """Ends the silence of these cells, or of all."""

    cells: Selection = Selection.of("ids=*")

    def add_to(self, effects: Effects, loop: "Loop") -> None:
        effects.silenced[loop.graph.select(self.cells)] = False


@description
class Push(Intervention):
    """A force in the world's frame and the body's units, on a part, by its name or number, or on the main one."""

    force: tuple[float, ...]
    duration: Duration
    part: NameOrNumber = None

    def check(self, experiment: "Experiment") -> None:
        for field in ("at", "duration"):
            with blame(field):
                require_multiple(
                    getattr(self, field), experiment.body.period, "the body's period", least=int(field != "at")
                )

    def add_to(self, effects: Effects, loop: "Loop") -> None:
        if not hasattr(loop.body, "apply_forces"):
            raise InputError("this body cannot be pushed: it has no apply_forces.")
        effects.forces.append((self.part, self.force))


@description
class CutSense(Intervention):
    """Drops an encoder's input, that on its way included."""

    encoder: str

    def check(self, experiment: "Experiment") -> None:
        if self.encoder not in experiment.encoders:
            raise unknown("encoder", self.encoder, experiment.encoders)

    def add_to(self, effects: Effects, loop: "Loop") -> None:
        effects.cut.add(self.encoder)
