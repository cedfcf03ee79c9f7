"""Catch a drifting fruit in a basket, or avoid it if it is a bomb. One tiny reward after 20 decisions."""

import numpy as np

from hobby_games.game import Game, arrow_key, vector_spec
from mlrl.core.steps import Actions


class Catcher(Game):
    behavior = "Catcher"
    spec = vector_spec(5, branches=(3,))
    screen = 640
    random_score, best_score = 0.00003, 0.00075

    def allocate(self) -> None:
        self.basket, self.x, self.y, self.wind = np.zeros((4, self.agents))
        self.bomb = np.zeros(self.agents, bool)

    def begin(self, arenas: np.ndarray) -> None:
        self.basket[arenas], self.x[arenas] = self.rng.uniform(120, 520, (2, len(arenas)))
        self.y[arenas] = 480
        self.wind[arenas] = self.rng.uniform(-6, 6, len(arenas))
        self.bomb[arenas] = self.rng.random(len(arenas)) < 0.25

    def play(self, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
        self.basket = (self.basket + 30 * (actions.discrete[:, 0] - 1)).clip(0, 640)
        self.x += self.wind
        self.y -= 24
        landed = self.y <= 0
        caught = landed & (np.abs(self.x - self.basket) < 50)
        return caught * np.where(self.bomb, -0.002, 0.001), landed

    def readings(self) -> list[np.ndarray]:
        return [self.basket, self.x, self.y, self.wind, self.bomb]

    def reference(self) -> np.ndarray:
        landing = self.x + self.wind * self.y / 24
        goal = np.where(self.bomb, 640 * (landing < 320), landing)
        return arrow_key(goal - self.basket, 15)

    def sprites(self) -> list[np.ndarray]:
        return [(self.basket[0], 0), (self.x[0], self.y[0])]
