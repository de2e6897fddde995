"""What a model's reference is given on each tick, and what it must do."""

from types import SimpleNamespace

import attrs
import numpy as np

from flyloop.ports import Connectome, State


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
