"""ContractLIF, phase by phase."""

from types import SimpleNamespace

import numpy as np

from .base import Reference, Tick


class ContractLIFReference(Reference):
    """The steps are those of docs/models/contract-lif.md."""

    def step(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        c = self.c
        # 1. The contract sums when the spikes are fired, and keeps the sum in a ring. That agrees to the last bit.
        edges = self.edges_from(tick.arriving)
        w = (self.graph.synapses[edges] * c.w_syn).astype(np.float32)
        arrived = np.zeros_like(state.g)
        np.add.at(arrived, self.graph.targets[edges], w)
        # 2 and 3. Integrate.
        state.g = state.g * c.g_decay + arrived
        state.v = np.where(tick.held, c.rest, state.v + c.alpha * (state.g - (state.v - c.rest)))
        # 4. Spike and reset.
        spiked = ~tick.held & ((state.v >= c.threshold) | (tick.amount > 0))
        state.v[spiked] = c.rest
        return spiked
