"""Unity's GridWorld: observe the board as an image, and walk to the color that the goal signal selects."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from PIL import ImageDraw
from pydantic import Field

from mlrl.core.settings import Count, settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions
from mlrl.envs.builtin.simulation import (
    AGENT,
    BAD,
    CANVAS,
    FLOOR,
    GOOD,
    WALL,
    Cells,
    Outcome,
    Simulation,
    SimulationSettings,
)

LARGEST = 10
EMPTY, PLUS, EX, PLAYER = range(4)
MOVES = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
"""Stay, up, down, left and right, as changes of row and column."""
_CHANNELS = np.array([EX, PLUS, PLAYER], np.uint8)[:, None, None]
"""The cell types shown in the red, green and blue channels."""


class GridWorld(Simulation):
    behavior = "GridWorld"
    max_decisions = 30
    parameters: ClassVar[Mapping[str, float]] = {"gridSize": 5, "numPlusGoals": 1, "numExGoals": 1}
    frames_per_second = 3
    settings: "GridWorldSettings"

    def __init__(self, settings: "GridWorldSettings", seed: int) -> None:
        picture = Sensor((3, settings.height, settings.width), "board", "uint8")
        self.spec = BehaviorSpec(
            (picture, Sensor((2,), "goal", goal=True)), ActionSpec(branches=(len(MOVES),))
        )
        super().__init__(settings, seed)

    def allocate(self) -> None:
        self.board = np.zeros((self.agents, LARGEST, LARGEST), np.uint8)
        self.size = np.zeros(self.agents, np.int64)
        self.position = np.zeros((self.agents, 2), np.int64)
        self.goal = np.zeros(self.agents, np.int64)

    def begin(self, arenas: np.ndarray) -> None:
        count = len(arenas)
        size = self.sample_count("gridSize", count, 2, LARGEST)
        pluses = self.sample_count("numPlusGoals", count, 1, size**2 - 2)
        exes = self.sample_count("numExGoals", count, 1, size**2 - 1 - pluses)
        outside = np.indices((LARGEST, LARGEST)).max(axis=0).ravel() >= size[:, None]
        order = (self.rng.random(outside.shape) + outside).argsort(axis=1)
        # The agent takes the first cell of this random order, and the goals take the next.
        turn = order.argsort(axis=1)
        board = np.select(
            [turn == 0, turn <= pluses[:, None], turn <= (pluses + exes)[:, None]], [EMPTY, PLUS, EX]
        )
        self.board[arenas] = board.reshape(count, LARGEST, LARGEST)
        self.position[arenas] = np.column_stack(np.divmod(order[:, 0], LARGEST))
        self.size[arenas] = size
        self.goal[arenas] = self.rng.choice([PLUS, EX], count)

    def advance(self, actions: Actions) -> Outcome:
        self.position = (self.position + MOVES[actions.discrete[:, 0]]).clip(0, self.size[:, None] - 1)
        met = self.board[np.arange(self.agents), *self.position.T]
        return Outcome(np.select([met == EMPTY, met == self.goal], [-0.01, 1.0], -1.0), met != EMPTY)

    def observe(self) -> tuple[np.ndarray, ...]:
        agent, board = np.arange(self.agents), self.board.copy()
        board[agent, *self.position.T] = PLAYER
        rows, columns = (
            np.outer(self.size, np.arange(side)) // side for side in self.spec.sensors[0].shape[1:]
        )
        seen = board[agent[:, None, None], rows[:, :, None], columns[:, None]]
        goal = (self.goal[:, None] == [PLUS, EX]) & (not self.settings.hide_goal)
        return (seen[:, None] == _CHANNELS) * np.uint8(255), goal.astype(np.float32)

    def allowed(self) -> np.ndarray:
        ahead = self.position[:, None] + MOVES
        return ((ahead >= 0) & (ahead < self.size[:, None, None])).all(axis=2)

    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        """The dot on the agent has the color of the rewarded goal."""
        size, colours = self.size[0], {EMPTY: FLOOR, PLUS: GOOD, EX: BAD}
        cells = Cells(pen, CANVAS / size)
        pen.rectangle((0, 0, CANVAS, CANVAS), WALL)
        for (row, column), content in np.ndenumerate(self.board[0, :size, :size]):
            cells.square(row, column, colours[int(content)])
        row, column = self.position[0]
        for colour, share in (AGENT, 0.8), (FLOOR, 0.45), (colours[self.goal[0]], 0.35):
            cells.disc(row, column, colour, share)


@settings
class GridWorldSettings(SimulationSettings):
    task: ClassVar[type[Simulation]] = GridWorld

    name: str = "gridworld"
    height: Annotated[Count, Field(le=512)] = 20
    """Height of the image observation, in pixels. Unity's GridWorld uses 64."""
    width: Annotated[Count, Field(le=512)] = 20
    """Width of the image observation, in pixels. Unity's GridWorld uses 84."""
    hide_goal: bool = False
    """Replace the goal signal with zeros, so that the agent has to guess."""
