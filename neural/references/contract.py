"""ContractLIF, phase by phase."""

from types import SimpleNamespace

import numpy as np

from .base import Reference, Tick


class ContractLIFReference(Reference):
    def step(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        c, edges = self.c, self.edges_from(tick.arriving)
        # The contract sums when the spikes are fired and keeps the sum in a ring. The bits are the same.
        arrival = np.zeros_like(state.g)
        np.add.at(arrival, self.graph.targets[edges], (self.graph.synapses[edges] * c.w_syn).astype(np.float32))
        state.g = state.g * c.g_decay + arrival
        state.v = np.where(tick.held, c.rest, state.v + c.alpha * (state.g - (state.v - c.rest)))
        spiked = ~tick.held & ((state.v >= c.threshold) | (tick.amount > 0))
        state.v[spiked] = c.rest
        return spiked
