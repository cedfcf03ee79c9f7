"""A demonstration in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from mlrl.core.errors import InputError
from mlrl.core.specs import BehaviorSpec, Sensor
from mlrl.core.steps import Actions, Steps


@dataclass(frozen=True)
class Demonstration:
    """One row for each record of a file, or of a folder's files in order of name."""

    behavior: str
    spec: BehaviorSpec
    """With images channel-first, and without empty sensors. It has no sensors when there are no records."""
    stored_shapes: tuple[tuple[int, ...], ...]
    """Every sensor's shape as the (first) file states it."""
    steps: Steps
    """`agent` is the index of the file. As in any `Steps`, a reward belongs to the previous action."""
    actions: Actions
    """The action taken from each row's observation, or zeros."""
    acted: np.ndarray
    """bool [N]. Whether the row has an action, which then leads to the following row."""

    def __len__(self) -> int:
        return len(self.steps)

    def returns(self) -> np.ndarray:
        """The total reward of each finished episode. The header's count and mean are off by an episode."""
        ending, file = self.steps.ending, self.steps.agent
        starts = np.ones(len(self), bool)
        starts[1:] = ending[:-1] | (file[1:] != file[:-1])
        episode = np.cumsum(starts) - 1
        with np.errstate(invalid="ignore"):
            return np.bincount(episode, self.steps.reward)[episode[ending]]

    def fitted(self, spec: BehaviorSpec, name: object, other: object) -> "Demonstration":
        """A copy with images in `spec`'s dtypes. Raises if the specs differ, calling them `name` and
        `other`."""
        if not self.spec.fits(spec):
            lines = "".join(f"\n  {line}" for line in _differences(self.spec, spec))
            raise InputError(f"{name} does not fit {other}:{lines}")
        obs = tuple(map(_converted, self.steps.obs, spec.sensors))
        return replace(self, spec=spec, steps=replace(self.steps, obs=obs))


def join(parts: Sequence[Demonstration]) -> Demonstration:
    """Concatenate demonstrations that have the same spec, giving each its own agent id."""
    numbered = [replace(part.steps, agent=np.full(len(part), index)) for index, part in enumerate(parts)]
    return replace(
        parts[0],
        steps=Steps.concatenate(numbered),
        actions=Actions(
            np.concatenate([part.actions.continuous for part in parts]),
            np.concatenate([part.actions.discrete for part in parts]),
        ),
        acted=np.concatenate([part.acted for part in parts]),
    )


def _converted(values: np.ndarray, sensor: Sensor) -> np.ndarray:
    if values.dtype == sensor.dtype:
        return values
    if sensor.dtype == "float32":
        return values / np.float32(255)
    return np.rint(np.nan_to_num(values).clip(0, 1) * 255).astype(np.uint8)


def _differences(recorded: BehaviorSpec, needed: BehaviorSpec) -> list[str]:
    def describe(sensor: Sensor | None) -> str:
        return "nothing" if sensor is None else f"{sensor} ({sensor.name})" if sensor.name else str(sensor)

    def line(subject: str, same: bool, ours: object, theirs: object) -> str:
        return f"{subject}: {ours} in both" if same else f"{subject}: recorded {ours}, but needs {theirs}"

    lines = []
    for index, (ours, theirs) in enumerate(zip_longest(recorded.sensors, needed.sensors)):
        same = ours is not None and theirs is not None and ours.shape == theirs.shape
        lines.append(line(f"sensor {index}", same, describe(ours), describe(theirs)))
    return [*lines, line("actions", recorded.actions == needed.actions, recorded.actions, needed.actions)]
