"""The interface of a reward signal, and the signal of the game's own reward."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from mlrl.core.specs import BehaviorSpec
from mlrl.demos.settings import DemoSettings
from mlrl.experience.store import Experience
from mlrl.networks.compute import Compute
from mlrl.rewards.settings import RewardSignalSettings


@dataclass(frozen=True)
class Setup:
    """What a reward signal or an algorithm needs in order to be built."""

    spec: BehaviorSpec
    compute: Compute
    seed: int
    demonstrations: Callable[[DemoSettings], Experience]
    """Loads a `demo_path` that fits the spec."""
    cloning: DemoSettings | None = None
    """The demonstrations for behavioral cloning."""
    sequence: Any = None
    """The data of a run that has no game."""


class RewardSignal(nn.Module, ABC):
    """Scores transitions, and may learn from them. All its state is in its `state_dict`."""

    episodic: ClassVar[bool] = True
    """False bootstraps through an episode's end, so that a positive bonus does not make agents avoid it."""

    def __init__(self, settings: RewardSignalSettings) -> None:
        super().__init__()
        self.auto_gamma = settings.gamma == "auto"
        self.gamma = 0.99 if settings.gamma == "auto" else settings.gamma
        self.strength = settings.strength

    @abstractmethod
    def score(self, experience: Experience, rows: np.ndarray) -> np.ndarray:
        """The reward of each of these transitions, before `strength`."""

    def learn(self, experience: Experience, rows: np.ndarray) -> dict[str, Tensor]:
        """Take one gradient step on these transitions, and return metrics."""
        return {}


class Extrinsic(RewardSignal):
    def score(self, experience: Experience, rows: np.ndarray) -> np.ndarray:
        return experience["reward"][rows] + experience["group_reward"][rows]
