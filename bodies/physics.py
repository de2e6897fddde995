"""MuJoCo made safe for a closed loop: exact state, observations that change nothing, and loud divergence."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from fractions import Fraction
from typing import Any

import mujoco
import numpy as np

from flyloop import TICKS_PER_S, DivergedError, InputError, Signal, State, format_ticks, unknown

_ALL_STATE = mujoco.mjtState.mjSTATE_INTEGRATION  # with the solver's warm start, without which replays drift


class Physics:
    """The running part of a MuJoCo body. Subclasses add commands, signals and `advance`."""

    def __init__(self, model: mujoco.MjModel, period: int):
        self.model, self.data = model, mujoco.MjData(model)
        self.signals: dict[str, Signal] = {}
        self.tick, self._period, self._steps = 0, int(period), _steps_per_period(model, period)
        self._readers: dict[str, Callable[[], Any]] = {}
        self._solved_at: int | None = None
        self._warnings = self.data.warning.number
        self._no_warnings = bytes(self._warnings.nbytes)
        if mujoco.get_mju_user_warning() is None:  # else MuJoCo writes a log into the working directory
            mujoco.set_mju_user_warning(_ignore)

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

    def apply_forces(self, forces: Sequence[tuple[str | None, Sequence[float]]], only_check: bool = False) -> None:
        parts = {
            self.model.body(k).name: k
            for k in range(1, self.model.nbody)
            if self.model.body_weldid[k] and self.model.body_mocapid[k] < 0
        }
        total = np.zeros((self.model.nbody, 3))
        for part, force in forces:
            if len(force) != 3:
                raise InputError("force: must be three numbers, x, y and z.")
            if part not in parts and (part is not None or not parts):
                raise unknown("moving part", part, parts)
            total[min(parts.values()) if part is None else parts[part]] += force
        if not only_check:
            self.data.xfrc_applied[:, :3], self._solved_at = total, None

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
        return {
            "MuJoCo version": mujoco.__version__,
            "compiled model": hashlib.sha256(model_bytes(self.model)).hexdigest(),
        }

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


def model_bytes(model: mujoco.MjModel) -> bytes:
    buffer = np.zeros(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, buffer)
    return buffer.tobytes()


def _ignore(message: str) -> None:
    pass


def timestep_ticks(model: mujoco.MjModel) -> Fraction:
    """Its numerator is the shortest time that is whole in both ticks and timesteps."""
    timestep = Fraction(model.opt.timestep).limit_denominator(10**9) * TICKS_PER_S
    if timestep <= 0:
        raise InputError(f"the model's timestep must be positive, not {model.opt.timestep}.")
    return timestep


def _steps_per_period(model: mujoco.MjModel, period: int) -> int:
    timestep = timestep_ticks(model)
    steps, least = period / timestep, timestep.numerator
    if steps.denominator != 1:
        raise InputError(
            f"period: {format_ticks(period)} is no multiple of the model's timestep, {model.opt.timestep * 1e3:g}ms. "
            f"The nearest that would do is {format_ticks(max(1, round(period / least)) * least)}."
        )
    return int(steps)
