"""Decoders that weigh spikes: as counts, as filtered rates, or by a file of weights."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from flyloop.ports import Context, DecoderSpec, Events, InputError, Positive, Selection, description, digest

from .filters import Filter, Smoothing, low_pass
from .links import read_links, summed


@description
class Weighted:
    """A group of cells whose spikes all count alike.

    Args:
        cells: The cells to read.
        weight: What each of their spikes adds to a count's command, or each Hz of each cell to a rate's.
    """

    cells: Selection
    weight: float = 1.0


@description
class Bounded(DecoderSpec):
    """The keys of all decoders that set a command to a weighted sum.

    Args:
        bias: The command while the cells are silent.
        low: The least value of the command. With None there is no limit.
        high: Its greatest value. With None there is no limit.
    """

    bias: float = 0.0
    low: float | None = None
    high: float | None = None

    def __attrs_post_init__(self) -> None:
        if self.low is not None and self.high is not None and self.low > self.high:
            raise InputError("low must not be above high.")


class Levels(Filter):
    """A filter with one level for each command, to which it applies the bias and the bounds of `spec`."""

    def __init__(self, spec: Bounded, commands: Sequence[str], weights: np.ndarray, keep: float, sources: np.ndarray):
        super().__init__(commands, weights, keep, sources)
        self._bias = spec.bias
        self._low = -math.inf if spec.low is None else spec.low
        self._high = math.inf if spec.high is None else spec.high
        self.provenance: dict[str, str] = {}  # the digest of the weights, if they come from a file

    def decode(self, spikes: Events, tick: int) -> list[float]:
        """The commands from `tick` on, after one period's `spikes`."""
        return [min(max(self._bias + level, self._low), self._high) for level in self.update(spikes)]


@description
class CountDecoder(Bounded):
    """Sets a command to bias + the weighted count of the period's spikes.

    Args:
        command: The body's command to set.
        inputs: The groups of cells to read, each a table of `cells` and `weight`.
    """

    command: str
    inputs: tuple[Weighted, ...]

    def _smoothing(self) -> Smoothing:
        return Smoothing(keep=0.0, per_spike=1.0)

    def build(self, context: Context) -> Levels:
        if not self.inputs:
            raise InputError("inputs: needs at least one group of cells.")
        smoothing = self._smoothing()
        weights = np.zeros(context.graph.n_neurons)
        sources = []
        for group in self.inputs:
            cells = context.select(group.cells)
            weights[cells] += group.weight * smoothing.per_spike
            sources.append(cells)
        return Levels(self, [self.command], np.atleast_2d(weights), smoothing.keep, np.concatenate(sources))


@description
class RateDecoder(CountDecoder):
    """Sets a command to bias + the weighted sum of the cells' rates in Hz, low-passed over tau_ms.

    Args:
        tau_ms: The time constant over which the rates are smoothed.
    """

    tau_ms: Positive = 50.0

    def _smoothing(self) -> Smoothing:
        return low_pass(self.period, self.tau_ms)


@description
class LinearDecoder(Bounded):
    """Like the rate decoder for any number of commands, with weights from a table of neuron, command and weight.

    Args:
        file: A table with the columns `neuron`, `command` and `weight`. Each row adds its weight times that neuron's
            rate in Hz to its command.
        tau_ms: The time constant over which the rates are smoothed.
    """

    file: Path
    tau_ms: Positive = 50.0

    def build(self, context: Context) -> Levels:
        smoothing = low_pass(self.period, self.tau_ms)
        table = read_links(self.file, {"command": ("command", "actuator"), "weight": ("weight", "gain")})
        links = summed(table, context.graph, table.text("command"), table.numbers("weight") * smoothing.per_spike)
        weights = np.zeros((len(links.commands), context.graph.n_neurons))
        weights[:, links.sources] = links.weights
        decoder = Levels(self, links.commands.tolist(), weights, smoothing.keep, links.sources)
        decoder.provenance = {"weights": digest({"weights": weights, "commands": links.commands})}
        return decoder
