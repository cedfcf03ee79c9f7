"""Drive around a winding track, seeing walls by rays. Continuous actions, dense rewards, long episodes."""

import numpy as np

from hobby_games.game import Game, vector_spec
from mlrl.core.steps import Actions

RAYS = np.radians([-70, -30, 0, 30, 70])
RAY_POINTS = np.arange(10, 210, 10)


def center_line(angle: np.ndarray) -> np.ndarray:
    return 330 + 60 * np.sin(3 * angle) + 25 * np.cos(5 * angle)


def off_track(position: np.ndarray) -> np.ndarray:
    return np.abs(np.abs(position) - center_line(np.angle(position))) > 55


class Racer(Game):
    """Positions are complex numbers, x + iy, with the middle of the circuit at 0."""

    behavior = "Racer"
    spec = vector_spec(len(RAYS) + 2, continuous=2)
    max_decisions = 1000
    screen = 960
    random_score, best_score = -68, 2020

    def allocate(self) -> None:
        self.position = np.zeros(self.agents, complex)
        self.heading, self.speed = np.zeros((2, self.agents))

    def begin(self, arenas: np.ndarray) -> None:
        angle = self.rng.uniform(0, 2 * np.pi, len(arenas))
        here, ahead = (center_line(each) * np.exp(1j * each) for each in (angle, angle + 0.05))
        self.position[arenas], self.speed[arenas] = here, 0
        self.heading[arenas] = np.angle(ahead - here, deg=True) % 360

    def play(self, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
        steering, throttle = actions.continuous.T
        self.speed = (self.speed + 10 * throttle).clip(0, 120)
        self.heading = (self.heading + 0.15 * self.speed * steering) % 360
        before = self.position
        self.position = before + 0.1 * self.speed * np.exp(1j * np.radians(self.heading))
        crashed = off_track(self.position)
        return np.angle(self.position / before, deg=True) - 100 * crashed, crashed

    def rays(self) -> np.ndarray:
        directions = np.exp(1j * (np.radians(self.heading)[:, None] + RAYS))
        blocked = off_track(self.position[:, None, None] + directions[..., None] * RAY_POINTS)
        return np.where(blocked, RAY_POINTS, RAY_POINTS[-1]).min(axis=2)

    def readings(self) -> list[np.ndarray]:
        return [self.rays(), self.speed, self.heading]

    def reference(self) -> np.ndarray:
        return np.column_stack([np.log(self.rays()) @ [-0.4, -0.6, 0, 0.6, 0.4], np.ones(self.agents)])

    def sprites(self) -> list[np.ndarray]:
        angles = np.linspace(0, 2 * np.pi, 90)
        walls = (center_line(angles) + np.array([[-55], [55]])) * np.exp(1j * angles)
        return [(480 + point.real, 480 + point.imag) for point in (self.position[0], *walls.ravel())]
