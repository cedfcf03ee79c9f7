"""CartPole with a step that computes or waits, as `env.id=slow_games:SlowCartPole-v1`."""

import time

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv


class SlowCartPole(CartPoleEnv):
    def __init__(self, computing: float = 0.0, waiting: float = 0.0) -> None:
        super().__init__()
        self.computing, self.waiting = computing, waiting

    def step(self, action: int) -> tuple:
        deadline = time.thread_time() + self.computing
        while time.thread_time() < deadline:
            pass
        if self.waiting:
            time.sleep(self.waiting)
        return super().step(action)


gymnasium.register("SlowCartPole-v1", SlowCartPole, max_episode_steps=500)
