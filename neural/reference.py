"""The reference runtime: every cell on every tick in plain NumPy. Slow, obvious, and the judge of the rest."""

from types import SimpleNamespace

import attrs
import numpy as np

from flyloop import Connectome, Events, State

from .model import Model
from .runtime import Runtime


@attrs.frozen
class Tick:
    """What reaches the cells on one tick. The masks and `amount` have an entry for every cell."""

    number: int
    arriving: np.ndarray  # the sources of the heard spikes of one delay ago, ascending
    has_input: np.ndarray
    amount: np.ndarray
    held: np.ndarray
    silenced: np.ndarray


class Reference:
    """One model's tick, over whole arrays."""

    def __init__(self, graph: Connectome, constants: State, driven: np.ndarray):
        self.graph, self.driven = graph, driven
        self.c = SimpleNamespace(**{name: value[()] for name, value in constants.items()})

    def step(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        """Update the arrays of `state`, and return a mask of the cells that spiked."""
        raise NotImplementedError

    def edges_from(self, sources: np.ndarray) -> np.ndarray:
        """The edges of each source in turn. `np.add.at` then adds along them one by one, in that order."""
        offsets = self.graph.offsets
        return np.concatenate([np.zeros(0, int), *(np.arange(offsets[i], offsets[i + 1]) for i in sources)])


class ReferenceRuntime(Runtime):
    """Runs any model's `Reference`."""

    model: Model

    def _load(self, state: State, refractory_ticks: np.ndarray, in_flight: Events) -> None:
        self._reference = self.model.reference()(self.graph, self._constants, self._is_driven)
        self._state = SimpleNamespace(**{name: array.copy() for name, array in state.items()})
        self._free_at = self.tick + refractory_ticks.astype(np.int64)
        self._heard = {int(tick): in_flight.neurons[in_flight.ticks == tick] for tick in set(in_flight.ticks)}

    def _run(self, stop: int, inputs: Events) -> Events:
        n, spikes = self.graph.n_neurons, []
        rests = ~self._is_driven | self.model.driven_cells_rest
        for tick in range(self.tick, stop):
            now = inputs[slice(*np.searchsorted(inputs.ticks, [tick, tick + 1]))]
            has_input, amount = np.zeros(n, bool), np.zeros(n)
            has_input[now.neurons], amount[now.neurons] = True, now.amounts
            arriving = self._heard.pop(tick - self.model.delay_ticks, np.zeros(0, int))
            given = Tick(tick, arriving, has_input, amount, self._free_at > tick, self._is_silenced)
            with np.errstate(all="ignore"):
                spiked = self._reference.step(self._state, given)
            self._free_at[spiked & rests] = tick + self.model.refractory_ticks
            self._heard[tick] = np.flatnonzero(spiked & ~self._is_silenced)
            spikes.append(Events(np.full(spiked.sum(), tick), np.flatnonzero(spiked)))
        self.tick = stop
        return Events.join(spikes)

    def snapshot(self) -> State:
        return {name: array.copy() for name, array in vars(self._state).items()}

    def _refractory_ticks(self) -> np.ndarray:
        return np.maximum(self._free_at - self.tick, 0)

    def _in_flight(self) -> Events:
        return Events.join([Events(np.full(len(cells), t), cells) for t, cells in sorted(self._heard.items())])
