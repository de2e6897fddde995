"""The five controls. Each changes one link of the loop, and none changes the driven cells."""

import functools
from typing import TYPE_CHECKING

import attrs
import numpy as np

from .channels import Sense
from .connectomes.edits import Shuffle
from .connectomes.graph import Connectome
from .connectomes.selection import Selection
from .errors import InputError, blame
from .events import Events
from .experiment import Experiment
from .poisson import derive_seed
from .ports import Backend, Observe, Stateless
from .relay import Relay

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
    donor = experiment.with_settings(
        {"control": None, "seed": derive_seed("replay", experiment.seed), "interventions": ()}
    ).build()
    for sense in senses:
        sense.part = Donated(donor, next(other for other in donor._senses if other.name == sense.name))
    return donor


class Donated(Stateless):
    """Gives the input that a closed loop under another seed, run alongside, gets at the same time."""

    def __init__(self, donor: "Loop", sense: Sense):
        self._donor, self._sense, self.targets = donor, sense, sense.part.targets

    def encode(self, observe: Observe, start: int, stop: int) -> Events:
        self._donor.advance_to(start - self._sense.latency + 1)
        return self._sense.latest
