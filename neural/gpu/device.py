"""Some trials' state on the device, and the launch sequences that advance it."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numba import cuda
from numpy.typing import ArrayLike

from flyloop.ports import Connectome, Events, State

from ..kernels import compilable, initial_table, rules_of, table_with
from ..model import Model, Plan
from .launches import MAX_BLOCK, Cells, Fired, Flight, Inputs, Marks, launches_for, list_spikes, mark
from .target import SIMULATED
from .wiring import make_wiring

# Threads in a block, and blocks that share a tick's spikes. The simulator makes a Python thread for each.
_THREADS, _MARKERS = (2, 1) if SIMULATED else (128, 64)
_FIRED_BYTES = 2**28  # of spike bits, at which they are fetched


def _uploaded(arrays: Any) -> Any:
    return type(arrays)(
        *(cuda.to_device(np.array(each, order="C")) if isinstance(each, np.ndarray) else each for each in arrays)
    )


def _zeros(*shape: int, dtype: type = np.uint32) -> Any:
    return cuda.to_device(np.zeros(shape, dtype))


class Network:
    """A graph and a model on the device. Runtimes share it."""

    def __init__(self, graph: Connectome, model: Model, plan: Plan, initial_state: State):
        plan = attrs.evolve(plan, kernel=compilable(plan.kernel))
        self.plan, self.rules = plan, rules_of(model, plan, graph.n_neurons)
        self.initial = initial_table(model, plan, initial_state, graph.n_neurons)
        wiring = make_wiring(graph, plan, self.initial.dtype)
        self.neuron_at, self.n_words = wiring.neuron_at.astype(np.int64), int(wiring.first_words[-1]) + 1
        classes: list[Any] = [type(plan.kernel), plan.cell_class, self.initial.dtype.type]
        self.column_of, self.wiring = np.argsort(self.neuron_at), _uploaded(wiring)
        self.launches = launches_for(*classes, self.rules.inbox_row)
        self.block_ticks = 1 if len(plan.coupled) else min(self.rules.delay, MAX_BLOCK)

    def bytes_per_trial(self) -> int:
        n = len(self.neuron_at)
        return 4 * self.block_ticks * (self.n_words + 2 * n) + self.initial.nbytes + 4 * n * (self.rules.delay + 4)


class Device:
    """No buffer can overflow: each has a place for everything that could happen."""

    def __init__(self, network: Network, driven: np.ndarray, trials: int, stimulable: ArrayLike = ()):
        self.network, self._driven, self._trials = network, driven, trials
        self._taking_input = np.union1d(driven, stimulable).astype(np.int64)
        n, ticks = len(network.neuron_at), network.block_ticks
        self._marks = Marks(_zeros(trials, n), _zeros(trials, ticks, n), _zeros(trials, ticks, network.n_words))
        n_blocks = int(np.clip(_FIRED_BYTES // (4 * trials * n), 1, 600))
        self._fired = Fired(cuda.device_array((n_blocks, trials, n), np.uint32), _zeros(2, dtype=np.uint64))
        self._ascending = _zeros(n, dtype=np.int32)
        self._grid = (1 if SIMULATED else -(-n // _THREADS), trials)

    def load(
        self, tick: int, state: State, variables: Sequence[str], refractory_ticks: np.ndarray, in_flight: Events
    ) -> None:
        """Give every trial this state, with nobody silenced and no input."""
        network, n, trials = self.network, len(self.network.neuron_at), self._trials
        table = table_with(network.plan, network.initial, self._driven, [state[name] for name in variables])
        self._shared = [name for name in state if name not in variables]
        self._kernel = _uploaded(network.plan.kernel._replace(**{name: state[name] for name in self._shared}))
        places = np.full(n, -1, np.int32)
        places[network.column_of[self._taking_input]] = np.arange(len(self._taking_input))
        is_driven = np.isin(network.neuron_at, self._driven)
        table, free_at = (
            np.repeat(values[None, ..., network.neuron_at], trials, 0) for values in (table, tick + refractory_ticks)
        )
        self._cells = _uploaded(Cells(table, free_at, places, is_driven, np.zeros(n, bool)))
        rows = network.rules.delay + network.block_ticks
        flight = Flight(np.zeros((rows, trials, n), np.int32), np.zeros((rows, trials), np.int32))
        for fired_at in np.unique(in_flight.ticks):
            sources = in_flight.neurons[in_flight.ticks == fired_at]
            flight.sources[fired_at % rows, :, : len(sources)], flight.counts[fired_at % rows] = sources, len(sources)
        self._flight = _uploaded(flight)
        self.set_inputs([Events([], [], [])] * trials)

    def set_silenced(self, is_silenced: np.ndarray) -> None:
        self._cells.is_silenced.copy_to_device(np.array(is_silenced))

    def set_inputs(self, events: Sequence[Events]) -> None:
        """Each trial's admitted events that are still to come, by (tick, neuron)."""
        n_driven = len(self._taking_input) + 1  # one spare, since nothing on the device may be empty
        owners = np.concatenate(
            [k * n_driven + np.searchsorted(self._taking_input, each.neurons) for k, each in enumerate(events)]
        )
        ordered = Events.join(events)[np.argsort(owners, kind="stable")]
        counts = np.bincount(owners, minlength=len(events) * n_driven)
        ends = np.cumsum(counts).reshape(len(events), n_driven)
        self._inputs = _uploaded(
            Inputs(
                ends - counts.reshape(ends.shape),
                ends,
                np.append(ordered.ticks, -1),
                np.append(ordered.amounts_or_ones(), 0),
            )
        )

    def run(self, start: int, stop: int) -> list[Events]:
        """Each trial's spikes in [start, stop). The host waits only where it fetches them."""
        span = self._fired.ticks.shape[0] * self.network.block_ticks
        parts = [self._run_blocks(first, min(first + span, stop)) for first in range(start, stop, span)]
        return [Events.join([part[trial] for part in parts]) for trial in range(self._trials)]

    def _run_blocks(self, start: int, stop: int) -> list[Events]:
        network, launches, cells, flight = self.network, self.network.launches, self._cells, self._flight
        starts, is_coupled = range(start, stop, network.block_ticks), len(network.plan.coupled) > 0
        lasting = (self._kernel, network.rules, network.wiring, cells, self._inputs, self._marks, flight, self._fired)
        for block, tick in enumerate(starts):
            n_ticks = min(network.block_ticks, stop - tick)
            mark[(_MARKERS, n_ticks, self._trials), _THREADS](
                network.wiring, flight, self._marks, tick - network.rules.delay
            )
            if is_coupled:
                launches.before_tick[1, _THREADS](self._kernel, cells, tick)
            launches.step[self._grid, _THREADS](*lasting, block, tick, n_ticks)
            if is_coupled:
                launches.after_tick[1, _THREADS](self._kernel, cells, flight, self._ascending, tick)
        return self._fetch_spikes(start, len(starts))

    def _fetch_spikes(self, start: int, n_blocks: int) -> list[Events]:
        if not (count := int(self._fired.counts.copy_to_host()[0])):
            return [Events()] * self._trials
        keys, n = cuda.device_array(count, np.int64), len(self.network.neuron_at)
        list_spikes[self._grid, _THREADS](self._fired, n_blocks, keys)
        trials, blocks, ticks, columns = np.unravel_index(keys.copy_to_host(), (self._trials, n_blocks, MAX_BLOCK, n))
        self._fired.counts.copy_to_device(np.zeros(2, np.uint64))
        span = n_blocks * self.network.block_ticks * n
        ordered = np.sort(
            trials * span + (blocks * self.network.block_ticks + ticks) * n + self.network.neuron_at[columns]
        )
        by_trial = np.split(ordered % span, np.searchsorted(ordered, np.arange(1, self._trials) * span))
        return [Events(start + own // n, own % n) for own in by_trial]

    # The rest reads the first trial.

    def state(self, variables: Sequence[str]) -> State:
        table = self._cells.state.copy_to_host()[0]
        shared = {name: getattr(self._kernel, name).copy_to_host() for name in self._shared}
        return {name: table[row, self.network.column_of] for row, name in enumerate(variables)} | shared

    def free_at(self) -> np.ndarray:
        return self._cells.free_at.copy_to_host()[0, self.network.column_of]

    def in_flight(self, tick: int) -> Events:
        sources, counts = (array.copy_to_host()[:, 0] for array in self._flight)
        rows = {at: at % len(counts) for at in range(max(tick - self.network.rules.delay, 0), tick)}
        return Events.join(
            [Events(np.full(counts[row], at), np.sort(sources[row, : counts[row]])) for at, row in rows.items()]
        )
