"""OrderedLIF's parameters and constants: exact integration in float32, with optional kinds of cell."""

from collections.abc import Iterator

import numpy as np

from flyloop.ports import Connectome, Duration, InputError, NonNegative, Positive, Selection, State, description

from ..cases import Case, random_case
from ..model import Model, Plan, exp, finite, own_w_syn_note, require_distinct_time_constants
from ..references.ordered import OrderedLIFReference
from . import ordered_kernel, ordered_options


@description
class Membrane:
    """Cells with a membrane of their own. What is left out is the model's."""

    cells: Selection
    tau_m_ms: Positive | None = None
    tau_s_ms: Positive | None = None
    rest_mv: float | None = None
    threshold_mv: float | None = None


@description
class Graded:
    """Cells that never spike. Between `v_lo_mv` and `span_mv` above it, they release from 0 to `rate_hz`."""

    cells: Selection
    v_lo_mv: float
    span_mv: Positive
    rate_hz: NonNegative


@description
class GapJunction:
    """Joins two cells. `coupling` is C for the first, and for the second unless `reverse_coupling` is given."""

    first: Selection
    second: Selection
    coupling: Positive
    reverse_coupling: Positive | None = None


@description
class OrderedLIF(Model):
    """Float32, in mV."""

    semantics = "ordered-lif/f32-v1"
    input_kind = "kick"
    variables = ("v", "g", "theta")
    driven_cells_rest = False
    follows_tick = True

    rest_mv: float = -52.0
    threshold_mv: float = -45.0
    tau_m_ms: Positive = 20.0
    tau_s_ms: Positive = 5.0
    tau_theta_ms: Positive = 100.0
    threshold_jump_mv: NonNegative = 0.0
    w_syn_mv: Positive = 0.275 / 1.43
    delay: Duration = Duration("1.8ms")
    refractory: Duration = Duration("2.2ms")
    blocked: Selection | None = None
    membranes: tuple[Membrane, ...] = ()
    graded: tuple[Graded, ...] = ()
    gap_junctions: tuple[GapJunction, ...] = ()
    spikelet_mv: float = 0.0
    spikelet: Duration = Duration("0ms")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        for membrane in self.membranes:
            own = self._membrane(membrane)
            if own["threshold"] <= own["rest"]:
                raise InputError("membranes: threshold_mv must be above rest_mv.")
        self._membrane(None)

    def _membrane(self, own: Membrane | None) -> dict[str, float]:
        tau_m, tau_s, rest, threshold = (
            getattr(self if getattr(own, name, None) is None else own, name)
            for name in ("tau_m_ms", "tau_s_ms", "rest_mv", "threshold_mv")
        )
        require_distinct_time_constants(tau_m, tau_s)
        a_m, a_s = exp(-self.clock.tick_ms / tau_m), exp(-self.clock.tick_ms / tau_s)
        gamma = tau_s / (tau_s - tau_m) * (a_s - a_m)
        return {"a_m": a_m, "a_s": a_s, "gamma": gamma, "rest": rest, "threshold": threshold}

    def constants(self, graph: Connectome) -> State:
        rounded = self._membrane(None) | {
            "a_theta": exp(-self.clock.tick_ms / self.tau_theta_ms),
            "jump": self.threshold_jump_mv,
            "kappa": 250 * self.w_syn_mv,
        }
        blocked = graph.select(self.blocked) if self.blocked else np.zeros(0, np.int64)
        releases = [
            {"v_lo": group.v_lo_mv, "span": group.span_mv, "most": group.rate_hz * (self.clock.tick_ms * 1e-3)}
            for group in self.graded
        ]
        own = [self._membrane(group) for group in self.membranes]
        with np.errstate(over="ignore"):
            constants = finite(
                {name: np.float32(value) for name, value in rounded.items()}
                | {"w_syn": self.w_syn_mv, "blocked_cells": blocked}
                | _per_cell(graph, "membrane", self.membranes, own, ordered_options.MEMBRANE)
                | _per_cell(graph, "graded", self.graded, releases, ("v_lo", "span", "most"))
                | self._gap_constants(graph)
            )
        if np.isin(constants["membrane_cells"], constants["gap_cells"]).any():
            raise InputError("membranes: a cell with a gap junction cannot have a membrane of its own.")
        return constants

    def _gap_constants(self, graph: Connectome) -> dict:
        couplings: dict[tuple[int, int], float] = {}
        for junction in self.gap_junctions:
            first, second = graph.select(junction.first), graph.select(junction.second)
            if len(first) != 1 or len(second) != 1 or first == second:
                raise InputError("gap_junctions: first and second must be one cell each, and differ.")
            i, j = first.item(), second.item()
            if (i, j) in couplings:
                raise InputError(f"gap_junctions: {graph.ids[i]} and {graph.ids[j]} are joined twice.")
            couplings[i, j] = junction.coupling
            couplings[j, i] = junction.reverse_coupling or junction.coupling
        pairs = sorted(couplings)
        cells, ends = np.unique(np.array(pairs, np.int64).reshape(-1, 2), return_inverse=True)
        strengths = np.array([couplings[pair] for pair in pairs], np.float64)
        total = np.bincount(ends[:, 0], strengths).max(initial=0)
        if pairs and max((1 + 2 * total) / self.tau_m_ms, 1 / self.tau_s_ms) * self.clock.tick_ms > 1:
            raise InputError(
                f"gap_junctions: a cell's couplings sum to {total:g}. The series that solves a tick needs "
                "(1 + 2·sum)·tick/tau_m and tick/tau_s to be at most 1."
            )
        return {
            "gap_cells": cells,
            "gap_offsets": np.searchsorted(ends[:, 0], np.arange(len(cells) + 1)),
            "gap_partners": ends[:, 1].copy(),
            "gap_couplings": strengths,
            "dt_over_tau_m": self.clock.tick_ms / self.tau_m_ms,
            "dt_over_tau_s": self.clock.tick_ms / self.tau_s_ms,
            "spikelet_mv": self.spikelet_mv,
            "spikelet_ticks": int(self.spikelet),
        }

    def initial_state(self, graph: Connectome, constants: State) -> State:
        v = ordered_options.per_neuron(graph, constants, "rest")
        state = {"v": v, "g": np.zeros_like(v), "theta": np.zeros_like(v)}
        if self.graded:  # in flight; the row of a tick is that tick modulo the delay
            state["release"] = np.zeros((self.delay_ticks, len(constants["graded_cells"])), np.float32)
        if self.gap_junctions:
            state["spikelet_ticks_left"] = np.zeros(len(constants["gap_cells"]), np.int64)
        return state

    def plan(self, graph: Connectome, constants: State) -> Plan:
        if self.blocked or self.membranes or self.graded or self.gap_junctions:
            return ordered_options.plan(graph, constants, self.delay_ticks)
        return ordered_kernel.plan(constants)

    def reference(self) -> type[OrderedLIFReference]:
        return OrderedLIFReference

    def notes(self, graph: Connectome) -> list[str]:
        return own_w_syn_note(self.w_syn_mv, graph)

    @classmethod
    def cases(cls) -> Iterator[Case]:
        cells = Selection.of
        yield random_case(
            "adaptive threshold",
            cls(threshold_jump_mv=2),
            seed=7,
            sha256="a834c899f7f6e531b6d6421ae7144a192ce17ddcbbd8abeac9754cd82e27d1cb",
        )
        kinds = cls(
            blocked=cells(range(25, 40)),
            membranes=(Membrane(cells=cells(range(35, 70)), tau_m_ms=8, rest_mv=-50),),
            graded=(Graded(cells=cells(range(65, 75)), v_lo_mv=-53, span_mv=8, rate_hz=90),),
        )
        yield random_case(
            "blocked, membranes, graded",
            kinds,
            seed=8,
            sha256="748d5a3e6f1de94fb7b9046543ec4ea3dc04faa0e86bbd44f0919f18ea23ee80",
        )
        chain = tuple(GapJunction(first=cells([k]), second=cells([k + 1]), coupling=2) for k in range(25, 45))
        joined = cls(gap_junctions=chain, spikelet_mv=20, spikelet=Duration("0.5ms"))
        yield random_case(
            "gap junctions", joined, seed=9, sha256="6ea372884ed10838dc9f740ce1493399e7172c37aeceeb5bea871170003d1fbc"
        )


def _per_cell(graph: Connectome, option: str, groups: tuple, values: list[dict], names: tuple) -> dict:
    """The cells of all `groups`, ascending, and each one's `values` as float32."""
    members = [graph.select(group.cells) for group in groups]
    listed = np.concatenate([np.zeros(0, np.int64), *members])
    cells, first = np.unique(listed, return_index=True)
    if len(cells) < len(listed):
        raise InputError(f"{option}: the cell {graph.ids[np.delete(listed, first)[0]]} is listed twice.")
    group_of = np.repeat(np.arange(len(groups)), list(map(len, members)) or 0)[first]
    columns = {f"{option}_{name}": np.array([row[name] for row in values], np.float32)[group_of] for name in names}
    return {f"{option}_cells": cells} | columns
