"""Random network distillation (Burda et al. 2019): a reward for reaching observations that are rarely seen.

A predictor learns to match a frozen random network on what the agent sees. Its error is the reward.
"""

from torch import Tensor

from mlrl.networks.batch import Batch
from mlrl.networks.optimizer import Adam
from mlrl.rewards.base import Setup
from mlrl.rewards.learned import LearnedSignal
from mlrl.rewards.settings import RNDSettings


class RND(LearnedSignal):
    episodic = False

    def __init__(self, settings: RNDSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.target = settings.network_without_memory.build(setup.spec.sensors).requires_grad_(False)
        self.predictor = settings.network_without_memory.build(setup.spec.sensors)
        self.optimizer = Adam(self.compute.place(self).predictor.parameters())

    def reward(self, batch: Batch, next_batch: Batch) -> Tensor:
        """An action is rewarded for the observation that it led to."""
        return self._error(next_batch.obs())

    def update(self, batch: Batch, next_batch: Batch) -> dict[str, Tensor]:
        obs = next_batch.obs()
        self.target.observe(obs)
        self.predictor.observe(obs)
        loss = self._error(obs).mean()
        self.optimizer.step(loss, self.learning_rate)
        return {"Losses/RND Loss": loss}

    def _error(self, obs: list[Tensor]) -> Tensor:
        return (self.predictor(obs)[0] - self.target(obs)[0]).square().sum(dim=1)
