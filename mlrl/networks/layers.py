"""Layers and their initialisation."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from mlrl.networks.settings import Activation
from mlrl.networks.tape import recordable

_ACTIVATIONS: dict[Activation, type[nn.Module]] = {
    "swish": nn.SiLU,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "tanh": nn.Tanh,
}


def linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    """A layer whose outputs start with about `gain` times the standard deviation of its inputs."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=gain / math.sqrt(max(inputs, 1)))
    nn.init.zeros_(layer.bias)
    return layer


def dense(
    inputs: int, units: int, layers: int, activation: Activation = "swish", layer_norm: bool = False
) -> nn.Sequential:
    """Fully connected layers, each followed by an optional layer norm and then the activation."""
    stack = nn.Sequential()
    for index in range(layers):
        stack.append(linear(units if index else inputs, units))
        if layer_norm:
            stack.append(nn.LayerNorm(units))
        stack.append(_ACTIVATIONS[activation]())
    return stack


def lstm(inputs: int, units: int) -> nn.LSTM:
    """An LSTM with a positive initial forget bias (Jozefowicz et al. 2015)."""
    layer = nn.LSTM(inputs, units, batch_first=True)
    with torch.no_grad():
        for name, weights in layer.named_parameters():
            if name.startswith("weight"):
                for gate in weights.chunk(4):
                    nn.init.xavier_uniform_(gate)
            else:
                _, forget, _, _ = weights.zero_().chunk(4)
                forget.fill_(1)
    return layer


@recordable
class SigmoidLogits(nn.Linear):
    """One output z for two actions. The logits (0, z) choose the second with probability sigmoid(z)."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, 1)
        nn.init.normal_(self.weight, std=0.1 / inputs**0.5)
        nn.init.zeros_(self.bias)

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.pad(super().forward(features), (1, 0))


@recordable
class Normalizer(nn.Module):
    """Centres and scales a vector by running statistics, which change only in `update`."""

    LIMIT = 5.0
    mean: Tensor
    variance: Tensor
    count: Tensor
    """One number, or one for each input if some were added to a trained policy."""

    def __init__(self, size: int) -> None:
        super().__init__()
        # A prior of one sample with unit variance avoids amplifying an input that has not varied yet.
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.register_buffer("count", torch.tensor(1))

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) * self.variance.rsqrt()).clamp(-self.LIMIT, self.LIMIT)

    def update(self, values: Tensor) -> None:
        """Merge in a batch's statistics (Chan et al. 1979)."""
        if not values.numel():
            return
        variance, mean = torch.var_mean(values, dim=0, correction=0)
        weight, started = len(values) / (self.count.cpu().double() + len(values)), self.count > 1
        weight, spread = weight.to(mean), (weight * (1 - weight)).to(mean)
        # The prior sample lies at the first batch's mean, so that a large offset adds no variance.
        shift = (mean - self.mean).where(started, 0)
        self.variance.lerp_(variance, weight).addcmul_(shift.square(), spread)
        self.mean.lerp_(mean, weight.where(started, 1))
        self.count += len(values)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *arguments: Any) -> None:
        if (count := state.get(f"{prefix}count", self.count)).shape != self.count.shape:
            self.count = self.count.new_empty(count.shape)
        super()._load_from_state_dict(state, prefix, *arguments)


@recordable
class ScaleFreeNormalizer(Normalizer):
    """Has no prior, so its output does not depend on the units. It ignores an input until that varies."""

    IGNORED = 2.0**100
    """Stands for a variance of 0, and scales its input to 0."""
    SHIFTED = 2.5
    """Outputs with a larger root mean square show that the game has changed, as it may in a new lesson."""

    def update(self, values: Tensor) -> None:
        if not values.numel():
            return
        variance, mean = torch.var_mean(values, dim=0, correction=0)
        old = self.variance.where(self.variance != self.IGNORED, 0)
        weight = (len(values) / (self.count.cpu().double() - 1 + len(values))).to(mean)
        outputs = ((values - self.mean) / old.sqrt()).nan_to_num().clamp(-self.LIMIT, self.LIMIT)
        weight = weight.where(outputs.square().mean(dim=0) < self.SHIFTED**2, weight.clamp(min=0.5))
        variance = old.lerp(variance, weight) + weight * (1 - weight) * (mean - self.mean).square()
        self.mean.lerp_(mean, weight)
        rounding_error = 1e-6 + 2e-7 * self.mean.abs()
        self.variance.copy_(variance.where(variance.sqrt() > rounding_error, self.IGNORED))
        self.count += len(values)
