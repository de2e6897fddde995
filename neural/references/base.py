"""What a model's reference is given on each tick, and what it must do."""

from types import SimpleNamespace

import attrs
import numpy as np

from flyloop.ports import Connectome, State


@attrs.frozen
class Tick:
    """What reaches the cells on one tick.

    Args:
        number: The tick, counted from 0.
        arriving: The indices, ascending, of the cells whose spikes of one delay ago were transmitted.
        has_input: For each cell, whether an input event falls on it.
        amount: For each cell, the sum K of those events' amounts, or 0.
        held: For each cell, whether it is refractory.
        silenced: For each cell, whether it is silenced.
    """

    number: int
    arriving: np.ndarray
    has_input: np.ndarray
    amount: np.ndarray
    held: np.ndarray
    silenced: np.ndarray


class Reference:
    """One model's tick, over whole arrays. A subclass implements `step`.

    Args:
        graph: The wiring.
        constants: The model's. They become the attributes of `self.c`.
        driven: For each cell, whether it is driven.
    """

    def __init__(self, graph: Connectome, constants: State, driven: np.ndarray):
        self.graph = graph
        self.driven = driven
        self.c = SimpleNamespace(**{name: value[()] for name, value in constants.items()})

    def step(self, state: SimpleNamespace, tick: Tick) -> np.ndarray:
        """Take the arrays of `state` through one `tick`, and return a mask of the cells that spiked."""
        raise NotImplementedError

    def edges_from(self, sources: np.ndarray) -> np.ndarray:
        """The edges of each of `sources` in turn. `np.add.at` then adds along them one by one, in that order."""
        offsets = self.graph.offsets
        edges = [np.arange(offsets[source], offsets[source + 1]) for source in sources]
        return np.concatenate([np.zeros(0, int), *edges])
