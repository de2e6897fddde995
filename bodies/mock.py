"""A point mass on one axis: the simplest body that closes a loop."""

import math
from collections.abc import Sequence

import numpy as np

from flyloop.ports import BodySpec, DivergedError, InputError, NonNegative, Positive, Signal, State, description


@description
class MockBody(BodySpec):
    """A point mass on a damped spring, in SI units. The command is `force`; the signals `position` and `velocity`.

    Args:
        mass: In kg.
        damping: The drag, in N for each m/s.
        stiffness: That of the spring towards position 0, in N/m. A negative one pushes the mass away.
        position: Where it starts, in m.
        velocity: Its velocity at the start, in m/s.
    """

    mass: Positive = 1.0
    damping: NonNegative = 0.0
    stiffness: float = 0.0
    position: float = 0.0
    velocity: float = 0.0

    def build(self, seed: int) -> "PointMass":
        return PointMass(self)


class PointMass:
    """The running body for `spec`. It takes one step of semi-implicit Euler in each period."""

    def __init__(self, spec: MockBody):
        self.commands = {"force": 0.0}
        self.signals = {"position": Signal(), "velocity": Signal()}
        self._spec = spec
        self.position = spec.position
        self.velocity = spec.velocity
        self._push = 0.0
        self._tick = 0

    def observe(self, signal: str) -> float:
        """The present value of the `signal` of that name."""
        return self.position if signal == "position" else self.velocity

    def advance(self, commands: np.ndarray, periods: int) -> None:
        """Hold the `commands` for a number of `periods`."""
        spec = self._spec
        force = commands.item() + self._push
        step_s = spec.period.seconds
        for _ in range(periods):
            net_force = force - spec.damping * self.velocity - spec.stiffness * self.position
            self.velocity += step_s * net_force / spec.mass
            self.position += step_s * self.velocity
            self._tick += spec.period
            if not math.isfinite(self.position):
                raise DivergedError(f"the point mass overflowed at tick {self._tick}.")

    def apply_forces(self, forces: Sequence[tuple[str | None, Sequence[float]]], only_check: bool = False) -> None:
        """Replace all outside forces by `forces`. With `only_check`, just refuse those that it cannot take."""
        if any(part is not None or len(force) != 1 for part, force in forces):
            raise InputError("the point mass takes a force of one number, and has no parts.")
        if not only_check:
            self._push = math.fsum(force[0] for _, force in forces)

    def render(self) -> np.ndarray:
        """The mass on a track that runs from -2.5 to 2.5."""
        white, grey, red = 255, 90, (214, 40, 57)
        track_row, origin_column = 50, 250
        pixels_per_m = 100
        mass_column = round(origin_column + pixels_per_m * min(max(self.position, -2.4), 2.4))
        picture = np.full((80, 500, 3), white, np.uint8)
        picture[track_row, :] = grey
        picture[track_row - 5 : track_row + 6, origin_column] = grey
        picture[track_row - 20 : track_row, mass_column - 10 : mass_column + 10] = red
        return picture

    def get_state(self) -> State:
        """Its position, its velocity, the outside force and the tick."""
        return {"motion": np.array([self.position, self.velocity, self._push]), "tick": np.array(self._tick)}

    def set_state(self, state: State) -> None:
        """Go on from a `state` that `get_state` gave."""
        self.position, self.velocity, self._push = state["motion"].tolist()
        self._tick = int(state["tick"])
