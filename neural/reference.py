"""The reference runtime: every cell on every tick in plain NumPy. Slow, obvious, and the judge of the rest."""

from types import SimpleNamespace

import numpy as np

from flyloop.ports import Events, State

from .model import Model
from .references.base import Tick
from .runtime import Runtime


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
