"""A point mass on one axis: the simplest body that closes a loop."""

import math
from collections.abc import Sequence

import numpy as np

from flyloop.ports import BodySpec, DivergedError, InputError, NonNegative, Positive, Signal, State, description


@description
class MockBody(BodySpec):
    """A point mass on a damped spring, in SI units. The command is `force`; the signals `position` and `velocity`."""

    mass: Positive = 1.0
    damping: NonNegative = 0.0
    stiffness: float = 0.0
    position: float = 0.0
    velocity: float = 0.0

    def build(self, seed: int) -> "PointMass":
        return PointMass(self)


class PointMass:
    """Semi-implicit Euler, one step a period."""

    def __init__(self, spec: MockBody):
        self.commands = {"force": 0.0}
        self.signals = {"position": Signal(), "velocity": Signal()}
        self._spec = spec
        self.position, self.velocity, self._push, self._tick = spec.position, spec.velocity, 0.0, 0

    def observe(self, signal: str) -> float:
        return self.position if signal == "position" else self.velocity

    def advance(self, commands: np.ndarray, periods: int) -> None:
        spec, force = self._spec, commands.item() + self._push
        step_s = spec.period.seconds
        for _ in range(periods):
            self.velocity += (
                step_s * (force - spec.damping * self.velocity - spec.stiffness * self.position) / spec.mass
            )
            self.position += step_s * self.velocity
            self._tick += spec.period
            if not math.isfinite(self.position):
                raise DivergedError(f"the point mass overflowed at tick {self._tick}.")

    def apply_forces(self, forces: Sequence[tuple[str | None, Sequence[float]]], only_check: bool = False) -> None:
        if any(part is not None or len(force) != 1 for part, force in forces):
            raise InputError("the point mass takes a force of one number, and has no parts.")
        if not only_check:
            self._push = math.fsum(force[0] for _, force in forces)

    def render(self) -> np.ndarray:
        """The mass on a track that runs from -2.5 to 2.5."""
        picture, middle = np.full((80, 500, 3), 255, np.uint8), round(250 + 100 * min(max(self.position, -2.4), 2.4))
        picture[50, :] = picture[45:56, 250] = 90
        picture[30:50, middle - 10 : middle + 10] = 214, 40, 57
        return picture

    def get_state(self) -> State:
        return {"motion": np.array([self.position, self.velocity, self._push]), "tick": np.array(self._tick)}

    def set_state(self, state: State) -> None:
        (self.position, self.velocity, self._push), self._tick = state["motion"].tolist(), int(state["tick"])
