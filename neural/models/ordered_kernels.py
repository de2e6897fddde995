"""OrderedLIF's two kernels: a lean one for uniform cells, and one for its options."""

from typing import Any, NamedTuple

import numpy as np

from flyloop import Connectome, State

from ..arithmetic import Real, mul, where
from ..model import Plan, scalars, weights

MEMBRANE = ("a_m", "a_s", "gamma", "rest", "threshold")
GAP_TERMS = 20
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


class OwnCell(NamedTuple):
    v: Real
    g: Real
    theta: Real
    inbox: Real
    jump: Real
    a_m: Real
    a_s: Real
    gamma: Real
    rest: Real
    threshold: Real  # infinite for cells that never spike
    graded_inbox: Real
    joined: Real  # 1 for a cell with a gap junction, whose next v is `v_joined`
    v_joined: Real


V, G, A_M, GAMMA, REST, GRADED_INBOX, V_JOINED = (
    OwnCell._fields.index(name) for name in ("v", "g", "a_m", "gamma", "rest", "graded_inbox", "v_joined")
)


class Leak(NamedTuple):
    a_m: Real
    gamma: Real
    rest: Real


class OptionsKernel(NamedTuple):
    a_theta: Real
    kappa: Real
    # Graded release. The coupled cell k hears the edges `graded_offsets[k]:graded_offsets[k + 1]`.
    graded_cells: np.ndarray
    graded_columns: np.ndarray
    graded_v_lo: np.ndarray
    graded_span: np.ndarray
    graded_most: np.ndarray
    graded_offsets: np.ndarray
    graded_sources: np.ndarray
    graded_weights: np.ndarray
    release: np.ndarray
    # Gap junctions. Their cells are the first coupled ones.
    gap_cells: np.ndarray
    gap_offsets: np.ndarray
    gap_partners: np.ndarray
    gap_couplings: np.ndarray
    dt_over_tau_m: Real
    dt_over_tau_s: Real
    spikelet_mv: Real
    spikelet_ticks: int
    spikelet_ticks_left: np.ndarray
    series: np.ndarray

    integrated = Kernel.integrated  # type: ignore[misc]
    kick = Kernel.kick  # type: ignore[misc]

    def drift(self, cell: OwnCell) -> tuple:
        v = where(cell.joined > 0.0, cell.v_joined, self.integrated(cell.v, cell.g, cell))
        g = (mul(cell.g, cell.a_s) + cell.inbox) + cell.graded_inbox
        theta = mul(cell.theta, self.a_theta)
        return (v, g, theta, -0.0), v > cell.threshold + theta

    def hold(self, cell: OwnCell) -> tuple:
        return cell.rest, cell.g, mul(cell.theta, self.a_theta), -0.0

    def reset(self, cell: OwnCell) -> tuple:
        return cell.rest, 0.0, cell.theta + cell.jump

    def before_tick(self, team: Any, cells: np.ndarray, free_at: np.ndarray, silenced: np.ndarray, tick: int) -> None:
        if len(self.gap_cells):
            self.solve_junctions(team, cells, free_at, tick)
        if len(self.graded_cells):
            in_flight = self.release[tick % len(self.release)]
            for k in team.share(len(self.graded_offsets) - 1):
                self.hear_release(cells, in_flight, k)
            team.wait()
            for k in team.share(len(self.graded_cells)):
                self.make_release(cells, in_flight, silenced, k)

    def hear_release(self, cells: np.ndarray, in_flight: np.ndarray, k: int) -> None:
        total, heard = ZERO, False
        for edge in range(np.uint64(self.graded_offsets[k]), np.uint64(self.graded_offsets[k + 1])):
            rho = in_flight[self.graded_sources[edge]]
            total += mul(self.graded_weights[edge], rho)  # a zero leaves a sum from +0 as it is
            heard |= rho != 0
        cells[GRADED_INBOX, k] = total if heard else EMPTY

    def make_release(self, cells: np.ndarray, in_flight: np.ndarray, silenced: np.ndarray, k: int) -> None:
        at = self.graded_columns[k]
        leak = Leak(cells[A_M, at], cells[GAMMA, at], cells[REST, at])
        v = cells[V_JOINED, at] if at < len(self.gap_cells) else self.integrated(cells[V, at], cells[G, at], leak)
        level = (v - self.graded_v_lo[k]) / self.graded_span[k]
        level = ZERO if silenced[self.graded_cells[k]] or level <= 0 else min(level, np.float32(1))
        in_flight[k] = mul(level, self.graded_most[k])

    def solve_junctions(self, team: Any, cells: np.ndarray, free_at: np.ndarray, tick: int) -> None:
        """The exponential's series for u = v - rest. Spikelets are constant, so only term 0 has them."""
        total, term, shown, g = self.series[0], self.series[1], self.series[2], self.series[3]
        for i in team.share(len(total)):
            total[i] = term[i] = np.float64(cells[V, i]) - np.float64(cells[REST, i])
            shown[i] = term[i] + (self.spikelet_mv if self.spikelet_ticks_left[i] else 0.0)
            g[i] = cells[G, i]
        for k in range(1, GAP_TERMS + 1):
            team.wait()
            for i in team.share(len(total)):
                slope = g[i] - term[i]
                for edge in range(self.gap_offsets[i], self.gap_offsets[i + 1]):
                    slope += mul(self.gap_couplings[edge], shown[self.gap_partners[edge]] - term[i])
                term[i] = 0.0 if free_at[i] > tick else mul(self.dt_over_tau_m, slope) / k
            team.wait()
            for i in team.share(len(total)):
                g[i] = mul(-self.dt_over_tau_s, g[i]) / k
                shown[i] = term[i]
                total[i] += term[i]
        for i in team.share(len(total)):
            cells[V_JOINED, i] = total[i] + np.float64(cells[REST, i])

    def after_tick(self, team: Any, cells: np.ndarray, silenced: np.ndarray, spikes: np.ndarray) -> None:
        left, at = self.spikelet_ticks_left, 0
        for i in team.share(len(left)):
            while at < len(spikes) and spikes[at] < self.gap_cells[i]:
                at += 1
            heard = at < len(spikes) and spikes[at] == self.gap_cells[i] and not silenced[spikes[at]]
            left[i] = self.spikelet_ticks if heard else max(left[i] - 1, 0)


