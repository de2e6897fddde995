"""The four ports of the loop, and the descriptions that build them.

    backend ─spikes─▶ decoders ─commands─▶ body ─observations─▶ encoders ─input events─▶ backend

A description is frozen data. Its `build` makes the running part, which only the `Loop` calls.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

import attrs
import numpy as np
from numpy.typing import ArrayLike

from .clock import Duration, UsualPeriod
from .connectomes.graph import Connectome
from .connectomes.selection import Selection, SelectionLike
from .errors import unknown
from .events import Events
from .fields import Plugin, description
from .state import State

if TYPE_CHECKING:
    from .poisson import PoissonSource

# What an input event means to a neuron model.
InputKind = Literal["kick", "request", "current"]
Observe = Callable[[str], Any]


class Stateful(Protocol):
    def get_state(self) -> State:
        """Everything that changes as it runs, as detached arrays."""

    def set_state(self, state: State) -> None:
        """Go on from `state`, keeping no reference to its arrays."""


class Backend(Stateful, Protocol):
    """Runs a neuron model on a graph. Made as `Backend(graph, model, driven=cells)`."""

    tick: int

    def schedule_inputs(self, events: Events, until: int) -> None:
        """Replace all input from `tick` on. It is then known up to `until`, the horizon."""

    def advance_to(self, tick: int) -> Events:
        """Run up to `tick`, at most the horizon, and return the spikes by (tick, neuron)."""

    def silence(self, cells: ArrayLike) -> None:
        """Set the cells whose spikes nobody hears from now on."""


class Trials(Protocol):
    """Independent copies of one brain that run in step. A backend may offer its own as `Backend.trials`."""

    tick: int

    def schedule_inputs(self, events: Sequence[Events], until: int) -> None: ...

    def advance_to(self, tick: int) -> list[Events]: ...

    def silence(self, cells: ArrayLike) -> None: ...


class OneTrial:
    """Any backend as `Trials`."""

    def __init__(self, brain: Backend):
        self._brain, self.tick, self.silence = brain, brain.tick, brain.silence

    def schedule_inputs(self, events: Sequence[Events], until: int) -> None:
        self._brain.schedule_inputs(events[0], until)

    def advance_to(self, tick: int) -> list[Events]:
        spikes, self.tick = self._brain.advance_to(tick), tick
        return [spikes]


class Decoder(Stateful, Protocol):
    """Turns spikes into commands."""

    @property
    def commands(self) -> Sequence[str]:
        """The names of the body's commands that it sets."""

    @property
    def sources(self) -> np.ndarray:
        """The cells that it reads."""

    def decode(self, spikes: Events, tick: int) -> Sequence[float]:
        """A value for each command. Called once a period, with the heard spikes that are new to it."""


class Body(Stateful, Protocol):
    """Moves under commands, and is observed.

    One that can be pushed also has `apply_forces(forces, only_check=False)`, which sets all outside forces
    to a list of (part or None, force), and one that can be drawn has `render()`, which returns RGB pixels.
    """

    @property
    def commands(self) -> Mapping[str, float]:
        """Each command's name and default."""

    @property
    def signals(self) -> Mapping[str, "Signal"]:
        """What can be observed."""

    def observe(self, signal: str) -> Any:
        """A float, or a detached array. It is a function of the state, and changes nothing."""

    def advance(self, commands: np.ndarray, periods: int) -> None:
        """Hold `commands`, in the order of `self.commands`, for that many periods."""


class Encoder(Stateful, Protocol):
    """Turns observations into input."""

    @property
    def targets(self) -> np.ndarray:
        """The cells that it may give input to."""

    def encode(self, observe: Observe, start: int, stop: int) -> Events:
        """The input for [start, stop). Called once a period."""


class Stateless:
    """The state methods of a part that remembers nothing."""

    def get_state(self) -> State:
        return {}

    def set_state(self, state: State) -> None:
        pass


@attrs.frozen
class Signal:
    """A body's signal. Those of shape () are recorded by default, unless `recorded` is false."""

    shape: tuple[int, ...] = ()
    low: float = -np.inf
    high: float = np.inf
    recorded: bool = True
    directions_rad: np.ndarray | None = attrs.field(default=None, eq=False)  # an eye's (azimuth, elevation)s

    def full_turn(self, name: str) -> float | None:
        """2π or 360 if the signal of this `name` is an angle that wraps round, which its bounds show."""
        span = self.high - self.low
        if math.isclose(span, math.tau, rel_tol=1e-6):
            return math.tau
        return 360.0 if span == 360 and name.endswith("_deg") else None


@attrs.define
class Requests:
    """What a part asked for while it was built. The controls judge by it what they can change."""

    selections: list[Selection] = attrs.field(factory=list)
    draws_noise: bool = False


@attrs.frozen(kw_only=True)
class Context:
    """What an encoder or a decoder is built against."""

    name: str
    graph: Connectome
    body: Body
    seed: int
    is_mirrored: bool = False
    requests: Requests = attrs.field(factory=Requests)

    def select(self, cells: SelectionLike, *, side: str | None = None, as_listed: bool = False) -> np.ndarray:
        """The indices of some cells. The `mirrored` control swaps left and right here.

        Args:
            cells: A selection, in any of its forms.
            side: Keep only the cells of this side.
            as_listed: Give them in the order in which the selection lists its values, and not ascending.
        """
        selection = Selection.of(cells)
        if side is not None:
            selection = attrs.evolve(selection, conditions=(*selection.conditions, ("side", (side,))))
        self.requests.selections.append(selection)
        if self.is_mirrored:
            selection = selection.mirrored()
        indices = self.graph.select(selection)
        return selection.in_listed_order(self.graph, indices) if as_listed else indices

    def signal(self, name: str) -> Signal:
        if name not in self.body.signals:
            raise unknown("signal", name, self.body.signals)
        return self.body.signals[name]

    def poisson(self, cells: np.ndarray) -> "PoissonSource":
        from .poisson import PoissonSource

        self.requests.draws_noise = True
        return PoissonSource(cells, self.graph.ids, seed=self.seed, name=self.name)


class ModelSpec(Plugin):
    """What the loop knows of a neuron model. `flyloop.neural.Model` is the rest."""

    group = "models"
    semantics: ClassVar[str]
    input_kind: ClassVar[InputKind]

    @property
    def uses_edges(self) -> bool:
        """Whether a spike affects other cells. If not, rewiring the graph changes nothing."""
        return True

    def notes(self, graph: Connectome) -> list[str]:
        """What a run on this graph should tell its user."""
        return []


@description
class BodySpec(Plugin):
    group = "bodies"

    period: Duration = UsualPeriod("1ms")

    def build(self, seed: int) -> Body:
        raise NotImplementedError


@description
class EncoderSpec(Plugin):
    group = "encoders"
    input_kinds: ClassVar[tuple[InputKind, ...]] = ("kick", "request")  # what its events can stand for
    is_sense: ClassVar[bool] = True  # the controls cut, mirror and replay only senses

    period: Duration = UsualPeriod("1ms")
    latency: Duration = Duration("0ms")

    def build(self, context: Context) -> Encoder:
        raise NotImplementedError


@description
class DecoderSpec(Plugin):
    group = "decoders"

    period: Duration = UsualPeriod("1ms")
    latency: Duration = Duration("0ms")

    def build(self, context: Context) -> Decoder:
        raise NotImplementedError
