"""The behavioral cloning loss (Pomerleau 1991), and its use beside another algorithm (`cloning=demos`)."""

import numpy as np
import torch
from torch import Tensor

from mlrl.algorithms.base import Algorithm, Learner, Progress, TrainerSettings, mean_metrics
from mlrl.algorithms.batches import minibatches
from mlrl.algorithms.settings import CloningSettings
from mlrl.experience.store import NO_ROW, Experience
from mlrl.experience.windows import split_into_windows
from mlrl.networks.batch import Batch
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute, Random
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import Policy
from mlrl.rewards.base import Setup

LOSS = "Losses/Pretraining Loss"


class BCLoss:
    """A policy's loss on demonstrations, in windows of the policy's sequence length."""

    def __init__(self, policy: Policy, network: NetworkSettings, demos: Experience, compute: Compute) -> None:
        self.policy = policy
        self.demos = demos
        self.compute = compute
        windows = split_into_windows(demos, network.sequence_length)
        self.windows = windows[np.argsort(windows[:, 0])]
        """[windows, length], in the order in which they were played."""
        self._starts = self.windows[:, 0].copy()
        self._memory = np.zeros((len(windows), policy.memory_size), np.float32)

    @torch.no_grad()
    def refresh_memory(self) -> None:
        """Compute the memory at the start of each window by replaying the episodes, which record none."""
        if not self.policy.memory_size:
            return
        continued = np.append(self.demos["previous"][self._starts[1:]] != NO_ROW, False)
        indices = np.flatnonzero(self.demos["previous"][self._starts] == NO_ROW)
        while len(indices := indices[continued[indices]]):
            batch = Batch.of(self.demos, self.compute, self.windows[indices])
            _, memory = self.policy.body(batch.obs(), self.compute.tensor(self._memory[indices]))
            indices = indices + 1
            self._memory[indices] = memory.cpu().numpy()

    def __call__(self, windows: np.ndarray, rng: np.random.Generator) -> Tensor:
        """The mean squared error of sampled continuous actions, plus the branches' mean cross-entropy."""
        batch, actions = Batch.of(self.demos, self.compute, windows), self.demos.spec.actions
        memory = self.compute.tensor(self._memory[np.searchsorted(self._starts, windows[:, 0])])
        distribution, _ = self.policy(batch.obs(), batch["action_mask"], memory)
        terms = []
        if actions.continuous:
            sample, _ = distribution.sample(rng)
            # A straight-through gradient, because the clamp would give a saturated action none.
            action = sample + (self.policy.to_environment(sample) - sample).detach()
            terms.append(batch.mean((action - batch["continuous"]).square()))
        if actions.branches:
            log_prob = distribution.log_prob(distribution.mean, batch["discrete"])
            terms.append(-batch.mean(log_prob[:, actions.continuous :]))
        return torch.stack(terms).sum()


class AuxiliaryBC(Learner):
    """Trains another algorithm's policy on the demonstrations after each of its updates."""

    def __init__(
        self,
        settings: CloningSettings,
        setup: Setup,
        algorithm: Algorithm,
        trainer: TrainerSettings,
        network: NetworkSettings,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.bc_loss = BCLoss(algorithm.policy, network, setup.demonstrations(settings), setup.compute)
        self.optimizer = Adam(algorithm.policy.parameters())
        self.random = Random(setup.seed)
        self.learning_rate = settings.strength * trainer.usual_learning_rate
        self.batch_size = settings.batch_size or trainer.usual_batch_size
        self.num_epoch = settings.num_epoch or trainer.num_epoch
        # An off-policy trainer updates every few steps, too often for a whole epoch each time.
        samples = settings.samples_per_update or (self.batch_size if algorithm.experience.ring else 0)
        self.max_minibatches = max(samples // self.batch_size, 1) if samples else None

    def learn(self, progress: Progress) -> dict[str, float]:
        steps, rng = self.settings.steps, self.random.rng
        learning_rate = self.learning_rate * (1 - progress.step / steps if steps else 1)
        if learning_rate <= 0:
            return {}
        self.bc_loss.refresh_memory()
        history = []
        for _ in range(self.num_epoch):
            for windows in minibatches(self.bc_loss.windows, self.batch_size, rng)[: self.max_minibatches]:
                loss = self.bc_loss(windows, rng)
                self.optimizer.step(loss, learning_rate)
                history.append({LOSS: loss.detach()})
        return mean_metrics(history)
