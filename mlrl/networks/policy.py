"""A policy, and the actor that runs it on arrays."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Actions, Choice
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute
from mlrl.networks.distributions import ActionDistribution, masked_branches
from mlrl.networks.heads.added_choices import AddedChoices
from mlrl.networks.layers import linear
from mlrl.networks.tape import Tape, recordable


@recordable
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
        self.added = AddedChoices(actions.branches)

    @property
    def memory_size(self) -> int:
        return self.body.memory_size

    def forward(
        self, obs: Sequence[Tensor], action_mask: Tensor, memory: Tensor
    ) -> tuple[ActionDistribution, Tensor]:
        features, memory = self.body(obs, memory)
        return self.distribution(features, action_mask), memory

    def distribution(self, features: Tensor, action_mask: Tensor) -> ActionDistribution:
        logits = self.added(self.logits(features), action_mask) if self.logits else None
        choices = () if logits is None else masked_branches(logits, action_mask, self.spec.actions.branches)
        if self.mean is None or self.log_std is None:
            return ActionDistribution(features[:, :0], features[:, :0], choices)
        return ActionDistribution(self.mean(features), self.log_std, choices)

    def notes(self) -> dict[str, str]:
        """The metadata of an exported model."""
        return {}

    def to_environment(self, sample: Tensor) -> Tensor:
        """A continuous sample in -1 to 1, scaled as ML-Agents' hyperparameters assume."""
        return sample.clamp(-self.SAMPLE_LIMIT, self.SAMPLE_LIMIT) / self.SAMPLE_LIMIT


class PolicyActor:
    """Acts with a policy's current weights. Without a random number generator it acts greedily.

    With `record`, each row also keeps its raw `sample` and its `log_prob`. A recurrent `critic` is stepped
    beside the policy, and its memory follows the policy's in each row.
    """

    def __init__(
        self,
        policy: Policy,
        compute: Compute,
        rng: np.random.Generator | None,
        *,
        record: bool = False,
        critic: nn.Module | None = None,
    ) -> None:
        self.policy = policy
        self._columns = ("sample", "log_prob") if record else ()
        self.memory_size: int = policy.memory_size + getattr(critic, "memory_size", 0)
        critics = [critic] if critic is not None and self.memory_size > policy.memory_size else []
        self.tape = Tape(partial(_act, policy, critics, rng, record), compute, [policy, *critics])

    def act(self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray) -> Choice:
        inputs = {"action_mask": action_mask, "memory": memory}
        continuous, discrete, next_memory, *recorded = self.tape.arrays(obs_columns(obs), inputs)
        columns = dict(zip(self._columns, recorded, strict=True))
        return Choice(Actions(continuous, discrete), next_memory, columns)


@torch.no_grad()
def _act(
    policy: Policy,
    critics: Sequence[nn.Module],
    rng: np.random.Generator | None,
    record: bool,
    sensors: Mapping[str, Tensor],
    inputs: Mapping[str, Tensor],
) -> list[Tensor]:
    obs, memory, split = list(sensors.values()), inputs["memory"], policy.memory_size
    distribution, next_memory = policy(obs, inputs["action_mask"], memory[:, :split])
    for critic in critics:
        next_memory = torch.cat([next_memory, critic(obs, memory[:, split:])[1]], dim=1)
    sample, discrete = distribution.mode() if rng is None else distribution.sample(rng)
    recorded = [sample, distribution.log_prob(sample, discrete)] if record else []
    return [policy.to_environment(sample).float(), discrete, next_memory.float(), *recorded]


def obs_columns(obs: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Observations under the names of their columns."""
    return {f"obs_{index}": values for index, values in enumerate(obs)}
