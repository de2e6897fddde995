"""MuJoCo made safe for a closed loop: exact state, observations that change nothing, and loud divergence."""

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import mujoco
import numpy as np

from flyloop.ports import DivergedError, Duration, InputError, NameOrNumber, Signal, State

from .elements import names_of, number_of
from .timestep import steps_per_period

_ALL_STATE = mujoco.mjtState.mjSTATE_INTEGRATION  # with the solver's warm start, without which replays drift


class Physics:
    """The running part of a MuJoCo body. Subclasses add commands, signals and `advance`."""

    def __init__(self, model: mujoco.MjModel, period: Duration):
        self.model, self.data = model, mujoco.MjData(model)
        self.signals: dict[str, Signal] = {}
        self.tick, self._period, self._steps = 0, int(period), steps_per_period(model, period)
        self._tick_s = period.clock.tick_s
        self._readers: dict[str, Callable[[], Any]] = {}
        self._solved_at: int | None = None
        self._warnings = self.data.warning.number
        self._no_warnings = bytes(self._warnings.nbytes)
        if mujoco.get_mju_user_warning() is None:  # else MuJoCo writes a log into the working directory
            mujoco.set_mju_user_warning(_ignore)

    @property
    def time_s(self) -> float:
        """How long it has run."""
        return self.tick * self._tick_s

    def add_signal(self, name: str, read: Callable[[], Any], signal: Signal | None = None) -> None:
        self.signals[name], self._readers[name] = signal or Signal(), read

    def observe(self, signal: str) -> Any:
        return self._readers[signal]()

    def step(self) -> None:
        """Run one period. Where it diverges, MuJoCo would quietly start over."""
        try:
            mujoco.mj_step(self.model, self.data, self._steps)
        except mujoco.FatalError as error:
            raise DivergedError(f"MuJoCo failed in the period from tick {self.tick}: {error}") from None
        if self._warnings.tobytes() != self._no_warnings:
            warning = int(self._warnings.argmax())
            text = mujoco.mju_warningText(warning, self.data.warning[warning].lastinfo)
            raise DivergedError(f"the physics diverged in the period from tick {self.tick}. MuJoCo says: {text}")
        self.tick += self._period

    def solved(self) -> mujoco.MjData:
        """Poses, contacts and sensors as of now. Those in `data` are a step old, and no part of the state."""
        if self._solved_at != self.tick:
            mujoco.mj_setState(self.model, self._spare, self._packed(), _ALL_STATE)
            mujoco.mj_forward(self.model, self._spare)
            self._solved_at = self.tick
        return self._spare

    @functools.cached_property
    def _spare(self) -> mujoco.MjData:
        return mujoco.MjData(self.model)

    def apply_forces(self, forces: Sequence[tuple[NameOrNumber, Sequence[float]]], only_check: bool = False) -> None:
        parts = self.moving_parts
        total = np.zeros((self.model.nbody, 3))
        for part, force in forces:
            if len(force) != 3:
                raise InputError("force: must be three numbers, x, y and z.")
            total[number_of(next(iter(parts), None) if part is None else part, parts, "moving part")] += force
        if not only_check:
            self.data.xfrc_applied[:, :3], self._solved_at = total, None

    @functools.cached_property
    def moving_parts(self) -> dict[str, int]:
        """The number of each of the model's bodies that a force can move, by name."""
        can_move = (self.model.body_weldid > 0) & (self.model.body_mocapid < 0)
        return {name: number for number, name in enumerate(names_of(self.model, "body")) if can_move[number]}

    def _packed(self) -> np.ndarray:
        packed = np.empty(mujoco.mj_stateSize(self.model, _ALL_STATE))
        mujoco.mj_getState(self.model, self.data, packed, _ALL_STATE)
        return packed

    def get_state(self) -> State:
        return {"physics": self._packed(), "tick": np.array(self.tick)}

    def set_state(self, state: State) -> None:
        mujoco.mj_setState(self.model, self.data, state["physics"], _ALL_STATE)
        self.tick, self._solved_at, self._warnings[:] = int(state["tick"]), None, 0

    @functools.cached_property
    def provenance(self) -> dict[str, str]:
        """Bits differ between MuJoCo's versions, so a run resumes only on its own."""
        return {"MuJoCo version": mujoco.__version__}

    def camera(self) -> mujoco.MjvCamera:
        camera = mujoco.MjvCamera()
        mujoco.mjv_defaultFreeCamera(self.model, camera)
        return camera

    def render(self) -> np.ndarray:
        """A picture through OpenGL. No sensor depends on it."""
        from .rendering import picture

        return picture(self)

    def viewer(self) -> AbstractContextManager[Callable[[], None]]:
        """Opens MuJoCo's viewer, and gives a function that shows the present moment in it."""
        from .rendering import live_view

        return live_view(self)


def _ignore(message: str) -> None:
    pass
