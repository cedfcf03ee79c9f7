"""A policy, and the actor that plays it on arrays."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Actions, Choice
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute
from mlrl.networks.distributions import ActionDistribution, masked_branches
from mlrl.networks.layers import linear


class Policy(nn.Module):
    """Observations, mask and memory in; a distribution over actions and the next memory out. Stateless.

    A subclass with another head overrides `distribution` and `to_environment`, and registers how it is
    written as ONNX in `mlrl.export.heads`.
    """

    SAMPLE_LIMIT = 3.0

    def __init__(self, spec: BehaviorSpec, network: NetworkSettings) -> None:
        super().__init__()
        self.spec = spec
        self.body = network.build(spec.sensors)
        size, actions = self.body.size, spec.actions
        # Small gains start every choice about equally likely, and continuous actions near zero.
        self.mean = linear(size, actions.continuous, gain=0.2) if actions.continuous else None
        self.log_std = nn.Parameter(torch.zeros(actions.continuous)) if actions.continuous else None
        self.logits = linear(size, actions.choices, gain=0.1) if actions.branches else None

    @property
    def memory_size(self) -> int:
        return self.body.memory_size

    def forward(
        self, obs: Sequence[Tensor], action_mask: Tensor, memory: Tensor
    ) -> tuple[ActionDistribution, Tensor]:
        features, memory = self.body(obs, memory)
        return self.distribution(features, action_mask), memory

    def distribution(self, features: Tensor, action_mask: Tensor) -> ActionDistribution:
        branches = self.spec.actions.branches
        choices = masked_branches(self.logits(features), action_mask, branches) if self.logits else ()
        if self.mean is None or self.log_std is None:
            return ActionDistribution(features[:, :0], features[:, :0], choices)
        return ActionDistribution(self.mean(features), self.log_std, choices)

    def notes(self) -> dict[str, str]:
        """What an exported model keeps as its metadata."""
        return {}

    def to_environment(self, sample: Tensor) -> Tensor:
        """A continuous sample in -1 to 1, scaled as ML-Agents' hyperparameters assume."""
        return sample.clamp(-self.SAMPLE_LIMIT, self.SAMPLE_LIMIT) / self.SAMPLE_LIMIT


class PolicyActor:
    """Plays a policy as it is now. With no generator it takes the likeliest action.

    With `record`, each row also keeps its raw `sample` and its `log_prob`.
    """

    def __init__(
        self, policy: Policy, compute: Compute, rng: np.random.Generator | None, *, record: bool = False
    ) -> None:
        self.policy = policy
        self.compute = compute
        self.rng = rng
        self.record = record

    @property
    def memory_size(self) -> int:
        return self.policy.memory_size

    @torch.inference_mode()
    def act(self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray) -> Choice:
        tensor = self.compute.tensor
        distribution, following = self.policy(self.compute.tensors(obs), tensor(action_mask), tensor(memory))
        sample, discrete = distribution.mode() if self.rng is None else distribution.sample(self.rng)
        columns = (
            {"sample": sample, "log_prob": distribution.log_prob(sample, discrete)} if self.record else {}
        )
        return Choice(
            Actions(self.policy.to_environment(sample).float().cpu().numpy(), discrete.cpu().numpy()),
            following.float().cpu().numpy(),
            {name: column.cpu().numpy() for name, column in columns.items()},
        )
