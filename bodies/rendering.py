"""Pictures of a MuJoCo body."""

import weakref
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from flyloop import UnavailableError

if TYPE_CHECKING:
    from .physics import Physics

_renderers: "weakref.WeakKeyDictionary[Physics, mujoco.Renderer]" = weakref.WeakKeyDictionary()


def picture(body: "Physics") -> np.ndarray:
    if body not in _renderers:
        size = body.model.vis.global_
        try:
            _renderers[body] = mujoco.Renderer(body.model, size.offheight, size.offwidth)
        except Exception as error:  # each OpenGL binding fails in its own way
            raise UnavailableError(
                f"MuJoCo cannot render here ({error}). Without a screen, set MUJOCO_GL=egl or MUJOCO_GL=osmesa."
            ) from error
        weakref.finalize(body, _renderers[body].close)
    _renderers[body].update_scene(body.solved(), body.camera())
    return _renderers[body].render()
