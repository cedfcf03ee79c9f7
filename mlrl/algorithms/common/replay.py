"""What off-policy algorithms share: a ring of experience, when to learn from it, and minibatches of it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, nn

from mlrl.algorithms.base import TrainerSettings
from mlrl.algorithms.batches import gather, laid_out, observe
from mlrl.core.errors import InputError
from mlrl.core.settings import Count, CountOrZero, Positive, settings
from mlrl.experience.store import NO_ROW, Experience
from mlrl.experience.windows import sample_windows
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random, Values
from mlrl.rewards.base import RewardSignal, Setup


@settings
class ReplaySettings(TrainerSettings):
    batch_size: Count = 128
    """Steps in each minibatch."""
    buffer_size: Count = 50_000
    """Steps that the replay buffer holds."""
    buffer_init_steps: CountOrZero = 0
    """Steps collected before learning starts."""
    steps_per_update: Positive = 1.0
    """Agent steps for each gradient step."""
    reward_signal_steps_per_update: Positive | None = None
    """The same for reward signals that learn. Null follows `steps_per_update`."""
    save_replay_buffer: bool = True
    """Whether a resumed run has the buffer. Without it, the run may forget its skill while it refills."""


class Replay(nn.Module):
    """Holds the reward signals too. The rows are saved apart from its `state_dict`, since they are large."""

    def __init__(
        self,
        settings: ReplaySettings,
        setup: Setup,
        network: NetworkSettings,
        signals: Mapping[str, RewardSignal],
        memory_size: int,
    ) -> None:
        super().__init__()
        _require_room(settings.buffer_size, Experience(setup.spec, 1, memory_size=memory_size).row_bytes)
        self.settings = settings
        self.compute = setup.compute
        self.experience = Experience(setup.spec, settings.buffer_size, memory_size=memory_size, ring=True)
        self.window = network.memory.sequence_length if network.memory else 1
        self.random = Random(setup.seed + 1)
        self.signals = dict(signals)
        self.rewards = nn.ModuleDict(signals)
        self._learning = [each for each in signals.values() if next(each.parameters(), None) is not None]
        self._gamma = np.array([signal.gamma for signal in signals.values()])
        self._episodic = np.array([signal.episodic for signal in signals.values()])
        self._served = {"algorithm": 0.0, "signals": 0.0, "normalizers": 0.0}
        """The step up to which each has had its updates."""

    def ready(self, step: int) -> bool:
        experience = self.experience
        if not experience.transition_count and experience.written > 2 * experience.capacity:
            raise InputError(
                f"trainer.buffer_size={self.settings.buffer_size}: with this many agents, a step is "
                "overwritten before its outcome arrives. Raise it."
            )
        warm = experience.transition_count > 0 and self._warm_rows() >= 0
        return warm and step - self._served["algorithm"] >= self.settings.steps_per_update

    def updates_due(self, step: int) -> int:
        """How many gradient steps the algorithm is to take now."""
        return self._take("algorithm", step, self.settings.steps_per_update)

    def sample(self) -> tuple[dict[str, Values], dict[str, Values]]:
        """A minibatch of transitions, and the row that follows each.

        The first also has, as [N, signals], `reward` times each signal's strength, and `discount`: the
        signal's gamma, or 0 where its return ends.
        """
        experience = self.experience
        count = max(self.settings.batch_size // self.window, 1)
        windows = sample_windows(experience, count, self.window, self.random.rng)
        ahead = np.where(windows == NO_ROW, NO_ROW, experience["next"][windows])
        rows = laid_out(windows)[0]
        reward = [signal.strength * signal.score(experience, rows) for signal in self.signals.values()]
        ends = experience["terminated"][experience["next"][rows], None] & self._episodic
        earned = {"reward": np.array(reward).T, "discount": self._gamma * ~ends}
        now = gather(experience.columns("continuous", "discrete"), windows) | earned
        return now, gather(experience.columns(), ahead)

    def observe(self, step: int, bodies: Iterable[Any]) -> None:
        """Show new rows to these bodies' normalisers, a minibatch's worth or more at a time."""
        new = step - int(self._served["normalizers"])
        if new >= min(self.settings.batch_size, step - new):
            self._served["normalizers"] = step
            observe(bodies, self.experience, self.compute, self.experience.newest(new))

    def train_signals(self, step: int) -> list[dict[str, Tensor]]:
        """Give the reward signals that learn the gradient steps that are due. Returns their metrics."""
        settings, records = self.settings, []
        due = self._take(
            "signals", step, settings.reward_signal_steps_per_update or settings.steps_per_update
        )
        for _ in range(due if self._learning else 0):
            rows = sample_windows(self.experience, settings.batch_size, 1, self.random.rng)[:, 0]
            record: dict[str, Tensor] = {}
            for signal in self._learning:
                record |= signal.learn(self.experience, rows)
            records.append(record)
        return records

    @property
    def episode_length(self) -> float:
        """The mean of those in the buffer."""
        transitions = self.experience.transition_count
        return transitions / max(len(self.experience) - transitions, 1)

    def _warm_rows(self) -> int:
        """Rows since the buffer had enough to start learning."""
        return self.experience.written - max(self.settings.buffer_init_steps, self.settings.batch_size)

    def _take(self, learner: str, step: int, interval: float) -> int:
        # The steps that filled the buffer earn no updates, after `run.reset=[replay]` too.
        served = max(self._served[learner], step - self._warm_rows() - interval)
        count = int((step - served) / interval + 1e-9)
        self._served[learner] = served + count * interval
        return count

    def get_extra_state(self) -> Any:
        return dict(self._served)

    def set_extra_state(self, state: Any) -> None:
        self._served = dict(state)


class Follower:
    """Keeps a target network's weights a slow average of an online network's (Polyak averaging)."""

    def __init__(self, target: nn.Module, online: nn.Module) -> None:
        self._target: list[Tensor] = list(target.requires_grad_(False).parameters())
        self._online: list[Tensor] = list(online.parameters())

    @torch.no_grad()
    def step(self, tau: float) -> None:
        torch._foreach_lerp_(self._target, self._online, tau)


def _require_room(rows: int, row_bytes: int) -> None:
    memory = psutil.virtual_memory().total
    if rows * row_bytes > memory:
        raise InputError(
            f"trainer.buffer_size={rows}: the replay buffer needs {rows * row_bytes / 1e9:,.1f} GB, and this "
            f"machine has {memory / 1e9:,.1f} GB of memory. Try {memory // 2 // row_bytes}, which fills half."
        )
