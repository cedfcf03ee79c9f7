"""A side view of Unity's WallJump, with a run-up instead of the block. Higher walls need longer run-ups."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from PIL import ImageDraw

from mlrl.core.settings import settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions
from mlrl.envs.builtin.simulation import (
    AGENT,
    CANVAS,
    GOOD,
    WALL,
    Cells,
    Outcome,
    Simulation,
    SimulationSettings,
)

RUNWAY = 10
"""The number of cells available for the run-up. An agent that backs up further falls."""
WAIT, FORWARD, BACK = range(3)
_STRIDES = np.array([0, 1, -1])
_ON_TOP, _GOAL = -1, -2


class WallJump(Simulation):
    """Speed is the number of consecutive steps forward. Any other move, a jump or a collision resets it."""

    behavior = "BigWallJump"
    spec = BehaviorSpec((Sensor((3,), "distance, speed, height"),), ActionSpec(branches=(len(_STRIDES), 2)))
    max_decisions = 50
    parameters: ClassVar[Mapping[str, float]] = {"big_wall_height": 8}
    frames_per_second = 5

    def allocate(self) -> None:
        self.distance = np.zeros(self.agents, np.int64)
        self.speed = np.zeros(self.agents, np.int64)
        self.height = np.zeros(self.agents, np.int64)

    def begin(self, arenas: np.ndarray) -> None:
        self.height[arenas] = self.sample_count("big_wall_height", len(arenas), 0, RUNWAY)
        self.distance[arenas] = self.rng.integers(RUNWAY, size=len(arenas))
        self.speed[arenas] = 0

    def advance(self, actions: Actions) -> Outcome:
        move, jump = actions.discrete.T
        blocked = (self.distance == 0) & (move == FORWARD) & (jump * self.speed < self.height)
        self.distance = self.distance - _STRIDES[move] * ~blocked
        self.speed = (self.speed + 1) * ((move == FORWARD) & (jump == 0) & ~blocked)
        won, fell = self.distance == _GOAL, self.distance > RUNWAY
        return Outcome(np.select([won, fell], [1.0, -1.0], -0.005), won | fell)

    def observe(self) -> tuple[np.ndarray, ...]:
        return (
            (np.column_stack([self.distance, self.speed, self.height]) / (RUNWAY / 2) - 1).astype(np.float32),
        )

    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        """The trail behind the agent is its speed."""
        cells, ground, foot = Cells(pen, CANVAS / (RUNWAY + 5)), RUNWAY + 2, RUNWAY + 1
        for distance in range(_GOAL, RUNWAY + 1):
            cells.square(ground + 1, foot - distance, GOOD if distance == _GOAL else WALL, 0.88)
        for level in range(self.height[0]):
            cells.square(ground - level, foot - _ON_TOP, "#b45309", 0.88)
        row, column = ground - self.height[0] * (self.distance[0] == _ON_TOP), foot - self.distance[0]
        for stride in range(self.speed[0]):
            cells.disc(row, column - stride - 1, "#93c5fd", 0.3)
        cells.disc(row, column, AGENT, 0.9)


@settings
class WallJumpSettings(SimulationSettings):
    task: ClassVar[type[Simulation]] = WallJump

    name: str = "walljump"