def per_neuron(graph: Connectome, constants: State, name: str) -> np.ndarray:
    """A membrane constant for every cell."""
    values = np.full(graph.n_neurons, constants[name])
    values[constants["membrane_cells"]] = constants[f"membrane_{name}"]
    return values


def plain_plan(constants: State) -> Plan:
    kernel, jump = scalars(constants, Kernel), constants["jump"][()]
    return Plan(
        kernel=kernel,
        cell=Cell(kernel.rest, ZERO, ZERO, EMPTY, jump),
        when_driven={"jump": 0.0},
        weight_per_synapse=float(constants["w_syn"]),
        fading={"g": kernel.a_s, "theta": kernel.a_theta},
        fading_beside=(kernel.rest, kernel.threshold, kernel.a_m, jump or 1),
    )


def plan_with_options(graph: Connectome, constants: State, delay_ticks: int) -> Plan:
    graded, joined, blocked = (constants[f"{name}_cells"] for name in ("graded", "gap", "blocked"))
    own = {name: per_neuron(graph, constants, name) for name in MEMBRANE}
    jump = constants["jump"][()]
    beside = (*(np.abs(own[name]).min() for name in ("rest", "threshold", "a_m")), jump or 1)
    own["threshold"][np.r_[graded, blocked]] = np.inf

    degrees = np.diff(graph.offsets)[graded]
    edges = np.repeat(graph.offsets[graded] - np.cumsum(degrees) + degrees, degrees) + np.arange(degrees.sum())
    coupled = np.r_[joined, np.setdiff1d(np.r_[graded, graph.targets[edges]], joined)]
    column_of = np.zeros(graph.n_neurons, np.int64)
    column_of[coupled] = np.arange(len(coupled))
    columns = column_of[graph.targets[edges]]
    by_target = np.argsort(columns, kind="stable")
    kernel = scalars(
        constants,
        OptionsKernel,
        graded_columns=column_of[graded],
        graded_most=np.where(np.isin(graded, blocked), ZERO, constants["graded_most"]),
        graded_offsets=np.searchsorted(columns[by_target], np.arange(len(coupled) + 1)),
        graded_sources=np.repeat(np.arange(len(graded), dtype=np.uint32), degrees)[by_target],
        graded_weights=weights(graph.synapses[edges[by_target]], float(constants["w_syn"]), np.float32),
        release=np.zeros((delay_ticks, len(graded)), np.float32),
        spikelet_ticks_left=np.zeros(len(joined), np.int64),
        series=np.zeros((4, len(joined))),
    )
    is_joined = np.isin(np.arange(graph.n_neurons), joined).astype(np.float32)
    return Plan(
        kernel=kernel,
        cell=OwnCell(own["rest"], ZERO, ZERO, EMPTY, jump, **own, graded_inbox=EMPTY, joined=is_joined, v_joined=ZERO),
        when_driven={"jump": 0.0},
        weight_per_synapse=float(constants["w_syn"]),
        coupled=coupled,
        scratch=("series",),
        fading={"g": own["a_s"], "theta": kernel.a_theta},
        fading_beside=beside,
    )
