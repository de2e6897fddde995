"""NeuroMechFly (Lobato-Rios et al. 2022; Wang-Chen et al. 2024), from the installed flygym package."""

import functools
import math
from importlib import metadata
from typing import Any

import mujoco
import numpy as np

from flyloop.ports import cached_jit, description, needs_extra

from . import gait
from .arena import Arena
from .timestep import timestep_within
from .walker import Anatomy, Walker, WalkerSpec, dress

_LEGS = ("lf", "lm", "lh", "rf", "rm", "rh")  # flygym's names for walker.LEGS
_TRUNK = ("c_thorax", "c_head", "c_abdomen3", "c_abdomen6")
_LONGEST_TIMESTEP_US, _SAMPLES = 500, 256
_TARSUS_BEND_RAD = math.radians(-5)
_ADHESION_UN, _JUMP_THRUST_UN = 40.0, 25.0
_LATE_GRIP = 1 / 8  # of a cycle: a foot sticks this long after it lands, as in flygym's own controller
_UNSEEN = 3  # a geom group that is not drawn


@description
class NeuroMechFly(WalkerSpec):
    """NeuroMechFly, stepping through its recorded steps under an engineered tripod controller."""

    def build(self, seed: int) -> Walker:
        anatomy, steps, swing = _load(self.arena, timestep_within(self.period, _LONGEST_TIMESTEP_US))
        return StickyWalker(
            anatomy, self, seed, functools.partial(_control, steps, swing), gait.resting_gait(self.period.seconds)
        )


class StickyWalker(Walker):
    @functools.cached_property
    def provenance(self) -> dict[str, str]:
        """Its model and its steps are flygym's."""
        return super().provenance | {"flygym version": metadata.version("flygym")}

    def leg_loads(self) -> np.ndarray:
        """Without the pull of its own adhesion, which would feed the brain its own output."""
        return np.maximum(self.ground_forces() - _ADHESION_UN * self.data.ctrl[-6:], 0)


@functools.lru_cache(8)
def _load(arena: Arena, timestep_s: float) -> tuple[Anatomy, np.ndarray, np.ndarray]:
    """The compiled fly, its recorded steps as [sample, joint], and the share of a step that each leg swings."""
    with needs_extra("flygym"):
        from flygym_demo.complex_terrain import PreprogrammedSteps, make_locomotion_fly
    recorded, fly = PreprogrammedSteps(), make_locomotion_fly(adhesion_gain=_ADHESION_UN, colorize=True)
    phases = np.linspace(0, math.tau, _SAMPLES + 1)
    steps = np.array([recorded.get_joint_angles_by_dof_order(np.full(6, phase)) for phase in phases])
    swing = np.array([recorded.swing_period[leg][1] / math.tau for leg in _LEGS])

    spec = fly.mjcf_root
    _simplify(spec, timestep_s)
    thorax = spec.body("c_thorax")
    thorax.add_freejoint()
    dress(spec, thorax, arena)
    spec.visual.global_.offwidth, spec.visual.global_.offheight, spec.visual.map.znear = 640, 480, 0.01
    model = spec.compile()

    leg_of_geom = np.array(
        [_LEGS.index(name) if (name := model.body(k).name[:2]) in _LEGS else -1 for k in model.geom_bodyid]
    )
    joints = model.jnt_qposadr[model.actuator_trnid[: steps.shape[1], 0]]
    start = model.qpos0.copy()
    start[:3], start[joints] = (0.5, 0, 1.25), steps[_SAMPLES // 2]
    anatomy = Anatomy(
        model=model,
        thorax=model.body("c_thorax").id,
        origin_mm=(-0.8, 0, 0),
        start_qpos=start,
        leg_joints=joints,
        leg_of_geom=leg_of_geom,
        jump_thrust_un=_JUMP_THRUST_UN,
        proboscis=lambda walker: walker.gait.item(gait.PROBOSCIS),
    )
    return anatomy, steps, swing


def _simplify(spec: Any, timestep_s: float) -> None:
    """Trade the finest detail for speed: longer steps, stiff tarsi, and spheres to collide in place of meshes."""
    option = spec.option
    option.integrator, option.timestep = mujoco.mjtIntegrator.mjINT_DISCRETE, timestep_s
    option.noslip_iterations, option.tolerance, option.enableflags = 0, 1e-6, 0
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
    spec.compiler.fusestatic = True
    for key in list(spec.keys):
        spec.delete(key)
    for leg in _LEGS:
        for number in range(2, 6):
            segment = spec.body(f"{leg}_tarsus{number}")
            spec.delete(segment.joints[0])
            segment.quat = math.cos(_TARSUS_BEND_RAD / 2), 0, math.sin(_TARSUS_BEND_RAD / 2), 0
    contact = {"solref": (0.0015, 1), "solimp": (0.98, 0.99, 1e-5, 0.5, 3), "priority": 1, "margin": 1e-3}
    for name in (*_TRUNK, *(f"{leg}_tarsus{number}" for leg in _LEGS for number in (1, 5))):
        shape = {"type": mujoco.mjtGeom.mjGEOM_SPHERE, "meshname": spec.geom(name).meshname}
        spec.body(name).add_geom(**shape, **contact, contype=0, conaffinity=1, mass=0, group=_UNSEEN)


@cached_jit
def _control(steps: np.ndarray, swing: np.ndarray, commands: np.ndarray, state: np.ndarray, ctrl: np.ndarray) -> None:
    """A side's drive scales its steps about the standing pose, and a negative one plays them backwards."""
    is_pushing_off = gait.follow_commands(commands, state)
    n_joints = steps.shape[1] // 6
    for leg in range(6):
        drive = state[gait.LEFT if leg < 3 else gait.RIGHT]
        phase = (state[gait.PHASE] + 0.5 * (leg % 2)) % 1
        place = (phase if drive >= 0 else (swing[leg] - phase) % 1) * _SAMPLES
        sample = min(int(place), _SAMPLES - 1)
        for joint in range(leg * n_joints, (leg + 1) * n_joints):
            standing, before, after = steps[_SAMPLES // 2, joint], steps[sample, joint], steps[sample + 1, joint]
            ctrl[joint] = standing + abs(drive) * (before + (place - sample) * (after - before) - standing)
        is_lifted = phase < swing[leg] + _LATE_GRIP and abs(drive) > 0.05
        ctrl[6 * n_joints + leg] = not (is_lifted or is_pushing_off)
