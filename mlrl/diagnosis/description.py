"""What a game is like, in the figures that `mlrl doctor` prints before its findings."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mlrl.diagnosis.probes import Probe
from mlrl.diagnosis.transitions import Transitions


@dataclass(frozen=True)
class Range:
    low: float
    mean: float
    high: float
    count: int

    @classmethod
    def of(cls, values: np.ndarray) -> Self | None:
        if not values.size:
            return None
        return cls(float(values.min()), float(values.mean()), float(values.max()), values.size)


@dataclass(frozen=True)
class SensorDescription:
    name: str
    shape: tuple[int, ...]
    values: Range | None
    """For an image, those of the means of its patches."""


@dataclass(frozen=True)
class BehaviorDescription:
    steps: int
    agents: int
    sensors: list[SensorDescription]
    continuous_actions: int
    branches: tuple[int, ...]
    rewards: Range | None
    rewarded_share: float
    """Of steps whose reward is not 0."""
    episode_lengths: Range | None
    truncated_share: float
    scores: dict[str, Range | None]
    """By probe, of the episodes that it played to their end."""


def describe(data: Transitions) -> BehaviorDescription:
    totals, probe, spec = data.episodes, data.choices["probe"], data.spec
    ended, sensors = totals.ended, zip(spec.sensors, data.columns, strict=True)
    played_by = np.where(ended & (probe[totals.first] == probe[totals.last]), probe[totals.first], -1)
    return BehaviorDescription(
        len(data),
        len(np.unique(data.agent)),
        [
            SensorDescription(each.name, each.shape, Range.of(data.obs[:, columns]))
            for each, columns in sensors
        ],
        spec.actions.continuous,
        spec.actions.branches,
        Range.of(data.reward),
        float(np.mean(data.reward != 0)),
        Range.of(totals.length[ended]),
        float(data.truncated.sum() / max(ended.sum(), 1)),
        {each.name.lower(): Range.of(totals.score[played_by == each]) for each in Probe},
    )
