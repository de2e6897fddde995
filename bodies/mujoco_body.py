"""Any MuJoCo model as a body."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import mujoco
import numpy as np

from flyloop import (
    BodySpec,
    Duration,
    FlyloopError,
    InputError,
    MissingFileError,
    Signal,
    UsualPeriod,
    blame,
    cached_file,
    description,
    unknown,
    user_path,
)

from .physics import Physics, model_bytes, timestep_ticks

_JOINT_SIZES = {"mjJNT_FREE": (7, 6), "mjJNT_BALL": (4, 3)}  # of position and velocity; others have one each


def _model_file(model: Any) -> Path:
    """An MjSpec or MJCF text is compiled to a file in the cache, from which runs can be resumed."""
    with blame("model"):
        if isinstance(model, str) and model.lstrip().startswith("<"):
            model = _loaded(mujoco.MjModel.from_xml_string, model)
        elif isinstance(model, mujoco.MjSpec):
            model = _loaded(mujoco.MjSpec.compile, model.copy())
        if not isinstance(model, mujoco.MjModel | str | Path):
            raise InputError(f"must be an MJCF file, MJCF text or an MjSpec, not {model!r}.")
    if not isinstance(model, mujoco.MjModel):
        return user_path(model)
    return cached_file("bodies/{}.mjb", model_bytes(model))


def _loaded(load: Callable[[Any], mujoco.MjModel], source: Any) -> mujoco.MjModel:
    try:
        return load(source)
    except ValueError as error:
        raise InputError(f"MuJoCo cannot compile it: {str(error).strip()}") from None


@description
class MujocoBody(BodySpec):
    """A MuJoCo model, whose actuators are the commands and whose sensors and joints are the signals."""

    model: Any = attrs.field(converter=_model_file)
    keyframe: str | None = None  # to start from

    def __attrs_post_init__(self) -> None:
        if isinstance(self.period, UsualPeriod):
            with suppress(FlyloopError):  # `build` says what is wrong with the file
                period = math.lcm(self.period.unfitted, timestep_ticks(self._compiled()).numerator)
                if period <= Duration("1s"):
                    object.__setattr__(self, "period", self.period.fitted(period))

    def _compiled(self) -> mujoco.MjModel:
        if not self.model.is_file():
            raise MissingFileError(f"model: there is no file {self.model}.")
        load = mujoco.MjModel.from_binary_path if self.model.suffix == ".mjb" else mujoco.MjModel.from_xml_path
        with blame(f"model: {self.model.name}"):
            return _loaded(load, str(self.model))

    def build(self, seed: int) -> "Mechanism":
        return Mechanism(self._compiled(), self)


class Mechanism(Physics):
    def __init__(self, model: mujoco.MjModel, spec: MujocoBody):
        super().__init__(model, spec.period)
        if spec.keyframe is not None:
            names = [model.key(k).name for k in range(model.nkey)]
            if spec.keyframe not in names:
                raise unknown("keyframe", spec.keyframe, names)
            mujoco.mj_resetDataKeyframe(model, self.data, names.index(spec.keyframe))
        self._controls = self.data.ctrl
        self.commands = {model.actuator(k).name or f"actuator{k}": float(self._controls[k]) for k in range(model.nu)}
        qpos, qvel = self.data.qpos, self.data.qvel
        for k in range(model.njnt):
            name = model.joint(k).name or f"joint{k}"
            n_position, n_velocity = _JOINT_SIZES.get(mujoco.mjtJoint(model.jnt_type[k]).name, (1, 1))
            self._add_part(f"{name}.position", lambda: qpos, model.jnt_qposadr[k], n_position)
            self._add_part(f"{name}.velocity", lambda: qvel, model.jnt_dofadr[k], n_velocity)
        for k in range(model.nsensor):
            name = model.sensor(k).name or f"sensor{k}"
            self._add_part(name, lambda: self.solved().sensordata, model.sensor_adr[k], int(model.sensor_dim[k]))

    def _add_part(self, name: str, array: Callable[[], np.ndarray], start: int, size: int) -> None:
        """A vector is a signal as a whole, and each of its items is one as `name[k]`."""
        if size == 1:
            self.add_signal(name, lambda: array().item(start))
            return
        self.add_signal(name, lambda: array()[start : start + size].copy(), Signal((size,), recorded=False))
        for k in range(size):
            self._add_part(f"{name}[{k}]", array, start + k, 1)

    def advance(self, commands: np.ndarray, periods: int) -> None:
        self._controls[:] = commands
        for _ in range(periods):
            self.step()
