"""A command that a single spike sets off."""

import numpy as np

from flyloop.ports import Context, DecoderSpec, Duration, Events, Selection, State, description


@description
class TriggerDecoder(DecoderSpec):
    """The first spike of any of the cells sets a command to `on` for `hold`. Spikes during `hold` are ignored."""

    cells: Selection
    command: str
    on: float = 1.0
    off: float = 0.0
    hold: Duration = Duration("10ms")

    def build(self, context: Context) -> "Trigger":
        return Trigger(self, context)


class Trigger:
    def __init__(self, spec: TriggerDecoder, context: Context):
        self.commands, self.sources = (spec.command,), context.select(spec.cells)
        self._spec, self._cells, self._off_at = spec, set(self.sources.tolist()), 0

    def decode(self, spikes: Events, tick: int) -> tuple[float]:
        if tick >= self._off_at and not self._cells.isdisjoint(spikes.neurons.tolist()):
            self._off_at = tick + max(self._spec.hold, 1)
        return (self._spec.on if tick < self._off_at else self._spec.off,)

    def get_state(self) -> State:
        return {"off_at": np.array(self._off_at)}

    def set_state(self, state: State) -> None:
        self._off_at = int(state["off_at"])
