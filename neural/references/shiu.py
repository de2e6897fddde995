"""ShiuLIF and ShiuAPL, phase by phase."""

from types import SimpleNamespace

import numpy as np

from .base import Reference, Tick


class ShiuLIFReference(Reference):
    def step(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        free = ~tick.held
        self.integrate(state, free)
        spiked = free & (state.v > self.c.threshold)
        free &= ~spiked
        edges = self.edges_from(tick.arriving)
        self.deliver(state, free, edges, self.graph.synapses[edges] * self.c.w_syn)
        kicked = free & tick.has_input
        state.v[kicked] += self.c.kick_size * tick.amount[kicked]
        state.v[spiked], state.g[spiked] = self.c.rest, 0
        return spiked

    def integrate(self, state: SimpleNamespace, free: np.ndarray) -> None:
        c = self.c
        state.v = np.where(free, c.c_0 + (c.c_g * state.g + c.c_v * state.v), state.v)
        state.g = np.where(free, c.c_d * state.g, state.g)

    def deliver(self, state: SimpleNamespace, free: np.ndarray, edges: np.ndarray, w: np.ndarray) -> None:
        targets = self.graph.targets[edges]
        np.add.at(state.g, targets[free[targets]], w[free[targets]])


class ShiuAPLReference(ShiuLIFReference):
    def step(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        c, free = self.c, ~tick.held
        self.integrate(state, free)
        spiked = free & ((state.v > c.threshold) | (tick.amount > 0))
        edges = self.edges_from(tick.arriving)
        from_apl = np.isin(edges, self.edges_from(c.apl_cells))
        self.deliver(state, free & ~spiked, edges, np.where(from_apl, 0, self.graph.synapses[edges] * c.w_syn))
        state.v[spiked], state.g[spiked] = c.rest, 0

        drive = np.zeros_like(state.apl)
        for source in np.flatnonzero(spiked & ~tick.silenced):
            drive += c.apl_input[:, source]
        state.apl = state.apl * c.apl_decay + drive
        h = np.zeros(len(c.kenyon_cells), np.float32)
        for unit in np.flatnonzero(~tick.silenced[c.apl_cells]):
            h += state.apl[unit] * c.apl_output[unit]
        state.g[c.kenyon_cells] -= (h * c.apl_gain).astype(np.float64) * 0.001
        return spiked
