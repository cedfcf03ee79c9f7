"""Random network distillation (Burda et al. 2019): a reward for reaching observations that are rarely seen.

A predictor learns to match a frozen random network on what the agent sees. Its error is the reward.
"""

from torch import Tensor

from mlrl.core.settings import NonNegative, settings
from mlrl.networks.optimizer import Adam
from mlrl.rewards.base import Setup
from mlrl.rewards.learned import LearnedSettings, LearnedSignal, Transitions


@settings
class RNDSettings(LearnedSettings):
    learning_rate: NonNegative = 1e-4
    """Adam's step size. The higher it is, the sooner a place stops being new."""

    def build(self, setup: Setup) -> "RND":
        return RND(self, setup)


class RND(LearnedSignal):
    episodic = False

    def __init__(self, settings: RNDSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.target = settings.stateless.build(setup.spec.sensors).requires_grad_(False)
        self.predictor = settings.stateless.build(setup.spec.sensors)
        self.optimizer = Adam(self.compute.place(self).predictor.parameters())

    def reward(self, batch: Transitions) -> Tensor:
        """An action is paid for the observation that it led to."""
        return self._error(batch.following().obs())

    def update(self, batch: Transitions) -> dict[str, Tensor]:
        obs = batch.following().obs()
        self.target.observe(obs)
        self.predictor.observe(obs)
        loss = self._error(obs).mean()
        self.optimizer.step(loss, self.learning_rate)
        return {"Losses/RND Loss": loss}

    def _error(self, obs: list[Tensor]) -> Tensor:
        return (self.predictor(obs)[0] - self.target(obs)[0]).square().sum(dim=1)
