"""Compound eyes, as rays. They need no OpenGL, so what they see is the same on every screen and on none."""

import functools

import mujoco
import numpy as np

from .arena import SEEN

_LATTICE_RADIUS, _SPACING_RAD, _AXIS_RAD = 15, np.radians(5), np.radians(65)
_RANGE_MM = 1e4
_ONLY_SEEN = (np.arange(6) == SEEN).astype(np.uint8)


@functools.cache
def ray_directions(side: int) -> np.ndarray:
    """721 unit vectors in the fly's frame, on a hexagonal lattice. `side` is +1 for the left eye, else -1."""
    span = np.arange(-_LATTICE_RADIUS, _LATTICE_RADIUS + 1)
    p, q = (grid[abs(span + span[:, None]) <= _LATTICE_RADIUS] for grid in np.meshgrid(span, span))
    back, up = (p + q / 2) * _SPACING_RAD, q * np.sqrt(3) / 2 * _SPACING_RAD
    off_axis = np.hypot(back, up)
    along, aside, scale = np.cos(off_axis), back * np.sinc(off_axis / np.pi), np.sinc(off_axis / np.pi)
    x = along * np.cos(_AXIS_RAD) - aside * np.sin(_AXIS_RAD)
    y = along * np.sin(_AXIS_RAD) + aside * np.cos(_AXIS_RAD)
    return np.column_stack([x, side * y, up * scale])


def ray_angles(side: int) -> np.ndarray:
    """Each ray's azimuth, positive to the left, and elevation."""
    x, y, z = ray_directions(side).T
    return np.column_stack([np.arctan2(y, x), np.arcsin(z)])


class Eye:
    """Sees the brightness of what each ray meets, from 0 to 1. The sky is 1."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, side: int, offset_mm: tuple[float, ...]):
        self._model, self._data, self._directions = model, data, ray_directions(side)
        self._offset_mm = np.array(offset_mm) * (1, side, 1)
        self._brightness = np.append(model.geom_rgba[:, :3].mean(axis=1), np.float32(1))  # a miss is geom -1
        self._geoms, self._distances = np.empty(len(self._directions), np.int32), np.empty(len(self._directions))

    def look(self, position: np.ndarray, rotation: np.ndarray) -> np.ndarray:
        """The geoms' poses must be up to date."""
        origin, rays = position + rotation @ self._offset_mm, (self._directions @ rotation.T).ravel()
        mujoco.mj_multiRay(
            self._model,
            self._data,
            origin,
            rays,
            _ONLY_SEEN,
            True,
            -1,
            self._geoms,
            self._distances,
            None,
            len(self._geoms),
            _RANGE_MM,
        )
        return self._brightness.take(self._geoms)
