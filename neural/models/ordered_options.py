"""OrderedLIF's kernel for cells that differ: blocked ones, own membranes, graded release and gap junctions."""

from typing import Any, NamedTuple

import numpy as np

from flyloop.ports import Connectome, State

from ..arithmetic import Real, mul, where
from ..model import Plan, scalars, weights
from . import ordered_kernel
from .ordered_kernel import EMPTY, ZERO

MEMBRANE = ("a_m", "a_s", "gamma", "rest", "threshold")
GAP_TERMS = 20


class Cell(NamedTuple):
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
    v_joined: Real  # the next v of a cell with a gap junction, and infinite for others


V, G, A_M, GAMMA, REST, GRADED_INBOX, V_JOINED = (
    Cell._fields.index(name) for name in ("v", "g", "a_m", "gamma", "rest", "graded_inbox", "v_joined")
)


class Leak(NamedTuple):
    a_m: Real
    gamma: Real
    rest: Real


class Kernel(NamedTuple):
    """Edges are in the layers that `_layered` makes."""

    a_theta: Real
    kappa: Real
    # Graded release. The cells that hear it are the first coupled ones.
    graded_cells: np.ndarray
    graded_columns: np.ndarray
    graded_v_lo: np.ndarray
    graded_span: np.ndarray
    graded_most: np.ndarray
    graded_layers: np.ndarray
    graded_sources: np.ndarray
    graded_weights: np.ndarray
    release: np.ndarray
    heard: np.ndarray  # the release at each edge of a layer
    # Gap junctions. The series takes their cells by rank, and all else in ascending order.
    gap_cells: np.ndarray
    gap_ranked: np.ndarray
    gap_columns: np.ndarray  # by rank
    gap_layers: np.ndarray
    gap_partners: np.ndarray
    gap_couplings: np.ndarray
    dt_over_tau_m: Real
    dt_over_tau_s: Real
    spikelet_mv: Real
    spikelet_ticks: int
    spikelet_ticks_left: np.ndarray
    series: np.ndarray

    integrated = ordered_kernel.Kernel.integrated  # type: ignore[misc]
    kick = ordered_kernel.Kernel.kick  # type: ignore[misc]

    def next_v(self, v: Real, g: Real, leak: Any, v_joined: Real) -> Real:
        return where(v_joined < np.inf, v_joined, self.integrated(v, g, leak))

    def drift(self, cell: Cell) -> tuple:
        v, theta = self.next_v(cell.v, cell.g, cell, cell.v_joined), mul(cell.theta, self.a_theta)
        g = (mul(cell.g, cell.a_s) + cell.inbox) + cell.graded_inbox
        return (v, g, theta, -0.0), v > cell.threshold + theta

    def hold(self, cell: Cell) -> tuple:
        return cell.rest, cell.g, mul(cell.theta, self.a_theta), -0.0

    def reset(self, cell: Cell) -> tuple:
        return cell.rest, 0.0, cell.theta + cell.jump

    def before_tick(self, team: Any, cells: np.ndarray, free_at: np.ndarray, silenced: np.ndarray, tick: int) -> None:
        if len(self.gap_cells):
            self.solve_junctions(team, cells, free_at, tick)
        if len(self.graded_cells):
            in_flight = self.release[tick % len(self.release)]
            self.hear_release(team, cells[GRADED_INBOX], in_flight)
            team.wait()
            for k in team.share(len(self.graded_cells)):
                self.make_release(cells, in_flight, silenced, k)

    def hear_release(self, team: Any, inbox: np.ndarray, in_flight: np.ndarray) -> None:
        heard = self.heard
        for k in team.share(len(heard)):
            inbox[k] = EMPTY
        for layer in range(len(self.graded_layers) - 1):
            first, end = self.graded_layers[layer], self.graded_layers[layer + 1]
            sources, w = self.graded_sources[first:end], self.graded_weights[first:end]
            for k in team.share(end - first):  # apart, so that the next loop vectorises
                heard[k] = in_flight[sources[k]]
            for k in team.share(end - first):  # adding zero makes it a sum from +0
                inbox[k] += mul(w[k], heard[k]) + ZERO if heard[k] != 0 else EMPTY

    def make_release(self, cells: np.ndarray, in_flight: np.ndarray, silenced: np.ndarray, k: int) -> None:
        at = self.graded_columns[k]
        leak = Leak(cells[A_M, at], cells[GAMMA, at], cells[REST, at])
        v = self.next_v(cells[V, at], cells[G, at], leak, cells[V_JOINED, at])
        level = (v - self.graded_v_lo[k]) / self.graded_span[k]
        level = ZERO if silenced[self.graded_cells[k]] or level <= 0 else min(level, np.float32(1))
        in_flight[k] = mul(level, self.graded_most[k])

    def solve_junctions(self, team: Any, cells: np.ndarray, free_at: np.ndarray, tick: int) -> None:
        """The exponential's series for u = v - rest. Spikelets are constant, so only term 0 has them."""
        total, term, shown, g = self.series[0], self.series[1], self.series[2], self.series[3]
        slope, seen, is_free, n = self.series[4], self.series[5], self.series[6], len(self.gap_cells)
        for i in team.share(n):
            at = self.gap_columns[i]
            total[i] = term[i] = np.float64(cells[V, at]) - np.float64(cells[REST, at])
            shown[i] = term[i] + (self.spikelet_mv if self.spikelet_ticks_left[self.gap_ranked[i]] else 0.0)
            g[i], is_free[i] = cells[G, at], free_at[at] <= tick
            slope[i] = g[i] - term[i]
        for k in range(1, GAP_TERMS + 1):
            team.wait()
            for layer in range(len(self.gap_layers) - 1):
                first, end = self.gap_layers[layer], self.gap_layers[layer + 1]
                partners, couplings = self.gap_partners[first:end], self.gap_couplings[first:end]
                for i in team.share(end - first):
                    seen[i] = shown[partners[i]]
                for i in team.share(end - first):
                    slope[i] += mul(couplings[i], seen[i] - term[i])
            team.wait()
            shown = term
            for i in team.share(n):
                term[i] = mul(self.dt_over_tau_m, slope[i]) / k if is_free[i] else 0.0
                total[i] += term[i]
            for i in team.share(n):
                g[i] = mul(-self.dt_over_tau_s, g[i]) / k
                slope[i] = g[i] - term[i]
        for i in team.share(n):
            cells[V_JOINED, self.gap_columns[i]] = total[i] + np.float64(cells[REST, self.gap_columns[i]])

    def after_tick(self, team: Any, cells: np.ndarray, silenced: np.ndarray, spikes: np.ndarray) -> None:
        left, at = self.spikelet_ticks_left, 0
        for i in team.share(len(left) if self.spikelet_ticks else 0):
            while at < len(spikes) and spikes[at] < self.gap_cells[i]:
                at += 1
            heard = at < len(spikes) and spikes[at] == self.gap_cells[i] and not silenced[spikes[at]]
            left[i] = self.spikelet_ticks if heard else max(left[i] - 1, 0)


