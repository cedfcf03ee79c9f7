"""Behavioral cloning from demonstrations alone. A step is one recorded decision that was learnt from."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from mlrl.algorithms.base import Algorithm, Progress, Schedule, TrainerSettings, averaged
from mlrl.algorithms.batches import observe
from mlrl.algorithms.cloning import LOSS, Imitation
from mlrl.core.events import HELD_OUT_LOSS
from mlrl.core.settings import Count, CountOrZero, NonNegative, settings
from mlrl.experience.store import NO_ROW, Experience
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import PolicyActor
from mlrl.rewards.base import RewardSignal, Setup

_STRETCHES = 100


@settings
class BCSettings(TrainerSettings):
    offline: ClassVar[bool] = True

    name: str = "bc"
    max_steps: CountOrZero = 200_000
    """Recorded steps to learn from, counting repeats. Linear schedules end here."""
    summary_freq: Count = 20_000
    """Steps between lines of metrics, each with the held-out loss."""
    batch_size: Count = 256
    """Steps in each minibatch."""
    learning_rate: NonNegative = 3e-3
    """Adam's step size."""
    learning_rate_schedule: Schedule = "linear"
    """Linear falls to 1e-10."""
    held_out: Annotated[NonNegative, Field(le=0.5)] = 0.1
    """The share of the demonstrations that is never learnt from, and only measures the loss."""

    def build(self, setup: Setup, network: NetworkSettings, signals: Mapping[str, RewardSignal]) -> "BC":
        return BC(self, setup, network)


def hold_out(count: int, share: float) -> np.ndarray:
    """bool [count]: whole stretches, since neighbouring steps are nearly copies, spread evenly over time."""
    stretches = min(count, _STRETCHES)
    held = np.diff(np.round(np.arange(stretches + 1) * share)) > 0
    return held[np.arange(count) * stretches // count]


class BC(Algorithm):
    learned: Tensor

    def __init__(self, settings: BCSettings, setup: Setup, network: NetworkSettings) -> None:
        super().__init__()
        assert setup.cloning is not None
        demos = setup.demonstrations(setup.cloning)
        self.settings = settings
        self.random = Random(setup.seed)
        self.policy = setup.compute.place(settings.build_policy(setup.spec, network))
        self.optimizer = Adam(self.policy.parameters())
        self.actor = PolicyActor(self.policy, setup.compute, self.random.rng)
        self.experience = Experience(setup.spec, 1, memory_size=self.policy.memory_size)
        self.register_buffer("learned", torch.tensor(0))
        self.imitation = Imitation(self.policy, network, demos, setup.compute)

        windows = self.imitation.windows
        held = hold_out(len(windows), settings.held_out)
        self.taught, self.held_out = windows[~held], windows[held]
        self.windows_in_batch = max(settings.batch_size // windows.shape[1], 1)
        rows = self.taught[self.taught != NO_ROW]
        # With memory each update replays every episode first, which pays only once an epoch.
        self.interval = max(settings.batch_size, len(rows) if network.memory else 0)
        observe([self.policy.body], demos, setup.compute, rows)

    def ready(self, progress: Progress) -> bool:
        return progress.step - int(self.learned) >= self.interval or progress.step >= progress.max_steps

    def learn(self, progress: Progress) -> dict[str, float]:
        settings, rng, before = self.settings, self.random.rng, int(self.learned)
        self.imitation.recall()
        records = []
        for step in range(before, progress.step, settings.batch_size):
            now = Progress(step, progress.max_steps)
            learning_rate = now.scheduled(settings.learning_rate_schedule, settings.learning_rate, 1e-10)
            loss = self.imitation.loss(rng.choice(self.taught, self.windows_in_batch), rng)
            self.optimizer.step(loss, learning_rate)
            records.append({LOSS: loss.detach(), "Policy/Learning Rate": torch.tensor(learning_rate)})
        self.learned.fill_(progress.step)
        # Rows arrive only in a run where another behavior needs the game, and they teach nothing.
        self.experience.drop_closed()
        metrics = averaged(records)
        summarizing = progress.step // settings.summary_freq > before // settings.summary_freq
        if len(self.held_out) and (summarizing or progress.step >= progress.max_steps):
            metrics[HELD_OUT_LOSS] = self._held_out_loss()
        return metrics

    @torch.no_grad()
    def _held_out_loss(self) -> float:
        """With the same noise each time, so that only the policy moves it."""
        self.imitation.recall()
        rng = np.random.default_rng(0)
        parts = np.array_split(self.held_out, max(len(self.held_out) // self.windows_in_batch, 1))
        losses = [self.imitation.loss(part, rng).item() for part in parts]
        return float(np.average(losses, weights=[(part != NO_ROW).sum() for part in parts]))
