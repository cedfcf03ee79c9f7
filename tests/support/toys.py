"""A tiny game with a known answer, and trainers for it that start without Hydra."""

import os

import gymnasium
import numpy as np

from mlrl import Trainer

TINY = {
    "trainer": {"name": "reinforce", "max_steps": 400, "batch_size": 32, "learning_rate": 0.02},
    "network": {"hidden_units": 16, "num_layers": 1},
    "env": {},
    "eval": {"interval": 200, "episodes": 4},
    "tracking": {"name": "none"},
}


class Cue(gymnasium.Env):
    """Four steps, each of which pays 1 for the action that the cue shows. Chance earns 2."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    closed = False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show(), {}

    def step(self, action):
        self.time += 1
        reward = float(action == self.cue)
        return self.show(), reward, self.time == 4, False, {}

    def show(self):
        self.cue = int(self.np_random.integers(2))
        return np.float32([2 * self.cue - 1])

    def close(self):
        self.closed = True


class Edited(Cue):
    """One step, which pays 10 for action 0. Once EDITED is set, it pays 1 for action 1."""

    def step(self, action):
        reward = float(action == 1) if "EDITED" in os.environ else 10.0 * (action == 0)
        return self.show(), reward, True, False, {}


gymnasium.register("Edited-v0", Edited)


def tiny(config=(), **arguments):
    """A trainer of `TINY` with these dotted keys changed. Unless told otherwise, it plays four of `Cue`."""
    data = {group: dict(section) for group, section in TINY.items()}
    for key, value in dict(config).items():
        *groups, last = key.split(".")
        section = data
        for group in groups:
            section = section.setdefault(group, {})
        section[last] = value
    if not arguments.keys() & {"env", "data"} and "name" not in data["env"]:
        arguments["env"] = Cue
        data["env"].setdefault("num_envs", 4)
    return Trainer(data, **arguments)
