"""The built-in fly, its senses and its arena."""

import numpy as np
import pytest
from flyloop.bodies import Fly

from flyloop.testing import check_body

EVERYTHING = [
    {"kind": "target"},
    {"kind": "looming", "contact_at": "0.1s"},
    {"kind": "ball", "position_mm": [9, 9, 9], "velocity_mm_s": [1, 0, 0]},
    {"kind": "bumps"},
    {"kind": "taste", "position_mm": [1, 0], "sugar": 1},
    {"kind": "odour", "position_mm": [1, 4]},
    {"kind": "speaker"},
]


def fly(*objects, seed=0, **arena):
    return Fly(arena={"objects": objects, **arena}).build(seed)


def walk(body, periods, left=1.0, right=1.0, jump=0.0, proboscis=0.0):
    body.advance(np.array([left, right, jump, proboscis]), periods)
    return body


def measure_gait(body, drive):
    """Speed in mm/s, turn rate in °/s and height in mm, over whole steps."""
    walk(body, 500, *drive)
    poses = []
    for _ in range(13):
        walk(body, 83, *drive)  # one step at 12 Hz
        poses.append([body.observe(name) for name in ("x_mm", "y_mm", "z_mm", "heading_rad")])
    x, y, z, heading = np.transpose(poses)
    speed_mm_s = np.hypot(np.diff(x), np.diff(y)).mean() / 0.083
    turn_deg_s = np.degrees(np.diff(np.unwrap(heading)).mean()) / 0.083
    return speed_mm_s, turn_deg_s, z.mean()


def test_contract():
    check_body(Fly(arena={"objects": EVERYTHING, "wind_mm_s": [20, 0]}))


@pytest.mark.parametrize(
    ("drive", "speed", "turn"),
    [((1, 1), 14.4, 0), ((0.4, 1.2), 11.4, 152), ((1.2, 0.4), 11.4, -152), ((-1, 1), 0, 370), ((0, 0), 0, 0)],
)
def test_gait(drive, speed, turn):
    speed_mm_s, turn_deg_s, _height_mm = measure_gait(fly(), drive)
    assert speed_mm_s == pytest.approx(speed, abs=0.3)
    assert turn_deg_s == pytest.approx(turn, abs=4)


def test_it_jumps_lands_and_stops_to_feed():
    body = walk(walk(fly(), 200), 1, jump=1)
    assert max(walk(body, 1).observe("z_mm") for _ in range(60)) > 2
    assert walk(body, 300).observe("upright") > 0.99
    assert walk(body, 300, proboscis=1).observe("proboscis_extension") > 0.95
    assert body.observe("speed_mm_s") < 0.1


@pytest.mark.parametrize(("seed", "near", "far"), [(0, "eye_left", "eye_right"), (1, "eye_right", "eye_left")])
def test_the_eyes_see_the_target_where_it_is(seed, near, far):
    body = walk(fly({"kind": "target"}, seed=seed), 40)
    azimuths, _elevations = body.signals[near].directions_rad.T
    is_dark = body.observe(near) < 0.25
    assert azimuths[is_dark].mean() == pytest.approx(body.observe("target_bearing_rad"), abs=0.1)
    assert body.observe(far).min() > 0.25


@pytest.mark.parametrize(
    "obstacle",
    [
        {"kind": "wall", "start_mm": [6, -20], "end_mm": [6, 20]},
        {"kind": "pillar", "position_mm": [25, 0], "radius_mm": 20},
    ],
)
def test_obstacles_stop_it(obstacle):
    assert 2 < walk(fly(obstacle), 700).observe("x_mm") < 5


def test_bumps_lift_it_and_wind_pushes_it():
    body = fly({"kind": "bumps", "height_mm": 0.4})
    assert max(walk(body, 50).observe("z_mm") for _ in range(30)) > 1.1
    assert walk(fly(wind_mm_s=[0, 800]), 200, 0, 0).observe("y_mm") > 0.001


def test_legs_carry_its_weight():
    body = walk(fly(), 300, 0, 0)
    assert body.observe("leg_load_un").sum() == pytest.approx(1.017e-3 * 9810, rel=0.01)
    assert body.observe("leg_contact").tolist() == [1] * 6
    patterns = {tuple(walk(body, 1).observe("leg_contact")) for _ in range(400)}
    assert {(1, 0, 1, 0, 1, 0), (0, 1, 0, 1, 0, 1)} <= patterns


def test_taste_smell_and_hearing_depend_on_where_it_is():
    body = fly(
        {"kind": "taste", "position_mm": [8, 0], "bitter": 0.5},
        {"kind": "odour", "odour": "vinegar", "position_mm": [0, 6]},
        {"kind": "speaker", "side": "right"},
    )
    assert body.observe("vinegar_left") > body.observe("vinegar_right") > 0
    assert body.observe("vibration_right") > body.observe("vibration_left") > 0
    assert body.observe("taste_bitter") == 0
    assert walk(body, 10).observe("vibration_right") == 0  # between two pulses
    assert walk(body, 500).observe("taste_bitter") == 0.5
    assert body.observe("taste_sugar") == 0
    downwind, upwind = (
        fly({"kind": "odour", "position_mm": [-20, 0]}, wind_mm_s=[wind, 0]).observe("odour_left") for wind in (50, -50)
    )
    assert downwind > 0.5 > 1e-6 > upwind


@pytest.mark.slow
def test_ten_minutes_of_random_commands_among_obstacles():
    random = np.random.default_rng(0)
    corners = [(-25, -25), (25, -25), (25, 25), (-25, 25)]
    walls = [{"kind": "wall", "start_mm": corners[k - 1], "end_mm": corners[k]} for k in range(4)]
    pillars = [{"kind": "pillar", "position_mm": (x, y)} for x in (-15, -5, 5, 15) for y in (-15, -5, 5, 15)]
    body = fly(*walls, *pillars)
    for _ in range(2000):
        commands = (*random.uniform(-0.6, 1.2, 2), float(random.random() < 0.05), float(random.random() < 0.05))
        for _ in range(30):
            assert walk(body, 10, *commands).observe("upright") > 0.5
            assert body.observe("z_mm") > 0.5
