"""The leaky integrate-and-fire model of Shiu et al. 2024, bit for bit as Brian2 runs it."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from flyloop.ports import Connectome, Duration, InputKind, Positive, State, description

from ..arithmetic import Real, mul
from ..cases import Case, random_case
from ..model import Model, Plan, exp, finite, require_distinct_time_constants, scalars
from ..references.shiu import ShiuLIFReference


class Cell(NamedTuple):
    v: Real
    g: Real


class Kernel(NamedTuple):
    c_0: Real
    c_g: Real
    c_v: Real
    c_d: Real
    threshold: Real
    rest: Real
    kick_size: Real

    def drift(self, cell: Cell) -> tuple:
        v = self.c_0 + (mul(self.c_g, cell.g) + mul(self.c_v, cell.v))
        return (v, mul(self.c_d, cell.g)), v > self.threshold

    def hold(self, cell: Cell) -> tuple:
        return cell.v, cell.g

    def kick(self, cell: Cell, amount: float) -> tuple:
        return cell.v + mul(self.kick_size, amount), cell.g

    def reset(self, cell: Cell) -> tuple:
        return self.rest, 0.0


@description
class ShiuLIF(Model):
    """Float64, in volts. `w_syn_mv` defaults to the connectome's."""

    semantics = "shiu-lif/f64-v1"
    input_kind: ClassVar[InputKind] = "kick"
    driven_cells_rest = False
    follows_tick = True

    rest_mv: float = -52.0
    threshold_mv: float = -45.0
    tau_m_ms: Positive = 20.0
    tau_s_ms: Positive = 5.0
    w_syn_mv: Positive | None = None
    delay: Duration = Duration("1.8ms")
    refractory: Duration = Duration("2.2ms")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        require_distinct_time_constants(self.tau_m_ms, self.tau_s_ms)

    def constants(self, graph: Connectome) -> State:
        dt, tau_m, tau_s = self.clock.tick_ms * 1e-3, self.tau_m_ms * 1e-3, self.tau_s_ms * 1e-3
        rest, w_syn = self.rest_mv * 1e-3, (self.w_syn_mv or graph.w_syn_mv) * 1e-3
        c_v, c_d = exp(-dt / tau_m), exp(-dt / tau_s)
        c_g = (((tau_s / (tau_m - tau_s)) * (exp(dt / tau_s) - exp(dt / tau_m))) * c_v) * c_d
        flow = {"c_0": rest - rest * c_v, "c_g": c_g, "c_v": c_v, "c_d": c_d}
        levels = {"rest": rest, "threshold": self.threshold_mv * 1e-3}
        return finite(flow | levels | {"w_syn": w_syn, "kick_size": w_syn * 250})

    def initial_state(self, graph: Connectome, constants: State) -> State:
        return {"v": np.full(graph.n_neurons, constants["rest"]), "g": np.zeros(graph.n_neurons)}

    def plan(self, graph: Connectome, constants: State) -> Plan:
        kernel = scalars(constants, Kernel)
        return Plan(
            kernel=kernel,
            cell=Cell,
            weight_per_synapse=float(constants["w_syn"]),
            fading={"g": kernel.c_d},
            fading_beside=(kernel.c_0, kernel.c_v),
        )

    def reference(self) -> type[ShiuLIFReference]:
        return ShiuLIFReference

    @classmethod
    def cases(cls) -> Iterator[Case]:
        yield random_case(
            "random network", cls(), seed=1, sha256="3884a4a1fcb8eadc5287c2e9efe9a6d63d51fb9610f319de2000df34744f4073"
        )
        yield random_case(
            "into subnormals",
            cls(tau_s_ms=0.4),
            seed=2,
            input_ticks=300,
            ticks=4000,
            sha256="e6fee8f9f62df99d9eb2e0ab87c30d004cb219a127ee2e73d9ac4229b5d025ee",
        )
