"""The game's own reward."""

import numpy as np

from mlrl.core.settings import settings
from mlrl.experience.store import Experience
from mlrl.rewards.base import RewardSignal, RewardSignalSettings, Setup


class Extrinsic(RewardSignal):
    def score(self, experience: Experience, rows: np.ndarray) -> np.ndarray:
        return experience["reward"][rows] + experience["group_reward"][rows]


@settings
class ExtrinsicSettings(RewardSignalSettings):
    def build(self, setup: Setup) -> Extrinsic:
        return Extrinsic(self)
