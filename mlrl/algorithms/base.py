"""The interface of an algorithm, and the settings that all algorithms share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, cast

import torch
from torch import Tensor, nn

from mlrl.core.settings import Auto, Count, CountOrZero, settings
from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Actor
from mlrl.experience.store import Experience
from mlrl.networks.body import NetworkSettings
from mlrl.networks.policy import Policy
from mlrl.rewards.base import RewardSignal, Setup

Schedule = Literal["linear", "constant"]


@dataclass(frozen=True)
class Progress:
    """One behavior's training progress, in agent steps."""

    step: int
    max_steps: int

    def scheduled(self, schedule: Schedule, start: float, end: float) -> float:
        """A linear schedule falls from `start` to `end` at `max_steps`. It never rises."""
        if schedule == "constant" or start <= end:
            return start
        return start + (end - start) * min(self.step / max(self.max_steps, 1), 1.0)


class Learner(nn.Module, ABC):
    """Trains a policy. Optimisers and random number generators are submodules, so checkpoints have them."""

    @abstractmethod
    def learn(self, progress: Progress) -> dict[str, float]:
        """Run one update, and return its metrics."""


class PolicyLearner(Learner):
    """The learner that owns a behavior's policy and says when to update. It may learn from a dataset."""

    policy: Policy

    @abstractmethod
    def ready(self, progress: Progress) -> bool:
        """Whether there are enough new steps for an update."""

    def choices(self) -> dict[str, str]:
        """For each setting that is `auto`, what it is at first and how it changes."""
        return {}

    def adapted(self, saved: Mapping[str, Any]) -> Mapping[str, Any]:
        """Another run's weights, rearranged so that this algorithm can start from them."""
        return saved


class Algorithm(PolicyLearner):
    """A reinforcement learning algorithm: it acts in a game, and learns from the transitions."""

    actor: Actor
    """Chooses actions during training."""
    experience: Experience
    """Where the collector stores the transitions of `actor`."""


@settings
class TrainerSettings(ABC):
    offline: ClassVar[bool] = False
    """Whether it learns from `cloning.demo_path` alone, and so needs no game."""
    sequential: ClassVar[bool] = False
    """Whether it learns from sequence data instead of a game."""
    passes: ClassVar[int] = 1
    """Its approximate cost for a transition, relative to PPO. It is used to choose the device."""
    num_envs: ClassVar[int] = 1
    """The default of `env.num_envs`, for a game that can be copied."""

    # These are not config keys. They apply to a trainer that does not declare them as settings of its own.
    batch_size = cast(int | Auto, 1024)
    learning_rate = cast(float | Auto, 3e-4)
    num_epoch = 1

    name: str
    max_steps: CountOrZero = 500_000
    """Agent steps to train for. Linear schedules end here."""
    summary_freq: Count = 50_000
    """Agent steps between summaries of the metrics."""
    time_horizon: Count = 64
    """Steps of one agent after which its return is bootstrapped from the value estimate."""
    init_path: str | None = None
    """A checkpoint or run to take this behavior's initial weights from. It overrides `run.init_from`."""
    steps_per_agent: bool = False
    """Whether `max_steps` and `summary_freq` are multiplied by the number of agents in the first frame."""

    @property
    def usual_batch_size(self) -> int:
        """`batch_size`, or a typical value if it is `auto`."""
        return 256 if self.batch_size == "auto" else self.batch_size

    @property
    def usual_learning_rate(self) -> float:
        """`learning_rate`, or a typical value if it is `auto`."""
        return 2e-3 if self.learning_rate == "auto" else self.learning_rate

    @abstractmethod
    def build(
        self, setup: Setup, network: NetworkSettings, signals: Mapping[str, RewardSignal]
    ) -> PolicyLearner:
        """Raises `InputError` if the algorithm cannot train such agents."""

    def build_policy(self, spec: BehaviorSpec, network: NetworkSettings) -> Policy:
        """The policy alone, as evaluation and export need it."""
        return Policy(spec, network)


def mean_metrics(metrics: Sequence[Mapping[str, Tensor]]) -> dict[str, float]:
    """The means over an update's minibatches. Metrics stay tensors until here, to avoid GPU syncs."""
    names = metrics[0] if metrics else ()
    return {name: torch.stack([each[name] for each in metrics]).mean().item() for name in names}
