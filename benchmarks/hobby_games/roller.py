"""Push a ball to a target without rolling off the platform. Continuous actions and a sparse reward."""

import numpy as np

from hobby_games.game import Game, length, vector_spec
from mlrl.core.steps import Actions


class Roller(Game):
    behavior = "Roller"
    spec = vector_spec(8, continuous=2)
    max_decisions = 100
    screen = 10
    random_score, best_score = 10, 50

    def allocate(self) -> None:
        self.ball, self.velocity, self.target = np.zeros((3, self.agents, 2))

    def begin(self, arenas: np.ndarray) -> None:
        self.ball[arenas] = self.velocity[arenas] = 0
        self.target[arenas] = self.rng.uniform(-4, 4, (len(arenas), 2))

    def play(self, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
        self.velocity += 0.7 * actions.continuous
        self.ball += 0.1 * self.velocity
        reached = length(self.ball - self.target) < 1
        return 50.0 * reached, reached | (np.abs(self.ball).max(axis=1) > 5)

    def readings(self) -> list[np.ndarray]:
        height = np.full(self.agents, 0.5)
        return [self.target, height, self.ball, height, self.velocity]

    def reference(self) -> np.ndarray:
        return self.target - self.ball - 0.4 * self.velocity

    def sprites(self) -> list[np.ndarray]:
        return [self.ball[0] + 5, self.target[0] + 5]
