"""Unity's Basic: walk along a line to a small reward nearby or a large one further away."""

from typing import ClassVar

import numpy as np
from PIL import ImageDraw

from mlrl.core.settings import settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions
from mlrl.envs.builtin.simulation import CANVAS, Outcome, Simulation, SimulationSettings

CELLS = 20
START, SMALL_GOAL, LARGE_GOAL = 10, 7, 17
_MOVES = np.array([0, -1, 1])
_ONE_HOT = np.eye(CELLS, dtype=np.float32)
_PRIZES = 0.1 * _ONE_HOT[SMALL_GOAL] + _ONE_HOT[LARGE_GOAL]


class Basic(Simulation):
    behavior = "Basic"
    spec = BehaviorSpec((Sensor((CELLS,), "position"),), ActionSpec(branches=(len(_MOVES),)))
    frames_per_second = 4

    def allocate(self) -> None:
        self.position = np.zeros(self.agents, np.int64)

    def begin(self, arenas: np.ndarray) -> None:
        self.position[arenas] = START

    def advance(self, actions: Actions) -> Outcome:
        self.position += _MOVES[actions.discrete[:, 0]]
        prize = _PRIZES[self.position]
        return Outcome(prize - 0.01, prize > 0)

    def observe(self) -> tuple[np.ndarray, ...]:
        return (_ONE_HOT[self.position],)

    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        width, middle = CANVAS / CELLS, CANVAS / 2
        marks = [(cell, 0.1, "#9ca3af") for cell in range(CELLS)]
        marks += [(SMALL_GOAL, 0.3, "#16a34a"), (LARGE_GOAL, 0.7, "#16a34a")]
        for cell, size, colour in [*marks, (self.position[0], 0.5, "#2563eb")]:
            x, radius = (cell + 0.5) * width, size * width
            pen.ellipse((x - radius, middle - radius, x + radius, middle + radius), colour)


@settings
class BasicSettings(SimulationSettings):
    task: ClassVar[type[Simulation]] = Basic

    name: str = "basic"
