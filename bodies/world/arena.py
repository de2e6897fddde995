"""The description of an arena, and how it enters a MuJoCo model."""

import mujoco

from flyloop.ports import InputError, description

from .arena_object import ArenaObject, Point, add_geom

_AIR_DENSITY_G_MM3 = 1.2e-6
_AIR_VISCOSITY_G_MM_S = 1.8e-5


@description
class Arena:
    """An endless floor under a sky, with objects on it. The fly starts at the origin, facing +x, with +y on its left.

    Args:
        objects: What stands in it. Each is a table with a `kind`, and perhaps a `name` of its own.
        wind_mm_s: The air's velocity along x and y. It pushes the fly and draws out odours.
    """

    objects: tuple[ArenaObject, ...] = ()
    wind_mm_s: Point = (0.0, 0.0)

    def __attrs_post_init__(self) -> None:
        names = [each.name for each in self.objects if each.name]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"objects: two are named {name!r}. Give each its own name.")

    def add_to(self, spec: mujoco.MjSpec) -> None:
        """Add the sky, the floor, the objects and the wind to the model `spec`."""
        _add_sky(spec)
        _add_floor(spec)
        for number, each in enumerate(self.objects):
            has_place = each.motion(0) is not None
            body = spec.worldbody.add_body(name=mocap_name(number), mocap=True) if has_place else spec.worldbody
            each.add_geoms(spec, body)
        if any(self.wind_mm_s):
            spec.option.wind = (*self.wind_mm_s, 0)
            spec.option.density = _AIR_DENSITY_G_MM3
            spec.option.viscosity = _AIR_VISCOSITY_G_MM_S


def mocap_name(number: int) -> str:
    """The name of the mocap body that carries the object with this `number`, if that has a place."""
    return f"arena_object{number}"


def _add_sky(spec: mujoco.MjSpec) -> None:
    spec.add_texture(
        name="sky",
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
        rgb1=(0.45, 0.65, 0.95),
        rgb2=(1, 1, 1),
        width=32,
        height=192,
    )


def _add_floor(spec: mujoco.MjSpec) -> None:
    spec.add_texture(
        name="tiles",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=(0.8, 0.8, 0.76),
        rgb2=(0.7, 0.7, 0.66),
        width=64,
        height=64,
    )
    material = spec.add_material(name="floor", texrepeat=(0.25, 0.25), texuniform=True)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "tiles"
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    add_geom(spec.worldbody, name="floor", type=plane, size=(0, 0, 4), material="floor", solid=True)
