"""Unity's Sorter on a ring: go round, and take the numbered tiles from the lowest to the highest."""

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

PLACES = 8
TAKE, CLOCKWISE, ANTICLOCKWISE = range(3)
_STRIDES = np.array([0, 1, -1])
_ANGLES = 2 * np.pi * np.arange(PLACES) / PLACES
_BEARINGS = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES), _ANGLES == 0])


class Sorter(Simulation):
    """As in Unity, the entity list has the tiles in random order, followed by padding."""

    behavior = "Sorter"
    spec = BehaviorSpec((Sensor((PLACES, 4), "tiles"),), ActionSpec(branches=(len(_STRIDES),)))
    max_decisions = 60
    parameters: ClassVar[Mapping[str, float]] = {"num_tiles": 4}
    frames_per_second = 3

    def allocate(self) -> None:
        self.position = np.zeros(self.agents, np.int64)
        self.place = np.zeros((self.agents, PLACES), np.int64)
        self.number = np.zeros((self.agents, PLACES), np.int64)
        self.waiting = np.zeros((self.agents, PLACES), bool)

    def begin(self, arenas: np.ndarray) -> None:
        count = len(arenas)
        self.waiting[arenas] = np.arange(PLACES) < self.sample_count("num_tiles", count, 1, PLACES)[:, None]
        self.place[arenas], self.number[arenas] = self.rng.random((2, count, PLACES)).argsort(axis=2)
        self.position[arenas] = 0

    def advance(self, actions: Actions) -> Outcome:
        action = actions.discrete[:, 0]
        self.position = (self.position + _STRIDES[action]) % PLACES
        lowest = self.number.min(axis=1, where=self.waiting, initial=PLACES, keepdims=True)
        taken = self._within_reach() & (action == TAKE)[:, None]
        wrong = (taken & (self.number != lowest)).any(axis=1)
        self.waiting &= ~taken
        reward = np.where(wrong, -1.0, taken.any(axis=1)) - 0.01
        return Outcome(reward, wrong | ~self.waiting.any(axis=1))

    def observe(self) -> tuple[np.ndarray, ...]:
        """For each tile: its number from -1 to 1, its bearing as sine and cosine, and whether it is here."""
        bearings = _BEARINGS[(self.place - self.position[:, None]) % PLACES]
        tiles = np.dstack([np.linspace(-1, 1, PLACES)[self.number], bearings]) * self.waiting[:, :, None]
        packed = np.take_along_axis(
            tiles, np.argsort(~self.waiting, axis=1, kind="stable")[:, :, None], axis=1
        )
        return (packed.astype(np.float32),)

    def allowed(self) -> np.ndarray:
        return self._within_reach().any(axis=1, keepdims=True) | (_STRIDES != 0)

    def _within_reach(self) -> np.ndarray:
        return self.waiting & (self.place == self.position[:, None])

    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        cells, outwards = Cells(pen, CANVAS / 7), np.column_stack([-np.cos(_ANGLES), np.sin(_ANGLES)])
        for place, (row, column) in enumerate(3 + 1.6 * outwards):
            cells.disc(row, column, *((AGENT, 0.7) if place == self.position[0] else (WALL, 0.12)))
        for tile in np.flatnonzero(self.waiting[0]):
            row, column = 3 + 2.7 * outwards[self.place[0, tile]]
            cells.square(row, column, WALL)
            cells.text(row, column, str(self.number[0, tile] + 1), FLOOR)


@settings
class SorterSettings(SimulationSettings):
    task: ClassVar[type[Simulation]] = Sorter

    name: str = "sorter"
