"""Plays a game with random actions, to measure how fast it runs."""

import time
from collections.abc import Iterator

import numpy as np

from mlrl.core.steps import random_actions
from mlrl.envs.base import Environment


def play_randomly(environment: Environment) -> Iterator[float]:
    """Play one frame at each iteration, and yield the seconds that the game took."""
    rng = np.random.default_rng(0)
    while True:
        start = time.perf_counter()
        frame = environment.receive()
        seconds, actions = time.perf_counter() - start, {}
        for behavior, steps in frame.steps.items():
            if len(masks := steps.action_mask[~steps.ending]):
                actions[behavior] = random_actions(environment.specs[behavior].actions, masks, rng)
        environment.send(actions)
        yield seconds
