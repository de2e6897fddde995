"""Any Gymnasium environment as a body, so that a spiking brain can play it."""

import importlib
from contextlib import suppress
from typing import Any

import attrs
import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.spaces import Box, Discrete

from flyloop.ports import BodySpec, Duration, InputError, Signal, State, UnavailableError, description, is_from_library

_MOST_RECORDED_ITEMS = 64  # the items of a longer observation are recorded only on request


@description
class GymnasiumBody(BodySpec):
    """One step of the environment each period. An episode that ends is followed by the next.

    The commands are `action[k]`: a Box's items, or a score for each discrete action, of which the highest wins. The
    signals are `observation`, its items `observation[k]`, `reward`, `episode` and `episode_return`. It cannot save its
    state.

    Args:
        env: The environment's id, such as `CartPole-v1`, or `module:id` if a module must be imported to register it.
        options: Further keywords for `gymnasium.make`.
        period: How much of the brain's time one step of the environment takes.
    """

    env: str
    options: dict[str, Any] = attrs.field(factory=dict)
    period: Duration = Duration("20ms")

    def named_code(self) -> list[Any]:
        with suppress(gymnasium.error.Error, ImportError, AttributeError):  # `build` says what is wrong
            module, _, name = self.env.rpartition(":")
            if module:
                importlib.import_module(module)
            maker: Any = gymnasium.spec(name).entry_point
            maker = maker if callable(maker) else load_env_creator(maker)
            return [] if is_from_library(maker.__module__) else [maker]
        return []

    def build(self, seed: int) -> "Player":
        try:
            env = gymnasium.make(self.env, **self.options)
        except (gymnasium.error.Error, TypeError, ImportError) as error:
            raise InputError(f"env: {error}") from None
        return Player(env, seed)


class Player:
    """The running body for an `env`, whose first episode starts from `seed`."""

    def __init__(self, env: gymnasium.Env, seed: int):
        actions = env.action_space
        observations = gymnasium.spaces.flatten_space(env.observation_space)
        if not isinstance(actions, Box | Discrete) or not isinstance(observations, Box):
            raise InputError(
                f"env: actions must be a Box or Discrete, and observations of a fixed size; not {actions}."
            )
        self.env = env
        self._actions = actions
        self.commands = {f"action[{k}]": 0.0 for k in range(gymnasium.spaces.flatdim(actions))}

        self.signals = {"observation": Signal(observations.shape, recorded=False)}
        self._items = {f"observation[{k}]": k for k in range(observations.shape[0])}
        are_few = len(self._items) <= _MOST_RECORDED_ITEMS
        for name, low, high in zip(self._items, observations.low, observations.high, strict=True):
            self.signals[name] = Signal(low=float(low), high=float(high), recorded=are_few)
        self._scores = {"reward": 0.0, "episode": 0.0, "episode_return": 0.0}
        self.signals |= dict.fromkeys(self._scores, Signal())

        observation, _info = env.reset(seed=seed)
        self._see(observation)

    def _see(self, observation: Any) -> None:
        self._observation = np.array(gymnasium.spaces.flatten(self.env.observation_space, observation), float)

    def observe(self, signal: str) -> Any:
        """The present value of the `signal` of that name."""
        if signal == "observation":
            return self._observation.copy()
        if signal in self._scores:
            return self._scores[signal]
        return self._observation.item(self._items[signal])

    def advance(self, commands: np.ndarray, periods: int) -> None:
        """Take the action that the `commands` stand for, once in each of the `periods`."""
        space = self._actions
        scores = self._scores
        for _ in range(periods):
            if isinstance(space, Discrete):
                action: Any = int(space.start + commands.argmax())
            else:
                action = commands.reshape(space.shape).clip(space.low, space.high).astype(space.dtype)
            observation, reward, terminated, truncated, _info = self.env.step(action)
            scores["reward"] = float(reward)
            scores["episode_return"] += float(reward)
            if terminated or truncated:
                observation, _info = self.env.reset()
                scores["episode"] += 1
                scores["episode_return"] = 0.0
            self._see(observation)

    def close(self) -> None:
        """Close the environment."""
        self.env.close()

    def get_state(self) -> State:
        raise UnavailableError("a Gymnasium environment has no standard way to save its state.")

    def set_state(self, state: State) -> None:
        raise UnavailableError("a Gymnasium environment has no standard way to restore its state.")
