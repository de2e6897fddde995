"""What the flies share: their commands, their senses, and the arena around them."""

import functools
import math
from collections.abc import Callable
from typing import Any

import attrs
import mujoco
import numpy as np

from flyloop.ports import BodySpec, Signal, State, cached_jit, description

from .arena import FLY, Arena, OdourSource, Speaker, TastePatch
from .eyes import Eye, ray_angles
from .gait import JUMP_CLOCK_S, assist_jump
from .physics import Physics

SIDES = {"left": 1, "right": -1}
LEGS = ("left_front", "left_middle", "left_hind", "right_front", "right_middle", "right_hind")
COMMANDS = ("drive_left", "drive_right", "jump", "proboscis")
_EYE_MM, _ANTENNA_MM, _MOUTH_MM = (1.07, 0.3, 0.03), (1.35, 0.15), (1.1, 0.0)
_EAR_AXIS_RAD = math.radians(45)
_ANGLE = Signal(low=-math.pi, high=math.pi)


@description
class WalkerSpec(BodySpec):
    arena: Arena = Arena()
    drive: tuple[float, float] = (0.0, 0.0)  # the defaults of drive_left and drive_right


@attrs.frozen(kw_only=True)
class Anatomy:
    """Where things are in a compiled fly. Its free joint comes first."""

    model: mujoco.MjModel
    thorax: int
    origin_mm: tuple[float, float, float] = (0, 0, 0)  # in the thorax's frame; senses are placed from here
    start_qpos: np.ndarray
    leg_joints: np.ndarray  # places in qpos
    leg_of_geom: np.ndarray  # a place in LEGS, or -1
    jump_thrust_un: float = 0.0
    proboscis: Callable[["Walker"], float]


def dress(spec: mujoco.MjSpec, thorax: mujoco.MjsBody, arena: Arena) -> None:
    """Add the arena, and a light that follows the fly so that its shadow stays sharp."""
    for geom in spec.geoms:
        geom.group = FLY if geom.group < 3 else geom.group
    arena.add_to(spec)
    sun = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    thorax.add_light(
        mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACK, type=sun, pos=(-40, 32, 120), dir=(1, -0.8, -3), diffuse=(0.55,) * 3
    )
    spec.stat.extent, spec.visual.map.zfar, spec.visual.map.shadowclip = 20, 50, 1.5
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = (0.4,) * 3, (0.15,) * 3
    spec.visual.headlight.specular = (0, 0, 0)


