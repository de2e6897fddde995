"""`CpuRuntime`: the engine's Python side, which loads it, reads it out, and parks cells that have gone quiet."""

import weakref
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from flyloop.ports import Clock, Connectome, Events, InputError, State, usable_cores

from ..first_use import hold_to_reference
from ..kernels import compilable, table_with
from ..model import Model
from ..runtime import Runtime, prepared
from .blocks import LEADER, OPENER
from .compiler import compiled_work
from .fading import Fading
from .helpers import CELLS_PER_THREAD, Helpers
from .lanes import LANES
from .layout import COUPLED, HEARD, MAX_BLOCK, NEURON, TICK, TILE, Engine, Layout, engine_for, make_layout, make_log

MAX_THREADS = 64
_PARK_EVERY, _LOOK_AGAIN_AFTER = 8192, 198  # ticks


class CpuRuntime(Runtime):
    """Gives the reference's bits, on any number of `threads`. By default it takes up to four where they pay."""

    def __init__(
        self,
        graph: Connectome,
        model: Model,
        *,
        driven: ArrayLike = (),
        stimulable: ArrayLike = (),
        tick: str | Clock | None = None,
        threads: int | None = None,
    ):
        if threads is not None and threads not in range(1, MAX_THREADS + 1):
            raise InputError(f"threads must be from 1 to {MAX_THREADS}, not {threads!r}.")
        self._threads = threads
        self._built_for: State | None = None
        super().__init__(graph, model, driven=driven, stimulable=stimulable, tick=tick)
        hold_to_reference(self, CpuRuntime)

    def _begin(self) -> None:
        threads = self._threads or min(usable_cores(), 4, self.graph.n_neurons // CELLS_PER_THREAD or 1)
        self._threads = threads
        layout, restless = prepared(self.graph, (self.model_key, threads), self._lay_out)
        self._build(layout)
        self._wake(table_with(layout.plan, layout.initial, self.driven), restless, np.zeros(0, np.int64))

    def _lay_out(self) -> tuple[Layout, np.ndarray]:
        assert self._threads
        plan = self.model.plan(self.graph, self._constants)
        layout = make_layout(self.graph, self.model, plan, self._initial, self._threads)
        return layout, np.flatnonzero(~_is_at_rest(layout, layout.initial, None))

    def _build(self, layout: Layout) -> None:
        plan = layout.plan
        self._shared = [name for name in self._initial if name not in self.model.variables]
        own_arrays = {name: getattr(plan.kernel, name).copy() for name in plan.scratch}
        own_arrays |= {name: self._initial[name].copy() for name in self._shared}
        kernel = compilable(plan.kernel._replace(**own_arrays))
        self._layout, self._built_for = layout, self._constants
        spare: deque[Engine] = prepared(self.graph, "spare engines", lambda: deque(maxlen=2))
        self._engine = engine_for(layout, kernel, self._is_driven, self._takes_input, self._is_silenced, spare)
        self._work = compiled_work(self._engine)
        self._fading = Fading(layout)
        self._top_up_at, self._park_at = self.tick + self._fading.period, self.tick + _PARK_EVERY
        self._helpers = Helpers(self._engine, self._work)
        self._retire = weakref.finalize(self, _retire, self._helpers, self._engine, spare)

    def _load(self, state: State, refractory_ticks: np.ndarray, in_flight: Events) -> None:
        self._helpers.dismiss()
        if self._constants is not self._built_for or self._engine.block["is_open"].any():
            self._build(self._lay_out()[0])
        layout = self._layout
        for name in self._shared:
            getattr(self._engine.kernel, name)[:] = state[name]
        table = table_with(layout.plan, layout.initial, self.driven, [state[name] for name in self.model.variables])
        self._fading.put_aside(table, self.tick)
        self._top_up_at, self._park_at = self.tick + self._fading.period, self.tick + _PARK_EVERY
        restless = ~_is_at_rest(layout, table, self._fading) | (refractory_ticks > 0)
        self._wake(table, np.flatnonzero(restless), refractory_ticks)
        self._set_log(np.stack([in_flight.ticks, in_flight.neurons, np.ones(len(in_flight), np.int64)]))

    def _wake(self, table: np.ndarray, restless: np.ndarray, refractory_ticks: np.ndarray) -> None:
        """Park every cell with its state in `table`, and then give slots to the coupled and `restless` ones."""
        engine = self._engine
        cells, shards = engine.cells._replace(parked=table), engine.shards
        self._engine = engine._replace(cells=cells)
        if shards["n_awake"].any():
            cells.slot_of[:] = cells.n_held[:] = engine.wiring.spans[:] = 0
            shards["end_chunk"] = shards["first_chunk"]
        for s, shard in enumerate(shards):
            own = self._layout.plan.coupled if s == COUPLED else restless[engine.edges.shard_of[restless] == s]
            first, shard["n_awake"] = shard["first_slot"], len(own)
            if len(own):
                slots = np.arange(first, first + len(own))
                cells.state[:, first : slots[-1] // LANES * LANES + LANES] = table[:, own[:1]]
                cells.state[:, slots], cells.neuron_at[slots], cells.slot_of[own] = table[:, own], own, slots + 1
                cells.twins[slots] = 0
                cells.free_at[slots] = self.tick + (refractory_ticks[own] if len(refractory_ticks) else 0)
                for slot in slots[cells.free_at[slots] > self.tick]:
                    cells.held[slot // TILE * TILE + cells.n_held[slot // TILE, 0]] = slot
                    cells.n_held[slot // TILE, 0] += 1
        self._n_awake = shards["n_awake"]

    def _set_log(self, in_flight: np.ndarray) -> None:
        engine, count = self._engine, in_flight.shape[1]
        if engine.spikes.log.shape[1] < self.graph.n_neurons * MAX_BLOCK + 2 * count:
            self._helpers.dismiss()
            self._engine = engine._replace(spikes=engine.spikes._replace(log=make_log(self.graph.n_neurons, count)))
        self._engine.spikes.log[:, :count] = in_flight
        engine.block["end_due"], engine.block["end_log"] = 0, count

    def _log_in_flight(self) -> np.ndarray:
        block = self._engine.block[0]
        return self._engine.spikes.log[:, block["end_due"] : block["end_log"]].copy()

    def advance_beside(self, tick: int, other_work: Callable[[], None]) -> Events:
        """`advance_to(tick)`, on which the helpers start while this thread does `other_work`, such as a body."""
        self._require_whole()
        self._helpers.is_beside = True
        is_one_run = self.tick < tick <= min(self.horizon, self._top_up_at) and not self._traces
        if self._helpers.is_heavy and is_one_run and not self.model.may_diverge:
            inputs = self._pending
            self._work(self._engine, OPENER, self.tick, tick, inputs.ticks, inputs.neurons, inputs.amounts)
        try:
            other_work()
        finally:
            spikes = self.advance_to(tick)
        return spikes

    def _run(self, stop: int, inputs: Events) -> Events:
        if self.tick == self._top_up_at:
            self._tidy()
        if stop > self._top_up_at:
            stop = self._top_up_at
        if self._threads != 1:
            self._helpers.consider(self._engine, stop - self.tick)
            if not self._helpers.is_heavy:
                stop = min(stop, self.tick + _LOOK_AGAIN_AFTER)
        engine = self._engine
        self.tick, first, end = self._work(
            engine, LEADER, self.tick, stop, inputs.ticks, inputs.neurons, inputs.amounts
        )
        log = engine.spikes.log
        spikes = Events(log[TICK, first:end].copy(), log[NEURON, first:end].copy())
        if self.tick < stop:
            self._set_log(self._log_in_flight())
        return spikes

    def _awake(self, first_shard: int = COUPLED) -> list[slice]:
        shards = self._engine.shards[first_shard:]
        return [slice(shard["first_slot"], shard["first_slot"] + shard["n_awake"]) for shard in shards]

    def _tidy(self) -> None:
        """Top up the stand-ins, and now and then park the cells that have come to rest."""
        cells = self._engine.cells
        self._fading.top_up(cells.state, self._engine.shards[COUPLED + 1 :], cells.slot_of, self.tick)
        self._top_up_at = self.tick + self._fading.period
        if self.tick >= self._park_at and self._n_awake.sum() > LANES:
            self._park_at = self.tick + _PARK_EVERY
            resting = np.zeros(len(cells.free_at), bool)
            for slots in self._awake(COUPLED + 1):
                is_free = cells.free_at[slots] <= self.tick
                resting[slots] = _is_at_rest(self._layout, cells.state[:, slots], self._fading) & is_free
            # Parking moves cells, so every source must be wired again. That pays only for many at once.
            if 4 * np.count_nonzero(resting) > self._n_awake[COUPLED + 1 :].sum() + LANES:
                self._helpers.dismiss()
                neurons, slots_of_neurons = self._slotted()
                self._wake(
                    self._by_neuron(len(cells.state)), neurons[~resting[slots_of_neurons]], self._refractory_ticks()
                )

    def _slotted(self) -> tuple[np.ndarray, np.ndarray]:
        """The neurons that are awake, and their slots."""
        neurons = np.flatnonzero(self._engine.cells.slot_of > 0)
        return neurons, self._engine.cells.slot_of[neurons].astype(np.intp) - 1

    def _by_neuron(self, n_fields: int) -> np.ndarray:
        cells, (neurons, slots) = self._engine.cells, self._slotted()
        table = cells.parked[:n_fields].copy()
        for row in range(n_fields):
            table[row][neurons] = cells.state[row][slots]
        return table

    def close(self) -> None:
        super().close()
        self._retire()

    def snapshot(self) -> State:
        self._require_open()
        table = self._by_neuron(len(self.model.variables))
        for row in self._fading.factors:
            self._fading.reveal(row, table[row], None, self.tick)
        shared = {name: getattr(self._engine.kernel, name).copy() for name in self._shared}
        return dict(zip(self.model.variables, table, strict=True)) | shared

    def read(self, variables: Sequence[str], cells: np.ndarray) -> State:
        self._require_open()
        own, state = self._engine.cells, {}
        slots = own.slot_of[cells] - 1
        for name in variables:
            row = self.model.variables.index(name)
            state[name] = np.where(slots < 0, own.parked[row, cells], own.state[row, slots])
            self._fading.reveal(row, state[name], cells, self.tick)
        return state

    def _refractory_ticks(self) -> np.ndarray:
        (neurons, slots), left = self._slotted(), np.zeros(self.graph.n_neurons, np.int64)
        left[neurons] = np.maximum(self._engine.cells.free_at[slots] - self.tick, 0)
        return left

    def _in_flight(self) -> Events:
        log = self._log_in_flight()
        return Events(log[TICK], log[NEURON])[log[HEARD] != 0]


def _is_at_rest(layout: Layout, table: np.ndarray, fading: Fading | None) -> np.ndarray:
    """For each cell of `table[field, cell]`, whether a tick without input leaves its bits as they are."""
    with np.errstate(all="ignore"):
        fields, crossed = layout.plan.kernel.drift(layout.plan.cell_class(*table))
    resting, bits = ~crossed, f"u{table.itemsize}"
    for row, values in enumerate(fields):
        same = np.asarray(values, table.dtype).view(bits) == table[row].view(bits)
        resting &= same | fading.is_stand_in(table[row]) if fading and row in fading.factors else same
    return resting


def _retire(helpers: Helpers, engine: Engine, spare: deque[Engine]) -> None:
    helpers.dismiss()
    spare.append(engine)
