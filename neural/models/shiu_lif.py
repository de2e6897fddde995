"""The leaky integrate-and-fire model of Shiu et al. 2024, with results that agree with Brian2's to the last bit.

The names and the steps are those of docs/models/shiu-lif.md.
"""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from flyloop.ports import Connectome, Duration, InputKind, Positive, State, description

from ..arithmetic import Real, mul
from ..cases import Case, random_case
from ..model import SYNAPSES_PER_KICK, Model, Plan, exp, finite, require_distinct_time_constants, scalars
from ..references.shiu import ShiuLIFReference


class Cell(NamedTuple):
    """The fields of a cell, in volts. It has no inbox, so the runtime adds arriving weights to g: step 3."""

    v: Real
    g: Real


class Kernel(NamedTuple):
    """The constants, and the phases of a tick."""

    c_0: Real
    c_g: Real
    c_v: Real
    c_d: Real
    threshold: Real
    rest: Real
    kick_size: Real

    def drift(self, cell: Cell) -> tuple:
        """Steps 1 and 2."""
        v = self.c_0 + (mul(self.c_g, cell.g) + mul(self.c_v, cell.v))
        g = mul(self.c_d, cell.g)
        crossed = v > self.threshold
        return (v, g), crossed

    def hold(self, cell: Cell) -> tuple:
        """A refractory cell stays as it is."""
        return cell.v, cell.g

    def kick(self, cell: Cell, amount: float) -> tuple:
        """Step 4."""
        v = cell.v + mul(self.kick_size, amount)
        return v, cell.g

    def reset(self, cell: Cell) -> tuple:
        """Step 5."""
        return self.rest, 0.0


@description
class ShiuLIF(Model):
    """The leaky integrate-and-fire neuron of Shiu et al. 2024, in float64.

    Its state, the potential v and the synaptic input g, is in volts. Input is a kick to v of 250 synapses' weight,
    and driven cells have no refractory time.

    Args:
        rest_mv: The resting potential, which is also the reset after a spike.
        threshold_mv: The potential above which a cell spikes.
        tau_m_ms: The membrane's time constant.
        tau_s_ms: The time constant of the synaptic input g. It must differ from `tau_m_ms`.
        w_syn_mv: What one synapse adds to its target's g. None means the connectome's value.
        delay: How long a spike takes to reach its targets: from one tick to 1 s.
        refractory: For how long after a spike a cell stays at rest, and loses what arrives.
    """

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
        # In seconds and volts, as in Brian2.
        dt = self.clock.tick_ms * 1e-3
        tau_m = self.tau_m_ms * 1e-3
        tau_s = self.tau_s_ms * 1e-3
        rest = self.rest_mv * 1e-3
        w_syn = (self.w_syn_mv or graph.w_syn_mv) * 1e-3
        c_v = exp(-dt / tau_m)
        c_d = exp(-dt / tau_s)
        return finite(
            {
                "c_0": rest - rest * c_v,
                "c_g": (((tau_s / (tau_m - tau_s)) * (exp(dt / tau_s) - exp(dt / tau_m))) * c_v) * c_d,
                "c_v": c_v,
                "c_d": c_d,
                "rest": rest,
                "threshold": self.threshold_mv * 1e-3,
                "w_syn": w_syn,
                "kick_size": w_syn * SYNAPSES_PER_KICK,
            }
        )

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
