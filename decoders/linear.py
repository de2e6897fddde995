"""Decoders that weigh spikes: as counts, as filtered rates, or by a file of weights."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from flyloop.ports import (
    Context,
    DecoderSpec,
    Duration,
    Events,
    InputError,
    Positive,
    Selection,
    State,
    description,
    digest,
)

from .links import read_links, summed


class Filter:
    """For each command: level ← keep·level + the sum of its weights over the new spikes."""

    def __init__(self, commands: Sequence[str], weights: np.ndarray, keep: float, sources: np.ndarray):
        self.commands, self.sources = tuple(commands), np.unique(sources)
        self._weights, self._keep, self.levels = list(weights), keep, [0.0] * len(weights)

    def update(self, spikes: Events) -> list[float]:
        levels = self.levels
        for k, weights in enumerate(self._weights):  # fsum is exact, so no order of adding can matter
            levels[k] = self._keep * levels[k] + math.fsum(weights.take(spikes.neurons).tolist())
        return levels

    def get_state(self) -> State:
        return {"levels": np.array(self.levels)}

    def set_state(self, state: State) -> None:
        self.levels = state["levels"].tolist()


def low_pass(period: Duration, tau_ms: float) -> tuple[float, float]:
    """The share of a rate that outlasts a period, and the Hz that one spike adds."""
    keep = math.exp(-period.seconds / (tau_ms * 1e-3))
    return keep, (1 - keep) / period.seconds


@description
class Weighted:
    cells: Selection
    weight: float = 1.0


@description
class Bounded(DecoderSpec):
    bias: float = 0.0
    low: float | None = None
    high: float | None = None

    def __attrs_post_init__(self) -> None:
        if self.low is not None and self.high is not None and self.low > self.high:
            raise InputError("low must not be above high.")


class Levels(Filter):
    def __init__(self, spec: Bounded, commands: Sequence[str], weights: np.ndarray, keep: float, sources: np.ndarray):
        super().__init__(commands, weights, keep, sources)
        self._bias = spec.bias
        self._low, self._high = (
            -math.inf if spec.low is None else spec.low,
            math.inf if spec.high is None else spec.high,
        )

    def decode(self, spikes: Events, tick: int) -> list[float]:
        return [min(max(self._bias + level, self._low), self._high) for level in self.update(spikes)]


@description
class CountDecoder(Bounded):
    """Sets a command to bias + the weighted count of the period's spikes."""

    command: str
    inputs: tuple[Weighted, ...]

    def filter(self) -> tuple[float, float]:
        return 0.0, 1.0

    def build(self, context: Context) -> Levels:
        if not self.inputs:
            raise InputError("inputs: needs at least one group of cells.")
        (keep, size), weights = self.filter(), np.zeros((1, context.graph.n_neurons))
        groups = [context.select(group.cells) for group in self.inputs]
        for cells, group in zip(groups, self.inputs, strict=True):
            weights[0, cells] += group.weight * size
        return Levels(self, [self.command], weights, keep, np.concatenate(groups))


@description
class RateDecoder(CountDecoder):
    """Sets a command to bias + the weighted sum of the cells' rates in Hz, low-passed over tau_ms."""

    tau_ms: Positive = 50.0

    def filter(self) -> tuple[float, float]:
        return low_pass(self.period, self.tau_ms)


@description
class LinearDecoder(Bounded):
    """Like the rate decoder for any number of commands, with weights from a table of neuron, command and weight."""

    file: Path
    tau_ms: Positive = 50.0

    def build(self, context: Context) -> Levels:
        keep, size = low_pass(self.period, self.tau_ms)
        table = read_links(self.file, {"command": ("command", "actuator"), "weight": ("weight", "gain")})
        commands, sources, given = summed(table, context.graph, table.text("command"), table.numbers("weight") * size)
        weights = np.zeros((len(commands), context.graph.n_neurons))
        weights[:, sources] = given
        decoder = Levels(self, commands.tolist(), weights, keep, sources)
        vars(decoder)["provenance"] = {"weights": digest({"weights": weights, "commands": commands})}
        return decoder
