"""The built-in fly's controller. It plans where each foot goes, and finds the joint angles by inverse kinematics."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from flyloop.ports import cached_jit

from .anatomy import LEGS
from .gait import LEFT_DRIVE, PROBOSCIS, RIGHT_DRIVE, STEP_HZ, follow_commands, is_jumping, phase_of


class LegShape(NamedTuple):
    """A leg's dimensions in mm, in the thorax's frame. The neutral point is where its foot stands at rest."""

    hip_x: float
    hip_y: float
    hip_z: float
    femur: float
    tibia: float
    tarsus: float
    neutral_x: float
    neutral_y: float


# Dimensions follow NeuroMechFly (Lobato-Rios et al. 2022; Wang-Chen et al. 2024).
_LEFT_LEGS = (
    LegShape(hip_x=0.51, hip_y=0.16, hip_z=-0.5, femur=0.705, tibia=0.518, tarsus=0.67, neutral_x=1.5, neutral_y=0.95),
    LegShape(hip_x=0.2, hip_y=0.16, hip_z=-0.6, femur=0.784, tibia=0.667, tarsus=0.71, neutral_x=0.25, neutral_y=1.55),
    LegShape(hip_x=-0.09, hip_y=0.14, hip_z=-0.6, femur=0.836, tibia=0.684, tarsus=0.8, neutral_x=-1.3, neutral_y=1.1),
)
_RIGHT_LEGS = tuple(leg._replace(hip_y=-leg.hip_y, neutral_y=-leg.neutral_y) for leg in _LEFT_LEGS)
LEG_SHAPES = _LEFT_LEGS + _RIGHT_LEGS  # in the order of LEGS

THORAX_HEIGHT_MM = 1.02
FOOT_RADIUS_MM = 0.04
TARSUS_BEND_RAD = math.radians(25)
PROBOSCIS_TRAVEL_MM = 0.45

# Each joint has an actuator of the same name.
_JOINTS_OF_A_LEG = ("yaw", "lift", "knee")
LEG_JOINTS = tuple(f"{leg}_{joint}" for leg in LEGS for joint in _JOINTS_OF_A_LEG)
ACTUATORS = (*LEG_JOINTS, "proboscis")
_YAW_ACTUATORS = tuple(ACTUATORS.index(f"{leg}_yaw") for leg in LEGS)
_LIFT_ACTUATORS = tuple(ACTUATORS.index(f"{leg}_lift") for leg in LEGS)
_KNEE_ACTUATORS = tuple(ACTUATORS.index(f"{leg}_knee") for leg in LEGS)
_PROBOSCIS_ACTUATOR = ACTUATORS.index("proboscis")

_SPEED_MM_S = 15.0  # at a mean drive of 1
_TURN_RAD_S = math.radians(200)  # when the drives differ by 1
_DUTY = 0.6  # the share of a cycle that a foot is in stance
_STEP_HEIGHT_MM = 0.25
_JUMP_STROKE_MM = 0.9


@cached_jit
def control(commands: np.ndarray, gait: np.ndarray, targets: np.ndarray) -> bool:
    """A `Controller` that sets `targets` for the `ACTUATORS`."""
    was_jumping = is_jumping(gait)
    is_pushing_off = follow_commands(commands, gait)
    left, right = gait[LEFT_DRIVE], gait[RIGHT_DRIVE]
    speed_mm_s = _SPEED_MM_S * (left + right) / 2
    turn_rad_s = _TURN_RAD_S * (right - left)
    vigour = min(4 * max(abs(left), abs(right)), 1.0)  # steps flatten as the drive fades, so a fly at rest stands

    for leg, shape in enumerate(LEG_SHAPES):
        along, height_mm = _step_cycle(phase_of(leg, gait))
        stride_s = along * _DUTY / STEP_HZ
        x = shape.neutral_x + stride_s * (speed_mm_s - turn_rad_s * shape.neutral_y)
        y = shape.neutral_y + stride_s * turn_rad_s * shape.neutral_x
        z = FOOT_RADIUS_MM - THORAX_HEIGHT_MM
        if is_pushing_off:
            z -= _JUMP_STROKE_MM
        else:
            z += vigour * height_mm
        yaw, lift, knee = _joint_angles(shape, x, y, z)
        targets[_YAW_ACTUATORS[leg]] = yaw
        targets[_LIFT_ACTUATORS[leg]] = lift
        targets[_KNEE_ACTUATORS[leg]] = knee
    targets[_PROBOSCIS_ACTUATOR] = PROBOSCIS_TRAVEL_MM * gait[PROBOSCIS]
    return was_jumping


@njit(inline="always")
def _step_cycle(phase: float) -> tuple[float, float]:
    """A foot's place along its stride, from 0.5 to -0.5, and its height in mm."""
    if phase < _DUTY:
        return 0.5 - phase / _DUTY, 0.0
    # It swings forward on a cubic that starts and ends with the velocity of stance.
    progress = (phase - _DUTY) / (1 - _DUTY)
    slope = -(1 - _DUTY) / _DUTY
    along = -0.5 + slope * progress + (1 - slope) * progress * progress * (3 - 2 * progress)
    return along, _STEP_HEIGHT_MM * math.sin(math.pi * progress) ** 2


@njit(inline="always")
def _joint_angles(leg: LegShape, foot_x: float, foot_y: float, foot_z: float) -> tuple[float, float, float]:
    """The yaw, lift and knee angle that put the foot there. Yaw counts from the neutral direction."""
    x, y, z = foot_x - leg.hip_x, foot_y - leg.hip_y, foot_z - leg.hip_z
    neutral_x, neutral_y = leg.neutral_x - leg.hip_x, leg.neutral_y - leg.hip_y
    yaw = math.atan2(neutral_x * y - neutral_y * x, neutral_x * x + neutral_y * y)

    # Tibia and tarsus are one rigid piece, so the shin is the straight line from the knee to the foot.
    shin_along = leg.tibia + leg.tarsus * math.cos(TARSUS_BEND_RAD)
    shin_up = leg.tarsus * math.sin(TARSUS_BEND_RAD)
    shin = math.sqrt(shin_along * shin_along + shin_up * shin_up)

    # The law of cosines, in the triangle of hip, knee and foot.
    reach = math.sqrt(x * x + y * y)
    cos_bend = (reach**2 + z * z - leg.femur**2 - shin**2) / (2 * leg.femur * shin)
    cos_bend = min(max(cos_bend, -1.0), 1.0)
    lift = math.atan2(z, reach) + math.atan2(shin * math.sqrt(1 - cos_bend**2), leg.femur + shin * cos_bend)
    knee = -math.acos(cos_bend) - math.atan2(shin_up, shin_along)
    return yaw, lift, knee
