"""Behavioral cloning from demonstrations alone. Each recorded decision in a minibatch counts as a step."""

import numpy as np
import torch
from torch import Tensor

from mlrl.algorithms.base import PolicyLearner, Progress, mean_metrics
from mlrl.algorithms.batches import update_normalizers
from mlrl.algorithms.common.bc_loss import LOSS, BCLoss
from mlrl.algorithms.settings import BCSettings
from mlrl.core.events import HELD_OUT_LOSS
from mlrl.experience.store import NO_ROW
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random
from mlrl.networks.optimizer import Adam
from mlrl.rewards.base import Setup

_BLOCKS = 100


def hold_out(count: int, fraction: float) -> np.ndarray:
    """bool [count]: evenly spread blocks of steps, because neighbouring steps are nearly identical."""
    blocks = min(count, _BLOCKS)
    held = np.diff(np.round(np.arange(blocks + 1) * fraction)) > 0
    return held[np.arange(count) * blocks // count]


class BC(PolicyLearner):
    learned: Tensor

    def __init__(self, settings: BCSettings, setup: Setup, network: NetworkSettings) -> None:
        super().__init__()
        assert setup.cloning is not None
        demos = setup.demonstrations(setup.cloning)
        self.settings = settings
        self.random = Random(setup.seed)
        self.policy = setup.compute.place(settings.build_policy(setup.spec, network))
        self.optimizer = Adam(self.policy.parameters())
        self.register_buffer("learned", torch.tensor(0))
        self.bc_loss = BCLoss(self.policy, network, demos, setup.compute)

        windows = self.bc_loss.windows
        held = hold_out(len(windows), settings.held_out)
        self.training_windows, self.held_out = windows[~held], windows[held]
        self.windows_in_batch = max(settings.batch_size // windows.shape[1], 1)
        rows = self.training_windows[self.training_windows != NO_ROW]
        # With memory each update replays every episode first, which is worth doing only once an epoch.
        self.interval = max(settings.batch_size, len(rows) if network.memory else 0)
        update_normalizers([self.policy.body], demos, setup.compute, rows)

    def ready(self, progress: Progress) -> bool:
        return progress.step - int(self.learned) >= self.interval or progress.step >= progress.max_steps

    def learn(self, progress: Progress) -> dict[str, float]:
        settings, rng, before = self.settings, self.random.rng, int(self.learned)
        self.bc_loss.refresh_memory()
        history = []
        for step in range(before, progress.step, settings.batch_size):
            now = Progress(step, progress.max_steps)
            learning_rate = now.scheduled(settings.learning_rate_schedule, settings.learning_rate, 1e-10)
            loss = self.bc_loss(rng.choice(self.training_windows, self.windows_in_batch), rng)
            self.optimizer.step(loss, learning_rate)
            history.append({LOSS: loss.detach(), "Policy/Learning Rate": torch.tensor(learning_rate)})
        self.learned.fill_(progress.step)
        metrics = mean_metrics(history)
        summarizing = progress.step // settings.summary_freq > before // settings.summary_freq
        if len(self.held_out) and (summarizing or progress.step >= progress.max_steps):
            metrics[HELD_OUT_LOSS] = self._held_out_loss()
        return metrics

    @torch.no_grad()
    def _held_out_loss(self) -> float:
        """The noise is the same each time, so that the loss depends only on the policy."""
        self.bc_loss.refresh_memory()
        rng = np.random.default_rng(0)
        parts = np.array_split(self.held_out, max(len(self.held_out) // self.windows_in_batch, 1))
        losses = [self.bc_loss(part, rng).item() for part in parts]
        return float(np.average(losses, weights=[(part != NO_ROW).sum() for part in parts]))
