"""The Gymnasium environments."""

import copy
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env

from flyloop import Experiment, FlyloopError, InputError, LoopEnv
from tests.helpers import mock_experiment, state_digest

NAMES = ["flyloop/Track-v0", "flyloop/TrackDecoder-v0", "flyloop/PointMass-v0"]
every_env = pytest.mark.parametrize("name", NAMES)


def episode(env, steps, seed=0):
    actions = np.random.default_rng(seed).uniform(0, 1, (steps, *env.action_space.shape)).astype(np.float32)
    return [(observation.tolist(), reward) for observation, reward, *_ in map(env.step, actions)]


@pytest.mark.parametrize("draws", [False, pytest.param(True, marks=pytest.mark.slow)])
@every_env
def test_gymnasiums_own_checks(name, draws, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make(name).unwrapped, skip_render_check=not draws)
        env = gymnasium.make(name, settings={"duration": "0.1s"})
        for wrap in (
            wrappers.RecordEpisodeStatistics,
            wrappers.NormalizeObservation,
            wrappers.ClipAction,
            wrappers.Autoreset,
        ):
            env = wrap(env)
        env = wrappers.FrameStackObservation(env, 3)
        env.reset(seed=0)
        assert len(episode(env, 25)) == 25


@pytest.mark.slow
@every_env
def test_sync_and_async_vector_envs_agree(name):
    results = []
    for mode, options in (("sync", {}), ("async", {}), ("async", {"context": "spawn"})):
        envs = gymnasium.make_vec(
            name, 2, vectorization_mode=mode, vector_kwargs=options, settings={"duration": "0.2s"}
        )
        envs.reset(seed=5)
        results.append([(observations, rewards.tolist()) for observations, rewards in episode(envs, 30)])
        envs.close()
    in_turn, forked, spawned = results
    assert in_turn == forked == spawned


@every_env
def test_reset_forgets_everything_and_copies_carry_the_state(name):
    env = gymnasium.make(name)
    env.reset(seed=3)
    first = episode(env, 20)
    copied = copy.deepcopy(env)
    unpickled = pickle.loads(pickle.dumps(env))
    assert copied.unwrapped.loop.graph is unpickled.unwrapped.loop.graph is env.unwrapped.loop.graph
    assert episode(env, 20, seed=1) == episode(copied, 20, seed=1) == episode(unpickled, 20, seed=1)
    env.reset()
    assert episode(env, 20) != first
    env.reset(seed=3)
    assert episode(env, 20) == first


@pytest.mark.parametrize("action", [[np.nan, 0], [np.inf, 0], [0.5], [[0, 0]], "up", None])
def test_a_wrong_action_changes_nothing(action):
    env = gymnasium.make(NAMES[0]).unwrapped
    env.reset(seed=0)
    before = state_digest(env.loop)
    with pytest.raises(InputError, match="action"):
        env.step(action)
    assert state_digest(env.loop) == before


def test_endings():
    env = gymnasium.make("flyloop/PointMass-v0").unwrapped
    for action, leaves_the_track in (([0, 0], False), ([1, 0], True)):
        env.reset(seed=0)
        terminated = truncated = False
        while not (terminated or truncated):
            _, _, terminated, truncated, _ = env.step(action)
        assert terminated == leaves_the_track
        assert truncated != leaves_the_track
        with pytest.raises(FlyloopError, match="has ended"):
            env.step(action)


def test_actions_obey_the_timing_rule():
    cells = {"left": "cell_type=LC10a,side=left"}
    env = LoopEnv(
        mock_experiment(encoders={}, decoders={}),
        stimulate=cells,
        command={"force": (0, 4)},
        rates=cells,
        observe=["velocity"],
        latency="13ms",
        max_rate_hz=10_000,
    )
    env.reset(seed=0)
    (velocity, rate_hz), *_ = env.step([1, 0])
    assert velocity == pytest.approx(0.02, rel=0.02)
    assert rate_hz == 0
    (_, rate_hz), *_ = env.step([0, -1])
    assert rate_hz == pytest.approx(3500)  # every other tick from 131 to 199
    assert env.loop.transmitted.ticks[0] == 131


def test_the_brain_steers_for_a_simple_agent():
    env = gymnasium.make("flyloop/Track-v0")

    def total_reward(gain):
        (bearing,), _ = env.reset(seed=1)
        total = 0
        for _ in range(300):
            (bearing,), reward, *_ = env.step(np.float32([gain * bearing, -gain * bearing]))
            total += reward
        return total

    assert total_reward(gain=3) > 240
    assert total_reward(gain=0) < 100


def test_eye_images_as_observations():
    env = LoopEnv(
        Experiment.load("track", decoders={}), command={"drive_left": (0, 1)}, observe=["eye_left", "eye_right"]
    )
    observation, _ = env.reset(seed=0)
    assert observation in env.observation_space
    left_eye, right_eye = np.split(observation, [721])
    assert left_eye.min() < 0.1 < right_eye.min()
