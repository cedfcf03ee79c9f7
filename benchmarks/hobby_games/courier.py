"""Fetch parcels and carry each to the depot. Two branches, and sparse rewards in two stages."""

import numpy as np

from hobby_games.game import Game, arrow_key, length, vector_spec
from mlrl.core.steps import Actions

SIDE, DEPOT = 400, np.array([340, 60])


class Courier(Game):
    behavior = "Courier"
    spec = vector_spec(5, branches=(3, 3))
    max_decisions = 150
    screen = SIDE
    random_score, best_score = 15, 11_100

    def allocate(self) -> None:
        self.player, self.parcel = np.zeros((2, self.agents, 2))
        self.carrying = np.zeros(self.agents, bool)

    def begin(self, arenas: np.ndarray) -> None:
        self.player[arenas], self.parcel[arenas] = self.rng.uniform(0, SIDE, (2, len(arenas), 2))
        self.carrying[arenas] = False

    def goal(self) -> np.ndarray:
        return np.where(self.carrying[:, None], DEPOT, self.parcel)

    def play(self, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
        self.player = (self.player + 20 * (actions.discrete - 1)).clip(0, SIDE)
        arrived = length(self.goal() - self.player) < 45
        delivered = arrived & self.carrying
        self.carrying ^= arrived
        self.parcel[self.carrying] = self.player[self.carrying]
        self.parcel[delivered] = self.rng.uniform(0, SIDE, (delivered.sum(), 2))
        return np.where(delivered, 1000.0, 200 * arrived) - 1, np.zeros(self.agents, bool)

    def readings(self) -> list[np.ndarray]:
        return [self.player, self.parcel, self.carrying]

    def reference(self) -> np.ndarray:
        return arrow_key(self.goal() - self.player, 10)

    def sprites(self) -> list[np.ndarray]:
        return [self.player[0], self.parcel[0], DEPOT]
