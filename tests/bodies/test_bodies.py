"""The point mass, users' own MuJoCo models, and Gymnasium environments as bodies."""

import mujoco
import numpy as np
import pytest
from flyloop.bodies import GymnasiumBody, MockBody, MujocoBody

from flyloop import DivergedError, Experiment, InputError, LoopEnv, MissingFileError, Run, sweep
from flyloop.testing import check_body

ARM = """
<mujoco>
  <option timestep="0.0005"/>
  <worldbody>
    <geom type="plane" size="1 1 1"/>
    <body name="arm" pos="0 0 0.08">
      <joint name="elbow" axis="0 1 0"/>
      <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.02"/>
      <site name="tip" pos="0.3 0 0"/>
    </body>
  </worldbody>
  <actuator><motor name="muscle" joint="elbow" gear="5"/></actuator>
  <sensor><jointpos name="elbow" joint="elbow"/><accelerometer name="jolt" site="tip"/></sensor>
</mujoco>
"""


@pytest.mark.parametrize(
    "make",
    [
        lambda: MockBody(stiffness=3, damping=1),
        lambda: MujocoBody(model=ARM, period="20ms"),
        lambda: GymnasiumBody(env="CartPole-v1"),
        lambda: GymnasiumBody(env="Pendulum-v1"),
    ],
)
def test_contract(make):
    check_body(make())


def test_the_point_mass_obeys_newton():
    body = MockBody(mass=2).build(0)
    body.advance(np.array([4.0]), 1000)
    assert [body.observe("velocity"), body.observe("position")] == pytest.approx([2, 1], rel=0.002)


def test_a_file_text_and_a_spec_give_one_body_with_fresh_sensors(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    angles = set()
    for model in (tmp_path / "arm.xml", ARM, mujoco.MjSpec.from_string(ARM)):
        body = MujocoBody(model=model).build(0)
        body.advance(np.array([-1.0]), 20)
        assert body.commands == {"muscle": 0}
        assert body.observe("jolt")[2] == body.observe("jolt[2]") != 0
        angles |= {body.observe("elbow"), body.observe("elbow.position")}
    assert len(angles) == 1
    assert angles.pop() < 0


def test_divergence_is_an_error_that_leaves_no_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    body = MujocoBody(model=ARM).build(0)
    body.advance(np.zeros(1), 3)
    with pytest.raises(DivergedError, match="from tick 30"):
        body.advance(np.array([1e9]), 5)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("timestep", "period"), [(None, 20), (0.005, 50), (0.0004, 20), (0.0005, 10)])
def test_periods_that_are_not_stated_follow_the_timestep(timestep, period, tmp_path):
    model = ARM.replace('timestep="0.0005"', f'timestep="{timestep}"' if timestep else "")
    sense = {"kind": "rate", "signal": "elbow", "cells": "cell_type=LC10a"}
    experiment = Experiment(
        body=MujocoBody(model=model),
        encoders={"usual": sense, "stated": sense | {"period": "10ms"}},
        decoders={"out": {"kind": "trigger", "cells": "cell_type=DNa02", "command": "muscle"}},
    )
    schedule = experiment.build().schedule
    assert schedule.body_period == schedule.encoders["usual"].period == schedule.decoders["out"].period == period
    assert schedule.encoders["stated"].period == 100
    assert Experiment.of(experiment.to_dict()).schedule == schedule
    assert experiment.with_settings({"body.model": ARM}).schedule.decoders["out"].period == 10
    assert experiment.with_settings({"body.model": ARM, "body.period": "1ms"}).schedule.decoders["out"].period == 10
    as_the_body = experiment.with_settings({"encoders.stated.period": experiment.body.period})
    assert as_the_body.schedule.encoders["stated"].period == period
    if period == 20:
        sweep(experiment.with_settings({"duration": "20ms"}), {"body": [MujocoBody(model=ARM)]}, tmp_path, report=False)
        assert Run(next(tmp_path.glob("jobs/*"))).manifest["experiment"]["decoders"]["out"]["period"] == "1ms"
    for stated in ({"encoders.usual.period": "0.3ms"}, {"body.period": "3ms"}):
        with pytest.raises(InputError, match="no positive multiple of the body's period"):
            experiment.with_settings(stated)


def test_an_odd_timestep_fits_the_envs_step_and_the_last_row(tmp_path):
    model = ARM.replace("0.0005", "0.003")
    experiment = Experiment(
        body=MujocoBody(model=model), duration="57ms", measures={"end": {"signal": "elbow", "statistic": "final"}}
    )
    env = LoopEnv(experiment, command={"muscle": (-1, 1)}, observe=["elbow"])
    env.reset()
    assert env.step([0])[-1] == {"tick": 120}
    loop = experiment.build()
    loop.advance_to(570)
    assert experiment.run(tmp_path, report=False).summary["end"] == loop.observe("elbow")


def test_bad_models():
    with pytest.raises(
        InputError, match=r"1.2ms is no multiple of the model's timestep, 0.5ms. The nearest that would do is 1ms"
    ):
        MujocoBody(model=ARM, period="1.2ms").build(0)
    with pytest.raises(InputError, match="cannot compile"):
        MujocoBody(model=ARM.replace("capsule", "banana"))
    with pytest.raises(MissingFileError):
        MujocoBody(model="nothing.xml").build(0)
    with pytest.raises(InputError, match="CartPole"):
        GymnasiumBody(env="CartPol-v1").build(0)
