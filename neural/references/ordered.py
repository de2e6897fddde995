"""OrderedLIF and its options, phase by phase."""

from types import SimpleNamespace

import numpy as np

from flyloop.ports import Connectome, State

from .base import Reference, Tick


class OrderedLIFReference(Reference):
    def __init__(self, graph: Connectome, constants: State, driven: np.ndarray):
        super().__init__(graph, constants, driven)
        for name in ("a_m", "a_s", "gamma", "rest", "threshold"):
            values = np.full(graph.n_neurons, constants[name])
            values[self.c.membrane_cells] = constants[f"membrane_{name}"]
            setattr(self.c, name, values)

    def step(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        c, free = self.c, ~tick.held
        v = ((state.v - c.rest) * c.a_m + state.g * c.gamma) + c.rest
        if len(c.gap_cells):
            v[c.gap_cells] = self.joined_v(state, tick)
        state.v = np.where(free, v, c.rest)
        state.g = np.where(free, state.g * c.a_s, state.g)
        state.theta = state.theta * c.a_theta

        spiked = free & (state.v > c.threshold + state.theta)
        spiked[c.blocked_cells] = spiked[c.graded_cells] = False

        self.deliver(state, free, tick.arriving, np.ones(len(tick.arriving), np.float32))
        if len(c.graded_cells):
            rho = state.release[tick.number % len(state.release)]
            self.deliver(state, free, c.graded_cells[rho != 0], rho[rho != 0])
            level = (state.v[c.graded_cells] - c.graded_v_lo) / c.graded_span
            mute = tick.silenced[c.graded_cells] | np.isin(c.graded_cells, c.blocked_cells)
            rho[:] = np.where(mute | (level <= 0), 0, np.minimum(level, 1) * c.graded_most)

        kicked = free & tick.has_input
        state.v[kicked] = state.v[kicked].astype(np.float64) + np.float64(c.kappa) * tick.amount[kicked]

        state.v[spiked], state.g[spiked] = c.rest[spiked], 0
        state.theta[spiked & ~self.driven] += c.jump
        if len(c.gap_cells):
            heard = (spiked & ~tick.silenced)[c.gap_cells]
            fading = np.maximum(state.spikelet_ticks_left - 1, 0)
            state.spikelet_ticks_left = np.where(heard, c.spikelet_ticks, fading)
        return spiked

    def deliver(self, state: SimpleNamespace, free: np.ndarray, sources: np.ndarray, sizes: np.ndarray) -> None:
        edges = self.edges_from(sources)
        w = (self.graph.synapses[edges] * self.c.w_syn).astype(np.float32)
        targets, total = self.graph.targets[edges], np.zeros_like(state.g)
        np.add.at(total, targets, w * np.repeat(sizes, self.graph.offsets[sources + 1] - self.graph.offsets[sources]))
        reached = np.unique(targets[free[targets]])
        state.g[reached] += total[reached]

    def joined_v(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        c, cells = self.c, self.c.gap_cells
        rest, g = c.rest[cells].astype(np.float64), state.g[cells].astype(np.float64)
        own = np.repeat(np.arange(len(cells)), np.diff(c.gap_offsets))
        total = u = state.v[cells] - rest
        shown = u + np.where(state.spikelet_ticks_left > 0, c.spikelet_mv, 0)
        for k in range(1, 21):
            slope = g - u
            np.add.at(slope, own, c.gap_couplings * (shown[c.gap_partners] - u[own]))
            shown = u = np.where(tick.held[cells], 0, (c.dt_over_tau_m * slope) / k)
            g = (-c.dt_over_tau_s * g) / k
            total = total + u
        return total + rest
