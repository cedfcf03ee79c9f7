"""An environment: `env=corridor env.length=20`."""

import gymnasium
import numpy as np

from mlrl.core.settings import Count, settings
from mlrl.envs.base import EnvSettings
from mlrl.envs.gym import GymEnvironment


class Corridor(gymnasium.Env):
    """Step left or right. Only the far end pays, and there is little time to spare."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.place, self.time = max(self.place + 2 * action - 1, 0), self.time + 1
        arrived, late = self.place == self.length, self.time >= 1.5 * self.length
        return np.float32([self.place / self.length]), float(arrived), arrived, late, {}


@settings
class CorridorSettings(EnvSettings):
    name: str = "corridor"
    num_envs: Count = 8
    length: Count = 20
    """Steps to the far end."""

    def build(self, seed, logs=None):
        return GymEnvironment(lambda: Corridor(self.length), "Corridor", self.num_envs, seed)
