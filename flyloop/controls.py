"""The five controls. Each changes one link of the loop, and none changes the driven cells."""

import functools
from typing import TYPE_CHECKING

import attrs
import numpy as np
from numpy.typing import ArrayLike

from .channels import Sense
from .connectomes.edits import Shuffle
from .connectomes.graph import Connectome
from .connectomes.selection import Selection
from .errors import InputError, blame
from .events import Events
from .experiment import Experiment
from .ports import Backend, Observe, Stateless
from .state import State, nested, unnested

if TYPE_CHECKING:
    from .loop import Loop


def _senses(experiment: Experiment) -> set[str]:
    return {name for name, encoder in experiment.encoders.items() if encoder.is_sense}


def cut_senses(experiment: Experiment) -> set[str]:
    return _senses(experiment) if experiment.control == "open-loop" else set()


def make_brain(loop: "Loop") -> Backend:
    experiment, graph = loop.experiment, loop.graph
    if experiment.control == "bypass":
        with blame("control bypass"):
            return Relay(loop)
    return experiment.make_brain(
        _shuffled(graph, experiment.seed) if experiment.control == "shuffled" else graph, loop.driven
    )


@functools.lru_cache(1)  # forks would otherwise shuffle again
def _shuffled(graph: Connectome, seed: int) -> Connectome:
    return Shuffle(seed=seed).apply(graph)


def rewire_senses(loop: "Loop", senses: list[Sense]) -> "Loop | None":
    """Apply `mirrored` or `replay`. For `replay`, return the loop whose input is replayed."""
    experiment = loop.experiment
    senses = [sense for sense in senses if sense.name in _senses(experiment)]
    if experiment.control == "mirrored":
        swapped: list[Selection] = []
        for sense in senses:
            with blame(f"control mirrored: encoders: {sense.name}"):
                sense.part = experiment.encoders[sense.name].build(
                    attrs.evolve(loop.context(sense.name), swapped=swapped)
                )
                if not np.isin(sense.part.targets, loop.driven).all():
                    raise InputError("its cells on the other side are not driven. List them under stimulable.")
        if not swapped:
            raise InputError("control mirrored: no encoder selects its cells by side, so there is nothing to swap.")
    if experiment.control != "replay":
        return None
    from .poisson import derive_seed

    donor = experiment.with_settings(
        {"control": None, "seed": derive_seed("replay", experiment.seed), "interventions": ()}
    ).build()
    for sense in senses:
        sense.part = Replay(donor, next(other for other in donor._senses if other.name == sense.name))
    return donor


class Replay(Stateless):
    """Gives the input that a closed loop under another seed, run alongside, gets at the same time."""

    def __init__(self, donor: "Loop", sense: Sense):
        self._donor, self._sense, self.targets = donor, sense, sense.part.targets

    def encode(self, observe: Observe, start: int, stop: int) -> Events:
        self._donor.advance_to(start - self._sense.latency + 1)
        return self._sense.latest


class Relay:
    """No brain. Each side's readout cells take turns to fire, at the mean rate of that side's input cells."""

    def __init__(self, loop: "Loop"):
        self.tick = self._horizon = 0
        self._pending, self._silenced = Events(), np.zeros(0, np.int64)
        names, side_of = loop.graph.labels("side")
        inputs, outputs = (
            np.unique(np.concatenate([np.zeros(0, int), *groups]))
            for groups in (
                [each.targets for each in loop.encoders.values()],
                [each.sources for each in loop.decoders.values()],
            )
        )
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
