"""Two against two on a small walled pitch, after Unity's SoccerTwos."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from PIL import ImageDraw

from mlrl.core.settings import settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions
from mlrl.envs.builtin.simulation import CANVAS, Outcome, Simulation, SimulationSettings

HALF_PITCH = np.array([1.0, 0.6])
HALF_GOAL = 0.3
REACH = 0.18
"""The distance between centres at which a player kicks the ball."""
_RUN, _KICK, _ROLL = 0.08, 0.2, 0.85
"""A player's speed and a kicked ball's speed per step, and the fraction of its speed that the ball keeps."""
_FACING = np.array([1, 1, -1, -1])[:, None]
"""Team 1's observations and actions are rotated by 180 degrees, so both teams attack towards +x."""
_OTHERS = np.array([[1, 2, 3], [0, 2, 3], [3, 0, 1], [2, 0, 1]])
"""For each player, its teammate and then its opponents."""
_DIRECTIONS = np.array([0, 1, -1])


class Soccer(Simulation):
    """A goal ends the game. It costs one team 1, and earns the other from 1 down to 0.5 as time runs out."""

    behavior = "Soccer"
    spec = BehaviorSpec((Sensor((14,), "self, ball, mate, opponents"),), ActionSpec(branches=(3, 3)))
    max_decisions = 60
    parameters: ClassVar[Mapping[str, float]] = {"ball_touch": 0.0}
    teams = (0, 0, 1, 1)
    grouped = True

    def allocate(self) -> None:
        self.players = np.zeros((self.arenas, 4, 2))
        self.ball = np.zeros((self.arenas, 2))
        self.velocity = np.zeros((self.arenas, 2))
        self.touch_reward = np.zeros(self.arenas)

    def begin(self, arenas: np.ndarray) -> None:
        count = len(arenas)
        self.players[arenas] = _FACING * self.rng.uniform([-0.7, -0.4], [-0.25, 0.4], (count, 4, 2))
        self.ball[arenas] = self.rng.uniform([-0.05, -0.3], [0.05, 0.3], (count, 2))
        self.velocity[arenas] = 0
        self.touch_reward[arenas] = 0.2 * self.sample("ball_touch", count)

    def advance(self, actions: Actions) -> Outcome:
        running = _RUN * _FACING * _DIRECTIONS[actions.discrete.reshape(-1, 4, 2)]
        self.players = (self.players + running).clip(-HALF_PITCH, HALF_PITCH)

        # Each player within reach kicks: half away from itself, and half towards the far end.
        away = self.ball[:, None] - self.players
        distance = np.linalg.norm(away, axis=2, keepdims=True)
        touching = distance < REACH
        aim = (away / distance.clip(1e-6) + _FACING * [1, 0]) / 2
        kick = (touching * aim).sum(axis=1) / touching.sum(axis=1).clip(1)
        self.velocity = np.where(touching.any(axis=1), _KICK * kick, _ROLL * self.velocity)
        self.ball = self.ball + self.velocity

        beyond = abs(self.ball) > HALF_PITCH
        goal = beyond[:, 0] & (abs(self.ball[:, 1]) < HALF_GOAL)
        bouncing = beyond & ~goal[:, None]
        self.ball = np.where(bouncing, 2 * np.sign(self.ball) * HALF_PITCH - self.ball, self.ball)
        self.velocity = np.where(bouncing, -self.velocity, self.velocity)

        scored = self.ball[:, :1] * _FACING.T > 0
        prize = goal[:, None] * np.where(scored, 1 - self.decisions[:, None] / (2 * self.max_decisions), -1)
        return Outcome((touching[..., 0] * self.touch_reward[:, None]).ravel(), goal.repeat(4), prize.ravel())

    def observe(self) -> tuple[np.ndarray, ...]:
        """Own position, the ball's position, offset and velocity, then the other players' offsets."""
        own = self.players[:, :, None]
        ball = np.broadcast_to(self.ball[:, None, None], own.shape)
        velocity = np.broadcast_to(self.velocity[:, None, None] / _KICK, own.shape)
        seen = np.concatenate([own, ball, 3 * (ball - own), velocity, self.players[:, _OTHERS] - own], axis=2)
        return ((seen * _FACING[:, None]).reshape(self.agents, -1).astype(np.float32),)

    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        def box(centre: np.ndarray | tuple[float, float], half: np.ndarray | float) -> list[float]:
            return (
                CANVAS * (0.5 + np.append(np.subtract(centre, half), np.add(centre, half)) / 2.3)
            ).tolist()

        colours = "#2563eb", "#9333ea"
        for end, colour in zip((-1.05, 1.05), colours, strict=True):
            pen.rectangle(box((end, 0), np.array([0.05, HALF_GOAL])), colour)
        pen.rectangle(box((0, 0), HALF_PITCH), "#4ade80")
        pen.line(box((0, 0), HALF_PITCH * [0, 1]), "white", 2)
        for player, team in zip(self.players[0], self.teams, strict=True):
            pen.ellipse(box(player, 0.6 * REACH), colours[team], "white")
        pen.ellipse(box(self.ball[0], 0.3 * REACH), "white", "#111827")


@settings
class SoccerSettings(SimulationSettings):
    task: ClassVar[type[Simulation]] = Soccer

    name: str = "soccer"
