"""Turn a gun and shoot each tank before it arrives. A continuous action and a button, rewarded by damage."""

import numpy as np

from hobby_games.game import Game, vector_spec
from mlrl.core.steps import Actions


class Turret(Game):
    behavior = "Turret"
    spec = vector_spec(6, continuous=1, branches=(2,))
    max_decisions = 200
    screen = 1000
    random_score, best_score = -502, 3940

    def allocate(self) -> None:
        self.aim, self.reload, self.bearing, self.drift, self.range, self.armor = np.zeros((6, self.agents))

    def begin(self, arenas: np.ndarray) -> None:
        self.aim[arenas] = self.reload[arenas] = 0
        self.spawn(arenas)

    def spawn(self, arenas: np.ndarray) -> None:
        self.bearing[arenas], self.drift[arenas] = self.rng.uniform((0, -3), (360, 3), (len(arenas), 2)).T
        self.range[arenas], self.armor[arenas] = 500, 100

    def error(self) -> np.ndarray:
        """Degrees from the gun to the tank, from -180 to 180."""
        return (self.bearing - self.aim + 180) % 360 - 180

    def play(self, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
        self.aim = (self.aim + 20 * actions.continuous[:, 0]) % 360
        fired = (actions.discrete[:, 0] == 1) & (self.reload == 0)
        self.reload = np.where(fired, 3, (self.reload - 1).clip(min=0))
        hit = fired & (np.abs(self.error()) < np.degrees(np.arctan2(60, self.range)))
        self.armor -= 50 * hit
        self.bearing += self.drift
        self.range -= 8
        destroyed = self.armor <= 0
        self.spawn(np.flatnonzero(destroyed))
        overrun = self.range < 100
        return 50.0 * hit + 100 * destroyed - 5 * fired - 500 * overrun, overrun

    def readings(self) -> list[np.ndarray]:
        return [self.aim, self.error(), self.drift, self.range, self.armor, self.reload]

    def reference(self) -> np.ndarray:
        return np.column_stack([self.error() / 20, np.abs(self.error()) < 26])

    def sprites(self) -> list[np.ndarray]:
        polar = [(0, 0), (40, np.radians(self.aim[0])), (self.range[0], np.radians(self.bearing[0]))]
        return [500 + radius * np.array([np.cos(angle), np.sin(angle)]) for radius, angle in polar]
