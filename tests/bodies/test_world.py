"""A world is apart from the flies in it, and takes objects that flyloop does not know."""

import mujoco
import numpy as np
import pytest
from flyloop.bodies import Arena, ArenaObject, Fly, Motion, add_geom
from flyloop.bodies.engine.views import controls_of
from flyloop.bodies.flies import fly

from flyloop import InputError
from flyloop.ports import description
from flyloop.testing import check_body
from tests.bodies.test_fly import EVERYTHING, walk


@description
class HummingFruit(ArenaObject):
    """Something for every sense, to the fly's left."""

    has_taste = True
    makes_sound = True

    def motion(self, seed):
        return Motion(start=(0, 10, 0))

    def add_geoms(self, spec, body):
        add_geom(body, size=(3, 0, 0), rgba=(0, 0, 0, 1))

    def outline(self):
        return {"circle": [0, 10, 3]}

    @property
    def odour_name(self):
        return "banana"

    def concentration_at(self, x_mm, y_mm, wind_mm_s):
        return 1 / (1 + abs(y_mm - 10))

    def taste_at(self, taste, x_mm, y_mm):
        return 0.25 if taste == "sugar" else 0.0

    def level_at(self, tick):
        return 1.0


@description
class SoundFromNowhere(HummingFruit):
    def motion(self, seed):
        return None


def test_an_object_from_outside_reaches_every_sense():
    spec = Fly(arena=Arena(objects=[HummingFruit(name="fruit")]))
    check_body(spec)
    body = spec.build(0)
    assert body.observe("eye_left").min() == 0 < body.observe("eye_right").min()
    assert body.observe("banana_left") > body.observe("banana_right") > 0
    assert body.observe("vibration_left") > body.observe("vibration_right") > 0
    assert (body.observe("taste_sugar"), body.observe("taste_bitter")) == (0.25, 0)
    assert body.observe("fruit_bearing_rad") == pytest.approx(np.pi / 2)
    assert body.scene() == [{"circle": [0, 10, 3]}]


def test_a_sound_needs_a_place():
    with pytest.raises(InputError, match="must say where it is"):
        Fly(arena=Arena(objects=[SoundFromNowhere()])).build(0)


def test_the_scene_has_what_stays_in_its_place():
    objects = [
        {"kind": "wall", "start_mm": [6, -2], "end_mm": [6, 2]},
        {"kind": "pillar", "position_mm": [9, 9]},
        {"kind": "pillar", "position_mm": [-9, 9], "velocity_mm_s": [1, 0]},
        *EVERYTHING,
    ]
    assert Fly(arena={"objects": objects}).build(0).scene() == [
        {"line": [6, -2, 6, 2]},
        {"circle": [9, 9, 1.5]},
        {"circle": [1, 0, 3]},
        {"circle": [1, 4, 3]},
    ]


def test_a_fly_need_not_come_first_in_its_model(monkeypatch):
    empty_spec = fly._empty_spec

    def spec_with_other_things(timestep_s):
        spec = empty_spec(timestep_s)
        spec.worldbody.add_body(mocap=True)
        other = spec.worldbody.add_body(pos=(-90, 0, 9))
        other.add_geom(size=(0.1, 0, 0), mass=1e-4, conaffinity=0)
        other.add_joint(name="other")
        spec.add_actuator(name="other", target="other", trntype=mujoco.mjtTrn.mjTRN_JOINT)
        return spec

    def after_a_turn_and_a_jump():
        body = Fly(arena={"objects": ["target", "looming"]}).build(0)
        walk(body, 100, left=0.4, right=1.2)
        return walk(body, 40, jump=1, proboscis=1)

    first = after_a_turn_and_a_jump()
    monkeypatch.setattr(fly, "_empty_spec", spec_with_other_things)
    monkeypatch.setattr(fly, "_compiled", fly._compiled.__wrapped__)
    second = after_a_turn_and_a_jump()
    assert second.model.nq == first.model.nq + 1
    for name in first.signals:
        assert second.observe(name) == pytest.approx(first.observe(name), abs=1e-3), name


def test_actuators_out_of_order_give_no_view():
    body = Fly().build(0)
    with pytest.raises(InputError, match="must follow each other"):
        controls_of(body.model, body.data, ["proboscis", "left_front_yaw"])
