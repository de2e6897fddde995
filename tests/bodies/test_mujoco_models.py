"""MuJoCo models that use its less common features."""

import re

import pytest
from flyloop.bodies import MujocoBody

from flyloop import Experiment, InputError, Push
from flyloop.testing import check_body

BALL = '<body pos="{} 0 0"><freejoint/><geom size="0.1" mass="1"/></body>'
LEG = '<worldbody><body><joint name="knee" type="{}" damping="0.3"/><geom size="0.1" pos="0.2 0 0"/></body></worldbody>'


def experiment(content, **body):
    return Experiment(body=MujocoBody(model=f"<mujoco>{content}</mujoco>", **body), duration="0.2s")


def test_a_model_that_may_sleep_forks_and_resumes(tmp_path):
    crate = experiment(
        '<option sleep_tolerance="0.01"><flag sleep="enable"/></option><worldbody><geom type="plane" size="2 2 1"/>'
        '<body pos="0 0 0.1"><freejoint/><geom type="box" size="0.1 0.1 0.1"/></body></worldbody>'
    )
    loop = crate.build()
    restored = crate.build()
    loop.advance_to(2000)
    loop.checkpoint(tmp_path / "loop.npz")
    restored.restore(tmp_path / "loop.npz")
    loops = [loop, restored, loop.fork()]
    for each in loops:
        each.advance_to(10_000)
    assert len({each.observe("joint0.position[2]") for each in loops}) == 1
    assert "sleep flag is turned off" in crate.run(tmp_path / "run", report=False).manifest["notes"][-1]


@pytest.mark.parametrize(("part", "moved"), [(None, 0), ("body2", 1), (2, 1), ("3", 2)])
def test_unnamed_bodies_are_pushed_by_number(part, moved):
    loop = experiment(f"<worldbody>{''.join(map(BALL.format, range(3)))}</worldbody>").build()
    loop.intervene(Push(at="0s", duration="10ms", force=(0, 1, 0), part=part))
    loop.advance_to(100)
    assert [k for k in range(3) if loop.observe(f"joint{k}.velocity[1]")] == [moved]


@pytest.mark.parametrize("keyframe", [1, "1", "keyframe1"])
def test_unnamed_keyframes(keyframe):
    keys = '<keyframe><key qpos="0.1"/><key qpos="0.2"/></keyframe>'
    assert experiment(LEG.format("hinge") + keys, keyframe=keyframe).build().observe("knee.position") == 0.2
    with pytest.raises(InputError, match="Known: keyframe0, keyframe1"):
        experiment(LEG.format("hinge") + keys, keyframe=2).build()


@pytest.mark.parametrize(
    ("joint", "actuator", "commands"),
    [
        ("hinge", '<pid name="servo" joint="knee" kp="5" kv="0.2"/>', ["servo[0]", "servo[1]"]),
        ("ball", '<orientation joint="knee" kp="1"/>', [f"actuator0[{k}]" for k in range(3)]),
    ],
)
def test_actuators_with_several_inputs(tmp_path, joint, actuator, commands):
    leg = experiment(LEG.format(joint) + f'<actuator>{actuator}<motor name="last" joint="knee"/></actuator>')
    assert leg.run(tmp_path, report=False).table("commands").column_names == ["tick", *commands, "last"]
    check_body(leg.body)


@pytest.mark.parametrize("period", [{}, {"period": "12.5ms"}, {"period": "10ms"}])
@pytest.mark.parametrize("timestep", ["0.00417", "0.004167", "0.004166667", "0.00390625", "0.000333"])
def test_a_timestep_that_fits_no_short_period_is_refused_with_advice_that_works(timestep, period):
    with pytest.raises(InputError, match="closed only rarely") as refusal:
        experiment(f'<option timestep="{timestep}"/>', **period).build()
    advised = re.findall(r'timestep="[^"]+"', str(refusal.value))
    assert advised
    for attribute in advised:
        assert experiment(f"<option {attribute}/>", **period).build().schedule.body_period <= 250
