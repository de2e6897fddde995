"""The names by which a fly's parts are found in a model."""

import attrs
import numpy as np

LEGS = ("left_front", "left_middle", "left_hind", "right_front", "right_middle", "right_hind")
SIDES = {"left": 1, "right": -1}  # the sign of y on each side


@attrs.frozen(kw_only=True)
class Anatomy:
    """Says which elements of a compiled model make up one fly, and how it stands at the start.

    Args:
        thorax: The body that has the fly's free joint.
        actuators: All of its actuators, in the order in which its controller sets them.
        leg_joints: The joints of the signal `joint_angles_rad`, in order.
        leg_segments: For each of `LEGS`, the bodies whose contacts count as that leg's.
        start_mm: Where the thorax is at the start.
        standing_rad: The angle of each of `leg_joints` at the start.
        origin_mm: The point, in the thorax's frame, from which the sense organs are placed.
        jump_thrust_un: The upward force that starts a jump, if the legs cannot push off.
    """

    thorax: str
    actuators: tuple[str, ...]
    leg_joints: tuple[str, ...]
    leg_segments: tuple[tuple[str, ...], ...]
    start_mm: tuple[float, float, float]
    standing_rad: np.ndarray
    origin_mm: tuple[float, float, float] = (0, 0, 0)
    jump_thrust_un: float = 0.0
