"""Distributions over hybrid actions: independent Gaussians, and masked categorical branches."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mlrl.networks.tape import random_like

MASKED_LOGIT = -1e8
"""The logit of a masked choice. It is finite so that a fully masked row still has a distribution."""
_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True, slots=True)
class ActionDistribution:
    mean: Tensor
    """[N, continuous], before the policy scales it to between -1 and 1."""
    log_std: Tensor
    """Broadcasts against `mean`."""
    branches: tuple[Tensor, ...]
    """For each discrete branch, log-probabilities [N, choices]."""

    def sample(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """A continuous sample, which carries gradients, and each branch's choice by the Gumbel-max trick."""
        continuous = self.mean
        if continuous.shape[1]:
            continuous = continuous + self.log_std.exp() * gaussian_noise(rng, continuous)
        noisy = [branch + random_like(rng.gumbel, branch) for branch in self.branches]
        return continuous, self._argmax(noisy)

    def mode(self) -> tuple[Tensor, Tensor]:
        return self.mean, self._argmax(list(self.branches))

    def log_prob(self, continuous: Tensor, discrete: Tensor) -> Tensor:
        """[N, continuous + branches]: each part of the action on its own."""
        parts = [branch.gather(1, discrete[:, index, None]) for index, branch in enumerate(self.branches)]
        if self.mean.shape[1]:
            deviations = (continuous - self.mean) * (-self.log_std).exp()
            parts.insert(0, -0.5 * deviations.square() - (self.log_std + _LOG_SQRT_2PI))
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def entropy(self) -> Tensor:
        """[N]: the mean over continuous actions plus the sum over branches, as ML-Agents' `beta` expects."""
        parts = [-(branch.exp() * branch).sum(dim=1) for branch in self.branches]
        if self.mean.shape[1]:
            parts.append((self.log_std.mean(dim=-1) + (_LOG_SQRT_2PI + 0.5)).expand(len(self.mean)))
        return sum(parts[1:], parts[0])

    def _argmax(self, scores: list[Tensor]) -> Tensor:
        if not scores:
            return self.mean.new_empty((len(self.mean), 0), dtype=torch.int64)
        return torch.stack([score.argmax(dim=1) for score in scores], dim=1)


def gaussian_noise(rng: np.random.Generator, like: Tensor) -> Tensor:
    return random_like(partial(rng.standard_normal, dtype=np.float32), like)


def masked_branches(logits: Tensor, action_mask: Tensor, sizes: tuple[int, ...]) -> tuple[Tensor, ...]:
    """Log-probabilities for each branch, from all branches' logits side by side."""
    return tuple(
        part.log_softmax(dim=1) for part in logits.where(action_mask, MASKED_LOGIT).split(sizes, dim=1)
    )
