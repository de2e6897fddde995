"""The backend of the `bypass` control."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError
from .events import Events, all_of
from .state import State, nested, unnested

if TYPE_CHECKING:
    from .loop import Loop


class Relay:
    """No brain. Each side's readout cells take turns to fire, at the mean rate of that side's input cells."""

    def __init__(self, loop: "Loop"):
        self.tick = self._horizon = 0
        self._pending, self._silenced = Events(), np.zeros(0, np.int64)
        names, side_of = loop.graph.labels("side")
        inputs = all_of(encoder.targets for encoder in loop.encoders.values())
        outputs = all_of(decoder.sources for decoder in loop.decoders.values())
        self._n_inputs = np.bincount(side_of[inputs], minlength=len(names))
        self._side_of = np.full(loop.graph.n_neurons, -1)
        self._side_of[inputs] = side_of[inputs]
        self._outputs = {
            side: outputs[side_of[outputs] == side] for side in np.intersect1d(side_of[inputs], side_of[outputs])
        }
        if not self._outputs or loop.experiment.model.input_kind == "current":
            raise InputError("it needs spiking input, and input and readout cells that share a side.")
        self._received = np.zeros(len(names), np.int64)
        self._n_neurons = loop.graph.n_neurons

    def schedule_inputs(self, events: Events, until: int) -> None:
        self._pending, self._horizon = events[np.argsort(events.ticks, kind="stable")], until

    def advance_to(self, tick: int) -> Events:
        if not self.tick <= tick <= self._horizon:
            raise InputError(f"tick {tick} is outside [{self.tick}, {self._horizon}].")
        events, keys = self._pending.between(self.tick, tick), [np.zeros(0, int)]
        if len(self._silenced):
            events = events[~np.isin(events.neurons, self._silenced)]
        for side, cells in self._outputs.items() if len(events) else ():
            ticks = events.ticks[self._side_of[events.neurons] == side]
            owed = (self._received[side] + np.arange(len(ticks) + 1)) * len(cells) // self._n_inputs[side]
            keys.append(
                np.repeat(ticks, np.diff(owed)) * self._n_neurons + cells[np.arange(owed[0], owed[-1]) % len(cells)]
            )
            self._received[side] += len(ticks)
        self.tick = tick
        return Events(*np.divmod(np.sort(np.concatenate(keys)), self._n_neurons))

    def silence(self, cells: ArrayLike) -> None:
        self._silenced = np.array(cells, np.int64)

    def get_state(self) -> State:
        counts = {"tick": np.array(self.tick), "horizon": np.array(self._horizon), "received": self._received.copy()}
        return counts | nested("input", self._pending.to_arrays())

    def set_state(self, state: State) -> None:
        self.tick, self._received = int(state["tick"]), state["received"].copy()
        self.schedule_inputs(Events(**unnested("input", state)), int(state["horizon"]))
