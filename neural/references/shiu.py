"""ShiuLIF and ShiuAPL, phase by phase."""

from types import SimpleNamespace

import numpy as np

from .base import Reference, Tick


class ShiuLIFReference(Reference):
    """The steps are those of docs/models/shiu-lif.md."""

    def step(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        c = self.c
        free = ~tick.held
        self.integrate(state, free)
        # 2. Spike.
        spiked = free & (state.v > c.threshold)
        free &= ~spiked
        edges = self.edges_from(tick.arriving)
        self.deliver(state, free, edges, self.graph.synapses[edges] * c.w_syn)
        # 4. Input.
        kicked = free & tick.has_input
        state.v[kicked] += c.kick_size * tick.amount[kicked]
        self.reset(state, spiked)
        return spiked

    def integrate(self, state: SimpleNamespace, free: np.ndarray) -> None:
        """Step 1, on the `state` of the cells that are `free`."""
        c = self.c
        state.v = np.where(free, c.c_0 + (c.c_g * state.g + c.c_v * state.v), state.v)
        state.g = np.where(free, c.c_d * state.g, state.g)

    def deliver(self, state: SimpleNamespace, free: np.ndarray, edges: np.ndarray, w: np.ndarray) -> None:
        """Step 3: add the weights `w` of `edges`, one at a time, to the g of those targets that are `free`."""
        targets = self.graph.targets[edges]
        is_received = free[targets]
        np.add.at(state.g, targets[is_received], w[is_received])

    def reset(self, state: SimpleNamespace, spiked: np.ndarray) -> None:
        """Step 5, on the `state` of the cells that have `spiked`."""
        state.v[spiked] = self.c.rest
        state.g[spiked] = 0


class ShiuAPLReference(ShiuLIFReference):
    """ShiuLIF's steps, with the differences that docs/models/shiu-apl.md lists."""

    def step(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        c = self.c
        free = ~tick.held
        self.integrate(state, free)
        spiked = free & ((state.v > c.threshold) | (tick.amount > 0))
        edges = self.edges_from(tick.arriving)
        is_from_apl = np.isin(edges, self.edges_from(c.apl_cells))
        w = np.where(is_from_apl, 0, self.graph.synapses[edges] * c.w_syn)
        self.deliver(state, free & ~spiked, edges, w)
        self.reset(state, spiked)

        drive = np.zeros_like(state.apl)
        for source in np.flatnonzero(spiked & ~tick.silenced):
            drive += c.apl_input[:, source]
        state.apl = state.apl * c.apl_decay + drive

        output = np.zeros(len(c.kenyon_cells), np.float32)
        for unit in np.flatnonzero(~tick.silenced[c.apl_cells]):
            output += state.apl[unit] * c.apl_output[unit]
        inhibition_mv = (output * c.apl_gain).astype(np.float64)
        state.g[c.kenyon_cells] -= inhibition_mv * 0.001
        return spiked
