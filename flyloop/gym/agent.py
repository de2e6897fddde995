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

Bounds = tuple[float, float]


@description
class AgentInput(EncoderSpec):
    """The agent's action, as a Poisson rate for each group of cells."""

    is_sense = False

    groups: dict[str, Selection]
    max_rate_hz: Positive

    def build(self, context: Context) -> "Stimulator":
        groups = [context.select(cells) for cells in self.groups.values()]
        if self.max_rate_hz * np.bincount(np.concatenate(groups)).max() > context.clock.max_rate_hz:
            raise InputError(
                f"max_rate_hz: a cell's groups together must give at most {context.clock.max_rate_hz:g} Hz."
            )
        return Stimulator(context, groups, self.max_rate_hz)


class Stimulator(Stateless):
    """`action` is set before every period, so it is no state."""

    def __init__(self, context: Context, groups: list[np.ndarray], max_rate_hz: float):
        self.targets, self.action = all_of(groups), np.zeros(len(groups))
        self._rates_hz = max_rate_hz * np.column_stack([np.isin(self.targets, cells) for cells in groups])
        self._source = context.poisson(self.targets)

    def encode(self, observe: Observe, start: int, stop: int) -> Events:
        return self._source.events(self._rates_hz @ self.action, start, stop)


@description
class AgentCommands(DecoderSpec):
    """The agent's action, as commands."""

    ranges: dict[str, tuple[float, float]]

    def build(self, context: Context) -> "Commander":
        return Commander(self.ranges)


class Commander(Stateless):
    def __init__(self, ranges: Mapping[str, Bounds]):
        self.commands, self.sources, self.action = list(ranges), np.zeros(0, np.int64), np.zeros(len(ranges))
        self._ranges = list(ranges.values())

    def decode(self, spikes: Events, tick: int) -> list[float]:
        return [
            (low + high + value * (high - low)) / 2
            for value, (low, high) in zip(self.action.tolist(), self._ranges, strict=True)
        ]
