"""Any MuJoCo model as a body."""

import functools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import mujoco
import numpy as np

from flyloop.ports import (
    BodySpec,
    FlyloopError,
    InputError,
    MissingFileError,
    NameOrNumber,
    Signal,
    UsualPeriod,
    blame,
    cached_file,
    description,
    user_path,
)

from .engine.elements import model_bytes, names_of, number_of, physical_digest, whole_digest
from .engine.physics import Physics
from .engine.timestep import fitted_period, timestep_of

# How many numbers make up a joint's position, and how many its velocity.
_JOINT_SIZES = {"mjJNT_FREE": (7, 6), "mjJNT_BALL": (4, 3), "mjJNT_SLIDE": (1, 1), "mjJNT_HINGE": (1, 1)}
_SLEEP = int(mujoco.mjtEnableBit.mjENBL_SLEEP)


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
    """A MuJoCo model, whose actuators are the commands and whose sensors and joints are the signals.

    Each joint gives `JOINT.position` and `JOINT.velocity`, and an item of a vector is `NAME[k]`. An element without a
    name goes by its number, as in `joint2`.

    Args:
        model: An MJCF file, MJCF text or an `MjSpec`.
        keyframe: The name or the number of the keyframe to start from. With None, it starts in the model's own pose.
    """

    model: Any = attrs.field(converter=_model_file)
    keyframe: NameOrNumber = None

    def __attrs_post_init__(self) -> None:
        if isinstance(self.period, UsualPeriod):
            with suppress(FlyloopError):  # `build` says what is wrong with the file
                period = fitted_period(timestep_of(self._compiled()), self.period.unfitted, self.clock)
                object.__setattr__(self, "period", self.period.fitted(period or self.period.unfitted))

    def _compiled(self) -> mujoco.MjModel:
        if not self.model.is_file():
            raise MissingFileError(f"model: there is no file {self.model}.")
        load = mujoco.MjModel.from_binary_path if self.model.suffix == ".mjb" else mujoco.MjModel.from_xml_path
        with blame(f"model: {self.model.name}"):
            return _loaded(load, str(self.model))

    def build(self, seed: int) -> "Mechanism":
        return Mechanism(self._compiled(), self)


class Mechanism(Physics):
    """The running body for a compiled `model` and its description `spec`."""

    def __init__(self, model: mujoco.MjModel, spec: MujocoBody):
        self.notes = []
        if model.opt.enableflags & _SLEEP:
            model.opt.enableflags &= ~_SLEEP
            self.notes.append("The model's sleep flag is turned off, since MuJoCo cannot save which bodies are asleep.")
        super().__init__(model, spec.period)
        if spec.keyframe is not None:
            keyframes = {name: number for number, name in enumerate(names_of(model, "keyframe"))}
            mujoco.mj_resetDataKeyframe(model, self.data, number_of(spec.keyframe, keyframes, "keyframe"))
        self._controls = self.data.ctrl
        self.commands = dict(zip(_control_names(model), self._controls.tolist(), strict=True))
        self._add_joints()
        self._add_sensors()

    def _add_joints(self) -> None:
        model = self.model
        qpos, qvel = self.data.qpos, self.data.qvel
        for number, name in enumerate(names_of(model, "joint")):
            n_position, n_velocity = _JOINT_SIZES[mujoco.mjtJoint(model.jnt_type[number]).name]
            self._add_slice(f"{name}.position", lambda: qpos, model.jnt_qposadr[number], n_position)
            self._add_slice(f"{name}.velocity", lambda: qvel, model.jnt_dofadr[number], n_velocity)

    def _add_sensors(self) -> None:
        model = self.model
        for name, start, size in zip(names_of(model, "sensor"), model.sensor_adr, model.sensor_dim, strict=True):
            self._add_slice(name, lambda: self.solved().sensordata, start, int(size))

    def _add_slice(self, name: str, array: Callable[[], np.ndarray], start: int, size: int) -> None:
        """Offer a slice of what `array` returns as a signal, and each of its items as `name[k]`."""
        if size == 1:
            self.add_signal(name, lambda: array().item(start))
            return
        self.add_signal(name, lambda: array()[start : start + size].copy(), Signal((size,), recorded=False))
        for k in range(size):
            self._add_slice(f"{name}[{k}]", array, start + k, 1)

    @functools.cached_property
    def provenance(self) -> dict[str, str]:
        return super().provenance | {"compiled model": physical_digest(self.model)}

    def upgrade_provenance(self, saved: dict[str, str], *, is_pushed: bool) -> dict[str, str]:
        """What flyloop 0.1.0 `saved`, in today's terms. `is_pushed` says whether its run has a push."""
        if self.notes:
            raise InputError("flyloop 0.1.0 let the model's bodies sleep, which cannot be saved. Run it anew.")
        unnamed = [number for number in self.moving_parts.values() if not self.model.body(number).name]
        if is_pushed and len(unnamed) > 1 and unnamed[0] == min(self.moving_parts.values()):
            raise InputError("flyloop 0.1.0 pushed the wrong one of the model's unnamed bodies. Run it anew.")
        if saved["compiled model"] != whole_digest(self.model):
            return saved
        return saved | {"compiled model": self.provenance["compiled model"]}

    def advance(self, commands: np.ndarray, periods: int) -> None:
        """Hold the `commands` for a number of `periods`."""
        self._controls[:] = commands
        for _ in range(periods):
            self.step()


def _control_names(model: mujoco.MjModel) -> list[str]:
    """An actuator with several inputs, such as <pid>, has a command `name[k]` for each."""
    names = []
    for name, n_inputs in zip(names_of(model, "actuator"), model.actuator_ctrlnum, strict=True):
        if n_inputs == 1:
            names.append(name)
        else:
            names += [f"{name}[{k}]" for k in range(n_inputs)]
    return names
