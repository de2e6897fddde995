"""Weighted sums of spikes that fade from one period to the next."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flyloop.ports import Duration, Events, State


class Smoothing(NamedTuple):
    """How a level follows the spikes.

    Attributes:
        keep: The share of the level that outlasts a period.
        per_spike: What a spike of weight 1 adds to it.
    """

    keep: float
    per_spike: float


def low_pass(period: Duration, tau_ms: float) -> Smoothing:
    """The smoothing that makes a level a rate in Hz, with the time constant `tau_ms` and an update each `period`."""
    keep = math.exp(-period.seconds / (tau_ms * 1e-3))
    return Smoothing(keep=keep, per_spike=(1 - keep) / period.seconds)


class Filter:
    """The base of decoders that keep levels: level ← keep·level + the sum of its weights over the new spikes.

    Args:
        commands: The names of those that the decoder sets.
        weights: What a spike adds, by [level, neuron].
        keep: The share of a level that outlasts a period.
        sources: The indices of the cells that the decoder reads.
    """

    def __init__(self, commands: Sequence[str], weights: np.ndarray, keep: float, sources: np.ndarray):
        self.commands = tuple(commands)
        self.sources = np.unique(sources)
        self.levels = [0.0] * len(weights)
        self._weights = list(weights)
        self._keep = keep

    def update(self, spikes: Events) -> list[float]:
        """Take in one period's `spikes`, and return the levels."""
        levels = self.levels
        for k, weights in enumerate(self._weights):
            added = math.fsum(weights.take(spikes.neurons).tolist())  # exact, so no order of adding can matter
            levels[k] = self._keep * levels[k] + added
        return levels

    def get_state(self) -> State:
        """The levels."""
        return {"levels": np.array(self.levels)}

    def set_state(self, state: State) -> None:
        """Go on from a `state` that `get_state` gave."""
        self.levels = state["levels"].tolist()
