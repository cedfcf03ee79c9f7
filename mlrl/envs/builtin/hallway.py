"""Unity's Hallway as a T-maze: see a symbol at the start, and turn to the same one at the far end."""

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
    FLOOR,
    WALL,
    Cells,
    Outcome,
    Simulation,
    SimulationSettings,
)

LONGEST = 20
WAIT, FORWARD, BACK, RIGHT, LEFT = range(5)
_STRIDES = np.array([0, 1, -1, 0, 0])
_SYMBOLS = "OX"


class Hallway(Simulation):
    """The hall is one cell wide, so that an agent cannot store the cue in its position instead of its
    memory."""

    behavior = "Hallway"
    spec = BehaviorSpec(
        (Sensor((6,), "cue, left door, right door"), Sensor((1,), "position")), ActionSpec(branches=(5,))
    )
    max_decisions = 100
    parameters: ClassVar[Mapping[str, float]] = {"length": 5}
    frames_per_second = 3

    def allocate(self) -> None:
        self.length = np.zeros(self.agents, np.int64)
        self.position = np.zeros(self.agents, np.int64)
        self.cue = np.zeros(self.agents, np.int64)
        self.left_door = np.zeros(self.agents, np.int64)

    def begin(self, arenas: np.ndarray) -> None:
        self.length[arenas] = self.sample_count("length", len(arenas), 1, LONGEST)
        self.position[arenas] = 0
        self.cue[arenas], self.left_door[arenas] = self.rng.integers(len(_SYMBOLS), size=(2, len(arenas)))

    def advance(self, actions: Actions) -> Outcome:
        action = actions.discrete[:, 0]
        chose = (self.position == self.length) & (action >= RIGHT)
        matched = (action == LEFT) == (self.left_door == self.cue)
        self.position = (self.position + _STRIDES[action]).clip(0, self.length)
        return Outcome(chose * np.where(matched, 1.0, -0.1) - 1 / self.max_decisions, chose)

    def observe(self) -> tuple[np.ndarray, ...]:
        one_hot = np.eye(len(_SYMBOLS), dtype=np.float32)
        place = (self.position / self.length).astype(np.float32)[:, None]
        doors = np.hstack([one_hot[self.left_door], one_hot[1 - self.left_door]])
        return np.hstack([one_hot[self.cue] * (place == 0), doors * (place == 1)]), place

    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        length = self.length[0]
        cells, middle = Cells(pen, CANVAS / (length + 3)), length / 2 + 1
        pen.rectangle((0, 0, CANVAS, CANVAS), WALL)
        for step in range(length + 1):
            cells.square(step + 0.5, middle, FLOOR)
        left = self.left_door[0]
        for row, side, symbol in (length + 1.5, 0, self.cue[0]), (0.5, -1, left), (0.5, 1, 1 - left):
            cells.square(row, middle + side, ("#fdba74", "#c4b5fd")[symbol])
            cells.text(row, middle + side, _SYMBOLS[symbol], WALL)
        cells.disc(length - self.position[0] + 0.5, middle, AGENT)


@settings
class HallwaySettings(SimulationSettings):
    task: ClassVar[type[Simulation]] = Hallway

    name: str = "hallway"
