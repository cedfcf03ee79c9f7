"""A state-value network with one head for each reward signal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.core.steps import Choice
from mlrl.networks.body import Body
from mlrl.networks.layers import linear
from mlrl.networks.policy import Policy, PolicyActor


class Critic(nn.Module):
    """Values from its own body, or from the policy's features when it has none.

    A row's stored memory is the policy's, followed by that of the critic's own body.
    """

    def __init__(self, policy: Policy, body: Body | None, signals: int) -> None:
        super().__init__()
        self.body = body
        self.heads = linear((body or policy.body).size, signals)
        self.policy_memory = policy.memory_size

    @property
    def memory_size(self) -> int:
        return self.body.memory_size if self.body else 0

    def forward(self, obs: Sequence[Tensor], memory: Tensor, policy_features: Tensor | None) -> Tensor:
        """[N, signals]. `policy_features` are needed only when the body is shared."""
        if self.body is None:
            return self.heads(policy_features)
        return self.heads(self.body(obs, memory[:, self.policy_memory :])[0])


class RememberingActor:
    """Plays a policy, and steps a recurrent critic beside it so that each row has the memory of both."""

    def __init__(self, actor: PolicyActor, critic: Body) -> None:
        self.actor = actor
        self.critic = critic

    @property
    def memory_size(self) -> int:
        return self.actor.memory_size + self.critic.memory_size

    @torch.inference_mode()
    def act(self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray) -> Choice:
        compute, split = self.actor.compute, self.actor.memory_size
        choice = self.actor.act(obs, action_mask, memory[:, :split])
        _, following = self.critic(compute.tensors(obs), compute.tensor(memory[:, split:]))
        return replace(choice, memory=np.hstack([choice.memory, following.float().cpu().numpy()]))
