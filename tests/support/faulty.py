"""A small Gymnasium game that can be given one fault, or a healthy trait that resembles one."""

from collections import deque

import gymnasium
import numpy as np


class Walk(gymnasium.Env):
    """Walk along a line towards 0 for 20 steps. The second action is a gear, which doubles the stride."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gymnasium.spaces.MultiDiscrete([3, 2])

    def __init__(self, trait=""):
        self.trait, self.total = trait, 0
        self.noise = np.random.default_rng(0)  # It ignores the seed, so a game that uses it never repeats.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.start = 0.5 if self.trait == "fixed_start" else self.np_random.uniform(-1, 1)
        self.time, self.gears = 0, deque([0] * 6)
        return self.observe(), {}

    def observe(self):
        if self.trait == "blind":
            return np.zeros(2, np.float32)
        x = self.start if self.trait == "stale" else self.x
        return np.float32([x * (500 if self.trait == "pixels" else 1), self.start])

    def step(self, action):
        self.time, self.total, trait, gear = self.time + 1, self.total + 1, self.trait, action[1]
        if trait == "delayed_gear":
            self.gears.append(gear)
            gear = self.gears.popleft()
        if trait == "rare_gear":
            gear *= self.np_random.random() < 0.01
        if trait != "frozen":
            self.x += 0.05 * (action[0] - 1) * (1 if trait.startswith("dead_gear") else 1 + gear)
        if trait in ("dead_gear_noisy", "delayed_gear"):
            self.x += self.noise.normal(0, 0.02)
        reward = 0 if trait == "unpaid" or (trait == "paid_late" and self.total < 900) else -abs(self.x)
        if trait == "nan" and self.total == 30:
            self.x = np.nan
        return self.observe(), reward, False, self.time == 20 and trait != "endless", {}


gymnasium.register("Walk-v0", Walk)


def walk(trait=""):
    return "env=gym", "env.id=Walk-v0", "env.num_envs=4", f"env.kwargs.trait='{trait}'"
