"""A cooperative task: the door opens only after one of three agents sacrifices itself to kill the dragon."""

from typing import ClassVar

import numpy as np
from PIL import ImageDraw

from mlrl.core.settings import settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions
from mlrl.envs.builtin.simulation import CANVAS, Outcome, Simulation, SimulationSettings

SIDE = 7
PARTY = 3
_MOVES = np.array([[0, 0], [0, -1], [0, 1], [-1, 0], [1, 0]])
_TEAMMATES = (np.arange(PARTY)[:, None] + np.arange(1, PARTY)) % PARTY


class Dungeon(Simulation):
    """The group earns 1 when a survivor reaches the door, after the dragon's killer has terminated."""

    behavior = "Dungeon"
    spec = BehaviorSpec(
        (Sensor((5 + 3 * (PARTY - 1),), "dragon, door, mates"),), ActionSpec(branches=(len(_MOVES),))
    )
    max_decisions = 30
    teams = (0,) * PARTY
    grouped = True
    frames_per_second = 4

    def allocate(self) -> None:
        self.position = np.zeros((self.arenas, PARTY, 2), np.int64)
        self.dragon = np.zeros((self.arenas, 1, 2), np.int64)
        self.door = np.zeros((self.arenas, 1, 2), np.int64)
        self.slayer = np.zeros((self.arenas, PARTY), bool)

    def begin(self, arenas: np.ndarray) -> None:
        """Everything starts on a cell of its own."""
        cells = self.rng.random((len(arenas), SIDE * SIDE)).argsort(axis=1)[:, : PARTY + 2]
        places = np.stack(np.divmod(cells, SIDE), axis=2)
        self.dragon[arenas], self.door[arenas], self.position[arenas] = np.split(places, [1, 2], axis=1)
        self.slayer[arenas] = False

    def advance(self, actions: Actions) -> Outcome:
        self.position = (self.position + _MOVES[actions.discrete.reshape(-1, PARTY)]).clip(0, SIDE - 1)
        slain = self.slayer.any(axis=1, keepdims=True)
        escaped = (slain & (self.position == self.door).all(axis=2)).any(axis=1, keepdims=True)
        fighting = ~slain & (self.position == self.dragon).all(axis=2)
        falling = fighting & (fighting.cumsum(axis=1) == 1)
        self.slayer |= falling
        return Outcome(np.zeros(self.agents), (falling | escaped).ravel(), escaped.repeat(PARTY))

    def observe(self) -> tuple[np.ndarray, ...]:
        """Offsets in units of half the room's side. They are zero for a dead dragon or teammate."""
        guarded = np.broadcast_to(~self.slayer.any(axis=1).reshape(-1, 1, 1), (self.arenas, PARTY, 1))
        living = ~self.slayer[:, _TEAMMATES]
        teammates = (self.position[:, _TEAMMATES] - self.position[:, :, None]) * living[..., None]
        offsets = [(self.dragon - self.position) * guarded, self.door - self.position]
        offsets.append(teammates.reshape(self.arenas, PARTY, -1))
        seen = np.concatenate([np.concatenate(offsets, axis=2) / (SIDE / 2), guarded, living], axis=2)
        return (seen.reshape(self.agents, -1).astype(np.float32),)

    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        def box(cell: np.ndarray | tuple[int, ...], size: float) -> list[float]:
            centre = np.add(cell, 0.5)
            return (np.append(centre - size / 2, centre + size / 2) * CANVAS / SIDE).tolist()

        for cell in np.ndindex(SIDE, SIDE):
            pen.rectangle(box(cell, 0.94), "#e5e7eb")
        slain = self.slayer[0].any()
        pen.rectangle(box(self.door[0, 0], 0.94), "#16a34a" if slain else "#78350f")
        pen.regular_polygon((*box(self.dragon[0, 0], 0)[:2], 24), 3, fill="#d1d5db" if slain else "#dc2626")
        for cell in self.position[0, ~self.slayer[0]]:
            pen.ellipse(box(cell, 0.6), "#2563eb", "white")


@settings
class DungeonSettings(SimulationSettings):
    task: ClassVar[type[Simulation]] = Dungeon

    name: str = "dungeon"
