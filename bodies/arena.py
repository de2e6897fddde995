"""What stands around a fly. Lengths are in mm; the fly starts at the origin, facing +x, with +y on its left."""

import math
from typing import Literal

import attrs
import mujoco
import numpy as np

from flyloop.ports import Duration, InputError, NonNegative, Plugin, Positive, Seed, derive_seed, description

Point = tuple[float, float]
Side = Literal["left", "right", "seed"]

SEEN, FLY, MARKS = 0, 1, 2  # geom groups. The eyes see only the first
_DARK, _PALE = (0.05, 0.05, 0.06, 1), (0.72, 0.7, 0.66, 1)
_Geom = mujoco.mjtGeom


@attrs.frozen(kw_only=True)
class Motion:
    """position(t) = start + velocity·t + weave·sin(2π·weave_hz·t), with t no later than `stop_s`."""

    start: tuple[float, ...]
    velocity: tuple[float, ...] = (0, 0, 0)
    weave: tuple[float, ...] = (0, 0, 0)
    weave_hz: float = 0
    stop_s: float = math.inf
    follows: bool = False  # x and y are then measured from the fly

    def row(self) -> tuple[float, ...]:
        return (*self.start, *self.velocity, *self.weave, self.weave_hz, self.stop_s, self.follows)


@description
class Thing(Plugin):
    """A named thing that has a place gives the signals NAME_x_mm, _y_mm, _bearing_rad and _distance_mm."""

    group = "arena_objects"

    name: str = ""

    def motion(self, seed: int) -> Motion | None:
        """Where it is. None for what has no one place."""
        return None

    def add_geoms(self, spec: mujoco.MjSpec, body: mujoco.MjsBody) -> None:
        raise NotImplementedError


def _add(body: mujoco.MjsBody, *, solid: bool = False, group: int = SEEN, **geom: object) -> None:
    body.add_geom(contype=int(solid), conaffinity=0, group=group, **geom)


def _sign(side: Side, seed: int) -> int:
    """+1 for the left. Seeds take the sides in turn."""
    return 1 if side == "left" or (side == "seed" and seed % 2 == 0) else -1


@description
class Pillar(Thing):
    position_mm: Point
    radius_mm: Positive = 1.5
    height_mm: Positive = 8.0
    velocity_mm_s: Point = (0.0, 0.0)
    dark: bool = True
    solid: bool = True

    def motion(self, seed: int) -> Motion:
        return Motion(start=(*self.position_mm, 0), velocity=(*self.velocity_mm_s, 0))

    def add_geoms(self, spec: mujoco.MjSpec, body: mujoco.MjsBody) -> None:
        _add_pillar(body, self.radius_mm, self.height_mm, _DARK if self.dark else _PALE, solid=self.solid)


def _add_pillar(body: mujoco.MjsBody, radius: float, height: float, rgba: tuple, *, solid: bool) -> None:
    _add(body, type=_Geom.mjGEOM_CYLINDER, size=(radius, height / 2, 0), pos=(0, 0, height / 2), rgba=rgba, solid=solid)


@description
class Target(Thing):
    """A dark pillar that starts at a distance the seed picks, recedes, and weaves across its path."""

    name: str = "target"
    side: Side = "seed"
    bearing_deg: float = 60.0
    distance_mm: tuple[Positive, Positive] = (15.0, 25.0)
    speed_mm_s: float = 13.0
    weave_mm: NonNegative = 10.0
    weave_hz: NonNegative = 0.5
    radius_mm: Positive = 1.5
    height_mm: Positive = 8.0

    def motion(self, seed: int) -> Motion:
        far, fast, way = (derive_seed(seed, self.name, what) / 2**63 for what in ("distance", "rate", "way"))
        bearing = math.radians(self.bearing_deg) * _sign(self.side, seed)
        away, across = np.array([[math.cos(bearing), math.sin(bearing), 0], [-math.sin(bearing), math.cos(bearing), 0]])
        near_mm, far_mm = self.distance_mm
        return Motion(
            start=tuple(away * (near_mm + far * (far_mm - near_mm))),
            velocity=tuple(away * self.speed_mm_s),
            weave=tuple(across * math.copysign(self.weave_mm, way - 0.5)),
            weave_hz=self.weave_hz * (0.9 + 0.2 * fast),
        )

    def add_geoms(self, spec: mujoco.MjSpec, body: mujoco.MjsBody) -> None:
        _add_pillar(body, self.radius_mm, self.height_mm, _DARK, solid=False)


