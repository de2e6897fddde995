"""Plain current, for models whose input is one."""

import numpy as np

from flyloop.ports import Context, EncoderSpec, Events, Observe, Selection, Stateless, description, require_few_events

from .rate import cells_for, finite


@description
class CurrentEncoder(EncoderSpec):
    """A current of offset + gain × signal on every tick. With last_gain, the cells' gains run evenly up to that."""

    input_kinds = ("current",)

    signal: str
    cells: Selection
    gain: float = 1.0
    last_gain: float | None = None
    offset: float = 0.0

    def build(self, context: Context) -> "Currents":
        cells = cells_for(context, self.signal, self.cells, order_matters=self.last_gain not in (None, self.gain))
        require_few_events(len(cells) * self.period)
        return Currents(self, cells)


class Currents(Stateless):
    def __init__(self, spec: CurrentEncoder, targets: np.ndarray):
        self.targets, self._spec = targets, spec
        self._gains = np.linspace(spec.gain, spec.gain if spec.last_gain is None else spec.last_gain, len(targets))
        self._offsets = np.arange(spec.period).repeat(len(targets))

    def encode(self, observe: Observe, start: int, stop: int) -> Events:
        value = finite(observe, self._spec.signal)
        if isinstance(value, float) and value == 0 == self._spec.offset:
            return Events()
        currents = self._spec.offset + self._gains * value
        each_tick = (row[None].repeat(stop - start, 0).ravel() for row in (self.targets, currents))
        return Events(start + self._offsets, *each_tick)
