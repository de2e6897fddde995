"""ResonateAndFire, phase by phase."""

from types import SimpleNamespace

import numpy as np

from .base import Reference, Tick


class ResonateAndFireReference(Reference):
    """The names are those of docs/models/resonate-and-fire.md."""

    def step(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        c = self.c
        edges = self.edges_from(tick.arriving)
        current = tick.amount.copy()
        np.add.at(current, self.graph.targets[edges], self.graph.synapses[edges] * c.coupling)
        p = (c.minus_b * current) / c.d
        q = (c.omega * current) / c.d
        x = p + c.rho * ((state.x - p) * c.c - (state.y - q) * c.s)
        y = q + c.rho * ((state.x - p) * c.s + (state.y - q) * c.c)
        spiked = (state.y < c.threshold) & (c.threshold <= y) & np.isfinite(x) & np.isfinite(y)
        state.x = np.where(spiked, 0, x)
        state.y = np.where(spiked, c.threshold, y)
        return spiked
