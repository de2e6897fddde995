"""Izhikevich's resonate-and-fire neuron (2001), by its exact flow over one tick."""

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
    x: Real
    y: Real
    inbox: Real


class Kernel(NamedTuple):
    minus_b: Real
    omega: Real
    d: Real
    rho: Real
    c: Real
    s: Real
    threshold: Real

    def drift(self, cell: Cell) -> tuple:
        current = 0.0 + cell.inbox
        p, q = mul(self.minus_b, current) / self.d, mul(self.omega, current) / self.d
        x = p + mul(self.rho, mul(cell.x - p, self.c) - mul(cell.y - q, self.s))
        y = q + mul(self.rho, mul(cell.x - p, self.s) + mul(cell.y - q, self.c))
        # A reset must not hide an overflow, which the runtime looks for after the call.
        is_finite = (y <= LARGEST) & (x <= LARGEST) & (x >= -LARGEST)
        crossed = (cell.y < self.threshold) & (y >= self.threshold) & is_finite
        return (x, y, -0.0), crossed

    def reset(self, cell: Cell) -> tuple:
        return 0.0, self.threshold


@description
class ResonateAndFire(Model):
    """Float64, without units. `dt` is the model time that passes in 0.1 ms."""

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
        self._flow()

    @property
    def _tick_share(self) -> float:
        """The length of a tick, as a multiple of the default."""
        return self.clock.tick_us / DEFAULT_CLOCK.tick_us

    def _flow(self) -> State:
        b, omega = self.b, self.omega
        dt = self.dt * self._tick_share
        sizes = finite({"d": b * b + omega * omega, "rho": exp(b * dt), "angle": omega * dt})
        if sizes["d"] == 0:
            raise InputError("these parameters make the constant d underflow.")
        angle = float(sizes.pop("angle"))
        return sizes | finite({"minus_b": -b, "omega": omega, "c": math.cos(angle), "s": math.sin(angle)})

    def constants(self, graph: Connectome) -> State:
        # A spike is a current for one tick, and carries the same charge whatever the tick's length.
        return self._flow() | finite({"threshold": self.threshold, "coupling": self.coupling / self._tick_share})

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
