"""A command that a single spike sets off."""

import numpy as np

from flyloop.ports import Context, DecoderSpec, Duration, Events, Selection, State, description


@description
class TriggerDecoder(DecoderSpec):
    """The first spike of any of the cells sets a command to `on` for `hold`. Spikes during `hold` are ignored.

    Args:
        cells: The cells to read, such as the giant fibres.
        command: The body's command to set.
        on: Its value after a spike.
        off: Its value at other times.
        hold: How long it stays on. It does so for at least one period.
    """

    cells: Selection
    command: str
    on: float = 1.0
    off: float = 0.0
    hold: Duration = Duration("10ms")

    def build(self, context: Context) -> "Trigger":
        return Trigger(self, context)


class Trigger:
    """The running decoder for `spec` in `context`."""

    def __init__(self, spec: TriggerDecoder, context: Context):
        self.commands = (spec.command,)
        self.sources = context.select(spec.cells)
        self._spec = spec
        self._cells = set(self.sources.tolist())
        self._off_at = 0

    def decode(self, spikes: Events, tick: int) -> tuple[float]:
        """The command from `tick` on, after one period's `spikes`."""
        if tick >= self._off_at and not self._cells.isdisjoint(spikes.neurons.tolist()):
            self._off_at = tick + max(self._spec.hold, 1)
        is_on = tick < self._off_at
        return (self._spec.on if is_on else self._spec.off,)

    def get_state(self) -> State:
        """The tick at which the command goes off, or last did."""
        return {"off_at": np.array(self._off_at)}

    def set_state(self, state: State) -> None:
        """Go on from a `state` that `get_state` gave."""
        self._off_at = int(state["off_at"])
