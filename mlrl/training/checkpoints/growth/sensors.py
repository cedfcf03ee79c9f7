"""Finds a trained policy's sensors among those of a game that has gained observations."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from mlrl.core.specs import Sensor

_STACKED = re.compile(r"StackingSensor_size([1-9]\d*)_")
_MAIN_VECTOR = re.compile(r"VectorSensor_size\d+$")
"""Unity's name for what `CollectObservations` fills. It changes with the vector's length."""


def frames(sensor: Sensor) -> int:
    """How many frames a vector holds, oldest first. Unity tells it only in the sensor's name."""
    stacked = _STACKED.match(sensor.name)
    count = int(stacked[1]) if stacked else sensor.frames
    return count if len(sensor.shape) == 1 and sensor.shape[0] % count == 0 else 1


def match_sensors(old: Sequence[Sensor], new: Sequence[Sensor]) -> list[int] | None:
    """Each old sensor's index among the new ones, or None if one was removed or has shrunk.

    Sensors are matched by name. Those that are unnamed or renamed keep their order.
    """
    old_names, new_names = ([_plain_name(sensor) for sensor in sensors] for sensors in (old, new))
    places = {
        index: new_names.index(name)
        for index, name in enumerate(old_names)
        if name and old_names.count(name) == new_names.count(name) == 1
    }
    if not all(_grows_into(old[index], new[place]) for index, place in places.items()):
        return None
    rest = [index for index in range(len(old)) if index not in places]
    options = [
        dict(zip(rest, chosen, strict=True))
        for chosen in combinations(sorted(set(range(len(new))) - set(places.values())), len(rest))
        if all(_grows_into(old[index], new[place]) for index, place in zip(rest, chosen, strict=True))
    ]

    def likelihood(option: dict[int, int]) -> tuple[int, int]:
        unchanged = sum(old[index].shape == new[place].shape for index, place in option.items())
        return unchanged, sum(is_main_vector(new[place]) for place in option.values())

    if not options:
        return None
    places |= max(options, key=likelihood)
    return [places[index] for index in range(len(old))]


def is_main_vector(sensor: Sensor) -> bool:
    return bool(_MAIN_VECTOR.search(sensor.name))


def with_frames(old: Sensor, new: Sensor) -> Sensor:
    """The old sensor, with its frames inferred from the new one if it was saved without them."""
    if old.name or old.frames > 1 or len(old.shape) != 1 or frames(new) == 1:
        return old
    size, width = old.shape[0], new.shape[0] // frames(new)
    if size != width and size % frames(new) == 0:
        return replace(old, frames=frames(new))
    return replace(old, frames=size // width) if 0 < width <= size and size % width == 0 else old


def _plain_name(sensor: Sensor) -> str:
    return _MAIN_VECTOR.sub("VectorSensor", _STACKED.sub("", sensor.name))


def _grows_into(old: Sensor, new: Sensor) -> bool:
    if len(old.shape) != len(new.shape):
        return False
    if len(old.shape) == 1:
        before, now = frames(with_frames(old, new)), frames(new)
        return before <= now and old.shape[0] // before <= new.shape[0] // now
    return old.shape[1] <= new.shape[1] if len(old.shape) == 2 else old.shape == new.shape
