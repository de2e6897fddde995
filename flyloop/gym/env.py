"""Any experiment as a Gymnasium environment. The agent is one more encoder or decoder of the same loop."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from flyloop.base.clock import Duration, UsualPeriod
from flyloop.base.errors import DivergedError, InputError, UnavailableError, blame, unknown
from flyloop.connectomes.selection import SelectionLike
from flyloop.ports.abilities import Renderable
from flyloop.studies.experiment import Experiment
from flyloop.studies.running import Loop

from .agent import AgentCommands, AgentInput, Bounds
from .screen import Screen

AGENT, _USUAL_STEP = "agent", UsualPeriod("10ms")


class LoopEnv(gymnasium.Env):
    """An episode is a run of `experiment`, truncated at its duration. `loop` is the running loop.

    The action has an item from 0 to 1 for each group in `stimulate`, which scales `max_rate_hz`, and then one
    from -1 to 1 for each of `command`, which spans its (low, high). Items outside are clipped.
    The observation has the signals in `observe`, flattened and clipped to any bounds given with them, and
    then the mean rate in Hz of each group in `rates` over the last step.
    `reward` and `terminated` are called with the loop after each step. `settings` change the experiment.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": 100}  # noqa: RUF012

    def __init__(
        self,
        experiment: Experiment | str | Path = "track",
        *,
        stimulate: "Mapping[str, SelectionLike] | None" = None,
        command: Mapping[str, Bounds] | None = None,
        observe: Sequence[str] | Mapping[str, Bounds | None] = (),
        rates: "Mapping[str, SelectionLike] | None" = None,
        reward: Callable[[Loop], float] | None = None,
        terminated: Callable[[Loop], bool] | None = None,
        period: str | Duration = _USUAL_STEP,
        latency: str = "0ms",
        max_rate_hz: float = 150.0,
        connectome: Any = None,
        settings: Mapping[str, Any] | None = None,
        render_mode: str | None = None,
    ):
        if not (stimulate or command) or not (observe or rates):
            raise InputError("an env needs an action (stimulate or command) and an observation (observe or rates).")
        for name, given in {"stimulate": stimulate, "command": command, "rates": rates}.items():
            if given and not isinstance(given, Mapping):
                raise InputError(f"{name}: must map names to {'(low, high)' if name == 'command' else 'selections'}.")
        if not all(each is None or callable(each) for each in (reward, terminated)):
            raise InputError("reward and terminated must be functions of the loop.")
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render_mode", render_mode, self.metadata["render_modes"])
        experiment = experiment if isinstance(experiment, Experiment) else Experiment.load(experiment)
        if connectome is not None and "connectome" in (settings or {}):
            raise InputError("connectome is given twice: as an argument, and in settings.")
        experiment = experiment.with_settings(
            {**({} if connectome is None else {"connectome": connectome}), **(settings or {})}
        )
        if AGENT in experiment.encoders | experiment.decoders:
            raise InputError(f"the experiment has a part named {AGENT!r}, a name that the env needs. Rename it.")
        agent: dict[str, Any] = {}
        if stimulate:
            keys: dict[str, Any] = {
                "groups": stimulate,
                "max_rate_hz": max_rate_hz,
                "period": period,
                "latency": latency,
            }
            agent[f"encoders.{AGENT}"] = AgentInput(**keys)
        if command:
            keys = {"ranges": command, "period": period}
            agent[f"decoders.{AGENT}"] = AgentCommands(**keys)
        self.experiment, self.render_mode = experiment.with_settings(agent), render_mode
        self.loop = self.experiment.build()
        self._period = (self.loop.schedule.encoders | self.loop.schedule.decoders)[AGENT].period
        self._reward, self._terminated = reward, terminated
        self.metadata = self.metadata | {"render_fps": float(self.loop.clock.ticks_per_s / self._period)}
        self._n_stimuli, self._refusal = len(stimulate or ()), "call reset before the first step."
        self._screen: Screen | None = None
        lows = np.array([0] * self._n_stimuli + [-1] * len(command or ()), np.float32)
        self.action_space = Box(lows, np.ones_like(lows))
        self._action_lows = lows.tolist()
        self._set_up_observation(observe, rates or {})
        if render_mode and not isinstance(self.loop.body, Renderable):
            raise UnavailableError("this body cannot be drawn.")

    def _set_up_observation(
        self, observe: Sequence[str] | Mapping[str, Bounds | None], rates: Mapping[str, Any]
    ) -> None:
        given = (
            observe
            if isinstance(observe, Mapping)
            else dict.fromkeys([observe] if isinstance(observe, str) else observe)
        )
        self._signals: list[tuple[str, int | slice]] = []
        bounds: list[Bounds] = []
        for name, own in given.items():
            with blame("observe"):
                signal = self.loop.context(AGENT).signal(name)
            size = int(np.prod(signal.shape))
            self._signals.append((name, slice(len(bounds), len(bounds) + size) if signal.shape else len(bounds)))
            bounds += [own or (signal.low, signal.high)] * size
        with blame("rates"):
            groups = [self.loop.graph.select(cells) for cells in rates.values()]
        self._first_rate = len(bounds)
        self._hz_per_spike = np.zeros((self.loop.graph.n_neurons, len(groups)), np.float32)
        for k, cells in enumerate(groups):
            self._hz_per_spike[cells, k] = 1 / (len(cells) * self._period * self.loop.clock.tick_s)
        self._low, self._high = np.array(bounds + [(0, self.loop.clock.max_rate_hz)] * len(groups), np.float32).T.copy()
        self.observation_space = Box(self._low, self._high)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        """Builds the loop anew, so nothing of an earlier episode is left. `seed` is the experiment's."""
        super().reset(seed=seed)
        if options:
            raise InputError("reset takes no options.")
        self.loop = self.experiment.with_settings(
            {"seed": int(self.np_random.integers(2**31)) if seed is None else seed}
        ).build(self.loop.graph)
        self._refusal = ""
        return self._observation(), {"tick": 0}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        """The action is in place before the decoders and encoders of this tick run."""
        if self._refusal:
            raise UnavailableError(self._refusal)
        loop, action = self.loop, self._checked(action)
        if self._n_stimuli:
            loop.encoders[AGENT].action = action[: self._n_stimuli]
        if self._n_stimuli < len(action):
            loop.decoders[AGENT].action = action[self._n_stimuli :]
        try:
            loop.advance_to(loop.tick + self._period)
        except DivergedError:
            self._refusal = "the episode has diverged. Call reset."
            raise
        reward = float(self._reward(loop)) if self._reward else 0.0
        terminated = bool(self._terminated and self._terminated(loop))
        truncated = loop.tick >= self.experiment.duration
        if terminated or truncated:
            self._refusal = "the episode has ended. Call reset."
        return self._observation(), reward, terminated, truncated, {"tick": loop.tick}

    def _checked(self, action: Any) -> np.ndarray:
        try:
            action = np.asarray(action, float)
        except (TypeError, ValueError):
            raise InputError(f"the action must be numbers, not {action!r}.") from None
        if action.shape != self.action_space.shape:
            raise InputError(f"the action must have shape {self.action_space.shape}, not {action.shape}.")
        values = action.tolist()
        if any(value - value != 0 for value in values):
            raise InputError(f"the action must be finite, not {values}.")
        return np.array([min(max(value, low), 1.0) for value, low in zip(values, self._action_lows, strict=True)])

    def _observation(self) -> np.ndarray:
        observation, observe = np.empty(len(self._low), np.float32), self.loop.body.observe
        for name, place in self._signals:
            observation[place] = observe(name) if isinstance(place, int) else np.ravel(observe(name))
        if self._first_rate < len(observation):
            observation[self._first_rate :] = np.add.reduce(self._hz_per_spike.take(self.loop.transmitted.neurons, 0))
        if self.render_mode == "human":
            self.render()
        return np.minimum(np.maximum(observation, self._low), self._high)

    def render(self) -> Any:
        """`human` shows the same pictures in a window."""
        if self.render_mode is None:
            return None
        picture = self.loop.body.render()  # type: ignore[attr-defined]
        if self.render_mode == "rgb_array":
            return picture
        self._screen = self._screen or Screen(self.metadata["render_fps"])
        self._screen.show(picture)
        return None

    def close(self) -> None:
        if self._screen:
            self._screen.close()
        self._screen = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_screen": None}
