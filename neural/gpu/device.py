"""The state of some trials on the device, and the sequence of launches that advances it.

The host launches one *block*, a run of ticks no longer than the delay, after another without waiting for any. It waits
only to fetch the spikes, which is seldom. On the device cells go by *column*, with the coupled ones first, so this file
also translates between columns and neurons. `launches` explains the arrays.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numba import cuda
from numpy.typing import ArrayLike

from flyloop.ports import Connectome, Events, State

from ..kernels import compilable, initial_table, rules_of, table_with
from ..model import Model, Plan
from .launches import MAX_BLOCK, N_FIRED, Cells, Fired, Flight, Inputs, Marks, launches_for, list_spikes, mark
from .target import SIMULATED
from .wiring import make_wiring

# The simulator makes a Python thread for each of the device's, so it gets few.
_THREADS = 2 if SIMULATED else 128  # in a thread block
_MARKERS = 1 if SIMULATED else 64  # thread blocks that share the spikes of a tick

# Spikes are fetched when their bits take this much room, or after this many blocks.
_MAX_FIRED_BYTES = 2**28
_MAX_FIRED_BLOCKS = 600
_WORD_BYTES = 4


def _uploaded(fields: Any) -> Any:
    """The NamedTuple `fields`, with copies of its arrays on the device."""
    values = (cuda.to_device(np.array(each, order="C")) if isinstance(each, np.ndarray) else each for each in fields)
    return type(fields)(*values)


def _zeros(*shape: int, dtype: type = np.uint32) -> Any:
    return cuda.to_device(np.zeros(shape, dtype))


class Network:
    """A `graph`, and a `model` with its `plan` and `initial_state`, on the device. Runtimes share it."""

    def __init__(self, graph: Connectome, model: Model, plan: Plan, initial_state: State):
        plan = attrs.evolve(plan, kernel=compilable(plan.kernel))
        self.plan = plan
        self.n_neurons = graph.n_neurons
        self.rules = rules_of(model, plan, graph.n_neurons)
        self.initial = initial_table(model, plan, initial_state, graph.n_neurons)
        dtype = self.initial.dtype

        wiring = make_wiring(graph, plan, dtype)
        self.wiring = _uploaded(wiring)
        self.neuron_at = wiring.neuron_at.astype(np.int64)
        self.column_of = np.argsort(self.neuron_at)
        self.n_words = int(wiring.first_words[-1]) + 1

        classes: list[Any] = [type(plan.kernel), plan.cell_class, dtype.type]
        self.launches = launches_for(*classes, self.rules.inbox_row)
        self.is_coupled = len(plan.coupled) > 0
        self.block_ticks = 1 if self.is_coupled else min(self.rules.delay, MAX_BLOCK)

    def bytes_per_trial(self) -> int:
        """About how much of the device's memory each trial takes."""
        words_by_tick = self.block_ticks * (self.n_words + 2 * self.n_neurons)
        words_by_cell = self.n_neurons * (self.rules.delay + 4)
        return _WORD_BYTES * (words_by_tick + words_by_cell) + self.initial.nbytes


