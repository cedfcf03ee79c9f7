"""The Q-networks of DQN and C51."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu

from mlrl.core.specs import BehaviorSpec
from mlrl.networks import layers
from mlrl.networks.body import NetworkSettings
from mlrl.networks.distributions import MASKED_LOGIT, ActionDistribution, masked_branches
from mlrl.networks.policy import Policy
from mlrl.networks.tape import recordable


@recordable
class NoisyLinear(nn.Module):
    """A layer with a learned amount of factorised Gaussian noise on its weights (Fortunato et al. 2018).

    The noise stays as it is until the next `resample`. With a `std` of None the layer has none.
    """

    noise: Tensor

    def __init__(self, inputs: int, outputs: int, std: float | None, gain: float = 1.0) -> None:
        super().__init__()
        self.mean = layers.linear(inputs, outputs, gain)
        self.weight_std = self.bias_std = None
        if std is not None:
            self.weight_std = nn.Parameter(torch.full((outputs, inputs), std / math.sqrt(inputs)))
            self.bias_std = nn.Parameter(torch.full((outputs,), std / math.sqrt(inputs)))
            self.register_buffer("noise", torch.zeros(outputs + inputs))

    def resample(self, rng: np.random.Generator) -> None:
        if self.bias_std is not None:
            draws = rng.standard_normal(len(self.noise))
            self.noise.copy_(torch.from_numpy(np.copysign(np.sqrt(abs(draws)), draws)))

    def forward(self, values: Tensor, noisy: bool) -> Tensor:
        weight: Tensor = self.mean.weight
        bias: Tensor = self.mean.bias
        if noisy and self.weight_std is not None and self.bias_std is not None:
            by_output, by_input = self.noise[: len(bias)], self.noise[len(bias) :]
            weight = weight.addcmul(self.weight_std, by_output.outer(by_input))
            bias = bias.addcmul(self.bias_std, by_output)
        return linear(values, weight, bias)


def duelling_matrix(branches: tuple[int, ...]) -> Tensor:
    """[choices, 1 + choices]. It turns (V, A) into Q = V + A - the mean A of the choice's branch.

    Wang et al. (2016), with one V for all branches as in Tavakoli et al. (2018).
    """
    centring = torch.block_diag(*(torch.eye(size) - 1 / size for size in branches))
    return torch.cat([torch.ones(len(centring), 1), centring], dim=1)


class GreedyDistribution(ActionDistribution):
    """Holds Q-values as log-probabilities. Sampling returns the greedy action."""

    def sample(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        return self.mode()


@recordable
class QPolicy(Policy):
    """The body, then a hidden and an output layer. As a policy it is greedy and has no noise.

    With a `support`, a choice's outputs are logits over those returns, and its value is their expectation.
    """

    duelling: Tensor | None
    support: Tensor | None

    def __init__(
        self,
        spec: BehaviorSpec,
        network: NetworkSettings,
        *,
        noise_std: float | None,
        duelling: bool,
        support: Tensor | None = None,
    ) -> None:
        super().__init__(spec, network)
        self.logits = None
        self.atoms = 1 if support is None else len(support)
        outputs = (spec.actions.choices + duelling) * self.atoms
        self.hidden = NoisyLinear(self.body.size, network.units, noise_std)
        self.output = NoisyLinear(network.units, outputs, noise_std, gain=0.1)
        matrix = duelling_matrix(spec.actions.branches) if duelling else None
        self.register_buffer("duelling", matrix, persistent=False)
        self.register_buffer("support", support, persistent=False)

    def resample(self, rng: np.random.Generator) -> None:
        self.hidden.resample(rng)
        self.output.resample(rng)

    def outputs(self, features: Tensor, *, noisy: bool = False) -> Tensor:
        """[N, choices, atoms]."""
        outputs = self.output(silu(self.hidden(features, noisy)), noisy).unflatten(1, (-1, self.atoms))
        if self.duelling is None:
            return outputs
        return linear(outputs.transpose(1, 2), self.duelling).transpose(1, 2)

    def values(self, outputs: Tensor) -> Tensor:
        """[N, choices]."""
        return outputs[..., 0] if self.support is None else outputs.softmax(dim=2) @ self.support

    def greedy_actions(self, values: Tensor, action_mask: Tensor) -> Tensor:
        """[N, branches]: the unmasked action with the highest value."""
        parts = values.where(action_mask, MASKED_LOGIT).split(self.spec.actions.branches, dim=1)
        return torch.stack([part.argmax(dim=1) for part in parts], dim=1)

    def distribution(self, features: Tensor, action_mask: Tensor) -> ActionDistribution:
        values, empty = self.values(self.outputs(features)), features[:, :0]
        return GreedyDistribution(
            empty, empty, masked_branches(values, action_mask, self.spec.actions.branches)
        )