def per_neuron(graph: Connectome, constants: State, name: str) -> np.ndarray:
    """A membrane constant for every cell."""
    values = np.full(graph.n_neurons, constants[name])
    values[constants["membrane_cells"]] = constants[f"membrane_{name}"]
    return values


def _layered(owners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rank the edges' owners, those with most first, and put each one's d-th edge in layer d at its rank.

    Going through the layers adds each owner's edges in order, in loops that have no branches.
    Returns the ranked owners, the edges by layer, and where each layer starts and the last one ends.
    """
    cells, owner, degrees = np.unique(owners, return_inverse=True, return_counts=True)
    ranked, layer_of = np.argsort(-degrees, kind="stable"), np.empty(len(owners), np.int64)
    layer_of[np.argsort(owner, kind="stable")] = _counting_within(degrees)
    return cells[ranked], np.lexsort((np.argsort(ranked)[owner], layer_of)), np.r_[0, np.cumsum(np.bincount(layer_of))]


def _counting_within(sizes: np.ndarray) -> np.ndarray:
    """0, 1, ... for each group of these sizes."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def plan(graph: Connectome, constants: State, delay_ticks: int) -> Plan:
    graded, joined, blocked = (constants[f"{name}_cells"] for name in ("graded", "gap", "blocked"))
    own = {name: per_neuron(graph, constants, name) for name in MEMBRANE}
    jump = constants["jump"][()]
    beside = (*(np.abs(own[name]).min() for name in ("rest", "threshold", "a_m")), jump or 1)
    own["threshold"][np.r_[graded, blocked]] = np.inf

    degrees = np.diff(graph.offsets)[graded]
    edges = np.repeat(graph.offsets[graded], degrees) + _counting_within(degrees)
    listeners, by_layer, graded_layers = _layered(graph.targets[edges])
    ranked, junctions, gap_layers = _layered(np.repeat(np.arange(len(joined)), np.diff(constants["gap_offsets"])))
    coupled = np.r_[listeners, np.setdiff1d(np.r_[graded, joined], listeners)]
    column_of = np.zeros(graph.n_neurons, np.uint32)
    column_of[coupled] = np.arange(len(coupled))
    kernel = scalars(
        constants,
        Kernel,
        graded_columns=column_of[graded],
        graded_most=np.where(np.isin(graded, blocked), ZERO, constants["graded_most"]),
        graded_layers=graded_layers,
        graded_sources=np.repeat(np.arange(len(graded), dtype=np.uint32), degrees)[by_layer],
        graded_weights=weights(graph.synapses[edges[by_layer]], float(constants["w_syn"]), np.float32),
        release=np.zeros((delay_ticks, len(graded)), np.float32),
        heard=np.zeros(len(listeners), np.float32),
        gap_ranked=ranked,
        gap_columns=column_of[joined[ranked]],
        gap_layers=gap_layers,
        gap_partners=np.argsort(ranked).astype(np.uint32)[constants["gap_partners"][junctions]],
        gap_couplings=constants["gap_couplings"][junctions],
        spikelet_ticks_left=np.zeros(len(joined), np.int64),
        series=np.zeros((7, len(joined))),
    )
    return Plan(
        kernel=kernel,
        cell=Cell(None, None, None, EMPTY, jump, **own, graded_inbox=EMPTY, v_joined=np.float32(np.inf)),
        when_driven={"jump": 0.0},
        weight_per_synapse=float(constants["w_syn"]),
        coupled=coupled,
        coupled_hear_all=False,
        scratch=("heard", "series"),
        fading={"g": own["a_s"], "theta": kernel.a_theta},
        fading_beside=beside,
    )
