"""Games that a worker process can import, as `tests.support.worker_games:Id`."""

import os
import sys
import threading
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

TRAINER_VARIABLE = "TEST_TRAINER_PID"


class Jammed(Exception):
    """Pickle cannot restore it."""

    def __init__(self, door, floor):
        super().__init__(f"door {door} on floor {floor}")


def _hang():
    Path("hanging").write_text(str(os.getpid()))
    threading.Event().wait()


_FAULTS = {
    "error": lambda: {}["lever"],
    "odd_error": lambda: (_ for _ in ()).throw(Jammed(2, 5)),
    "exit": lambda: sys.exit(3),
    "crash": lambda: os._exit(70),
    "hang": _hang,
}


class Walk(gymnasium.Env):
    """Episodes of random lengths, with a mask, an info and a parameter. A `fault` happens only in workers."""

    observation_space, action_space = Box(-99, 99, (2,)), Discrete(3)
    stride = 1.0

    def __init__(self, pause=0.0, fault=None):
        self.pause, self.fault = pause, None if os.getenv(TRAINER_VARIABLE) == str(os.getpid()) else fault
        if self.fault == "start":
            raise OSError("the port is taken")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.normal()
        return np.float32([self.place, self.stride]), {}

    def step(self, action):
        print("a game may print")
        time.sleep(self.pause)
        if self.fault:
            _FAULTS[self.fault]()
        self.place += self.stride * (action - 1)
        info = {"place": self.place, "action_mask": [1, self.place > 0, 1], "unpicklable": threading.Lock()}
        return (
            np.float32([self.place, self.stride]),
            3 * self.place,
            self.np_random.random() < 0.2,
            False,
            info,
        )


class Crew(ParallelEnv):
    """Two roles with their own spaces. Sailors leave at random, and a new one may come aboard."""

    possible_agents = ("captain", "sailor_0", "sailor_1")

    def observation_space(self, agent):
        return Box(0, 9, (1,))

    def action_space(self, agent):
        return Discrete(2 + (agent == "captain"))

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        return {agent: self.rng.random(1) for agent in self.agents}, {}

    def step(self, actions):
        ends = {agent: self.rng.random() < 0.3 for agent in actions}
        self.agents = [agent for agent in self.agents if not ends[agent]]
        if self.rng.random() < 0.2 and (new := f"sailor_{self.rng.integers(2, 5)}") not in actions:
            self.agents.append(new)
        seen = {agent: self.rng.random(1) for agent in [*actions, *self.agents]}
        return seen, dict(actions), ends, {}, {agent: {"last": action} for agent, action in actions.items()}


gymnasium.register("ShortWalk-v0", Walk, max_episode_steps=6)
