"""Categorical DQN (Bellemare et al. 2017): learn each action's distribution of returns, not only its mean."""

import torch
from torch import Tensor

from mlrl.algorithms.dqn import DQN
from mlrl.networks.tape import recordable


def project(probs: Tensor, reward: Tensor, discount: Tensor, support: Tensor) -> Tensor:
    """The distribution [N, atoms] of reward + discount * z, where z has `probs` over `support`.

    Each atom's mass is split between the two atoms around where it lands, the nearer taking more.
    """
    last = len(support) - 1
    shifted = reward[:, None] + discount[:, None] * support
    position = ((shifted - support[0]) * (last / (support[-1] - support[0]))).clamp(0, last)
    below = position.floor().clamp(max=last - 1)
    upper, index = probs * (position - below), below.long()
    return torch.zeros_like(upper).scatter_add(1, index, probs - upper).scatter_add(1, index + 1, upper)


@recordable
class C51(DQN):
    def backup(self, reward: Tensor, discount: Tensor, next_outputs: Tensor) -> Tensor:
        assert self.policy.support is not None
        return project(next_outputs.softmax(dim=2).mean(dim=1), reward, discount, self.policy.support)

    def errors(self, outputs: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The Kullback-Leibler divergence from the target, which is both loss and error."""
        cross_entropy = -(outputs.log_softmax(dim=2) * target[:, None]).sum(dim=2).mean(dim=1)
        divergence = cross_entropy + target.xlogy(target).sum(dim=1)
        return divergence, divergence.detach()
