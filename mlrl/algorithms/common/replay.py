"""What off-policy algorithms share: a replay buffer, the update schedule and target networks."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, nn

from mlrl.algorithms.batches import update_normalizers
from mlrl.algorithms.settings import ReplaySettings
from mlrl.core.errors import InputError
from mlrl.experience.store import NO_ROW, Experience
from mlrl.experience.windows import flatten_windows, sample_windows
from mlrl.networks.batch import gather
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random, Values
from mlrl.rewards.base import Extrinsic, RewardSignal, Setup


class ReplayBuffer(nn.Module):
    """Also holds the reward signals. The transitions are large, so they are not in its `state_dict`."""

    def __init__(
        self,
        settings: ReplaySettings,
        setup: Setup,
        network: NetworkSettings,
        signals: Mapping[str, RewardSignal],
        memory_size: int,
    ) -> None:
        super().__init__()
        _require_memory(settings.buffer_size, Experience(setup.spec, 1, memory_size=memory_size).row_bytes)
        self.settings = settings
        self.compute = setup.compute
        self.experience = Experience(setup.spec, settings.buffer_size, memory_size=memory_size, ring=True)
        self.sequence_length = network.sequence_length
        self.random = Random(setup.seed + 1)
        self.signals = dict(signals)
        self.rewards = nn.ModuleDict(signals)
        self._learned_signals = [signal for signal in signals.values() if list(signal.parameters())]
        self._gamma = np.array([signal.gamma for signal in signals.values()])
        self._episodic = np.array([signal.episodic for signal in signals.values()])
        self._updated_until = {"algorithm": 0.0, "signals": 0.0, "normalizers": 0.0}
        """The step up to which each has had its updates."""
        self._largest_return = 0.0

    def ready(self, step: int) -> bool:
        experience = self.experience
        if not experience.transition_count and experience.written > 2 * experience.capacity:
            raise InputError(
                f"trainer.buffer_size={self.settings.buffer_size}: with this many agents, a step is "
                "overwritten before its outcome arrives. Increase it."
            )
        warm = experience.transition_count > 0 and self._rows_since_warm_up() >= 0
        return warm and step - self._updated_until["algorithm"] >= self.settings.steps_per_update

    def updates_due(self, step: int) -> int:
        """How many gradient steps the algorithm is to take now."""
        return self._claim_updates("algorithm", step, self.settings.steps_per_update)

    def sample(self) -> tuple[dict[str, Values], dict[str, Values]]:
        """A minibatch of transitions, and one of their next observations.

        The first also has, as [N, signals], `reward` times each signal's strength, and `discount`: the
        signal's gamma, or 0 where its return ends.
        """
        experience = self.experience
        count = max(self.settings.batch_size // self.sequence_length, 1)
        windows = sample_windows(experience, count, self.sequence_length, self.random.rng)
        next_windows = np.where(windows == NO_ROW, NO_ROW, experience["next"][windows])
        rows = flatten_windows(windows).rows
        reward = [self.scaled_rewards(signal, rows) for signal in self.signals.values()]
        ends = experience["terminated"][experience["next"][rows], None] & self._episodic
        outcome = {"reward": np.array(reward).T, "discount": self._gamma * ~ends}
        batch = gather(experience.columns("continuous", "discrete"), windows) | outcome
        return batch, gather(experience.columns(), next_windows)

    def scaled_rewards(self, signal: RewardSignal, rows: np.ndarray) -> np.ndarray:
        scale = self.reward_scale if isinstance(signal, Extrinsic) else 1.0
        return signal.strength * scale * signal.score(self.experience, rows)

    @property
    def reward_scale(self) -> float:
        """What `normalize_value` multiplies the game's rewards by."""
        if not (self.settings.normalize_value and self._largest_return):
            return 1.0
        return self.settings.scaled_return / self._largest_return

    def update_normalizers(self, step: int, bodies: Iterable[Any]) -> None:
        """Add new rows to the reward scale, and a minibatch at a time to these bodies' statistics."""
        new = step - int(self._updated_until["normalizers"])
        if self.settings.normalize_value:
            self._follow_returns(self.experience.newest(max(2 * new, 4096)))
        if new >= min(self.settings.batch_size, step - new):
            self._updated_until["normalizers"] = step
            update_normalizers(bodies, self.experience, self.compute, self.experience.newest(new))

    def train_signals(self, step: int) -> list[dict[str, Tensor]]:
        """Take the gradient steps that are due for learned reward signals, and return their metrics."""
        settings, history = self.settings, []
        due = self._claim_updates(
            "signals", step, settings.reward_signal_steps_per_update or settings.steps_per_update
        )
        for _ in range(due if self._learned_signals else 0):
            rows = sample_windows(self.experience, settings.batch_size, 1, self.random.rng)[:, 0]
            metrics: dict[str, Tensor] = {}
            for signal in self._learned_signals:
                metrics |= signal.learn(self.experience, rows)
            history.append(metrics)
        return history

    @property
    def episode_length(self) -> float:
        """The mean length of the episodes in the buffer."""
        transitions = self.experience.transition_count
        return transitions / max(len(self.experience) - transitions, 1)

    def _follow_returns(self, rows: np.ndarray) -> None:
        """A return is about one large reward, or the usual reward for as long as the discount lasts."""
        sizes = np.abs(self.experience["reward"][rows] + self.experience["group_reward"][rows])
        # Episodes may grow several times longer as the agent learns.
        steps = 1 / max(1 - self._gamma[0], 0.2 / self.episode_length)
        self._largest_return = max(self._largest_return, float(sizes.max()), float(sizes.mean() * steps))

    def _rows_since_warm_up(self) -> int:
        """Rows added since learning could start. Negative during the warm-up."""
        return self.experience.written - max(self.settings.buffer_init_steps, self.settings.batch_size)

    def _claim_updates(self, learner: str, step: int, interval: float) -> int:
        # No updates are due for the warm-up, including the one after `run.reset=[replay]`.
        updated_until = max(self._updated_until[learner], step - self._rows_since_warm_up() - interval)
        count = int((step - updated_until) / interval + 1e-9)
        self._updated_until[learner] = updated_until + count * interval
        return count

    def get_extra_state(self) -> Any:
        return self._updated_until | {"largest_return": self._largest_return}

    def set_extra_state(self, state: Any) -> None:
        self._updated_until = dict(state)
        self._largest_return = self._updated_until.pop("largest_return", 0.0)


class PolyakUpdater:
    """Keeps a target network's weights a slow average of an online network's (Polyak averaging)."""

    def __init__(self, target: nn.Module, online: nn.Module) -> None:
        self._target: list[Tensor] = list(target.requires_grad_(False).parameters())
        self._online: list[Tensor] = list(online.parameters())

    @torch.no_grad()
    def update(self, tau: float) -> None:
        torch._foreach_lerp_(self._target, self._online, tau)


def _require_memory(rows: int, row_bytes: int) -> None:
    memory = psutil.virtual_memory().total
    if rows * row_bytes > memory:
        raise InputError(
            f"trainer.buffer_size={rows}: the replay buffer needs {rows * row_bytes / 1e9:,.1f} GB, and this "
            f"machine has {memory / 1e9:,.1f} GB of memory. Try {memory // 2 // row_bytes}, which fills half."
        )
