"""The encoder and the decoder through which an agent's action enters the loop."""

from collections.abc import Mapping

import numpy as np

from flyloop.base.descriptions import Positive, description
from flyloop.base.errors import InputError
from flyloop.base.events import Events, all_of
from flyloop.connectomes.selection import Selection
from flyloop.ports.context import Context
from flyloop.ports.parts import Observe, Stateless
from flyloop.ports.specs import DecoderSpec, EncoderSpec

Bounds = tuple[float, float]  # low and high


@description
class AgentInput(EncoderSpec):
    """The agent's action, as a Poisson rate for each group of cells.

    Args:
        groups: The cells that each item of the action drives, by name. A cell in several groups gets their sum.
        max_rate_hz: The rate of input to each cell of a group whose item is 1.
    """

    is_sense = False

    groups: dict[str, Selection]
    max_rate_hz: Positive

    def build(self, context: Context) -> "Stimulator":
        """The running encoder, for the graph in `context`."""
        groups = [context.select(cells) for cells in self.groups.values()]
        groups_per_cell = np.bincount(np.concatenate(groups))
        limit_hz = context.clock.max_rate_hz
        if self.max_rate_hz * groups_per_cell.max() > limit_hz:
            raise InputError(f"max_rate_hz: a cell's groups together must give at most {limit_hz:g} Hz.")
        return Stimulator(context, groups, self.max_rate_hz)


class Stimulator(Stateless):
    """The running `AgentInput`. The environment sets its `action` before every period, so that is no state.

    Args:
        context: Gives its random source.
        groups: The indices of each group's cells.
        max_rate_hz: The rate for an item of 1.
    """

    def __init__(self, context: Context, groups: list[np.ndarray], max_rate_hz: float):
        self.targets = all_of(groups)
        self.action = np.zeros(len(groups))
        self._rates_hz = np.zeros((len(self.targets), len(groups)))  # by target and group
        for group, cells in enumerate(groups):
            self._rates_hz[np.searchsorted(self.targets, cells), group] = max_rate_hz
        self._source = context.poisson(self.targets)

    def encode(self, observe: Observe, start: int, stop: int) -> Events:
        """Poisson input for the ticks from `start` to before `stop`. It has no need to `observe`."""
        return self._source.events(self._rates_hz @ self.action, start, stop)


@description
class AgentCommands(DecoderSpec):
    """The agent's action, as commands.

    Args:
        ranges: For each command of the body that the agent sets, the values that items of -1 and of 1 stand for.
    """

    ranges: dict[str, tuple[float, float]]

    def build(self, context: Context) -> "Commander":
        """The running decoder, which needs nothing from `context`."""
        return Commander(self.ranges)


class Commander(Stateless):
    """The running `AgentCommands` with these `ranges`. The environment sets its `action` before every period."""

    def __init__(self, ranges: Mapping[str, Bounds]):
        self.commands = list(ranges)
        self.sources = np.zeros(0, np.int64)
        self.action = np.zeros(len(ranges))
        self._ranges = list(ranges.values())

    def decode(self, spikes: Events, tick: int) -> list[float]:
        """The action, scaled to the commands' ranges, whatever the `spikes` and the `tick`."""
        return [
            (low + high + value * (high - low)) / 2
            for value, (low, high) in zip(self.action.tolist(), self._ranges, strict=True)
        ]
