"""Land a rocket gently on its pad before the fuel runs out. Two branches, and a late reward."""

import numpy as np

from hobby_games.game import Game, arrow_key, length, vector_spec
from mlrl.core.steps import Actions


class Lander(Game):
    behavior = "Lander"
    spec = vector_spec(5, branches=(2, 3))
    max_decisions = 400
    screen = 600
    random_score, best_score = -315, 471

    def allocate(self) -> None:
        self.position, self.velocity = np.zeros((2, self.agents, 2))
        self.fuel = np.zeros(self.agents)

    def begin(self, arenas: np.ndarray) -> None:
        self.position[arenas] = self.rng.uniform((-150, 350), (150, 450), (len(arenas), 2))
        self.velocity[arenas] = self.rng.uniform((-10, -20), (10, 0), (len(arenas), 2))
        self.fuel[arenas] = 1000

    def play(self, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
        burning = actions.discrete[:, 0] * (self.fuel > 0)
        self.fuel -= 10 * burning
        self.velocity[:, 0] += 2 * (actions.discrete[:, 1] - 1)
        self.velocity[:, 1] += 5 * burning - 3
        self.position += 0.2 * self.velocity
        miss, impact = np.abs(self.position[:, 0]), length(self.velocity)
        down = self.position[:, 1] <= 0
        landed = (miss < 50) & (impact < 20)
        lost = (miss > 300) | (self.position[:, 1] > 600)
        score = np.where(down, 500 * landed - 3 * impact - miss, -500 * lost)
        return score - 0.5 * burning, down | lost

    def readings(self) -> list[np.ndarray]:
        return [self.position, self.velocity, self.fuel]

    def reference(self) -> np.ndarray:
        (x, y), (drift, climb) = self.position.T, self.velocity.T
        return np.column_stack([climb < -np.sqrt(16 * y.clip(min=0)) + 2, arrow_key(-0.4 * x - drift, 1)])

    def sprites(self) -> list[np.ndarray]:
        return [self.position[0] + (300, 0), (250, 0), (350, 0)]
