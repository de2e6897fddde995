"""The check at the end of every run for *ignition*: activity that goes on by itself, without input."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from flyloop.base.clock import Clock
from flyloop.base.events import Events
from flyloop.ports.abilities import Trials
from flyloop.ports.parts import Backend

_TIME_TO_SETTLE = "150ms"
_TIME_TO_LOOK = "50ms"
_LEAST_SPIKES = 10


def afterglow(brains: Trials, clock: Clock, count: int = 1) -> list[dict[str, int | bool]]:
    """Run finished brains on without input, and say of each whether it has ignited, and how much it still fires.

    Args:
        brains: They are of no use afterwards.
        clock: Says how long their tick is.
        count: How many they are.
    """
    look_from = brains.tick + clock.at_least(_TIME_TO_SETTLE)
    end = look_from + clock.at_least(_TIME_TO_LOOK)
    brains.schedule_inputs([Events()] * count, end)
    brains.advance_to(look_from)
    return [
        {"ignited": len(spikes) >= _LEAST_SPIKES, "spikes": len(spikes), "cells": len(np.unique(spikes.neurons))}
        for spikes in brains.advance_to(end)
    ]


class OneTrial:
    """Any backend, `brain`, as `Trials` that have a single copy."""

    def __init__(self, brain: Backend):
        self.tick = brain.tick
        self._brain = brain

    def schedule_inputs(self, events: Sequence[Events], until: int) -> None:
        """Give the brain the one item of `events`, which is its input up to the tick `until`."""
        (own,) = events
        self._brain.schedule_inputs(own, until)

    def advance_to(self, tick: int) -> list[Events]:
        """Run up to `tick`, and return the spikes as the one item of a list."""
        spikes = self._brain.advance_to(tick)
        self.tick = tick
        return [spikes]

    def silence(self, cells: ArrayLike) -> None:
        """Set the `cells`, by index, whose spikes are not transmitted."""
        self._brain.silence(cells)
