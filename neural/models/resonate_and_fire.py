"""Izhikevich's resonate-and-fire neuron (2001), by its exact flow over one tick.

The names are those of docs/models/resonate-and-fire.md.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flyloop.ports import DEFAULT_CLOCK, Connectome, Duration, InputError, Positive, State, description

from ..arithmetic import Real, mul
from ..cases import Case, random_case
from ..model import Model, Plan, exp, finite, scalars
from ..references.resonate import ResonateAndFireReference

LARGEST = float(np.finfo(np.float64).max)


class Cell(NamedTuple):
    """The fields of a cell, whose state is z = x + iy."""

    x: Real
    y: Real
    inbox: Real  # this tick's input, with the arriving weights added. Each tick empties it to -0.0


class Kernel(NamedTuple):
    """The constants, and the phases of a tick."""

    minus_b: Real
    omega: Real
    d: Real
    rho: Real
    c: Real
    s: Real
    threshold: Real

    def drift(self, cell: Cell) -> tuple:
        """Turn and shrink z about p + iq, where it would come to rest under this tick's current."""
        current = 0.0 + cell.inbox  # so that an empty inbox is +0
        p = mul(self.minus_b, current) / self.d
        q = mul(self.omega, current) / self.d
        x = p + mul(self.rho, mul(cell.x - p, self.c) - mul(cell.y - q, self.s))
        y = q + mul(self.rho, mul(cell.x - p, self.s) + mul(cell.y - q, self.c))
        # A reset must not hide an overflow, which the runtime looks for after the call.
        # A vector of cells has only comparisons and `&` to test that with.
        is_finite = (y <= LARGEST) & (x <= LARGEST) & (x >= -LARGEST)
        crossed = (cell.y < self.threshold) & (y >= self.threshold) & is_finite
        return (x, y, -0.0), crossed

    def reset(self, cell: Cell) -> tuple:
        """After a spike, z is i·threshold."""
        return 0.0, self.threshold


@description
class ResonateAndFire(Model):
    """Izhikevich's resonate-and-fire neuron, dz/dt = (b + iω)·z + I with z = x + iy, in float64 and without units.

    Input is a current of either sign, and there is no refractory time. If the state overflows, the call raises
    `DivergedError` and is undone.

    Args:
        b: The rate at which an oscillation grows, per unit of model time. Below zero it dies away.
        omega: Its angular frequency, in radians per unit of model time.
        threshold: A cell spikes when y rises to this. Then x is set to 0, and y to the threshold.
        dt: The model time that passes in 0.1 ms. With 1e-4, `omega` is in rad/s.
        x0: The x of every cell at the start.
        y0: The y of every cell at the start.
        coupling: The current that an arriving spike gives for 0.1 ms, per synapse. With 0 the cells are independent.
        delay: How long a spike takes to reach its targets: from one tick to 1 s.
    """

    semantics = "resonate-and-fire/f64-v1"
    input_kind = "current"
    variables = ("x", "y")
    may_diverge = True
    follows_tick = True

    b: float = -1.0
    omega: Positive = 10.0
    threshold: Positive = 1.0
    dt: Positive = 0.01
    x0: float = 0.0
    y0: float = 0.0
    coupling: float = 0.0
    delay: Duration = Duration("1.8ms")

    @property
    def refractory_ticks(self) -> int:
        return 0

    @property
    def uses_edges(self) -> bool:
        return self.coupling != 0

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self._flow()  # refuses parameters that overflow

    @property
    def _relative_tick(self) -> float:
        """The length of a tick, as a multiple of the default."""
        return self.clock.tick_us / DEFAULT_CLOCK.tick_us

    def _flow(self) -> State:
        """The constants that take z through one tick."""
        b = self.b
        omega = self.omega
        dt = self.dt * self._relative_tick
        sizes = finite({"d": b * b + omega * omega, "rho": exp(b * dt), "angle": omega * dt})
        if sizes["d"] == 0:
            raise InputError("these parameters make the constant d underflow.")
        angle = float(sizes.pop("angle"))
        return sizes | finite({"minus_b": -b, "omega": omega, "c": math.cos(angle), "s": math.sin(angle)})

    def constants(self, graph: Connectome) -> State:
        # A spike is a current for one tick, and carries the same charge whatever the tick's length.
        return self._flow() | finite({"threshold": self.threshold, "coupling": self.coupling / self._relative_tick})

    def initial_state(self, graph: Connectome, constants: State) -> State:
        return {"x": np.full(graph.n_neurons, self.x0), "y": np.full(graph.n_neurons, self.y0)}

    def plan(self, graph: Connectome, constants: State) -> Plan:
        return Plan(kernel=scalars(constants, Kernel), cell=Cell, weight_per_synapse=float(constants["coupling"]))

    def reference(self) -> type[ResonateAndFireReference]:
        return ResonateAndFireReference

    @classmethod
    def cases(cls) -> Iterator[Case]:
        yield random_case(
            "random network",
            cls(coupling=0.6, y0=0.2, threshold=0.3),
            seed=5,
            sha256="1ac8ee5d9f6e40a4ee2b0a541b54dcc1c360770704df14d3962c0c0a267ab198",
        )