class Device:
    """Trials that run in step. No buffer can overflow: each has a place for everything that could happen.

    Args:
        network: What they run.
        driven: The indices of the driven cells, ascending.
        trials: How many there are.
        stimulable: The indices of further cells that take input.
    """

    def __init__(self, network: Network, driven: np.ndarray, trials: int, stimulable: ArrayLike = ()):
        self.network = network
        self._driven = driven
        self._trials = trials
        self._taking_input = np.union1d(driven, stimulable).astype(np.int64)
        n_neurons = network.n_neurons
        self._marks = Marks(
            ticks=_zeros(trials, n_neurons),
            groups=_zeros(trials, network.block_ticks, n_neurons),
            words=_zeros(trials, network.block_ticks, network.n_words),
        )
        bytes_per_block = _WORD_BYTES * trials * n_neurons
        self._blocks_per_fetch = int(np.clip(_MAX_FIRED_BYTES // bytes_per_block, 1, _MAX_FIRED_BLOCKS))
        self._fired = Fired(
            ticks=cuda.device_array((self._blocks_per_fetch, trials, n_neurons), np.uint32),
            counts=_zeros(2, dtype=np.uint64),
        )
        self._ascending = _zeros(n_neurons, dtype=np.int32)  # room for `after_tick` to sort a tick's spikes
        thread_blocks = 1 if SIMULATED else (n_neurons + _THREADS - 1) // _THREADS
        self._grid = (thread_blocks, trials)

    def load(
        self, tick: int, state: State, variables: Sequence[str], refractory_ticks: np.ndarray, in_flight: Events
    ) -> None:
        """Give every trial the same state, with no cell silenced and no input.

        Args:
            tick: The next tick to run.
            state: The model's state.
            variables: The names of those of its arrays that are fields of a cell. The rest belong to the kernel.
            refractory_ticks: For how many more ticks each neuron is refractory.
            in_flight: The transmitted spikes that have not arrived.
        """
        network = self.network
        self._kernel_state = [name for name in state if name not in variables]
        self._kernel = _uploaded(network.plan.kernel._replace(**{name: state[name] for name in self._kernel_state}))

        table = table_with(network.plan, network.initial, self._driven, [state[name] for name in variables])
        input_index = np.full(network.n_neurons, -1, np.int32)
        input_index[network.column_of[self._taking_input]] = np.arange(len(self._taking_input))
        cells = Cells(
            state=self._by_trial_and_column(table),
            free_at=self._by_trial_and_column(tick + refractory_ticks),
            input_index=input_index,
            is_driven=np.isin(network.neuron_at, self._driven),
            is_silenced=np.zeros(network.n_neurons, bool),
        )
        self._cells = _uploaded(cells)
        self._flight = _uploaded(self._flight_of(in_flight))
        self.set_inputs([Events([], [], [])] * self._trials)

    def _by_trial_and_column(self, by_neuron: np.ndarray) -> np.ndarray:
        return np.repeat(by_neuron[np.newaxis, ..., self.network.neuron_at], self._trials, axis=0)

    def _flight_of(self, in_flight: Events) -> Flight:
        network = self.network
        n_rows = network.rules.delay + network.block_ticks
        flight = Flight(
            sources=np.zeros((n_rows, self._trials, network.n_neurons), np.int32),
            counts=np.zeros((n_rows, self._trials), np.int32),
        )
        for fired_at in np.unique(in_flight.ticks):
            sources = in_flight.neurons[in_flight.ticks == fired_at]
            row = fired_at % n_rows
            flight.sources[row, :, : len(sources)] = sources
            flight.counts[row] = len(sources)
        return flight

    def set_silenced(self, is_silenced: np.ndarray) -> None:
        """Silence in all trials the neurons for which `is_silenced` is true, and release the others."""
        self._cells.is_silenced.copy_to_device(np.array(is_silenced))

    def set_inputs(self, events: Sequence[Events]) -> None:
        """Replace each trial's input by its item of `events`, which are admitted, still to come, and in order."""
        # Each cell of each trial gets a queue. One is spare, since nothing on the device may be empty.
        n_queues = len(self._taking_input) + 1
        queue_of_event = np.concatenate(
            [trial * n_queues + np.searchsorted(self._taking_input, each.neurons) for trial, each in enumerate(events)]
        )
        queued = Events.join(events)[np.argsort(queue_of_event, kind="stable")]
        lengths = np.bincount(queue_of_event, minlength=len(events) * n_queues)
        ends = np.cumsum(lengths)
        inputs = Inputs(
            next=(ends - lengths).reshape(len(events), n_queues),
            ends=ends.reshape(len(events), n_queues),
            ticks=np.append(queued.ticks, -1),
            amounts=np.append(queued.amounts_or_ones(), 0),
        )
        self._inputs = _uploaded(inputs)

    def run(self, start: int, stop: int) -> list[Events]:
        """Run the ticks from `start` to before `stop`, and return each trial's spikes."""
        ticks_per_fetch = self._blocks_per_fetch * self.network.block_ticks
        parts = [
            self._run_blocks(first, min(first + ticks_per_fetch, stop)) for first in range(start, stop, ticks_per_fetch)
        ]
        return [Events.join([part[trial] for part in parts]) for trial in range(self._trials)]

    def _run_blocks(self, start: int, stop: int) -> list[Events]:
        network = self.network
        launches = network.launches
        cells = self._cells
        flight = self._flight
        lasting = (self._kernel, network.rules, network.wiring, cells, self._inputs, self._marks, flight, self._fired)
        block_starts = range(start, stop, network.block_ticks)
        for block, tick in enumerate(block_starts):
            n_ticks = min(network.block_ticks, stop - tick)
            mark_grid = (_MARKERS, n_ticks, self._trials)
            mark[mark_grid, _THREADS](network.wiring, flight, self._marks, tick - network.rules.delay)
            if network.is_coupled:
                launches.before_tick[1, _THREADS](self._kernel, cells, tick)
            launches.run_block[self._grid, _THREADS](*lasting, block, tick, n_ticks)
            if network.is_coupled:
                launches.after_tick[1, _THREADS](self._kernel, cells, flight, self._ascending, tick)
        return self._fetch_spikes(start, len(block_starts))

    def _fetch_spikes(self, start: int, n_blocks: int) -> list[Events]:
        network = self.network
        n_neurons = network.n_neurons
        n_spikes = int(self._fired.counts.copy_to_host()[N_FIRED])
        if not n_spikes:
            return [Events()] * self._trials
        keys = cuda.device_array(n_spikes, np.int64)
        list_spikes[self._grid, _THREADS](self._fired, n_blocks, keys)
        shape = (self._trials, n_blocks, MAX_BLOCK, n_neurons)
        trials, blocks, steps, columns = np.unravel_index(keys.copy_to_host(), shape)
        self._fired.counts.copy_to_device(np.zeros(2, np.uint64))

        # One number for each spike sorts them by (trial, tick, neuron).
        keys_per_trial = n_blocks * network.block_ticks * n_neurons
        ticks_since_start = blocks * network.block_ticks + steps
        ordered = np.sort(trials * keys_per_trial + ticks_since_start * n_neurons + network.neuron_at[columns])
        trial_starts = np.searchsorted(ordered, np.arange(1, self._trials) * keys_per_trial)
        by_trial = np.split(ordered % keys_per_trial, trial_starts)
        return [Events(start + own // n_neurons, own % n_neurons) for own in by_trial]

    def state(self, variables: Sequence[str]) -> State:
        """The first trial's state: the `variables` of each neuron, and the kernel's own arrays."""
        table = self._cells.state.copy_to_host()[0]
        state = {name: table[row, self.network.column_of] for row, name in enumerate(variables)}
        return state | {name: getattr(self._kernel, name).copy_to_host() for name in self._kernel_state}

    def free_at(self) -> np.ndarray:
        """For each neuron of the first trial, the first tick on which it is not refractory."""
        return self._cells.free_at.copy_to_host()[0, self.network.column_of]

    def in_flight(self, tick: int) -> Events:
        """The first trial's transmitted spikes that have not arrived before `tick`."""
        sources = self._flight.sources.copy_to_host()[:, 0]
        counts = self._flight.counts.copy_to_host()[:, 0]
        parts = []
        for fired_at in range(max(tick - self.network.rules.delay, 0), tick):
            row = fired_at % len(counts)
            neurons = np.sort(sources[row, : counts[row]])
            parts.append(Events(np.full(len(neurons), fired_at), neurons))
        return Events.join(parts)
