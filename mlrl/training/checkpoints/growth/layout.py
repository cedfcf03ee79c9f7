"""Labels for the observations and actions of one version of a game."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mlrl.core.specs import ActionSpec, Sensor
from mlrl.training.checkpoints.growth.sensors import frames

Label = tuple[Any, ...]


class ChoiceLabel(NamedTuple):
    branch: int
    choice: int
    part: int = 0
    """The atom or reward signal, for a network with several outputs for each choice."""


@dataclass(frozen=True)
class Layout:
    """The labels for one version of the game."""

    sensors: Mapping[int, Sensor]
    """In this version's order, by their index in the new game."""
    actions: ActionSpec

    def vector(self, place: int) -> list[Label]:
        """Frames are counted back from the newest, because a deeper stack adds older ones."""
        sensor = self.sensors.get(place, Sensor((0,)))
        rows = range(-frames(sensor), 0) if len(sensor.shape) == 1 else range(sensor.shape[0])
        return [
            (place, row, column) for row in rows for column in range(math.prod(sensor.shape) // len(rows))
        ]

    def features(self, place: int) -> list[Label]:
        return numbered("feature", self.sensors[place].shape[1] if place in self.sensors else 0)

    def encoded(self, places: Sequence[int], units: int) -> list[Label]:
        """The concatenated encodings of those of these sensors that this version has."""
        return [
            label
            for place, sensor in self.sensors.items()
            if place in places
            for label in (numbered(place, units) if len(sensor.shape) == 3 else self.vector(place))
        ]

    def continuous(self) -> list[Label]:
        return numbered("continuous", self.actions.continuous)

    def choices(self, parts: Sequence[int] = (0,)) -> list[Label]:
        branches = enumerate(self.actions.branches)
        return [
            ChoiceLabel(branch, at, part) for branch, size in branches for at in range(size) for part in parts
        ]


def numbered(name: object, count: int) -> list[Label]:
    return [(name, index) for index in range(count)]
