"""The base of reward signals that train a network of their own."""

import logging
from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from mlrl.experience.store import Experience
from mlrl.networks.batch import Batch
from mlrl.rewards.base import RewardSignal, Setup
from mlrl.rewards.settings import LearnedSettings

log = logging.getLogger("mlrl")

_ROWS_AT_ONCE = 512


class LearnedSignal(RewardSignal):
    """Gives no reward before its first gradient step, since an untrained network's output is noise."""

    trained: Tensor

    def __init__(self, settings: LearnedSettings, setup: Setup) -> None:
        super().__init__(settings)
        if settings.network.memory:
            log.warning(
                f"The {type(self).__name__} signal sees one step at a time: its memory has no effect."
            )
        self.compute = setup.compute
        self.actions = setup.spec.actions
        self.learning_rate = settings.learning_rate
        self.register_buffer("trained", torch.tensor(False))

    @abstractmethod
    def reward(self, batch: Batch, next_batch: Batch) -> Tensor:
        """Rewards [N]. `next_batch` holds the row that follows each transition."""

    @abstractmethod
    def update(self, batch: Batch, next_batch: Batch) -> dict[str, Tensor]:
        """Take one gradient step, and return metrics."""

    @torch.no_grad()
    def score(self, experience: Experience, rows: np.ndarray) -> np.ndarray:
        rewards = np.zeros(len(rows))
        if self.trained:
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                part = slice(start, start + _ROWS_AT_ONCE)
                rewards[part] = self.reward(*self._batches(experience, rows[part])).cpu().numpy()
        return rewards

    def learn(self, experience: Experience, rows: np.ndarray) -> dict[str, Tensor]:
        self.trained.fill_(True)
        metrics = self.update(*self._batches(experience, rows))
        return {name: value.detach() for name, value in metrics.items()}

    def _batches(self, experience: Experience, rows: np.ndarray) -> tuple[Batch, Batch]:
        next_rows = experience["next"][rows]
        return Batch.of(experience, self.compute, rows), Batch.of(experience, self.compute, next_rows)
