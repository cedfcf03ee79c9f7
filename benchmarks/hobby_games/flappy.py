"""Flap through the gaps between pipes. One button, with a reward for each frame and each pipe."""

import numpy as np

from hobby_games.game import Game, vector_spec
from mlrl.core.steps import Actions

PIPE_WIDTH, PIPE_SPACING, GAP = 52, 220, 130


class Flappy(Game):
    behavior = "Flappy"
    spec = vector_spec(5, branches=(2,))
    max_decisions = 400
    screen = 512
    random_score, best_score = -48, 210

    def allocate(self) -> None:
        self.y, self.speed, self.pipe, self.gap = np.zeros((4, self.agents))

    def begin(self, arenas: np.ndarray) -> None:
        self.y[arenas], self.speed[arenas], self.pipe[arenas] = 256, 0, PIPE_SPACING
        self.gap[arenas] = self.rng.uniform(170, 340, len(arenas))

    def play(self, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
        self.speed = np.where(actions.discrete[:, 0], 15, (self.speed - 4).clip(min=-24))
        self.y += self.speed
        self.pipe -= 10
        passed = self.pipe < -PIPE_WIDTH
        self.pipe[passed] += PIPE_SPACING
        self.gap[passed] = self.rng.uniform(170, 340, passed.sum())
        hit_pipe = (self.pipe <= 0) & (np.abs(self.y - self.gap) > GAP / 2)
        crashed = hit_pipe | (self.y < 0) | (self.y > 512)
        return 0.1 + 10 * passed - 50 * crashed, crashed

    def readings(self) -> list[np.ndarray]:
        return [self.y, self.speed, self.pipe, self.gap - GAP / 2, self.gap + GAP / 2]

    def reference(self) -> np.ndarray:
        return self.y + self.speed < self.gap - 25

    def sprites(self) -> list[np.ndarray]:
        return [(60, self.y[0]), *((60 + self.pipe[0], self.gap[0] + side * GAP / 2) for side in (-1, 1))]
