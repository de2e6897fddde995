"""Puts an arena and lights round a fly's model."""

import mujoco

from ..world.arena import Arena
from ..world.arena_object import FLY_GROUP, HIDDEN_GROUP


def dress(spec: mujoco.MjSpec, thorax: mujoco.MjsBody, arena: Arena) -> None:
    """Add the `arena` to a `spec` that so far holds only flies, and a sun that follows this `thorax`."""
    for geom in spec.geoms:
        if geom.group < HIDDEN_GROUP:
            geom.group = FLY_GROUP  # so that its eyes do not see its own body
    arena.add_to(spec)

    # A sun that stayed in one place would need so wide a shadow map that the fly's shadow would blur.
    thorax.add_light(
        mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACK,
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        pos=(-40, 32, 120),
        dir=(1, -0.8, -3),
        diffuse=(0.55, 0.55, 0.55),
    )
    spec.stat.extent = 20
    spec.visual.map.zfar = 50
    spec.visual.map.shadowclip = 1.5
    spec.visual.headlight.ambient = (0.4, 0.4, 0.4)
    spec.visual.headlight.diffuse = (0.15, 0.15, 0.15)
    spec.visual.headlight.specular = (0, 0, 0)
