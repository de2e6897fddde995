"""What a neuron model tells the runtimes."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import attrs
import numpy as np

from flyloop.ports import (
    DEFAULT_CLOCK,
    Connectome,
    Duration,
    InputError,
    ModelSpec,
    State,
    blame,
    description,
    is_built_in,
)

from .cases import Case, random_case
from .references.base import Reference

MAX_DELAY = "1s"
USUAL_DELAY = Duration("1.8ms")
USUAL_REFRACTORY = Duration("2.2ms")


def no_cells() -> np.ndarray:
    return np.zeros(0, np.int64)


@attrs.frozen(kw_only=True)
class Plan:
    """A model made ready for the compiled runtimes.

    `kernel` is a NamedTuple of constants whose methods are the phases of a tick. Each takes a `cell` and
    returns a tuple of its leading fields, those that change:

    - `drift(cell)`: a tick of a free cell. Returns that tuple, and whether the cell crossed its threshold.
    - `hold(cell)`: a tick of a refractory cell, for models that have a refractory time.
    - `kick(cell, amount)`: input, for models whose input is a kick.
    - `reset(cell)`: after a spike.

    Weights are added to the cell's field `inbox` before `drift`, which must empty it to -0.0. A cell with
    no such field has them added to `g` after `drift`, unless it is refractory.

    Cells that affect each other without a delay are `coupled`. They get the first columns of `cells`, in
    order, and two more methods run around each tick: `before_tick(team, cells, free_at, silenced, tick)` and
    `after_tick(team, cells, silenced, spikes)`. A team of threads runs them: each takes the items
    `team.share(n)` of n, and `team.wait()` lets all catch up. They may write to the kernel's arrays
    that are named in the model's state or in `scratch`, of which each runtime has its own. Without
    `coupled_hear_all`, `spikes` need hold only the coupled cells' own, and these run beside the others.
    """

    kernel: Any
    # The NamedTuple of a cell's fields. The model's variables come first, and start as its `initial_state` says.
    # With no other field than `inbox`, give the class. Else give an instance, with one value or one for each cell
    # in each further field.
    cell: Any
    when_driven: Mapping[str, float] = attrs.field(factory=dict)  # constant fields that differ in driven cells
    weight_per_synapse: float
    mute: np.ndarray = attrs.field(factory=no_cells)  # sources whose edges weigh zero
    coupled: np.ndarray = attrs.field(factory=no_cells)
    coupled_hear_all: bool = True
    scratch: tuple[str, ...] = ()
    # Fields that are only multiplied by a factor while the cell is left alone, and the magnitudes that they
    # are ever added to, weights apart. Where those dwarf them, the CPU need not compute with subnormals.
    fading: Mapping[str, Any] = attrs.field(factory=dict)
    fading_beside: tuple[Any, ...] = ()

    @property
    def cell_class(self) -> Any:
        return self.cell if isinstance(self.cell, type) else type(self.cell)


@description
class Model(ModelSpec):
    """A neuron model's parameters. Subclasses add theirs, and the four methods that raise here."""

    variables: ClassVar[tuple[str, ...]] = ("v", "g")  # the state that every cell has
    follows_tick: ClassVar[bool] = False  # whether its constants are worked out from `self.clock`
    may_diverge: ClassVar[bool] = False

    @property
    def delay_ticks(self) -> int:
        return self._ticks_of("delay", default=USUAL_DELAY)

    @property
    def refractory_ticks(self) -> int:
        return self._ticks_of("refractory", default=USUAL_REFRACTORY)

    def _ticks_of(self, field: str, default: Duration) -> int:
        value = getattr(self, field, default)
        if isinstance(value, Duration | str):
            with blame(field):
                return self.clock.ticks(value)
        raise InputError(f'{field}: {value!r} has no unit. Declare it as {field}: Duration = Duration("{default}").')

    def __attrs_post_init__(self) -> None:
        if self.refractory_ticks < 0:
            raise InputError("refractory: must not be negative.")
        if not 1 <= self.delay_ticks <= self.clock.at_least(MAX_DELAY):
            raise InputError(f"delay: must be from one tick to {MAX_DELAY}.")
        if not self.follows_tick and self.clock != DEFAULT_CLOCK:
            raise InputError(f"{self.semantics} is defined only for a tick of {DEFAULT_CLOCK}, not {self.clock}.")

    def constants(self, graph: Connectome) -> State:
        """All that the arithmetic takes from the parameters, rounded once. Checkpoints keep it."""
        raise NotImplementedError

    def initial_state(self, graph: Connectome, constants: State) -> State:
        """The state variables at tick 0."""
        raise NotImplementedError

    def plan(self, graph: Connectome, constants: State) -> Plan:
        raise NotImplementedError

    def reference(self) -> type[Reference]:
        raise NotImplementedError

    def misrun_by_0_1_0(self, graph: Connectome) -> str | None:
        if is_built_in(type(self)):
            return None
        constants = self.constants(graph)
        plan = self.plan(graph, constants)
        state = self.initial_state(graph, constants)
        in_plan = {} if plan.cell is plan.cell_class else plan.cell._asdict()
        if any(in_plan.get(name) is not None and np.any(in_plan[name] != state[name]) for name in self.variables):
            return "ignored the model's initial_state"
        phases = [name for name in ("hold", "kick", "before_tick", "after_tick") if hasattr(plan.kernel, name)]
        if any(name not in vars(type(plan.kernel)) for name in phases):
            return "ignored the methods that the model's kernel inherits"
        return None

    @classmethod
    def cases(cls) -> Iterator[Case]:
        """What `flyloop verify` runs."""
        yield random_case("random network", cls(), seed=0)


def scalars(constants: State, kernel: Any, **others: Any) -> Any:
    """The NamedTuple `kernel`, filled from `others` and then from `constants`."""
    return kernel(*(others[name] if name in others else constants[name][()] for name in kernel._fields))


def weights(synapses: np.ndarray, weight_per_synapse: float, dtype: Any) -> np.ndarray:
    """Edge weights: the product in float64, rounded once to the model's precision."""
    return (synapses * np.float64(weight_per_synapse)).astype(dtype)


def finite(constants: Mapping[str, Any]) -> State:
    """`constants` as arrays, refused if one has overflowed."""
    for name, value in constants.items():
        if not np.isfinite(value).all():
            raise InputError(f"these parameters make the constant {name} overflow.")
    return {name: np.asarray(value) for name, value in constants.items()}


def exp(x: float) -> float:
    """`math.exp`, which can differ from NumPy's in the last bit, with infinity on overflow."""
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf


def require_distinct_time_constants(tau_m_ms: float, tau_s_ms: float) -> None:
    if tau_m_ms == tau_s_ms:
        raise InputError("tau_m_ms and tau_s_ms must differ, since the solution divides by their difference.")


def own_w_syn_note(w_syn_mv: float, graph: Connectome) -> list[str]:
    if w_syn_mv == graph.w_syn_mv:
        return []
    return [f"The model keeps its own w_syn of {w_syn_mv:.4g} mV; {graph.name} has {graph.w_syn_mv:.4g} mV."]