@description
class Ball(Thing):
    """A dark sphere in straight flight, which touches nothing."""

    position_mm: tuple[float, float, float]
    velocity_mm_s: tuple[float, float, float] = (0.0, 0.0, 0.0)
    radius_mm: Positive = 3.0

    def motion(self, seed: int) -> Motion:
        return Motion(start=self.position_mm, velocity=self.velocity_mm_s)

    def add_geoms(self, spec: mujoco.MjSpec, body: mujoco.MjsBody) -> None:
        _add(body, type=_Geom.mjGEOM_SPHERE, size=(self.radius_mm, 0, 0), rgba=_DARK)


@description
class Looming(Thing):
    """A dark sphere that stays on course for the fly's head and stops on reaching it, or flies away from it."""

    name: str = "threat"
    side: Side = "seed"
    bearing_deg: float = 60.0
    elevation_deg: float = 30.0
    radius_mm: Positive = 5.0
    radius_over_speed_ms: Positive = 40.0
    contact_at: Duration = Duration("1s")
    receding: bool = False

    def motion(self, seed: int) -> Motion:
        bearing, elevation = math.radians(self.bearing_deg) * _sign(self.side, seed), math.radians(self.elevation_deg)
        away = np.array([math.cos(bearing), math.sin(bearing), math.tan(elevation)]) * math.cos(elevation)
        touching = np.array([1.07, 0, 1.05]) + away * (self.radius_mm + 0.35)
        velocity, contact_s = away * self.radius_mm / (self.radius_over_speed_ms * 1e-3), self.contact_at.seconds
        if self.receding:
            return Motion(start=tuple(touching), velocity=tuple(velocity), follows=True)
        return Motion(
            start=tuple(touching + velocity * contact_s), velocity=tuple(-velocity), stop_s=contact_s, follows=True
        )

    add_geoms = Ball.add_geoms


@description
class Wall(Thing):
    start_mm: Point
    end_mm: Point
    height_mm: Positive = 5.0
    thickness_mm: Positive = 1.0
    dark: bool = False

    def __attrs_post_init__(self) -> None:
        if self.start_mm == self.end_mm:
            raise InputError("start_mm and end_mm must differ.")

    def add_geoms(self, spec: mujoco.MjSpec, body: mujoco.MjsBody) -> None:
        (x, y), (dx, dy) = np.add(self.start_mm, self.end_mm) / 2, np.subtract(self.end_mm, self.start_mm)
        half_turn = math.atan2(dy, dx) / 2
        _add(
            body,
            type=_Geom.mjGEOM_BOX,
            size=(math.hypot(dx, dy) / 2, self.thickness_mm / 2, self.height_mm / 2),
            pos=(x, y, self.height_mm / 2),
            quat=(math.cos(half_turn), 0, 0, math.sin(half_turn)),
            rgba=_DARK if self.dark else _PALE,
            solid=True,
        )


@description
class Bumps(Thing):
    """A square of uneven ground, level at its edges and where the fly starts."""

    centre_mm: Point = (0.0, 0.0)
    width_mm: Positive = 60.0
    height_mm: Positive = 0.3
    spacing_mm: Positive = 2.0
    seed: Seed = 0

    def __attrs_post_init__(self) -> None:
        if not 2 <= self.width_mm / self.spacing_mm <= 2000:
            raise InputError("width_mm must be from 2 to 2000 times spacing_mm.")

    def add_geoms(self, spec: mujoco.MjSpec, body: mujoco.MjsBody) -> None:
        n, name, half = int(self.width_mm / self.spacing_mm) + 1, f"bumps{len(spec.hfields)}", self.width_mm / 2
        heights = np.pad(np.random.PCG64(self.seed).random_raw((n - 2, n - 2)) / 2.0**64, 1)
        x, y = np.meshgrid(*(np.linspace(centre - half, centre + half, n) for centre in self.centre_mm))
        heights[np.hypot(x, y) < 2 + 1.5 * self.spacing_mm] = 0
        spec.add_hfield(name=name, nrow=n, ncol=n, size=(half, half, self.height_mm, 1), userdata=heights.ravel())
        _add(body, type=_Geom.mjGEOM_HFIELD, hfieldname=name, pos=(*self.centre_mm, -0.01), rgba=_PALE, solid=True)