class Walker(Physics):
    """`control(commands, gait, ctrl)` sets the actuators for one period and updates the array `gait`."""

    def __init__(self, anatomy: Anatomy, spec: WalkerSpec, seed: int, control: Callable, gait: np.ndarray):
        super().__init__(anatomy.model, spec.period)
        self.commands = dict(zip(COMMANDS, (*spec.drive, 0.0, 0.0), strict=True))
        self.gait, self._control, self._anatomy, self._arena = gait, control, anatomy, spec.arena
        self._qpos, self._ctrl, self._places = self.data.qpos, self.data.ctrl, self.data.mocap_pos
        self._qpos[:] = anatomy.start_qpos
        placed = [(thing, motion) for thing in spec.arena.objects if (motion := thing.motion(seed))]
        self._motions = np.array([motion.row() for _, motion in placed], float).reshape(-1, 12)
        self._things = [thing for thing, _ in placed]
        self._is_still = not any(any(m.velocity) or any(m.weave) or m.follows for _, m in placed)
        self._posed_at: int | None = None
        _move(self._motions, 0.0, self._qpos, self._places)
        self._add_pose()
        self._add_senses()

    def advance(self, commands: np.ndarray, periods: int) -> None:
        for _ in range(periods):
            was_jumping = self.gait.item(JUMP_CLOCK_S)
            self._control(commands, self.gait, self._ctrl)
            if was_jumping:
                assist_jump(self.gait, self._anatomy.jump_thrust_un, self._qpos, self.data.qvel, self.data.qfrc_applied)
            self.step()
            if not self._is_still:
                _move(self._motions, self.time_s, self._qpos, self._places)

    def get_state(self) -> State:
        return super().get_state() | {"gait": self.gait.copy()}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.gait[:], self._posed_at = state["gait"], None

    def upgrade_provenance(self, saved: dict[str, str], *, is_pushed: bool) -> dict[str, str]:
        """What flyloop 0.1.0 `saved`, in today's terms. A fly counts by its `semantics_version`, not by its model."""
        return self.provenance | {"MuJoCo version": saved["MuJoCo version"]}

    def _add_pose(self) -> None:
        for axis, name in enumerate("xyz"):
            self.add_signal(f"{name}_mm", functools.partial(self._qpos.item, axis))
        self.add_signal("heading_rad", self._heading, _ANGLE)
        self.add_signal(
            "upright", lambda: 1 - 2 * (self._qpos.item(4) ** 2 + self._qpos.item(5) ** 2), Signal(low=-1.01, high=1.01)
        )
        self.add_signal("speed_mm_s", lambda: math.hypot(*self.data.qvel[:2]), Signal(low=0, recorded=False))
        self.add_signal("proboscis_extension", lambda: self._anatomy.proboscis(self), Signal(low=0, high=1))
        for k, thing in enumerate(self._things):
            if thing.name:
                self.add_signal(f"{thing.name}_x_mm", functools.partial(self._places.item, k, 0))
                self.add_signal(f"{thing.name}_y_mm", functools.partial(self._places.item, k, 1))
                self.add_signal(f"{thing.name}_bearing_rad", functools.partial(self._bearing, k), _ANGLE)
                self.add_signal(f"{thing.name}_distance_mm", functools.partial(self._distance, k), Signal(low=0))

    def _add_senses(self) -> None:
        def among(kind: type) -> list[Any]:
            return [thing for thing in self._things if isinstance(thing, kind)]

        for name, side in SIDES.items():
            eye = Eye(self.model, self.data, side, tuple(np.add(_EYE_MM, self._anatomy.origin_mm)))
            self.add_signal(
                f"eye_{name}", functools.partial(self._see, eye), Signal((721,), 0, 1, False, ray_angles(side))
            )
            self.add_signal(
                f"vibration_{name}", functools.partial(self._hear, side), Signal(low=0, recorded=bool(among(Speaker)))
            )
            for odour in dict.fromkeys(source.odour for source in among(OdourSource)):
                sources = [source for source in among(OdourSource) if source.odour == odour]
                self.add_signal(f"{odour}_{name}", functools.partial(self._smell, sources, side), Signal(low=0))
        for taste in ("sugar", "bitter"):
            read = functools.partial(self._taste, among(TastePatch), taste)
            self.add_signal(f"taste_{taste}", read, Signal(low=0, recorded=bool(among(TastePatch))))
        joints = self._anatomy.leg_joints
        self.add_signal("joint_angles_rad", lambda: self._qpos[joints], Signal((len(joints),), recorded=False))
        self.add_signal("leg_load_un", self.leg_loads, Signal((6,), low=0, recorded=False))
        self.add_signal("leg_contact", lambda: (self.ground_forces() > 0).astype(float), Signal((6,), 0, 1, False))

    def _heading(self) -> float:
        w, x, y, z = self._qpos[3:7].tolist()
        return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)

    def _bearing(self, k: int) -> float:
        dx, dy = self._places.item(k, 0) - self._qpos.item(0), self._places.item(k, 1) - self._qpos.item(1)
        return math.remainder(math.atan2(dy, dx) - self._heading(), math.tau)

    def _distance(self, k: int) -> float:
        return math.dist(self._places[k].tolist(), self._qpos[:3].tolist())

    def _above_ground(self, forward_mm: float, left_mm: float) -> tuple[float, float]:
        heading, forward_mm = self._heading(), forward_mm + self._anatomy.origin_mm[0]
        cos, sin = math.cos(heading), math.sin(heading)
        x, y = self._qpos[:2].tolist()
        return x + forward_mm * cos - left_mm * sin, y + forward_mm * sin + left_mm * cos

    def _see(self, eye: Eye) -> np.ndarray:
        if self._posed_at != self.tick:  # poses are no part of the state, and the next step works them out anew
            mujoco.mj_kinematics(self.model, self.data)
            self._posed_at = self.tick
        thorax = self._anatomy.thorax
        return eye.look(self.data.xpos[thorax], self.data.xmat[thorax].reshape(3, 3))

    def _hear(self, side: int) -> float:
        """Each antenna hears best what comes from 45° on its own side."""
        total = 0.0
        for k, thing in enumerate(self._things):
            if isinstance(thing, Speaker) and (level := thing.level_at(self.tick)):
                total += level * (1 + math.cos(self._bearing(k) - side * _EAR_AXIS_RAD)) / 2
        return total

    def _smell(self, sources: list[OdourSource], side: int) -> float:
        x, y = self._above_ground(_ANTENNA_MM[0], side * _ANTENNA_MM[1])
        return math.fsum(source.concentration_at(x, y, self._arena.wind_mm_s) for source in sources)

    def _taste(self, patches: list[TastePatch], taste: str) -> float:
        mouth = self._above_ground(*_MOUTH_MM)
        return math.fsum(
            getattr(patch, taste) for patch in patches if math.dist(mouth, patch.position_mm) <= patch.radius_mm
        )

    def ground_forces(self) -> np.ndarray:
        """The normal force on each leg, in µN."""
        data, forces, force = self.solved(), np.zeros(len(LEGS)), np.empty(6)
        for k, leg in enumerate(self._anatomy.leg_of_geom[data.contact.geom].max(axis=1, initial=-1)):
            if leg >= 0:
                mujoco.mj_contactForce(self.model, data, k, force)
                forces[leg] += force[0]
        return forces

    def leg_loads(self) -> np.ndarray:
        return self.ground_forces()

    def camera(self) -> mujoco.MjvCamera:
        """Follows from behind."""
        camera = mujoco.MjvCamera()
        camera.lookat, camera.distance, camera.elevation = self._qpos[:3] * (1, 1, 0.5) + (0, 0, 1.2), 11, -17
        camera.azimuth = math.degrees(self._heading()) - 20
        return camera

    def scene(self) -> list[dict[str, Any]]:
        """The arena's fixed outlines from above, for reports."""
        outlines: list[dict[str, Any]] = []
        for thing in self._arena.objects:
            if hasattr(thing, "end_mm"):
                outlines.append({"line": [*thing.start_mm, *thing.end_mm]})  # type: ignore[attr-defined]
            elif len(place := getattr(thing, "position_mm", ())) == 2 and not any(getattr(thing, "velocity_mm_s", ())):
                outlines.append({"circle": [*place, thing.radius_mm]})  # type: ignore[attr-defined]
        return outlines


@cached_jit
def _move(motions: np.ndarray, time_s: float, qpos: np.ndarray, places: np.ndarray) -> None:
    """Put each object where its `Motion.row()` says."""
    for k in range(len(motions)):
        start, velocity, weave = motions[k, 0:3], motions[k, 3:6], motions[k, 6:9]
        weave_hz, stop_s, follows = motions[k, 9], motions[k, 10], motions[k, 11]
        t = min(time_s, stop_s)
        swing = math.sin(2 * math.pi * weave_hz * t)
        for axis in range(3):
            places[k, axis] = start[axis] + velocity[axis] * t + weave[axis] * swing
            if follows and axis < 2:
                places[k, axis] += qpos[axis]
