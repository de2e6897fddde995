"""Left-right steering from descending neurons."""

import numpy as np

from flyloop.ports import Context, DecoderSpec, Events, NonNegative, Positive, Selection, description

from .filters import Filter, low_pass


@description
class SteeringDecoder(DecoderSpec):
    """Turns towards the side whose cells fire more, by gain_per_hz × (left − right), on top of a set forward drive.

    The left drive is forward − turn, and the right one forward + turn.

    Args:
        cells: The cells to read, on both sides. A side's rate is the sum over its cells.
        commands: The body's commands for the left and the right drive.
        gain_per_hz: The turn for each Hz by which the left side's rate exceeds the right's.
        max_turn: The greatest turn to either side.
        forward: Both drives while the sides fire alike. It does not come from the brain.
        tau_ms: The time constant over which the rates are smoothed.
    """

    cells: Selection = Selection.of("cell_type=DNa01|DNa02")
    commands: tuple[str, str] = ("drive_left", "drive_right")
    gain_per_hz: float = 0.006
    max_turn: NonNegative = 0.6
    forward: float = 1.0
    tau_ms: Positive = 50.0

    def build(self, context: Context) -> "Steering":
        return Steering(self, context)


class Steering(Filter):
    """The running decoder for `spec` in `context`. Its one level is the left rate less the right."""

    def __init__(self, spec: SteeringDecoder, context: Context):
        left = context.select(spec.cells, side="left")
        right = context.select(spec.cells, side="right")
        smoothing = low_pass(spec.period, spec.tau_ms)
        weights = np.zeros(context.graph.n_neurons)
        weights[left] = smoothing.per_spike
        weights[right] = -smoothing.per_spike
        super().__init__(spec.commands, np.atleast_2d(weights), smoothing.keep, np.concatenate([left, right]))
        self._spec = spec

    def decode(self, spikes: Events, tick: int) -> tuple[float, float]:
        """The left and the right drive from `tick` on, after one period's `spikes`."""
        spec = self._spec
        [difference_hz] = self.update(spikes)
        turn = min(max(spec.gain_per_hz * difference_hz, -spec.max_turn), spec.max_turn)
        return spec.forward - turn, spec.forward + turn
