"""Play one point of Pong against a slow computer paddle. Three choices, and a mostly late reward."""

import numpy as np

from hobby_games.game import Game, arrow_key, vector_spec
from mlrl.core.steps import Actions

WIDTH, HEIGHT, REACH = 640, 480, 55


class Pong(Game):
    behavior = "Pong"
    spec = vector_spec(6, branches=(3,))
    max_decisions = 600
    screen = WIDTH
    random_score, best_score = -88, 102

    def allocate(self) -> None:
        self.paddle, self.rival, self.x, self.y, self.dx, self.dy = np.zeros((6, self.agents))

    def begin(self, arenas: np.ndarray) -> None:
        self.paddle[arenas] = self.rival[arenas] = HEIGHT / 2
        self.x[arenas], self.dx[arenas] = WIDTH / 2, -32
        self.y[arenas], self.dy[arenas] = self.rng.uniform((80, -14), (400, 14), (len(arenas), 2)).T

    def play(self, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
        self.paddle = (self.paddle + 24 * (actions.discrete[:, 0] - 1)).clip(0, HEIGHT)
        self.rival += (self.y - self.rival).clip(-8, 8)
        self.x += self.dx
        self.y += self.dy
        self.dy = np.where(self.y < 0, np.abs(self.dy), np.where(self.y > HEIGHT, -np.abs(self.dy), self.dy))
        mine, theirs = self.x <= 0, self.x >= WIDTH
        offset = self.y - np.where(mine, self.paddle, self.rival)
        returned = (mine | theirs) & (np.abs(offset) < REACH)
        self.dx[returned] *= -1
        self.dy = np.where(returned, (self.dy + 0.2 * offset).clip(-18, 18), self.dy)
        over = (mine | theirs) & ~returned
        return 1.0 * (mine & returned) + over * np.where(theirs, 100, -100), over

    def readings(self) -> list[np.ndarray]:
        return [self.paddle, self.rival, self.x, self.y, self.dx, self.dy]

    def reference(self) -> np.ndarray:
        return arrow_key(self.y + self.dy - 20 * np.sign(self.dy) - self.paddle, 12)

    def sprites(self) -> list[np.ndarray]:
        return [(0, self.paddle[0]), (WIDTH, self.rival[0]), (self.x[0], self.y[0])]
