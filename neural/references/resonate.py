"""ResonateAndFire, phase by phase."""

from types import SimpleNamespace

import numpy as np

from .base import Reference, Tick


class ResonateAndFireReference(Reference):
    def step(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        c, edges = self.c, self.edges_from(tick.arriving)
        current = tick.amount.copy()
        np.add.at(current, self.graph.targets[edges], self.graph.synapses[edges] * c.coupling)
        p, q = (c.minus_b * current) / c.d, (c.omega * current) / c.d
        x = p + c.rho * ((state.x - p) * c.c - (state.y - q) * c.s)
        y = q + c.rho * ((state.x - p) * c.s + (state.y - q) * c.c)
        spiked = (state.y < c.threshold) & (c.threshold <= y) & np.isfinite(x) & np.isfinite(y)
        state.x, state.y = np.where(spiked, 0, x), np.where(spiked, c.threshold, y)
        return spiked
