"""The registered environments. Each takes `connectome=`, and any other argument of `LoopEnv`."""

import math
from typing import Any

from flyloop.studies.experiment import Experiment
from flyloop.studies.running import Loop

from .env import LoopEnv

_LC10A = {side: f"cell_type=LC10a,side={side}" for side in ("left", "right")}
_DESCENDING = {f"{name} {side}": f"cell_type={name},side={side}" for name in ("DNa01", "DNa02") for side in _LC10A}


def facing_the_target(loop: Loop) -> float:
    """1 with the target straight ahead, and -1 with it straight behind."""
    return 1 - 2 * abs(loop.body.observe("target_bearing_rad")) / math.pi


def has_fallen(loop: Loop) -> bool:
    return loop.body.observe("upright") < 0


def near_the_origin(loop: Loop) -> float:
    return 1 - min(abs(loop.body.observe("position")), 1)


def has_left_the_track(loop: Loop) -> bool:
    return abs(loop.body.observe("position")) > 2


class Task(LoopEnv):
    def __init__(self, **arguments: Any):
        own = self.arguments()
        settings = own.get("settings", {}) | dict(arguments.get("settings") or {})
        super().__init__(**own | arguments | {"settings": settings})

    def arguments(self) -> dict[str, Any]:
        raise NotImplementedError


class Track(Task):
    """The agent sees the target's bearing and stimulates each side's LC10a. Brain and body do the rest."""

    def arguments(self) -> dict[str, Any]:
        goal = {"reward": facing_the_target, "terminated": has_fallen}
        return goal | {"settings": {"encoders": {}}, "stimulate": _LC10A, "observe": ["target_bearing_rad"]}


class TrackDecoder(Task):
    """The eyes drive the brain. The agent reads four descending neurons, and sets the legs' drives."""

    def arguments(self) -> dict[str, Any]:
        goal = {"reward": facing_the_target, "terminated": has_fallen}
        drives = dict.fromkeys(("drive_left", "drive_right"), (0.4, 1.2))
        return goal | {"settings": {"decoders": {}}, "command": drives, "rates": _DESCENDING, "period": "50ms"}


class PointMass(Task):
    """The agent stimulates LC10a, so that the descending neurons push a point mass to the origin."""

    def arguments(self) -> dict[str, Any]:
        inputs = [
            {"cells": f"cell_type=DNa02,side={side}", "weight": sign * 0.05}
            for side, sign in (("left", 1), ("right", -1))
        ]
        experiment = Experiment.of(
            {
                "duration": "3s",
                "body": {"kind": "mock", "position": 1.0, "damping": 2.0},
                "decoders": {"push": {"kind": "rate", "command": "force", "inputs": inputs}},
            }
        )
        goal = {"reward": near_the_origin, "terminated": has_left_the_track}
        return goal | {
            "experiment": experiment,
            "stimulate": _LC10A,
            "observe": {"position": (-2.5, 2.5), "velocity": (-10, 10)},
        }
