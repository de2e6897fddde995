"""ShiuLIF's core, with the APL neurons as graded float32 inhibitors of the Kenyon cells."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from flyloop.ports import Connectome, InputError, Positive, Selection, State, description

from ..arithmetic import Real, mul
from ..cases import Case, random_case
from ..model import Plan, exp, finite, own_w_syn_note, scalars
from ..references.shiu import ShiuAPLReference
from . import shiu_lif

G = shiu_lif.Cell._fields.index("g")


class Kernel(NamedTuple):
    c_0: Real
    c_g: Real
    c_v: Real
    c_d: Real
    threshold: Real
    rest: Real
    apl_decay: Real
    apl_gain: Real
    apl_cells: np.ndarray
    apl_input: np.ndarray  # I[unit, neuron]
    apl_output: np.ndarray  # O[unit, Kenyon cell], with a row of zeros to spare
    apl: np.ndarray  # s[unit]
    apl_heard: np.ndarray  # the s from which `h` was computed
    apl_changed: np.ndarray
    h: np.ndarray  # per Kenyon cell

    drift = shiu_lif.Kernel.drift  # type: ignore[misc]
    hold = shiu_lif.Kernel.hold  # type: ignore[misc]
    reset = shiu_lif.Kernel.reset  # type: ignore[misc]

    def after_tick(self, team: Any, cells: np.ndarray, silenced: np.ndarray, spikes: np.ndarray) -> None:
        for unit in team.share(len(self.apl)):
            drive = np.float32(0)
            for source in spikes:
                if not silenced[source]:
                    drive += self.apl_input[unit, source]
            self.apl[unit] = mul(self.apl[unit], self.apl_decay) + drive
            heard = np.float32(0) if silenced[self.apl_cells[unit]] else self.apl[unit]
            self.apl_changed[unit], self.apl_heard[unit] = heard != self.apl_heard[unit], heard
        team.wait()
        g, h, has_changed = cells[G], self.h, False
        for changed in self.apl_changed:  # none has while s is zero, or stuck at a subnormal
            has_changed |= changed
        if not has_changed:
            for k in team.share(len(h)):
                g[k] -= mul(np.float64(h[k]), 0.001)
            return
        for unit in range(0, len(self.apl), 2):  # a fly has two, which then take a single pass
            is_first, is_last = unit == 0, unit + 2 >= len(self.apl)
            s, output = self.apl_heard[unit], self.apl_output[unit]
            next_s, next_output = self.apl_heard[unit + 1], self.apl_output[unit + 1]
            for k in team.share(len(h)):
                total = ((np.float32(0) if is_first else h[k]) + mul(s, output[k])) + mul(next_s, next_output[k])
                h[k] = mul(total, self.apl_gain) if is_last else total
                if is_last:
                    g[k] -= mul(np.float64(h[k]), 0.001)


def _matrix(values: Any) -> np.ndarray | None:
    if values is None:
        return None
    matrix = np.array(values, np.float32)
    matrix.flags.writeable = False
    return matrix


@description
class ShiuAPL(shiu_lif.ShiuLIF):
    """`apl_input` (APL cells × neurons) and `apl_output` (APL × Kenyon cells) replace the graph's own."""

    semantics = "shiu-apl/f64-f32-v1"
    input_kind = "request"
    driven_cells_rest = True

    w_syn_mv: Positive = 0.275
    apl_cells: Selection = Selection.of("cell_type=APL")
    kenyon_cells: Selection = Selection.of("cell_type=KC*")
    apl_input: Any = attrs.field(default=None, converter=_matrix, eq=attrs.cmp_using(np.array_equal))
    apl_output: Any = attrs.field(default=None, converter=_matrix, eq=attrs.cmp_using(np.array_equal))

    def matrices(self, graph: Connectome) -> tuple[np.ndarray, np.ndarray]:
        """I and O for this graph. Pass parts of them to run a sub-graph with the whole graph's."""
        apl, kenyon = graph.select(self.apl_cells), graph.select(self.kenyon_cells)
        onto, out_of = np.zeros((2, len(apl), graph.n_neurons))
        for unit, cell in enumerate(apl):
            incoming = np.flatnonzero(graph.targets == cell)
            onto[unit, np.searchsorted(graph.offsets, incoming, "right") - 1] = graph.counts[incoming]
            outgoing = slice(*graph.offsets[cell : cell + 2])
            out_of[unit, graph.targets[outgoing]] = graph.counts[outgoing]
        own_input = onto / np.maximum(onto.sum(axis=1, keepdims=True), 1)
        return (
            self._given_or("apl_input", own_input),
            self._given_or("apl_output", out_of[:, kenyon]),
        )

    def _given_or(self, field: str, own: np.ndarray) -> np.ndarray:
        given = getattr(self, field)
        if given is not None and given.shape != own.shape:
            raise InputError(f"{field}: must have shape {own.shape}, not {given.shape}.")
        return np.array(own if given is None else given, np.float32, order="C")

    def constants(self, graph: Connectome) -> State:
        apl_input, apl_output = self.matrices(graph)
        cells = {"apl_cells": graph.select(self.apl_cells), "kenyon_cells": graph.select(self.kenyon_cells)}
        tick_ms = self.clock.tick_ms
        # The inhibition is added on every tick, so its gain goes with the tick's length.
        unit = {"apl_decay": np.float32(exp(-tick_ms / 20)), "apl_gain": np.float32(0.01 * (tick_ms / 0.1))}
        return super().constants(graph) | finite(cells | unit | {"apl_input": apl_input, "apl_output": apl_output})

    def initial_state(self, graph: Connectome, constants: State) -> State:
        apl = np.zeros(len(constants["apl_cells"]), np.float32)
        return super().initial_state(graph, constants) | {"apl": apl}

    def plan(self, graph: Connectome, constants: State) -> Plan:
        apl, kenyon = constants["apl_cells"], constants["kenyon_cells"]
        kernel = scalars(
            constants,
            Kernel,
            apl=np.zeros(len(apl), np.float32),
            apl_output=np.pad(constants["apl_output"], ((0, 1), (0, 0))),
            apl_heard=np.zeros(len(apl) + 1, np.float32),
            apl_changed=np.zeros(len(apl), bool),
            h=np.zeros(len(kenyon), np.float32),
        )
        scratch = ("apl_heard", "apl_changed", "h")
        return attrs.evolve(super().plan(graph, constants), kernel=kernel, mute=apl, coupled=kenyon, scratch=scratch)

    def reference(self) -> type[ShiuAPLReference]:
        return ShiuAPLReference

    def notes(self, graph: Connectome) -> list[str]:
        apl, kenyon = graph.select(self.apl_cells), graph.select(self.kenyon_cells)
        targets = np.concatenate([graph.targets[slice(*graph.offsets[cell : cell + 2])] for cell in apl])
        lost = np.count_nonzero(~np.isin(targets, kenyon))
        return [
            f"{lost:,} of the APL cells' {len(targets):,} outgoing edges end outside the {len(kenyon):,} "
            "Kenyon cells, and carry nothing.",
            *own_w_syn_note(self.w_syn_mv, graph),
        ]

    @classmethod
    def cases(cls) -> Iterator[Case]:
        model = cls(apl_cells=Selection.of([50, 51]), kenyon_cells=Selection.of(range(100, 200)))
        yield random_case(
            "random network", model, seed=6, sha256="f6fb484442c88eb6a630603c350e2a99fc7cc77d3bd47b859a40df9dad101c65"
        )
