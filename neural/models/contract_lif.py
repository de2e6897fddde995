"""The MaleCNS numerical contract v1: forward Euler in float32, frozen, with no parameters.

The names and the steps are those of docs/models/contract-lif.md.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flyloop.ports import Connectome, State, description

from ..arithmetic import Real, mul
from ..cases import Case, random_case
from ..model import Model, Plan, exp, finite, own_w_syn_note, scalars
from ..references.contract import ContractLIFReference

TICK_MS = 0.1
TAU_M_MS = 20
TAU_S_MS = 5
REST_MV = -52
THRESHOLD_MV = -45
W_SYN_MV = 0.275


class Cell(NamedTuple):
    """The fields of a cell, in mV."""

    v: Real
    g: Real
    inbox: Real  # the sum of step 1. Each tick empties it to -0.0


class Kernel(NamedTuple):
    """The constants, and the phases of a tick."""

    alpha: Real
    g_decay: Real
    threshold: Real
    rest: Real

    def next_g(self, cell: Cell) -> Real:
        """Step 2."""
        return mul(cell.g, self.g_decay) + cell.inbox

    def drift(self, cell: Cell) -> tuple:
        """Steps 2 and 3 for a free cell, and the test of step 4."""
        g = self.next_g(cell)
        v = cell.v + mul(self.alpha, g - (cell.v - self.rest))
        crossed = v >= self.threshold
        return (v, g, -0.0), crossed

    def hold(self, cell: Cell) -> tuple:
        """Steps 2 and 3 for a refractory cell."""
        return self.rest, self.next_g(cell), -0.0

    def reset(self, cell: Cell) -> tuple:
        """The rest of step 4: g survives a spike."""
        return self.rest, cell.g


@description
class ContractLIF(Model):
    """The MaleCNS numerical contract v1: a leaky integrate-and-fire neuron by forward Euler, in float32.

    It has no parameters, and its state is in mV. Input is a request to spike, which a refractory cell loses even if it
    is driven. A synapse always weighs 0.275 mV, and the tick is always 0.1 ms.
    """

    semantics = "malecns-contract/f32-v1"
    input_kind = "request"

    def constants(self, graph: Connectome) -> State:
        return finite(
            {
                "alpha": np.float32(TICK_MS / TAU_M_MS),
                "g_decay": np.float32(exp(-TICK_MS / TAU_S_MS)),
                "rest": np.float32(REST_MV),
                "threshold": np.float32(THRESHOLD_MV),
                "w_syn": W_SYN_MV,
            }
        )

    def initial_state(self, graph: Connectome, constants: State) -> State:
        return {"v": np.full(graph.n_neurons, constants["rest"]), "g": np.zeros(graph.n_neurons, np.float32)}

    def plan(self, graph: Connectome, constants: State) -> Plan:
        kernel = scalars(constants, Kernel)
        return Plan(
            kernel=kernel,
            cell=Cell,
            weight_per_synapse=float(constants["w_syn"]),
            fading={"g": kernel.g_decay},
            fading_beside=(kernel.rest,),
        )

    def reference(self) -> type[ContractLIFReference]:
        return ContractLIFReference

    def notes(self, graph: Connectome) -> list[str]:
        return own_w_syn_note(W_SYN_MV, graph)

    @classmethod
    def cases(cls) -> Iterator[Case]:
        yield random_case(
            "random network", cls(), seed=3, sha256="c8184b3b719013b579796e4693195b4ef810533e842d2f8f24032b4b03757db4"
        )
        yield random_case(
            "into subnormals",
            cls(),
            seed=4,
            input_ticks=300,
            ticks=6000,
            sha256="b34bbbdb7e34cd3b14ef48a329826801b174cd56d5119a6fb72e226b5dcc75d8",
        )
