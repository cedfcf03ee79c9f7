"""Unity's Pyramids on a grid: a switch spawns a pyramid, and its gold brick lies in the next room.

Only the brick is rewarded, and random exploration does not reach it. The switch, the pyramid and the brick
are each visible from near the previous one, so a curiosity reward leads the agent all the way.
"""

from functools import cache
from typing import ClassVar

import numpy as np
from PIL import ImageDraw

from mlrl.core.settings import settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions
from mlrl.envs.builtin.simulation import CANVAS, Outcome, Simulation, SimulationSettings

PLAN = np.array(
    [
        list(row)
        for row in (
            "#############",
            "#aaa#..o#..s#",
            "#aaa.......s#",
            "#aaa#...#..s#",
            "##.#######.##",
            "#...#...#..o#",
            "#.......#...#",
            "#o..#..o#...#",
            "##.#######.##",
            "#...#...#...#",
            "#...#bb.....#",
            "#.oo#...#.p.#",
            "#############",
        )
    ]
)
"""Walls (#), stones (o), and where the agent (a), switch (s), the pyramid (p) and the brick (b) may be."""
STARTS, SWITCHES, (PYRAMID,), BRICKS = (np.argwhere(mark == PLAN) for mark in "aspb")
HEADINGS = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]])
"""Clockwise from north, as changes of row and column."""
STRIDES, TURNS = np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]])
"""By action: wait, forward, back, turn right, turn left."""
PRIZE = 2.0

_WALL, _STONE, _SWITCH_OFF, _SWITCH_ON, _PYRAMID, _BRICK, _NOTHING = range(7)
_SCENERY = np.select([PLAN == "#", PLAN == "o"], [_WALL, _STONE], _NOTHING)
_COLOURS = {
    _WALL: "#4b5563",
    _STONE: "#9ca3af",
    _SWITCH_OFF: "#dc2626",
    _SWITCH_ON: "#16a34a",
    _BRICK: "#facc15",
}
_FANS, _RAYS_IN_A_FAN, _RAY_LENGTH = 3, 7, 10.0
_HIDDEN = len(BRICKS)
"""The brick's place until the switch is pressed."""


def _contents(switch: int, brick: int) -> np.ndarray:
    cells = _SCENERY.copy()
    cells[*SWITCHES[switch]] = _SWITCH_OFF if brick == _HIDDEN else _SWITCH_ON
    if brick != _HIDDEN:
        cells[*PYRAMID], cells[*BRICKS[brick]] = _PYRAMID, _BRICK
    return cells


@cache
def _ray_table() -> tuple[np.ndarray, np.ndarray]:
    """Each ray's hit type and distance fraction, indexed by [switch, brick, row, column, heading, ray]."""
    rays = _FANS * _RAYS_IN_A_FAN
    angle = 2 * np.pi * (np.arange(4)[:, None] / 4 + (np.arange(rays) - rays // 2) / rays)
    reach = np.arange(0.8, _RAY_LENGTH, 0.2)
    offsets = np.rint(np.multiply.outer([-np.cos(angle), np.sin(angle)], reach)).astype(int)
    rows, columns = (np.indices(PLAN.shape)[..., None, None, None] + offsets[:, None, None]).clip(
        0, len(PLAN) - 1
    )
    layouts = [[_contents(switch, place) for place in range(_HIDDEN + 1)] for switch in range(len(SWITCHES))]
    passed = np.array(layouts, np.uint8)[:, :, rows, columns]
    first = (passed != _NOTHING).argmax(axis=-1)
    met = np.take_along_axis(passed, first[..., None], axis=-1)[..., 0]
    return met, np.where(met == _NOTHING, 1, reach[first] / _RAY_LENGTH).astype(np.float32)


class Pyramids(Simulation):
    behavior = "Pyramids"
    spec = BehaviorSpec(
        (
            *(
                Sensor((_RAYS_IN_A_FAN * (_NOTHING + 2),), f"rays {side}")
                for side in ("left", "ahead", "right")
            ),
            Sensor((4,), "switch, position, heading"),
        ),
        ActionSpec(branches=(len(STRIDES),)),
    )
    max_decisions = 100
    frames_per_second = 6

    def allocate(self) -> None:
        self.position = np.zeros((self.agents, 2), np.int64)
        self.heading = np.zeros(self.agents, np.int64)
        self.switch = np.zeros(self.agents, np.int64)
        self.brick = np.zeros(self.agents, np.int64)

    def begin(self, arenas: np.ndarray) -> None:
        count = len(arenas)
        self.position[arenas] = self.rng.choice(STARTS, count)
        self.heading[arenas] = self.rng.integers(len(HEADINGS), size=count)
        self.switch[arenas] = self.rng.integers(len(SWITCHES), size=count)
        self.brick[arenas] = _HIDDEN

    def advance(self, actions: Actions) -> Outcome:
        action = actions.discrete[:, 0]
        self.heading = (self.heading + TURNS[action]) % len(HEADINGS)
        ahead = self.position + STRIDES[action, None] * HEADINGS[self.heading]
        at_switch = (ahead == SWITCHES[self.switch]).all(axis=1)
        hidden = self.brick == _HIDDEN
        at_pyramid = ~hidden & (ahead == PYRAMID).all(axis=1)
        free = (_SCENERY[*ahead.T] == _NOTHING) & ~at_switch & ~at_pyramid
        self.position[free] = ahead[free]
        won = ~hidden & (ahead == BRICKS[self.brick % _HIDDEN]).all(axis=1)
        pressed = hidden & at_switch
        self.brick[pressed] = self.rng.integers(len(BRICKS), size=pressed.sum())
        return Outcome(PRIZE * won - 1 / self.max_decisions, won)

    def observe(self) -> tuple[np.ndarray, ...]:
        """Each ray is laid out as in Unity: a one-hot hit type, a miss flag and the distance."""
        met, distance = (
            table[self.switch, self.brick, *self.position.T, self.heading] for table in _ray_table()
        )
        rays = np.eye(_NOTHING + 2, dtype=np.float32)[met]
        rays[..., -1] = distance
        own = np.column_stack(
            [self.brick != _HIDDEN, self.position / len(PLAN), self.heading / len(HEADINGS)]
        )
        return *rays.reshape(self.agents, _FANS, -1).swapaxes(0, 1).copy(), own.astype(np.float32)

    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        side = CANVAS / len(PLAN)

        def shape(cell: np.ndarray, corners: np.ndarray, colour: str) -> None:
            pen.polygon((side * (cell + 0.5 + corners / 2))[:, ::-1].ravel().tolist(), colour)

        cells = _contents(self.switch[0], self.brick[0])
        for kind, colour in _COLOURS.items():
            for cell in np.argwhere(cells == kind):
                shape(cell, (HEADINGS + np.roll(HEADINGS, 1, axis=0)) * (1 if kind == _WALL else 0.7), colour)
        for cell in np.argwhere(cells == _PYRAMID):
            shape(cell, 0.9 * np.array([[-1, 0], [1, 1], [1, -1]]), "#f59e0b")
        ahead, aside = HEADINGS[self.heading[0]], HEADINGS[self.heading[0] - 1]
        shape(
            self.position[0], 0.8 * np.array([ahead, aside - ahead, -0.4 * ahead, -aside - ahead]), "#2563eb"
        )


@settings
class PyramidsSettings(SimulationSettings):
    task: ClassVar[type[Simulation]] = Pyramids

    name: str = "pyramids"
