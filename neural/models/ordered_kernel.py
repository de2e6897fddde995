"""OrderedLIF's kernel for cells that are all alike."""

from typing import Any, NamedTuple

import numpy as np

from flyloop.ports import State

from ..arithmetic import Real, mul
from ..model import Plan, scalars

ZERO, EMPTY = np.float32(0), np.float32(-0.0)


class Cell(NamedTuple):
    v: Real
    g: Real
    theta: Real
    inbox: Real
    jump: Real  # zero for driven cells


class Kernel(NamedTuple):
    a_m: Real
    a_s: Real
    gamma: Real
    rest: Real
    threshold: Real
    a_theta: Real
    kappa: Real

    def integrated(self, v: Real, g: Real, membrane: Any) -> Real:
        return (mul(v - membrane.rest, membrane.a_m) + mul(g, membrane.gamma)) + membrane.rest

    def drift(self, cell: Cell) -> tuple:
        v, theta = self.integrated(cell.v, cell.g, self), mul(cell.theta, self.a_theta)
        return (v, mul(cell.g, self.a_s) + cell.inbox, theta, -0.0), v > self.threshold + theta

    def hold(self, cell: Cell) -> tuple:
        return self.rest, cell.g, mul(cell.theta, self.a_theta), -0.0

    def kick(self, cell: Cell, amount: float) -> tuple:
        return (np.float32(np.float64(cell.v) + mul(np.float64(self.kappa), amount)),)

    def reset(self, cell: Cell) -> tuple:
        return self.rest, 0.0, cell.theta + cell.jump


def plan(constants: State) -> Plan:
    kernel, jump = scalars(constants, Kernel), constants["jump"][()]
    return Plan(
        kernel=kernel,
        cell=Cell(v=None, g=None, theta=None, inbox=EMPTY, jump=jump),
        when_driven={"jump": 0.0},
        weight_per_synapse=float(constants["w_syn"]),
        fading={"g": kernel.a_s, "theta": kernel.a_theta},
        fading_beside=(kernel.rest, kernel.threshold, kernel.a_m, jump or 1),
    )
