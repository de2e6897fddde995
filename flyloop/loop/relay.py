"""The backend of the `bypass` control."""

import numpy as np
from numpy.typing import ArrayLike

from flyloop.base.errors import InputError
from flyloop.base.events import Events
from flyloop.base.state import State, nested, unnested
from flyloop.connectomes.graph import Connectome
from flyloop.ports.horizon import check_advance, check_horizon

_NO_SIDE = -1


class Relay:
    """No brain. Each side's readout cells take turns to fire, at the mean rate of that side's input cells.

    Args:
        graph: It gives each cell's side.
        inputs: The indices of the encoders' targets.
        outputs: The indices of the decoders' sources.
    """

    def __init__(self, graph: Connectome, inputs: np.ndarray, outputs: np.ndarray):
        side_names, side_of = graph.labels("side")
        shared_sides = np.intersect1d(side_of[inputs], side_of[outputs])
        if not len(shared_sides):
            raise InputError("it needs input and readout cells that share a side.")
        self.tick = 0
        self._horizon = 0
        self._pending = Events()
        self._silenced = np.zeros(0, np.int64)
        self._n_neurons = graph.n_neurons
        self._side_of_input = np.full(graph.n_neurons, _NO_SIDE)
        self._side_of_input[inputs] = side_of[inputs]
        # By side:
        self._n_inputs = np.bincount(side_of[inputs], minlength=len(side_names))
        self._outputs = {side: outputs[side_of[outputs] == side] for side in shared_sides}
        self._n_received = np.zeros(len(side_names), np.int64)

    def schedule_inputs(self, events: Events, until: int) -> None:
        check_horizon(until, now=self.tick)
        self._pending = events[np.argsort(events.ticks, kind="stable")]
        self._horizon = until

    def advance_to(self, tick: int) -> Events:
        check_advance(tick, now=self.tick, horizon=self._horizon)
        events = self._pending.between(self.tick, tick)
        self.tick = tick
        if len(self._silenced):
            events = events[~np.isin(events.neurons, self._silenced)]
        if not len(events):
            return Events()
        keys = np.concatenate([self._spike_keys(side, events) for side in self._outputs])
        return Events(*np.divmod(np.sort(keys), self._n_neurons))

    def _spike_keys(self, side: int, events: Events) -> np.ndarray:
        """The spikes with which one side answers, each as tick × the number of neurons + neuron."""
        cells = self._outputs[side]
        ticks = events.ticks[self._side_of_input[events.neurons] == side]
        n_received = self._n_received[side] + np.arange(len(ticks) + 1)
        n_fired = n_received * len(cells) // self._n_inputs[side]  # so far, before the first event and after each
        self._n_received[side] += len(ticks)
        whose_turn = cells[np.arange(n_fired[0], n_fired[-1]) % len(cells)]
        return np.repeat(ticks, np.diff(n_fired)) * self._n_neurons + whose_turn

    def silence(self, cells: ArrayLike) -> None:
        self._silenced = np.array(cells, np.int64)

    def get_state(self) -> State:
        counts = {"tick": np.array(self.tick), "horizon": np.array(self._horizon), "received": self._n_received.copy()}
        return counts | nested("input", self._pending.to_arrays())

    def set_state(self, state: State) -> None:
        self.tick = int(state["tick"])
        self._n_received = state["received"].copy()
        self.schedule_inputs(Events(**unnested("input", state)), int(state["horizon"]))
