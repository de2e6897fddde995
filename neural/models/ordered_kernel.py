"""OrderedLIF's kernel for cells that are all alike. The names and the steps are those of docs/models/ordered-lif.md."""

from typing import Any, NamedTuple

import numpy as np

from flyloop.ports import State

from ..arithmetic import Real, mul
from ..model import Plan, scalars

ZERO = np.float32(0)
EMPTY = np.float32(-0.0)  # An inbox to which nothing has come. Adding it changes no number, not even -0.0.


class Cell(NamedTuple):
    """The fields of a cell, in mV."""

    v: Real
    g: Real
    theta: Real  # by how much the threshold is raised
    inbox: Real  # the sum of the weights that arrive on this tick
    jump: Real  # J, or zero for a driven cell


class Kernel(NamedTuple):
    """The constants, and the phases of a tick."""

    a_m: Real
    a_s: Real
    gamma: Real
    rest: Real
    threshold: Real
    a_theta: Real
    kappa: Real

    def integrated(self, v: Real, g: Real, membrane: Any) -> Real:
        """The v of step 1, with the `a_m`, `gamma` and `rest` of `membrane`."""
        return (mul(v - membrane.rest, membrane.a_m) + mul(g, membrane.gamma)) + membrane.rest

    def drift(self, cell: Cell) -> tuple:
        """Steps 1 to 3 for a free cell."""
        v = self.integrated(cell.v, cell.g, self)
        theta = mul(cell.theta, self.a_theta)
        g = mul(cell.g, self.a_s) + cell.inbox
        crossed = v > self.threshold + theta
        return (v, g, theta, -0.0), crossed

    def hold(self, cell: Cell) -> tuple:
        """A refractory cell stays at rest, keeps its g, and loses what arrives."""
        theta = mul(cell.theta, self.a_theta)
        return self.rest, cell.g, theta, -0.0

    def kick(self, cell: Cell, amount: float) -> tuple:
        """Step 4."""
        v = np.float64(cell.v) + mul(np.float64(self.kappa), amount)
        return (np.float32(v),)

    def reset(self, cell: Cell) -> tuple:
        """Step 5."""
        return self.rest, 0.0, cell.theta + cell.jump


def plan(constants: State) -> Plan:
    """The plan of an OrderedLIF with these `constants` and no options."""
    kernel = scalars(constants, Kernel)
    jump = constants["jump"][()]
    return Plan(
        kernel=kernel,
        cell=Cell(v=None, g=None, theta=None, inbox=EMPTY, jump=jump),
        when_driven={"jump": 0.0},
        weight_per_synapse=float(constants["w_syn"]),
        fading={"g": kernel.a_s, "theta": kernel.a_theta},
        fading_beside=(kernel.rest, kernel.threshold, kernel.a_m, jump or 1),  # Without a jump, theta stays zero.
    )
