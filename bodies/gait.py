"""The built-in fly's legs and their controller: two tripods, placed by inverse kinematics. All engineered."""

import math

import numpy as np
from numba import njit

from flyloop.ports import cached_jit

# The left legs, front to hind, in mm: hip x, y, z; femur, tibia and tarsus lengths; neutral foot x, y.
# Dimensions follow NeuroMechFly (Lobato-Rios et al. 2022; Wang-Chen et al. 2024).
_LEFT = np.array(
    [
        [0.51, 0.16, -0.50, 0.705, 0.518, 0.67, 1.50, 0.95],
        [0.20, 0.16, -0.60, 0.784, 0.667, 0.71, 0.25, 1.55],
        [-0.09, 0.14, -0.60, 0.836, 0.684, 0.80, -1.30, 1.10],
    ]
)
LEG_TABLE = np.vstack([_LEFT, _LEFT * [1, -1, 1, 1, 1, 1, 1, -1]])
HEIGHT_MM, FOOT_RADIUS_MM, TARSUS_BEND_RAD, PROBOSCIS_MM = 1.02, 0.04, math.radians(25), 0.45

STEP_HZ, DUTY, LIFT_MM = 12.0, 0.6, 0.25
MAX_DRIVE, DRIVE_TAU_S, SPEED_MM_S, TURN_RAD_S = 1.2, 0.02, 15.0, math.radians(200)
JUMP_MM, JUMP_PUSH_S, JUMP_REST_S = 0.9, 0.012, 0.25
RIGHTING_UN_MM, RIGHTING_DAMPING = 4.0, 0.04

# The gait's state. A jump is ready while its clock is zero.
PERIOD_S, PHASE, LEFT, RIGHT, JUMP_CLOCK_S, PROBOSCIS = range(6)


def resting_gait(period_s: float) -> np.ndarray:
    return np.array([period_s, 0, 0, 0, 0, 0], float)


@cached_jit
def follow_commands(commands: np.ndarray, gait: np.ndarray) -> bool:
    """Advance the gait's state by a period, and return whether the legs are pushing off for a jump.

    The fly stands still with its proboscis out.
    """
    drive_left, drive_right, jump, proboscis = commands[0], commands[1], commands[2], commands[3]
    period_s = gait[PERIOD_S]
    share = 1 - math.exp(-period_s / DRIVE_TAU_S)
    gait[PROBOSCIS] += share * (min(max(proboscis, 0.0), 1.0) - gait[PROBOSCIS])
    walking = max(1 - 2 * gait[PROBOSCIS], 0.0)
    gait[LEFT] += share * (walking * min(max(drive_left, -MAX_DRIVE), MAX_DRIVE) - gait[LEFT])
    gait[RIGHT] += share * (walking * min(max(drive_right, -MAX_DRIVE), MAX_DRIVE) - gait[RIGHT])
    gait[PHASE] = (gait[PHASE] + STEP_HZ * period_s) % 1
    if gait[JUMP_CLOCK_S] > 0 or jump > 0.5:
        gait[JUMP_CLOCK_S] = gait[JUMP_CLOCK_S] + period_s if gait[JUMP_CLOCK_S] < JUMP_REST_S else 0.0
    return 0 < gait[JUMP_CLOCK_S] < JUMP_PUSH_S + period_s


@cached_jit
def control(commands: np.ndarray, gait: np.ndarray, ctrl: np.ndarray) -> None:
    """Set yaw, lift and knee of each leg, and then the proboscis."""
    push = follow_commands(commands, gait)
    speed, turn = SPEED_MM_S * (gait[LEFT] + gait[RIGHT]) / 2, TURN_RAD_S * (gait[RIGHT] - gait[LEFT])
    vigour = 0.0 if push else min(4 * max(abs(gait[LEFT]), abs(gait[RIGHT])), 1.0)
    for leg in range(6):
        x, y = LEG_TABLE[leg, 6], LEG_TABLE[leg, 7]
        along, lift = _step_cycle((gait[PHASE] + 0.5 * (leg % 2)) % 1)
        stride_s = along * DUTY / STEP_HZ
        z = FOOT_RADIUS_MM - HEIGHT_MM + vigour * lift - JUMP_MM * push
        ctrl[3 * leg], ctrl[3 * leg + 1], ctrl[3 * leg + 2] = _reach(
            leg, x + stride_s * (speed - turn * y), y + stride_s * turn * x, z
        )
    ctrl[18] = PROBOSCIS_MM * gait[PROBOSCIS]


@cached_jit
def assist_jump(gait: np.ndarray, thrust_un: float, qpos: np.ndarray, qvel: np.ndarray, torques: np.ndarray) -> None:
    """During a jump a torque keeps the thorax level, as wings and halteres would. Legs that cannot push get thrust."""
    torques[2], torques[3], torques[4] = thrust_un if 0 < gait[JUMP_CLOCK_S] < JUMP_PUSH_S else 0.0, 0.0, 0.0
    if gait[JUMP_CLOCK_S] > 0:
        w, x, y, z = qpos[3], qpos[4], qpos[5], qpos[6]
        torques[3] = -RIGHTING_UN_MM * 2 * (y * z + w * x) - RIGHTING_DAMPING * qvel[3]
        torques[4] = RIGHTING_UN_MM * 2 * (x * z - w * y) - RIGHTING_DAMPING * qvel[4]


@njit(inline="always")
def _step_cycle(phase: float) -> tuple[float, float]:
    """A foot's place along its stride, from 0.5 to -0.5, and its height. Swing matches stance's velocity."""
    if phase < DUTY:
        return 0.5 - phase / DUTY, 0.0
    u, slope = (phase - DUTY) / (1 - DUTY), -(1 - DUTY) / DUTY
    return -0.5 + slope * u + (1 - slope) * u * u * (3 - 2 * u), LIFT_MM * math.sin(math.pi * u) ** 2


@njit(inline="always")
def _reach(leg: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The joint angles that put the foot there. Yaw counts from the neutral direction."""
    hip_x, hip_y, hip_z, femur, tibia, tarsus, neutral_x, neutral_y = LEG_TABLE[leg]
    x, y, z, neutral_x, neutral_y = x - hip_x, y - hip_y, z - hip_z, neutral_x - hip_x, neutral_y - hip_y
    yaw = math.atan2(neutral_x * y - neutral_y * x, neutral_x * x + neutral_y * y)
    out, up = tibia + tarsus * math.cos(TARSUS_BEND_RAD), tarsus * math.sin(TARSUS_BEND_RAD)
    shin, radius = math.sqrt(out * out + up * up), math.sqrt(x * x + y * y)
    cos_bend = min(max((radius**2 + z * z - femur**2 - shin**2) / (2 * femur * shin), -1.0), 1.0)
    lift = math.atan2(z, radius) + math.atan2(shin * math.sqrt(1 - cos_bend**2), femur + shin * cos_bend)
    return yaw, lift, -math.acos(cos_bend) - math.atan2(up, out)
