"""Learns to steer from four descending neurons, with the cross-entropy method, through the Gymnasium env."""

import gymnasium
import numpy as np
from common import options

import flyloop  # noqa: F401  (registers the envs)

env = gymnasium.make("flyloop/TrackDecoder-v0", connectome=options(__doc__).connectome)
random = np.random.default_rng(0)


def mean_reward(policy, seeds):
    rewards = []
    for seed in seeds:
        (rates_hz, _), done = env.reset(seed=seed), False
        while not done:
            rates_hz, reward, terminated, truncated, _ = env.step(policy(rates_hz))
            rewards.append(reward)
            done = terminated or truncated
    return np.mean(rewards)


def readout(weights):
    return lambda rates_hz: np.tanh(weights @ rates_hz / 50).astype(np.float32)


mean, spread = np.zeros((2, 4)), np.ones((2, 4))
for generation in range(6):
    candidates = random.normal(mean, spread, (16, 2, 4))
    scores = np.array([mean_reward(readout(weights), (2 * generation, 2 * generation + 1)) for weights in candidates])
    best = candidates[np.argsort(scores)[-4:]]
    mean, spread = best.mean(axis=0), best.std(axis=0) + 0.1
    print(f"generation {generation}: best reward {scores.max():.2f}")

unseen = range(1000, 1016)
learned, chance = (
    mean_reward(readout(mean), unseen),
    mean_reward(lambda _: random.uniform(-1, 1, 2).astype(np.float32), unseen),
)
print(f"On {len(unseen)} unseen seeds, the reward per step is {learned:.2f} learned and {chance:.2f} at random.")
