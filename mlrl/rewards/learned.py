"""What the reward signals that train a network of their own share."""

import logging
from abc import abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from mlrl.core.settings import NonNegative, settings
from mlrl.experience.store import Experience
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute
from mlrl.rewards.base import RewardSignal, RewardSignalSettings, Setup

log = logging.getLogger("mlrl")

_ROWS_AT_ONCE = 512


@settings
class LearnedSettings(RewardSignalSettings):
    learning_rate: NonNegative = 3e-4
    """Adam's step size, which stays constant."""
    network: NetworkSettings = field(default_factory=NetworkSettings)
    """The signal's own encoder. It sees one step at a time, so `memory` has no effect."""

    @property
    def stateless(self) -> NetworkSettings:
        return replace(self.network, memory=None)


@dataclass(frozen=True, slots=True)
class Transitions:
    """Some rows of an experience, as tensors."""

    experience: Experience
    rows: np.ndarray
    compute: Compute

    def __getitem__(self, column: str) -> Tensor:
        return self.compute.tensor(self.experience[column][self.rows])

    def obs(self) -> list[Tensor]:
        return self.compute.tensors(self.experience.obs(self.rows))

    def following(self) -> "Transitions":
        return replace(self, rows=self.experience["next"][self.rows])

    def actions(self) -> Tensor:
        """[N, continuous + choices]: the continuous actions, then each branch's choice one-hot."""
        branches = zip(self["discrete"].T, self.experience.spec.actions.branches, strict=True)
        return torch.cat([self["continuous"], *(one_hot(choice, size) for choice, size in branches)], dim=1)


class LearnedSignal(RewardSignal):
    """Pays nothing before its first gradient step, since an untrained network's output is noise."""

    trained: Tensor

    def __init__(self, settings: LearnedSettings, setup: Setup) -> None:
        super().__init__(settings)
        if settings.network.memory:
            log.warning(
                f"The {type(self).__name__} signal sees one step at a time: its memory has no effect."
            )
        self.compute = setup.compute
        self.learning_rate = settings.learning_rate
        self.register_buffer("trained", torch.tensor(False))

    @abstractmethod
    def reward(self, batch: Transitions) -> Tensor:
        """[N]."""

    @abstractmethod
    def update(self, batch: Transitions) -> dict[str, Tensor]:
        """Take one gradient step, and return metrics."""

    @torch.no_grad()
    def score(self, experience: Experience, rows: np.ndarray) -> np.ndarray:
        rewards = np.zeros(len(rows))
        if self.trained:
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                part = slice(start, start + _ROWS_AT_ONCE)
                rewards[part] = self.reward(Transitions(experience, rows[part], self.compute)).cpu().numpy()
        return rewards

    def learn(self, experience: Experience, rows: np.ndarray) -> dict[str, Tensor]:
        self.trained.fill_(True)
        metrics = self.update(Transitions(experience, rows, self.compute))
        return {name: value.detach() for name, value in metrics.items()}
