"""The MaleCNS numerical contract v1: forward Euler in float32, frozen, with no parameters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flyloop.ports import Connectome, State, description

from ..arithmetic import Real, mul
from ..cases import Case, random_case
from ..model import Model, Plan, exp, finite, own_w_syn_note, scalars
from ..references.contract import ContractLIFReference

W_SYN_MV = 0.275


class Cell(NamedTuple):
    v: Real
    g: Real
    inbox: Real


class Kernel(NamedTuple):
    alpha: Real
    g_decay: Real
    threshold: Real
    rest: Real

    def conductance(self, cell: Cell) -> Real:
        return mul(cell.g, self.g_decay) + cell.inbox

    def drift(self, cell: Cell) -> tuple:
        g = self.conductance(cell)
        v = cell.v + mul(self.alpha, g - (cell.v - self.rest))
        return (v, g, -0.0), v >= self.threshold

    def hold(self, cell: Cell) -> tuple:
        return self.rest, self.conductance(cell), -0.0

    def reset(self, cell: Cell) -> tuple:
        return self.rest, cell.g


@description
class ContractLIF(Model):
    """Float32, in mV."""

    semantics = "malecns-contract/f32-v1"
    input_kind = "request"

    def constants(self, graph: Connectome) -> State:
        rounded = {"alpha": 0.1 / 20, "g_decay": exp(-0.1 / 5), "rest": -52, "threshold": -45}
        return finite({name: np.float32(value) for name, value in rounded.items()} | {"w_syn": W_SYN_MV})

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
