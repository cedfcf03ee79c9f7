"""A policy whose continuous actions are tanh of a Gaussian, with a state-dependent standard deviation."""

import math

from torch import Tensor
from torch.nn.functional import softplus

from mlrl.core.specs import BehaviorSpec
from mlrl.networks.body import NetworkSettings
from mlrl.networks.distributions import ActionDistribution
from mlrl.networks.layers import linear
from mlrl.networks.policy import Policy
from mlrl.networks.tape import recordable


@recordable
class SquashedPolicy(Policy):
    LOG_STD_RANGE = (-20.0, 2.0)

    def __init__(self, spec: BehaviorSpec, network: NetworkSettings) -> None:
        super().__init__(spec, network)
        self.log_std = None
        self.spread = linear(self.body.size, spec.actions.continuous, gain=0.2) if self.mean else None

    def distribution(self, features: Tensor, action_mask: Tensor) -> ActionDistribution:
        discrete = super().distribution(features, action_mask)
        if self.mean is None or self.spread is None:
            return discrete
        log_std = self.spread(features).clamp(*self.LOG_STD_RANGE)
        return ActionDistribution(self.mean(features), log_std, discrete.branches)

    def to_environment(self, sample: Tensor) -> Tensor:
        return sample.tanh()


def squash(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """An action a = tanh(u) for u = mean + std * noise, and each dimension's log-density.

        log p(a) = log N(u) - log(1 - tanh(u)^2)    (Haarnoja et al. 2018, appendix C)

    The second term is written as 2 (log 2 - u - softplus(-2u)), which stays finite where tanh saturates.
    """
    sample = mean.addcmul(log_std.exp(), noise)
    constant = -0.5 * noise.square() - math.log(4 * math.sqrt(2 * math.pi))
    return sample.tanh(), (constant - log_std).add(sample + softplus(-2 * sample), alpha=2)
