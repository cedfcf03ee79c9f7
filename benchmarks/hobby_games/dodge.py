"""Keep away from bouncing saws that drain hit points. Two branches, and 0.001 for each decision survived."""

import numpy as np

from hobby_games.game import Game, length, vector_spec
from mlrl.core.steps import Actions

SAWS, SIDE, SPEED = 2, 300, 22
MOVES = np.array([(x, y) for x in range(3) for y in range(3)])


class Dodge(Game):
    behavior = "Dodge"
    spec = vector_spec(3 + 4 * SAWS, branches=(3, 3))
    max_decisions = 300
    screen = SIDE
    random_score, best_score = 0.055, 0.3

    def allocate(self) -> None:
        self.player = np.zeros((self.agents, 2))
        self.saws, self.velocity = np.zeros((2, self.agents, SAWS, 2))
        self.health = np.zeros(self.agents)

    def begin(self, arenas: np.ndarray) -> None:
        self.player[arenas], self.health[arenas] = SIDE / 2, 100
        self.saws[arenas] = self.rng.uniform(0, (SIDE, 50), (len(arenas), SAWS, 2))
        self.velocity[arenas] = self.rng.uniform(2, 6, (len(arenas), SAWS, 2))

    def play(self, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
        self.player = (self.player + SPEED * (actions.discrete - 1)).clip(0, SIDE)
        self.saws += self.velocity
        self.velocity[(self.saws < 0) | (self.saws > SIDE)] *= -1
        self.health -= 20 * (length(self.saws - self.player[:, None]) < 36).sum(axis=1)
        dead = self.health <= 0
        return np.where(dead, -0.05, 0.001), dead

    def readings(self) -> list[np.ndarray]:
        offsets = self.saws - self.player[:, None]
        nearest_first = length(offsets).argsort(axis=1)[..., None]
        saws = np.take_along_axis(np.dstack([offsets, self.velocity]), nearest_first, axis=1)
        return [self.player, self.health, saws.reshape(self.agents, -1)]

    def reference(self) -> np.ndarray:
        cost = 0
        for ahead in (1, 2, 4):
            places = (self.player[:, None] + ahead * SPEED * (MOVES - 1)).clip(0, SIDE)
            distances = length(places[:, :, None] - (self.saws + ahead * self.velocity)[:, None])
            cost += np.exp((36 - distances) / 15).sum(axis=2) + length(places - SIDE / 2) / 2000
        return MOVES[cost.argmin(axis=1)]

    def sprites(self) -> list[np.ndarray]:
        return [self.player[0], *self.saws[0]]