@description
class Spot(Thing):
    """Something at a fixed place that the eyes do not see. Pictures show it as a disc."""

    position_mm: Point
    radius_mm: Positive = 3.0

    def motion(self, seed: int) -> Motion:
        return Motion(start=(*self.position_mm, 0))

    def add_geoms(self, spec: mujoco.MjSpec, body: mujoco.MjsBody) -> None:
        _add(body, type=_Geom.mjGEOM_CYLINDER, size=(self.radius_mm, 0.02, 0), rgba=(0.9, 0.6, 0.1, 0.5), group=MARKS)


@description
class TastePatch(Spot):
    """Concentrations are relative: 1 is strong."""

    sugar: NonNegative = 0.0
    bitter: NonNegative = 0.0


@description
class OdourSource(Spot):
    """A Gaussian cloud whose width is `radius_mm`. Wind draws it out by as far as the air moves in a second."""

    odour: str = "odour"
    concentration: NonNegative = 1.0

    def concentration_at(self, x: float, y: float, wind_mm_s: Point) -> float:
        dx, dy, speed = x - self.position_mm[0], y - self.position_mm[1], math.hypot(*wind_mm_s)
        downwind = max(dx * wind_mm_s[0] + dy * wind_mm_s[1], 0) / speed if speed else 0
        squared = (dx * dx + dy * dy - downwind**2) / self.radius_mm**2 + (downwind / (self.radius_mm + speed)) ** 2
        return self.concentration * math.exp(-squared / 2)


@description
class Speaker(Thing):
    """Sends square pulses from a bearing and a distance. Its loudness does not fall with distance."""

    name: str = "speaker"
    side: Side = "seed"
    bearing_deg: float = 70.0
    distance_mm: Positive = 100.0
    pulse_hz: Positive = 28.0
    pulse: Duration = Duration("4ms")
    amplitude: NonNegative = 1.0

    def motion(self, seed: int) -> Motion:
        bearing = math.radians(self.bearing_deg) * _sign(self.side, seed)
        return Motion(start=(self.distance_mm * math.cos(bearing), self.distance_mm * math.sin(bearing), 0))

    def add_geoms(self, spec: mujoco.MjSpec, body: mujoco.MjsBody) -> None:
        _add(body, type=_Geom.mjGEOM_SPHERE, size=(2, 0, 0), rgba=(0.2, 0.4, 0.9, 1), group=MARKS)

    def level_at(self, tick: int) -> float:
        return self.amplitude if tick % (1 / (self.pulse_hz * self.clock.tick_s)) < self.pulse else 0.0


@description
class Arena:
    objects: tuple[Thing, ...] = ()
    wind_mm_s: Point = (0.0, 0.0)

    def __attrs_post_init__(self) -> None:
        names = [thing.name for thing in self.objects if thing.name]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"objects: two are named {repeated[0]!r}. Give each its own name.")

    def add_to(self, spec: mujoco.MjSpec) -> None:
        """Add the floor, the sky and the objects. Those with a place become mocap bodies, in order."""
        sky, tiles = mujoco.mjtTexture.mjTEXTURE_SKYBOX, mujoco.mjtTexture.mjTEXTURE_2D
        gradient, checker = mujoco.mjtBuiltin.mjBUILTIN_GRADIENT, mujoco.mjtBuiltin.mjBUILTIN_CHECKER
        spec.add_texture(
            name="sky", type=sky, builtin=gradient, rgb1=(0.45, 0.65, 0.95), rgb2=(1, 1, 1), width=32, height=192
        )
        spec.add_texture(
            name="tiles", type=tiles, builtin=checker, rgb1=(0.8, 0.8, 0.76), rgb2=(0.7, 0.7, 0.66), width=64, height=64
        )
        spec.add_material(name="floor", texrepeat=(0.25, 0.25), texuniform=True).textures[
            mujoco.mjtTextureRole.mjTEXROLE_RGB
        ] = "tiles"
        _add(spec.worldbody, name="floor", type=_Geom.mjGEOM_PLANE, size=(0, 0, 4), material="floor", solid=True)
        for thing in self.objects:
            thing.add_geoms(spec, spec.worldbody.add_body(mocap=True) if thing.motion(0) else spec.worldbody)
        if any(self.wind_mm_s):  # air, in g, mm and s
            spec.option.wind, spec.option.density, spec.option.viscosity = (*self.wind_mm_s, 0), 1.2e-6, 1.8e-5
