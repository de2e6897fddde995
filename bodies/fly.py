"""The built-in fly, made of primitives. Units are mm, g and s."""

import functools
import math

import mujoco
import numpy as np

from flyloop.ports import description

from . import gait
from .arena import Arena
from .timestep import timestep_within
from .walker import LEGS, Anatomy, Walker, WalkerSpec, dress

_Geom, _Joint = mujoco.mjtGeom, mujoco.mjtJoint
_MICROGRAM = 1e-6
_TAN, _BROWN, _RED = (0.72, 0.5, 0.25, 1), (0.45, 0.3, 0.15, 1), (0.7, 0.12, 0.08, 1)
_LONGEST_TIMESTEP_US = 1000


@description
class Fly(WalkerSpec):
    """A six-legged fly whose gait, jump and proboscis are engineered controllers, not wiring."""

    def build(self, seed: int) -> Walker:
        timestep_s = timestep_within(self.period, _LONGEST_TIMESTEP_US)
        return Walker(
            _anatomy(self.arena, timestep_s), self, seed, gait.control, gait.resting_gait(self.period.seconds)
        )


@functools.lru_cache(8)  # flies that differ only in their seed share a model
def _anatomy(arena: Arena, timestep_s: float) -> Anatomy:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    # Euler and implicitfast flip the fly at 0.5 ms and over.
    spec.option.integrator, spec.option.timestep = mujoco.mjtIntegrator.mjINT_DISCRETE, timestep_s
    spec.option.gravity, spec.option.tolerance = (0, 0, -9810), 1e-6
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
    geom, joint = spec.default.geom, spec.default.joint
    geom.solref, geom.solimp, geom.contype, geom.conaffinity = (0.002, 1), (0.9, 0.95, 0.001, 0.5, 2), 0, 1
    joint.damping[0], joint.armature = 0.8, 1e-6

    thorax = spec.worldbody.add_body(name="thorax", pos=(0, 0, gait.HEIGHT_MM))
    thorax.add_freejoint()
    _capsule(thorax, (0.12, 0, 0), (0.48, 0, 0), 0.47, 340)
    _capsule(thorax, (-0.4, 0, 0), (-0.95, 0, -0.16), 0.40, 430, rgba=_BROWN)
    thorax.add_geom(size=(0.35, 0, 0), pos=(1.03, 0, 0.03), mass=150 * _MICROGRAM, rgba=_TAN)
    for side in (1, -1):  # eyes and wings are only for looks
        thorax.add_geom(size=(0.2, 0, 0), pos=(1.1, side * 0.22, 0.08), mass=0, conaffinity=0, rgba=_RED)
        wing = {"size": (1.0, 0.33, 0.01), "pos": (-0.75, side * 0.3, 0.46), "euler": (0, 0, -side * 0.15)}
        thorax.add_geom(type=_Geom.mjGEOM_ELLIPSOID, **wing, mass=0, conaffinity=0, rgba=(0.85, 0.9, 1, 0.45))
    for name, row in zip(LEGS, gait.LEG_TABLE, strict=True):
        _add_leg(spec, thorax, name, row)
    proboscis = thorax.add_body(name="proboscis", pos=(1.1, 0, -0.1))
    _add_joint(spec, proboscis, "proboscis", (0, 0, -1), type=_Joint.mjJNT_SLIDE)
    _capsule(proboscis, (0, 0, 0.2), (0.03, 0, -0.25), 0.08, 1, conaffinity=0)
    dress(spec, thorax, arena)

    model = spec.compile()
    standing = np.zeros(model.nu)
    gait.control(np.zeros(4), gait.resting_gait(timestep_s), standing)
    leg_of_geom = np.full(model.ngeom, -1)
    for leg, name in enumerate(LEGS):
        leg_of_geom[np.isin(model.geom_bodyid, [model.body(f"{name}_{part}").id for part in ("femur", "tibia")])] = leg
    return Anatomy(
        model=model,
        thorax=model.body("thorax").id,
        start_qpos=np.r_[model.qpos0[:7], standing],
        leg_joints=np.arange(7, 25),
        leg_of_geom=leg_of_geom,
        proboscis=lambda fly: min(max(fly.data.qpos.item(25) / gait.PROBOSCIS_MM, 0.0), 1.0),
    )


def _add_leg(spec: mujoco.MjSpec, thorax: mujoco.MjsBody, name: str, row: np.ndarray) -> None:
    hip, (femur_mm, tibia_mm, tarsus_mm), neutral = row[:3], row[3:6], row[6:] - row[:2]
    _capsule(thorax, hip * (1, 1, 0.5), hip, 0.08, 3, conaffinity=0)
    femur = thorax.add_body(name=f"{name}_femur", pos=hip, euler=(0, 0, math.atan2(neutral[1], neutral[0])))
    _add_joint(spec, femur, f"{name}_yaw", (0, 0, 1))
    _add_joint(spec, femur, f"{name}_lift", (0, -1, 0))
    _capsule(femur, (0, 0, 0), (femur_mm, 0, 0), 0.06, 7)
    tibia = femur.add_body(name=f"{name}_tibia", pos=(femur_mm, 0, 0))
    _add_joint(spec, tibia, f"{name}_knee", (0, -1, 0))
    _capsule(tibia, (0, 0, 0), (tibia_mm, 0, 0), 0.04, 3)
    foot = (tibia_mm + tarsus_mm * math.cos(gait.TARSUS_BEND_RAD), 0, tarsus_mm * math.sin(gait.TARSUS_BEND_RAD))
    _capsule(tibia, (tibia_mm, 0, 0), foot, 0.027, 2, conaffinity=0)
    tibia.add_geom(size=(gait.FOOT_RADIUS_MM, 0, 0), pos=foot, mass=_MICROGRAM, rgba=_BROWN)


def _add_joint(spec: mujoco.MjSpec, body: mujoco.MjsBody, name: str, axis: tuple, **joint: object) -> None:
    body.add_joint(name=name, axis=axis, **joint)
    spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(kp=200)


def _capsule(
    body: mujoco.MjsBody, start: object, end: object, radius: float, micrograms: float, **geom: object
) -> None:
    shape = {"type": _Geom.mjGEOM_CAPSULE, "fromto": np.r_[start, end], "size": (radius, 0, 0), "rgba": _TAN}
    body.add_geom(mass=micrograms * _MICROGRAM, **shape | geom)
