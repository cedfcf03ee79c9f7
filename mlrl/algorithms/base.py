"""The interface of an algorithm. A custom one needs only the names in `__all__`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mlrl.algorithms.settings import Progress, TrainerSettings
from mlrl.core.steps import Actor
from mlrl.experience.store import Experience
from mlrl.networks.policy import Policy

__all__ = ["Algorithm", "Learner", "PolicyLearner", "Progress", "TrainerSettings", "mean_metrics"]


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


def mean_metrics(metrics: Sequence[Mapping[str, Tensor]]) -> dict[str, float]:
    """The means over an update's minibatches. Metrics stay tensors until here, to avoid GPU syncs."""
    names = metrics[0] if metrics else ()
    return {name: torch.stack([each[name] for each in metrics]).mean().item() for name in names}
