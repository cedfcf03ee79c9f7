"""An algorithm: `trainer=elite`. It copies the decisions that were followed by the highest returns."""

import numpy as np
from torch import nn

from mlrl import InputError
from mlrl.algorithms.base import Algorithm, TrainerSettings
from mlrl.algorithms.batches import Batch
from mlrl.core.settings import Count, Fraction, Positive, settings
from mlrl.experience.returns import solve_along_links
from mlrl.experience.store import Experience
from mlrl.networks.compute import Random
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import PolicyActor


@settings
class EliteSettings(TrainerSettings):
    name: str = "elite"
    max_steps: Count = 6000
    buffer_size: Count = 256
    """Steps collected for each update."""
    elite_share: Fraction = 0.25
    """The share of them that is copied."""
    learning_rate: Positive = 0.01

    def build(self, setup, network, signals):
        if network.memory:
            raise InputError("trainer=elite has no memory. Set network.memory=null.")
        return Elite(self, setup, network, signals)


class Elite(Algorithm):
    def __init__(self, settings, setup, network, signals):
        super().__init__()
        self.settings, self.compute = settings, setup.compute
        # Submodules go into checkpoints by themselves.
        self.signals = nn.ModuleDict(signals)
        self.random = Random(setup.seed)
        self.policy = setup.compute.place(settings.build_policy(setup.spec, network))
        self.optimizer = Adam(self.policy.parameters())
        self.actor = PolicyActor(self.policy, setup.compute, self.random.rng, record=True)
        self.experience = Experience(setup.spec)

    def ready(self, progress):
        return self.experience.transition_count >= self.settings.buffer_size

    def learn(self, progress):
        experience, rows = self.experience, self.experience.transitions()
        returns = np.zeros(len(experience))
        for signal in self.signals.values():
            reward = np.zeros(len(experience))
            reward[rows] = signal.strength * signal.score(experience, rows)
            returns += solve_along_links(reward, np.full(len(reward), signal.gamma), experience["next"])
        elite = rows[returns[rows] >= np.quantile(returns[rows], 1 - self.settings.elite_share)]

        batch = Batch.of(experience, self.compute, elite)
        distribution, _ = self.policy(batch.obs(), batch["action_mask"], batch.memory())
        loss = -distribution.log_prob(batch["sample"], batch["discrete"]).mean()
        self.optimizer.step(loss, self.settings.learning_rate)
        experience.drop_closed()
        return {"Losses/Policy Loss": loss.item()}
