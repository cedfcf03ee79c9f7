"""PopArt (van Hasselt et al. 2016): a critic learns normalised returns, whatever the size of the rewards."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.networks.tape import recordable


@recordable
class ValueNormalizer(nn.Module):
    """For each reward signal, value = mean + std * the critic's output."""

    RATE = 0.2
    """The weight of each new batch of returns in the statistics."""
    mean: Tensor
    std: Tensor
    """0 until returns have varied. The critic's output is ignored until then."""
    largest: Tensor
    """The largest absolute return so far."""

    def __init__(self, signals: int) -> None:
        super().__init__()
        for name in ("mean", "std", "largest"):
            self.register_buffer(name, torch.zeros(signals))

    def normalize(self, values: np.ndarray) -> np.ndarray:
        mean, std = self.mean.cpu().numpy(), self.std.cpu().numpy()
        return (values - mean) / np.where(std > 0, std, 1)

    def denormalize(self, outputs: np.ndarray) -> np.ndarray:
        return outputs * self.std.cpu().numpy() + self.mean.cpu().numpy()

    @torch.no_grad()
    def update(self, returns: np.ndarray, heads: Iterable[nn.Linear]) -> None:
        """Follow `returns`, [N, signals], and rescale the critic's last layers so that no value changes."""
        batch_variance, batch_mean = torch.var_mean(torch.as_tensor(returns).to(self.mean), 0, correction=0)
        started, shift = self.std > 0, batch_mean - self.mean
        rate = torch.where(started, self.RATE, 1.0).to(self.mean)
        mean = self.mean + rate * shift
        variance = self.std.square().lerp(batch_variance, rate) + rate * (1 - rate) * shift.square()
        self.largest.clamp_(min=torch.as_tensor(np.abs(returns).max(axis=0)).to(self.mean))
        # Without a floor, a solved game's rounding errors would be learned as if they were returns.
        std = variance.sqrt().clamp(min=1e-3 * self.largest)
        for head in heads:
            head.weight.mul_(torch.where(started, self.std / std, 0)[:, None])
            head.bias.copy_(torch.where(started, (self.std * head.bias + self.mean - mean) / std, 0))
        self.mean.copy_(mean)
        self.std.copy_(std)
