"""The intrinsic curiosity module (Pathak et al. 2017): a reward for outcomes that were hard to predict.

An inverse model predicts the action from two states' features, which teaches the features to hold what the
agent can affect. A forward model predicts the next features, and its error is the reward.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from mlrl.networks.batch import Batch
from mlrl.networks.layers import dense, linear
from mlrl.networks.optimizer import Adam
from mlrl.rewards.base import Setup
from mlrl.rewards.learned import LearnedSignal
from mlrl.rewards.settings import CuriositySettings


class Curiosity(LearnedSignal):
    episodic = False

    def __init__(self, settings: CuriositySettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.forward_share = settings.forward_share
        self.encoder = settings.network_without_memory.build(setup.spec.sensors)
        size, width = self.encoder.size, self.actions.continuous + self.actions.choices
        self.inverse_model = nn.Sequential(dense(2 * size, size, 1), linear(size, width))
        self.forward_model = nn.Sequential(dense(size + width, size, 1), linear(size, size))
        self.optimizer = Adam(self.compute.place(self).parameters())

    def reward(self, batch: Batch, next_batch: Batch) -> Tensor:
        """Clipped so that the reward is at most 1 after `strength`."""
        error = self._forward_error(batch, *self._features(batch, next_batch))
        return error.clamp(max=1 / abs(self.strength)) if self.strength else error

    def update(self, batch: Batch, next_batch: Batch) -> dict[str, Tensor]:
        self.encoder.observe(batch.obs())
        features = self._features(batch, next_batch)
        forward, inverse = self._forward_error(batch, *features).mean(), self._inverse_loss(batch, *features)
        loss = self.forward_share * forward + (1 - self.forward_share) * inverse
        self.optimizer.step(loss, self.learning_rate)
        return {"Losses/Curiosity Forward Loss": forward, "Losses/Curiosity Inverse Loss": inverse}

    def _features(self, batch: Batch, next_batch: Batch) -> tuple[Tensor, Tensor]:
        return self.encoder(batch.obs())[0], self.encoder(next_batch.obs())[0]

    def _forward_error(self, batch: Batch, before: Tensor, after: Tensor) -> Tensor:
        predicted = self.forward_model(torch.cat([before, batch.one_hot_actions(self.actions)], dim=1))
        return 0.5 * (predicted - after).square().sum(dim=1)

    def _inverse_loss(self, batch: Batch, before: Tensor, after: Tensor) -> Tensor:
        """The squared error of the continuous actions, plus each branch's cross-entropy."""
        predicted = self.inverse_model(torch.cat([before, after], dim=1))
        continuous, *branches = predicted.split([self.actions.continuous, *self.actions.branches], dim=1)
        error = (continuous - batch["continuous"]).square().sum(dim=1).mean()
        return sum(map(cross_entropy, branches, batch["discrete"].T), error)
