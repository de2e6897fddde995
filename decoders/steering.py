"""Left-right steering from descending neurons."""

import numpy as np

from flyloop.ports import Context, DecoderSpec, Events, NonNegative, Positive, Selection, description

from .linear import Filter, low_pass


@description
class SteeringDecoder(DecoderSpec):
    """Turns towards the side whose cells fire more, by gain_per_hz × (left − right), on top of a set forward drive."""

    cells: Selection = Selection.of("cell_type=DNa01|DNa02")
    commands: tuple[str, str] = ("drive_left", "drive_right")
    gain_per_hz: float = 0.006
    max_turn: NonNegative = 0.6
    forward: float = 1.0
    tau_ms: Positive = 50.0

    def build(self, context: Context) -> "Steering":
        left, right = (context.select(self.cells, side=side) for side in ("left", "right"))
        (keep, size_hz), weights = low_pass(self.period, self.tau_ms), np.zeros((1, context.graph.n_neurons))
        weights[0, left], weights[0, right] = size_hz, -size_hz
        return Steering(self, weights, keep, np.r_[left, right])


class Steering(Filter):
    def __init__(self, spec: SteeringDecoder, weights: np.ndarray, keep: float, sources: np.ndarray):
        super().__init__(spec.commands, weights, keep, sources)
        self._spec = spec

    def decode(self, spikes: Events, tick: int) -> tuple[float, float]:
        spec = self._spec
        turn = min(max(spec.gain_per_hz * self.update(spikes)[0], -spec.max_turn), spec.max_turn)
        return spec.forward - turn, spec.forward + turn
