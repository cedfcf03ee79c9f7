"""Behavioral cloning (Pomerleau 1991): supervised learning of the demonstrator's actions."""

import numpy as np
import torch
from torch import Tensor

from mlrl.algorithms.base import Algorithm, Learner, Progress, TrainerSettings, averaged
from mlrl.algorithms.batches import Batch, minibatches
from mlrl.core.settings import CountOrZero, NonNegative, settings
from mlrl.demos.settings import DemoSettings
from mlrl.experience.store import NO_ROW, Experience
from mlrl.experience.windows import tile
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute, Random
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import Policy
from mlrl.rewards.base import Setup

LOSS = "Losses/Pretraining Loss"


@settings
class CloningSettings(DemoSettings):
    strength: NonNegative = 1.0
    """Cloning has its own optimiser, whose learning rate is this times the trainer's."""
    steps: CountOrZero = 0
    """Agent steps over which that rate falls to nothing. 0 keeps it constant."""
    samples_per_update: CountOrZero = 0
    """Demonstration steps in each pass. 0 takes all, or one minibatch beside a trainer with replay."""
    num_epoch: CountOrZero | None = None
    """Passes after each of the trainer's updates. Null takes the trainer's, or else 1."""
    batch_size: CountOrZero | None = None
    """Steps in each minibatch. Null takes the trainer's."""


class Imitation:
    """A policy's loss on demonstrations, in windows of the policy's sequence length."""

    def __init__(self, policy: Policy, network: NetworkSettings, demos: Experience, compute: Compute) -> None:
        self.policy = policy
        self.demos = demos
        self.compute = compute
        windows = tile(demos, network.memory.sequence_length if network.memory else 1)
        self.windows = windows[np.argsort(windows[:, 0])]
        """[windows, length], in the order in which they were played."""
        self._starts = self.windows[:, 0].copy()
        self._memory = np.zeros((len(windows), policy.memory_size), np.float32)

    @torch.no_grad()
    def recall(self) -> None:
        """Find the memory that each window begins with. Recordings have none, so replay each episode."""
        if not self.policy.memory_size:
            return
        continued = np.append(self.demos["previous"][self._starts[1:]] != NO_ROW, False)
        places = np.flatnonzero(self.demos["previous"][self._starts] == NO_ROW)
        while len(places := places[continued[places]]):
            batch = Batch.of(self.demos, self.compute, self.windows[places])
            _, memory = self.policy.body(batch.obs(), self.compute.tensor(self._memory[places]))
            places = places + 1
            self._memory[places] = memory.cpu().numpy()

    def loss(self, windows: np.ndarray, rng: np.random.Generator) -> Tensor:
        """The mean squared error of sampled continuous actions, plus the branches' mean cross-entropy."""
        batch, actions = Batch.of(self.demos, self.compute, windows), self.demos.spec.actions
        memory = self.compute.tensor(self._memory[np.searchsorted(self._starts, batch.starts)])
        distribution, _ = self.policy(batch.obs(), batch["action_mask"], memory)
        terms = []
        if actions.continuous:
            sample, _ = distribution.sample(rng)
            # The gradient goes around the clamp, which would leave a saturated action wrong for good.
            action = sample + (self.policy.to_environment(sample) - sample).detach()
            terms.append(batch.mean((action - batch["continuous"]).square()))
        if actions.branches:
            log_prob = distribution.log_prob(distribution.mean, batch["discrete"])
            terms.append(-batch.mean(log_prob[:, actions.continuous :]))
        return torch.stack(terms).sum()


class Cloning(Learner):
    """Pulls another algorithm's policy towards the demonstrations after each of its updates."""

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
        self.imitation = Imitation(algorithm.policy, network, setup.demonstrations(settings), setup.compute)
        self.optimizer = Adam(algorithm.policy.parameters())
        self.random = Random(setup.seed)
        self.learning_rate = settings.strength * getattr(trainer, "learning_rate", 3e-4)
        self.batch_size: int = settings.batch_size or getattr(trainer, "batch_size", 1024)
        self.num_epoch: int = settings.num_epoch or getattr(trainer, "num_epoch", 1)
        # A trainer with replay updates every few steps, too often for a whole pass each time.
        samples = settings.samples_per_update or (self.batch_size if algorithm.experience.ring else 0)
        self.batches = max(samples // self.batch_size, 1) if samples else None

    def learn(self, progress: Progress) -> dict[str, float]:
        steps, rng = self.settings.steps, self.random.rng
        learning_rate = self.learning_rate * (1 - progress.step / steps if steps else 1)
        if learning_rate <= 0:
            return {}
        self.imitation.recall()
        records = []
        for _ in range(self.num_epoch):
            for windows in minibatches(self.imitation.windows, self.batch_size, rng)[: self.batches]:
                loss = self.imitation.loss(windows, rng)
                self.optimizer.step(loss, learning_rate)
                records.append({LOSS: loss.detach()})
        return averaged(records)
