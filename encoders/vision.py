"""Encoders that read a pair of eyes. They find the feature themselves, and hand it to the projection neurons."""

import math

import numpy as np

from flyloop.ports import (
    Context,
    Duration,
    EncoderSpec,
    Events,
    InputError,
    NonNegative,
    Observe,
    Positive,
    RateHz,
    Selection,
    State,
    Stateless,
    UsualPeriod,
    description,
)


@description
class EyesEncoder(EncoderSpec):
    cells: Selection
    eyes: tuple[str, str] = ("eye_left", "eye_right")
    dark_below: Positive = 0.25
    max_hz: RateHz = 150.0
    period: Duration = UsualPeriod("10ms")


class BothSides(Stateless):
    """The eyes' rays, and Poisson input at one rate for each side's cells."""

    def __init__(self, spec: EyesEncoder, context: Context):
        self.angles_rad = []
        for eye in spec.eyes:
            if (angles := context.signal(eye).directions_rad) is None:
                raise InputError(f"eyes: the signal {eye} is no eye: it has no ray directions.")
            self.angles_rad.append(angles)
        left, right = (context.select(spec.cells, side=side) for side in ("left", "right"))
        self.targets = np.union1d(left, right)
        self._side_of, self._source = np.isin(self.targets, right).astype(int), context.poisson(self.targets)

    def events(self, left_hz: float, right_hz: float, start: int, stop: int) -> Events:
        return self._source.events(np.array([left_hz, right_hz]).take(self._side_of), start, stop)


@description
class ObjectEncoder(EyesEncoder):
    """Finds the bearing of what is dark in each eye, and drives that side's cells the harder the further out it is."""

    cells: Selection = Selection.of("cell_type=LC10a")
    full_at_deg: Positive = 30.0

    def build(self, context: Context) -> "ObjectRates":
        return ObjectRates(self, context)


class ObjectRates(BothSides):
    def __init__(self, spec: ObjectEncoder, context: Context):
        super().__init__(spec, context)
        self._spec = spec
        self._outward = [
            side * angles[:, 0] / math.radians(spec.full_at_deg)
            for side, angles in zip((1, -1), self.angles_rad, strict=True)
        ]

    def encode(self, observe: Observe, start: int, stop: int) -> Events:
        spec, rates_hz = self._spec, []
        for eye, outward in zip(spec.eyes, self._outward, strict=True):
            dark = outward[observe(eye) < spec.dark_below].tolist()
            rates_hz.append(spec.max_hz * min(max(math.fsum(dark) / len(dark), 0), 1) if dark else 0.0)
        return self.events(rates_hz[0], rates_hz[1], start, stop)


@description
class LoomingEncoder(EyesEncoder):
    """Measures how fast the dark area grows, less how fast it moves, and drives the darker side's cells with that."""

    cells: Selection = Selection.of("cell_type=LC4|LPLC2")
    gain_hz_per_deg_s: NonNegative = 0.3
    threshold_deg_s: float = 150.0
    motion_penalty: NonNegative = 2.0
    tau_ms: Positive = 20.0

    def build(self, context: Context) -> "LoomingRates":
        return LoomingRates(self, context)


class LoomingRates(BothSides):
    """One ray turning dark reads as hundreds of degrees a second, hence the smoothing and the motion penalty."""

    def __init__(self, spec: LoomingEncoder, context: Context):
        super().__init__(spec, context)
        self._spec, self._period_s = spec, spec.period.seconds
        self._share = 1 - math.exp(-self._period_s / (spec.tau_ms * 1e-3))
        azimuth, elevation = np.concatenate(self.angles_rad).T
        self._rays = np.column_stack(
            [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
        )
        self._areas_sr, self._n_left = _solid_angles(self._rays, len(self.angles_rad[0])), len(self.angles_rad[0])
        self._size_deg, self._centre, self._speeds_deg_s = 0.0, np.zeros(3), np.zeros(2)

    def encode(self, observe: Observe, start: int, stop: int) -> Events:
        spec = self._spec
        areas = self._areas_sr * (np.concatenate([observe(eye) for eye in spec.eyes]) < spec.dark_below)
        left_sr, right_sr = areas[: self._n_left].sum(), areas[self._n_left :].sum()
        size_deg = 2 * math.degrees(math.acos(max(1 - (left_sr + right_sr) / math.tau, -1)))
        centre = areas @ self._rays
        centre /= math.hypot(*centre) or 1
        changes_deg = (0.0, 0.0)
        if size_deg and self._size_deg:
            changes_deg = size_deg - self._size_deg, math.degrees(math.acos(min(max(centre @ self._centre, -1), 1)))
        self._speeds_deg_s += self._share * (np.divide(changes_deg, self._period_s) - self._speeds_deg_s)
        self._size_deg, self._centre = size_deg, centre
        expansion, motion = self._speeds_deg_s.tolist()
        rate_hz = spec.gain_hz_per_deg_s * (expansion - spec.motion_penalty * motion - spec.threshold_deg_s)
        rate_hz = min(max(rate_hz, 0), spec.max_hz)
        return self.events(rate_hz * (left_sr >= right_sr), rate_hz * (right_sr >= left_sr), start, stop)

    def get_state(self) -> State:
        return {
            "size_deg": np.array(self._size_deg),
            "centre": self._centre.copy(),
            "speeds_deg_s": self._speeds_deg_s.copy(),
        }

    def set_state(self, state: State) -> None:
        self._size_deg = float(state["size_deg"])
        self._centre, self._speeds_deg_s = state["centre"].copy(), state["speeds_deg_s"].copy()


def _solid_angles(rays: np.ndarray, n_left: int) -> np.ndarray:
    """Each ray's share of the sphere. Where the eyes overlap, only the eye on that side counts."""
    left = rays[:n_left]
    spacing_rad = math.acos(np.sort(left @ left[n_left // 2])[-2])
    off_axis = np.concatenate([np.arccos(np.clip(eye @ eye[len(eye) // 2], -1, 1)) for eye in (left, rays[n_left:])])
    on_own_side = np.where(np.arange(len(rays)) < n_left, rays[:, 1] >= 0, rays[:, 1] < 0)
    return math.sqrt(3) / 2 * spacing_rad**2 * np.sinc(off_axis / np.pi) * on_own_side
