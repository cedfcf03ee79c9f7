"""Unity's 3DBall and 3DBallHard: tilt a cube to keep a ball on top of it."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from PIL import ImageDraw

from mlrl.core.settings import settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions
from mlrl.envs.builtin.ball_physics import HALF_SIDE, X, Z, move_ball, rotation, tilt, turn
from mlrl.envs.builtin.simulation import CANVAS, Outcome, Simulation, SimulationSettings

TICKS_PER_DECISION = 5
DEGREES_PER_TICK = 2.0
_STACKED = 9
_LEVEL = np.array([[1.0], [0], [0], [0]])
_LOWEST = np.array([[-3.0], [-2], [-3]])
_HIGHEST = np.array([[3.0], [np.inf], [3]])
_CAMERA = np.array([[0.87, 0, 0.5], [0.25, -0.87, -0.43], [0.43, 0.5, -0.75]])
"""Rows: right and down in the picture, and towards the viewer."""


class Ball(Simulation):
    behavior = "3DBall"
    spec = BehaviorSpec((Sensor((8,), "tilt, position, velocity"),), ActionSpec(continuous=2))
    max_decisions = 1000
    parameters: ClassVar[Mapping[str, float]] = {"mass": 1.0, "scale": 1.0, "gravity": 9.81}

    def allocate(self) -> None:
        self.pose = np.zeros((4, self.agents))
        self.position = np.zeros((3, self.agents))
        self.velocity = np.zeros((3, self.agents))
        self.spin = np.zeros((3, self.agents))
        self.radius = np.zeros(self.agents)
        self.gravity = np.zeros(self.agents)

    def begin(self, arenas: np.ndarray) -> None:
        """As in Unity, the ball keeps its spin from the episode before."""
        count = len(arenas)
        about_x, about_z, x, z = self.rng.uniform(-1, 1, (4, count))
        self.pose[:, arenas] = turn(turn(_LEVEL, X, 10 * about_x), Z, 10 * about_z)
        self.position[:, arenas] = 1.5 * x, np.full(count, 4.0), 1.5 * z
        self.velocity[:, arenas] = 0
        self.radius[arenas] = 0.5 * self.sample("scale", count)
        self.gravity[arenas] = self.sample("gravity", count)

    def advance(self, actions: Actions) -> Outcome:
        degrees = DEGREES_PER_TICK * actions.continuous.T.astype(float, order="C").clip(-1, 1)
        poses = tilt(self.pose, degrees, TICKS_PER_DECISION)
        cubes = rotation(poses)
        path = np.empty((TICKS_PER_DECISION, *self.position.shape))
        for tick in range(TICKS_PER_DECISION):
            path[tick] = self.position
            move_ball(self.position, self.velocity, self.spin, self.radius, self.gravity, cubes[:, :, tick])
        self.pose = poses[:, -1]
        fell = np.logical_or.reduce((path < _LOWEST) | (path > _HIGHEST), axis=(0, 1))
        return Outcome(np.where(fell, -1.0, 0.1), fell)

    def observe(self) -> tuple[np.ndarray, ...]:
        parts = self.pose[Z, None], self.pose[X, None], self.position, self.velocity
        return (np.concatenate(parts).T.astype(np.float32, order="C"),)

    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        zoom, centre = CANVAS / 11, np.array([0.5, 0.55, 0]) * CANVAS
        axes = (_CAMERA @ rotation(self.pose[:, 0])).T
        x, y, depth = centre + zoom * _CAMERA @ self.position[:, 0]
        radius = zoom * abs(self.radius[0])
        ball = (x - radius, y - radius, x + radius, y + radius)
        pen.ellipse(ball, "#f59e0b", "#92400e")
        hidden = True
        for axis, colour in enumerate(("#1d4ed8", "#93c5fd", "#3b82f6")):
            front, u, v = axes[axis] * np.sign(axes[axis, 2]), axes[axis - 1], axes[axis - 2]
            corners = centre + zoom * HALF_SIDE * (front + np.array([u + v, u - v, -u - v, v - u]))
            pen.polygon(corners[:, :2].ravel().tolist(), colour)
            hidden &= front @ ((x, y, depth) - centre) < zoom * HALF_SIDE
        if not hidden:
            pen.ellipse(ball, "#f59e0b", "#92400e")


class HardBall(Ball):
    """The agent sees no velocity, but the last nine positions and tilts, oldest first."""

    behavior = "3DBallHard"
    spec = BehaviorSpec(
        (Sensor((3 * _STACKED,), "positions"), Sensor((2 * _STACKED,), "tilts")), ActionSpec(continuous=2)
    )

    def allocate(self) -> None:
        super().allocate()
        self.history = np.zeros((self.agents, _STACKED, 5), np.float32)

    def begin(self, arenas: np.ndarray) -> None:
        super().begin(arenas)
        self.history[arenas] = 0
        self._record()

    def advance(self, actions: Actions) -> Outcome:
        outcome = super().advance(actions)
        self.history[:, :-1] = self.history[:, 1:]
        self._record()
        return outcome

    def reset_agents(self) -> None:
        """Unity's RESET keeps the old frames of a stacked sensor."""
        history = self.history
        self.reset()
        self._begin_empty_arenas()
        self.history = history

    def _record(self) -> None:
        self.history[:, -1] = super().observe()[0][:, :5]

    def observe(self) -> tuple[np.ndarray, ...]:
        positions, tilts = self.history[:, :, 2:].copy(), self.history[:, :, :2].copy()
        return positions.reshape(self.agents, -1), tilts.reshape(self.agents, -1)


@settings
class BallSettings(SimulationSettings):
    task: ClassVar[type[Simulation]] = Ball

    name: str = "3dball"


@settings
class HardBallSettings(SimulationSettings):
    task: ClassVar[type[Simulation]] = HardBall

    name: str = "3dball_hard"
