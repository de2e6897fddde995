"""What a fly's legs feel."""

import mujoco
import numpy as np

from ..engine.physics import Physics
from ..engine.views import qpos_addresses_of
from .anatomy import LEGS, Anatomy

_NO_LEG = -1


class Legs:
    """The six legs of the fly with this `anatomy`, in the simulation `physics`. They start in the standing pose."""

    def __init__(self, physics: Physics, anatomy: Anatomy):
        model = physics.model
        self._physics = physics
        self._qpos = physics.data.qpos
        self._joints = qpos_addresses_of(model, anatomy.leg_joints)
        self._qpos[self._joints] = anatomy.standing_rad

        leg_of_body = np.full(model.nbody, _NO_LEG)
        for leg, segments in enumerate(anatomy.leg_segments):
            for name in segments:
                leg_of_body[model.body(name).id] = leg
        self._leg_of_geom = leg_of_body[model.geom_bodyid]

    def joint_angles_rad(self) -> np.ndarray:
        """The angle of each of the anatomy's `leg_joints`."""
        return self._qpos[self._joints]

    def ground_forces_un(self) -> np.ndarray:
        """The normal force on each leg."""
        model = self._physics.model
        data = self._physics.solved()
        # Legs do not touch each other, so at most one of a contact's two geoms belongs to one.
        leg_of_contact = self._leg_of_geom[data.contact.geom].max(axis=1, initial=_NO_LEG)
        forces_un = np.zeros(len(LEGS))
        wrench = np.empty(6)  # a force and a torque, with the normal force first
        for contact, leg in enumerate(leg_of_contact):
            if leg != _NO_LEG:
                mujoco.mj_contactForce(model, data, contact, wrench)
                forces_un[leg] += wrench[0]
        return forces_un

    def contacts(self) -> np.ndarray:
        """1 for each leg that presses on something, and 0 for the others."""
        return (self.ground_forces_un() > 0).astype(float)
