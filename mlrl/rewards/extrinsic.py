"""The game's own reward."""

import numpy as np

from mlrl.experience.store import Experience
from mlrl.rewards.base import RewardSignal


class Extrinsic(RewardSignal):
    def score(self, experience: Experience, rows: np.ndarray) -> np.ndarray:
        return experience["reward"][rows] + experience["group_reward"][rows]
